//! Parquet as a source and as output. The `parquet` crate reads metadata, and checks and
//! decompresses pages.
//!
//! - What a file holds: `file` (its footer), `columns` (its schema as ours), `folders`
//!   (`key=value`).
//! - Reading: `chunk` (raw pages, counted and bounded), `encodings`, `values` and `page`
//!   (decoding), `cursor` (one column of a row group), `nested` (through the Arrow reader),
//!   `batch`.
//! - Skipping: `evidence` (what is sound), `skipping` (what it proves).
//! - `source`: row groups as tasks. `write`: blocks as a file.

mod batch;
mod chunk;
mod columns;
mod cursor;
mod encodings;
mod evidence;
mod file;
mod folders;
mod nested;
mod page;
mod skipping;
mod source;
mod values;
mod write;

pub use source::ParquetSource;
use tamis_core::{
    Error, ErrorKind, Result,
    error::{Fault, Report},
};
pub use write::ParquetOutput;

/// The key of the file's metadata that holds a JSON object of units by column name.
const UNITS_KEY: &str = "tamis:units";

fn damaged(reason: impl std::fmt::Display) -> Error {
    Report::new(ErrorKind::Data(Fault::Damaged), reason).error()
}

fn failure(error: parquet::errors::ParquetError) -> Error {
    match error {
        parquet::errors::ParquetError::External(inner) => match inner.downcast::<Error>() {
            Ok(ours) => *ours,
            Err(other) => other
                .downcast::<std::io::Error>()
                .map_or_else(damaged, |io| io.downcast().unwrap_or_else(damaged)),
        },
        parquet::errors::ParquetError::General(message) => damaged(message),
        other => damaged(other),
    }
}

/// Calls the crate, which is known to panic on some damaged files.
fn guarded<T>(call: impl FnOnce() -> parquet::errors::Result<T>) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(call))
        .map_err(|_| damaged("the file is damaged"))?
        .map_err(failure)
}
