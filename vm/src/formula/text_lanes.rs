//! Runs the instructions on text for a block of rows, beside the integer lanes.
//!
//! A register of text is a column of the batch, read in place, or a span for each row in bytes of
//! its own. A function copies its rows one after another, and then works on all their bytes at once:
//!
//! ```text
//! s           "Oslo"   "BERN"
//! lower(s)    0..4     4..8       in "oslobern"
//! ```
//!
//! **Only the wanted rows are computed**, since the others were never loaded. An instruction that
//! has no room for its text gives up, and leaves its rows to `exact`.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use tamis_core::{
    Result,
    bits::{self, WORD_ROWS},
    budget::{Budget, Buffer},
    column::{Bytes, Values},
    simd::Level,
};

use super::{
    exact::holds,
    operation::{Operation, TextFunction},
    register::{Block, Inputs, Mask, Register, TOO_WIDE, keep},
    scalar::{Scalar, length},
    tape::Step,
    text,
};
use crate::{condition::Operator, kernel::Searchers};

/// A text of up to this many bytes is copied as so many, which takes no call and no branch.
const SHORT_BYTES: usize = 32;

/// The texts of all registers may take one part in this many of the budget.
const BUDGET_PARTS: usize = 128;

/// The texts that the registers of one thread hold.
pub struct TextRegisters {
    sources: Vec<Source>,
    /// What their bytes may take, within the budget.
    max_bytes: usize,
    budget: Budget,
    /// The bytes that have been written since this was last cleared.
    pub work: usize,
    /// The caches of the regular expressions that this thread has run.
    pub searchers: Searchers,
}

/// Where the texts of one register are.
struct Source {
    place: Place,
    bytes: Buffer<u8>,
    /// How many of those have been written.
    len: usize,
}

#[derive(Clone, Copy)]
enum Place {
    /// The register is this column.
    Column(usize),
    /// Its values are spans in the one buffer of this column.
    PartsOf(usize),
    /// Its values are spans in its own bytes.
    Own,
    /// The same, and each row has all of those.
    Constant,
}

/// The text of each row of a block.
#[derive(Clone, Copy)]
pub struct Texts<'a> {
    bytes: Bytes<'a>,
    /// The position in `bytes` of the block's first row.
    first: usize,
    /// If a register has written these texts, how many bytes they take.
    own_len: Option<usize>,
}

impl<'a> Texts<'a> {
    /// The text of a row, counted in the block.
    #[inline(always)]
    pub fn get(self, row: usize) -> &'a [u8] {
        self.bytes.get(self.first + row)
    }

    /// Appends the texts of some rows to `bytes`, and sets their spans in it.
    pub fn copy(self, rows: &Mask, spans: &mut [[u32; 2]], bytes: &mut Buffer<u8>) -> Result<()> {
        let len = bytes.len();
        if let (Some(own_len), Bytes::Spans(own_spans, data)) = (self.own_len, self.bytes) {
            for row in bits::rows(rows) {
                spans[row] = own_spans[row].map(|place| (len + place as usize) as u32);
            }
            return bytes.extend(&data[..own_len]);
        }
        let more: usize = bits::rows(rows).map(|row| self.get(row).len()).sum();
        bytes.resize(len + more + SHORT_BYTES, 0)?;
        let mut writer = Writer {
            max_len: bytes.len(),
            bytes,
            len,
            spans,
        };
        let written = writer.each_row(rows, |writer, row| writer.append_part(self, row, whole));
        debug_assert!(written.is_some(), "there is room for all");
        bytes.truncate(len + more);
        Ok(())
    }
}

/// Fills a register with texts.
struct Writer<'a> {
    /// It is longer than what has been written.
    bytes: &'a mut Buffer<u8>,
    len: usize,
    max_len: usize,
    spans: &'a mut [[u32; 2]],
}

