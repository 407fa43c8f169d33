//! Finds where the table starts in a sample, and what its first records are.
//!
//! Files made for people have titles and notes above the table, and some have no header. The main
//! clue is the *typed columns*, which hold numbers, dates and the like further down: a header has
//! text in them, and data does not. Skipping a record of data would lose it silently, so **where
//! the clues are weak, the table starts at the first record**.

use std::{cmp::Reverse, collections::HashSet, ops::RangeInclusive};

use tamis_core::schema::Schema;

use super::{
    sample::{CellKind, Sample, SampleRecord},
    spellings::MISSING_TOKENS,
    switch::enable_if,
    units::offered_unit,
};
use crate::{
    csv::{distinct_names, folded_name},
    dialect::{Dialect, on},
    field::strict,
};

/// The records among which a header is looked for. Most of a sample is left to show the table.
const MAX_HEADER_DEPTH: usize = 100;

/// The records among which a blank line may end the notes. Further down, it more likely separates
/// two tables.
const MAX_NOTES_DEPTH: usize = 20;

/// A note is often a key and a value, so a record with no more cells than this may be one.
const MAX_NOTE_CELLS: usize = 2;

/// The integers that may be years in a header, as in `country,1990,2000,2010`.
const YEARS: RangeInclusive<i128> = 1800..=2200;

/// The years in a header are at most a decade apart.
const MAX_YEAR_STEP: i128 = 10;

/// The signs that a row of units may have for "no unit" or for a currency.
const UNIT_SIGNS: [&str; 5] = ["-", "$", "€", "£", "¥"];

/// Returns the index of the table's first record in the sample, or 0 if the sample is empty.
///
/// It also sets `no_header`, `trailing_delimiter`, `row_labels` and `units_row` in `dialect`.
pub fn find_table(sample: &Sample<'_>, schema: Option<&Schema>, dialect: &mut Dialect) -> usize {
    if sample.records.is_empty() {
        return 0;
    }
    let search = HeaderSearch::new(sample, schema);
    let is_start_given = dialect.skip_lines.is_some() || on(dialect.no_header);
    let depth = if is_start_given { 1 } else { MAX_HEADER_DEPTH };
    let candidates = &sample.records[..sample.records.len().min(depth)];

    let clear_header = search
        .header_by_names(candidates)
        .or_else(|| search.header_by_types(candidates));
    let start = match clear_header {
        Some(index) => index,
        None if is_start_given => 0,
        None => search.start_below_titles(candidates).unwrap_or(0),
    };
    let first = &sample.records[start];
    let below = &sample.records[start + 1..];

    let lacks_header =
        clear_header.is_none() && search.starts_with_data(first, below) && search.schema_covers();
    enable_if(&mut dialect.no_header, lacks_header);
    let has_header = !on(dialect.no_header);
    enable_if(
        &mut dialect.trailing_delimiter,
        search.has_trailing_delimiter(first, below, has_header),
    );
    if has_header {
        let names_columns = clear_header.is_some() || search.count_cells(first).typed == 0;
        enable_if(
            &mut dialect.header_delimiter,
            names_columns && search.has_extra_delimiter(first),
        );
        enable_if(&mut dialect.row_labels, search.has_row_labels(first, below));
        enable_if(&mut dialect.units_row, search.starts_with_units(below));
    }
    start
}

/// How many cells of each kind a record has in the typed columns.
#[derive(Clone, Copy, Default)]
struct CellCounts {
    typed: usize,
    text: usize,
}

/// How well a record names the columns of a schema. The greater is the better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct NameMatch {
    /// Whether it names every column, once its empty and repeated names are made distinct.
    is_complete: bool,
    /// The columns that it names as it is written.
    named_columns: usize,
}

/// A sample, and what is known about its table as a whole.
struct HeaderSearch<'a> {
    sample: &'a Sample<'a>,
    schema: Option<&'a Schema>,
    /// The number of fields in a record of the table.
    width: usize,
    typed_columns: Vec<usize>,
    /// Whether the last field is always empty, as it is after a trailing delimiter.
    is_last_column_empty: bool,
}

impl<'a> HeaderSearch<'a> {
    fn new(sample: &'a Sample<'a>, schema: Option<&'a Schema>) -> Self {
        let is_last_column_empty = sample
            .full_records()
            .all(|record| sample.cell(record, sample.width - 1).is_empty());
        Self {
            sample,
            schema,
            width: sample.width,
            typed_columns: sample.typed_columns(),
            is_last_column_empty,
        }
    }

