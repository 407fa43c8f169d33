//! The vector operations that kernels need, and the choice of instruction set at run time.
//!
//! A kernel is written once against [`Simd`] and marked `#[inline(always)]`.
//! [`dispatch!`](crate::dispatch) instantiates it inside a function compiled for each level. Every
//! level gives the same bits.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod gather;
mod portable;

use std::sync::OnceLock;

pub use gather::{Gather, Positions, Sealed, load_words};
pub use portable::Portable;
#[cfg(target_arch = "x86_64")]
pub use {avx2::Avx2, avx512::Avx512};

/// 64 rows of a 64-bit lane. Floats travel as their bits.
pub type Lanes = [i64; 64];

/// An instruction set. A value of the type proves that the CPU has it.
pub trait Simd: Copy {
    /// Whether `mul_add` is one instruction.
    const FUSES: bool = true;

    /// [`FUSES`](Self::FUSES), where the type has no name.
    #[inline(always)]
    fn fuses(self) -> bool {
        Self::FUSES
    }

    /// Some 64-bit lanes.
    type Vector: Copy;
    /// One truth for each lane of a vector.
    type Mask: Copy;
    /// 64 bytes.
    type Block: bytemuck::Pod;

    fn splat(self, lane: i64) -> Self::Vector;
    /// The vector that starts at row `row`.
    fn load(self, lanes: &Lanes, row: usize) -> Self::Vector;
    /// The truths of 64 rows, from a function that is given the first row of each vector.
    fn word(self, mask_at: impl FnMut(usize) -> Self::Mask) -> u64;

    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn gt(self, a: Self::Vector, b: Self::Vector) -> Self::Mask;
    fn eq(self, a: Self::Vector, b: Self::Vector) -> Self::Mask;
    fn float_lt(self, a: Self::Vector, b: Self::Vector) -> Self::Mask;
    fn float_le(self, a: Self::Vector, b: Self::Vector) -> Self::Mask;
    fn float_eq(self, a: Self::Vector, b: Self::Vector) -> Self::Mask;
    fn and(self, a: Self::Mask, b: Self::Mask) -> Self::Mask;
    fn or(self, a: Self::Mask, b: Self::Mask) -> Self::Mask;
    /// `a` and not `b`.
    fn but_not(self, a: Self::Mask, b: Self::Mask) -> Self::Mask;

    fn block(self, bytes: &[u8; 64]) -> Self::Block;
    fn block_same(self, a: Self::Block, b: Self::Block) -> u64;
    #[inline(always)]
    fn block_eq(self, block: Self::Block, byte: u8) -> u64 {
        self.block_same(block, self.block(&[byte; 64]))
    }
    /// Stores [`block_same`](Self::block_same). Where a block is two vectors, that is quicker than
    /// joining their masks.
    #[inline(always)]
    fn store_same(self, a: Self::Block, b: Self::Block, word: &mut u64) {
        *word = self.block_same(a, b);
    }
    #[inline(always)]
    fn store_eq(self, block: Self::Block, byte: u8, word: &mut u64) {
        self.store_same(block, self.block(&[byte; 64]), word);
    }
    /// Stores [`block_within`](Self::block_within).
    #[inline(always)]
    fn store_within(self, block: Self::Block, low: Self::Block, span: Self::Block, word: &mut u64) {
        *word = self.block_within(block, low, span);
    }
    /// Stores the bytes that lie from `least` to `greatest`.
    #[inline(always)]
    fn store_between(self, block: Self::Block, least: u8, greatest: u8, word: &mut u64) {
        self.store_within(
            block,
            self.block(&[least; 64]),
            self.block(&[greatest - least; 64]),
            word,
        );
    }
    /// Writes a word for each block, with a bit for each byte that is `byte`.
    #[inline(always)]
    fn mark_equal(self, blocks: &[[u8; 64]], byte: u8, words: &mut [u64]) {
        for (bytes, word) in blocks.iter().zip(words) {
            self.store_eq(self.block(bytes), byte, word);
        }
    }
    /// The bytes that are NUL or not ASCII.
    fn block_unusual(self, block: Self::Block) -> u64;

