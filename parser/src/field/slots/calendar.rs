//! Dates and times in slots. Each byte is compared with a template, and then each pair of digits
//! with its range.

use tamis_core::{
    dispatch,
    simd::{Level, Simd},
    types::Family,
};

use super::block::{Tile, each_block, each_rewritten_block, firsts};
use crate::field::{
    lenient, strict,
    syntax::{DateLayout, DateOrder, MomentSyntax},
};

/// As an index, it looks up zero.
const NONE: u8 = 0x80;

/// The bytes that each place of a slot may hold: from `least` to `span` above it.
#[derive(Clone, Copy)]
struct Template<const WIDTH: usize> {
    least: [u8; WIDTH],
    span: [u8; WIDTH],
}

/// The least and the greatest byte at each place of a timestamp.
const LEAST: &[u8; 29] = b"0000-00-00 00:00:00.000000000";
const GREATEST: &[u8; 29] = b"9999-19-39 29:59:59.999999999";

/// The length of `2024-12-31`, and of `2024-12-31 23:59:59`.
const DATE_LENGTH: usize = 10;
const SECONDS_LENGTH: usize = 19;

impl<const WIDTH: usize> Template<WIDTH> {
    /// For fields that lie between two texts, byte by byte.
    const fn of_ranges(least: &[u8], greatest: &[u8]) -> Self {
        let mut template = Self {
            least: [0; WIDTH],
            span: [u8::MAX; WIDTH],
        };
        let mut at = 0;
        while at < least.len() {
            template.least[at] = least[at];
            template.span[at] = greatest[at] - least[at];
            at += 1;
        }
        template
    }

    /// For fields that differ from `sample` only in the digits among its first `variable` bytes.
    #[inline(always)]
    fn like(sample: &[u8], variable: usize) -> Self {
        let mut template = Self {
            least: [0; WIDTH],
            span: [u8::MAX; WIDTH],
        };
        template.least[..sample.len()].copy_from_slice(sample);
        template.span[..sample.len()].fill(0);
        for at in (0..variable).filter(|&at| at != DATE_LENGTH) {
            template.least[at] = LEAST[at];
            template.span[at] = GREATEST[at] - LEAST[at];
        }
        template
    }
}

/// For `2024-12-31`.
const DATE_TEMPLATE: Template<16> = Template::of_ranges(LEAST.split_at(DATE_LENGTH).0, GREATEST);

/// Knows dates as ISO 8601 writes them.
pub fn validate_iso_dates(level: Level, tile: Tile<'_>, undecided: &mut [u64]) {
    dispatch!(level, |simd| calendar::<_, 16, 4>(
        simd,
        DATE_TEMPLATE,
        DATE_LENGTH,
        tile,
        undecided,
        #[inline(always)]
        |block| block
    ));
}

/// Knows dates of three numbers in any order. Each is rewritten in the order of ISO 8601:
///
/// ```text
/// text            1/3/2024
/// first padded    01/3/2024
/// second padded   01/03/2024
/// day first       2024/03/01
/// ```
pub fn validate_dates(level: Level, layout: DateLayout, tile: Tile<'_>, undecided: &mut [u64]) {
    const FROM_DAY_FIRST: [u8; 64] = repeated(&[6, 7, 8, 9, 5, 3, 4, 2, 0, 1, 10, 11]);
    const FROM_MONTH_FIRST: [u8; 64] = repeated(&[6, 7, 8, 9, 5, 0, 1, 2, 3, 4, 10, 11]);
    let mut template = DATE_TEMPLATE;
    // A date format reads no year before 1000.
    template.least[0] = b'1';
    template.span[0] = 8;
    template.least[4] = layout.separator;
    template.least[7] = layout.separator;
    let order = match layout.order {
        DateOrder::YearFirst => None,
        DateOrder::DayFirst => Some(&FROM_DAY_FIRST),
        DateOrder::MonthFirst => Some(&FROM_MONTH_FIRST),
    };
    // The first byte of a rewritten slot does not show whether its field is empty.
    let tile = Tile {
        allows_empty: tile.allows_empty && order.is_none(),
        ..tile
    };
    dispatch!(level, |simd| calendar::<_, 16, 4>(
        simd,
        template,
        DATE_LENGTH,
        tile,
        undecided,
        #[inline(always)]
        |block| {
            let Some(order) = order else {
                return block;
            };
            let values = simd.block_sub(block, simd.block(&[b'0'; 64]));
            let padded = pad_number::<_, 3>(simd, pad_number::<_, 0>(simd, values));
            let ordered = simd.block_lookup(padded, simd.block(order));
            simd.block_sub(ordered, simd.block(&[b'0'.wrapping_neg(); 64]))
        }
    ));
}

