//! Exact arithmetic in lanes of 64-bit integers. The rows of a register share one denominator:
//!
//! ```text
//! price          19.99   0.1    2.5          1999   10    250     / 100
//! qty            7       3      2            7      3     2       / 1
//! qty * price                                13993  30    500     / 100
//! ```
//!
//! Each register knows a bound on its numerators. **An operation runs only if those bounds show
//! that no row can overflow**; otherwise the whole block is left to the next evaluator.

use std::array::from_fn;

use tamis_core::{bits, simd::Simd};
use tamis_units::{
    exact::FloatWidth,
    short::{digits_over, whole_number},
};

use super::{
    lanes::{Arithmetic, blend, mark},
    operation::Operation,
    real::Real,
    register::{BLOCK_WORDS, Block, Mask, Register, TOO_WIDE, keep},
    scalar::Reading,
};
use crate::{condition::Operator, kernel::all_or_none};

/// The rows that are looked at to choose the scale of a block of floats.
const SAMPLED_ROWS: usize = 6;

/// The arithmetic of scaled integers.
pub struct Fixed;

impl Arithmetic for Fixed {
    #[inline(always)]
    fn load<S: Simd>(simd: S, lanes: &[i64], reading: Reading, block: &Block, out: &mut Register) {
        match reading {
            Reading::Float(FloatWidth::Double) => load_floats::<false, S>(simd, lanes, block, out),
            Reading::Float(FloatWidth::Single) => load_floats::<true, S>(simd, lanes, block, out),
            Reading::Scaled(scale) if scale <= i64::MAX.ilog10() => {
                store(out, 10i64.pow(scale), lanes.iter().copied());
                if out.magnitude >= TOO_WIDE as u64 {
                    out.give_up();
                }
            }
            _ => out.give_up(),
        }
    }

    #[inline(always)]
    fn constant(number: &Real, rows: usize, out: &mut Register) {
        if let Some(fraction) = number.small()
            && let Ok(numerator) = i64::try_from(fraction.numerator)
            && let Ok(denominator) = i64::try_from(fraction.denominator)
            && numerator != i64::MIN
        {
            out.values[..rows].fill(numerator);
            out.denominator = denominator;
            out.magnitude = numerator.unsigned_abs();
        } else {
            out.give_up();
        }
    }

    #[inline(always)]
    fn select(chosen: &Mask, [a, b]: [&Register; 2], rows: usize, out: &mut Register) {
        let Some(common) = Common::of(a, b) else {
            return out.give_up();
        };
        blend(
            chosen,
            |row| a.values[row].wrapping_mul(common.a_factor),
            |row| b.values[row].wrapping_mul(common.b_factor),
            &mut out.values[..rows],
        );
        out.denominator = common.denominator;
        out.magnitude = common.magnitude;
    }

    #[inline(always)]
    fn apply<S: Simd>(
        simd: S,
        operation: &Operation,
        operands: [&Register; 2],
        rows: usize,
        out: &mut Register,
    ) {
        if try_apply(simd, operation, operands, rows, out).is_none() {
            out.give_up();
        }
    }
}

/// Writes numerators, and measures their magnitude. `x ^ (x >> 63)` is `|x|`, or one less.
#[inline(always)]
fn store(out: &mut Register, denominator: i64, numerators: impl Iterator<Item = i64>) {
    let mut any_bits = 0;
    for (lane, numerator) in out.values.iter_mut().zip(numerators) {
        *lane = numerator;
        any_bits |= numerator ^ (numerator >> 63);
    }
    out.denominator = denominator;
    out.magnitude = any_bits as u64 + 1;
}

/// The least common denominator of two registers.
struct Common {
    denominator: i64,
    a_factor: i64,
    b_factor: i64,
    /// A bound on the sum of two numerators over that denominator.
    magnitude: u64,
}

impl Common {
    /// There is none if such a sum may overflow.
    #[inline(always)]
    fn of(a: &Register, b: &Register) -> Option<Self> {
        let (a_factor, b_factor) = if a.denominator == b.denominator {
            (1, 1)
        } else {
            let divisor = greatest_common_divisor(a.denominator, b.denominator);
            (b.denominator / divisor, a.denominator / divisor)
        };
        let a_magnitude = a.magnitude.checked_mul(a_factor as u64)?;
        let b_magnitude = b.magnitude.checked_mul(b_factor as u64)?;
        let magnitude = a_magnitude.checked_add(b_magnitude)?;
        i64::try_from(magnitude).ok()?;
        Some(Self {
            denominator: a.denominator.checked_mul(a_factor)?,
            a_factor,
            b_factor,
            magnitude,
        })
    }

