//! The flags that give a contract, or parts of one.

use std::path::PathBuf;

use clap::Args;
use tamis::{Contract, Result};

use crate::cli::values::parse_names;

#[derive(Args)]
#[command(next_help_heading = "Contract")]
pub struct ContractFlags {
    /// Hold the rows to a contract, in TOML or as a Frictionless Table Schema
    #[arg(long, value_name = "FILE")]
    pub contract: Option<PathBuf>,
    /// A condition that no row may make false, as in 'positive: qty > 0'; may repeat
    #[arg(long = "rule", value_name = "NAME: COND", value_parser = parse_rule)]
    rules: Vec<(String, String)>,
    /// Columns whose values no two rows may share; may repeat, for several keys
    #[arg(long = "unique", value_name = "COLS")]
    unique_keys: Vec<String>,
}

impl ContractFlags {
    /// The contract for `files`. It asks nothing if no flag was typed.
    pub fn read(&self, files: &[PathBuf]) -> Result<Contract> {
        let mut contract = match (&self.contract, files.first()) {
            (Some(path), Some(data)) => Contract::from_path_for(path, data)?,
            (Some(path), None) => Contract::from_path(path)?,
            (None, _) => Contract::new(),
        };
        for (name, condition) in &self.rules {
            contract = contract.rule(name, condition.parse()?);
        }
        for key in &self.unique_keys {
            contract = contract.unique(parse_names(std::slice::from_ref(key)));
        }
        Ok(contract)
    }
}

fn parse_rule(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once(':') {
        Some((name, condition)) => Ok((name.trim().into(), condition.trim().into())),
        None => Err("expected a name and a condition, as in 'positive: qty > 0'"),
    }
}
