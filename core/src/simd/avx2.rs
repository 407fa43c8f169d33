//! The AVX2 level, with the bit instructions that come with it.
//!
//! A register has 256 bits, so a vector is four lanes and a block is two halves. The intrinsics are
//! sound only because an [`Avx2`] cannot be made without `detect`.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use bytemuck::{cast, cast_mut};

use super::{
    macros::{intrinsics, unrolled},
    operations::{Lanes, ROW_BITS, Simd},
};

/// Proof that the CPU has AVX2, FMA, BMI1, BMI2, LZCNT, POPCNT and PCLMULQDQ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Avx2(());

impl Avx2 {
    /// The token, if the CPU has every feature.
    pub(super) fn detect() -> Option<Self> {
        use std::arch::is_x86_feature_detected as has;
        let has_bit_instructions = has!("bmi1") && has!("bmi2") && has!("lzcnt") && has!("popcnt");
        (has_bit_instructions && has!("avx2") && has!("fma")).then_some(Self(()))
    }
}

impl Avx2 {
    intrinsics! {
        fn of_words(self, words: [i64; 4]) -> __m256i {
            _mm256_setr_epi64x(words[0], words[1], words[2], words[3])
        }

        fn of_halves(self, halves: [__m128i; 2]) -> __m256i {
            _mm256_setr_m128i(halves[0], halves[1])
        }

        fn half_same(self, a: __m256i, b: __m256i) -> u32 {
            _mm256_movemask_epi8(_mm256_cmpeq_epi8(a, b)) as u32
        }

        fn half_within(self, half: __m256i, low: __m256i, span: __m256i) -> u32 {
            // AVX2 has no unsigned comparison. A saturating `x - span` is zero if `x <= span`.
            let excess = _mm256_subs_epu8(_mm256_sub_epi8(half, low), span);
            self.half_same(excess, _mm256_setzero_si256())
        }
    }
}

impl Simd for Avx2 {
    type Vector = __m256i;
    type Mask = __m256i;
    type Block = [__m256i; 2];

    #[inline(always)]
    fn load(self, lanes: &Lanes, row: usize) -> __m256i {
        cast(lanes.as_chunks::<4>().0[row / 4])
    }

    #[inline(always)]
    fn word(self, mut mask_at: impl FnMut(usize) -> __m256i) -> u64 {
        let mut bits = self.splat(0);
        unrolled!(for row in [0 4 8 12 16 20 24 28 32 36 40 44 48 52 56 60] {
            bits = self.or(bits, self.and(mask_at(row), self.load(&ROW_BITS, row)));
        });
        cast::<_, [u64; 4]>(bits)
            .into_iter()
            .fold(0, |word, part| word | part)
    }

    #[inline(always)]
    fn block(self, bytes: &[u8; 64]) -> Self::Block {
        cast(*bytes)
    }

    #[inline(always)]
    fn block_same(self, a: Self::Block, b: Self::Block) -> u64 {
        u64::from(self.half_same(a[0], b[0])) | u64::from(self.half_same(a[1], b[1])) << 32
    }

    #[inline(always)]
    fn store_same(self, a: Self::Block, b: Self::Block, word: &mut u64) {
        let halves: &mut [u32; 2] = cast_mut(word);
        halves[0] = self.half_same(a[0], b[0]);
        halves[1] = self.half_same(a[1], b[1]);
    }

    #[inline(always)]
    fn store_within(self, block: Self::Block, low: Self::Block, span: Self::Block, word: &mut u64) {
        let halves: &mut [u32; 2] = cast_mut(word);
        halves[0] = self.half_within(block[0], low[0], span[0]);
        halves[1] = self.half_within(block[1], low[1], span[1]);
    }

    #[inline(always)]
    fn block_of<const WIDTH: usize, const COUNT: usize>(
        self,
        slots: [[u8; WIDTH]; COUNT],
    ) -> Self::Block {
        let words: [[i64; 4]; 2] = cast(slots);
        let halves: [[__m128i; 2]; 2] = cast(slots);
        match WIDTH {
            8 => [self.of_words(words[0]), self.of_words(words[1])],
            16 => [self.of_halves(halves[0]), self.of_halves(halves[1])],
            _ => cast(slots),
        }
    }

    #[inline(always)]
    fn block_within(self, block: Self::Block, low: Self::Block, span: Self::Block) -> u64 {
        u64::from(self.half_within(block[0], low[0], span[0]))
            | u64::from(self.half_within(block[1], low[1], span[1])) << 32
    }

    #[inline(always)]
    fn scalar(self, mut number: u32) -> u32 {
        // SAFETY: the assembly is a comment, so it leaves the register as it is.
        unsafe {
            std::arch::asm!("/* {0:e} */", inout(reg) number, options(pure, nomem, nostack, preserves_flags))
        };
        number
    }

