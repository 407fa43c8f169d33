//! The flags that limit what a run may use.

use std::{path::PathBuf, time::Duration};

use clap::Args;
use tamis::Scan;

use crate::cli::values::{parse_duration, parse_size};

#[derive(Args)]
#[command(next_help_heading = "Limits")]
pub struct Limits {
    /// The most threads [default: one for each core]
    #[arg(short = 'j', long, value_name = "N")]
    threads: Option<usize>,
    /// The most memory [default: 256MiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    memory: Option<u64>,
    /// The most disk for rows that do not fit in memory; 0 forbids spilling
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    disk: Option<u64>,
    /// Where to spill [default: the system's temporary folder]
    #[arg(long, value_name = "DIR", hide_short_help = true)]
    spill_dir: Option<PathBuf>,
    /// The most rows in a batch
    #[arg(long, value_name = "N", hide_short_help = true)]
    batch_rows: Option<usize>,
    /// Fail if more rows are kept
    #[arg(long, value_name = "N")]
    max_rows: Option<u64>,
    /// Fail if more rows are scanned
    #[arg(long, value_name = "N", hide_short_help = true)]
    max_scanned_rows: Option<u64>,
    /// Fail if more bytes are read
    #[arg(long, value_name = "SIZE", value_parser = parse_size, hide_short_help = true)]
    max_scanned_bytes: Option<u64>,
    /// Fail after this long, such as 30s
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    timeout: Option<Duration>,
}

impl Limits {
    /// Sets the limits that were typed. The scan keeps its others, which a recipe may have set.
    pub fn apply(&self, mut scan: Scan) -> Scan {
        if let Some(count) = self.threads {
            scan = scan.threads(count);
        }
        if let Some(bytes) = self.memory {
            scan = scan.memory_bytes(bytes.try_into().unwrap_or(usize::MAX));
        }
        if let Some(bytes) = self.disk {
            scan = scan.disk_bytes(bytes);
        }
        if let Some(folder) = &self.spill_dir {
            scan = scan.spill_dir(folder);
        }
        if let Some(rows) = self.batch_rows {
            scan = scan.batch_rows(rows);
        }
        if let Some(rows) = self.max_rows {
            scan = scan.max_rows(rows);
        }
        if let Some(rows) = self.max_scanned_rows {
            scan = scan.max_scanned_rows(rows);
        }
        if let Some(bytes) = self.max_scanned_bytes {
            scan = scan.max_scanned_bytes(bytes);
        }
        if let Some(duration) = self.timeout {
            scan = scan.timeout(duration);
        }
        scan
    }
}
