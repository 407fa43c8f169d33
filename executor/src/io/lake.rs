//! Recognises the folder of a table whose log says which of its files count.
//!
//! Such a folder also holds deleted, superseded and uncommitted rows. **Reading its files as they lie
//! gives wrong rows**, and files that are added to it are never seen.

use std::path::{Path, PathBuf};

use tamis_core::{ErrorKind, Result, error::Cause, hint::Hint};

/// A kind of table.
#[derive(Debug)]
pub struct LakeFormat {
    title: &'static str,
    /// The folder, inside the table's own, that holds its log.
    pub log_folder: &'static str,
    /// Whether a name in such a folder shows that it is a log.
    is_log_entry: fn(&str) -> bool,
    /// Python that gives the table's rows as an Arrow stream.
    stream: &'static str,
}

/// The kinds that are recognised.
pub static LAKE_FORMATS: [LakeFormat; 4] = [
    LakeFormat {
        title: "a Delta table",
        log_folder: "_delta_log",
        is_log_entry: |_| true,
        stream: "deltalake.DeltaTable(path).to_pyarrow_dataset().scanner().to_reader()",
    },
    LakeFormat {
        title: "an Iceberg table",
        log_folder: "metadata",
        is_log_entry: is_iceberg_metadata,
        stream: "catalog.load_table(name).scan().to_arrow_batch_reader()",
    },
    LakeFormat {
        title: "a Hudi table",
        log_folder: ".hoodie",
        is_log_entry: |_| true,
        stream: "spark.read.format(\"hudi\").load(path).toArrow()",
    },
    LakeFormat {
        title: "a Spark streaming table",
        log_folder: "_spark_metadata",
        is_log_entry: |_| true,
        stream: "spark.read.load(path).toArrow()",
    },
];

#[derive(Debug, thiserror::Error)]
#[error("{} is {}, and only its log says which of its files hold its rows", .folder.display(), .format.title)]
struct LakeTable {
    folder: PathBuf,
    format: &'static LakeFormat,
}

impl Cause for LakeTable {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Usage
    }

    fn hint(&self) -> Option<Hint> {
        let stream = self.format.stream;
        let text = format!(
            "pass it in as an Arrow stream, as in Python with tamis.scan({stream}); to add rows, give to_arrow() to the table's own library"
        );
        Some(text.into())
    }
}

impl LakeFormat {
    /// Fails if `folder` is a table of this kind. `names` are those in its `log_folder`.
    pub fn refuse(&'static self, folder: &Path, names: &[String]) -> Result<()> {
        if !names.iter().any(|name| (self.is_log_entry)(name)) {
            return Ok(());
        }
        Err(LakeTable {
            folder: folder.into(),
            format: self,
        }
        .into())
    }
}

/// Iceberg names each version `v3.metadata.json` or `00003-UUID.metadata.json`, perhaps with a `.gz`.
fn is_iceberg_metadata(name: &str) -> bool {
    const UUID_CHARS: usize = 36;
    let is_number = |text: &str| text.parse::<u64>().is_ok();
    let Some((stem, _)) = name.split_once('.') else {
        return false;
    };
    let is_version = match stem.split_once('-') {
        Some((number, uuid)) => is_number(number) && uuid.len() == UUID_CHARS,
        None => stem.strip_prefix('v').is_some_and(is_number),
    };
    is_version && name.contains(".metadata.json")
}
