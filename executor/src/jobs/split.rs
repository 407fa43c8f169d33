//! Writes one file for each group.
//!
//! The folder appears whole or not at all. **A file's name comes from the data**, and must never be
//! taken for a path.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use tamis_core::{Result, budget::Budget, value::Value};

use super::write;
use crate::{
    formats::Format,
    io::folder::{OlderFiles, OutputFolder},
    ops::group::Groups,
    plan::{Hooks, Role, Transaction},
    planner::Query,
};

/// At four bytes each, this many characters leave room for a suffix in a name of 255 bytes.
const MAX_STEM_CHARS: usize = 50;

/// Stands in a file's name for a character that is not safe there.
const REPLACEMENT: char = '+';

/// The names that Windows reserves for devices, without their digits.
const DEVICE_NAMES: [&str; 6] = ["con", "prn", "aux", "nul", "com", "lpt"];

/// Writes each group to a file named after its key, in a folder that must be new or empty.
pub fn split(groups: &Groups, folder: &Path, format: Format, hooks: &Hooks) -> Result<()> {
    let folder = OutputFolder::create(folder, OlderFiles::Refuse)?;
    let staging = folder.staging();
    let transaction = hooks.transaction.upgrade().unwrap_or_default();
    // The folder waits for the transaction, so its files need not. They share its allowance.
    let for_files = Arc::new(Transaction::default());
    if let Some(allowance) = transaction.allowance.get() {
        for_files.allowance.get_or_init(|| allowance.clone());
    }
    let mut rows_of = groups.ranges(&Budget::unlimited());
    for number in 0..groups.count() {
        let (key, items) = groups.group(rows_of(number)?)?;
        let mut query = Query::of_table(&items).within(&for_files);
        query.hooks.cancel = hooks.cancel.clone();
        write::to_file(
            &query,
            format,
            &path_for_group(&staging, &key, number, format),
        )?;
    }
    transaction.add(Role::Output, Box::new(folder))
}

/// A free path in `folder`. It is named by the key alone if that is safe, and otherwise ends in
/// `~` and the group's number.
fn path_for_group(folder: &Path, key: &[Value], number: u64, format: Format) -> PathBuf {
    let values: Vec<String> = key.iter().map(ToString::to_string).collect();
    let text = values.join("_");
    let stem = safe_stem(&text);
    let extension = format.extension();
    if stem == text && !is_device(&stem) {
        let path = folder.join(format!("{stem}.{extension}"));
        if !path.exists() {
            return path;
        }
    }
    // No stem holds a `~`, so a numbered name collides with none, even where case is ignored.
    folder.join(format!("{stem}~{}.{extension}", number + 1))
}

/// A name that no system takes for a path, a hidden file, a flag or a marker.
fn safe_stem(text: &str) -> String {
    let mut stem = String::new();
    for (position, c) in text.chars().take(MAX_STEM_CHARS).enumerate() {
        let is_safe = c.is_alphanumeric() || (position > 0 && "-_. ".contains(c));
        stem.push(if is_safe { c } else { REPLACEMENT });
    }
    if stem.is_empty() {
        stem.push(REPLACEMENT);
    }
    stem
}

/// Whether Windows reserves the name, as it does `nul` and `COM1.x`.
fn is_device(stem: &str) -> bool {
    let before_dot = stem.split('.').next().unwrap_or_default();
    let name = before_dot.trim_end_matches(|c: char| c.is_ascii_digit() || c == ' ');
    DEVICE_NAMES
        .iter()
        .any(|device| device.eq_ignore_ascii_case(name))
}
