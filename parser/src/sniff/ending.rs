//! Recognises what spreadsheets and reports have below a table: a row of totals, and notes.
//!
//! Such lines may have the table's width, so they would silently be counted as data. **This only
//! finds them**, and the user decides whether to skip them.

use tamis_units::exact::FloatWidth;

use super::cells::CellKind;
use crate::{dialect::Rules, field::strict};

/// The words that label a row of totals, in lower case.
const LABELS: [&str; 18] = [
    "total",
    "totals",
    "grand total",
    "grand totals",
    "overall total",
    "total general",
    "total général",
    "total geral",
    "sum",
    "summe",
    "gesamt",
    "gesamtsumme",
    "gesamtergebnis",
    "insgesamt",
    "totale",
    "totaal",
    "totalt",
    "合計",
];

/// A cell with so many words is a sentence, and no value.
const MIN_SENTENCE_WORDS: usize = 7;

/// The lines of `tail`, the last first, without their line ends.
fn lines_from_end(tail: &[u8]) -> impl Iterator<Item = &[u8]> {
    let line_end = if tail.contains(&b'\n') { b'\n' } else { b'\r' };
    let lines = tail.rsplit(move |&byte| byte == line_end);
    lines.map(|line| line.strip_suffix(b"\r").unwrap_or(line))
}

fn cells_of<'a>(line: &'a [u8], rules: &Rules) -> Vec<&'a [u8]> {
    let (fields, _) = rules.split(line, 0);
    let cell = |field: &'a [u8]| rules.unquote(field.trim_ascii()).0.trim_ascii();
    fields.into_iter().map(cell).collect()
}

/// Returns the last line of `tail` that is not blank, if it looks like a row of totals.
///
/// Such a row starts with a word like `Total`, and has amounts after that, but no other text.
pub fn totals_row<'a>(tail: &'a [u8], rules: &Rules) -> Option<&'a [u8]> {
    let mut lines = lines_from_end(tail).filter(|line| !rules.is_blank(line));
    let line = lines.next()?;
    let cells = cells_of(line, rules);
    let label_column = cells.iter().position(|cell| !cell.is_empty())?;
    let label = cells[label_column];
    let is_plain_label = is_totals_label(label);
    if !is_plain_label && !has_word_total(label) {
        return None;
    }
    let amounts = &cells[label_column + 1..];
    let kinds = || amounts.iter().map(|cell| CellKind::of(cell, rules));
    // An amount may have its unit or its currency in letters, as `12 kg` and `USD 5` do.
    let has_digits = |cell: &&[u8]| cell.iter().any(u8::is_ascii_digit);
    let is_word = |(cell, kind): (&&[u8], CellKind)| {
        kind == CellKind::Text && !has_digits(cell) && !is_totals_label(cell)
    };
    let has_only_amounts =
        amounts.iter().any(has_digits) && !amounts.iter().zip(kinds()).any(is_word);
    let others: Vec<_> = lines.map(|line| cells_of(line, rules)).collect();
    // If other rows have the word there too, it is an ordinary value.
    let has_label = |other: &Vec<&[u8]>| {
        let cell = other.get(label_column).copied().unwrap_or_default();
        cell == label || (!is_plain_label && has_word_total(cell))
    };
    // `Total Recall` is a film, so a longer label also needs the greatest amounts.
    let is_greatest = |column: usize| {
        let own = amount(cells[column]);
        let mut amounts = others.iter().filter_map(|other| amount(other.get(column)?));
        own.is_none_or(|own| amounts.all(|other| other <= own))
    };
    let is_sum = is_plain_label || (label_column + 1..cells.len()).all(is_greatest);
    (has_only_amounts && is_sum && !others.iter().any(has_label)).then_some(line)
}

fn has_word_total(cell: &[u8]) -> bool {
    let mut words = cell.split(|byte| !byte.is_ascii_alphabetic());
    words.any(|word| word.eq_ignore_ascii_case(b"total"))
}

/// The rough size of a number, whatever its symbol. Commas are taken for thousands marks.
fn amount(cell: &[u8]) -> Option<f64> {
    let is_kept = |byte: &&u8| byte.is_ascii_digit() || b"-.".contains(byte);
    let plain: Vec<u8> = cell.iter().filter(is_kept).copied().collect();
    strict::float(&plain, FloatWidth::Double)
}

fn is_totals_label(cell: &[u8]) -> bool {
    let text = String::from_utf8_lossy(cell).to_lowercase();
    LABELS.contains(&text.trim_matches(|c: char| !c.is_alphanumeric()))
}

/// Some notes at the end of a file.
pub struct Notes<'a> {
    /// The first of them.
    pub first: &'a [u8],
    /// The lines from that one to the end, not counting empty ones.
    pub lines: u64,
    /// Whether they all have the table's width, so that they would pass for rows.
    pub pass_for_rows: bool,
}

/// Finds the notes with which `tail` ends, below a table whose records have `width` fields.
///
/// A note is a line of text in one cell or two. A row may be so too, so a note of the table's width
/// must also stand apart, be a sentence, or lie below numbers.
pub fn notes_below<'a>(tail: &'a [u8], rules: &Rules, width: usize) -> Option<Notes<'a>> {
    if width == 1 {
        return None;
    }
    let mut notes: Option<Notes<'a>> = None;
    let mut lines = 0;
    let mut is_apart = false;
    let mut has_sentence = false;
    for line in lines_from_end(tail) {
        lines += u64::from(!line.trim_ascii().is_empty());
        let cells = cells_of(line, rules);
        let filled: Vec<&[u8]> = (cells.iter().copied())
            .filter(|cell| !cell.is_empty())
            .collect();
        if filled.is_empty() {
            is_apart = true;
            continue;
        }
        let is_full = rules.fits_width(cells.len(), width);
        let kind = CellKind::of(cells[0], rules);
        let has_value = |cell: &&[u8]| CellKind::of(cell, rules).is_value();
        let is_note = if is_full {
            filled.len() == 1 && kind == CellKind::Text
        } else {
            !has_value(&filled[0]) && (filled.len() == 1 || !filled.iter().any(has_value))
        };
        if !is_note {
            let is_clear = is_apart || has_sentence || kind.is_value();
            let is_below_table = is_full && filled.iter().any(has_value);
            return notes.filter(|notes| !notes.pass_for_rows || (is_clear && is_below_table));
        }
        is_apart = false;
        has_sentence |= filled[0].split(|&byte| byte == b' ').count() >= MIN_SENTENCE_WORDS
            || filled[0].windows(2).any(|pair| pair == b": ");
        notes = Some(Notes {
            first: line,
            lines,
            pass_for_rows: is_full && notes.is_none_or(|notes| notes.pass_for_rows),
        });
    }
    None
}
