//! Copies the values of a page to their rows in a batch, up to 64 rows at a time.
//!
//! Only the selected rows are sure to be written. **These functions run inside `dispatch!`**, and must be
//! inlined there to get its instruction set.

use tamis_core::{Result, bits, budget::Buffer, decoded::DecodeTarget};

use super::{page::RowWord, values::DecodedValues};

/// The start and the end of a byte array are 32-bit offsets into the bytes of its batch.
const MAX_BATCH_BYTES: usize = u32::MAX as usize;

/// With more selected rows in a word, copying all 64 is quicker than finding those rows.
const MAX_SPARSE_ROWS: u32 = 16;

/// Where the values of one page are found.
#[derive(Clone, Copy)]
pub struct Gather<'a> {
    /// The page's own values, or the dictionary.
    pub values: &'a DecodedValues,
    /// The same values as words. This is empty if they have 128 bits.
    pub words: &'a [[u8; 8]],
    /// The page's dictionary indices, if `values` is the dictionary.
    pub indices: Option<&'a [u32]>,
}

impl Gather<'_> {
    /// Copies Booleans, which take a word each in a page and a bit each in a batch.
    #[inline(always)]
    pub fn copy_bits(self, word: RowWord, out: &mut DecodeTarget<'_>) {
        let true_rows = bits::retain(word.selected, |bit| {
            self.words[self.position(word, bit)] != [0; 8]
        });
        bits::or_bits(out.parts().0, word.batch_row, true_rows);
    }

    /// Copies values of 128 bits.
    #[inline(always)]
    pub fn copy_i128s(self, word: RowWord, out: &mut DecodeTarget<'_>) {
        for bit in bits::ones(word.selected) {
            out.parts().0[word.batch_row + bit] = self.values.i128s()[self.position(word, bit)];
        }
    }

    /// Appends byte arrays to `copied`, and points their rows there.
    #[inline(always)]
    pub fn copy_bytes(
        self,
        word: RowWord,
        copied: &mut Buffer<u8>,
        out: &mut DecodeTarget<'_>,
    ) -> Result<()> {
        for bit in bits::ones(word.selected) {
            let [start, end]: [u32; 2] = bytemuck::cast(self.words[self.position(word, bit)]);
            let len = end as usize - start as usize;
            if copied.len() + len > MAX_BATCH_BYTES {
                return Err(copied.budget().exhausted(len));
            }
            out.set_span(word.batch_row + bit, copied.len(), copied.len() + len);
            copied.extend(&self.values.bytes[start as usize..end as usize])?;
        }
        Ok(())
    }

    /// Copies values of 64 bits, or the spans of byte arrays. `out` starts at the word's first row.
    #[inline(always)]
    pub fn copy_words(self, word: RowWord, out: &mut [[u8; 8]]) {
        // Copying the rows that are not selected does no harm, and is quicker than finding many others.
        if self.indices.is_none()
            && word.present == !0
            && word.batch_row.is_multiple_of(64)
            && word.selected.count_ones() > MAX_SPARSE_ROWS
            && let Some(values) = self.words[word.first_value..self.values.count].first_chunk()
            && let Some(out) = out.first_chunk_mut::<64>()
        {
            *out = *values;
            return;
        }
        for bit in bits::ones(word.selected) {
            out[bit] = self.words[self.position(word, bit)];
        }
    }

    /// The position in `values` of the value of a row that is present.
    #[inline(always)]
    fn position(self, word: RowWord, bit: usize) -> usize {
        let index = word.value_index(bit);
        match self.indices {
            Some(indices) => indices[index] as usize,
            None => index,
        }
    }
}
