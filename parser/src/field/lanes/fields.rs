//! Gathers up to 64 fields into lanes, takes off their quotes, and compares them with words.

use tamis_core::{
    bits, dispatch,
    simd::{Level, Simd, load_words},
};

use super::{
    rows::RowGroup,
    words::{Words, each_lane, head_of, lanes_above, lanes_equal, low_bytes, repeated},
};
use crate::{
    csv::Fields,
    dialect::Rules,
    field::{Reader, loose},
    sniff::MISSING_TOKENS,
};

/// Up to 64 fields, each without its quotes or without one leading space. Unused lanes hold other
/// fields.
#[derive(Clone)]
pub struct FieldLanes<'a> {
    pub(super) level: Level,
    rules: &'a Rules,
    fields: Fields<'a>,
    pub(super) starts: Words,
    pub(super) lengths: Words,
    /// The first eight bytes of each, with zeros after its end.
    pub(super) heads: Words,
    /// The lanes that had quotes.
    pub quoted: u64,
    /// The lanes that had a space that the dialect trims.
    pub spaced: u64,
    /// The heads of the dialect's missing tokens, if it has one or two that are short, as most have.
    token_heads: Option<[u64; 2]>,
    /// The lanes that hold one of those.
    tokens: u64,
}

impl<'a> FieldLanes<'a> {
    /// Empty lanes, for the fields of one column.
    pub fn new(level: Level, rules: &'a Rules, fields: Fields<'a>) -> Self {
        let is_short = |token: &Vec<u8>| fits_head(token) && is_plain(rules, token);
        let token_heads = match &rules.missing[..] {
            tokens if !tokens.iter().all(is_short) => None,
            [only] => Some([head_of(only); 2]),
            [first, second] => Some([head_of(first), head_of(second)]),
            _ => None,
        };
        Self {
            token_heads,
            tokens: 0,
            level,
            rules,
            fields,
            starts: [0; 64],
            lengths: [0; 64],
            heads: [0; 64],
            quoted: 0,
            spaced: 0,
        }
    }

    /// Gathers the fields of some rows.
    pub fn load(&mut self, group: RowGroup<'_>) {
        dispatch!(self.level, |simd| {
            self.gather(group);
            if self.unwrap(simd) {
                assert!(load_words(self.fields.data, &self.starts, &mut self.heads));
            }
            for lane in 0..64 {
                self.heads[lane] &= low_bytes(self.lengths[lane]);
            }
            if let Some([first, second]) = self.token_heads {
                self.tokens =
                    lanes_equal(simd, &self.heads, first) | lanes_equal(simd, &self.heads, second);
            }
        });
    }

    #[inline(always)]
    fn gather(&mut self, group: RowGroup<'_>) {
        let bounds = &mut self.lengths;
        let heads = &mut self.heads;
        match group {
            RowGroup::Word { index, .. } => match self.fields.gather::<8>(64 * index) {
                (gather, 64) => gather.first_bounds_and_heads(bounds, heads),
                (gather, rows) => {
                    gather.bounds_and_heads(
                        &std::array::from_fn(|lane| (lane as u32).min(rows as u32 - 1)),
                        bounds,
                        heads,
                    );
                }
            },
            RowGroup::List { rows, .. } => self
                .fields
                .gather_all::<8>()
                .bounds_and_heads(rows, bounds, heads),
        }
        for lane in 0..64 {
            let bounds = self.lengths[lane];
            self.starts[lane] = bounds.wrapping_add(1) & u64::from(u32::MAX);
            self.lengths[lane] = (bounds >> 32).wrapping_sub(self.starts[lane]);
        }
    }

    /// Steps over quotes and leading spaces, and says whether there were any.
    #[inline(always)]
    fn unwrap<S: Simd>(&mut self, simd: S) -> bool {
        let heads = &self.heads;
        self.quoted = 0;
        self.spaced = 0;
        if let Some(quote) = self.rules.quote.filter(|_| self.fields.may_have.quotes) {
            let mut opens = each_lane(|lane| u64::from(heads[lane] & 0xff == quote.into()));
            // Where no quote strays, one that opens a field also closes it.
            if self.fields.may_have.stray_quotes {
                let last = self.last_bytes();
                opens = each_lane(|lane| {
                    opens[lane] & u64::from((last[lane] == quote.into()) & (self.lengths[lane] > 1))
                });
            }
            self.quoted = lanes_equal(simd, &opens, 1);
            for (lane, opens) in opens.into_iter().enumerate() {
                self.starts[lane] += opens;
                self.lengths[lane] -= 2 * opens;
            }
        }
        if self.rules.trim && self.rules.is_space(b' ') {
            let spaces = each_lane(|lane| u64::from(heads[lane] & 0xff == b' '.into()));
            self.spaced = lanes_equal(simd, &spaces, 1);
            for (lane, spaces) in spaces.into_iter().enumerate() {
                self.starts[lane] += spaces;
                self.lengths[lane] -= spaces;
            }
        }
        self.quoted | self.spaced != 0
    }

