//! A folder of files that appear together or not at all.
//!
//! The files are written to a hidden folder. That is then renamed, or, if they join older files,
//! they are moved in one by one and taken out again if one cannot be. For object storage
//! they are written to the temporary folder, and uploaded at the end.

use std::{
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use tamis_core::{
    ErrorKind, Result,
    error::{Cause, in_file},
};
use tempfile::TempDir;

use super::{
    output::{MAX_LINKS, folder_of, sync_folder, temporary_names},
    remote::Location,
    standalone::standalone_context,
    url::{Url, public},
};
use crate::runtime::context::Context;

/// The folder for the files, inside the temporary one.
const FILES: &str = "files";

/// The folder is a file, or is not empty.
#[derive(Debug, thiserror::Error)]
#[error("{} is taken; name a folder that is new or empty{advice}", .folder.display())]
pub struct FolderTaken {
    folder: PathBuf,
    advice: &'static str,
}

impl Cause for FolderTaken {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Usage
    }
}

/// What is done about the files that a folder already has.
#[derive(Clone, Copy, PartialEq)]
pub enum OlderFiles {
    /// They are an error.
    Refuse,
    /// They are an error, which says that the user can choose to append.
    OfferAppending,
    /// They stay. The new files must have other names.
    Keep,
}

/// A folder that is being written. **Unless [`finish`](Self::finish) is called, it never appears.**
pub struct OutputFolder {
    temporary: TempDir,
    /// The path as it was given, for errors.
    path: PathBuf,
    target: Target,
    /// What its permissions were, if it has been opened to other users.
    permissions: Option<fs::Permissions>,
}

/// How the files get to their place.
enum Target {
    /// Their folder is renamed to this one.
    New(PathBuf),
    /// They are moved into this folder.
    Existing(PathBuf),
    /// They are uploaded.
    Remote {
        location: Location,
        context: Arc<Context>,
        /// A hidden folder inside it, to which other processes upload the files instead.
        shared: Option<Location>,
    },
}

impl OutputFolder {
    /// Starts a folder.
    pub fn create(path: &Path, older: OlderFiles) -> Result<Self> {
        let location = Url::of(path).map(Location::of_output).transpose()?;
        let has_entries = match &location {
            Some(location) => location.has_objects(&*standalone_context(None)?)?,
            None => fs::read_dir(path).is_ok_and(|mut names| names.next().is_some()),
        };
        if path.is_file() || (has_entries && older != OlderFiles::Keep) {
            let can_append = has_entries && older == OlderFiles::OfferAppending;
            let advice = if can_append { ", or append to it" } else { "" };
            let folder = path.into();
            return Err(FolderTaken { folder, advice }.into());
        }
        let target = match location {
            Some(location) => Target::Remote {
                location,
                context: standalone_context(None)?,
                shared: None,
            },
            None => Target::local(path, has_entries).map_err(in_file(path))?,
        };
        Self::try_create(path, target).map_err(in_file(path))
    }

    /// Starts a new or empty folder that other processes write, perhaps as other users or on other
    /// machines. **They must have stopped before it is dropped.**
    pub fn create_shared(path: &Path) -> Result<Self> {
        let mut folder = Self::create(path, OlderFiles::Refuse)?;
        let hidden_name = folder.temporary.path().file_name().unwrap_or_default();
        match &mut folder.target {
            Target::Remote {
                location, shared, ..
            } => *shared = Some(location.join(hidden_name.as_ref())?),
            Target::New(target) | Target::Existing(target) => {
                let model = if target.is_dir() {
                    target
                } else {
                    folder_of(target)
                };
                let staging = folder.temporary.path().join(FILES);
                // The folder is published with the permissions that it has now.
                folder.permissions = Some(staging.metadata()?.permissions());
                for own in [folder.temporary.path(), &staging] {
                    share_like(own, model).map_err(in_file(path))?;
                }
            }
        }
        Ok(folder)
    }

    fn try_create(path: &Path, target: Target) -> io::Result<Self> {
        let temporary = match &target {
            Target::New(target) => temporary_names().tempdir_in(folder_of(target))?,
            Target::Existing(target) => temporary_names().tempdir_in(target)?,
            Target::Remote { .. } => temporary_names().tempdir()?,
        };
        fs::create_dir(temporary.path().join(FILES))?;
        Ok(Self {
            temporary,
            path: public(path),
            target,
            permissions: None,
        })
    }

    /// Makes an upload keep to the budget and the time of a run.
    pub fn within(mut self, run: &Arc<Context>) -> Self {
        if let Target::Remote { context, .. } = &mut self.target {
            *context = run.clone();
        }
        self
    }

