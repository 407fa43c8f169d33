//! Storing a scan as a recipe, and reading one back from a recipe or a receipt.

use std::path::Path;

use tamis_core::error::in_file;
use tamis_executor::{
    io::{encoding::read_text, guard::save_beside},
    persist,
    plan::Role,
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

    /// The scan of a recipe, or of a receipt. If that names a file of rejects, the scan does not run
    /// until [`rejects`](Self::rejects) names one too.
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
    /// Fails as [`to_json`](Self::to_json) does, and if the file cannot be written or is one of the
    /// scan's inputs.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_beside(Role::Recipe, path.as_ref(), &self.to_json()?)
    }

    /// For the command line: writes a small side file, unless it would replace one of the inputs.
    #[doc(hidden)]
    pub fn save_beside(&self, role: Role, path: &Path, text: &str) -> Result<()> {
        save_beside(self.plan()?, role, path, text)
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
