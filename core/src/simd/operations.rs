//! The [`Simd`] trait: the operations that every instruction set provides.
//!
//! There are two groups. Conditions are evaluated on *vectors* of 64-bit lanes, one row to a lane.
//! Text is classified in *blocks* of 64 bytes. Both give a `u64` with one bit for each row or byte,
//! the first in the lowest bit.
//!
//! Examples write a number in binary with its lowest bit on the right, as Rust does.

/// The values of 64 rows, 64 bits each. Floats are held as their bits.
pub type Lanes = [i64; 64];

/// An instruction set. A value of the type proves that the CPU has it.
pub trait Simd: Copy {
    /// Whether `f64::mul_add` is one instruction, and not a slow library call.
    const HAS_FMA: bool = true;

    /// The value of [`HAS_FMA`](Self::HAS_FMA), for code that cannot name the type.
    #[inline(always)]
    fn has_fma(self) -> bool {
        Self::HAS_FMA
    }

    /// A register of 64-bit lanes: two, four or eight of them.
    type Vector: Copy;
    /// The result of a comparison, for each lane of a vector.
    type Mask: Copy;
    /// 64 bytes, in as many registers as they need.
    type Block: bytemuck::Pod;

    /// A vector with `lane` in every lane.
    fn splat(self, lane: i64) -> Self::Vector;
    /// The vector that starts at `row`, which must be a multiple of the number of lanes.
    fn load(self, lanes: &Lanes, row: usize) -> Self::Vector;
    /// Packs the masks of 64 rows into a word. `mask_at` is called with the first row of each
    /// vector: with four lanes, 0, 4, 8 and so on.
    fn word(self, mask_at: impl FnMut(usize) -> Self::Mask) -> u64;

    /// `a + b` in each lane, wrapping.
    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `a > b`, as signed integers.
    fn gt(self, a: Self::Vector, b: Self::Vector) -> Self::Mask;
    /// `a == b`, as integers.
    fn eq(self, a: Self::Vector, b: Self::Vector) -> Self::Mask;
    /// `a < b`, as floats. It is false if either is NaN.
    fn float_lt(self, a: Self::Vector, b: Self::Vector) -> Self::Mask;
    /// `a <= b`, as floats. It is false if either is NaN.
    fn float_le(self, a: Self::Vector, b: Self::Vector) -> Self::Mask;
    /// `a == b`, as floats. It is false if either is NaN.
    fn float_eq(self, a: Self::Vector, b: Self::Vector) -> Self::Mask;
    /// The lanes that are in both masks.
    fn and(self, a: Self::Mask, b: Self::Mask) -> Self::Mask;
    /// The lanes that are in either mask.
    fn or(self, a: Self::Mask, b: Self::Mask) -> Self::Mask;
    /// The lanes that are in `a` and not in `b`.
    fn and_not(self, a: Self::Mask, b: Self::Mask) -> Self::Mask;

    /// Loads 64 bytes.
    fn block(self, bytes: &[u8; 64]) -> Self::Block;
    /// A bit for each position at which `a` and `b` have the same byte.
    fn block_same(self, a: Self::Block, b: Self::Block) -> u64;
    /// A bit for each byte that is `byte`: the commas of `a,b,` give `1010`.
    #[inline(always)]
    fn block_eq(self, block: Self::Block, byte: u8) -> u64 {
        self.block_same(block, self.block(&[byte; 64]))
    }
    /// Stores the result of [`block_same`](Self::block_same). Where a block is two registers,
    /// storing each half is quicker than joining them first.
    #[inline(always)]
    fn store_same(self, a: Self::Block, b: Self::Block, word: &mut u64) {
        *word = self.block_same(a, b);
    }
    /// Stores the result of [`block_eq`](Self::block_eq).
    #[inline(always)]
    fn store_eq(self, block: Self::Block, byte: u8, word: &mut u64) {
        self.store_same(block, self.block(&[byte; 64]), word);
    }
    /// Stores the result of [`block_within`](Self::block_within).
    #[inline(always)]
    fn store_within(self, block: Self::Block, low: Self::Block, span: Self::Block, word: &mut u64) {
        *word = self.block_within(block, low, span);
    }
    /// Stores a bit for each byte that lies from `min` to `max`, inclusive.
    #[inline(always)]
    fn store_between(self, block: Self::Block, min: u8, max: u8, word: &mut u64) {
        let low = self.block(&[min; 64]);
        let span = self.block(&[max - min; 64]);
        self.store_within(block, low, span, word);
    }
    /// Writes a word for each block, with a bit for each byte that is `byte`.
    #[inline(always)]
    fn mark_equal(self, blocks: &[[u8; 64]], byte: u8, words: &mut [u64]) {
        for (bytes, word) in blocks.iter().zip(words) {
            self.store_eq(self.block(bytes), byte, word);
        }
    }
    /// A bit for each byte that is NUL or not ASCII. As signed bytes, those are the ones below 1.
    fn block_nul_or_non_ascii(self, block: Self::Block) -> u64;

