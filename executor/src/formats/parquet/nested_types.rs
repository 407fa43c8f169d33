//! The Arrow types of lists, maps and structs, and how a file's values are brought to such a type.
//!
//! The crate's Arrow reader wraps an `INT96` timestamp around outside the years 1677 to 2262, and
//! drops the months of an `INTERVAL`. **So it is given a schema in which both are plain bytes**, and
//! they are decoded here. Files may also differ in what they call the item of a list.

use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, FixedSizeBinaryArray, Int64Array, IntervalMonthDayNanoArray, ListArray,
    MapArray, StructArray, cast::AsArray,
};
use arrow_schema::{DataType as ArrowType, Field as ArrowField, FieldRef, IntervalUnit, TimeUnit};
use parquet::{
    basic::{ConvertedType, Type as ParquetType},
    errors::Result as ParquetResult,
    schema::types::{ColumnDescPtr, Type, TypePtr},
};
use tamis_core::{
    Result,
    types::{DataType, Resolution},
    value::Cell,
};

use super::{error::Mismatch, leaf::LeafType, logical_types::INTERVAL_BYTES};
use crate::formats::arrow::{failure, interval_to_arrow};

/// The leaves of a nested column. Every walk of its type meets them in this order.
type Leaves<'a> = std::slice::Iter<'a, ColumnDescPtr>;

/// A schema in which `INT96` and `INTERVAL` are twelve bytes without a meaning. Both are stored in
/// the same way as such bytes.
pub fn with_raw_leaves(element: &TypePtr) -> ParquetResult<TypePtr> {
    let info = element.get_basic_info();
    if element.is_group() {
        let fields = element.get_fields().iter().map(with_raw_leaves);
        return Ok(Arc::new(Type::GroupType {
            basic_info: info.clone(),
            fields: fields.collect::<ParquetResult<_>>()?,
        }));
    }
    if element.get_physical_type() != ParquetType::INT96
        && info.converted_type() != ConvertedType::INTERVAL
    {
        return Ok(element.clone());
    }
    let bytes = Type::primitive_type_builder(info.name(), ParquetType::FIXED_LEN_BYTE_ARRAY)
        .with_repetition(info.repetition())
        .with_length(INTERVAL_BYTES);
    Ok(Arc::new(bytes.build()?))
}

/// How the type of a source's column is made from the type that the crate gives for its first file.
pub struct TypeRules {
    /// The unit of `INT96` timestamps.
    pub int96_unit: TimeUnit,
    /// Whether a later file may allow missing values where the first does not.
    pub allows_missing: bool,
}

impl TypeRules {
    /// The type of the source's column.
    pub fn apply(&self, stored: &ArrowType, leaves: &mut Leaves<'_>) -> ArrowType {
        match stored {
            ArrowType::List(item) => ArrowType::List(self.field(item, true, leaves)),
            ArrowType::Struct(members) => {
                let members = members
                    .iter()
                    .map(|member| self.field(member, true, leaves));
                ArrowType::Struct(members.collect())
            }
            ArrowType::Map(entries, is_sorted) => {
                // Neither an entry nor its key can be missing.
                let mut pair = Vec::new();
                for (position, member) in members_of(entries).iter().enumerate() {
                    pair.push(self.field(member, position > 0, leaves));
                }
                let entries =
                    ArrowField::clone(entries).with_data_type(ArrowType::Struct(pair.into()));
                ArrowType::Map(Arc::new(entries), *is_sorted)
            }
            _ if next_is_int96(leaves) => ArrowType::Timestamp(self.int96_unit, None),
            ArrowType::Interval(_) => ArrowType::Interval(IntervalUnit::MonthDayNano),
            other => other.clone(),
        }
    }

    fn field(&self, stored: &FieldRef, is_optional: bool, leaves: &mut Leaves<'_>) -> FieldRef {
        let field = ArrowField::clone(stored)
            .with_data_type(self.apply(stored.data_type(), leaves))
            .with_nullable(stored.is_nullable() || (is_optional && self.allows_missing));
        Arc::new(field)
    }
}

fn next_is_int96(leaves: &mut Leaves<'_>) -> bool {
    leaves
        .next()
        .is_some_and(|leaf| leaf.physical_type() == ParquetType::INT96)
}

/// The key and the value of the entries of a map.
pub fn members_of(entries: &FieldRef) -> &[FieldRef] {
    match entries.data_type() {
        ArrowType::Struct(members) => members,
        _ => &[],
    }
}

