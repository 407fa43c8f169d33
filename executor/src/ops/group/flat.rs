//! Groups, runs and windows as a flat table of their rows.

use tamis_core::{Result, budget::Buffer, schema::Field, types::DataType};

use super::{
    generated::{Emitter, OutputColumn, generated_plan, plan_with_layout},
    groups::Groups,
};
use crate::{
    plan::Plan,
    runtime::{context::Context, pool::Flow},
    storage::{Cursor, Layout},
};

/// The position of the column that numbers the groups.
const NUMBER_COLUMN: usize = 0;

impl Groups {
    /// A scan of the rows of each group in turn, each after the number of its group, from 1.
    pub fn flat(&self) -> Result<Plan> {
        self.rows(u64::MAX, true)
    }

    /// A scan of the first rows of each group in turn.
    pub(super) fn first_rows(&self, limit: u64) -> Result<Plan> {
        self.rows(limit, false)
    }

    fn rows(&self, limit: u64, is_numbered: bool) -> Result<Plan> {
        let layout = &self.table.store.layout;
        let mut columns = Vec::new();
        if is_numbered {
            columns.push(OutputColumn::added(Field::new(self.label, DataType::Int64)));
        }
        for (column, field) in self.table.schema.fields().iter().enumerate() {
            columns.push(OutputColumn::from_input(
                field.clone(),
                layout.has_raw_text(column),
            ));
        }
        let groups = self.clone();
        let generate = move |context: &Context, out: &mut Emitter<'_, '_, '_, '_>| {
            groups.emit_rows(limit, is_numbered, context, out)
        };
        match layout.json_line().filter(|_| !is_numbered) {
            Some(line) => {
                let kinds = (0..=line).map(|column| layout.kind(column));
                let layout = Layout::with_json_line(kinds, Some(line));
                plan_with_layout(&self.table, columns, layout, generate)
            }
            None => generated_plan(&self.table, columns, generate),
        }
    }

    fn emit_rows(
        &self,
        limit: u64,
        is_numbered: bool,
        context: &Context,
        out: &mut Emitter<'_, '_, '_, '_>,
    ) -> Flow {
        let budget = &context.budget;
        let mut rows_of = self.ranges(budget);
        let mut cursor = Cursor::new(&self.table.store, budget);
        let mut selection = Buffer::new(budget);
        for number in 0..self.count() {
            let mut rows = rows_of(number)?;
            rows.end = rows.end.min(rows.start.saturating_add(limit));
            while !rows.is_empty() {
                let (input, first) = cursor.seek(rows.start)?;
                let output = out.block()?;
                let max_rows = (input.rows() - first).min(output.room());
                let count = (rows.end - rows.start).min(max_rows as u64) as usize;
                selection.clear();
                selection
                    .room(count)?
                    .extend(first as u32..(first + count) as u32);
                if is_numbered {
                    output.set_numbers(NUMBER_COLUMN, std::iter::repeat_n(number + 1, count))?;
                }
                for column in 0..output.layout().origin() - usize::from(is_numbered) {
                    let position = column + usize::from(is_numbered);
                    output.copy(position, input.column(column), &selection)?;
                }
                let origins = input.origins()[first..first + count].iter().copied();
                output.set_numbers(output.layout().origin(), origins)?;
                output.advance(count)?;
                rows.start += count as u64;
            }
        }
        Ok(())
    }
}
