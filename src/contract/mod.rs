//! Contracts: what a file must obey beyond the types of its fields.
//!
//! - `builder`: the contract itself, and how a scan takes it up.
//! - `file`: reading one from a file of either kind.
//! - `stored`: its own format, which is TOML. `table_schema`: Frictionless Table Schemas.
//! - `draft`: writing one from good data.
//! - `error`: mistakes in a contract.

pub(crate) mod builder;
mod draft;
mod error;
mod file;
mod stored;
mod table_schema;

pub use builder::Contract;
