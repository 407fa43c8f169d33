//! Where each column lies in a block.
//!
//! A block holds all its columns in one buffer, one after another. Each column is a bitmap of its
//! present rows, followed by its values:
//!
//! ```text
//! Bool          Int64                    Decimal                      origin
//! present bits  present 8 bytes per row  present 16 bytes per row     present 8 bytes per row
//! ```
//!
//! Every part is padded to whole *units* of 16 bytes, so that it can be cast to any physical type.
//! Offsets depend on the block's capacity, so a layout counts parts and not bytes.

use std::sync::Arc;

use tamis_core::types::{DataType, PhysicalType, type_info};

/// The columns of a block.
///
/// After the columns that were asked for comes one more, the *origin*: each row's number in the
/// source, from 0. So a layout of no columns describes a plain list of numbers.
#[derive(Debug, PartialEq)]
pub struct Layout {
    pub(super) columns: Vec<ColumnLayout>,
    /// The size of all columns together.
    pub(super) total: Extent,
    json_line: Option<usize>,
}

/// How one column is stored, and where.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct ColumnLayout {
    data_type: DataType,
    /// Whether it is stored as its strict text, so that it keeps its digits.
    has_raw_text: bool,
    /// How its values are stored. Raw text is stored as bytes.
    pub physical_type: PhysicalType,
    /// The size of all columns before it.
    pub start: Extent,
}

/// The size of some columns, whatever their number of rows.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Extent {
    /// The bits that each row takes, each in a bitmap of its own.
    pub bitmaps: usize,
    /// The words of eight bytes that each row takes.
    pub words: usize,
}

impl Extent {
    /// The size of one column, with its bitmap of present rows.
    pub fn of(physical_type: PhysicalType) -> Self {
        match physical_type {
            PhysicalType::Bit => Self {
                bitmaps: 2,
                words: 0,
            },
            PhysicalType::I128 => Self {
                bitmaps: 1,
                words: 2,
            },
            _ => Self {
                bitmaps: 1,
                words: 1,
            },
        }
    }

    /// The units that it takes in a block with room for `rows`.
    #[inline(always)]
    pub fn units(self, rows: usize) -> usize {
        self.bitmaps * bitmap_units(rows) + self.words * word_units(rows)
    }
}

/// The units of one bit for each of `rows`.
#[inline(always)]
pub(super) fn bitmap_units(rows: usize) -> usize {
    rows.div_ceil(i128::BITS as usize)
}

/// The units of one word for each of `rows`.
#[inline(always)]
pub(super) fn word_units(rows: usize) -> usize {
    rows.div_ceil(size_of::<i128>() / size_of::<u64>())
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
        let mut total = Extent::default();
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
                start: total,
            });
            let extent = Extent::of(physical_type);
            total.bitmaps += extent.bitmaps;
            total.words += extent.words;
        }
        Arc::new(Self {
            columns,
            total,
            json_line,
        })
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
