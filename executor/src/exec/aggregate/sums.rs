//! The exact sum of each group, and the sum of its squares.
//!
//! A number is `digits × 2^exponent`. A group keeps its sum in 128 bits at an exponent of its own,
//! which is chosen a little below that of its first term, so that terms of a similar size need one
//! multiplication and one addition. With the exponent -2, for example, the term 3 × 2^1 adds
//! 3 × 8. Only when a term does not fit is the sum so far moved to a [`LongSum`].
//!
//! **Only finite floats are summed.** The others are remembered beside the sum.

use num_bigint::BigInt;
use num_traits::{Pow, ToPrimitive};
use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    column::Values,
    simd::prefetch,
    types::{DataType, type_info},
    value::Cell,
};

use super::{
    exact::{Exact, LongSum},
    state::{put, take},
};

/// A term is quick to add if its exponent is less than this far above that of the sum. The power
/// of two then fits an `i64`.
const WINDOW_BITS: usize = 63;

/// To multiply by one of these is quicker than to shift 128 bits.
static POWERS_OF_TWO: [i64; WINDOW_BITS] = {
    let mut powers = [1; WINDOW_BITS];
    let mut shift = 0;
    while shift < WINDOW_BITS {
        powers[shift] <<= shift;
        shift += 1;
    }
    powers
};

/// A sum starts this far below its first term, which puts that term in the middle of the window.
const MARGIN_BITS: i32 = 30;

/// A square is summed in two halves, split at this bit, so that each half of a float's fits an
/// `i64`.
const SQUARE_SPLIT: i32 = f64::MANTISSA_DIGITS as i32;

// The values that are not finite, as flags.
const HAS_INFINITY: u8 = 1;
const HAS_NEGATIVE_INFINITY: u8 = 2;
const HAS_NAN: u8 = HAS_INFINITY | HAS_NEGATIVE_INFINITY;

// A variance may lie beyond the range of `f64`, about 2^±1022, when its square root does not. One
// whose magnitude nears either end is scaled by 2^∓1200 first, and its root is scaled back.
const LARGE_VARIANCE_BITS: i32 = 900;
const SMALL_VARIANCE_BITS: i32 = -700;
const ROOT_SCALE_BITS: i32 = 600;

/// An integer of 128 bits times a power of two within this range is a normal `f64`.
const SAFE_EXPONENTS: std::ops::Range<i32> = -1000..880;

/// With more groups than this, each row's sum is prefetched so many rows before its turn.
const MAX_CACHED_GROUPS: usize = 8192;
const PREFETCH_ROWS: usize = 16;

/// One running sum: `digits × 2^exponent`, plus its long part.
#[derive(Clone, Copy)]
struct Sum {
    digits: i128,
    /// The values that were added, finite or not.
    count: u64,
    /// The position of its long part, if it has one.
    long: u32,
    exponent: i16,
    non_finite: u8,
}

const NO_LONG_PART: u32 = u32::MAX;

/// The exponent is above that of every term, so the first term takes the slow way and sets it.
const EMPTY: Sum = Sum {
    digits: 0,
    count: 0,
    long: NO_LONG_PART,
    exponent: i16::MAX,
    non_finite: 0,
};

/// The long parts of the sums that have one.
struct LongParts {
    sums: Buffer<LongSum>,
    bytes: usize,
}

impl Sum {
    #[inline(always)]
    fn add(&mut self, digits: i64, exponent: i32, long_parts: &mut LongParts) -> Result<()> {
        // A zero fits at any exponent, and a negative shift wraps around to a large one.
        let shift = (exponent - i32::from(self.exponent)) as u32 * u32::from(digits != 0);
        if let Some(&power) = POWERS_OF_TWO.get(shift as usize) {
            let term = i128::from(digits) * i128::from(power);
            if let Some(sum) = self.digits.checked_add(term) {
                self.digits = sum;
                return Ok(());
            }
        }
        self.add_slowly(digits.into(), exponent, long_parts)
    }

    #[inline(always)]
    fn add_wide(&mut self, digits: i128, exponent: i32, long_parts: &mut LongParts) -> Result<()> {
        match i64::try_from(digits) {
            Ok(digits) => self.add(digits, exponent, long_parts),
            Err(_) => self.add_slowly(digits, exponent, long_parts),
        }
    }

