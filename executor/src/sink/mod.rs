//! What becomes of the rows that are kept. Each worker has a sink of its own.
//!
//! - `text`: CSV, JSON Lines, and the cells of an aligned table, with `pen` and `align`.
//! - `gather`: blocks of a table.
//! - `summary`: statistics, with `exact` sums and a `histogram`.
//! - `analyze`: where the rows went.

mod align;
mod analyze;
mod exact;
mod gather;
mod histogram;
mod pen;
mod summary;
mod text;

pub use align::Aligner;
pub use analyze::{Analysis, Analyzer, TermCounts, TestCounts};
pub use gather::{Gather, Gathering, KeyRule};
pub use histogram::Histogram;
pub use pen::Pen;
pub use summary::{Accumulator, Stats, Summarizer};
use tamis_vm::budget::Buffer;
pub use text::{Style, TextFormat, TextSink};

use crate::{batch::Batch, crew::Flow, csv::Faults, table::Block};

pub trait Sink: Send {
    /// The columns that [`take`](Self::take) asks a batch for. A batch need not have any other.
    fn reads(&self) -> Reads<'_>;

    fn take(&mut self, batch: &mut dyn Batch, rows: Rows<'_>, outlet: &mut dyn Outlet) -> Flow;

    /// Emits what it holds, because its task ends.
    fn flush(&mut self, _outlet: &mut dyn Outlet) -> Flow {
        Ok(())
    }
}

/// Some columns of a source, and what a sink's result takes from them.
#[derive(Clone, Copy)]
pub struct Reads<'a> {
    pub columns: &'a [usize],
    /// Their values, so that their types matter.
    pub values: bool,
    /// Their text as it was written, and the token for a missing value.
    pub text: bool,
}

impl<'a> Reads<'a> {
    pub fn values(columns: &'a [usize]) -> Self {
        Self { columns, values: true, text: false }
    }
}

#[derive(Clone, Copy)]
pub struct Rows<'a> {
    /// The rows that belong to the source, and those of them that are kept.
    pub live: &'a [u64],
    pub keep: &'a [u64],
    pub kept: usize,
    /// The rows that this task scanned before.
    pub before: u64,
}

/// Output that must stay in order.
pub enum Piece {
    /// The first `len` bytes count. A witness goes into the digest of the result.
    Text {
        buffer: Buffer<u8>,
        len: usize,
        is_witness: bool,
    },
    /// Unless it is placed, its origins count from the start of its task.
    Block {
        block: Block,
        is_placed: bool,
    },
    Faults(Box<Faults>),
}

impl Piece {
    pub fn bytes(&self) -> usize {
        match self {
            Self::Text { buffer, .. } => buffer.charged_bytes(),
            Self::Block { block, .. } => block.bytes(),
            Self::Faults(faults) => faults.bytes(),
        }
    }
}

/// A worker's way to the consumer.
pub trait Outlet {
    fn emit(&mut self, piece: Piece) -> Flow;

    /// A buffer whose text has been written, or a new one.
    fn text_buffer(&mut self) -> Buffer<u8>;

    fn task_rows(&self) -> u64;

    fn count(&mut self, scanned: u64, kept: u64);
}

/// Wants nothing but the count.
pub struct Discard;

impl Sink for Discard {
    fn reads(&self) -> Reads<'_> {
        Reads::values(&[])
    }

    fn take(&mut self, _: &mut dyn Batch, _: Rows<'_>, _: &mut dyn Outlet) -> Flow {
        Ok(())
    }
}
