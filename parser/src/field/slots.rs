//! Validates several fields of a column with each vector.
//!
//! The first 8, 16, 32 or 64 bytes of each field go into a slot of a block. Compares give a mask
//! for each class of byte, and one cursor bit for each slot is walked over those masks, in all
//! slots at once. Adding a cursor to a mask of digits carries it past them. A field passes if its
//! cursor lands on the byte that ends it. With the first byte on the left:
//!
//! ```text
//! slots     125,oslo  12x,rio,
//! digits    111.....  11......
//! cursors   1.......  1.......
//! sum       ...1....  ..1.....
//! ends      ...1....  ...1...1    the second slot is left undecided
//! ```
//!
//! No cursor may leave its slot, so every run stops at the slot's last bit.

use tamis_core::{
    dispatch,
    simd::{Level, Simd},
    types::Family,
};
use tamis_units::exact::FloatWidth;

use super::{
    lanes::head_of,
    lenient, strict,
    syntax::{DateOrder, IntegerSyntax, MomentSyntax, RealSyntax, Syntax},
};
use crate::{csv::Fields, dialect::Rules};

/// Some words of rows of a column, and what their fields are expected to have in common.
#[derive(Clone, Copy)]
pub struct Tile<'a> {
    pub fields: Fields<'a>,
    pub first_word: usize,
    /// The quote around each field, if they have one. The chunk must have no stray quote.
    pub quote: Option<u8>,
    pub allows_empty: bool,
    /// Which width of slot to use, from 0 to below [`tiers`].
    pub tier: u8,
}

/// The ways to validate a column here, from the cheapest to the one that knows the most. It may
/// have none.
pub fn tiers(syntax: Syntax, rules: &Rules) -> u8 {
    // A field is taken to end at the first byte that could end it, so no value may hold such a
    // byte.
    let mut marks = [Some(rules.delimiter), rules.quote, rules.escape]
        .into_iter()
        .flatten();
    if marks.clone().any(|mark| b"+-.: ".contains(&mark)) {
        return 0;
    }
    let is_plain_word = |word: &[u8]| word.len() < 8 && word.iter().all(u8::is_ascii_alphanumeric);
    match syntax {
        Syntax::Integer(_) => 3,
        Syntax::Real(real) if real.whole_digits == 0 || marks.any(|mark| mark == real.mark) => 0,
        Syntax::Real(real) => 3 + u8::from(real.width == Some(FloatWidth::Double)),
        Syntax::Bool => rules
            .bool_words
            .iter()
            .all(|words| is_plain_word(&words[0]))
            .into(),
        Syntax::Moment(moment) => moment.reads_iso.into(),
        Syntax::Uuid | Syntax::Other => 1,
        Syntax::Time(_) | Syntax::Text => 0,
    }
}

/// Sets a bit in `undecided` for each row of the tile that is not known to be valid. The last word
/// may get more bits.
pub fn validate(
    level: Level,
    syntax: Syntax,
    rules: &Rules,
    tile: Tile<'_>,
    undecided: &mut [u64],
) {
    match syntax {
        Syntax::Integer(syntax) => validate_integers(level, syntax, tile, undecided),
        Syntax::Real(syntax) => validate_reals(level, syntax, tile, undecided),
        Syntax::Bool => validate_bools(level, rules, tile, undecided),
        Syntax::Moment(syntax) if syntax.family == Family::Date => {
            validate_dates(level, tile, undecided)
        }
        Syntax::Moment(syntax) => validate_timestamps(level, syntax, tile, undecided),
        Syntax::Uuid => validate_uuids(level, tile, undecided),
        Syntax::Time(_) | Syntax::Text | Syntax::Other => validate_empties(level, tile, undecided),
    }
}

/// The lowest bit of each slot.
const fn firsts(width: usize) -> u64 {
    u64::MAX / (u64::MAX >> (64 - width))
}

/// The highest bit of each slot.
const fn lasts(width: usize) -> u64 {
    firsts(width) << (width - 1)
}

