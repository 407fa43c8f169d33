//! The committed state of a run: its totals, its limits and its consumer, all in file order.
//!
//! Workers run ahead, and may do work that turns out not to be wanted. **Only what has been
//! committed may reach a consumer, a limit or a receipt.**

use std::sync::Mutex;

use tamis_core::{Error, Result, budget::Buffer, error::Report, sync::lock};

use super::{faults::FaultBatch, position::FilePosition, rules::ledger::Ledger, sink::Piece};
use crate::{
    plan::Limits,
    runtime::{
        context::Context, counts::Counts, error::RunError, memory::Share, pool::Commit,
        receipt::Stop,
    },
    storage::Block,
};

/// What a worker has done since its last message.
pub struct Message {
    /// What it has counted.
    pub counts: Counts,
    /// What it has made.
    pub piece: Option<Piece>,
    /// Why its task has failed. Records and lines count from the start of the task.
    pub error: Option<Error>,
}

/// What a sink made, as its consumer gets it.
pub enum Delivery<'a> {
    /// Some bytes of output. None at all say that the input has gone quiet, so that what is
    /// buffered should be written out.
    Text(&'a [u8]),
    /// Some rows.
    Block(Block),
    /// Some rows, as Arrow's arrays.
    #[cfg(feature = "arrow")]
    Arrow(arrow_array::RecordBatch),
}

/// Takes the output of a run, and says whether it wants more.
pub type Consumer<'a> = &'a mut dyn FnMut(Delivery<'_>) -> Result<bool>;

/// Takes what is for the side output with a number.
pub type SideConsumer<'a> = &'a dyn Fn(usize, Delivery<'_>) -> Result<()>;

/// Takes the faulty records of a run, with the start of their task.
pub type FaultConsumer<'a> = &'a mut dyn FnMut(&dyn FaultBatch, &FilePosition) -> Result<()>;

/// Output buffers whose text has been written. The vector's capacity is the most that are kept.
pub type SpareBuffers = Mutex<Vec<Buffer<u8>>>;

/// Where the committed results of a run go. A pass that only looks has none of these.
#[derive(Default)]
pub struct Destinations<'a> {
    /// Takes the output.
    pub consumer: Option<Consumer<'a>>,
    /// Takes the faulty records.
    pub faults: Option<FaultConsumer<'a>>,
    /// Takes what is for the side output with a number.
    pub sides: Option<SideConsumer<'a>>,
    /// The rows that a preview wants.
    pub preview: Option<u64>,
}

/// Takes the workers' messages in order.
pub struct Committer<'a> {
    context: &'a Context,
    limits: &'a Limits,
    /// Buffers go back to the workers through these.
    pub spare_buffers: &'a SpareBuffers,
    /// Where results go.
    pub destinations: Destinations<'a>,
    /// What has been committed.
    pub totals: Counts,
    /// The file and the record of the first number that was too small for its type.
    pub first_underflow: Option<String>,
    /// What the rules have found, if there are any.
    pub ledger: Option<Ledger>,
    /// Faulty records that wait to be merged with the failing rows of their batch.
    held_faults: Option<Box<dyn FaultBatch>>,
    /// Whether each batch ends with a [`Piece::Rejected`].
    pub steps_reject: bool,
    /// Why no more is wanted.
    pub stop: Option<Stop>,
    error: Option<Error>,
    /// Where the task that is being committed starts, the rows of the source before it, and what it
    /// has counted.
    task_start: FilePosition,
    rows_before_task: u64,
    task_counts: Counts,
}

impl<'a> Committer<'a> {
    /// A committer that has committed nothing.
    pub fn new(
        context: &'a Context,
        limits: &'a Limits,
        spare_buffers: &'a SpareBuffers,
        destinations: Destinations<'a>,
    ) -> Self {
        Self {
            context,
            limits,
            spare_buffers,
            stop: (destinations.preview == Some(0)).then_some(Stop::RowLimit),
            destinations,
            totals: Counts::default(),
            first_underflow: None,
            ledger: None,
            held_faults: None,
            steps_reject: false,
            error: None,
            task_start: FilePosition::default(),
            rows_before_task: 0,
            task_counts: Counts::default(),
        }
    }

    /// Says where the next task starts, which is in another file.
    pub fn begin_file(&mut self, start: FilePosition) {
        self.task_start = start;
    }

    /// The error that has ended the tasks, if one has.
    pub fn take_error(&mut self) -> Option<Error> {
        self.error.take()
    }

    fn try_commit(&mut self, mut message: Message, ends_task: bool) -> Result<()> {
        self.context.check_failure()?;
        if let Some(record) = message.counts.first_underflow.0.take()
            && self.first_underflow.is_none()
        {
            let record = self.task_start.records + record + 1;
            self.first_underflow = Some(match &self.task_start.path {
                Some(path) => format!("{}, record {record}", path.display()),
                None => format!("record {record}"),
            });
        }
        message.counts.skipped_in_file.rebase(self.task_start.lines);
        self.totals += message.counts;
        self.task_counts += message.counts;
        self.context.note_progress(|progress| {
            progress.bytes = self.totals.bytes_read;
            progress.scanned_rows = self.totals.scanned_rows;
        });
        check_kept_rows(self.limits, &self.totals)?;
        // A preview stops at these limits, and does not fail.
        if self.destinations.preview.is_none() {
            check_scanned(self.limits, &self.totals)?;
        }
        if let Some(piece) = message.piece
            && !self.deliver(piece, None).map_err(not_about_input)?
        {
            self.stop = Some(Stop::Consumer);
            return Ok(());
        }
        if ends_task {
            self.release_faults().map_err(not_about_input)?;
        }
        if let Some(error) = message.error {
            return Err(self.task_start.rebase(error));
        }
        if ends_task {
            let counts = std::mem::take(&mut self.task_counts);
            self.task_start.records += counts.records;
            self.task_start.lines += counts.lines;
            self.rows_before_task += counts.scanned_rows;
            self.stop = self.preview_stop();
        }
        Ok(())
    }

