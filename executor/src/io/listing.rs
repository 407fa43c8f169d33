//! Finds the files that a folder or a pattern stands for, in any kind of storage.
//!
//! **Files come in name order, one folder at a time**, because that is the order of their rows.

use std::{
    ffi::{OsStr, OsString},
    fs,
    path::{Path, PathBuf},
};

use tamis_core::{Result, error::in_file};

use super::pattern::{Pattern, Places};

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
}

/// A file that was found.
pub struct Found {
    /// Its path in the tree.
    pub path: PathBuf,
    /// How many of the last names of the path were not spelt out by the user.
    pub depth: usize,
}

/// The files of data below a folder.
pub fn files_below(tree: &mut dyn Tree, folder: &Path) -> Result<Vec<Found>> {
    let mut walk = Walk::new(tree);
    walk.add_folder(folder, 0)?;
    Ok(walk.found)
}

/// The files that match a pattern, and those below each folder that does.
pub fn files_of_pattern(tree: &mut dyn Tree, pattern: &Path) -> Result<Vec<Found>> {
    let (folder, pattern) = Pattern::split(pattern);
    let mut walk = Walk::new(tree);
    walk.add_matches(&folder, 0, &pattern, &pattern.start())?;
    Ok(walk.found)
}

struct Walk<'a> {
    tree: &'a mut dyn Tree,
    found: Vec<Found>,
}

impl<'a> Walk<'a> {
    fn new(tree: &'a mut dyn Tree) -> Self {
        Self {
            tree,
            found: Vec::new(),
        }
    }

    fn sorted_entries(&mut self, folder: &Path, goes_deeper: bool) -> Result<Vec<Entry>> {
        let mut entries = self.tree.entries(folder, goes_deeper)?;
        entries.sort();
        Ok(entries)
    }

    fn add_entry(&mut self, folder: &Path, depth: usize, entry: &Entry) -> Result<()> {
        let path = folder.join(&entry.name);
        if entry.is_folder {
            return self.add_folder(&path, depth + 1);
        }
        self.found.push(Found {
            path,
            depth: depth + 1,
        });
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
    name.starts_with(['.', '_']) || is_copy(&name)
}

fn is_copy(name: &str) -> bool {
    name.ends_with('~') || name.ends_with(".bak")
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
    if is_copy(&text) {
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