    /// Stores a function of the two numerators of each row, over the common denominator.
    #[inline(always)]
    fn combine(&self, [a, b]: [&[i64]; 2], out: &mut Register, function: impl Fn(i64, i64) -> i64) {
        let pairs = a.iter().zip(b);
        if self.a_factor == 1 && self.b_factor == 1 {
            store(out, self.denominator, pairs.map(|(&a, &b)| function(a, b)));
        } else {
            let scaled = pairs.map(|(a, b)| {
                function(a.wrapping_mul(self.a_factor), b.wrapping_mul(self.b_factor))
            });
            store(out, self.denominator, scaled);
        }
    }
}

fn greatest_common_divisor(mut a: i64, mut b: i64) -> i64 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

#[inline(always)]
fn try_apply<S: Simd>(
    simd: S,
    operation: &Operation,
    [a, b]: [&Register; 2],
    rows: usize,
    out: &mut Register,
) -> Option<()> {
    let lanes = [&a.values[..rows], &b.values[..rows]];
    let numerators = lanes[0].iter();
    match operation {
        Operation::Add => Common::of(a, b)?.combine(lanes, out, i64::wrapping_add),
        Operation::Subtract => Common::of(a, b)?.combine(lanes, out, i64::wrapping_sub),
        Operation::Compare(operator) => {
            let common = Common::of(a, b)?;
            out.truth = if a.denominator == b.denominator {
                compare(simd, *operator, lanes)
            } else {
                common.combine(lanes, out, i64::wrapping_sub);
                let zeros = &Register::EMPTY.values[..rows];
                compare(simd, *operator, [&out.values[..rows], zeros])
            };
        }
        Operation::Multiply => {
            i64::try_from(a.magnitude.checked_mul(b.magnitude)?).ok()?;
            let products = numerators.zip(lanes[1]).map(|(a, &b)| a.wrapping_mul(b));
            store(out, a.denominator.checked_mul(b.denominator)?, products);
        }
        Operation::Remainder
            if a.denominator == b.denominator && a.magnitude.max(b.magnitude) < 1 << 31 =>
        {
            // Such a quotient of floats never rounds up to a whole number, and is vectorised.
            Common::of(a, b)?.combine(lanes, out, |a, b| {
                let [a, b] = [a, b].map(|small| f64::from(small as i32));
                let remainder = a - (a / b).trunc() * b;
                whole_number(if b == 0.0 { 0.0 } else { remainder })
            });
            lose_zeros(simd, b, rows, out);
        }
        Operation::Remainder => {
            Common::of(a, b)?.combine(lanes, out, |a, b| a.checked_rem(b).unwrap_or(0));
            lose_zeros(simd, b, rows, out);
        }
        Operation::Quotient(rounding) => {
            Common::of(a, b)?.combine(lanes, out, |a, b| {
                let cut = a.checked_div(b).unwrap_or(0);
                let remainder = a.wrapping_sub(cut.wrapping_mul(b)).unsigned_abs();
                let divisor = b.unsigned_abs().max(remainder);
                let is_negative = (a < 0) != (b < 0);
                let moves = rounding.moves_away(is_negative, remainder.into(), divisor.into());
                cut.wrapping_add(i64::from(moves) * if is_negative { -1 } else { 1 })
            });
            out.denominator = 1;
            lose_zeros(simd, b, rows, out);
        }
        Operation::Abs => store(out, a.denominator, numerators.map(|a| a.wrapping_abs())),
        Operation::Sign => {
            store(out, 1, numerators.map(|a| a >> 63 | 1));
            out.magnitude = 1;
            lose_zeros(simd, a, rows, out);
        }
        Operation::IsNan => out.truth = [0; BLOCK_WORDS],
        // A short decimal is the shortest decimal of its nearest float.
        Operation::Nearest => {
            let mut powers = (0..=f64::DIGITS).map(|scale| 10i64.pow(scale));
            let power = powers.find(|power| power % a.denominator == 0)?;
            if a.magnitude.checked_mul((power / a.denominator) as u64)? >= 10u64.pow(f64::DIGITS) {
                return None;
            }
            store(out, a.denominator, numerators.copied());
        }
        Operation::Civil(part) if a.denominator == 1 && a.magnitude <= i32::MAX as u64 => {
            store(out, 1, numerators.map(|&days| part.of(days as i32)));
        }
        Operation::Offset(zone) if a.denominator == 1 => {
            store(out, 1, numerators.map(|&second| zone.offset(second.into())));
        }
        Operation::RoundInZone(zone, rounding) => {
            let common = Common::of(a, b)?;
            let tick_rate = common.denominator.into();
            common.combine(lanes, out, |instant, step| {
                let ticks = zone.round_ticks(instant.into(), step.into(), tick_rate, *rounding);
                i64::try_from(ticks.unwrap_or(0)).unwrap_or(TOO_WIDE)
            });
            if out.magnitude >= TOO_WIDE as u64 {
                return None;
            }
            lose_zeros(simd, b, rows, out);
        }
        // A small integer is written as the float that holds it.
        Operation::Represented(width) | Operation::Written(width)
            if a.denominator == 1 && a.magnitude <= width.max_exact_integer() =>
        {
            store(out, 1, numerators.copied());
        }
        Operation::KeyNumber(keys) if a.denominator == 1 => {
            keys.number_integers(lanes[0], &out.valid, &mut out.values[..rows]);
            out.denominator = 1;
            out.magnitude = keys.number_limit();
        }
        Operation::Member(keys) if a.denominator == 1 => {
            for (word, lanes) in lanes[0].as_chunks().0.iter().enumerate() {
                out.truth[word] = keys.contains_integers(lanes, out.valid[word]);
            }
        }
        _ => return None,
    }
    Some(())
}

