//! Reads a Frictionless Table Schema as a contract.
//!
//! Types and formats become columns and a dialect, and each constraint becomes a rule. **A property
//! that affects validity must be either translated or refused.**
//!
//! - `package`: the resources of a Data Package, their dialects, and the keys between them.
//! - `schema`: the columns and the rules of one table.
//! - `field`: the type of one field, and the conditions for its constraints.
//! - `json`: the values of a descriptor.

mod field;
mod json;
mod package;
mod schema;

pub(super) use package::parse;
