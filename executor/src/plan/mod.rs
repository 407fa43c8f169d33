//! What a scan is asked to do. A plan holds no open file and no state of a run, so it can be
//! cloned, stored and run again.
//!
//! - `scan`: the plan itself, with its source and its settings.
//! - `step`: what is done to the rows, in the order in which it was written.
//! - `totals`: an aggregation with expressions and conditions, as steps.
//! - `demands`: what it asks of the columns of its source.
//! - `gate`: the rules of its contract.
//! - `guesses`: what was guessed about its source.
//! - `limits`: what a run may use.
//! - `hooks`: what belongs to this process, such as cancellation and progress.
//! - `transaction`: the files that a run reads and writes, and the order in which outputs appear.
//! - `slice`: the share of a file that one part of a split scan reads.
//! - `once`: a stream, which only one run can read.
//! - [`serde_with`]: how some values are stored.

mod demands;
mod gate;
mod guesses;
mod hooks;
mod limits;
mod once;
mod scan;
pub mod serde_with;
mod slice;
mod step;
mod totals;
mod transaction;

pub use demands::{Demand, Demands};
pub use gate::{Bounds, Gate, MaxRejects, Rule};
pub use guesses::Guesses;
pub use hooks::{Cancellation, Hooks, Progress, Watcher};
pub use limits::Limits;
pub use once::Once;
pub use scan::{Files, Input, LaterOrder, Origin, PartPaths, Plan, Rows};
pub use slice::{Identity, Slice};
pub use step::{
    Grouping, Join, SortKey, Stage, Step, WILDCARD, filled, fits, in_acting_order, tally,
};
pub use totals::Totals;
pub use transaction::{Allowance, FileId, Role, Transaction, Unpublished};