/// Where the fields in the slots of a block end.
#[derive(Clone, Copy)]
struct Ends {
    /// The bytes that could end a field.
    all: u64,
    /// The first bytes of the fields that are empty and may be.
    empty: u64,
}

/// Fills `COUNT` slots of `WIDTH` bytes at a time with the fields of a tile. `classify` stores some
/// masks for a block, and `judge` turns those into a mask that is zero in each slot that passes.
/// The blocks of 64 rows are judged in a loop of their own, so that the compiler does several with
/// each vector.
#[inline(always)]
fn each_block<S: Simd, const WIDTH: usize, const COUNT: usize, const MASKS: usize>(
    simd: S,
    tile: Tile<'_>,
    undecided: &mut [u64],
    classify: impl Fn(S::Block, [&mut u64; MASKS]),
    judge: impl Fn([u64; MASKS], Ends) -> u64,
) {
    let fields = tile.fields;
    // The same byte ends each field of a column, unless lines end in two ways. Then some fields
    // stay undecided.
    let end = fields.data[fields.span(64 * tile.first_word).1];
    let allowed_empty = if tile.allows_empty && tile.quote.is_none() {
        firsts(WIDTH)
    } else {
        0
    };
    let mut masks = [[0; WIDTH]; MASKS];
    let mut ends = [0; WIDTH];
    let mut quotes = [0; WIDTH];
    for (word, undecided) in (tile.first_word..).zip(undecided) {
        let (gather, rows) = fields.gather::<WIDTH>(64 * word);
        let Some(last) = rows.checked_sub(COUNT) else {
            *undecided = !0;
            continue;
        };
        // The last block may start before the one before it ends.
        let blocks = rows.div_ceil(COUNT).min(WIDTH);
        let overlap = blocks * COUNT - rows;
        if let Some(quote) = tile.quote {
            for at in 0..blocks {
                let block = simd.block_of(gather.heads::<COUNT>(last.min(at * COUNT), true));
                simd.store_eq(block, end, &mut ends[at]);
                simd.store_eq(block, quote, &mut quotes[at]);
                classify(block, masks.each_mut().map(|masks| &mut masks[at]));
            }
            // A quote that ends a field has also opened it.
            for (ends, quotes) in ends.iter_mut().zip(quotes) {
                *ends = quotes & *ends >> 1 & !lasts(WIDTH);
            }
        } else {
            for at in 0..blocks {
                let block = simd.block_of(gather.heads::<COUNT>(last.min(at * COUNT), false));
                simd.store_eq(block, end, &mut ends[at]);
                classify(block, masks.each_mut().map(|masks| &mut masks[at]));
            }
        }
        let mut faults = [0; WIDTH];
        for (at, faults) in faults.iter_mut().enumerate() {
            *faults = judge(
                masks.each_ref().map(|masks| masks[at]),
                Ends {
                    all: ends[at],
                    empty: ends[at] & allowed_empty,
                },
            );
        }
        if rows < 64 {
            faults[blocks - 1] >>= overlap * WIDTH;
            faults[blocks..].fill(0);
        }
        let any_faults = faults.iter().fold(0, |any, faults| any | faults);
        *undecided = if any_faults == 0 {
            0
        } else {
            rows_with_faults(simd, &faults)
        };
    }
}

#[inline(always)]
fn rows_with_faults<S: Simd, const WIDTH: usize>(simd: S, faults: &[u64; WIDTH]) -> u64 {
    let mut rows = [0; 64];
    for (row, faults) in rows
        .iter_mut()
        .zip(bytemuck::cast_slice::<_, u8>(faults).chunks_exact(WIDTH / 8))
    {
        let mut word = [0; 8];
        word[..WIDTH / 8].copy_from_slice(faults);
        *row = u8::from(u64::from_le_bytes(word) != 0);
    }
    !simd.block_eq(simd.block(&rows), 0)
}

