//! Asks a column chunk's split block Bloom filter whether any value may pass a test.
//!
//! A filter can only show that a value is absent, so this helps if the values that pass can be
//! listed, as for `id = 7` or `city in ("oslo", "rome")`. **The filter hashes the stored bytes of a
//! value**, so each value must be encoded exactly as the writer encoded it.

use parquet::{basic::Type as ParquetType, bloom_filter::Sbbf};
use tamis_core::{
    Result,
    budget::Charge,
    types::{PhysicalType, key_float},
};
use tamis_vm::{bounds::PruneDecision, predicate::BoundPredicate};

use crate::{
    formats::parquet::{
        encodings::read_varint, error::guarded, file::FileReader, leaf::LeafType,
        row_group::RowGroup,
    },
    runtime::memory::Share,
};

/// The longest range of numbers that is looked up one by one. Neighbouring members of a list have
/// become one range in the test.
const MAX_RANGE_KEYS: i128 = 64;

/// A `BloomFilterHeader` starts with the field `numBytes`, the length of the bitset. It has one
/// byte for its id, and up to five for its value.
const MAX_LENGTH_FIELD_BYTES: u64 = 6;

/// The rest of the header: three unions that each hold an empty struct, and a stop byte.
const REST_OF_HEADER_BYTES: usize = 13;

/// The header ends in the stop bytes of the last empty struct, of its union, and of the header.
const END_OF_HEADER: [u8; 3] = [0; 3];

/// A whole header is shorter than this.
const MAX_HEADER_BYTES: usize = 32;

/// What the Bloom filter of a column proves about a test.
pub fn decide(group: &RowGroup<'_>, column: usize, test: &BoundPredicate) -> Result<PruneDecision> {
    let Some(chunk) = group.flat_chunk(column) else {
        return Ok(PruneDecision::OPEN);
    };
    let Some(Ok(offset)) = chunk.metadata.bloom_filter_offset().map(u64::try_from) else {
        return Ok(PruneDecision::OPEN);
    };
    let Some(values) = passing_values(test, &chunk.leaf) else {
        return Ok(PruneDecision::OPEN);
    };
    let reader = &group.reader;
    let len = match chunk.metadata.bloom_filter_length() {
        Some(len) => len.max(0) as u64,
        None => {
            estimate_length(reader, offset).map_err(|error| group.locate_error(error, column))?
        }
    };
    if len > Share::BLOOM_FILTER.of_free(&reader.budget) as u64 {
        return Ok(PruneDecision::OPEN);
    }
    let filter = BloomFilter::read(reader, offset, len)
        .map_err(|error| group.locate_error(error, column))?;
    Ok(PruneDecision {
        may_be_true: filter.may_contain_any(&values),
        may_be_other: true,
    })
}

struct BloomFilter {
    blocks: Sbbf,
    _charge: Charge,
}

impl BloomFilter {
    fn read(reader: &FileReader, offset: u64, len: u64) -> Result<Self> {
        let bytes = reader.read(offset, len)?;
        let charge = reader.budget.charge(bytes.len())?;
        let exact_len = exact_length(&bytes).unwrap_or(bytes.len());
        Ok(Self {
            blocks: guarded(|| Sbbf::from_bytes(&bytes[..exact_len]))?,
            _charge: charge,
        })
    }

    /// A filter without blocks proves nothing.
    fn may_contain_any(&self, values: &[Vec<u8>]) -> bool {
        self.blocks.num_blocks() == 0 || values.iter().any(|value| self.blocks.check(&value[..]))
    }
}

/// Older writers do not record the length of a filter. This gives one that is long enough.
fn estimate_length(reader: &FileReader, offset: u64) -> Result<u64> {
    let rest_of_file = reader.file_size().saturating_sub(offset);
    let start = reader.read(offset, rest_of_file.min(MAX_LENGTH_FIELD_BYTES))?;
    let bitset_len = read_bitset_length(&mut &start[..])?;
    let max_len = bitset_len.saturating_add(MAX_HEADER_BYTES as u64);
    Ok(max_len.min(rest_of_file))
}

/// The length of the filter without the bytes that an estimate has read past its end. Gives `None`
/// if the header does not have the usual form.
fn exact_length(bytes: &[u8]) -> Option<usize> {
    let mut rest = bytes;
    let bitset_len = usize::try_from(read_bitset_length(&mut rest).ok()?).ok()?;
    let header_len = bytes.len() - rest.len() + REST_OF_HEADER_BYTES;
    let len = bitset_len.checked_add(header_len)?;
    let extra_bytes = bytes.len().checked_sub(len)?;
    let is_usual = rest.get(..REST_OF_HEADER_BYTES)?.ends_with(&END_OF_HEADER);
    (is_usual && extra_bytes < MAX_HEADER_BYTES).then_some(len)
}

/// Reads the header's first field. Its value is in zigzag form, which doubles a positive number.
fn read_bitset_length(header: &mut &[u8]) -> Result<u64> {
    *header = header.get(1..).unwrap_or_default();
    Ok(read_varint(header)? / 2)
}

/// The stored bytes of each value that passes a test, if those values can be listed.
fn passing_values(test: &BoundPredicate, leaf: &LeafType) -> Option<Vec<Vec<u8>>> {
    let mut values = Vec::new();
    match test {
        BoundPredicate::Texts(_, ranges) => {
            for (start, end) in ranges.spans() {
                // The next text after `abc` is `abc\0`, so a range that ends there has one member.
                let text = start?;
                if end?.strip_suffix(&[0])? != &text[..] {
                    return None;
                }
                values.push(text.clone());
            }
        }
        BoundPredicate::Keys(_, ranges) => {
            for (start, end) in ranges.spans() {
                let keys = *start?..*end?;
                if keys.end.saturating_sub(keys.start) > MAX_RANGE_KEYS {
                    return None;
                }
                for key in keys {
                    if leaf.type_info.physical_type == PhysicalType::F64 {
                        values.extend(encode_float(key, leaf)?);
                    } else {
                        values.push(encode_integer(key, leaf)?);
                    }
                }
            }
        }
        _ => return None,
    }
    Some(values)
}

/// The stored forms of the float that has this key. Zero has two, and any other float is given
/// twice. NaN has too many to list.
fn encode_float(key: i128, leaf: &LeafType) -> Option<[Vec<u8>; 2]> {
    let float = key_float(key as i64);
    if float.is_nan() {
        return None;
    }
    let equal_float = if float == 0.0 { -float } else { float };
    Some([float, equal_float].map(|float| match leaf.parquet_type {
        ParquetType::DOUBLE => float.to_le_bytes().to_vec(),
        ParquetType::FLOAT => (float as f32).to_le_bytes().to_vec(),
        _ => half::f16::from_f64(float).to_le_bytes().to_vec(),
    }))
}

/// The stored form of an integer, if its physical type has exactly one.
fn encode_integer(key: i128, leaf: &LeafType) -> Option<Vec<u8>> {
    let width = leaf.width?;
    match leaf.parquet_type {
        ParquetType::INT32 | ParquetType::INT64 => Some(key.to_le_bytes()[..width].to_vec()),
        ParquetType::FIXED_LEN_BYTE_ARRAY => {
            let unused_bytes = size_of::<i128>().checked_sub(width)?;
            Some(key.to_be_bytes()[unused_bytes..].to_vec())
        }
        _ => None,
    }
}
