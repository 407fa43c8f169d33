//! The SIMD pass that finds the separators and line ends outside quotes.
//!
//! A strip of text first becomes masks, with one bit for each byte. Each rule is then a short loop
//! over those masks, which the compiler turns into vector instructions, and which is left out until
//! the text calls for it:
//!
//! ```text
//! text      7,"a,b",x⏎
//! marks     .1..1..1.1     delimiters and LFs
//! quotes    ..1...1...
//! quoted    ..1111....     the parity of the quotes so far
//! ends      .1.....1.1     marks & !quoted
//! ```
//!
//! **This pass may only accept.** If anything is out of place it gives up, and the plain tokenizer
//! finds and describes the fault.

use tamis_core::{
    Result, bits,
    budget::{Budget, Buffer},
    dispatch,
    simd::{Level, Simd},
};

use super::utf8::{continues_text, is_text};
use crate::dialect::Rules;

/// The blocks of 64 bytes in a strip. Its text and its masks stay in the first level of cache.
const STRIP: usize = 64;

/// What a chunk holds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Structure {
    /// Delimiters, CRs and LFs outside quotes.
    pub ends: usize,
    /// LFs outside quotes.
    pub records: usize,
    /// CRs outside quotes.
    pub returns: usize,
    /// All LFs.
    pub lines: usize,
    /// Whether a record may start with the end of a field or with a space.
    pub may_have_blank_lines: bool,
    /// What may be in its fields.
    pub may_have: MayHave,
}

/// What may be in some field of a chunk. Each that is ruled out saves a look at every field.
#[derive(Clone, Copy, Debug, Default)]
pub struct MayHave {
    /// Any quote.
    pub quotes: bool,
    /// Quotes that neither open nor close a field, and are not doubled inside one.
    pub stray_quotes: bool,
    /// Text that has to be unescaped.
    pub escapes: bool,
    /// Fields without a byte.
    pub empties: bool,
    /// Outer spaces.
    pub padding: bool,
}

impl MayHave {
    /// Nothing is ruled out.
    pub const ANY: Self = Self {
        quotes: true,
        stray_quotes: true,
        escapes: true,
        empties: true,
        padding: true,
    };
}

/// Bitmaps with a bit for each byte of a chunk.
pub struct Separators {
    /// Delimiters, CRs and LFs outside quotes.
    pub ends: Buffer<u64>,
    /// LFs outside quotes.
    pub feeds: Buffer<u64>,
}

impl Separators {
    /// Empty bitmaps, which will be charged to `budget`.
    pub fn new(budget: &Budget) -> Self {
        Self {
            ends: Buffer::new(budget),
            feeds: Buffer::new(budget),
        }
    }
}

/// Finds the separators of the chunk `data[..len]`, which ends in LF.
///
/// Gives `None` if a quote is out of place, a CR stands alone, or the text holds a NUL or is not
/// UTF-8.
pub fn find(
    level: Level,
    rules: &Rules,
    data: &[u8],
    len: usize,
    out: &mut Separators,
) -> Result<Option<Structure>> {
    out.ends.resize(len.div_ceil(64), 0)?;
    out.feeds.resize(len.div_ceil(64), 0)?;
    let blocks = data[..len.next_multiple_of(64)].as_chunks::<64>().0;
    let mut scanner = Scanner::new(rules);
    let mut is_ascii = true;
    let mut was_unusual = false;
    for (index, strip) in blocks.chunks(STRIP).enumerate() {
        let own_blocks = STRIP * index..STRIP * index + strip.len();
        let is_unusual = scanner.classify(level, strip);
        is_ascii &= !is_unusual;
        // Without vector lookups the library is quicker. It gets the whole chunk, below.
        if (is_unusual || was_unusual) && level != Level::Portable {
            scanner.is_faulty |= !continues_text(level, data, own_blocks.clone());
        }
        was_unusual = is_unusual;
        dispatch!(level, |simd| scanner.apply_rules(simd, strip));
        out.ends[own_blocks.clone()].copy_from_slice(&scanner.ends.0[1..=strip.len()]);
        out.feeds[own_blocks].copy_from_slice(&scanner.feeds.0[1..=strip.len()]);
    }
    let is_valid_text = is_ascii || level != Level::Portable || is_text(&data[..len]);
    let is_sound = is_valid_text && !scanner.is_faulty && scanner.inside_quotes == 0;
    Ok(is_sound.then_some(scanner.found))
}

