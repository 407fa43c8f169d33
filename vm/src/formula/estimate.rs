//! Arithmetic in lanes of floats, each with a bound on its distance from the exact value. A
//! comparison is decided only where the gap is wider than the errors:
//!
//! ```text
//! a * b                   c                 a * b > c
//! 0.6 ± 4e-16             0.3 ± 7e-17       true
//! 0.3000…04 ± 2e-16       0.3 ± 7e-17       not decided
//! ```
//!
//! The bounds are themselves rounded, so each use of one doubles it first. An infinity or NaN has
//! an error that is infinite or NaN, and so decides nothing. **Every test must fail on NaN.**

use std::f64::consts::{FRAC_1_SQRT_2, LN_2};

use bytemuck::{cast_slice, cast_slice_mut};
use tamis_core::simd::Simd;
use tamis_units::{
    exact::{FloatWidth, MAX_EXACT_INTEGER},
    short::FRACTION_BITS,
};

use super::{
    lanes::{Arithmetic, blend, mark},
    operation::{FloatFunction, Operation},
    real::{Real, Rounding},
    register::{Block, Mask, Register, TOO_WIDE, keep},
    scalar::Reading,
};
use crate::condition::Operator;

/// Twice the relative error of one rounding.
const RELATIVE: f64 = f64::EPSILON;

/// Is added to each error, to cover underflow. Its square is still a normal float, because
/// arithmetic on smaller ones is slow.
const ABSOLUTE: f64 = 1e-150;

/// The functions of `libm` are within one unit in the last place. This covers that on both sides,
/// and the step from the result to its shortest decimal.
const FUNCTION_RELATIVE: f64 = 8.0 * f64::EPSILON;

/// The relative error of [`rough_logarithm`] is well below this.
const ROUGH_RELATIVE: f64 = 64.0 * f64::EPSILON;

/// Below this, `exp(x) - 1` is less than `2x`.
const SMALL_EXPONENT: f64 = 0.25;

/// A number that is within `error` of `value`.
#[derive(Clone, Copy)]
pub(super) struct Near {
    value: f64,
    error: f64,
}

impl Near {
    /// A result that was rounded once, and whose operands were off by enough to cause `error`.
    #[inline(always)]
    fn rounded(value: f64, error: f64) -> Self {
        Self {
            value,
            error: error + (value.abs() * RELATIVE + ABSOLUTE),
        }
    }

    /// The same, but with an error of NaN unless `is_sure`.
    #[inline(always)]
    fn only_if(self, is_sure: bool) -> Self {
        Self {
            value: self.value,
            error: if is_sure { self.error } else { f64::NAN },
        }
    }

    /// The same, but without an error if `is_exact`.
    #[inline(always)]
    fn exact_if(self, is_exact: bool) -> Self {
        Self {
            value: self.value,
            error: if is_exact { 0.0 } else { self.error },
        }
    }

    /// Whether the number has the sign of `value`, and at least half its size.
    #[inline(always)]
    fn is_clear_of_zero(self) -> bool {
        self.value.abs() > 4.0 * self.error
    }

