//! Appends short texts quickly, and quotes them for CSV.
//!
//! Most fields are a few bytes long, and a call to `memcpy` would cost more than the copy. So a
//! fixed number of bytes is copied, and the length then moves on by only the bytes that were
//! wanted. **The buffer must therefore always have [`OVERRUN_BYTES`] to spare** beyond what is
//! appended.

use std::{io, ops::Range};

use tamis_core::{
    Result,
    budget::Buffer,
    simd::Portable,
    text::{NUMBER_BYTES, is_token},
};
use tamis_parser::csv::Fields;

/// A short text is copied as one or two runs of this many bytes, which takes no call and no loop.
const STRIDE: usize = 32;

/// How far a copy may write beyond the end of its text.
const OVERRUN_BYTES: usize = 2 * STRIDE;

/// The longest text that [`ShortTexts`] takes.
pub const SHORT_BYTES: usize = 2 * STRIDE;

/// Delimiters are replaced this many bytes at a time, which is one vector on every CPU.
const VECTOR_BYTES: usize = 16;

/// A full buffer grows by one part in this many of its text, beyond what is needed at once.
const GROWTH_DIVISOR: usize = 8;

/// The limit of that extra growth. New bytes are zeroed, and most would never be used.
const MAX_EXTRA_GROWTH: usize = 4096;

/// Some neighbouring fields of each record, none of which is quoted, so that they can be copied as
/// one text.
#[derive(Clone, Copy)]
pub struct FieldRun<'a> {
    /// The first of the fields, in each record.
    pub fields: Fields<'a>,
    /// The number of fields.
    pub count: usize,
    /// The delimiter between them in the input.
    pub delimiter: u8,
    /// What takes its place in the output.
    pub separator: u8,
}

/// Text that is being written.
pub struct OutputBuffer {
    /// It is longer than the text, so that a copy may run over.
    buffer: Buffer<u8>,
    len: usize,
}

/// Appends short texts to a buffer without growing it. As a local, its length stays in a register.
pub struct ShortTexts<'a> {
    bytes: &'a mut [u8],
    len: usize,
    /// Where the length goes at the end.
    final_len: &'a mut usize,
}

impl ShortTexts<'_> {
    /// Appends the first `len` bytes of `from` and a separator. It says whether it could, for which
    /// the text must be short, and `from` must run on after it.
    #[inline(always)]
    pub fn put(&mut self, from: &[u8], len: usize, separator: u8) -> bool {
        let room = self.bytes.get_mut(self.len..);
        let room = room.and_then(<[u8]>::first_chunk_mut::<{ SHORT_BYTES + 2 }>);
        let (Some(room), Some(head), ..=SHORT_BYTES) =
            (room, from.first_chunk::<SHORT_BYTES>(), len)
        else {
            return false;
        };
        room[..STRIDE].copy_from_slice(&head[..STRIDE]);
        if len > STRIDE {
            room[STRIDE..SHORT_BYTES].copy_from_slice(&head[STRIDE..]);
        }
        room[len] = separator;
        self.len += len + 1;
        true
    }

    /// Replaces the separator that was just put with one or two bytes.
    #[inline(always)]
    pub fn end_row(&mut self, (end, len): ([u8; 2], usize)) {
        self.bytes[self.len - 1..][..2].copy_from_slice(&end);
        self.len += len - 1;
    }

    /// The length of the text.
    #[inline(always)]
    pub fn written(&self) -> usize {
        self.len
    }

    /// Makes what it has appended a part of the buffer's text.
    #[inline(always)]
    pub fn finish(self) {
        *self.final_len = self.len;
    }
}

