//! A file that appears whole or not at all.
//!
//! It is written without a name, so nothing is left if the process dies, and takes its place in one
//! rename.

use std::{
    fs::{self, File},
    io::{self, Seek, Write},
    path::{Path, PathBuf},
};

use tamis_core::{Result, error::in_file};

pub struct OutputFile {
    file: File,
    path: PathBuf,
    /// What it replaces. `None` for a device or a pipe, which is written directly.
    target: Option<PathBuf>,
}

impl OutputFile {
    pub fn create(path: &Path) -> Result<Self> {
        Self::try_create(path).map_err(in_file(path))
    }

    fn try_create(path: &Path) -> io::Result<Self> {
        let older = fs::metadata(path).ok();
        if older.is_some() {
            // Renaming would succeed even where writing is not allowed.
            let file = File::options().write(true).open(path)?;
            if older.as_ref().is_some_and(|older| !older.is_file()) {
                return Ok(Self {
                    file,
                    path: path.into(),
                    target: None,
                });
            }
        }
        let target = if older.is_some() {
            fs::canonicalize(path)?
        } else {
            std::path::absolute(path)?
        };
        let file = tempfile::tempfile_in(folder_of(&target))?;
        older
            .map(|older| file.set_permissions(older.permissions()))
            .transpose()?;
        Ok(Self {
            file,
            path: path.into(),
            target: Some(target),
        })
    }

    pub fn finish(mut self) -> Result<()> {
        let Some(target) = self.target.take() else {
            return Ok(());
        };
        let mut names = tempfile::Builder::new();
        names.prefix(".tamis-");
        let named = match names.make_in(folder_of(&target), |name| link(&self.file, name)) {
            Ok(linked) => Ok(linked.into_temp_path()),
            Err(_) => names.tempfile_in(folder_of(&target)).and_then(|mut copy| {
                self.file.rewind()?;
                io::copy(&mut self.file, &mut copy)?;
                copy.as_file()
                    .set_permissions(self.file.metadata()?.permissions())?;
                Ok(copy.into_temp_path())
            }),
        };
        named
            .and_then(|named| Ok(named.persist(&target)?))
            .map_err(in_file(&self.path))
    }

    /// Writes a small file in one go.
    pub fn save(path: &Path, bytes: &[u8]) -> Result<()> {
        let mut file = Self::create(path)?;
        file.write_all(bytes)?;
        file.finish()
    }
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

#[cfg(target_os = "linux")]
fn link(file: &File, name: &Path) -> io::Result<()> {
    use rustix::fs::{AtFlags, CWD, linkat};
    let own = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file));
    Ok(linkat(CWD, own, CWD, name, AtFlags::SYMLINK_FOLLOW)?)
}

#[cfg(not(target_os = "linux"))]
fn link(_: &File, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file
            .write(bytes)
            .map_err(|error| io::Error::new(error.kind(), in_file(&self.path)(error)))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The extension of a path in lower case, or nothing.
pub fn extension_of(path: &Path) -> String {
    path.extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
}