    /// The eight bytes at an offset into each field. An offset must not pass the field's end by
    /// more than 64.
    #[inline(always)]
    pub(super) fn words_at(&self, offset: impl Fn(usize) -> u64) -> Words {
        let mut words = [0; 64];
        self.load_at(offset, &mut words);
        words
    }

    /// The same as [`words_at`](Self::words_at), without clearing and moving an array.
    #[inline(always)]
    pub(super) fn load_at(&self, offset: impl Fn(usize) -> u64, words: &mut Words) {
        assert!(load_words(
            self.fields.data,
            &each_lane(|lane| self.starts[lane] + offset(lane)),
            words
        ));
    }

    /// The same fields without so many last bytes each.
    #[inline(always)]
    pub(super) fn shortened(&self, counts: &Words) -> Self {
        let mut lanes = self.clone();
        for (lane, count) in counts.iter().enumerate() {
            lanes.lengths[lane] -= count;
            lanes.heads[lane] &= low_bytes(lanes.lengths[lane]);
        }
        lanes
    }

    /// The last byte of each field. For an empty one it is the byte that follows.
    #[inline(always)]
    fn last_bytes(&self) -> Words {
        let words = self.words_at(|lane| self.lengths[lane] - u64::from(self.lengths[lane] != 0));
        each_lane(|lane| words[lane] & 0xff)
    }

