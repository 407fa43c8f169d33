//! What files of every format have in common when several are read as one table.
//!
//! A format reads files whose columns agree, and knows nothing of their paths. This layer wraps such
//! a source as a *member* of a wider one (see [`adapt`](crate::exec::adapt)). **Files that need
//! none of this are not wrapped**, and cost nothing more.
//!
//! - `format`: decides whether files need it, and cuts them into parts.
//! - `paths`: the columns that come from `key=value` folders and from the path itself.
//! - `folders`: decides the terms of a condition that name only such columns.
//! - `member`: runs one member under the binding of the wider source.
//! - `partitioned`: files whose columns agree, with the columns of their paths.
//! - `union`: files whose columns differ.
//! - `describe`: finds the columns of each such file.
//! - `names`: finds those that differ only by a unit in their names.
//! - `unify`: the columns of all of them.
//! - `error`: why files cannot be read together.

mod describe;
mod error;
mod folders;
mod format;
mod member;
mod names;
mod partitioned;
mod paths;
mod unify;
mod union;

pub use format::{open, split};
