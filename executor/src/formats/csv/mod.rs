//! CSV as a source.
//!
//! - `text`: a file's bytes as UTF-8: decompressed, decoded and without its footer.
//! - `header`: what comes before the first row.
//! - `decoding`: how a file's fields map onto the columns.
//! - `chunks`: how workers share the text, cut exactly between records.
//! - `check`: every field of a chunk, batch by batch.
//! - `batch`: the checked fields as a batch that decodes on demand.
//! - `faults`: faulty records, as errors or set aside.
//! - `infer`: the dialect and the types, from a sample and then from what does not fit.
//! - `widen`: how a pass goes on when the guess changes.
//! - `usage`: what a run does with each column.
//! - `needs`: what a plan asks of the inferred columns.
//! - `source`: all of these for each file.
//! - `format`: its entry in the list of formats, and how a file is split into parts.

mod batch;
mod check;
mod chunks;
mod decoding;
mod faults;
mod format;
mod header;
mod infer;
mod needs;
mod source;
mod text;
mod usage;
mod widen;

pub use format::CsvFormat;
