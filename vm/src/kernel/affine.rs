//! Exact arithmetic between two columns whose lanes count in different steps: other types, scales
//! or units.
//!
//! A left value `x` is `(p·x + r) / q` on the right's lane. Each row takes the first of four stages
//! that is sure: floats with an error bound, short decimals in floats without error, 128-bit
//! fractions, and big rationals.

use std::cmp::Ordering;

use num_rational::BigRational;
use num_traits::{ToPrimitive, Zero};
use tamis_units::{
    Conversion,
    exact::{FloatWidth, represented, scaled},
};

use super::{Words, word};
use tamis_core::{
    bits,
    calendar::NANOS_PER_DAY,
    column::Values,
    simd::{Lanes, Simd},
    types::{DataType, FloatOrder, PhysicalType, float_key, traits},
    value::Cell,
};

type Floats = [f64; 64];

/// Below this, sums and products of whole floats are exact, and a `Float64` has one decimal of that
/// many digits.
const EXACT: f64 = 1e15;

#[derive(Clone, Debug)]
pub struct Affine {
    map: Conversion,
    lanes: [PhysicalType; 2],
    /// For a float that stands for its shortest decimal, its width.
    shortest: [Option<FloatWidth>; 2],
    /// `p`, `r` and `q`, if they fit.
    whole: Option<[i128; 3]>,
    factor: f64,
    offset: f64,
    /// The first stage is sure of a difference above `relative × size + absolute`, by the size of
    /// the mapped left value.
    relative: f64,
    absolute: f64,
    /// `p`, `r` and `q` for the second stage, if it applies.
    small: Option<[f64; 3]>,
    /// The second stage takes values with this many steps in 1.
    steps: f64,
}

impl Affine {
    pub fn new(types: [DataType; 2], conversion: &Conversion) -> Self {
        let [from, to] = types.map(|data_type| match data_type {
            DataType::Date => scaled(NANOS_PER_DAY, 0),
            _ => scaled(1, traits(data_type).exponent),
        });
        let map = Conversion {
            factor: &conversion.factor * from / &to,
            offset: &conversion.offset / to,
        };
        let shortest = types.map(|data_type| {
            traits(data_type)
                .float
                .filter(|_| !conversion.is_identity())
        });
        let q = BigRational::from(map.factor.denom() * (&map.offset * map.factor.denom()).denom());
        let whole = |value: BigRational| value.to_integer().to_i128();
        let whole = (|| {
            Some([
                whole(&map.factor * &q)?,
                whole(&map.offset * &q)?,
                whole(q.clone())?,
            ])
        })();
        let [factor, offset] =
            [&map.factor, &map.offset].map(|value| FloatWidth::Double.nearest(value));
        let narrowest = [FloatWidth::Half, FloatWidth::Single]
            .into_iter()
            .find(|&width| shortest.contains(&Some(width)));
        // A shortest decimal is within half a gap of its float, and each float operation adds
        // 2^-53.
        let (relative, least) = match narrowest {
            _ if !factor.is_normal() => (f64::NAN, 0.0),
            Some(FloatWidth::Half) => (2f64.powi(-10), 2f64.powi(-24)),
            Some(_) => (2f64.powi(-23), 2f64.powi(-149)),
            None => (2f64.powi(-49), f64::MIN_POSITIVE),
        };
        let small = whole.filter(|parts| {
            narrowest.is_none() && parts.iter().all(|part| part.unsigned_abs() < 1 << 50)
        });
        Self {
            lanes: types.map(|data_type| traits(data_type).physical_type),
            steps: if conversion.is_identity() { 1.0 } else { 1e6 },
            // Each side errs by its own size, which exceeds the mapped value's by at most the
            // offset or the difference.
            relative: 2.01 * relative,
            absolute: 2.02 * relative * offset.abs() + 1.01 * least * (factor + 1.0),
            small: small.map(|parts| parts.map(|part| part as f64)),
            map,
            shortest,
            whole,
            factor,
            offset,
        }
    }

