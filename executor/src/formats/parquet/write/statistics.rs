//! The statistics of a column chunk, and its column index.
//!
//! Bounds follow the order that the type defines, which every reader knows. For floats that means
//! that NaN is left out and counted. **A bound that is shortened must still be a bound.**

use parquet::basic::LogicalType;

use super::{
    leaf::{Annotation, LeafType, Order, Storage},
    thrift::{Kind, put_binary, put_struct, put_zigzag},
    value::{LENGTH_BYTES, Value},
};

/// A longer bound is shortened, so that long values do not swell the footer.
const MAX_BOUND_BYTES: usize = 64;

/// What is known of the values of one page.
#[derive(Clone, Copy)]
pub struct PageStatistics<T> {
    /// The least and the greatest.
    pub bounds: Option<[T; 2]>,
    /// Whether it has any value.
    pub has_values: bool,
    /// The entries without a value.
    pub null_count: u64,
    /// The values that are NaN.
    pub nan_count: u64,
}

/// A bound as it is stored.
#[derive(Default)]
struct Bound {
    bytes: Vec<u8>,
    /// Whether it is one of the values.
    is_exact: bool,
}

/// The `Statistics` of a chunk with these pages, in Thrift.
pub fn chunk_statistics<T: Value>(pages: &[PageStatistics<T>], stored: &LeafType) -> Vec<u8> {
    let page_bounds: Vec<T> = pages
        .iter()
        .filter_map(|page| page.bounds)
        .flatten()
        .collect();
    let bounds = T::bounds(&page_bounds, stored.order());
    let mut out = Vec::new();
    put_struct(&mut out, |fields| {
        fields.i64(3, pages.iter().map(|page| page.null_count).sum());
        if let Some([min, max]) = bounds.and_then(|bounds| encode_bounds(bounds, stored)) {
            fields.binary(5, max.bytes); // max_value
            fields.binary(6, min.bytes); // min_value
            fields.bool(7, max.is_exact);
            fields.bool(8, min.is_exact);
        }
        if stored.order() == Order::Float {
            fields.i64(9, pages.iter().map(|page| page.nan_count).sum());
        }
    });
    out
}

/// The `ColumnIndex` of a chunk in Thrift, or nothing if a page has values but no bounds.
pub fn column_index<T: Value>(pages: &[PageStatistics<T>], stored: &LeafType) -> Vec<u8> {
    const UNORDERED: i32 = 0;
    let mut out = Vec::new();
    let mut bounds = Vec::new();
    for page in pages {
        match page.bounds.and_then(|bounds| encode_bounds(bounds, stored)) {
            Some(encoded) => bounds.push(encoded),
            None if page.has_values => return out,
            None => bounds.push(Default::default()),
        }
    }
    put_struct(&mut out, |fields| {
        // null_pages
        fields.list(1, Kind::True, pages, |out, page| {
            out.push(if page.has_values {
                Kind::False
            } else {
                Kind::True
            } as u8);
        });
        fields.list(2, Kind::Binary, &bounds, |out, [min, _]| {
            put_binary(out, &min.bytes)
        });
        fields.list(3, Kind::Binary, &bounds, |out, [_, max]| {
            put_binary(out, &max.bytes)
        });
        fields.i32(4, UNORDERED); // boundary_order
        fields.list(5, Kind::I64, pages, |out, page| {
            put_zigzag(out, page.null_count as i64)
        });
        if stored.order() == Order::Float {
            fields.list(8, Kind::I64, pages, |out, page| {
                put_zigzag(out, page.nan_count as i64)
            });
        }
    });
    out
}

/// `None` if they are too long, and cannot be shortened.
fn encode_bounds<T: Value>(bounds: [T; 2], stored: &LeafType) -> Option<[Bound; 2]> {
    let [mut min, mut max] = bounds.map(|value| {
        let mut bytes = Vec::new();
        T::put_plain(
            &[value.prefix(MAX_BOUND_BYTES + 1)],
            stored.storage,
            &mut bytes,
        );
        if stored.storage == Storage::Bytes {
            bytes.drain(..LENGTH_BYTES);
        }
        let is_exact = bytes.len() <= MAX_BOUND_BYTES;
        bytes.truncate(MAX_BOUND_BYTES);
        Bound { bytes, is_exact }
    });
    // The start of a value must be a valid value too.
    let is_text = match (stored.storage, &stored.annotation) {
        _ if min.is_exact && max.is_exact => return Some([min, max]),
        (Storage::Bytes, Annotation::Logical(LogicalType::String)) => true,
        (Storage::Bytes, Annotation::None) => false,
        _ => return None,
    };
    if is_text {
        min.bytes = whole_characters(&min.bytes).into();
    }
    if !max.is_exact {
        max.bytes = if is_text {
            text_above(whole_characters(&max.bytes))?.into()
        } else {
            bytes_above(&max.bytes)?
        };
    }
    Some([min, max])
}

fn whole_characters(bytes: &[u8]) -> &str {
    bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid())
}

/// A text that is greater than all that start with `prefix`: `ac` for `ab`.
fn text_above(prefix: &str) -> Option<String> {
    prefix.char_indices().rev().find_map(|(at, last)| {
        let next = char::from_u32(u32::from(last) + 1)?;
        Some(format!("{}{next}", &prefix[..at]))
    })
}

/// The same for bytes: `02` for `01 ff`.
fn bytes_above(prefix: &[u8]) -> Option<Vec<u8>> {
    let last = prefix.iter().rposition(|&byte| byte < u8::MAX)?;
    Some([&prefix[..last], &[prefix[last] + 1]].concat())
}