    /// The field in a lane.
    pub fn text(&self, lane: usize) -> &'a [u8] {
        &self.fields.data[self.starts[lane] as usize..][..self.lengths[lane] as usize]
    }

    /// The start and the end of each field, counted from `offset` bytes before the chunk. The start
    /// is the low half.
    pub fn spans(&self, offset: usize, spans: &mut Words) {
        dispatch!(self.level, |_| {
            for (lane, span) in spans.iter_mut().enumerate() {
                let start = offset as u64 + self.starts[lane];
                *span = start | (start + self.lengths[lane]) << 32;
            }
        });
    }

    /// The lanes that hold exactly `text`.
    pub fn holding(&self, text: &[u8]) -> u64 {
        let alike = dispatch!(self.level, |simd| lanes_equal(
            simd,
            &self.heads,
            head_of(text)
        ));
        if fits_head(text) {
            alike
        } else {
            bits::retain(alike, |lane| self.text(lane) == text)
        }
    }

    /// The lanes that hold one of `words`, as far as those are [plain](is_plain).
    fn holding_any(&self, words: &[Vec<u8>]) -> u64 {
        words
            .iter()
            .filter(|word| is_plain(self.rules, word))
            .fold(0, |lanes, word| lanes | self.holding(word))
    }

    /// The lanes that hold more than `length` bytes.
    pub fn longer_than(&self, length: u64) -> u64 {
        dispatch!(self.level, |simd| lanes_above(simd, &self.lengths, length))
    }

    /// The lanes that hold `length` bytes and no sign, point or `e`.
    pub(super) fn unmarked_with_length(&self, length: u64) -> u64 {
        dispatch!(self.level, |simd| {
            let mut lanes = lanes_equal(simd, &self.lengths, length);
            let mut words = self.heads;
            for offset in (0..length).step_by(size_of::<u64>()) {
                if offset > 0 {
                    self.load_at(|lane| offset.min(self.lengths[lane]), &mut words);
                }
                // Each digit has this bit, and no other byte of a number.
                let digit_bits = u64::from_le_bytes([0x10; 8]) & low_bytes(length - offset);
                let bits = each_lane(|lane| words[lane] & digit_bits);
                lanes &= lanes_equal(simd, &bits, digit_bits);
            }
            lanes
        })
    }

    /// The lanes that hold a missing value of the column that `reader` reads.
    #[inline(always)]
    pub fn missing_in(&self, reader: &Reader) -> u64 {
        let tokens = self.missing();
        if reader.takes_bare_tokens && self.quoted | tokens != !0 {
            return tokens | self.usual_tokens(!self.quoted);
        }
        tokens
    }

    /// The lanes that hold one of the dialect's missing tokens.
    #[inline(always)]
    fn missing(&self) -> u64 {
        let tokens = match self.token_heads {
            Some(_) => self.tokens,
            None => self.holding_any(&self.rules.missing),
        };
        if self.rules.quoted_missing {
            tokens
        } else {
            tokens & !self.quoted
        }
    }

    /// Those of `lanes` that hold one of the [`MISSING_TOKENS`].
    pub fn usual_tokens(&self, lanes: u64) -> u64 {
        const HEADS: [u64; MISSING_TOKENS.len()] = {
            let mut heads = [0; MISSING_TOKENS.len()];
            let mut token = 0;
            while token < MISSING_TOKENS.len() {
                heads[token] = head_of(MISSING_TOKENS[token].as_bytes());
                token += 1;
            }
            heads
        };
        dispatch!(self.level, |simd| {
            // Every token has at most four bytes, and is empty or starts with one of a few.
            let candidates = each_lane(|lane| {
                let head = self.heads[lane];
                let first = head & 0xff;
                let is_letter = first | 0x20 == b'n'.into();
                let is_sign = (first == b'#'.into())
                    | (first == b'<'.into())
                    | (first == b'\\'.into())
                    | (first == b'.'.into());
                u64::from((head >> 32 == 0) & (is_letter | is_sign | (first == 0)))
            });
            bits::retain(lanes & lanes_equal(simd, &candidates, 1), |lane| {
                HEADS.contains(&self.heads[lane])
            })
        })
    }

    /// The first of `values` gets a bit for each lane that is true.
    pub(super) fn read_bools(&self, values: &mut Words) -> u64 {
        let [no, yes] = self
            .rules
            .bool_words
            .each_ref()
            .map(|words| self.holding_any(words));
        values[0] = yes;
        no | yes
    }

    /// Like [`read_bools`](Self::read_bools), for the words of [`loose::bool_word`] too.
    pub(super) fn read_loose_bools(&self, is_declared: bool, values: &mut Words) -> u64 {
        /// Turns capitals into small letters, and nothing else into a letter.
        const LOWER_CASE: u64 = repeated(0x20);
        let given = self.read_bools(values);
        let [no, yes] = dispatch!(self.level, |simd| {
            let folded =
                each_lane(|lane| self.heads[lane] | LOWER_CASE & low_bytes(self.lengths[lane]));
            let mut found = [0; 2];
            for (truth, words) in loose::BOOL_WORDS.iter().enumerate() {
                for word in words {
                    found[truth] |= lanes_equal(simd, &folded, head_of(word.as_bytes()));
                }
                if is_declared {
                    found[truth] |= lanes_equal(simd, &self.heads, u64::from(b'0') + truth as u64);
                }
            }
            found
        });
        values[0] |= yes & !given;
        given | no | yes
    }

    /// The lanes that have no quote or space left to take off or to complain of.
    pub(super) fn plain_texts(&self) -> u64 {
        let may_have = self.fields.may_have;
        let minds_padding = may_have.padding && (self.rules.trim || self.rules.watches_padding);
        if !minds_padding && !may_have.stray_quotes {
            return !0;
        }
        let quote = self.rules.quote.map_or(u64::MAX, u64::from);
        dispatch!(self.level, |simd| {
            let last = self.last_bytes();
            let is_space = |byte: u64| (byte == b' '.into()) | (byte == b'\t'.into());
            let wrapped = each_lane(|lane| {
                let first = self.heads[lane] & 0xff;
                let is_padded = (is_space(first) | is_space(last[lane])) & (first != 0);
                u64::from(is_padded & minds_padding | (first == quote))
            });
            lanes_equal(simd, &wrapped, 0)
        })
    }
}

/// Whether a field is this text if it has the same head.
fn fits_head(text: &[u8]) -> bool {
    text.len() < 8 && !text.contains(&0)
}

/// A word that the plain reader would see without its outer spaces or quotes is left to that reader.
fn is_plain(rules: &Rules, word: &[u8]) -> bool {
    rules.unquote(word).0.len() == word.len()
}
