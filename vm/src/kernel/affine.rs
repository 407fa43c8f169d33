//! Exact arithmetic between two columns whose types, scales or units differ.
//!
//! A left value `x` is `factor × x + offset` on the right column's scale. For example, degrees
//! Celsius become degrees Fahrenheit with `(9x + 160) / 5`. Each row of a comparison takes the
//! first of four stages that can decide it:
//!
//! 1. Floats, with a bound on their error. This decides every row whose sides are not very close.
//! 2. Short decimals, scaled to whole floats so that there is no error. This decides `20 °C = 68
//!    °F`.
//! 3. Fractions of 128-bit integers.
//! 4. Big rationals.
//!
//! A float stands for its shortest decimal: `0.1` is one tenth. Only beside an integer in the same
//! unit does it stand for its exact binary value.
//!
//! **No stage may decide a row unless the last stage would agree.** The first two mark a row that
//! they cannot decide with NaN, which then fails every comparison.

use std::cmp::Ordering;

use num_rational::BigRational;
use num_traits::{ToPrimitive, Zero};
use tamis_core::{
    bits,
    bits::WORD_ROWS,
    calendar::NANOS_PER_DAY,
    column::Values,
    error::Report,
    schema::Field,
    simd::{Lanes, Simd},
    types::{DataType, FloatOrder, PhysicalType, float_key, type_info},
    value::Cell,
};
use tamis_units::{
    Conversion,
    exact::{FloatWidth, represented, scaled},
    short::MAX_EXACT_POWER,
};

use super::{
    fraction::Fraction,
    words::{LaneReader, mask_word},
};
use crate::comparable::{comparable, takes_floats_as_written};

/// The position of the left column in a pair.
pub(super) const LEFT: usize = 0;

/// The position of the right column in a pair.
pub(super) const RIGHT: usize = 1;

/// Below this, sums and products of whole floats are exact, and no two decimals with so few digits
/// share a `Float64`.
const EXACT_LIMIT: f64 = 1e15;

/// The second stage needs coefficients below this, so that floats hold them exactly. Larger ones
/// would exceed [`EXACT_LIMIT`] anyway.
const SMALL_COEFFICIENT_LIMIT: u128 = 1 << 50;

/// Between units, the second stage takes decimals with up to this many places.
const SHORT_DECIMAL_PLACES: i32 = 6;

/// With more undecided rows than this in a word, the second stage is quicker as a vector loop over
/// all 64 rows.
const MAX_SCALAR_ROWS: u32 = 8;

/// `1.5 × 2^52`. Floats of this size have no fraction, so adding it and subtracting it again rounds
/// to a whole number: 2.3 becomes 2.0.
const ROUNDING_BIAS: f64 = 6_755_399_441_055_744.0;

/// An estimate below this is finite, whatever its rounding error.
const SAFELY_FINITE: f64 = f64::MAX / 2.0;

type Floats = [f64; WORD_ROWS];

/// Maps the values of a left column exactly onto the scale of a right column.
#[derive(Clone, Debug)]
pub struct Affine {
    /// The exact map from a stored left value to a stored right value.
    map: Conversion,
    physical_types: [PhysicalType; 2],
    /// For each side whose floats stand for their shortest decimals, the width of those floats.
    decimal_widths: [Option<FloatWidth>; 2],
    /// The nearest floats to the map's factor and offset, for the first stage.
    factor: f64,
    offset: f64,
    tolerance: Tolerance,
    /// The map between the whole values of the second stage, if that applies.
    small_coefficients: Option<Coefficients<f64>>,
    /// For each side, the second stage takes the values that are whole when multiplied by this.
    decimal_scales: [f64; 2],
    /// The map for the third stage, if it fits.
    coefficients: Option<Coefficients<i128>>,
}

/// A map written with whole numbers: `(factor × x + offset) / divisor`.
#[derive(Clone, Copy, Debug)]
struct Coefficients<T> {
    factor: T,
    offset: T,
    divisor: T,
}