/// Moves each cursor past a run of bytes, and at most to `stops`, of which each slot has one at or
/// after its cursor.
#[inline(always)]
fn past(cursors: u64, run: u64, stops: u64) -> u64 {
    let run = run & !stops;
    cursors.wrapping_add(run) & !run
}

/// Stores the digits, the minuses and, unless a number may start with one, the zeros.
#[inline(always)]
fn classify_whole<S: Simd>(
    simd: S,
    block: S::Block,
    allows_leading_zero: bool,
    [digits, minuses, zeros]: [&mut u64; 3],
) {
    simd.store_between(block, b'0', b'9', digits);
    simd.store_eq(block, b'-', minuses);
    if !allows_leading_zero {
        simd.store_eq(block, b'0', zeros);
    }
}

/// The start of some numbers.
struct Whole {
    /// The cursors after the sign, and after the digits that follow it.
    first: u64,
    after: u64,
    leading_zeros: u64,
}

impl Whole {
    /// Walks over a sign and up to `max_digits` digits.
    #[inline(always)]
    fn of<const WIDTH: usize>([digits, minuses, zeros]: [u64; 3], max_digits: u32) -> Self {
        let starts = firsts(WIDTH);
        let first = starts + (minuses & starts);
        let after = past(
            first,
            digits,
            starts << (max_digits as usize).clamp(1, WIDTH - 1),
        );
        Self {
            first,
            after,
            leading_zeros: first & zeros & digits >> 1,
        }
    }
}

fn validate_integers(level: Level, syntax: IntegerSyntax, tile: Tile<'_>, undecided: &mut [u64]) {
    dispatch!(level, |simd| match tile.tier {
        0 => integers::<_, 8, 8>(simd, syntax, tile, undecided),
        1 => integers::<_, 16, 4>(simd, syntax, tile, undecided),
        _ => integers::<_, 32, 2>(simd, syntax, tile, undecided),
    });
}

#[inline(always)]
fn integers<S: Simd, const WIDTH: usize, const COUNT: usize>(
    simd: S,
    syntax: IntegerSyntax,
    tile: Tile<'_>,
    undecided: &mut [u64],
) {
    let allowed_minuses = if syntax.max_negative > 0 { !0 } else { 0 };
    let max_digits = syntax.safe_digits();
    each_block::<S, WIDTH, COUNT, 3>(
        simd,
        tile,
        undecided,
        #[inline(always)]
        |block, masks| classify_whole(simd, block, syntax.allows_leading_zero, masks),
        #[inline(always)]
        |[digits, minuses, zeros], ends| {
            let whole = Whole::of::<WIDTH>([digits, minuses & allowed_minuses, zeros], max_digits);
            whole.first & !(digits | ends.empty) | whole.after & !ends.all | whole.leading_zeros
        },
    );
}

fn validate_reals(level: Level, syntax: RealSyntax, tile: Tile<'_>, undecided: &mut [u64]) {
    dispatch!(level, |simd| match (tile.tier, syntax.width) {
        (0, Some(_)) => reals::<_, 8, 8, false>(simd, syntax, tile, undecided),
        (1, Some(_)) => reals::<_, 16, 4, false>(simd, syntax, tile, undecided),
        (2, Some(_)) => reals::<_, 32, 2, false>(simd, syntax, tile, undecided),
        (_, Some(_)) => reals_with_exponents(simd, syntax, tile, undecided),
        (0, None) => reals::<_, 8, 8, true>(simd, syntax, tile, undecided),
        (1, None) => reals::<_, 16, 4, true>(simd, syntax, tile, undecided),
        (_, None) => reals::<_, 32, 2, true>(simd, syntax, tile, undecided),
    });
}

/// Some numbers, up to the end of their fractions.
struct Mantissa {
    /// The cursors after the last digit.
    after: u64,
    faults: u64,
}

