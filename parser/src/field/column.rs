//! The loops that check and decode one column of a batch.

use std::ops::Range;

use tamis_core::Result;
use tamis_core::bits;
use tamis_core::budget::Buffer;
use tamis_core::decoded::DecodeTarget;
use tamis_core::dispatch;
use tamis_core::simd::Level;
use tamis_core::simd::Simd;
use tamis_core::types::PhysicalType;

use super::{
    Reader, Role,
    dense::{Dense, Wanted},
    reader::{Read, has_value_like_token},
    shape::{Known, Shape, head, tag, tagged, with_shape},
    sieve::{Sieve, Word},
    strict,
};
use crate::{csv::Fields, dialect::Rules};

/// What a column has been like, which picks the cheapest sieve that knows its fields.
#[derive(Clone, Copy, Debug, Default)]
pub struct Habit {
    tier: u8,
    /// Counts words of rows, so that a cheaper tier is tried again now and then.
    clock: u8,
    /// Words for which no sieve is tried, because none has helped.
    resting: u8,
}

/// Takes off a field's quotes and one leading space, and finds the missing tokens, all without a
/// branch.
#[derive(Clone, Copy, Debug)]
pub(super) struct Undresser {
    /// Beyond a byte where there is none.
    quote: u16,
    space: u16,
    tokens: [u64; 3],
    quoted_missing: bool,
    /// Whether `tokens` leaves out one that could be taken for a value.
    incomplete: bool,
}

impl Undresser {
    pub(super) fn new(rules: &Rules) -> Self {
        let tags = rules.missing.iter().map(|token| tagged(token));
        let mut tokens = [u64::MAX; 3];
        tokens.iter_mut().zip(tags.clone().flatten()).for_each(|(slot, tag)| *slot = tag);
        Self {
            quote: rules.quote.map_or(256, u16::from),
            space: if rules.trim && rules.is_space(b' ') { b' '.into() } else { 256 },
            tokens,
            quoted_missing: rules.quoted_missing,
            incomplete: has_value_like_token(rules)
                && (rules.missing.len() > 3 || tags.clone().any(|tag| tag.is_none())),
        }
    }

    /// Where the inside of a field starts, its length, and whether it is missing.
    #[inline(always)]
    fn open(&self, data: &[u8], start: usize, end: usize) -> (usize, usize, bool) {
        let outer = head(data, start);
        let spaced = usize::from(u16::from(outer[0]) == self.space);
        let quoted = (u16::from(outer[spaced]) == self.quote) & (u16::from(data[end.saturating_sub(1)]) == self.quote);
        let skipped = spaced + usize::from(quoted);
        let (inner, len) = (head(data, start + skipped), end.wrapping_sub(start + skipped + usize::from(quoted)));
        let tag = tag(inner, len);
        let is_token = (tag == self.tokens[0]) | (tag == self.tokens[1]) | (tag == self.tokens[2]);
        (start + skipped, len, is_token & (!quoted | self.quoted_missing))
    }
}

impl Habit {
    /// `missed` are the doubts about values that a wider sieve might know.
    #[inline(always)]
    fn learn<T: Sieve>(&mut self, _: T, doubts: u64, missed: u64) {
        if self.resting == 0 && missed.count_ones() > 3 && self.tier + 1 < T::TIERS {
            self.tier += 1;
        } else if self.resting == 0 && doubts.count_ones() > 56 {
            self.resting = 16;
        }
    }
}

/// Whether any of some rows has fewer than `least` bytes. It is quicker than finding which.
#[inline(always)]
fn has_short(fields: Fields<'_>, rows: Range<usize>, least: usize) -> bool {
    rows.clone().step_by(64).any(|first| {
        let (gather, count) = fields.gather::<1>(first);
        (0..count).fold(u32::MAX, |shortest, row| shortest.min(gather.heads::<1>(row, false).1[0])) < least as u32
    })
}

