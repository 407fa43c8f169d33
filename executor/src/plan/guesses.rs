//! What was guessed about a source.

use serde::{Deserialize, Serialize};
use tamis_parser::dialect::Dialect;

/// The settings that read a source as it was read, beyond those that were given. Receipts store
/// these fields by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Guesses {
    /// How it departs from the strict dialect.
    pub dialect: Dialect,
    /// The columns that have a type or a unit only because the plan needs it, each as a line of a
    /// schema file.
    pub types: Vec<String>,
}

impl Guesses {
    /// Whether nothing was guessed.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The same as flags that can be pasted.
    pub fn flags(&self) -> String {
        self.dialect.flags_with_types(&self.types)
    }
}
