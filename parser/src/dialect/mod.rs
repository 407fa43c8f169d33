//! How a file departs from strict CSV.
//!
//! - `table`: every setting, as one row of [`dialect_settings!`](crate::dialect_settings).
//! - `settings`: [`Dialect`], which holds what the user or the sniffer has said.
//! - `flag`: how a setting is written in the notation that receipts store.
//! - `rules`: [`Rules`], a dialect that has been checked and has its defaults filled in.
//! - `scoped`: the settings that are for one column.
//! - `columns`: the rules of each column, with those settings.
//! - `error`: why a dialect cannot be used.

mod columns;
mod error;
mod flag;
mod rules;
mod scoped;
mod settings;
mod table;

pub use error::DialectError;
pub use flag::Flag;
pub use rules::Rules;
pub(crate) use rules::takes_quoted_missing;
pub use scoped::{DateFormats, split_scope, unscoped};
pub use settings::{Dialect, flag_of, on};
pub use table::kind;