/// Gives the rows that it has decoded.
#[inline(always)]
fn decode_densely<S: Simd, T: Shape>(
    simd: S,
    shape: T,
    habit: Habit,
    fields: Fields<'_>,
    index: usize,
    rows: u64,
    out: &mut DecodeTarget<'_>,
) -> u64 {
    let ((values, presence), mut spare) = (out.parts::<i64>(), [0; 64]);
    // Where no row has a value yet, the slots of the others may be overwritten.
    let own =
        values.get_mut(64 * index..).and_then(<[i64]>::first_chunk_mut).filter(|_| presence[index] == 0 && !T::IS_BIT);
    let is_in_place = own.is_some();
    let [done, empty] = shape
        .decode(simd, habit.tier, Wanted { fields, first: 64 * index, rows }, own.unwrap_or(&mut spare))
        .map(|mask| mask & rows);
    if T::IS_BIT {
        values[index] |= spare[0] & done as i64;
    } else if !is_in_place {
        bits::ones(done).for_each(|bit| values[64 * index + bit] = spare[bit]);
    }
    presence[index] |= done & !empty;
    done
}

impl Reader {
    /// Checks some words of rows. It sets the bit in `faulty` of each row that is at fault, and
    /// says whether any is. It sets the bit in `dressed` of each that is quoted, padded, a missing
    /// token, or spelled in an uncommon way.
    pub fn check_column(
        &self,
        level: Level,
        fields: Fields<'_>,
        words: Range<usize>,
        habit: &mut Habit,
        [dressed, faulty]: [&mut [u64]; 2],
    ) -> bool {
        if self.is_text() && self.role() != Role::Empty {
            return self.check_texts(fields, 64 * words.start..fields.rows.min(64 * words.end), faulty);
        }
        with_shape!(self.known, |shape| dispatch!(level, |simd| {
            let mut any = false;
            for index in words.clone() {
                let (doubts, is_quoted) = self.sieve(simd, shape, fields, index, habit);
                dressed[index] = if is_quoted { bits::low_bits(fields.rows - 64 * index) } else { 0 };
                if doubts != 0 {
                    let [own_dressed, own_faulty, known] = simd.enable(
                        #[inline(always)]
                        |simd| self.look_closer(simd, shape, fields, index, doubts),
                    );
                    (dressed[index], faulty[index], any) =
                        (dressed[index] | own_dressed, own_faulty, any | (own_faulty != 0));
                    habit.learn(shape, doubts, known & !(own_dressed & if is_quoted { 0 } else { !0 }));
                }
            }
            any
        }))
    }

    /// The rows of one word to look closer at, and whether the others are quoted.
    #[inline(always)]
    fn sieve<S: Simd>(
        &self,
        simd: S,
        shape: impl Shape,
        fields: Fields<'_>,
        index: usize,
        habit: &mut Habit,
    ) -> (u64, bool) {
        let all = bits::low_bits(fields.rows - 64 * index);
        habit.clock = habit.clock.wrapping_add(1);
        habit.tier -= u8::from(habit.clock == 0 && habit.tier > 0);
        if habit.resting > 0 || !self.can_sieve {
            habit.resting = habit.resting.saturating_sub(1);
            return (all, false);
        }
        // Where no quote strays, one that ends a field has also opened it.
        let (start, end) = fields.span(64 * index);
        let quote = self.rules.quote.filter(|&quote| fields.data[start] == quote && !fields.may_have.stray_quotes);
        let empty = if self.allows_empty && quote.is_none() { !0 } else { 0 };
        let word = Word { fields, first: 64 * index, end: fields.data[end], quote, empty };
        (shape.doubts(simd, habit.tier, word) & all, quote.is_some())
    }

    /// Of some rows of a word: those that are dressed, those at fault, and the values that the
    /// shape knows.
    #[inline(always)]
    fn look_closer<S: Simd>(
        &self,
        simd: S,
        shape: impl Shape,
        fields: Fields<'_>,
        index: usize,
        doubts: u64,
    ) -> [u64; 3] {
        let (undresser, mut dressed, mut known, mut unsure) = (self.undresser, 0, 0, 0);
        for bit in bits::ones(doubts) {
            let (start, end) = fields.span(64 * index + bit);
            let (inner, len, missing) = undresser.open(fields.data, start, end);
            let fits = shape.fits(simd, head(fields.data, inner), len) & !undresser.incomplete & !missing;
            let is_fine = fits | missing & self.nullable;
            dressed |=
                u64::from(simd.scalar(u32::from(!(fits & (len == end - start) | is_fine & (start == end))))) << bit;
            (known, unsure) = (known | u64::from(fits) << bit, unsure | u64::from(!is_fine) << bit);
        }
        [dressed, bits::retain(unsure, |bit| self.is_faulty(fields.get(64 * index + bit))), known]
    }

