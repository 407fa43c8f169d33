//! Prints a sheet as CSV in which each row is a record, and all records have one width.
//!
//! The width, and whether a column's dates have times, are known only after the last cell. So the
//! cells first go to a spill file of their own, each with its place.

use std::{
    io::{BufReader, BufWriter, Read, Write},
    ops::{ControlFlow, Range},
};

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

/// The clock is looked at after so many cells.
const CELLS_PER_CHECK: u64 = 4096;

/// What comes before the text of a cell in the spill file.
type CellHead = [u32; 4];

/// What all the cells of a sheet have shown.
struct Shape {
    values: u64,
    last: Option<Position>,
    columns: Range<u32>,
    /// For each column, whether some date in it has a time.
    has_times: Vec<bool>,
}

impl Shape {
    fn add(&mut self, position: Position, kind: Kind) -> Result<()> {
        let (_, column) = position;
        if self.last >= Some(position) || column as usize >= MAX_COLUMNS {
            return Err(WorkbookError::Damaged("its cells are out of order".into()).into());
        }
        self.values += 1;
        self.last = Some(position);
        self.columns = self.columns.start.min(column)..self.columns.end.max(column + 1);
        self.has_times[column as usize] |= kind == Kind::Timestamp;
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

fn spill_cells(
    book: &mut Book,
    sheet: &str,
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
    let mut pending = Vec::with_capacity(2 * WRITE_BYTES);
    let _ = book.each_cell(sheet, &mut |(row, column), value| {
        let start = pending.len() + size_of::<CellHead>();
        pending.extend([0; size_of::<CellHead>()]);
        let kind = cells::print(value, missing, &mut pending);
        shape.add((row, column), kind)?;
        let len = (pending.len() - start) as u32;
        let head: CellHead = [row, column, (kind == Kind::Date).into(), len];
        pending[start - size_of::<CellHead>()..start].copy_from_slice(bytemuck::bytes_of(&head));
        if pending.len() >= WRITE_BYTES {
            spill.append(&pending, context)?;
            pending.clear();
        }
        if shape.values.is_multiple_of(CELLS_PER_CHECK) {
            context.check()?;
        }
        Ok(ControlFlow::Continue(()))
    })?;
    spill.append(&pending, context)?;
    Ok(shape)
}

fn write_rows(cells: &mut impl Read, shape: &Shape, out: &mut impl Write) -> Result<()> {
    let Range { start, end } = shape.columns;
    let commas = vec![b','; shape.columns.len()];
    let commas_between = |from: u32, to: u32| &commas[..(to - from) as usize];
    // With this mark, no other encoding is guessed.
    out.write_all(BOM)?;
    let mut field = Vec::new();
    let mut at = (0, start);
    for _ in 0..shape.values {
        let mut head = CellHead::default();
        cells.read_exact(bytemuck::bytes_of_mut(&mut head))?;
        let [row, column, is_date, len] = head;
        while at.0 < row {
            out.write_all(commas_between(at.1, end - 1))?;
            out.write_all(b"\n")?;
            at = (at.0 + 1, start);
        }
        out.write_all(commas_between(at.1, column))?;
        at.1 = column;
        field.resize(len as usize, 0);
        cells.read_exact(&mut field)?;
        out.write_all(&field)?;
        if is_date != 0 && shape.has_times[column as usize] {
            out.write_all(MIDNIGHT.as_bytes())?;
        }
    }
    out.write_all(commas_between(at.1, end - 1))?;
    Ok(out.write_all(b"\n")?)
}
