//! Finds a feature of the dialect that first shows in a record far below the sample.
//!
//! **A feature is taken up only if it makes that record sound**, and only if the dialect has left it
//! open. Anything else is a fault of the record.

use tamis_core::error::Fault;

use crate::dialect::{Dialect, Rules};

/// Returns the one setting that `dialect` lacks to read the malformed record at `start` of `text`
/// as `width` fields, if there is one. `may_change_delimiter` says that the delimiter was guessed.
pub fn amendment(
    dialect: &Dialect,
    may_change_delimiter: bool,
    text: &[u8],
    start: usize,
    width: usize,
) -> Option<Dialect> {
    let record = Rules::new(dialect).ok()?.record(text, start, |_| {});
    let mut setting = Dialect::default();
    match record.fault {
        Some((Fault::TextAfterQuote | Fault::UnclosedQuote, ..)) => setting.escape = Some('\\'),
        None if may_change_delimiter && dialect.delimiter == Some(' ') => {
            setting.whitespace = Some(true);
        }
        _ => return None,
    }
    let amended = dialect.or(&setting);
    let record = Rules::new(&amended).ok()?.record(text, start, |_| {});
    let is_mended = amended != *dialect && record.fault.is_none() && record.fields == width;
    is_mended.then_some(setting)
}
