//! Arrow in and out.
//!
//! - `types`: between Arrow's fields and ours.
//! - `import`: an array as a column, without a copy for the common types.
//! - `nested`: lists, maps and structs as bytes, and back.
//! - `export`: a block as a record batch.
//! - `stream`: record batches as a source, and a scan as record batches.

mod export;
mod import;
mod nested;
mod stream;
mod types;

pub use export::record_batch;
pub use import::{Imported, with_columns};
pub use nested::to_bytes as nested_to_bytes;
pub use stream::{ArrowSource, Reader};
pub use types::{from_arrow, schema_from_arrow, schema_to_arrow};

pub fn failure(error: arrow_schema::ArrowError) -> tamis_core::Error {
    match error {
        arrow_schema::ArrowError::ExternalError(inner) => inner
            .downcast()
            .map_or_else(|other| std::io::Error::other(other).into(), |ours| *ours),
        other => std::io::Error::other(other).into(),
    }
}
