//! Reads the name of a folder such as `year=2024`, as Hive and its descendants write it.

/// What Hive writes in a folder's name in place of a missing value.
pub const MISSING_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";

/// The name of one partition folder, with its percent escapes decoded.
pub struct Partition {
    /// The name of the column.
    pub key: String,
    /// The text of the value, or `None` if the value is missing.
    pub value: Option<String>,
    /// Whether the value is `NULL`, which DuckDB writes for a missing value. It may be text too.
    pub may_be_missing: bool,
}

impl Partition {
    /// Reads a name of the form `key=value`.
    pub fn parse(folder: &str) -> Option<Self> {
        let (key, value) = folder.split_once('=')?;
        if key.is_empty() {
            return None;
        }
        Some(Self {
            key: unescape(key),
            value: (value != MISSING_VALUE).then(|| unescape(value)),
            may_be_missing: value == "NULL",
        })
    }
}

/// Decodes percent escapes, unless the result would not be UTF-8.
fn unescape(text: &str) -> String {
    match percent_encoding::percent_decode_str(text).decode_utf8() {
        Ok(decoded) => decoded.into(),
        Err(_) => text.into(),
    }
}
