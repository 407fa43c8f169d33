//! Holds rows to the rules of a contract, before any step of the plan sees them.
//!
//! - [`set`] binds the rules to a source's columns, as one program with an output for each.
//! - [`repeats`] finds the rows that repeat a unique key. That takes a [`key_pass`], before the run's own.
//! - [`judge`] runs the program on each batch, and makes its [`verdicts`].
//! - [`ledger`] adds those up in file order.
//! - [`totals`] has the rules on the whole table.
//! - [`error`] says why a rule cannot be used, or what has failed.

pub mod error;
pub mod judge;
pub mod key_pass;
pub mod ledger;
pub mod repeats;
pub mod set;
pub mod totals;
pub mod verdicts;
