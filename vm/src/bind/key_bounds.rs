//! Finds where a literal falls among the keys of a column.
//!
//! A key is what a kernel compares: an integer, the [`float_key`] of a float, or a string of bytes.
//! The result is the range of keys that equal the literal. It is empty if the literal lies between
//! two keys:
//!
//! ```text
//! column          literal   start..end
//! Int64           3         3..4
//! Int64           2.5       3..3         so `> 2.5` and `>= 2.5` both start at 3
//! Decimal(5, 2)   2.5       250..251
//! String          'ab'      "ab".."ab\0"
//! ```
//!
//! All the exact arithmetic for literals happens here, once, so that kernels only compare keys.
//! **A literal that is out of the column's range is no error**: it is below or above every key.

use std::cmp::Ordering;

use num_rational::BigRational;
use num_traits::{Signed, ToPrimitive, Zero};
use tamis_core::{
    calendar::NANOS_PER_DAY,
    error::{Cause, Report},
    iso8601::parse_temporal,
    schema::Field,
    types::{DataType, Family, FloatOrder, NAN_KEY, TypeInfo, float_key, type_info},
    value::{Cell, Value, with_cell},
};
use tamis_units::{
    Conversion, Unit,
    exact::{FloatWidth, MAX_EXACT_INTEGER, represented, scaled},
};

use crate::{
    error::BindError,
    literal::{Literal, Number},
    ranges::KeyBounds,
};

type Result<T> = std::result::Result<T, Box<Report>>;

/// A key that is above every decimal and every 64-bit key, and to which one can still be added.
const OUT_OF_RANGE: i128 = i128::MAX - 1;

/// The one key that all NaNs share.
pub(super) const NAN_BOUNDS: KeyBounds<i128> = KeyBounds::single(NAN_KEY as i128);

/// The keys that equal a literal, in a column that is held as bytes. The next key after a text is
/// that text followed by a zero byte.
pub fn text_bounds(field: &Field, literal: &Literal) -> Result<KeyBounds<Vec<u8>>> {
    let Literal::Other(value) = literal else {
        return Err(mismatch(field, literal));
    };
    with_cell(value, |cell, data_type| match cell {
        Cell::Bytes(bytes) if data_type == DataType::String && bytes.contains(&0) => {
            Err(BindError::NulInText.report())
        }
        Cell::Bytes(bytes) if data_type == field.data_type() => Ok(KeyBounds {
            start: bytes.to_vec(),
            end: [bytes, &[0]].concat(),
        }),
        _ => Err(mismatch(field, literal)),
    })
}

/// The keys that equal a literal, in a column that is not held as bytes.
pub fn key_bounds(field: &Field, literal: &Literal, order: FloatOrder) -> Result<KeyBounds<i128>> {
    let column = type_info(field.data_type());
    let amount = match (literal, column.family) {
        (Literal::Number(number, unit), Family::Number) => {
            let conversion = unit_conversion(field, literal, unit.as_ref())?;
            return number_bounds(&column, number, conversion.as_ref(), order);
        }
        // As in SQL, a quoted literal takes the type of a column of dates or times.
        (Literal::Other(Value::String(text)), family) if family.is_temporal() => {
            let Some(value) = parse_temporal(text) else {
                return Err(mismatch(field, literal));
            };
            return key_bounds(field, &Literal::Other(value), order);
        }
        (Literal::Other(Value::Bool(truth)), Family::Bool) => i128::from(*truth),
        (Literal::Other(Value::Date(days)), Family::Date) => i128::from(*days),
        (Literal::Other(Value::Date(days)), Family::WallClock) => {
            i128::from(*days) * i128::from(NANOS_PER_DAY)
        }
        (Literal::Other(Value::Time(nanos)), Family::Time) => i128::from(*nanos),
        (Literal::Other(Value::DateTime(nanos)), Family::Instant)
        | (Literal::Other(Value::LocalDateTime(nanos)), Family::WallClock) => *nanos,
        _ => return Err(mismatch(field, literal)),
    };
    Ok(integer_bounds(&scaled(amount, -column.exponent)))
}

fn mismatch(field: &Field, literal: &Literal) -> Box<Report> {
    let error = match literal {
        Literal::Other(Value::Missing) => BindError::NullLiteral {
            column: field.name().into(),
        },
        _ => BindError::LiteralMismatch {
            column: field.clone(),
            literal: literal.clone(),
        },
    };
    error.report()
}

/// The conversion from the literal's unit to the column's, if they differ.
fn unit_conversion(
    field: &Field,
    literal: &Literal,
    literal_unit: Option<&Unit>,
) -> Result<Option<Conversion>> {
    let error = match (literal_unit, field.unit()) {
        (None, None) => return Ok(None),
        (Some(from), Some(to)) if from == to => return Ok(None),
        (Some(from), Some(to)) => match Conversion::between(from, to) {
            Ok(conversion) => return Ok(Some(conversion)),
            Err(reason) => BindError::UnitMismatch {
                column: field.name().into(),
                literal: literal.clone(),
                reason,
            },
        },
        (None, Some(unit)) => BindError::LiteralLacksUnit {
            column: field.name().into(),
            unit: unit.clone(),
            literal: literal.clone(),
        },
        (Some(_), None) => BindError::ColumnLacksUnit {
            column: field.clone(),
            literal: literal.clone(),
        },
    };
    Err(error.report())
}

