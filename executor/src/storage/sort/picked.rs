//! Some rows of several blocks, in the order in which they are wanted, and the blocks that are gathered
//! from them.
//!
//! Those blocks that have a column as codes share its dictionary. The column stays codes if all have it so.

use std::{
    ops::Range,
    sync::{Arc, Mutex},
};

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    sync::lock,
    vector::{Pick, Sources, Vector},
};

use super::held_column::coded_vector;
use crate::{
    runtime::memory::MemoryPlan,
    storage::{
        block::{Block, cut_into_pieces},
        store::Store,
    },
};

/// One block of a run. A merge needs only its keys, so its rows are read by whoever first gathers some.
pub struct KeyedBlock {
    /// The [key](super::format::Ties::key_layout) of each row.
    pub keys: Arc<Block>,
    store: Arc<Store>,
    number: u64,
    rows: Mutex<Option<Arc<Block>>>,
}

impl KeyedBlock {
    /// The block with a number in a store of rows and in that of their keys.
    pub fn read([rows, keys]: &[Arc<Store>; 2], number: u64, budget: &Budget) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            keys: keys.block(number, budget)?.1,
            store: rows.clone(),
            number,
            rows: Mutex::new(None),
        }))
    }

    fn rows(&self, budget: &Budget) -> Result<Arc<Block>> {
        let rows = match &mut *lock(&self.rows) {
            Some(rows) => rows.clone(),
            vacant => vacant
                .insert(self.store.block(self.number, budget)?.1)
                .clone(),
        };
        Ok(rows)
    }
}

/// Some rows of several blocks.
pub struct Picked {
    /// The blocks.
    pub(super) sources: Buffer<Arc<KeyedBlock>>,
    /// The rows of each, once the picks have been cut into pieces.
    blocks: Buffer<Arc<Block>>,
    /// The rows.
    pub(super) picks: Buffer<Pick>,
}

impl Picked {
    /// No rows.
    pub fn new(budget: &Budget) -> Self {
        Self {
            sources: Buffer::new(budget),
            blocks: Buffer::new(budget),
            picks: Buffer::new(budget),
        }
    }

    /// Lets go of its rows and their blocks.
    pub fn clear(&mut self) {
        self.sources.clear();
        self.blocks.clear();
        self.picks.clear();
    }

    /// Reads the blocks, and cuts the picks into pieces whose text fits a block of the usual size.
    pub fn pieces(&mut self, memory: MemoryPlan) -> Result<Buffer<Range<usize>>> {
        let budget = self.picks.budget();
        self.blocks = Buffer::collect(budget, self.sources.iter().map(|own| own.rows(budget)))?;
        let pairs = self.blocks.iter().zip(self.sources.iter());
        let longest_rows = pairs.map(|(rows, own)| rows.longest_row() + own.keys.longest_row());
        let longest = longest_rows.max().unwrap_or(0);
        let decoded = self.decoded_columns();
        let longest_entries = decoded.iter().map(|(_, entries)| entries.longest_text());
        let longest = longest + longest_entries.sum::<usize>();
        let text_bytes = |position: usize| {
            let Pick { source, row } = self.picks[position];
            let rows = &self.blocks[source as usize];
            let keys = &self.sources[source as usize].keys;
            let mut bytes = rows.text_bytes_of(row as usize) + keys.text_bytes_of(row as usize);
            for &(column, entries) in &decoded {
                if let Some(coded) = rows.vector(column).coded() {
                    bytes += entries.text(coded.codes[row as usize] as usize).len();
                }
            }
            bytes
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

    /// The columns that only some of the blocks have as codes, each with its entries.
    fn decoded_columns(&self) -> Vec<(usize, &Vector)> {
        let mut decoded = Vec::new();
        for column in 0..self.blocks[0].layout().origin() {
            let mut dictionaries = self.blocks.iter().map(|own| own.vector(column).entries());
            if let Some(entries) = dictionaries.clone().flatten().next()
                && dictionaries.any(|own| own.is_none())
            {
                decoded.push((column, entries.values()));
            }
        }
        decoded
    }

    /// A block with the rows of a piece.
    pub fn rows(&self, piece: Range<usize>) -> Result<Block> {
        self.gather(piece, self.blocks.iter())
    }

    /// A block with their keys.
    pub fn keys(&self, piece: Range<usize>) -> Result<Block> {
        self.gather(piece, self.sources.iter().map(|own| &own.keys))
    }

    fn gather<'b>(
        &self,
        piece: Range<usize>,
        blocks: impl Iterator<Item = &'b Arc<Block>>,
    ) -> Result<Block> {
        let budget = self.picks.budget();
        let picks = &self.picks[piece];
        let blocks = Vec::from_iter(blocks);
        let layout = blocks[0].layout();
        let gather_column = |column: usize| {
            let vectors = Vec::from_iter(blocks.iter().map(|own| own.vector(column)));
            gather_vector(&vectors, picks, budget)
        };
        let vectors = Buffer::collect(budget, (0..layout.origin() + 1).map(gather_column))?;
        Ok(Block::of_vectors(layout, vectors))
    }
}

/// The picked rows of some vectors of one column.
fn gather_vector(vectors: &[&Vector], picks: &[Pick], budget: &Budget) -> Result<Vector> {
    let values = vectors[1..].iter().map(|own| own.values());
    let sources = || Sources::new(vectors[0].values(), values);
    let Some(entries) = vectors.iter().find_map(|own| own.entries()) else {
        return sources().interleave(picks, budget);
    };
    let codes = Vec::from_iter(vectors.iter().map(|own| Some(own.coded()?.codes)));
    if let Some(codes) = codes.iter().copied().collect::<Option<Vec<_>>>() {
        let code_of = |pick: &Pick| codes[pick.source as usize][pick.row as usize];
        let mut picked = Buffer::new(budget);
        picked.room(picks.len())?.extend(picks.iter().map(code_of));
        return coded_vector(entries, picked);
    }
    // The code of a missing row is that of a missing entry.
    let place_of = |&Pick { source, row }: &Pick| Pick {
        source,
        row: codes[source as usize].map_or(row, |codes| codes[row as usize]),
    };
    let mut places = Buffer::new(budget);
    places.room(picks.len())?.extend(picks.iter().map(place_of));
    sources().interleave(&places, budget)
}