impl Writer<'_> {
    /// Appends `source[range]`, unless there is no room.
    #[inline(always)]
    fn append(&mut self, source: &[u8], range: Range<usize>) -> Option<()> {
        let len = range.len();
        let short = source.get(range.start..).and_then(<[u8]>::first_chunk);
        let room = self.bytes.get_mut(self.len..);
        match (short, room.and_then(<[u8]>::first_chunk_mut::<SHORT_BYTES>)) {
            (Some(short), Some(room)) if len <= SHORT_BYTES => {
                *room = *short;
                self.len += len;
                Some(())
            }
            _ => self.append_any(source.get(range).unwrap_or_default()),
        }
    }

    #[inline(never)]
    fn append_any(&mut self, text: &[u8]) -> Option<()> {
        let end = self.len + text.len();
        if end + SHORT_BYTES > self.bytes.len() {
            let len = self.max_len.min(2 * (end + SHORT_BYTES));
            self.bytes.grow_to(len, 0).ok()?;
        }
        self.bytes.get_mut(self.len..end)?.copy_from_slice(text);
        self.len = end;
        Some(())
    }

    /// Appends a part of the text of a row.
    #[inline(always)]
    fn append_part(
        &mut self,
        texts: Texts<'_>,
        row: usize,
        part: impl FnOnce(&[u8]) -> Range<usize>,
    ) -> Option<()> {
        let (source, start, end) = texts.bytes.locate(texts.first + row);
        let part = part(source.get(start..end).unwrap_or_default());
        self.append(
            source,
            start.saturating_add(part.start)..start.saturating_add(part.end),
        )
    }

    /// Appends a text, with `to` in the place of each of some ranges.
    #[inline(always)]
    fn append_replaced(
        &mut self,
        text: &[u8],
        ranges: impl Iterator<Item = Range<usize>>,
        to: &[u8],
    ) -> Option<()> {
        let mut done = 0;
        for range in ranges {
            self.append(text, done..range.start)?;
            self.append(to, whole(to))?;
            done = range.end;
        }
        self.append(text, done..text.len())
    }

    /// `replace` of one byte. A short text takes one comparison of vectors, and one copy for each piece.
    #[inline(never)]
    fn replace_byte(&mut self, texts: Texts<'_>, rows: &Mask, from: u8, to: &[u8]) -> Option<()> {
        let padded_to = [to, &[0; SHORT_BYTES]].concat();
        self.each_row(rows, |writer, row| {
            let (data, start, end) = texts.bytes.locate(texts.first + row);
            let own = data.get(start..end).unwrap_or_default();
            let Some(found) = text::short_places(data.get(start..)?, own.len(), from) else {
                return writer.append_replaced(own, text::occurrences(own, &[from]), to);
            };
            let mut done = start;
            for place in bits::ones(found) {
                writer.append(data, done..start + place)?;
                writer.append(&padded_to, whole(to))?;
                done = start + place + 1;
            }
            writer.append(data, done..start + own.len())
        })
    }

    /// Makes the text of each of some rows what `write` appends for it.
    #[inline(always)]
    fn each_row(
        &mut self,
        rows: &Mask,
        mut write: impl FnMut(&mut Self, usize) -> Option<()>,
    ) -> Option<()> {
        for (word, &wanted) in rows.iter().enumerate() {
            for bit in bits::ones(wanted) {
                let row = word * WORD_ROWS + bit;
                let start = self.len;
                write(self, row)?;
                self.spans[row] = [start as u32, self.len as u32];
            }
        }
        Some(())
    }

    /// Makes the text of each of some rows a part of its text in `texts`, which are at `place`. Parts of
    /// a column with one buffer are not copied. Gives the place of the result.
    #[inline(always)]
    fn parts(
        &mut self,
        texts: Texts<'_>,
        place: Place,
        rows: &Mask,
        mut part_of: impl FnMut(usize, &[u8]) -> Range<usize>,
    ) -> Option<Place> {
        let (Place::Column(column) | Place::PartsOf(column), Bytes::Spans(spans, data)) =
            (place, texts.bytes)
        else {
            self.each_row(rows, |out, row| {
                out.append_part(texts, row, |own| part_of(row, own))
            })?;
            return Some(Place::Own);
        };
        let spans = &spans[texts.first..];
        for (word, &wanted) in rows.iter().enumerate() {
            for row in bits::ones(wanted).map(|bit| word * WORD_ROWS + bit) {
                let part = part_of(row, Bytes::Spans(spans, data).get(row));
                let start = spans[row][0];
                self.spans[row] = [start + part.start as u32, start + part.end as u32];
            }
        }
        Some(Place::PartsOf(column))
    }

    /// `split_part` at one byte, with a `number` from 1. A short text takes one comparison of vectors.
    #[inline(never)]
    fn split_at_byte(
        &mut self,
        texts: Texts<'_>,
        place: Place,
        rows: &Mask,
        byte: u8,
        number: i64,
    ) -> Option<Place> {
        self.parts(
            texts,
            place,
            rows,
            #[inline(always)]
            |row, own| {
                let (data, start, _) = texts.bytes.locate(texts.first + row);
                let from = data.get(start..).unwrap_or_default();
                match text::short_places(from, own.len(), byte) {
                    Some(separators) => text::split_short(separators, own.len(), number),
                    None => text::split_part(own, &[byte], number),
                }
            },
        )
    }

    /// Does what [`parts`](Self::parts) does for a short part, if no text need be copied.
    #[inline(never)]
    fn short_parts(
        &mut self,
        texts: Texts<'_>,
        place: Place,
        rows: &Mask,
        part: ShortPart,
    ) -> Option<Place> {
        let (Place::Column(column) | Place::PartsOf(column), Bytes::Spans(spans, data)) =
            (place, texts.bytes)
        else {
            return None;
        };
        let pairs = spans[texts.first..].iter().zip(self.spans.iter_mut());
        for (row, (&[start, end], out)) in pairs.enumerate() {
            let at = |offset: u32| end.min(start.saturating_add(offset));
            *out = [at(part.start), at(part.end)];
            let is_ascii = head_at(data, start).is_some_and(|head| head & part.high_bits == 0);
            if !is_ascii && rows[row / WORD_ROWS] >> (row % WORD_ROWS) & 1 == 1 {
                let text = data.get(start as usize..end as usize).unwrap_or_default();
                let count = i64::from(part.end - part.start);
                let own = text::substring(text, i64::from(part.start) + 1, Some(count));
                *out = [start + own.start as u32, start + own.end as u32];
            }
        }
        Some(Place::PartsOf(column))
    }

    /// Copies some rows into an empty register. If they lie close together, as in a page of Parquet, what is
    /// between them comes along.
    #[inline(always)]
    fn copy_rows(&mut self, texts: Texts<'_>, rows: &Mask) -> Option<()> {
        if let Bytes::Spans(spans, data) = texts.bytes
            && let spans = &spans[texts.first..]
            && let Some(stretch) = dense_stretch(spans, rows)
            && let Some(all) = data.get(stretch.start as usize..stretch.end as usize)
            && self.append_any(all).is_some()
        {
            for (own, span) in self.spans.iter_mut().zip(spans) {
                *own = span.map(|place| place.wrapping_sub(stretch.start));
            }
            return Some(());
        }
        self.each_row(rows, |out, row| out.append_part(texts, row, whole))
    }

    /// Changes the case of all rows as if they were ASCII, and then redoes those that are not.
    #[inline(never)]
    fn change_case(&mut self, function: TextFunction, texts: Texts<'_>, rows: &Mask) -> Option<()> {
        self.copy_rows(texts, rows)?;
        let written = &mut self.bytes[..self.len];
        if function == TextFunction::Lower {
            written.make_ascii_lowercase();
        } else {
            written.make_ascii_uppercase();
        }
        if written.is_ascii() {
            return Some(());
        }
        let others = retain(rows, |row| {
            let own = texts.get(row);
            !own.is_ascii() && !text::changes_only_ascii(function, own)
        });
        self.each_row(&others, |out, row| {
            out.append_any(text::with_case(function, texts.get(row)).as_bytes())
        })
    }
}

