//! Where a literal falls among the keys of a column. All exactness for literals is paid for here,
//! once.

use super::error::BindError;
use std::cmp::Ordering;
use tamis_core::error::Cause;

use num_rational::BigRational;
use num_traits::{Signed, ToPrimitive, Zero};
use tamis_units::{
    Conversion, Unit,
    exact::{FloatWidth, MAX_EXPONENT, represented, scaled},
};

use super::refusal;
use crate::literal::{Literal, Number};
use tamis_core::{
    calendar::NANOS_PER_DAY,
    error::{Report, excerpt},
    name::Name,
    schema::Field,
    types::{DataType, Family, FloatOrder, NAN_KEY, Traits, float_key, traits},
    value::{Cell, Value, with_cell},
};

type Result<T> = std::result::Result<T, Box<Report>>;

/// The first key that is not below a literal, and the first that is above it. The keys between
/// equal it.
pub type Cut<K> = [K; 2];

/// Beyond every decimal and every 64-bit key, with room to step from.
const FAR: i128 = i128::MAX - 1;

pub(super) const NAN_CUT: Cut<i128> = [NAN_KEY as i128, NAN_KEY as i128 + 1];

/// The cut on a column of bytes, where the next key after a text is that text and a zero byte.
pub fn text_cut(field: &Field, literal: &Literal) -> Result<Cut<Vec<u8>>> {
    let Literal::Other(value) = literal else {
        return Err(mismatch(field, literal));
    };
    with_cell(value, |cell, data_type| match cell {
        Cell::Bytes(bytes) if data_type == DataType::String && bytes.contains(&0) => {
            Err(refusal("a text literal cannot hold a NUL"))
        }
        Cell::Bytes(bytes) if data_type == field.data_type() => {
            Ok([bytes.to_vec(), [bytes, &[0]].concat()])
        }
        _ => Err(mismatch(field, literal)),
    })
}

/// The cut on any other column.
pub fn key_cut(field: &Field, literal: &Literal, order: FloatOrder) -> Result<Cut<i128>> {
    let column = traits(field.data_type());
    let amount = match (literal, column.family) {
        (Literal::Number(number, unit), Family::Number) => {
            return number_cut(
                &column,
                number,
                conversion(field, literal, unit.as_ref())?,
                order,
            );
        }
        (Literal::Other(Value::Bool(bit)), Family::Bool) => i128::from(*bit),
        (Literal::Other(Value::Date(days)), Family::Date) => i128::from(*days),
        (Literal::Other(Value::Date(days)), Family::WallClock) => {
            i128::from(*days) * i128::from(NANOS_PER_DAY)
        }
        (Literal::Other(Value::Time(nanos)), Family::Time) => i128::from(*nanos),
        (Literal::Other(Value::DateTime(nanos)), Family::Instant)
        | (Literal::Other(Value::LocalDateTime(nanos)), Family::WallClock) => *nanos,
        _ => return Err(mismatch(field, literal)),
    };
    Ok(integer_cut(&scaled(amount, -column.exponent)))
}

/// From the literal's unit to the column's, if they differ.
pub fn conversion(
    field: &Field,
    literal: &Literal,
    unit: Option<&Unit>,
) -> Result<Option<Conversion>> {
    let name = Name(field.name());
    match (unit, field.unit()) {
        (None, None) => Ok(None),
        (Some(from), Some(to)) if from == to => Ok(None),
        (Some(from), Some(to)) => match Conversion::between(from, to) {
            Ok(conversion) => Ok(Some(conversion)),
            Err(reason) => Err(refusal(format_args!(
                "{name} cannot be compared with {literal}: {reason}"
            ))),
        },
        (None, Some(to)) => Err(refusal(format_args!(
            "{name} is in {to}, and {literal} has no unit"
        ))
        .help(format_args!("write {literal}@{to}"))),
        (Some(from), None) => Err(refusal(format_args!(
            "{name} has no unit, and {literal} has one"
        ))
        .help(format_args!(
            "drop the unit, or declare the one that the column's values are in, as in --type '{}'",
            field.clone().with_unit(from.clone())
        ))),
    }
}

