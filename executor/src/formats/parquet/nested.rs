//! Reads a list, a map or a struct.
//!
//! The crate's Arrow reader assembles the values from their repetition and definition levels. Each
//! value is then rewritten as one byte array, and each record batch becomes a [`DataPage`], so that
//! a cursor treats the column like any other. **The pages come through `nested_pages`**, which
//! charges the budget for the Arrow reader.

use std::ops::Range;

use arrow_array::{Array, ArrayRef, cast::AsArray};
use arrow_buffer::NullBuffer;
use arrow_schema::{DataType as ArrowType, TimeUnit};
use parquet::{
    arrow::{
        ProjectionMask,
        arrow_reader::{ParquetRecordBatchReader, RowGroups},
        parquet_to_arrow_field_levels,
    },
    basic::Type as ParquetType,
    column::{
        page::{PageIterator, PageReader},
        reader::ColumnReaderImpl,
    },
    data_type::Int96Type,
    file::metadata::{ParquetMetaData, RowGroupMetaData},
    schema::types::{ColumnDescPtr, SchemaDescriptor},
};
use tamis_core::{
    Result, bits,
    budget::{Budget, Buffer},
    schema::{Field, carried},
    sync::lock,
};

use super::{
    error::{Damage, guarded},
    file::FileReader,
    nested_pages::{Failure, NestedPages, assembly_bytes},
    nested_types::{convert, with_raw_leaves},
    page::{DataPage, NextPage, PageValues, Presence},
    values::DecodedValues,
};
use crate::formats::arrow::{failure, nested_to_bytes};

/// The rows in which to look for timestamps that need nanoseconds.
const SAMPLED_ROWS: usize = 1024;

/// The most rows that are assembled at a time, however small they are.
const MAX_BATCH_ROWS: usize = 1024;

/// The copies of a value's bytes that rewriting holds: its JSON text and its row format, apart and
/// then joined. The row format adds padding.
const REWRITTEN_COPIES: u64 = 5;

/// What rewriting holds for each value beyond those copies.
const REWRITING_OVERHEAD: u64 = 40;

/// Reads one nested column of one row group.
pub struct NestedReader {
    batches: ParquetRecordBatchReader,
    /// The number of structs above the column.
    depth: usize,
    /// The type that its values are given.
    arrow_type: ArrowType,
    leaves: Vec<ColumnDescPtr>,
    failure: Failure,
}

impl NestedReader {
    /// Opens the column that has these leaves and is inside `depth` structs. It assembles as many
    /// rows at a time as are expected to fit in `max_bytes`, and at least one.
    pub fn open(
        reader: &FileReader,
        group_index: usize,
        leaves: Range<usize>,
        depth: usize,
        field: &Field,
        max_bytes: usize,
    ) -> Result<Self> {
        let metadata = &reader.file.metadata;
        let row_bytes = estimate_row_bytes(metadata.row_group(group_index), leaves.clone());
        let batch_rows = (max_bytes / row_bytes).clamp(1, MAX_BATCH_ROWS);
        let group = SingleRowGroup {
            reader,
            index: group_index,
            batch_rows,
            failure: Failure::default(),
        };
        let schema = metadata.file_metadata().schema_descr();
        let arrow_type = carried::<ArrowType>(field)
            .ok_or_else(|| Damage::UnreadableType(field.name().into()))?;
        let levels = guarded(|| {
            let raw = SchemaDescriptor::new(with_raw_leaves(&schema.root_schema_ptr())?);
            parquet_to_arrow_field_levels(&raw, ProjectionMask::leaves(&raw, leaves.clone()), None)
        })?;
        let batches = guarded(|| {
            ParquetRecordBatchReader::try_new_with_row_groups(&levels, &group, batch_rows, None)
        })?;
        Ok(Self {
            batches,
            depth,
            arrow_type: arrow_type.clone(),
            leaves: schema.columns()[leaves].to_vec(),
            failure: group.failure,
        })
    }

    /// Assembles the next rows, which start at `first_row`. They are not rewritten if they all lie
    /// before `first_wanted_row`.
    pub fn next_page(
        &mut self,
        first_row: usize,
        first_wanted_row: usize,
        budget: &Budget,
    ) -> Result<NextPage> {
        let batch = guarded(|| Ok(self.batches.next().transpose()?));
        let batch = match batch.map_err(|error| lock(&self.failure).take().unwrap_or(error))? {
            Some(batch) if batch.num_rows() > 0 => batch,
            _ => return Err(Damage::WrongRowCount.into()),
        };
        let row_count = batch.num_rows();
        let rows = first_row..first_row + row_count;
        if rows.end <= first_wanted_row {
            return Ok(NextPage::Skipped { row_count });
        }
        let page = self.rewrite_as_page(batch.column(0), rows, budget)?;
        Ok(NextPage::Decoded(page))
    }