/// Makes the rows missing in which `divisor` is zero.
#[inline(always)]
fn lose_zeros<S: Simd>(simd: S, divisor: &Register, rows: usize, out: &mut Register) {
    let is_zero = mark(
        simd,
        &divisor.values[..rows],
        #[inline(always)]
        |lanes| simd.eq(lanes, simd.splat(0)),
    );
    out.missing = from_fn(|word| out.missing[word] | (is_zero[word] & divisor.valid[word]));
    keep(&mut out.valid, is_zero.map(|word| !word));
}

/// Every comparison is `>` or `=`, perhaps with its sides exchanged or its result inverted.
#[inline(always)]
fn compare<S: Simd>(simd: S, operator: Operator, [a, b]: [&[i64]; 2]) -> Mask {
    let is_equality = matches!(operator, Operator::Eq | Operator::Ne);
    let invert = all_or_none(matches!(
        operator,
        Operator::Ne | Operator::Le | Operator::Ge
    ));
    let [a, b] = match operator {
        Operator::Lt | Operator::Ge => [b, a],
        _ => [a, b],
    };
    let mut mask = [0; BLOCK_WORDS];
    for ((word, a), b) in mask.iter_mut().zip(a.as_chunks().0).zip(b.as_chunks().0) {
        let holds = if is_equality {
            simd.word(
                #[inline(always)]
                |row| simd.eq(simd.load(a, row), simd.load(b, row)),
            )
        } else {
            simd.word(
                #[inline(always)]
                |row| simd.gt(simd.load(a, row), simd.load(b, row)),
            )
        };
        *word = holds ^ invert;
    }
    mask
}

/// Reads floats as short decimals. The scale is guessed from a few rows, and raised if it then
/// leaves out rows that a greater one would take.
#[inline(always)]
fn load_floats<const IS_SINGLE: bool, S: Simd>(
    simd: S,
    lanes: &[i64],
    block: &Block,
    out: &mut Register,
) {
    let present = out.valid;
    let mut left_out: Mask = from_fn(|word| present[word] & block.wanted[word]);
    let mut power = raised_power::<IS_SINGLE>(lanes, &left_out, 1);
    loop {
        let mut any_bits = 0;
        for ((value, flag), &lane) in out.values.iter_mut().zip(&mut out.errors).zip(lanes) {
            let float = f64::from_bits(lane as u64);
            let (digits, is_short) = digits_over::<IS_SINGLE>(float, power as f64);
            *value = digits;
            *flag = is_short.into();
            any_bits |= digits ^ (digits >> 63);
        }
        out.denominator = power;
        out.magnitude = any_bits as u64 + 1;
        out.valid = mark(
            simd,
            &out.errors[..lanes.len()],
            #[inline(always)]
            |flags| simd.gt(flags, simd.splat(0)),
        );
        keep(&mut out.valid, present);
        keep(&mut left_out, out.valid.map(|word| !word));
        let raised = raised_power::<IS_SINGLE>(lanes, &left_out, power);
        if raised == power {
            return;
        }
        power = raised;
    }
}

/// The power of ten, from `power` up, that the first few of some rows need.
fn raised_power<const IS_SINGLE: bool>(lanes: &[i64], rows: &Mask, mut power: i64) -> i64 {
    // A `Float32` holds no greater power of ten exactly.
    let max_power = 10i64.pow(if IS_SINGLE { 10 } else { f64::DIGITS });
    for row in bits::rows(rows).take(SAMPLED_ROWS) {
        let float = f64::from_bits(lanes[row] as u64);
        let mut powers = std::iter::successors(Some(power), |power| Some(power * 10))
            .take_while(|&power| power <= max_power);
        power = powers
            .find(|&power| digits_over::<IS_SINGLE>(float, power as f64).1)
            .unwrap_or(power);
    }
    power
}
