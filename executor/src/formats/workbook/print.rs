//! Prints a sheet as CSV in which each row is a record, and all records have one width.
//!
//! The width, and whether a column's dates have times, are known only after the last cell. So the
//! cells first go to a spill file of their own, in stretches that each end with a row or with a date.

use std::{
    io::{BufRead, BufReader, BufWriter, Write},
    mem,
    ops::{ControlFlow, Range},
    panic::resume_unwind,
    thread,
};

use bytemuck::{Pod, Zeroable, bytes_of, bytes_of_mut};
use calamine::DataRef;
use crossbeam_channel::{Receiver, Sender, bounded};
use tamis_core::Result;
use tamis_parser::csv::BOM;

use super::{
    book::{Book, Position},
    cells::{self, Kind, MIDNIGHT},
    error::WorkbookError,
};
use crate::{
    formats::seekable::WRITE_BYTES,
    io::sheet::{SheetPlace, column_name},
    runtime::context::Context,
    storage::Spill,
};

/// No spreadsheet has more columns.
const MAX_COLUMNS: usize = 16_384;

/// A sheet may span so many cells for each of its values, or else [`ALLOWED_CELLS`] in all.
const MAX_CELLS_PER_VALUE: u64 = 1000;
const ALLOWED_CELLS: u64 = 64 << 20;

/// The parser hands over so many cells at a time, and may be so many batches ahead.
const BATCH_CELLS: usize = 4096;
const WAITING_BATCHES: usize = 2;

/// Some cells that have a value.
type CellBatch<'b> = Vec<(Position, DataRef<'b>)>;

/// Some cells of one row. In the spill file their text follows, with the commas between them.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Stretch {
    row: u32,
    first_column: u32,
    last_column: u32,
    /// 1 if the last cell is a date without a time.
    ends_in_date: u32,
    text_bytes: u32,
}

impl Stretch {
    /// Writes it and takes its `text`, unless that is empty.
    fn write(mut self, text: &mut Vec<u8>, out: &mut impl Write) -> Result<()> {
        if !text.is_empty() {
            self.text_bytes = text.len() as u32;
            out.write_all(bytes_of(&self))?;
            out.write_all(text)?;
            text.clear();
        }
        Ok(())
    }
}

/// What all the cells of a sheet have shown.
struct Shape {
    values: u64,
    last: Option<Position>,
    columns: Range<u32>,
    /// For each column, whether some date in it has a time.
    has_times: Vec<bool>,
}

impl Shape {
    fn add(&mut self, position: Position) -> Result<()> {
        let (_, column) = position;
        if self.last >= Some(position) || column as usize >= MAX_COLUMNS {
            return Err(WorkbookError::Damaged("its cells are out of order".into()).into());
        }
        self.values += 1;
        self.last = Some(position);
        self.columns = self.columns.start.min(column)..self.columns.end.max(column + 1);
        Ok(())
    }

    fn refuse_sparse(&self, sheet: &str) -> Result<()> {
        let rows = self.last.map_or(0, |(row, _)| u64::from(row) + 1);
        let cells = rows * self.columns.len() as u64;
        if cells <= ALLOWED_CELLS.max(self.values * MAX_CELLS_PER_VALUE) {
            return Ok(());
        }
        Err(WorkbookError::Sparse {
            sheet: sheet.into(),
            values: self.values,
            corner: format!("{}{rows}", column_name(self.columns.end as usize)),
        }
        .into())
    }
}

/// Appends the text of a sheet that has values to `text`. An error that `missing` names is an empty cell.
pub fn print_sheet(
    book: &mut Book,
    sheet: &str,
    missing: &[String],
    text: &mut Spill,
    context: &Context,
) -> Result<SheetPlace> {
    let mut cells = Spill::new(context)?;
    let shape = spill_cells(book, sheet, missing, &mut cells, context)?;
    shape.refuse_sparse(sheet)?;
    let mut reader = BufReader::with_capacity(WRITE_BYTES, cells.reader(0..cells.len));
    let mut writer = BufWriter::with_capacity(WRITE_BYTES, text.writer(context));
    write_rows(&mut reader, &shape, &mut writer)?;
    writer.flush()?;
    Ok(SheetPlace {
        name: sheet.into(),
        columns_before: shape.columns.start as usize,
    })
}

