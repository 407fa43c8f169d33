//! Settings that are given for one column, as in `temp=-999` or `shipped=%d/%m/%Y`.
//!
//! The text before the last `=` is the column's name. `Rules` holds the settings of the whole
//! file, and **a column must be read by the rules that `Rules::for_columns` gives it**.

use serde::{Deserialize, Serialize};

/// Splits an entry into the column that it is for, if any, and its value.
pub fn split_scope(entry: &str) -> (Option<&str>, &str) {
    match entry.rsplit_once('=') {
        Some((name, value)) if name.contains(|c| c != '=') => (Some(name), value),
        _ => (None, entry),
    }
}

/// The entries that are for every column.
pub fn unscoped(entries: &[String]) -> impl Iterator<Item = &String> {
    entries
        .iter()
        .filter(|entry| split_scope(entry).0.is_none())
}

/// The same entries, for the names that `rename` gives. One for whose column it gives none is left out.
pub(super) fn renamed_entries(
    entries: &[String],
    mut rename: impl FnMut(&str) -> Option<String>,
) -> Option<Vec<String>> {
    let renamed = |entry: &String| match split_scope(entry) {
        (Some(name), value) => Some(format!("{}={value}", rename(name)?)),
        (None, _) => Some(entry.clone()),
    };
    let kept = Vec::from_iter(entries.iter().filter_map(renamed));
    (!kept.is_empty()).then_some(kept)
}

/// The date formats of a file: at most one for all columns, and one for each column by itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "OneOrMore", into = "OneOrMore")]
pub struct DateFormats(pub(super) Vec<String>);

/// In JSON, a single format is a string.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum OneOrMore {
    One(String),
    More(Vec<String>),
}

impl From<OneOrMore> for DateFormats {
    fn from(formats: OneOrMore) -> Self {
        match formats {
            OneOrMore::One(format) => Self(vec![format]),
            OneOrMore::More(formats) => Self(formats),
        }
    }
}

impl From<DateFormats> for OneOrMore {
    fn from(DateFormats(mut formats): DateFormats) -> Self {
        match formats.len() {
            1 => Self::One(formats.remove(0)),
            _ => Self::More(formats),
        }
    }
}

impl From<&str> for DateFormats {
    fn from(format: &str) -> Self {
        Self(vec![format.into()])
    }
}

impl DateFormats {
    /// Adds an entry, in place of an earlier one for the same columns.
    pub fn add(&mut self, entry: String) {
        self.0
            .retain(|earlier| split_scope(earlier).0 != split_scope(&entry).0);
        self.0.push(entry);
    }

    /// The entries, as they were given.
    pub fn entries(&self) -> &[String] {
        &self.0
    }
}

/// A setting of one column.
#[derive(Clone, Debug, PartialEq)]
pub enum ColumnSetting {
    /// A token for a missing value, beside those of the whole file.
    Missing(String),
    /// A token of the whole file that is text in this column.
    NotMissing(String),
    /// A date format, in place of that of the whole file.
    DateFormat(String),
    /// The symbol that its numbers have.
    Symbol(char),
}
