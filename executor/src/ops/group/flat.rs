//! Groups, runs and windows as a flat table of their rows.

use std::sync::Arc;

use tamis_core::{Result, budget::Buffer, schema::Field, types::DataType, vector::Selection};

use super::{
    generated::{Emitter, GeneratedRows, OutputColumn},
    groups::Groups,
};
use crate::{
    runtime::{context::Context, pool::Flow},
    storage::{Block, Cursor},
};

/// The name of the hidden column that numbers the groups. It is never shown.
pub const GROUP_NUMBER: &str = "(number of the group)";

/// Where each row has the number of its group, which counts from 1.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Numbering {
    /// Nowhere.
    None,
    /// In the first column.
    First,
    /// In a column that is not selected, as are the columns of the key that were not.
    Hidden,
}

impl Groups {
    /// The first `limit` rows of each group in turn.
    pub fn rows(&self, limit: u64, numbering: Numbering) -> Result<GeneratedRows> {
        let layout = &self.table.store.layout;
        let stored = |column: usize, field: &Field| {
            let output = OutputColumn::from_input(field.clone(), layout.has_raw_text(column));
            (Some(column), output)
        };
        let number = |name| (None, OutputColumn::added(Field::new(name, DataType::Int64)));
        let mut columns = Vec::new();
        if numbering == Numbering::First {
            columns.push(number(self.grouping.label()));
        }
        for (column, field) in self.table.schema.fields().iter().enumerate() {
            if field.name() != GROUP_NUMBER {
                columns.push(stored(column, field));
            }
        }
        let visible = columns.len();
        if numbering == Numbering::Hidden {
            for part in &self.key {
                if self.table.schema.position(part.field.name()).is_none() {
                    columns.push(stored(part.column, &part.field));
                }
            }
            columns.push(number(GROUP_NUMBER));
        }
        let (mut sources, columns): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
        let json_line = layout.json_line().filter(|_| numbering == Numbering::None);
        sources.extend(json_line.map(Some));
        sources.push(Some(layout.origin()));

        let groups = self.clone();
        let mut rows = GeneratedRows::new(&self.table, columns, move |context, out| {
            groups.emit_rows(limit, &sources, context, out)
        })?;
        rows.columns.visible = visible;
        Ok(if json_line.is_some() {
            rows.with_json_line()
        } else {
            rows
        })
    }

    /// `sources` has the stored column behind each column of the output, or `None` for the number.
    fn emit_rows(
        &self,
        limit: u64,
        sources: &[Option<usize>],
        context: &Context,
        out: &mut Emitter<'_, '_, '_, '_>,
    ) -> Flow {
        let budget = &context.budget;
        let mut rows_of = self.ranges(budget);
        let mut cursor = Cursor::new(&self.table.store, budget);
        let mut pending = PendingRows {
            input: None,
            rows: Buffer::new(budget),
            numbers: Buffer::new(budget),
        };
        for number in 0..self.count() {
            let mut rows = rows_of(number)?;
            rows.end = rows.end.min(rows.start.saturating_add(limit));
            while !rows.is_empty() {
                let (input, first) = cursor.seek(rows.start)?;
                let is_same_input = pending
                    .input
                    .as_ref()
                    .is_some_and(|own| Arc::ptr_eq(own, input));
                if !is_same_input || pending.rows.len() >= input.rows() {
                    pending.emit(sources, out)?;
                    pending.input = Some(input.clone());
                }
                let count = (rows.end - rows.start).min((input.rows() - first) as u64) as usize;
                pending
                    .rows
                    .room(count)?
                    .extend(first as u32..(first + count) as u32);
                pending.numbers.resize(pending.rows.len(), number + 1)?;
                rows.start += count as u64;
            }
        }
        pending.emit(sources, out)
    }
}

/// Some rows of one stored block, each with the number of its group. Groups are often small, so those
/// of many are copied together.
struct PendingRows {
    input: Option<Arc<Block>>,
    rows: Buffer<u32>,
    numbers: Buffer<u64>,
}

impl PendingRows {
    fn emit(&mut self, sources: &[Option<usize>], out: &mut Emitter<'_, '_, '_, '_>) -> Flow {
        let Some(input) = self.input.take() else {
            return Ok(());
        };
        let mut start = 0;
        while start < self.rows.len() {
            let output = out.block()?;
            let end = self.rows.len().min(start + output.room());
            let selection = Selection::of_list(&self.rows[start..end]);
            for (position, source) in sources.iter().enumerate() {
                match source {
                    Some(column) => output.append(position, input.column(*column), &selection)?,
                    None => {
                        output.set_numbers(position, self.numbers[start..end].iter().copied())?
                    }
                }
            }
            output.advance(end - start)?;
            start = end;
        }
        self.rows.clear();
        self.numbers.clear();
        Ok(())
    }
}
