//! The parsers of tamis: for CSV, for JSON Lines, for conditions and for schemas.
//!
//! This crate does no I/O. Its callers give it bytes or text that are already in memory.
//!
//! - [`dialect`]: the settings that say how a file differs from strict CSV.
//! - [`csv`]: finds the records and fields in CSV bytes, and explains a faulty record.
//! - [`field`]: validates a field against the type of its column, and decodes it.
//! - [`sniff`]: detects the dialect of a file, and infers the types of its columns.
//! - [`json`]: checks a line of JSON, and finds the value of each key.
//! - [`partition`]: reads the name of a `key=value` folder.
//! - [`syntax`]: parses conditions, literals and schemas from text.

pub mod csv;
pub mod dialect;
pub mod field;
pub mod json;
pub mod partition;
pub mod sniff;
pub mod syntax;
