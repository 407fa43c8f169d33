//! A file that appears whole or not at all.
//!
//! It is written without a name, so nothing is left if the process dies, and takes its place in one
//! rename. It is synced first, so that a power cut cannot leave an empty file in place of the old
//! one. A file for object storage is written to the temporary folder, and uploaded at the end.

use std::{
    fs::{self, File, Permissions},
    io::{self, Seek, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use tamis_core::{Result, error::in_file};
use tempfile::TempPath;

use super::{
    journal::sync_folder,
    remote::Location,
    standalone::standalone_context,
    url::{Url, check_scheme},
};
use crate::{plan::Unpublished, runtime::context::Context};

/// The start of the name that a finished file has just before its rename. The dot hides it.
const TEMPORARY_PREFIX: &str = ".tamis-";

/// The symbolic links that are followed in one path, as on Linux.
pub(super) const MAX_LINKS: usize = 40;

/// A file that is being written. **Unless it is published, it never appears.**
pub struct OutputFile {
    file: File,
    /// The path as it was given, for errors.
    path: PathBuf,
    /// What it replaces. `None` for a device or a pipe, which is written directly.
    target: Option<PathBuf>,
    /// Those of the file that it replaces. A new file gets the usual ones.
    permissions: Option<Permissions>,
    /// Where it goes if its path is a URL, and the run that sends it.
    upload: Option<(Location, Arc<Context>)>,
}

/// What a path leads to.
enum Destination {
    /// A regular file, which need not exist. The path has no symbolic link at its end.
    File(PathBuf),
    /// A file that the process has open, such as `/dev/stdout`, with its descriptor as text.
    Descriptor(String),
    /// A device or a named pipe.
    Device,
}

impl Destination {
    fn of(path: &Path) -> io::Result<Self> {
        let mut path = std::path::absolute(path)?;
        for _ in 0..MAX_LINKS {
            if is_descriptor_folder(folder_of(&path)) {
                let name = path.file_name().unwrap_or_default();
                return Ok(Self::Descriptor(name.to_string_lossy().into()));
            }
            match fs::read_link(&path) {
                Ok(link) => path = folder_of(&path).join(link),
                Err(_) => break,
            }
        }
        match fs::metadata(&path) {
            Ok(metadata) if !metadata.is_file() => Ok(Self::Device),
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Ok(Self::File(path)),
        }
    }
}

fn is_descriptor_folder(folder: &Path) -> bool {
    let descriptors = fs::canonicalize("/dev/fd");
    descriptors.is_ok_and(|descriptors| fs::canonicalize(folder).ok() == Some(descriptors))
}

/// Whether `path` is written directly, so that what has been written cannot be taken back.
pub fn is_stream(path: &Path) -> bool {
    Url::of(path).is_none()
        && Destination::of(path)
            .is_ok_and(|destination| !matches!(destination, Destination::File(_)))
}

/// The regular file that writing to `path` would make or replace.
pub(super) fn file_behind(path: &Path) -> Option<PathBuf> {
    match Destination::of(path) {
        Ok(Destination::File(file)) => Some(file),
        _ => None,
    }
}

/// Opens a file that the process has open, and keeps what it holds. The standard streams share
/// their cursor with the shell, so they are duplicated.
fn open_descriptor(descriptor: &str, path: &Path) -> io::Result<File> {
    #[cfg(unix)]
    use std::os::fd::AsFd;
    match descriptor {
        #[cfg(unix)]
        "1" => Ok(io::stdout().as_fd().try_clone_to_owned()?.into()),
        #[cfg(unix)]
        "2" => Ok(io::stderr().as_fd().try_clone_to_owned()?.into()),
        _ => File::options().append(true).open(path),
    }
}

impl OutputFile {
    /// Starts a file. An older one at `path` stays as it is until this one is published.
    pub fn create(path: &Path) -> Result<Self> {
        check_scheme(path)?;
        let Some(url) = Url::of(path) else {
            return Self::try_create(path).map_err(in_file(path));
        };
        Ok(Self {
            upload: Some((Location::of_output(url)?, standalone_context(None)?)),
            file: tempfile::tempfile().map_err(in_file(&std::env::temp_dir()))?,
            path: url.public(),
            target: None,
            permissions: None,
        })
    }

    /// Makes an upload keep to the budget and the time of a run.
    pub fn within(mut self, context: &Arc<Context>) -> Self {
        if let Some((_, own)) = &mut self.upload {
            *own = context.clone();
        }
        self
    }

    fn try_create(path: &Path) -> io::Result<Self> {
        let mut target = None;
        let mut permissions = None;
        let file = match Destination::of(path)? {
            Destination::Descriptor(descriptor) => open_descriptor(&descriptor, path)?,
            Destination::Device => File::options().write(true).open(path)?,
            Destination::File(file) => {
                if let Ok(older) = fs::metadata(&file) {
                    // Renaming would succeed even where writing is not allowed.
                    File::options().write(true).open(&file)?;
                    permissions = Some(older.permissions());
                }
                tempfile::tempfile_in(folder_of(target.insert(file)))?
            }
        };
        Ok(Self {
            file,
            path: path.into(),
            target,
            permissions,
            upload: None,
        })
    }

    /// Gives the file a temporary name beside `target`, and renames that. Where a file without a
    /// name cannot be linked, it is copied.
    fn move_to(&mut self, target: &Path) -> io::Result<()> {
        let folder = folder_of(target);
        let temporary = match temporary_names().make_in(folder, |name| link(&self.file, name)) {
            Ok(linked) => linked.into_temp_path(),
            Err(_) => self.copy_into(folder)?,
        };
        temporary.persist(target)?;
        sync_folder(folder);
        Ok(())
    }

    fn copy_into(&mut self, folder: &Path) -> io::Result<TempPath> {
        // A file that is made in the ordinary way has the usual mode, which a temporary one lacks.
        let mut copy = temporary_names().make_in(folder, |name| File::create_new(name))?;
        if let Some(permissions) = &self.permissions {
            copy.as_file().set_permissions(permissions.clone())?;
        }
        self.file.rewind()?;
        io::copy(&mut self.file, &mut copy)?;
        copy.as_file().sync_all()?;
        Ok(copy.into_temp_path())
    }

    /// Writes a small file in one go.
    pub fn save(path: &Path, bytes: &[u8]) -> Result<()> {
        let mut file = Self::create(path)?;
        file.write_all(bytes)?;
        file.sync()?;
        Box::new(file).publish()
    }
}

impl Unpublished for OutputFile {
    fn sync(&mut self) -> Result<()> {
        if self.target.is_none() {
            return Ok(());
        }
        if let Some(permissions) = &self.permissions {
            let result = self.file.set_permissions(permissions.clone());
            result.map_err(in_file(&self.path))?;
        }
        self.file.sync_all().map_err(in_file(&self.path))
    }

    fn publish(mut self: Box<Self>) -> Result<()> {
        if let Some((location, context)) = &self.upload {
            return location.upload(&self.file, context);
        }
        match self.target.take() {
            Some(target) => self.move_to(&target).map_err(in_file(&self.path)),
            None => Ok(()),
        }
    }
}

/// The height of the terminal that standard output is, if that is known.
pub fn screen_lines() -> Option<usize> {
    #[cfg(target_os = "linux")]
    if let Ok(size) = rustix::termios::tcgetwinsize(io::stdout())
        && size.ws_row > 0
    {
        return Some(size.ws_row.into());
    }
    None
}

pub(super) fn temporary_names() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(TEMPORARY_PREFIX);
    builder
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_file_that_cannot_be_linked_gets_the_usual_mode() {
        let folder = tempfile::tempdir().unwrap();
        let usual = File::create(folder.path().join("usual")).unwrap();
        let mut output = OutputFile::create(&folder.path().join("new")).unwrap();
        // This is the private file that a system without `O_TMPFILE` gives.
        output.file = tempfile::NamedTempFile::new().unwrap().into_file();
        output.write_all(b"text").unwrap();
        Box::new(output).publish().unwrap();

        let new = folder.path().join("new");
        assert_eq!(fs::read(&new).unwrap(), b"text");
        assert_eq!(
            new.metadata().unwrap().permissions(),
            usual.metadata().unwrap().permissions()
        );
    }
}
