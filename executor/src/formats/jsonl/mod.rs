//! Reads JSON Lines as a source: one object on each line, whose keys are the columns.
//!
//! Types are guessed from a sample, and a run learns from the rest as it goes. **It starts again
//! only if what it learns changes its result.**
//!
//! - `array`: turns a JSON array into such lines.
//! - `values`: the type that some values call for, and whether a value fits a type.
//! - `missing`: the values beside `null` that stand for missing ones.
//! - `columns`: the columns that the keys so far make.
//! - `checker`: checks one line, and notes what is new in it.
//! - `batch`: the lines of a chunk as batches that decode on demand.
//! - `faults`: reports a faulty line, or sets it aside.
//! - `scan`: makes one pass over the files, or over a sample.
//! - `source`: the `Source` that joins all of these.
//! - `format`: the entry in the list of formats.

mod array;
mod batch;
mod checker;
mod columns;
mod faults;
mod format;
mod missing;
mod scan;
mod source;
mod values;

pub use format::JsonlFormat;