/// In each 16 bytes, puts a zero before the number at `AT` if it has one digit. `'0'` has been
/// subtracted from each byte, so a separator has its top bit set, and as an index it looks up zero.
#[inline(always)]
fn pad_number<S: Simd, const AT: u8>(simd: S, values: S::Block) -> S::Block {
    const IN_PLACE: [u8; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];
    let padding = const {
        let mut places = IN_PLACE;
        places[AT as usize] = NONE;
        let mut at = AT as usize + 1;
        while at < 16 {
            places[at] -= 1;
            at += 1;
        }
        repeated(&places)
    };
    let padding = simd.block(&padding);
    let second = simd.block_lookup(values, simd.block(&[AT + 1; 64]));
    let index = simd.block_and(second, simd.block(&[0x8f; 64]));
    let is_long = simd.block_lookup(simd.block(&[0xff; 64]), index);
    let difference = simd.block_xor(padding, simd.block(&const { repeated(&IN_PLACE) }));
    let places = simd.block_xor(padding, simd.block_and(difference, is_long));
    simd.block_lookup(values, places)
}

/// Knows the times of day that are as long as the longest of the tile's first few. A slot holds
/// five digits of a fraction.
pub fn validate_times(level: Level, tick_digits: u32, tile: Tile<'_>, undecided: &mut [u64]) {
    const WIDTH: usize = 16;
    /// The length of `12:30` and of `12:30:59`.
    const LENGTHS: [usize; 2] = [5, 8];
    let length = longest_sample(tile, LENGTHS[0]).len();
    let fraction_digits = length.saturating_sub(LENGTHS[1] + 1);
    let has_fraction = (1..=tick_digits as usize).contains(&fraction_digits);
    // A closing quote and the field's end must fit too.
    if !(LENGTHS.contains(&length) || has_fraction) || length + 2 > WIDTH {
        undecided.fill(!0);
        return;
    }
    let clock = DATE_LENGTH + 1;
    let template = Template::<WIDTH>::of_ranges(&LEAST[clock..][..length], &GREATEST[clock..]);
    dispatch!(level, |simd| {
        let least = simd.block_of([template.least; 4]);
        let span = simd.block_of([template.span; 4]);
        each_block::<_, WIDTH, 4, 3>(
            simd,
            tile,
            undecided,
            #[inline(always)]
            |block, [sound_bytes, twos, above_three]| {
                simd.store_within(block, least, span, sound_bytes);
                simd.store_eq(block, b'2', twos);
                simd.store_between(block, b'4', b'9', above_three);
            },
            #[inline(always)]
            |[sound_bytes, twos, above_three], ends| {
                let late_hours = firsts(WIDTH) & twos & above_three >> 1;
                let faults = !sound_bytes | late_hours | !ends.all & firsts(WIDTH) << length;
                faults & !ends.empty_slots(WIDTH)
            },
        );
    });
}

/// The longest of the tile's first few fields of at least `min_length` bytes, without its quotes.
/// Many writers drop the last zeros of a fraction, so the longest is the usual one.
fn longest_sample<'a>(tile: Tile<'a>, min_length: usize) -> &'a [u8] {
    const SAMPLED_ROWS: usize = 3;
    let rows = 64 * tile.first_word..tile.fields.rows.min(64 * (tile.first_word + 1));
    let fields = rows.map(|row| tile.fields.get(row));
    let samples = fields
        .filter(|field| field.len() >= min_length)
        .take(SAMPLED_ROWS);
    match samples.max_by_key(|field| field.len()) {
        Some([_, inside @ .., _]) if tile.quote.is_some() => inside,
        longest => longest.unwrap_or_default(),
    }
}

/// Knows the timestamps that are spelled like the longest of the tile's first few.
pub fn validate_timestamps(
    level: Level,
    syntax: MomentSyntax,
    tile: Tile<'_>,
    undecided: &mut [u64],
) {
    let sample = longest_sample(tile, SECONDS_LENGTH);
    let Some(digits_end) = digits_end(syntax, sample) else {
        undecided.fill(!0);
        return;
    };
    let template = Template::like(sample, digits_end);
    dispatch!(level, |simd| calendar::<_, 32, 2>(
        simd,
        template,
        sample.len(),
        tile,
        undecided,
        #[inline(always)]
        |block| block
    ));
}

