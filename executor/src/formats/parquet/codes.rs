//! The dictionary indices of a batch, as one code for each row.
//!
//! A page has no index for a missing row, and may start or end inside a batch. If neither is the case,
//! its indices are lent as they are.

use std::ops::Range;

use tamis_core::{
    Result,
    bits::{self, Bits, WORD_ROWS},
    budget::{Budget, Buffer},
    dispatch,
    simd::{Level, Simd},
};
use tamis_vm::machine::BATCH_ROWS;

use super::page::DataPage;

static ALL_ROWS: [u64; BATCH_ROWS / WORD_ROWS] = [!0; BATCH_ROWS / WORD_ROWS];

/// The codes of one batch of one column.
pub struct BatchCodes {
    /// The rows that they are for.
    batch: Range<usize>,
    codes: Buffer<u32>,
    present: Buffer<u64>,
}

impl BatchCodes {
    /// The codes of no batch.
    pub fn new(budget: &Budget) -> Self {
        Self {
            batch: 0..0,
            codes: Buffer::new(budget),
            present: Buffer::new(budget),
        }
    }

    /// Finds the codes of a batch. `pages` hold its rows, and must all be dictionary-encoded.
    pub fn load(&mut self, level: Level, pages: &[DataPage], batch: &Range<usize>) -> Result<()> {
        if self.batch == *batch || in_place(pages, batch).is_some() {
            self.batch = batch.clone();
            return Ok(());
        }
        self.codes.clear();
        self.codes.resize(batch.len(), 0)?;
        self.present.clear();
        self.present.resize(bits::words_for(batch.len()), 0)?;
        let Self { codes, present, .. } = self;
        for page in pages {
            let indices = page.indices().unwrap_or_default();
            dispatch!(level, |simd| page.for_each_word(
                batch,
                &ALL_ROWS,
                #[inline(always)]
                |word| {
                    let out = &mut codes[word.batch_row..];
                    let indices = &indices[word.first_value..];
                    if word.selected == !0 {
                        out[..WORD_ROWS].copy_from_slice(&indices[..WORD_ROWS]);
                    } else if let (Some(out), Some(indices)) =
                        (out.first_chunk_mut(), indices.first_chunk())
                    {
                        simd.expand(indices, word.selected, out);
                    } else {
                        for (bit, &index) in bits::ones(word.selected).zip(indices) {
                            out[bit] = index;
                        }
                    }
                    bits::or_bits(present, word.batch_row, word.selected);
                    Ok(())
                }
            ))?;
        }
        self.batch = batch.clone();
        Ok(())
    }

    /// The codes of a batch and its present rows, if that batch was loaded from these pages.
    pub fn get<'a>(
        &'a self,
        pages: &'a [DataPage],
        batch: &Range<usize>,
    ) -> Option<(&'a [u32], Option<Bits<'a>>)> {
        if self.batch != *batch {
            return None;
        }
        Some(match in_place(pages, batch) {
            Some(indices) => (indices, None),
            None => (&self.codes, Some(Bits::from_words(&self.present))),
        })
    }
}

/// The indices of a batch, if one page without missing rows holds it.
fn in_place<'a>(pages: &'a [DataPage], batch: &Range<usize>) -> Option<&'a [u32]> {
    let (page, places) = DataPage::sole(pages, batch)?;
    page.indices()?.get(places)
}
