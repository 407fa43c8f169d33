//! What every other crate of tamis builds on. It does no I/O.
//!
//! - What data is: [`types`], [`schema`], [`name`], [`value`], [`text`], [`calendar`], [`iso8601`].
//! - How a batch holds it: [`mod@column`], [`dictionary`], [`bits`], [`decoded`].
//! - How rows outlive their batch: [`vector`].
//! - What can go wrong, and what to do about it: [`error`], [`mod@hint`].
//! - Counted memory: [`budget`], [`arena`].
//! - The processor: [`simd`], [`sync`].

pub mod arena;
pub mod bits;
pub mod budget;
pub mod calendar;
mod cell;
pub mod column;
pub mod decoded;
pub mod dictionary;
pub mod error;
pub mod hint;
pub mod iso8601;
pub mod name;
pub mod schema;
pub mod simd;
pub mod sync;
pub mod text;
pub mod types;
pub mod value;
pub mod vector;

pub use error::{Error, ErrorKind, Result};
