//! What a scan is asked to do. A plan holds no open file and no state of a run, so it can be
//! cloned, stored and run again.
//!
//! - `scan`: the plan itself, with its source and its steps.
//! - `stage`: a step that needs all rows, and whose result is the source of the later steps.
//! - `staged`: a plan that is cut in two at such a step.
//! - `demands`: what it asks of the columns of its source.
//! - `gate`: the rules of its contract.
//! - `limits`: what a run may use.
//! - `hooks`: what belongs to this process, such as cancellation and progress.
//! - `transaction`: the files that a run reads and writes, and the order in which outputs appear.
//! - `slice`: the share of a file that one part of a split scan reads.
//! - `once`: a stream, which only one run can read.
//! - [`serde_with`]: how some values are stored.

mod demands;
mod gate;
mod hooks;
mod limits;
mod once;
mod scan;
pub mod serde_with;
mod slice;
mod stage;
mod staged;
mod transaction;

pub use demands::{Demand, Demands};
pub use gate::{Bounds, Gate, MaxRejects, Rule};
pub use hooks::{Cancellation, Hooks, Progress};
pub use limits::Limits;
pub use once::Once;
pub use scan::{Files, Input, Listing, Origin, PartPaths, Plan, Rows, Step};
pub use slice::{Identity, Slice};
pub use stage::{Grouping, Order, SortKey, Stage, StageStep};
pub use staged::Staged;
pub use transaction::{FileId, Role, Transaction, Unpublished};
