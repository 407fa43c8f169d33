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

/// The start of the name that a finished file has just before its rename. The dot hides it.
const TEMPORARY_PREFIX: &str = ".tamis-";

/// A file that is being written. **Unless [`finish`](Self::finish) is called, it never appears.**
pub struct OutputFile {
    file: File,
    /// The path as it was given, for errors.
    path: PathBuf,
    /// What it replaces. `None` for a device or a pipe, which is written directly.
    target: Option<PathBuf>,
}

impl OutputFile {
    /// Starts a file. An older one at `path` stays as it is until this one is finished.
    pub fn create(path: &Path) -> Result<Self> {
        Self::try_create(path).map_err(in_file(path))
    }

    fn try_create(path: &Path) -> io::Result<Self> {
        let older = fs::metadata(path).ok();
        let target = match &older {
            Some(older) => {
                // Renaming would succeed even where writing is not allowed.
                let file = File::options().write(true).open(path)?;
                if !older.is_file() {
                    return Ok(Self {
                        file,
                        path: path.into(),
                        target: None,
                    });
                }
                fs::canonicalize(path)?
            }
            None => std::path::absolute(path)?,
        };
        let file = tempfile::tempfile_in(folder_of(&target))?;
        if let Some(older) = older {
            file.set_permissions(older.permissions())?;
        }
        Ok(Self {
            file,
            path: path.into(),
            target: Some(target),
        })
    }

    /// Puts the file in its place.
    pub fn finish(mut self) -> Result<()> {
        match self.target.take() {
            Some(target) => self.move_to(&target).map_err(in_file(&self.path)),
            None => Ok(()),
        }
    }

    /// Gives the file a temporary name beside `target`, and renames that. Where a file without a
    /// name cannot be linked, it is copied.
    fn move_to(&mut self, target: &Path) -> io::Result<()> {
        let folder = folder_of(target);
        let mut builder = tempfile::Builder::new();
        builder.prefix(TEMPORARY_PREFIX);
        let temporary = match builder.make_in(folder, |name| link(&self.file, name)) {
            Ok(linked) => linked.into_temp_path(),
            Err(_) => {
                let mut copy = builder.tempfile_in(folder)?;
                self.file.rewind()?;
                io::copy(&mut self.file, &mut copy)?;
                let permissions = self.file.metadata()?.permissions();
                copy.as_file().set_permissions(permissions)?;
                copy.into_temp_path()
            }
        };
        Ok(temporary.persist(target)?)
    }

    /// Writes a small file in one go.
    pub fn save(path: &Path, bytes: &[u8]) -> Result<()> {
        let mut file = Self::create(path)?;
        file.write_all(bytes)?;
        file.finish()
    }
}

/// The folder that holds a path. The root holds itself.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Gives a name to an open file that has none.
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
