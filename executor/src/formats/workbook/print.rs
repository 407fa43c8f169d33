//! Prints a sheet as CSV in which each row is a record, and all records have one width.

use std::io::{BufWriter, Write};

use tamis_core::Result;
use tamis_parser::csv::BOM;

use super::{
    cells::MIDNIGHT,
    error::WorkbookError,
    stretches::{Shape, SheetCells},
};
use crate::{
    formats::seekable::WRITE_BYTES,
    io::sheet::{SheetPlace, column_name},
    runtime::context::Context,
    storage::Spill,
};

/// A sheet may span so many cells for each of its values, or else [`ALLOWED_CELLS`] in all.
const MAX_CELLS_PER_VALUE: u64 = 1000;
const ALLOWED_CELLS: u64 = 64 << 20;

/// Appends the text of a sheet that has values to `text`.
pub fn print_sheet(
    cells: &SheetCells,
    sheet: &str,
    text: &mut Spill,
    context: &Context,
) -> Result<SheetPlace> {
    refuse_sparse(&cells.shape, sheet)?;
    let mut writer = BufWriter::with_capacity(WRITE_BYTES, text.writer(context));
    write_rows(cells, &mut writer)?;
    writer.flush()?;
    Ok(SheetPlace {
        name: sheet.into(),
        columns_before: cells.shape.columns.start as usize,
    })
}

fn refuse_sparse(shape: &Shape, sheet: &str) -> Result<()> {
    let rows = shape.rows();
    let cells = rows * shape.columns.len() as u64;
    if cells <= ALLOWED_CELLS.max(shape.values * MAX_CELLS_PER_VALUE) {
        return Ok(());
    }
    Err(WorkbookError::Sparse {
        sheet: sheet.into(),
        values: shape.values,
        corner: format!("{}{rows}", column_name(shape.columns.end as usize)),
    }
    .into())
}

fn write_rows(cells: &SheetCells, out: &mut impl Write) -> Result<()> {
    let shape = &cells.shape;
    let start = shape.columns.start;
    let commas = vec![b','; shape.columns.len()];
    let commas_between = |from: u32, to: u32| &commas[..(to - from) as usize];
    // What ends a row whose text has reached a column.
    let row_end = [&commas[..commas.len().saturating_sub(1)], b"\n"].concat();
    let row_end_at = |column: u32| &row_end[(column - start) as usize..];
    // With this mark, no other encoding is guessed.
    out.write_all(BOM)?;
    let mut row = 0;
    let mut column = start;
    cells.each_stretch(|stretch, text| {
        while row < stretch.row {
            out.write_all(row_end_at(column))?;
            row += 1;
            column = start;
        }
        out.write_all(commas_between(column, stretch.first_column))?;
        column = stretch.last_column;
        out.write_all(text)?;
        if stretch.ends_in_date != 0 && shape.has_times(column) {
            out.write_all(MIDNIGHT.as_bytes())?;
        }
        Ok(())
    })?;
    for _ in u64::from(row)..shape.rows() {
        out.write_all(row_end_at(column))?;
        column = start;
    }
    Ok(())
}
