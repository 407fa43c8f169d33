//! Faulty records that a source sets aside, so that the run can go on.

use tamis_core::{Error, Result};

use super::position::FilePosition;
use crate::plan::Unpublished;

/// One faulty record. Its numbers count from 0 at the start of its task.
pub struct FaultyRecord<'a> {
    /// The records before it.
    pub record: u64,
    /// The lines before it, if its file has lines.
    pub line: Option<u64>,
    /// The fields before its first faulty one, unless it fails a rule.
    pub field: Option<u64>,
    /// The code of that field's fault, or the names of the rules.
    pub fault: &'a [u8],
    /// The record as it stands in the file.
    pub text: &'a [u8],
}

/// Some faulty records of one task, in order.
pub trait FaultBatch: Send {
    /// The memory that they hold.
    fn bytes(&self) -> usize;

    /// The records.
    fn records(&self) -> Box<dyn Iterator<Item = FaultyRecord<'_>> + '_>;

    /// The faults of each column of the schema; with `None`, those of whole records and of fields
    /// outside the schema.
    fn counts(&self) -> Box<dyn Iterator<Item = (Option<usize>, u64)> + '_>;

    /// Every fault as an error. Their task starts at `start`.
    fn errors<'a>(&'a self, start: &'a FilePosition) -> Box<dyn Iterator<Item = Error> + 'a>;
}

/// A file that takes the faulty records of a run.
pub trait FaultWriter {
    /// Appends some records, whose task starts at `start`.
    fn write(&mut self, faults: &dyn FaultBatch, start: &FilePosition) -> Result<()>;

    /// Whether it writes each record's message, which a failing row has only on request.
    fn wants_messages(&self) -> bool;

    /// Ends the file. The caller makes it appear.
    fn finish(self: Box<Self>) -> Result<Box<dyn Unpublished>>;
}
