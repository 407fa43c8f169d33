//! Checks several fields with each vector.
//!
//! The first 8, 16 or 32 bytes of each field go into a slot of a block. Compares give a mask for each class of byte, and
//! one cursor bit for each slot is walked over those masks in all slots at once. Adding a cursor to a mask of digits
//! carries it past them: `0001 + 0111 = 1000`. A field passes if its cursor lands on the byte that ends it.
//!
//! A sieve only says "fine" or "look closer".

use tamis_vm::simd::Simd;

use super::shape::{Bool, Date, Head, Integer, LEAST, Nothing, Real, SPAN, Shape, Stamp, head, tails};
use crate::csv::Fields;

/// Up to 64 rows of a column from `first`, and what their fields have in common.
#[derive(Clone, Copy)]
pub struct Word<'a> {
    pub fields: Fields<'a>,
    pub first: usize,
    /// The byte after each field.
    pub end: u8,
    /// The quote around each field, if they have one.
    pub quote: Option<u8>,
    /// All ones if an empty field is fine.
    pub empty: u64,
}

pub trait Sieve: Copy {
    /// The ways to sieve, from the cheapest to the one that knows the most.
    const TIERS: u8;

    /// The rows to look closer at.
    fn doubts<S: Simd>(self, simd: S, tier: u8, word: Word<'_>) -> u64;
}

/// The lowest bit of each slot.
const fn lows(width: usize) -> u64 {
    u64::MAX / ((1 << width) - 1)
}

/// A block with the same bytes in each 16, and zeros after them.
const fn repeated(bytes: &[u8]) -> [u8; 64] {
    let (mut block, mut at) = ([0; 64], 0);
    while at < 64 {
        if at % 16 < bytes.len() {
            block[at] = bytes[at % 16];
        }
        at += 1;
    }
    block
}

/// `faults` is given a block and the bytes in it that end a field, and gives a mask that is zero in each slot that
/// passes.
#[inline(always)]
fn sift<S: Simd, const WIDTH: usize, const SLOTS: usize>(
    simd: S,
    word: Word<'_>,
    faults: impl Fn(S::Block, u64) -> u64,
) -> u64 {
    let (gather, rows) = word.fields.gather::<WIDTH>(word.first);
    let Some(last) = rows.checked_sub(SLOTS) else { return !0 };
    let (end, mut doubts) = (simd.block(&[word.end; 64]), 0);
    // Each block but the last starts where the one before ends.
    macro_rules! each_block {
        ($is_quoted:literal, |$block:ident| $ends:expr) => {{
            let mut next = 0;
            loop {
                let $block = simd.block_of(gather.heads::<SLOTS>(next, $is_quoted).0);
                let faults = faults($block, $ends);
                if faults != 0 {
                    doubts |= slots_of(faults, WIDTH) << next;
                }
                if next == last {
                    break;
                }
                next = last.min(next + SLOTS);
            }
        }};
    }
    match word.quote {
        None => each_block!(false, |block| simd.block_same(block, end)),
        Some(quote) => each_block!(true, |block| simd.block_eq(block, quote)
            & simd.block_same(block, end) >> 1
            & !(lows(WIDTH) << (WIDTH - 1))),
    }
    doubts
}

#[inline(always)]
fn slots_of(faults: u64, width: usize) -> u64 {
    tamis_vm::bits::ones(faults).fold(0, |slots, bit| slots | 1 << (bit / width))
}

#[inline(always)]
fn within<S: Simd>(simd: S, block: S::Block, least: u8, most: u8) -> u64 {
    simd.block_within(block, simd.block(&[least; 64]), simd.block(&[most - least; 64]))
}

/// Moves each cursor past a run of bytes, and at most to `stops`, of which each slot has one at or after its cursor.
#[inline(always)]
fn past(cursors: u64, run: u64, stops: u64) -> u64 {
    let run = run & !stops;
    cursors.wrapping_add(run) & !run
}

/// The cursors after a sign and up to `most` digits, the digits, and the slots that have no digit or a leading zero.
#[inline(always)]
fn whole<S: Simd, const WIDTH: usize, const INFERRED: bool>(
    simd: S,
    block: S::Block,
    sign: u8,
    most: usize,
    empty: u64,
) -> [u64; 3] {
    let (low, digits) = (lows(WIDTH), within(simd, block, b'0', b'9'));
    let first = low + (simd.block_eq(block, sign) & low);
    let leading_zero = if INFERRED { first & simd.block_eq(block, b'0') & digits >> 1 } else { 0 };
    [past(first, digits, low << most.clamp(1, WIDTH - 1)), digits, first & !(digits | empty & low) | leading_zero]
}

impl<const INFERRED: bool> Integer<INFERRED> {
    #[inline(always)]
    fn sift<S: Simd, const WIDTH: usize, const SLOTS: usize>(self, simd: S, word: Word<'_>) -> u64 {
        // No field holds a NUL.
        let sign = if self.sign == b'-' { b'-' } else { 0 };
        sift::<S, WIDTH, SLOTS>(
            simd,
            word,
            #[inline(always)]
            |block, ends| {
                let [cursors, _, faults] =
                    whole::<S, WIDTH, INFERRED>(simd, block, sign, self.digits, ends & word.empty);
                faults | cursors & !ends
            },
        )
    }
}

impl<const INFERRED: bool> Sieve for Integer<INFERRED> {
    const TIERS: u8 = 3;

