//! The AVX-512 level, as in Skylake, Zen 4 and later CPUs.
//!
//! A block is one register, and comparisons give bitmasks directly. The instruction that compresses
//! bytes (VBMI2) came later, with Ice Lake, so it is not part of the level and must be detected
//! where it is used.
#![allow(unsafe_code)]

use std::arch::{asm, x86_64::*};

use bytemuck::{cast, cast_slice, pod_read_unaligned};

use super::{
    avx2::Avx2,
    macros::{intrinsics, unrolled},
    operations::{Lanes, Simd, each_word},
};

/// Proof that the CPU has AVX-512 F, BW, DQ and VL, and all that [`Avx2`] needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Avx512(Avx2);

impl Avx512 {
    /// The token, if the CPU has every feature.
    pub(super) fn detect() -> Option<Self> {
        use std::arch::is_x86_feature_detected as has;
        let has_all = has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl");
        Avx2::detect().filter(|_| has_all).map(Self)
    }

    intrinsics! {
        fn widened(self, bytes: __m128i, base: u32) -> [u32; 16] {
            cast(_mm512_add_epi32(_mm512_cvtepu8_epi32(bytes), _mm512_set1_epi32(base as i32)))
        }

        fn of_halves(self, halves: [__m256i; 2]) -> __m512i {
            _mm512_inserti64x4::<1>(_mm512_castsi256_si512(halves[0]), halves[1])
        }
    }
}

