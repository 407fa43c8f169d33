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

/// So many columns, each of so many terms, do not add up to their last row by chance.
const MIN_SUMS: usize = 2;
const MIN_TERMS: usize = 3;

/// The share of a sum that floats may lose while its terms are added.
const SUM_TOLERANCE: f64 = 1e-12;

/// The lines of `tail`, the last first, without their line ends.
fn lines_from_end(tail: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    let line_end = if tail.contains(&b'\n') { b'\n' } else { b'\r' };
    let lines = tail.rsplit(move |&byte| byte == line_end);
    lines.map(|line| line.strip_suffix(b"\r").unwrap_or(line))
}

/// The same, with the lines of a cell in quotes as one.
fn records_from_end<'a>(tail: &'a [u8], rules: &Rules) -> impl Iterator<Item = &'a [u8]> {
    let quote = rules.quote;
    let is_open =
        move |line: &[u8]| line.iter().filter(|&&byte| Some(byte) == quote).count() % 2 == 1;
    let offset = |line: &[u8]| line.as_ptr().addr() - tail.as_ptr().addr();
    let mut lines = lines_from_end(tail);
    std::iter::from_fn(move || {
        let last = lines.next()?;
        if is_open(last) {
            let mut earlier = lines.clone();
            // A stray quote does not start a line.
            if let Some(first) = earlier
                .find(|line| is_open(line))
                .filter(|line| line.first().copied() == quote)
            {
                lines = earlier;
                return Some(&tail[offset(first)..offset(last) + last.len()]);
            }
        }
        Some(last)
    })
}

fn cells_of<'a>(line: &'a [u8], rules: &Rules) -> Vec<&'a [u8]> {
    let (fields, _) = rules.split(line, 0);
    let cell = |field: &'a [u8]| rules.unquote(field.trim_ascii()).0.trim_ascii();
    fields.into_iter().map(cell).collect()
}

/// Returns the last lines of `tail` that are not blank, in order, if they look like rows of totals.
/// `tail` starts below the header.
///
/// Such a row starts with a word like `Total`, and has amounts after that, but no other text. With
/// any other label or with none, its amounts must be the sums of their columns.
pub fn totals_rows<'a>(tail: &'a [u8], rules: &Rules) -> Vec<&'a [u8]> {
    let lines = lines_from_end(tail).filter(|line| !rules.is_blank(line));
    let mut rows = lines.map(|line| (line, cells_of(line, rules))).peekable();
    let Some((line, cells)) = rows.next() else {
        return Vec::new();
    };
    let is_bare = cells.first().is_some_and(|first| first.is_empty())
        && cells
            .iter()
            .all(|cell| cell.is_empty() || CellKind::of(cell, rules).is_value());
    if is_bare {
        let amounts = cells.iter().filter(|cell| !cell.is_empty()).count();
        let above = rows.map(|(_, other)| other);
        let is_totals = has_sums(&cells, above, amounts.clamp(1, MIN_SUMS), rules);
        return Vec::from_iter(is_totals.then_some(line));
    }
    let Some(label_column) = label_of_amounts(&cells, rules) else {
        return Vec::new();
    };
    let label = cells[label_column];
    let mut totals = vec![line];
    if !says_total(label) {
        let has_label = CellKind::of(cells[0], rules) == CellKind::Text;
        if !(has_label && has_sums(&cells, rows.map(|(_, other)| other), MIN_SUMS, rules)) {
            totals.clear();
        }
        return totals;
    }
    let is_other_total = |(_, other): &(&[u8], Vec<&[u8]>)| {
        label_of_amounts(other, rules) == Some(label_column)
            && other[label_column] != label
            && says_total(other[label_column])
    };
    while let Some((line, _)) = rows.next_if(is_other_total) {
        totals.insert(0, line);
    }
    let others: Vec<_> = rows.map(|(_, other)| other).collect();
    let labels = || others.iter().filter_map(|other| other.get(label_column));
    // If other rows have the word there too, it is an ordinary value.
    let is_plain_label = is_totals_label(label);
    let is_ordinary =
        labels().any(|&other| other == label || (!is_plain_label && has_word_total(other)));
    // `Total Recall` is a film, so a longer label needs more evidence.
    let values_above = labels().filter(|other| CellKind::of(other, rules).is_value());
    let is_evident = is_plain_label
        || 2 * values_above.count() > others.len()
        || has_greatest_amounts(&cells, label_column, &others);
    let has_rows = totals.len() == 1 || !others.is_empty();
    if is_ordinary || !is_evident || !has_rows {
        totals.clear();
    }
    totals
}