fn number_cut(
    column: &Traits,
    number: &Number,
    conversion: Option<Conversion>,
    order: FloatOrder,
) -> Result<Cut<i128>> {
    let infinite = number
        .real_text()
        .and_then(|text| FloatWidth::Double.parse(text))
        .is_some_and(f64::is_infinite);
    if infinite || (matches!(number, Number::NotFinite(_)) && order == FloatOrder::Numeric) {
        return Err(
            refusal(format_args!("the literal {number} is not a finite Float64")).help(
                "`is nan` finds NaN, and --float-order total allows the literals nan, inf and -inf",
            ),
        );
    }
    let point = |key: i64| [i128::from(key), i128::from(key) + 1];
    match (number, column.float) {
        (Number::NotFinite(key), Some(_)) => return Ok(point(*key)),
        (Number::NotFinite(key), None) => return Ok([if *key < 0 { -FAR } else { FAR }; 2]),
        (Number::Whole(whole), None) if conversion.is_none() && column.exponent == 0 => {
            return Ok([*whole, whole.saturating_add(1)]);
        }
        _ => {}
    }
    let exact = || {
        number.exact().ok_or_else(|| {
            refusal(format_args!(
                "the exponent of {number} exceeds the limit of {MAX_EXPONENT}"
            ))
        })
    };
    let Some(width) = column.float else {
        let value = conversion.map_or_else(exact, |conversion| Ok(conversion.apply(&exact()?)))?;
        return Ok(integer_cut(&(value * scaled(1, -column.exponent))));
    };
    // The sign of a zero counts in the total order, and only where the literal is itself a zero.
    let mut signed = order == FloatOrder::Total;
    let negative = number.real_text().is_some_and(|text| text.starts_with('-'));
    let rounded = number
        .real_text()
        .and_then(|text| width.parse(text))
        .filter(|float| float.is_finite());
    let (float, relation) = match (conversion, rounded, number) {
        (None, Some(float), _) => (float, Ordering::Equal),
        (None, None, Number::Whole(whole)) if whole.unsigned_abs() <= 1 << 53 => {
            (*whole as f64, Ordering::Equal)
        }
        (None, None, _) => locate(&exact()?, FloatWidth::Double, represented),
        (Some(conversion), ..) => {
            let written = exact()?;
            signed &= written.is_zero();
            locate(&conversion.apply(&written), width, |float| {
                width.shortest(float)
            })
        }
    };
    let [start, end] = match float {
        0.0 if relation.is_eq() && signed => point(float_key(if negative { -0.0 } else { 0.0 })),
        0.0 => [float_key(-0.0).into(), point(float_key(0.0))[1]],
        _ => point(float_key(float)),
    };
    Ok(match relation {
        Ordering::Less => [end, end],
        Ordering::Equal => [start, end],
        Ordering::Greater => [start, start],
    })
}

/// The finite float nearest to `value`, and how what it stands for compares with `value`. What its
/// neighbours stand for rounds to them and not to it, so they lie on either side of `value`.
fn locate(
    value: &BigRational,
    width: FloatWidth,
    stands_for: impl Fn(f64) -> BigRational,
) -> (f64, Ordering) {
    let float = width.nearest(value).clamp(-width.max(), width.max());
    (float, stands_for(float).cmp(value))
}

fn integer_cut(value: &BigRational) -> Cut<i128> {
    let key = |whole: BigRational| {
        whole
            .to_integer()
            .to_i128()
            .unwrap_or(if whole.is_negative() { -FAR } else { FAR })
            .clamp(-FAR, FAR)
    };
    [key(value.ceil()), key(value.floor()) + 1]
}

fn mismatch(field: &Field, literal: &Literal) -> Box<Report> {
    let name = Name(field.name());
    let value = match literal {
        Literal::Other(Value::Missing) => {
            return refusal("a comparison with null is never true")
                .help(format_args!("write {name} is missing"));
        }
        Literal::Other(value) => value.clone(),
        Literal::Number(..) => Value::Int(0),
    };
    let kind = with_cell(&value, |_, data_type| describe(traits(data_type).family));
    let shown = excerpt(literal.to_string().as_bytes(), 60);
    let report = BindError::TypeMismatch {
        column: field.clone(),
        reason: format!("{shown} is {kind}"),
    }
    .report();
    let retype = |to: &str| format!("--type '{name}: {to}'");
    report.help(match (traits(field.data_type()).family, &value) {
        (Family::String, Value::Int(_)) => {
            format!("write '{shown}' for text, or declare the column: {}", retype("Float64?"))
        }
        (Family::String, _) => format!("write '{value}' for text, or declare the column with --type"),
        (Family::Binary, Value::String(text)) => {
            format!("write {}", Literal::Other(Value::Binary(text.clone().into_bytes())))
        }
        (Family::Uuid, Value::String(_)) => format!("write UUID {shown}"),
        (_, Value::String(text)) => format!(
            "text is never read as anything else: write {} without quotes, or read the column as text with {}",
            excerpt(text.as_bytes(), 60),
            retype("String?"),
        ),
        (Family::Instant, Value::LocalDateTime(_)) => format!("no zone is guessed: write {value}Z for UTC"),
        (Family::Instant, Value::Date(_)) => format!("no zone is guessed: write {value}T00:00:00Z for UTC"),
        (Family::WallClock, Value::DateTime(_)) => "the column has no zone: leave out the offset".into(),
        (Family::Bool, _) => "write true or false".into(),
        (Family::Date, _) => "write a date, such as 2024-03-01".into(),
        (family, _) => format!("compare it with {}", describe(family)),
    })
}

pub(super) fn describe(family: Family) -> &'static str {
    match family {
        Family::Bool => "a Bool",
        Family::Number => "a number",
        Family::String => "text",
        Family::Binary => "bytes",
        Family::Uuid => "a UUID",
        Family::Date => "a date",
        Family::Time => "a time of day",
        Family::Instant => "an instant",
        Family::WallClock => "a wall-clock time",
        Family::Interval => "an interval",
        Family::Nested => "a list, a map or a struct",
    }
}
