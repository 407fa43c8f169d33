//! From CSV bytes to the positions of fields.
//!
//! - `record`: the plain tokenizer, one record at a time. It defines every dialect.
//! - `structure`: the SIMD pass, which finds the same positions or says "look closer".
//! - `utf8`: that pass's check of the encoding.
//! - `pattern`: which of those positions belong to which column.
//! - `index` and `fields`: the positions as rows and columns.
//! - `cut`: where a buffer can be split between records.
//! - `header`: from the first record to the columns of a schema.
//! - `fault`: the words for a faulty record.

mod cut;
mod fault;
mod fields;
mod header;
mod index;
mod pattern;
mod record;
mod structure;
mod utf8;

pub use cut::{cut_by_parity, cut_by_reading, odd_quotes};
pub use fault::{Flaw, diagnose};
pub use fields::Fields;
pub use header::{Columns, distinct_names, line_length, names};
pub use index::{ChunkText, Ends, Index, Misshapen};
pub(crate) use pattern::{Pattern, Phases, STRIP_BLOCKS};
pub use record::{Record, count_lines};
pub use structure::MayHave;

/// Bytes that must follow a chunk, so that a vector can be loaded at any position in it. Each is
/// [`FILLER`].
pub const PADDING: usize = 128;

/// No dialect gives a letter a meaning.
pub const FILLER: u8 = b'x';

/// Positions are 32 bits, and decoded text is appended to the chunk.
pub const MAX_RECORD_BYTES: usize = 1 << 30;
