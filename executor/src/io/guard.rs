//! Tells a [`Transaction`] which file each path leads to.
//!
//! Pipes and devices hold nothing that could be replaced, so any number of uses may share one.

use std::{fs, io::Write, path::Path};

use tamis_core::{Result, error::in_file};

use super::{
    input::{id_of_existing, list_files},
    output::{OutputFile, file_behind, folder_of},
    url::{Url, public},
};
use crate::plan::{FileId, Input, Plan, Role, Transaction};

/// The ID of a file, which need not exist yet.
fn id_of(path: &Path) -> Option<FileId> {
    if let Some(url) = Url::of(path) {
        return Some(url.id());
    }
    if let Ok(metadata) = fs::metadata(path) {
        return metadata.is_file().then(|| id_of_existing(path, &metadata));
    }
    let file = file_behind(path)?;
    let folder = folder_of(&file).canonicalize().ok()?;
    Some(FileId::Path(folder.join(file.file_name()?)))
}

/// Notes that `path` will be written. Fails if that would harm an input or another output.
pub fn reserve(transaction: &Transaction, path: &Path, role: Role) -> Result<()> {
    note(path, |file| transaction.write(file, role))
}

/// Notes that rows are read from `path` in some way that a run cannot see, as through a stream.
pub fn protect_data(transaction: &Transaction, path: &Path) -> Result<()> {
    note(path, |file| transaction.read_data(file))
}

/// Notes that a schema, a contract, a condition or a recipe is read from `path`.
pub fn protect_settings(transaction: &Transaction, path: &Path) -> Result<()> {
    note(path, |file| transaction.read_settings(file))
}

/// Notes the files that the contract and the schema of a plan came from.
pub fn protect_declarations(transaction: &Transaction, plan: &Plan) -> Result<()> {
    let paths = [&plan.hooks.contract_path, &plan.hooks.schema_path];
    let mut known = paths.into_iter().flatten();
    known.try_for_each(|path| protect_settings(transaction, path))
}

fn note(path: &Path, note_file: impl FnOnce(FileId) -> Result<()>) -> Result<()> {
    match id_of(path) {
        Some(file) => note_file(file).map_err(in_file(&public(path))),
        None => Ok(()),
    }
}

/// Writes a small file that describes a plan, such as its recipe, unless it would replace one of the
/// plan's inputs.
pub fn save_beside(plan: &Plan, role: Role, path: &Path, text: &str) -> Result<()> {
    Transaction::around(&plan.hooks.transaction, |transaction| {
        protect_declarations(transaction, plan)?;
        reserve(transaction, path, role)?;
        for input in plan.all_inputs() {
            protect_input(transaction, input)?;
        }
        let mut file = OutputFile::create(path)?;
        file.write_all(text.as_bytes())?;
        transaction.add(role, Box::new(file))
    })
}

/// It makes no request, and an input that does not exist has nothing to lose.
fn protect_input(transaction: &Transaction, input: &Input) -> Result<()> {
    let Input::Path(path) = input else {
        return Ok(());
    };
    protect_data(transaction, path)?;
    if Url::of(path).is_none() {
        let files = list_files(std::slice::from_ref(input)).unwrap_or_default();
        for file in &files {
            if let Some(id) = file.local_id() {
                transaction
                    .read_data(id)
                    .map_err(|error| file.name(error))?;
            }
        }
    }
    Ok(())
}