fn number_bounds(
    column: &TypeInfo,
    number: &Number,
    conversion: Option<&Conversion>,
    order: FloatOrder,
) -> Result<KeyBounds<i128>> {
    check_finite(number, order)?;
    match (number, column.float) {
        (Number::NotFinite(key), Some(_)) => Ok(KeyBounds::single(i128::from(*key))),
        (Number::NotFinite(key), None) => Ok(KeyBounds::empty_at(out_of_range(*key < 0))),
        (_, Some(width)) => float_bounds(number, width, conversion, order),
        (Number::Whole(whole), None) if conversion.is_none() && column.exponent == 0 => {
            Ok(KeyBounds::single(*whole))
        }
        (_, None) => {
            let mut value = exact_value(number)?;
            if let Some(conversion) = conversion {
                value = conversion.apply(&value);
            }
            Ok(integer_bounds(&(value * scaled(1, -column.exponent))))
        }
    }
}

/// Refuses a literal such as `1e999` in any order, and `nan` and `inf` in the numeric order.
pub(super) fn check_finite(number: &Number, order: FloatOrder) -> Result<()> {
    let overflows = number
        .real_text()
        .and_then(|text| FloatWidth::Double.parse(text))
        .is_some_and(f64::is_infinite);
    let is_forbidden = matches!(number, Number::NotFinite(_)) && order == FloatOrder::Numeric;
    if overflows || is_forbidden {
        return Err(BindError::NotFinite(number.clone()).report());
    }
    Ok(())
}

pub(super) fn exact_value(number: &Number) -> Result<BigRational> {
    number
        .exact()
        .ok_or_else(|| BindError::ExponentTooLarge(number.clone()).report())
}

/// The integers that equal `value`: one if it is whole, and otherwise none.
fn integer_bounds(value: &BigRational) -> KeyBounds<i128> {
    KeyBounds {
        start: saturating_key(&value.ceil()),
        end: saturating_key(&value.floor()) + 1,
    }
}

fn saturating_key(whole: &BigRational) -> i128 {
    match whole.to_integer().to_i128() {
        Some(key) => key.clamp(-OUT_OF_RANGE, OUT_OF_RANGE),
        None => out_of_range(whole.is_negative()),
    }
}

fn out_of_range(is_negative: bool) -> i128 {
    if is_negative {
        -OUT_OF_RANGE
    } else {
        OUT_OF_RANGE
    }
}

/// The keys of a float column that equal a finite number.
fn float_bounds(
    number: &Number,
    width: FloatWidth,
    conversion: Option<&Conversion>,
    order: FloatOrder,
) -> Result<KeyBounds<i128>> {
    // The sign of a zero counts only in the total order, and only if the literal is itself a zero.
    let mut zero_has_sign = order == FloatOrder::Total;
    let nearest = match conversion {
        None => nearest_without_conversion(number, width)?,
        Some(conversion) => {
            let written = exact_value(number)?;
            zero_has_sign &= written.is_zero();
            // Between units, a float stands for its shortest decimal.
            NearestFloat::to(&conversion.apply(&written), width, |float| {
                width.shortest(float)
            })
        }
    };
    let keys = if nearest.float != 0.0 {
        keys_of_float(nearest.float)
    } else if zero_has_sign && nearest.relation.is_eq() {
        let is_negative = number.real_text().is_some_and(|text| text.starts_with('-'));
        keys_of_float(if is_negative { -0.0 } else { 0.0 })
    } else {
        KeyBounds {
            start: keys_of_float(-0.0).start,
            end: keys_of_float(0.0).end,
        }
    };
    Ok(match nearest.relation {
        Ordering::Less => KeyBounds::empty_at(keys.end),
        Ordering::Equal => keys,
        Ordering::Greater => KeyBounds::empty_at(keys.start),
    })
}

fn keys_of_float(float: f64) -> KeyBounds<i128> {
    KeyBounds::single(float_key(float).into())
}

/// A literal with a point or an exponent is rounded as a field of the column would be, so `0.1`
/// equals the float that the field `0.1` gives. Any other literal is compared exactly.
fn nearest_without_conversion(number: &Number, width: FloatWidth) -> Result<NearestFloat> {
    if let Some(float) = number.real_text().and_then(|text| width.parse(text))
        && float.is_finite()
    {
        return Ok(NearestFloat::equal(float));
    }
    if let Number::Whole(whole) = number
        && whole.unsigned_abs() <= MAX_EXACT_INTEGER.into()
    {
        return Ok(NearestFloat::equal(*whole as f64));
    }
    let value = exact_value(number)?;
    Ok(NearestFloat::to(&value, FloatWidth::Double, represented))
}

/// The finite float that is nearest to a literal.
struct NearestFloat {
    float: f64,
    /// How the number that the float stands for compares with the literal.
    relation: Ordering,
}

impl NearestFloat {
    fn equal(float: f64) -> Self {
        Self {
            float,
            relation: Ordering::Equal,
        }
    }

    /// Only this float needs comparing with `value`. What each of its neighbours stands for rounds
    /// to that neighbour and not to it, so they lie on either side of `value`.
    fn to(value: &BigRational, width: FloatWidth, stands_for: impl Fn(f64) -> BigRational) -> Self {
        let float = width.nearest(value).clamp(-width.max(), width.max());
        Self {
            float,
            relation: stands_for(float).cmp(value),
        }
    }
}
