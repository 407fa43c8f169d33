//! Converts between Arrow's record batches and the columns of tamis.
//!
//! - `types`: converts schemas and fields, in both directions.
//! - `original`: keeps durations, time zones and extension types for the way back.
//! - `borrow`: views an array of a flat type as a column, without a copy for the common types.
//! - `json`: prints nested values as JSON.
//! - `nested`: stores lists, maps and structs as bytes.
//! - `import`: views an array of any type as a column.
//! - `export`: turns vectors into arrays.
//! - `simd`: builds views of text.
//! - `builder`: the kept rows of one column, until they become an array.
//! - `take`: the kept rows of an array that the source has.
//! - `layouts`: the layout in which a consumer wants its text.
//! - `sink`: makes the record batches of a result, on the workers.
//! - `columns`: the columns that a source offers, with the members of its structs.
//! - `source`: record batches as the source of a scan.
//! - `batch`: some rows of one, as the batch that a program reads.
//! - `error`: what can go wrong in any of these.

mod batch;
mod borrow;
mod builder;
mod columns;
mod error;
mod export;
mod import;
mod json;
mod layouts;
mod nested;
mod original;
mod simd;
pub(crate) mod sink;
mod source;
mod take;
mod types;

pub use columns::UNREADABLE_KEY;
pub use error::{ExportError, failure};
pub use export::{interval_to_arrow, nested_array};
pub use import::with_columns;
pub use layouts::TextLayout;
pub use nested::to_bytes as nested_to_bytes;
pub use original::Original;
pub use source::ArrowSource;
pub use types::{from_arrow, schema_from_arrow, schema_to_arrow, with_stated_type};
