//! The file formats. No other layer of the executor names one.
//!
//! - [`mod@format`]: what a format must offer, to be read or written.
//! - `list`: the one list of formats.
//! - `options`: a format with its settings.
//! - `open`: opens files with the format that they have. `cache`: what that keeps for the next run.
//! - `dataset`: the columns of paths, and unions of files that differ, for every format.
//! - `suggest`: the types that a plan suggests for columns without values.
//! - `side`: the file of dropped rows, and the digest of a result.
//! - `rejects`: writes the faulty records of a run, in any output format.
//! - `text_input`: opens a file of text and cuts it into chunks, for `csv` and `jsonl`.
//! - `csv`, `jsonl`, `parquet`, `arrow`: each reads its format. The last two also write theirs.
//! - `workbook`: puts sheets, as CSV, in the place of workbooks.
//! - `seekable`: copies a pipe to a spill file, for the formats that cannot be read in order.
//! - `parquet_format`: recognises Parquet, even in a build that cannot read it.
//! - [`text`]: writes CSV, TSV, JSON Lines and aligned tables, which share one sink.

#[cfg(feature = "arrow")]
pub mod arrow;
mod cache;
mod csv;
mod dataset;
pub mod error;
pub mod format;
mod jsonl;
mod list;
mod open;
mod options;
#[cfg(feature = "parquet")]
mod parquet;
mod parquet_format;
mod rejects;
mod seekable;
mod side;
mod suggest;
pub mod text;
mod text_input;
mod workbook;

pub use cache::FormatCache;
pub use list::{CSV, Format, PARQUET, compression_of, input_format, output_format, reader_name};
pub use open::{format_of, list_tables, open};
pub use options::WriteOptions;
#[cfg(feature = "parquet")]
pub use parquet::Addition;
pub use rejects::Rejects;
pub use side::{DroppedFile, ResultDigest};