impl Coefficients<i128> {
    fn of(map: &Conversion) -> Option<Self> {
        let offset_in_steps = &map.offset * map.factor.denom();
        let divisor = BigRational::from(map.factor.denom() * offset_in_steps.denom());
        Some(Self {
            factor: (&map.factor * &divisor).to_integer().to_i128()?,
            offset: (&map.offset * &divisor).to_integer().to_i128()?,
            divisor: divisor.to_integer().to_i128()?,
        })
    }

    fn to_small_floats(self) -> Option<Coefficients<f64>> {
        let are_small = [self.factor, self.offset, self.divisor]
            .iter()
            .all(|coefficient| coefficient.unsigned_abs() < SMALL_COEFFICIENT_LIMIT);
        are_small.then_some(Coefficients {
            factor: self.factor as f64,
            offset: self.offset as f64,
            divisor: self.divisor as f64,
        })
    }
}

/// A bound on an error: `relative × |value| + absolute`.
#[derive(Clone, Copy, Debug)]
struct Tolerance {
    relative: f64,
    absolute: f64,
}

impl Tolerance {
    /// The error of one side. A shortest decimal is within half the distance from its float to the
    /// next, and each float operation adds a relative error of 2^-53. The absolute part is for
    /// subnormal floats.
    fn of_one_side(width: FloatWidth) -> Self {
        match width {
            FloatWidth::Half => Self {
                relative: 2f64.powi(-10),
                absolute: 2f64.powi(-24),
            },
            FloatWidth::Single => Self {
                relative: 2f64.powi(-23),
                absolute: 2f64.powi(-149),
            },
            FloatWidth::Double => Self {
                relative: 2f64.powi(-49),
                absolute: f64::MIN_POSITIVE,
            },
        }
    }

    /// The error of the first stage's difference, in terms of the mapped left value.
    fn of_difference(narrowest: FloatWidth, factor: f64, offset: f64) -> Self {
        // Each of the two sides errs by its own size, which exceeds that of the mapped value by at
        // most the offset or the difference. The hundredths are a margin for the latter.
        const BOTH_SIDES: f64 = 2.01;
        const BOTH_OFFSETS: f64 = 2.02;
        const MARGIN: f64 = 1.01;
        if !factor.is_normal() {
            // The factor itself is imprecise. No difference exceeds NaN, so no row is decided.
            return Self {
                relative: f64::NAN,
                absolute: f64::NAN,
            };
        }
        let side = Self::of_one_side(narrowest);
        Self {
            relative: BOTH_SIDES * side.relative,
            absolute: BOTH_OFFSETS * side.relative * offset.abs()
                + MARGIN * side.absolute * (factor + 1.0),
        }
    }
}

/// What the first two stages found for 64 rows.
pub(super) struct Estimate {
    /// The rows that they have decided.
    pub decided: u64,
    /// Those of them for which the comparison holds.
    pub hits: u64,
}

impl Affine {
    /// The map by which two columns are compared, or `None` if their values can be compared as they
    /// are stored. It fails if they cannot be compared at all.
    pub fn between(fields: [&Field; 2]) -> Result<Option<Self>, Box<Report>> {
        let conversion = comparable(fields)?;
        let types = fields.map(Field::data_type);
        let [left, right] = types.map(type_info);
        let are_stored_alike = left.physical_type == right.physical_type
            && left.family == right.family
            && left.exponent == right.exponent
            && left.float == right.float
            && conversion.is_identity();
        Ok((!are_stored_alike).then(|| Self::new(types, &conversion)))
    }

