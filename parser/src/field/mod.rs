//! From a field to a value, or only to the knowledge that it is one.
//!
//! The plain reader defines what a column accepts, one field at a time:
//!
//! - [`strict`]: the decoders of the strict dialect.
//! - [`lenient`]: other spellings, each rewritten as the strict one.
//! - [`loose`]: further spellings, for a column whose type the user has declared or asked for.
//! - `reader`: one field of a column, in any dialect, through those.
//! - [`conversion`]: a value of one type as one of another, through the reader.
//!
//! Three vector stages come before it, the cheapest first. Each knows the common spellings, which
//! `syntax` and `marks` describe, and passes on the fields that it cannot decide. **A stage may fail to know a
//! valid field, but it must never accept one that the plain reader refuses.** Only the plain reader
//! and a missing value in a required column make a fault.
//!
//! - `bitmask`: validates all short numbers of a chunk at once, without finding any field.
//! - `slots`: validates the fields of one column, several to a vector.
//! - `lanes`: takes off quotes, finds missing values, and validates and decodes 64 chosen fields at
//!   once.
//!
//! `chunk` picks the stages for each column by its `usage`, `validate` runs the last ones over a
//! column, and `decode` gives the values. `written` gives the text, for output that copies it.

mod bitmask;
mod chunk;
pub mod conversion;
mod decode;
mod lanes;
pub mod lenient;
pub mod loose;
mod marks;
mod reader;
mod slots;
pub mod strict;
mod syntax;
#[cfg(test)]
mod tests;
mod usage;
mod validate;
mod written;

pub use chunk::ChunkValidator;
pub use decode::Observations;
pub use reader::Reader;
pub use syntax::Role;
pub use usage::Usage;
pub use written::WrittenColumn;
