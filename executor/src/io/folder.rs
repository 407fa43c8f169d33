//! A folder of files that appear together or not at all.
//!
//! The files are written to a hidden folder, which is then renamed. If they join older files, or go
//! to object storage, they are moved one by one under an entry of the `journal`.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use tamis_core::{
    ErrorKind, Result,
    error::{Cause, in_file},
};
use tempfile::TempDir;

use super::{
    journal::{self, sync_folder},
    listing::{LocalTree, check_around},
    output::{MAX_LINKS, folder_of, temporary_names},
    remote::Location,
    standalone::standalone_context,
    url::{Url, check_scheme, public},
};
use crate::{plan::Unpublished, runtime::context::Context};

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
    /// They stay. The name of each new file must end in `-` and the [`id`](OutputFolder::id).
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
    older: OlderFiles,
    /// Fails unless the new files fit those that the folder has by then.
    check_fit: Box<dyn Fn() -> Result<()> + Send>,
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

/// Whether a folder exists, and has anything in it.
pub fn has_entries(folder: &Path) -> Result<bool> {
    match Url::of(folder) {
        Some(url) => Location::of_output(url)?.has_objects(&*standalone_context(None)?),
        None => Ok(fs::read_dir(folder).is_ok_and(|mut names| names.next().is_some())),
    }
}

impl OutputFolder {
    /// Starts a folder.
    pub fn create(path: &Path, older: OlderFiles) -> Result<Self> {
        check_scheme(path)?;
        let location = Url::of(path).map(Location::of_output).transpose()?;
        if location.is_none() {
            check_around(&mut LocalTree, path)?;
        }
        let has_entries = has_entries(path)?;
        if path.is_file() || (has_entries && older != OlderFiles::Keep) {
            let can_append = has_entries && older == OlderFiles::OfferAppending;
            let advice = if can_append { ", or append to it" } else { "" };
            let folder = public(path);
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
        Self::try_create(path, target, older).map_err(in_file(&public(path)))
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

    fn try_create(path: &Path, target: Target, older: OlderFiles) -> io::Result<Self> {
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
            older,
            check_fit: Box::new(|| Ok(())),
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

    /// Makes it run a check just before its files join older ones, which another writer may have
    /// added in the meantime.
    pub fn checked_by(mut self, check_fit: impl Fn() -> Result<()> + Send + 'static) -> Self {
        self.check_fit = Box::new(check_fit);
        self
    }

    /// Some letters and digits, which no other run has.
    pub fn id(&self) -> String {
        let name = self.temporary.path().file_name().unwrap_or_default();
        let name = name.to_string_lossy();
        let random = name.rsplit('-').next().unwrap_or_default();
        match self.older {
            OlderFiles::Keep => journal::batch_id(random),
            _ => random.into(),
        }
    }

    fn journal_entry(&self) -> String {
        match self.older {
            OlderFiles::Keep => self.id(),
            _ => journal::WHOLE_FOLDER.into(),
        }
    }

    /// Puts the files in their place.
    pub fn finish(self) -> Result<()> {
        let staging = self.staging();
        if let Some(permissions) = &self.permissions {
            fs::set_permissions(&staging, permissions.clone()).map_err(in_file(&self.path))?;
        }
        match &self.target {
            Target::New(target) => match fs::rename(&staging, target) {
                Ok(()) => {
                    sync_folder(folder_of(target));
                    Ok(())
                }
                // Another append has made the folder first.
                Err(_) if self.older == OlderFiles::Keep && target.is_dir() => self.join(target),
                Err(error) => Err(in_file(&self.path)(error)),
            },
            Target::Existing(target) => self.join(target),
            Target::Remote {
                location,
                context,
                shared,
            } => {
                (self.check_fit)()?;
                let entry =
                    location.join(&Path::new(journal::FOLDER).join(self.journal_entry()))?;
                upload_under(&entry, context, || match shared {
                    Some(shared) => location.copy_folder(shared, context),
                    None => location.upload_folder(&staging, context),
                })
            }
        }
    }

    /// Moves the files into a folder of this machine. Writers take turns where the system has locks.
    fn join(&self, target: &Path) -> Result<()> {
        let lock = File::open(target).and_then(|folder| folder.lock().map(|()| folder));
        (self.check_fit)()?;
        if lock.is_ok() {
            journal::remove_abandoned(target).map_err(in_file(&self.path))?;
        }
        journal::move_batch(&self.staging(), target, &self.journal_entry())
            .map_err(in_file(&self.path))
    }
}

impl Unpublished for OutputFolder {
    /// Whoever writes a file syncs it. This adds the names.
    fn sync(&mut self) -> Result<()> {
        if !matches!(self.target, Target::Remote { .. }) {
            sync_folders(&self.staging()).map_err(in_file(&self.path))?;
        }
        Ok(())
    }

    fn publish(self: Box<Self>) -> Result<()> {
        self.finish()
    }
}

fn sync_folders(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            sync_folders(&entry.path())?;
        }
    }
    sync_folder(folder);
    Ok(())
}

/// Runs `upload` while an `entry` of the journal hides what it writes. The entry is a folder.
fn upload_under(
    entry: &Location,
    context: &Context,
    upload: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let mut note = tempfile::tempfile()?;
    note.write_all(b"tamis has not finished writing the files of this batch.\n")?;
    let result = entry
        .join("note.txt".as_ref())?
        .upload(&note, context)
        .and_then(|()| upload());
    entry.remove_folder();
    result?;
    if entry.has_objects(&*standalone_context(None)?)? {
        return Err(in_file(entry.path())(EntryRemains));
    }
    Ok(())
}

#[derive(Debug, thiserror::Error)]
#[error("the files are written, but this cannot be removed, and hides them; remove it to finish")]
struct EntryRemains;

impl Cause for EntryRemains {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Io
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