    /// Prepares the map between a left and a right type, given the conversion between their units.
    pub fn new(types: [DataType; 2], conversion: &Conversion) -> Self {
        let left_step = step_of(types[LEFT]);
        let right_step = step_of(types[RIGHT]);
        let map = Conversion {
            factor: &conversion.factor * left_step / &right_step,
            offset: &conversion.offset / right_step,
        };
        let factor = FloatWidth::Double.nearest(&map.factor);
        let offset = FloatWidth::Double.nearest(&map.offset);

        let changes_unit = !conversion.is_identity();
        let decimal_widths = if changes_unit || takes_floats_as_written(types) {
            types.map(|data_type| type_info(data_type).float)
        } else {
            [None; 2]
        };
        let narrowest = [FloatWidth::Half, FloatWidth::Single]
            .into_iter()
            .find(|&width| decimal_widths.contains(&Some(width)))
            .unwrap_or(FloatWidth::Double);

        let coefficients = Coefficients::of(&map);
        // In one unit, a float can equal a decimal only if it has no more places than that.
        let places = if changes_unit {
            [SHORT_DECIMAL_PLACES; 2]
        } else {
            [LEFT, RIGHT].map(|side| match decimal_widths[side] {
                Some(_) => MAX_EXACT_POWER.min(-type_info(types[1 - side]).exponent),
                None => 0,
            })
        };
        let whole_map = Conversion {
            factor: &map.factor * scaled(1, places[RIGHT] - places[LEFT]),
            offset: &map.offset * scaled(1, places[RIGHT]),
        };
        // The second stage recognises only the decimals of `Float64`s.
        let small_coefficients = match Coefficients::of(&whole_map) {
            Some(coefficients) if narrowest == FloatWidth::Double => coefficients.to_small_floats(),
            _ => None,
        };
        Self {
            map,
            physical_types: types.map(|data_type| type_info(data_type).physical_type),
            decimal_widths,
            factor,
            offset,
            tolerance: Tolerance::of_difference(narrowest, factor, offset),
            small_coefficients,
            decimal_scales: places.map(|places| 10i128.pow(places as u32) as f64),
            coefficients,
        }
    }

