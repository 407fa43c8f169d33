//! The class `Scan`, and the function `scan` that makes one.
//!
//! The struct is apart from its methods, because they make tables, groups and receipts, each of
//! which can make a scan in turn.

mod class;
mod methods;
mod open;
mod options;

pub use class::Scan;
pub use open::open_scan;
