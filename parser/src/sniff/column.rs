//! One column, before and after the settings of its file are resolved.

use tamis_core::types::DataType;

use super::{guess::Guess, observations::TypeObservations, tokens::TokenSet};
use crate::dialect::Rules;

/// What is known of one column.
#[derive(Clone, Copy)]
pub struct Column<'a> {
    /// Its name.
    pub name: &'a str,
    /// What its fields have shown.
    pub observations: &'a TypeObservations,
    /// Its type, if that was declared.
    pub declared: Option<DataType>,
    /// The settings that were given for it.
    pub given: &'a Rules,
}

/// What one column is taken to be.
#[derive(Clone, Debug)]
pub struct ResolvedColumn {
    /// Its type.
    pub guess: Guess,
    /// Whether it has missing values.
    pub has_missing: bool,
    /// The tokens that it holds and that are read as text, though they may be missing values.
    pub doubtful: TokenSet,
    /// The tokens that it has not shown, and that would be doubtful or missing if it did.
    pub unseen: TokenSet,
    /// The tokens that are like its values, and so would be text in it.
    pub resembled: TokenSet,
    /// The tokens that are guessed to be missing in it, if it holds nothing else.
    pub lone: TokenSet,
}
