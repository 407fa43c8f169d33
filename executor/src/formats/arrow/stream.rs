//! Record batches as a source, and a scan as record batches.

use crate::exec::{
    binding::Binding,
    source::{Source, rows_origin},
};
use std::{
    sync::{Arc, mpsc},
    thread,
};

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};
use tamis_core::{
    Result,
    column::Column,
    error::{Fault, Report, usage},
    schema::Schema,
};
use tamis_vm::machine::{ColumnProvider, Loaded};

use super::{failure, record_batch, schema_from_arrow, schema_to_arrow, with_columns};
use crate::{
    exec::{batch::Batch, gather::Gathering, source::RunOptions, worker::WorkerPool},
    formats::execute,
    plan::{Once, Plan},
};

use crate::exec::columns::SourceColumns;

#[derive(Clone)]
pub struct ArrowSource {
    arrow: SchemaRef,
    schema: Schema,
    reader: Once<Box<dyn RecordBatchReader + Send>>,
}

impl ArrowSource {
    /// A scan of the batches of a reader.
    pub fn plan(reader: Box<dyn RecordBatchReader + Send>) -> Result<Plan> {
        let source = Self {
            arrow: reader.schema(),
            schema: schema_from_arrow(&reader.schema())?,
            reader: Once::new(reader),
        };
        Ok(Plan::new(rows_origin(
            "Arrow record batches".into(),
            source,
        )))
    }
}

/// Rows that are converted at a time, where they have to be.
const BATCHES_AT_ONCE: usize = 8;

impl Source for ArrowSource {
    fn columns(&self) -> SourceColumns {
        SourceColumns::of(self.schema.clone())
    }

    fn run(&mut self, _: &Binding, pool: &mut WorkerPool<'_>) -> Result<()> {
        let reader = self.reader.take()?;
        pool.work_alone(|worker| {
            let (batch_rows, mut before) = (worker.memory.batch_rows, 0);
            for whole in reader {
                let whole = whole.map_err(failure)?;
                let fits = |(array, field): (&arrow_array::ArrayRef, &arrow_schema::FieldRef)| {
                    array.data_type() == field.data_type()
                        && (field.is_nullable() || array.null_count() == 0)
                };
                if whole.num_columns() != self.arrow.fields().len()
                    || !whole.columns().iter().zip(self.arrow.fields()).all(fits)
                {
                    return Err(Report::mismatch(
                        Fault::Header,
                        "record batches with the schema of their reader",
                        "one with another",
                    )
                    .into());
                }
                for start in (0..whole.num_rows()).step_by(BATCHES_AT_ONCE * batch_rows) {
                    let part = whole.slice(
                        start,
                        (whole.num_rows() - start).min(BATCHES_AT_ONCE * batch_rows),
                    );
                    with_columns(part.columns().iter().map(Some), |columns, copied_bytes| {
                        let _charge = worker.context.budget.charge(copied_bytes)?;
                        for first in (0..part.num_rows()).step_by(batch_rows) {
                            let rows = (part.num_rows() - first).min(batch_rows);
                            worker.add_batch(
                                &mut ArrowBatch {
                                    loaded: Loaded {
                                        columns,
                                        first,
                                        rows,
                                    },
                                    before,
                                },
                                None,
                            )?;
                            before += rows as u64;
                        }
                        worker.checkpoint()
                    })??;
                }
            }
            Ok(())
        })
    }
}

struct ArrowBatch<'a> {
    loaded: Loaded<'a>,
    before: u64,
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
        self.before + row as u64
    }
}

enum Message {
    Schema(SchemaRef),
    Batch(RecordBatch),
    End,
}

/// Runs a plan on a thread of its own, which waits for each batch to be taken and ends when this is
/// dropped.
pub struct Reader {
    schema: SchemaRef,
    messages: Option<mpsc::Receiver<Result<Message>>>,
}

impl Reader {
    pub fn new(plan: Plan) -> Result<Self> {
        let (sender, messages) = mpsc::sync_channel(0);
        thread::Builder::new().spawn(move || {
            let result = execute(
                &plan,
                RunOptions {
                    irrevocable: true,
                    needs_values: true,
                    ..RunOptions::default()
                },
                |run| {
                    let (binding, arrow) =
                        (run.binding, Arc::new(schema_to_arrow(&run.binding.output)));
                    sender
                        .send(Ok(Message::Schema(arrow.clone())))
                        .map_err(|_| usage("the reader was dropped"))?;
                    run.gather(&Gathering::values(binding), |block| {
                        Ok(sender
                            .send(Ok(Message::Batch(record_batch(
                                &block,
                                &binding.output,
                                &arrow,
                            )?)))
                            .is_ok())
                    })
                },
            );
            drop(sender.send(result.map(|_| Message::End)));
        })?;
        match receive(&messages)? {
            Message::Schema(schema) => Ok(Self {
                schema,
                messages: Some(messages),
            }),
            _ => Err(usage("the scan gave no schema")),
        }
    }
}

fn receive(messages: &mpsc::Receiver<Result<Message>>) -> Result<Message> {
    messages
        .recv()
        .unwrap_or_else(|_| Err(std::io::Error::other("the scan ended without a result").into()))
}

impl Iterator for Reader {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        let messages = self.messages.take()?;
        match receive(&messages) {
            Ok(Message::Batch(batch)) => {
                self.messages = Some(messages);
                Some(Ok(batch))
            }
            Ok(_) => None,
            Err(error) => Some(Err(ArrowError::ExternalError(Box::new(error)))),
        }
    }
}

impl RecordBatchReader for Reader {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}
