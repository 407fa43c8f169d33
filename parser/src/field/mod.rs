//! From a field to a value, or only to the knowledge that it is one.
//!
//! - [`strict`]: the plain decoders. They define what each type accepts.
//! - [`lenient`]: other spellings, each rewritten as the strict one.
//! - `reader`: one field of a column, in any dialect, through those two.
//! - `shape`: branch-free checkers and decoders for the common spellings. What they do not know goes to the reader.
//! - `sieve` and `dense`: the same for many fields at once. What they do not know goes to the shapes.
//! - `column`: the loops over a column.

mod column;
mod dense;
pub mod lenient;
mod reader;
mod shape;
mod sieve;
pub mod strict;

pub use column::Habit;
pub use reader::{Reader, Role};
