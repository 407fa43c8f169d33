//! Reads CSV files as a source.
//!
//! From the chunks that `text_input` cuts to batches:
//!
//! - `header`: reads what comes before the first row.
//! - `decoding`: maps the fields of a file onto the columns of the schema.
//! - `ending`: skips or refuses the totals and the notes below a table.
//! - `padding`: fills the short records of a chunk.
//! - `repeats`: finds the records of a chunk that repeat the header.
//! - `check`: validates every field of a chunk, batch by batch.
//! - `batch`: the validated fields as a batch that decodes on demand.
//! - `faults`: reports a faulty record, or sets it aside.
//! - `scan`: makes one pass over all the files with the above.
//!
//! Inference of the dialect and the types:
//!
//! - `sample`: the rows at the start of a file.
//! - `layouts`: the layout of each file, which is sniffed by itself.
//! - `marks`: the decimal and thousands marks of each file.
//! - `column`: what is known about one column.
//! - `infer`: guesses from the sample, and later from the fields that do not fit.
//! - `types`: the dialect and the columns that the source has at present.
//! - `version`: one guess as the workers use it, and how two guesses differ.
//! - `usage`: what a run does with each column.
//! - `widen`: changes the guess in the middle of a pass.
//! - `type_scan`: passes that are made only to find the types.
//! - `bind`: binds a plan to inferred columns.
//!
//! What the rest of the executor sees:
//!
//! - `source`: the `Source` that joins all of these.
//! - `format`: the entry in the list of formats.
//! - `split`: cuts a file into slices that can be read on their own.
//! - `error`: what can go wrong, beyond the faults that the parser finds.

mod batch;
mod bind;
mod check;
mod column;
mod decoding;
mod ending;
mod error;
mod faults;
mod format;
mod header;
mod infer;
mod layouts;
mod marks;
mod padding;
mod repeats;
mod sample;
mod scan;
mod source;
mod split;
mod type_scan;
mod types;
mod usage;
mod version;
mod widen;

pub use format::CsvFormat;