    fn preview_stop(&self) -> Option<Stop> {
        if self.totals.rows >= self.destinations.preview? {
            return Some(Stop::RowLimit);
        }
        let reaches = |count: u64, limit: Option<u64>| limit.is_some_and(|limit| count >= limit);
        let has_worked_enough = reaches(self.totals.scanned_rows, self.limits.max_scanned_rows)
            || reaches(self.totals.bytes_read, self.limits.max_scanned_bytes);
        has_worked_enough.then_some(Stop::WorkLimit)
    }

    /// Hands a piece to the consumer or to a `side` output, and says whether more is wanted.
    fn deliver(&mut self, piece: Piece, side: Option<usize>) -> Result<bool> {
        match piece {
            Piece::Side(number, piece) => self.deliver(*piece, Some(number)),
            Piece::TaskStart(start) => {
                start.get_or_init(|| self.rows_before_task);
                Ok(true)
            }
            #[cfg(feature = "arrow")]
            Piece::Arrow(batch, _charge) => self.consume(Delivery::Arrow(batch), side),
            Piece::Flush => self.consume(Delivery::Text(&[]), side),
            Piece::File(path) => {
                self.task_start.path = path;
                Ok(true)
            }
            Piece::Faults(faults) => {
                self.release_faults()?;
                self.held_faults = Some(faults);
                if self.ledger.is_none() && !self.steps_reject {
                    self.release_faults()?;
                }
                Ok(true)
            }
            Piece::Verdicts(mut verdicts) => {
                if let Some(ledger) = &mut self.ledger {
                    ledger.add(&mut verdicts, &self.task_start);
                }
                self.totals.rejected_records += verdicts.failed.len() as u64;
                if !verdicts.rejects.records.is_empty() {
                    verdicts.rejects.faulty = self.held_faults.take();
                    self.held_faults = Some(Box::new(verdicts.rejects));
                }
                if !self.steps_reject {
                    self.release_faults()?;
                }
                Ok(true)
            }
            Piece::Rejected(mut rejected) => {
                self.totals.rejected_records += rejected.records.len() as u64;
                rejected.faulty = self.held_faults.take();
                self.held_faults = Some(rejected);
                self.release_faults()?;
                Ok(true)
            }
            Piece::Block {
                mut block,
                is_placed,
            } => {
                if !is_placed {
                    for origin in block.origins_mut() {
                        *origin += self.rows_before_task;
                    }
                }
                self.consume(Delivery::Block(block), side)
            }
            Piece::Text { buffer, len } => {
                let wants_more = self.consume(Delivery::Text(&buffer[..len]), side)?;
                self.recycle(buffer);
                Ok(wants_more)
            }
        }
    }

    fn release_faults(&mut self) -> Result<()> {
        match (self.held_faults.take(), &mut self.destinations.faults) {
            (Some(faults), Some(consumer)) => consumer(&*faults, &self.task_start),
            _ => Ok(()),
        }
    }

    fn consume(&mut self, delivery: Delivery<'_>, side: Option<usize>) -> Result<bool> {
        if let (Some(number), Some(sides)) = (side, self.destinations.sides) {
            sides(number, delivery)?;
            return Ok(true);
        }
        match &mut self.destinations.consumer {
            Some(consumer) => consumer(delivery),
            None => Ok(true),
        }
    }

    fn recycle(&self, buffer: Buffer<u8>) {
        let mut spare = lock(self.spare_buffers);
        let max_buffers = spare.capacity();
        if spare.len() < max_buffers
            && buffer.len() <= Share::SPARE_BUFFERS.of(&self.context.budget) / max_buffers
        {
            spare.push(buffer);
        }
    }
}

impl Commit<Message> for Committer<'_> {
    fn commit(&mut self, message: Message, ends_task: bool) {
        self.error = self.try_commit(message, ends_task).err();
    }

    fn fail(&mut self, error: Error) {
        if !self.has_ended() {
            self.error = Some(error);
        }
    }

    fn has_ended(&self) -> bool {
        self.stop.is_some() || self.error.is_some()
    }
}

/// Marks an error of a consumer, so that the file which is being read is not named in it.
fn not_about_input(error: Error) -> Error {
    let mut report = Report::of(error);
    report.is_placed = true;
    report.error()
}

/// Fails if the rows that were kept exceed their limit.
pub fn check_kept_rows(limits: &Limits, totals: &Counts) -> Result<()> {
    match limits.max_rows {
        Some(limit) if totals.rows > limit => Err(RunError::TooManyRows(limit).into()),
        _ => Ok(()),
    }
}

/// Fails if the rows or the bytes that were scanned exceed their limits.
pub fn check_scanned(limits: &Limits, totals: &Counts) -> Result<()> {
    match (limits.max_scanned_rows, limits.max_scanned_bytes) {
        (Some(limit), _) if totals.scanned_rows > limit => {
            Err(RunError::TooManyScannedRows(limit).into())
        }
        (_, Some(limit)) if totals.bytes_read > limit => {
            Err(RunError::TooManyScannedBytes(limit).into())
        }
        _ => Ok(()),
    }
}
