//! Groups, runs and windows as a flat table of their rows, or of their figures.

use std::{ops::Range, sync::Arc};

use tamis_core::{Result, budget::Buffer, schema::Field, types::DataType, vector::Selection};

use super::{
    generated::{Emitter, GeneratedRows, OutputColumn},
    groups::Groups,
};
use crate::{
    exec::aggregate::{AggregateSpec, RangeGroups},
    plan::Grouping,
    runtime::{context::Context, pool::Flow},
    storage::{Block, Cursor},
};

/// A task has as many groups as have about so many rows on average.
const TASK_ROWS: u64 = 8192;

/// Where each row has the number of its group, which counts from 1.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Numbering {
    /// Nowhere.
    None,
    /// In the first column.
    First,
}

impl Groups {
    /// The first `limit` rows of each group in turn.
    pub fn rows(&self, limit: u64, numbering: Numbering) -> Result<GeneratedRows> {
        let layout = &self.table.store.layout;
        let stored = |column: usize, field: &Field| {
            let output = OutputColumn::from_input(field.clone(), layout.has_raw_text(column));
            (Some(column), output)
        };
        let mut columns = Vec::new();
        if numbering == Numbering::First {
            columns.push((None, self.number_column()));
        }
        for (column, field) in self.table.schema.fields().iter().enumerate() {
            columns.push(stored(column, field));
        }
        let (mut sources, columns): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
        let json_line = layout.json_line().filter(|_| numbering == Numbering::None);
        sources.extend(json_line.map(Some));
        sources.push(Some(layout.origin()));

        let groups = self.clone();
        let rows = GeneratedRows::new(
            &self.table,
            columns,
            self.tasks(),
            move |task, context, out| {
                groups.emit_rows(groups.of_task(task), limit, &sources, context, out)
            },
        )?;
        Ok(if json_line.is_some() {
            rows.with_json_line()
        } else {
            rows
        })
    }

    fn groups_per_task(&self) -> u64 {
        let rows_per_group = self.table.row_count() / self.count().max(1);
        (TASK_ROWS / rows_per_group.max(1)).max(1)
    }

    fn tasks(&self) -> u64 {
        self.count().div_ceil(self.groups_per_task())
    }

    /// The numbers of the groups of a task.
    fn of_task(&self, task: u64) -> Range<u64> {
        let first = task * self.groups_per_task();
        first..self.count().min(first + self.groups_per_task())
    }

    fn number_column(&self) -> OutputColumn {
        OutputColumn::added(Field::new(self.grouping.label(), DataType::Int64))
    }

    /// One row for each group: its number, and the key and the figures of `spec`, whose columns are
    /// those of the store.
    pub fn figures(self, spec: AggregateSpec) -> Result<GeneratedRows> {
        let mut columns = vec![self.number_column()];
        let fields = spec.fields();
        columns
            .extend(fields.map(|(field, is_raw)| OutputColumn::from_input(field.clone(), is_raw)));
        GeneratedRows::new(
            &self.table.clone(),
            columns,
            self.tasks(),
            move |task, context, out| self.emit_figures(self.of_task(task), &spec, context, out),
        )
    }

    fn emit_figures(
        &self,
        numbers: Range<u64>,
        spec: &AggregateSpec,
        context: &Context,
        out: &mut Emitter<'_, '_, '_, '_>,
    ) -> Flow {
        let budget = &context.budget;
        let mut rows_of = self.ranges(budget);
        let mut cursor = Cursor::new(&self.table.store, budget);
        let overlap = match self.grouping {
            Grouping::Windows(size) => usize::try_from(size).unwrap_or(usize::MAX),
            _ => 1,
        };
        let mut first = numbers.start;
        while first < numbers.end {
            let output = out.block()?;
            let mut ranges = Buffer::new(budget);
            while first < numbers.end && !output.is_full() && ranges.len() < output.room() {
                let range = rows_of(first)?;
                let (input, row) = cursor.seek(range.start)?;
                first += 1;
                output.set_number(0, first)?;
                for (position, part) in (1..).zip(&self.key) {
                    output.set(position, ranges.len(), input.column(part.column).cell(row))?;
                }
                output.set_number(output.layout().origin(), input.origins()[row])?;
                ranges.push(range)?;
            }
            let groups = RangeGroups {
                ranges: &ranges,
                overlap,
            };
            groups.set_figures(spec, &mut cursor, (output, 1 + self.key.len()), context)?;
            output.advance(ranges.len())?;
        }
        Ok(())
    }

    /// `sources` has the stored column behind each column of the output, or `None` for the number.
    fn emit_rows(
        &self,
        numbers: Range<u64>,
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
        for number in numbers {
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
