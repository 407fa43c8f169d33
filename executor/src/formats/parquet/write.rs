//! Writes the rows of a run as a Parquet file, with statistics, null counts, a page index and
//! units.
//!
//! Each block of rows becomes an Arrow record batch for the crate's writer. That writer holds a
//! whole row group in memory and knows nothing of the budget, so **its memory is estimated and
//! charged before each block**, and a row group is ended early when it outgrows its share.

use std::{collections::BTreeMap, io::Write, mem, sync::Arc};

use arrow_schema::{DataType as ArrowType, Field as ArrowField, Schema as ArrowSchema, TimeUnit};
use parquet::{
    arrow::{ArrowSchemaConverter, ArrowWriter, arrow_writer::ArrowWriterOptions},
    basic::{Compression, ConvertedType, LogicalType, Type as ParquetType},
    errors::Result as ParquetResult,
    file::{metadata::KeyValue, properties::WriterProperties},
    schema::types::{SchemaDescriptor, Type, TypePtr},
};
use tamis_core::{
    Result,
    budget::Charge,
    schema::{Field, Schema},
    types::DataType,
};

use super::{
    columns::UNITS_KEY,
    error::Unwritable,
    logical_types::{INTERVAL_BYTES, UUID_BYTES},
};
use crate::{
    exec::{gather::GatherSpec, run::Run},
    formats::{
        arrow::{record_batch, schema_to_arrow},
        format::{BlockWriter, OutputFormat},
    },
    runtime::{context::Context, memory::Share},
    storage::Block,
};

/// A row group is what a reader skips or gives to a thread, so it stays this small under any
/// budget.
const MAX_ROW_GROUP_ROWS: usize = 1 << 18;
const MAX_ROW_GROUP_BYTES: usize = 128 << 20;

/// Pages are sized so that a row group has room for about this many of each column.
const PAGES_PER_CHUNK: usize = 4;

/// A smaller page would spend too much on its header. The maximum is the size that readers expect.
const MIN_PAGE_BYTES: usize = 4 << 10;
const MAX_PAGE_BYTES: usize = 1 << 20;

/// What the writer needs for the tables of each leaf, and does not report.
const ENCODER_BYTES_PER_LEAF: usize = 96 << 10;

/// What the writer keeps for the footer about each finished column chunk, and does not report.
const FOOTER_BYTES_PER_CHUNK: usize = 2 << 10;

/// A page is held twice while it is compressed.
const PAGE_COPIES: usize = 2;

/// A finished row group is held twice, in the writer and in its output, and the output grows in
/// steps.
const ROW_GROUP_COPIES: usize = 3;

/// The room that a block needs, in multiples of its size, while it is converted and encoded.
const BLOCK_COPIES: usize = 6;

/// Parquet, in the list of output formats.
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
        let mut writer = self.block_writer(&run.binding.output, run.context)?;
        run.gather(&GatherSpec::values(run.binding), |block| {
            writer.write(block, out)?;
            Ok(true)
        })?;
        writer.finish(out)
    }

    fn block_writer(
        &self,
        schema: &Schema,
        context: &Arc<Context>,
    ) -> Result<Box<dyn BlockWriter>> {
        let arrow = Arc::new(storable_arrow_schema(schema));
        let max_group_bytes = Share::OUTPUT_GROUP
            .of(&context.budget)
            .min(MAX_ROW_GROUP_BYTES);
        let page_bytes = (max_group_bytes / PAGES_PER_CHUNK / schema.fields().len())
            .clamp(MIN_PAGE_BYTES, MAX_PAGE_BYTES);
        Ok(Box::new(FileWriter {
            writer: new_writer(schema, &arrow, page_bytes).map_err(Unwritable)?,
            schema: schema.clone(),
            arrow,
            max_group_bytes,
            page_bytes,
            charge: context.budget.open(),
        }))
    }
}

/// The crate's writer. It writes to a vector, which is emptied into the real output after each
/// block.
type BufferedWriter = ArrowWriter<Vec<u8>>;

struct FileWriter {
    writer: BufferedWriter,
    schema: Schema,
    arrow: Arc<ArrowSchema>,
    max_group_bytes: usize,
    page_bytes: usize,
    charge: Charge,
}

impl BlockWriter for FileWriter {
    fn write(&mut self, block: Block, out: &mut dyn Write) -> Result<()> {
        let writer = &mut self.writer;
        let leaf_count = self.arrow.flattened_fields().len();
        let writer_bytes = estimate_writer_bytes(writer, leaf_count, self.page_bytes);
        self.charge
            .resize(writer_bytes + BLOCK_COPIES * block.bytes())?;
        writer
            .write(&record_batch(&block, &self.schema, &self.arrow)?)
            .map_err(Unwritable)?;
        if writer.memory_size() > self.max_group_bytes {
            writer.flush().map_err(Unwritable)?;
        }
        Ok(out.write_all(&mem::take(writer.inner_mut()))?)
    }

