//! Storing a scan as a recipe, and reading one back from a recipe or a receipt.

use std::path::Path;

use tamis_core::error::in_file;
use tamis_executor::{
    io::{encoding::read_text, output::OutputFile},
    persist,
};

use crate::{Receipt, Result, Scan};

/// Recipes.
impl Scan {
    /// The scan as a recipe: versioned JSON, which every later release reads. A stream is stored
    /// as standard input.
    ///
    /// # Errors
    ///
    /// Fails if the scan was built wrongly, or holds something that JSON cannot, such as a path
    /// that is not UTF-8.
    pub fn to_json(&self) -> Result<String> {
        persist::plan_to_json(self.plan()?)
    }

    /// The scan of a recipe, or of a receipt.
    ///
    /// # Errors
    ///
    /// Fails if the text is not such JSON, or is from a later release.
    pub fn from_json(json: &str) -> Result<Self> {
        if persist::kind(json)? == "receipt" {
            Ok(Receipt::from_json(json)?.scan())
        } else {
            persist::plan_from_json(json).map(Self::of)
        }
    }

    /// Writes its recipe to a file.
    ///
    /// # Errors
    ///
    /// Fails as [`to_json`](Self::to_json) does, and if the file cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        OutputFile::save(path.as_ref(), self.to_json()?.as_bytes())
    }

    /// Reads a file that holds a recipe or a receipt.
    ///
    /// # Errors
    ///
    /// Fails if the file cannot be read, or holds no recipe or receipt that this release can read.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_json(&read_text(path.as_ref())?).map_err(in_file(path.as_ref()))
    }
}