impl OutputBuffer {
    /// A quicker way to append short texts.
    #[inline(always)]
    pub fn short_texts(&mut self) -> ShortTexts<'_> {
        ShortTexts {
            bytes: &mut self.buffer,
            len: self.len,
            final_len: &mut self.len,
        }
    }

    /// An empty text that reuses the memory of `buffer`.
    pub fn new(buffer: Buffer<u8>) -> Self {
        Self { buffer, len: 0 }
    }

    /// An empty text that has room for `bytes`.
    pub fn with_room(buffer: Buffer<u8>, bytes: usize) -> Result<Self> {
        let mut output = Self::new(buffer);
        output.reserve(bytes)?;
        Ok(output)
    }

    /// The text so far.
    pub fn text(&self) -> &[u8] {
        &self.buffer[..self.len]
    }

    /// The length of the text.
    #[inline(always)]
    pub fn written(&self) -> usize {
        self.len
    }

    /// Empties the text, and keeps the memory.
    pub fn clear(&mut self) {
        self.len = 0;
    }

    /// The buffer, of which only the first [`written`](Self::written) bytes are text.
    pub fn into_buffer(self) -> Buffer<u8> {
        self.buffer
    }

    #[inline(always)]
    fn reserve(&mut self, bytes: usize) -> Result<()> {
        if self.len + bytes + OVERRUN_BYTES > self.buffer.len() {
            self.grow(bytes)
        } else {
            Ok(())
        }
    }

    #[cold]
    fn grow(&mut self, bytes: usize) -> Result<()> {
        // The new text counts too, or the line end after one huge field would move all of it.
        let needed = self.len + bytes;
        let extra = (needed / GROWTH_DIVISOR).min(MAX_EXTRA_GROWTH);
        self.buffer.resize(needed + OVERRUN_BYTES + extra, 0)
    }

    /// Appends `text` as it is.
    #[inline(always)]
    pub fn put(&mut self, text: &[u8]) -> Result<()> {
        self.reserve(text.len())?;
        self.buffer[self.len..][..text.len()].copy_from_slice(text);
        self.len += text.len();
        Ok(())
    }

    /// Appends the first `len` bytes of `from`. It is quickest if `from` runs on after them.
    #[inline(always)]
    pub fn put_start(&mut self, from: &[u8], len: usize) -> Result<()> {
        self.reserve(len)?;
        copy_start(&mut self.buffer[self.len..], from, len);
        self.len += len;
        Ok(())
    }

    /// Appends the text that `print` puts at the start of some room, and a separator.
    #[inline(always)]
    pub fn put_number(
        &mut self,
        separator: u8,
        print: impl FnOnce(&mut [u8; NUMBER_BYTES]) -> usize,
    ) -> Result<()> {
        self.reserve(0)?;
        if let Some(room) = self.buffer[self.len..].first_chunk_mut() {
            self.len += print(room);
        }
        self.buffer[self.len] = separator;
        self.len += 1;
        Ok(())
    }

    /// Appends `data[range]` as a string of JSON and a comma, if it has nothing to escape. It says
    /// whether it did.
    #[inline(always)]
    pub fn put_if_plain_json(&mut self, data: &[u8], range: Range<usize>) -> Result<bool> {
        let Some(text) = data.get(range.clone()) else {
            return Ok(false);
        };
        let from = &data[range.start..];
        let is_escaped = |&byte: &u8| (byte < b' ') | (byte == b'"') | (byte == b'\\');
        let is_plain = match from.first_chunk::<STRIDE>() {
            Some(head) if text.len() <= STRIDE => {
                Portable.find_json_escapes(head).trailing_zeros() as usize >= text.len()
            }
            // Without an early exit, this becomes vector code.
            _ => !text.iter().fold(false, |any, byte| any | is_escaped(byte)),
        };
        if is_plain {
            self.reserve(text.len() + 1)?;
            let out = &mut self.buffer[self.len..];
            out[0] = b'"';
            copy_start(&mut out[1..], from, text.len());
            out[text.len() + 1..][..2].copy_from_slice(b"\",");
            self.len += text.len() + 3;
        }
        Ok(is_plain)
    }

    /// The text from `start` on, and the spare bytes after it.
    #[inline(always)]
    pub fn padded_from(&self, start: usize) -> &[u8] {
        &self.buffer[start..]
    }

    /// Appends `data[range]` and a separator. The bytes after the range make the copy faster.
    #[inline(always)]
    pub fn put_range(&mut self, data: &[u8], range: Range<usize>, separator: u8) -> Result<()> {
        let len = range.end - range.start;
        self.reserve(len)?;
        let out = &mut self.buffer[self.len..];
        self.len += copy_fields(out, &data[range.start..], len, separator, separator);
        Ok(())
    }

    /// Appends `data[range]` and a separator, if that is sure to need no quotes. It says whether it
    /// did. Only a value that `is_text` can hold a special byte.
    #[inline(always)]
    pub fn put_if_plain(
        &mut self,
        data: &[u8],
        range: Range<usize>,
        is_text: bool,
        separator: u8,
        missing_token: &[u8],
    ) -> Result<bool> {
        let Some(text) = data.get(range.clone()) else {
            return Ok(false);
        };
        let is_plain = match data[range.start..].first_chunk::<STRIDE>() {
            _ if is_token(text, missing_token) => false,
            _ if !is_text => true,
            Some(head) if text.len() <= STRIDE => {
                let special = Portable.find_any(head, [separator, b'"', b'\n', b'\r']);
                special.trailing_zeros() as usize >= text.len()
            }
            _ => !needs_quotes(text, separator, missing_token),
        };
        if is_plain {
            self.put_range(data, range, separator)?;
        }
        Ok(is_plain)
    }

    /// Appends the fields of `run` in one row, each followed by its separator.
    #[inline(always)]
    pub fn put_run(&mut self, run: &FieldRun<'_>, row: usize) -> Result<()> {
        let (start, end) = run.fields.spanning(row, run.count);
        self.reserve(end - start)?;
        let out = &mut self.buffer[self.len..];
        self.len += copy_fields(
            out,
            &run.fields.data[start..],
            end - start,
            run.delimiter,
            run.separator,
        );
        Ok(())
    }

    /// Appends whole rows that consist of nothing but `runs`, of which there must be at least one.
    /// Bit `i` of `row_mask` stands for the row `first_row + i`.
    ///
    /// It stops when the text has `target_len` bytes or a row does not fit, and returns the mask of
    /// the rows that are left. If the mask is `0b1101` and two rows fit, it writes the rows 0 and 2
    /// and returns `0b1000`.
    #[inline(always)]
    pub fn copy_rows(
        &mut self,
        runs: &[FieldRun<'_>],
        first_row: usize,
        mut row_mask: u64,
        target_len: usize,
    ) -> u64 {
        let buffer = &mut self.buffer[..];
        let mut len = self.len;
        'rows: while row_mask != 0 && len < target_len {
            let row = first_row + row_mask.trailing_zeros() as usize;
            let mut row_end = len;
            for run in runs {
                let (start, end) = run.fields.spanning(row, run.count);
                let room = row_end..row_end + (end - start) + OVERRUN_BYTES;
                let Some(out) = buffer.get_mut(room) else {
                    break 'rows;
                };
                row_end += copy_fields(
                    out,
                    &run.fields.data[start..],
                    end - start,
                    run.delimiter,
                    run.separator,
                );
            }
            // The separator after the last field becomes the line end.
            buffer[row_end - 1] = b'\n';
            len = row_end;
            row_mask &= row_mask - 1;
        }
        self.len = len;
        row_mask
    }

    /// Removes the last byte.
    #[inline(always)]
    pub fn pop(&mut self) {
        self.len -= 1;
    }

    /// Appends `text` as a field of strict CSV, in quotes only if it needs them.
    #[inline]
    pub fn put_field(&mut self, text: &[u8], separator: u8, missing_token: &[u8]) -> Result<()> {
        if !needs_quotes(text, separator, missing_token) {
            return self.put(text);
        }
        if text.len() > MAX_EXTRA_GROWTH {
            // Growing piece by piece would hold a long text twice.
            let quotes = memchr::memchr_iter(b'"', text).count();
            self.reserve(text.len() + quotes)?;
        }
        self.put(b"\"")?;
        // Each quote ends one piece and starts the next, and so is doubled: `a"b` is `a"` + `"b`.
        let mut piece_start = 0;
        for quote in memchr::memchr_iter(b'"', text) {
            self.put(&text[piece_start..=quote])?;
            piece_start = quote;
        }
        self.put(&text[piece_start..])?;
        self.put(b"\"")
    }
}

