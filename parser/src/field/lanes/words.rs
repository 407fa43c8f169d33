//! Arithmetic on words of eight bytes, in forms that the compiler turns into vector instructions.

use tamis_core::simd::Simd;

/// A word for each lane.
pub type Words = [u64; 64];

/// The first eight bytes of a text as a word, with zeros after its end.
pub const fn head_of(text: &[u8]) -> u64 {
    let mut head = 0;
    let mut at = 0;
    while at < text.len() && at < 8 {
        head |= (text[at] as u64) << (8 * at);
        at += 1;
    }
    head
}

/// Computes a word for each lane.
#[inline(always)]
pub fn each_lane(word: impl Fn(usize) -> u64) -> Words {
    std::array::from_fn(word)
}

/// The lanes whose word is `word`.
#[inline(always)]
pub fn lanes_equal<S: Simd>(simd: S, words: &Words, word: u64) -> u64 {
    simd.word(
        #[inline(always)]
        |lane| {
            simd.eq(
                simd.load(bytemuck::cast_ref(words), lane),
                simd.splat(word as i64),
            )
        },
    )
}

/// The lanes whose word is above `limit`. No word may have its top bit set.
#[inline(always)]
pub fn lanes_above<S: Simd>(simd: S, words: &Words, limit: u64) -> u64 {
    simd.word(
        #[inline(always)]
        |lane| {
            simd.gt(
                simd.load(bytemuck::cast_ref(words), lane),
                simd.splat(limit as i64),
            )
        },
    )
}

/// A word with `byte` in each place.
pub const fn repeated(byte: u8) -> u64 {
    u64::from_le_bytes([byte; 8])
}

/// Moves the bytes of a word `count` places up. From eight on it gives zero, as vector shifts do.
#[inline(always)]
pub fn bytes_up(word: u64, count: u64) -> u64 {
    let bits = count.wrapping_mul(8);
    if bits < 64 { word << bits } else { 0 }
}

/// Moves the bytes of a word `count` places down. From eight on it gives zero.
#[inline(always)]
pub fn bytes_down(word: u64, count: u64) -> u64 {
    let bits = count.wrapping_mul(8);
    if bits < 64 { word >> bits } else { 0 }
}

/// All ones in the first `count` bytes.
#[inline(always)]
pub fn low_bytes(count: u64) -> u64 {
    !bytes_up(!0, count)
}

/// `a - b`, or zero if that is negative. Both must be below 2^63.
#[inline(always)]
pub fn excess(a: u64, b: u64) -> u64 {
    (a as i64 - b as i64).max(0) as u64
}

/// Each digit of a text becomes its value, and every other byte something above 9.
#[inline(always)]
pub fn digit_values(text: u64) -> u64 {
    text ^ repeated(b'0')
}

/// `0x80` in each byte that is above 9. Adding `0x76` to the low seven bits carries into the eighth from 10 on.
#[inline(always)]
pub fn non_digits(values: u64) -> u64 {
    (((values & repeated(0x7f)) + repeated(0x76)) | values) & repeated(0x80)
}

/// The product of the low halves, which is one vector instruction where the full product is
/// several.
#[inline(always)]
pub fn times(a: u64, b: u32) -> u64 {
    u64::from(a as u32) * u64::from(b)
}
