//! Writes a few dozen rows in two steps: first the text of each cell is found, a column at a time, and
//! then those texts are joined in the order of the rows.
//!
//! Numbers are printed into slots of one size, so that none waits for the length of the one before.
//! So are JSON's short strings. Other texts stay where they are. **A cell that is long, or needs quotes, is left to its writer.**

use tamis_core::{
    Result,
    bits::{self, Bits, WORD_ROWS},
    budget::{Budget, Buffer},
    column::{Bytes, Column, Values},
    simd::{Portable, Simd},
    text::{self, NUMBER_BYTES},
};

use super::{
    buffer::{OutputBuffer, SHORT_BYTES},
    format::{ColumnWriter, CommonValues, Printer, TextFormat},
};
use crate::storage::{RawText, Texts};

/// A slot has room for the name that JSON has before a number, and for that number.
const SLOT_BYTES: usize = SHORT_BYTES;
const MAX_PREFIX_BYTES: usize = SLOT_BYTES - NUMBER_BYTES;

/// With fewer rows at a time, the two steps do not pay.
const MIN_ROWS: usize = 8;

/// The texts that every column may use come first among the sources. Each column's own follows.
const SLOTS: u32 = 0;
const FIXED_TEXTS: u32 = 1;
const SHARED_SOURCES: usize = 2;

/// Where the text of a cell is, without its separator.
#[derive(Clone, Copy)]
struct Span {
    source: u32,
    start: u32,
    len: u32,
}

impl Span {
    /// Marks a cell that is left to its writer.
    const LEFT: Self = Self {
        source: SLOTS,
        start: 0,
        len: u32::MAX,
    };

    #[inline(always)]
    fn new(source: u32, start: usize, len: usize) -> Self {
        match (u32::try_from(start), u32::try_from(len)) {
            (Ok(start), Ok(len)) => Self { source, start, len },
            _ => Self::LEFT,
        }
    }
}

/// The cells of some rows.
pub(super) struct Cells {
    /// Those of the first row, then those of the second, and so on.
    spans: Buffer<Span>,
    slots: Buffer<[u8; SLOT_BYTES]>,
    /// What these may take together.
    max_bytes: usize,
}

/// The spans of one column.
struct ColumnSpans<'a> {
    spans: &'a mut [Span],
    width: usize,
}

impl ColumnSpans<'_> {
    #[inline(always)]
    fn set(&mut self, index: usize, span: Span) {
        self.spans[index * self.width] = span;
    }

    #[inline(always)]
    fn fill(&mut self, rows: &[u32], mut span_of: impl FnMut(usize) -> Span) {
        for (spans, &row) in self.spans.chunks_mut(self.width).zip(rows) {
            spans[0] = span_of(row as usize);
        }
    }
}

impl Cells {
    pub fn new(max_bytes: usize, budget: &Budget) -> Self {
        Self {
            spans: Buffer::new(budget),
            slots: Buffer::new(budget),
            max_bytes,
        }
    }

    /// How many rows of so many writers it takes at a time, unless they are too wide for it.
    pub fn max_rows(&self, width: usize) -> Option<usize> {
        let rows = self.max_bytes / (width * (SLOT_BYTES + size_of::<Span>()));
        (rows >= MIN_ROWS).then_some(rows.min(WORD_ROWS))
    }

