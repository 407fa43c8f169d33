//! Some rows of several blocks, in the order in which they are wanted, and the blocks that are gathered
//! from them.

use std::{ops::Range, sync::Arc};

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    vector::{Pick, Sources},
};

use super::keys::KeyedBlock;
use crate::{runtime::memory::MemoryPlan, storage::block::Block};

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

    /// Cuts the picks into pieces that each fill a block of the usual size.
    pub fn pieces(&self, memory: MemoryPlan) -> Result<Buffer<Range<usize>>> {
        let mut pieces = Buffer::new(self.picks.budget());
        let Some(first) = self.sources.first() else {
            return Ok(pieces);
        };
        let max_bytes = memory.block_bytes();
        let max_rows = first.rows.layout().rows_in(max_bytes, memory.batch_rows);
        // Most blocks have no row so long that the text of a piece must be added up.
        let longest = self.sources.iter().map(KeyedBlock::longest_row).max();
        let needs_sizes = longest.unwrap_or(0) > 2 * max_bytes / max_rows;
        let mut start = 0;
        while start < self.picks.len() {
            let mut end = self.picks.len().min(start + max_rows);
            if needs_sizes {
                end = start + self.fitting_rows(&self.picks[start..end], max_bytes);
            }
            pieces.push(start..end)?;
            start = end;
        }
        Ok(pieces)
    }

    /// How many of the first picks it takes for their text to reach `max_bytes`, or else all.
    fn fitting_rows(&self, picks: &[Pick], max_bytes: usize) -> usize {
        let mut bytes = 0;
        let last = picks.iter().position(|pick| {
            let KeyedBlock { rows, keys } = &self.sources[pick.source as usize];
            let row = pick.row as usize;
            bytes += rows.text_bytes_of(row) + keys.text_bytes_of(row);
            bytes >= max_bytes
        });
        last.map_or(picks.len(), |last| last + 1)
    }

    /// A block with the rows of each piece.
    pub fn rows(&self, pieces: &[Range<usize>]) -> Result<Buffer<Block>> {
        self.gather(pieces, |source| &source.rows)
    }

    /// A block with the keys of each piece.
    pub fn keys(&self, pieces: &[Range<usize>]) -> Result<Buffer<Block>> {
        self.gather(pieces, |source| &source.keys)
    }

    /// It goes a column at a time, so that what it picks from stays in the cache.
    fn gather(
        &self,
        pieces: &[Range<usize>],
        block_of: fn(&KeyedBlock) -> &Arc<Block>,
    ) -> Result<Buffer<Block>> {
        let budget = self.picks.budget();
        let Some(layout) = self.sources.first().map(|first| block_of(first).layout()) else {
            return Ok(Buffer::new(budget));
        };
        let columns = 0..layout.origin() + 1;
        let no_vectors = |_| Buffer::with_capacity(budget, columns.len());
        let mut vectors = Buffer::collect(budget, pieces.iter().map(no_vectors))?;
        for column in columns {
            let sources = self.sources.iter();
            let sources = Sources::new(sources.map(|source| block_of(source).vector(column)));
            for (piece, vectors) in pieces.iter().zip(vectors.iter_mut()) {
                if let Some(sources) = &sources {
                    vectors.push(sources.interleave(&self.picks[piece.clone()], budget)?)?;
                }
            }
        }
        let blocks = vectors
            .drain()
            .map(|own| Ok(Block::of_vectors(layout, own)));
        Buffer::collect(budget, blocks)
    }
}

impl KeyedBlock {
    /// No row has more text, with its tail.
    fn longest_row(&self) -> usize {
        self.rows.longest_row() + self.keys.longest_row()
    }
}
