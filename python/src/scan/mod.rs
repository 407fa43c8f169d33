//! The class `Scan`, and the function `scan` that makes one.
//!
//! - `class`: the struct. It is apart from `methods`, because they make tables, groups and
//!   receipts, each of which can make a scan in turn.
//! - `open`: the function and its keywords. `source`: its first argument.
//! - `options`: the values that `with_options` takes.
//! - `pickle`: a scan as a pickle.

mod class;
mod methods;
mod open;
mod options;
mod pickle;
mod source;

pub use class::Scan;
pub use open::open_scan;
pub use pickle::restore_scan;
pub use source::to_scan;
