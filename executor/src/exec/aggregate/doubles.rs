//! Turns a strip of `Float64`s into integers that share an exponent, in vector loops, and adds those to
//! the sums of their groups.
//!
//! Amounts such as prices all become integers of 15 digits. Measured and computed values do not: some are
//! short and some long, and a small one has more places than a large one. So they get 63 bits, and one
//! exponent for each radix. **What does not fit those is added by itself**, as a float of any width is.

use std::hint::select_unpredictable;

use tamis_core::{Result, dispatch, simd::Level};
use tamis_units::{
    exact::FloatWidth,
    short::{
        FRACTION_BITS, FifteenDigits, digits_over, fifteen_digits, most_places, short_decimal,
    },
};

use super::{
    exact::{BINARY, DECIMAL},
    running::{Adder, WideSum},
    strips::STRIP_ROWS,
};

/// Stands for the digits of a float that has more places than its strip.
const NO_DIGITS: i64 = i64::MIN;

/// In 63 bits, a short float has room for so many more places, and a long one for so many more bits.
const SPARE_PLACES: u32 = 3;
const SPARE_BITS: u32 = i64::BITS - 1 - f64::MANTISSA_DIGITS;

/// The stored exponent at which the mantissa of an `f64` counts ones.
const INTEGER_EXPONENT: i32 = f64::MAX_EXP - 1 + FRACTION_BITS as i32;

/// A group has a bin for each radix. With more groups than this, too few values share one.
const MAX_BINNED_GROUPS: usize = 64;

/// Neighbouring rows often share a bin, and one would wait for the other's sum. So a few groups have
/// several pairs of bins each, which the rows use in turn.
const TURNS: usize = 4;

/// The bin of the floats that fit no other. Its sum is not used.
const MISFITS: u8 = 2 * MAX_BINNED_GROUPS as u8;

/// Adds floats to the sums in both radices.
pub struct FloatAdder<'a> {
    pub binary: Adder<'a, BINARY>,
    pub decimal: Adder<'a, DECIMAL>,
}

/// What the largest magnitude of a strip leaves room for.
#[derive(Clone, Copy)]
struct Scale {
    /// The places of integers of 15 digits.
    places: u32,
    /// The stored exponent of that magnitude.
    top_exponent: u32,
}

impl FloatAdder<'_> {
    /// Adds one float of any width.
    #[inline(always)]
    pub fn add(&mut self, float: f64, width: FloatWidth, group: u32) -> Result<()> {
        if !float.is_finite() {
            self.binary.add_non_finite(group, float);
            return Ok(());
        }
        match short_decimal(float, width) {
            Some((digits, exponent)) => self.decimal.add(group, digits, exponent),
            None => self.add_long(float, group),
        }
    }

    #[inline(always)]
    fn add_long(&mut self, float: f64, group: u32) -> Result<()> {
        let (mantissa, exponent, sign) = num_traits::Float::integer_decode(float);
        let digits = mantissa as i64 * i64::from(sign);
        self.binary.add(group, digits, exponent.into())
    }

    /// Adds a strip of `Float64`s, each to the group beside it.
    pub fn add_strip(&mut self, floats: &[f64], groups: &[u32]) -> Result<()> {
        let digits = &mut [0; STRIP_ROWS][..floats.len()];
        let (scale, are_all_short) = dispatch!(Level::best(), |_| read_decimals(floats, digits));
        if are_all_short {
            self.decimal
                .add_strip(digits, groups, -(scale.places as i32))
        } else if self.binary.group_count() <= MAX_BINNED_GROUPS.min(floats.len() / TURNS) {
            self.add_in_bins(floats, groups, digits, scale)
        } else {
            self.add_each(floats, groups, digits, scale)
        }
    }

    /// Sums the floats of each group and radix apart, and then adds those sums. `integers` come as
    /// [`read_decimals`] leaves them.
    fn add_in_bins(
        &mut self,
        floats: &[f64],
        groups: &[u32],
        integers: &mut [i64],
        scale: Scale,
    ) -> Result<()> {
        let group_count = self.binary.group_count();
        let turns = if group_count * TURNS <= MAX_BINNED_GROUPS {
            TURNS
        } else {
            1
        };
        let bins = &mut [0; STRIP_ROWS][..floats.len()];
        dispatch!(Level::best(), |_| {
            let rows = floats
                .iter()
                .zip(groups)
                .zip(&mut *integers)
                .zip(&mut *bins);
            for (index, (((&float, &group), integer), bin)) in rows.enumerate() {
                let wide = WideInteger::of(float, *integer, scale);
                let pair = group as usize * turns + (index & (turns - 1));
                let own_bin = 2 * pair as u8 + u8::from(wide.is_long);
                *integer = wide.integer;
                *bin = select_unpredictable(wide.fits, own_bin, MISFITS);
            }
        });
        let with_squares = self.binary.wants_squares();
        let mut sums = [WideSum::default(); MISFITS as usize + 1];
        for (&integer, &bin) in integers.iter().zip(&*bins) {
            sums[usize::from(bin)].add(integer, with_squares);
        }
        let decimal_exponent = -((scale.places + SPARE_PLACES) as i32);
        let binary_exponent = scale.top_exponent as i32 - INTEGER_EXPONENT - SPARE_BITS as i32;
        for (group, own) in (0..).zip(sums.chunks(2 * turns).take(group_count)) {
            let short = own.iter().step_by(2).sum();
            let long = own[1..].iter().step_by(2).sum();
            self.decimal.add_wide_sum(group, short, decimal_exponent)?;
            self.binary.add_wide_sum(group, long, binary_exponent)?;
        }
        for index in memchr::memchr_iter(MISFITS, bins) {
            self.add(floats[index], FloatWidth::Double, groups[index])?;
        }
        Ok(())
    }

    /// Adds the floats one by one, once a vector loop has told the long ones.
    fn add_each(
        &mut self,
        floats: &[f64],
        groups: &[u32],
        digits: &[i64],
        scale: Scale,
    ) -> Result<()> {
        let mut are_long = [false; STRIP_ROWS];
        dispatch!(Level::best(), |_| {
            for (is_long, &float) in are_long.iter_mut().zip(floats) {
                *is_long = fifteen_digits(float).is_surely_long;
            }
        });
        for (index, (&float, &group)) in floats.iter().zip(groups).enumerate() {
            self.binary.look_ahead(&groups[index..]);
            self.decimal.look_ahead(&groups[index..]);
            if are_long[index] {
                self.add_long(float, group)?;
            } else if digits[index] == NO_DIGITS {
                self.add(float, FloatWidth::Double, group)?;
            } else {
                self.decimal
                    .add(group, digits[index], -(scale.places as i32))?;
            }
        }
        Ok(())
    }
}

