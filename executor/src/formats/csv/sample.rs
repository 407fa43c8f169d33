//! The rows of a sample, from which `infer` makes its first guess.

use tamis_parser::dialect::{Dialect, Rules, on};

use super::{ending::start_of_totals, header::Header};
use crate::formats::text_input::sample::Sample;

/// The fields of each record of a sample that is complete, well formed, and not skipped.
pub struct SampleRows<'a> {
    text: &'a [u8],
    is_whole: bool,
    rules: Rules,
    offset: usize,
    /// The names in the header, or 0 without one.
    width: usize,
}

impl<'a> SampleRows<'a> {
    /// The rows below `header`.
    pub fn new(sample: &'a Sample, dialect: &Dialect, rules: &Rules, header: &Header) -> Self {
        let mut rules = rules.clone();
        rules.header_records.clone_from(&header.skipped_texts);
        let mut text = rules.without_ctrl_z(&sample.text);
        let offset = header.bytes as usize;
        if sample.is_whole
            && on(dialect.skip_totals)
            && let Some(rows) = text.get(offset..)
            && let Some(end) = start_of_totals(rows, &rules)
        {
            text = &text[..offset + end];
        }
        Self {
            text,
            is_whole: sample.is_whole,
            rules,
            offset,
            width: header.names.as_ref().map_or(0, Vec::len),
        }
    }
}

impl<'a> Iterator for SampleRows<'a> {
    type Item = Vec<&'a [u8]>;

    fn next(&mut self) -> Option<Self::Item> {
        let rules = &self.rules;
        let is_whole = self.is_whole;
        let text = self.text;
        while self.offset < text.len() {
            let (mut fields, record) = rules.split(text, self.offset);
            let fits = |fields| rules.fits_width(fields, self.width);
            let record = rules.recover(text, self.offset, record, fits, is_whole);
            let record_text = &text[self.offset..record.end];
            let is_skipped = (rules.skip_blank && rules.is_blank(record_text))
                || rules.repeats_header(record_text);
            self.offset = record.next;
            if !record.complete && !is_whole {
                return None;
            }
            let is_sound = record.fault.is_none() && memchr::memchr(0, record_text).is_none();
            if is_sound && !is_skipped && !fields.is_empty() {
                if rules.pad_rows && fields.len() < self.width {
                    fields.resize(self.width, &[]);
                }
                if rules.whitespace {
                    // These spaces separate the fields, and are no sign of padding.
                    fields = fields
                        .into_iter()
                        .map(|field| rules.trimmed(field))
                        .collect();
                }
                return Some(fields);
            }
        }
        None
    }
}