    /// Finds the cells of up to [`max_rows`](Self::max_rows).
    #[inline(always)]
    pub fn find<S: Simd>(
        &mut self,
        simd: S,
        format: &TextFormat,
        writers: &[ColumnWriter<'_>],
        printer: &Printer,
        rows: &[u32],
    ) -> Result<()> {
        let width = writers.len();
        self.spans.grow_to(width * rows.len(), Span::LEFT)?;
        let mut used_slots = 0;
        for (place, writer) in writers.iter().enumerate() {
            let source = (SHARED_SOURCES + place) as u32;
            let spans = &mut self.spans[place..];
            let mut spans = ColumnSpans { spans, width };
            match *writer {
                ColumnWriter::Entries(coded, printed) => {
                    let present = present_among(coded.present, rows);
                    let span_of = |entry| {
                        let text = printed.range(entry);
                        Span::new(source, text.start, text.len() - 1)
                    };
                    spans.fill(rows, |row| span_of(coded.codes[row] as usize));
                    for index in bits::ones(!present & bits::low_bits(rows.len())) {
                        spans.set(index, span_of(coded.dictionary.len));
                    }
                }
                ColumnWriter::Copy { run, .. }
                    if run.count == 1 || run.delimiter == run.separator =>
                {
                    spans.fill(rows, |row| {
                        let (start, end) = run.fields.spanning(row, run.count);
                        Span::new(source, start, end - start)
                    });
                }
                ColumnWriter::Common {
                    values,
                    present,
                    position,
                } => {
                    let present = present_among(present, rows);
                    let prefix =
                        &printer.fixed_texts.text()[printer.fixed_texts.range(2 * position)];
                    let missing = printer.fixed_texts.range(2 * position + 1);
                    let missing = Span::new(FIXED_TEXTS, missing.start, missing.len() - 1);
                    if let CommonValues::Texts(texts) = values
                        && !format.is_json()
                    {
                        find_plain_texts(simd, format, texts, source, rows, &mut spans);
                    } else {
                        self.slots
                            .grow_to(used_slots + rows.len(), [0; SLOT_BYTES])?;
                        let slots = ColumnSlots {
                            slots: &mut self.slots[used_slots..][..rows.len()],
                            first_slot: used_slots,
                            prefix,
                            spans: &mut spans,
                        };
                        slots.print(values, rows, present);
                        used_slots += rows.len();
                    }
                    for index in bits::ones(!present & bits::low_bits(rows.len())) {
                        spans.set(index, missing);
                    }
                }
                ColumnWriter::RawText(RawText {
                    texts:
                        Texts::Strict(Column {
                            values: Values::Bytes(texts),
                            present,
                        }),
                    ..
                }) => {
                    find_plain_texts(simd, format, texts, source, rows, &mut spans);
                    let present = present_among(present, rows);
                    for index in bits::ones(!present & bits::low_bits(rows.len())) {
                        spans.set(index, Span::LEFT);
                    }
                }
                _ => spans.fill(rows, |_| Span::LEFT),
            }
        }
        Ok(())
    }

    /// The texts that the spans of some writers point into.
    fn sources<'a>(
        &'a self,
        writers: &'a [ColumnWriter<'a>],
        fixed_texts: &'a [u8],
    ) -> Vec<&'a [u8]> {
        let shared: [_; SHARED_SOURCES] = [self.slots.as_flattened(), fixed_texts];
        let own = writers.iter().map(|writer| match writer {
            ColumnWriter::Entries(_, printed) => printed.text(),
            ColumnWriter::Copy { run, .. } => run.fields.data,
            ColumnWriter::Common {
                values: CommonValues::Texts(texts),
                ..
            }
            | ColumnWriter::RawText(RawText {
                texts:
                    Texts::Strict(Column {
                        values: Values::Bytes(texts),
                        ..
                    }),
                ..
            }) => only_buffer(*texts).unwrap_or_default(),
            _ => &[],
        });
        shared.into_iter().chain(own).collect()
    }

    /// Appends the rows whose cells it has found, from the one at index `first`, until `out` has
    /// `target_len` bytes. Gives the index of the next row.
    #[inline(always)]
    pub fn join(
        &self,
        format: &TextFormat,
        writers: &[ColumnWriter<'_>],
        printer: &mut Printer,
        (rows, first): (&[u32], usize),
        out: &mut OutputBuffer,
        target_len: usize,
    ) -> Result<usize> {
        let Printer {
            fixed_texts,
            scratch,
        } = printer;
        let sources = self.sources(writers, fixed_texts.text());
        let width = writers.len();
        let spans = &self.spans[..width * rows.len()];
        let (separator, row_end) = (format.separator(), format.row_end());
        let mut next = first * width;
        let mut index = first;
        let mut place = 0;
        loop {
            let mut text = out.short_texts();
            while let Some(span) = spans.get(next)
                && let Some(from) = sources[span.source as usize].get(span.start as usize..)
                && text.put(from, span.len as usize, separator)
            {
                next += 1;
                place += 1;
                if place == width {
                    text.end_row(row_end);
                    index += 1;
                    place = 0;
                    if text.written() >= target_len {
                        break;
                    }
                }
            }
            text.finish();
            if next == spans.len() || place == 0 && out.written() >= target_len {
                return Ok(index);
            }
            let row = rows[index] as usize;
            format.write_field(&writers[place], row, out, fixed_texts, scratch)?;
            next += 1;
            place += 1;
            if place == width {
                format.end_row(out)?;
                index += 1;
                place = 0;
                if out.written() >= target_len {
                    return Ok(index);
                }
            }
        }
    }
}