    /// 64 rows of one side, each as the nearest float.
    #[inline(always)]
    pub(super) fn floats<'a>(
        &self,
        side: usize,
        words: &'a mut Words<'_>,
        index: usize,
        spare: &'a mut Floats,
    ) -> &'a Floats {
        match (self.lanes[side], words.values) {
            (PhysicalType::F64, _) => return bytemuck::cast_ref(words.get(index)),
            (_, Values::I128(wide)) => spare
                .iter_mut()
                .zip(&wide[64 * index..])
                .for_each(|(out, &x)| *out = x as f64),
            (PhysicalType::U64, _) => spare
                .iter_mut()
                .zip(words.get(index))
                .for_each(|(out, &x)| *out = x as u64 as f64),
            _ => spare
                .iter_mut()
                .zip(words.get(index))
                .for_each(|(out, &x)| *out = x as f64),
        }
        spare
    }

    /// The first two stages: the rows that they are sure of, and those of them for which `<` (or
    /// else `=`) holds.
    #[inline(always)]
    pub(super) fn estimate<S: Simd>(
        &self,
        simd: S,
        [left, right]: [&Floats; 2],
        less: bool,
        order: FloatOrder,
        care: u64,
    ) -> (u64, u64) {
        // Each gap has the sign of the difference where that is sure, and is otherwise NaN.
        let (mut gaps, mut doubts) = ([0.0; 64], 0);
        let mul_add = |a: f64, b: f64, c: f64| if S::FUSES { a.mul_add(b, c) } else { a * b + c };
        for row in 0..64 {
            let mapped = mul_add(left[row], self.factor, self.offset);
            let difference = mapped - right[row];
            let doubt = if difference.abs() > mul_add(mapped.abs(), self.relative, self.absolute) {
                0
            } else {
                !0
            };
            (gaps[row], doubts) = (f64::from_bits(difference.to_bits() | doubt), doubts | doubt);
        }
        if doubts == 0 {
            return (!0, if less { holding(simd, &gaps, true) } else { 0 });
        }
        if let Some(parts) = self.small {
            let doubts = care & !sure(simd, &gaps);
            if doubts.count_ones() > 8 {
                for row in 0..64 {
                    gaps[row] = self.decimal_gap(parts, [left[row], right[row]], order, gaps[row]);
                }
            } else {
                for row in bits::ones(doubts) {
                    gaps[row] = self.decimal_gap(parts, [left[row], right[row]], order, gaps[row]);
                }
            }
        }
        (sure(simd, &gaps), holding(simd, &gaps, less))
    }

    /// The second stage's gap, if it is sure.
    #[inline(always)]
    fn decimal_gap(
        &self,
        [p, r, q]: [f64; 3],
        [a, b]: [f64; 2],
        order: FloatOrder,
        otherwise: f64,
    ) -> f64 {
        let (x, y, z) = (p * self.in_steps(a), r * self.steps, q * self.in_steps(b));
        let is_sure = (x.abs() + y.abs() + z.abs() < EXACT)
            & !((order == FloatOrder::Total) & (a == 0.0) & (b == 0.0));
        if is_sure { x + y - z } else { otherwise }
    }

    /// `value × steps` if the decimal that `value` stands for makes that a whole number, and otherwise NaN.
    #[inline(always)]
    fn in_steps(&self, value: f64) -> f64 {
        // Adding 1.5 × 2^52 rounds to a whole number.
        const ROUND: f64 = 6_755_399_441_055_744.0;
        let steps = value * self.steps + ROUND - ROUND;
        if steps / self.steps == value {
            steps
        } else {
            f64::NAN
        }
    }

    /// What a finite value stands for, as a fraction with a positive denominator.
    fn fraction(&self, side: usize, cell: Cell<'_>) -> Option<[i128; 2]> {
        let (digits, base, exponent) = match (cell, self.shortest[side]) {
            (Cell::Int(int), _) => return Some([int, 1]),
            (Cell::Float(float), Some(width)) => {
                let (digits, exponent) = width.shortest_digits(float);
                (digits, 10i128, exponent)
            }
            (Cell::Float(float), None) if float != 0.0 => {
                let (digits, exponent, sign) = num_traits::Float::integer_decode(float);
                let zeros = digits.trailing_zeros();
                (
                    (digits >> zeros) as i64 * i64::from(sign),
                    2,
                    i32::from(exponent) + zeros as i32,
                )
            }
            _ => return Some([0, 1]),
        };
        let power = base.checked_pow(exponent.unsigned_abs())?;
        Some(if exponent < 0 {
            [digits.into(), power]
        } else {
            [power.checked_mul(digits.into())?, 1]
        })
    }

    fn mapped_fraction(&self, left: Cell<'_>) -> Option<[i128; 2]> {
        let ([p, r, q], [top, bottom]) = (self.whole?, self.fraction(0, left)?);
        Some([
            p.checked_mul(top)?.checked_add(r.checked_mul(bottom)?)?,
            q.checked_mul(bottom)?,
        ])
    }

    /// What a finite value stands for, on the right's lane.
    pub fn rational(&self, side: usize, cell: Cell<'_>) -> BigRational {
        let own = match (cell, self.shortest[side]) {
            (Cell::Int(int), _) => scaled(int, 0),
            (Cell::Float(float), Some(width)) => width.shortest(float),
            (Cell::Float(float), None) => represented(float),
            _ => BigRational::zero(),
        };
        if side == 0 { self.map.apply(&own) } else { own }
    }

    /// The last two stages. The zeros are equal, and NaN is last.
    pub fn compare(&self, left: Cell<'_>, right: Cell<'_>) -> Ordering {
        let rank = |cell| match cell {
            Cell::Float(float) if !float.is_finite() => float_key(float),
            _ => 0,
        };
        if rank(left) != 0 || rank(right) != 0 {
            return rank(left).cmp(&rank(right));
        }
        let quick = || {
            let ([a, b], [c, d]) = (self.mapped_fraction(left)?, self.fraction(1, right)?);
            Some(a.checked_mul(d)?.cmp(&c.checked_mul(b)?))
        };
        quick().unwrap_or_else(|| self.rational(0, left).cmp(&self.rational(1, right)))
    }

    /// Whether [`convert`](Self::convert) gives a finite result.
    #[inline(always)]
    pub fn stays_finite(&self, left: Cell<'_>) -> bool {
        nearest_float(left).abs() * self.factor + self.offset.abs() < f64::MAX / 2.0
            || self.convert(left).is_finite()
    }

    /// The `Float64` nearest to a left value on the right's lane.
    #[inline]
    pub fn convert(&self, left: Cell<'_>) -> f64 {
        let float = nearest_float(left);
        if !float.is_finite() {
            return float;
        }
        if let Some([p, r, q]) = self.small {
            let (x, y, z) = (p * self.in_steps(float), r * self.steps, q * self.steps);
            // One division of exact numbers is correctly rounded.
            if x.abs() + y.abs() + z < EXACT {
                return (x + y) / z;
            }
        }
        let quick = self
            .mapped_fraction(left)
            .and_then(|[top, bottom]| quotient(top, bottom));
        quick.unwrap_or_else(|| FloatWidth::Double.nearest(&self.rational(0, left)))
    }
}

