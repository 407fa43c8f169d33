//! Some rows of several blocks, in the order in which they are wanted, and the blocks that are gathered
//! from them.

use std::{ops::Range, sync::Arc};

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    vector::{Pick, Sources},
};

use crate::{runtime::memory::MemoryPlan, storage::block::Block};

/// Some rows of a run, and a block of their [keys](super::format::Ties::key_layout).
#[derive(Clone)]
pub struct KeyedBlock {
    /// The rows.
    pub rows: Arc<Block>,
    /// A key for each.
    pub keys: Arc<Block>,
}

/// Some rows of several blocks.
pub struct Picked {
    /// The blocks.
    pub sources: Buffer<KeyedBlock>,
    /// The rows.
    pub picks: Buffer<Pick>,
}

impl Picked {
    /// No rows.
    pub fn new(budget: &Budget) -> Self {
        Self {
            sources: Buffer::new(budget),
            picks: Buffer::new(budget),
        }
    }

    /// Cuts the picks into pieces whose text fits a block of the usual size.
    pub fn pieces(&self, memory: MemoryPlan) -> Result<Buffer<Range<usize>>> {
        let longest_row = |own: &KeyedBlock| own.rows.longest_row() + own.keys.longest_row();
        let longest = self.sources.iter().map(longest_row).max().unwrap_or(0);
        let text_bytes = |position: usize| {
            let Pick { source, row } = self.picks[position];
            let KeyedBlock { rows, keys } = &self.sources[source as usize];
            rows.text_bytes_of(row as usize) + keys.text_bytes_of(row as usize)
        };
        let all = 0..self.picks.len();
        cut_into_pieces(
            all,
            longest,
            memory.block_bytes(),
            text_bytes,
            self.picks.budget(),
        )
    }

    /// A block with the rows of a piece.
    pub fn rows(&self, piece: Range<usize>) -> Result<Block> {
        self.gather(&self.picks[piece], |source| &source.rows)
    }

    /// A block with their keys.
    pub fn keys(&self, piece: Range<usize>) -> Result<Block> {
        self.gather(&self.picks[piece], |source| &source.keys)
    }

    fn gather(&self, picks: &[Pick], block_of: fn(&KeyedBlock) -> &Arc<Block>) -> Result<Block> {
        let budget = self.picks.budget();
        let first = block_of(&self.sources[0]);
        let gather_column = |column: usize| {
            let later = self.sources[1..].iter();
            let later = later.map(|source| block_of(source).vector(column));
            Sources::new(first.vector(column), later).interleave(picks, budget)
        };
        let columns = 0..first.layout().origin() + 1;
        let vectors = Buffer::collect(budget, columns.map(gather_column))?;
        Ok(Block::of_vectors(first.layout(), vectors))
    }
}

/// Cuts some rows into pieces that each have about `max_bytes` of text at most. No row has more than
/// `longest_row`, which mostly shows that the text need not be added up.
pub fn cut_into_pieces(
    rows: Range<usize>,
    longest_row: usize,
    max_bytes: usize,
    text_bytes: impl Fn(usize) -> usize,
    budget: &Budget,
) -> Result<Buffer<Range<usize>>> {
    let mut pieces = Buffer::new(budget);
    let mut start = rows.start;
    if longest_row.saturating_mul(rows.len()) > 2 * max_bytes {
        let mut bytes = 0;
        for row in rows.clone() {
            bytes += text_bytes(row);
            if bytes >= max_bytes {
                pieces.push(start..row + 1)?;
                start = row + 1;
                bytes = 0;
            }
        }
    }
    if start < rows.end {
        pieces.push(start..rows.end)?;
    }
    Ok(pieces)
}
