//! From a source to a sink. Nothing here knows any file format.
//!
//! A [`source`] offers its [`columns`]. A [`pass`] is bound to those ([`binding`], with its
//! [`change`]s). The source then runs on a [`worker`] pool, and hands each [`batch`] to that
//! worker's [`pipeline`]: the changes ([`changed`]), the program, and a [`sink`]. What the sinks
//! make is [`commit`]ted in file order. [`run`] does all this once for a job, and again if an
//! inferred type turns out wrong.
//!
//! - [`gather`] is the sink that makes blocks of rows, and [`table`] is those blocks as a source.
//! - [`lines`] lets a stage hold rows as the lines that a text output will write.
//! - [`aggregate`] is the sink that keeps figures for each key, with all that finishes them.
//! - [`shape`] follows the steps that add, rename, drop and select columns, and [`added`] computes
//!   the added ones. [`references`] collects the keys of other tables.
//! - `unit_names` keeps the unit in the name of a column true.
//! - [`derived`] columns come from outside their own row.
//! - [`members`] carries a step on a member of a nested column over to that column.
//! - [`adapt`] shows the batches of one source as those of a wider one, and [`cast`] widens their
//!   values.
//! - [`side`] outputs take rows beside the sink.
//! - [`rules`] holds rows to a contract, before the changes.
//! - [`faults`] are records that were set aside, and [`position`] says where in a file they are.
//! - [`error`] says why a step of a plan cannot be bound, or fails on a row.

pub mod adapt;
pub mod added;
pub mod aggregate;
pub mod batch;
pub mod binding;
pub mod cast;
pub mod change;
pub mod changed;
pub mod columns;
pub mod commit;
pub mod derived;
pub mod error;
pub mod faults;
pub mod gather;
pub mod lines;
pub mod members;
pub mod pass;
pub mod pipeline;
pub mod position;
pub mod references;
pub mod rules;
pub mod run;
pub mod shape;
pub mod side;
pub mod sink;
pub mod source;

pub mod table;
mod unit_names;
pub mod worker;