    /// Any number whose nearest `f64` this is.
    #[inline(always)]
    pub fn of_float(value: f64) -> Self {
        Self {
            value,
            error: value.abs() * RELATIVE + ABSOLUTE,
        }
    }

    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        Self::rounded(self.value + other.value, self.error + other.error)
    }

    #[inline(always)]
    pub fn minus(self, other: Self) -> Self {
        Self::rounded(self.value - other.value, self.error + other.error)
    }

    #[inline(always)]
    pub fn times(self, other: Self) -> Self {
        let error = self.value.abs() * other.error + (other.value.abs() + other.error) * self.error;
        Self::rounded(self.value * other.value, error)
    }

    /// The difference, if its sign is sure, and otherwise NaN.
    #[inline(always)]
    pub fn gap_to(self, other: Self) -> f64 {
        let difference = self.value - other.value;
        let error = self.error + other.error;
        let is_sure = (difference.abs() > 2.0 * error) | (error == 0.0);
        if is_sure { difference } else { f64::NAN }
    }

    /// The [gap](Self::gap_to) from `a × b` to `c`, where each is [a float](Self::of_float), by a shorter
    /// bound. The two factors and their product each add half a `RELATIVE`, and a factor that has underflowed
    /// is off by less than `ABSOLUTE`.
    #[inline(always)]
    pub fn product_gap(a: f64, b: f64, c: f64) -> f64 {
        let product = a * b;
        let difference = product - c;
        let rounding = (product.abs() + c.abs()) * (4.0 * RELATIVE);
        let underflow = (a.abs() + b.abs() + 1.0) * ABSOLUTE;
        let is_sure = difference.abs() > rounding + underflow;
        if is_sure { difference } else { f64::NAN }
    }

    #[inline(always)]
    pub fn divided_by(self, other: Self) -> Self {
        let value = self.value / other.value;
        // The first term covers underflow in the second, which a small divisor would magnify.
        let spread = ABSOLUTE + self.error + value.abs() * other.error;
        Self::rounded(value, 2.0 * spread / other.value.abs()).only_if(other.is_clear_of_zero())
    }
}

/// The arithmetic of floats with errors.
pub struct Estimate;

impl Estimate {
    /// Whether it can decide anything about an operation.
    pub fn supports(operation: &Operation) -> bool {
        !matches!(
            operation,
            Operation::Remainder
                | Operation::Civil(_)
                | Operation::Offset(_)
                | Operation::RoundInZone(..)
                | Operation::Represented(_)
                | Operation::Written(_)
                | Operation::Member(_)
                | Operation::KeyNumber(_)
        )
    }
}

#[inline(always)]
fn read(register: &Register, rows: usize) -> impl Iterator<Item = Near> {
    let values: &[f64] = cast_slice(&register.values[..rows]);
    let errors: &[f64] = cast_slice(&register.errors[..rows]);
    let pairs = values.iter().zip(errors);
    pairs.map(|(&value, &error)| Near { value, error })
}

#[inline(always)]
fn store(out: &mut Register, numbers: impl Iterator<Item = Near>) {
    let values: &mut [f64] = cast_slice_mut(&mut out.values);
    let errors: &mut [f64] = cast_slice_mut(&mut out.errors);
    for ((value, error), number) in values.iter_mut().zip(errors).zip(numbers) {
        *value = number.value;
        *error = number.error;
    }
}

/// The lanes that are not NaN.
#[inline(always)]
pub(super) fn are_numbers<S: Simd>(simd: S, lanes: &[i64]) -> Mask {
    mark(
        simd,
        lanes,
        #[inline(always)]
        |lanes| simd.float_eq(lanes, lanes),
    )
}

impl Arithmetic for Estimate {
    #[inline(always)]
    fn load<S: Simd>(_: S, lanes: &[i64], reading: Reading, _: &Block, out: &mut Register) {
        match reading {
            Reading::Float(width) => {
                // A float is closer to its shortest decimal than to its neighbours.
                let (relative, absolute) = match width {
                    FloatWidth::Double => (RELATIVE, ABSOLUTE),
                    FloatWidth::Single => (f32::EPSILON.into(), f32::MIN_POSITIVE.into()),
                    FloatWidth::Half => (
                        half::f16::EPSILON.to_f64(),
                        half::f16::MIN_POSITIVE_SUBNORMAL.to_f64(),
                    ),
                };
                let floats = cast_slice::<_, f64>(lanes).iter().map(|&value| {
                    let error = value.abs() * relative + absolute;
                    Near { value, error }.exact_if(value == 0.0)
                });
                store(out, floats);
            }
            Reading::Scaled(scale) => {
                let factor = 1.0 / 10u128.pow(scale) as f64;
                let numbers = lanes.iter().map(|&digits| {
                    let value = digits as f64 * factor;
                    let near = Near::rounded(value, value.abs() * (2.0 * RELATIVE));
                    near.exact_if(digits == 0).only_if(digits != TOO_WIDE)
                });
                store(out, numbers);
            }
            Reading::Bool | Reading::Bytes | Reading::Length => out.give_up(),
        }
    }

