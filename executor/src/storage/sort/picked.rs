//! Some rows of several blocks, in the order in which they are wanted, and the blocks that are gathered
//! from them.
//!
//! Those blocks that have a column as codes share its dictionary. The column stays codes if all have it so.

use std::{ops::Range, sync::Arc};

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    vector::{Pick, Sources, Vector},
};

use super::held_column::coded_vector;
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
        let decoded = self.decoded_columns();
        let longest_entries = decoded.iter().map(|(_, entries)| entries.longest_text());
        let longest = longest + longest_entries.sum::<usize>();
        let text_bytes = |position: usize| {
            let Pick { source, row } = self.picks[position];
            let KeyedBlock { rows, keys } = &self.sources[source as usize];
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
        for column in 0..self.sources[0].rows.layout().origin() {
            let mut dictionaries = self
                .sources
                .iter()
                .map(|own| own.rows.vector(column).entries());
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
            let vectors = self.sources.iter().map(|own| block_of(own).vector(column));
            gather_vector(&Vec::from_iter(vectors), picks, budget)
        };
        let columns = 0..first.layout().origin() + 1;
        let vectors = Buffer::collect(budget, columns.map(gather_column))?;
        Ok(Block::of_vectors(first.layout(), vectors))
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
