//! Reads a contract from TOML.
//!
//! **Every later release must read what this one does**, and an unknown key is an error, so that a
//! misspelt one cannot switch a check off.

use std::path::Path;

use serde::Deserialize;
use tamis_core::{error::Report, name::Name, schema::nearest_name};
use tamis_executor::plan::Rule;
use tamis_parser::{
    dialect::Flag,
    syntax::{parse_condition, parse_field},
};
use toml::{
    Spanned, Value,
    de::{DeString, DeTable, DeValue, ValueDeserializer},
};

use super::{builder::Contract, error::ContractError};
use crate::{Dialect, Error, Result, Scan, Schema};

const KEYS: [&str; 10] = [
    "version",
    "min_rows",
    "max_rows",
    "time_zone",
    "unique",
    "joins",
    "columns",
    "dialect",
    "references",
    "rules",
];

macro_rules! list_settings {
    ($($(#[$doc:meta])* $name:ident: $kind:ident = $flag:expr;)*) => {
        /// The key of each setting of a dialect, and its flag, whose name is a key too.
        fn dialect_keys() -> Vec<(&'static str, Flag)> {
            vec![$((stringify!($name), $flag)),*]
        }
    };
}

tamis_parser::dialect_settings!(list_settings);

/// A key, its line and its value.
struct Entry<'a> {
    key: &'a str,
    line: u64,
    value: &'a Spanned<DeValue<'a>>,
}

impl<'a> Entry<'a> {
    /// The entries of a table, in the order of the text.
    fn all(table: &'a DeTable<'a>, text: &str) -> Vec<Self> {
        let mut pairs: Vec<_> = table.iter().collect();
        pairs.sort_by_key(|(key, _)| key.span().start);
        let entry = |(key, value): (&'a Spanned<DeString<'a>>, _)| Self {
            key: key.get_ref(),
            line: line_at(text, key.span().start),
            value,
        };
        pairs.into_iter().map(entry).collect()
    }

    fn get<T: for<'de> Deserialize<'de>>(&self, expected: &'static str) -> Result<T> {
        T::deserialize(ValueDeserializer::from(self.value.clone()))
            .map_err(|_| self.wrong_value(expected))
    }

    fn text(&self) -> Result<String> {
        self.get("text in quotes")
    }

    fn entries(&self, text: &str) -> Result<Vec<Self>> {
        match self.value.get_ref().as_table() {
            Some(table) => Ok(Self::all(table, text)),
            None => Err(self.wrong_value("a table")),
        }
    }

    fn wrong_value(&self, expected: &'static str) -> Error {
        self.blame(ContractError::WrongValue {
            key: self.key.into(),
            expected,
        })
    }

    fn unknown<'k>(&self, keys: impl Iterator<Item = &'k str>) -> Error {
        let nearest = nearest_name(self.key, keys).map(String::from);
        self.blame(ContractError::UnknownKey {
            key: self.key.into(),
            nearest,
        })
    }

    fn blame(&self, error: impl Into<Error>) -> Error {
        on_line(error.into(), self.line)
    }
}

fn line_at(text: &str, offset: usize) -> u64 {
    text.bytes()
        .take(offset)
        .filter(|&byte| byte == b'\n')
        .count() as u64
        + 1
}

fn on_line(error: Error, line: u64) -> Error {
    let mut report = Report::of(error);
    report.message = format!("line {line}: {}", report.message);
    report.line = Some(line);
    report.error()
}

/// Reads a contract whose references are relative to `folder`.
pub(super) fn parse(text: &str, folder: &Path) -> Result<Contract> {
    let table = DeTable::parse(text).map_err(|error| {
        let line = line_at(text, error.span().map_or(0, |span| span.start));
        on_line(ContractError::Syntax(error.message().into()).into(), line)
    })?;
    let entries = Entry::all(table.get_ref(), text);
    // A later version may have other keys, so this comes first.
    match entries.iter().find(|entry| entry.key == "version") {
        Some(entry) if entry.get::<u64>("a number")? == 1 => {}
        Some(entry) => return Err(entry.blame(ContractError::Version)),
        None => return Err(ContractError::Version.into()),
    }
    let mut contract = Contract::new();
    for entry in entries {
        match entry.key {
            "version" => {}
            "min_rows" => contract = contract.min_rows(entry.get("a number of rows")?),
            "max_rows" => contract = contract.max_rows(entry.get("a number of rows")?),
            "time_zone" => contract.time_zone = Some(entry.text()?),
            "unique" => contract.gate.unique = entry.get(r#"a list of keys, such as [["id"]]"#)?,
            "joins" => {
                for join in entry.get::<Vec<String>>(r#"a list such as ["items on code = id"]"#)? {
                    contract =
                        contract.join(join.parse().map_err(|error: Error| entry.blame(error))?);
                }
            }
            "columns" => contract = contract.columns(read_columns(&entry, text)?),
            "dialect" => contract = contract.dialect(read_dialect(&entry, text)?),
            "references" => {
                for table in entry.entries(text)? {
                    contract =
                        contract.reference(table.key, Scan::open(folder.join(table.text()?)));
                }
            }
            "rules" => {
                for rule in entry.entries(text)? {
                    contract.gate.rules.push(Rule {
                        name: rule.key.into(),
                        condition: parse_condition(&rule.text()?)
                            .map_err(|error| rule.blame(error))?,
                        line: Some(rule.line),
                    });
                }
            }
            _ => return Err(entry.unknown(KEYS.into_iter())),
        }
    }
    Ok(contract)
}

fn read_columns(table: &Entry<'_>, text: &str) -> Result<Schema> {
    let mut fields = Vec::new();
    for column in table.entries(text)? {
        let line = format!("{}: {}", Name(column.key), column.text()?);
        fields.push(parse_field(&line).map_err(|error| column.blame(error))?);
    }
    Schema::new(fields).map_err(|error| table.blame(error))
}

fn read_dialect(table: &Entry<'_>, text: &str) -> Result<Dialect> {
    let keys = dialect_keys();
    let mut dialect = Dialect::new();
    for setting in table.entries(text)? {
        let found = keys
            .iter()
            .find(|(key, flag)| [*key, flag.long].contains(&setting.key));
        let Some((key, _)) = found else {
            return Err(setting.unknown(keys.iter().map(|(key, _)| *key)));
        };
        let alone = toml::Table::from_iter([(key.to_string(), setting.get::<Value>("a value")?)]);
        let own: tamis_parser::dialect::Dialect =
            alone.try_into().map_err(|error: toml::de::Error| {
                setting.blame(ContractError::Syntax(error.message().into()))
            })?;
        dialect.0 = own.or(&dialect.0);
    }
    Ok(dialect)
}
