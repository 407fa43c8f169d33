//! The result of a scan as record batches.
//!
//! A run pushes its rows, and Arrow's reader pulls them. So the scan runs on a thread of its own
//! and sends each batch through a channel. **The channel has no capacity**, so the scan waits for
//! each batch to be taken, and batches cannot pile up outside the budget.

use std::{
    io,
    sync::{
        Arc,
        mpsc::{self, Receiver, SyncSender},
    },
    thread,
};

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};
use tamis_core::Result;

use super::{error::ExportError, export::record_batch, types::schema_to_arrow};
use crate::{
    exec::{gather::GatherSpec, source::RunOptions},
    formats::execute,
    plan::Plan,
};

/// What the scan sends, in this order. An error may take the place of any message, and is the last.
enum Message {
    Schema(SchemaRef),
    Batch(RecordBatch),
    End,
}

/// Reads the result of a plan as record batches. Dropping it ends the scan.
pub struct Reader {
    schema: SchemaRef,
    /// `None` once the scan has ended.
    messages: Option<Receiver<Result<Message>>>,
}

impl Reader {
    /// Starts the scan, and waits until its schema is known.
    pub fn new(plan: Plan) -> Result<Self> {
        let (sender, messages) = mpsc::sync_channel(0);
        thread::Builder::new().spawn(move || {
            let last_message = send_batches(&plan, &sender).map(|()| Message::End);
            // If the reader is gone, there is nobody to tell.
            let _ = sender.send(last_message);
        })?;
        match receive(&messages)? {
            Message::Schema(schema) => Ok(Self {
                schema,
                messages: Some(messages),
            }),
            Message::Batch(_) | Message::End => Err(ExportError::NoSchema.into()),
        }
    }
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
            Ok(Message::Schema(_) | Message::End) => None,
            Err(error) => Some(Err(ArrowError::ExternalError(Box::new(error)))),
        }
    }
}

impl RecordBatchReader for Reader {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

/// Runs a plan, and sends its schema and then its batches, for as long as they are taken.
fn send_batches(plan: &Plan, sender: &SyncSender<Result<Message>>) -> Result<()> {
    let options = RunOptions {
        irrevocable: true,
        needs_values: true,
        ..RunOptions::default()
    };
    execute(plan, options, |run| {
        let binding = run.binding;
        let schema = Arc::new(schema_to_arrow(&binding.output));
        if sender.send(Ok(Message::Schema(schema.clone()))).is_err() {
            return Err(ExportError::ReaderDropped.into());
        }
        run.gather(&GatherSpec::values(binding), |block| {
            let batch = record_batch(&block, &binding.output, &schema)?;
            let wants_more = sender.send(Ok(Message::Batch(batch))).is_ok();
            Ok(wants_more)
        })
    })?;
    Ok(())
}

fn receive(messages: &Receiver<Result<Message>>) -> Result<Message> {
    match messages.recv() {
        Ok(message) => message,
        Err(_) => Err(io::Error::other(ExportError::NoResult).into()),
    }
}
