//! Where a buffer can be split so that the part before holds whole records.

use tamis_core::{
    dispatch,
    simd::{Level, Simd},
};

use crate::dialect::Rules;

/// Whether `data` holds an odd number of quotes.
pub fn odd_quotes(level: Level, rules: &Rules, data: &[u8]) -> bool {
    let (Some(quote), (blocks, rest)) = (rules.quote, data.as_chunks::<64>()) else {
        return false;
    };
    let marks = dispatch!(level, |simd| {
        let mut marks = 0;
        for bytes in blocks {
            marks ^= simd.block_eq(simd.block(bytes), quote);
        }
        marks
    });
    (marks.count_ones() as usize + memchr::memchr_iter(quote, rest).count()) % 2 == 1
}

/// The end of the last record in `data`, found backwards from whether its end lies `inside` quotes.
pub fn cut_by_parity(rules: &Rules, data: &[u8], mut inside: bool) -> Option<usize> {
    let mut marks = memchr::memrchr2_iter(b'\n', rules.quote.unwrap_or(b'\n'), data);
    let feed = marks.find(|&at| {
        inside ^= data[at] != b'\n';
        data[at] == b'\n' && !inside
    });
    feed.map(|at| at + 1)
}

/// The end of the last record in `data`, which starts one, whatever the dialect and whatever the
/// faults.
pub fn cut_by_reading(rules: &Rules, data: &[u8]) -> Option<usize> {
    // Every line end before the first quote ends a record, but a CR at the very end may be half of
    // one.
    let unquoted = rules
        .quote
        .and_then(|quote| memchr::memchr(quote, data))
        .unwrap_or(data.len());
    let known = &data
        [..unquoted - usize::from(data[..unquoted].ends_with(b"\r") && unquoted == data.len())];
    let mut cut = memchr::memrchr2(b'\n', if rules.cr_line_ends { b'\r' } else { b'\n' }, known)
        .map(|at| at + 1);
    loop {
        let record = rules.record(data, cut.unwrap_or(0), |_| {});
        if !record.complete {
            return cut;
        }
        cut = Some(record.next);
    }
}
