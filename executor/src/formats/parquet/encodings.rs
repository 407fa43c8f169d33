//! Parquet's encodings. Every count that a page gives is checked against the bytes and the rows
//! that it has.

use tamis_core::{
    Result, bits,
    bits::Bits,
    budget::{Budget, Buffer},
    simd::Simd,
};
use tamis_vm::kernel::all_or_none;

use super::damaged;

#[cold]
pub fn cut_short() -> tamis_core::Error {
    damaged("a page ends before its values do")
}

#[inline(always)]
pub fn take<'a>(data: &mut &'a [u8], len: usize) -> Result<&'a [u8]> {
    data.split_off(..len).ok_or_else(cut_short)
}

/// Bytes that come after their length.
#[inline]
pub fn take_sized<'a>(data: &mut &'a [u8]) -> Result<&'a [u8]> {
    let len = bytemuck::pod_read_unaligned::<u32>(take(data, 4)?).to_le();
    take(data, len as usize)
}

#[inline(always)]
pub fn varint(data: &mut &[u8]) -> Result<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = take(data, 1)?[0];
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    Err(damaged("a number in a page is too long"))
}

fn zigzag(data: &mut &[u8]) -> Result<i64> {
    varint(data).map(|value| (value >> 1) as i64 ^ -((value & 1) as i64))
}

/// The value at `index` among values of `width` bits, up to 64. Bits past the end are zero.
#[inline]
fn packed(data: &[u8], width: usize, index: usize) -> u64 {
    let rest = data.get(index * width / 8..).unwrap_or_default();
    let word = rest.first_chunk().map_or_else(
        || {
            rest.iter()
                .rfold(0, |word, &byte| word << 8 | u128::from(byte))
        },
        |bytes| u128::from_le_bytes(*bytes),
    );
    (word >> (index * width % 8)) as u64 & bits::low_bits(width)
}

/// One run of the hybrid of run lengths and bit packing.
enum Run<'a> {
    Same(u32),
    /// The values, and whatever follows them.
    Packed(&'a [u8]),
}

