//! Leaves out the last lines of a stream, for the dialect's `skip_footer` and `skip_totals`.
//!
//! The length of a stream is not known in advance. So the last lines that were read are always held
//! back, and **a byte is released only when it is known to lie above the footer**.

use std::{
    io::{self, Read},
    ops::Range,
};

use tamis_core::budget::{Budget, Buffer};
use tamis_parser::csv::CTRL_Z;

/// A reader that leaves out the last lines of another.
pub struct WithoutFooter<R, F> {
    inner: R,
    find_footer: F,
    buffer: Buffer<u8>,
    /// The part of `buffer` that lies above the footer and has not been read yet.
    released: Range<usize>,
    has_ended: bool,
}

impl<R: Read, F: Fn(&[u8], bool) -> usize> WithoutFooter<R, F> {
    /// `find_footer` is given the text that is held back, and whether that is the last of it. It
    /// returns the earliest place at which the footer may start.
    pub fn new(inner: R, find_footer: F, budget: &Budget) -> Self {
        Self {
            inner,
            find_footer,
            buffer: Buffer::new(budget),
            released: 0..0,
            has_ended: false,
        }
    }

    /// Drops the bytes that were released, and reads at least `min_bytes` more if there are any.
    fn refill(&mut self, min_bytes: usize) -> io::Result<()> {
        let held = self.buffer.len() - self.released.end;
        self.buffer.copy_within(self.released.end.., 0);
        // The buffer at least doubles, so that a long footer takes linear time.
        let wanted = min_bytes.max(held).max(1);
        self.buffer
            .resize(held + wanted, 0)
            .map_err(io::Error::other)?;
        let mut source = self.inner.by_ref().take(wanted as u64);
        let read = io::copy(&mut source, &mut &mut self.buffer[held..])? as usize;
        self.buffer.truncate(held + read);
        self.has_ended = read < wanted;
        self.released = 0..(self.find_footer)(&self.buffer, self.has_ended);
        Ok(())
    }
}

impl<R: Read, F: Fn(&[u8], bool) -> usize> Read for WithoutFooter<R, F> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.released.is_empty() && !self.has_ended {
            self.refill(out.len())?;
        }
        let len = (&self.buffer[self.released.clone()]).read(out)?;
        self.released.start += len;
        Ok(len)
    }
}

/// Where the last `count` lines of `text` start, or 0 if it has fewer. Blank lines do not count.
pub fn start_of_last_lines(text: &[u8], count: u64, cr_line_ends: bool) -> usize {
    let is_line_end = |byte: &u8| *byte == b'\n' || (cr_line_ends && *byte == b'\r');
    let later_lines = usize::try_from(count.saturating_sub(1)).unwrap_or(usize::MAX);
    text.rsplit(is_line_end)
        .filter(|line| !matches!(line.trim_ascii(), [] | [CTRL_Z]))
        .nth(later_lines)
        .map_or(0, |line| line.as_ptr().addr() - text.as_ptr().addr())
}
