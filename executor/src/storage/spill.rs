//! A temporary file for what does not fit in memory.
//!
//! It has no name, so it is gone when it is dropped or the process dies. Its bytes count against
//! the run's disk limit until then.

use std::{
    fs::File,
    io::{self, Read, Write},
    ops::Range,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use tamis_core::{Error, Result, error::Cause};

use super::error::SpillError;
use crate::{io::bytes::read_at, runtime::context::Context};

/// A file that is appended to, and read at any offset.
#[derive(Debug)]
pub struct Spill {
    /// The open file. Write to it only with [`append`](Self::append), so that the bytes are
    /// counted.
    pub file: File,
    /// The bytes that were appended, and that are refunded on drop.
    pub len: u64,
    folder: PathBuf,
    /// The bytes in all the spill files of its run.
    used: Arc<AtomicU64>,
}

impl Spill {
    /// Makes an empty file in the run's spill folder.
    pub fn new(context: &Context) -> Result<Self> {
        // With a limit of zero, not even an empty file is made.
        check_disk_limit(context, 1)?;
        let folder = context
            .limits
            .spill_dir
            .clone()
            .unwrap_or_else(std::env::temp_dir);
        let file = tempfile::tempfile_in(&folder).map_err(|error| io_error(&folder, error))?;
        Ok(Self {
            file,
            len: 0,
            folder,
            used: context.disk_used.clone(),
        })
    }

    /// Appends `bytes`, and returns the offset at which they start.
    pub fn append(&mut self, bytes: &[u8], context: &Context) -> Result<u64> {
        let offset = self.len;
        let len = bytes.len() as u64;
        // Both counts grow before anything can fail, so that `drop` refunds the right amount.
        self.len += len;
        let used = self.used.fetch_add(len, Relaxed) + len;
        check_disk_limit(context, used)?;
        context.spilled.fetch_add(len, Relaxed);
        // On Windows a read moves the position of the file.
        #[cfg(windows)]
        std::io::Seek::seek(&mut self.file, std::io::SeekFrom::End(0))?;
        self.file
            .write_all(bytes)
            .map_err(|error| io_error(&self.folder, error))?;
        Ok(offset)
    }

    /// Fills `out` with the bytes from the offset `at`.
    pub fn read(&self, out: &mut [u8], at: u64) -> Result<()> {
        read_at(&self.file, out, at).map_err(|error| io_error(&self.folder, error))
    }

    /// Reads a range of its bytes in order.
    pub fn reader(&self, range: Range<u64>) -> impl Read {
        SpillReader { spill: self, range }
    }

    /// Appends all that is written.
    pub fn writer(&mut self, context: &Context) -> impl Write {
        SpillWriter {
            spill: self,
            context,
        }
    }
}

struct SpillReader<'a> {
    spill: &'a Spill,
    range: Range<u64>,
}

impl Read for SpillReader<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = (self.range.end - self.range.start).min(out.len() as u64) as usize;
        let result = self.spill.read(&mut out[..len], self.range.start);
        result.map_err(io::Error::other)?;
        self.range.start += len as u64;
        Ok(len)
    }
}

struct SpillWriter<'a, 'c> {
    spill: &'a mut Spill,
    context: &'c Context,
}

impl Write for SpillWriter<'_, '_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let result = self.spill.append(bytes, self.context);
        result.map(|_| bytes.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Spill {
    fn drop(&mut self) {
        self.used.fetch_sub(self.len, Relaxed);
    }
}

/// Fails if the run may not have `bytes` on disk.
fn check_disk_limit(context: &Context, bytes: u64) -> Result<()> {
    match context.limits.disk_bytes {
        Some(limit) if bytes > limit => Err(SpillError::DiskLimit { limit }.into()),
        _ => Ok(()),
    }
}

/// The error names the folder, since the file has no name.
fn io_error(folder: &Path, error: io::Error) -> Error {
    let error = Arc::new(error);
    let mut report = SpillError::Io(error.clone()).report();
    report.source = Some(error);
    report.in_file(Some(folder)).error()
}
