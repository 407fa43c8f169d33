//! The third phase: says which of the records above the first row are titles, names and units.
//!
//! **A header needs evidence.** It has text where the columns have values, it is quoted where they
//! are not, or it is unlike the rows in some other way. Only a table of nothing but text is taken
//! to have one until its first record proves to be like the others.

use std::{cmp::Reverse, collections::HashSet, ops::RangeInclusive};

use tamis_core::schema::Schema;

use super::{
    cells::CellKind,
    extent::Table,
    likeness::{Likeness, is_numbered_series, likeness},
    sample::{MAX_NOTE_CELLS, Sample, SampleRecord},
    units::offered_unit,
};
use crate::{
    csv::{distinct_names, folded_name},
    dialect::{Dialect, on},
    field::strict,
};

/// The records among which the names of a schema are looked for.
const MAX_HEADER_DEPTH: usize = 100;

/// A cell of a comment with more words than this is a sentence, and no name.
const MAX_NAME_WORDS: usize = 3;

/// No row has so many different words in place of its values.
const MIN_CERTAIN_WORDS: usize = 3;

/// The integers that may be years in a header, as in `country,1990,2000,2010`.
const YEARS: RangeInclusive<i128> = 1800..=2200;

/// The years in a header are at most a decade apart.
const MAX_YEAR_STEP: i128 = 10;

/// So many years in order are a series, even if some are left out.
const MIN_UNEVEN_YEARS: usize = 5;

/// The signs that a row of units may have for "no unit" or for a currency.
const UNIT_SIGNS: [&str; 5] = ["-", "$", "€", "£", "¥"];

/// The missing tokens that are also ordinary names.
const NAME_TOKENS: [&[u8]; 3] = [b"NA", b"na", b"None"];

/// What comes before the rows of a table.
#[derive(Clone, Copy, Debug, Default)]
pub struct Head {
    /// The index of the table's first record. Those before it are titles and comments.
    pub start: usize,
    /// Whether that record has the names.
    pub has_names: bool,
    /// Whether it lacks the name over the first column, as R writes tables.
    pub has_row_labels: bool,
    /// Whether the next record has units.
    pub has_units: bool,
    /// The records of the header, with those two.
    pub rows: usize,
}

impl Head {
    /// Finds the header, as far as `given` leaves it open.
    pub fn find(table: &Table<'_>, schema: Option<&Schema>, given: &Dialect) -> Self {
        let sample = table.sample;
        if sample.records.is_empty() || on(given.no_header) {
            return Self::default();
        }
        let search = Search { table, sample };
        let is_start_given = given.skip_lines.is_some();
        let depth = if is_start_given { 1 } else { usize::MAX };
        let names = schema
            .and_then(|schema| search.names_of_schema(schema, depth))
            .or_else(|| search.names_above_values(depth));
        let start = match names {
            Some(index) => index,
            None if is_start_given => 0,
            None => search.start_below_titles(),
        };
        // Without a header, there would be no way to tell which fields a schema leaves out.
        let columns = sample.width - usize::from(table.is_last_column_empty);
        let needs_names = given.no_header == Some(false)
            || schema.is_some_and(|schema| schema.fields().len() < columns);
        if names.is_none() && !needs_names && search.is_data(start) {
            return Self {
                start,
                ..Self::default()
            };
        }

        let may_have_more = given.units_row != Some(false) && given.header_rows != Some(1);
        let has_units = on(given.units_row) || (may_have_more && search.has_units(start + 1));
        let mut rows = 1 + usize::from(has_units);
        while may_have_more && search.continues_header(start + rows, rows > 1) {
            rows += 1;
        }
        Self {
            start,
            has_names: true,
            has_row_labels: search.has_row_labels(start),
            has_units,
            rows,
        }
    }
}

/// Judges the records of a table by their indexes.
struct Search<'a> {
    table: &'a Table<'a>,
    sample: &'a Sample<'a>,
}

impl<'a> Search<'a> {
    fn record(&self, index: usize) -> &'a SampleRecord<'a> {
        &self.sample.records[index]
    }

