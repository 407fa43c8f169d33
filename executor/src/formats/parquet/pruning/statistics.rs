//! Turns the statistics of a column chunk or of a page into bounds that can be trusted.
//!
//! **A minimum and a maximum count only if the writer sorted the values as tamis does.** Old
//! writers compared everything as signed, some types have no defined order, and a float bound may
//! be NaN or the wrong zero.

use parquet::{
    basic::{ColumnOrder, ConvertedType, LogicalType, Type as ParquetType},
    data_type::AsBytes,
    file::{metadata::ColumnChunkMetaData, page_index::column_index::ColumnIndexMetaData},
};
use tamis_core::{types::DataType, value::Cell};
use tamis_vm::bounds::ColumnStatistics;

use crate::formats::parquet::{row_group::FlatChunk, writers::Trust};

/// The statistics of a column chunk or of a page, as they stand in the file.
pub struct Statistics<'a> {
    /// The bounds, each in the encoding `PLAIN`.
    min: Option<&'a [u8]>,
    max: Option<&'a [u8]>,
    /// Whether the bounds come from the deprecated fields, which were always compared as signed.
    is_deprecated: bool,
    row_count: u64,
    /// The number of missing values, if the writer counted them.
    null_count: Option<u64>,
    nan_count: Option<u64>,
}

impl<'a> Statistics<'a> {
    /// The statistics of the column chunk of a flat column.
    pub fn of_chunk(chunk: &'a ColumnChunkMetaData) -> Self {
        let stored = chunk.statistics();
        Self {
            min: stored.and_then(|stored| stored.min_bytes_opt()),
            max: stored.and_then(|stored| stored.max_bytes_opt()),
            is_deprecated: stored.is_some_and(|stored| stored.is_min_max_deprecated()),
            row_count: chunk.num_values() as u64,
            null_count: stored.and_then(|stored| stored.null_count_opt()),
            nan_count: stored.and_then(|stored| stored.nan_count_opt()),
        }
    }

    /// The statistics that a column index has for a page of `row_count` rows.
    pub fn of_page(index: &'a ColumnIndexMetaData, page: usize, row_count: u64) -> Self {
        // Some writers mark a page as a null page when they only have no bounds for it. So the mark
        // hides the bounds, and only the null count can show that all values are missing.
        let [min, max] = if index.is_null_page(page) {
            [None; 2]
        } else {
            page_min_and_max(index, page)
        };
        Self {
            min,
            max,
            is_deprecated: false,
            row_count,
            null_count: page_count(index.null_counts(), page),
            nan_count: page_count(index.nan_counts(), page),
        }
    }

    /// The number of missing values, if it is known.
    pub fn null_count(&self, chunk: &FlatChunk<'_>) -> Option<u64> {
        if chunk.metadata.column_descr().max_def_level() == 0 {
            return Some(0);
        }
        self.null_count
            .filter(|&count| count <= self.row_count && chunk.trust != Trust::Nothing)
    }

