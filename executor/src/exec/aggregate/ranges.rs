//! The figures of groups that are ranges of stored rows, as runs and windows are. They need no key.

use std::ops::Range;

use tamis_core::{Result, budget::Buffer, dictionary::AnyColumn, types::type_info, vector::Vector};

use super::{accumulator::Accumulators, spec::AggregateSpec};
use crate::{
    runtime::context::Context,
    storage::{Block, Cursor},
};

/// Some groups, whose starts and ends both rise.
pub struct RangeGroups<'a> {
    /// The rows of each.
    pub ranges: &'a [Range<u64>],
    /// No row is in more groups than this.
    pub overlap: usize,
}

impl RangeGroups<'_> {
    /// Sets their figures in the next rows of `out`, from `first_column` on. The columns of `spec` are
    /// those of the cursor's store, and none may need a tally.
    pub fn set_figures(
        &self,
        spec: &AggregateSpec,
        cursor: &mut Cursor,
        (out, first_column): (&mut Block, usize),
        context: &Context,
    ) -> Result<()> {
        let budget = &context.budget;
        let (Some(first), Some(last)) = (self.ranges.first(), self.ranges.last()) else {
            return Ok(());
        };
        let mut accumulators = Accumulators::new(&spec.groups.measures, budget)?;
        accumulators.grow_to(self.ranges.len())?;
        let mut next_row = first.start;
        while next_row < last.end {
            context.check()?;
            let (block, position) = cursor.seek(next_row)?;
            let block_start = next_row - position as u64;
            self.add_block(spec, block, block_start, &mut accumulators)?;
            next_row = block_start + block.rows() as u64;
        }
        let groups = Buffer::collect(budget, (0..self.ranges.len() as u32).map(Ok))?;
        accumulators.set_figures(spec, &groups, out, first_column)
    }

    /// Groups that lie `overlap` apart share no row, and so are added together.
    fn add_block(
        &self,
        spec: &AggregateSpec,
        block: &Block,
        block_start: u64,
        accumulators: &mut Accumulators<'_>,
    ) -> Result<()> {
        let columns = spec.columns();
        let parsed = columns.iter().map(|&column| parsed_values(block, column));
        let parsed = Buffer::collect(block.budget(), parsed)?;
        let column_at = |column| {
            let own = &parsed[columns.partition_point(|&other| other < column)];
            AnyColumn::Flat(own.as_ref().unwrap_or(block.vector(column)).column())
        };
        let in_block = |row: u64| row.saturating_sub(block_start).min(block.rows() as u64) as u32;
        let mut rows = Buffer::with_capacity(block.budget(), block.rows())?;
        let mut groups = Buffer::with_capacity(block.budget(), block.rows())?;
        for first in 0..self.overlap.min(self.ranges.len()) {
            rows.clear();
            groups.clear();
            for (group, range) in self
                .ranges
                .iter()
                .enumerate()
                .skip(first)
                .step_by(self.overlap)
            {
                let own = in_block(range.start)..in_block(range.end);
                rows.room(own.len())?.extend(own);
                groups.resize(rows.len(), group as u32)?;
            }
            if !rows.is_empty() {
                accumulators.add(&column_at, &rows, &groups)?;
            }
        }
        Ok(())
    }
}

/// The values of a column, if the block holds it as raw text.
fn parsed_values(block: &Block, column: usize) -> Result<Option<Vector>> {
    let (data_type, has_raw_text) = block.layout().kind(column);
    if !has_raw_text {
        return Ok(None);
    }
    let mut values = Vector::new(type_info(data_type).physical_type, block.budget())?;
    values.extend_cells((0..block.rows()).map(block.values(column)))?;
    Ok(Some(values))
}