    #[inline(never)]
    fn add_slowly(
        &mut self,
        digits: i128,
        exponent: i32,
        long_parts: &mut LongParts,
    ) -> Result<()> {
        if digits == 0 {
            return Ok(());
        }
        if self.digits != 0 {
            let own_exponent = i32::from(self.exponent);
            let common = own_exponent.min(exponent);
            if let Some(own) = shifted(self.digits, own_exponent - common)
                && let Some(term) = shifted(digits, exponent - common)
                && let Some(sum) = own.checked_add(term)
            {
                self.digits = sum;
                self.exponent = common as i16;
                return Ok(());
            }
            self.move_to_long_part(long_parts)?;
        }
        let margin = match i64::try_from(digits) {
            Ok(_) => MARGIN_BITS,
            Err(_) => 0,
        };
        self.digits = digits << margin;
        self.exponent = (exponent - margin) as i16;
        Ok(())
    }

    fn move_to_long_part(&mut self, parts: &mut LongParts) -> Result<()> {
        if self.long == NO_LONG_PART {
            self.long = parts.sums.len() as u32;
            let empty = LongSum::new(parts.sums.budget());
            parts.bytes += empty.bytes();
            parts.sums.push(empty)?;
        }
        let long = &mut parts.sums[self.long as usize];
        parts.bytes -= long.bytes();
        long.add(self.digits, self.exponent.into())?;
        parts.bytes += long.bytes();
        Ok(())
    }

    /// The exponent of its digits. That of an empty sum is no exponent of a number.
    fn exponent(&self) -> i32 {
        if self.digits == 0 {
            0
        } else {
            self.exponent.into()
        }
    }

    fn total(&self, long_parts: &LongParts) -> Exact {
        let short = Exact {
            digits: self.digits.into(),
            exponent: self.exponent(),
        };
        match long_parts.sums.get(self.long as usize) {
            Some(long) => short.plus(&long.total()),
            None => short,
        }
    }

    fn export(&self, long_parts: &LongParts, state: &mut Buffer<u8>) -> Result<()> {
        let long = long_parts.sums.get(self.long as usize);
        let long_terms = || long.into_iter().flat_map(LongSum::terms);
        put(state, 1 + long_terms().count() as u16)?;
        for (digits, exponent) in long_terms().chain([(self.digits, self.exponent())]) {
            put(state, digits)?;
            put(state, exponent as i16)?;
        }
        Ok(())
    }

    fn import(&mut self, state: &mut &[u8], long_parts: &mut LongParts) -> Result<()> {
        for _ in 0..take::<u16>(state).unwrap_or(0) {
            if let (Some(digits), Some(exponent)) = (take(state), take::<i16>(state)) {
                self.add_slowly(digits, exponent.into(), long_parts)?;
            }
        }
        Ok(())
    }
}

/// `digits × 2^shift`, if that fits.
fn shifted(digits: i128, shift: i32) -> Option<i128> {
    let result = digits.checked_shl(shift as u32)?;
    (result >> shift == digits).then_some(result)
}

/// The sums of one column of numbers. Decimals are summed as their scaled integers.
pub struct Sums {
    data_type: DataType,
    sums: Buffer<Sum>,
    /// The low and the high half of each sum of squares, if those are wanted.
    squares: Option<Buffer<[Sum; 2]>>,
    long_parts: LongParts,
}

impl Sums {
    /// Sums for no groups.
    pub(super) fn new(data_type: DataType, with_squares: bool, budget: &Budget) -> Self {
        Self {
            data_type,
            sums: Buffer::new(budget),
            squares: with_squares.then(|| Buffer::new(budget)),
            long_parts: LongParts {
                sums: Buffer::new(budget),
                bytes: 0,
            },
        }
    }

    pub(super) fn grow_to(&mut self, groups: usize) -> Result<()> {
        if let Some(squares) = &mut self.squares {
            squares.grow_to(groups, [EMPTY; 2])?;
        }
        self.sums.grow_to(groups, EMPTY)
    }

    pub(super) fn bytes(&self) -> usize {
        let squares = self.squares.as_deref().map_or(0, size_of_val);
        size_of_val(&*self.sums) + squares + self.long_parts.bytes
    }

