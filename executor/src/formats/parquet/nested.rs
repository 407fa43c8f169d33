//! Reads a list, a map or a struct.
//!
//! The crate's Arrow reader assembles the values from their repetition and definition levels. Each
//! value is then rewritten as one byte array, and each record batch becomes a [`DataPage`], so that
//! a cursor treats the column like any other. The pages come through `chunk`, and are counted and
//! charged like all others. **The Arrow reader's own memory cannot be measured**, so it is
//! estimated from the metadata and charged beforehand.

use std::ops::Range;

use arrow_array::{Array, ArrayRef, cast::AsArray};
use arrow_buffer::NullBuffer;
use parquet::{
    arrow::{
        ProjectionMask,
        arrow_reader::{ParquetRecordBatchReader, RowGroups},
        parquet_to_arrow_field_levels,
    },
    column::page::{PageIterator, PageReader},
    file::metadata::{ParquetMetaData, RowGroupMetaData},
};
use tamis_core::{
    Result, bits,
    budget::{Budget, Buffer, Charge},
};

use super::{
    chunk::ChunkPages,
    error::{Damage, guarded, to_parquet_error},
    file::FileReader,
    page::{DataPage, NextPage, PageValues, Presence},
    values::DecodedValues,
};
use crate::formats::arrow::nested_to_bytes;

/// The copies of a value's bytes that may be held while it is assembled and rewritten.
const COPIES_OF_BYTES: u64 = 3;

/// What one value of a leaf may take beyond those copies.
const OVERHEAD_PER_VALUE: u64 = 160;

/// The most rows that are assembled at a time, however small they are.
const MAX_BATCH_ROWS: usize = 1024;

/// Reads one nested column of one row group.
pub struct NestedReader {
    batches: ParquetRecordBatchReader,
    /// The number of structs above the column.
    depth: usize,
    _charge: Charge,
}

impl NestedReader {
    /// Opens the column that has these leaves and is inside `depth` structs. It assembles as many
    /// rows at a time as are expected to fit in `max_bytes`, and at least one.
    pub fn open(
        reader: &FileReader,
        group_index: usize,
        leaves: Range<usize>,
        depth: usize,
        max_bytes: usize,
    ) -> Result<Self> {
        let group = SingleRowGroup {
            reader,
            index: group_index,
        };
        let row_bytes = estimate_row_bytes(group.row_group(), leaves.clone());
        let batch_rows = (max_bytes / row_bytes).clamp(1, MAX_BATCH_ROWS);
        let charge = reader.budget.charge(batch_rows.saturating_mul(row_bytes))?;
        let schema = reader.file.metadata.file_metadata().schema_descr();
        let levels = guarded(|| {
            parquet_to_arrow_field_levels(schema, ProjectionMask::leaves(schema, leaves), None)
        })?;
        let batches = guarded(|| {
            ParquetRecordBatchReader::try_new_with_row_groups(&levels, &group, batch_rows, None)
        })?;
        Ok(Self {
            batches,
            depth,
            _charge: charge,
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
        let batch = match guarded(|| Ok(self.batches.next().transpose()?))? {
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
        let (offsets, bytes, own_validity) = nested_to_bytes(array)?.into_parts();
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

/// The memory that an average row of these leaves needs. It is at least one byte.
fn estimate_row_bytes(group: &RowGroupMetaData, leaves: Range<usize>) -> usize {
    let mut total = 0u64;
    for chunk in &group.columns()[leaves] {
        let overhead = (chunk.num_values() as u64).saturating_mul(OVERHEAD_PER_VALUE);
        let copies = (chunk.uncompressed_size().max(0) as u64).saturating_mul(COPIES_OF_BYTES);
        total = total.saturating_add(overhead).saturating_add(copies);
    }
    let average = total / group.num_rows().max(1) as u64;
    usize::try_from(average).unwrap_or(usize::MAX).max(1)
}

/// Shows one row group to the Arrow reader as if it were the whole file.
struct SingleRowGroup<'a> {
    reader: &'a FileReader,
    index: usize,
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
        let chunk =
            ChunkPages::open(self.reader, metadata, self.num_rows()).map_err(to_parquet_error)?;
        Ok(Box::new(SingleChunk(Some(Box::new(chunk.pages)))))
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
