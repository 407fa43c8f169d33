//! Turns a plan into passes and operators, and runs them.
//!
//! ```text
//! filter, add, sort, limit, filter        the steps, as written
//! └─ pass ──┘  └operator─┘  └pass┘ job    one phase, and the last one
//! ```
//!
//! - `query`: a plan, with the rows in memory that it names.
//! - `lower`: cuts the steps into phases, and chooses the operator of each stage.
//! - `operator`: what each operator needs of its pass, and how it is run.
//! - `run`: runs the phases in turn under one budget, one clock and one disk allowance.
//! - `other_tables`: reads the tables that a pass joins or looks in.
//! - `dropped`: finds the rows that are in neither the output nor the rejects.

mod dropped;
mod lower;
mod operator;
mod other_tables;
mod query;
mod run;

pub use lower::{Phase, lower};
pub use operator::{Operator, bind_aggregation_of};
pub use query::Query;
pub use run::{bind, execute, execute_in, execute_observed, first_pass, open};