    /// What the statistics prove. `order` is the column order that the file gives for the leaf.
    pub fn bounds(&self, chunk: &FlatChunk<'_>, order: ColumnOrder) -> ColumnStatistics<'a> {
        let null_count = self.null_count(chunk);
        let nan_count = if chunk.leaf.type_info.float.is_some() {
            self.nan_count
        } else {
            Some(0)
        };
        let null_or_nan_count = null_count.unwrap_or(0).checked_add(nan_count.unwrap_or(0));
        let [min, max] = self
            .trusted_min_and_max(chunk, order)
            .unwrap_or([Cell::Missing; 2]);
        ColumnStatistics {
            min,
            max,
            may_be_missing: null_count != Some(0),
            may_be_nan: nan_count != Some(0) && null_count != Some(self.row_count),
            may_be_ordinary: null_or_nan_count != Some(self.row_count),
        }
    }

    /// The decoded bounds, in which a missing cell stands for no bound.
    fn trusted_min_and_max(
        &self,
        chunk: &FlatChunk<'_>,
        order: ColumnOrder,
    ) -> Option<[Cell<'a>; 2]> {
        if !self.has_trusted_order(chunk, order) {
            return None;
        }
        let mut cells = [self.min, self.max].map(|bytes| {
            let cell = bytes.and_then(|bytes| chunk.leaf.decode(bytes));
            cell.unwrap_or(Cell::Missing)
        });
        // Only the total order tells -0.0 from 0.0. In any other, a bound of zero covers both.
        let has_signed_zeros = order == ColumnOrder::IEEE_754_TOTAL_ORDER && !self.is_deprecated;
        for (cell, outer_zero) in cells.iter_mut().zip([-0.0, 0.0]) {
            match cell {
                // A writer that let a NaN into one bound cannot be trusted with the other.
                Cell::Float(float) if float.is_nan() => return None,
                Cell::Float(float) if *float == 0.0 && !has_signed_zeros => *float = outer_zero,
                _ => {}
            }
        }
        let [min, max] = &cells;
        min.order(max).is_le().then_some(cells)
    }

    fn has_trusted_order(&self, chunk: &FlatChunk<'_>, order: ColumnOrder) -> bool {
        if chunk.trust != Trust::All || !has_known_sort_order(chunk) {
            return false;
        }
        if self.is_deprecated {
            return chunk.leaf.sorts_as_signed();
        }
        match order {
            ColumnOrder::TYPE_DEFINED_ORDER(_) => true,
            ColumnOrder::IEEE_754_TOTAL_ORDER => chunk.leaf.type_info.float.is_some(),
            ColumnOrder::UNDEFINED => chunk.leaf.sorts_as_signed(),
            _ => false,
        }
    }
}

/// Whether the format defines an order for the column, and tamis compares its values in that order.
fn has_known_sort_order(chunk: &FlatChunk<'_>) -> bool {
    let leaf = &chunk.leaf;
    let descriptor = chunk.metadata.column_descr();
    let logical_type = descriptor.logical_type_ref();
    if leaf.parquet_type == ParquetType::INT96
        || leaf.data_type == DataType::Interval
        || matches!(logical_type, Some(LogicalType::_Unknown { .. }))
    {
        return false;
    }
    // An annotated column that is read as Binary, such as a geometry or a decimal that is too long,
    // is not ordered as bytes.
    let is_annotated = logical_type.is_some() || descriptor.converted_type() != ConvertedType::NONE;
    !(leaf.data_type == DataType::Binary && is_annotated)
}

fn page_min_and_max(index: &ColumnIndexMetaData, page: usize) -> [Option<&[u8]>; 2] {
    // Each variant holds an index of a different type, and they share no trait.
    macro_rules! as_bytes {
        ($typed:ident) => {
            [
                $typed.min_value(page).map(AsBytes::as_bytes),
                $typed.max_value(page).map(AsBytes::as_bytes),
            ]
        };
    }
    match index {
        ColumnIndexMetaData::BOOLEAN(typed) => as_bytes!(typed),
        ColumnIndexMetaData::INT32(typed) => as_bytes!(typed),
        ColumnIndexMetaData::INT64(typed) => as_bytes!(typed),
        ColumnIndexMetaData::FLOAT(typed) => as_bytes!(typed),
        ColumnIndexMetaData::DOUBLE(typed) => as_bytes!(typed),
        ColumnIndexMetaData::BYTE_ARRAY(typed) => as_bytes!(typed),
        ColumnIndexMetaData::FIXED_LEN_BYTE_ARRAY(typed) => as_bytes!(typed),
        _ => [None; 2],
    }
}

/// A page's entry in a list of counts, unless it is absent or negative.
fn page_count(counts: Option<&Vec<i64>>, page: usize) -> Option<u64> {
    u64::try_from(*counts?.get(page)?).ok()
}
