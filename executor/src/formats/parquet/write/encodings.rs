//! Packs small numbers into bits: the hybrid of runs and bit-packing, which holds levels and
//! dictionary indices, and `DELTA_BINARY_PACKED`.
//!
//! Bits are packed from the lowest up, in groups of eight numbers. At a width of 3, the numbers 0 to
//! 7 are the bytes `88 c6 fa`. **The caller must reserve the room** that the functions here state.

use super::thrift::{put_varint, put_zigzag};

/// The numbers that are packed together, so that they fill whole bytes.
const GROUP_LEN: usize = 8;

/// A shorter run saves too little to pay for its header, and for that of what follows.
const MIN_RUN_LEN: usize = 2 * GROUP_LEN;

/// The differences that share a minimum, and those among them that share a width.
const BLOCK_LEN: usize = 256;
const MINIBLOCK_LEN: usize = 64;
const MINIBLOCKS: usize = BLOCK_LEN / MINIBLOCK_LEN;

/// The blocks from which the size of the delta encoding is estimated.
const SAMPLED_BLOCKS: usize = 8;

/// Room for the headers, the padding and the overrun at the end of an encoding.
const SLACK_BYTES: usize = 64;

/// The bits that a number needs.
pub fn bit_width(number: u64) -> usize {
    (u64::BITS - number.leading_zeros()) as usize
}

/// Appends whole groups of numbers, each of which has at most `width` bits.
#[inline]
fn pack<T: Copy + Into<u64>>(groups: &[[T; GROUP_LEN]], width: usize, out: &mut Vec<u8>) {
    const MAX_NARROW_WIDTH: usize = u128::BITS as usize / GROUP_LEN;
    if width <= MAX_NARROW_WIDTH {
        let join = |half: &[T]| {
            half.iter()
                .rfold(0, |word: u64, &number| word << width | number.into())
        };
        for group in groups {
            let (low, high) = group.split_at(GROUP_LEN / 2);
            let bits = u128::from(join(low)) | u128::from(join(high)) << (low.len() * width);
            // A copy of a fixed size needs no call.
            let len = out.len() + width;
            out.extend_from_slice(&bits.to_le_bytes());
            out.truncate(len);
        }
        return;
    }
    let mut bits = 0u128;
    let mut filled = 0;
    for &number in groups.as_flattened() {
        bits |= u128::from(number.into()) << filled;
        filled += width;
        if filled >= 64 {
            out.extend_from_slice(&(bits as u64).to_le_bytes());
            bits >>= 64;
            filled -= 64;
        }
    }
    out.extend_from_slice(&bits.to_le_bytes()[..filled / 8]);
}

/// The room that [`put_hybrid`] needs.
pub fn max_hybrid_bytes(len: usize, width: usize) -> usize {
    (len / GROUP_LEN) * (width + 2) + SLACK_BYTES
}

/// Appends numbers of up to 16 bits in the hybrid encoding.
pub fn put_hybrid<T>(numbers: &[T], width: usize, out: &mut Vec<u8>)
where
    T: Copy + Default + Eq + Into<u64>,
{
    let mut unwritten = 0;
    let mut at = 0;
    while let Some(window) = numbers[at..].first_chunk::<MIN_RUN_LEN>() {
        let number = window[0];
        if !is_run(window, number) {
            at += MIN_RUN_LEN;
            continue;
        }
        let (windows, _) = numbers[at..].as_chunks();
        let mut len = MIN_RUN_LEN
            * windows
                .iter()
                .take_while(|window| is_run(window, number))
                .count();
        len += numbers[at + len..]
            .iter()
            .take_while(|&&next| next == number)
            .count();
        put_packed(&numbers[unwritten..at], width, out);
        put_varint(out, (len as u64) << 1);
        out.extend_from_slice(&number.into().to_le_bytes()[..width.div_ceil(8)]);
        at += len;
        unwritten = at;
    }
    put_packed(&numbers[unwritten..], width, out);
}

/// It has no early exit, so that it becomes one comparison of vectors.
#[inline(always)]
fn is_run<T: Copy + Eq>(window: &[T; MIN_RUN_LEN], number: T) -> bool {
    window
        .iter()
        .fold(true, |is_run, &next| is_run & (next == number))
}

