//! Finds the one setting that would mend a record whose structure is at fault.
//!
//! **A setting is tried on the record before it is advised.** If none mends it, the record is simply
//! wrong, and can only be set aside.

use tamis_core::{
    error::Fault,
    hint,
    hint::{Hint, Setting},
};

use crate::{
    dialect::Rules,
    field::{Reader, Role},
};

/// The advice for the `record` that has this fault, if that depends on the record. `readers` has one
/// reader for each field that a record should have.
pub(super) fn advice(
    fault: Fault,
    rules: &Rules,
    readers: &[Reader],
    record: &[u8],
) -> Option<Hint> {
    let is_mended_by = |rules: Rules| {
        let found = rules.record(record, 0, |_| {});
        found.fault.is_none() && (readers.is_empty() || found.fields == readers.len())
    };
    let escaped = || Rules {
        escape: Some(b'\\'),
        ..rules.clone()
    };
    let unquoted = || Rules {
        quote: None,
        ..rules.clone()
    };
    let (fields, _) = rules.split(record, 0);
    let fits = |(field, reader): (&&[u8], &Reader)| {
        reader.is_text() || reader.role() == Role::Empty || reader.check(field).is_ok()
    };
    let is_short = fault == Fault::FieldCount && fields.len() < readers.len();
    let (setting, effect) = match fault {
        Fault::FieldCount | Fault::TextAfterQuote | Fault::UnclosedQuote
            if matches!(record, [b'#' | b'%', ..]) =>
        {
            (
                Setting::text("comment", char::from(record[0])),
                " leaves out such lines",
            )
        }
        Fault::FieldCount if rules.is_blank(record) => (
            Setting::switch("skip_blank", true),
            " leaves out such lines",
        ),
        Fault::FieldCount if is_short && fields.iter().zip(readers).all(fits) => (
            Setting::switch("pad_rows", true),
            " fills short records, if it is their last fields that are missing",
        ),
        Fault::FieldCount | Fault::TextAfterQuote | Fault::UnclosedQuote
            if is_mended_by(escaped()) =>
        {
            (Setting::text("escape", '\\'), " reads backslash escapes")
        }
        Fault::TextAfterQuote | Fault::UnclosedQuote if is_mended_by(unquoted()) => {
            (Setting::switch("no_quotes", true), " takes quotes as text")
        }
        _ => return None,
    };
    Some(hint![setting, effect])
}
