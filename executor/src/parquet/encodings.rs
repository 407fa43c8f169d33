//! Parquet's encodings. Every count that a page gives is checked against the bytes and the rows that it has.

use tamis_vm::{
    Result, bits,
    budget::{Budget, Buffer},
};

use super::damaged;

#[cold]
pub fn cut_short() -> tamis_vm::Error {
    damaged("a page ends before its values do")
}

#[inline]
pub fn take<'a>(data: &mut &'a [u8], len: usize) -> Result<&'a [u8]> {
    data.split_off(..len).ok_or_else(cut_short)
}

/// Bytes that come after their length.
#[inline]
pub fn take_sized<'a>(data: &mut &'a [u8]) -> Result<&'a [u8]> {
    let len = bytemuck::pod_read_unaligned::<u32>(take(data, 4)?).to_le();
    take(data, len as usize)
}

#[inline]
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
        || rest.iter().rfold(0, |word, &byte| word << 8 | u128::from(byte)),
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
        let own = done..done + if header & 1 == 0 { length } else { length.saturating_mul(8) }.min(count - done);
        done = own.end;
        let bytes = take(&mut data, if header & 1 == 0 { width.div_ceil(8) } else { (own.len() * width).div_ceil(8) })?;
        visit(own, if header & 1 == 0 { Run::Same(packed(bytes, 32, 0) as u32) } else { Run::Packed(rest) });
    }
    Ok(())
}

/// Fills `out` from the hybrid encoding.
pub fn hybrid(data: &[u8], width: usize, out: &mut [u32]) -> Result<()> {
    macro_rules! by_width {
        ($($width:literal)*) => {
            match width {
                $($width => hybrid_of::<$width>(data, out),)*
                _ => Err(damaged("a page has codes of more than 32 bits")),
            }
        };
    }
    by_width!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32)
}

/// With the width known, eight values are eight loads at fixed offsets.
fn hybrid_of<const WIDTH: usize>(data: &[u8], out: &mut [u32]) -> Result<()> {
    runs(data, WIDTH, out.len(), |range, run| match run {
        Run::Same(value) => out[range].fill(value),
        Run::Packed(bytes) => {
            let (out, mut done) = (&mut out[range], 0);
            for (eight, at) in out.as_chunks_mut::<8>().0.iter_mut().zip((0..).map(|group| group * WIDTH)) {
                let Some(window) = bytes.get(at..at + WIDTH + 8) else { break };
                let word =
                    |index: usize| bytemuck::pod_read_unaligned::<u64>(&window[index * WIDTH / 8..][..8]).to_le();
                *eight =
                    std::array::from_fn(|index| (word(index) >> (index * WIDTH % 8) & bits::low_bits(WIDTH)) as u32);
                done += 8;
            }
            out.iter_mut()
                .enumerate()
                .skip(done)
                .for_each(|(index, value)| *value = packed(bytes, WIDTH, index) as u32);
        }
    })
}

/// A bitmap of the levels that equal `most`, from the hybrid encoding.
pub fn levels(data: &[u8], most: u32, count: usize, budget: &Budget) -> Result<Buffer<u64>> {
    let (mut words, width) = (Buffer::filled(budget, bits::words_for(count) + 1, 0)?, most.ilog2() as usize + 1);
    runs(data, width, count, |range, run| {
        for first in range.clone().step_by(64) {
            let (len, done) = ((range.end - first).min(64), first - range.start);
            let word = bits::low_bits(len)
                & match run {
                    Run::Same(level) => {
                        if level == most {
                            !0
                        } else {
                            0
                        }
                    }
                    Run::Packed(bytes) if width == 1 => packed(bytes, 64, done / 64),
                    Run::Packed(bytes) => {
                        bits::retain(bits::low_bits(len), |bit| packed(bytes, width, done + bit) == u64::from(most))
                    }
                };
            or_bits(&mut words, first, word);
        }
    })?;
    Ok(words)
}

/// The same from the deprecated packing, which puts the highest bit first.
pub fn old_levels(data: &mut &[u8], most: u32, count: usize, budget: &Budget) -> Result<Buffer<u64>> {
    let width = most.ilog2() as usize + 1;
    let (bytes, mut words) =
        (take(data, (count * width).div_ceil(8))?, Buffer::filled(budget, bits::words_for(count) + 1, 0)?);
    let level = |row: usize| {
        (row * width..(row + 1) * width)
            .fold(0, |level, bit| level << 1 | u32::from(bytes[bit / 8] >> (7 - bit % 8) & 1))
    };
    (0..count).for_each(|row| bits::set(&mut words, row, level(row) == most));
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
    let (block, parts, total, mut value) = (varint(data)?, varint(data)?, varint(data)?, zigzag(data)?);
    let part =
        block.checked_div(parts).filter(|part| *part > 0 && part % 8 == 0 && block <= 1 << 30 && total == count as u64);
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
            *data = rest.get(if wanted > 0 { part / 8 * width } else { 0 }..).unwrap_or_default();
            out.extend((0..wanted).map(|index| {
                value = value.wrapping_add(least).wrapping_add(packed(rest, width, index) as i64);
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
    let prefixes = if has_prefixes { deltas(&mut data, count, budget)? } else { Buffer::new(budget) };
    let (lengths, mut plain, mut last) = (deltas(&mut data, count, budget)?, Buffer::new(budget), 0..0);
    for (index, &length) in lengths.iter().enumerate() {
        let (shared, own) =
            (prefixes.get(index).map_or(0, |&prefix| prefix as u32 as usize), take(&mut data, length as u32 as usize)?);
        if shared > last.len() || width.is_some_and(|width| width != shared + own.len()) {
            return Err(damaged("a page of differences contradicts itself"));
        }
        let out = plain.room(4 + shared + own.len())?;
        out.extend(width.is_none().then(|| ((shared + own.len()) as u32).to_le_bytes()).iter().flatten());
        out.extend_from_within(last.start..last.start + shared);
        out.extend_from_slice(own);
        last = out.len() - shared - own.len()..out.len();
    }
    Ok(plain)
}

/// `BYTE_STREAM_SPLIT` as `PLAIN`.
pub fn joined_streams(data: &[u8], width: usize, count: usize, budget: &Budget) -> Result<Buffer<u8>> {
    if Some(data.len()) != width.checked_mul(count) {
        return Err(cut_short());
    }
    let mut plain = Buffer::filled(budget, data.len(), 0)?;
    for (place, stream) in data.chunks(count.max(1)).enumerate() {
        plain[place..].iter_mut().step_by(width).zip(stream).for_each(|(out, &byte)| *out = byte);
    }
    Ok(plain)
}
