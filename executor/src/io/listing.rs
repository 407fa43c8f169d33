//! Finds the files that a folder or a pattern stands for, in any kind of storage.
//!
//! **Files come in name order, one folder at a time**, because that is the order of their rows.
//! Each folder that is listed, and each folder above it, is checked for the log of a lake table and
//! for a `journal`.

use std::{
    collections::HashMap,
    ffi::{OsStr, OsString},
    fs,
    path::{Path, PathBuf},
};

use tamis_core::{Result, error::in_file};

use super::{
    error::InputError,
    journal::{self, UnfinishedBatches},
    lake::LAKE_FORMATS,
    pattern::{Pattern, Places},
};

/// A file that starts with `_` and has one of these extensions describes the data beside it, unless
/// that data has the same extension.
const NOTE_EXTENSIONS: [&str; 9] = [
    "crc", "html", "json", "log", "md", "txt", "xml", "yaml", "yml",
];

/// One name in a folder.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    /// The name.
    pub name: OsString,
    /// Whether it holds other entries.
    pub is_folder: bool,
}

/// Folders in some storage.
pub trait Tree {
    /// The entries of a folder in any order, and none if it does not exist. `goes_deeper` says that
    /// those of the folders below it will be asked for too.
    fn entries(&mut self, folder: &Path, goes_deeper: bool) -> Result<Vec<Entry>>;

    /// The folders above `folder` that may be the root of a table which it belongs to. Each takes
    /// requests, so these are only the ones above a partition such as `day=3`, or above Iceberg's
    /// `data`.
    fn possible_roots(&self, folder: &Path) -> Vec<PathBuf> {
        let is_inside_table = |folder: &&Path| {
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            name.contains('=') || name == "data"
        };
        let inner = folder.ancestors().take_while(is_inside_table);
        inner.filter_map(Path::parent).map(Into::into).collect()
    }

    /// The names in a folder that the user has not asked for, and so need not be allowed to read.
    fn names_if_readable(&mut self, folder: &Path) -> Vec<String> {
        let entries = self.entries(folder, false).unwrap_or_default();
        let names = entries.iter().map(|entry| entry.name.to_string_lossy());
        names.map(Into::into).collect()
    }
}

/// The folders of this machine.
pub struct LocalTree;

impl Tree for LocalTree {
    fn entries(&mut self, folder: &Path, _: bool) -> Result<Vec<Entry>> {
        let is_current = folder.as_os_str().is_empty();
        let folder = if is_current { Path::new(".") } else { folder };
        let listing = match fs::read_dir(folder) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Vec::new()),
            listing => listing.map_err(in_file(folder))?,
        };
        let mut entries = Vec::new();
        for entry in listing {
            let entry = entry.map_err(in_file(folder))?;
            let kind = entry.file_type().map_err(in_file(folder))?;
            entries.push(Entry {
                name: entry.file_name(),
                is_folder: kind.is_dir() || (kind.is_symlink() && entry.path().is_dir()),
            });
        }
        Ok(entries)
    }

    fn possible_roots(&self, folder: &Path) -> Vec<PathBuf> {
        let folder = std::path::absolute(Path::new(".").join(folder)).unwrap_or_default();
        // A folder for output need not exist yet.
        let mut existing = folder
            .ancestors()
            .filter_map(|path| path.canonicalize().ok());
        let nearest = existing.next().unwrap_or_default();
        let roots = nearest.ancestors().filter(|&root| root != folder);
        roots.map(Into::into).collect()
    }
}

/// Lists the inputs of one run on this machine.
#[derive(Default)]
pub struct LocalLister {
    /// What was found around each folder that holds a file which was named by itself.
    checked_folders: HashMap<PathBuf, UnfinishedBatches>,
}

impl LocalLister {
    /// The files of data below a folder.
    pub fn files_below(&self, folder: &Path) -> Result<Vec<Found>> {
        stable_listing(|| files_below(&mut LocalTree, folder))
    }

    /// The files that match a pattern, and those below each folder that does.
    pub fn files_of_pattern(&self, pattern: &Path) -> Result<Vec<Found>> {
        stable_listing(|| files_of_pattern(&mut LocalTree, pattern))
    }

    /// Whether a file that was named by itself, as by a shell's pattern, is part of an unfinished
    /// append. Fails if it is part of a lake table.
    pub fn is_unfinished(&mut self, file: &Path) -> Result<bool> {
        let folder = file.parent().unwrap_or(file);
        if !self.checked_folders.contains_key(folder) {
            let batches = check_around(&mut LocalTree, folder)?;
            self.checked_folders.insert(folder.into(), batches);
        }
        Ok(self.checked_folders[folder].contains(file))
    }
}

/// An append that begins while a folder is listed may show only some of its files. So a folder that
/// has appended files is listed until two listings agree.
fn stable_listing(list: impl Fn() -> Result<Vec<Found>>) -> Result<Vec<Found>> {
    const MAX_LISTINGS: usize = 100;
    let mut found = list()?;
    if !found.iter().any(|file| journal::is_appended(&file.path)) {
        return Ok(found);
    }
    for _ in 1..MAX_LISTINGS {
        let again = list()?;
        if again == found {
            return Ok(found);
        }
        found = again;
    }
    Err(InputError::Changed.into())
}

/// The appends to `folder`, or to one above it, that have not finished. Fails if it is at or below a
/// lake table.
pub(super) fn check_around(tree: &mut dyn Tree, folder: &Path) -> Result<UnfinishedBatches> {
    let mut batches = check_above(tree, folder)?;
    check_root(tree, folder, |_| true, &mut batches)?;
    Ok(batches)
}