/// Visits the runs that make `count` values, each with its range among them.
#[inline(always)]
fn runs(
    mut data: &[u8],
    width: usize,
    count: usize,
    mut visit: impl FnMut(std::ops::Range<usize>, Run<'_>),
) -> Result<()> {
    let mut done = 0;
    while done < count {
        let header = varint(&mut data)?;
        let (length, rest) = (usize::try_from(header >> 1).unwrap_or(usize::MAX), data);
        let own = done..done
            + if header & 1 == 0 {
                length
            } else {
                length.saturating_mul(8)
            }
            .min(count - done);
        done = own.end;
        let bytes = take(
            &mut data,
            if header & 1 == 0 {
                width.div_ceil(8)
            } else {
                (own.len() * width).div_ceil(8)
            },
        )?;
        visit(
            own,
            if header & 1 == 0 {
                Run::Same(
                    bytes
                        .iter()
                        .rfold(0, |value, &byte| value << 8 | u32::from(byte)),
                )
            } else {
                Run::Packed(rest)
            },
        );
    }
    Ok(())
}

/// Fills `out` from the hybrid encoding.
#[inline(always)]
pub fn hybrid<S: Simd>(simd: S, data: &[u8], width: usize, out: &mut [u32]) -> Result<()> {
    if width > 32 {
        return Err(damaged("a page has codes of more than 32 bits"));
    }
    let unpacker = Unpacker::new(width);
    runs(
        data,
        width,
        out.len(),
        #[inline(always)]
        |range, run| match run {
            Run::Same(value) => out[range].fill(value),
            Run::Packed(bytes) => {
                // What is written past the end of this run is overwritten by the next.
                let out = &mut out[range.start..];
                let done = unpacker.as_ref().map_or(
                    0,
                    #[inline(always)]
                    |own| own.unpack(simd, bytes, range.len(), out),
                );
                (done..range.len())
                    .for_each(|index| out[index] = packed(bytes, width, index) as u32);
            }
        },
    )
}

/// Unpacks 16 values at a time. Each four are loaded as one slot, in which a shuffle gives each its
/// four bytes.
struct Unpacker {
    width: usize,
    starts: [usize; 4],
    places: [u8; 64],
    shifts: [u32; 16],
}

impl Unpacker {
    /// Four bytes hold a value that starts at any bit only if it has at most 25.
    fn new(width: usize) -> Option<Self> {
        let starts = [0, 4, 8, 12].map(|value| value * width / 8);
        let places =
            std::array::from_fn(|at| (at / 4 * width / 8 - starts[at / 16] + at % 4) as u8);
        let shifts = std::array::from_fn(|value| (value * width % 8) as u32);
        (width <= 25).then_some(Self {
            width,
            starts,
            places,
            shifts,
        })
    }

    /// Gives the number of values written, which is short of `count` near the end of `bytes` or of
    /// `out`.
    #[inline(always)]
    fn unpack<S: Simd>(&self, simd: S, bytes: &[u8], count: usize, out: &mut [u32]) -> usize {
        let (places, mask, mut done) = (
            simd.block(&self.places),
            bits::low_bits(self.width) as u32,
            0,
        );
        for (group, sixteen) in out
            .as_chunks_mut::<16>()
            .0
            .iter_mut()
            .take(count.div_ceil(16))
            .enumerate()
        {
            let Some(window) = bytes
                .get(2 * self.width * group..)
                .and_then(<[u8]>::first_chunk::<80>)
            else {
                break;
            };
            let mut slots = [[0; 16]; 4];
            slots
                .iter_mut()
                .zip(self.starts)
                .for_each(|(slot, at)| slot.copy_from_slice(&window[at % 64..][..16]));
            let words: [u32; 16] = bytemuck::cast(simd.block_lookup(simd.block_of(slots), places));
            for value in 0..16 {
                sixteen[value] = words[value].wrapping_shr(self.shifts[value]) & mask;
            }
            done += 16;
        }
        done
    }
}

/// A bitmap of the levels that equal `most`, from the hybrid encoding.
#[inline(always)]
pub fn levels(data: &[u8], most: u32, count: usize, budget: &Budget) -> Result<Buffer<u64>> {
    let (mut buffer, width) = (
        Buffer::filled(budget, bits::words_for(count) + 1, 0)?,
        most.ilog2() as usize + 1,
    );
    let (words, mut highest) = (&mut buffer[..], 0);
    runs(
        data,
        width,
        count,
        #[inline(always)]
        |range, run| {
            let mut is_most = |level: u32| {
                highest = level.max(highest);
                level == most
            };
            let mut first = range.start;
            while first < range.end {
                let (rows, done) = (bits::low_bits(range.end - first), first - range.start);
                let word = match run {
                    Run::Same(level) => all_or_none(is_most(level)),
                    Run::Packed(bytes) if width == 1 => Bits::new(bytes, 0).word(done / 64),
                    Run::Packed(bytes) => {
                        bits::retain(rows, |bit| is_most(packed(bytes, width, done + bit) as u32))
                    }
                };
                or_bits(words, first, word & rows);
                first += 64;
            }
        },
    )?;
    if highest > most {
        Err(beyond_most())
    } else {
        Ok(buffer)
    }
}

#[cold]
fn beyond_most() -> tamis_core::Error {
    damaged("a page has a level or a Bool that is out of range")
}

/// The same from the deprecated packing, which puts the highest bit first.
pub fn old_levels(
    data: &mut &[u8],
    most: u32,
    count: usize,
    budget: &Budget,
) -> Result<Buffer<u64>> {
    let width = most.ilog2() as usize + 1;
    let (bytes, mut words) = (
        take(data, (count * width).div_ceil(8))?,
        Buffer::filled(budget, bits::words_for(count) + 1, 0)?,
    );
    let level = |row: usize| {
        (row * width..(row + 1) * width).fold(0, |level, bit| {
            level << 1 | u32::from(bytes[bit / 8] >> (7 - bit % 8) & 1)
        })
    };
    for (row, level) in (0..count).map(level).enumerate() {
        if level > most {
            return Err(beyond_most());
        }
        bits::set(&mut words, row, level == most);
    }
    Ok(words)
}

/// Sets the bits of `word`, from bit `first` on, as far as `words` goes.
#[inline(always)]
pub fn or_bits(words: &mut [u64], first: usize, word: u64) {
    words[first / 64] |= word << (first % 64);
    if let Some(next) = words.get_mut(first / 64 + 1) {
        *next |= word >> 1 >> (63 - first % 64);
    }
}

/// `count` integers from `DELTA_BINARY_PACKED`. Their sums wrap, as the encoding means them to.
pub fn deltas(data: &mut &[u8], count: usize, budget: &Budget) -> Result<Buffer<i64>> {
    let (block, parts, total, mut value) =
        (varint(data)?, varint(data)?, varint(data)?, zigzag(data)?);
    let part = block
        .checked_div(parts)
        .filter(|part| *part > 0 && part % 8 == 0 && block <= 1 << 30 && total == count as u64);
    let (part, mut values) = (
        part.ok_or_else(|| damaged("a page of differences contradicts itself"))? as usize,
        Buffer::with_capacity(budget, count)?,
    );
    let out = values.room(count)?;
    out.extend((count > 0).then_some(value));
    while out.len() < count {
        let (least, widths) = (zigzag(data)?, take(data, parts as usize)?);
        for width in widths.iter().map(|&width| usize::from(width)) {
            let (wanted, rest) = ((count - out.len()).min(part), *data);
            if wanted > 0 && (width > 64 || rest.len() < (wanted * width).div_ceil(8)) {
                return Err(cut_short());
            }
            *data = rest
                .get(if wanted > 0 { part / 8 * width } else { 0 }..)
                .unwrap_or_default();
            out.extend((0..wanted).map(|index| {
                value = value
                    .wrapping_add(least)
                    .wrapping_add(packed(rest, width, index) as i64);
                value
            }));
        }
    }
    Ok(values)
}

/// `DELTA_LENGTH_BYTE_ARRAY`, or with `has_prefixes` `DELTA_BYTE_ARRAY`, as `PLAIN`. Values of a fixed `width` have no
/// length before them there.
pub fn delta_bytes(
    mut data: &[u8],
    has_prefixes: bool,
    width: Option<usize>,
    count: usize,
    budget: &Budget,
) -> Result<Buffer<u8>> {
    let prefixes = if has_prefixes {
        deltas(&mut data, count, budget)?
    } else {
        Buffer::new(budget)
    };
    let (lengths, mut plain, mut last) =
        (deltas(&mut data, count, budget)?, Buffer::new(budget), 0..0);
    for (index, &length) in lengths.iter().enumerate() {
        let (shared, own) = (
            prefixes
                .get(index)
                .map_or(0, |&prefix| prefix as u32 as usize),
            take(&mut data, length as u32 as usize)?,
        );
        if shared > last.len() || width.is_some_and(|width| width != shared + own.len()) {
            return Err(damaged("a page of differences contradicts itself"));
        }
        let out = plain.room(4 + shared + own.len())?;
        out.extend(
            width
                .is_none()
                .then(|| ((shared + own.len()) as u32).to_le_bytes())
                .iter()
                .flatten(),
        );
        out.extend_from_within(last.start..last.start + shared);
        out.extend_from_slice(own);
        last = out.len() - shared - own.len()..out.len();
    }
    Ok(plain)
}

/// `BYTE_STREAM_SPLIT` as `PLAIN`.
pub fn joined_streams(
    data: &[u8],
    width: usize,
    count: usize,
    budget: &Budget,
) -> Result<Buffer<u8>> {
    if Some(data.len()) != width.checked_mul(count) {
        return Err(cut_short());
    }
    let mut plain = Buffer::filled(budget, data.len(), 0)?;
    for (place, stream) in data.chunks(count.max(1)).enumerate() {
        plain[place..]
            .iter_mut()
            .step_by(width)
            .zip(stream)
            .for_each(|(out, &byte)| *out = byte);
    }
    Ok(plain)
}

#[cfg(test)]
mod tests {
    use tamis_core::{dispatch, simd::Level};

    use super::*;

    #[test]
    fn a_level_above_the_most_is_damage_and_not_a_gap() {
        let budget = &Budget::unlimited();
        // Three of one level; then 2, 1 and the last level in two bits each, lowest bit first and
        // highest first.
        for (level, wanted) in [
            (2, Some([0b111, 0b101, 0b101])),
            (0, Some([0, 0b001, 0b001])),
            (3, None),
        ] {
            let found = [
                levels(&[3 << 1, level], 2, 3, budget),
                levels(&[1 << 1 | 1, level << 4 | 0b01_10, 0], 2, 3, budget),
                old_levels(&mut &[0b10_01 << 4 | level << 2][..], 2, 3, budget),
            ];
            assert_eq!(
                found.map(|words| words.ok().map(|words| words[0])),
                [0, 1, 2].map(|at| Some(wanted?[at]))
            );
        }
        assert_eq!(
            levels(&[3 << 1, 0xff], 1, 3, budget).unwrap_err().code(),
            "damaged"
        );
    }

    #[test]
    fn codes_of_every_width_unpack_at_every_level() {
        for (level, width) in Level::available()
            .into_iter()
            .flat_map(|level| (0..=32).map(move |width| (level, width)))
        {
            let code = |seed: usize| {
                (seed as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32 & bits::low_bits(width)
            };
            let (mut data, mut wanted) = (Vec::new(), Vec::new());
            for groups in [63, 1, 2, 63, 3] {
                let packed: Vec<u64> = (0..8 * groups).map(|at| code(at + wanted.len())).collect();
                let bit = |at: usize| (packed[at / width] >> (at % width) & 1) as u8;
                data.extend(
                    [2 * 5]
                        .iter()
                        .chain(&code(groups).to_le_bytes()[..width.div_ceil(8)]),
                );
                data.push(2 * groups as u8 + 1);
                data.extend(
                    (0..groups * width)
                        .map(|byte| (0..8).map(|at| bit(8 * byte + at) << at).sum::<u8>()),
                );
                wanted.extend(
                    [code(groups); 5]
                        .iter()
                        .chain(&packed)
                        .map(|&code| code as u32),
                );
            }
            let mut found = vec![0; wanted.len() - 3];
            dispatch!(level, |simd| hybrid(simd, &data, width, &mut found)).unwrap();
            assert_eq!(found, wanted[..found.len()], "{width} bits at {level:?}");
        }
    }
}