/// Whether [`convert`] can bring a column that the crate gives as `stored` to the type `wanted`.
/// Only the members of structs need to have the same names.
pub fn is_convertible(stored: &ArrowType, wanted: &ArrowType, leaves: &mut Leaves<'_>) -> bool {
    match (stored, wanted) {
        (ArrowType::List(stored), ArrowType::List(wanted)) => are_convertible(
            std::slice::from_ref(stored),
            std::slice::from_ref(wanted),
            leaves,
        ),
        (ArrowType::Map(stored, _), ArrowType::Map(wanted, _)) => {
            are_convertible(members_of(stored), members_of(wanted), leaves)
        }
        (ArrowType::Struct(stored), ArrowType::Struct(wanted)) => {
            let mut pairs = stored.iter().zip(wanted);
            pairs.all(|(stored, wanted)| stored.name() == wanted.name())
                && are_convertible(stored, wanted, leaves)
        }
        _ if !stored.is_nested() && next_is_int96(leaves) => {
            matches!(
                wanted,
                ArrowType::Timestamp(TimeUnit::Microsecond | TimeUnit::Nanosecond, None)
            )
        }
        (ArrowType::Interval(_), ArrowType::Interval(_)) => true,
        _ => stored == wanted,
    }
}

fn are_convertible(stored: &[FieldRef], wanted: &[FieldRef], leaves: &mut Leaves<'_>) -> bool {
    stored.len() == wanted.len()
        && stored.iter().zip(wanted).all(|(stored, wanted)| {
            (wanted.is_nullable() || !stored.is_nullable())
                && is_convertible(stored.data_type(), wanted.data_type(), leaves)
        })
}

/// Brings an array that was read with raw leaves to a type that [`is_convertible`] has accepted.
pub fn convert(array: &ArrayRef, wanted: &ArrowType, leaves: &mut Leaves<'_>) -> Result<ArrayRef> {
    let nulls = array.nulls().cloned();
    match (array.data_type(), wanted) {
        (ArrowType::List(_), ArrowType::List(item)) => {
            let lists = array.as_list::<i32>();
            let items = convert(lists.values(), item.data_type(), leaves)?;
            let lists = ListArray::try_new(item.clone(), lists.offsets().clone(), items, nulls);
            Ok(Arc::new(lists.map_err(failure)?))
        }
        (ArrowType::Map(..), ArrowType::Map(field, is_sorted)) => {
            let maps = array.as_map();
            let entries = convert_struct(maps.entries(), members_of(field), leaves)?;
            let offsets = maps.offsets().clone();
            let maps = MapArray::try_new(field.clone(), offsets, entries, nulls, *is_sorted);
            Ok(Arc::new(maps.map_err(failure)?))
        }
        (ArrowType::Struct(_), ArrowType::Struct(members)) => Ok(Arc::new(convert_struct(
            array.as_struct(),
            members,
            leaves,
        )?)),
        (_, _) => match (leaves.next(), array.as_fixed_size_binary_opt(), wanted) {
            (Some(leaf), Some(raw), ArrowType::Timestamp(unit, _)) => {
                let resolution = match unit {
                    TimeUnit::Nanosecond => Resolution::Nanos,
                    _ => Resolution::Micros,
                };
                let leaf = LeafType::new(leaf, DataType::LocalDateTime(resolution));
                arrow_cast::cast(&decode_timestamps(raw, &leaf)?, wanted).map_err(failure)
            }
            (_, Some(raw), ArrowType::Interval(_)) => {
                let intervals = raw
                    .iter()
                    .map(|bytes| bytes.map(interval_to_arrow).transpose());
                Ok(Arc::new(
                    intervals.collect::<Result<IntervalMonthDayNanoArray>>()?,
                ))
            }
            _ => Ok(array.clone()),
        },
    }
}

fn convert_struct(
    array: &StructArray,
    members: &[FieldRef],
    leaves: &mut Leaves<'_>,
) -> Result<StructArray> {
    let mut columns = Vec::new();
    for (column, member) in array.columns().iter().zip(members) {
        columns.push(convert(column, member.data_type(), leaves)?);
    }
    StructArray::try_new(members.into(), columns, array.nulls().cloned()).map_err(failure)
}

fn decode_timestamps(raw: &FixedSizeBinaryArray, leaf: &LeafType) -> Result<Int64Array> {
    let decode = |bytes| match leaf.decode(bytes) {
        Some(Cell::Int(ticks)) => Ok(ticks as i64),
        _ => Err(Mismatch::NestedTimestamp(leaf.data_type).error()),
    };
    raw.iter()
        .map(|bytes| bytes.map(decode).transpose())
        .collect()
}
