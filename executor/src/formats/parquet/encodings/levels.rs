//! Decodes definition levels into a bitmap of the rows that are present.
//!
//! In a column that is not repeated, a row has a value only if its level is the column's maximum. A
//! lower level means that the value, or a struct above it, is missing. **A higher level is damage,
//! and must not pass as a missing value.**

use tamis_core::{
    Result, bits,
    bits::{Bits, or_bits},
    budget::{Budget, Buffer},
};
use tamis_vm::kernel::all_or_none;

use super::{
    hybrid::{Run, for_each_run, take_run},
    primitives::{take, unpack_one},
};
use crate::formats::parquet::error::Damage;

/// A bitmap of the levels that equal `max_level`, from the RLE/bit-packing hybrid. `max_level` must
/// not be zero. With a `max_level` of 1 this also decodes Booleans in the encoding `RLE`.
#[inline(always)]
pub fn decode_rle_levels(
    data: &[u8],
    max_level: u32,
    count: usize,
    budget: &Budget,
) -> Result<Buffer<u64>> {
    let mut bitmap = Buffer::filled(budget, bits::words_for(count) + 1, 0)?;
    let bit_width = bit_width_of(max_level);
    let words = &mut bitmap[..];
    let mut highest = 0;
    for_each_run(
        data,
        bit_width,
        count,
        #[inline(always)]
        |range, run| {
            let mut is_present = |level: u32| {
                highest = level.max(highest);
                level == max_level
            };
            let mut first_row = range.start;
            while first_row < range.end {
                let rows = bits::low_bits(range.end - first_row);
                let done = first_row - range.start;
                let present = match run {
                    Run::Rle(level) => all_or_none(is_present(level)),
                    // Levels of one bit are a bitmap already.
                    Run::BitPacked(bytes) if bit_width == 1 => Bits::new(bytes, 0).word(done / 64),
                    Run::BitPacked(bytes) => bits::retain(rows, |bit| {
                        is_present(unpack_one(bytes, bit_width, done + bit) as u32)
                    }),
                };
                or_bits(words, first_row, present & rows);
                first_row += 64;
            }
        },
    )?;
    if highest > max_level {
        return Err(Damage::LevelOutOfRange.error());
    }
    Ok(bitmap)
}

/// Whether the first run of the hybrid has all `count` levels, and they are `max_level`. That must not be zero.
pub fn is_one_full_run(mut data: &[u8], max_level: u32, count: usize) -> bool {
    let run = take_run(&mut data, bit_width_of(max_level), count);
    matches!(run, Ok((len, Run::Rle(level))) if len == count && level == max_level)
}

/// The bitmap of those levels from the deprecated encoding `BIT_PACKED`, which puts the highest bit first.
/// With a bit width of 2, the byte `0b10_01_00_00` holds 2, 1, 0 and 0.
pub fn decode_bit_packed_levels(
    data: &mut &[u8],
    max_level: u32,
    count: usize,
    budget: &Budget,
) -> Result<Buffer<u64>> {
    let bit_width = bit_width_of(max_level);
    let bytes = take(data, (count * bit_width).div_ceil(8))?;
    let mut bitmap = Buffer::filled(budget, bits::words_for(count) + 1, 0)?;
    for row in 0..count {
        let mut level = 0;
        for bit in row * bit_width..(row + 1) * bit_width {
            level = level << 1 | u32::from(bytes[bit / 8] >> (7 - bit % 8) & 1);
        }
        if level > max_level {
            return Err(Damage::LevelOutOfRange.error());
        }
        bits::set(&mut bitmap, row, level == max_level);
    }
    Ok(bitmap)
}

/// Visits `count` levels in the RLE/bit-packing hybrid, each with the number of times that it is
/// repeated. `max_level` must not be zero.
pub fn for_each_level(
    data: &[u8],
    max_level: u32,
    count: usize,
    mut visit: impl FnMut(u32, usize),
) -> Result<()> {
    let bit_width = bit_width_of(max_level);
    for_each_run(data, bit_width, count, |range, run| match run {
        Run::Rle(level) => visit(level, range.len()),
        Run::BitPacked(bytes) => {
            for index in 0..range.len() {
                visit(unpack_one(bytes, bit_width, index) as u32, 1);
            }
        }
    })
}

#[inline(always)]
fn bit_width_of(max_level: u32) -> usize {
    max_level.ilog2() as usize + 1
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_word(bitmap: Result<Buffer<u64>>) -> Option<u64> {
        bitmap.ok().map(|words| words[0])
    }

    #[test]
    fn a_level_above_the_maximum_is_damage_and_not_a_missing_value() {
        let budget = &Budget::unlimited();
        // Each case has a level, the bitmap of that level three times, and the bitmap of the levels
        // 2, 1 and that one. The maximum is 2.
        for (level, repeated, mixed) in [
            (2, Some(0b111), Some(0b101)),
            (0, Some(0b000), Some(0b001)),
            (3, None, None),
        ] {
            let rle_run = [3 << 1, level];
            let found = decode_rle_levels(&rle_run, 2, 3, budget);
            assert_eq!(first_word(found), repeated);

            let lowest_bit_first = [1 << 1 | 1, level << 4 | 0b01_10, 0];
            let found = decode_rle_levels(&lowest_bit_first, 2, 3, budget);
            assert_eq!(first_word(found), mixed);

            let highest_bit_first = [0b10_01 << 4 | level << 2];
            let found = decode_bit_packed_levels(&mut &highest_bit_first[..], 2, 3, budget);
            assert_eq!(first_word(found), mixed);
        }
        let error = decode_rle_levels(&[3 << 1, 0xff], 1, 3, budget).unwrap_err();
        assert_eq!(error.code(), "damaged");
    }
}
