//! Finds the records and fields in CSV bytes.
//!
//! There are two tokenizers. The plain one defines every dialect. **The SIMD one must find the same
//! positions, or else leave the chunk to the plain one.**
//!
//! - `lines`: finds and counts line ends, without regard to quotes.
//! - `record`: the plain tokenizer, which reads one record at a time.
//! - `recover`: finds where reading resumes after broken quotes.
//! - `pad`: fills short records with missing values.
//! - `unquote`: removes the spaces, quotes and escapes from a field.
//! - `structure`: the SIMD tokenizer.
//! - `utf8`: its check of the encoding.
//! - `pattern`: says which of its positions belong to which column.
//! - `index` and `fields`: present the positions as rows and columns.
//! - `cut`: finds where a buffer can be split between records.
//! - `header`: matches the first record with the columns of a schema.
//! - `fault`: finds the first fault of a record.
//! - `advice`: finds the setting that would mend it.
//! - `error`: the messages and hints for faulty records and headers.

mod advice;
mod cut;
mod error;
mod fault;
mod fields;
mod header;
mod index;
mod lines;
mod pad;
mod pattern;
mod record;
mod recover;
mod structure;
mod unquote;
mod utf8;

pub use cut::{cut_by_parity, cut_by_reading, cut_by_recovering, has_odd_quotes};
pub use fault::{FieldFault, diagnose};
pub use fields::Fields;
pub use header::{Columns, distinct_names, folded_name, names};
pub use index::{ChunkText, Ends, Index, Malformed, Occurrences, SkippedRecords};
pub use lines::{count_lines, line_length};
pub use pad::pad_records;
pub(crate) use pattern::{Pattern, Phases, STRIP_BLOCKS};
pub use record::Record;
pub use structure::MayHave;

/// The byte order mark in UTF-8. It may come before the text, and is no part of it.
pub const BOM: &[u8] = "\u{feff}".as_bytes();

/// What ends the field for an error cell, in the text that a sheet is printed as. Its NUL makes the
/// record faulty, whatever the type of the column.
pub const ERROR_CELL_MARK: &str = "\0#";

/// The byte with which DOS programs mark the end of a text.
pub const CTRL_Z: u8 = 0x1a;

/// The number of bytes that must follow a chunk, so that a vector can be loaded at any position in
/// it. Each of them is [`FILLER`].
pub const PADDING: usize = 128;

/// The byte that pads a chunk. It is a letter, because no dialect gives a letter a meaning.
pub const FILLER: u8 = b'x';

/// The length of the longest record that can be read. Positions have 32 bits, and must also reach
/// the decoded text that is appended to the chunk.
pub const MAX_RECORD_BYTES: usize = 1 << 30;
