//! The evidence for the separators and quotes that are more often plain text: spaces, `#` and `'`.
//!
//! `Room 12`, `#ff0000` and `'90s` are ordinary values, so **a candidate with one of these is scored
//! only if it has that evidence**.

use tamis_core::schema::Schema;

use super::{
    cells::CellKind,
    extent::Table,
    header::Head,
    sample::{Sample, SampleRecord, SampleText},
};
use crate::dialect::Dialect;

/// Lines with so many numbers are no sentences.
const MIN_NUMBER_COLUMNS: usize = 3;

/// What the best of the usual delimiters has left for a rare separator to explain.
pub struct RareSeparators<'a> {
    /// The schema, unless the usual delimiter gives its names too.
    schema: Option<&'a Schema>,
    /// Whether the usual delimiter finds only one column.
    is_unsplit: bool,
    /// Whether it finds a column of numbers or times.
    has_values: bool,
}

impl<'a> RareSeparators<'a> {
    /// Returns `None` if `usual` is a good table already.
    pub fn after(usual: &Sample<'_>, schema: Option<&'a Schema>) -> Option<Self> {
        let is_unsplit = usual.width == 1;
        let is_regular = usual.full_records().count() == usual.body().len();
        if (is_regular && !is_unsplit) || schema.is_some_and(|schema| schema.fields().len() == 1) {
            return None;
        }
        let has_values = Table::of(usual).has_values();
        // A column of timestamps has spaces too.
        if is_unsplit && has_values {
            return None;
        }
        let is_named_by_usual = |schema: &Schema| {
            let mut split = usual.records.iter().filter(|own| own.fields.len() > 1);
            split.any(|record| names_columns(usual, record, schema))
        };
        Some(Self {
            schema: schema.filter(|schema| !is_named_by_usual(schema)),
            is_unsplit,
            has_values,
        })
    }

    /// `dialect` with each separator that is worth trying.
    pub fn candidates(&self, text: &SampleText<'_>, dialect: &Dialect) -> Vec<Dialect> {
        let with_delimiter = |delimiter| Dialect {
            delimiter: Some(delimiter),
            ..dialect.clone()
        };
        let mut candidates = Vec::new();
        if text.contains(b'#') {
            candidates.push(with_delimiter('#'));
        }
        if !self.has_values && dialect.whitespace.is_none() {
            let runs = Dialect {
                whitespace: Some(true),
                ..dialect.clone()
            };
            // Single spaces win where both read alike, because vector code can split at them.
            if has_aligned_fields(text, &with_delimiter(' ')) {
                candidates.extend([runs, with_delimiter(' ')]);
            } else {
                candidates.extend([with_delimiter(' '), runs]);
            }
        }
        candidates
    }

    /// Whether a separator makes a regular table that has a column of numbers or times, or the
    /// names of the schema.
    pub fn makes_table(&self, sample: &Sample<'_>, dialect: &Dialect) -> bool {
        if sample.width == 1 || (sample.rules.delimiter == b'#' && has_hashes_in_labels(sample)) {
            return false;
        }
        let table = Table::of(sample);
        let head = Head::find(&table, self.schema, dialect);
        let (above, [first, rows @ ..]) = sample.records.split_at(head.start) else {
            return false;
        };
        // Without a header, a word above the records is the name of their one column.
        let value_columns = table.value_columns().count();
        let is_of_numbers = value_columns >= MIN_NUMBER_COLUMNS && 2 * value_columns > sample.width;
        let is_start_clear = head.has_names
            || above.iter().all(|record| record.is_comment)
            || (is_of_numbers && above.len() > 1);
        // R leaves out the name over the row labels, and either quotes or aligns the others.
        let has_row_labels = head.has_row_labels && matches!(first.fields[0], [b'"' | b' ', ..]);
        let ragged = rows.iter().filter(|row| !sample.is_full(row)).count();
        // Ragged records in aligned columns are faults, which one column of text would hide.
        let may_be_ragged = self.is_unsplit
            && sample.rules.whitespace
            && (head.has_names || is_of_numbers)
            && rows.iter().any(|row| has_run_of_spaces(row.text));
        let names_schema = self
            .schema
            .is_some_and(|schema| names_columns(sample, first, schema));
        is_start_clear
            && (sample.is_full(first) || has_row_labels)
            && (ragged == 0 || (may_be_ragged && 2 * ragged < rows.len()))
            && (names_schema || table.has_values())
    }
}

fn has_run_of_spaces(text: &[u8]) -> bool {
    text.contains(&b'\t') || text.windows(2).any(|pair| pair == b"  ")
}

/// Whether splitting at single `spaces` leaves an empty field or a tab, as aligned columns do.
fn has_aligned_fields(text: &SampleText<'_>, spaces: &Dialect) -> bool {
    let is_gap = |field: &&[u8]| field.is_empty() || field.contains(&b'\t');
    text.read(spaces).is_ok_and(|sample| {
        let mut fields = sample.body().iter().flat_map(|record| &record.fields);
        fields.any(is_gap)
    })
}

/// Whether `#` may just start the values of one column, or be part of labels such as `Room#12`.
fn has_hashes_in_labels(sample: &Sample<'_>) -> bool {
    let starts_each = sample
        .full_records()
        .skip(1)
        .all(|record| sample.cell(record, 0).is_empty());
    let has_header = sample
        .full_records()
        .next()
        .is_some_and(|first| sample.cell_kind(first, sample.width - 1) == CellKind::Text);
    starts_each || (sample.width == 2 && !has_header)
}

/// Whether each cell of a record is the name of a column.
fn names_columns<'a>(sample: &Sample<'a>, record: &SampleRecord<'a>, schema: &Schema) -> bool {
    let is_name = |cell| schema.position(&String::from_utf8_lossy(cell)).is_some();
    sample.cells(record).all(is_name)
}

/// Whether `'` encloses some fields of the table, and no `"` does. A title may hold an apostrophe.
pub fn has_single_quotes(sample: &Sample<'_>) -> bool {
    let has_field_in = |quote: u8| {
        let mut fields = sample.full_records().flat_map(|record| &record.fields);
        fields.any(|field| field.trim_ascii_start().first() == Some(&quote))
    };
    sample.full_records().all(|record| record.fault.is_none())
        && has_field_in(b'\'')
        && !has_field_in(b'"')
}

/// Whether quotes enclose every value of some column.
pub fn encloses_column(sample: &Sample<'_>) -> bool {
    let has_quotes =
        |row: &SampleRecord<'_>| (0..sample.width).any(|own| sample.is_quoted(row, own));
    if !sample.full_records().any(has_quotes) {
        return false;
    }
    let table = Table::of(sample);
    // Headers and rows of units often have no quotes.
    let is_data = |record: &&SampleRecord<'_>| !table.has_values() || table.fit(record).values > 0;
    let rows: Vec<_> = sample.full_records().skip(1).filter(is_data).collect();
    (0..sample.width).any(|column| {
        let mut filled = rows.iter().filter(|row| !row.fields[column].is_empty());
        filled.clone().next().is_some() && filled.all(|row| sample.is_quoted(row, column))
    })
}
