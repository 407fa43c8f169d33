//! Some rows of a record batch, as the batch that a program and a sink read.
//!
//! A column is imported only when the run asks for it, and then for a whole *slice* of the record
//! batch. That bounds the memory of the arrays that have to be cast, and still shares the fixed cost
//! of a cast among many rows.

use std::{cell::OnceCell, ops::Range, sync::Arc};

use arrow_array::{Array, ArrayRef, RecordBatch, cast::AsArray};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType as ArrowType;
use tamis_core::{
    Error, Result,
    bits::Bits,
    budget::{Buffer, Charge},
    column::Column,
    dictionary::{CodedColumn, Dictionary, DictionaryId},
    error::Report,
    types::DataType,
};
use tamis_vm::machine::ColumnProvider;

use super::{
    borrow::BorrowableArray, columns::ArrowColumns, import::import, types::type_from_arrow,
};
use crate::{
    exec::{batch::Batch, worker::Worker},
    runtime::pool::Flow,
};

/// Some consecutive rows of a record batch.
#[derive(Clone)]
pub struct Slice {
    /// The record batch.
    pub batch: RecordBatch,
    /// Its rows that are in the slice.
    pub rows: Range<usize>,
    /// The rows of the source that come before the slice.
    pub rows_before: u64,
    /// Whether a result may share its arrays. Those of a stream must go back to their owner before
    /// the next batch is asked for.
    pub is_shared: bool,
}

impl Slice {
    /// Hands its rows to a worker, batch by batch. **They must be the only rows of their task**, since
    /// a sink may number them within the slice until the task ends.
    pub fn scan(&self, columns: &ArrowColumns, worker: &mut Worker<'_, '_, '_>) -> Flow {
        let count = columns.source.schema.fields().len();
        let arrays: Vec<_> = (0..2 * count).map(|_| OnceCell::new()).collect();
        let view_buffers: Vec<_> = (0..2 * count).map(|_| OnceCell::new()).collect();
        let mut batch = ArrowBatch {
            columns,
            slice: self,
            imported: Imported {
                arrays: &arrays,
                view_buffers: &view_buffers,
            },
            loaded: vec![None; count],
            coded: (0..count).map(|_| None).collect(),
            copies: worker.context.budget.open(),
            first: 0,
            rows: 0,
        };
        let batch_rows = worker.memory.batch_rows;
        for first in (0..self.rows.len()).step_by(batch_rows) {
            batch.first = first;
            batch.rows = (self.rows.len() - first).min(batch_rows);
            worker.add_batch(&mut batch, None)?;
        }
        Ok(())
    }
}

/// What the columns of a slice borrow from. Each column has a place for its values, and one for the
/// entries of its dictionary.
#[derive(Clone, Copy)]
struct Imported<'a> {
    arrays: &'a [OnceCell<BorrowableArray>],
    view_buffers: &'a [OnceCell<Vec<&'a [u8]>>],
}

impl<'a> Imported<'a> {
    fn lend(self, place: usize, array: ArrayRef) -> Column<'a> {
        let array = self.arrays[place].get_or_init(|| BorrowableArray::new(array));
        array.column(self.view_buffers[place].get_or_init(|| array.view_buffers()))
    }
}

/// A dictionary array, for all the rows of a slice.
struct Codes<'a> {
    codes: Buffer<u32>,
    /// A row is missing if its key is, or the entry that the key refers to.
    nulls: Option<NullBuffer>,
    dictionary: Dictionary<'a>,
}

/// The batches of a slice share its imported columns.
struct ArrowBatch<'a> {
    columns: &'a ArrowColumns,
    slice: &'a Slice,
    imported: Imported<'a>,
    /// Each column that has been imported, with all the rows of the slice.
    loaded: Vec<Option<Column<'a>>>,
    coded: Vec<Option<Codes<'a>>>,
    /// The charge for the arrays that had to be cast.
    copies: Charge,
    /// The first row of the slice that is in this batch.
    first: usize,
    rows: usize,
}