    /// Some slots of 8, 16, 32 or 64 bytes side by side.
    fn block_of<const WIDTH: usize, const COUNT: usize>(
        self,
        slots: [[u8; WIDTH]; COUNT],
    ) -> Self::Block;
    /// The bytes that lie from `low` to `low + span`, position by position.
    fn block_within(self, block: Self::Block, low: Self::Block, span: Self::Block) -> u64;
    fn block_or(self, a: Self::Block, b: Self::Block) -> Self::Block;
    fn block_sub(self, a: Self::Block, b: Self::Block) -> Self::Block;
    fn block_xor(self, a: Self::Block, b: Self::Block) -> Self::Block;
    /// As signed bytes.
    fn block_min(self, a: Self::Block, b: Self::Block) -> Self::Block;
    /// Within each 16 bytes, those of `table` at `places`. A place from 128 on gives zero, and one
    /// from 16 anything.
    fn block_lookup(self, table: Self::Block, places: Self::Block) -> Self::Block;

    /// Each word of eight digits from 0 to 9, the first in the lowest byte, becomes their value.
    #[inline(always)]
    fn eight_digits(self, words: &mut [u64; 64]) {
        words
            .iter_mut()
            .for_each(|word| *word = eight_digits(*word));
    }

    /// Each bit becomes the parity of the bits up to it: `0010_0010` gives `0001_1110`.
    #[inline(always)]
    fn prefix_xor(self, bits: u64) -> u64 {
        [1, 2, 4, 8, 16, 32]
            .into_iter()
            .fold(bits, |bits, shift| bits ^ bits << shift)
    }

    /// Spreads the low bits of `bits` over the set bits of `places`, lowest first: `101` over
    /// `0110_0100` gives `0100_0100`. See [`Level::deposits_quickly`].
    #[inline(always)]
    fn deposit(self, bits: u64, places: u64) -> u64 {
        let mut deposited = 0;
        for (index, place) in crate::bits::ones(places).enumerate() {
            deposited |= (bits >> index & 1) << place;
        }
        deposited
    }

    /// Writes `base` plus the position of each bit of `words`, and gives their number. `out` needs
    /// 64 slots more.
    #[inline(always)]
    fn all_positions(self, words: &[u64], base: u32, out: &mut [u32]) -> usize {
        each_word(
            words,
            base,
            out,
            #[inline(always)]
            |word, base, slots| self.positions(word, base, slots),
        )
    }

    /// Writes `base` plus the position of each set bit to the start of `out`. The rest of `out` is
    /// scratch.
    #[inline(always)]
    fn positions(self, mut bits: u64, base: u32, out: &mut [u32; 64]) {
        // Writing a few too many is cheaper than a mispredicted branch for each count.
        macro_rules! groups {
            ($($group:expr),*) => {$(
                for slot in &mut out[$group] {
                    *slot = self.scalar(base.wrapping_add(bits.trailing_zeros()));
                    bits &= bits.wrapping_sub(1);
                }
                if bits == 0 {
                    return;
                }
            )*};
        }
        groups!(0..4, 4..8, 8..12, 12..16, 16..24, 24..40, 40..64);
    }

    /// Keeps the compiler from moving the work on `number` into vector registers, where counting
    /// zeros is slow.
    #[inline(always)]
    fn scalar(self, number: u32) -> u32 {
        number
    }
}

/// Lets `write` put the positions of each word after those of the word before, and gives their
/// number.
#[inline(always)]
fn each_word(
    words: &[u64],
    base: u32,
    out: &mut [u32],
    write: impl Fn(u64, u32, &mut [u32; 64]),
) -> usize {
    let mut written = 0;
    for (index, &word) in words.iter().enumerate() {
        let Some(slots) = out
            .get_mut(written..written + 64)
            .and_then(<[u32]>::first_chunk_mut)
        else {
            break;
        };
        write(word, base.wrapping_add(64 * index as u32), slots);
        written += word.count_ones() as usize;
    }
    written
}