/// The bytes from the first text of some rows to the last, unless most of them belong to none.
#[inline(always)]
fn dense_stretch(spans: &[[u32; 2]], rows: &Mask) -> Option<Range<u32>> {
    /// The length before a text in Parquet, and as much again.
    const ALLOWED_GAP: u64 = 8;
    let mut stretch = Range {
        start: u32::MAX,
        end: 0,
    };
    let mut allowed = 0;
    let mut add = |[start, end]: [u32; 2]| {
        stretch = stretch.start.min(start)..stretch.end.max(end);
        allowed += u64::from(end.saturating_sub(start)) + ALLOWED_GAP;
    };
    for (&word, spans) in rows.iter().zip(spans.chunks(WORD_ROWS)) {
        if word == !0 {
            spans.iter().copied().for_each(&mut add);
        } else {
            bits::ones(word).for_each(|bit| add(spans[bit]));
        }
    }
    (!stretch.is_empty() && stretch.len() as u64 <= allowed).then_some(stretch)
}

/// The same few characters near the start of each text.
#[derive(Clone, Copy)]
struct ShortPart {
    /// The characters before it, and those up to its end.
    start: u32,
    end: u32,
    /// If a text's head has none of these bits, each of those characters is one byte.
    high_bits: u128,
}

impl ShortPart {
    /// The part of `count` characters from a position, if it lies within a head.
    fn new(from: i64, count: i64) -> Option<Self> {
        let start = u32::try_from(from).ok()?.checked_sub(1)?;
        let end = start.checked_add(count.try_into().ok()?)?;
        let high_bits = HEAD_MASKS.get(end as usize)? & u128::from_le_bytes([0x80; HEAD_BYTES]);
        Some(Self {
            start,
            end,
            high_bits,
        })
    }
}