#[inline(always)]
fn nearest_float(cell: Cell<'_>) -> f64 {
    match cell {
        Cell::Int(int) => i64::try_from(int).map_or_else(|_| int as f64, |small| small as f64),
        Cell::Float(float) => float,
        _ => 0.0,
    }
}

#[inline(always)]
fn sure<S: Simd>(simd: S, gaps: &Floats) -> u64 {
    let gaps: &Lanes = bytemuck::cast_ref(gaps);
    word!(simd, |gap in gaps| simd.float_eq(gap, gap))
}

#[inline(always)]
fn holding<S: Simd>(simd: S, gaps: &Floats, less: bool) -> u64 {
    let (gaps, zero): (&Lanes, _) = (bytemuck::cast_ref(gaps), simd.splat(0));
    if less {
        word!(simd, |gap in gaps| simd.float_lt(gap, zero))
    } else {
        word!(simd, |gap in gaps| simd.float_eq(gap, zero))
    }
}

/// `top / bottom` correctly rounded, if 128 bits leave a quotient of 56 bits. Its last bit records any remainder.
fn quotient(top: i128, bottom: i128) -> Option<f64> {
    let shift = top.unsigned_abs().leading_zeros();
    let (shifted, bottom) = (
        top.unsigned_abs().checked_shl(shift)?,
        bottom.unsigned_abs(),
    );
    let whole = shifted / bottom;
    let magnitude =
        (whole | u128::from(whole * bottom != shifted)) as f64 / (1u128 << shift) as f64;
    (whole >> 55 != 0).then_some(if top < 0 { -magnitude } else { magnitude })
}