    #[inline(always)]
    fn doubts<S: Simd>(self, simd: S, tier: u8, word: Word<'_>) -> u64 {
        match tier {
            0 => self.sift::<S, 8, 8>(simd, word),
            1 => self.sift::<S, 16, 4>(simd, word),
            _ => self.sift::<S, 32, 2>(simd, word),
        }
    }
}

impl<const INFERRED: bool> Real<INFERRED> {
    #[inline(always)]
    fn sift<S: Simd, const WIDTH: usize, const SLOTS: usize, const EXPONENT: bool>(
        self,
        simd: S,
        word: Word<'_>,
    ) -> u64 {
        let (top, is_decimal) = (lows(WIDTH) << (WIDTH - 1), self.fraction < 31);
        // At most eight whole digits and an exponent under 300 are finite.
        let most = if EXPONENT { 8 } else { self.whole as usize };
        sift::<S, WIDTH, SLOTS>(
            simd,
            word,
            #[inline(always)]
            |block, ends| {
                let [cursors, digits, mut faults] =
                    whole::<S, WIDTH, INFERRED>(simd, block, b'-', most, ends & word.empty);
                let marks = cursors & simd.block_eq(block, self.mark) & !top;
                let mut last = past(marks << 1, digits, top);
                if is_decimal {
                    // The cursor must lie within `fraction` digits of the mark.
                    let reach = (0..self.fraction).fold(marks << 1, |reach, _| reach | (reach & !top) << 1);
                    faults |= last & !reach;
                }
                last |= cursors ^ marks;
                if EXPONENT {
                    let markers = last
                        & (simd.block_eq(block, b'e') | simd.block_eq(block, b'E'))
                        & !(top | top >> 1 | top >> 2 | top >> 3 | top >> 4);
                    let first =
                        (markers << 1) + (markers << 1 & (simd.block_eq(block, b'-') | simd.block_eq(block, b'+')));
                    let after = past(first, digits, top);
                    faults |= after & !(first << 1 | first << 2 | (first & within(simd, block, b'0', b'2')) << 3);
                    last = last ^ markers | after;
                }
                faults | last & !ends
            },
        )
    }
}

impl<const INFERRED: bool> Sieve for Real<INFERRED> {
    const TIERS: u8 = 4;

    #[inline(always)]
    fn doubts<S: Simd>(self, simd: S, tier: u8, word: Word<'_>) -> u64 {
        match tier {
            _ if self.whole == 0 => !0,
            0 => self.sift::<S, 8, 8, false>(simd, word),
            1 => self.sift::<S, 16, 4, false>(simd, word),
            3 if self.double => self.sift::<S, 32, 2, true>(simd, word),
            _ => self.sift::<S, 32, 2, false>(simd, word),
        }
    }
}

impl Sieve for Bool {
    const TIERS: u8 = 1;

