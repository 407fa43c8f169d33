//! Where in a file an error lies.
//!
//! A worker does not know how many records the earlier tasks had. So it counts from the start of
//! its own task, and the committer adds the rest. **An error must be rebased exactly once.**

use std::{path::PathBuf, sync::Arc};

use tamis_core::{Error, ErrorKind, error::Report};

use crate::io::sheet::SheetPlace;

/// A place in a file.
#[derive(Clone, Debug, Default)]
pub struct FilePosition {
    /// `None` for a stream, and for rows in memory.
    pub path: Option<PathBuf>,
    /// The records that come before it.
    pub records: u64,
    /// The lines that come before it.
    pub lines: u64,
    /// Set if the file is a sheet. Its records are then counted as the rows of that sheet.
    pub sheet: Option<Arc<SheetPlace>>,
}

impl FilePosition {
    /// Makes the record and line of an error, which count from 0 at this place, count from 1 at the
    /// start of the file.
    pub fn rebase(&self, error: Error) -> Error {
        let mut report = Report::of(error);
        report.record = report.record.map(|record| self.records + record + 1);
        report.line = report.line.map(|line| self.lines + line + 1);
        let error = self.name(report.error());
        match &self.sheet {
            Some(sheet) => sheet.name_cell(error),
            None => error,
        }
    }

    /// Names the file in an error that is about it.
    pub fn name(&self, error: Error) -> Error {
        let is_about_file =
            matches!(error.kind(), ErrorKind::Data(_) | ErrorKind::Io) || error.record().is_some();
        let mut report = Report::of(error);
        if is_about_file && !report.is_placed {
            report = report.in_file(self.path.as_deref());
        }
        report.error()
    }
}
