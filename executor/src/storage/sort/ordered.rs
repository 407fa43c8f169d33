//! The rows of one run in their order, and the blocks that are gathered from them.

use std::{ops::Range, sync::Arc};

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    types::PhysicalType,
    value::Cell,
    vector::{Pick, Vector},
};

use super::held_column::{ColumnReader, HeldColumn};
use crate::{
    runtime::memory::MemoryPlan,
    storage::{
        block::{Block, cut_into_pieces},
        layout::Layout,
    },
};

/// Rows in memory, and their order. **The codes of a coded column are in that order already.**
pub struct OrderedRows {
    pub(super) layout: Arc<Layout>,
    pub(super) columns: Buffer<HeldColumn>,
    /// The number of the first row of each block.
    pub(super) starts: Buffer<u32>,
    /// The block and the row that each position has.
    pub(super) picks: Buffer<Pick>,
}

impl OrderedRows {
    /// The columns of the rows.
    pub fn layout(&self) -> &Arc<Layout> {
        &self.layout
    }

    /// A reader of blocks of the size that `memory` gives. If it `keeps_codes`, a column of values that
    /// has a dictionary comes as codes.
    pub fn reader(&self, keeps_codes: bool, memory: MemoryPlan) -> OrderedReader<'_> {
        self.reader_of(|_| keeps_codes, &[], memory)
    }

    /// A reader for a run that is stored, with the values of the columns `keys`. Only a dictionary that
    /// runs share is kept.
    pub(super) fn run_reader(&self, keys: &[usize], memory: MemoryPlan) -> OrderedReader<'_> {
        self.reader_of(|column| column.is_shared, keys, memory)
    }

    fn reader_of(
        &self,
        keeps_codes: impl Fn(&HeldColumn) -> bool,
        keys: &[usize],
        memory: MemoryPlan,
    ) -> OrderedReader<'_> {
        let mut reader = OrderedReader {
            rows: self,
            columns: Vec::from_iter(self.columns.iter().map(|own| own.reader(&self.starts))),
            gives_codes: Vec::new(),
            text_columns: Vec::new(),
            longest_row: 0,
            max_rows: self.layout.rows_in(memory.block_bytes(), memory.batch_rows),
            max_bytes: memory.block_bytes(),
        };
        for (position, column) in self.columns.iter().enumerate() {
            let gives_codes = keeps_codes(column)
                && column.coded().is_some()
                && !self.layout.has_raw_text(position)
                && self.layout.json_line() != Some(position);
            reader.gives_codes.push(gives_codes);
            let is_text = self.layout.physical_type(position) == PhysicalType::Bytes;
            if is_text && (!gives_codes || keys.contains(&position)) {
                reader.text_columns.push(position);
                reader.longest_row += column.longest_text();
            }
        }
        reader
    }
}

/// Gathers the rows at any positions. Several threads may share it.
pub struct OrderedReader<'a> {
    rows: &'a OrderedRows,
    columns: Vec<ColumnReader<'a>>,
    /// For each column, whether a block has it as codes.
    gives_codes: Vec<bool>,
    /// The columns whose text is copied, and the most that a row has in them.
    text_columns: Vec<usize>,
    longest_row: usize,
    max_rows: usize,
    max_bytes: usize,
}

impl OrderedReader<'_> {
    /// The number of tasks into which the rows are cut.
    pub fn tasks(&self) -> usize {
        self.rows.picks.len().div_ceil(self.max_rows)
    }

    /// The positions of each block of a task. Most tasks have one.
    pub fn pieces(&self, task: usize, budget: &Budget) -> Result<Buffer<Range<usize>>> {
        let start = task * self.max_rows;
        let positions = start..self.rows.picks.len().min(start + self.max_rows);
        let text_bytes = |position: usize| {
            let len_in = |&column: &usize| match self.cell(column, position) {
                Cell::Bytes(text) => text.len(),
                _ => 0,
            };
            self.text_columns.iter().map(len_in).sum()
        };
        cut_into_pieces(
            positions,
            self.longest_row,
            self.max_bytes,
            text_bytes,
            budget,
        )
    }

    #[inline(always)]
    fn cell(&self, column: usize, position: usize) -> Cell<'_> {
        match self.rows.columns[column].coded() {
            Some((codes, entries)) => entries.cell(codes.get(position).into()),
            None => self.columns[column].cell(self.rows.picks[position]),
        }
    }

    /// One column of the rows at some positions. It is flat unless it `keeps_codes`.
    pub fn vector(
        &self,
        column: usize,
        keeps_codes: bool,
        positions: Range<usize>,
        budget: &Budget,
    ) -> Result<Vector> {
        let held = &self.rows.columns[column];
        match held.coded() {
            Some(_) => held.vector_of(positions, keeps_codes, budget),
            None => self.columns[column].gather(&self.rows.picks[positions], budget),
        }
    }

    /// The block of those rows. `layout` says how many of the first columns it has.
    pub fn block(
        &self,
        positions: Range<usize>,
        layout: &Arc<Layout>,
        budget: &Budget,
    ) -> Result<Block> {
        let mut vectors = Buffer::with_capacity(budget, layout.origin() + 1)?;
        for column in (0..layout.origin()).chain([self.rows.layout.origin()]) {
            let keeps_codes = self.gives_codes[column];
            vectors.push(self.vector(column, keeps_codes, positions.clone(), budget)?)?;
        }
        Ok(Block::of_vectors(layout, vectors))
    }
}