    #[inline(always)]
    fn doubts<S: Simd>(self, simd: S, _: u8, word: Word<'_>) -> u64 {
        let (low, lengths) = (lows(8), self.0.map(|tag| (tag >> 56) as u32));
        let words = self.0.map(|tag| bytemuck::cast::<_, [u8; 64]>([(tag << 8 >> 8).to_le(); 8]));
        let words = [simd.block(&words[0]), simd.block(&words[1])];
        sift::<S, 8, 8>(
            simd,
            word,
            #[inline(always)]
            |block, ends| {
                let no = past(low, simd.block_same(block, words[0]), low << 7) & low << lengths[0] & ends;
                let yes = past(low, simd.block_same(block, words[1]), low << 7) & low << lengths[1] & ends;
                low & !(no >> lengths[0] | yes >> lengths[1] | ends & word.empty)
            },
        )
    }
}

/// The least byte at each place, and how far above it a byte may lie, for a field that is spelled like the first of
/// the word that has a value. Only its digits may differ, up to `digits_end`. Its offset and what ends it may not.
#[inline(always)]
fn template<S: Simd, const WIDTH: usize>(
    simd: S,
    shape: impl Shape,
    word: Word<'_>,
    digits_end: impl Fn(&Head) -> usize,
) -> Option<[[u8; WIDTH]; 2]> {
    let (fields, inset) = (word.fields, usize::from(word.quote.is_some()));
    let rows = word.first..fields.rows.min(word.first + 64);
    let (start, end) = rows.map(|row| fields.span(row)).find(|(start, end)| end - start > 2)?;
    let (sample, last) = (head(fields.data, start + inset), end - start - inset);
    let is_alike = word.quote.is_none_or(|quote| fields.data[start] == quote);
    if !(is_alike && last < WIDTH && shape.fits(simd, sample, last - inset)) {
        return None;
    }
    // All ones before some place.
    const ONES: &[u8; 64] = &tails(!0, 0);
    let before = |end: usize| head(ONES, 32 - end);
    let (digits, text, [mut least, mut span]) = (before(digits_end(sample)), before(last + 1), [[0; WIDTH]; 2]);
    for at in 0..WIDTH {
        let digit = digits[at] & if at == 10 { 0 } else { !0 };
        (least[at], span[at]) = (LEAST[at] & digit | sample[at] & !digit, SPAN[at] & digit | !text[at]);
    }
    Some([least, span])
}

/// Dates, or in wider slots timestamps. The two digits at each place are joined into one byte, and the month's looks
/// up the limit for the day's. 29 February is left in doubt.
#[inline(always)]
fn sift_calendar<S: Simd, const WIDTH: usize, const SLOTS: usize>(
    simd: S,
    word: Word<'_>,
    template: Option<[[u8; WIDTH]; 2]>,
) -> u64 {
    const NONE: u8 = 0x80;
    const MINUS_TENS: [u8; 64] = repeated(&[0, 246, 236, 226, 216, 206, 196, 186, 176, 166]);
    const NEXT: [u8; 64] = repeated(&[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, NONE]);
    const MONTH_AT_DAY: [u8; 64] = repeated(&[NONE, NONE, NONE, NONE, NONE, NONE, NONE, NONE, 5, NONE, NONE, NONE]);
    const DAYS_SHORT: [u8; 64] = repeated(&[0, 0, 3, 0, 1, 0, 1, 0, 0, 1, 0, 1, 0]);
    // The century, the month, the day and the hour.
    const LOWEST: [u8; 64] = repeated(&[17, 0, 0, 0, 0, 1, 0, 0, 1]);
    const SPANS: [u8; 64] = repeated(&[4, 0, 0, 0, 0, 11, 0, 0, 30, 0, 0, 23]);
    let checked = lows(WIDTH) * if WIDTH > 16 { 0b1001_0010_0001 } else { 0b1_0010_0000 };
    // No field starts with a NUL.
    let [least, span] = template.unwrap_or([[0; WIDTH]; 2]);
    let (least, span) = (simd.block_of([least; SLOTS]), simd.block_of([span; SLOTS]));
    sift::<S, WIDTH, SLOTS>(
        simd,
        word,
        #[inline(always)]
        |block, ends| {
            let digits = simd.block_sub(block, least);
            let units = simd.block_lookup(digits, simd.block(&NEXT));
            let pairs = simd.block_sub(units, simd.block_lookup(simd.block(&MINUS_TENS), digits));
            let month = simd.block_lookup(pairs, simd.block(&MONTH_AT_DAY));
            let spans = simd.block_sub(simd.block(&SPANS), simd.block_lookup(simd.block(&DAYS_SHORT), month));
            let faults = !simd.block_within(block, least, span)
                | !simd.block_within(pairs, simd.block(&LOWEST), spans) & checked;
            if faults == 0 || word.empty == 0 {
                return faults;
            }
            let empty = ends & lows(WIDTH);
            faults & !(empty << WIDTH).wrapping_sub(empty)
        },
    )
}

impl Sieve for Date {
    const TIERS: u8 = 1;

    #[inline(always)]
    fn doubts<S: Simd>(self, simd: S, _: u8, word: Word<'_>) -> u64 {
        sift_calendar::<S, 16, 4>(simd, word, template(simd, self, word, |_| 10))
    }
}

impl Sieve for Stamp {
    const TIERS: u8 = 1;

    #[inline(always)]
    fn doubts<S: Simd>(self, simd: S, _: u8, word: Word<'_>) -> u64 {
        let template = template(
            simd,
            self,
            word,
            #[inline(always)]
            |head| Self::form(simd, head).1,
        );
        sift_calendar::<S, 32, 2>(simd, word, template)
    }
}

impl Sieve for Nothing {
    const TIERS: u8 = 1;

