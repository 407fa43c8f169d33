//! Checks that a strip of text is UTF-8 without a NUL, while the strip is in the first level of
//! cache.
//!
//! A general validator tests each block for ASCII first. In a table, where a few names have an
//! accent, the processor cannot predict that branch. This one has no branch, and is run only on
//! strips that are not ASCII.
//!
//! The method is that of Keiser and Lemire, "Validating UTF-8 in less than one instruction per
//! byte". Nearly every fault shows in three nibbles: the two of one byte and the high one of the
//! next. Each nibble looks up the [`FAULTS`] that it could be a part of, and a fault is there if
//! all three agree:
//!
//! ```text
//! bytes   ED A0         a surrogate
//! E       0001_0101     cut short, overlong or a surrogate
//! D       1101_1011
//! A       1011_1010
//! and     0001_0000     only the surrogate is left
//! ```

use std::ops::Range;

use tamis_core::{
    dispatch,
    simd::{Level, Simd},
};

/// A set of nibbles, with a bit for each.
const fn nibbles(first: u32, last: u32) -> u16 {
    (u16::MAX >> (15 - last)) & (u16::MAX << first)
}

const ANY: u16 = nibbles(0x0, 0xF);
const CONTINUATION: u16 = nibbles(0x8, 0xB);

/// For each fault of a pair of bytes: the first's high nibbles, its low ones, and the second's high
/// ones. The last is no fault in the third and the fourth byte of a character.
const FAULTS: [[u16; 3]; 8] = [
    // A character is cut short.
    [nibbles(0xC, 0xF), ANY, !CONTINUATION],
    // A continuation follows ASCII.
    [nibbles(0x0, 0x7), ANY, CONTINUATION],
    // Three bytes are used where two would do.
    [nibbles(0xE, 0xE), nibbles(0x0, 0x0), nibbles(0x8, 0x9)],
    // The character is beyond U+10FFFF.
    [nibbles(0xF, 0xF), nibbles(0x4, 0xF), nibbles(0x9, 0xB)],
    // It is a surrogate.
    [nibbles(0xE, 0xE), nibbles(0xD, 0xD), nibbles(0xA, 0xB)],
    // Two bytes are used where one would do.
    [nibbles(0xC, 0xC), nibbles(0x0, 0x1), CONTINUATION],
    // Four bytes are used where three would do, or the character is beyond U+10FFFF.
    [nibbles(0xF, 0xF), !nibbles(0x1, 0x4), nibbles(0x8, 0x8)],
    // A continuation follows another.
    [CONTINUATION, ANY, CONTINUATION],
];

/// For each value of one of the three nibbles, the faults that it could be a part of.
const fn table(nibble: usize) -> [u8; 64] {
    let mut table = [0; 64];
    let mut at = 0;
    while at < 64 {
        let mut fault = 0;
        while fault < FAULTS.len() {
            table[at] |= ((FAULTS[fault][nibble] >> (at % 16) & 1) as u8) << fault;
            fault += 1;
        }
        at += 1;
    }
    table
}

const TABLES: [[u8; 64]; 3] = [table(0), table(1), table(2)];

/// The bytes before a block that can start a character which reaches into it.
const LOOK_BACK: usize = 3;

/// Whether `bytes` are UTF-8 without a NUL.
pub fn is_text(bytes: &[u8]) -> bool {
    memchr::memchr(0, bytes).is_none() && simdutf8::basic::from_utf8(bytes).is_ok()
}

/// Whether some blocks of `data` have no NUL, and no byte that is wrong after the bytes before it.
/// A character that is cut short at their end shows only in the block after them.
pub fn continues_text(level: Level, data: &[u8], blocks: Range<usize>) -> bool {
    dispatch!(level, |simd| {
        let mut faults = simd.block(&[0; 64]);
        // With the top bit flipped, NUL is the least signed byte.
        let mut min_flipped = faults;
        let mut first = [0; LOOK_BACK + 64];
        for block in blocks {
            let window = match (64 * block).checked_sub(LOOK_BACK) {
                Some(start) => &data[start..][..LOOK_BACK + 64],
                None => {
                    first[LOOK_BACK..].copy_from_slice(&data[..64]);
                    &first
                }
            };
            faults = simd.block_or(faults, block_faults(simd, window));
            let flipped = simd.block_xor(earlier(simd, window, 0), simd.block(&[0x80; 64]));
            min_flipped = simd.block_min(min_flipped, flipped);
        }
        simd.block_eq(faults, 0) == u64::MAX && simd.block_eq(min_flipped, 0x80) == 0
    })
}

/// The bytes that come `distance` before those of the block that ends `window`.
#[inline(always)]
fn earlier<S: Simd>(simd: S, window: &[u8], distance: usize) -> S::Block {
    simd.block(&window[LOOK_BACK - distance..].as_chunks().0[0])
}

/// Not zero at each byte that is at fault in the block that ends `window`.
#[inline(always)]
fn block_faults<S: Simd>(simd: S, window: &[u8]) -> S::Block {
    let first = earlier(simd, window, 1);
    let first_high = simd.block_high_nibbles(first);
    let first_low = simd.block_and(first, simd.block(&[0x0f; 64]));
    let second_high = simd.block_high_nibbles(earlier(simd, window, 0));
    let mut faults = simd.block_lookup(simd.block(&TABLES[0]), first_high);
    faults = simd.block_and(faults, simd.block_lookup(simd.block(&TABLES[1]), first_low));
    faults = simd.block_and(
        faults,
        simd.block_lookup(simd.block(&TABLES[2]), second_high),
    );
    // The top bit survives where a character of at least three bytes, or of four, began so far back.
    let third = simd.block_saturating_sub(earlier(simd, window, 2), simd.block(&[0xE0 - 0x80; 64]));
    let fourth =
        simd.block_saturating_sub(earlier(simd, window, 3), simd.block(&[0xF0 - 0x80; 64]));
    let must_continue = simd.block_and(simd.block_or(third, fourth), simd.block(&[0x80; 64]));
    simd.block_xor(faults, must_continue)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A byte from each side of every edge in the definition of UTF-8.
    const EDGES: [u8; 24] = [
        0x00, 0x01, 0x7F, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC0, 0xC1, 0xC2, 0xDF, 0xE0, 0xE1,
        0xEC, 0xED, 0xEE, 0xF0, 0xF1, 0xF3, 0xF4, 0xF5, 0xFF,
    ];

    #[test]
    fn four_bytes_are_judged_as_the_standard_library_does_at_every_position() {
        let levels = Level::available();
        for number in 0..EDGES.len().pow(4) {
            let bytes = [0, 1, 2, 3].map(|at| EDGES[number / EDGES.len().pow(at) % EDGES.len()]);
            let mut data = [b'a'; 128];
            data[number % 67..][..4].copy_from_slice(&bytes);
            let expected = !bytes.contains(&0) && std::str::from_utf8(&bytes).is_ok();
            for &level in &levels {
                assert_eq!(continues_text(level, &data, 0..2), expected, "{bytes:x?}");
            }
        }
    }
}