/// Joins two masks in their registers. The intrinsic for this is only a shift, and the compiler would
/// move eight such masks through a vector, which takes a quarter of a simple kernel's time.
#[target_feature(enable = "avx512f")]
#[inline]
fn joined_masks(low: u8, high: u8) -> u16 {
    let joined;
    // SAFETY: the instruction is part of AVX-512 F, and touches nothing but these registers.
    unsafe {
        asm!(
            "kunpckbw {}, {}, {}",
            lateout(kreg) joined,
            in(kreg) high,
            in(kreg) low,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    joined
}

/// [`Simd::all_positions`] with the instruction that compresses bytes.
///
/// Compressing the bytes 0, 1, 2, 3, … by the mask `1010` leaves 1, 3 at the front. These are
/// widened to 32 bits, 16 at a time. Few words have more than 16 bits set.
#[target_feature(enable = "bmi2,popcnt,avx512f,avx512bw,avx512vbmi2")]
fn compressed_positions(simd: Avx512, words: impl Iterator<Item = u64>, out: &mut [u32]) {
    let counting: __m512i = cast(std::array::from_fn::<u8, 64, _>(|at| at as u8));
    each_word(words, out, |word, base, slots| {
        let quarters: [__m128i; 4] = cast(_mm512_mask_compress_epi8(counting, word, counting));
        let slots = slots.as_chunks_mut::<16>().0;
        slots[0] = simd.widened(quarters[0], base);
        if word.count_ones() > 16 {
            unrolled!(for quarter in [1 2 3] {
                slots[quarter] = simd.widened(quarters[quarter], base);
            });
        }
    })
}

impl Simd for Avx512 {
    const PERMUTES_QUICKLY: bool = true;

    type Vector = __m512i;
    type Mask = u8;
    type Block = __m512i;

    #[inline(always)]
    fn load(self, lanes: &Lanes, row: usize) -> __m512i {
        cast(lanes.as_chunks::<8>().0[row / 8])
    }

    #[inline(always)]
    fn word(self, mut mask_at: impl FnMut(usize) -> u8) -> u64 {
        let mut word = 0;
        unrolled!(for row in [0 16 32 48] {
            let (low, high) = (mask_at(row), mask_at(row + 8));
            // SAFETY: `self` exists only if `detect` found the instruction.
            word |= u64::from(unsafe { joined_masks(low, high) }) << row;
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
    fn and_not(self, a: u8, b: u8) -> u8 {
        a & !b
    }

    #[inline(always)]
    fn block(self, bytes: &[u8; 64]) -> __m512i {
        cast(*bytes)
    }

    #[inline(always)]
    fn extract(self, bits: u64, places: u64) -> u64 {
        self.0.extract(bits, places)
    }

    #[inline(always)]
    fn deposit(self, bits: u64, places: u64) -> u64 {
        self.0.deposit(bits, places)
    }

    #[inline(always)]
    fn all_positions(self, words: impl Iterator<Item = u64>, out: &mut [u32]) {
        if is_x86_feature_detected!("avx512vbmi2") {
            // SAFETY: that feature was just found, and `self` exists only if `detect` found the
            // others.
            unsafe { compressed_positions(self, words, out) }
        } else {
            self.0.all_positions(words, out);
        }
    }

    #[inline(always)]
    fn block_of<const WIDTH: usize, const COUNT: usize>(
        self,
        slots: [[u8; WIDTH]; COUNT],
    ) -> __m512i {
        if WIDTH == 64 {
            cast(slots)
        } else {
            self.of_halves(self.0.block_of(slots))
        }
    }

    #[inline(always)]
    fn scalar(self, number: u32) -> u32 {
        self.0.scalar(number)
    }

    intrinsics! {
        fn splat(self, lane: i64) -> __m512i {
            _mm512_set1_epi64(lane)
        }

        fn add(self, a: __m512i, b: __m512i) -> __m512i {
            _mm512_add_epi64(a, b)
        }

        fn gt(self, a: __m512i, b: __m512i) -> u8 {
            _mm512_cmpgt_epi64_mask(a, b)
        }

        fn eq(self, a: __m512i, b: __m512i) -> u8 {
            _mm512_cmpeq_epi64_mask(a, b)
        }

        fn float_lt(self, a: __m512i, b: __m512i) -> u8 {
            _mm512_cmp_pd_mask::<_CMP_LT_OQ>(cast(a), cast(b))
        }

        fn float_le(self, a: __m512i, b: __m512i) -> u8 {
            _mm512_cmp_pd_mask::<_CMP_LE_OQ>(cast(a), cast(b))
        }

        fn float_eq(self, a: __m512i, b: __m512i) -> u8 {
            _mm512_cmp_pd_mask::<_CMP_EQ_OQ>(cast(a), cast(b))
        }

        fn block_same(self, a: __m512i, b: __m512i) -> u64 {
            _mm512_cmpeq_epi8_mask(a, b)
        }

        fn block_nul_or_non_ascii(self, block: __m512i) -> u64 {
            _mm512_cmplt_epi8_mask(block, _mm512_set1_epi8(1))
        }

        fn block_within(self, block: __m512i, low: __m512i, span: __m512i) -> u64 {
            _mm512_cmple_epu8_mask(_mm512_sub_epi8(block, low), span)
        }

        fn block_sub(self, a: __m512i, b: __m512i) -> __m512i {
            _mm512_sub_epi8(a, b)
        }

        fn block_or(self, a: __m512i, b: __m512i) -> __m512i {
            _mm512_or_si512(a, b)
        }

        fn block_saturating_sub(self, a: __m512i, b: __m512i) -> __m512i {
            _mm512_subs_epu8(a, b)
        }

        fn block_and(self, a: __m512i, b: __m512i) -> __m512i {
            _mm512_and_si512(a, b)
        }

        fn block_high_nibbles(self, block: __m512i) -> __m512i {
            _mm512_and_si512(_mm512_srli_epi16::<4>(block), _mm512_set1_epi8(0x0f))
        }

        fn block_xor(self, a: __m512i, b: __m512i) -> __m512i {
            _mm512_xor_si512(a, b)
        }

        fn block_min(self, a: __m512i, b: __m512i) -> __m512i {
            _mm512_min_epi8(a, b)
        }

        fn block_lookup(self, table: __m512i, places: __m512i) -> __m512i {
            _mm512_shuffle_epi8(table, places)
        }

        fn compress(self, values: [u32; 16], places: u16) -> [u32; 16] {
            cast(_mm512_maskz_compress_epi32(places, cast(values)))
        }

        fn permute(self, table: &[u32; 32], places: [u32; 16]) -> [u32; 16] {
            let [low, high]: [__m512i; 2] = cast(*table);
            cast(_mm512_permutex2var_epi32(low, cast(places), high))
        }

        fn expand(self, values: &[u32; 64], places: u64, out: &mut [u32; 64]) -> () {
            let mut used = 0;
            for (quarter, out) in out.as_chunks_mut::<16>().0.iter_mut().enumerate() {
                let places = (places >> (16 * quarter)) as u16;
                let values: __m512i = pod_read_unaligned(cast_slice(&values[used..used + 16]));
                *out = cast(_mm512_mask_expand_epi32(cast(*out), places, values));
                used += places.count_ones() as usize;
            }
        }

        fn eight_digits(self, words: &mut [u64; 64]) -> () {
            // Each step joins neighbours: 1 2 3 4 5 6 7 8, then 12 34 56 78, then 1234 5678.
            for eight in words.as_chunks_mut::<8>().0 {
                let twos = _mm512_maddubs_epi16(cast(*eight), _mm512_set1_epi16(1 << 8 | 10));
                let fours = _mm512_madd_epi16(twos, _mm512_set1_epi32(1 << 16 | 100));
                let first_four = _mm512_mul_epu32(fours, self.splat(10_000));
                let last_four = _mm512_srli_epi64::<32>(fours);
                *eight = cast(self.add(first_four, last_four));
            }
        }
    }
}
