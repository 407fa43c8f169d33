//! Record batches as the source of a scan.
//!
//! Batches that are in memory are scanned by all the workers, and a stream by the calling thread.
//! **Each batch is checked against the source's schema**, because a program that was compiled for
//! that schema relies on its types.

use std::sync::{Arc, Mutex};

use arrow_array::{Array, RecordBatch, RecordBatchReader};
use arrow_schema::SchemaRef;
use tamis_core::{Result, sync::lock};

use super::{
    batch::Slice,
    columns::ArrowColumns,
    error::{ImportError, failure},
};
use crate::{
    exec::{
        binding::Binding,
        columns::SourceColumns,
        position::FilePosition,
        source::Source,
        worker::{Worker, WorkerPool},
    },
    plan::Once,
    runtime::pool::Flow,
};

/// A slice of a record batch, which is one task, has this many batches of the scan.
const BATCHES_PER_SLICE: usize = 32;

/// Fewer rows are cut into about so many slices, so that the threads end together, but into none with
/// less than a quarter of those batches.
const WANTED_SLICES: usize = 12;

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
    /// The batches of `reader`, which can be scanned once.
    pub fn of_reader(reader: Box<dyn RecordBatchReader + Send>) -> Result<Self> {
        Self::new(reader.schema(), Batches::Stream(Once::new(reader)))
    }

    /// Batches in memory, which can be scanned any number of times.
    pub fn of_batches(schema: SchemaRef, batches: Vec<RecordBatch>) -> Result<Self> {
        Self::new(schema, Batches::Held(batches.into()))
    }

    fn new(arrow_schema: SchemaRef, batches: Batches) -> Result<Self> {
        Ok(Self {
            columns: Arc::new(ArrowColumns::new(&arrow_schema)?),
            arrow_schema,
            batches,
        })
    }

    fn matches_schema(&self, batch: &RecordBatch) -> bool {
        let fields = self.arrow_schema.fields();
        batch.num_columns() == fields.len()
            && batch.columns().iter().zip(fields).all(|(array, field)| {
                array.data_type() == field.data_type()
                    && (field.is_nullable() || array.null_count() == 0)
            })
    }

    /// Scans one slice for each task, for as long as `next_slice` has one.
    fn scan_slices(
        &self,
        worker: &mut Worker<'_, '_, '_>,
        mut next_slice: impl FnMut(u64) -> Result<Option<Slice>>,
    ) -> Flow {
        while let Some(slice) = next_slice(worker.next_task()?)? {
            if !self.matches_schema(&slice.batch) {
                return Err(ImportError::schema_mismatch().into());
            }
            slice.scan(&self.columns, worker)?;
        }
        Ok(())
    }
}

/// Cuts record batches into slices of up to `max_rows`. An empty batch is an empty slice.
fn slices_of(
    batches: impl Iterator<Item = Result<RecordBatch>>,
    max_rows: usize,
    is_shared: bool,
) -> impl Iterator<Item = Result<Slice>> {
    let mut rows_before = 0;
    batches.flat_map(move |batch| {
        let rows = batch.as_ref().map_or(0, RecordBatch::num_rows);
        let first_row = rows_before;
        rows_before += rows as u64;
        (0..rows.max(1)).step_by(max_rows).map(move |start| {
            Ok(Slice {
                batch: batch.clone()?,
                rows: start..rows.min(start + max_rows),
                rows_before: first_row + start as u64,
                is_shared,
            })
        })
    })
}

impl Source for ArrowSource {
    fn columns(&self) -> SourceColumns {
        self.columns.source.clone()
    }

    fn run(&mut self, _: &Binding, pool: &mut WorkerPool<'_>) -> Result<()> {
        let slice_rows = BATCHES_PER_SLICE * pool.memory.batch_rows;
        let backlog_bytes = pool.memory.columnar_backlog_bytes();
        let start = FilePosition::default();
        match &self.batches {
            Batches::Stream(reader) => {
                let batches = reader.take()?.map(|batch| batch.map_err(failure));
                let slices = Mutex::new(slices_of(batches, slice_rows, false));
                pool.work(1, start, backlog_bytes, &|worker| {
                    self.scan_slices(worker, |_| lock(&slices).next().transpose())
                })
            }
            Batches::Held(batches) => {
                let rows: usize = batches.iter().map(RecordBatch::num_rows).sum();
                let even_rows = (rows / WANTED_SLICES).next_multiple_of(pool.memory.batch_rows);
                let slice_rows = even_rows.clamp(slice_rows / 4, slice_rows);
                let slices = slices_of(batches.iter().cloned().map(Ok), slice_rows, true);
                let slices: Vec<Slice> = slices.collect::<Result<_>>()?;
                let threads = rows.div_ceil(slice_rows) as u64;
                pool.work(threads, start, backlog_bytes, &|worker| {
                    self.scan_slices(worker, |task| Ok(slices.get(task as usize).cloned()))
                })
            }
        }
    }
}