    /// It knows an empty field.
    #[inline(always)]
    fn doubts<S: Simd>(self, simd: S, _: u8, word: Word<'_>) -> u64 {
        sift::<S, 8, 8>(
            simd,
            word,
            #[inline(always)]
            |_, ends| lows(8) & !(ends & word.empty),
        )
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use tamis_vm::{
        bits,
        budget::Budget,
        dispatch,
        schema::Field,
        simd::Level,
        types::{DataType, Resolution::Nanos},
    };

    use super::*;
    use crate::{
        csv::{FILLER, Index, PADDING},
        dialect::{Dialect, Rules},
        field::{
            Reader, Role,
            shape::{Known, with_shape},
        },
    };

    /// The texts that pass one tier of a column's sieve. A scan picks the tier by what it meets, so it may never try one.
    fn passing<'t>(reader: &Reader, level: Level, tier: u8, texts: &'t [String]) -> Vec<&'t str> {
        let mut data = texts.iter().flat_map(|text| [text, ",12\n"]).collect::<String>().into_bytes();
        let (len, mut index) = (data.len(), Index::new(2, &Budget::unlimited()));
        data.extend([FILLER; PADDING]);
        index.build(level, reader.rules(), &data, len, false).unwrap();
        let fields = index.fields(&data, 0, &(0..texts.len()));
        let words = (0..texts.len()).step_by(64).map(|first| {
            let word = Word { fields, first, end: b',', quote: None, empty: 0 };
            !with_shape!(reader.known, |shape| dispatch!(level, |simd| shape.doubts(simd, tier, word)))
        });
        bits::rows(&words.collect::<Vec<_>>()).filter_map(|row| Some(texts.get(row)?.as_str())).collect()
    }

    #[test]
    fn each_tier_knows_its_spellings_and_passes_nothing_that_the_plain_decoder_refuses() {
        let alphabet = b"029-+.ex";
        let ends = (0..=4).flat_map(|len| (0..8usize.pow(len)).map(move |n| (0..len).map(move |at| n >> (3 * at) & 7)));
        let ends: Vec<String> = ends.map(|end| end.map(|letter| char::from(alphabet[letter])).collect()).collect();
        let starts =
            ["", "-", "1.5", "9.9e", "99999999e", "123456789012", "9999999999999999", "0.1234567890123456789012345"];
        let texts: Vec<String> =
            starts.iter().flat_map(|start| ends.iter().map(move |end| format!("{start}{end}"))).collect();
        let rules = Arc::new(Rules::new(&Dialect::default()).unwrap());
        for (data_type, known) in [
            (DataType::Int8, &["-9"][..]),
            (DataType::UInt16, &["9999"]),
            (DataType::Int64, &["-999", "123456789012999", "999999999999999999"]),
            (DataType::Decimal(5, 2), &["1.59"]),
            (DataType::Float16, &["-2.09"]),
            (DataType::Float64, &["1.5", "123456789012.99", "0.1234567890123456789012345999", "9.9e-299"]),
        ] {
            for (role, level) in
                Level::available().into_iter().flat_map(|level| [(Role::Declared, level), (Role::Inferred, level)])
            {
                let reader = Reader::new(&Field::new("", data_type), role, &rules);
                for tier in 0..4 {
                    let passing = passing(&reader, level, tier, &texts);
                    let wrong = passing.iter().find(|text| reader.check(text.as_bytes()).is_err());
                    assert_eq!(wrong, None, "{data_type}, {role:?}, tier {tier}, {level:?}");
                    assert!(
                        known.get(usize::from(tier)).is_none_or(|text| passing.contains(text)),
                        "{data_type}, tier {tier}"
                    );
                }
            }
        }
    }

    #[test]
    fn dates_and_timestamps_pass_when_they_are_spelled_alike() {
        let rules = Arc::new(Rules::new(&Dialect::default()).unwrap());
        for (data_type, text) in [
            (DataType::Date, "2023-12-31"),
            (DataType::LocalDateTime(Nanos), "2023-12-31 23:59:59"),
            (DataType::DateTime(Nanos), "2023-02-28T23:59:59.123456789Z"),
            (DataType::DateTime(Nanos), "2023-04-30T00:00:00.5-03:30"),
        ] {
            let (reader, texts) =
                (Reader::new(&Field::new("", data_type), Role::Declared, &rules), vec![text.into(); 64]);
            assert_eq!(passing(&reader, Level::best(), 0, &texts), texts);
        }
    }
}
