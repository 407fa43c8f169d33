//! The RLE/bit-packing hybrid encoding, which holds dictionary indices and definition levels.
//!
//! The data is a list of runs, and each starts with a varint header. If the lowest bit of the
//! header is 0, the other bits count the repeats of one value. If it is 1, they count groups of
//! eight bit-packed values. With a bit width of 2:
//!
//! ```text
//! 06 02      an RLE run         2 2 2
//! 03 e4 00   a bit-packed run   0 1 2 3 0 0 0 0
//! ```
//!
//! **The last run may hold more values than the page has**, so each run is cut to those still due.

use std::{array, ops::Range};

use bytes::Bytes;
use tamis_core::{
    Result, bits,
    budget::{Budget, Buffer},
    simd::Simd,
};

use super::primitives::{read_varint, take, unpack_one};
use crate::formats::parquet::error::Damage;

/// The header of a bit-packed run counts groups of this many values.
const GROUP_VALUES: usize = 8;

/// The format allows no wider dictionary indices.
const MAX_INDEX_BITS: usize = 32;

/// The values that an [`Unpacker`] makes in one step. As `u32`, they fill a block of 64 bytes.
const STEP_VALUES: usize = 16;

/// Four bytes hold a value that starts at any of a byte's eight bits only if it is no wider.
const MAX_SIMD_BITS: usize = 25;

/// The bytes that a step may load: a slot of 16 that starts anywhere in the first 64.
const WINDOW_BYTES: usize = 80;

/// One run of values.
pub enum Run<'a> {
    /// This value, repeated.
    Rle(u32),
    /// Packed values, and all the bytes that follow them, so that wide loads can read on.
    BitPacked(&'a [u8]),
}

/// Takes the run at the start of `data`, and gives its length, of which at most `max_len` count.
#[inline(always)]
pub fn take_run<'a>(
    data: &mut &'a [u8],
    bit_width: usize,
    max_len: usize,
) -> Result<(usize, Run<'a>)> {
    let header = read_varint(data)?;
    let stated = usize::try_from(header >> 1).unwrap_or(usize::MAX);
    if header & 1 == 0 {
        let little_endian = take(data, bit_width.div_ceil(8))?.iter();
        let value = little_endian.rfold(0, |value, &byte| value << 8 | u32::from(byte));
        return Ok((stated.min(max_len), Run::Rle(value)));
    }
    let len = stated.saturating_mul(GROUP_VALUES).min(max_len);
    let rest = *data;
    take(data, (len * bit_width).div_ceil(8))?;
    Ok((len, Run::BitPacked(rest)))
}

