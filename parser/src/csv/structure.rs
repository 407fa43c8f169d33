//! The SIMD pass: the separators and line ends that lie outside quotes.
//!
//! A strip of text first becomes masks, with one bit for each byte. Each rule is then a short loop
//! over those masks, which the compiler turns into vector instructions, and which is left out until
//! the text calls for it.

use tamis_core::{
    Result, bits,
    budget::Buffer,
    dispatch,
    simd::{Level, Simd},
};

use crate::dialect::Rules;

/// The blocks of 64 bytes in a strip. Its text and its masks stay in the first level of cache.
const STRIP: usize = 64;

#[derive(Clone, Copy, Debug, Default)]
pub struct Structure {
    /// Delimiters, CRs and LFs outside quotes.
    pub ends: usize,
    /// LFs and CRs outside quotes.
    pub records: usize,
    pub returns: usize,
    /// All LFs.
    pub lines: usize,
    /// Whether a record may start with the end of a field or with a space.
    pub may_have_blank_lines: bool,
    pub may_have: MayHave,
}

/// What may be in some field of a chunk. Each that is ruled out saves a look at every field.
#[derive(Clone, Copy, Debug, Default)]
pub struct MayHave {
    pub quotes: bool,
    /// Quotes that neither open nor close a field, and are not doubled inside one.
    pub stray_quotes: bool,
    /// Text that has to be unescaped.
    pub escapes: bool,
    pub empties: bool,
    /// Outer spaces.
    pub padding: bool,
}

impl MayHave {
    pub const ANY: Self = Self {
        quotes: true,
        stray_quotes: true,
        escapes: true,
        empties: true,
        padding: true,
    };
}

/// Some bytes of a strip, after the last word of the strip before.
#[derive(Clone, Copy)]
struct Mask([u64; 1 + STRIP]);

impl Mask {
    const NONE: Self = Self([0; 1 + STRIP]);

    #[inline(always)]
    fn at(&self, block: usize) -> u64 {
        self.0[1 + block]
    }

    /// The bytes that come right after one of these.
    #[inline(always)]
    fn after(&self, block: usize) -> u64 {
        self.0[1 + block] << 1 | self.0[block] >> 63
    }

    /// Begins the next strip, and lends a word for each of its blocks.
    #[inline(always)]
    fn next(&mut self, blocks: usize) -> &mut [u64] {
        self.0[0] = self.0[STRIP];
        if blocks < STRIP {
            self.0[1 + blocks..].fill(0);
        }
        &mut self.0[1..=blocks]
    }

    #[inline(always)]
    fn change(&mut self, change: impl Fn(u64, usize) -> u64) {
        (0..STRIP).for_each(|block| self.0[1 + block] = change(self.0[1 + block], block));
    }

    #[inline(always)]
    fn count(&self) -> usize {
        bits::count(&self.0[1..])
    }
}

#[inline(always)]
fn any(word: impl Fn(usize) -> u64) -> bool {
    (0..STRIP).fold(0, |any, block| any | word(block)) != 0
}

/// Sets a bit in `out` for every delimiter, CR and LF outside quotes. The chunk is `data[..len]`
/// and ends in LF.
///
/// Gives `None` if a quote is out of place, a CR stands alone, or the text holds a NUL or is not
/// UTF-8.
pub fn find(
    level: Level,
    rules: &Rules,
    data: &[u8],
    len: usize,
    out: &mut Buffer<u64>,
) -> Result<Option<Structure>> {
    out.resize(len.div_ceil(64), 0)?;
    Ok(dispatch!(level, |simd| find_with(
        simd, level, rules, data, len, out
    )))
}