/// This thread only parses, which takes most of the time. Another prints the cells.
fn spill_cells(
    book: &mut Book,
    sheet: &str,
    missing: &[String],
    spill: &mut Spill,
    context: &Context,
) -> Result<Shape> {
    let (sender, batches) = bounded(WAITING_BATCHES);
    thread::scope(|scope| {
        let print = move || print_cells(batches, missing, spill, context);
        let printer = thread::Builder::new().spawn_scoped(scope, print)?;
        let parsed = parse_cells(book, sheet, sender);
        let shape = printer
            .join()
            .unwrap_or_else(|panic| resume_unwind(panic))?;
        parsed.and(Ok(shape))
    })
}

/// It ends early if the printer has failed.
fn parse_cells<'b>(book: &'b mut Book, sheet: &str, out: Sender<CellBatch<'b>>) -> Result<()> {
    let mut batch = Vec::with_capacity(BATCH_CELLS);
    let mut text_bytes = 0;
    let _ = book.each_cell(sheet, |position, value| {
        if let DataRef::String(text) = &value {
            text_bytes += text.len();
        }
        batch.push((position, value));
        if batch.len() < BATCH_CELLS && text_bytes < WRITE_BYTES {
            return ControlFlow::Continue(());
        }
        text_bytes = 0;
        match out.send(mem::replace(&mut batch, Vec::with_capacity(BATCH_CELLS))) {
            Ok(()) => ControlFlow::Continue(()),
            Err(_) => ControlFlow::Break(()),
        }
    })?;
    let _ = out.send(batch);
    Ok(())
}

fn print_cells(
    batches: Receiver<CellBatch<'_>>,
    missing: &[String],
    spill: &mut Spill,
    context: &Context,
) -> Result<Shape> {
    let mut shape = Shape {
        values: 0,
        last: None,
        columns: Range {
            start: u32::MAX,
            end: 0,
        },
        has_times: vec![false; MAX_COLUMNS],
    };
    let mut out = BufWriter::with_capacity(WRITE_BYTES, spill.writer(context));
    let mut stretch = Stretch::default();
    let mut text = Vec::new();
    for batch in batches {
        context.check()?;
        for ((row, column), value) in batch {
            shape.add((row, column))?;
            let has_ended = row != stretch.row || stretch.ends_in_date != 0;
            if has_ended || text.is_empty() || text.len() > WRITE_BYTES {
                stretch.write(&mut text, &mut out)?;
                stretch.row = row;
                stretch.first_column = column;
            } else {
                text.resize(text.len() + (column - stretch.last_column) as usize, b',');
            }
            let kind = cells::print(&value, missing, &mut text);
            shape.has_times[column as usize] |= kind == Kind::Timestamp;
            stretch.last_column = column;
            stretch.ends_in_date = (kind == Kind::Date).into();
        }
    }
    stretch.write(&mut text, &mut out)?;
    out.flush()?;
    Ok(shape)
}

fn write_rows(cells: &mut impl BufRead, shape: &Shape, out: &mut impl Write) -> Result<()> {
    let Range { start, end } = shape.columns;
    let commas = vec![b','; shape.columns.len()];
    let commas_between = |from: u32, to: u32| &commas[..(to - from) as usize];
    // With this mark, no other encoding is guessed.
    out.write_all(BOM)?;
    let mut text = Vec::new();
    let mut row = 0;
    let mut column = start;
    loop {
        let mut stretch = Stretch::default();
        let has_ended = cells.fill_buf()?.is_empty();
        if has_ended {
            stretch.row = shape.last.map_or(0, |(last_row, _)| last_row);
        } else {
            cells.read_exact(bytes_of_mut(&mut stretch))?;
        }
        while row < stretch.row {
            out.write_all(commas_between(column, end - 1))?;
            out.write_all(b"\n")?;
            row += 1;
            column = start;
        }
        if has_ended {
            out.write_all(commas_between(column, end - 1))?;
            return Ok(out.write_all(b"\n")?);
        }
        out.write_all(commas_between(column, stretch.first_column))?;
        column = stretch.last_column;
        text.resize(stretch.text_bytes as usize, 0);
        cells.read_exact(&mut text)?;
        out.write_all(&text)?;
        if stretch.ends_in_date != 0 && shape.has_times[column as usize] {
            out.write_all(MIDNIGHT.as_bytes())?;
        }
    }
}