    /// Reads word `index` of one side, with each value as the nearest float.
    #[inline(always)]
    pub(super) fn read_floats<'a>(
        &self,
        side: usize,
        reader: &'a mut LaneReader<'_>,
        index: usize,
        buffer: &'a mut Floats,
    ) -> &'a Floats {
        match (self.physical_types[side], reader.values) {
            (PhysicalType::F64, _) => return bytemuck::cast_ref(reader.get(index)),
            (_, Values::I128(values)) => {
                for (float, &value) in buffer.iter_mut().zip(&values[WORD_ROWS * index..]) {
                    *float = value as f64;
                }
            }
            (PhysicalType::U64, _) => {
                for (float, &lane) in buffer.iter_mut().zip(reader.get(index)) {
                    *float = lane as u64 as f64;
                }
            }
            _ => {
                for (float, &lane) in buffer.iter_mut().zip(reader.get(index)) {
                    *float = lane as f64;
                }
            }
        }
        buffer
    }

    /// Runs the first two stages on 64 rows, for `<` if `is_less` is set and otherwise for `=`.
    ///
    /// Each row gets a difference that has the sign of the exact one, or is NaN. From Celsius to
    /// Fahrenheit:
    ///
    /// ```text
    /// left    right    stage 1    stage 2
    /// 20      70       -2
    /// 20      68       NaN        0
    /// 1e-9    32       1.8e-9
    /// 1e-20   32       NaN        NaN        left for `compare`
    /// ```
    #[inline(always)]
    pub(super) fn estimate<S: Simd>(
        &self,
        simd: S,
        [left, right]: [&Floats; 2],
        is_less: bool,
        order: FloatOrder,
        care: u64,
    ) -> Estimate {
        let mut differences = [0.0; WORD_ROWS];
        let mut any_undecided = 0;
        for row in 0..WORD_ROWS {
            let mapped = mul_add::<S>(left[row], self.factor, self.offset);
            let difference = mapped - right[row];
            let max_error = mul_add::<S>(
                mapped.abs(),
                self.tolerance.relative,
                self.tolerance.absolute,
            );
            // A float with every bit set is a NaN.
            let undecided = if difference.abs() > max_error { 0 } else { !0 };
            differences[row] = f64::from_bits(difference.to_bits() | undecided);
            any_undecided |= undecided;
        }
        if any_undecided == 0 {
            // The first stage never finds two sides equal.
            let hits = if is_less {
                negative_rows(simd, &differences)
            } else {
                0
            };
            return Estimate { decided: !0, hits };
        }

        if let Some(map) = self.small_coefficients {
            let undecided = care & !decided_rows(simd, &differences);
            if undecided.count_ones() > MAX_SCALAR_ROWS {
                for row in 0..WORD_ROWS {
                    differences[row] = self.decimal_difference(
                        map,
                        left[row],
                        right[row],
                        order,
                        differences[row],
                    );
                }
            } else {
                for row in bits::ones(undecided) {
                    differences[row] = self.decimal_difference(
                        map,
                        left[row],
                        right[row],
                        order,
                        differences[row],
                    );
                }
            }
        }
        Estimate {
            decided: decided_rows(simd, &differences),
            hits: if is_less {
                negative_rows(simd, &differences)
            } else {
                zero_rows(simd, &differences)
            },
        }
    }

    /// The second stage for one row. Returns a positive multiple of the exact difference, or
    /// `otherwise` if it cannot find one. It has no branches, so that a loop of it is vectorised.
    #[inline(always)]
    fn decimal_difference(
        &self,
        map: Coefficients<f64>,
        left: f64,
        right: f64,
        order: FloatOrder,
        otherwise: f64,
    ) -> f64 {
        let left_term = map.factor * self.scale_to_whole(LEFT, left);
        let right_term = map.divisor * self.scale_to_whole(RIGHT, right);
        let is_exact = left_term.abs() + map.offset.abs() + right_term.abs() < EXACT_LIMIT;
        // In the total order, two zeros may differ by their signs.
        let needs_signs = (order == FloatOrder::Total) & (left == 0.0) & (right == 0.0);
        if is_exact & !needs_signs {
            left_term + map.offset - right_term
        } else {
            otherwise
        }
    }

    /// Multiplies the decimal that `value` stands for by its side's scale. Returns NaN unless that
    /// is whole. With a scale of a million, 0.1 gives 100000 and 0.1234567 gives NaN.
    #[inline(always)]
    fn scale_to_whole(&self, side: usize, value: f64) -> f64 {
        let scale = self.decimal_scales[side];
        let whole = value * scale + ROUNDING_BIAS - ROUNDING_BIAS;
        if whole / scale == value {
            whole
        } else {
            f64::NAN
        }
    }

    /// The number that a finite value of one side stands for, if it fits a [`Fraction`].
    fn fraction(&self, side: usize, cell: Cell<'_>) -> Option<Fraction> {
        match (cell, self.decimal_widths[side]) {
            (Cell::Int(int), _) => Some(Fraction::whole(int)),
            (Cell::Float(float), Some(width)) => {
                let (digits, exponent) = width.shortest_digits(float);
                Fraction::scaled(digits, 10, exponent)
            }
            (Cell::Float(float), None) if float != 0.0 => Fraction::from_float(float),
            _ => Some(Fraction::whole(0)),
        }
    }

    /// A finite left value on the right column's scale, if that fits a [`Fraction`].
    fn mapped_fraction(&self, left: Cell<'_>) -> Option<Fraction> {
        let map = self.coefficients?;
        let value = self.fraction(LEFT, left)?;
        let product = map.factor.checked_mul(value.numerator)?;
        let offset = map.offset.checked_mul(value.denominator)?;
        Some(Fraction {
            numerator: product.checked_add(offset)?,
            denominator: map.divisor.checked_mul(value.denominator)?,
        })
    }

    /// The number that a finite value stands for, on the right column's scale. `side` is 0 for a
    /// value of the left column, and 1 for one of the right.
    pub fn rational(&self, side: usize, cell: Cell<'_>) -> BigRational {
        let value = match (cell, self.decimal_widths[side]) {
            (Cell::Int(int), _) => scaled(int, 0),
            (Cell::Float(float), Some(width)) => width.shortest(float),
            (Cell::Float(float), None) => represented(float),
            _ => BigRational::zero(),
        };
        if side == LEFT {
            self.map.apply(&value)
        } else {
            value
        }
    }

    /// Compares two values exactly, with the last two stages. The two zeros are equal, and NaN is
    /// above every number.
    pub fn compare(&self, left: Cell<'_>, right: Cell<'_>) -> Ordering {
        let left_rank = non_finite_rank(left);
        let right_rank = non_finite_rank(right);
        if left_rank != 0 || right_rank != 0 {
            return left_rank.cmp(&right_rank);
        }
        if let Some(left) = self.mapped_fraction(left)
            && let Some(right) = self.fraction(RIGHT, right)
            && let Some(ordering) = left.checked_cmp(right)
        {
            return ordering;
        }
        self.rational(LEFT, left).cmp(&self.rational(RIGHT, right))
    }

    /// Whether [`convert`](Self::convert) gives a finite result. It converts only a value that is
    /// close to overflowing.
    #[inline(always)]
    pub fn stays_finite(&self, left: Cell<'_>) -> bool {
        nearest_float(left).abs() * self.factor + self.offset.abs() < SAFELY_FINITE
            || self.convert(left).is_finite()
    }

    /// Maps a left value to the right column's scale, and rounds it once to the nearest `Float64`.
    #[inline]
    pub fn convert(&self, left: Cell<'_>) -> f64 {
        let float = nearest_float(left);
        if !float.is_finite() {
            return float;
        }
        if let Some(map) = self.small_coefficients {
            let product = map.factor * self.scale_to_whole(LEFT, float);
            let divisor = map.divisor * self.decimal_scales[RIGHT];
            // One division of exact numbers is correctly rounded.
            if product.abs() + map.offset.abs() + divisor < EXACT_LIMIT {
                return (product + map.offset) / divisor;
            }
        }
        match self.mapped_fraction(left).and_then(Fraction::nearest_float) {
            Some(converted) => converted,
            None => FloatWidth::Double.nearest(&self.rational(LEFT, left)),
        }
    }
}

