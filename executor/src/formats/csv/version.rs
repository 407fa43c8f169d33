//! One guess of the dialect and the types as the workers use it, and how two guesses differ.
//!
//! `widen` uses the differences to decide whether a pass can go on. **Any difference that is not
//! known to be harmless must be classed as `Other`.**

use tamis_core::{Result, types::DataType};
use tamis_parser::{
    dialect::{Dialect, Rules, split_scope},
    field::Role,
};
use tamis_vm::program::Program;

use super::{
    column::ColumnSpec,
    infer::{Inference, Nullability},
};

/// How the files are read during some part of a pass.
pub struct Version {
    /// The number of versions that this pass has had before.
    pub number: u64,
    /// The dialect.
    pub dialect: Dialect,
    /// The type of each column.
    pub columns: Vec<ColumnSpec>,
    /// The columns that are read as text until their values show what they are, so that each of
    /// their fields counts. They are in order.
    pub undecided: Vec<usize>,
    /// The condition compiled anew, once a column that it tests has changed its type.
    pub program: Option<Program>,
}

impl Version {
    /// Whether it reads the files as `inference` would.
    pub fn agrees_with(&self, inference: &Inference, nullability: Nullability) -> bool {
        self.dialect == *inference.dialect()
            && self
                .columns
                .iter()
                .enumerate()
                .all(|(column, spec)| is_same_column(spec, &inference.column(column, nullability)))
    }

    /// Whether the sniffer has seen every value that `column` has had under this version. That is
    /// so if it has had none, or is undecided.
    pub fn is_fully_observed(&self, column: usize) -> bool {
        self.columns[column].role == Role::Empty || self.undecided.binary_search(&column).is_ok()
    }
}

/// How a new dialect differs from an old one.
pub enum DialectChange {
    /// It may accept more ways to write a value. Whatever fitted still fits, and means the same.
    MoreSpellings,
    /// As above, except that some text is now a missing value.
    MoreMissingTokens,
    /// Anything else.
    Other,
}

impl DialectChange {
    /// Compares two dialects.
    pub fn between(old: &Dialect, new: &Dialect) -> Result<Self> {
        // The old dialect, with only those changes that can be harmless.
        let widened = Dialect {
            missing: new.missing.clone(),
            not_missing: new.not_missing.clone(),
            quoted_missing: old.quoted_missing.or(new.quoted_missing),
            true_words: new.true_words.clone(),
            false_words: new.false_words.clone(),
            date_format: old.date_format.clone().or_else(|| new.date_format.clone()),
            ..old.clone()
        };
        let old_rules = Rules::new(old)?;
        let new_rules = Rules::new(new)?;
        let keeps_bool_words = old_rules
            .bool_words
            .iter()
            .zip(&new_rules.bool_words)
            .all(|(old_words, new_words)| is_subset(old_words, new_words));
        let keeps_missing_tokens = is_subset(&old_rules.missing, &new_rules.missing);
        // A column may be exempt from a token that is new.
        let was_missing =
            |entry: &&String| old_rules.is_missing(split_scope(entry).1.as_bytes(), false);
        let kept_as_text = new.not_missing.iter().flatten().filter(was_missing);
        let keeps_texts = kept_as_text.eq(old.not_missing.iter().flatten());
        if widened != *new || !keeps_bool_words || !keeps_missing_tokens || !keeps_texts {
            return Ok(Self::Other);
        }
        if old_rules.missing == new_rules.missing
            && old_rules.quoted_missing == new_rules.quoted_missing
        {
            Ok(Self::MoreSpellings)
        } else {
            Ok(Self::MoreMissingTokens)
        }
    }
}

fn is_subset(words: &[Vec<u8>], others: &[Vec<u8>]) -> bool {
    words.iter().all(|word| others.contains(word))
}

/// How the new guess for a column differs from the old one.
pub enum ColumnChange {
    /// It now allows missing values.
    Nullable,
    /// It had no value or was undecided. The pass of a query has no column with two readings, so
    /// there it had no value.
    FirstType,
    /// Its integers have become floats.
    IntegerToFloat,
    /// It has become text.
    ToText,
    /// Anything else.
    Other,
}

impl ColumnChange {
    /// Compares two guesses, and returns `None` if they read the column alike. For
    /// `is_fully_observed`, see [`Version::is_fully_observed`].
    pub fn between(old: &ColumnSpec, new: &ColumnSpec, is_fully_observed: bool) -> Option<Self> {
        if is_same_column(old, new) {
            return None;
        }
        let old_type = old.field.data_type();
        let new_type = new.field.data_type();
        let becomes_required = old.field.is_nullable() && !new.field.is_nullable();
        let changes_unit = old.role != Role::Empty
            && old.field.unit() != new.field.unit()
            && new_type != DataType::String;
        let changes_watch =
            old.watched_tokens != new.watched_tokens || old.code_length != new.code_length;
        let change = if changes_unit || changes_watch || (becomes_required && !is_fully_observed) {
            Self::Other
        } else if old_type == new_type && old.role == new.role {
            Self::Nullable
        } else if is_fully_observed {
            Self::FirstType
        } else if old.role != new.role {
            Self::Other
        } else if old_type == DataType::Int64 && new_type == DataType::Float64 {
            Self::IntegerToFloat
        } else if new_type == DataType::String {
            Self::ToText
        } else {
            Self::Other
        };
        Some(change)
    }
}

/// A column without values is read alike whatever type it has been given.
fn is_same_column(old: &ColumnSpec, new: &ColumnSpec) -> bool {
    old == new || (old.role == Role::Empty && new.role == Role::Empty)
}
