//! One file for each group, in a folder that appears whole or not at all.

use crate::{formats::output_format, plan::Cancellation};
use std::{fs, path::Path, sync::Arc};

use tamis_core::{
    Result,
    budget::Budget,
    error::{in_file, usage},
};

use super::Groups;
use crate::{
    formats::{Format, write},
    io::output::folder_of,
};

impl Groups {
    pub fn split(
        &self,
        folder: &Path,
        format: Format,
        cancel: Option<Arc<Cancellation>>,
    ) -> Result<()> {
        if fs::read_dir(folder).is_ok_and(|mut names| names.next().is_some()) || folder.is_file() {
            return Err(usage(format_args!(
                "{} is taken; name a folder that is new or empty",
                folder.display()
            )));
        }
        let target = fs::canonicalize(folder)
            .or_else(|_| std::path::absolute(folder))
            .map_err(in_file(folder))?;
        fs::create_dir_all(folder_of(&target)).map_err(in_file(folder))?;
        let outer = tempfile::Builder::new()
            .prefix(".tamis-")
            .tempdir_in(folder_of(&target))
            .map_err(in_file(folder))?;
        // The inner folder has the usual permissions, which a temporary one does not.
        let (inner, mut ranges) = (
            outer.path().join("groups"),
            self.ranges(&Budget::unlimited()),
        );
        fs::create_dir(&inner).map_err(in_file(folder))?;
        for number in 0..self.count() {
            let (key, items) = self.group(ranges(number)?)?;
            let text = key
                .iter()
                .map(ToString::to_string)
                .collect::<Vec<_>>()
                .join("_");
            let path =
                |stem: &str| inner.join(format!("{stem}.{}", output_format(format).extension()));
            let stem = safe_stem(&text);
            // No stem holds a `~`, so a numbered name collides with none, even where letter case is
            // ignored.
            let path = if stem == text && !is_device(&stem) && !path(&stem).exists() {
                path(&stem)
            } else {
                path(&format!("{stem}~{}", number + 1))
            };
            let mut plan = items.plan();
            plan.hooks.cancel = cancel.clone();
            write::to_file(&plan, format, &path)?;
        }
        fs::rename(&inner, &target).map_err(in_file(folder))
    }
}

/// A name that no system takes for a path, a hidden file, a flag or a marker.
fn safe_stem(text: &str) -> String {
    let safe = |(at, c): (usize, char)| {
        if c.is_alphanumeric() || (at > 0 && "-_. ".contains(c)) {
            c
        } else {
            '+'
        }
    };
    let stem: String = text.chars().take(50).enumerate().map(safe).collect();
    if stem.is_empty() { "+".into() } else { stem }
}

/// Whether Windows reserves the name.
fn is_device(stem: &str) -> bool {
    let name = stem
        .split('.')
        .next()
        .unwrap_or_default()
        .trim_end_matches(|c: char| c.is_ascii_digit() || c == ' ');
    ["con", "prn", "aux", "nul", "com", "lpt"]
        .iter()
        .any(|device| device.eq_ignore_ascii_case(name))
}
