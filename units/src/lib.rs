//! Units of measurement, and the exact arithmetic that comparing across them needs.
//!
//! - `unit`: a dimension, a kind and an exact scale.
//! - `vocabulary`: the named units and prefixes.
//! - `syntax`: products, quotients and powers as text.
//! - [`exact`]: between floats, decimal text and rationals.

pub mod exact;
mod syntax;
mod unit;
mod vocabulary;

pub use unit::{Conversion, Unit, UnitError};
