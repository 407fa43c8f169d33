//! The groups of flags that commands share. Each has its own heading in the help.
//!
//! **A struct that derives `Args` must not have a doc comment**, because clap would show it in
//! place of the description of every command that uses the struct. The doc comment of a field is
//! the help of its flag.

mod aggregates;
mod contract;
mod dialect;
mod limits;
mod order;
mod output;
mod query;
mod records;
mod source;
mod steps;

pub use aggregates::Aggregates;
pub use contract::ContractFlags;
pub use limits::Limits;
pub use output::Output;
pub use query::Query;
pub use records::Records;
pub use source::{Files, Source, inputs};
pub use steps::add_references;
