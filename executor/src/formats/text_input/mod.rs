//! From an input to chunks of whole records, for every format of text.
//!
//! - `open`: opens an input as UTF-8 text, decompressed and transcoded if necessary.
//! - `body`: that text, as a file or as a stream.
//! - `tail`: keeps the last bytes of a text.
//! - `footer`: leaves out the last lines of a text.
//! - `pipe`: looks at the start of a pipe whose writer may pause.
//! - `sample`: reads the start of an input, without consuming it.
//! - `chunks`: divides the text among the workers, exactly between records.
//! - `lookahead`: finds out whether an open quote is ever closed.
//! - `error`: why an input is not such text.

pub mod body;
pub mod chunks;
pub mod error;
pub mod footer;
mod lookahead;
pub mod open;
pub mod pipe;
pub mod sample;
pub mod tail;