/// A bit for each of up to 64 ascending rows that holds a value.
#[inline(always)]
fn present_among(present: Option<Bits<'_>>, rows: &[u32]) -> u64 {
    let all = bits::low_bits(rows.len());
    match (present, rows) {
        (Some(present), [first, .., last]) if (last - first) as usize + 1 == rows.len() => {
            present.skip(*first as usize).word(0) & all
        }
        (Some(present), _) => {
            let bits = rows.iter().map(|&row| present.get(row as usize));
            bits.rfold(0, |word, bit| word << 1 | u64::from(bit))
        }
        (None, _) => all,
    }
}

/// The values of up to 64 ascending rows, and then zeros.
#[inline(always)]
fn values_at<T: Copy + Default>(values: &[T], rows: &[u32]) -> [T; WORD_ROWS] {
    if let [first, .., last] = *rows
        && let Ok(&all) = <&[T; WORD_ROWS]>::try_from(&values[first as usize..=last as usize])
        && rows.len() == WORD_ROWS
    {
        return all;
    }
    let mut some = [T::default(); WORD_ROWS];
    for (value, &row) in some.iter_mut().zip(rows) {
        *value = values[row as usize];
    }
    some
}

/// The buffer that holds all of some texts, if one does.
#[inline(always)]
fn only_buffer(texts: Bytes<'_>) -> Option<&[u8]> {
    match texts {
        Bytes::Spans(_, data) | Bytes::Offsets(_, data) => Some(data),
        _ => None,
    }
}

/// Finds the texts that CSV can hold as they are.
#[inline(always)]
fn find_plain_texts<S: Simd>(
    simd: S,
    format: &TextFormat,
    texts: Bytes<'_>,
    source: u32,
    rows: &[u32],
    spans: &mut ColumnSpans<'_>,
) {
    let Some(token) = format.token_if_text_is_kept() else {
        return spans.fill(rows, |_| Span::LEFT);
    };
    let plain = PlainTexts {
        separator: format.separator(),
        token,
        source,
    };
    match texts {
        Bytes::Spans(own, data) => spans.fill(
            rows,
            #[inline(always)]
            |row| plain.span_of(simd, Bytes::Spans(own, data), row),
        ),
        Bytes::Offsets(own, data) => spans.fill(
            rows,
            #[inline(always)]
            |row| plain.span_of(simd, Bytes::Offsets(own, data), row),
        ),
        _ => spans.fill(rows, |_| Span::LEFT),
    }
}

/// What a text must not hold or be, if it is to need no quotes.
struct PlainTexts<'a> {
    separator: u8,
    token: &'a [u8],
    /// The source that has the texts.
    source: u32,
}

impl PlainTexts<'_> {
    #[inline(always)]
    fn span_of<S: Simd>(&self, simd: S, texts: Bytes<'_>, row: usize) -> Span {
        let (data, start, end) = texts.locate(row);
        let len = end.wrapping_sub(start);
        let Some(head) = data.get(start..).and_then(<[u8]>::first_chunk) else {
            return Span::LEFT;
        };
        let block = simd.block(head);
        let special = simd.block_eq(block, self.separator)
            | simd.block_eq(block, b'"')
            | simd.block_eq(block, b'\n')
            | simd.block_eq(block, b'\r');
        let starts_alike = self.token.first().is_none_or(|&first| first == head[0]);
        let may_be_token = (len == self.token.len()) & starts_alike;
        if (special.trailing_zeros() as usize) < len || may_be_token {
            return Span::LEFT;
        }
        Span::new(self.source, start, len)
    }
}

/// Prints one column of numbers or of JSON's strings, each into the slot at its index.
struct ColumnSlots<'a, 's> {
    slots: &'a mut [[u8; SLOT_BYTES]],
    first_slot: usize,
    prefix: &'a [u8],
    spans: &'a mut ColumnSpans<'s>,
}

