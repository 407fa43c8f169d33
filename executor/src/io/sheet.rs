//! The names of the cells of a sheet that is read as text.

use tamis_core::{Error, error::Report};

/// The letters of a column's name.
const LETTERS: usize = 26;

/// Where the text of a sheet lies in that sheet. Each of its records is a row.
#[derive(Clone, Debug)]
pub struct SheetPlace {
    /// The name of the sheet.
    pub name: String,
    /// The empty columns to the left, which the text leaves out.
    pub columns_before: usize,
}

impl SheetPlace {
    /// Adds its cell, such as `Jan!C17`, to an error that has a row and a column.
    pub fn name_cell(&self, error: Error) -> Error {
        let (Some(row), Some(column)) = (error.record(), error.column()) else {
            return error;
        };
        let mut report = Report::of(error);
        let letters = column_name(self.columns_before + column);
        report.cell = Some(format!("{}!{letters}{row}", self.name));
        report.line = None;
        report.error()
    }
}

/// `A` for column 1, and `AA` for column 27.
pub fn column_name(mut number: usize) -> String {
    let mut name = String::new();
    while number > 0 {
        number -= 1;
        name.insert(0, char::from(b'A' + (number % LETTERS) as u8));
        number /= LETTERS;
    }
    name
}

#[cfg(test)]
mod tests {
    use super::column_name;

    #[test]
    fn columns_are_named_as_spreadsheets_name_them() {
        let names = [1, 26, 27, 702, 703, 16_384].map(column_name);
        assert_eq!(names, ["A", "Z", "AA", "ZZ", "AAA", "XFD"]);
    }
}
