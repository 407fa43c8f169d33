//! Recognises a row of totals at the end of a file, as spreadsheets often have.
//!
//! Such a row fits the types of the columns, so it would silently be counted as data. This only
//! finds it, and the user decides whether to skip it.

use crate::dialect::Rules;

/// The words that label a row of totals, in lower case.
const LABELS: [&str; 8] = [
    "total",
    "totals",
    "grand total",
    "sum",
    "summe",
    "gesamt",
    "totale",
    "totaal",
];

/// Returns the last line of `tail` that is not blank, if it looks like a row of totals.
///
/// Such a row starts with a word like `Total`, and after that its text columns are empty.
/// `is_typed` says for each field whether its column has a type other than text.
pub fn totals_row<'a>(tail: &'a [u8], rules: &Rules, is_typed: &[bool]) -> Option<&'a [u8]> {
    let line = tail
        .rsplit(|byte| b"\r\n".contains(byte))
        .find(|line| !rules.is_blank(line))?;
    let (fields, _) = rules.split(line, 0);
    let cells: Vec<&[u8]> = fields
        .iter()
        .map(|field| rules.unquote(field).0.trim_ascii())
        .collect();
    let label_column = cells.iter().position(|cell| !cell.is_empty())?;
    let label = cells[label_column];
    if cells.len() == 1 || !is_totals_label(label) {
        return None;
    }
    let mut after_label = cells.iter().zip(is_typed).skip(label_column + 1);
    let has_no_other_text = after_label.all(|(cell, &is_typed)| is_typed || cell.is_empty());
    // If other rows have the word too, it is an ordinary value.
    let is_repeated = memchr::memmem::find_iter(tail, label).count() > 1;
    (has_no_other_text && !is_repeated).then_some(line)
}

fn is_totals_label(cell: &[u8]) -> bool {
    let text = String::from_utf8_lossy(cell);
    LABELS.contains(&text.trim_end_matches(':').to_lowercase().as_str())
}