/// What a stored 1 stands for: 0.01 in a decimal with two places, or a day's nanoseconds in a date.
fn step_of(data_type: DataType) -> BigRational {
    match data_type {
        DataType::Date => scaled(NANOS_PER_DAY, 0),
        _ => scaled(1, type_info(data_type).exponent),
    }
}

/// Zero for a finite value, and otherwise a key that orders it: `-inf < finite < inf < NaN`.
#[inline(always)]
fn non_finite_rank(cell: Cell<'_>) -> i64 {
    match cell {
        Cell::Float(float) if !float.is_finite() => float_key(float),
        _ => 0,
    }
}

#[inline(always)]
fn nearest_float(cell: Cell<'_>) -> f64 {
    match cell {
        // Converting 64 bits is one instruction, and converting 128 is a call.
        Cell::Int(int) => match i64::try_from(int) {
            Ok(narrow) => narrow as f64,
            Err(_) => int as f64,
        },
        Cell::Float(float) => float,
        _ => 0.0,
    }
}

/// `a × b + c`, fused only where that is one instruction.
#[inline(always)]
fn mul_add<S: Simd>(a: f64, b: f64, c: f64) -> f64 {
    if S::HAS_FMA {
        a.mul_add(b, c)
    } else {
        a * b + c
    }
}

/// The rows whose difference is not NaN. Only NaN is unequal to itself.
#[inline(always)]
fn decided_rows<S: Simd>(simd: S, differences: &Floats) -> u64 {
    let lanes: &Lanes = bytemuck::cast_ref(differences);
    mask_word!(simd, |difference in lanes| simd.float_eq(difference, difference))
}

#[inline(always)]
fn negative_rows<S: Simd>(simd: S, differences: &Floats) -> u64 {
    let lanes: &Lanes = bytemuck::cast_ref(differences);
    let zero = simd.splat(0);
    mask_word!(simd, |difference in lanes| simd.float_lt(difference, zero))
}

#[inline(always)]
fn zero_rows<S: Simd>(simd: S, differences: &Floats) -> u64 {
    let lanes: &Lanes = bytemuck::cast_ref(differences);
    let zero = simd.splat(0);
    mask_word!(simd, |difference in lanes| simd.float_eq(difference, zero))
}
