//! Compares a cell of text with the cells below it, by the classes of their characters.
//!
//! Where a column holds text, its kind cannot tell a name from a value. But `code` is unlike `N262`
//! and `S210`, and `ND2` is like them. **Most cells are neither**, and so give no evidence.

use std::collections::HashSet;

use super::{
    cells::CellKind,
    sample::{Sample, SampleRecord},
};

/// The values of a column that are looked at.
const MAX_VALUES: usize = 64;

/// With fewer values than this, it means little that none of them has some class.
const MIN_VALUES: usize = 16;

/// The classes, as bits of a set.
const DIGIT: u8 = 1;
const SMALL_LETTER: u8 = 1 << 1;
const CAPITAL: u8 = 1 << 2;
const SPACE: u8 = 1 << 3;
const UNDERSCORE: u8 = 1 << 4;
/// The signs of addresses and paths.
const LOCATOR: u8 = 1 << 5;
const LEADING_DIGIT: u8 = 1 << 6;

/// The classes that values often have, and names seldom.
const CLASSES_OF_DATA: [u8; 2] = [DIGIT, LOCATOR];

/// How a cell compares with the values of its column.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Likeness {
    /// It lacks what they all have, or has what they all lack.
    Unlike,
    /// Nothing tells it from them, but a name might look so too.
    Unknown,
    /// It shares with them what names seldom have.
    Like,
}

fn classes_of(cell: &[u8]) -> u8 {
    let class = |byte: &u8| match byte {
        b'0'..=b'9' => DIGIT,
        b'a'..=b'z' => SMALL_LETTER,
        b'A'..=b'Z' => CAPITAL,
        b' ' => SPACE,
        b'_' => UNDERSCORE,
        b'@' | b'/' | b'\\' => LOCATOR,
        _ => 0,
    };
    let leading = match cell {
        [b'0'..=b'9', ..] => LEADING_DIGIT,
        _ => 0,
    };
    cell.iter().map(class).fold(leading, |all, own| all | own)
}

/// Compares one cell of `record` with those of `rows`.
pub fn likeness<'a>(
    sample: &Sample<'a>,
    record: &SampleRecord<'a>,
    column: usize,
    rows: &[SampleRecord<'a>],
) -> Likeness {
    let has_value = |record: &&SampleRecord<'a>| {
        let kind = sample.cell_kind(record, column);
        sample.is_full(record) && (kind == CellKind::Text || kind.is_value())
    };
    let rows: Vec<_> = rows.iter().filter(has_value).take(MAX_VALUES).collect();
    let values: Vec<&[u8]> = rows.iter().map(|row| sample.cell(row, column)).collect();
    if values.is_empty() || !has_value(&record) {
        return Likeness::Unknown;
    }
    let cell = sample.cell(record, column);
    let own = classes_of(cell);
    let classes: Vec<u8> = values.iter().map(|value| classes_of(value)).collect();
    let in_all = classes.iter().fold(u8::MAX, |all, own| all & own);
    let in_any = classes.iter().fold(0, |any, own| any | own);
    let has_many = values.len() >= MIN_VALUES;

    let is_quoted_alone =
        sample.is_quoted(record, column) && !rows.iter().any(|row| sample.is_quoted(row, column));
    let has_other_length =
        cell.len() != values[0].len() && values.iter().all(|value| value.len() == values[0].len());
    let has_new_class = own & !in_any != 0;
    if is_quoted_alone || in_all & !own != 0 || (has_many && (has_other_length || has_new_class)) {
        return Likeness::Unlike;
    }
    let is_shared = |&class: &u8| {
        let sharing = classes.iter().filter(|&other| other & class != 0).count();
        own & class != 0 && 2 * sharing >= values.len()
    };
    if has_many && CLASSES_OF_DATA.iter().any(is_shared) {
        Likeness::Like
    } else {
        Likeness::Unknown
    }
}

/// Whether several cells differ only in their digits, as the names `col1` and `col2` do.
pub fn is_numbered_series<'a>(sample: &Sample<'a>, record: &SampleRecord<'a>) -> bool {
    let stem = |cell: &[u8]| -> Vec<u8> {
        let letters = cell.iter().filter(|byte| !byte.is_ascii_digit());
        letters.copied().collect()
    };
    let stems: HashSet<Vec<u8>> = sample.cells(record).map(stem).collect();
    2 * stems.len() <= record.fields.len()
}
