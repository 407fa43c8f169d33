//! Makes the files that join a folder one by one appear together.
//!
//! The files of one append are a *batch*, and each has the batch's ID in its name. Before the first
//! is moved in, the writer makes the entry `_tamis_unfinished/ID`. It removes that after the last.
//! **A reader passes over the files of every batch that has an entry**, so it sees all of a batch or
//! none, wherever the writer was stopped.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use super::error::InputError;

/// The folder of the entries. Other readers pass over it, as its name starts with `_`.
pub const FOLDER: &str = "_tamis_unfinished";

/// The entry of a writer that found its folder empty. Its files may have any names.
pub const WHOLE_FOLDER: &str = "all";

/// The start of a batch's ID.
const BATCH_PREFIX: &str = "batch";

/// The extension that an entry gets before its files are removed.
const ABANDONED: &str = "abandoned";

/// The ID of a batch, from some random letters and digits.
pub fn batch_id(random: &str) -> String {
    format!("{BATCH_PREFIX}{random}")
}

/// The ID in the name of a file such as `part-1700000000000-batchAb12Cd.parquet`.
fn batch_of(file: &Path) -> Option<&str> {
    let (_, id) = file.file_stem()?.to_str()?.rsplit_once('-')?;
    id.starts_with(BATCH_PREFIX).then_some(id)
}

/// Whether a file is named as a part of a batch.
pub fn is_appended(file: &Path) -> bool {
    batch_of(file).is_some()
}

/// The IDs of the batches whose files must not be read.
#[derive(Default)]
pub struct UnfinishedBatches(Vec<String>);

impl UnfinishedBatches {
    /// Adds the entries of one journal. Fails if nothing in its folder may be read.
    pub fn add(&mut self, entries: Vec<String>) -> Result<(), InputError> {
        for entry in entries {
            if entry == WHOLE_FOLDER {
                return Err(InputError::UnfinishedFolder);
            }
            self.0.extend(entry.split('.').next().map(Into::into));
        }
        Ok(())
    }

    /// Whether a file belongs to one of them.
    pub fn contains(&self, file: &Path) -> bool {
        batch_of(file).is_some_and(|id| self.0.iter().any(|own| own == id))
    }
}

/// Moves all that is in `from` into the folder `to` of this machine, under the entry `id`. After a
/// failure, it takes out what it has moved.
pub fn move_batch(from: &Path, to: &Path, id: &str) -> io::Result<()> {
    let journal = to.join(FOLDER);
    let entry = journal.join(id);
    fs::create_dir_all(&journal)?;
    File::create_new(&entry)?;
    sync_folder(&journal);
    sync_folder(to);

    let mut moved = Vec::new();
    let result = move_entries(from, to, &mut moved).and_then(|()| fs::remove_file(&entry));
    if result.is_err() {
        // The first error is the one to report. If a file stays, so does the entry that hides it.
        let _ = moved
            .iter()
            .try_for_each(fs::remove_file)
            .and_then(|()| fs::remove_file(&entry));
    }
    sync_folder(&journal);
    // It may hold the entry of another writer.
    let _ = fs::remove_dir(&journal);
    result
}

/// Moves each file below `from` to the same place below `to`, and lists where it has put them.
fn move_entries(from: &Path, to: &Path, moved: &mut Vec<PathBuf>) -> io::Result<()> {
    let entries: Vec<_> = fs::read_dir(from)?.collect::<io::Result<_>>()?;
    for entry in entries {
        let target = to.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            fs::create_dir_all(&target)?;
            move_entries(&entry.path(), &target, moved)?;
        } else {
            fs::rename(entry.path(), &target)?;
            moved.push(target);
        }
    }
    sync_folder(to);
    Ok(())
}

/// Removes the files of the batches whose writers were stopped, since other programs would read
/// them. **The caller must hold the lock of the folder**, which each living writer holds too.
pub fn remove_abandoned(folder: &Path) -> io::Result<()> {
    let Ok(entries) = fs::read_dir(folder.join(FOLDER)) else {
        return Ok(());
    };
    for entry in entries.collect::<io::Result<Vec<_>>>()? {
        let mut batch = UnfinishedBatches::default();
        let name = entry.file_name().to_string_lossy().into();
        batch.add(vec![name]).map_err(io::Error::other)?;
        // If a lock does not reach another machine, a writer there now fails to remove its entry,
        // and so does not report a success.
        let abandoned = entry.path().with_extension(ABANDONED);
        fs::rename(entry.path(), &abandoned)?;
        remove_files(folder, &batch)?;
        fs::remove_file(abandoned)?;
    }
    Ok(())
}

fn remove_files(folder: &Path, batch: &UnfinishedBatches) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let is_partition = entry.file_name().as_encoded_bytes().contains(&b'=');
        if is_partition && entry.path().is_dir() {
            remove_files(&entry.path(), batch)?;
        } else if batch.contains(&entry.path()) {
            fs::remove_file(entry.path())?;
        }
    }
    sync_folder(folder);
    Ok(())
}

/// Makes the names in a folder outlast a power cut, where the system can. The files are in place by
/// now, so a failure must not fail the run.
pub(super) fn sync_folder(folder: &Path) {
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
}
