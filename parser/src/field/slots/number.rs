//! Integers, floats and decimals in slots. A cursor steps over a sign, digits, a mark and more digits.

use tamis_core::{
    dispatch,
    simd::{Level, Simd},
};

use super::block::{Ends, Tile, each_block, firsts, lasts, past};
use crate::field::syntax::{EXACT_DIGITS, IntegerSyntax, RealSyntax};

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

/// Knows integers that fit slots of 8, 16 or 32 bytes, by the tier.
pub fn validate_integers(
    level: Level,
    syntax: IntegerSyntax,
    tile: Tile<'_>,
    undecided: &mut [u64],
) {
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

/// Knows floats and decimals. The last tier of `Float64` also knows exponents.
pub fn validate_reals(level: Level, syntax: RealSyntax, tile: Tile<'_>, undecided: &mut [u64]) {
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
        refuses_rounding: bool,
    ) -> Self {
        let whole = Whole::of::<WIDTH>([digits, minuses, zeros], max_digits);
        let marks = whole.after & marks & !lasts(WIDTH);
        // A number starts with a digit, or as `.5` does.
        let mut faults =
            whole.first & !(digits | marks & digits >> 1 | ends.empty) | whole.leading_zeros;
        let after = whole.after ^ marks | past(marks << 1, digits, lasts(WIDTH));
        // Only a number that is longer than the exact digits and a mark can be rounded.
        if WIDTH > EXACT_DIGITS as usize + 1 && refuses_rounding {
            let short_ends = firsts(WIDTH).wrapping_mul((1 << (EXACT_DIGITS + 2)) - 1);
            faults |= after & !short_ends;
        }
        Self { after, faults }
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
            let mantissa =
                Mantissa::of::<WIDTH>(masks, ends, syntax.whole_digits, syntax.refuses_rounding);
            mantissa.faults | mantissa.after & !ends.all
        },
    );
}

/// At most eight whole digits and an exponent under 300 make a finite `Float64`. With at most 24
/// digits after the mark, it is also never so small that it reads as zero.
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
            let mantissa = Mantissa::of::<WIDTH>(
                [digits, minuses, zeros, marks],
                ends,
                8,
                syntax.refuses_rounding,
            );
            let has_room =
                !(STOPS | STOPS >> 1 | STOPS >> 2 | STOPS >> 3 | STOPS >> 4 | STOPS >> 5);
            let letters = mantissa.after & letters & has_room;
            let first = (letters << 1) + (letters << 1 & (minuses | pluses));
            let after = past(first, digits, STOPS);
            let is_small = first << 1 | first << 2 | (first & low_digits) << 3;
            mantissa.faults | after & !is_small | (mantissa.after ^ letters | after) & !ends.all
        },
    );
}
