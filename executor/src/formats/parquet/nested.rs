//! Lists, maps and structs, assembled by the crate's Arrow reader from pages that are counted like
//! all others.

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
    errors::ParquetError,
    file::metadata::{ParquetMetaData, RowGroupMetaData},
};
use tamis_core::{
    Result, bits,
    budget::{Budget, Buffer, Charge},
};

use super::{
    chunk,
    file::Reads,
    guarded,
    page::{Page, Presence, Values},
    values::Lanes,
};

pub struct NestedReader {
    reader: ParquetRecordBatchReader,
    /// The structs above the column.
    depth: usize,
    _charge: Charge,
}

/// What one value of a leaf may take while it is assembled and rewritten, beyond three copies of
/// its bytes.
const VALUE_BYTES: u64 = 160;

impl NestedReader {
    pub fn new(
        reads: &Reads,
        group: usize,
        leaves: Range<usize>,
        depth: usize,
        share: usize,
    ) -> Result<Self> {
        let (metadata, own) = (&reads.file.metadata, OneGroup { reads, group });
        let chunks = metadata.row_group(group).columns()[leaves.clone()].iter();
        let bytes = chunks.fold(0u64, |sum, chunk| {
            sum.saturating_add((chunk.num_values() as u64).saturating_mul(VALUE_BYTES))
                .saturating_add((chunk.uncompressed_size().max(0) as u64).saturating_mul(3))
        });
        let row_bytes = usize::try_from(bytes / own.num_rows().max(1) as u64)
            .unwrap_or(usize::MAX)
            .max(1);
        let rows = (share / row_bytes).clamp(1, 1024);
        let (charge, schema) = (
            reads.budget.charge(rows.saturating_mul(row_bytes))?,
            metadata.file_metadata().schema_descr(),
        );
        let levels = guarded(|| {
            parquet_to_arrow_field_levels(schema, ProjectionMask::leaves(schema, leaves), None)
        })?;
        Ok(Self {
            reader: guarded(|| {
                ParquetRecordBatchReader::try_new_with_row_groups(&levels, &own, rows, None)
            })?,
            depth,
            _charge: charge,
        })
    }

    /// The number of the next rows, which start at `first`; and those rows, unless all lie before
    /// `wanted`.
    pub fn next_page(
        &mut self,
        first: usize,
        wanted: usize,
        budget: &Budget,
    ) -> Result<Option<(usize, Option<Page>)>> {
        let Some(batch) =
            guarded(|| Ok(self.reader.next().transpose()?))?.filter(|batch| batch.num_rows() > 0)
        else {
            return Ok(None);
        };
        let rows = first..first + batch.num_rows();
        if rows.end <= wanted {
            return Ok(Some((rows.len(), None)));
        }
        let (mut array, mut nulls): (&ArrayRef, _) = (batch.column(0), None);
        for _ in 0..self.depth {
            nulls = NullBuffer::union(nulls.as_ref(), array.nulls());
            array = array
                .as_struct_opt()
                .and_then(|inner| inner.columns().first())
                .unwrap_or(array);
        }
        let (offsets, text, own_nulls) =
            crate::formats::arrow::nested_to_bytes(array)?.into_parts();
        let mut present = Buffer::filled(budget, bits::words_for(rows.len()), 0)?;
        let nulls = NullBuffer::union(nulls.as_ref(), own_nulls.as_ref());
        (0..rows.len()).for_each(|row| {
            bits::set(
                &mut present,
                row,
                nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)),
            )
        });
        let spans = bits::rows(&present).map(|row| [offsets[row], offsets[row + 1]]);
        let values = Values::Own(Lanes::of_spans(
            spans,
            bits::count(&present),
            text.into(),
            budget,
        )?);
        Ok(Some((
            rows.len(),
            Some(Page {
                rows,
                presence: Some(Presence::new(present)?),
                values,
            }),
        )))
    }
}

struct OneGroup<'a> {
    reads: &'a Reads,
    group: usize,
}

struct OneChunk(Option<Box<dyn PageReader>>);

impl Iterator for OneChunk {
    type Item = parquet::errors::Result<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for OneChunk {}

impl RowGroups for OneGroup<'_> {
    fn num_rows(&self) -> usize {
        self.metadata().row_group(self.group).num_rows() as usize
    }

    fn column_chunks(&self, leaf: usize) -> parquet::errors::Result<Box<dyn PageIterator>> {
        let opened = chunk::open(
            self.reads,
            self.metadata().row_group(self.group).column(leaf),
            self.num_rows(),
        );
        Ok(Box::new(OneChunk(Some(Box::new(
            opened
                .map_err(|error| ParquetError::External(Box::new(error)))?
                .1,
        )))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.metadata().row_group(self.group)))
    }

    fn metadata(&self) -> &ParquetMetaData {
        &self.reads.file.metadata
    }
}
