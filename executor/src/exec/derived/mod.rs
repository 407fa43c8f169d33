//! Columns that come from outside their own row, or that the VM cannot compute:
//! `prev(t by sensor)`, the columns of a joined table, and `cast(s as Int64)`.
//!
//! A *derived* column is hidden, and takes a position after the source's own. Conditions and
//! expressions read it as they do any column of the source, so the VM knows nothing of it.
//!
//! - `names`: puts the name of such a column in the place of each call.
//! - `bind`: finds its type, and compiles what it is derived from.
//! - `window`: what is remembered of the earlier rows of each key.
//! - `relay`: hands that from each task to the next.
//! - `join`: the other table of a join.
//! - `convert`: the conversions between text and other types.
//! - `values`: one such column in one batch, flat or as codes.
//! - `batch`: a batch with these columns.

mod batch;
mod bind;
mod convert;
mod join;
mod names;
mod relay;
mod values;
mod window;

pub use batch::{Deriver, Rejecting};
pub use bind::Derived;
pub use join::{JoinBuilder, JoinedTable};
pub use names::{Request, Requests};
pub use relay::Memories;
