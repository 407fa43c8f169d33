//! Reads 64 fields at once, one in each 64-bit lane.
//!
//! The bytes of each field are gathered into words, the first byte lowest: `-12` is `0x32_31_2d`.
//! The same arithmetic is then done on every word, in loops without a branch, which the compiler
//! turns into vector instructions. A reader says which lanes it could read; the values of the other
//! lanes mean nothing.
//!
//! - `rows`: which rows go into the lanes.
//! - `number`: integers, floats and decimals.
//! - `calendar`: dates and times.
//!
//! A field holds no NUL. So a word with zeros after the field's last byte also tells its length, up
//! to seven bytes.

mod calendar;
mod number;
mod rows;

pub use rows::{RowGroup, for_each_group};
use tamis_core::{
    bits, dispatch,
    simd::{Level, Simd, load_words},
};

use super::syntax::Syntax;
use crate::{csv::Fields, dialect::Rules, sniff::TOKENS};

/// A word for each lane.
pub type Words = [u64; 64];

/// What [`FieldLanes::read`] gives, and the room that it works in. One is made for many reads,
/// since it is large.
pub struct LaneValues {
    /// The bits of each value, which for a decimal are its digits as an `i64`.
    pub values: Words,
    scratch: number::Scratch,
}

impl LaneValues {
    pub const EMPTY: Self = Self {
        values: [0; 64],
        scratch: number::Scratch::EMPTY,
    };
}

/// Up to 64 fields, each without its quotes or without one leading space. Unused lanes hold other
/// fields.
pub struct FieldLanes<'a> {
    level: Level,
    rules: &'a Rules,
    fields: Fields<'a>,
    starts: Words,
    lengths: Words,
    /// The first eight bytes of each, with zeros after its end.
    heads: Words,
    /// The lanes that had quotes, and those that had a space that the dialect trims.
    pub quoted: u64,
    pub spaced: u64,
}