    /// The earliest record that best names the columns of the schema, if any names one.
    fn header_by_names(&self, candidates: &[SampleRecord<'a>]) -> Option<usize> {
        let schema = self.schema?;
        let (best, Reverse(index)) = candidates
            .iter()
            .enumerate()
            .map(|(index, record)| (self.match_names(record, schema), Reverse(index)))
            .max()?;
        (best.named_columns > 0).then_some(index)
    }

    fn match_names(&self, record: &SampleRecord<'a>, schema: &Schema) -> NameMatch {
        let names: Vec<String> = (0..record.fields.len())
            .map(|column| String::from_utf8_lossy(self.sample.cell(record, column)).into())
            .collect();
        let named_columns = count_named_columns(&names, schema);
        let is_complete = named_columns > 0
            && count_named_columns(&distinct_names(&names), schema) == schema.fields().len();
        NameMatch {
            is_complete,
            named_columns,
        }
    }

    /// Of the records above the data that look like a header, the earliest with the most names.
    fn header_by_types(&self, candidates: &[SampleRecord<'a>]) -> Option<usize> {
        let mut best = None;
        let mut max_names = 0;
        let start = self.end_of_notes(candidates).unwrap_or(0);
        for (index, record) in candidates.iter().enumerate().skip(start) {
            if self.looks_like_data(record) {
                break;
            }
            if self.looks_like_header(record) {
                let names = self.sample.distinct_cells(record);
                // A comment may happen to split into as many fields as the header below it.
                let follows_comment = best.is_some_and(|best| self.is_prose(&candidates[best]))
                    && !self.starts_with_units(&self.sample.records[index..]);
                if best.is_none() || names > max_names || (names == max_names && follows_comment) {
                    best = Some(index);
                    max_names = names;
                }
            }
        }
        // A header that comes again below a blank line does not turn the rows above it into notes.
        let header = &candidates[best?];
        candidates
            .iter()
            .position(|record| self.has_same_names(record, header))
    }

    fn has_same_names(&self, a: &SampleRecord<'a>, b: &SampleRecord<'a>) -> bool {
        (0..a.fields.len().max(b.fields.len())).all(|column| {
            let [a, b] =
                [a, b].map(|record| String::from_utf8_lossy(self.sample.cell(record, column)));
            folded_name(&a) == folded_name(&b)
        })
    }

    /// Notes such as `year,2024` may look like data, but a blank line and a header follow them.
    /// Returns the index of that header.
    fn end_of_notes(&self, candidates: &[SampleRecord<'a>]) -> Option<usize> {
        let header = candidates
            .iter()
            .take(MAX_NOTES_DEPTH)
            .rposition(|record| {
                record.follows_blank
                    && self.looks_like_header(record)
                    && self.count_cells(record).text == self.typed_columns.len()
            })?;
        let has_data_above = candidates[..header]
            .iter()
            .any(|record| self.looks_like_data(record) && !self.may_be_note(record));
        (!has_data_above).then_some(header)
    }

    /// A note is short, and its key is no number or date.
    fn may_be_note(&self, record: &SampleRecord<'a>) -> bool {
        self.sample.distinct_cells(record) <= MAX_NOTE_CELLS
            && self.sample.cell_kind(record, 0) != CellKind::Typed
    }

    /// Where names and types show no header, only what looks like a title or a comment is skipped.
    /// Returns the index of the record after those, if a table may start there.
    fn start_below_titles(&self, candidates: &[SampleRecord<'a>]) -> Option<usize> {
        let titles = candidates
            .iter()
            .take_while(|record| self.looks_like_title(record))
            .count();
        let next = self.sample.records.get(titles)?;
        if !self.spans_table(next) || self.sample.distinct_cells(next) <= 1 {
            return None;
        }
        // Above two columns of data, a "title" may as well be a header that lacks a name.
        let are_titles_clear = !self.looks_like_data(next)
            || self.is_header_of_years(next)
            || looks_like_comment(&self.sample.records[0])
            || self.width > 2;
        are_titles_clear.then_some(titles)
    }

    /// Whether a record starts with `#` and a space, as a comment in words does.
    fn is_prose(&self, record: &SampleRecord<'a>) -> bool {
        let first = record.fields[0];
        first.starts_with(b"# ") || (first == b"#" && self.sample.rules.delimiter == b' ')
    }

    fn is_full(&self, record: &SampleRecord<'a>) -> bool {
        record.fields.len() == self.width
    }

    /// Whether a record would be as wide as the table but for a delimiter at its end.
    fn has_extra_delimiter(&self, record: &SampleRecord<'a>) -> bool {
        record.fields.len() == self.width + 1 && self.sample.cell(record, self.width).is_empty()
    }

    /// Whether a record is as wide as a header must be. It may be one field short, if it lacks the
    /// name over the row labels, or the delimiter that ends the other records.
    fn spans_table(&self, record: &SampleRecord<'a>) -> bool {
        if record.fields.len() + 1 != self.width {
            return self.is_full(record) || self.has_extra_delimiter(record);
        }
        // A single field without quotes is more likely a title.
        record.fields.len() > 1 || self.is_last_column_empty || record.fields[0].starts_with(b"\"")
    }

    fn count_cells(&self, record: &SampleRecord<'a>) -> CellCounts {
        // If a header lacks the name over the row labels, each name is one field to the left.
        let shift = usize::from(record.fields.len() < self.width && !self.is_last_column_empty);
        let mut counts = CellCounts::default();
        for column in &self.typed_columns {
            let Some(field) = column.checked_sub(shift) else {
                continue;
            };
            match self.sample.cell_kind(record, field) {
                CellKind::Typed => counts.typed += 1,
                CellKind::Text => counts.text += 1,
                CellKind::Missing => {}
            }
        }
        counts
    }

    /// Data is mostly typed in the typed columns. It also has more cells than a note: more than
    /// half the width, or more than there are typed columns.
    fn looks_like_data(&self, record: &SampleRecord<'a>) -> bool {
        if !self.is_full(record) {
            return false;
        }
        let counts = self.count_cells(record);
        counts.typed > counts.text
            && self.sample.distinct_cells(record) > self.typed_columns.len().min(self.width / 2)
    }

    fn looks_like_header(&self, record: &SampleRecord<'a>) -> bool {
        if !self.spans_table(record) {
            return false;
        }
        let counts = self.count_cells(record);
        counts.text > 0 && counts.text >= counts.typed
    }

    /// A title is a comment, or one cell that stands alone above a wider table.
    fn looks_like_title(&self, record: &SampleRecord<'a>) -> bool {
        if looks_like_comment(record) && !self.is_full(record) {
            return true;
        }
        if self.width == 1 || self.sample.distinct_cells(record) != 1 {
            return false;
        }
        // With two columns, one empty cell is nothing unusual.
        if record.fields.len() > 1 && self.width == 2 {
            return false;
        }
        let is_sparse_data = self.is_full(record)
            && matches!(self.count_cells(record), CellCounts { typed: 1, text: 0 });
        !is_sparse_data
    }

    /// Whether the numbers in a record are years in order, above columns that hold something else.
    fn is_header_of_years(&self, header: &SampleRecord<'a>) -> bool {
        let sample = self.sample;
        let mut years = Vec::new();
        let mut has_only_years_below = true;
        let mut has_integers_below = false;
        for &column in &self.typed_columns {
            if sample.cell_kind(header, column) != CellKind::Typed {
                continue;
            }
            let Some(year) = as_year(sample.cell(header, column)) else {
                return false;
            };
            years.push(year);
            let mut cells_below = sample
                .records
                .iter()
                .filter(|record| record.start > header.start)
                .map(|record| sample.cell(record, column));
            has_only_years_below &= cells_below.clone().all(|cell| as_year(cell).is_some());
            has_integers_below |= cells_below.any(|cell| strict::integer(cell).is_some());
        }
        let steps = || years.windows(2).map(|pair| pair[1] - pair[0]);
        let is_in_order = steps().all(|step| (1..=MAX_YEAR_STEP).contains(&step))
            || steps().all(|step| (1..=MAX_YEAR_STEP).contains(&-step));
        // A single year above integers may just be one of them.
        !has_only_years_below && is_in_order && (years.len() > 1 || !has_integers_below)
    }

    /// Whether the first record of the table is data, given that it is not clearly a header.
    fn starts_with_data(&self, first: &SampleRecord<'a>, below: &[SampleRecord<'a>]) -> bool {
        if !self.is_full(first) {
            return false;
        }
        let counts = self.count_cells(first);
        if counts.typed > 0 {
            return !self.is_header_of_years(first);
        }
        if counts.text == 0 && self.has_missing_tokens(first) {
            return true;
        }
        // A name does not come again in its own column, unless the whole header is repeated.
        (0..self.width).any(|column| self.recurs_below(first, column, below))
            && !below.iter().any(|record| record.fields == first.fields)
    }

    /// Whether a record that has no value in the typed columns has missing tokens there. One `NA`
    /// alone does not count, since it may be a name.
    fn has_missing_tokens(&self, record: &SampleRecord<'a>) -> bool {
        let tokens: Vec<&[u8]> = self
            .typed_columns
            .iter()
            .map(|&column| self.sample.cell(record, column))
            .filter(|cell| !cell.is_empty())
            .collect();
        match tokens[..] {
            [] => false,
            [only] => !only.eq_ignore_ascii_case(b"na"),
            _ => true,
        }
    }

    /// Whether a cell is not empty, and comes again in its column.
    fn recurs_below(
        &self,
        record: &SampleRecord<'a>,
        column: usize,
        below: &[SampleRecord<'a>],
    ) -> bool {
        let cell = self.sample.cell(record, column);
        !cell.is_empty()
            && below
                .iter()
                .any(|other| self.sample.cell(other, column) == cell)
    }

    /// Whether the schema, if there is one, has a column for each field. Without a header, there
    /// would be no way to tell which fields it leaves out.
    fn schema_covers(&self) -> bool {
        let columns = self.width - usize::from(self.is_last_column_empty);
        self.schema
            .is_none_or(|schema| schema.fields().len() >= columns)
    }

    /// Whether the last column is always empty, and neither the header nor the schema names it.
    fn has_trailing_delimiter(
        &self,
        first: &SampleRecord<'a>,
        below: &[SampleRecord<'a>],
        has_header: bool,
    ) -> bool {
        let is_unnamed = self.sample.cell(first, self.width - 1).is_empty()
            && self
                .schema
                .is_none_or(|schema| has_header || schema.fields().len() < self.width);
        self.is_last_column_empty && self.width > 1 && is_unnamed && !below.is_empty()
    }

    /// Whether the header is one name short and the first column is unique, as R writes tables.
    fn has_row_labels(&self, header: &SampleRecord<'a>, below: &[SampleRecord<'a>]) -> bool {
        let is_one_short = self.spans_table(header) && header.fields.len() < self.width;
        if !is_one_short || self.is_last_column_empty {
            return false;
        }
        let labels: HashSet<&[u8]> = below.iter().map(|record| record.fields[0]).collect();
        labels.len() == below.len() && below.iter().all(|record| self.is_full(record))
    }

    /// Whether the first of the records below a header is a row of units. It must have no value in
    /// the typed columns, and at least half of its text there must be units.
    fn starts_with_units(&self, records: &[SampleRecord<'a>]) -> bool {
        let [first, below @ ..] = records else {
            return false;
        };
        let counts = self.count_cells(first);
        if below.is_empty() || counts.typed > 0 {
            return false;
        }
        let units = self
            .typed_columns
            .iter()
            .filter(|&&column| self.looks_like_unit(first, column, below))
            .count();
        // Beside a unit, a dash marks a column that has none.
        let is_dash = |&&column: &&usize| {
            self.sample.cell(first, column) == b"-" && !self.looks_like_unit(first, column, below)
        };
        let dashes = self.typed_columns.iter().filter(is_dash).count();
        units > 0 && 2 * (units + dashes) >= counts.text
    }

    fn looks_like_unit(
        &self,
        record: &SampleRecord<'a>,
        column: usize,
        below: &[SampleRecord<'a>],
    ) -> bool {
        let cell = self.sample.cell(record, column);
        // `N/A` is a missing value, though it can be read as newtons per ampere.
        if MISSING_TOKENS.iter().any(|token| token.as_bytes() == cell) {
            return false;
        }
        let text = String::from_utf8_lossy(cell);
        if text.starts_with(['[', '(']) || offered_unit(&text, true).is_some() {
            return true;
        }
        // A sign may also be data, so it counts only in a record that holds nothing longer.
        UNIT_SIGNS.contains(&&*text)
            && self.has_only_single_characters(record)
            && !self.recurs_below(record, column, below)
    }

    fn has_only_single_characters(&self, record: &SampleRecord<'a>) -> bool {
        (0..self.width).all(|column| {
            let text = String::from_utf8_lossy(self.sample.cell(record, column));
            text.chars().count() <= 1
        })
    }
}

pub fn looks_like_comment(record: &SampleRecord<'_>) -> bool {
    record.fields[0].starts_with(b"#")
}

fn as_year(cell: &[u8]) -> Option<i128> {
    strict::integer(cell).filter(|year| YEARS.contains(year))
}

/// The number of columns of the schema that are among `names`, in any case.
fn count_named_columns(names: &[String], schema: &Schema) -> usize {
    let names: HashSet<String> = names.iter().map(|name| folded_name(name)).collect();
    schema
        .fields()
        .iter()
        .filter(|field| names.contains(&folded_name(field.name())))
        .count()
}