    fn finish(self: Box<Self>, out: &mut dyn Write) -> Result<()> {
        Ok(out.write_all(&self.writer.into_inner().map_err(Unwritable)?)?)
    }
}

/// The writer reports the row group that it holds, but not what it needs for its tables, for
/// compressing and for its footer.
fn estimate_writer_bytes(writer: &BufferedWriter, leaf_count: usize, page_bytes: usize) -> usize {
    let footer_bytes_per_leaf = FOOTER_BYTES_PER_CHUNK * writer.flushed_row_groups().len();
    leaf_count * (ENCODER_BYTES_PER_LEAF + footer_bytes_per_leaf)
        + PAGE_COPIES * page_bytes
        + ROW_GROUP_COPIES * writer.memory_size()
}

fn new_writer(
    schema: &Schema,
    arrow: &Arc<ArrowSchema>,
    page_bytes: usize,
) -> ParquetResult<BufferedWriter> {
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_max_row_group_row_count(Some(MAX_ROW_GROUP_ROWS))
        .set_data_page_size_limit(page_bytes)
        .set_dictionary_page_size_limit(page_bytes)
        .set_key_value_metadata(units_metadata(schema))
        .build();
    let options = ArrowWriterOptions::new()
        .with_properties(properties)
        .with_skip_arrow_metadata(true)
        .with_parquet_schema(parquet_schema(schema, arrow)?);
    ArrowWriter::try_new_with_options(Vec::new(), arrow.clone(), options)
}

/// The key-value metadata that records the units, if any column has one.
fn units_metadata(schema: &Schema) -> Option<Vec<KeyValue>> {
    let units: BTreeMap<&str, String> = schema
        .fields()
        .iter()
        .filter_map(|field| Some((field.name(), field.unit()?.to_string())))
        .collect();
    if units.is_empty() {
        return None;
    }
    let json = serde_json::json!(units).to_string();
    Some(vec![KeyValue::new(UNITS_KEY.into(), json)])
}

/// The Arrow schema of the rows, with only types that Parquet can store.
fn storable_arrow_schema(schema: &Schema) -> ArrowSchema {
    let mut fields = Vec::with_capacity(schema.fields().len());
    for field in schema_to_arrow(schema).fields() {
        let data_type = storable_arrow_type(field.data_type());
        fields.push(ArrowField::clone(field).with_data_type(data_type));
    }
    ArrowSchema::new(fields)
}

/// Parquet has no times in seconds, and Arrow has no interval like Parquet's.
fn storable_arrow_type(data_type: &ArrowType) -> ArrowType {
    match data_type {
        ArrowType::Time32(_) => ArrowType::Time32(TimeUnit::Millisecond),
        ArrowType::Timestamp(TimeUnit::Second, zone) => {
            ArrowType::Timestamp(TimeUnit::Millisecond, zone.clone())
        }
        ArrowType::Interval(_) => ArrowType::FixedSizeBinary(INTERVAL_BYTES),
        other => other.clone(),
    }
}

/// The schema that the crate derives from `arrow`, with the annotations that it cannot derive.
fn parquet_schema(schema: &Schema, arrow: &ArrowSchema) -> ParquetResult<SchemaDescriptor> {
    let derived = ArrowSchemaConverter::new().convert(arrow)?;
    let elements = derived.root_schema().get_fields().iter();
    let annotated = elements
        .zip(schema.fields())
        .map(|(element, field)| annotate(element, field))
        .collect::<ParquetResult<_>>()?;
    let root = Type::group_type_builder("schema").with_fields(annotated);
    Ok(SchemaDescriptor::new(Arc::new(root.build()?)))
}

/// Marks a UUID or an interval, which the Arrow schema shows only as bytes.
fn annotate(element: &TypePtr, field: &Field) -> ParquetResult<TypePtr> {
    let bytes = Type::primitive_type_builder(field.name(), ParquetType::FIXED_LEN_BYTE_ARRAY)
        .with_repetition(element.get_basic_info().repetition());
    let annotated = match field.data_type() {
        DataType::Uuid => bytes
            .with_length(UUID_BYTES)
            .with_logical_type(Some(LogicalType::Uuid)),
        DataType::Interval => bytes
            .with_length(INTERVAL_BYTES)
            .with_converted_type(ConvertedType::INTERVAL),
        _ => return Ok(element.clone()),
    };
    Ok(Arc::new(annotated.build()?))
}
