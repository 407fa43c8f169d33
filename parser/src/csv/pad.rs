//! Fills the short records of a chunk with missing values, for the dialect's `pad_rows`.
//!
//! The chunk is copied with the absent fields written out, so **nothing after this step knows of
//! short records**, and the copy is validated as fast as any other text.

use tamis_core::{Result, budget::Buffer};

use crate::dialect::Rules;

/// Appends the whole records of `text` to `out`, each with at least `width` fields. Comments, blank
/// records that are skipped, and malformed records stay as they are.
///
/// With `has_trailing_delimiter`, the last of the `width` fields is left empty.
pub fn pad_records(
    rules: &Rules,
    text: &[u8],
    width: usize,
    has_trailing_delimiter: bool,
    out: &mut Buffer<u8>,
) -> Result<()> {
    let mut copied = 0;
    let mut start = 0;
    while start < text.len() {
        let record = rules.record(text, start, |_| {});
        let record = rules.recover(
            text,
            start,
            record,
            |fields| rules.fits_width(fields, width),
            true,
        );
        let is_short = record.fault.is_none() && (1..width).contains(&record.fields);
        if is_short && !(rules.skip_blank && rules.is_blank(&text[start..record.end])) {
            out.extend(&text[copied..record.end])?;
            copied = record.end;
            for place in record.fields..width {
                out.push(rules.delimiter)?;
                if !(has_trailing_delimiter && place + 1 == width) {
                    out.extend(&missing_field(rules))?;
                }
            }
        }
        start = record.next;
    }
    out.extend(&text[copied..])
}

/// A field that stands for a missing value. Between runs of spaces, an empty one needs quotes.
fn missing_field(rules: &Rules) -> Vec<u8> {
    let token = &rules.missing[0];
    match rules.quote {
        Some(quote) if rules.whitespace && token.is_empty() => vec![quote; 2],
        _ => token.clone(),
    }
}
