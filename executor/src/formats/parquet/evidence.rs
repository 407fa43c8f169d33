//! What a file's metadata says of a column, and only as far as that can be trusted.

use parquet::{
    basic::{ColumnOrder, Encoding, LogicalType, Type as Physical},
    bloom_filter::Sbbf,
    data_type::AsBytes,
    file::{metadata::ColumnChunkMetaData, page_index::column_index::ColumnIndexMetaData},
};
use tamis_core::{
    types::{DataType, PhysicalType, key_float},
    value::Cell,
};
use tamis_vm::{bind::Test, bounds::Bounds};

use super::values::Leaf;

/// The statistics of a chunk or of a page, as they stand in the file.
pub struct Recorded<'a> {
    pub extremes: [Option<&'a [u8]>; 2],
    /// Whether those are in the old fields, which were always compared as signed.
    pub is_deprecated: bool,
    pub rows: u64,
    pub nulls: Option<u64>,
    pub nans: Option<u64>,
}

impl<'a> Recorded<'a> {
    pub fn of_chunk(chunk: &'a ColumnChunkMetaData) -> Self {
        let (statistics, rows) = (chunk.statistics(), chunk.num_values() as u64);
        Self {
            extremes: statistics
                .map_or([None; 2], |own| [own.min_bytes_opt(), own.max_bytes_opt()]),
            is_deprecated: statistics.is_some_and(|own| own.is_min_max_deprecated()),
            rows,
            nulls: statistics.and_then(|own| own.null_count_opt()),
            nans: statistics.and_then(|own| own.nan_count_opt()),
        }
    }

    pub fn of_page(index: &'a ColumnIndexMetaData, page: usize, rows: u64) -> Self {
        macro_rules! extremes {
            ($($physical:ident)*) => {
                match index {
                    $(ColumnIndexMetaData::$physical(own) => [own.min_value(page), own.max_value(page)].map(|value| value.map(AsBytes::as_bytes)),)*
                    _ => [None; 2],
                }
            };
        }
        let count = |counts: Option<&Vec<i64>>| {
            counts.and_then(|counts| u64::try_from(*counts.get(page)?).ok())
        };
        // Some writers call a page null when they only have no bounds for it, so that is believed
        // with a count alone.
        let extremes = if index.is_null_page(page) {
            [None; 2]
        } else {
            extremes!(BOOLEAN INT32 INT64 FLOAT DOUBLE BYTE_ARRAY FIXED_LEN_BYTE_ARRAY)
        };
        Self {
            extremes,
            is_deprecated: false,
            rows,
            nulls: count(index.null_counts()),
            nans: count(index.nan_counts()),
        }
    }

    pub fn bounds(
        &self,
        chunk: &ColumnChunkMetaData,
        leaf: &Leaf,
        order: ColumnOrder,
    ) -> Bounds<'a> {
        let nulls = if chunk.column_descr().max_def_level() == 0 {
            Some(0)
        } else {
            self.nulls.filter(|&nulls| nulls <= self.rows)
        };
        let nans = if leaf.traits.float.is_some() {
            self.nans
        } else {
            Some(0)
        };
        let [least, most] = self
            .sound_extremes(chunk, leaf, order)
            .unwrap_or([Cell::Missing; 2]);
        Bounds {
            least,
            most,
            may_be_missing: nulls != Some(0),
            may_be_nan: nans != Some(0) && nulls != Some(self.rows),
            may_be_ordinary: nulls.unwrap_or(0).checked_add(nans.unwrap_or(0)) != Some(self.rows),
        }
    }

    fn sound_extremes(
        &self,
        chunk: &ColumnChunkMetaData,
        leaf: &Leaf,
        order: ColumnOrder,
    ) -> Option<[Cell<'a>; 2]> {
        let sorts_as_signed = matches!(
            leaf.physical,
            Physical::BOOLEAN | Physical::FLOAT | Physical::DOUBLE
        ) || (matches!(leaf.physical, Physical::INT32 | Physical::INT64)
            && !leaf.is_unsigned());
        // A Binary with a logical type, such as a geometry or a decimal that is too long, is not
        // ordered as bytes.
        let has_other_order = match chunk.column_descr().logical_type_ref() {
            Some(LogicalType::_Unknown { .. }) => true,
            logical => {
                leaf.data_type == DataType::Binary
                    && (logical.is_some()
                        || chunk.column_descr().converted_type()
                            != parquet::basic::ConvertedType::NONE)
            }
        };
        let is_total = order == ColumnOrder::IEEE_754_TOTAL_ORDER && !self.is_deprecated;
        let is_sound = match order {
            _ if leaf.physical == Physical::INT96
                || leaf.data_type == DataType::Interval
                || has_other_order =>
            {
                false
            }
            _ if self.is_deprecated => sorts_as_signed,
            ColumnOrder::TYPE_DEFINED_ORDER(_) => true,
            ColumnOrder::IEEE_754_TOTAL_ORDER => leaf.traits.float.is_some(),
            _ => order == ColumnOrder::UNDEFINED && sorts_as_signed,
        };
        let mut cells = self.extremes.map(|bytes| {
            bytes
                .filter(|_| is_sound)
                .and_then(|bytes| leaf.cell(bytes))
                .unwrap_or(Cell::Missing)
        });
        for (cell, zero) in cells.iter_mut().zip([-0.0, 0.0]) {
            match cell {
                // A writer that let a NaN into one bound cannot be trusted with the other.
                Cell::Float(float) if float.is_nan() => return None,
                Cell::Float(float) if *float == 0.0 && !is_total => *float = zero,
                _ => {}
            }
        }
        cells[0].order(&cells[1]).is_le().then_some(cells)
    }
}

