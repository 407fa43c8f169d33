//! What becomes of the rows that are kept.
//!
//! Each worker has a sink of its own. A sink either emits pieces, which reach their consumer in
//! file order, or holds a state that is merged in the end. **Such a result must not depend on which
//! worker saw which rows.**

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use tamis_core::{
    Result, bits,
    budget::Buffer,
    dictionary::{CodedColumn, Dictionary},
    vector::list_rows,
};

use super::{
    batch::Batch,
    faults::FaultBatch,
    rules::verdicts::{Rejected, Verdicts},
};
use crate::{runtime::pool::Flow, storage::Block};

/// Takes the kept rows of one worker's batches.
pub trait Sink: Send {
    /// The columns that [`add_batch`](Self::add_batch) asks a batch for. A batch need not have any
    /// other.
    fn reads(&self) -> Reads<'_>;

    /// Takes the kept rows of a batch.
    fn add_batch(&mut self, batch: &mut dyn Batch, rows: Rows<'_>, outlet: &mut dyn Outlet)
    -> Flow;

    /// Emits what it holds, because its task ends.
    fn flush(&mut self, _outlet: &mut dyn Outlet) -> Flow {
        Ok(())
    }
}

/// Some columns of a source, and what a sink's result takes from them.
#[derive(Clone, Copy)]
pub struct Reads<'a> {
    /// Their positions in the source's schema.
    pub columns: &'a [usize],
    /// Their values, so that their types matter.
    pub values: bool,
    /// Their text as it was written, and the token for a missing value.
    pub text: bool,
}

impl<'a> Reads<'a> {
    /// Only the values of some columns.
    pub fn values(columns: &'a [usize]) -> Self {
        Self {
            columns,
            values: true,
            text: false,
        }
    }
}

/// [`Reads`] that own their list of columns.
pub struct OwnedReads {
    /// The positions of the columns.
    pub columns: Vec<usize>,
    /// Whether their values are read.
    pub values: bool,
    /// Whether their text is read.
    pub text: bool,
}

impl OwnedReads {
    /// The same, borrowed.
    pub fn borrowed(&self) -> Reads<'_> {
        Reads {
            columns: &self.columns,
            values: self.values,
            text: self.text,
        }
    }
}

impl From<Reads<'_>> for OwnedReads {
    fn from(reads: Reads<'_>) -> Self {
        Self {
            columns: reads.columns.to_vec(),
            values: reads.values,
            text: reads.text,
        }
    }
}

/// Which rows of a batch count, as bitmaps.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    /// The rows that belong to the source. The others were set aside, or lie beyond a limit.
    pub live: &'a [u64],
    /// Those of them that match the condition.
    pub keep: &'a [u64],
    /// How many match.
    pub kept: usize,
    /// The rows that this task scanned before.
    pub before: u64,
}

impl<'a> Rows<'a> {
    /// The same rows, of which only these are kept.
    pub fn keeping(self, keep: &'a [u64]) -> Self {
        Self {
            keep,
            kept: bits::count(keep),
            ..self
        }
    }

    /// Replaces a list with the numbers of the kept rows.
    pub fn list(&self, out: &mut Buffer<u32>) -> Result<()> {
        list_rows(self.keep, out)
    }
}

/// The kept rows of a column as codes, if the source has them so, and `allowance` covers what the
/// sink would hold for their dictionary. That `cost` is then taken from it.
pub fn affordable_codes<'b>(
    batch: &'b mut dyn Batch,
    column: usize,
    rows: Rows<'_>,
    allowance: &mut usize,
    cost: impl FnOnce(Dictionary<'_>) -> usize,
) -> Result<Option<CodedColumn<'b>>> {
    if !batch.load_codes(column, rows.keep)? {
        return Ok(None);
    }
    let Some(coded) = batch.codes(column) else {
        return Ok(None);
    };
    let Some(left) = allowance.checked_sub(cost(coded.dictionary)) else {
        return Ok(None);
    };
    *allowance = left;
    Ok(Some(coded))
}

/// The rows of the source before a task. It is empty until the committer has reached that task.
pub type TaskStart = Arc<OnceLock<u64>>;

/// Output that must stay in order.
pub enum Piece {
    /// Some bytes of output.
    Text {
        /// It may be longer than its text.
        buffer: Buffer<u8>,
        /// The length of the text.
        len: usize,
    },
    /// Some rows.
    Block {
        /// Their values.
        block: Block,
        /// Whether their origins count from the start of the source, and not from that of their
        /// task.
        is_placed: bool,
    },
    /// Some rows for a consumer of Arrow, and their charge.
    #[cfg(feature = "arrow")]
    Arrow(arrow_array::RecordBatch, tamis_core::budget::Charge),
    /// Some records that were set aside.
    Faults(Box<dyn FaultBatch>),
    /// A request to say where its task starts.
    TaskStart(TaskStart),
    /// A request to write out what has been made, because the input has gone quiet.
    Flush,
    /// The file from which its task reads.
    File(Option<PathBuf>),
    /// What the rules say of a batch.
    Verdicts(Box<Verdicts>),
    /// The rows of a batch that a step has set aside. It follows the batch's faults and verdicts.
    Rejected(Box<Rejected>),
    /// A piece for the [side output](super::side) with this number, and not for the consumer.
    Side(usize, Box<Piece>),
}

impl Piece {
    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Text { buffer, .. } => buffer.charged_bytes(),
            Self::Block { block, .. } => block.bytes(),
            #[cfg(feature = "arrow")]
            Self::Arrow(_, charge) => charge.bytes(),
            Self::Faults(faults) => faults.bytes(),
            Self::TaskStart(_) | Self::Flush | Self::File(_) => 0,
            Self::Verdicts(verdicts) => verdicts.bytes(),
            Self::Rejected(rejected) => rejected.bytes(),
            Self::Side(_, piece) => piece.bytes(),
        }
    }
}

/// A sink's way to the consumer.
pub trait Outlet {
    /// Sends a piece, and waits if too many are waiting for their turn.
    fn emit(&mut self, piece: Piece) -> Flow;

    /// Waits until all that this task and the earlier ones have emitted is committed.
    fn wait_until_committed(&mut self) -> Flow;

    /// Waits until the task before has passed the relay on, or has been committed.
    fn wait_for_relay(&mut self) -> Flow;

    /// Gives the relay to the next task before this one ends.
    fn pass_relay(&mut self);

    /// A buffer whose text has been written, or a new one.
    fn text_buffer(&mut self) -> Buffer<u8>;

    /// The rows that the task has scanned so far.
    fn task_rows(&self) -> u64;

    /// The rows that it will have scanned in the end, or 0 if the source does not say.
    fn expected_rows(&self) -> u64 {
        0
    }

    /// Counts the rows of a batch.
    fn count(&mut self, scanned: u64, kept: u64);
}

/// Wants nothing but the count.
pub struct Discard;

impl Sink for Discard {
    fn reads(&self) -> Reads<'_> {
        Reads::values(&[])
    }

    fn add_batch(&mut self, _: &mut dyn Batch, _: Rows<'_>, _: &mut dyn Outlet) -> Flow {
        Ok(())
    }
}