    fn rewrite_as_page(
        &self,
        mut array: &ArrayRef,
        rows: Range<usize>,
        budget: &Budget,
    ) -> Result<DataPage> {
        // A value is missing too if any struct above it is.
        let mut struct_validity = None;
        for _ in 0..self.depth {
            struct_validity = NullBuffer::union(struct_validity.as_ref(), array.nulls());
            array = array
                .as_struct_opt()
                .and_then(|parent| parent.columns().first())
                .unwrap_or(array);
        }
        let (offsets, bytes, own_validity) = {
            let data = array.to_data();
            let array_bytes = data.get_slice_memory_size().map_err(failure)?;
            let needed = rewriting_bytes(count_values(array) as u64, array_bytes as u64);
            let _charge = budget.charge(usize::try_from(needed).unwrap_or(usize::MAX))?;
            let array = convert(array, &self.arrow_type, &mut self.leaves.iter())?;
            nested_to_bytes(&array)?.into_parts()
        };
        let validity = NullBuffer::union(struct_validity.as_ref(), own_validity.as_ref());

        let mut present = Buffer::filled(budget, bits::words_for(rows.len()), 0)?;
        for row in 0..rows.len() {
            let is_present = validity.as_ref().is_none_or(|mask| mask.is_valid(row));
            bits::set(&mut present, row, is_present);
        }
        let spans = bits::rows(&present).map(|row| [offsets[row], offsets[row + 1]]);
        let values = DecodedValues::from_spans(spans, bits::count(&present), bytes.into(), budget)?;
        Ok(DataPage {
            rows,
            presence: Some(Presence::new(present)?),
            values: PageValues::Direct(values),
        })
    }
}

/// The memory for rewriting `count` values that have `bytes` in all. It is given back once they are
/// a page.
fn rewriting_bytes(count: u64, bytes: u64) -> u64 {
    let overhead = count.saturating_mul(REWRITING_OVERHEAD);
    overhead.saturating_add(bytes.saturating_mul(REWRITTEN_COPIES))
}

/// The values of an array, with those at every level below it.
fn count_values(array: &dyn Array) -> usize {
    let below = match array.data_type() {
        ArrowType::List(_) => count_values(array.as_list::<i32>().values()),
        ArrowType::Map(..) => count_values(array.as_map().entries()),
        ArrowType::Struct(_) => {
            let members = array.as_struct().columns().iter();
            members.map(|member| count_values(member)).sum()
        }
        _ => 0,
    };
    array.len() + below
}

/// The unit for the `INT96` timestamps among some leaves, for which the user cannot declare one.
/// Microseconds hold any year, and are chosen unless the first rows have finer digits.
pub fn int96_unit(reader: &FileReader, leaves: Range<usize>) -> TimeUnit {
    let Some(group) = reader.file.metadata.row_groups().first() else {
        return TimeUnit::Microsecond;
    };
    for chunk in &group.columns()[leaves] {
        if chunk.column_type() != ParquetType::INT96 {
            continue;
        }
        let pages = NestedPages::open(reader, chunk, SAMPLED_ROWS, &Failure::default());
        let mut column =
            ColumnReaderImpl::<Int96Type>::new(chunk.column_descr_ptr(), Box::new(pages));
        let mut values = Vec::new();
        // Damage is reported if the column is read.
        let _ = guarded(|| {
            column.read_records(
                SAMPLED_ROWS,
                Some(&mut Vec::new()),
                Some(&mut Vec::new()),
                &mut values,
            )
        });
        // A day is a whole number of microseconds, so only the nanoseconds of the day matter.
        let mut nanos_of_day = values
            .iter()
            .map(|value| u64::from(value.data()[1]) << 32 | u64::from(value.data()[0]));
        if nanos_of_day.any(|nanos| nanos as i64 % 1000 != 0) {
            return TimeUnit::Nanosecond;
        }
    }
    TimeUnit::Microsecond
}

/// The memory that an average row of these leaves needs. It is at least one byte.
fn estimate_row_bytes(group: &RowGroupMetaData, leaves: Range<usize>) -> usize {
    let mut total = 0u64;
    for chunk in &group.columns()[leaves] {
        let unencoded_bytes = chunk.unencoded_byte_array_data_bytes().unwrap_or(0);
        let bytes = chunk.uncompressed_size().max(unencoded_bytes).max(0) as u64;
        let count = chunk.num_values() as u64;
        total = total
            .saturating_add(assembly_bytes(count, bytes))
            .saturating_add(rewriting_bytes(count, bytes));
    }
    let average = total / group.num_rows().max(1) as u64;
    usize::try_from(average).unwrap_or(usize::MAX).max(1)
}

/// Shows one row group to the Arrow reader as if it were the whole file.
struct SingleRowGroup<'a> {
    reader: &'a FileReader,
    index: usize,
    batch_rows: usize,
    failure: Failure,
}

impl SingleRowGroup<'_> {
    fn row_group(&self) -> &RowGroupMetaData {
        self.reader.file.metadata.row_group(self.index)
    }
}

impl RowGroups for SingleRowGroup<'_> {
    fn num_rows(&self) -> usize {
        self.row_group().num_rows() as usize
    }

    fn column_chunks(&self, leaf: usize) -> parquet::errors::Result<Box<dyn PageIterator>> {
        let metadata = self.row_group().column(leaf);
        let pages = NestedPages::open(self.reader, metadata, self.batch_rows, &self.failure);
        Ok(Box::new(SingleChunk(Some(Box::new(pages)))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.row_group()))
    }

    fn metadata(&self) -> &ParquetMetaData {
        &self.reader.file.metadata
    }
}

/// The column chunks of one leaf of a [`SingleRowGroup`], of which there is only one.
struct SingleChunk(Option<Box<dyn PageReader>>);

impl Iterator for SingleChunk {
    type Item = parquet::errors::Result<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for SingleChunk {}
