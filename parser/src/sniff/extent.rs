//! The second phase: finds what each column holds, and the record at which the rows start.
//!
//! The last records of a sample are the least likely to be titles or names, so they decide the kind
//! of each column. Every other record is then judged by how it [fits](Fit) those kinds. **A record
//! is a row because of its kinds alone**: equal, zero or empty cells say nothing against it.

use super::{
    cells::{CellKind, ValueKind},
    sample::{MAX_NOTE_CELLS, Sample, SampleRecord},
};

/// The cells that decide the kind of a column.
const MAX_VOTES: usize = 8;

/// How the cells of a record suit the columns that hold numbers, times and the like.
#[derive(Clone, Copy, Default)]
pub struct Fit {
    /// The cells that have their column's kind.
    pub values: usize,
    /// Those that are text, or values of another kind.
    pub misfits: usize,
}

/// A sample, and what is known about its table as a whole.
pub struct Table<'a> {
    /// The records.
    pub sample: &'a Sample<'a>,
    /// For each column, the kind of its values, unless they are text.
    kinds: Vec<Option<ValueKind>>,
    /// Whether the last field is always empty, as it is after a trailing delimiter.
    pub is_last_column_empty: bool,
}

impl<'a> Table<'a> {
    /// Finds the kinds of the columns.
    pub fn of(sample: &'a Sample<'a>) -> Self {
        let mut full: Vec<_> = sample.full_records().collect();
        let last_column = sample.width - 1;
        let is_last_column_empty = full
            .iter()
            .all(|record| sample.cell(record, last_column).is_empty());
        // Repetitions of a header must not make its columns text.
        if let Some(&first) = full.first() {
            full.retain(|record| record.start == first.start || record.text != first.text);
        }
        let kinds = (0..sample.width).map(|column| column_kind(sample, &full, column));
        Self {
            sample,
            kinds: kinds.collect(),
            is_last_column_empty,
        }
    }

    /// Whether any column holds something other than text.
    pub fn has_values(&self) -> bool {
        self.value_columns().next().is_some()
    }

    /// The columns that hold something other than text.
    pub fn value_columns(&self) -> impl Iterator<Item = usize> {
        (0..self.kinds.len()).filter(|&column| self.kinds[column].is_some())
    }

    /// The other columns.
    pub fn text_columns(&self) -> impl Iterator<Item = usize> {
        (0..self.kinds.len()).filter(|&column| self.kinds[column].is_none())
    }

    /// The columns of dates and times.
    pub fn moment_columns(&self) -> impl Iterator<Item = usize> {
        (0..self.kinds.len()).filter(|&column| self.kinds[column] == Some(ValueKind::Moment))
    }

    /// Whether a record would be as wide as the table but for delimiters at its end.
    pub fn has_extra_delimiter(&self, record: &SampleRecord<'a>) -> bool {
        let width = self.sample.width;
        let mut extra_cells = self.sample.cells(record).skip(width);
        let has_last_name =
            self.is_last_column_empty || !self.sample.cell(record, width - 1).is_empty();
        record.fields.len() > width && has_last_name && extra_cells.all(<[u8]>::is_empty)
    }

    /// Whether a record is as wide as a header must be. It may be one field short, if it lacks the
    /// name over the row labels, or the delimiter that ends the other records.
    pub fn is_spanned_by(&self, record: &SampleRecord<'a>) -> bool {
        if record.fields.len() + 1 != self.sample.width {
            return self.sample.is_full(record) || self.has_extra_delimiter(record);
        }
        // A single field without quotes is more likely a title.
        record.fields.len() > 1 || self.is_last_column_empty || self.sample.is_quoted(record, 0)
    }

    /// The fields of a record that lie over columns of values, each with whether it has their kind.
    /// Empty fields, missing tokens and marks are left out.
    fn judged(&self, record: &SampleRecord<'a>) -> impl Iterator<Item = (usize, bool)> {
        // If a header lacks the name over the row labels, each name is one field to the left.
        let is_shifted = record.fields.len() < self.sample.width && !self.is_last_column_empty;
        let kinds = self.kinds.iter().skip(usize::from(is_shifted));
        let fields = kinds.take(record.fields.len()).enumerate();
        fields.filter_map(move |(field, &wanted)| {
            let wanted = wanted?;
            match self.sample.cell_kind(record, field) {
                CellKind::Value(kind) => Some((field, kind == wanted)),
                CellKind::Text => Some((field, false)),
                CellKind::Empty | CellKind::Token | CellKind::Mark => None,
            }
        })
    }

    /// The fields of a record that have the kind of their column of values.
    pub fn fitting_fields(&self, record: &SampleRecord<'a>) -> impl Iterator<Item = usize> {
        self.judged(record)
            .filter_map(|(field, fits)| fits.then_some(field))
    }

    /// The fields that do not.
    pub fn misfit_fields(&self, record: &SampleRecord<'a>) -> impl Iterator<Item = usize> {
        self.judged(record)
            .filter_map(|(field, fits)| (!fits).then_some(field))
    }

    /// How a record suits the columns.
    pub fn fit(&self, record: &SampleRecord<'a>) -> Fit {
        let mut fit = Fit::default();
        for (_, fits) in self.judged(record) {
            fit.values += usize::from(fits);
            fit.misfits += usize::from(!fits);
        }
        fit
    }

