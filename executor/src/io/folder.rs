//! A folder of files that appear together or not at all.
//!
//! The files are written to a hidden folder. That is then renamed, or, if they join older files,
//! they are moved in one by one and taken out again if one cannot be.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use tamis_core::{
    ErrorKind, Result,
    error::{Cause, in_file},
};
use tempfile::TempDir;

use super::output::{folder_of, sync_folder, temporary_names};

/// The folder is a file, or is not empty.
#[derive(Debug, thiserror::Error)]
#[error("{} is taken; name a folder that is new or empty{advice}", .folder.display())]
struct FolderTaken {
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
    target: PathBuf,
    joins_older_files: bool,
}

impl OutputFolder {
    /// Starts a folder.
    pub fn create(path: &Path, older: OlderFiles) -> Result<Self> {
        let has_entries = fs::read_dir(path).is_ok_and(|mut names| names.next().is_some());
        if path.is_file() || (has_entries && older != OlderFiles::Keep) {
            let can_append = has_entries && older == OlderFiles::OfferAppending;
            let advice = if can_append { ", or append to it" } else { "" };
            let folder = path.into();
            return Err(FolderTaken { folder, advice }.into());
        }
        Self::try_create(path, has_entries).map_err(in_file(path))
    }

    fn try_create(path: &Path, joins_older_files: bool) -> io::Result<Self> {
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        fs::create_dir_all(folder_of(&target))?;
        let home = if joins_older_files {
            &target
        } else {
            folder_of(&target)
        };
        let folder = Self {
            temporary: temporary_names().tempdir_in(home)?,
            path: path.into(),
            target,
            joins_older_files,
        };
        fs::create_dir(folder.staging())?;
        Ok(folder)
    }

    /// Where the files are to be written. It has the usual permissions, which the temporary folder
    /// around it does not.
    pub fn staging(&self) -> PathBuf {
        self.temporary.path().join("files")
    }

    /// Some random letters and digits, which no other run has.
    pub fn unique_word(&self) -> String {
        let name = self.temporary.path().file_name().unwrap_or_default();
        let name = name.to_string_lossy();
        name.rsplit('-').next().unwrap_or_default().into()
    }

    /// Puts the files in their place.
    pub fn finish(self) -> Result<()> {
        if !self.joins_older_files {
            fs::rename(self.staging(), &self.target).map_err(in_file(&self.path))?;
            sync_folder(folder_of(&self.target));
            return Ok(());
        }
        let mut moved = Vec::new();
        let result = move_entries(&self.staging(), &self.target, &mut moved);
        if result.is_err() {
            for path in moved {
                // The first error is the one to report.
                let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
            }
        }
        result.map_err(in_file(&self.path))
    }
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
