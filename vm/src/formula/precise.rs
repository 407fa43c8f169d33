//! Arithmetic in lanes of about 100 bits, for results that are rounded to a `Float64`.
//!
//! A float of 16 or 17 digits does not fit integer lanes. Here each number is the sum of two floats,
//! with a bound on its distance from the exact value:
//!
//! ```text
//! a          0.1 - 5.6e-18 ± 1e-30
//! a * 3      0.3 + 1.1e-17 ± 8e-30       rounds to 0.3
//! ```
//!
//! **A row is decided only if all numbers within the bound round to the same float.** A row that is
//! given up has an error of NaN, so every test must fail on NaN.

use std::array::from_fn;

use bytemuck::{cast, cast_slice, cast_slice_mut};
use tamis_core::{bits::WORD_ROWS, simd::Simd};
use tamis_units::{exact::FloatWidth, short::distance_to_shortest};

use super::{
    estimate::{are_numbers, decide_by_gaps},
    lanes::{Arithmetic, blend, mark},
    operation::{FloatFunction, Operation},
    real::Real,
    register::{BLOCK_ROWS, BLOCK_WORDS, Block, Mask, Register, TOO_WIDE, keep},
    scalar::Reading,
};

/// The relative error of one operation is well below this.
const RELATIVE: f64 = 1.0 / (1u128 << 96) as f64;

/// Between these sizes, no product or quotient overflows, and none loses bits that matter.
const SMALLEST: f64 = 1e-100;
const LARGEST: f64 = 1e100;

/// A number that is within `error` of `high + low`. `high` is that sum, rounded.
#[derive(Clone, Copy)]
struct Wide {
    high: f64,
    low: f64,
    error: f64,
}

/// The rounded sum, and exactly what rounding has lost.
#[inline(always)]
fn exact_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}

impl Wide {
    /// The sum of two floats. It is given up unless its sign is sure and its size is ordinary.
    #[inline(always)]
    fn new(first: f64, second: f64, error: f64) -> Self {
        let (high, low) = exact_sum(first, second);
        let size = high.abs();
        let is_ordinary = (size > SMALLEST) & (size < LARGEST) & (size > 4.0 * error);
        let is_zero = (size == 0.0) & (error == 0.0);
        let error = if is_ordinary | is_zero {
            error + size * RELATIVE
        } else {
            f64::NAN
        };
        Self { high, low, error }
    }

    /// The shortest decimal of a float.
    #[inline(always)]
    fn of_float(float: f64) -> Self {
        Self::new(float, distance_to_shortest(float), 0.0)
    }

    #[inline(always)]
    fn of_integer(integer: i64) -> Self {
        let upper = f64::from((integer >> 32) as i32) * (1u64 << 32) as f64;
        let error = if integer == TOO_WIDE { f64::NAN } else { 0.0 };
        Self::new(upper, f64::from(integer as u32), error)
    }

    fn of_long_integer(integer: i128) -> Self {
        let high = integer as f64;
        Self::new(high, (integer - high as i128) as f64, 0.0)
    }

    #[inline(always)]
    fn negated(self) -> Self {
        Self {
            high: -self.high,
            low: -self.low,
            ..self
        }
    }

    #[inline(always)]
    fn abs(self) -> Self {
        if self.high < 0.0 {
            self.negated()
        } else {
            self
        }
    }