    /// Whether a record has the table's width, some value, and no cell of the wrong kind.
    pub fn is_fitted_by(&self, record: &SampleRecord<'a>) -> bool {
        let fit = self.fit(record);
        self.sample.is_full(record) && !record.is_prose() && fit.values > 0 && fit.misfits == 0
    }

    /// Whether the record at `index` is data. It may have a few odd cells, or more if the rows below
    /// have such cells too.
    pub fn is_row(&self, index: usize) -> bool {
        let record = &self.sample.records[index];
        if !self.sample.is_full(record) || record.is_prose() || self.is_setting(index) {
            return false;
        }
        let fit = self.fit(record);
        let is_usual = |field| self.is_usual_misfit(index, field);
        fit.values > fit.misfits || (fit.values > 0 && self.misfit_fields(record).all(is_usual))
    }

    /// Whether a record is a comment in which an instrument notes a setting. It mixes words and
    /// values, and it or a later comment has another width than the table.
    pub fn is_setting(&self, index: usize) -> bool {
        let records = &self.sample.records[index..];
        let mut comments = records.iter().take_while(|record| record.is_comment);
        if comments.all(|record| self.sample.is_full(record)) {
            return false;
        }
        let fit = self.fit(&records[0]);
        fit.values > 0 && fit.misfits > 0
    }

    /// Whether a later record that has a value has the same kind of cell in this field.
    pub fn is_usual_misfit(&self, index: usize, field: usize) -> bool {
        let sample = self.sample;
        let record = &sample.records[index];
        let kind = sample.cell_kind(record, field);
        sample.records[index + 1..].iter().any(|other| {
            sample.is_full(other)
                && sample.cell_kind(other, field) == kind
                && other.text != record.text
                && self.fit(other).values > 0
        })
    }

    /// The index of the first row at or after `start`, if a column has values to tell it by.
    pub fn next_row(&self, start: usize) -> Option<usize> {
        if !self.has_values() {
            return None;
        }
        (start..self.sample.records.len()).find(|&index| self.is_row(index))
    }

    /// The index of the table's first row. Notes such as `year,2024` look like rows, and so does an
    /// earlier table, but a header follows them.
    pub fn first_row(&self) -> Option<usize> {
        let mut first = self.next_row(0)?;
        let mut are_notes = true;
        // Between two columns, a note can be told from a row only if the rows start with a value.
        let starts_with_value = self.kinds[0].is_some();
        let are_notes_distinct = self.sample.width > MAX_NOTE_CELLS || starts_with_value;
        for (index, record) in self.sample.records.iter().enumerate().skip(first) {
            let ends_notes = are_notes && are_notes_distinct;
            if (ends_notes || record.follows_blank) && self.is_new_header(index, are_notes) {
                first = self.next_row(index).unwrap_or(first);
                // A note in words looks like a header, but more notes follow it.
                if !(ends_notes
                    && starts_with_value
                    && self.may_be_note(&self.sample.records[first]))
                {
                    break;
                }
            }
            are_notes = are_notes && (self.may_be_note(record) || !self.is_row(index));
        }
        Some(first)
    }

    /// Whether a record has text over every column of values, and repeats no earlier record.
    fn is_new_header(&self, index: usize, follows_notes: bool) -> bool {
        let (above, [record, ..]) = self.sample.records.split_at(index) else {
            return false;
        };
        let misfits = self.fit(record).misfits;
        // A spreadsheet may add many empty columns.
        let is_filled =
            misfits > MAX_NOTE_CELLS || self.sample.filled_cells(record) > self.sample.width / 2;
        self.is_spanned_by(record)
            && misfits == self.value_columns().count()
            && (misfits > 1 || follows_notes)
            && is_filled
            && above.iter().all(|other| other.text != record.text)
    }

    /// A note is one cell, or a key in words and a value.
    fn may_be_note(&self, record: &SampleRecord<'a>) -> bool {
        let cells = self.sample.filled_cells(record);
        cells == 1 || (cells <= MAX_NOTE_CELLS && !self.sample.cell_kind(record, 0).is_value())
    }
}

/// The kind of the last values of a column, unless more of its last cells are text.
fn column_kind<'a>(
    sample: &Sample<'a>,
    records: &[&SampleRecord<'a>],
    column: usize,
) -> Option<ValueKind> {
    let mut values = Vec::new();
    let mut texts = 0;
    for (index, record) in records.iter().enumerate().rev() {
        // In a short table the first half is mostly the header, so it votes only if nothing else has.
        let is_needed = values.is_empty() && texts == 0 && (index > 0 || records.len() == 1);
        if 2 * index < records.len() && !is_needed {
            break;
        }
        match sample.cell_kind(record, column) {
            CellKind::Value(kind) => values.push(kind),
            CellKind::Text => texts += 1,
            CellKind::Empty | CellKind::Token | CellKind::Mark => {}
        }
        if values.len() + texts == MAX_VOTES {
            break;
        }
    }
    let votes = |kind: &&ValueKind| values.iter().filter(|other| other == kind).count();
    let most_common = values.iter().max_by_key(votes).copied();
    most_common.filter(|_| values.len() >= texts)
}
