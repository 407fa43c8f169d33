//! Kernels: each evaluates one predicate for 64 rows at a time.
//!
//! A kernel is given a mask of the rows that are still undecided (`care`), and writes a mask of the
//! rows for which its predicate holds (`hits`). It skips each word that has no undecided row, so
//! **what it says of a row outside `care` is arbitrary**. It takes every value as present, and the
//! machine deals with the missing ones.
//!
//! `method` has [`Kernel`], which chooses one of these for a predicate:
//!
//! - `keys`: a set of 64-bit integers or floats.
//! - `texts`: a set of byte strings, mostly decided by `keys` on their first bytes.
//! - `pattern`: `like`, `ilike` and `matches`. `regexes` has the memory that they need,
//!   `recent` remembers their answers, and `substring` finds a fixed text with vectors.
//! - `pair`: a comparison of two columns. It uses `affine` and `fraction` if their types, scales or
//!   units differ.
//!
//! `words` reads a column 64 rows at a time, and `cost` ranks the methods for the compiler.

mod affine;
mod cost;
mod fraction;
mod id;
mod keys;
mod method;
mod pair;
mod pattern;
mod recent;
mod regexes;
mod substring;
mod texts;
mod words;

pub use affine::Affine;
pub(crate) use fraction::Fraction;
pub(crate) use id::KernelId;
pub use method::Kernel;
pub use pair::Pair;
pub use pattern::Pattern;
pub(crate) use pattern::Search;
pub use regexes::Regexes;
pub(crate) use regexes::Searchers;
pub use words::all_or_none;