    /// Where the files are to be written. It has the usual permissions, which the temporary folder
    /// around it does not.
    pub fn staging(&self) -> PathBuf {
        match &self.target {
            Target::Remote {
                shared: Some(shared),
                ..
            } => shared.path().into(),
            _ => self.temporary.path().join(FILES),
        }
    }

    /// The names that it had before, in the folder at a relative path.
    pub fn older_names(&self, folder: &Path) -> Result<Vec<OsString>> {
        match &self.target {
            Target::New(_) => Ok(Vec::new()),
            Target::Existing(target) => {
                let entries = fs::read_dir(target.join(folder)).into_iter().flatten();
                Ok(entries.flatten().map(|entry| entry.file_name()).collect())
            }
            Target::Remote {
                location, context, ..
            } => location.join(folder)?.names(context),
        }
    }

    /// Some random letters and digits, which no other run has.
    pub fn unique_word(&self) -> String {
        let name = self.temporary.path().file_name().unwrap_or_default();
        let name = name.to_string_lossy();
        name.rsplit('-').next().unwrap_or_default().into()
    }

    /// Puts the files in their place.
    pub fn finish(self) -> Result<()> {
        let staging = self.staging();
        if let Some(permissions) = &self.permissions {
            fs::set_permissions(&staging, permissions.clone()).map_err(in_file(&self.path))?;
        }
        match &self.target {
            Target::New(target) => {
                fs::rename(staging, target).map_err(in_file(&self.path))?;
                sync_folder(folder_of(target));
                Ok(())
            }
            Target::Existing(target) => move_all(&staging, target).map_err(in_file(&self.path)),
            Target::Remote {
                location,
                context,
                shared,
            } => match shared {
                Some(shared) => location.copy_folder(shared, context),
                None => location.upload_folder(&staging, context),
            },
        }
    }
}

impl Drop for OutputFolder {
    fn drop(&mut self) {
        if let Target::Remote {
            shared: Some(shared),
            ..
        } = &self.target
        {
            shared.remove_folder();
        }
    }
}

impl Target {
    /// Follows the symbolic links of a path, even to a folder that does not exist yet, and makes the
    /// folders above it.
    fn local(path: &Path, has_entries: bool) -> io::Result<Self> {
        // Collecting the names drops a `/` at the end, which would hide a link.
        let mut target: PathBuf = std::path::absolute(path)?.iter().collect();
        for _ in 0..MAX_LINKS {
            match fs::read_link(&target) {
                Ok(link) => target = folder_of(&target).join(link).iter().collect(),
                Err(_) => break,
            }
        }
        match fs::canonicalize(&target) {
            Ok(target) if has_entries || is_mount_point(&target) => Ok(Self::Existing(target)),
            Ok(target) => Ok(Self::New(target)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                fs::create_dir_all(folder_of(&target))?;
                Ok(Self::New(target))
            }
            Err(error) => Err(error),
        }
    }
}

/// Nothing can be renamed to a mount point.
#[cfg(unix)]
fn is_mount_point(folder: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let device = |path: &Path| path.metadata().ok().map(|metadata| metadata.dev());
    device(folder) != device(folder_of(folder))
}

#[cfg(not(unix))]
fn is_mount_point(_: &Path) -> bool {
    false
}

/// Lets the same users write to `folder` as to `model`.
fn share_like(folder: &Path, model: &Path) -> io::Result<()> {
    let model = model.metadata()?;
    // Only a member of the group may do this. For anyone else, the group is not what lets them in.
    #[cfg(unix)]
    let _ = std::os::unix::fs::chown(
        folder,
        None,
        Some(std::os::unix::fs::MetadataExt::gid(&model)),
    );
    fs::set_permissions(folder, model.permissions())
}

/// Moves all that is in `from` into `to`, or nothing.
fn move_all(from: &Path, to: &Path) -> io::Result<()> {
    let mut moved = Vec::new();
    let result = move_entries(from, to, &mut moved);
    if result.is_err() {
        for path in moved {
            // The first error is the one to report.
            let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
        }
    }
    result
}

/// Moves all that is in `from` into `to`, and lists each file or whole folder that it has moved.
fn move_entries(from: &Path, to: &Path, moved: &mut Vec<PathBuf>) -> io::Result<()> {
    let entries: Vec<_> = fs::read_dir(from)?.collect::<io::Result<_>>()?;
    for entry in entries {
        let target = to.join(entry.file_name());
        if target.is_dir() {
            move_entries(&entry.path(), &target, moved)?;
        } else {
            fs::rename(entry.path(), &target)?;
            moved.push(target);
        }
    }
    sync_folder(to);
    Ok(())
}
