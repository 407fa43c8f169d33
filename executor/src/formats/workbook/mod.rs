//! Reads the sheets of workbooks: `.xlsx`, `.xlsm`, `.xls`, `.xlsb` and `.ods`.
//!
//! A sheet is printed as CSV into a spill file, and then stands among the inputs in place of its
//! workbook. So its titles, header, units and totals are found by the code for CSV, and a run that
//! makes several passes parses the workbook once.
//!
//! - `inputs`: finds the workbooks among the inputs, and picks their sheets.
//! - `book`: opens a workbook within the budget, and gives the cells of a sheet.
//! - `pieces`: cuts a large sheet between its rows, for several threads.
//! - `ods`: the memory that the repeated cells of an `.ods` will take.
//! - `cells`: the text of each kind of cell.
//! - `stretches`: the cells of a sheet as text in spill files.
//! - `print`: that text as rows of one width.
//! - `error`: why a workbook cannot be read.

mod book;
mod cells;
mod error;
mod inputs;
mod ods;
mod pieces;
mod print;
mod stretches;

pub use inputs::{SheetCache, with_sheets};
