//! A file's schema as columns of ours: each field at the top, and then each field inside structs by
//! its path.

use std::{collections::HashMap, ops::Range};

use parquet::{
    arrow::{
        ARROW_SCHEMA_META_KEY, ProjectionMask, parquet_to_arrow_schema,
        parquet_to_arrow_schema_by_columns,
    },
    basic::{ConvertedType, LogicalType, Repetition, TimeUnit, Type as Physical},
    file::metadata::FileMetaData,
    schema::types::{ColumnDescriptor, Type},
};
use tamis_core::{
    Result,
    schema::{Field, carrying},
    types::{DataType, Family, MAX_PRECISION, RESOLUTIONS, Resolution, traits},
};
use tamis_parser::csv::distinct_names;

use super::{UNITS_KEY, damaged, guarded};

/// Deeper schemas are refused, so that no recursion over one can overflow the stack.
const MAX_DEPTH: usize = 64;

#[derive(Clone, Debug)]
pub enum Access {
    Leaf(usize),
    /// The leaves below it, and the structs above it.
    Nested(Range<usize>, usize),
}

pub struct Columns {
    pub all: Vec<(Field, Access)>,
    /// How many are at the top.
    pub visible: usize,
}

pub fn columns(metadata: &FileMetaData) -> Result<Columns> {
    let schema = metadata.schema_descr();
    if schema
        .columns()
        .iter()
        .any(|leaf| leaf.path().parts().len() > MAX_DEPTH)
    {
        return Err(damaged(format_args!(
            "the schema exceeds the limit of {MAX_DEPTH} levels"
        )));
    }
    let value = |key: &str| {
        metadata
            .key_value_metadata()?
            .iter()
            .find(|pair| pair.key == key)?
            .value
            .as_deref()
    };
    let mut units: HashMap<String, String> = value(UNITS_KEY)
        .and_then(|json| serde_json::from_str(json).ok())
        .unwrap_or_default();
    // Parquet has no durations. Arrow's writers store them as integers, and say so only in a schema
    // of their own.
    let arrow = value(ARROW_SCHEMA_META_KEY).and_then(|_| {
        guarded(|| parquet_to_arrow_schema(schema, metadata.key_value_metadata())).ok()
    });
    for field in arrow.iter().flat_map(|arrow| arrow.fields()) {
        if let arrow_schema::DataType::Duration(tick) = field.data_type() {
            units.insert(field.name().clone(), RESOLUTIONS[*tick as usize].1.into());
        }
    }
    // Spark counts in microseconds, and so may write years that nanoseconds cannot hold.
    let is_spark = [
        "org.apache.spark.version",
        "org.apache.spark.sql.parquet.row.metadata",
    ]
    .iter()
    .any(|key| value(key).is_some());
    let tops = schema.root_schema().get_fields();
    let names: Vec<String> = tops.iter().map(|top| top.name().into()).collect();
    let is_distinct = names
        .iter()
        .filter(|name| !name.is_empty())
        .collect::<std::collections::HashSet<_>>()
        .len()
        == names.len();
    let mut pending = children(
        tops,
        if is_distinct {
            names
        } else {
            distinct_names(&names)
        },
        0,
        0,
        false,
    );
    let (visible, mut all, mut taken) =
        (pending.len(), Vec::new(), std::collections::HashSet::new());
    while let Some(Node {
        own,
        name,
        leaves,
        depth,
        nullable,
    }) = pending.pop_front()
    {
        let info = own.get_basic_info();
        let is_repeated = info.has_repetition() && info.repetition() == Repetition::REPEATED;
        if own.is_group()
            && !is_repeated
            && info.converted_type() == ConvertedType::NONE
            && !matches!(
                info.logical_type_ref(),
                Some(LogicalType::List | LogicalType::Map)
            )
        {
            let names = own
                .get_fields()
                .iter()
                .map(|child| format!("{name}.{}", child.name()))
                .collect();
            pending.extend(children(
                own.get_fields(),
                names,
                leaves.start,
                depth + 1,
                nullable,
            ));
        }
        // A column whose own name holds a dot came first, and wins over a path.
        if !taken.insert(name.clone()) {
            continue;
        }
        all.push(if own.is_primitive() && !is_repeated {
            let data_type = leaf_type(&schema.column(leaves.start), is_spark);
            let unit = units
                .get(&name)
                .filter(|_| traits(data_type).family == Family::Number)
                .map(|unit| unit.parse())
                .transpose();
            (
                Field::new(&name, data_type)
                    .with_nullable(nullable)
                    .with_unit(unit.map_err(damaged)?),
                Access::Leaf(leaves.start),
            )
        } else {
            let arrow = guarded(|| {
                parquet_to_arrow_schema_by_columns(
                    schema,
                    ProjectionMask::leaves(schema, leaves.clone()),
                    None,
                )
            })?;
            let inner = (0..depth).try_fold(arrow.fields(), |fields, _| {
                if let arrow_schema::DataType::Struct(inner) = fields.first()?.data_type() {
                    Some(inner)
                } else {
                    None
                }
            });
            let arrow = inner
                .and_then(|fields| fields.first())
                .ok_or_else(|| damaged(format_args!("the type of {name:?} cannot be read")))?;
            (
                carrying(
                    Field::new(&name, DataType::Nested).with_nullable(nullable),
                    arrow.data_type().clone(),
                ),
                Access::Nested(leaves, depth),
            )
        });
    }
    Ok(Columns { all, visible })
}

