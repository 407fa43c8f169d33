//! Copies the values of a page to their rows in a batch, up to 64 rows at a time.
//!
//! Only the selected rows are written. **These functions run inside `dispatch!`**, and must be
//! inlined there to get its instruction set.

use tamis_core::{Result, bits, budget::Buffer, decoded::DecodeTarget};

use super::{encodings::or_bits, page::RowWord, values::DecodedValues};

/// The start and the end of a byte array are 32-bit offsets into the bytes of its batch.
const MAX_BATCH_BYTES: usize = u32::MAX as usize;

/// Where the values of one page are found.
#[derive(Clone, Copy)]
pub struct Gather<'a> {
    /// The page's own values, or the dictionary.
    pub values: &'a DecodedValues,
    /// The same values as words. This is empty if they have 128 bits.
    pub words: &'a [u64],
    /// The page's dictionary indices, if `values` is the dictionary.
    pub indices: Option<&'a [u32]>,
}

impl Gather<'_> {
    /// Copies Booleans, which take a word each in a page and a bit each in a batch.
    #[inline(always)]
    pub fn copy_bits(self, word: RowWord, out: &mut DecodeTarget<'_>) {
        let true_rows = bits::retain(word.selected, |bit| {
            self.words[self.position(word, bit)] != 0
        });
        or_bits(out.parts().0, word.batch_row, true_rows);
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
    pub fn copy_words(self, word: RowWord, out: &mut [u64]) {
        let words = self.words;
        // If all 64 rows are selected, none is missing, and their values lie side by side.
        let all_values = word.first_value..word.first_value + 64;
        match self.indices {
            None if word.selected == !0 => out[..64].copy_from_slice(&words[all_values]),
            None => {
                for bit in bits::ones(word.selected) {
                    out[bit] = words[word.value_index(bit)];
                }
            }
            Some(indices) if word.selected == !0 => {
                for (slot, &index) in out.iter_mut().zip(&indices[all_values]) {
                    *slot = words[index as usize];
                }
            }
            Some(indices) => {
                for bit in bits::ones(word.selected) {
                    out[bit] = words[indices[word.value_index(bit)] as usize];
                }
            }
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
