//! Which columns can be compared with each other, and what their floats then stand for.
//!
//! Conditions such as `a < b`, the keys of another table, and the keys and values of an alignment
//! all follow these rules.

use tamis_core::{
    error::{Cause, Report},
    schema::Field,
    types::{DataType, Family, type_info},
};
use tamis_units::Conversion;

use crate::error::{BindError, Incompatibility};

/// Checks that two columns can be compared. Returns the conversion from the left column's unit to
/// the right column's.
pub fn comparable([left, right]: [&Field; 2]) -> Result<Conversion, Box<Report>> {
    conversion_between(left, right).map_err(|reason| {
        BindError::IncomparableColumns {
            left: left.clone(),
            right: right.clone(),
            reason,
        }
        .report()
    })
}

/// Whether a float stands for its shortest decimal when two types in one unit are compared, so that
/// 19.99 is 19.99 in any type. Beside an integer it stands for its exact value instead, so that an
/// ID equals only the float that holds it.
pub(crate) fn takes_floats_as_written(types: [DataType; 2]) -> bool {
    types.into_iter().all(|data_type| {
        matches!(data_type, DataType::Decimal(..)) || type_info(data_type).float.is_some()
    })
}

fn conversion_between(left: &Field, right: &Field) -> Result<Conversion, Incompatibility> {
    let left_family = type_info(left.data_type()).family;
    let right_family = type_info(right.data_type()).family;
    // A date stands for the wall-clock time of its midnight.
    let is_date_and_wall_clock = matches!(
        (left_family, right_family),
        (Family::Date, Family::WallClock) | (Family::WallClock, Family::Date)
    );
    if left_family != right_family && !is_date_and_wall_clock {
        return Err(Incompatibility::Families(left_family, right_family));
    }
    match (left.unit(), right.unit()) {
        (None, None) => Ok(Conversion::identity()),
        (Some(from), Some(to)) => Conversion::between(from, to).map_err(Incompatibility::Units),
        _ => Err(Incompatibility::OneUnit),
    }
}
