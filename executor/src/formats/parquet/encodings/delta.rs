//! The three delta encodings, rewritten as `PLAIN`.
//!
//! `DELTA_BINARY_PACKED` stores a first integer and then the differences, in blocks. A block has
//! its minimum delta, and is divided into miniblocks that each have their own bit width:
//!
//! ```text
//! values           7   5   3   4
//! deltas              -2  -2   1    the minimum is -2
//! packed deltas        0   0   3    in two bits each
//! ```
//!
//! The two encodings of byte arrays store their lengths in that way. **The sums must wrap**,
//! because the writer's differences do.

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
};

use super::primitives::{LENGTH_PREFIX_BYTES, read_varint, read_zigzag, take, unpack_one};
use crate::formats::parquet::error::{Damage, truncated_page};

/// Larger blocks are refused, so that the size of a miniblock in bytes cannot overflow.
const MAX_BLOCK_VALUES: u64 = 1 << 30;

/// No difference of two 64-bit integers needs more bits.
const MAX_DELTA_BITS: usize = 64;

/// Rewrites `count` integers of `width` bytes each from `DELTA_BINARY_PACKED`.
pub fn delta_binary_packed_to_plain(
    mut data: &[u8],
    width: usize,
    count: usize,
    budget: &Budget,
) -> Result<Buffer<u8>> {
    let values = read_integers(&mut data, count, budget)?;
    let mut plain = Buffer::with_capacity(budget, count * width)?;
    for value in values.iter() {
        plain.extend(&value.to_le_bytes()[..width])?;
    }
    Ok(plain)
}

/// Rewrites `DELTA_LENGTH_BYTE_ARRAY`, which has all the lengths and then all the bytes.
pub fn delta_length_to_plain(data: &[u8], count: usize, budget: &Budget) -> Result<Buffer<u8>> {
    byte_arrays_to_plain(data, &[], None, count, budget)
}

/// Rewrites `DELTA_BYTE_ARRAY`, in which each value is a prefix of the one before it and a suffix.
/// After `axis`, the value `axle` has the prefix length 2 and the suffix `le`. `fixed_len` is the
/// length of a `FIXED_LEN_BYTE_ARRAY`.
pub fn delta_byte_array_to_plain(
    mut data: &[u8],
    fixed_len: Option<usize>,
    count: usize,
    budget: &Budget,
) -> Result<Buffer<u8>> {
    let prefix_lens = read_integers(&mut data, count, budget)?;
    byte_arrays_to_plain(data, &prefix_lens, fixed_len, count, budget)
}

/// `data` holds the suffixes in `DELTA_LENGTH_BYTE_ARRAY`. Without `prefix_lens`, they are the
/// whole values.
fn byte_arrays_to_plain(
    mut data: &[u8],
    prefix_lens: &[i64],
    fixed_len: Option<usize>,
    count: usize,
    budget: &Budget,
) -> Result<Buffer<u8>> {
    let suffix_lens = read_integers(&mut data, count, budget)?;
    let mut plain = Buffer::new(budget);
    // Where the value before this one is in `plain`.
    let mut previous = 0..0;
    for (index, &suffix_len) in suffix_lens.iter().enumerate() {
        // Lengths are 32-bit integers, and their sums wrap at that width.
        let prefix_len = prefix_lens.get(index).map_or(0, |&len| len as u32 as usize);
        let suffix = take(&mut data, suffix_len as u32 as usize)?;
        let len = prefix_len + suffix.len();
        if prefix_len > previous.len() || fixed_len.is_some_and(|fixed_len| fixed_len != len) {
            return Err(Damage::InconsistentDeltas.error());
        }
        let out = plain.room(LENGTH_PREFIX_BYTES + len)?;
        if fixed_len.is_none() {
            out.extend_from_slice(&(len as u32).to_le_bytes());
        }
        out.extend_from_within(previous.start..previous.start + prefix_len);
        out.extend_from_slice(suffix);
        previous = out.len() - len..out.len();
    }
    Ok(plain)
}

/// The header of `DELTA_BINARY_PACKED`.
struct DeltaHeader {
    miniblocks_per_block: usize,
    /// A multiple of 8, so that a miniblock fills whole bytes.
    values_per_miniblock: usize,
    first_value: i64,
}

impl DeltaHeader {
    /// Reads a header, which must announce `count` values.
    fn read(data: &mut &[u8], count: usize) -> Result<Self> {
        let block_size = read_varint(data)?;
        let miniblocks_per_block = read_varint(data)?;
        let total_count = read_varint(data)?;
        let first_value = read_zigzag(data)?;
        let values_per_miniblock = block_size.checked_div(miniblocks_per_block).unwrap_or(0);
        let is_consistent = values_per_miniblock > 0
            && values_per_miniblock % 8 == 0
            && block_size <= MAX_BLOCK_VALUES
            && total_count == count as u64;
        if !is_consistent {
            return Err(Damage::InconsistentDeltas.error());
        }
        Ok(Self {
            miniblocks_per_block: miniblocks_per_block as usize,
            values_per_miniblock: values_per_miniblock as usize,
            first_value,
        })
    }
}

/// Reads `count` integers in `DELTA_BINARY_PACKED`.
fn read_integers(data: &mut &[u8], count: usize, budget: &Budget) -> Result<Buffer<i64>> {
    let header = DeltaHeader::read(data, count)?;
    let mut values = Buffer::with_capacity(budget, count)?;
    let out = values.room(count)?;
    let mut value = header.first_value;
    if count > 0 {
        out.push(value);
    }
    while out.len() < count {
        let min_delta = read_zigzag(data)?;
        for &bit_width in take(data, header.miniblocks_per_block)? {
            let wanted = (count - out.len()).min(header.values_per_miniblock);
            if wanted == 0 {
                // The unused miniblocks of the last block have any bit width, and no bytes.
                break;
            }
            let bit_width = usize::from(bit_width);
            let packed = *data;
            if bit_width > MAX_DELTA_BITS || packed.len() < (wanted * bit_width).div_ceil(8) {
                return Err(truncated_page());
            }
            // The last miniblock need not be padded to its full length.
            let miniblock_bytes = header.values_per_miniblock / 8 * bit_width;
            *data = packed.get(miniblock_bytes..).unwrap_or_default();
            out.extend((0..wanted).map(|index| {
                let packed_delta = unpack_one(packed, bit_width, index) as i64;
                value = value.wrapping_add(min_delta).wrapping_add(packed_delta);
                value
            }));
        }
    }
    Ok(values)
}