    /// Adds the value of each of `rows` to the group beside it.
    pub(super) fn add(&mut self, values: Values<'_>, rows: &[u32], groups: &[u32]) -> Result<()> {
        // Naming a common layout gives it a loop of its own.
        match values {
            Values::F64(floats) => self.add_cells(rows, groups, |row| Cell::Float(floats[row])),
            Values::I64(ints) => self.add_cells(rows, groups, |row| Cell::Int(ints[row].into())),
            _ => self.add_cells(rows, groups, |row| values.cell(row)),
        }
    }

    #[inline(always)]
    fn add_cells<'a>(
        &mut self,
        rows: &[u32],
        groups: &[u32],
        cell_of: impl Fn(usize) -> Cell<'a>,
    ) -> Result<()> {
        let long_parts = &mut self.long_parts;
        let sums = &mut self.sums[..];
        let mut squares = self.squares.as_deref_mut();
        let is_large = sums.len() > MAX_CACHED_GROUPS;
        for (index, (&row, &group)) in rows.iter().zip(groups).enumerate() {
            if is_large && let Some(&later) = groups.get(index + PREFETCH_ROWS) {
                prefetch(sums, later as usize);
            }
            let sum = &mut sums[group as usize];
            sum.count += 1;
            let (digits, exponent) = match cell_of(row as usize) {
                Cell::Float(float) if float.is_finite() => {
                    let (mantissa, exponent, sign) = num_traits::Float::integer_decode(float);
                    ((mantissa as i64 * i64::from(sign)).into(), exponent.into())
                }
                Cell::Float(float) => {
                    sum.non_finite |= non_finite_flags(float);
                    continue;
                }
                Cell::Int(int) => (int, 0),
                Cell::Missing | Cell::Bytes(_) => continue,
            };
            sum.add_wide(digits, exponent, long_parts)?;
            if let Some(squares) = &mut squares {
                add_square(&mut squares[group as usize], digits, exponent, long_parts)?;
            }
        }
        Ok(())
    }

    pub(super) fn export(&self, group: usize, state: &mut Buffer<u8>) -> Result<()> {
        let sum = &self.sums[group];
        put(state, sum.count)?;
        put(state, sum.non_finite)?;
        sum.export(&self.long_parts, state)?;
        for half in self.squares.iter().flat_map(|squares| &squares[group]) {
            half.export(&self.long_parts, state)?;
        }
        Ok(())
    }

    pub(super) fn import(&mut self, group: usize, mut state: &[u8]) -> Result<()> {
        let state = &mut state;
        let sum = &mut self.sums[group];
        sum.count = sum.count.saturating_add(take(state).unwrap_or(0));
        sum.non_finite |= take::<u8>(state).unwrap_or(0);
        sum.import(state, &mut self.long_parts)?;
        if let Some(squares) = &mut self.squares {
            for half in &mut squares[group] {
                half.import(state, &mut self.long_parts)?;
            }
        }
        Ok(())
    }

    /// The sums of a group. That of the squares is zero unless it was asked for.
    pub fn totals(&self, group: usize) -> Totals {
        let sum = &self.sums[group];
        let squares = self.squares.as_ref().map(|squares| {
            let [low, high] = squares[group].map(|half| half.total(&self.long_parts));
            low.plus(&high)
        });
        Totals {
            data_type: self.data_type,
            count: sum.count,
            sum: sum.total(&self.long_parts),
            squares: squares.unwrap_or_default(),
            non_finite: match sum.non_finite {
                0 => None,
                HAS_INFINITY => Some(f64::INFINITY),
                HAS_NEGATIVE_INFINITY => Some(f64::NEG_INFINITY),
                _ => Some(f64::NAN),
            },
        }
    }

    /// The sum of a group, or `None` if it is an integer of more than 128 bits.
    pub(super) fn sum(&self, group: usize) -> Option<Cell<'static>> {
        let sum = &self.sums[group];
        if sum.count == 0 {
            return Some(Cell::Missing);
        }
        if type_info(self.data_type).float.is_some() {
            let float = quick_quotient(sum, 1).unwrap_or_else(|| self.totals(group).float_sum());
            return Some(Cell::Float(float));
        }
        if sum.long == NO_LONG_PART && (-MARGIN_BITS..=0).contains(&sum.exponent()) {
            return Some(Cell::Int(sum.digits >> -sum.exponent()));
        }
        self.totals(group).sum.to_integer().to_i128().map(Cell::Int)
    }

    /// The mean of a group, if it has any values.
    pub(super) fn mean(&self, group: usize) -> Option<f64> {
        let sum = &self.sums[group];
        let scale = 10u64.checked_pow(type_info(self.data_type).exponent.unsigned_abs());
        scale
            .and_then(|scale| scale.checked_mul(sum.count))
            .and_then(|divisor| quick_quotient(sum, divisor))
            .or_else(|| self.totals(group).mean())
    }
}