/// The value of eight digits from 0 to 9, the first in the lowest byte. Neighbours are joined in
/// three steps, each by one multiplication: 1 2 3 4 5 6 7 8, then 12 34 56 78, then 1234 5678.
#[inline(always)]
fn eight_digits(word: u64) -> u64 {
    let word = word.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
    let word = word.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
    word.wrapping_mul(10_000 << 32 | 1) >> 32
}

/// An instruction set that this CPU has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(Avx512),
}

impl Level {
    /// Every level that this CPU has, the best last.
    pub fn available() -> Vec<Self> {
        let levels = [
            Some(Self::Portable),
            #[cfg(target_arch = "x86_64")]
            Avx2::detect().map(Self::Avx2),
            #[cfg(target_arch = "x86_64")]
            Avx512::detect().map(Self::Avx512),
        ];
        levels.into_iter().flatten().collect()
    }

    /// The best level, capped by the variable `TAMIS_SIMD`.
    pub fn best() -> Self {
        static BEST: OnceLock<Level> = OnceLock::new();
        *BEST.get_or_init(|| {
            let (levels, cap) = (
                Self::available(),
                std::env::var("TAMIS_SIMD").unwrap_or_default(),
            );
            let capped = levels
                .iter()
                .find(|level| level.name().eq_ignore_ascii_case(&cap));
            *capped.or(levels.last()).unwrap_or(&Self::Portable)
        })
    }

    /// Whether [`Simd::deposit`] takes a few cycles, and not a few for each bit.
    pub fn deposits_quickly(self) -> bool {
        match self {
            Self::Portable => false,
            // AMD runs the instruction in microcode before Zen 3. Only AMD has SSE4a, and it has
            // VAES since Zen 3.
            #[cfg(target_arch = "x86_64")]
            _ => !is_x86_feature_detected!("sse4a") || is_x86_feature_detected!("vaes"),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Portable => "portable",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "avx2",
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "avx512",
        }
    }
}

/// Evaluates an expression with `$simd` bound to the instruction set of a [`Level`].
///
/// The function that is compiled for each level is declared where the macro is used, so a profile
/// shows it under the caller's name: `structure::classify::avx2`.
#[macro_export]
macro_rules! dispatch {
    (@ $name:ident, $features:literal, $token:expr, $simd:pat_param, $body:expr) => {{
        #[target_feature(enable = $features)]
        #[inline(never)]
        fn $name<S, T>(simd: S, body: impl FnOnce(S) -> T) -> T {
            body(simd)
        }
        let body = $crate::simd::kernel($token, #[inline(always)] |$simd| $body);
        #[allow(unsafe_code)]
        // SAFETY: a value of the token's type exists only if its `detect` found each of these
        // features.
        unsafe { $name($token, body) }
    }};
    ($level:expr, |$simd:pat_param| $body:expr) => {
        match $level {
            $crate::simd::Level::Portable => {
                #[inline(never)]
                fn portable<T>(body: impl FnOnce($crate::simd::Portable) -> T) -> T {
                    body($crate::simd::Portable)
                }
                portable(#[inline(always)] |$simd| $body)
            }
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Level::Avx2(token) => {
                $crate::dispatch!(@ avx2, "avx2,fma,bmi1,bmi2,lzcnt,popcnt,pclmulqdq", token, $simd, $body)
            }
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Level::Avx512(token) => $crate::dispatch!(
                @ avx512,
                "avx2,fma,bmi1,bmi2,lzcnt,popcnt,pclmulqdq,avx512f,avx512bw,avx512dq,avx512vl",
                token,
                $simd,
                $body
            ),
        }
    };
}

/// Gives a closure the type of its argument, so that [`dispatch!`](crate::dispatch) can make it
/// outside `unsafe`.
#[doc(hidden)]
#[inline(always)]
pub fn kernel<S: Simd, T, F: FnOnce(S) -> T>(_: S, body: F) -> F {
    body
}

/// PhysicalType `i` holds bit `i`: a mask of all ones or all zeros selects its bit from here.
const BITS: Lanes = {
    let (mut bits, mut row) = ([0; 64], 0);
    while row < 64 {
        bits[row] = 1 << row;
        row += 1;
    }
    bits
};
