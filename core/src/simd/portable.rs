//! The fallback level: what the build's baseline offers through the crate `wide`. That is SSE2 on
//! x86-64 and NEON on Arm, both with 128-bit registers, so a block is four of them.

use bytemuck::cast;
use wide::{f64x2, i8x16, i64x2, u8x16};

use super::operations::{Lanes, ROW_BITS, Simd};

/// The instruction set that needs no detection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Portable;

#[inline(always)]
fn float(vector: i64x2) -> f64x2 {
    cast(vector)
}

/// Joins the 16-bit masks of a block's registers into a word, the first in the lowest bits.
#[inline(always)]
fn joined<const N: usize>(masks: [u8x16; N]) -> u64 {
    masks
        .into_iter()
        .rfold(0, |bits, mask| bits << 16 | u64::from(mask.to_bitmask()))
}

impl Portable {
    /// A bit for each of 32 bytes that is one of `wanted`. It is for a text too short to be worth a
    /// dispatch.
    #[inline(always)]
    pub fn find_any(self, bytes: &[u8; 32], wanted: [u8; 4]) -> u64 {
        let [a, b, c, d] = wanted;
        let is = |x: u8x16, byte| x.simd_eq(u8x16::splat(byte));
        let is_wanted = |x| is(x, a) | is(x, b) | is(x, c) | is(x, d);
        let [low, high]: [u8x16; 2] = cast(*bytes);
        joined([is_wanted(low), is_wanted(high)])
    }

    /// The same for the bytes that JSON escapes: a quote, a backslash and the controls.
    #[inline(always)]
    pub fn find_json_escapes(self, bytes: &[u8; 32]) -> u64 {
        let is = |x: u8x16, byte| x.simd_eq(u8x16::splat(byte));
        let is_escaped =
            |x: u8x16| is(x, b'"') | is(x, b'\\') | x.min(u8x16::splat(0x1f)).simd_eq(x);
        let [low, high]: [u8x16; 2] = cast(*bytes);
        joined([is_escaped(low), is_escaped(high)])
    }
}

impl Simd for Portable {
    const HAS_FMA: bool = cfg!(any(target_arch = "aarch64", target_feature = "fma"));

    type Vector = i64x2;
    type Mask = i64x2;
    type Block = [u8x16; 4];

    #[inline(always)]
    fn splat(self, lane: i64) -> i64x2 {
        i64x2::splat(lane)
    }

    #[inline(always)]
    fn load(self, lanes: &Lanes, row: usize) -> i64x2 {
        i64x2::from_array([lanes[row], lanes[row + 1]])
    }

    #[inline(always)]
    fn word(self, mut mask_at: impl FnMut(usize) -> i64x2) -> u64 {
        let mut bits = i64x2::ZERO;
        for pair in 0..32 {
            let row = 2 * pair;
            bits |= mask_at(row) & self.load(&ROW_BITS, row);
        }
        let [low, high] = bits.to_array();
        (low | high) as u64
    }

    #[inline(always)]
    fn add(self, a: i64x2, b: i64x2) -> i64x2 {
        a + b
    }

    #[inline(always)]
    fn gt(self, a: i64x2, b: i64x2) -> i64x2 {
        a.simd_gt(b)
    }

    #[inline(always)]
    fn eq(self, a: i64x2, b: i64x2) -> i64x2 {
        a.simd_eq(b)
    }

    #[inline(always)]
    fn float_lt(self, a: i64x2, b: i64x2) -> i64x2 {
        cast(float(a).simd_lt(float(b)))
    }

    #[inline(always)]
    fn float_le(self, a: i64x2, b: i64x2) -> i64x2 {
        cast(float(a).simd_le(float(b)))
    }

    #[inline(always)]
    fn float_eq(self, a: i64x2, b: i64x2) -> i64x2 {
        cast(float(a).simd_eq(float(b)))
    }

    #[inline(always)]
    fn and(self, a: i64x2, b: i64x2) -> i64x2 {
        a & b
    }

    #[inline(always)]
    fn or(self, a: i64x2, b: i64x2) -> i64x2 {
        a | b
    }

    #[inline(always)]
    fn and_not(self, a: i64x2, b: i64x2) -> i64x2 {
        a & !b
    }

    #[inline(always)]
    fn block(self, bytes: &[u8; 64]) -> Self::Block {
        cast(*bytes)
    }

    #[inline(always)]
    fn block_same(self, a: Self::Block, b: Self::Block) -> u64 {
        joined([0, 1, 2, 3].map(|part| a[part].simd_eq(b[part])))
    }

    #[inline(always)]
    fn block_nul_or_non_ascii(self, block: Self::Block) -> u64 {
        joined(block.map(|part| cast(i8x16::splat(1).simd_gt(cast::<_, i8x16>(part)))))
    }

    #[inline(always)]
    fn block_of<const WIDTH: usize, const COUNT: usize>(
        self,
        slots: [[u8; WIDTH]; COUNT],
    ) -> Self::Block {
        cast(slots)
    }

    #[inline(always)]
    fn block_within(self, block: Self::Block, low: Self::Block, span: Self::Block) -> u64 {
        // A saturating `x - span` is zero exactly if `x <= span`.
        joined([0, 1, 2, 3].map(|part| {
            (block[part] - low[part])
                .saturating_sub(span[part])
                .simd_eq(u8x16::ZERO)
        }))
    }

    #[inline(always)]
    fn block_sub(self, a: Self::Block, b: Self::Block) -> Self::Block {
        [0, 1, 2, 3].map(|part| a[part] - b[part])
    }

    #[inline(always)]
    fn block_or(self, a: Self::Block, b: Self::Block) -> Self::Block {
        [0, 1, 2, 3].map(|part| a[part] | b[part])
    }

    #[inline(always)]
    fn block_saturating_sub(self, a: Self::Block, b: Self::Block) -> Self::Block {
        [0, 1, 2, 3].map(|part| a[part].saturating_sub(b[part]))
    }

    #[inline(always)]
    fn block_and(self, a: Self::Block, b: Self::Block) -> Self::Block {
        [0, 1, 2, 3].map(|part| a[part] & b[part])
    }

    #[inline(always)]
    fn block_high_nibbles(self, block: Self::Block) -> Self::Block {
        cast(cast::<_, [u8; 64]>(block).map(|byte| byte >> 4))
    }

    #[inline(always)]
    fn block_xor(self, a: Self::Block, b: Self::Block) -> Self::Block {
        [0, 1, 2, 3].map(|part| a[part] ^ b[part])
    }

    #[inline(always)]
    fn block_min(self, a: Self::Block, b: Self::Block) -> Self::Block {
        [0, 1, 2, 3].map(|part| cast(cast::<_, i8x16>(a[part]).min(cast(b[part]))))
    }

    #[inline(always)]
    fn block_lookup(self, table: Self::Block, places: Self::Block) -> Self::Block {
        [0, 1, 2, 3].map(|part| table[part].shuffle_zeroing(places[part]))
    }
}
