//! The columns of a block, and the form in which each is stored.

use std::sync::Arc;

use tamis_core::types::{DataType, PhysicalType, type_info};

/// The columns of a block.
///
/// After the columns that were asked for comes one more, the *origin*: each row's number in the
/// source, from 0. So a layout of no columns describes a plain list of numbers.
#[derive(Debug, PartialEq)]
pub struct Layout {
    columns: Vec<ColumnLayout>,
    json_line: Option<usize>,
}

/// How one column is stored.
#[derive(Clone, Copy, Debug, PartialEq)]
struct ColumnLayout {
    data_type: DataType,
    /// Whether it is stored as its strict text, so that it keeps its digits.
    has_raw_text: bool,
    /// How its values are stored. Raw text is stored as bytes.
    physical_type: PhysicalType,
}

impl Layout {
    /// A column of plain bytes, for [`Layout::new`].
    pub const BYTES: (DataType, bool) = (DataType::Binary, false);
    /// A column of `u64`s, for [`Layout::new`].
    pub const NUMBER: (DataType, bool) = (DataType::UInt64, false);

    /// Lays out columns, each given as its type and whether it is stored as raw text.
    pub fn new(columns: impl IntoIterator<Item = (DataType, bool)>) -> Arc<Self> {
        Self::with_json_line(columns, None)
    }

    /// The same, where the column at `json_line` holds each row as the line of JSON that it was.
    pub fn with_json_line(
        columns: impl IntoIterator<Item = (DataType, bool)>,
        json_line: Option<usize>,
    ) -> Arc<Self> {
        let kinds = columns.into_iter().chain([Self::NUMBER]);
        let mut columns = Vec::with_capacity(kinds.size_hint().0);
        for (data_type, has_raw_text) in kinds {
            let physical_type = if has_raw_text {
                PhysicalType::Bytes
            } else {
                type_info(data_type).physical_type
            };
            columns.push(ColumnLayout {
                data_type,
                has_raw_text,
                physical_type,
            });
        }
        Arc::new(Self { columns, json_line })
    }

    /// How each column is stored, and then the origin.
    pub(super) fn physical_types(&self) -> impl ExactSizeIterator<Item = PhysicalType> {
        self.columns.iter().map(|column| column.physical_type)
    }

    /// How many rows take about `bytes`, apart from their text. It is from 1 to `max_rows`.
    pub fn rows_in(&self, bytes: usize, max_rows: usize) -> usize {
        let bytes_of = |physical_type| match physical_type {
            PhysicalType::Bit => 0,
            PhysicalType::I128 => size_of::<i128>(),
            _ => size_of::<u64>(),
        };
        let row_bytes: usize = self.physical_types().map(bytes_of).sum();
        (bytes / row_bytes).clamp(1, max_rows)
    }

    /// The column that holds each row as a line of JSON, if one does.
    pub fn json_line(&self) -> Option<usize> {
        self.json_line
    }

    /// The position of the origin column, which is also the number of other columns.
    pub fn origin(&self) -> usize {
        self.columns.len() - 1
    }

    /// A column's type and whether it is stored as raw text, as they were given to [`Layout::new`].
    pub fn kind(&self, column: usize) -> (DataType, bool) {
        let column = &self.columns[column];
        (column.data_type, column.has_raw_text)
    }

    /// How a column is stored. Raw text is stored as bytes, whatever its type.
    pub fn physical_type(&self, column: usize) -> PhysicalType {
        self.columns[column].physical_type
    }

    /// Whether a column is stored as its text, so that it keeps its digits.
    pub fn has_raw_text(&self, column: usize) -> bool {
        self.columns[column].has_raw_text
    }
}
