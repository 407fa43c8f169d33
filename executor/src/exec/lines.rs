//! Rows that are printed before they are held.
//!
//! If a job only writes its rows as text, a sort before it holds each row as the line that will be
//! written. That is one value to move, however many columns there are.

use std::fmt::Debug;

use tamis_core::{Result, column::Column};

use super::{batch::Batch, binding::Binding, sink::Rows};
use crate::runtime::{context::Context, memory::MemoryPlan};

/// A format in which each row is a line of its own.
pub trait LineFormat: Debug + Send + Sync {
    /// One worker's printer of the selected columns. There is none if the source has its rows as such
    /// lines already.
    fn printer(
        &self,
        binding: &Binding,
        context: &Context,
        memory: MemoryPlan,
    ) -> Result<Option<Box<dyn LinePrinter>>>;
}

/// Prints the rows of batches.
pub trait LinePrinter: Send {
    /// Prints the first of the kept rows, until they fill a block, and marks those in `printed`. The
    /// result has the line of each at its row, without the line end.
    fn print(
        &mut self,
        batch: &mut dyn Batch,
        rows: Rows<'_>,
        printed: &mut [u64],
    ) -> Result<Column<'_>>;
}
