//! Units of measurement, and the exact arithmetic that comparing across them needs.
//!
//! Factors are rationals and never floats, so `69.8 degF` is exactly `21 degC`.
//!
//! - `scale`: what a unit means, as a dimension, a kind, a factor and an offset.
//! - `vocabulary`: the named units and the prefixes.
//! - `syntax`: parses products, quotients and powers of named units.
//! - `unit`: a scale together with its spelling.
//! - `conversion`: the exact map from one unit to another.
//! - `coherence`: whether some units can be multiplied as bare numbers.
//! - `error`: why a unit cannot be parsed or converted.
//! - [`exact`]: converts between floats, decimal text and rationals.
//! - [`short`]: finds the short decimal that a float was written as, quickly.

mod coherence;
mod conversion;
mod error;
pub mod exact;
mod scale;
pub mod short;
mod syntax;
mod unit;
mod vocabulary;

pub use coherence::are_coherent;
pub use conversion::Conversion;
pub use error::UnitError;
pub use unit::{Unit, is_in_common_use};