    /// Joins `COUNT` slots of 8, 16, 32 or 64 bytes, which must make 64 bytes in all.
    fn block_of<const WIDTH: usize, const COUNT: usize>(
        self,
        slots: [[u8; WIDTH]; COUNT],
    ) -> Self::Block;
    /// A bit for each byte that lies from `low` to `low + span`, position by position. One unsigned
    /// comparison is enough, because a byte below `low` wraps around: `b'/' - b'0'` is 255.
    fn block_within(self, block: Self::Block, low: Self::Block, span: Self::Block) -> u64;
    /// `a | b` in each byte.
    fn block_or(self, a: Self::Block, b: Self::Block) -> Self::Block;
    /// `a - b` in each byte, wrapping.
    fn block_sub(self, a: Self::Block, b: Self::Block) -> Self::Block;
    /// `a - b` in each byte, as unsigned numbers, or zero where that is negative.
    fn block_saturating_sub(self, a: Self::Block, b: Self::Block) -> Self::Block;
    /// `a & b` in each byte.
    fn block_and(self, a: Self::Block, b: Self::Block) -> Self::Block;
    /// `byte >> 4` in each byte.
    fn block_high_nibbles(self, block: Self::Block) -> Self::Block;
    /// `a ^ b` in each byte.
    fn block_xor(self, a: Self::Block, b: Self::Block) -> Self::Block;
    /// The smaller of each pair of bytes, as signed numbers.
    fn block_min(self, a: Self::Block, b: Self::Block) -> Self::Block;
    /// A byte shuffle (`pshufb`): within each 16 bytes, byte `i` becomes `table[places[i]]`. A
    /// place from 128 on gives zero, and one from 16 to 127 gives an unspecified byte.
    fn block_lookup(self, table: Self::Block, places: Self::Block) -> Self::Block;

    /// Replaces each word of eight digits by their value. A digit is a byte from 0 to 9, and the
    /// first is in the lowest byte: the bytes 0 0 0 0 1 2 3 4 give 1234.
    #[inline(always)]
    fn eight_digits(self, words: &mut [u64; 64]) {
        for word in words {
            *word = eight_digits(*word);
        }
    }

    /// Spreads the low bits of `bits` over the set bits of `places`, lowest first (`pdep`): `101`
    /// over `0110_0100` gives `0100_0100`. On some CPUs it is slow; see
    /// [`Level::deposits_quickly`](crate::simd::Level::deposits_quickly).
    #[inline(always)]
    fn deposit(self, bits: u64, places: u64) -> u64 {
        let mut deposited = 0;
        for (index, place) in crate::bits::ones(places).enumerate() {
            deposited |= (bits >> index & 1) << place;
        }
        deposited
    }

    /// The reverse of [`deposit`](Self::deposit) (`pext`), and as quick: `0100_0100` at the places
    /// `0110_0100` gives `101`.
    #[inline(always)]
    fn extract(self, bits: u64, places: u64) -> u64 {
        let mut extracted = 0;
        for (index, place) in crate::bits::ones(places).enumerate() {
            extracted |= (bits >> place & 1) << index;
        }
        extracted
    }

    /// The values at the set bits of `places`, and then zeros: `7 8 9` at `101` gives `7 9 0`. See
    /// [`Level::compresses_quickly`](crate::simd::Level::compresses_quickly).
    #[inline(always)]
    fn compress(self, values: [u32; 16], places: u16) -> [u32; 16] {
        let mut out = [0; 16];
        for (out, place) in out.iter_mut().zip(crate::bits::ones(places.into())) {
            *out = values[place];
        }
        out
    }

    /// Whether [`permute`](Self::permute) is one instruction.
    const PERMUTES_QUICKLY: bool = false;

    /// The word of `table` at each place, of which the lowest five bits count.
    #[inline(always)]
    fn permute(self, table: &[u32; 32], places: [u32; 16]) -> [u32; 16] {
        places.map(|place| table[place as usize % 32])
    }

    /// Puts the first values at the set bits of `places`, and leaves the rest of `out` as it is:
    /// `7 8` over `101` gives `7 _ 8`.
    #[inline(always)]
    fn expand(self, values: &[u32; 64], places: u64, out: &mut [u32; 64]) {
        for (place, &value) in crate::bits::ones(places).zip(values) {
            out[place] = value;
        }
    }

    /// Writes the position of each set bit of `words`. `out` must have 64 more slots than there are
    /// set bits, or the last words may be left out.
    #[inline(always)]
    fn all_positions(self, words: impl Iterator<Item = u64>, out: &mut [u32]) {
        each_word(
            words,
            out,
            #[inline(always)]
            |word, base, slots| self.positions(word, base, slots),
        );
    }

    /// Writes `base` plus the position of each set bit to the start of `out`: `1010` with a base of
    /// 64 gives 65 and 67. The rest of `out` may be overwritten.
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

    /// Returns `number`, and keeps the compiler from moving the work on it into vector registers,
    /// where counting zeros is slow.
    #[inline(always)]
    fn scalar(self, number: u32) -> u32 {
        number
    }
}

/// Calls `write` with each word, the position of its first bit, and the slots that follow the
/// positions of the word before.
#[inline(always)]
pub(super) fn each_word(
    words: impl Iterator<Item = u64>,
    mut out: &mut [u32],
    write: impl Fn(u64, u32, &mut [u32; 64]),
) {
    let mut base = 0;
    for word in words {
        let Some(slots) = out.first_chunk_mut() else {
            break;
        };
        write(word, base, slots);
        out = &mut out[word.count_ones() as usize..];
        base = base.wrapping_add(64);
    }
}

/// The value of eight digits from 0 to 9, the first in the lowest byte. Neighbours are joined in
/// three steps, each by one multiplication: 1 2 3 4 5 6 7 8, then 12 34 56 78, then 1234 5678.
#[inline(always)]
fn eight_digits(word: u64) -> u64 {
    let twos = (word.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (twos.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

/// Lane `i` holds `1 << i`. Where a mask is a lane of all ones or all zeros, an AND with this turns
/// it into its row's bit, and an OR of all the lanes gives the word.
pub(super) const ROW_BITS: Lanes = {
    let mut bits = [0; 64];
    let mut row = 0;
    while row < 64 {
        bits[row] = 1 << row;
        row += 1;
    }
    bits
};
