//! The one table of keys, for aggregates, unique rows, groups, alignment and unique rules.
//!
//! - `code`: turns each value of a key into 16 bytes that are equal exactly when the values are.
//! - `json`: gives lists and objects that hold the same values the same text.
//! - `texts`: keeps each text that is too long for that once, under a number.
//! - `slots`: the open-addressing part of a hash table.
//! - `table`: gives each different key the next number, a batch at a time.
//! - `dense`: remembers those numbers by the codes of dictionaries, so that most rows need no hash.
//! - `range`: finds them by the key itself, while the keys are integers that lie close together.
//! - `overlap`: finds the keys that several tables have.
//! - `partitions`: deals rows to several stores by their keys, when one table cannot hold those.
//! - `index`: a table and its overflow, which say which earlier row had a key.
//! - `stored`: the keys of another table that do not fit in memory, in a file that is read at random.
//!
//! **No result may depend on the order of a hash table.** Hashes are seeded at random for each table,
//! so that keys cannot be chosen to collide.

mod code;
mod dense;
mod index;
mod json;
mod overlap;
mod partitions;
mod range;
mod slots;
mod stored;
mod table;
mod texts;

pub use code::are_equal;
pub use index::{KeyIndex, Seen};
pub use json::{CanonicalKey, canonical_json};
pub use overlap::Overlap;
pub use partitions::{KeyedLayout, Overflow, Partitions};
pub use stored::{KeyFile, KeyFileWriter};
pub use table::{KeyTable, MAX_GROUPS, NO_GROUP};
pub use texts::TextHeap;
