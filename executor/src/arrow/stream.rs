//! Record batches as a source, and a scan as record batches.

use std::{
    sync::{Arc, mpsc},
    thread,
};

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};
use tamis_vm::{
    Result,
    column::Column,
    error::{Fault, Report, usage},
    machine::{Loaded, Supply},
    schema::Schema,
};

use super::{failure, record_batch, schema_from_arrow, schema_to_arrow, with_columns};
use crate::{
    batch::Batch,
    crew::Crew,
    plan::{Once, Plan},
    run::{Mode, execute},
    sink::Gathering,
    source::{Provider, Shape},
};

#[derive(Debug)]
pub struct ArrowSource {
    arrow: SchemaRef,
    schema: Schema,
    reader: Once<Box<dyn RecordBatchReader + Send>>,
}

impl ArrowSource {
    pub fn new(reader: Box<dyn RecordBatchReader + Send>) -> Result<Self> {
        Ok(Self { arrow: reader.schema(), schema: schema_from_arrow(&reader.schema())?, reader: Once::new(reader) })
    }
}

/// Rows that are converted at a time, where they have to be.
const BATCHES_AT_ONCE: usize = 8;

impl Provider for ArrowSource {
    fn shape(&self) -> Shape {
        Shape::of(self.schema.clone())
    }

    fn run(&self, crew: &mut Crew<'_>) -> Result<()> {
        let reader = self.reader.take()?;
        crew.work_alone(|shift| {
            let (batch_rows, mut before) = (shift.pace.batch_rows, 0);
            for whole in reader {
                let whole = whole.map_err(failure)?;
                let fits = |(array, field): (&arrow_array::ArrayRef, &arrow_schema::FieldRef)| {
                    array.data_type() == field.data_type() && (field.is_nullable() || array.null_count() == 0)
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
                    let part = whole.slice(start, (whole.num_rows() - start).min(BATCHES_AT_ONCE * batch_rows));
                    with_columns(part.columns().iter().map(Some), |columns, copied_bytes| {
                        let _charge = shift.context.budget.charge(copied_bytes)?;
                        for first in (0..part.num_rows()).step_by(batch_rows) {
                            let rows = (part.num_rows() - first).min(batch_rows);
                            shift.batch(&mut ArrowBatch { loaded: Loaded { columns, first, rows }, before }, None)?;
                            before += rows as u64;
                        }
                        shift.checkpoint()
                    })??;
                }
            }
            Ok(())
        })
    }

    fn describe(&self) -> String {
        "Arrow record batches".into()
    }
}

struct ArrowBatch<'a> {
    loaded: Loaded<'a>,
    before: u64,
}

impl Supply for ArrowBatch<'_> {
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

/// Runs a plan on a thread of its own, which waits for each batch to be taken and ends when this is dropped.
pub struct Reader {
    schema: SchemaRef,
    messages: Option<mpsc::Receiver<Result<Message>>>,
}

impl Reader {
    pub fn new(plan: Plan) -> Result<Self> {
        let (sender, messages) = mpsc::sync_channel(0);
        thread::Builder::new().spawn(move || {
            let result = execute(&plan, Mode { irrevocable: true, needs_values: true, ..Mode::default() }, |run| {
                let (binding, arrow) = (run.binding, Arc::new(schema_to_arrow(&run.binding.output)));
                sender.send(Ok(Message::Schema(arrow.clone()))).map_err(|_| usage("the reader was dropped"))?;
                run.gather(&Gathering::values(binding), |block| {
                    Ok(sender.send(Ok(Message::Batch(record_batch(&block, &binding.output, &arrow)?))).is_ok())
                })
            });
            drop(sender.send(result.map(|_| Message::End)));
        })?;
        match receive(&messages)? {
            Message::Schema(schema) => Ok(Self { schema, messages: Some(messages) }),
            _ => Err(usage("the scan gave no schema")),
        }
    }
}

fn receive(messages: &mpsc::Receiver<Result<Message>>) -> Result<Message> {
    messages.recv().unwrap_or_else(|_| Err(std::io::Error::other("the scan ended without a result").into()))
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
