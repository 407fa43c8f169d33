//! A temporary file without a name, so that it is gone when it is dropped or the process dies.

use std::{
    fs::File,
    io::Write,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use tamis_core::{
    Error, Result,
    error::{Limit, Report, in_file},
};

use crate::{io::bytes::read_at, runtime::context::Context};

#[derive(Debug)]
pub struct Spill {
    pub file: File,
    pub len: u64,
    folder: PathBuf,
    /// What all the spills of its run hold.
    used: Arc<AtomicU64>,
}

impl Spill {
    pub fn new(context: &Context) -> Result<Self> {
        check(context, 1)?;
        let folder = context
            .limits
            .spill_dir
            .clone()
            .unwrap_or_else(std::env::temp_dir);
        let file = tempfile::tempfile_in(&folder).map_err(|error| failure(&folder, error))?;
        Ok(Self {
            file,
            len: 0,
            folder,
            used: context.disk_used.clone(),
        })
    }

    /// Appends, and gives the offset.
    pub fn append(&mut self, bytes: &[u8], context: &Context) -> Result<u64> {
        let (at, len) = (self.len, bytes.len() as u64);
        self.len += len;
        check(context, self.used.fetch_add(len, Relaxed) + len)?;
        context.spilled.fetch_add(len, Relaxed);
        // On Windows a read moves the position of the file.
        #[cfg(windows)]
        std::io::Seek::seek(&mut self.file, std::io::SeekFrom::End(0))?;
        self.file
            .write_all(bytes)
            .map_err(|error| failure(&self.folder, error))?;
        Ok(at)
    }

    pub fn read(&self, out: &mut [u8], at: u64) -> Result<()> {
        read_at(&self.file, out, at).map_err(|error| failure(&self.folder, error))
    }
}

impl Drop for Spill {
    fn drop(&mut self) {
        self.used.fetch_sub(self.len, Relaxed);
    }
}

fn check(context: &Context, bytes: u64) -> Result<()> {
    match context.limits.disk_bytes {
        Some(most) if bytes > most => {
            let report = Report::limit(
                Limit::Disk,
                most,
                "the rows that do not fit in memory need more disk",
            );
            Err(report
                .help("raise it with --disk, or give the run more with --memory")
                .error())
        }
        _ => Ok(()),
    }
}

fn failure(folder: &std::path::Path, error: std::io::Error) -> Error {
    let mut report = Report::of(in_file(folder)(error));
    report.message = format!("cannot spill rows: {}", report.message);
    report.help("free some space, choose another folder with --spill-dir, or give the run more with --memory").error()
}