    #[inline(never)]
    fn is_faulty(&self, field: &[u8]) -> bool {
        self.check(field).is_err()
    }

    /// Any text is valid, so only gaps and padding can be at fault.
    fn check_texts(&self, fields: Fields<'_>, mut rows: Range<usize>, faulty: &mut [u64]) -> bool {
        let (data, rules, mut any) = (fields.data, self.rules(), false);
        let longest_token =
            rules.missing.iter().map(Vec::len).max().unwrap_or(0) + if rules.quoted_missing { 2 } else { 0 };
        let least =
            if self.nullable || (longest_token == 0 && !fields.may_have.empties) { 0 } else { longest_token + 1 };
        let watches_spaces = fields.may_have.padding && (rules.watches_padding || (rules.trim && !self.nullable));
        let is_space = |byte: u8| (byte == b' ') | (byte == b'\t');
        let unpadded = |start: usize, end: usize| {
            !(is_space(data[start]) | is_space(data[end.saturating_sub(1)])) | (start == end)
        };
        while let Some(row) = match (watches_spaces, least) {
            (false, 0) => None,
            (false, _) if !any && !has_short(fields, rows.clone(), least) => None,
            (false, _) => fields.first_failing(rows.clone(), |start, end| end - start >= least),
            (true, _) => fields.first_failing(rows.clone(), |start, end| (end - start >= least) & unpadded(start, end)),
        } {
            let is_faulty = self.is_faulty(fields.get(row));
            bits::set(faulty, row, is_faulty);
            any |= is_faulty;
            rows.start = row + 1;
        }
        any
    }

    /// Decodes rows that were checked and found sound, for any lane but bytes.
    pub fn decode_column(&self, level: Level, fields: Fields<'_>, habit: Habit, dressed: &[u64], mut out: DecodeTarget<'_>) {
        let (undresser, wanted) = (self.undresser, out.rows);
        with_shape!(self.known, |shape| dispatch!(level, |simd| {
            for (index, (&wanted, &dressed)) in
                wanted.iter().zip(dressed).enumerate().filter(|(_, (wanted, _))| **wanted != 0)
            {
                let mut bare = wanted & !dressed;
                if bare.count_ones() >= shape.least_rows(habit.tier) {
                    bare &= !decode_densely(simd, shape, habit, fields, index, bare, &mut out);
                }
                self.decode_rows(
                    simd,
                    shape,
                    fields,
                    index,
                    bare,
                    &mut out,
                    #[inline(always)]
                    |start, end| (start, end - start, start == end, true),
                );
                self.decode_rows(
                    simd,
                    shape,
                    fields,
                    index,
                    wanted & dressed,
                    &mut out,
                    #[inline(always)]
                    |start, end| {
                        let (inner, len, missing) = undresser.open(fields.data, start, end);
                        (
                            inner,
                            if missing { 0 } else { len },
                            missing,
                            missing | shape.fits(simd, head(fields.data, inner), len) & !undresser.incomplete,
                        )
                    },
                );
            }
        }));
    }