impl io::Write for OutputBuffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.put(bytes).map_err(io::Error::other)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Copies the first `len` bytes of `source` with `separator` for each delimiter and after them, and
/// returns the number of bytes written. `out` must have room for `len + OVERRUN_BYTES`.
///
/// With `len` 3 and `,` for `;`, a source of `a;b;cd…` leaves `a,b,cd…` in `out` and returns
/// 4. What lies beyond those four bytes is overwritten by the next copy.
#[inline(always)]
fn copy_fields(out: &mut [u8], source: &[u8], len: usize, delimiter: u8, separator: u8) -> usize {
    copy_start(out, source, len);
    if delimiter != separator {
        let copied = &mut out[..len.next_multiple_of(VECTOR_BYTES)];
        let (vectors, _) = copied.as_chunks_mut::<VECTOR_BYTES>();
        for vector in vectors {
            // Every byte is stored, so that this becomes a compare and a blend with no branch.
            for byte in vector {
                *byte = if *byte == delimiter { separator } else { *byte };
            }
        }
    }
    out[len] = separator;
    len + 1
}

/// Copies the first `len` bytes of `source`, and perhaps up to [`OVERRUN_BYTES`] in all.
#[inline(always)]
fn copy_start(out: &mut [u8], source: &[u8], len: usize) {
    // As arms of one match, the compiler would join these into one call that is given the length.
    let head = source.first_chunk::<{ 2 * STRIDE }>();
    if let Some(head) = head {
        out[..STRIDE].copy_from_slice(&head[..STRIDE]);
        if len > STRIDE {
            out[STRIDE..2 * STRIDE].copy_from_slice(&head[STRIDE..]);
        }
    }
    if head.is_none() || len > 2 * STRIDE {
        out[..len].copy_from_slice(&source[..len]);
    }
}

/// Whether `text` needs quotes in strict CSV. Text that equals the missing token does, or it would
/// be read back as a missing value.
#[inline]
pub fn needs_quotes(text: &[u8], separator: u8, missing_token: &[u8]) -> bool {
    let special = [separator, b'"', b'\n', b'\r'];
    let has_special = |part: &[u8; STRIDE]| Portable.find_any(part, special) != 0;
    let has_any = match text.last_chunk() {
        Some(last) => text.as_chunks().0.iter().any(has_special) || has_special(last),
        None => text.iter().any(|byte| special.contains(byte)),
    };
    has_any || is_token(text, missing_token)
}
