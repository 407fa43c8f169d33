//! The exact sums of a column of numbers, and the figures that follow from them.
//!
//! **A float of up to 15 digits counts as it was written**, so that 0.1 is one tenth. A longer one
//! was computed, and counts as the binary fraction that it holds. The two kinds are summed apart,
//! in radix ten and in radix two, and meet only when a figure is asked for.
//!
//! What a float counts as depends on that float alone, so the order of the rows does not matter.

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{Pow, ToPrimitive};
use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    column::Values,
    dispatch,
    simd::Level,
    types::{DataType, type_info},
    value::Cell,
};
use tamis_units::{
    exact::{FloatWidth, represented, scaled},
    short::{digits_over, is_surely_long, most_places, short_decimal},
};

use super::{
    exact::{BINARY, DECIMAL, Exact},
    running::{Adder, RunningSums, shifted},
    strips::{STRIP_ROWS, try_each_strip},
};

/// An integer below this is short enough to be summed with its strip.
const SHORT_INTEGER_LIMIT: u64 = 1 << 50;

/// Stands for the digits of a float that has more places than its strip.
const NO_DIGITS: i64 = i64::MIN;

/// An integer of 128 bits times a power of two within this range is a normal `f64`.
const SAFE_EXPONENTS: std::ops::Range<i32> = -1000..880;

/// The number that a finite float counts as.
pub fn counted_value(float: f64, width: FloatWidth) -> BigRational {
    match short_decimal(float, width) {
        Some((digits, exponent)) => scaled(digits, exponent),
        None => represented(float),
    }
}

/// The sums of one column of numbers. Decimals are summed as their scaled integers.
pub struct Sums {
    data_type: DataType,
    /// The integers, and the floats that are long or are not finite.
    binary: RunningSums<BINARY>,
    /// The short floats. It has no groups unless the column holds floats.
    decimal: RunningSums<DECIMAL>,
}

impl Sums {
    /// Sums for no groups.
    pub(super) fn new(data_type: DataType, with_squares: bool, budget: &Budget) -> Self {
        Self {
            data_type,
            binary: RunningSums::new(with_squares, budget),
            decimal: RunningSums::new(with_squares, budget),
        }
    }

    fn float_width(&self) -> Option<FloatWidth> {
        type_info(self.data_type).float
    }

    pub(super) fn grow_to(&mut self, groups: usize) -> Result<()> {
        if self.float_width().is_some() {
            self.decimal.grow_to(groups)?;
        }
        self.binary.grow_to(groups)
    }

    pub(super) fn bytes(&self) -> usize {
        self.binary.bytes() + self.decimal.bytes()
    }

    /// Adds the value of each of `rows` to the group beside it.
    pub(super) fn add(&mut self, values: Values<'_>, rows: &[u32], groups: &[u32]) -> Result<()> {
        // Naming a common layout gives it a loop of its own.
        match (values, self.float_width()) {
            (Values::F64(floats), Some(FloatWidth::Double)) => {
                self.add_doubles(floats, rows, groups)
            }
            (_, Some(width)) => self.add_floats(values, width, rows, groups),
            (Values::I64(ints), None) => try_each_strip(ints, rows, |first, strip| {
                let own = first..first + strip.len();
                let magnitudes = strip.iter().fold(0, |bits, int| bits | int.unsigned_abs());
                if magnitudes < SHORT_INTEGER_LIMIT {
                    return self.binary.adder().add_strip(strip, &groups[own], 0);
                }
                self.add_integers(&rows[own.clone()], &groups[own], |row| {
                    Cell::Int(ints[row].into())
                })
            }),
            (_, None) => self.add_integers(rows, groups, |row| values.cell(row)),
        }
    }