impl ArrowBatch<'_> {
    /// The rows of the slice in one column.
    fn sliced(&self, column: usize) -> Result<ArrayRef> {
        self.columns
            .array(&self.slice.batch, column, &self.slice.rows)
    }

    /// Gives an array a layout that a column can borrow, and charges any copy.
    fn import(&mut self, original: &ArrayRef, column: usize) -> Result<ArrayRef> {
        let imported = import(original).map_err(|error| self.name(error, column))?;
        if !Arc::ptr_eq(&imported, original) {
            let bytes = self.copies.bytes() + imported.get_array_memory_size();
            self.copies.resize(bytes)?;
        }
        Ok(imported)
    }

    fn name(&self, error: Error, column: usize) -> Error {
        let name = self.columns.source.schema.fields()[column].name();
        let mut report = Report::of(error);
        report.column = Some((column + 1, name.into()));
        report.error()
    }
}

/// Whether the entries of a dictionary can be borrowed as they are, and are no Bools.
fn is_plain(entries: &ArrowType) -> bool {
    use ArrowType::{Date64, Decimal32, Decimal64, Decimal256, FixedSizeBinary, Null};
    let needs_cast = matches!(
        entries,
        Date64 | Decimal32(..) | Decimal64(..) | Decimal256(..) | FixedSizeBinary(_) | Null
    );
    let is_encoded = matches!(
        entries,
        ArrowType::Dictionary(..) | ArrowType::RunEndEncoded(..)
    );
    let is_unfit = matches!(
        type_from_arrow(entries),
        DataType::Bool | DataType::Interval | DataType::Nested
    );
    !needs_cast && !is_encoded && !is_unfit
}

impl ColumnProvider for ArrowBatch<'_> {
    fn rows(&self) -> usize {
        self.rows
    }

    fn load(&mut self, column: usize, _: &[u64]) -> Result<()> {
        if self.loaded[column].is_none() {
            let imported = self.import(&self.sliced(column)?, column)?;
            self.loaded[column] = Some(self.imported.lend(2 * column, imported));
        }
        Ok(())
    }

    fn column(&self, column: usize) -> Column<'_> {
        match self.loaded[column] {
            Some(loaded) => loaded.skip(self.first),
            None => Column::EMPTY,
        }
    }

    fn load_codes(&mut self, column: usize, _: &[u64]) -> Result<bool> {
        if self.coded[column].is_some() {
            return Ok(true);
        }
        if !self.columns.is_dictionary(column) {
            return Ok(false);
        }
        let array = self.sliced(column)?;
        let Some(encoded) = array.as_any_dictionary_opt() else {
            return Ok(false);
        };
        let entries = encoded.values();
        let len = entries.len();
        if len == 0 || u32::try_from(len).is_err() || !is_plain(entries.data_type()) {
            return Ok(false);
        }
        // These are in range even where a key is null.
        let keys = encoded.normalized_keys().into_iter();
        let codes = Buffer::collect(self.copies.budget(), keys.map(|key| Ok(key as u32)))?;
        let dictionary = Dictionary {
            id: DictionaryId::unused(),
            values: self.imported.lend(2 * column + 1, entries.clone()).values,
            len,
        };
        self.coded[column] = Some(Codes {
            codes,
            nulls: array.logical_nulls(),
            dictionary,
        });
        Ok(true)
    }

    fn codes(&self, column: usize) -> Option<CodedColumn<'_>> {
        let coded = self.coded[column].as_ref()?;
        let nulls = coded.nulls.as_ref();
        Some(CodedColumn {
            codes: &coded.codes[self.first..][..self.rows],
            present: nulls.map(|nulls| Bits::new(nulls.validity(), nulls.offset() + self.first)),
            dictionary: coded.dictionary,
        })
    }
}

impl Batch for ArrowBatch<'_> {
    fn record(&self, row: usize) -> u64 {
        self.slice.rows_before + (self.first + row) as u64
    }

    fn first_array_row(&self) -> Option<usize> {
        self.slice.is_shared.then_some(self.first)
    }

    fn array(&self, column: usize) -> Result<Option<ArrayRef>> {
        self.sliced(column).map(Some)
    }
}