/// The value of a register, if it has the same in all rows of a block.
fn only_value(register: &Register, block: &Block) -> Option<i64> {
    let first = register.values[0];
    let values = register.values[..block.rows()].iter();
    (values.fold(0, |others, value| others | (value ^ first)) == 0).then_some(first)
}

/// The *head* of a text is this many bytes from its start, whatever its length.
const HEAD_BYTES: usize = 16;

/// For each length, the bits of a head that belong to the text.
const HEAD_MASKS: [u128; HEAD_BYTES + 1] = {
    let mut masks = [u128::MAX; HEAD_BYTES + 1];
    let mut len = 0;
    while len < HEAD_BYTES {
        masks[len] = (1 << (8 * len)) - 1;
        len += 1;
    }
    masks
};

#[inline(always)]
fn head_at(data: &[u8], start: u32) -> Option<u128> {
    let head = data.get(start as usize..)?.first_chunk()?;
    Some(u128::from_le_bytes(*head))
}

fn whole(text: &[u8]) -> Range<usize> {
    0..text.len()
}

/// Those of some rows that pass a test.
#[inline(always)]
fn retain(rows: &Mask, mut passes: impl FnMut(usize) -> bool) -> Mask {
    let mut kept = *rows;
    for (word, kept) in kept.iter_mut().enumerate() {
        *kept = bits::retain(*kept, |bit| passes(word * WORD_ROWS + bit));
    }
    kept
}

impl TextRegisters {
    /// No registers yet.
    pub fn new(budget: &Budget) -> Self {
        Self {
            sources: Vec::new(),
            max_bytes: budget.limit() / BUDGET_PARTS,
            budget: budget.clone(),
            work: 0,
            searchers: Searchers::new(budget),
        }
    }