    /// The errors of the operands already allow for the rounding of their low parts.
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        let (sum, lost) = exact_sum(self.high, other.high);
        let rest = lost + (self.low + other.low);
        Self::new(sum, rest, 2.0 * (self.error + other.error))
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        let product = self.high * other.high;
        let lost = self.high.mul_add(other.high, -product);
        let rest = lost + (self.high * other.low + self.low * other.high);
        let error = self.high.abs() * other.error + other.high.abs() * self.error;
        Self::new(product, rest, 2.0 * error)
    }

    #[inline(always)]
    fn divided_by(self, other: Self) -> Self {
        let inverse = 1.0 / other.high;
        let quotient = self.high * inverse;
        let left_over = (-quotient).mul_add(other.high, self.high);
        let remainder = left_over + (self.low - quotient * other.low);
        let spread = self.error + quotient.abs() * other.error;
        Self::new(quotient, remainder * inverse, 2.0 * spread * inverse.abs())
    }

    /// The nearest float, without the sign of a zero, or NaN if that is not sure.
    #[inline(always)]
    fn nearest(self) -> f64 {
        let least = self.high + (self.low - 2.0 * self.error);
        let most = self.high + (self.low + 2.0 * self.error);
        if least == most { least + 0.0 } else { f64::NAN }
    }

    /// The difference if its sign is sure, and otherwise NaN.
    #[inline(always)]
    fn gap_to(self, other: Self) -> f64 {
        let gap = self.plus(other.negated());
        if gap.error.is_nan() {
            f64::NAN
        } else {
            gap.high
        }
    }
}

/// The arithmetic of pairs of floats.
pub struct Precise;

impl Precise {
    /// Whether it can run an operation.
    pub fn supports(operation: &Operation) -> bool {
        use Operation::*;
        match operation {
            Column(_, Reading::Float(width)) => *width == FloatWidth::Double,
            Column(..) | Constant(_) | Condition(_) => true,
            Add | Subtract | Multiply | Divide | Abs | Nearest | Float(_) => true,
            Select | Compare(_) | IsMissing | Not | And | Or => true,
            _ => false,
        }
    }

    /// Replaces the values of a register with their nearest floats.
    #[inline(always)]
    pub fn round<S: Simd>(simd: S, register: &mut Register, rows: usize) {
        let values: &mut [f64] = cast_slice_mut(&mut register.values[..rows]);
        let lows: &[f64] = cast_slice(&register.lows);
        let errors: &[f64] = cast_slice(&register.errors);
        for ((value, &low), &error) in values.iter_mut().zip(lows).zip(errors) {
            let high = *value;
            *value = Wide { high, low, error }.nearest();
        }
        let are_sure = are_numbers(simd, &register.values[..rows]);
        keep(&mut register.valid, are_sure);
    }
}

/// The number in a row.
#[inline(always)]
fn read(register: &Register, row: usize) -> Wide {
    let float = |lanes: &[i64; BLOCK_ROWS]| f64::from_bits(lanes[row] as u64);
    Wide {
        high: float(&register.values),
        low: float(&register.lows),
        error: float(&register.errors),
    }
}

/// Stores the number of each row. Those that were given up are no longer valid.
#[inline(always)]
fn store<S: Simd>(simd: S, out: &mut Register, rows: usize, number_at: impl Fn(usize) -> Wide) {
    for word in 0..BLOCK_WORDS.min(rows / WORD_ROWS) {
        // The compiler knows that these overlap no operand, and so vectorises the loop.
        let mut parts = [[0.0; WORD_ROWS]; 3];
        let [highs, lows, errors] = &mut parts;
        for (lane, high) in highs.iter_mut().enumerate() {
            let number = number_at(word * WORD_ROWS + lane);
            *high = number.high;
            lows[lane] = number.low;
            errors[lane] = number.error;
        }
        for (lanes, part) in [&mut out.values, &mut out.lows, &mut out.errors]
            .into_iter()
            .zip(parts)
        {
            lanes.as_chunks_mut::<WORD_ROWS>().0[word] = cast(part);
        }
    }
    let are_sure = are_numbers(simd, &out.errors[..rows]);
    keep(&mut out.valid, are_sure);
}

/// Stores the value of an expression for each row.
macro_rules! store_each {
    ($simd:expr, $out:expr, $rows:expr, |$row:ident| $number:expr) => {
        store(
            $simd,
            $out,
            $rows,
            #[inline(always)]
            |$row| $number,
        )
    };
}