/// Where the fraction of a timestamp ends, if the timestamp fits a slot and is valid with any valid
/// date and time.
fn digits_end(syntax: MomentSyntax, sample: &[u8]) -> Option<usize> {
    let (start, mut suffix) = sample.split_at_checked(SECONDS_LENGTH)?;
    if let [b'.', rest @ ..] = suffix {
        let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        suffix = rest
            .get(digits..)
            .filter(|_| (1..=syntax.tick_digits as usize).contains(&digits))?;
    }
    let is_lenient = syntax
        .format
        .is_some_and(|layout| layout.order == DateOrder::YearFirst && layout.separator == b'-');
    let is_sound = match (syntax.family, suffix) {
        (Family::Instant, []) => syntax.utc_offset.is_some(),
        (Family::Instant, _) if is_lenient => lenient::offset(suffix).is_some(),
        (Family::Instant, _) => strict::offset(suffix).is_some(),
        _ => suffix.is_empty(),
    };
    (is_sound && b"T ".contains(&start[DATE_LENGTH]) && sample.len() < 32)
        .then_some(sample.len() - suffix.len())
}

/// A block with the same bytes in each 16, and zeros after them.
const fn repeated(bytes: &[u8]) -> [u8; 64] {
    let mut block = [0; 64];
    let mut at = 0;
    while at < 64 {
        if at % 16 < bytes.len() {
            block[at] = bytes[at % 16];
        }
        at += 1;
    }
    block
}

/// Dates, or in wider slots timestamps, of `length` bytes. The two digits at each place are joined
/// into one byte, and the month's looks up the limit for the day's. 29 February stays undecided.
///
/// ```text
/// text    2  0  2  4  -  0  4  -  3  1
/// pairs   20 .  .  .  .  4  .  .  31       April is one day short of 31, so the day is beyond its span
/// ```
#[inline(always)]
fn calendar<S: Simd, const WIDTH: usize, const COUNT: usize>(
    simd: S,
    template: Template<WIDTH>,
    length: usize,
    tile: Tile<'_>,
    undecided: &mut [u64],
    rewrite: impl Fn(S::Block) -> S::Block,
) {
    const MINUS_TENS: [u8; 64] = repeated(&[0, 246, 236, 226, 216, 206, 196, 186, 176, 166]);
    const NEXT: [u8; 64] = repeated(&[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, NONE]);
    const MONTH_AT_DAY: [u8; 64] = repeated(&[
        NONE, NONE, NONE, NONE, NONE, NONE, NONE, NONE, 5, NONE, NONE, NONE,
    ]);
    const DAYS_SHORT: [u8; 64] = repeated(&[0, 0, 3, 0, 1, 0, 1, 0, 0, 1, 0, 1, 0]);
    // The century, the month, the day and the hour. Nanoseconds hold the years from 1700 to 2199.
    const LOWEST: [u8; 64] = repeated(&[17, 0, 0, 0, 0, 1, 0, 0, 1]);
    const SPANS: [u8; 64] = repeated(&[4, 0, 0, 0, 0, 11, 0, 0, 30, 0, 0, 23]);
    let checked_pairs = firsts(WIDTH)
        * if WIDTH > 16 {
            0b1001_0010_0001
        } else {
            0b1_0010_0000
        };
    let least = simd.block_of([template.least; COUNT]);
    let span = simd.block_of([template.span; COUNT]);
    each_rewritten_block::<S, WIDTH, COUNT, 2>(
        simd,
        tile,
        undecided,
        rewrite,
        #[inline(always)]
        |block, [sound_bytes, sound_pairs]| {
            let digits = simd.block_sub(block, least);
            let units = simd.block_lookup(digits, simd.block(&NEXT));
            let pairs = simd.block_sub(units, simd.block_lookup(simd.block(&MINUS_TENS), digits));
            let month = simd.block_lookup(pairs, simd.block(&MONTH_AT_DAY));
            let spans = simd.block_sub(
                simd.block(&SPANS),
                simd.block_lookup(simd.block(&DAYS_SHORT), month),
            );
            simd.store_within(block, least, span, sound_bytes);
            simd.store_within(pairs, simd.block(&LOWEST), spans, sound_pairs);
        },
        #[inline(always)]
        |[sound_bytes, sound_pairs], ends| {
            let faults =
                !sound_bytes | !sound_pairs & checked_pairs | !ends.all & firsts(WIDTH) << length;
            faults & !ends.empty_slots(WIDTH)
        },
    );
}