/// Some bytes of a strip, after the last word of the strip before.
#[derive(Clone, Copy)]
struct Mask([u64; 1 + STRIP]);

impl Mask {
    const NONE: Self = Self([0; 1 + STRIP]);

    /// As if the byte before the chunk were in the mask.
    const BEFORE_START: Self = {
        let mut mask = Self::NONE;
        mask.0[STRIP] = 1 << 63;
        mask
    };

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

    /// Replaces each word by what `change` makes of it and of its block's number.
    #[inline(always)]
    fn change(&mut self, change: impl Fn(u64, usize) -> u64) {
        for block in 0..STRIP {
            self.0[1 + block] = change(self.0[1 + block], block);
        }
    }

    #[inline(always)]
    fn count(&self) -> usize {
        bits::count(&self.0[1..])
    }
}

/// Whether `word` gives a bit for any block of a strip.
#[inline(always)]
fn any(word: impl Fn(usize) -> u64) -> bool {
    (0..STRIP).fold(0, |any, block| any | word(block)) != 0
}

/// The masks of the present strip, and what the strips so far have shown.
struct Scanner<'a> {
    rules: &'a Rules,
    ends: Mask,
    feeds: Mask,
    returns: Mask,
    quotes: Mask,
    closing_quotes: Mask,
    /// Spaces and control characters.
    spaces: Mask,
    /// All ones if the last strip ended inside quotes, or else zero.
    inside_quotes: u64,
    has_returns: bool,
    is_faulty: bool,
    found: Structure,
}

impl<'a> Scanner<'a> {
    fn new(rules: &'a Rules) -> Self {
        let mut found = Structure::default();
        found.may_have.padding = !rules.watches_padding;
        Self {
            rules,
            ends: Mask::BEFORE_START,
            feeds: Mask::BEFORE_START,
            returns: Mask::NONE,
            quotes: Mask::NONE,
            closing_quotes: Mask::NONE,
            spaces: Mask::NONE,
            inside_quotes: 0,
            has_returns: false,
            is_faulty: false,
            found,
        }
    }

    #[inline(always)]
    fn watches_spaces(&self) -> bool {
        self.rules.watches_padding || self.rules.skip_blank
    }

    /// Marks the delimiters, the LFs, the quotes and, if they matter, the spaces. Says whether the
    /// strip holds a NUL or a byte beyond ASCII.
    fn classify(&mut self, level: Level, strip: &[[u8; 64]]) -> bool {
        if self.watches_spaces() {
            dispatch!(level, |simd| self.classify_with::<_, true>(simd, strip))
        } else {
            dispatch!(level, |simd| self.classify_with::<_, false>(simd, strip))
        }
    }

    #[inline(always)]
    fn classify_with<S: Simd, const SPACES: bool>(&mut self, simd: S, strip: &[[u8; 64]]) -> bool {
        let delimiters = self.ends.next(strip.len());
        let feeds = self.feeds.next(strip.len());
        let quotes = self.quotes.next(strip.len());
        let spaces = self.spaces.next(strip.len());
        // Without a quote, NUL stands in for one: a text that holds it is refused anyway.
        let quote = self.rules.quote.unwrap_or(0);
        let delimiter = self.rules.delimiter;
        // As signed bytes, this stays above 0 for ASCII without a NUL.
        let mut min = simd.block(&[1; 64]);
        // The flip makes CR the least signed byte.
        let flip = simd.block(&[b'\r' ^ 0x80; 64]);
        let mut min_flipped = min;
        for (at, bytes) in strip.iter().enumerate() {
            let block = simd.block(bytes);
            simd.store_eq(block, b'\n', &mut feeds[at]);
            simd.store_eq(block, delimiter, &mut delimiters[at]);
            simd.store_eq(block, quote, &mut quotes[at]);
            if SPACES {
                simd.store_between(block, 0, b' ', &mut spaces[at]);
            }
            min = simd.block_min(min, block);
            min_flipped = simd.block_min(min_flipped, simd.block_xor(block, flip));
        }
        self.has_returns |= simd.block_eq(min_flipped, 0x80) != 0;
        simd.block_nul_or_non_ascii(min) != 0
    }