impl Arithmetic for Precise {
    #[inline(always)]
    fn load<S: Simd>(simd: S, lanes: &[i64], reading: Reading, _: &Block, out: &mut Register) {
        let rows = lanes.len();
        let mut copy = [0; BLOCK_ROWS];
        copy[..rows].copy_from_slice(lanes);
        match reading {
            Reading::Float(FloatWidth::Double) => store_each!(simd, out, rows, |row| {
                Wide::of_float(f64::from_bits(copy[row] as u64))
            }),
            Reading::Scaled(0) => store_each!(simd, out, rows, |row| Wide::of_integer(copy[row])),
            Reading::Scaled(scale) => {
                let power = Wide::of_long_integer(10i128.pow(scale));
                store_each!(simd, out, rows, |row| Wide::of_integer(copy[row])
                    .divided_by(power));
            }
            _ => out.give_up(),
        }
    }

    #[inline(always)]
    fn constant(number: &Real, rows: usize, out: &mut Register) {
        let Some(fraction) = number.small() else {
            return out.give_up();
        };
        let denominator = Wide::of_long_integer(fraction.denominator);
        let number = Wide::of_long_integer(fraction.numerator).divided_by(denominator);
        out.values[..rows].fill(number.high.to_bits() as i64);
        out.lows[..rows].fill(number.low.to_bits() as i64);
        out.errors[..rows].fill(number.error.to_bits() as i64);
    }

    #[inline(always)]
    fn select(chosen: &Mask, [a, b]: [&Register; 2], rows: usize, out: &mut Register) {
        let values = &mut out.values[..rows];
        blend(chosen, |row| a.values[row], |row| b.values[row], values);
        let lows = &mut out.lows[..rows];
        blend(chosen, |row| a.lows[row], |row| b.lows[row], lows);
        let errors = &mut out.errors[..rows];
        blend(chosen, |row| a.errors[row], |row| b.errors[row], errors);
    }

    #[inline(always)]
    fn apply<S: Simd>(
        simd: S,
        operation: &Operation,
        [a, b]: [&Register; 2],
        rows: usize,
        out: &mut Register,
    ) {
        macro_rules! each_row {
            (|$a:pat_param, $b:pat_param| $number:expr) => {
                store_each!(simd, out, rows, |row| {
                    let ($a, $b) = (read(a, row), read(b, row));
                    $number
                })
            };
        }
        match operation {
            Operation::Add => each_row!(|a, b| a.plus(b)),
            Operation::Subtract => each_row!(|a, b| a.plus(b.negated())),
            Operation::Multiply => each_row!(|a, b| a.times(b)),
            Operation::Divide => {
                each_row!(|a, b| a.divided_by(b));
                let is_zero = mark(
                    simd,
                    &b.values[..rows],
                    #[inline(always)]
                    |lanes| simd.float_eq(lanes, simd.splat(0)),
                );
                out.missing = from_fn(|word| out.missing[word] | is_zero[word] & b.valid[word]);
            }
            Operation::Abs => each_row!(|a, _| a.abs()),
            Operation::Nearest => each_row!(|a, _| Wide::of_float(a.nearest())),
            // Naming it gives it a loop of its own, which is vectorised.
            Operation::Float(FloatFunction::Sqrt) => {
                each_row!(|a, _| Wide::of_float(a.nearest().sqrt()));
            }
            Operation::Float(function) => each_row!(|a, b| {
                let [a, b] = [a.nearest(), b.nearest()];
                // A power of NaN may be 1.
                let is_sure = !a.is_nan() && !b.is_nan();
                Wide::of_float(if is_sure { function.of(a, b) } else { f64::NAN })
            }),
            Operation::Compare(operator) => {
                let gaps: &mut [f64] = cast_slice_mut(&mut out.errors);
                for (row, gap) in gaps[..rows].iter_mut().enumerate() {
                    *gap = read(a, row).gap_to(read(b, row));
                }
                decide_by_gaps(simd, *operator, rows, out);
            }
            _ => out.give_up(),
        }
    }
}
