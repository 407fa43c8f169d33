//! Appending short texts quickly, and quoting them for CSV.

use tamis_core::{Result, budget::Buffer};
use tamis_parser::csv::Fields;

/// A short text is copied as one or two runs of this many bytes, which takes no call and no loop.
const STRIDE: usize = 32;

/// Some neighbouring fields of each record, none of which is quoted.
#[derive(Clone, Copy)]
pub struct Span<'a> {
    pub fields: Fields<'a>,
    pub count: usize,
    pub delimiter: u8,
}

/// The buffer is longer than its text, so that a copy may run over.
pub struct OutputBuffer {
    buffer: Buffer<u8>,
    len: usize,
}

impl OutputBuffer {
    pub fn new(buffer: Buffer<u8>) -> Self {
        Self { buffer, len: 0 }
    }

    pub fn with_room(buffer: Buffer<u8>, room: usize) -> Result<Self> {
        let mut pen = Self::new(buffer);
        pen.reserve(room).map(|()| pen)
    }

    pub fn text(&self) -> &[u8] {
        &self.buffer[..self.len]
    }

    #[inline(always)]
    pub fn written(&self) -> usize {
        self.len
    }

    pub fn clear(&mut self) {
        self.len = 0;
    }

    pub fn into_buffer(self) -> Buffer<u8> {
        self.buffer
    }

    #[inline(always)]
    pub fn reserve(&mut self, more: usize) -> Result<()> {
        if self.len + more + 2 * STRIDE > self.buffer.len() {
            self.grow(more)
        } else {
            Ok(())
        }
    }

    #[cold]
    fn grow(&mut self, more: usize) -> Result<()> {
        self.buffer
            .resize(self.len + more + 2 * STRIDE + (self.len / 8).min(4096), 0)
    }

    #[inline(always)]
    pub fn put(&mut self, text: &[u8]) -> Result<()> {
        self.reserve(text.len())?;
        self.buffer[self.len..][..text.len()].copy_from_slice(text);
        self.len += text.len();
        Ok(())
    }

    /// Appends `data[start..end]` and a comma.
    #[inline(always)]
    pub fn put_span(&mut self, data: &[u8], (start, end): (usize, usize)) -> Result<()> {
        self.reserve(end - start)?;
        self.len += copy(
            &mut self.buffer[self.len..],
            &data[start..],
            end - start,
            b',',
        );
        Ok(())
    }

    #[inline(always)]
    pub fn put_fields(&mut self, span: &Span<'_>, row: usize) -> Result<()> {
        let (start, end) = span.fields.spanning(row, span.count);
        self.reserve(end - start)?;
        self.len += copy(
            &mut self.buffer[self.len..],
            &span.fields.data[start..],
            end - start,
            span.delimiter,
        );
        Ok(())
    }

    /// Writes whole rows of one word, until `enough` is written or one does not fit, and gives
    /// those that are left.
    #[inline(always)]
    pub fn copy_rows(
        &mut self,
        spans: &[Span<'_>],
        first: usize,
        mut word: u64,
        enough: usize,
    ) -> u64 {
        let (out, mut len) = (&mut self.buffer[..], self.len);
        'rows: while word != 0 && len < enough {
            let mut at = len;
            for span in spans {
                let (start, end) = span
                    .fields
                    .spanning(first + word.trailing_zeros() as usize, span.count);
                let Some(out) = out.get_mut(at..at + (end - start) + 2 * STRIDE) else {
                    break 'rows;
                };
                at += copy(out, &span.fields.data[start..], end - start, span.delimiter);
            }
            out[at - 1] = b'\n';
            (len, word) = (at, word & (word - 1));
        }
        self.len = len;
        word
    }

    /// Takes back the last byte.
    #[inline(always)]
    pub fn unput(&mut self) {
        self.len -= 1;
    }

    /// Appends text as a field of strict CSV, in quotes only if it needs them.
    #[inline]
    pub fn put_field(&mut self, text: &[u8], missing: &[u8]) -> Result<()> {
        if !needs_quotes(text, missing) {
            return self.put(text);
        }
        self.put(b"\"")?;
        let mut from = 0;
        for quote in memchr::memchr_iter(b'"', text) {
            self.put(&text[from..=quote])?;
            from = quote;
        }
        self.put(&text[from..])?;
        self.put(b"\"")
    }
}

/// Copies `len` bytes with commas for delimiters, adds a comma, and gives the bytes written. `out`
/// has room to spare.
#[inline(always)]
fn copy(out: &mut [u8], from: &[u8], len: usize, delimiter: u8) -> usize {
    // As arms of one match, the compiler would join these into one call that is given the length.
    let head = from.first_chunk::<{ 2 * STRIDE }>();
    if let Some(head) = head {
        out[..STRIDE].copy_from_slice(&head[..STRIDE]);
        if len > STRIDE {
            out[STRIDE..2 * STRIDE].copy_from_slice(&head[STRIDE..]);
        }
    }
    if head.is_none() || len > 2 * STRIDE {
        out[..len].copy_from_slice(&from[..len]);
    }
    if delimiter != b',' {
        for bytes in out[..len.next_multiple_of(16)].as_chunks_mut::<16>().0 {
            bytes
                .iter_mut()
                .for_each(|byte| *byte = if *byte == delimiter { b',' } else { *byte });
        }
    }
    out[len] = b',';
    len + 1
}

#[inline]
pub fn needs_quotes(text: &[u8], missing: &[u8]) -> bool {
    memchr::memchr3(b',', b'"', b'\n', text).is_some()
        || text == missing
        || memchr::memchr(b'\r', text).is_some()
}

impl std::io::Write for OutputBuffer {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.put(bytes)
            .map(|()| bytes.len())
            .map_err(std::io::Error::other)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
