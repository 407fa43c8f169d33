//! Bitmaps of a text, with a bit for each byte that ends a string or a run of digits.
//!
//! They are made 64 bytes at a time. The parser then finds the end of a value by counting zeros,
//! with no branch that depends on its length.

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    dispatch,
    simd::{Level, Simd},
};

const BLOCK_BYTES: usize = 64;

/// A word that is loaded from any byte of a bitmap has at least this many bits from a position on.
const WINDOW_BITS: usize = 56;

/// The bitmaps of one text.
pub struct Marks {
    /// Quotes, backslashes and control characters.
    string_stops: Buffer<u64>,
    non_digits: Buffer<u64>,
}

impl Marks {
    /// The marks of no text.
    pub fn new(budget: &Budget) -> Self {
        Self {
            string_stops: Buffer::new(budget),
            non_digits: Buffer::new(budget),
        }
    }

    /// Marks the first `len` bytes of a text, which must be followed by padding.
    pub fn mark(&mut self, level: Level, text: &[u8], len: usize) -> Result<()> {
        let count = len.div_ceil(BLOCK_BYTES) + 1;
        self.string_stops.resize(count, 0)?;
        self.non_digits.resize(count, 0)?;
        let (blocks, _) = text.as_chunks::<BLOCK_BYTES>();
        let words = self.string_stops.iter_mut().zip(self.non_digits.iter_mut());
        dispatch!(level, |simd| {
            for (bytes, (stops, non_digits)) in blocks.iter().zip(words) {
                let block = simd.block(bytes);
                let mut controls = 0;
                let mut digits = 0;
                simd.store_between(block, 0, b' ' - 1, &mut controls);
                simd.store_between(block, b'0', b'9', &mut digits);
                *stops =
                    (controls | simd.block_eq(block, b'"') | simd.block_eq(block, b'\\')).to_le();
                *non_digits = (!digits).to_le();
            }
        });
        Ok(())
    }

    /// The first quote, backslash or control character from `offset` on. The line's LF is one.
    #[inline(always)]
    pub fn string_stop(&self, offset: usize) -> usize {
        next_bit(&self.string_stops, offset)
    }

    /// The first byte from `offset` on that is no digit.
    #[inline(always)]
    pub fn digits_end(&self, offset: usize) -> usize {
        next_bit(&self.non_digits, offset)
    }
}

#[inline(always)]
fn next_bit(words: &[u64], mut offset: usize) -> usize {
    let bytes: &[u8] = bytemuck::cast_slice(words);
    while let Some(word) = bytes.get(offset / 8..offset / 8 + 8) {
        let window = u64::from_le(bytemuck::pod_read_unaligned(word)) >> (offset % 8);
        if window != 0 {
            return offset + window.trailing_zeros() as usize;
        }
        offset += WINDOW_BITS;
    }
    offset
}
