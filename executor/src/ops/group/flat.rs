//! Groups, runs and windows as flat tables: with all their rows, or with one row for each.
//!
//! In both, the first column is the number of the group, counted from 1. **The code that lists the
//! columns and the code that fills them must agree on their order.**

use std::ops::Range;

use tamis_core::{
    Result,
    budget::Buffer,
    schema::{Field, renamed},
    types::{DataType, Family, type_info},
    value::Cell,
};

use super::{
    generated::{Emitter, OutputColumn, generated_plan},
    groups::Groups,
};
use crate::{
    ops::summary::{Accumulator, Stats},
    plan::Plan,
    runtime::{context::Context, pool::Flow},
    storage::{Block, Cursor},
};

/// The position of the column that numbers the groups.
const NUMBER_COLUMN: usize = 0;

/// A summary has a mean, a minimum, a maximum and a count of missing values for each column.
const FIGURES: usize = 4;

/// A selected column of numbers.
struct NumericColumn {
    column: usize,
    field: Field,
}

impl Groups {
    fn number_column(&self) -> OutputColumn {
        OutputColumn::added(Field::new(self.label, DataType::Int64))
    }

    /// A scan of the rows of each group in turn, each after the number of its group.
    pub fn flat(&self) -> Result<Plan> {
        let layout = &self.table.store.layout;
        let mut columns = vec![self.number_column()];
        for (column, field) in self.table.schema.fields().iter().enumerate() {
            columns.push(OutputColumn::from_input(
                field.clone(),
                layout.has_raw_text(column),
            ));
        }
        let groups = self.clone();
        generated_plan(&self.table, columns, move |context, out| {
            groups.emit_rows(context, out)
        })
    }

    fn emit_rows(&self, context: &Context, out: &mut Emitter<'_, '_, '_, '_>) -> Flow {
        let budget = &context.budget;
        let mut rows_of = self.ranges(budget);
        let mut cursor = Cursor::new(&self.table.store, budget);
        let mut selection = Buffer::new(budget);
        for number in 0..self.count() {
            let mut rows = rows_of(number)?;
            while !rows.is_empty() {
                let (input, first) = cursor.seek(rows.start)?;
                let output = out.block()?;
                let max_rows = (input.rows() - first).min(output.room());
                let count = (rows.end - rows.start).min(max_rows as u64) as usize;
                selection.clear();
                selection
                    .room(count)?
                    .extend(first as u32..(first + count) as u32);
                output.set_numbers(NUMBER_COLUMN, std::iter::repeat_n(number + 1, count));
                for column in 0..self.table.schema.fields().len() {
                    output.copy(column + 1, input.column(column), &selection)?;
                }
                let origins = input.origins()[first..first + count].iter().copied();
                output.set_numbers(output.layout().origin(), origins);
                output.advance(count);
                rows.start += count as u64;
            }
        }
        Ok(())
    }

    /// A scan of one row for each group: its number, its key, its count of rows, and four figures
    /// for each selected column of numbers.
    pub fn summaries(&self) -> Result<Plan> {
        let layout = &self.table.store.layout;
        let mut columns = vec![self.number_column()];
        for part in &self.key {
            let has_raw_text = layout.has_raw_text(part.column);
            columns.push(OutputColumn::from_input(part.field.clone(), has_raw_text));
        }
        columns.push(OutputColumn::added(Field::new("rows", DataType::Int64)));
        let mut numeric = Vec::new();
        for (column, field) in self.table.schema.fields().iter().enumerate() {
            if type_info(field.data_type()).family == Family::Number {
                columns.extend(figure_fields(field).map(OutputColumn::added));
                let field = field.clone();
                numeric.push(NumericColumn { column, field });
            }
        }
        let groups = self.clone();
        generated_plan(&self.table, columns, move |context, out| {
            groups.emit_summaries(&numeric, context, out)
        })
    }

    fn emit_summaries(
        &self,
        numeric: &[NumericColumn],
        context: &Context,
        out: &mut Emitter<'_, '_, '_, '_>,
    ) -> Flow {
        let budget = &context.budget;
        let mut rows_of = self.ranges(budget);
        let mut cursor = Cursor::new(&self.table.store, budget);
        let accumulators = numeric
            .iter()
            .map(|numbers| Accumulator::new(numbers.field.data_type(), false, budget));
        let mut accumulators = Buffer::collect(budget, accumulators)?;
        for number in 0..self.count() {
            let rows = rows_of(number)?;
            let output = out.block()?;
            let mut next_column = self.set_identity(number, &rows, &mut cursor, output)?;
            for row in rows {
                let (input, row_in_block) = cursor.seek(row)?;
                for (numbers, accumulator) in numeric.iter().zip(accumulators.iter_mut()) {
                    accumulator.add_cell(input.value(numbers.column, row_in_block))?;
                }
                // A large group emits nothing for a long time, so check once for each block.
                if row_in_block == 0 {
                    context.check()?;
                }
            }
            for (numbers, accumulator) in numeric.iter().zip(accumulators.iter_mut()) {
                let stats = accumulator.take()?;
                for cell in figures(&stats, numbers.field.data_type()) {
                    output.set(next_column, 0, cell)?;
                    next_column += 1;
                }
            }
            output.advance(1);
        }
        Ok(())
    }

    /// Sets the number, the key, the count of rows and the origin of a group's summary. Returns
    /// the position of the first figure.
    #[inline(always)]
    fn set_identity(
        &self,
        number: u64,
        rows: &Range<u64>,
        cursor: &mut Cursor,
        output: &mut Block,
    ) -> Result<usize> {
        let (input, first) = cursor.seek(rows.start)?;
        output.set_number(NUMBER_COLUMN, number + 1);
        for (position, part) in self.key.iter().enumerate() {
            output.copy(position + 1, input.column(part.column), &[first as u32])?;
        }
        let count_column = self.key.len() + 1;
        output.set_number(count_column, rows.end - rows.start);
        output.set_number(output.layout().origin(), input.origins()[first]);
        Ok(count_column + 1)
    }
}

/// The fields that hold the [`figures`] of a column.
fn figure_fields(field: &Field) -> [Field; FIGURES] {
    let mean = Field::new("", DataType::Float64)
        .with_unit(field.unit().cloned())
        .with_nullable(true);
    let extreme = field.clone().with_nullable(true);
    let count = Field::new("", DataType::Int64);
    let name = field.name();
    [
        renamed(&mean, &format!("{name}_mean")),
        renamed(&extreme, &format!("{name}_min")),
        renamed(&extreme, &format!("{name}_max")),
        renamed(&count, &format!("{name}_missing")),
    ]
}

fn figures(stats: &Stats, data_type: DataType) -> [Cell<'_>; FIGURES] {
    let [min, max] = stats.extremes(data_type);
    let mean = stats.mean(data_type).map_or(Cell::Missing, Cell::Float);
    [mean, min, max, Cell::Int(stats.missing.into())]
}