impl ColumnSlots<'_, '_> {
    #[inline(always)]
    fn print(mut self, values: CommonValues<'_>, rows: &[u32], present: u64) {
        if self.prefix.len() > MAX_PREFIX_BYTES {
            return self.spans.fill(rows, |_| Span::LEFT);
        }
        if !self.prefix.is_empty() {
            let mut slot = [0; SLOT_BYTES];
            slot[..self.prefix.len()].copy_from_slice(self.prefix);
            self.slots.fill(slot);
        }
        match values {
            CommonValues::Integers(integers) => self.print_integers(integers, rows, present),
            CommonValues::Floats(floats) => self.print_floats(floats, rows, present),
            CommonValues::Texts(Bytes::Spans(spans, data)) => {
                self.print_strings(Bytes::Spans(spans, data), rows)
            }
            CommonValues::Texts(texts) => self.print_strings(texts, rows),
        }
    }

    #[inline(always)]
    fn print_strings(&mut self, texts: Bytes<'_>, rows: &[u32]) {
        for (index, &row) in rows.iter().enumerate() {
            let (data, start, end) = texts.locate(row as usize);
            let len = end.wrapping_sub(start);
            let head = data.get(start..).and_then(<[u8]>::first_chunk);
            let Some(head) = head.filter(|head| {
                let plain_bytes = Portable.find_json_escapes(head).trailing_zeros() as usize;
                len <= plain_bytes.min(NUMBER_BYTES - 2)
            }) else {
                self.spans.set(index, Span::LEFT);
                continue;
            };
            self.put(
                index,
                #[inline(always)]
                |room| {
                    room[0] = b'"';
                    room[1..].copy_from_slice(&head[..NUMBER_BYTES - 1]);
                    room[1 + len] = b'"';
                    len + 2
                },
            );
        }
    }

    #[inline(always)]
    fn print_integers(&mut self, values: &[i64], rows: &[u32], present: u64) {
        let integers = values_at(values, rows);
        if self.prefix.is_empty()
            && let Some(texts) = text::padded_digits(&integers)
        {
            // These need only eight bytes each, so they share the first slots.
            let room = self.slots.as_flattened_mut();
            room[..8 * rows.len()].copy_from_slice(texts[..rows.len()].as_flattened());
            let mut start = self.first_slot * SLOT_BYTES;
            for (spans, text) in self
                .spans
                .spans
                .chunks_mut(self.spans.width)
                .zip(&texts[..rows.len()])
            {
                let padding = text::padding(*text);
                spans[0] = Span {
                    source: SLOTS,
                    start: (start + padding) as u32,
                    len: (text.len() - padding) as u32,
                };
                start += text.len();
            }
            return;
        }
        for index in bits::ones(present) {
            self.put(
                index,
                #[inline(always)]
                |room| text::print_integer(room, integers[index]),
            );
        }
    }

    /// Short and long floats each have a loop, since their order cannot be predicted.
    #[inline(always)]
    fn print_floats(&mut self, values: &[f64], rows: &[u32], present: u64) {
        let floats = values_at(values, rows);
        let mut digits = [0; WORD_ROWS];
        let mut are_short = 0;
        for (index, (digits, &float)) in digits.iter_mut().zip(&floats).enumerate() {
            let (own, is_short) = text::short_digits(float);
            *digits = own;
            are_short |= u64::from(is_short) << index;
        }
        for index in bits::ones(present & are_short) {
            let is_negative = floats[index].is_sign_negative();
            self.put(
                index,
                #[inline(always)]
                |room| text::print_short_float(room, is_negative, digits[index]),
            );
        }
        text::each_long_float(&floats, present & !are_short, |index, text| match text {
            Some(text) => self.put(index, |room| {
                room[..text.len()].copy_from_slice(text.as_bytes());
                text.len()
            }),
            None => self.spans.set(index, Span::LEFT),
        });
    }

    #[inline(always)]
    fn put(&mut self, index: usize, print: impl FnOnce(&mut [u8; NUMBER_BYTES]) -> usize) {
        let Some(room) = self.slots[index][self.prefix.len()..].first_chunk_mut() else {
            return;
        };
        let span = Span {
            source: SLOTS,
            start: ((self.first_slot + index) * SLOT_BYTES) as u32,
            len: (self.prefix.len() + print(room)) as u32,
        };
        self.spans.set(index, span);
    }
}