    /// The texts in a register, which has this number.
    #[inline(always)]
    pub fn texts<'a>(
        &'a self,
        number: usize,
        register: &'a Register,
        inputs: &'a dyn Inputs,
        block: &Block,
    ) -> Texts<'a> {
        texts_in(&self.sources[number], register, inputs, block)
    }

    /// Runs an instruction that reads or makes text. `out` has the rows that are valid and missing
    /// by its operands. For a `Select`, `out.truth` has the rows that take the first choice.
    #[inline(never)]
    pub fn run<'r>(
        &mut self,
        step: &Step,
        operand: &dyn Fn(usize) -> &'r Register,
        inputs: &dyn Inputs,
        block: &Block,
        out: &mut Register,
    ) {
        let empty = || Source {
            place: Place::Own,
            bytes: Buffer::new(&self.budget),
            len: 0,
        };
        if self.sources.len() <= step.register {
            self.sources.resize_with(step.register + 1, empty);
        }
        let mut source = std::mem::replace(&mut self.sources[step.register], empty());
        source.place = Place::Own;
        source.len = 0;
        keep(&mut out.valid, block.wanted);
        out.denominator = 1;
        if self
            .try_run(step, operand, inputs, block, &mut source, out)
            .is_none()
        {
            out.give_up();
        }
        self.sources[step.register] = source;
    }

    #[inline(always)]
    fn try_run<'r>(
        &mut self,
        step: &Step,
        operand: &dyn Fn(usize) -> &'r Register,
        inputs: &dyn Inputs,
        block: &Block,
        source: &mut Source,
        out: &mut Register,
    ) -> Option<()> {
        use TextFunction::*;
        let sources = &self.sources;
        let texts = |index: usize| {
            texts_in(
                &sources[step.operands[index]],
                operand(index),
                inputs,
                block,
            )
        };
        let place_of_first = || sources[step.operands[0]].place;
        let is_constant =
            |index: usize| matches!(sources[step.operands[index]].place, Place::Constant);
        let last = step.operands.len().saturating_sub(1);
        let rows = out.valid;
        let mut writer = Writer {
            bytes: &mut source.bytes,
            len: 0,
            max_len: (self.max_bytes / sources.len()).min(u32::MAX as usize),
            spans: cast_slice_mut(&mut out.values),
        };
        match &step.operation {
            Operation::Column(column, _) => source.place = Place::Column(*column),
            Operation::Constant(Scalar::Bytes(text)) => {
                writer.append_any(text)?;
                writer.spans.fill([0, text.len() as u32]);
                source.place = Place::Constant;
            }
            Operation::Select => {
                let choices = [texts(2), texts(1)];
                let takes_first = |row: usize| out.truth[row / WORD_ROWS] >> (row % WORD_ROWS) & 1;
                writer.each_row(&rows, |writer, row| {
                    writer.append_part(choices[takes_first(row) as usize], row, whole)
                })?;
            }
            Operation::Text(function @ (Lower | Upper)) => {
                writer.change_case(*function, texts(0), &rows)?;
            }
            Operation::Text(Trim) => {
                source.place = writer.parts(texts(0), place_of_first(), &rows, |_, own| {
                    text::trimmed(own)
                })?;
            }
            Operation::Text(Substr) => {
                let (texts, from, count) = (texts(0), operand(1), operand(last));
                if from.denominator != 1 || count.denominator != 1 {
                    return None;
                }
                let count_at = |row: usize| (last == 2).then(|| count.values[row]);
                if last == 2
                    && let Some(from) = only_value(from, block)
                    && let Some(count) = only_value(count, block)
                    && let Some(part) = ShortPart::new(from, count)
                    && let Some(place) = writer.short_parts(texts, place_of_first(), &rows, part)
                {
                    source.place = place;
                    return Some(());
                }
                out.valid = retain(&rows, |row| count_at(row).is_none_or(|count| count >= 0));
                source.place = writer.parts(
                    texts,
                    place_of_first(),
                    &out.valid,
                    #[inline(always)]
                    |row, own| text::substring(own, from.values[row], count_at(row)),
                )?;
            }
            Operation::Text(Concat) => {
                let parts: Vec<Texts<'_>> = (0..=last).map(texts).collect();
                writer.each_row(&rows, |writer, row| {
                    parts
                        .iter()
                        .try_for_each(|&part| writer.append_part(part, row, whole))
                })?;
            }
            Operation::Text(Replace) => {
                let [texts, from, to] = [0, 1, 2].map(texts);
                if is_constant(1)
                    && is_constant(2)
                    && let &[byte] = from.get(0)
                {
                    writer.replace_byte(texts, &rows, byte, to.get(0))?;
                } else {
                    writer.each_row(&rows, |writer, row| {
                        let own = texts.get(row);
                        writer.append_replaced(
                            own,
                            text::occurrences(own, from.get(row)),
                            to.get(row),
                        )
                    })?;
                }
            }
            Operation::Text(SplitPart) => {
                let [texts, separators] = [0, 1].map(texts);
                let numbers = Some(operand(2)).filter(|numbers| numbers.denominator == 1)?;
                if is_constant(1)
                    && let &[byte] = separators.get(0)
                    && let Some(number @ 1..) = only_value(numbers, block)
                    && number != TOO_WIDE
                {
                    source.place =
                        writer.split_at_byte(texts, place_of_first(), &rows, byte, number)?;
                } else {
                    out.valid = retain(&rows, |row| ![0, TOO_WIDE].contains(&numbers.values[row]));
                    source.place =
                        writer.parts(texts, place_of_first(), &out.valid, |row, own| {
                            text::split_part(own, separators.get(row), numbers.values[row])
                        })?;
                }
            }
            Operation::Extract(pattern) => {
                let texts = texts(0);
                let mut search = pattern.search(&mut self.searchers);
                let mut missing = out.missing;
                let place = writer.parts(
                    texts,
                    place_of_first(),
                    &rows,
                    #[inline(always)]
                    |row, own| {
                        self.work += own.len();
                        let found = search.extract_at(texts.bytes, texts.first + row);
                        missing[row / WORD_ROWS] |= u64::from(found.is_none()) << (row % WORD_ROWS);
                        found.unwrap_or_default()
                    },
                );
                search.finish(&mut self.searchers);
                source.place = place?;
                out.missing = missing;
                keep(&mut out.valid, missing.map(|word| !word));
            }
            Operation::ReplaceMatches(pattern) => {
                let [texts, to] = [0, last].map(texts);
                let mut search = pattern.search(&mut self.searchers);
                let written = writer.each_row(&rows, |writer, row| {
                    let own = texts.get(row);
                    self.work += own.len();
                    writer.append_replaced(own, search.find_all(own), to.get(row))
                });
                search.finish(&mut self.searchers);
                written?;
            }
            Operation::KeyNumber(keys) => {
                let Texts { bytes, first, .. } = texts(0);
                keys.number_texts(bytes, first, &rows, &mut out.values);
                out.magnitude = keys.number_limit();
                return Some(());
            }
            Operation::Text(Length) => {
                let texts = texts(0);
                out.magnitude = 0;
                for row in bits::rows(&rows) {
                    out.values[row] = length(texts.get(row)) as i64;
                    out.magnitude |= out.values[row] as u64;
                }
                return Some(());
            }
            Operation::Text(function @ (StartsWith | EndsWith | Contains)) => {
                let (a, b) = (texts(0), texts(1));
                out.truth = retain(&rows, |row| {
                    text::has_part(*function, a.get(row), b.get(row))
                });
            }
            Operation::Compare(operator @ (Operator::Eq | Operator::Ne)) => {
                let equal = match [0, 1].map(is_constant) {
                    [_, true] => rows_with_text(texts(0), texts(1).get(0), &rows),
                    [true, _] => rows_with_text(texts(1), texts(0).get(0), &rows),
                    _ => equal_rows(texts(0), texts(1), &rows),
                };
                out.truth = equal.map(|word| {
                    if *operator == Operator::Eq {
                        word
                    } else {
                        !word
                    }
                });
            }
            Operation::Compare(operator) => {
                let (a, b) = (texts(0), texts(1));
                out.truth = retain(&rows, |row| holds(*operator, a.get(row).cmp(b.get(row))));
            }
            Operation::Matches(pattern) => {
                let Texts { bytes, first, .. } = texts(0);
                let mut search = pattern.search(&mut self.searchers);
                for (word, &wanted) in rows.iter().enumerate() {
                    let first = first + word * WORD_ROWS;
                    out.truth[word] =
                        search.matching_rows(Level::best(), bytes, first, wanted, &mut self.work);
                }
                search.finish(&mut self.searchers);
            }
            Operation::Member(keys) => {
                let Texts { bytes, first, .. } = texts(0);
                for (word, &wanted) in rows.iter().enumerate().filter(|(_, rows)| **rows != 0) {
                    out.truth[word] = keys.contains_texts(bytes, first + word * WORD_ROWS, wanted);
                }
            }
            _ => return None,
        }
        self.work += writer.len;
        source.len = writer.len;
        Some(())
    }
}