    #[inline(always)]
    fn constant(number: &Real, rows: usize, out: &mut Register) {
        let mut near = Near::rounded(number.nearest(), 0.0);
        if number.to_integer().is_some() && near.value.abs() < MAX_EXACT_INTEGER as f64 {
            near.error = 0.0;
        }
        out.values[..rows].fill(near.value.to_bits() as i64);
        out.errors[..rows].fill(near.error.to_bits() as i64);
    }

    #[inline(always)]
    fn select(chosen: &Mask, [a, b]: [&Register; 2], rows: usize, out: &mut Register) {
        let values = &mut out.values[..rows];
        blend(chosen, |row| a.values[row], |row| b.values[row], values);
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
        let pairs = read(a, rows).zip(read(b, rows));
        macro_rules! each_row {
            (|$a:pat_param, $b:pat_param| $near:expr) => {
                store(
                    out,
                    pairs.map(
                        #[inline(always)]
                        |($a, $b)| $near,
                    ),
                )
            };
        }
        match operation {
            Operation::Add => each_row!(|a, b| a.plus(b)),
            Operation::Subtract => each_row!(|a, b| a.minus(b)),
            Operation::Multiply => each_row!(|a, b| a.times(b)),
            Operation::Abs => each_row!(|a, _| Near {
                value: a.value.abs(),
                error: a.error,
            }),
            Operation::Nearest => each_row!(|a, _| nearest(a)),
            Operation::Divide => each_row!(|a, b| a.divided_by(b)),
            Operation::Quotient(rounding) => each_row!(|a, b| whole(a.divided_by(b), *rounding)),
            // Naming a function gives it a loop of its own, which is vectorised.
            Operation::Float(FloatFunction::Sqrt) => {
                each_row!(|a, b| float_function(FloatFunction::Sqrt, a, b))
            }
            Operation::Float(FloatFunction::Ln) => {
                each_row!(|a, b| float_function(FloatFunction::Ln, a, b))
            }
            Operation::Float(function) => each_row!(|a, b| float_function(*function, a, b)),
            Operation::IsNan => {
                each_row!(|a, _| a.only_if(a.error < f64::INFINITY));
                out.truth = Mask::default();
            }
            Operation::Compare(operator) => {
                let gaps: &mut [f64] = cast_slice_mut(&mut out.errors);
                for (gap, (a, b)) in gaps.iter_mut().zip(pairs) {
                    *gap = a.gap_to(b);
                }
                return decide_by_gaps(simd, *operator, rows, out);
            }
            _ => out.give_up(),
        }
        // These always have a result. Any other operation has an error of NaN where it may not.
        let is_total = matches!(
            operation,
            Operation::Add
                | Operation::Subtract
                | Operation::Multiply
                | Operation::Abs
                | Operation::Nearest
        );
        if !is_total {
            keep(&mut out.valid, are_numbers(simd, &out.errors[..rows]));
        }
    }
}

/// Makes `out` the result of a comparison, whose gaps are in its errors.
#[inline(always)]
pub(super) fn decide_by_gaps<S: Simd>(
    simd: S,
    operator: Operator,
    rows: usize,
    out: &mut Register,
) {
    out.truth = compare_with_zero(simd, operator, &out.errors[..rows]);
    keep(&mut out.valid, are_numbers(simd, &out.errors[..rows]));
}

/// The result of `gap <operator> 0` for each gap that is not NaN.
#[inline(always)]
fn compare_with_zero<S: Simd>(simd: S, operator: Operator, gaps: &[i64]) -> Mask {
    let zero = simd.splat(0);
    macro_rules! each_gap {
        (|$gap:ident| $test:expr) => {
            mark(
                simd,
                gaps,
                #[inline(always)]
                |$gap| $test,
            )
        };
    }
    let holds = match operator {
        Operator::Eq | Operator::Ne => each_gap!(|gap| simd.float_eq(gap, zero)),
        Operator::Lt | Operator::Ge => each_gap!(|gap| simd.float_lt(gap, zero)),
        Operator::Gt | Operator::Le => each_gap!(|gap| simd.float_lt(zero, gap)),
    };
    match operator {
        Operator::Eq | Operator::Lt | Operator::Gt => holds,
        Operator::Ne | Operator::Ge | Operator::Le => holds.map(|word| !word),
    }
}

