//! Faulty records that a source sets aside, so that the run can go on.

use tamis_core::{Error, Result, error::Fault};

use super::position::FilePosition;

/// One faulty record. Its numbers count from 0 at the start of its task.
pub struct FaultyRecord<'a> {
    /// The records before it.
    pub record: u64,
    /// The lines before it.
    pub line: u64,
    /// The fields before its first faulty one.
    pub field: u64,
    /// What is wrong with that field.
    pub fault: Fault,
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

    /// Makes the file appear, once the run has succeeded.
    fn finish(self: Box<Self>) -> Result<()>;
}
