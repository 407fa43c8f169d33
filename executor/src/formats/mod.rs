//! The file formats. No other layer of the executor names one.
//!
//! - [`mod@format`]: what a format must offer, to be read or written.
//! - `list`: the one list of formats.
//! - `options`: a format with its settings.
//! - `open`: runs a plan with the format that its files have.
//! - `dataset`: the columns of paths, and unions of files that differ, for every format.
//! - `suggest`: the types that a plan suggests for columns without values.
//! - [`mod@write`]: runs a plan into a file or a stream.
//! - `rejects`: writes the faulty records of a run, in any output format.
//! - `text_input`: opens a file of text and cuts it into chunks, for `csv` and `jsonl`.
//! - `csv`, `jsonl`, `parquet`, `arrow`: each reads its format. The last two also write theirs.
//! - `parquet_format`: recognises Parquet, even in a build that cannot read it.
//! - [`text`]: writes CSV, TSV, JSON Lines and aligned tables, which share one sink.

#[cfg(feature = "arrow")]
pub mod arrow;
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
mod suggest;
pub mod text;
mod text_input;
pub mod write;

pub use list::{
    CSV, Format, PARQUET, input_format, is_in_first_release, output_format, reader_name,
};
pub use open::{bind, execute, execute_in, format_of, open};
pub use options::WriteOptions;
#[cfg(feature = "parquet")]
pub use parquet::Addition;
