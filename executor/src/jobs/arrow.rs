//! The result of a scan as record batches: all at once, or through a reader.
//!
//! A run pushes its rows, and Arrow's reader pulls them. So the scan runs on a thread of its own
//! and sends each batch through a channel. **The channel has no capacity**, so the scan waits for
//! each batch to be taken, and batches cannot pile up outside the budget.

use std::{
    io, mem, process,
    sync::{
        Arc,
        mpsc::{self, Receiver, SyncSender},
    },
};

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};
use tamis_core::{Error, Result};

use crate::{
    exec::source::RunOptions,
    formats::arrow::{
        ExportError, TextLayout,
        sink::{self, Accounting},
    },
    plan::{Hooks, Progress},
    planner::{Query, execute},
    runtime::receipt::Receipt,
    runtime::spawn::spawn,
};

/// The whole result of a plan, which is held outside its budget. Unlike a [`Reader`], this can
/// start again when a guess changes, so it needs no pass to make the types final.
pub fn collect(
    plan: &Query,
    layout: &TextLayout,
) -> Result<((SchemaRef, Vec<RecordBatch>), Receipt)> {
    let options = RunOptions {
        needs_values: true,
        ignores_spelling: true,
        ..RunOptions::default()
    };
    execute(plan, options, |run| {
        let schema = layout.apply(&run.binding.output);
        let mut batches = Vec::new();
        sink::drive(run, &schema, Accounting::Uncharged, |batch| {
            batches.push(batch);
            true
        })?;
        Ok((schema, batches))
    })
}

/// What the scan sends: a schema, batches and an end, with progress at any time. An error may take
/// the place of any message, and is the last.
enum Message {
    Schema(SchemaRef),
    Batch(RecordBatch),
    End(Box<Receipt>),
    Progress(Box<Progress>),
}

/// Reads the result of a plan as record batches. Dropping it ends the scan.
pub struct Reader {
    schema: SchemaRef,
    /// `None` once the scan has ended.
    inbox: Option<Inbox>,
    receipt: Option<Receipt>,
    /// The process that has the scan's thread. A forked child has only a copy of the reader.
    process: u32,
}

impl Reader {
    /// Starts the scan, and waits until its schema is known. The plan's watcher is called on
    /// whichever thread waits for the scan.
    pub fn new(mut plan: Query, layout: TextLayout) -> Result<Self> {
        let (sender, messages) = mpsc::sync_channel(0);
        let hooks = plan.hooks.clone();
        // In both closures: if the reader is gone, there is nobody to tell.
        if hooks.watcher.is_some() {
            let sender = sender.clone();
            plan.hooks.watcher = Some(Arc::new(move |progress: &Progress| {
                let _ = sender.send(Ok(Message::Progress(progress.clone().into())));
            }));
        }
        spawn(move || {
            let receipt = send_batches(&plan, &layout, &sender);
            let _ = sender.send(receipt.map(|receipt| Message::End(Box::new(receipt))));
        })?;
        let inbox = Inbox { messages, hooks };
        match inbox.receive()? {
            Message::Schema(schema) => Ok(Self {
                schema,
                inbox: Some(inbox),
                receipt: None,
                process: process::id(),
            }),
            _ => Err(ExportError::NoSchema.into()),
        }
    }

    /// The receipt of the run, once every batch has been read.
    pub fn take_receipt(&mut self) -> Option<Receipt> {
        self.receipt.take()
    }

    /// Whether this is a forked child. There the channel is left alone, because it may have been
    /// locked by a thread that the child does not have.
    fn leave_if_forked(&mut self) -> bool {
        let is_forked = self.process != process::id();
        if is_forked {
            mem::forget(self.inbox.take());
        }
        is_forked
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.leave_if_forked();
    }
}

impl Iterator for Reader {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.leave_if_forked() {
            let error = Error::from(ExportError::Forked);
            return Some(Err(ArrowError::ExternalError(Box::new(error))));
        }
        let inbox = self.inbox.take()?;
        match inbox.receive() {
            Ok(Message::Batch(batch)) => {
                self.inbox = Some(inbox);
                Some(Ok(batch))
            }
            Ok(Message::End(receipt)) => {
                self.receipt = Some(*receipt);
                None
            }
            Ok(Message::Schema(_) | Message::Progress(_)) => None,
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
fn send_batches(
    plan: &Query,
    layout: &TextLayout,
    sender: &SyncSender<Result<Message>>,
) -> Result<Receipt> {
    let options = RunOptions {
        irrevocable: true,
        needs_values: true,
        ignores_spelling: true,
        ..RunOptions::default()
    };
    let (_, receipt) = execute(plan, options, |run| {
        let schema = layout.apply(&run.binding.output);
        if sender.send(Ok(Message::Schema(schema.clone()))).is_err() {
            return Err(ExportError::ReaderDropped.into());
        }
        sink::drive(run, &schema, Accounting::Charged, |batch| {
            sender.send(Ok(Message::Batch(batch))).is_ok()
        })
    })?;
    Ok(receipt)
}

/// The reader's end of the channel.
struct Inbox {
    messages: Receiver<Result<Message>>,
    /// Those of the plan, with its own watcher.
    hooks: Hooks,
}

impl Inbox {
    /// The next message other than progress, which goes to the watcher.
    fn receive(&self) -> Result<Message> {
        loop {
            let Ok(message) = self.messages.recv() else {
                return Err(io::Error::other(ExportError::NoResult).into());
            };
            match (message?, &self.hooks.watcher) {
                (Message::Progress(progress), Some(watcher)) => watcher(&progress),
                (message, _) => return Ok(message),
            }
        }
    }
}