    #[inline(always)]
    fn add_integers<'a>(
        &mut self,
        rows: &[u32],
        groups: &[u32],
        cell_of: impl Fn(usize) -> Cell<'a>,
    ) -> Result<()> {
        let mut sums = self.binary.adder();
        for (index, (&row, &group)) in rows.iter().zip(groups).enumerate() {
            sums.look_ahead(&groups[index..]);
            let Cell::Int(integer) = cell_of(row as usize) else {
                continue;
            };
            match i64::try_from(integer) {
                Ok(digits) => sums.add(group, digits, 0)?,
                Err(_) => sums.add_wide(group, integer)?,
            }
        }
        Ok(())
    }

    /// Adds floats of any width, one at a time.
    fn add_floats(
        &mut self,
        values: Values<'_>,
        width: FloatWidth,
        rows: &[u32],
        groups: &[u32],
    ) -> Result<()> {
        let mut binary = self.binary.adder();
        let mut decimal = self.decimal.adder();
        for (index, (&row, &group)) in rows.iter().zip(groups).enumerate() {
            decimal.look_ahead(&groups[index..]);
            if let Cell::Float(float) = values.cell(row as usize) {
                add_float(float, width, group, &mut binary, &mut decimal)?;
            }
        }
        Ok(())
    }

    /// Adds `Float64`s a strip at a time. Amounts such as prices all become integers in one vector
    /// loop, and only the other floats are looked at one by one.
    fn add_doubles(&mut self, floats: &[f64], rows: &[u32], groups: &[u32]) -> Result<()> {
        let level = Level::best();
        let mut binary = self.binary.adder();
        let mut decimal = self.decimal.adder();
        let mut digits = [0; STRIP_ROWS];
        try_each_strip(floats, rows, |first, strip| {
            let groups = &groups[first..first + strip.len()];
            let digits = &mut digits[..strip.len()];
            let (exponent, are_all_short) = dispatch!(level, |_| read_decimals(strip, digits));
            if are_all_short {
                return decimal.add_strip(digits, groups, exponent);
            }
            let mut are_long = [false; STRIP_ROWS];
            dispatch!(
                level,
                |_| for (is_long, &float) in are_long.iter_mut().zip(strip) {
                    *is_long = is_surely_long(float);
                }
            );
            // Each row is written to both lists, and is overwritten in the one where it does not belong.
            let mut short_groups = [0; STRIP_ROWS];
            let mut others = [0; STRIP_ROWS];
            let mut short_count = 0;
            for (index, &group) in groups.iter().enumerate() {
                let own_digits = digits[index];
                digits[short_count] = own_digits;
                short_groups[short_count] = group;
                others[index - short_count] = index as u16;
                short_count += usize::from(own_digits != NO_DIGITS);
            }
            for &index in &others[..strip.len() - short_count] {
                let index = usize::from(index);
                let (float, group) = (strip[index], groups[index]);
                binary.look_ahead(&groups[index..]);
                if are_long[index] {
                    add_long_float(float, group, &mut binary)?;
                } else {
                    add_float(float, FloatWidth::Double, group, &mut binary, &mut decimal)?;
                }
            }
            decimal.add_strip(
                &digits[..short_count],
                &short_groups[..short_count],
                exponent,
            )
        })
    }

    pub(super) fn export(&self, group: usize, state: &mut Buffer<u8>) -> Result<()> {
        self.binary.export(group, state)?;
        if self.float_width().is_some() {
            self.decimal.export(group, state)?;
        }
        Ok(())
    }

    pub(super) fn import(&mut self, group: usize, mut state: &[u8]) -> Result<()> {
        self.binary.import(group, &mut state)?;
        self.decimal.import(group, &mut state)
    }

    fn count(&self, group: usize) -> u64 {
        let count = self.binary.count(group);
        count.saturating_add(self.decimal.count(group))
    }

    /// The sums of a group. That of the squares is zero unless it was asked for.
    pub fn totals(&self, group: usize) -> Totals {
        let squares = self.binary.squares(group);
        Totals {
            data_type: self.data_type,
            count: self.count(group),
            sum: self.binary.sum(group).plus(&self.decimal.sum(group)),
            squares: squares.plus(&self.decimal.squares(group)),
            non_finite: self.binary.non_finite(group),
        }
    }

    /// The sum of a group, or `None` if it is an integer of more than 128 bits.
    pub(super) fn sum(&self, group: usize) -> Option<Cell<'static>> {
        if self.count(group) == 0 {
            return Some(Cell::Missing);
        }
        if self.float_width().is_some() {
            let float = self.quick_quotient(group, 1);
            let float = float.unwrap_or_else(|| self.totals(group).float_sum());
            return Some(Cell::Float(float));
        }
        if let Some((digits, exponent @ ..=0)) = self.binary.short_sum(group) {
            return digits.checked_shr(exponent.unsigned_abs()).map(Cell::Int);
        }
        self.binary.sum(group).to_integer().to_i128().map(Cell::Int)
    }

    /// The mean of a group, if it has any values.
    pub(super) fn mean(&self, group: usize) -> Option<f64> {
        let scale = 10u64.checked_pow(type_info(self.data_type).exponent.unsigned_abs());
        scale
            .and_then(|scale| scale.checked_mul(self.count(group)))
            .and_then(|divisor| self.quick_quotient(group, divisor))
            .or_else(|| self.totals(group).mean())
    }

    /// The float nearest to a group's sum divided by `divisor`, unless that needs long arithmetic.
    ///
    /// A decimal with `p` places is its digits times 2^-p, over 5^p. The binary sum is brought over
    /// that denominator too.
    fn quick_quotient(&self, group: usize, divisor: u64) -> Option<f64> {
        let (binary, binary_exponent) = self.binary.short_sum(group)?;
        let (decimal, decimal_exponent) = self.decimal.short_sum(group)?;
        if decimal == 0 {
            return nearest_quotient(binary, binary_exponent, divisor);
        }
        let fives = 5u64.checked_pow(u32::try_from(-decimal_exponent).ok()?)?;
        let divisor = divisor.checked_mul(fives)?;
        if binary == 0 {
            return nearest_quotient(decimal, decimal_exponent, divisor);
        }
        let zeros = binary.trailing_zeros() as i32;
        let binary = (binary >> zeros).checked_mul(fives.into())?;
        let exponent = decimal_exponent.min(binary_exponent + zeros);
        let binary = shifted::<BINARY>(binary, binary_exponent + zeros - exponent)?;
        let decimal = shifted::<BINARY>(decimal, decimal_exponent - exponent)?;
        nearest_quotient(binary.checked_add(decimal)?, exponent, divisor)
    }
}