impl<'a> FieldLanes<'a> {
    pub fn new(level: Level, rules: &'a Rules, fields: Fields<'a>) -> Self {
        Self {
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
    fn words_at(&self, offset: impl Fn(usize) -> u64) -> Words {
        let mut words = [0; 64];
        self.load_at(offset, &mut words);
        words
    }

    /// The same as [`words_at`](Self::words_at), without clearing and moving an array.
    #[inline(always)]
    fn load_at(&self, offset: impl Fn(usize) -> u64, words: &mut Words) {
        assert!(load_words(
            self.fields.data,
            &each_lane(|lane| self.starts[lane] + offset(lane)),
            words
        ));
    }

    /// The last byte of each field. For an empty one it is the byte that follows.
    #[inline(always)]
    fn last_bytes(&self) -> Words {
        let words = self.words_at(|lane| self.lengths[lane] - u64::from(self.lengths[lane] != 0));
        each_lane(|lane| words[lane] & 0xff)
    }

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
        if text.len() < 8 && !text.contains(&0) {
            alike
        } else {
            bits::retain(alike, |lane| self.text(lane) == text)
        }
    }

    /// The lanes that hold one of `words`. A word that the plain reader would see without its outer
    /// spaces or quotes is left to that reader.
    fn holding_any(&self, words: &[Vec<u8>]) -> u64 {
        let is_plain = |word: &&Vec<u8>| self.rules.unwrap(word).0.len() == word.len();
        words
            .iter()
            .filter(is_plain)
            .fold(0, |lanes, word| lanes | self.holding(word))
    }

    /// The lanes that hold more than `length` bytes.
    pub fn longer_than(&self, length: u64) -> u64 {
        dispatch!(self.level, |simd| lanes_above(simd, &self.lengths, length))
    }

    /// The lanes that hold one of the dialect's missing tokens.
    pub fn missing(&self) -> u64 {
        let tokens = self.holding_any(&self.rules.missing);
        if self.rules.quoted_missing {
            tokens
        } else {
            tokens & !self.quoted
        }
    }

    /// Whether one of `lanes` holds a text that the sniffer could come to take for a missing value.
    pub fn has_possible_token(&self, lanes: u64) -> bool {
        const HEADS: [u64; TOKENS.len()] = {
            let mut heads = [0; TOKENS.len()];
            let mut token = 0;
            while token < TOKENS.len() {
                heads[token] = head_of(TOKENS[token].as_bytes());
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
                let is_sign =
                    (first == b'#'.into()) | (first == b'<'.into()) | (first == b'\\'.into());
                u64::from((head >> 32 == 0) & (is_letter | is_sign | (first == 0)))
            });
            bits::retain(lanes & lanes_equal(simd, &candidates, 1), |lane| {
                HEADS.contains(&self.heads[lane])
            }) != 0
        })
    }

    /// Reads the `wanted` lanes, and gives those that are sure to be valid. Text has no value but
    /// its span.
    pub fn read(&self, syntax: Syntax, wanted: u64, out: &mut LaneValues) -> u64 {
        let LaneValues { values, scratch } = out;
        let known = match syntax {
            _ if wanted == 0 => 0,
            Syntax::Integer(syntax) => number::read_integers(self, syntax, wanted, scratch, values),
            Syntax::Real(syntax) => number::read_reals(self, syntax, wanted, scratch, values),
            Syntax::Moment(syntax) => calendar::read_moments(self, syntax, wanted, values),
            Syntax::Time(tick_digits) => calendar::read_times(self, tick_digits, wanted, values),
            Syntax::Bool => self.read_bools(values),
            Syntax::Text => self.plain_texts(),
            Syntax::Uuid | Syntax::Other => 0,
        };
        known & wanted
    }

    /// The first of `values` gets a bit for each lane that is true.
    fn read_bools(&self, values: &mut Words) -> u64 {
        let [no, yes] = self
            .rules
            .bool_words
            .each_ref()
            .map(|words| self.holding_any(words));
        values[0] = yes;
        no | yes
    }

    /// The lanes that have no quote or space left to take off or to complain of.
    fn plain_texts(&self) -> u64 {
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

/// The first eight bytes of a text as a word, with zeros after its end.
pub const fn head_of(text: &[u8]) -> u64 {
    let mut head = 0;
    let mut at = 0;
    while at < text.len() && at < 8 {
        head |= (text[at] as u64) << (8 * at);
        at += 1;
    }
    head
}

#[inline(always)]
fn each_lane(word: impl Fn(usize) -> u64) -> Words {
    std::array::from_fn(word)
}

/// The lanes whose word is `word`.
#[inline(always)]
fn lanes_equal<S: Simd>(simd: S, words: &Words, word: u64) -> u64 {
    simd.word(
        #[inline(always)]
        |lane| {
            simd.eq(
                simd.load(bytemuck::cast_ref(words), lane),
                simd.splat(word as i64),
            )
        },
    )
}

/// The lanes whose word is above `limit`. No word may have its top bit set.
#[inline(always)]
fn lanes_above<S: Simd>(simd: S, words: &Words, limit: u64) -> u64 {
    simd.word(
        #[inline(always)]
        |lane| {
            simd.gt(
                simd.load(bytemuck::cast_ref(words), lane),
                simd.splat(limit as i64),
            )
        },
    )
}

/// A word with `byte` in each place.
const fn repeated(byte: u8) -> u64 {
    u64::from_le_bytes([byte; 8])
}

/// Moves the bytes of a word `count` places up. From eight on it gives zero, as vector shifts do.
#[inline(always)]
fn bytes_up(word: u64, count: u64) -> u64 {
    let bits = count.wrapping_mul(8);
    if bits < 64 { word << bits } else { 0 }
}

/// Moves the bytes of a word `count` places down. From eight on it gives zero.
#[inline(always)]
fn bytes_down(word: u64, count: u64) -> u64 {
    let bits = count.wrapping_mul(8);
    if bits < 64 { word >> bits } else { 0 }
}

/// All ones in the first `count` bytes.
#[inline(always)]
fn low_bytes(count: u64) -> u64 {
    !bytes_up(!0, count)
}

/// `a - b`, or zero if that is negative. Both must be below 2^63.
#[inline(always)]
fn excess(a: u64, b: u64) -> u64 {
    (a as i64 - b as i64).max(0) as u64
}

/// Each digit of a text becomes its value, and every other byte something above 9.
#[inline(always)]
fn digit_values(text: u64) -> u64 {
    text ^ repeated(b'0')
}

/// `0x80` in each byte that is above 9. Adding `0x76` to the low seven bits carries into the eighth from 10 on.
#[inline(always)]
fn non_digits(values: u64) -> u64 {
    (((values & repeated(0x7f)) + repeated(0x76)) | values) & repeated(0x80)
}

/// The product of the low halves, which is one vector instruction where the full product is
/// several.
#[inline(always)]
fn times(a: u64, b: u32) -> u64 {
    u64::from(a as u32) * u64::from(b)
}