#[inline(always)]
fn texts_in<'a>(
    source: &'a Source,
    register: &'a Register,
    inputs: &'a dyn Inputs,
    block: &Block,
) -> Texts<'a> {
    let spans = cast_slice(&register.values);
    let texts_of = |column| match inputs.column(column).values {
        Values::Bytes(bytes) => bytes,
        _ => Bytes::Spans(spans, &[]),
    };
    let (bytes, first) = match source.place {
        Place::Column(column) => (texts_of(column), block.first_word * WORD_ROWS),
        Place::PartsOf(column) => match texts_of(column) {
            Bytes::Spans(_, data) => (Bytes::Spans(spans, data), 0),
            _ => (Bytes::Spans(spans, &[]), 0),
        },
        Place::Own | Place::Constant => (Bytes::Spans(spans, &source.bytes), 0),
    };
    let own_len = matches!(source.place, Place::Own | Place::Constant).then_some(source.len);
    Texts {
        bytes,
        first,
        own_len,
    }
}

/// Which of some rows have this text.
#[inline(never)]
fn rows_with_text(texts: Texts<'_>, text: &[u8], rows: &Mask) -> Mask {
    let mut candidates = *rows;
    if let Bytes::Spans(spans, data) = texts.bytes {
        let len = text.len() as u32;
        let mut head = [0; size_of::<u64>()];
        let known = text.len().min(head.len());
        head[..known].copy_from_slice(&text[..known]);
        let (head, mask) = (u64::from_le_bytes(head), bits::low_bits(8 * known));
        // The length and the first bytes rule out most rows, without a branch.
        let may_match = |&[start, end]: &[u32; 2]| {
            let own = data.get(start as usize..).and_then(<[u8]>::first_chunk);
            let own = own.map_or(head, |&own| u64::from_le_bytes(own));
            u64::from((own ^ head) & mask | u64::from(end.wrapping_sub(start) ^ len) == 0)
        };
        for (word, spans) in candidates
            .iter_mut()
            .zip(spans[texts.first..].chunks(WORD_ROWS))
        {
            if *word != 0 {
                *word &= spans
                    .iter()
                    .rfold(0, |word, span| 2 * word + may_match(span));
            }
        }
    }
    retain(&candidates, |row| texts.get(row) == text)
}

