//! One worker's part of a sort: it drops the rows that lie beyond the bound, gathers the others,
//! and emits them packed.
//!
//! Only the first value of the key is decoded for a row that is dropped, and not even that if the
//! source has statistics that put its whole batch beyond the bound.

use tamis_core::{Result, bits, bits::WORD_ROWS, budget::Buffer, value::Cell};

use super::{
    key::{Bound, KeyFormat},
    packed::{self, CELLS, PREFIX, TAIL},
};
use crate::{
    exec::{
        batch::Batch,
        gather::{Gather, GatherSpec},
        sink::{Outlet, Piece, Reads, Rows, Sink},
    },
    runtime::{context::Context, memory::MemoryPlan, pool::Flow},
    storage::Block,
};

/// Emits blocks of packed rows.
pub struct OrderSink<'a> {
    gather: Gather<'a>,
    bound: &'a Bound,
    /// The kept rows of a batch that are within the bound.
    candidates: Buffer<u64>,
    packer: Packer<'a>,
}

impl<'a> OrderSink<'a> {
    /// A sink whose rows are what `spec` shows.
    pub fn new(
        spec: &'a GatherSpec,
        format: &'a KeyFormat,
        bound: &'a Bound,
        context: &Context,
        memory: MemoryPlan,
    ) -> Result<Self> {
        let budget = &context.budget;
        Ok(Self {
            gather: Gather::new(spec, context, memory)?,
            bound,
            candidates: Buffer::new(budget),
            packer: Packer {
                format,
                key_positions: &spec.keys,
                shown: spec.shown,
                block: Block::open(&packed::layout(), memory, budget)?,
                scratch: Buffer::new(budget),
            },
        })
    }

    /// Drops the candidates that cannot come before an earlier row whose prefix is `bound`.
    fn drop_beyond(&mut self, bound: u64, batch: &mut dyn Batch) -> Result<()> {
        let format = self.packer.format;
        let Some((column, largest)) = format
            .first_column()
            .zip(format.largest_prefix_before(bound))
        else {
            self.candidates.fill(0);
            return Ok(());
        };
        if !batch.may_hold(column, &|bounds| format.least_prefix(bounds) <= largest)? {
            self.candidates.fill(0);
            return Ok(());
        }
        batch.load(column, &self.candidates)?;
        let values = batch.column(column);
        for (index, word) in self.candidates.iter_mut().enumerate() {
            *word = bits::retain(*word, |bit| {
                format.prefix(values.cell(WORD_ROWS * index + bit)) <= largest
            });
        }
        Ok(())
    }
}

impl Sink for OrderSink<'_> {
    fn reads(&self) -> Reads<'_> {
        self.gather.reads()
    }

    fn add_batch(
        &mut self,
        batch: &mut dyn Batch,
        rows: Rows<'_>,
        outlet: &mut dyn Outlet,
    ) -> Flow {
        if rows.kept == 0 {
            return Ok(());
        }
        self.candidates.clear();
        self.candidates.extend(rows.keep)?;
        if let Some(bound) = self.bound.get() {
            self.drop_beyond(bound, batch)?;
        }
        let rows = Rows {
            keep: &self.candidates,
            kept: bits::count(&self.candidates),
            ..rows
        };
        self.gather.gather(batch, rows, &mut |block, is_placed| {
            self.packer.emit_packed(&block, is_placed, outlet)
        })
    }

    fn flush(&mut self, outlet: &mut dyn Outlet) -> Flow {
        self.gather
            .seal(&mut |block, is_placed| self.packer.emit_packed(&block, is_placed, outlet))
    }
}

/// Turns gathered blocks into packed ones.
struct Packer<'a> {
    format: &'a KeyFormat,
    /// Where a gathered block has the values of the key.
    key_positions: &'a [usize],
    /// How many of its first columns are packed.
    shown: usize,
    block: Block,
    scratch: Buffer<u8>,
}

impl Packer<'_> {
    fn emit_packed(&mut self, from: &Block, is_placed: bool, outlet: &mut dyn Outlet) -> Flow {
        let budget = self.scratch.budget().clone();
        let column_at = |position| Ok(from.column(position));
        let columns = Buffer::collect(&budget, (0..self.shown).map(column_at))?;
        let keys = Buffer::collect(&budget, self.key_positions.iter().copied().map(column_at))?;
        for (row, &origin) in from.origins().iter().enumerate() {
            self.scratch.clear();
            let key = keys.iter().map(|column| column.cell(row));
            self.format.put_tail(key, &mut self.scratch)?;
            let tail_len = self.scratch.len();
            for column in columns.iter() {
                packed::pack(column, row, &mut self.scratch)?;
            }
            let first = keys
                .first()
                .map_or(Cell::Missing, |column| column.cell(row));
            let cells = &self.scratch[tail_len..];
            self.block.push_bytes(TAIL, &self.scratch, tail_len)?;
            self.block.push_bytes(CELLS, cells, cells.len())?;
            self.block.set_number(PREFIX, self.format.prefix(first))?;
            self.block
                .set_number(self.block.layout().origin(), origin)?;
            self.block.advance(1)?;
            let is_due = self.block.is_full() || row + 1 == from.rows();
            if is_due && let Some(block) = self.block.seal()? {
                outlet.emit(Piece::Block { block, is_placed })?;
            }
        }
        Ok(())
    }
}