#[inline(always)]
fn find_with<S: Simd>(
    simd: S,
    level: Level,
    rules: &Rules,
    data: &[u8],
    len: usize,
    out: &mut [u64],
) -> Option<Structure> {
    let [
        mut ends,
        mut feeds,
        mut quotes,
        mut closes,
        mut returns,
        mut spaces,
    ] = [Mask::NONE; 6];
    ends.0[STRIP] = 1 << 63;
    feeds.0[STRIP] = 1 << 63;
    let (mut found, mut has) = (
        Structure::default(),
        MayHave {
            padding: !rules.watches_padding,
            ..MayHave::default()
        },
    );
    let (mut is_faulty, mut has_returns, mut is_plain, mut inside) = (false, false, true, 0);
    let watches_spaces = rules.watches_padding || rules.skip_blank;
    let blocks = data[..len.next_multiple_of(64)].as_chunks::<64>().0;
    for (strip, out) in blocks.chunks(STRIP).zip(out.chunks_mut(STRIP)) {
        let words = [
            ends.next(strip.len()),
            feeds.next(strip.len()),
            quotes.next(strip.len()),
            spaces.next(strip.len()),
        ];
        let [is_unusual, has_return] = classify(level, rules, watches_spaces, strip, words);
        (is_plain, has_returns) = (is_plain & !is_unusual, has_returns | has_return);
        ends.change(|delimiters, at| delimiters | feeds.at(at));
        if has_returns {
            simd.mark_equal(strip, b'\r', returns.next(strip.len()));
            ends.change(|ends, at| ends | returns.at(at));
        }
        let lines = feeds.count();
        found.lines += lines;
        let has_quotes = inside != 0 || quotes.after(0) != 0 || any(|at| quotes.at(at));
        has.quotes |= has_quotes;
        if has_quotes {
            // Set from each opening quote up to the byte before its closing one. A doubled quote
            // closes and opens.
            let mut quoted = [0; STRIP];
            closes.next(STRIP);
            for (at, quoted) in quoted.iter_mut().enumerate() {
                *quoted = simd.prefix_xor(quotes.at(at)) ^ inside;
                inside = (*quoted as i64 >> 63) as u64;
            }
            closes.change(|_, at| quotes.at(at) & !quoted[at]);
            ends.change(|ends, at| ends & !quoted[at]);
            feeds.change(|feeds, at| feeds & !quoted[at]);
            if has_returns {
                returns.change(|returns, at| returns & !quoted[at]);
            }
            let opens = |at| quotes.at(at) & quoted[at];
            is_faulty |= any(|at| {
                opens(at) & !(ends.after(at) | closes.after(at))
                    | closes.after(at) & !(ends.at(at) | opens(at))
            });
            has.escapes = has.escapes || any(|at| opens(at) & closes.after(at));
        }
        found.records += if has_quotes { feeds.count() } else { lines };
        if has_returns {
            is_faulty |= any(|at| returns.after(at) & !feeds.at(at));
            found.returns += returns.count();
        }
        has.empties = has.empties || any(|at| ends.after(at) & ends.at(at) & !returns.after(at));
        if watches_spaces {
            spaces.change(|spaces, at| spaces & !ends.at(at));
            has.padding = has.padding
                || any(|at| ends.after(at) & spaces.at(at) | spaces.after(at) & ends.at(at));
        }
        found.may_have_blank_lines = found.may_have_blank_lines
            || (has.empties || has.padding)
                && any(|at| feeds.after(at) & (ends.at(at) | spaces.at(at)));
        found.ends += ends.count();
        out.copy_from_slice(&ends.0[1..=strip.len()]);
    }
    found.may_have = has;
    (!is_faulty && inside == 0 && (is_plain || is_text(&data[..len]))).then_some(found)
}

/// Marks the delimiters, the LFs, the quotes and, if asked to, the spaces with the control
/// characters. Says whether the strip may hold a NUL or a byte beyond ASCII, and whether it holds a
/// CR.
fn classify(
    level: Level,
    rules: &Rules,
    spaces: bool,
    strip: &[[u8; 64]],
    words: [&mut [u64]; 4],
) -> [bool; 2] {
    if spaces {
        dispatch!(level, |simd| classify_with::<_, true>(
            simd, rules, strip, words
        ))
    } else {
        dispatch!(level, |simd| classify_with::<_, false>(
            simd, rules, strip, words
        ))
    }
}

#[inline(always)]
fn classify_with<S: Simd, const SPACES: bool>(
    simd: S,
    rules: &Rules,
    strip: &[[u8; 64]],
    words: [&mut [u64]; 4],
) -> [bool; 2] {
    let [delimiters, feeds, quotes, spaces] = words.map(|words| &mut words[..strip.len()]);
    // Without a quote, NUL stands in for one: a text that holds it is refused anyway.
    let quote = rules.quote.unwrap_or(0);
    let delimiter = rules.delimiter;
    // As signed bytes, the first stays above 0 for ASCII without a NUL. The second is the least
    // only for a CR.
    let [mut least, mut least_flipped] = [simd.block(&[1; 64]); 2];
    for (at, bytes) in strip.iter().enumerate() {
        let block = simd.block(bytes);
        simd.store_eq(block, b'\n', &mut feeds[at]);
        simd.store_eq(block, delimiter, &mut delimiters[at]);
        simd.store_eq(block, quote, &mut quotes[at]);
        if SPACES {
            simd.store_between(block, 0, b' ', &mut spaces[at]);
        }
        least = simd.block_min(least, block);
        least_flipped = simd.block_min(
            least_flipped,
            simd.block_xor(block, simd.block(&[b'\r' ^ 0x80; 64])),
        );
    }
    [
        simd.block_unusual(least) != 0,
        simd.block_eq(least_flipped, 0x80) != 0,
    ]
}

/// Whether `bytes` are UTF-8 without a NUL.
pub fn is_text(bytes: &[u8]) -> bool {
    memchr::memchr(0, bytes).is_none() && simdutf8::basic::from_utf8(bytes).is_ok()
}
