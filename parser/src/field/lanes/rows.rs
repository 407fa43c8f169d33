//! Packs the wanted rows of a batch into groups of 64 lanes, so that the work follows the rows that
//! are wanted.

use tamis_core::{
    bits, dispatch,
    simd::{Level, Simd},
};

/// With at least this many of its 64 rows wanted, a word of rows is quicker to take whole than to
/// list.
const DENSE_ROWS: u32 = 40;

/// The row in each lane.
#[derive(Clone, Copy)]
pub enum RowGroup<'a> {
    /// The 64 rows of one word of a bitmap, of which some are `wanted`.
    Word { index: usize, wanted: u64 },
    /// Some rows, of which the first `count` are wanted.
    List { rows: &'a [u32; 64], count: usize },
}

impl RowGroup<'_> {
    /// The lanes whose rows are wanted.
    pub fn lanes(self) -> u64 {
        match self {
            Self::Word { wanted, .. } => wanted,
            Self::List { count, .. } => bits::low_bits(count),
        }
    }

    #[inline(always)]
    pub fn row(self, lane: usize) -> usize {
        match self {
            Self::Word { index, .. } => 64 * index + lane,
            Self::List { rows, .. } => rows[lane] as usize,
        }
    }

    /// Flips the bits of the rows in some lanes.
    pub fn flip(self, lanes: u64, bitmap: &mut [u64]) {
        match self {
            Self::Word { index, .. } => bitmap[index] ^= lanes,
            Self::List { rows, .. } => {
                for lane in bits::ones(lanes) {
                    bitmap[rows[lane] as usize / 64] ^= 1 << (rows[lane] % 64);
                }
            }
        }
    }

    /// Stores the value of each wanted lane at its row. `taken` has the rows that hold a value
    /// already.
    #[inline(always)]
    pub fn store<T: Copy>(self, values: &[T; 64], taken: &[u64], column: &mut [T]) {
        match self {
            Self::Word { index, wanted } => match column[64 * index..].first_chunk_mut() {
                Some(slots) if taken[index] & !wanted == 0 => *slots = *values,
                _ => bits::ones(wanted).for_each(|lane| column[64 * index + lane] = values[lane]),
            },
            Self::List { rows, count } => {
                for (&row, &value) in rows[..count].iter().zip(values) {
                    column[row as usize] = value;
                }
            }
        }
    }
}

/// Visits each of the `wanted` rows once, in no fixed order.
pub fn for_each_group(level: Level, wanted: &[u64], visit: &mut dyn FnMut(RowGroup<'_>)) {
    dispatch!(level, |simd| {
        // Fewer than 64 rows wait, and listing a word needs 64 slots.
        let mut rows = [0; 128];
        let mut waiting = 0;
        for (index, &word) in wanted.iter().enumerate() {
            if word.count_ones() >= DENSE_ROWS {
                visit(RowGroup::Word {
                    index,
                    wanted: word,
                });
            } else if let Some(slots) = rows[waiting..].first_chunk_mut() {
                simd.positions(word, 64 * index as u32, slots);
                waiting += word.count_ones() as usize;
                if waiting >= 64 {
                    visit(RowGroup::List {
                        rows: &rows.as_chunks().0[0],
                        count: 64,
                    });
                    rows.copy_within(64.., 0);
                    waiting -= 64;
                }
            }
        }
        if waiting > 0 {
            let first = rows[0];
            rows[waiting..64].fill(first);
            visit(RowGroup::List {
                rows: &rows.as_chunks().0[0],
                count: waiting,
            });
        }
    });
}
