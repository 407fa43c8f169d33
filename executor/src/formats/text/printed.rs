//! Texts that are printed once and copied into many rows: the entries of a dictionary, and what each
//! column has before its value or in place of a missing one.

use std::ops::Range;

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
};

use super::buffer::OutputBuffer;

/// A list of texts.
pub struct Printed {
    /// Where each text starts, and where the last one ends.
    starts: Buffer<usize>,
    text: OutputBuffer,
}

impl Printed {
    /// The list of `count` texts that `print` appends, given the number of each.
    pub fn new(
        count: usize,
        budget: &Budget,
        mut print: impl FnMut(usize, &mut OutputBuffer) -> Result<()>,
    ) -> Result<Self> {
        let mut starts = Buffer::with_capacity(budget, count + 1)?;
        let mut text = OutputBuffer::with_room(Buffer::new(budget), 0)?;
        starts.push(0)?;
        for number in 0..count {
            print(number, &mut text)?;
            starts.push(text.written())?;
        }
        Ok(Self { starts, text })
    }

    /// All the texts, and some spare bytes.
    pub fn text(&self) -> &[u8] {
        self.text.padded_from(0)
    }

    /// Where the text with a number is among those.
    #[inline(always)]
    pub fn range(&self, number: usize) -> Range<usize> {
        let end = self.starts[number + 1];
        self.starts[number]..end
    }

    /// Appends the text with this number.
    #[inline(always)]
    pub fn copy(&self, number: usize, out: &mut OutputBuffer) -> Result<()> {
        let text = self.range(number);
        out.put_start(self.text.padded_from(text.start), text.len())
    }
}