/// The first cell of a row that is not empty, if amounts follow it, and no other text.
fn label_of_amounts(cells: &[&[u8]], rules: &Rules) -> Option<usize> {
    let label_column = cells.iter().position(|cell| !cell.is_empty())?;
    let amounts = &cells[label_column + 1..];
    // An amount may have its unit or its currency in letters, as `12 kg` and `USD 5` do.
    let has_digits = |cell: &&[u8]| cell.iter().any(u8::is_ascii_digit);
    let is_word = |cell: &&[u8]| {
        !has_digits(cell) && CellKind::of(cell, rules) == CellKind::Text && !is_totals_label(cell)
    };
    (amounts.iter().any(has_digits) && !amounts.iter().any(is_word)).then_some(label_column)
}

/// Whether most amounts of a row are the greatest of their columns. Others may be means or shares.
fn has_greatest_amounts(cells: &[&[u8]], label_column: usize, others: &[Vec<&[u8]>]) -> bool {
    let mut amounts = 0;
    let mut greatest = 0;
    for (column, cell) in cells.iter().enumerate().skip(label_column + 1) {
        let Some(own) = amount(cell) else {
            continue;
        };
        let mut above = others.iter().filter_map(|other| amount(other.get(column)?));
        amounts += 1;
        greatest += usize::from(above.all(|other| other.abs() <= own.abs()));
    }
    2 * greatest > amounts
}

/// Whether at least `min_sums` amounts of a row are the sums of all the rows above.
fn has_sums<'a>(
    cells: &[&[u8]],
    above: impl Iterator<Item = Vec<&'a [u8]>>,
    min_sums: usize,
    rules: &Rules,
) -> bool {
    struct Sum {
        column: usize,
        total: f64,
        rest: f64,
        terms: usize,
    }
    let start = |column: usize| {
        let total = amount(cells[column]).filter(|&total| total > 0.0)?;
        Some(Sum {
            column,
            total,
            rest: total,
            terms: 0,
        })
    };
    let mut sums: Vec<Sum> = (1..cells.len()).filter_map(start).collect();
    for row in above {
        for sum in &mut sums {
            let cell = row.get(sum.column).copied().unwrap_or_default();
            let term = amount(cell).filter(|_| CellKind::of(cell, rules).is_value());
            sum.rest -= term.unwrap_or(0.0);
            sum.terms += usize::from(term.is_some_and(|term| term != 0.0));
        }
        // In an ordinary table, this ends the search within a few rows.
        sums.retain(|sum| sum.rest >= -SUM_TOLERANCE * sum.total);
        if sums.len() < min_sums {
            return false;
        }
    }
    let is_exact = |sum: &&Sum| sum.terms >= MIN_TERMS && sum.rest <= SUM_TOLERANCE * sum.total;
    sums.iter().filter(is_exact).count() >= min_sums
}

fn says_total(cell: &[u8]) -> bool {
    is_totals_label(cell) || has_word_total(cell)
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
    for line in records_from_end(tail, rules) {
        lines += lines_from_end(line)
            .filter(|own| !own.trim_ascii().is_empty())
            .count() as u64;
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
            // In `Survey office, 2024`, the delimiter is a comma between words.
            let is_prose = 2 * cells.len() <= width
                && line.windows(2).any(|pair| pair == [rules.delimiter, b' '])
                && filled[0].contains(&b' ');
            !has_value(&filled[0]) && (is_prose || !filled.iter().any(has_value))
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