fn non_finite_flags(float: f64) -> u8 {
    match float {
        f64::INFINITY => HAS_INFINITY,
        f64::NEG_INFINITY => HAS_NEGATIVE_INFINITY,
        _ => HAS_NAN,
    }
}

#[inline(always)]
fn add_square(
    [low, high]: &mut [Sum; 2],
    digits: i128,
    exponent: i32,
    long_parts: &mut LongParts,
) -> Result<()> {
    let Ok(digits) = i64::try_from(digits) else {
        return add_wide_square(high, digits.unsigned_abs(), long_parts);
    };
    let square = i128::from(digits) * i128::from(digits);
    let low_half = square as i64 & ((1 << SQUARE_SPLIT) - 1);
    low.add(low_half, 2 * exponent, long_parts)?;
    high.add_wide(
        square >> SQUARE_SPLIT,
        2 * exponent + SQUARE_SPLIT,
        long_parts,
    )
}

/// Adds the square of an integer of up to 128 bits, as the products of its three pieces.
#[cold]
fn add_wide_square(sum: &mut Sum, magnitude: u128, long_parts: &mut LongParts) -> Result<()> {
    const SHIFTS: [i32; 3] = [0, SQUARE_SPLIT, 2 * SQUARE_SPLIT];
    let piece = |shift: i32| (magnitude >> shift) as i128 & ((1 << SQUARE_SPLIT) - 1);
    for left in SHIFTS {
        for right in SHIFTS {
            sum.add_slowly(piece(left) * piece(right), left + right, long_parts)?;
        }
    }
    Ok(())
}

/// The float nearest to a short sum divided by `divisor`, unless that needs long arithmetic.
///
/// The digits are moved to the top of 128 bits, so the quotient has at least 64. Its last bit is
/// set if there is a remainder, which makes the conversion round as the exact quotient would.
fn quick_quotient(sum: &Sum, divisor: u64) -> Option<f64> {
    if sum.long != NO_LONG_PART || sum.non_finite != 0 || divisor == 0 {
        return None;
    }
    if sum.digits == 0 {
        return Some(0.0);
    }
    let shift = sum.digits.unsigned_abs().leading_zeros();
    let exponent = sum.exponent() - shift as i32;
    if !SAFE_EXPONENTS.contains(&exponent) {
        return None;
    }
    let dividend = sum.digits.unsigned_abs() << shift;
    let quotient = dividend / u128::from(divisor);
    let is_inexact = quotient * u128::from(divisor) != dividend;
    let magnitude = (quotient | u128::from(is_inexact)) as f64 * 2f64.powi(exponent);
    Some(if sum.digits < 0 {
        -magnitude
    } else {
        magnitude
    })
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

    /// The standard deviation of a sample, if there are at least two values. The variance is
    /// (n × Σx² − (Σx)²) / (n × (n − 1)), which loses nothing because the sums are exact.
    pub fn deviation(&self) -> Option<f64> {
        let count = self.count;
        if count < 2 {
            return None;
        }
        if self.non_finite.is_some() {
            return Some(f64::NAN);
        }
        let count_times_squares = Exact {
            digits: &self.squares.digits * count,
            exponent: self.squares.exponent,
        };
        let minus_squared_sum = Exact {
            digits: -(&self.sum.digits * &self.sum.digits),
            exponent: 2 * self.sum.exponent,
        };
        let mut numerator = count_times_squares.plus(&minus_squared_sum);
        let root_scale = match numerator.digits.bits() as i32 + numerator.exponent {
            LARGE_VARIANCE_BITS.. => ROOT_SCALE_BITS,
            ..SMALL_VARIANCE_BITS => -ROOT_SCALE_BITS,
            _ => 0,
        };
        numerator.exponent -= 2 * root_scale;
        let denominator = scale_factor(self.data_type).pow(2u32) * count * (count - 1);
        Some(numerator.divided_by(denominator).sqrt() * 2f64.powi(root_scale))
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
