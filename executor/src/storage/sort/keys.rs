//! The keys of a block of rows, and their order.
//!
//! The keys are a block of their own. Its origins are the numbers by which the rows are sorted, and
//! its only other column, if it has one, holds the tails that break ties.

use std::sync::Arc;

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    vector::Pick,
};

use crate::storage::{block::Block, layout::Layout};

/// Tails are sorted a word at a time up to this many bytes, and are compared whole after that.
const MAX_WORDWISE_TAIL_BYTES: usize = 64;

/// How rows with equal numbers are ordered.
#[derive(Clone, Copy, PartialEq)]
pub enum Ties {
    /// They stay in their order.
    ByPosition,
    /// From this number on, by their tails, and then by position. No tail may be the start of
    /// another.
    ByTailFrom(u64),
}

impl Ties {
    /// Whether the tails of rows with this number count.
    #[inline]
    pub fn needs_tail(self, number: u64) -> bool {
        matches!(self, Self::ByTailFrom(least) if number >= least)
    }
}

/// The layout of a block of keys.
pub fn key_layout(ties: Ties) -> Arc<Layout> {
    match ties {
        Ties::ByPosition => Layout::new([]),
        Ties::ByTailFrom(_) => Layout::new([Layout::BYTES]),
    }
}

/// Some rows and their keys.
#[derive(Clone)]
pub struct KeyedBlock {
    /// The rows.
    pub rows: Arc<Block>,
    /// A key for each.
    pub keys: Arc<Block>,
}

impl KeyedBlock {
    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        self.rows.bytes() + self.keys.bytes() + 2 * size_of::<Block>()
    }

    /// The tail of a row.
    #[inline(always)]
    pub(super) fn tail(&self, row: usize) -> &[u8] {
        self.keys.vector(0).text(row)
    }
}

/// A row that is being sorted: its number, its block and its row, from the highest bits down. So the
/// order of the integers is the order of the sort.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct SortEntry(u128);

impl SortEntry {
    fn new(number: u64, pick: Pick) -> Self {
        let place = u64::from(pick.source) << u32::BITS | u64::from(pick.row);
        Self(u128::from(number) << u64::BITS | u128::from(place))
    }

    fn number(self) -> u64 {
        (self.0 >> u64::BITS) as u64
    }

    fn pick(self) -> Pick {
        Pick {
            source: (self.0 >> u32::BITS) as u32,
            row: self.0 as u32,
        }
    }
}

/// What sorting takes for each row, beyond the blocks.
pub const SORT_BYTES_PER_ROW: usize = size_of::<SortEntry>() + size_of::<Pick>();

/// All the rows of some blocks, in the order of their keys.
pub fn sorted_rows(blocks: &[KeyedBlock], ties: Ties, budget: &Budget) -> Result<Buffer<Pick>> {
    let count = blocks.iter().map(|block| block.keys.rows()).sum();
    let mut entries = Buffer::with_capacity(budget, count)?;
    for (source, block) in (0..).zip(blocks) {
        let numbers = block.keys.origins().iter().zip(0..);
        let own = numbers.map(|(&number, row)| SortEntry::new(number, Pick { source, row }));
        entries.room(block.keys.rows())?.extend(own);
    }
    entries.sort_unstable();
    let first_tail = entries.partition_point(|entry| !ties.needs_tail(entry.number()));
    break_ties(&mut entries[first_tail..], blocks, 0);
    let mut picks = Buffer::new(budget);
    let sorted = entries.iter().map(|entry| entry.pick());
    picks.room(count)?.extend(sorted);
    Ok(picks)
}

/// The first eight bytes, padded with zeros, as a number that sorts as they do.
#[inline]
pub fn leading_word(bytes: &[u8]) -> u64 {
    if let Some(&word) = bytes.first_chunk() {
        return u64::from_be_bytes(word);
    }
    let shifts = (0..u64::BITS).step_by(8).rev();
    let shifted = bytes.iter().zip(shifts);
    shifted.fold(0, |word, (&byte, shift)| word | u64::from(byte) << shift)
}

/// Orders each stretch of equal numbers by its tails, which are equal before `depth`.
///
/// The next word of each tail takes the place of its number, so a comparison reads no block.
fn break_ties(entries: &mut [SortEntry], blocks: &[KeyedBlock], depth: usize) {
    let rest_of = |entry: &SortEntry| {
        let Pick { source, row } = entry.pick();
        let tail = blocks[source as usize].tail(row as usize);
        tail.get(depth..).unwrap_or_default()
    };
    for tied in entries.chunk_by_mut(|left, right| left.number() == right.number()) {
        if tied.len() == 1 {
            continue;
        }
        if depth >= MAX_WORDWISE_TAIL_BYTES {
            tied.sort_unstable_by_key(|entry| (rest_of(entry), *entry));
            continue;
        }
        let mut has_more = false;
        for entry in tied.iter_mut() {
            let rest = rest_of(entry);
            has_more |= rest.len() > size_of::<u64>();
            *entry = SortEntry::new(leading_word(rest), entry.pick());
        }
        tied.sort_unstable();
        if has_more {
            break_ties(tied, blocks, depth + size_of::<u64>());
        }
    }
}