struct Node<'a> {
    own: &'a Type,
    name: String,
    leaves: Range<usize>,
    depth: usize,
    nullable: bool,
}

fn children(
    types: &[std::sync::Arc<Type>],
    names: Vec<String>,
    mut first_leaf: usize,
    depth: usize,
    nullable: bool,
) -> std::collections::VecDeque<Node<'_>> {
    let nodes = types.iter().zip(names).map(|(own, name)| {
        let leaves = first_leaf..first_leaf + count_leaves(own, MAX_DEPTH);
        first_leaf = leaves.end;
        Node {
            own,
            name,
            leaves,
            depth,
            nullable: nullable || own.is_optional(),
        }
    });
    nodes.filter(|node| !node.leaves.is_empty()).collect()
}

fn count_leaves(own: &Type, levels: usize) -> usize {
    match levels.checked_sub(1) {
        _ if own.is_primitive() => 1,
        Some(levels) => own
            .get_fields()
            .iter()
            .map(|child| count_leaves(child, levels))
            .sum(),
        None => 0,
    }
}

/// A logical type that is unknown, or does not suit the physical one, reads as the physical one.
fn leaf_type(leaf: &ColumnDescriptor, is_spark: bool) -> DataType {
    use ConvertedType as C;
    use DataType::*;
    use Physical as P;
    let tick = |unit: &TimeUnit| match unit {
        TimeUnit::MILLIS => Resolution::Millis,
        TimeUnit::MICROS => Resolution::Micros,
        TimeUnit::NANOS => Resolution::Nanos,
    };
    let (precision, scale, length) = (leaf.type_precision(), leaf.type_scale(), leaf.type_length());
    match (
        leaf.physical_type(),
        leaf.logical_type_ref(),
        leaf.converted_type(),
    ) {
        (P::BOOLEAN, ..) => Bool,
        (P::FLOAT, ..) => Float32,
        (P::DOUBLE, ..) => Float64,
        (P::INT96, ..) => LocalDateTime(if is_spark {
            Resolution::Micros
        } else {
            Resolution::Nanos
        }),
        (_, _, C::DECIMAL)
            if (1..=MAX_PRECISION.into()).contains(&precision)
                && (0..=precision).contains(&scale) =>
        {
            Decimal(precision as u8, scale as u8)
        }
        (P::INT32 | P::INT64, Some(LogicalType::Time(time)), _) => Time(tick(&time.unit)),
        (P::INT64, Some(LogicalType::Timestamp(time)), _) if time.is_adjusted_to_u_t_c => {
            DateTime(tick(&time.unit))
        }
        (P::INT64, Some(LogicalType::Timestamp(time)), _) => LocalDateTime(tick(&time.unit)),
        (P::INT32, _, C::TIME_MILLIS) => Time(Resolution::Millis),
        (P::INT64, _, C::TIME_MICROS) => Time(Resolution::Micros),
        (P::INT64, _, C::TIMESTAMP_MILLIS) => DateTime(Resolution::Millis),
        (P::INT64, _, C::TIMESTAMP_MICROS) => DateTime(Resolution::Micros),
        (P::INT32, _, C::DATE) => Date,
        (P::INT32, _, C::INT_8) => Int8,
        (P::INT32, _, C::INT_16) => Int16,
        (P::INT32, _, C::UINT_8) => UInt8,
        (P::INT32, _, C::UINT_16) => UInt16,
        (P::INT32, _, C::UINT_32) => UInt32,
        (P::INT32, ..) => Int32,
        (P::INT64, _, C::UINT_64) => UInt64,
        (P::INT64, ..) => Int64,
        (P::BYTE_ARRAY, _, C::UTF8 | C::ENUM | C::JSON) => String,
        (P::FIXED_LEN_BYTE_ARRAY, Some(LogicalType::Uuid), _) if length == 16 => Uuid,
        (P::FIXED_LEN_BYTE_ARRAY, Some(LogicalType::Float16), _) if length == 2 => Float16,
        (P::FIXED_LEN_BYTE_ARRAY, _, C::INTERVAL) if length == 12 => Interval,
        _ => Binary,
    }
}
