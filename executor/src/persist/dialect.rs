//! Which version of a recipe can hold a dialect.

use serde_json::Value;
use tamis_parser::dialect::{Dialect, split_scope};

/// The settings that version 1 has, by their keys. This list never changes.
const VERSION_1_KEYS: [&str; 26] = [
    "encoding",
    "delimiter",
    "quote",
    "no_quotes",
    "escape",
    "stray_quotes",
    "cr_line_ends",
    "comment",
    "skip_lines",
    "skip_footer",
    "skip_blank",
    "no_header",
    "loose_header",
    "row_labels",
    "units_row",
    "trailing_delimiter",
    "trim",
    "missing",
    "quoted_missing",
    "decimal",
    "thousands",
    "plus_signs",
    "true_words",
    "false_words",
    "date_format",
    "utc_offset",
];

/// The oldest version that reads the dialect with the same meaning.
pub fn version(dialect: &Dialect) -> u64 {
    let has_old_keys = match serde_json::to_value(dialect) {
        Ok(Value::Object(settings)) => settings
            .keys()
            .all(|key| VERSION_1_KEYS.contains(&key.as_str())),
        _ => false,
    };
    let formats = dialect
        .date_format
        .iter()
        .flat_map(|formats| formats.entries());
    let mut entries = formats.chain(dialect.missing.iter().flatten());
    let names_a_column = entries.any(|entry| split_scope(entry).0.is_some());
    if has_old_keys && !names_a_column {
        1
    } else {
        2
    }
}