/// The number after it is rounded to a float, which may overflow.
#[inline(always)]
fn nearest(number: Near) -> Near {
    let most = number.value.abs() + 2.0 * number.error;
    Near::rounded(number.value, number.error + most * RELATIVE).only_if(most < f64::MAX / 2.0)
}

/// A whole number is exact if both ends of the range round to it.
#[inline(always)]
fn whole(number: Near, rounding: Rounding) -> Near {
    let round = |value: f64| match rounding {
        Rounding::Floor => value.floor(),
        Rounding::Ceil => value.ceil(),
        Rounding::Round => value.round(),
    };
    let value = round(number.value - 2.0 * number.error);
    let is_sure = value == round(number.value + 2.0 * number.error) && value.is_finite();
    Near { value, error: 0.0 }.only_if(is_sure)
}

/// Each error is the error of the operand times a bound on the slope near it.
#[inline(always)]
fn float_function(function: FloatFunction, a: Near, b: Near) -> Near {
    let is_root_of_zero = (function == FloatFunction::Sqrt) & (a.value == 0.0) & (a.error == 0.0);
    let a = nearest(a);
    let value = match function {
        FloatFunction::Ln => rough_logarithm(a.value),
        _ => function.of(a.value, b.value),
    };
    let is_positive = a.value > 0.0 && a.is_clear_of_zero();
    let log_error = 2.0 * a.error / a.value;
    let (error, is_sure) = match function {
        FloatFunction::Sqrt => (a.error / value, is_positive),
        FloatFunction::Ln => (log_error + value.abs() * ROUGH_RELATIVE, is_positive),
        FloatFunction::Log10 => (log_error, is_positive),
        FloatFunction::Exp => (2.0 * a.error * value, a.error < SMALL_EXPONENT),
        FloatFunction::Pow => {
            // `a^b` is `exp(b × ln a)`, and no float has a logarithm beyond this.
            const MAX_LOGARITHM: f64 = 750.0;
            let b = nearest(b);
            let shift = b.value.abs() * log_error + b.error * MAX_LOGARITHM;
            (2.0 * shift * value, is_positive && shift < SMALL_EXPONENT)
        }
    };
    let near = Near::rounded(value, error + value.abs() * FUNCTION_RELATIVE);
    nearest(near).only_if(is_sure).exact_if(is_root_of_zero)
}

/// The logarithm of a positive normal float, to nearly all its bits and without a branch.
///
/// The float is `2^e × m`, with `m` between √½ and √2. With `s = (m - 1) / (m + 1)`, the logarithm
/// of `m` is `2 × (s + s³/3 + s⁵/5 + …)`, in which each term is at most 3% of the one before.
#[inline(always)]
fn rough_logarithm(float: f64) -> f64 {
    const TERMS: u32 = 10;
    let bits = float.to_bits() as i64;
    let exponent = bits.wrapping_sub(FRAC_1_SQRT_2.to_bits() as i64) >> FRACTION_BITS;
    let m = f64::from_bits(bits.wrapping_sub(exponent << FRACTION_BITS) as u64);
    let s = (m - 1.0) / (m + 1.0);
    let mut series = 0.0;
    for term in (0..TERMS).rev() {
        series = series * (s * s) + 2.0 / f64::from(2 * term + 1);
    }
    f64::from(exponent as i32) * LN_2 + s * series
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rough_logarithm_stays_within_its_bound() {
        let everywhere = (-1000..1000).map(|step| 1.987f64.powi(step));
        let near_one = (-1000..1000)
            .flat_map(|step| [1e-16, 1e-9, 4.2e-4].map(|size| 1.0 + f64::from(step) * size));
        for float in everywhere.chain(near_one) {
            let error = rough_logarithm(float) - float.ln();
            assert!(
                error.abs() <= float.ln().abs() * ROUGH_RELATIVE / 8.0,
                "{float}"
            );
        }
    }
}
