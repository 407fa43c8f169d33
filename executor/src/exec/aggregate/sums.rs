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
    dispatch,
    simd::Level,
    types::{DataType, type_info},
    value::Cell,
};
use tamis_units::{
    exact::{FloatWidth, represented, scaled},
    short::short_decimal,
};

use super::{
    doubles::FloatAdder,
    exact::{BINARY, DECIMAL, Exact},
    running::{RunningSums, SHORT_BITS, shifted},
    strips::{Numbers, Strip},
};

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

    /// Adds each value of a strip to its group.
    pub(super) fn add(&mut self, strip: Strip<'_>) -> Result<()> {
        let groups = strip.groups;
        match (strip.numbers, self.float_width()) {
            (Numbers::Floats(floats), Some(FloatWidth::Double)) => {
                self.float_adder().add_strip(floats, groups)
            }
            (_, Some(width)) => self.add_floats(strip, width),
            (Numbers::Ints(ints), None) if are_short(ints) => {
                self.binary.adder().add_strip(ints, groups, 0)
            }
            // Naming a common layout gives it a loop of its own.
            (Numbers::Ints(ints), None) => {
                self.add_integers(groups, |index| Cell::Int(ints[index].into()))
            }
            (_, None) => self.add_integers(groups, |index| strip.cell(index)),
        }
    }

    #[inline(always)]
    fn add_integers<'a>(
        &mut self,
        groups: &[u32],
        cell_at: impl Fn(usize) -> Cell<'a>,
    ) -> Result<()> {
        let mut sums = self.binary.adder();
        for (index, &group) in groups.iter().enumerate() {
            sums.look_ahead(&groups[index..]);
            let Cell::Int(integer) = cell_at(index) else {
                continue;
            };
            match i64::try_from(integer) {
                Ok(digits) => sums.add(group, digits, 0)?,
                Err(_) => sums.add_wide(group, integer)?,
            }
        }
        Ok(())
    }

    fn float_adder(&mut self) -> FloatAdder<'_> {
        FloatAdder {
            binary: self.binary.adder(),
            decimal: self.decimal.adder(),
        }
    }

    /// Adds floats of any width, one at a time.
    fn add_floats(&mut self, strip: Strip<'_>, width: FloatWidth) -> Result<()> {
        let mut sums = self.float_adder();
        for (index, &group) in strip.groups.iter().enumerate() {
            sums.decimal.look_ahead(&strip.groups[index..]);
            if let Cell::Float(float) = strip.cell(index) {
                sums.add(float, width, group)?;
            }
        }
        Ok(())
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

/// Whether some integers are short enough to be summed with their strip.
fn are_short(ints: &[i64]) -> bool {
    let magnitudes = || ints.iter().fold(0, |bits, int| bits | int.unsigned_abs());
    dispatch!(Level::best(), |_| magnitudes()) >> SHORT_BITS == 0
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
    use tamis_core::{
        column::{Column, Values},
        dictionary::AnyColumn,
    };

    use super::{super::strips::STRIP_ROWS, *};

    fn sums_of(floats: &[f64], group_count: usize) -> Sums {
        let mut sums = Sums::new(DataType::Float64, true, &Budget::unlimited());
        sums.grow_to(group_count).unwrap();
        let groups = Vec::from_iter((0..floats.len()).map(|row| (row % group_count) as u32));
        for (floats, groups) in floats.chunks(STRIP_ROWS).zip(groups.chunks(STRIP_ROWS)) {
            let strip = Strip {
                column: AnyColumn::Flat(Column {
                    values: Values::F64(floats),
                    present: None,
                }),
                rows: &Vec::from_iter(0..floats.len() as u32),
                groups,
                numbers: Numbers::Floats(floats),
            };
            sums.add(strip).unwrap();
        }
        sums
    }

    #[test]
    fn strips_of_short_and_long_floats_of_any_sizes_are_summed_exactly() {
        let mut seed = 7u64;
        let mut draw = |limit: u64| {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (seed >> 4) % limit
        };
        for round in 0..48 {
            let least_decade = draw(40) as i32 - 22;
            let decades = [1, 3, 6][round % 3];
            let group_count = [1, 5, 40, 100][round % 4];
            let floats = Vec::from_iter((0..1500).map(|_| {
                let digits = [1, 4, 15, 15, 17, 17][draw(6) as usize];
                let limit = 10u64.pow(digits);
                // The ends of a decade leave the least room.
                let integer = [draw(limit), draw(limit), limit - 1, limit / 10][draw(4) as usize];
                let exponent = least_decade + draw(decades) as i32 - digits as i32;
                let sign = ["", "-"][draw(2) as usize];
                format!("{sign}{integer}e{exponent}")
                    .parse::<f64>()
                    .unwrap()
            }));
            let sums = sums_of(&floats, group_count);
            for group in [0, group_count - 1] {
                let own = floats[group..].iter().step_by(group_count);
                let terms = own.map(|&float| match short_decimal(float, FloatWidth::Double) {
                    Some((digits, exponent)) => Exact::new::<DECIMAL>(digits, exponent),
                    None => {
                        let (mantissa, exponent, sign) = num_traits::Float::integer_decode(float);
                        Exact::new::<BINARY>(mantissa as i64 * i64::from(sign), exponent.into())
                    }
                });
                let minus = |term: &Exact| term.times(&Exact::new::<BINARY>(-1, 0));
                let mut left = sums.totals(group);
                for term in terms {
                    left.count -= 1;
                    left.sum = left.sum.plus(&minus(&term));
                    left.squares = left.squares.plus(&minus(&term).times(&term));
                }
                let rests = [left.sum, left.squares].map(|rest| rest.divided_by(1.into()));
                assert_eq!((left.count, rests), (0, [0.0; 2]), "round {round}");
            }
        }
    }

    #[test]
    fn sums_of_more_than_128_bits_are_exact() {
        const REPEATS: usize = 10_000;
        let small = 3i64;
        let large = (1i64 << 53) - 1;
        let mut floats = vec![-large as f64; REPEATS];
        floats[0] = small as f64;
        let totals = sums_of(&floats, 1).totals(0);
        let large = BigInt::from(large);
        assert_eq!(totals.sum.to_integer(), small - &large * (REPEATS - 1));
        let squares = small * small + large.pow(2u32) * (REPEATS - 1);
        assert_eq!(totals.squares.to_integer(), squares);
    }
}
