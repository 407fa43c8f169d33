//! Reads a contract of either kind. A Table Schema is JSON, which no TOML can be taken for.

use std::{path::Path, str::FromStr};

use tamis_core::error::in_file;
use tamis_executor::io::encoding::read_text;

use super::{builder::Contract, stored, table_schema};
use crate::{Error, Result};

impl Contract {
    /// Reads a file of TOML, a Frictionless Table Schema, or a Data Package with one resource.
    /// Other tables are found relative to the file.
    ///
    /// # Errors
    ///
    /// Fails if the file cannot be read, or is not a valid contract.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self> {
        Self::load(path.as_ref(), None)
    }

    /// Like [`from_path`](Self::from_path), but takes from a Data Package the resource whose file
    /// has the same name as `data`.
    ///
    /// # Errors
    ///
    /// Fails as [`from_path`](Self::from_path) does, and if a Data Package has no resource for
    /// `data`.
    pub fn from_path_for(path: impl AsRef<Path>, data: impl AsRef<Path>) -> Result<Self> {
        Self::load(path.as_ref(), Some(data.as_ref()))
    }

    fn load(path: &Path, data: Option<&Path>) -> Result<Self> {
        Ok(Self {
            path: Some(path.into()),
            ..read(path, data)?
        })
    }
}

/// Other tables are found relative to the current folder.
impl FromStr for Contract {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse(text, Path::new(""), None)
    }
}

fn read(path: &Path, data: Option<&Path>) -> Result<Contract> {
    let folder = path.parent().unwrap_or(path);
    parse(&read_text(path)?, folder, data).map_err(in_file(path))
}

fn parse(text: &str, folder: &Path, data: Option<&Path>) -> Result<Contract> {
    if text.trim_start().starts_with('{') {
        table_schema::parse(text, folder, data)
    } else {
        stored::parse(text, folder)
    }
}
