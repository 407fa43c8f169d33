//! The SIMD pass: the separators and line ends that lie outside quotes, 64 bytes at a time.

use tamis_vm::{Result, budget::Buffer, simd::Simd};

use crate::dialect::Rules;

/// The index grows by this many blocks at a time, so that it takes the memory that the data needs and not the most.
const STRIP: usize = 32;

#[derive(Clone, Copy, Debug, Default)]
pub struct Structure {
    /// Positions written, after the first slot.
    pub positions: usize,
    /// LFs and CRs outside quotes.
    pub records: usize,
    pub returns: usize,
    pub quoted_lines: usize,
    pub has_quotes: bool,
}

/// Writes the position of every separator, CR and LF outside quotes. The chunk is `data[..len]` and ends in LF.
///
/// Gives `None` if a quote is out of place, a CR stands alone, or the text holds a NUL or is not UTF-8.
#[inline(always)]
pub fn find<S: Simd>(
    simd: S,
    rules: &Rules,
    data: &[u8],
    len: usize,
    out: &mut Buffer<u32>,
) -> Result<Option<Structure>> {
    let mut found = Structure::default();
    let (mut faults, mut unusual) = (0, 0);
    // What the last byte of the block before was, in bit 0; `inside` is all ones or all zeros.
    let (mut inside, mut after_end, mut after_close, mut after_return) = (0u64, 1, 0, 0);
    let (delimiter, quote, quoting) = (rules.delimiter, rules.quote.unwrap_or_default(), rules.quote.map_or(0, |_| !0));
    let blocks = data[..len.next_multiple_of(64)].as_chunks::<64>().0;
    let mut base = 0;
    for strip in blocks.chunks(STRIP) {
        out.at_least(1 + found.positions + 64 * (strip.len() + 1), 0)?;
        let out = &mut out[1..];
        for bytes in strip {
            let block = simd.block(bytes);
            let (mut feeds, mut returns) = (simd.block_eq(block, b'\n'), simd.block_eq(block, b'\r'));
            let mut ends = simd.block_eq(block, delimiter) | feeds | returns;
            let quotes = simd.block_eq(block, quote) & quoting;
            unusual |= simd.block_unusual(block);
            if found.has_quotes | (quotes != 0) {
                found.has_quotes = true;
                // Set from each opening quote up to the byte before its closing one. A doubled quote closes and opens.
                let quoted = simd.prefix_xor(quotes) ^ inside;
                let (opens, closes) = (quotes & quoted, quotes & !quoted);
                found.quoted_lines += (feeds & quoted).count_ones() as usize;
                (ends, feeds, returns) = (ends & !quoted, feeds & !quoted, returns & !quoted);
                let follows_close = closes << 1 | after_close;
                faults |= opens & !(ends << 1 | after_end | follows_close) | follows_close & !(ends | opens);
                (inside, after_close) = ((quoted as i64 >> 63) as u64, closes >> 63);
            }
            faults |= (returns << 1 | after_return) & !feeds;
            (after_end, after_return) = (ends >> 63, returns >> 63);
            found.records += feeds.count_ones() as usize;
            found.returns += returns.count_ones() as usize;
            if let Some(slots) = out[found.positions..].first_chunk_mut() {
                simd.positions(ends, base, slots);
            }
            found.positions += ends.count_ones() as usize;
            base += 64;
        }
    }
    // If the padding is the delimiter, its positions were written too.
    found.positions -= out[1..=found.positions].iter().rev().take_while(|&&at| at as usize >= len).count();
    Ok((faults | inside == 0 && (unusual == 0 || is_text(&data[..len]))).then_some(found))
}

/// Whether `bytes` are UTF-8 without a NUL.
pub fn is_text(bytes: &[u8]) -> bool {
    memchr::memchr(0, bytes).is_none() && simdutf8::basic::from_utf8(bytes).is_ok()
}