fn check_above(tree: &mut dyn Tree, folder: &Path) -> Result<UnfinishedBatches> {
    let mut batches = UnfinishedBatches::default();
    for root in tree.possible_roots(folder) {
        check_root(tree, &root, |_| true, &mut batches)?;
    }
    Ok(batches)
}

/// Looks into the log and the journal of one folder, as far as it `may_have` those folders.
fn check_root(
    tree: &mut dyn Tree,
    folder: &Path,
    may_have: impl Fn(&str) -> bool,
    batches: &mut UnfinishedBatches,
) -> Result<()> {
    for format in &LAKE_FORMATS {
        if may_have(format.log_folder) {
            let names = tree.names_if_readable(&folder.join(format.log_folder));
            format.refuse(folder, &names)?;
        }
    }
    if may_have(journal::FOLDER) {
        let names = tree.names_if_readable(&folder.join(journal::FOLDER));
        batches.add(names).map_err(in_file(folder))?;
    }
    Ok(())
}

/// A file that was found.
#[derive(PartialEq)]
pub struct Found {
    /// Its path in the tree.
    pub path: PathBuf,
    /// How many of the last names of the path were not spelt out by the user.
    pub depth: usize,
}

/// The files of data below a folder.
pub fn files_below(tree: &mut dyn Tree, folder: &Path) -> Result<Vec<Found>> {
    let mut walk = Walk::new(tree, folder)?;
    walk.add_folder(folder, 0)?;
    Ok(walk.found)
}

/// The files that match a pattern, and those below each folder that does.
pub fn files_of_pattern(tree: &mut dyn Tree, pattern: &Path) -> Result<Vec<Found>> {
    let (folder, pattern) = Pattern::split(pattern);
    let mut walk = Walk::new(tree, &folder)?;
    walk.add_matches(&folder, 0, &pattern, &pattern.start())?;
    Ok(walk.found)
}

struct Walk<'a> {
    tree: &'a mut dyn Tree,
    found: Vec<Found>,
    unfinished: UnfinishedBatches,
}

impl<'a> Walk<'a> {
    fn new(tree: &'a mut dyn Tree, start: &Path) -> Result<Self> {
        Ok(Self {
            unfinished: check_above(tree, start)?,
            tree,
            found: Vec::new(),
        })
    }

    fn sorted_entries(&mut self, folder: &Path, goes_deeper: bool) -> Result<Vec<Entry>> {
        let mut entries = self.tree.entries(folder, goes_deeper)?;
        let has = |name: &str| entries.iter().any(|entry| entry.name == name);
        check_root(self.tree, folder, has, &mut self.unfinished)?;
        entries.sort();
        Ok(entries)
    }

    fn add_entry(&mut self, folder: &Path, depth: usize, entry: &Entry) -> Result<()> {
        let path = folder.join(&entry.name);
        if entry.is_folder {
            return self.add_folder(&path, depth + 1);
        }
        if !self.unfinished.contains(&path) {
            self.found.push(Found {
                path,
                depth: depth + 1,
            });
        }
        Ok(())
    }

    fn add_folder(&mut self, folder: &Path, depth: usize) -> Result<()> {
        let entries = self.sorted_entries(folder, true)?;
        for entry in entries.iter().filter(|entry| is_data(entry, &entries)) {
            self.add_entry(folder, depth, entry)?;
        }
        Ok(())
    }

    fn add_matches(
        &mut self,
        folder: &Path,
        depth: usize,
        pattern: &Pattern,
        places: &Places,
    ) -> Result<()> {
        let entries = self.sorted_entries(folder, pattern.goes_deeper(places))?;
        for entry in &entries {
            let is_data = is_data(entry, &entries);
            let next = pattern.advance(places, &entry.name, is_data, may_be_other);
            if pattern.is_matched(&next) {
                self.add_entry(folder, depth, entry)?;
            } else if entry.is_folder && !next.is_empty() {
                self.add_matches(&folder.join(&entry.name), depth + 1, pattern, &next)?;
            }
        }
        Ok(())
    }
}

/// Whether a name has the start or the end of something other than data.
fn may_be_other(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    name.starts_with(['.', '_']) || is_clutter(&name)
}

/// Whether it is a copy or a lock of an editor's, a file that Windows keeps for itself, or a read-me.
fn is_clutter(name: &str) -> bool {
    let (stem, extension) = name.split_once('.').unwrap_or((name, ""));
    let is_prose = ["", "txt", "md", "pdf", "html"]
        .iter()
        .any(|prose| extension.eq_ignore_ascii_case(prose));
    name.ends_with('~')
        || name.ends_with(".bak")
        || name.starts_with("~$")
        || matches!(name, "Thumbs.db" | "desktop.ini")
        || (stem
            .replace([' ', '_', '-'], "")
            .eq_ignore_ascii_case("readme")
            && is_prose)
}

/// Whether one of the `entries` of a folder is data. Editors leave copies beside the data, and
/// writers leave things such as `_SUCCESS`, `_manifest.json` and `_temporary/`.
fn is_data(entry: &Entry, entries: &[Entry]) -> bool {
    if !may_be_other(&entry.name) {
        return true;
    }
    let text = entry.name.to_string_lossy();
    if text.starts_with('.') {
        return false;
    }
    // The value in a folder named `key=value` may be any text.
    if entry.is_folder {
        return text.contains('=');
    }
    if is_clutter(&text) {
        return false;
    }
    let Some(extension) = Path::new(&entry.name).extension() else {
        return text.contains('=');
    };
    let is_like_data = |other: &Entry| {
        Path::new(&other.name).extension() == Some(extension)
            && !other.name.to_string_lossy().starts_with(['_', '.'])
    };
    !NOTE_EXTENSIONS.iter().any(|note| extension == *note) || entries.iter().any(is_like_data)
}