/// Visits the runs that make up `count` values, each with its range among those values.
#[inline(always)]
pub fn for_each_run(
    mut data: &[u8],
    bit_width: usize,
    count: usize,
    mut visit: impl FnMut(Range<usize>, Run<'_>),
) -> Result<()> {
    let mut done = 0;
    while done < count {
        let (len, run) = take_run(&mut data, bit_width, count - done)?;
        visit(done..done + len, run);
        done += len;
    }
    Ok(())
}

/// The dictionary indices of a page. Only those of one batch are unpacked at a time, so that they stay
/// in the cache, and a batch that nobody reads costs nothing.
pub struct IndexDecoder {
    data: Bytes,
    bit_width: usize,
    count: usize,
    unpacker: Option<Unpacker>,
    /// Where the last run that was read starts: in `data`, and among the indices.
    run_offset: usize,
    run_start: usize,
    /// The indices that have been unpacked, and their range among all.
    window: Buffer<u32>,
    unpacked: Range<usize>,
}

impl IndexDecoder {
    /// A decoder of `count` indices.
    pub fn new(data: Bytes, bit_width: usize, count: usize, budget: &Budget) -> Result<Self> {
        if bit_width > MAX_INDEX_BITS {
            return Err(Damage::IndexTooWide.error());
        }
        Ok(Self {
            data,
            bit_width,
            count,
            unpacker: Unpacker::new(bit_width),
            run_offset: 0,
            run_start: 0,
            window: Buffer::new(budget),
            unpacked: 0..0,
        })
    }

    /// The place among all indices of the first that is unpacked.
    #[inline(always)]
    pub fn first(&self) -> usize {
        self.unpacked.start
    }

    /// The indices that are unpacked.
    #[inline(always)]
    pub fn indices(&self) -> &[u32] {
        &self.window[..self.unpacked.len()]
    }

    /// The index at one place, which may be anywhere.
    pub fn index_at(&self, place: usize) -> Result<usize> {
        let mut index = 0;
        for_each_run(
            &self.data,
            self.bit_width,
            place + 1,
            |range, run| match run {
                _ if range.end <= place => {}
                Run::Rle(value) => index = value as usize,
                Run::BitPacked(bytes) => {
                    index = unpack_one(bytes, self.bit_width, place - range.start) as usize;
                }
            },
        )?;
        Ok(index)
    }

    /// Unpacks the `wanted` indices, and up to seven before them. **They must not come before those of
    /// the last call.**
    #[inline(always)]
    pub fn unpack<S: Simd>(&mut self, simd: S, wanted: Range<usize>) -> Result<()> {
        self.unpacked = wanted.start..wanted.start;
        self.window
            .grow_to(GROUP_VALUES + wanted.len() + STEP_VALUES, 0)?;
        let mut data = &self.data[self.run_offset..];
        let mut start = self.run_start;
        while self.unpacked.end < wanted.end {
            self.run_offset = self.data.len() - data.len();
            self.run_start = start;
            let (len, run) = take_run(&mut data, self.bit_width, self.count - start)?;
            let end = wanted.end.min(start + len);
            let mut skipped = self.unpacked.end - start;
            start += len;
            if skipped >= len {
                continue;
            }
            match run {
                Run::Rle(value) => {
                    self.window[self.unpacked.len()..end - self.unpacked.start].fill(value)
                }
                Run::BitPacked(bytes) => {
                    // Only a whole group starts at a byte, and only the first run is entered midway.
                    let unaligned = skipped % GROUP_VALUES;
                    skipped -= unaligned;
                    self.unpacked = self.unpacked.start - unaligned..self.unpacked.end - unaligned;
                    let bytes = &bytes[skipped / GROUP_VALUES * self.bit_width..];
                    let count = end - self.unpacked.end;
                    // What is written past the end of this run is overwritten by the next.
                    let out = &mut self.window[self.unpacked.len()..];
                    let done = match &self.unpacker {
                        Some(unpacker) => unpacker.unpack(simd, bytes, count, out),
                        None => 0,
                    };
                    for (place, index) in out[..count].iter_mut().enumerate().skip(done) {
                        *index = unpack_one(bytes, self.bit_width, place) as u32;
                    }
                }
            }
            self.unpacked.end = end;
        }
        Ok(())
    }
}

/// Unpacks 16 values at a time with SIMD.
///
/// A byte shuffle works within slots of 16 bytes, so each four values are loaded into a slot of
/// their own. The shuffle gives each value the four bytes from the one in which it starts, and a
/// shift and a mask do the rest. With a bit width of 5:
///
/// ```text
/// value        0     1     2     3     | 4     5     ...
/// first bit    0     5     10    15    | 20    25
/// slot start   0                       | 2
/// shuffle      0..4  0..4  1..5  1..5  | 0..4  1..5
/// shift        0     5     2     7     | 4     1
/// ```
struct Unpacker {
    bit_width: usize,
    /// The byte from which each slot is loaded.
    slot_starts: [usize; 4],
    /// For each byte of the result, the byte of its slot that it is taken from.
    shuffle: [u8; 64],
    /// The bit of its first byte at which each value starts.
    shifts: [u32; STEP_VALUES],
}

impl Unpacker {
    /// Gives `None` if the values are too wide for this method.
    fn new(bit_width: usize) -> Option<Self> {
        let slot_starts = [0, 4, 8, 12].map(|value| value * bit_width / 8);
        let shuffle = array::from_fn(|byte| {
            let value = byte / 4;
            let slot = byte / 16;
            (value * bit_width / 8 - slot_starts[slot] + byte % 4) as u8
        });
        let shifts = array::from_fn(|value| (value * bit_width % 8) as u32);
        (bit_width <= MAX_SIMD_BITS).then_some(Self {
            bit_width,
            slot_starts,
            shuffle,
            shifts,
        })
    }

    /// Unpacks `count` values, rounded up to whole steps, and gives the number written. That falls
    /// short of `count` near the end of `bytes` or of `out`.
    #[inline(always)]
    fn unpack<S: Simd>(&self, simd: S, bytes: &[u8], count: usize, out: &mut [u32]) -> usize {
        let shuffle = simd.block(&self.shuffle);
        // As locals, these cannot overlap the output, and so stay in vector registers.
        let Self {
            slot_starts,
            shifts,
            ..
        } = *self;
        let mask = bits::low_bits(self.bit_width) as u32;
        let step_bytes = STEP_VALUES / 8 * self.bit_width;
        let (steps, _) = out.as_chunks_mut::<STEP_VALUES>();
        let step_count = count.div_ceil(STEP_VALUES);
        let mut done = 0;
        for (step, values) in steps.iter_mut().take(step_count).enumerate() {
            let Some(window) = bytes
                .get(step_bytes * step..)
                .and_then(<[u8]>::first_chunk::<WINDOW_BYTES>)
            else {
                break;
            };
            let mut slots = [[0; 16]; 4];
            for (slot, &start) in slots.iter_mut().zip(&slot_starts) {
                // Every start is below 64. The remainder shows the compiler that it is in bounds.
                slot.copy_from_slice(&window[start % 64..][..16]);
            }
            let shuffled = simd.block_lookup(simd.block_of(slots), shuffle);
            let words: [u32; STEP_VALUES] = bytemuck::cast(shuffled);
            for lane in 0..STEP_VALUES {
                values[lane] = words[lane].wrapping_shr(shifts[lane]) & mask;
            }
            done += STEP_VALUES;
        }
        done
    }
}

#[cfg(test)]
mod tests {
    use tamis_core::{dispatch, simd::Level};

    use super::*;

    fn scrambled(seed: usize, bit_width: usize) -> u32 {
        ((seed as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32 & bits::low_bits(bit_width)) as u32
    }

    fn write_rle_run(data: &mut Vec<u8>, value: u32, repeats: u8, bit_width: usize) {
        data.push(repeats << 1);
        data.extend(&value.to_le_bytes()[..bit_width.div_ceil(8)]);
    }

    fn write_bit_packed_run(data: &mut Vec<u8>, values: &[u32], bit_width: usize) {
        let groups = values.len() / GROUP_VALUES;
        data.push((groups as u8) << 1 | 1);
        let mut packed = vec![0; groups * bit_width];
        for bit in 0..values.len() * bit_width {
            let value = values[bit / bit_width];
            packed[bit / 8] |= ((value >> (bit % bit_width) & 1) as u8) << (bit % 8);
        }
        data.extend(packed);
    }

    #[test]
    fn indices_of_every_width_unpack_at_every_simd_level() {
        for bit_width in 0..=MAX_INDEX_BITS {
            let mut data = Vec::new();
            let mut expected = Vec::new();
            for groups in [63, 1, 2, 63, 3] {
                let repeated = scrambled(groups, bit_width);
                let packed: Vec<u32> = (0..GROUP_VALUES * groups)
                    .map(|index| scrambled(index + expected.len(), bit_width))
                    .collect();
                write_rle_run(&mut data, repeated, 5, bit_width);
                expected.extend([repeated; 5]);
                write_bit_packed_run(&mut data, &packed, bit_width);
                expected.extend(packed);
            }
            // The page ends inside the last group.
            expected.truncate(expected.len() - 3);
            for level in Level::available() {
                // Each window is unpacked, and then as many indices are passed over.
                for window in [expected.len(), 1, 7, 100] {
                    let budget = &Budget::unlimited();
                    let mut decoder =
                        IndexDecoder::new(data.clone().into(), bit_width, expected.len(), budget)
                            .unwrap();
                    for start in (0..expected.len()).step_by(2 * window) {
                        let end = expected.len().min(start + window);
                        dispatch!(level, |simd| decoder.unpack(simd, start..end)).unwrap();
                        assert!(decoder.first() <= start);
                        let wanted = &expected[decoder.first()..end];
                        assert_eq!(decoder.indices(), wanted, "{bit_width} bits at {level:?}");
                    }
                }
            }
        }
    }
}
