//! Reads rows into the caller's own types, through serde.
//!
//! - `methods`: `Table::deserialize` and `Batch::deserialize`.
//! - `row`: a row as a struct, a map or a tuple.
//! - `cell`: one value of a row.
//! - `error`: why a row does not fit.

mod cell;
mod error;
mod methods;
mod row;
