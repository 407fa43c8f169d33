//! The oracles of the test suite, for the fuzz targets.

#[path = "../tests/oracle/mod.rs"]
mod shared;

pub use shared::*;