    fn below(&self, index: usize) -> &'a [SampleRecord<'a>] {
        &self.sample.records[index + 1..]
    }

    /// The earliest record that best names the columns of the schema, if any names one. A row
    /// counts only if it names them all, since a value may happen to be a name.
    fn names_of_schema(&self, schema: &Schema, depth: usize) -> Option<usize> {
        let wanted: Vec<String> = (schema.fields().iter())
            .map(|field| folded_name(field.name()))
            .collect();
        let count = |names: &[String]| {
            let names: HashSet<String> = names.iter().map(|name| folded_name(name)).collect();
            wanted.iter().filter(|name| names.contains(*name)).count()
        };
        let mut best = None;
        let records = self.sample.records.iter().enumerate();
        for (index, record) in records.take(depth.min(MAX_HEADER_DEPTH)) {
            let cells = self.sample.cells(record).map(String::from_utf8_lossy);
            let names: Vec<String> = cells.map(String::from).collect();
            let named = count(&names);
            let is_complete = named > 0 && count(&distinct_names(&names)) == wanted.len();
            if is_complete || (named > 0 && !self.table.is_row(index)) {
                best = best.max(Some((is_complete, named, Reverse(index))));
            }
            if named == wanted.len() {
                break;
            }
        }
        best.map(|(.., Reverse(index))| index)
    }

    /// The record that has the names, of those that do not fit the columns of values.
    fn names_above_values(&self, depth: usize) -> Option<usize> {
        if !self.table.has_values() {
            return None;
        }
        // With a given start, nothing above the first record that fits can be skipped.
        let first_row = match depth {
            1 => self.table.next_row(0),
            _ => self.table.first_row(),
        };
        let end = first_row.unwrap_or(self.sample.records.len());
        let mut best = None;
        for index in (0..end.min(depth)).filter(|&index| self.may_be_names(index, end)) {
            if best.is_none_or(|best| self.displaces(index, best)) {
                best = Some(index);
            }
        }
        if let Some(row) = first_row.filter(|&row| row < depth)
            && best.is_none_or(|best| self.is_title_of(best, row))
            && self.has_numbers_as_names(row)
        {
            return Some(row);
        }
        best
    }

    /// Whether a record above `first_row` has text over a column of values. The words of a comment
    /// count only if they fit the columns in number and position.
    fn may_be_names(&self, index: usize, first_row: usize) -> bool {
        let record = self.record(index);
        let fit = self.table.fit(record);
        let is_mostly_text = fit.misfits > 0 && fit.values <= fit.misfits;
        if !self.table.is_spanned_by(record) || !is_mostly_text || self.table.is_setting(index) {
            return false;
        }
        // In `2024-03-01,ERR,ERR`, one word stands for each reading.
        let words = self
            .table
            .misfit_fields(record)
            .map(|field| self.sample.cell(record, field));
        if fit.values > 0 && fit.misfits > 1 && HashSet::<&[u8]>::from_iter(words).len() == 1 {
            return false;
        }
        let is_split_at_spaces = self.sample.rules.delimiter == b' ';
        if !record.is_prose() {
            return self.sample.is_full(record) || !(record.is_comment && is_split_at_spaces);
        }
        let is_name = |cell: &[u8]| cell.split(|&byte| byte == b' ').count() <= MAX_NAME_WORDS;
        let between = &self.sample.records[index..first_row];
        !is_split_at_spaces
            && fit.values == 0
            && self.sample.cells(record).all(is_name)
            && between.iter().all(|other| self.sample.is_full(other))
    }

    /// The different cells of a record that could be names.
    fn count_names(&self, index: usize) -> usize {
        let record = self.record(index);
        let names: HashSet<&[u8]> = self.sample.cells(record).collect();
        let unnamed = usize::from(names.contains(&[][..])) + self.table.fit(record).values;
        names.len().saturating_sub(unnamed)
    }

    /// Whether the record at `later` is a better row of names than the one at `earlier`. It must not
    /// just be a first row that has a word in place of a number.
    fn displaces(&self, later: usize, earlier: usize) -> bool {
        let more_names = self.count_names(later).cmp(&self.count_names(earlier));
        let record = self.record(earlier);
        let is_apart = (earlier + 1..=later).any(|index| self.record(index).follows_blank)
            || !self.table.is_spanned_by(self.record(later - 1));
        let is_lone_title =
            self.sample.filled_cells(record) == 1 && !self.sample.cell(record, 0).is_empty();
        let has_row_between = || self.table.next_row(earlier).is_some_and(|row| row < later);
        // A row that names groups of columns has few names, and many empty cells.
        let has_few_names = 2 * self.count_names(earlier) <= self.sample.width;
        if !has_few_names && self.has_units(later) && !has_row_between() {
            false
        } else if self.starts_new_table(later, earlier) {
            true
        } else if is_apart || record.is_prose() {
            more_names.is_ge()
        } else {
            let names_groups = has_few_names && self.table.fit(self.record(later)).misfits > 1;
            more_names.is_gt()
                && (is_lone_title || names_groups || self.continues_header(later, false))
        }
    }

    /// Whether the record at `later` has another word over each column of values, and the one at
    /// `earlier` has values of its own above that.
    fn starts_new_table(&self, later: usize, earlier: usize) -> bool {
        let record = self.record(later);
        let misfits = self.table.misfit_fields(record);
        let words: HashSet<&[u8]> = misfits
            .map(|field| self.sample.cell(record, field))
            .collect();
        let mut between = self.sample.records[earlier + 1..later].iter();
        words.len() > 1
            && words.len() == self.table.value_columns().count()
            && between.any(|other| self.table.fit(other).values > 0)
    }

    /// Whether the record at `index` has too few names to be the header of `row`.
    fn is_title_of(&self, index: usize, row: usize) -> bool {
        let record = self.record(index);
        let has_few_names =
            2 * self.count_names(index) <= self.sample.filled_cells(self.record(row));
        record.is_prose() || (has_few_names && self.sample.width > MAX_NOTE_CELLS)
    }

    /// Whether a record that mostly fits the columns is a header all the same.
    fn has_numbers_as_names(&self, index: usize) -> bool {
        let record = self.record(index);
        let Some(last) = self.below(index).last() else {
            return false;
        };
        let fitting = || self.table.fitting_fields(record);
        let is_quoted_alone = |field| {
            let is_quoted = |row| self.sample.is_quoted(row, field);
            is_quoted(record) && !self.below(index).iter().any(is_quoted)
        };
        // `id,1,2,3` has the only word of its column.
        let has_label = self.table.misfit_fields(record).next() == Some(0)
            && !self.table.is_usual_misfit(index, 0);
        // pandas numbers the columns from 0, and leaves the corner empty.
        let is_numbered = self.sample.cell(record, 0).is_empty()
            && self.sample.width > MAX_NOTE_CELLS
            && !self.sample.cell(last, 0).is_empty()
            && (self.sample.cells(record).skip(1).zip(0..))
                .all(|(cell, number)| strict::integer(cell) == Some(number));
        has_label || is_numbered || fitting().all(is_quoted_alone) || self.has_years(index)
    }

    /// Whether the values of a record are years in order, above columns that hold something else.
    fn has_years(&self, index: usize) -> bool {
        let record = self.record(index);
        let mut years = Vec::new();
        let mut has_only_years_below = true;
        let mut has_integers_below = false;
        for field in self.table.fitting_fields(record) {
            let Some(year) = as_year(self.sample.cell(record, field)) else {
                return false;
            };
            years.push(year);
            let cells = (self.below(index).iter()).map(|row| self.sample.cell(row, field));
            let mut cells = cells.filter(|cell| !cell.is_empty());
            has_only_years_below &= cells.clone().all(|cell| as_year(cell).is_some());
            has_integers_below |= cells.any(|cell| strict::integer(cell).is_some());
        }
        let steps: Vec<i128> = years.windows(2).map(|pair| pair[1] - pair[0]).collect();
        let is_in_order = steps.iter().all(|step| (1..=MAX_YEAR_STEP).contains(step))
            || steps
                .iter()
                .all(|step| (1..=MAX_YEAR_STEP).contains(&-step));
        // Without a label beside them, only a series of years is more than a row of numbers.
        let has_label =
            !self.sample.cell_kind(record, 0).is_value() && years.len() < self.sample.width;
        let is_even = steps.len() > 1 && steps.iter().all(|&step| step == steps[0]);
        let is_series = is_even || years.len() >= MIN_UNEVEN_YEARS;
        // A single year above integers may just be one of them.
        let may_be_value = years.len() == 1 && (has_integers_below || self.is_data_by_text(index));
        is_in_order && (has_label || is_series) && !has_only_years_below && !may_be_value
    }

    /// Where no record has names for certain, only what is plainly a title or a comment is skipped.
    fn start_below_titles(&self) -> usize {
        let records = &self.sample.records;
        let titles = (0..records.len())
            .take_while(|&index| self.is_title(index))
            .count();
        // Notes end at a blank line, or are far narrower than the table.
        let is_narrow = |record: &SampleRecord<'a>| 2 * record.fields.len() < self.sample.width;
        let ends_notes = |&index: &usize| {
            records[index].follows_blank || records[titles..index].iter().all(is_narrow)
        };
        let spanning = (titles..records.len())
            .find(|&index| self.table.is_spanned_by(&records[index]))
            .filter(ends_notes);
        let Some(start) = spanning else {
            return 0;
        };
        // Above two columns of data, a "title" may as well be a header that lacks a name.
        let may_be_header = self.sample.width == 2 && !records[0].is_comment;
        // Among text, a record with one cell is a row unless a header follows it.
        let may_be_row = records[..start]
            .iter()
            .any(|record| self.sample.is_full(record) && !record.is_comment);
        if (may_be_header && self.table.is_row(start)) || (may_be_row && self.is_data(start)) {
            return 0;
        }
        start
    }

    /// A title is a comment, or one cell that stands alone above a wider table.
    fn is_title(&self, index: usize) -> bool {
        let record = self.record(index);
        if !self.sample.is_full(record) {
            return record.is_comment || self.sample.filled_cells(record) == 1;
        }
        let is_lone_cell = self.sample.filled_cells(record) == 1
            && self.sample.width > MAX_NOTE_CELLS
            && !self.table.has_values();
        record.is_prose() || is_lone_cell || self.table.is_setting(index)
    }

    /// Whether the table's first record is a row, given that it has no text over values.
    fn is_data(&self, index: usize) -> bool {
        let record = self.record(index);
        if !self.sample.is_full(record) {
            return false;
        }
        if self.table.fit(record).values > 0 || self.is_data_by_text(index) {
            return true;
        }
        let has_signs = |column| !self.sample.cell(record, column).is_empty();
        let compared = || {
            let compare = |column| likeness(self.sample, record, column, self.below(index));
            self.table.text_columns().map(compare)
        };
        let is_unlike = || compared().any(|own| own == Likeness::Unlike);
        if self.table.has_values() {
            // `site,NA` and `site,%` may be names, but `site,,` has none for its values.
            return !(self.table.value_columns().all(has_signs) && is_unlike());
        }
        let alike = compared().filter(|&own| own == Likeness::Like).count();
        2 * alike >= self.sample.width && !is_unlike() && !is_numbered_series(self.sample, record)
    }

    /// Whether a record has a missing token, or a cell that comes again in its column. No name does,
    /// unless the whole header is repeated.
    fn is_data_by_text(&self, index: usize) -> bool {
        let record = self.record(index);
        let is_token = |column| {
            self.sample.cell_kind(record, column) == CellKind::Token
                && !self.sample.is_quoted(record, column)
                && !NAME_TOKENS.contains(&self.sample.cell(record, column))
        };
        let is_repeated = || self.below(index).iter().any(|row| row.text == record.text);
        let recurs = |column| self.recurs_below(index, column);
        (0..self.sample.width).any(is_token)
            || (self.table.text_columns().any(recurs) && !is_repeated())
    }

    /// Whether a cell is not empty, and comes again in its column in another kind of record.
    fn recurs_below(&self, index: usize, column: usize) -> bool {
        let record = self.record(index);
        let cell = self.sample.cell(record, column);
        let has_cell = |row: &SampleRecord<'a>| {
            self.sample.cell(row, column) == cell && row.text != record.text
        };
        !cell.is_empty() && self.below(index).iter().any(has_cell)
    }

    /// Whether the header is one name short and the first column is unique.
    fn has_row_labels(&self, index: usize) -> bool {
        let header = self.record(index);
        let rows = self.below(index);
        let is_one_short =
            self.table.is_spanned_by(header) && header.fields.len() < self.sample.width;
        if !is_one_short || self.table.is_last_column_empty {
            return false;
        }
        let labels: HashSet<&[u8]> = rows.iter().map(|row| row.fields[0]).collect();
        labels.len() == rows.len() && rows.iter().all(|row| self.sample.is_full(row))
    }

    /// Whether a record has no value, and units for at least half of its text over values. If it is labelled
    /// as the rows are, one of those must be more than a letter.
    fn has_units(&self, index: usize) -> bool {
        if index + 1 >= self.sample.records.len() {
            return false;
        }
        let record = self.record(index);
        let fit = self.table.fit(record);
        if fit.values > 0 {
            return false;
        }
        let is_unit = |&column: &usize| self.is_unit(index, column);
        let units = Vec::from_iter(self.table.value_columns().filter(is_unit));
        // Beside a label, `A` may be a grade, and `(D)` a value that was withheld.
        let is_plain_unit = |&column: &usize| {
            let text = String::from_utf8_lossy(self.sample.cell(record, column));
            let inner = text.trim_matches(['[', ']', '(', ')']);
            let is_letter = inner.len() == 1 && inner.starts_with(char::is_alphabetic);
            !is_letter && (inner.len() == 1 || offered_unit(&text, true).is_some())
        };
        !units.is_empty()
            && 2 * units.len() >= fit.misfits
            && (units.iter().any(is_plain_unit) || !self.has_label_of_row(index))
    }

    /// Whether a record has a text that may be one of the values of its column.
    fn has_label_of_row(&self, index: usize) -> bool {
        let record = self.record(index);
        self.table.text_columns().any(|column| {
            self.sample.cell_kind(record, column) == CellKind::Text
                && !self.is_unit(index, column)
                && likeness(self.sample, record, column, self.below(index)) != Likeness::Unlike
        })
    }

    fn is_unit(&self, index: usize, column: usize) -> bool {
        let record = self.record(index);
        // `N/A` is a missing value, though it can be read as newtons per ampere.
        if self.sample.cell_kind(record, column) == CellKind::Token {
            return false;
        }
        let text = String::from_utf8_lossy(self.sample.cell(record, column));
        // A sign may also be data, so it counts only in a record that holds nothing longer.
        let is_character = |cell| String::from_utf8_lossy(cell).chars().count() <= 1;
        let is_sign = UNIT_SIGNS.contains(&&*text) && self.sample.cells(record).all(is_character);
        // `mass (kg)` is a name.
        let is_unit = text.starts_with(['[', '('])
            || (offered_unit(&text, true).is_some()
                && !text.contains(" (")
                && !text.contains(" ["));
        (is_unit || is_sign) && !self.recurs_below(index, column)
    }

    /// Whether a record below the names has formats, descriptions or more names. A row may have
    /// words such as `absent` in place of its values, so this takes several different ones that no
    /// row has, beside text that is unlike the rows'. Less will do once the header `has_begun`, or if
    /// the record lacks the text with which every row starts.
    fn continues_header(&self, index: usize, has_begun: bool) -> bool {
        if index + 1 >= self.sample.records.len() {
            return false;
        }
        let record = self.record(index);
        if !self.sample.is_full(record) && !self.table.has_extra_delimiter(record) {
            return false;
        }
        let is_rule = |cell: &[u8]| cell.len() > 2 && cell.iter().all(|byte| b"-=".contains(byte));
        if self.sample.cells(record).all(is_rule) {
            return true;
        }
        if self.table.fit(record).values > 0 {
            return false;
        }
        let misfits: Vec<usize> = self.table.misfit_fields(record).collect();
        let words: HashSet<&[u8]> = (misfits.iter())
            .map(|&field| self.sample.cell(record, field))
            .collect();
        let Some(first_row) = self.table.next_row(index) else {
            return false;
        };
        let rows = &self.sample.records[first_row..];
        let is_in_rows = |&field: &usize| {
            let has_word = |row: &SampleRecord<'a>| {
                words.contains(self.sample.cell(row, field)) && row.text != record.text
            };
            rows.iter().any(has_word)
        };
        let has_text = |&column: &usize| {
            let is_filled = |row| !self.sample.cell(row, column).is_empty();
            rows.iter().all(is_filled)
        };
        let lacks_label = self.sample.filled_cells(record) == misfits.len()
            && self.table.text_columns().find(has_text) == Some(0);
        let min_words = if has_begun || lacks_label { 1 } else { 2 };
        if words.len() < min_words || misfits.iter().any(is_in_rows) {
            return false;
        }
        let is_unlike = |column: usize| {
            self.sample.cell(record, column).is_empty()
                || likeness(self.sample, record, column, rows) == Likeness::Unlike
        };
        let mut text_columns = self.table.text_columns().filter(has_text).peekable();
        words.len() >= MIN_CERTAIN_WORDS
            || text_columns.peek().is_none()
            || text_columns.any(is_unlike)
    }
}

fn as_year(cell: &[u8]) -> Option<i128> {
    let digits = match cell {
        [b'(', digits @ .., b')'] => digits,
        _ => cell,
    };
    strict::integer(digits).filter(|year| YEARS.contains(year))
}