/// Reads floats as decimals with as many places as the largest leaves room for. Says whether none has
/// [`NO_DIGITS`].
///
/// ```text
/// floats   19.99             0.5             0.30000000000000004
/// digits   199900000000000   5000000000000   NO_DIGITS              13 places
/// ```
#[inline(always)]
fn read_decimals(floats: &[f64], digits: &mut [i64]) -> (Scale, bool) {
    // The bits of a magnitude sort as it does.
    let magnitudes = floats.iter().map(|float| float.abs().to_bits() as i64);
    let largest = magnitudes.fold(0, i64::max) as u64;
    let (places, power) = most_places(f64::from_bits(largest));
    let mut are_all_short = true;
    for (digits, &float) in digits.iter_mut().zip(floats) {
        let (found, is_short) = digits_over::<false>(float, power);
        *digits = if is_short { found } else { NO_DIGITS };
        are_all_short &= is_short;
    }
    let scale = Scale {
        places: places as u32,
        top_exponent: (largest >> FRACTION_BITS) as u32,
    };
    (scale, are_all_short)
}

/// A float as an integer of 63 bits, at its strip's exponent for its radix.
struct WideInteger {
    /// It is arbitrary unless the float fits.
    integer: i64,
    is_long: bool,
    fits: bool,
}

impl WideInteger {
    /// `strip_digits` are those that [`read_decimals`] has found. There is no branch, so that a loop over
    /// it is vectorised.
    #[inline(always)]
    fn of(float: f64, strip_digits: i64, scale: Scale) -> Self {
        let FifteenDigits {
            digits: own_digits,
            places: own_places,
            is_short,
            is_surely_long: is_long,
        } = fifteen_digits(float);
        let is_like_largest = strip_digits != NO_DIGITS;
        let digits = select_unpredictable(is_like_largest, strip_digits, own_digits);
        let places = select_unpredictable(is_like_largest, scale.places.into(), own_places);
        let zeros = u64::from(scale.places + SPARE_PLACES).wrapping_sub(places);
        let factor = |bit: u64, power: i64| select_unpredictable(zeros & bit == 0, 1, power);
        let decimal = digits.wrapping_mul(factor(1, 10) * factor(2, 100));
        let fits_as_decimal = (is_like_largest | is_short) & (zeros <= SPARE_PLACES.into());

        let bits = float.abs().to_bits();
        let mantissa = bits % (1 << FRACTION_BITS) + (1 << FRACTION_BITS);
        let below_top = u64::from(scale.top_exponent) - (bits >> FRACTION_BITS);
        let magnitude = (mantissa << SPARE_BITS >> below_top.min(SPARE_BITS.into())) as i64;
        let binary = select_unpredictable(float < 0.0, -magnitude, magnitude);
        let fits_as_binary = is_long & (below_top <= SPARE_BITS.into());
        Self {
            integer: select_unpredictable(is_long, binary, decimal),
            is_long,
            fits: fits_as_decimal | fits_as_binary,
        }
    }
}
