//! The flags for what a run leaves behind besides its rows: rejects, a receipt and a recipe.

use std::path::{Path, PathBuf};

use clap::Args;
use tamis::MaxRejects;

use crate::report;

#[derive(Args)]
#[command(next_help_heading = "Records of the run")]
pub struct Records {
    /// Set faulty records aside in this file, and go on
    #[arg(long, value_name = "FILE")]
    pub rejects: Option<PathBuf>,
    /// Fail if more records are set aside: a number, or a share such as 5%
    #[arg(long, value_name = "N|P%", requires = "rejects", value_parser = parse_max_rejects)]
    pub max_rejects: Option<MaxRejects>,
    /// Write the rows that the filter does not keep to this file, which takes another pass
    #[arg(long, value_name = "FILE")]
    pub dropped: Option<PathBuf>,
    /// Write what was read and kept, with digests, for `tamis run`
    #[arg(long, value_name = "FILE")]
    pub receipt: Option<PathBuf>,
    /// Leave the digests out of the receipt, which saves a pass
    #[arg(long, hide_short_help = true)]
    pub no_digests: bool,
    /// Write the scan as JSON, for `tamis run`
    #[arg(long, value_name = "FILE")]
    pub save_recipe: Option<PathBuf>,
    /// Print no notes and no progress
    #[arg(short, long)]
    pub quiet: bool,
}

impl Records {
    /// Whether a receipt or a recipe is to be written.
    pub fn saves_scan(&self) -> bool {
        self.receipt.is_some() || self.save_recipe.is_some()
    }

    /// Ends the process if two of the files to be written, `output` among them, are the same file.
    pub fn validate(&self, output: Option<&Path>) {
        let paths = [
            self.rejects.as_deref(),
            self.dropped.as_deref(),
            self.receipt.as_deref(),
            self.save_recipe.as_deref(),
            output,
        ];
        let mut seen = Vec::new();
        for file in paths.into_iter().flatten().filter_map(resolve_file) {
            if seen.contains(&file) {
                report::refuse(
                    "the output, the rejects, the dropped rows, the receipt and the recipe need a file each",
                );
            }
            seen.push(file);
        }
    }

    /// Ends the process if the receipt or the recipe would be written over one of `inputs`.
    pub fn protect_inputs(&self, inputs: &[PathBuf]) {
        if let Some(path) = &self.dropped {
            if inputs.iter().any(|input| {
                input.as_os_str() == "-" || resolve_file(input).is_none() && !input.is_dir()
            }) {
                report::refuse("--dropped reads the input twice; save it to a file first");
            }
            if is_among(path, inputs) {
                report::refuse(
                    "the dropped rows would replace an input file; give them a file of their own",
                );
            }
        }
        for path in [&self.receipt, &self.save_recipe].into_iter().flatten() {
            if is_among(path, inputs) {
                report::refuse(
                    "a receipt or a recipe would replace an input file; give it a file of its own",
                );
            }
        }
    }
}

fn parse_max_rejects(text: &str) -> Result<MaxRejects, &'static str> {
    let limit = match text.strip_suffix('%') {
        Some(percent) => percent
            .parse()
            .ok()
            .filter(|percent| (0.0..=100.0).contains(percent))
            .map(MaxRejects::Percent),
        None => text.parse().ok().map(MaxRejects::Records),
    };
    limit.ok_or("expected a number of records, or a share from 0% to 100%")
}

/// The full path of a regular file, which need not exist yet. Anything else, such as `/dev/null`,
/// can be shared, and gives `None`.
fn resolve_file(path: &Path) -> Option<PathBuf> {
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return None;
    }
    path.canonicalize()
        .or_else(|_| std::path::absolute(path))
        .ok()
}

/// Whether `path` exists and is one of `files`, under any name.
pub fn is_among(path: &Path, files: &[PathBuf]) -> bool {
    let Ok(path) = path.canonicalize() else {
        return false;
    };
    files
        .iter()
        .any(|file| file.canonicalize().is_ok_and(|file| file == path))
}
