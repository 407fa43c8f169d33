//! Finds the first fault of a record.
//!
//! The fast paths only say which record is faulty. That record is then read again here, with the
//! plain tokenizer and the plain field reader, so **no message depends on which fast path ran**.

use tamis_core::error::{Fault, Report, excerpt};

use super::{
    ERROR_CELL_MARK,
    advice::advice,
    error::{MAX_SHOWN_CHARS, RecordError},
    record::Record,
};
use crate::{
    dialect::Rules,
    field::{Reader, Role},
};

/// A fault, and the field of the record in which it lies.
#[derive(Clone, Copy, Debug)]
pub struct FieldFault<'a> {
    /// What is wrong.
    pub fault: Fault,
    /// The column, from 0. For a wrong number of fields, it is the first that is absent or extra.
    pub column: usize,
    /// The raw field, with its quotes and spaces.
    pub text: &'a [u8],
    /// The number of fields that the record has, and the number that it should have.
    pub counts: [usize; 2],
}

/// Finds a fault that a field has whatever its type: a NUL, a misplaced quote or CR, or bad UTF-8.
pub(super) fn structure_fault<'a>(
    record: &Record,
    column: usize,
    text: &'a [u8],
) -> Option<FieldFault<'a>> {
    let fault = if text.contains(&0) {
        Fault::Nul
    } else if let Some((fault, _, faulty_column)) = record.fault
        && faulty_column == column
    {
        fault
    } else if simdutf8::basic::from_utf8(text).is_err() {
        Fault::Encoding
    } else {
        return None;
    };
    Some(FieldFault {
        fault,
        column,
        text,
        counts: [record.fields; 2],
    })
}

/// Checks a field against the type of its column, if that makes sense in this record. `is_text`
/// says that the whole record is UTF-8 without a NUL.
#[inline(always)]
fn type_fault<'a>(
    record: &Record,
    is_text: bool,
    readers: &[Reader],
    column: usize,
    text: &'a [u8],
) -> Option<FieldFault<'a>> {
    let reader = readers.get(column)?;
    let is_type_known = match record.fault {
        // With the wrong number of fields, none can be trusted to be in its column.
        None if record.fields != readers.len() => false,
        None if is_text => true,
        // Inference leaves out malformed records, so an inferred type says nothing about this one.
        _ => reader.role() == Role::Declared,
    };
    if !is_type_known {
        return None;
    }
    Some(FieldFault {
        fault: reader.check(text).err()?,
        column,
        text,
        counts: [record.fields, readers.len()],
    })
}

/// Reads the record at `start`. Returns it, and its first fault with the position at which the
/// faulty field starts. `readers` has one reader for each field that a record should have.
pub fn diagnose<'a>(
    rules: &Rules,
    readers: &[Reader],
    data: &'a [u8],
    start: usize,
) -> (Record, Option<(FieldFault<'a>, usize)>) {
    // Which checks apply to a field depends on the whole record, so it is read twice.
    let record = rules.record(data, start, |_| {});
    let bytes = &data[start..record.end];
    let is_text = simdutf8::basic::from_utf8(bytes).is_ok() && !bytes.contains(&0);
    let mut first_fault = None;
    let mut field_start = start;
    let mut column = 0;
    rules.record(data, start, |end| {
        let text = &data[field_start..end];
        if first_fault.is_none() {
            first_fault = structure_fault(&record, column, text)
                .or_else(|| type_fault(&record, is_text, readers, column, text))
                .map(|fault| (fault, field_start));
        }
        field_start = end + 1;
        column += 1;
    });
    if first_fault.is_none() && record.fault.is_none() && record.fields != readers.len() {
        let wrong_count = FieldFault {
            fault: Fault::FieldCount,
            column: record.fields.min(readers.len()),
            text: &[],
            counts: [record.fields, readers.len()],
        };
        first_fault = Some((wrong_count, start));
    }
    (record, first_fault)
}

impl FieldFault<'_> {
    /// Reports what was expected, what was found and what to do. The caller adds the place.
    ///
    /// `record` is the text of the record, and `readers` has one reader for each of its columns.
    pub fn report(&self, rules: &Rules, readers: &[Reader], record: &[u8]) -> Box<Report> {
        if let Some(name) = self.text.strip_suffix(ERROR_CELL_MARK.as_bytes()) {
            let name = excerpt(name, MAX_SHOWN_CHARS);
            return RecordError::ErrorCell { name }.report_mismatch();
        }
        let report = self
            .cause(rules, readers.get(self.column))
            .report_mismatch();
        match advice(self.fault, rules, readers, record) {
            Some(advice) => report.hint(advice),
            None => report,
        }
    }

    fn cause(&self, rules: &Rules, reader: Option<&Reader>) -> RecordError {
        let raw = excerpt(self.text, MAX_SHOWN_CHARS);
        let field = reader.and_then(Reader::field).cloned();
        match self.fault {
            Fault::FieldCount => {
                let [found, expected] = self.counts;
                RecordError::FieldCount { found, expected }
            }
            Fault::StrayQuote => RecordError::StrayQuote { raw },
            Fault::TextAfterQuote => RecordError::TextAfterQuote { raw },
            Fault::UnclosedQuote => RecordError::UnclosedQuote { raw },
            Fault::LineEnd => RecordError::BareCr,
            Fault::Nul => RecordError::Nul { raw },
            Fault::Encoding => RecordError::NotUtf8 { raw },
            Fault::Missing => RecordError::MissingValue { field },
            fault => RecordError::bad_value(fault, reader, &rules.text(self.text)),
        }
    }
}
