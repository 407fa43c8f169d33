//! Finds where a buffer can be split so that the first part holds only whole records.
//!
//! Workers read a file in blocks, and pass the unfinished record at the end of each block to the
//! next. A line end inside quotes does not end a record, so a cut depends on all the quotes before
//! it. [`cut_by_parity`] is fast, but **it is right only if every quote opens or closes a field**
//! (see [`Rules::has_parity`]). [`cut_by_reading`] is always right.

use tamis_core::{
    dispatch,
    simd::{Level, Simd},
};

use crate::dialect::Rules;

/// Whether `data` holds an odd number of quotes.
///
/// XOR keeps the parity of the number of set bits, so the bits are counted only once. The masks
/// `0110` and `0100` have three quotes between them, and their XOR, `0010`, has one bit.
pub fn has_odd_quotes(level: Level, rules: &Rules, data: &[u8]) -> bool {
    let Some(quote) = rules.quote else {
        return false;
    };
    let (blocks, rest) = data.as_chunks::<64>();
    let folded_masks = dispatch!(level, |simd| {
        let mut folded = 0;
        for bytes in blocks {
            folded ^= simd.block_eq(simd.block(bytes), quote);
        }
        folded
    });
    let quotes_in_rest = memchr::memchr_iter(quote, rest).count();
    (folded_masks.count_ones() as usize + quotes_in_rest) % 2 == 1
}

/// Returns the position after the last whole record in `data`, searching backwards.
///
/// `inside_quotes` says whether the end of `data` lies inside a quoted field.
pub fn cut_by_parity(rules: &Rules, data: &[u8], mut inside_quotes: bool) -> Option<usize> {
    for at in memchr::memrchr2_iter(b'\n', rules.quote.unwrap_or(b'\n'), data) {
        if data[at] != b'\n' {
            inside_quotes = !inside_quotes;
        } else if !inside_quotes {
            return Some(at + 1);
        }
    }
    None
}

/// Returns the position after the last whole record in `data`, which must start with a record.
///
/// It works in every dialect, and whatever faults the records have.
pub fn cut_by_reading(rules: &Rules, data: &[u8]) -> Option<usize> {
    let mut cut = last_cut_before_quotes(rules, data);
    loop {
        let record = rules.record(data, cut.unwrap_or(0), |_| {});
        if !record.complete {
            return cut;
        }
        cut = Some(record.next);
    }
}

/// Like [`cut_by_reading`], for a run that goes on after broken quotes in a table of `width` fields.
/// For `is_doomed`, see [`Rules::recover`].
pub fn cut_by_recovering(
    rules: &Rules,
    data: &[u8],
    width: usize,
    mut is_doomed: bool,
) -> Option<usize> {
    let mut cut = match rules.quote {
        Some(quote) if rules.has_parity() => {
            let sound = &data[..end_of_sound_quotes(data, quote, rules.delimiter)];
            cut_by_parity(rules, sound, false)
        }
        _ => last_cut_before_quotes(rules, data),
    };
    loop {
        let start = cut.unwrap_or(0);
        let record = rules.record(data, start, |_| {});
        let fits = |fields| rules.fits_width(fields, width);
        let record = rules.recover(data, start, record, fits, is_doomed);
        if !record.complete {
            return cut;
        }
        cut = Some(record.next);
        // That was known only of the quote in the first record.
        is_doomed = false;
    }
}

/// The position of the first opening quote that, with its closing quote, may not enclose a field. No
/// record before it needs recovery, so that part need not be tokenized.
fn end_of_sound_quotes(data: &[u8], quote: u8, delimiter: u8) -> usize {
    // A doubled quote counts as one that closes and one that opens.
    let is_boundary = |byte: u8| byte == delimiter || byte == b'\n' || byte == quote;
    let mut quotes = memchr::memchr_iter(quote, data);
    while let Some(opening) = quotes.next() {
        let starts_field = opening == 0 || is_boundary(data[opening - 1]);
        let after = quotes.next().and_then(|closing| data.get(closing + 1));
        let ends_field = after.is_some_and(|&byte| is_boundary(byte) || byte == b'\r');
        if !starts_field || !ends_field {
            return opening;
        }
    }
    data.len()
}

/// Every line end before the first quote ends a record, so that part need not be tokenized.
fn last_cut_before_quotes(rules: &Rules, data: &[u8]) -> Option<usize> {
    let first_quote = rules.quote.and_then(|quote| memchr::memchr(quote, data));
    let unquoted = match first_quote {
        Some(at) => &data[..at],
        // A CR at the very end may be the first half of a CRLF.
        None => data.strip_suffix(b"\r").unwrap_or(data),
    };
    let other_line_end = if rules.cr_line_ends { b'\r' } else { b'\n' };
    memchr::memrchr2(b'\n', other_line_end, unquoted).map(|at| at + 1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dialect::Dialect;

    #[test]
    fn passing_over_sound_quotes_changes_no_cut() {
        const BYTES: &[u8] = b"a,\"\n\r";
        const LENGTH: u32 = 8;
        let rules = Rules::new(&Dialect::default()).unwrap();
        for number in 0..BYTES.len().pow(LENGTH) {
            let byte = |place| BYTES[number / BYTES.len().pow(place) % BYTES.len()];
            let data: Vec<u8> = (0..LENGTH).map(byte).collect();
            let mut wanted = None;
            loop {
                let start = wanted.unwrap_or(0);
                let record = rules.record(&data, start, |_| {});
                let record = rules.recover(&data, start, record, |fields| fields == 2, false);
                if !record.complete {
                    break;
                }
                wanted = Some(record.next);
            }
            assert_eq!(
                cut_by_recovering(&rules, &data, 2, false),
                wanted,
                "{data:?}"
            );
        }
    }
}
