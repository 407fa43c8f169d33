//! The flags for what a run leaves behind besides its rows: rejects, a receipt and a recipe.

use std::path::{Path, PathBuf};

use clap::Args;
use tamis::MaxRejects;
use tamis_executor::plan::Role;

#[derive(Args)]
#[command(next_help_heading = "Records of the run")]
pub struct Records {
    /// Set faulty records aside in this file, and go on
    #[arg(long, value_name = "FILE")]
    pub rejects: Option<PathBuf>,
    /// Fail if more records are set aside: a number, or a share such as 5%
    #[arg(long, value_name = "N|P%", requires = "rejects", value_parser = parse_max_rejects)]
    pub max_rejects: Option<MaxRejects>,
    /// Write the rows that are in neither the output nor the rejects to this file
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

    /// Each file that was asked for.
    pub fn files(&self) -> impl Iterator<Item = (Role, &Path)> {
        let paths = [
            (Role::Rejects, &self.rejects),
            (Role::Dropped, &self.dropped),
            (Role::Receipt, &self.receipt),
            (Role::Recipe, &self.save_recipe),
        ];
        let paths = paths.into_iter();
        paths.filter_map(|(role, path)| Some((role, path.as_deref()?)))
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