    /// `open` gives the start and the length of a field's value, whether it is missing, and whether the shape knows it.
    #[allow(clippy::too_many_arguments)]
    #[inline(always)]
    fn decode_rows<S: Simd, T: Shape>(
        &self,
        simd: S,
        shape: T,
        fields: Fields<'_>,
        index: usize,
        rows: u64,
        out: &mut DecodeTarget<'_>,
        open: impl Fn(usize, usize) -> (usize, usize, bool, bool),
    ) {
        let (mut present, mut set, mut unknown) = (0, 0, 0);
        let (values, presence) = out.parts::<i64>();
        for bit in bits::ones(rows) {
            let (start, end) = fields.span(64 * index + bit);
            let (inner, len, missing, is_known) = open(start, end);
            match if is_known { shape.value(simd, fields.data, inner, len) } else { None } {
                Some(value) if T::IS_BIT => set |= (value as u64) << bit,
                Some(value) => values[64 * index + bit] = value,
                None => unknown |= 1 << bit,
            }
            present |= u64::from(!missing) << bit;
        }
        if T::IS_BIT {
            values[index] |= set as i64;
        }
        presence[index] |= present & !unknown;
        for row in bits::ones(unknown).map(|bit| 64 * index + bit) {
            self.decode_plainly(fields.get(row), row, out);
        }
    }

    #[inline(never)]
    fn decode_plainly(&self, field: &[u8], row: usize, out: &mut DecodeTarget<'_>) {
        if let Ok(Some(Read::Value(cell))) = self.read(field) {
            out.set(row, cell);
        }
    }

    /// Decodes a column of bytes, whose chunk lies at `offset` in `data`. Most text stays where it
    /// is; what has to be rewritten is appended.
    pub fn decode_bytes(
        &self,
        level: Level,
        fields: Fields<'_>,
        offset: usize,
        data: &mut Buffer<u8>,
        mut out: DecodeTarget<'_>,
    ) -> Result<()> {
        debug_assert_eq!(self.physical_type(), PhysicalType::Bytes);
        let (rules, wanted) = (self.rules(), out.rows);
        let simple = self.is_text() && !rules.trim && rules.missing == [b""];
        let quote = rules.quote.filter(|_| fields.may_have.quotes);
        // A quoted field that is empty, or may have to be unescaped, is left to the plain reader.
        let least_quoted = if fields.may_have.escapes { usize::MAX } else { 3 };
        dispatch!(level, |_| {
            for (index, &wanted) in wanted.iter().enumerate().filter(|(_, wanted)| **wanted != 0) {
                let (mut present, mut odd) = (0, if simple { 0 } else { wanted });
                let ((spans, presence), text) = (out.parts::<[u32; 2]>(), &data[offset..]);
                for bit in bits::ones(wanted & !odd) {
                    let (start, end) = fields.span(64 * index + bit);
                    let is_quoted = quote.is_some_and(|quote| text[start] == quote);
                    let inset = usize::from(is_quoted & (end - start >= least_quoted));
                    spans[64 * index + bit] = [offset + start + inset, offset + end - inset].map(|at| at as u32);
                    present |= u64::from(start != end) << bit;
                    odd |= u64::from(is_quoted & (inset == 0)) << bit;
                }
                presence[index] |= present & !odd;
                for row in bits::ones(odd).map(|bit| 64 * index + bit) {
                    let (start, end) = fields.span(row);
                    self.decode_odd_bytes((offset + start, offset + end), row, data, &mut out)?;
                }
            }
            Ok(())
        })
    }

    #[inline(never)]
    fn decode_odd_bytes(
        &self,
        (start, end): (usize, usize),
        row: usize,
        data: &mut Buffer<u8>,
        out: &mut DecodeTarget<'_>,
    ) -> Result<()> {
        let Ok(Some(Read::Text(text, quoted))) = self.read(&data[start..end]) else { return Ok(()) };
        let (start, len) = (text.as_ptr().addr() - data.as_ptr().addr(), text.len());
        if self.is_text() && !(quoted && self.rules.has_escapes(text)) {
            out.set_span(row, start, start + len);
            return Ok(());
        }
        let (at, mut written) = (data.len(), 0);
        data.resize(at + len.max(12), 0)?;
        let (old, new) = data.split_at_mut(at);
        if self.is_text() {
            new[..len].copy_from_slice(&old[start..start + len]);
            written = self.rules.unescape(&mut new[..len]);
        } else {
            strict::decode_bytes(&old[start..start + len], self.data_type, |byte| {
                new[written] = byte;
                written += 1;
            });
        }
        out.set_span(row, at, at + written);
        Ok(())
    }
}
