//! Widens the values of one file to the type that they have among all the files of a source.
//!
//! **A cast never rounds**, except to convert a unit. A value that the wider type cannot hold is an
//! error.

use std::ops::RangeInclusive;

use tamis_core::{
    schema::Field,
    types::{DataType, Family, MAX_PRECISION, TypeInfo, type_info},
    value::Cell,
};
use tamis_units::{Conversion, UnitError, exact::FloatWidth, short::widened};
use tamis_vm::kernel::Affine;

const SIGNED_TYPES: [DataType; 4] = [
    DataType::Int8,
    DataType::Int16,
    DataType::Int32,
    DataType::Int64,
];

/// How a value changes on its way from one type to another.
#[derive(Clone, Debug)]
pub enum Cast {
    /// An integer, a decimal or a time is multiplied, and must then lie in the range.
    Scale(i128, RangeInclusive<i128>),
    /// An integer becomes a float.
    ToFloat,
    /// A float of the first width becomes the float of the second that is written in the same way.
    Widen(FloatWidth, FloatWidth),
    /// A number becomes the nearest `Float64` in another unit.
    Convert(Box<Affine>),
}

impl Cast {
    /// The cast between two fields, or `None` if their values are alike. Unless the units differ,
    /// the type of `to` must be the [`common_type`] of both.
    ///
    /// # Errors
    ///
    /// If the units have different dimensions.
    pub fn between(from: &Field, to: &Field) -> Result<Option<Self>, UnitError> {
        if let (Some(from_unit), Some(to_unit)) = (from.unit(), to.unit()) {
            let conversion = Conversion::between(from_unit, to_unit)?;
            if !conversion.is_identity() {
                let affine = Affine::new([from.data_type(), DataType::Float64], &conversion);
                return Ok(Some(Self::Convert(Box::new(affine))));
            }
        }
        if from.data_type() == to.data_type() {
            return Ok(None);
        }
        let wider = type_info(to.data_type());
        match (type_info(from.data_type()).float, wider.float) {
            (Some(from), Some(to)) => return Ok(Some(Self::Widen(from, to))),
            (None, Some(_)) => return Ok(Some(Self::ToFloat)),
            (_, None) => {}
        }
        let exponent = type_info(from.data_type()).exponent;
        let factor = 10i128.pow(exponent.abs_diff(wider.exponent));
        Ok(Some(Self::Scale(factor, wider.range)))
    }

    /// The value in the wider type, or `None` if that cannot hold it.
    #[inline]
    pub fn apply<'a>(&self, cell: Cell<'a>) -> Option<Cell<'a>> {
        match (self, cell) {
            (_, Cell::Missing) => Some(cell),
            (Self::Scale(factor, range), Cell::Int(int)) => {
                let scaled = int.checked_mul(*factor)?;
                range.contains(&scaled).then_some(Cell::Int(scaled))
            }
            (Self::ToFloat, Cell::Int(int)) => {
                let float = int as f64;
                (float as i128 == int).then_some(Cell::Float(float))
            }
            (Self::Widen(from, to), Cell::Float(float)) => {
                let double = widened(float, *from);
                Some(Cell::Float(match to {
                    FloatWidth::Single => f64::from(double as f32),
                    _ => double,
                }))
            }
            (Self::Convert(affine), _) => {
                let was_finite = !matches!(cell, Cell::Float(float) if !float.is_finite());
                let float = affine.convert(cell);
                (float.is_finite() || !was_finite).then_some(Cell::Float(float))
            }
            _ => Some(cell),
        }
    }

    /// Whether it may refuse a value of this type.
    pub fn may_fail(&self, from: DataType) -> bool {
        let info = type_info(from);
        match self {
            Self::Convert(_) => info.float.is_some(),
            Self::Widen(..) => false,
            Self::ToFloat => *info.range.end() > 1 << f64::MANTISSA_DIGITS,
            Self::Scale(..) => [info.range.start(), info.range.end()]
                .iter()
                .any(|&&end| self.apply(Cell::Int(end)).is_none()),
        }
    }
}

/// The type to which both of two types widen, if there is one.
pub fn common_type(first: DataType, second: DataType) -> Option<DataType> {
    if first == second {
        return Some(first);
    }
    let left = type_info(first);
    let right = type_info(second);
    if left.family != right.family {
        return None;
    }
    if left.family != Family::Number {
        let finer = if left.exponent < right.exponent {
            first
        } else {
            second
        };
        return Some(finer);
    }
    if left.float.is_some() || right.float.is_some() {
        let is_narrow = |data_type| matches!(data_type, DataType::Float16 | DataType::Float32);
        if is_narrow(first) && is_narrow(second) {
            return Some(DataType::Float32);
        }
        // A decimal fraction is seldom a float.
        return (left.exponent == 0 && right.exponent == 0).then_some(DataType::Float64);
    }
    let holds_both = |data_type: &DataType| {
        let info = type_info(*data_type);
        holds(&info, &left) && holds(&info, &right)
    };
    if let Some(found) = [first, second]
        .into_iter()
        .chain(SIGNED_TYPES)
        .find(holds_both)
    {
        return Some(found);
    }
    let whole_digits = |info: &TypeInfo| info.range.end().ilog10() as i32 + 1 + info.exponent;
    let scale = -left.exponent.min(right.exponent);
    let precision = whole_digits(&left).max(whole_digits(&right)) + scale;
    Some(DataType::Decimal(
        MAX_PRECISION.min(precision as u8),
        scale as u8,
    ))
}

fn holds(wide: &TypeInfo, narrow: &TypeInfo) -> bool {
    wide.exponent == narrow.exponent
        && wide.range.contains(narrow.range.start())
        && wide.range.contains(narrow.range.end())
}

#[cfg(test)]
mod tests {
    use tamis_core::types::{DataType::*, Resolution};

    use super::common_type;

    #[test]
    fn types_widen_only_where_nothing_is_lost() {
        let micros = DateTime(Resolution::Micros);
        for (first, second, common) in [
            (Int32, Int64, Some(Int64)),
            (UInt8, Int8, Some(Int16)),
            (UInt64, Int8, Some(Decimal(20, 0))),
            (Decimal(5, 2), Int16, Some(Decimal(7, 2))),
            (Decimal(38, 0), Decimal(4, 3), Some(Decimal(38, 3))),
            (Int8, Float32, Some(Float64)),
            (Float16, Float32, Some(Float32)),
            (Decimal(5, 2), Float64, None),
            (DateTime(Resolution::Millis), micros, Some(micros)),
            (LocalDateTime(Resolution::Micros), micros, None),
            (Date, micros, None),
            (String, Int64, None),
        ] {
            assert_eq!(common_type(first, second), common, "{first} {second}");
            assert_eq!(common_type(second, first), common, "{second} {first}");
        }
    }
}
