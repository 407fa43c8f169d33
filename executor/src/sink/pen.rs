//! Appending short texts quickly, and quoting them for CSV.

use tamis_vm::{Result, budget::Buffer};

/// A short text is copied as this many bytes, which takes no call and no loop.
const STRIDE: usize = 32;

/// The buffer is longer than its text, so that a copy may run over.
pub struct Pen {
    buffer: Buffer<u8>,
    len: usize,
}

impl Pen {
    pub fn new(buffer: Buffer<u8>) -> Self {
        Self { buffer, len: 0 }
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
        if self.len + more + 2 * STRIDE > self.buffer.len() { self.grow(more) } else { Ok(()) }
    }

    #[cold]
    fn grow(&mut self, more: usize) -> Result<()> {
        self.buffer.resize(self.len + more + 2 * STRIDE + (self.len / 8).min(4096), 0)
    }

    #[inline(always)]
    pub fn put(&mut self, text: &[u8]) -> Result<()> {
        self.reserve(text.len())?;
        self.buffer[self.len..][..text.len()].copy_from_slice(text);
        self.len += text.len();
        Ok(())
    }

    /// Appends `data[start..end]` and then one more byte.
    #[inline(always)]
    pub fn put_span(&mut self, data: &[u8], (start, end): (usize, usize), then: u8) -> Result<()> {
        let len = end - start;
        self.reserve(len)?;
        let out = &mut self.buffer[self.len..];
        match data[start..].first_chunk::<{ 2 * STRIDE }>() {
            Some(head) if len <= STRIDE => out[..STRIDE].copy_from_slice(&head[..STRIDE]),
            Some(head) if len <= 2 * STRIDE => out[..2 * STRIDE].copy_from_slice(head),
            _ => out[..len].copy_from_slice(&data[start..end]),
        }
        out[len] = then;
        self.len += len + 1;
        Ok(())
    }

    /// Takes back the last byte.
    #[inline(always)]
    pub fn unput(&mut self) {
        self.len -= 1;
    }

    /// Replaces a byte with a comma, from `start` up to the last byte.
    #[inline(always)]
    pub fn make_commas(&mut self, start: usize, delimiter: u8) {
        let end = start + (self.len - start).next_multiple_of(16);
        for bytes in self.buffer[start..end].as_chunks_mut::<16>().0 {
            *bytes = bytes.map(|byte| if byte == delimiter { b',' } else { byte });
        }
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

#[inline]
pub fn needs_quotes(text: &[u8], missing: &[u8]) -> bool {
    let has_special = |bytes: &[u8]| {
        bytes.iter().fold(false, |any, &byte| any | (byte == b',') | (byte == b'"') | (byte == b'\n') | (byte == b'\r'))
    };
    let (whole, rest) = text.as_chunks::<16>();
    let last = text.last_chunk::<16>();
    whole.iter().any(|bytes| has_special(bytes))
        || last.map_or_else(|| has_special(rest), |last| has_special(last))
        || text == missing
}

impl std::io::Write for Pen {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.put(bytes).map(|()| bytes.len()).map_err(std::io::Error::other)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
