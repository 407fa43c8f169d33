//! The small pieces of which the encodings are built. A function that takes `&mut &[u8]` moves the
//! slice past what it has read.

use tamis_core::{Result, bits};

use crate::formats::parquet::error::{Damage, truncated_page};

/// The size of the little-endian length that comes before a `BYTE_ARRAY` or a block of levels.
pub const LENGTH_PREFIX_BYTES: usize = size_of::<u32>();

/// Takes the next `len` bytes.
#[inline(always)]
pub fn take<'a>(data: &mut &'a [u8], len: usize) -> Result<&'a [u8]> {
    data.split_off(..len).ok_or_else(truncated_page)
}

/// Takes a length, and then that many bytes.
#[inline]
pub fn take_length_prefixed<'a>(data: &mut &'a [u8]) -> Result<&'a [u8]> {
    let len = bytemuck::pod_read_unaligned::<u32>(take(data, LENGTH_PREFIX_BYTES)?).to_le();
    take(data, len as usize)
}

/// Reads a ULEB128 varint. Each byte holds seven bits, the lowest first, and has its top bit set if
/// another byte follows: `ac 02` is `0x2c + (2 << 7)`, or 300.
#[inline(always)]
pub fn read_varint(data: &mut &[u8]) -> Result<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = take(data, 1)?[0];
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    Err(Damage::VarintTooLong.error())
}

/// Reads a signed varint in zigzag form, in which 0, 1, 2 and 3 stand for 0, -1, 1 and -2.
pub fn read_zigzag(data: &mut &[u8]) -> Result<i64> {
    let value = read_varint(data)?;
    Ok((value >> 1) as i64 ^ -((value & 1) as i64))
}

/// The value at `index` among values of up to 64 bits that are packed from the lowest bit up. Bits
/// past the end of `data` are zero.
///
/// With a `bit_width` of 3, the byte `0b00_101_110` holds 6 and then 5.
#[inline]
pub fn unpack_one(data: &[u8], bit_width: usize, index: usize) -> u64 {
    let first_bit = index * bit_width;
    let rest = data.get(first_bit / 8..).unwrap_or_default();
    // A value that starts inside a byte may reach into a ninth.
    let window = match rest.first_chunk() {
        Some(bytes) => u128::from_le_bytes(*bytes),
        None => rest
            .iter()
            .rfold(0, |window, &byte| window << 8 | u128::from(byte)),
    };
    (window >> (first_bit % 8)) as u64 & bits::low_bits(bit_width)
}
