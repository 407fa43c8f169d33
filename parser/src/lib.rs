//! Text in: CSV bytes, conditions and schemas. No I/O.
//!
//! - [`dialect`]: how a file departs from strict CSV.
//! - [`csv`]: from bytes to the positions of fields, and the words for a faulty record.
//! - [`field`]: from a field to a value, or only to the knowledge that it is one.
//! - [`sniff`]: a dialect and a schema, from the text itself.
//! - [`syntax`]: conditions, literals and schemas as people write them.

pub mod csv;
pub mod dialect;
pub mod field;
pub mod sniff;
pub mod syntax;