    intrinsics! {
        fn splat(self, lane: i64) -> __m256i {
            _mm256_set1_epi64x(lane)
        }

        fn add(self, a: __m256i, b: __m256i) -> __m256i {
            _mm256_add_epi64(a, b)
        }

        fn gt(self, a: __m256i, b: __m256i) -> __m256i {
            _mm256_cmpgt_epi64(a, b)
        }

        fn eq(self, a: __m256i, b: __m256i) -> __m256i {
            _mm256_cmpeq_epi64(a, b)
        }

        fn float_lt(self, a: __m256i, b: __m256i) -> __m256i {
            cast(_mm256_cmp_pd::<_CMP_LT_OQ>(cast(a), cast(b)))
        }

        fn float_le(self, a: __m256i, b: __m256i) -> __m256i {
            cast(_mm256_cmp_pd::<_CMP_LE_OQ>(cast(a), cast(b)))
        }

        fn float_eq(self, a: __m256i, b: __m256i) -> __m256i {
            cast(_mm256_cmp_pd::<_CMP_EQ_OQ>(cast(a), cast(b)))
        }

        fn and(self, a: __m256i, b: __m256i) -> __m256i {
            _mm256_and_si256(a, b)
        }

        fn or(self, a: __m256i, b: __m256i) -> __m256i {
            _mm256_or_si256(a, b)
        }

        fn and_not(self, a: __m256i, b: __m256i) -> __m256i {
            _mm256_andnot_si256(b, a)
        }

        fn block_nul_or_non_ascii(self, block: Self::Block) -> u64 {
            let ones = _mm256_set1_epi8(1);
            let low = _mm256_movemask_epi8(_mm256_cmpgt_epi8(ones, block[0])) as u32;
            let high = _mm256_movemask_epi8(_mm256_cmpgt_epi8(ones, block[1])) as u32;
            u64::from(low) | u64::from(high) << 32
        }

        fn block_sub(self, a: Self::Block, b: Self::Block) -> Self::Block {
            [_mm256_sub_epi8(a[0], b[0]), _mm256_sub_epi8(a[1], b[1])]
        }

        fn block_or(self, a: Self::Block, b: Self::Block) -> Self::Block {
            [_mm256_or_si256(a[0], b[0]), _mm256_or_si256(a[1], b[1])]
        }

        fn block_saturating_sub(self, a: Self::Block, b: Self::Block) -> Self::Block {
            [_mm256_subs_epu8(a[0], b[0]), _mm256_subs_epu8(a[1], b[1])]
        }

        fn block_and(self, a: Self::Block, b: Self::Block) -> Self::Block {
            [_mm256_and_si256(a[0], b[0]), _mm256_and_si256(a[1], b[1])]
        }

        fn block_high_nibbles(self, block: Self::Block) -> Self::Block {
            let shifted = [_mm256_srli_epi16::<4>(block[0]), _mm256_srli_epi16::<4>(block[1])];
            self.block_and(shifted, self.block(&[0x0f; 64]))
        }

        fn block_xor(self, a: Self::Block, b: Self::Block) -> Self::Block {
            [_mm256_xor_si256(a[0], b[0]), _mm256_xor_si256(a[1], b[1])]
        }

        fn block_min(self, a: Self::Block, b: Self::Block) -> Self::Block {
            [_mm256_min_epi8(a[0], b[0]), _mm256_min_epi8(a[1], b[1])]
        }

        fn block_lookup(self, table: Self::Block, places: Self::Block) -> Self::Block {
            [_mm256_shuffle_epi8(table[0], places[0]), _mm256_shuffle_epi8(table[1], places[1])]
        }

        fn extract(self, bits: u64, places: u64) -> u64 {
            _pext_u64(bits, places)
        }

        fn deposit(self, bits: u64, places: u64) -> u64 {
            _pdep_u64(bits, places)
        }

        fn eight_digits(self, words: &mut [u64; 64]) -> () {
            // Each step joins neighbours: 1 2 3 4 5 6 7 8, then 12 34 56 78, then 1234 5678.
            for four in words.as_chunks_mut::<4>().0 {
                let twos = _mm256_maddubs_epi16(cast(*four), _mm256_set1_epi16(1 << 8 | 10));
                let fours = _mm256_madd_epi16(twos, _mm256_set1_epi32(1 << 16 | 100));
                let first_four = _mm256_mul_epu32(fours, self.splat(10_000));
                let last_four = _mm256_srli_epi64::<32>(fours);
                *four = cast(self.add(first_four, last_four));
            }
        }
    }
}
