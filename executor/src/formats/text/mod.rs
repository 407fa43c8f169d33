//! Rows as text: CSV, JSON Lines, and an aligned table.
//!
//! - `output`: each [`Style`] as an output format.
//! - `sink`: turns the kept rows of a batch into text.
//! - `buffer`: appends short texts quickly, and quotes them.
//! - `align`: pads cells into a table.
//! - `rejects`: the file of faulty records.

mod align;
mod buffer;
mod output;
mod rejects;
mod sink;

pub use align::Aligner;
pub use buffer::OutputBuffer;
pub use rejects::Rejects;
pub use sink::{Style, TextFormat, TextSink};
