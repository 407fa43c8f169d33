//! Record batches as the source of a scan.
//!
//! The batches are scanned in order, on one thread, and a column is imported only when the run asks
//! for it. **Each batch is checked against the source's schema**, because a program that was
//! compiled for that schema relies on its types.

use std::{cell::OnceCell, sync::Arc};

use arrow_array::{Array, RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};
use tamis_core::{Result, budget::Charge, column::Column, error::Report};
use tamis_vm::machine::ColumnProvider;

use super::{
    borrow::BorrowableArray,
    columns::ArrowColumns,
    error::{ImportError, failure},
    import::import,
};
use crate::{
    exec::{
        batch::Batch,
        binding::Binding,
        columns::SourceColumns,
        source::{Source, rows_origin},
        worker::{Worker, WorkerPool},
    },
    plan::{Once, Plan},
    runtime::pool::Flow,
};

/// A record batch is imported in slices of this many batches of the scan. That bounds the memory of
/// the arrays that have to be cast, and still shares the fixed cost of a cast among many rows.
const BATCHES_PER_SLICE: usize = 8;

/// Record batches that can be scanned.
#[derive(Clone)]
pub struct ArrowSource {
    arrow_schema: SchemaRef,
    columns: Arc<ArrowColumns>,
    batches: Batches,
}

#[derive(Clone)]
enum Batches {
    /// Only one run can read them.
    Stream(Once<Box<dyn RecordBatchReader + Send>>),
    /// Any number of runs can read them.
    Held(Arc<[RecordBatch]>),
}

impl ArrowSource {
    /// A plan that scans the batches of `reader`, once.
    pub fn plan(reader: Box<dyn RecordBatchReader + Send>) -> Result<Plan> {
        Self::plan_of(reader.schema(), Batches::Stream(Once::new(reader)))
    }

    /// A plan that scans batches which are in memory, any number of times.
    pub fn plan_of_held(schema: SchemaRef, batches: Vec<RecordBatch>) -> Result<Plan> {
        Self::plan_of(schema, Batches::Held(batches.into()))
    }

    fn plan_of(arrow_schema: SchemaRef, batches: Batches) -> Result<Plan> {
        let source = Self {
            columns: Arc::new(ArrowColumns::new(&arrow_schema)?),
            arrow_schema,
            batches,
        };
        let origin = rows_origin("Arrow record batches".into(), source);
        Ok(Plan::new(origin))
    }

    fn matches_schema(&self, batch: &RecordBatch) -> bool {
        let fields = self.arrow_schema.fields();
        batch.num_columns() == fields.len()
            && batch.columns().iter().zip(fields).all(|(array, field)| {
                array.data_type() == field.data_type()
                    && (field.is_nullable() || array.null_count() == 0)
            })
    }

    fn scan_batches(
        &self,
        worker: &mut Worker<'_, '_, '_>,
        batches: impl Iterator<Item = Result<RecordBatch, ArrowError>>,
    ) -> Flow {
        let slice_rows = BATCHES_PER_SLICE * worker.memory.batch_rows;
        let mut rows_before = 0;
        for batch in batches {
            let batch = batch.map_err(failure)?;
            if !self.matches_schema(&batch) {
                return Err(ImportError::schema_mismatch().into());
            }
            for start in (0..batch.num_rows()).step_by(slice_rows) {
                let rows = (batch.num_rows() - start).min(slice_rows);
                self.scan_slice(worker, &batch.slice(start, rows), rows_before)?;
                rows_before += rows as u64;
            }
        }
        Ok(())
    }

    /// Hands the rows of a slice of a record batch to the worker, batch by batch.
    fn scan_slice(
        &self,
        worker: &mut Worker<'_, '_, '_>,
        slice: &RecordBatch,
        rows_before: u64,
    ) -> Flow {
        let count = self.columns.source.schema.fields().len();
        let arrays: Vec<_> = (0..count).map(|_| OnceCell::new()).collect();
        let view_buffers: Vec<_> = (0..count).map(|_| OnceCell::new()).collect();
        let mut batch = ArrowBatch {
            columns: &self.columns,
            slice,
            arrays: &arrays,
            view_buffers: &view_buffers,
            loaded: vec![None; count],
            copies: worker.context.budget.open(),
            copied_bytes: 0,
            first: 0,
            rows: 0,
            rows_before,
        };
        let batch_rows = worker.memory.batch_rows;
        for first in (0..slice.num_rows()).step_by(batch_rows) {
            batch.first = first;
            batch.rows = (slice.num_rows() - first).min(batch_rows);
            worker.add_batch(&mut batch, None)?;
        }
        worker.checkpoint()
    }
}

impl Source for ArrowSource {
    fn columns(&self) -> SourceColumns {
        self.columns.source.clone()
    }

    fn run(&mut self, _: &Binding, pool: &mut WorkerPool<'_>) -> Result<()> {
        match &self.batches {
            Batches::Stream(reader) => {
                let reader = reader.take()?;
                pool.work_alone(|worker| self.scan_batches(worker, reader))
            }
            Batches::Held(batches) => {
                pool.work_alone(|worker| self.scan_batches(worker, batches.iter().cloned().map(Ok)))
            }
        }
    }
}

/// Some rows of a slice of a record batch. The batches of a slice share its imported columns.
struct ArrowBatch<'a> {
    columns: &'a ArrowColumns,
    slice: &'a RecordBatch,
    /// What `loaded` borrows from.
    arrays: &'a [OnceCell<BorrowableArray>],
    view_buffers: &'a [OnceCell<Vec<&'a [u8]>>],
    /// Each column that has been imported, with all the rows of the slice.
    loaded: Vec<Option<Column<'a>>>,
    /// The charge for the arrays that had to be cast, and its size.
    copies: Charge,
    copied_bytes: usize,
    /// The first row of the slice that is in this batch.
    first: usize,
    rows: usize,
    /// The rows of the source that come before the slice.
    rows_before: u64,
}

impl ColumnProvider for ArrowBatch<'_> {
    fn rows(&self) -> usize {
        self.rows
    }

    fn load(&mut self, column: usize, _: &[u64]) -> Result<()> {
        if self.loaded[column].is_some() {
            return Ok(());
        }
        let original = self.columns.array(self.slice, column)?;
        let imported = import(&original).map_err(|error| {
            let name = self.columns.source.schema.fields()[column].name();
            let mut report = Report::of(error);
            report.column = Some((column + 1, name.into()));
            report.error()
        })?;
        if !Arc::ptr_eq(&imported, &original) {
            self.copied_bytes += imported.get_array_memory_size();
            self.copies.resize(self.copied_bytes)?;
        }
        let array = self.arrays[column].get_or_init(|| BorrowableArray::new(imported));
        let buffers = self.view_buffers[column].get_or_init(|| array.view_buffers());
        self.loaded[column] = Some(array.column(buffers));
        Ok(())
    }

    fn column(&self, column: usize) -> Column<'_> {
        match self.loaded[column] {
            Some(loaded) => loaded.skip(self.first),
            None => Column::EMPTY,
        }
    }
}

impl Batch for ArrowBatch<'_> {
    fn record(&self, row: usize) -> u64 {
        self.rows_before + (self.first + row) as u64
    }
}
