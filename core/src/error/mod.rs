//! The one error type of every crate.
//!
//! Each part of tamis lists its failures in an enum that implements [`Cause`]. A cause becomes a
//! [`Report`], to which callers add the file, record and column as it travels up. Users receive
//! the report as a read-only [`Error`].
//!
//! - `kind`: the categories that programs act on, and their stable codes.
//! - `report`: causes, and the reports made from them.
//! - `public`: the error that users see, and how it prints.
//! - `escape`: makes text from a file safe to print.
//!
//! Code must decide by an error's kind or cause, never by its text.

mod escape;
mod kind;
mod public;
mod report;

pub use escape::{excerpt, is_control};
pub use kind::{ErrorKind, Fault, KINDS, Limit};
pub use public::{Error, Result, cause_of, hint_of, in_file};
pub use report::{Cause, Report, Span};
