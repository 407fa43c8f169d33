//! Writes Parquet, with statistics, a page index and units.
//!
//! The workers gather the kept rows into blocks. When there are enough for a row group, its columns
//! are encoded from those blocks by several jobs at once, while the workers fill the next group.
//! **A column holds memory only while it is encoded**, so a wide table costs no more than a long one.
//!
//! From the top down:
//!
//! - `format`: the entry in the list of output formats.
//! - `file`: cuts the blocks into row groups, starts the jobs, and writes their bytes in order.
//! - `schema` and `leaf`: the schema of the file, and how each of its leaves is stored.
//! - `values` and `shred`: list the values and levels of a leaf, from a flat or a nested column.
//! - `chunk`: chooses an encoding for one leaf of one row group, and makes its pages.
//! - `dictionary`, `encodings` and `value`: the encodings, and the bounds of values.
//! - `statistics`: the statistics and the column index of a chunk.
//! - `footer`: the page index and the footer.
//! - `thrift`: the serialisation of all metadata.
//! - `error`: rows that Parquet cannot hold.

mod chunk;
mod dictionary;
mod encodings;
mod error;
mod file;
mod footer;
mod format;
mod leaf;
mod schema;
mod shred;
mod statistics;
mod thrift;
mod value;
mod values;

pub use format::ParquetOutput;
pub use schema::decoded;
