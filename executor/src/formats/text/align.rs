//! Pads cells into a table for people to read.
//!
//! The first rows are held back, and set the width of each column. The others are streamed, so a
//! later cell that is wider only pushes its own line to the right. **A cell must not hold a tab or
//! a line end**, because those divide the input.

use std::io::{self, Write};

use tamis_core::{
    budget::{Budget, Buffer},
    error::excerpt,
    schema::{Schema, type_text},
    types::{Family, type_info},
};
use unicode_width::UnicodeWidthStr;

use crate::runtime::memory::Share;

/// How a table shows a missing value.
pub(super) const MISSING_CELL: &str = "·";

/// A cell is shortened to this many characters, which is the usual width of a terminal.
pub(super) const MAX_CELL_CHARS: usize = 80;

/// The most text that is held back to measure the columns, so that the first lines appear soon.
const MAX_MEASURED_BYTES: usize = 256 << 10;

/// The spaces between two columns.
const COLUMN_SPACING: usize = 2;

/// A writer that takes lines of cells separated by tabs, and writes them as an aligned table.
pub struct Aligner<W> {
    out: W,
    /// The lines above the rule, each with one cell for each column.
    heading: Vec<Vec<String>>,
    columns: Vec<ColumnLayout>,
    /// Whether the widths are fixed and the heading has been written.
    has_started: bool,
    /// The lines that have not been written yet.
    held: Buffer<u8>,
}

struct ColumnLayout {
    /// The width in the cells of a terminal.
    width: usize,
    is_right_aligned: bool,
}

impl<W: Write> Aligner<W> {
    /// A table whose heading has the names and the types of `schema`.
    pub fn new(out: W, schema: &Schema, budget: &Budget) -> Self {
        let mut names = Vec::new();
        let mut types = Vec::new();
        let mut is_number = Vec::new();
        for field in schema.fields() {
            names.push(excerpt(field.name().as_bytes(), MAX_CELL_CHARS));
            types.push(excerpt(type_text(field).as_bytes(), MAX_CELL_CHARS));
            is_number.push(type_info(field.data_type()).family == Family::Number);
        }
        Self::with_heading(out, vec![names, types], is_number, budget)
    }

    /// A table with the lines of `heading`. A column that `is_number` is aligned to the right.
    pub fn with_heading(
        out: W,
        heading: Vec<Vec<String>>,
        is_number: Vec<bool>,
        budget: &Budget,
    ) -> Self {
        let columns = is_number.into_iter().map(|is_number| ColumnLayout {
            width: 0,
            is_right_aligned: is_number,
        });
        Self {
            out,
            heading,
            columns: columns.collect(),
            has_started: false,
            held: Buffer::new(budget),
        }
    }

    /// Fixes the widths from the heading and the held lines, and writes the heading and its rule.
    fn start(&mut self) -> io::Result<()> {
        for cells in &self.heading {
            widen_columns(&mut self.columns, cells.iter().map(String::as_str));
        }
        for line in String::from_utf8_lossy(&self.held).split_terminator('\n') {
            widen_columns(&mut self.columns, line.split('\t'));
        }
        self.has_started = true;

        let rule: Vec<String> = self
            .columns
            .iter()
            .map(|column| "─".repeat(column.width))
            .collect();
        for cells in self.heading.iter().chain([&rule]) {
            let cells = cells.iter().map(String::as_str);
            write_line(&mut self.out, &self.columns, cells)?;
        }
        Ok(())
    }
}

impl<W: Write> Write for Aligner<W> {
    /// `bytes` must be whole lines.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.held.write_all(bytes)?;
        let max_held = Share::TABLE_WIDTHS
            .of(self.held.budget())
            .min(MAX_MEASURED_BYTES);
        if self.has_started || self.held.len() > max_held {
            self.flush()?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        if !self.has_started {
            self.start()?;
        }
        for line in String::from_utf8_lossy(&self.held).split_terminator('\n') {
            write_line(&mut self.out, &self.columns, line.split('\t'))?;
        }
        self.held.clear();
        self.out.flush()
    }
}

fn widen_columns<'a>(columns: &mut [ColumnLayout], cells: impl Iterator<Item = &'a str>) {
    for (column, cell) in columns.iter_mut().zip(cells) {
        column.width = column.width.max(cell.width());
    }
}

/// Spaces are written only before a cell that is not empty, so that no line ends in spaces.
fn write_line<'a>(
    out: &mut impl Write,
    columns: &[ColumnLayout],
    cells: impl Iterator<Item = &'a str>,
) -> io::Result<()> {
    let mut pending_spaces = 0;
    for (cell, column) in cells.zip(columns) {
        let padding = column.width.saturating_sub(cell.width());
        if column.is_right_aligned {
            pending_spaces += padding;
        }
        if !cell.is_empty() {
            write!(out, "{}{cell}", " ".repeat(pending_spaces))?;
            pending_spaces = 0;
        }
        if !column.is_right_aligned {
            pending_spaces += padding;
        }
        pending_spaces += COLUMN_SPACING;
    }
    writeln!(out)
}