impl Mantissa {
    #[inline(always)]
    fn of<const WIDTH: usize>(
        [digits, minuses, zeros, marks]: [u64; 4],
        ends: Ends,
        max_digits: u32,
    ) -> Self {
        let whole = Whole::of::<WIDTH>([digits, minuses, zeros], max_digits);
        let marks = whole.after & marks & !lasts(WIDTH);
        // A number starts with a digit, or as `.5` does.
        let faults =
            whole.first & !(digits | marks & digits >> 1 | ends.empty) | whole.leading_zeros;
        Self {
            after: whole.after ^ marks | past(marks << 1, digits, lasts(WIDTH)),
            faults,
        }
    }
}

#[inline(always)]
fn reals<S: Simd, const WIDTH: usize, const COUNT: usize, const IS_DECIMAL: bool>(
    simd: S,
    syntax: RealSyntax,
    tile: Tile<'_>,
    undecided: &mut [u64],
) {
    // A mark from this place on has no room for too many digits in its slot.
    let too_many = (syntax.fraction_digits as usize + 1).min(WIDTH - 1);
    let early_places = firsts(WIDTH) * ((1 << (WIDTH - too_many)) - 1);
    each_block::<S, WIDTH, COUNT, 4>(
        simd,
        tile,
        undecided,
        #[inline(always)]
        |block, [digits, minuses, zeros, marks]| {
            classify_whole(
                simd,
                block,
                syntax.allows_leading_zero,
                [digits, minuses, zeros],
            );
            simd.store_eq(block, syntax.mark, marks);
        },
        #[inline(always)]
        |mut masks, ends| {
            if IS_DECIMAL {
                // The first digit that is beyond the scale counts as none, so the cursor stops
                // short of the end.
                masks[0] &= !((masks[3] & early_places) << too_many);
            }
            let mantissa = Mantissa::of::<WIDTH>(masks, ends, syntax.whole_digits);
            mantissa.faults | mantissa.after & !ends.all
        },
    );
}

/// At most eight whole digits and an exponent under 300 make a finite `Float64`.
#[inline(always)]
fn reals_with_exponents<S: Simd>(
    simd: S,
    syntax: RealSyntax,
    tile: Tile<'_>,
    undecided: &mut [u64],
) {
    const WIDTH: usize = 32;
    const STOPS: u64 = lasts(WIDTH);
    each_block::<S, WIDTH, 2, 7>(
        simd,
        tile,
        undecided,
        #[inline(always)]
        |block, [digits, minuses, zeros, marks, letters, pluses, low_digits]| {
            classify_whole(
                simd,
                block,
                syntax.allows_leading_zero,
                [digits, minuses, zeros],
            );
            simd.store_eq(block, syntax.mark, marks);
            simd.store_eq(simd.block_or(block, simd.block(&[0x20; 64])), b'e', letters);
            simd.store_eq(block, b'+', pluses);
            simd.store_between(block, b'0', b'2', low_digits);
        },
        #[inline(always)]
        |[digits, minuses, zeros, marks, letters, pluses, low_digits], ends| {
            let mantissa = Mantissa::of::<WIDTH>([digits, minuses, zeros, marks], ends, 8);
            let has_room = !(STOPS | STOPS >> 1 | STOPS >> 2 | STOPS >> 3 | STOPS >> 4);
            let letters = mantissa.after & letters & has_room;
            let first = (letters << 1) + (letters << 1 & (minuses | pluses));
            let after = past(first, digits, STOPS);
            let is_small = first << 1 | first << 2 | (first & low_digits) << 3;
            mantissa.faults | after & !is_small | (mantissa.after ^ letters | after) & !ends.all
        },
    );
}

