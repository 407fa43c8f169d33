//! The SIMD pass: the separators and line ends that lie outside quotes, 64 bytes at a time.

use tamis_vm::{Result, bits, budget::Buffer, simd::Simd};

use crate::dialect::Rules;

/// The index grows by this many blocks at a time, so that it takes the memory that the data needs and not the most.
const STRIP: usize = 64;

#[derive(Clone, Copy, Debug, Default)]
pub struct Structure {
    /// Positions written, after the first slot.
    pub positions: usize,
    /// LFs and CRs outside quotes.
    pub records: usize,
    pub returns: usize,
    pub quoted_lines: usize,
    pub has_quotes: bool,
    /// Whether a field may be empty, and whether one may start or end with a space or a tab.
    pub has_empties: bool,
    pub has_padding: bool,
}

/// What the loops need of the rules, by value so that it stays in registers.
#[derive(Clone, Copy)]
struct Marks {
    delimiter: u8,
    quote: Option<u8>,
    watches_padding: bool,
}

/// What is carried from one block to the next. A mask says in bit 0 what the last byte was.
#[derive(Clone, Copy, Default)]
struct Carry {
    found: Structure,
    faults: u64,
    empties: u64,
    padding: u64,
    /// All ones or all zeros.
    inside: u64,
    after_end: u64,
    after_close: u64,
    after_return: u64,
    after_space: u64,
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
    let (mut carry, mut unusual_since) = (Carry { after_end: 1, ..Carry::default() }, None);
    let marks = Marks { delimiter: rules.delimiter, quote: rules.quote, watches_padding: rules.watches_padding };
    let (blocks, mut quotes, mut returns) = (data[..len.next_multiple_of(64)].as_chunks::<64>().0, false, false);
    for (first, strip) in (0..).step_by(STRIP).zip(blocks.chunks(STRIP)) {
        out.at_least(1 + carry.found.positions + 64 * (strip.len() + 1), 0)?;
        let (out, base) = (&mut out[1..], 64 * first as u32);
        // A loop that knows no quotes, or no CRs, is used until a strip has some.
        let mut unusual = 0;
        loop {
            let (after, is_odd) = match (quotes, returns) {
                (false, false) => scan::<S, false, false>(simd, marks, strip, base, out, carry),
                (true, false) => scan::<S, true, false>(simd, marks, strip, base, out, carry),
                (false, true) => scan::<S, false, true>(simd, marks, strip, base, out, carry),
                (true, true) => scan::<S, true, true>(simd, marks, strip, base, out, carry),
            };
            let before = (quotes, returns);
            if is_odd {
                let has = |byte: u8| memchr::memchr(byte, strip.as_flattened()).is_some();
                (quotes, returns) = (quotes || marks.quote.is_some_and(has), returns || has(b'\r'));
                for (index, bytes) in strip.iter().enumerate() {
                    unusual |= u64::from(simd.block_unusual(simd.block(bytes)) != 0) << index;
                }
            }
            if before == (quotes, returns) {
                carry = after;
                break;
            }
        }
        // A character never crosses into a block of ASCII, so each stretch of other blocks is checked alone.
        for edge in
            bits::ones(unusual ^ (unusual << 1 | u64::from(unusual_since.is_some()))).map(|block| 64 * (first + block))
        {
            match unusual_since.take() {
                Some(start) => carry.faults |= u64::from(!is_text(&data[start..edge.min(len)])),
                None => unusual_since = Some(edge),
            }
        }
    }
    carry.found.has_quotes = quotes;
    let found = Structure {
        has_empties: carry.empties != 0,
        has_padding: carry.padding != 0 || !rules.watches_padding,
        ..carry.found
    };
    Ok((carry.faults | carry.inside == 0 && unusual_since.is_none_or(|start| is_text(&data[start..len])))
        .then_some(found))
}

/// Gives the carry after a strip, and whether the strip holds a NUL, a byte beyond ASCII, or a quote or a CR that this
/// loop does not know.
#[inline(always)]
fn scan<S: Simd, const QUOTES: bool, const RETURNS: bool>(
    simd: S,
    marks: Marks,
    strip: &[[u8; 64]],
    base: u32,
    out: &mut [u32],
    mut own: Carry,
) -> (Carry, bool) {
    let (quote, cr) = (simd.block(&[marks.quote.unwrap_or(0); 64]), simd.block(&[b'\r'; 64]));
    // As signed bytes, this stays above 0 only for what the loop knows.
    let mut least = simd.block(&[1; 64]);
    let (room, mut rest) = (out.len(), &mut out[own.found.positions..]);
    for (base, bytes) in (base..).step_by(64).zip(strip) {
        let block = simd.block(bytes);
        let (mut feeds, mut returns) =
            (simd.block_eq(block, b'\n'), if RETURNS { simd.block_same(block, cr) } else { 0 });
        let mut ends = simd.block_eq(block, marks.delimiter) | feeds | returns;
        least = simd.block_min(least, if RETURNS { block } else { simd.block_min(block, simd.block_xor(block, cr)) });
        if QUOTES {
            // Set from each opening quote up to the byte before its closing one. A doubled quote closes and opens.
            let quotes = simd.block_same(block, quote);
            let quoted = simd.prefix_xor(quotes) ^ own.inside;
            let (opens, closes) = (quotes & quoted, quotes & !quoted);
            own.found.quoted_lines += (feeds & quoted).count_ones() as usize;
            (ends, feeds, returns) = (ends & !quoted, feeds & !quoted, returns & !quoted);
            let follows_close = closes << 1 | own.after_close;
            own.faults |= opens & !(ends << 1 | own.after_end | follows_close) | follows_close & !(ends | opens);
            (own.inside, own.after_close) = ((quoted as i64 >> 63) as u64, closes >> 63);
        } else {
            least = simd.block_min(least, simd.block_xor(block, quote));
        }
        let (starts, follows_return) =
            (ends << 1 | own.after_end, if RETURNS { returns << 1 | own.after_return } else { 0 });
        if RETURNS {
            own.faults |= follows_return & !feeds;
            own.found.returns += returns.count_ones() as usize;
            own.after_return = returns >> 63;
        }
        own.empties |= starts & ends & !follows_return;
        if marks.watches_padding {
            let spaces = (simd.block_eq(block, b' ') | simd.block_eq(block, b'\t')) & !ends;
            own.padding |= starts & spaces | (spaces << 1 | own.after_space) & ends;
            own.after_space = spaces >> 63;
        }
        own.after_end = ends >> 63;
        if let Some(slots) = rest.first_chunk_mut() {
            simd.positions(ends, base, slots);
            rest = &mut rest[ends.count_ones() as usize..];
        }
        own.found.records += feeds.count_ones() as usize;
    }
    own.found.positions = room - rest.len();
    (own, simd.block_unusual(least) != 0)
}

/// Whether `bytes` are UTF-8 without a NUL.
pub fn is_text(bytes: &[u8]) -> bool {
    bytes.iter().fold(1, |least, &byte| byte.min(least)) > 0 && simdutf8::basic::from_utf8(bytes).is_ok()
}
