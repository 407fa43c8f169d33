//! Kept rows as a Parquet file, with statistics, null counts, a page index and units.

use crate::{formats::format::OutputFormat, runtime::memory::Share};
use std::{collections::BTreeMap, io::Write, sync::Arc};

use arrow_schema::{DataType as Arrow, Schema as ArrowSchema, TimeUnit};
use parquet::{
    arrow::{ArrowSchemaConverter, ArrowWriter, arrow_writer::ArrowWriterOptions},
    basic::{Compression, ConvertedType, LogicalType, Type as Physical},
    file::{metadata::KeyValue, properties::WriterProperties},
    schema::types::{SchemaDescriptor, Type},
};
use tamis_core::{Result, error::usage, schema::Schema, types::DataType};

use super::UNITS_KEY;
use crate::{
    exec::{gather::Gathering, run::Run},
    formats::arrow::{record_batch, schema_to_arrow},
};

const GROUP_ROWS: usize = 1 << 18;

/// Parquet, in the list of formats.
pub struct ParquetOutput;

impl OutputFormat for ParquetOutput {
    fn title(&self) -> &'static str {
        "Parquet"
    }

    fn extension(&self) -> &'static str {
        "parquet"
    }

    fn is_columnar(&self) -> bool {
        true
    }

    fn write(&self, run: &mut Run<'_>, out: &mut dyn Write) -> Result<()> {
        write(run, out)
    }
}

fn write(run: &mut Run<'_>, out: &mut dyn Write) -> Result<()> {
    let (schema, budget) = (&run.binding.output, &run.context.budget);
    let failure = |error| {
        usage(format_args!(
            "these rows cannot be written as Parquet: {error}"
        ))
    };
    let arrow = Arc::new(arrow_schema(schema));
    let units: BTreeMap<&str, String> = schema
        .fields()
        .iter()
        .filter_map(|field| Some((field.name(), field.unit()?.to_string())))
        .collect();
    let units = (!units.is_empty()).then(|| {
        vec![KeyValue::new(
            UNITS_KEY.into(),
            serde_json::json!(units).to_string(),
        )]
    });
    // A row group is held until it is whole, and is then held twice.
    let group_bytes = Share::OUTPUT_GROUP.of(budget).min(128 << 20);
    let page_bytes = (group_bytes / 4 / schema.fields().len()).clamp(4 << 10, 1 << 20);
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_max_row_group_row_count(Some(GROUP_ROWS))
        .set_data_page_size_limit(page_bytes)
        .set_dictionary_page_size_limit(page_bytes)
        .set_key_value_metadata(units);
    let options = ArrowWriterOptions::new()
        .with_properties(properties.build())
        .with_skip_arrow_metadata(true);
    let options = options.with_parquet_schema(parquet_schema(schema, &arrow).map_err(failure)?);
    let mut writer =
        ArrowWriter::try_new_with_options(Vec::new(), arrow.clone(), options).map_err(failure)?;
    let (leaves, mut charge) = (arrow.flattened_fields().len(), budget.open());
    run.gather(&Gathering::values(run.binding), |block| {
        // The writer says what it holds, but not what it needs for its tables, for compressing and
        // for its footer.
        let own =
            leaves * ((96 << 10) + (2 << 10) * writer.flushed_row_groups().len()) + 2 * page_bytes;
        charge.resize(own + 3 * writer.memory_size() + 6 * block.bytes())?;
        writer
            .write(&record_batch(&block, schema, &arrow)?)
            .map_err(failure)?;
        if writer.memory_size() > group_bytes {
            writer.flush().map_err(failure)?;
        }
        out.write_all(&std::mem::take(writer.inner_mut()))?;
        Ok(true)
    })?;
    out.write_all(&writer.into_inner().map_err(failure)?)?;
    Ok(out.flush()?)
}

/// Parquet has no seconds, and Arrow has no interval like Parquet's.
fn arrow_schema(schema: &Schema) -> ArrowSchema {
    let field = |field: &arrow_schema::FieldRef| {
        let data_type = match field.data_type() {
            Arrow::Time32(_) => Arrow::Time32(TimeUnit::Millisecond),
            Arrow::Timestamp(TimeUnit::Second, zone) => {
                Arrow::Timestamp(TimeUnit::Millisecond, zone.clone())
            }
            Arrow::Interval(_) => Arrow::FixedSizeBinary(12),
            other => other.clone(),
        };
        field.as_ref().clone().with_data_type(data_type)
    };
    ArrowSchema::new(
        schema_to_arrow(schema)
            .fields()
            .iter()
            .map(field)
            .collect::<Vec<_>>(),
    )
}

/// The usual schema, with the annotations for UUIDs and intervals.
fn parquet_schema(
    schema: &Schema,
    arrow: &ArrowSchema,
) -> parquet::errors::Result<SchemaDescriptor> {
    let usual = ArrowSchemaConverter::new().convert(arrow)?;
    let fields = usual
        .root_schema()
        .get_fields()
        .iter()
        .zip(schema.fields())
        .map(|(usual, field)| {
            let bytes = Type::primitive_type_builder(field.name(), Physical::FIXED_LEN_BYTE_ARRAY)
                .with_repetition(usual.get_basic_info().repetition());
            match field.data_type() {
                DataType::Uuid => bytes
                    .with_length(16)
                    .with_logical_type(Some(LogicalType::Uuid))
                    .build()
                    .map(Arc::new),
                DataType::Interval => bytes
                    .with_length(12)
                    .with_converted_type(ConvertedType::INTERVAL)
                    .build()
                    .map(Arc::new),
                _ => Ok(usual.clone()),
            }
        });
    Ok(SchemaDescriptor::new(Arc::new(
        Type::group_type_builder("schema")
            .with_fields(fields.collect::<parquet::errors::Result<_>>()?)
            .build()?,
    )))
}