/// Reads floats as decimals with as many places as the largest leaves room for. Returns their
/// exponent, and whether none has [`NO_DIGITS`].
///
/// ```text
/// floats   19.99             0.5             0.30000000000000004
/// digits   199900000000000   5000000000000   NO_DIGITS              exponent -13
/// ```
#[inline(always)]
fn read_decimals(floats: &[f64], digits: &mut [i64]) -> (i32, bool) {
    // The bits of a magnitude sort as it does.
    let magnitudes = floats.iter().map(|float| float.abs().to_bits() as i64);
    let (places, power) = most_places(f64::from_bits(magnitudes.fold(0, i64::max) as u64));
    let mut are_all_short = true;
    for (digits, &float) in digits.iter_mut().zip(floats) {
        let (found, is_short) = digits_over::<false>(float, power);
        *digits = if is_short { found } else { NO_DIGITS };
        are_all_short &= is_short;
    }
    (-places, are_all_short)
}

#[inline(always)]
fn add_float(
    float: f64,
    width: FloatWidth,
    group: u32,
    binary: &mut Adder<'_, BINARY>,
    decimal: &mut Adder<'_, DECIMAL>,
) -> Result<()> {
    if !float.is_finite() {
        binary.add_non_finite(group, float);
        return Ok(());
    }
    if let Some((digits, exponent)) = short_decimal(float, width) {
        return decimal.add(group, digits, exponent);
    }
    add_long_float(float, group, binary)
}

