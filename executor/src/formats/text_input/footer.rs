//! Leaves out the last lines of a text, for the dialect's `skip_footer`.
//!
//! The length of a stream is not known in advance. So the last lines that were read are always held
//! back, and **a byte is released only when enough lines have been seen after it**.

use std::{
    io::{self, Read},
    ops::Range,
};

use tamis_core::budget::{Budget, Buffer};
use tamis_parser::csv::CTRL_Z;

/// A reader that leaves out the last lines of another. Blank lines do not count.
pub struct WithoutFooter<R> {
    inner: R,
    footer_lines: u64,
    cr_line_ends: bool,
    buffer: Buffer<u8>,
    /// The part of `buffer` that lies above the footer and has not been read yet.
    released: Range<usize>,
    has_ended: bool,
}

impl<R: Read> WithoutFooter<R> {
    /// Leaves out `footer_lines` lines, which must be at least one.
    pub fn new(inner: R, footer_lines: u64, cr_line_ends: bool, budget: &Budget) -> Self {
        Self {
            inner,
            footer_lines,
            cr_line_ends,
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
        self.released = 0..self.footer_start().unwrap_or(0);
        self.has_ended = read < wanted;
        Ok(())
    }

    /// Where the footer would start if the text ended with the buffer.
    fn footer_start(&self) -> Option<usize> {
        let is_line_end = |byte: &u8| *byte == b'\n' || (self.cr_line_ends && *byte == b'\r');
        let later_lines = usize::try_from(self.footer_lines - 1).ok()?;
        let first_line = self
            .buffer
            .rsplit(is_line_end)
            .filter(|line| !matches!(line.trim_ascii(), [] | [CTRL_Z]))
            .nth(later_lines)?;
        Some(first_line.as_ptr().addr() - self.buffer.as_ptr().addr())
    }
}

impl<R: Read> Read for WithoutFooter<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.released.is_empty() && !self.has_ended {
            self.refill(out.len())?;
        }
        let len = (&self.buffer[self.released.clone()]).read(out)?;
        self.released.start += len;
        Ok(len)
    }
}
