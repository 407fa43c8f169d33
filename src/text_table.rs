//! Aligned tables of text, for the reports that print as one.

use std::{fmt, io::Write};

use tamis_core::{budget::Budget, error::excerpt};
use tamis_executor::formats::text::Aligner;

/// The most characters of a cell that are shown, so that one long name does not widen the table.
const MAX_CELL_CHARS: usize = 60;

/// The heading of a column, and how the column is aligned.
#[derive(Clone, Copy)]
pub(crate) enum Heading {
    /// A column of text, aligned to the left.
    Left(&'static str),
    /// A column of numbers, aligned to the right.
    Right(&'static str),
}

/// Prints rows of cells under their headings. Cells beyond the last heading are left out.
pub(crate) fn write_table(
    f: &mut fmt::Formatter<'_>,
    headings: &[Heading],
    rows: impl Iterator<Item = Vec<String>>,
) -> fmt::Result {
    let mut names = Vec::new();
    let mut is_number = Vec::new();
    for &heading in headings {
        let (Heading::Left(name) | Heading::Right(name)) = heading;
        names.push(name.to_string());
        is_number.push(matches!(heading, Heading::Right(_)));
    }

    // The aligner takes lines of tab-separated cells. `excerpt` escapes any tab inside a cell.
    let mut lines = String::new();
    for cells in rows {
        let shown: Vec<String> = cells
            .iter()
            .map(|cell| excerpt(cell.as_bytes(), MAX_CELL_CHARS))
            .collect();
        lines += &shown.join("\t");
        lines.push('\n');
    }

    let mut text = Vec::new();
    let mut aligner =
        Aligner::with_heading(&mut text, vec![names], is_number, &Budget::unlimited());
    aligner
        .write_all(lines.as_bytes())
        .map_err(|_| fmt::Error)?;
    aligner.flush().map_err(|_| fmt::Error)?;
    f.write_str(&String::from_utf8_lossy(&text))
}
