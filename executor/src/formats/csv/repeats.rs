//! Finds out whether a chunk repeats the header, as files that were joined end to end do.
//!
//! A name is seldom a valid number or date, so such a record usually shows as a fault, and **a
//! chunk without a fault need not be searched**. Only a header that would pass for a row has to be
//! looked for in every chunk.

use memchr::memmem::Finder;
use tamis_parser::{csv::BOM, dialect::Rules, field::Reader};

use super::header::Header;

/// The records of one file that are skipped wherever they come again.
pub struct Repeats {
    /// The rules of the file, with those records to be skipped. They are slower to index with.
    pub rules: Rules,
    /// Whether one of them would pass for a row.
    pub may_pass_for_row: bool,
    finders: Vec<Finder<'static>>,
}

impl Repeats {
    /// The repetitions of `header`, in a file whose fields are checked by `readers`.
    pub fn new(header: &Header, rules: &Rules, readers: &[Reader]) -> Self {
        let texts = &header.skipped_texts;
        let passes_for_row = |text: &Vec<u8>| {
            let (fields, _) = rules.split(text, 0);
            fields
                .iter()
                .zip(readers)
                .all(|(field, reader)| reader.check(field).is_ok())
        };
        let mut skipping_rules = rules.clone();
        skipping_rules.header_records.clone_from(texts);
        Self {
            rules: skipping_rules,
            may_pass_for_row: texts.iter().any(passes_for_row),
            finders: texts
                .iter()
                .map(|text| Finder::new(text).into_owned())
                .collect(),
        }
    }

    /// Whether some line of `chunk` starts like one of the records. Indexing decides whether it is.
    pub fn may_be_in(&self, chunk: &[u8]) -> bool {
        let starts_line = |at: usize| {
            let before = &chunk[..at];
            matches!(before, [] | [.., b'\n' | b'\r']) || before.ends_with(BOM)
        };
        self.finders
            .iter()
            .any(|finder| finder.find_iter(chunk).any(starts_line))
    }
}
