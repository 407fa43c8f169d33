//! Tests a dictionary-encoded column without decoding its values.
//!
//! A kernel runs once on the dictionary, which gives a match table with one byte for each entry.
//! A row then matches if the byte at its dictionary index is 1:
//!
//! ```text
//! dictionary    oslo  rome  bern        the test is city != "rome"
//! match table   1     0     1     0
//! indices       2  1  1  0
//! matches       1  0  0  1
//! ```
//!
//! **Zeros pad each table to a power of two**, so that a mask keeps an index in bounds and the
//! lookup needs no branch.

use std::ops::Range;

use tamis_core::{
    Result, bits,
    budget::{Budget, Buffer},
    dispatch,
    simd::{Level, Simd},
};
use tamis_vm::{kernel::Kernel, machine::KernelCall};

use super::{
    page::{DataPage, RowWord},
    values::DecodedValues,
};

/// A table of up to this many entries fits the bits of a `u32`, which vectors can shift by each
/// index.
const MAX_BITSET_ENTRIES: usize = u32::BITS as usize;

/// With more selected rows in a word, looking up all 64 is quicker than finding those rows.
const MAX_SPARSE_ROWS: u32 = 24;

/// The match tables of one dictionary, for the kernels that have been run on it.
pub struct MatchTables {
    /// Sorted by kernel.
    tables: Buffer<MatchTable>,
}

struct MatchTable {
    kernel_id: usize,
    matches: Buffer<u8>,
}

impl MatchTables {
    /// An empty list.
    pub fn new(budget: &Budget) -> Self {
        Self {
            tables: Buffer::new(budget),
        }
    }

    /// The number of tables that have been computed.
    pub fn count(&self) -> usize {
        self.tables.len()
    }

    /// The padded match table of a kernel, which is computed when it is first asked for.
    pub fn get_or_compute(
        &mut self,
        kernel_id: usize,
        kernel: &Kernel,
        dictionary: &DecodedValues,
        level: Level,
    ) -> Result<&[u8]> {
        let position = self
            .tables
            .partition_point(|table| table.kernel_id < kernel_id);
        let found = self.tables.get(position);
        if found.is_none_or(|table| table.kernel_id != kernel_id) {
            let matches = compute_matches(kernel, dictionary, level, self.tables.budget())?;
            let table = MatchTable { kernel_id, matches };
            self.tables.room(1)?.insert(position, table);
        }
        Ok(&self.tables[position].matches)
    }
}

fn compute_matches(
    kernel: &Kernel,
    dictionary: &DecodedValues,
    level: Level,
    budget: &Budget,
) -> Result<Buffer<u8>> {
    let word_count = bits::words_for(dictionary.count);
    let mut masks = Buffer::filled(budget, 2 * word_count, 0)?;
    let (care, hits) = masks.split_at_mut(word_count);
    bits::fill(care, dictionary.count);
    kernel.run(
        level,
        dictionary.as_values(),
        dictionary.as_values(),
        care,
        hits,
    );

    let mut matches = Buffer::filled(budget, dictionary.count.next_power_of_two(), 0)?;
    for (entries, word) in matches[..dictionary.count].chunks_mut(64).zip(hits) {
        for bit in bits::ones(*word & bits::low_bits(entries.len())) {
            entries[bit] = 1;
        }
    }
    Ok(matches)
}

/// Answers a kernel call for a batch from the kernel's padded match table. `pages` hold the rows of
/// the batch, and must all be dictionary-encoded.
pub fn answer_from_indices(
    table: &[u8],
    pages: &[DataPage],
    batch: &Range<usize>,
    call: &mut KernelCall<'_>,
) -> Result<()> {
    call.hits.fill(0);
    call.known.fill(0);
    let bitset = as_bitset(table);
    let level = call.level;
    let deposits_quickly = level.deposits_quickly();
    let KernelCall {
        care, hits, known, ..
    } = call;
    for page in pages {
        let indices = page.indices().unwrap_or_default();
        dispatch!(level, |simd| page.for_each_word(
            batch,
            care,
            #[inline(always)]
            |word| {
                let matches = look_up(simd, deposits_quickly, indices, table, bitset, word);
                bits::or_bits(hits, word.batch_row, matches & word.selected);
                bits::or_bits(known, word.batch_row, word.selected);
                Ok(())
            }
        ))?;
    }
    Ok(())
}

/// A small table as the bits of one word: `[1, 0, 1, 1]` becomes `0b1101`.
fn as_bitset(table: &[u8]) -> Option<u32> {
    if table.len() > MAX_BITSET_ENTRIES {
        return None;
    }
    let entries = table.iter();
    Some(entries.rfold(0, |bitset, &entry| bitset << 1 | u32::from(entry)))
}

/// The rows of a word that match. Only the bits of the selected rows have a meaning.
///
/// With the bitset `0b101`, the indices `2 1 1 0` shift it to `0b1 0b10 0b10 0b101`. The lowest
/// bits of those are `1 0 0 1`, and one comparison of bytes gathers 64 such results into a mask.
#[inline(always)]
fn look_up<S: Simd>(
    simd: S,
    deposits_quickly: bool,
    indices: &[u32],
    table: &[u8],
    bitset: Option<u32>,
    word: RowWord,
) -> u64 {
    let Some(index_mask) = table.len().checked_sub(1) else {
        return 0;
    };
    let entry = |index: u32| table[index as usize & index_mask];
    let value_bits = match (indices[word.first_value..].first_chunk::<64>(), bitset) {
        (Some(indices), Some(bitset)) => {
            let mut bytes = [0; 64];
            for (byte, &index) in bytes.iter_mut().zip(indices) {
                *byte = (bitset.wrapping_shr(index) & 1) as u8;
            }
            simd.block_eq(simd.block(&bytes), 1)
        }
        (Some(indices), None) if word.selected.count_ones() > MAX_SPARSE_ROWS => indices
            .iter()
            .rfold(0, |bits, &index| 2 * bits + u64::from(entry(index))),
        // Few rows are selected, or the page has fewer than 64 values left.
        _ => {
            return bits::retain(
                word.selected,
                #[inline(always)]
                |bit| entry(indices[word.value_index(bit)]) != 0,
            );
        }
    };
    if deposits_quickly {
        simd.deposit(value_bits, word.present)
    } else {
        word.spread(value_bits)
    }
}
