//! Writes rows as text: CSV, TSV, JSON Lines, and an aligned table.
//!
//! - `buffer`: appends short texts quickly, and quotes them for CSV.
//! - `printed`: texts that are printed once, and copied into many rows.
//! - `align`: pads cells into a table.
//! - `writers`: prints the values of a column, by its type.
//! - `cells`: finds the text of each cell a column at a time, and joins those into rows.
//! - `lines`: prints whole rows ahead of a sort, which then moves one text for each row.
//! - `format`: how the header and each row are written in each [`Style`].
//! - `sink`: turns the kept rows of a batch into pieces of text.
//! - `output`: each style as an output format.

mod align;
mod buffer;
mod cells;
mod format;
mod lines;
mod output;
mod printed;
mod sink;
mod writers;

pub use align::Aligner;
pub use format::{Style, TextFormat};
pub use output::TextOutput;
pub use sink::TextSink;
