//! Why a workbook cannot be read.

use tamis_core::{
    ErrorKind,
    error::{Cause, Fault, Limit},
    hint,
    hint::{Hint, Setting},
};

/// Why a workbook cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum WorkbookError {
    /// It cannot be parsed.
    #[error("the workbook is damaged: {0}")]
    Damaged(String),
    /// It needs a password.
    #[error("the workbook is encrypted")]
    Encrypted,
    /// No sheet has a value.
    #[error("the workbook holds no data")]
    Empty,
    /// Several sheets have values, and none was picked.
    #[error("the workbook has data in several sheets: {}", quoted(.0))]
    SeveralSheets(Vec<String>),
    /// What was picked is no sheet that has values.
    #[error("{0:?} is no sheet with data; the workbook has {names}", names = quoted(.1))]
    NoSuchSheet(String, Vec<String>),
    /// It unpacks to more than so many times its size.
    #[error("the workbook unpacks to over {0} times its size, and to more than the budget")]
    Expands(u64),
    /// Its sheets are held whole, and span so many cells.
    #[error("the sheets span {0} cells, which is more than the budget can hold")]
    Spans(usize),
    /// The values of a sheet lie very far apart.
    #[error("the sheet {sheet:?} has {values} values, but reaches to the cell {corner}")]
    Sparse {
        /// Its name.
        sheet: String,
        /// How many of its cells have a value.
        values: u64,
        /// The cell in its last row and its last column.
        corner: String,
    },
    /// A setting says how text is written, and is not true of a sheet.
    #[error(
        "a workbook has cells, so a setting for the delimiter, the quotes or the decimal mark cannot apply"
    )]
    TextSetting,
    /// Some inputs are workbooks, and others are not.
    #[error("some of these files are workbooks, and others are not")]
    Mixed,
}

fn quoted(names: &[String]) -> String {
    let quoted: Vec<String> = names.iter().map(|name| format!("{name:?}")).collect();
    quoted.join(", ")
}

impl Cause for WorkbookError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Damaged(_) | Self::Encrypted | Self::Sparse { .. } => {
                ErrorKind::Data(Fault::Damaged)
            }
            Self::Empty => ErrorKind::Data(Fault::Header),
            Self::SeveralSheets(_) => ErrorKind::Data(Fault::Ambiguous),
            Self::Expands(_) | Self::Spans(_) => ErrorKind::Limit(Limit::Memory),
            Self::NoSuchSheet(..) | Self::TextSetting | Self::Mixed => ErrorKind::Usage,
        }
    }

    fn hint(&self) -> Option<Hint> {
        Some(match self {
            Self::Damaged(_) => "open it in a spreadsheet, and save it again".into(),
            Self::Encrypted => "open it in a spreadsheet, and save it without a password".into(),
            Self::SeveralSheets(_) => hint![
                "pick one by its name or its number, or several by a list with commas or a pattern, with ",
                Setting::named("sheet"),
                "; or add /NAME to the path"
            ],
            Self::Expands(_) | Self::Spans(_) => hint!["if it is really so large, raise ", Setting::Memory],
            Self::Sparse { .. } => "clear the stray cells far from the table".into(),
            Self::TextSetting => "leave it out; text such as 1.200,50 is read by cast(replace(replace(x, '.', ''), ',', '.') as Float64)".into(),
            Self::Mixed => hint![Setting::union(), " reads them together"],
            Self::Empty | Self::NoSuchSheet(..) => return None,
        })
    }
}
