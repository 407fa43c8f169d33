//! Packs small numbers into bits: the hybrid of runs and bit-packing, which holds levels and
//! dictionary indices.
//!
//! Bits are packed from the lowest up, in groups of eight numbers. At a width of 3, the numbers 0 to
//! 7 are the bytes `88 c6 fa`. **The caller must reserve the room** that the functions here state.

use super::thrift::put_varint;

/// The numbers that are packed together, so that they fill whole bytes.
const GROUP_LEN: usize = 8;

/// A shorter run saves too little to pay for its header, and for that of what follows.
const MIN_RUN_LEN: usize = 2 * GROUP_LEN;

/// Room for the headers, the padding and the overrun at the end of an encoding.
const SLACK_BYTES: usize = 64;

/// The bits that a number needs.
pub fn bit_width(number: u64) -> usize {
    (u64::BITS - number.leading_zeros()) as usize
}

/// Appends whole groups of numbers, each of which has at most `width` bits, and no more than 16.
#[inline]
fn pack<T: Copy + Into<u64>>(groups: &[[T; GROUP_LEN]], width: usize, out: &mut Vec<u8>) {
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
