//! Checks lines of JSON, and finds the value of each key in them.
//!
//! Nothing is decoded and nothing is allocated for a line whose keys have been seen before. A
//! [`LineParser`] gives each key a number, and lists the place and the [`Shape`] of each value.
//! A general parser is too slow: `serde_json` takes three times as long only to check such lines.
//!
//! - `marks`: bitmaps of the bytes that end a string or a run of digits.
//! - `key_id`: the number of a key.
//! - `keys`: the keys that have been seen, and a guess at the one that follows each.
//! - `line`: the grammar.
//! - `shape`: the kind and the length of a value, as bits.
//! - `paths`: the path of a member, and the removal of members.
//! - `string`: escapes.
//! - `error`: why a line is refused.

mod error;
mod key_id;
mod keys;
mod line;
mod marks;
mod paths;
mod shape;
mod string;

pub use error::{LineError, LineFault, MAX_DEPTH, MAX_KEYS};
pub use key_id::KeyId;
pub use keys::Keys;
pub use line::{LineParser, Member, NON_FINITE_WORDS};
pub use paths::{MemberAction, push_key, remove_members};
pub use shape::Shape;
pub use string::unescape;