/// Which of some rows have the same text in both.
#[inline(never)]
fn equal_rows(a: Texts<'_>, b: Texts<'_>, rows: &Mask) -> Mask {
    let (Bytes::Spans(a_spans, a_data), Bytes::Spans(b_spans, b_data)) = (a.bytes, b.bytes) else {
        return retain(rows, |row| a.get(row) == b.get(row));
    };
    let (a_spans, b_spans) = (&a_spans[a.first..], &b_spans[b.first..]);
    // Lengths and heads decide most rows, without a branch.
    retain(
        rows,
        #[inline(always)]
        |row| {
            let ([a_start, a_end], [b_start, b_end]) = (a_spans[row], b_spans[row]);
            let len = a_end.wrapping_sub(a_start);
            let are_as_long = len == b_end.wrapping_sub(b_start);
            let (Some(a_head), Some(b_head)) = (head_at(a_data, a_start), head_at(b_data, b_start))
            else {
                return a.get(row) == b.get(row);
            };
            let mask = HEAD_MASKS[HEAD_BYTES.min(len as usize)];
            let are_alike = are_as_long & ((a_head ^ b_head) & mask == 0);
            if are_alike & (len as usize > HEAD_BYTES) {
                return a.get(row) == b.get(row);
            }
            are_alike
        },
    )
}