#[inline(always)]
fn add_long_float(float: f64, group: u32, binary: &mut Adder<'_, BINARY>) -> Result<()> {
    let (mantissa, exponent, sign) = num_traits::Float::integer_decode(float);
    binary.add(group, mantissa as i64 * i64::from(sign), exponent.into())
}

/// The float nearest to `digits × 2^exponent / divisor`, unless that may not be a normal one.
///
/// The digits are moved to the top of 128 bits, so the quotient has at least 64. Its last bit is
/// set if there is a remainder, which makes the conversion round as the exact quotient would.
fn nearest_quotient(digits: i128, exponent: i32, divisor: u64) -> Option<f64> {
    if divisor == 0 {
        return None;
    }
    if digits == 0 {
        return Some(0.0);
    }
    let shift = digits.unsigned_abs().leading_zeros();
    let exponent = exponent - shift as i32;
    if !SAFE_EXPONENTS.contains(&exponent) {
        return None;
    }
    let dividend = digits.unsigned_abs() << shift;
    let quotient = dividend / u128::from(divisor);
    let is_inexact = quotient * u128::from(divisor) != dividend;
    let magnitude = (quotient | u128::from(is_inexact)) as f64 * 2f64.powi(exponent);
    Some(if digits < 0 { -magnitude } else { magnitude })
}

/// The exact sums of some numbers, and the figures that follow from them by one rounding.
pub struct Totals {
    /// The type of the numbers.
    pub data_type: DataType,
    /// How many there are.
    pub count: u64,
    /// The sum of the finite ones.
    pub sum: Exact,
    /// The sum of their squares.
    pub squares: Exact,
    /// The sum of all, if an infinity or a NaN decides it.
    pub non_finite: Option<f64>,
}

impl Totals {
    /// The float nearest to the sum.
    pub fn float_sum(&self) -> f64 {
        self.non_finite
            .unwrap_or_else(|| self.sum.divided_by(scale_factor(self.data_type)))
    }

    /// The float nearest to the mean, if there are any values.
    pub fn mean(&self) -> Option<f64> {
        if self.count == 0 {
            return None;
        }
        let divisor = scale_factor(self.data_type) * self.count;
        self.non_finite
            .or_else(|| Some(self.sum.divided_by(divisor)))
    }

    /// The float nearest to the standard deviation of a sample, if there are at least two values.
    /// The variance is (n × Σx² − (Σx)²) / (n × (n − 1)).
    pub fn deviation(&self) -> Option<f64> {
        let count = self.count;
        if count < 2 {
            return None;
        }
        if self.non_finite.is_some() {
            return Some(f64::NAN);
        }
        let whole = |integer: i128| Exact::new::<BINARY>(integer, 0);
        let minus_squared_sum = self.sum.times(&self.sum).times(&whole(-1));
        let numerator = self.squares.times(&whole(count.into()));
        let denominator = scale_factor(self.data_type).pow(2u32) * count * (count - 1);
        Some(
            numerator
                .plus(&minus_squared_sum)
                .root_of_quotient(denominator),
        )
    }
}

/// The stored integer that stands for 1, such as 100 for a decimal with two places.
pub fn scale_factor(data_type: DataType) -> BigInt {
    BigInt::from(10).pow(type_info(data_type).exponent.unsigned_abs())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_of_more_than_128_bits_are_exact() {
        const REPEATS: usize = 10_000;
        let small = 3i64;
        let large = (1i64 << 53) - 1;
        let mut floats = vec![-large as f64; REPEATS];
        floats[0] = small as f64;
        let rows: Vec<u32> = (0..REPEATS as u32).collect();
        let mut sums = Sums::new(DataType::Float64, true, &Budget::unlimited());
        sums.grow_to(1).unwrap();
        sums.add(Values::F64(&floats), &rows, &[0; REPEATS])
            .unwrap();
        let totals = sums.totals(0);
        let large = BigInt::from(large);
        assert_eq!(totals.sum.to_integer(), small - &large * (REPEATS - 1));
        let squares = small * small + large.pow(2u32) * (REPEATS - 1);
        assert_eq!(totals.squares.to_integer(), squares);
    }
}