/// Appends a bit-packed run. Its last group is padded, so only the last run may have a partial one.
fn put_packed<T: Copy + Default + Into<u64>>(numbers: &[T], width: usize, out: &mut Vec<u8>) {
    if numbers.is_empty() {
        return;
    }
    put_varint(out, (numbers.len().div_ceil(GROUP_LEN) as u64) << 1 | 1);
    let (groups, rest) = numbers.as_chunks();
    pack(groups, width, out);
    if !rest.is_empty() {
        let mut last = [T::default(); GROUP_LEN];
        last[..rest.len()].copy_from_slice(rest);
        pack(&[last], width, out);
    }
}

/// The room that [`put_delta`] needs.
pub fn max_delta_bytes(len: usize) -> usize {
    (len + MINIBLOCK_LEN) * (size_of::<i64>() + 1) + SLACK_BYTES
}

/// Appends integers as the differences between neighbours. No difference of two differences may
/// overflow their physical type.
#[inline(always)]
pub fn put_delta(integers: &[i64], out: &mut Vec<u8>) {
    put_varint(out, BLOCK_LEN as u64);
    put_varint(out, MINIBLOCKS as u64);
    put_varint(out, integers.len() as u64);
    put_zigzag(out, integers.first().copied().unwrap_or(0));
    for start in (1..integers.len()).step_by(BLOCK_LEN) {
        let block = DeltaBlock::new(&integers[start - 1..]);
        put_zigzag(out, block.min);
        out.extend(block.widths.map(|width| width as u8));
        for (miniblock, width) in block.excesses.chunks(MINIBLOCK_LEN).zip(block.widths) {
            pack(miniblock.as_chunks().0, width, out);
        }
    }
}

/// About how many bytes [`put_delta`] would append.
pub fn estimate_delta_bytes(integers: &[i64]) -> usize {
    /// The widths of a block, and a minimum of the usual length.
    const BLOCK_HEADER_BYTES: usize = MINIBLOCKS + 2;
    let step = (integers.len() / SAMPLED_BLOCKS).max(BLOCK_LEN);
    let mut sampled = 0;
    let mut bytes = 0;
    for start in (0..integers.len()).step_by(step) {
        let widths = DeltaBlock::new(&integers[start..]).widths;
        bytes += BLOCK_HEADER_BYTES + widths.iter().sum::<usize>() * MINIBLOCK_LEN / 8;
        sampled += BLOCK_LEN.min(integers.len() - start);
    }
    bytes * integers.len() / sampled.max(1)
}

/// The first differences of some integers.
struct DeltaBlock {
    min: i64,
    /// How far each exceeds the minimum. Those after the last are zero.
    excesses: [u64; BLOCK_LEN],
    widths: [usize; MINIBLOCKS],
}

impl DeltaBlock {
    #[inline(always)]
    fn new(integers: &[i64]) -> Self {
        let integers = &integers[..integers.len().min(BLOCK_LEN + 1)];
        let deltas = integers
            .windows(2)
            .map(|pair| pair[1].wrapping_sub(pair[0]));
        let min = deltas.clone().min().unwrap_or(0);
        let mut excesses = [0; BLOCK_LEN];
        for (excess, delta) in excesses.iter_mut().zip(deltas) {
            *excess = delta.wrapping_sub(min) as u64;
        }
        let (miniblocks, _) = excesses.as_chunks::<MINIBLOCK_LEN>();
        let widths = std::array::from_fn(|at| {
            bit_width(miniblocks[at].iter().fold(0, |all, excess| all | excess))
        });
        Self {
            min,
            excesses,
            widths,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hybrid_packs_bits_and_counts_runs() {
        let mut out = Vec::new();
        put_hybrid(&[0u8, 1, 2, 3, 4, 5, 6, 7], 3, &mut out);
        assert_eq!(out, [3, 0x88, 0xc6, 0xfa]);
        out.clear();
        put_hybrid(&[300u16; 40], 9, &mut out);
        assert_eq!(out, [80, 0x2c, 1]);
    }
}
