//! The order of rows whose keys are equal.

use std::{cmp::Ordering, sync::Arc};

use tamis_core::{Result, value::Cell};

use super::keyed::ROWS_PER_CHECK;
use crate::{runtime::context::Context, storage::block::Block};

/// A row to be sorted in memory: its key, its block among those of the run, and its row in that
/// block. The order of the tuple is the order of the sort.
pub type SortEntry = (u64, u32, u32);

/// Tails are sorted a word at a time up to this many bytes, and are compared whole after that.
const MAX_WORDWISE_TAIL_BYTES: usize = 64;

/// How rows with equal keys are ordered.
#[derive(Clone, Copy, PartialEq)]
pub enum Ties {
    /// They stay in their order.
    ByPosition,
    /// From this key on, by the bytes in their first column, and then by position. No tail may be
    /// the start of another.
    ByTailFrom(u64),
}

impl Ties {
    /// Whether the tails of rows with this key count.
    #[inline]
    pub(super) fn needs_tail(self, key: u64) -> bool {
        matches!(self, Self::ByTailFrom(least) if key >= least)
    }
}

/// A row that compares as its tail does.
pub struct Tail(pub Arc<Block>, pub usize);

impl Ord for Tail {
    fn cmp(&self, other: &Self) -> Ordering {
        tail_of(&self.0, self.1).cmp(tail_of(&other.0, other.1))
    }
}

impl PartialOrd for Tail {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Tail {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Tail {}

#[inline]
fn tail_of(block: &Block, row: usize) -> &[u8] {
    match block.column(0).cell(row) {
        Cell::Bytes(tail) => tail,
        _ => &[],
    }
}

/// The first eight bytes, padded with zeros, as a number that sorts as they do.
#[inline]
pub fn leading_word(bytes: &[u8]) -> u64 {
    let mut word = [0; size_of::<u64>()];
    for (place, byte) in word.iter_mut().zip(bytes) {
        *place = *byte;
    }
    u64::from_be_bytes(word)
}

/// Orders each stretch of equal keys by its tails, which are equal before `depth`.
///
/// The next word of each tail stands in for its key meanwhile, so a comparison reads no block.
pub fn break_ties(
    entries: &mut [SortEntry],
    blocks: &[Arc<Block>],
    depth: usize,
    context: &Context,
) -> Result<()> {
    let rest_of = |&(_, block, row): &SortEntry| {
        let tail = tail_of(&blocks[block as usize], row as usize);
        tail.get(depth..).unwrap_or_default()
    };
    for tied in entries.chunk_by_mut(|left, right| left.0 == right.0) {
        if tied.len() == 1 {
            continue;
        }
        if tied.len() >= ROWS_PER_CHECK {
            context.check()?;
        }
        if depth >= MAX_WORDWISE_TAIL_BYTES {
            tied.sort_unstable_by_key(|entry| (rest_of(entry), *entry));
            continue;
        }
        let key = tied[0].0;
        let mut has_more = false;
        for entry in tied.iter_mut() {
            let rest = rest_of(entry);
            has_more |= rest.len() > size_of::<u64>();
            entry.0 = leading_word(rest);
        }
        tied.sort_unstable();
        if has_more {
            break_ties(tied, blocks, depth + size_of::<u64>(), context)?;
        }
        for entry in tied {
            entry.0 = key;
        }
    }
    Ok(())
}