    /// Turns the marks of a classified strip into the ends of its fields.
    #[inline(always)]
    fn apply_rules<S: Simd>(&mut self, simd: S, strip: &[[u8; 64]]) {
        self.ends
            .change(|delimiters, at| delimiters | self.feeds.at(at));
        if self.has_returns {
            simd.mark_equal(strip, b'\r', self.returns.next(strip.len()));
            self.ends.change(|ends, at| ends | self.returns.at(at));
        }
        let lines = self.feeds.count();
        self.found.lines += lines;
        let continues_quotes = self.inside_quotes != 0 || self.quotes.after(0) != 0;
        if continues_quotes || any(|at| self.quotes.at(at)) {
            self.apply_quotes(simd);
            self.found.records += self.feeds.count();
        } else {
            self.found.records += lines;
        }
        if self.has_returns {
            self.is_faulty |= any(|at| self.returns.after(at) & !self.feeds.at(at));
            self.found.returns += self.returns.count();
        }
        self.look_for_blanks();
        self.found.ends += self.ends.count();
    }

    /// The bytes from each opening quote up to the one before its closing quote. A doubled quote
    /// closes and opens.
    ///
    /// Each word first takes the parity of its own quotes. The top bits of those words make one
    /// more word, whose parity says which of them start inside quotes and must be inverted.
    #[inline(always)]
    fn quoted_bytes<S: Simd>(&mut self, simd: S) -> [u64; STRIP] {
        let mut quoted = [0; STRIP];
        for (at, quoted) in quoted.iter_mut().enumerate() {
            *quoted = prefix_xor(self.quotes.at(at));
        }
        let odd_words = simd.word(
            #[inline(always)]
            |at| simd.gt(simd.splat(0), simd.load(bytemuck::cast_ref(&quoted), at)),
        );
        let ends_inside = prefix_xor(odd_words) ^ self.inside_quotes;
        let starts_inside = ends_inside ^ odd_words;
        self.inside_quotes = (ends_inside as i64 >> 63) as u64;
        for (at, quoted) in quoted.iter_mut().enumerate() {
            *quoted ^= (starts_inside >> at & 1).wrapping_neg();
        }
        quoted
    }

    /// Unmarks what lies inside quotes, and checks that each quote opens or closes a field.
    #[inline(always)]
    fn apply_quotes<S: Simd>(&mut self, simd: S) {
        let quoted = self.quoted_bytes(simd);
        let Self {
            ends,
            quotes,
            closing_quotes,
            ..
        } = self;
        closing_quotes.next(STRIP);
        closing_quotes.change(|_, at| quotes.at(at) & !quoted[at]);
        ends.change(|ends, at| ends & !quoted[at]);
        self.feeds.change(|feeds, at| feeds & !quoted[at]);
        if self.has_returns {
            self.returns.change(|returns, at| returns & !quoted[at]);
        }
        let mut misplaced = 0;
        let mut doubled = 0;
        for (at, quoted) in quoted.into_iter().enumerate() {
            let opening = quotes.at(at) & quoted;
            let after_closing = closing_quotes.after(at);
            misplaced |= opening & !(ends.after(at) | after_closing);
            misplaced |= after_closing & !(ends.at(at) | opening);
            doubled |= opening & after_closing;
        }
        self.is_faulty |= misplaced != 0;
        self.found.may_have.quotes = true;
        self.found.may_have.escapes |= doubled != 0;
    }

    /// Looks for empty fields, outer spaces and blank lines, each until it has found one.
    #[inline(always)]
    fn look_for_blanks(&mut self) {
        let watches_spaces = self.watches_spaces();
        let Self {
            ends,
            feeds,
            returns,
            spaces,
            found,
            ..
        } = self;
        let may_have = &mut found.may_have;
        if !may_have.empties {
            may_have.empties = any(|at| ends.after(at) & ends.at(at) & !returns.after(at));
        }
        if watches_spaces {
            spaces.change(|spaces, at| spaces & !ends.at(at));
        }
        if watches_spaces && !may_have.padding {
            may_have.padding =
                any(|at| ends.after(at) & spaces.at(at) | spaces.after(at) & ends.at(at));
        }
        if !found.may_have_blank_lines && (may_have.empties || may_have.padding) {
            found.may_have_blank_lines = any(|at| feeds.after(at) & (ends.at(at) | spaces.at(at)));
        }
    }
}

/// Each bit becomes the parity of the bits up to it: `0010_0010` gives `0001_1110`.
#[inline(always)]
fn prefix_xor(mut bits: u64) -> u64 {
    for shift in [1, 2, 4, 8, 16, 32] {
        bits ^= bits << shift;
    }
    bits
}
