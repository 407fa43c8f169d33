//! AVX-512 with VBMI2, as since Ice Lake and Zen 4: compares give bitmasks, and bytes can be compressed.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{
    Avx2, Lanes, Simd,
    avx2::{intrinsics, unrolled},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Avx512(Avx2);

impl Avx512 {
    pub(super) fn detect() -> Option<Self> {
        use std::arch::is_x86_feature_detected as has;
        Avx2::detect()
            .filter(|_| {
                has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl") && has!("avx512vbmi2")
            })
            .map(Self)
    }

    intrinsics! {
        fn compress(self, bits: u64) -> __m512i {
            let counting = cast(const { let (mut bytes, mut at) = ([0u8; 64], 0); while at < 64 { bytes[at] = at as u8; at += 1; } bytes });
            _mm512_mask_compress_epi8(counting, bits, counting)
        }
        fn widened(self, bytes: __m128i, base: u32) -> [u32; 16] {
            cast(_mm512_add_epi32(_mm512_cvtepu8_epi32(bytes), _mm512_set1_epi32(base as i32)))
        }
        fn of_halves(self, halves: [__m256i; 2]) -> __m512i {
            _mm512_inserti64x4::<1>(_mm512_castsi256_si512(halves[0]), halves[1])
        }
    }
}

impl Simd for Avx512 {
    type Vector = __m512i;
    type Mask = u8;
    type Block = __m512i;
    type Window = __m256i;

    #[inline(always)]
    fn enable<T>(self, body: impl FnOnce(Self) -> T) -> T {
        #[target_feature(
            enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt,pclmulqdq,avx512f,avx512bw,avx512dq,avx512vl,avx512vbmi2"
        )]
        #[inline(never)]
        fn enabled<T>(simd: Avx512, body: impl FnOnce(Avx512) -> T) -> T {
            body(simd)
        }
        // SAFETY: `self` exists only if `detect` found each of these features.
        unsafe { enabled(self, body) }
    }

    #[inline(always)]
    fn load(self, lanes: &Lanes, row: usize) -> __m512i {
        cast(lanes.as_chunks::<8>().0[row / 8])
    }

    #[inline(always)]
    fn word(self, mut mask_at: impl FnMut(usize) -> u8) -> u64 {
        let mut word = 0;
        unrolled!(for row in [0 8 16 24 32 40 48 56] {
            word |= u64::from(mask_at(row)) << row;
        });
        word
    }

    #[inline(always)]
    fn and(self, a: u8, b: u8) -> u8 {
        a & b
    }

    #[inline(always)]
    fn or(self, a: u8, b: u8) -> u8 {
        a | b
    }

    #[inline(always)]
    fn but_not(self, a: u8, b: u8) -> u8 {
        a & !b
    }

    #[inline(always)]
    fn block(self, bytes: &[u8; 64]) -> __m512i {
        cast(*bytes)
    }

    #[inline(always)]
    fn window(self, bytes: &[u8; 32]) -> __m256i {
        cast(*bytes)
    }

    #[inline(always)]
    fn prefix_xor(self, bits: u64) -> u64 {
        self.0.prefix_xor(bits)
    }

    #[inline(always)]
    fn positions(self, bits: u64, base: u32, out: &mut [u32; 64]) {
        let (quarters, out) = (cast::<_, [__m128i; 4]>(self.compress(bits)), out.as_chunks_mut::<16>().0);
        out[0] = self.widened(quarters[0], base);
        if bits.count_ones() > 16 {
            unrolled!(for quarter in [1 2 3] {
                out[quarter] = self.widened(quarters[quarter], base);
            });
        }
    }

    #[inline(always)]
    fn block_of<const WIDTH: usize, const COUNT: usize>(self, slots: [[u8; WIDTH]; COUNT]) -> __m512i {
        self.of_halves(self.0.block_of(slots))
    }

    #[inline(always)]
    fn window_merge(self, windows: [__m256i; 2], inner: __m256i, outer: __m256i) -> __m256i {
        self.0.window_merge(windows, inner, outer)
    }

    #[inline(always)]
    fn window_eights(self, digits: __m256i) -> [u32; 4] {
        self.0.window_eights(digits)
    }

    #[inline(always)]
    fn eight_digits(self, words: &mut [u64; 64]) {
        self.0.eight_digits(words);
    }

    #[inline(always)]
    fn scalar(self, number: u32) -> u32 {
        self.0.scalar(number)
    }

    intrinsics! {
        fn splat(self, lane: i64) -> __m512i { _mm512_set1_epi64(lane) }
        fn add(self, a: __m512i, b: __m512i) -> __m512i { _mm512_add_epi64(a, b) }
        fn gt(self, a: __m512i, b: __m512i) -> u8 { _mm512_cmpgt_epi64_mask(a, b) }
        fn eq(self, a: __m512i, b: __m512i) -> u8 { _mm512_cmpeq_epi64_mask(a, b) }
        fn float_lt(self, a: __m512i, b: __m512i) -> u8 { _mm512_cmp_pd_mask::<_CMP_LT_OQ>(cast(a), cast(b)) }
        fn float_le(self, a: __m512i, b: __m512i) -> u8 { _mm512_cmp_pd_mask::<_CMP_LE_OQ>(cast(a), cast(b)) }
        fn float_eq(self, a: __m512i, b: __m512i) -> u8 { _mm512_cmp_pd_mask::<_CMP_EQ_OQ>(cast(a), cast(b)) }
        fn block_same(self, a: __m512i, b: __m512i) -> u64 { _mm512_cmpeq_epi8_mask(a, b) }
        fn block_unusual(self, block: __m512i) -> u64 { _mm512_cmplt_epi8_mask(block, _mm512_set1_epi8(1)) }
        fn block_within(self, block: __m512i, low: __m512i, span: __m512i) -> u64 {
            _mm512_cmple_epu8_mask(_mm512_sub_epi8(block, low), span)
        }
        fn block_sub(self, a: __m512i, b: __m512i) -> __m512i { _mm512_sub_epi8(a, b) }
        fn block_xor(self, a: __m512i, b: __m512i) -> __m512i { _mm512_xor_si512(a, b) }
        fn block_min(self, a: __m512i, b: __m512i) -> __m512i { _mm512_min_epi8(a, b) }
        fn block_lookup(self, table: __m512i, places: __m512i) -> __m512i { _mm512_shuffle_epi8(table, places) }
        fn window_eq(self, window: __m256i, other: __m256i) -> u32 { _mm256_cmpeq_epi8_mask(window, other) }
        fn window_within(self, window: __m256i, low: __m256i, span: __m256i) -> u32 {
            _mm256_cmple_epu8_mask(_mm256_sub_epi8(window, low), span)
        }
    }
}
