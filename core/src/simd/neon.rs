//! The NEON level of 64-bit Arm.
//!
//! A register has 128 bits, so a vector is two lanes and a block is four quarters. NEON has no
//! instruction that takes one bit from each byte, so what this level adds to the portable one is a
//! cheap way to make the word of a whole block; see [`Neon::joined`].
#![allow(unsafe_code)]

use std::arch::{aarch64::*, is_aarch64_feature_detected};

use bytemuck::cast;

use super::{
    macros::{intrinsics, unrolled},
    operations::{Lanes, ROW_BITS, Simd},
};

/// Proof that the CPU has NEON.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Neon(());

/// The bit of each byte within its group of eight.
const BYTE_BITS: [u8; 16] = [1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128];

/// Applies an intrinsic to the same quarter of each block.
macro_rules! quarters {
    ($intrinsic:expr $(, $block:expr)+) => {
        [
            $intrinsic($($block[0]),+),
            $intrinsic($($block[1]),+),
            $intrinsic($($block[2]),+),
            $intrinsic($($block[3]),+),
        ]
    };
}

impl Neon {
    /// The token, if the CPU has the feature.
    pub(super) fn detect() -> Option<Self> {
        is_aarch64_feature_detected!("neon").then_some(Self(()))
    }

    intrinsics! {
        // Makes a word of 64 bytes that are each 0 or 255. Each keeps only its own bit, and three
        // rounds of adding neighbours gather eight of them: 1 0 4 8 0 0 0 0, then 1 12 0 0, then
        // 13 0, then 13.
        fn joined(self, masks: [uint8x16_t; 4]) -> u64 {
            let [a, b, c, d] = quarters!(vandq_u8, masks, [cast(BYTE_BITS); 4]);
            let fours = vpaddq_u8(vpaddq_u8(a, b), vpaddq_u8(c, d));
            vgetq_lane_u64::<0>(cast(vpaddq_u8(fours, fours)))
        }
    }
}

/// The bytes of a block as signed numbers.
#[inline(always)]
fn signed(block: [uint8x16_t; 4]) -> [int8x16_t; 4] {
    cast(block)
}

impl Simd for Neon {
    type Vector = int64x2_t;
    type Mask = uint64x2_t;
    type Block = [uint8x16_t; 4];

    #[inline(always)]
    fn splat(self, lane: i64) -> int64x2_t {
        cast([lane; 2])
    }

    #[inline(always)]
    fn load(self, lanes: &Lanes, row: usize) -> int64x2_t {
        cast(lanes.as_chunks::<2>().0[row / 2])
    }

    #[inline(always)]
    fn word(self, mut mask_at: impl FnMut(usize) -> uint64x2_t) -> u64 {
        let mut bits = cast([0u64; 2]);
        unrolled!(for row in [
            0 2 4 6 8 10 12 14 16 18 20 22 24 26 28 30 32 34 36 38 40 42 44 46 48 50 52 54 56 58 60 62
        ] {
            bits = self.or(bits, self.and(mask_at(row), cast(self.load(&ROW_BITS, row))));
        });
        let [low, high]: [u64; 2] = cast(bits);
        low | high
    }

    #[inline(always)]
    fn block(self, bytes: &[u8; 64]) -> Self::Block {
        cast(*bytes)
    }

    #[inline(always)]
    fn block_of<const WIDTH: usize, const COUNT: usize>(
        self,
        slots: [[u8; WIDTH]; COUNT],
    ) -> Self::Block {
        cast(slots)
    }

    intrinsics! {
        fn add(self, a: int64x2_t, b: int64x2_t) -> int64x2_t {
            vaddq_s64(a, b)
        }

        fn gt(self, a: int64x2_t, b: int64x2_t) -> uint64x2_t {
            vcgtq_s64(a, b)
        }

        fn eq(self, a: int64x2_t, b: int64x2_t) -> uint64x2_t {
            vceqq_s64(a, b)
        }

        fn float_lt(self, a: int64x2_t, b: int64x2_t) -> uint64x2_t {
            vcltq_f64(cast(a), cast(b))
        }

        fn float_le(self, a: int64x2_t, b: int64x2_t) -> uint64x2_t {
            vcleq_f64(cast(a), cast(b))
        }

        fn float_eq(self, a: int64x2_t, b: int64x2_t) -> uint64x2_t {
            vceqq_f64(cast(a), cast(b))
        }

        fn and(self, a: uint64x2_t, b: uint64x2_t) -> uint64x2_t {
            vandq_u64(a, b)
        }

        fn or(self, a: uint64x2_t, b: uint64x2_t) -> uint64x2_t {
            vorrq_u64(a, b)
        }

        fn and_not(self, a: uint64x2_t, b: uint64x2_t) -> uint64x2_t {
            vbicq_u64(a, b)
        }

        fn block_same(self, a: Self::Block, b: Self::Block) -> u64 {
            self.joined(quarters!(vceqq_u8, a, b))
        }

        fn block_sub(self, a: Self::Block, b: Self::Block) -> Self::Block {
            quarters!(vsubq_u8, a, b)
        }

        fn block_or(self, a: Self::Block, b: Self::Block) -> Self::Block {
            quarters!(vorrq_u8, a, b)
        }

        fn block_saturating_sub(self, a: Self::Block, b: Self::Block) -> Self::Block {
            quarters!(vqsubq_u8, a, b)
        }

        fn block_and(self, a: Self::Block, b: Self::Block) -> Self::Block {
            quarters!(vandq_u8, a, b)
        }

        fn block_xor(self, a: Self::Block, b: Self::Block) -> Self::Block {
            quarters!(veorq_u8, a, b)
        }

        fn block_min(self, a: Self::Block, b: Self::Block) -> Self::Block {
            cast(quarters!(vminq_s8, signed(a), signed(b)))
        }

        fn block_nul_or_non_ascii(self, block: Self::Block) -> u64 {
            self.joined(quarters!(vclezq_s8, signed(block)))
        }

        fn block_within(self, block: Self::Block, low: Self::Block, span: Self::Block) -> u64 {
            let offsets = self.block_sub(block, low);
            self.joined(quarters!(vcleq_u8, offsets, span))
        }

        fn block_high_nibbles(self, block: Self::Block) -> Self::Block {
            quarters!(vshrq_n_u8::<4>, block)
        }

        fn block_lookup(self, table: Self::Block, places: Self::Block) -> Self::Block {
            quarters!(vqtbl1q_u8, table, places)
        }
    }
}
