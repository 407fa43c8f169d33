//! Columns that come from outside their own row, such as `prev(t by sensor)`.
//!
//! A *derived* column is hidden, and takes a position after the source's own. Conditions and
//! expressions read it as they do any column of the source, so the VM knows nothing of it.
//!
//! - `names`: puts the name of such a column in the place of each call.
//! - `bind`: finds its type, and compiles what it is derived from.
//! - `window`: what is remembered of the earlier rows of each key.
//! - `batch`: a batch with these columns.

mod batch;
mod bind;
mod names;
mod window;

pub use batch::{Deriver, Memories};
pub use bind::Derived;
pub use names::{Request, Requests};