/// Knows the first word for false and the first for true.
fn validate_bools(level: Level, rules: &Rules, tile: Tile<'_>, undecided: &mut [u64]) {
    let words = rules.bool_words.each_ref().map(|words| &words[0]);
    let lengths = words.map(Vec::len);
    let [no, yes] = words.map(|word| bytemuck::cast::<_, [u8; 64]>([head_of(word).to_le(); 8]));
    dispatch!(level, |simd| each_block::<_, 8, 8, 2>(
        simd,
        tile,
        undecided,
        #[inline(always)]
        |block, [like_no, like_yes]| {
            simd.store_same(block, simd.block(&no), like_no);
            simd.store_same(block, simd.block(&yes), like_yes);
        },
        #[inline(always)]
        |likenesses, ends| {
            let mut passing = ends.empty;
            for (alike, length) in likenesses.into_iter().zip(lengths) {
                passing |= (past(firsts(8), alike, lasts(8)) & ends.all) >> length;
            }
            firsts(8) & !passing
        },
    ));
}

fn validate_empties(level: Level, tile: Tile<'_>, undecided: &mut [u64]) {
    dispatch!(level, |simd| each_block::<_, 8, 8, 0>(
        simd,
        tile,
        undecided,
        |_, []| {},
        |[], ends| firsts(8) & !ends.empty
    ));
}

fn validate_uuids(level: Level, tile: Tile<'_>, undecided: &mut [u64]) {
    const LENGTH: u32 = 36;
    const DASHES: u64 = 1 << 8 | 1 << 13 | 1 << 18 | 1 << 23;
    dispatch!(level, |simd| each_block::<_, 64, 1, 3>(
        simd,
        tile,
        undecided,
        #[inline(always)]
        |block, [digits, letters, dashes]| {
            simd.store_between(block, b'0', b'9', digits);
            simd.store_between(
                simd.block_or(block, simd.block(&[0x20; 64])),
                b'a',
                b'f',
                letters,
            );
            simd.store_eq(block, b'-', dashes);
        },
        #[inline(always)]
        |[digits, letters, dashes], ends| {
            let sound = (digits | letters) & !DASHES | dashes & DASHES;
            let faults = !sound & ((1 << LENGTH) - 1) | !ends.all & 1 << LENGTH;
            if ends.empty == 0 { faults } else { 0 }
        },
    ));
}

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

fn validate_dates(level: Level, tile: Tile<'_>, undecided: &mut [u64]) {
    const TEMPLATE: Template<16> = {
        let mut template = Template {
            least: [0; 16],
            span: [u8::MAX; 16],
        };
        let mut at = 0;
        while at < DATE_LENGTH {
            template.least[at] = LEAST[at];
            template.span[at] = GREATEST[at] - LEAST[at];
            at += 1;
        }
        template
    };
    dispatch!(level, |simd| calendar::<_, 16, 4>(
        simd,
        TEMPLATE,
        DATE_LENGTH,
        tile,
        undecided
    ));
}

/// Knows the timestamps that are spelled like the longest of the tile's first few, since many
/// writers drop the last zeros of a fraction.
fn validate_timestamps(level: Level, syntax: MomentSyntax, tile: Tile<'_>, undecided: &mut [u64]) {
    const SAMPLED_ROWS: usize = 3;
    let rows = 64 * tile.first_word..tile.fields.rows.min(64 * (tile.first_word + 1));
    let texts = rows
        .map(|row| tile.fields.get(row))
        .filter(|field| field.len() >= SECONDS_LENGTH);
    let longest = texts
        .take(SAMPLED_ROWS)
        .max_by_key(|field| field.len())
        .unwrap_or_default();
    let sample = if tile.quote.is_some() {
        longest.get(1..longest.len().max(1) - 1)
    } else {
        Some(longest)
    };
    match sample.and_then(|sample| Some((sample, digits_end(syntax, sample)?))) {
        Some((sample, digits_end)) => {
            let template = Template::like(sample, digits_end);
            dispatch!(level, |simd| calendar::<_, 32, 2>(
                simd,
                template,
                sample.len(),
                tile,
                undecided
            ));
        }
        None => undecided.fill(!0),
    }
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
) {
    const NONE: u8 = 0x80;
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
    each_block::<S, WIDTH, COUNT, 2>(
        simd,
        tile,
        undecided,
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
            faults & !(ends.empty << WIDTH).wrapping_sub(ends.empty)
        },
    );
}
