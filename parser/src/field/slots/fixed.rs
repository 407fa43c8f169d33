//! Fields of a fixed spelling in slots: the words of a Bool, UUIDs and empty fields.

use tamis_core::{
    dispatch,
    simd::{Level, Simd},
};

use super::block::{Tile, each_block, firsts, lasts, past};
use crate::{dialect::Rules, field::lanes::head_of};

/// Knows the first word for false and the first for true.
pub fn validate_bools(level: Level, rules: &Rules, tile: Tile<'_>, undecided: &mut [u64]) {
    let words = rules.bool_words.each_ref().map(|words| &words[0]);
    let lengths = words.map(Vec::len);
    let [no, yes] = words.map(|word| bytemuck::cast::<_, [u8; 64]>([head_of(word).to_le(); 8]));
    dispatch!(level, |simd| each_block::<_, 8, 8, 2>(
        simd,
        tile,
        undecided,
        #[inline(always)]
        |block, [like_no, like_yes]| {
            simd.store_same(block, simd.block(&no), like_no);
            simd.store_same(block, simd.block(&yes), like_yes);
        },
        #[inline(always)]
        |likenesses, ends| {
            let mut passing = ends.empty;
            for (alike, length) in likenesses.into_iter().zip(lengths) {
                passing |= (past(firsts(8), alike, lasts(8)) & ends.all) >> length;
            }
            firsts(8) & !passing
        },
    ));
}

/// Knows only empty fields.
pub fn validate_empties(level: Level, tile: Tile<'_>, undecided: &mut [u64]) {
    dispatch!(level, |simd| each_block::<_, 8, 8, 0>(
        simd,
        tile,
        undecided,
        |_, []| {},
        |[], ends| firsts(8) & !ends.empty
    ));
}

/// Knows UUIDs in their usual spelling, with four dashes.
pub fn validate_uuids(level: Level, tile: Tile<'_>, undecided: &mut [u64]) {
    const LENGTH: u32 = 36;
    const DASHES: u64 = 1 << 8 | 1 << 13 | 1 << 18 | 1 << 23;
    dispatch!(level, |simd| each_block::<_, 64, 1, 3>(
        simd,
        tile,
        undecided,
        #[inline(always)]
        |block, [digits, letters, dashes]| {
            simd.store_between(block, b'0', b'9', digits);
            simd.store_between(
                simd.block_or(block, simd.block(&[0x20; 64])),
                b'a',
                b'f',
                letters,
            );
            simd.store_eq(block, b'-', dashes);
        },
        #[inline(always)]
        |[digits, letters, dashes], ends| {
            let sound = (digits | letters) & !DASHES | dashes & DASHES;
            let faults = !sound & ((1 << LENGTH) - 1) | !ends.all & 1 << LENGTH;
            if ends.empty == 0 { faults } else { 0 }
        },
    ));
}
