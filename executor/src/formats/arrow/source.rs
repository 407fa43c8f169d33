//! Record batches as the source of a scan.
//!
//! The batches come from a reader, so they are scanned once, in order, on one thread. **Each is
//! checked against the reader's schema**, because a program that was compiled for that schema
//! relies on its types.

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::SchemaRef;
use tamis_core::{Result, column::Column, schema::Schema};
use tamis_vm::machine::{ColumnProvider, InMemoryBatch};

use super::{
    error::{ImportError, failure},
    import::with_columns,
    types::schema_from_arrow,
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

/// The record batches of a reader, which can be scanned once.
#[derive(Clone)]
pub struct ArrowSource {
    arrow_schema: SchemaRef,
    schema: Schema,
    reader: Once<Box<dyn RecordBatchReader + Send>>,
}

impl ArrowSource {
    /// A plan that scans the batches of `reader`.
    pub fn plan(reader: Box<dyn RecordBatchReader + Send>) -> Result<Plan> {
        let arrow_schema = reader.schema();
        let source = Self {
            schema: schema_from_arrow(&arrow_schema)?,
            arrow_schema,
            reader: Once::new(reader),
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
}

impl Source for ArrowSource {
    fn columns(&self) -> SourceColumns {
        SourceColumns::of(self.schema.clone())
    }

    fn run(&mut self, _: &Binding, pool: &mut WorkerPool<'_>) -> Result<()> {
        let reader = self.reader.take()?;
        pool.work_alone(|worker| {
            let slice_rows = BATCHES_PER_SLICE * worker.memory.batch_rows;
            let mut rows_before = 0;
            for batch in reader {
                let batch = batch.map_err(failure)?;
                if !self.matches_schema(&batch) {
                    return Err(ImportError::SchemaMismatch.detailed_error().into());
                }
                for start in (0..batch.num_rows()).step_by(slice_rows) {
                    let rows = (batch.num_rows() - start).min(slice_rows);
                    scan_slice(worker, &batch.slice(start, rows), rows_before)?;
                    rows_before += rows as u64;
                }
            }
            Ok(())
        })
    }
}

/// Imports a slice of a record batch, and hands its rows to the worker, batch by batch.
fn scan_slice(worker: &mut Worker<'_, '_, '_>, slice: &RecordBatch, rows_before: u64) -> Flow {
    let batch_rows = worker.memory.batch_rows;
    with_columns(slice.columns().iter().map(Some), |columns, copied_bytes| {
        let _charge = worker.context.budget.charge(copied_bytes)?;
        for first in (0..slice.num_rows()).step_by(batch_rows) {
            let loaded = InMemoryBatch {
                columns,
                first,
                rows: (slice.num_rows() - first).min(batch_rows),
            };
            let mut batch = ArrowBatch {
                loaded,
                rows_before: rows_before + first as u64,
            };
            worker.add_batch(&mut batch, None)?;
        }
        worker.checkpoint()
    })?
}

/// Some rows of a record batch, whose columns need no decoding.
struct ArrowBatch<'a> {
    loaded: InMemoryBatch<'a>,
    /// The rows of the source that come before these.
    rows_before: u64,
}

impl ColumnProvider for ArrowBatch<'_> {
    fn rows(&self) -> usize {
        self.loaded.rows
    }

    fn load(&mut self, _: usize, _: &[u64]) -> Result<()> {
        Ok(())
    }

    fn column(&self, column: usize) -> Column<'_> {
        self.loaded.column(column)
    }
}

impl Batch for ArrowBatch<'_> {
    fn record(&self, row: usize) -> u64 {
        self.rows_before + row as u64
    }
}