/// Whether the chunk's dictionary holds every value that the chunk does.
pub fn is_all_dictionary(chunk: &ColumnChunkMetaData) -> bool {
    let is_dictionary = |encoding: Encoding| {
        matches!(
            encoding,
            Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY
        )
    };
    #[allow(deprecated)]
    let is_for_levels =
        |encoding: Encoding| matches!(encoding, Encoding::RLE | Encoding::BIT_PACKED);
    // Without the counts for pages, `PLAIN` may be the dictionary's own encoding or that of a
    // fallback.
    let used = chunk
        .page_encoding_stats_mask()
        .unwrap_or(chunk.encodings_mask());
    chunk.column_type() != Physical::BOOLEAN
        && used.encodings().any(is_dictionary)
        && used
            .encodings()
            .all(|encoding| is_dictionary(encoding) || is_for_levels(encoding))
}

/// The bytes that a Bloom filter would have been given for each value that passes a test, if those
/// can be listed.
pub fn bloom_values(test: &Test, leaf: &Leaf) -> Option<Vec<Vec<u8>>> {
    let mut values = Vec::new();
    match test {
        Test::Texts(_, ranges) => {
            for (start, end) in ranges.spans() {
                values.push(
                    start
                        .filter(|start| {
                            end.and_then(|end| end.strip_suffix(&[0])) == Some(&start[..])
                        })?
                        .clone(),
                );
            }
        }
        Test::Keys(_, ranges) => {
            for (start, end) in ranges.spans() {
                // Neighbouring members of a list have become one range.
                let keys = Some(*start?..*end?)
                    .filter(|keys| keys.end.saturating_sub(keys.start) <= 64)?;
                keys.into_iter()
                    .try_for_each(|key| physical_values(key, leaf, &mut values))?;
            }
        }
        _ => return None,
    }
    Some(values)
}

fn physical_values(key: i128, leaf: &Leaf, out: &mut Vec<Vec<u8>>) -> Option<()> {
    if leaf.traits.physical_type == PhysicalType::F64 {
        let float = Some(key_float(key as i64)).filter(|float| !float.is_nan())?;
        out.extend(
            [float, if float == 0.0 { -float } else { float }].map(|float| match leaf.physical {
                Physical::DOUBLE => float.to_le_bytes().to_vec(),
                Physical::FLOAT => (float as f32).to_le_bytes().to_vec(),
                _ => half::f16::from_f64(float).to_le_bytes().to_vec(),
            }),
        );
        return Some(());
    }
    out.push(match (leaf.physical, leaf.width?) {
        (Physical::INT32 | Physical::INT64, width) => key.to_le_bytes()[..width].to_vec(),
        (Physical::FIXED_LEN_BYTE_ARRAY, width @ ..=16) => key.to_be_bytes()[16 - width..].to_vec(),
        _ => return None,
    });
    Some(())
}

pub fn may_hold_any(filter: &Sbbf, values: &[Vec<u8>]) -> bool {
    filter.num_blocks() == 0 || values.iter().any(|value| filter.check(&value[..]))
}

/// False only if the chunk's recorded box misses `[xmin, ymin, xmax, ymax]`. Either may wrap the
/// antimeridian.
pub fn may_intersect(chunk: &ColumnChunkMetaData, [xmin, ymin, xmax, ymax]: [f64; 4]) -> bool {
    let Some(own) = chunk
        .geo_statistics()
        .and_then(|statistics| statistics.bounding_box())
    else {
        return true;
    };
    let spans = |from: f64, to: f64| {
        if from > to {
            [(from, f64::INFINITY), (f64::NEG_INFINITY, to)]
        } else {
            [(from, to); 2]
        }
    };
    // WrittenColumn so that a NaN misses nothing.
    let misses = |a: (f64, f64), b: (f64, f64)| a.1 < b.0 || b.1 < a.0;
    let misses_x = spans(own.get_xmin(), own.get_xmax())
        .iter()
        .all(|&a| spans(xmin, xmax).iter().all(|&b| misses(a, b)));
    !(misses_x || misses((own.get_ymin(), own.get_ymax()), (ymin, ymax)))
}
