//! Groups, runs and windows as flat tables.

use tamis_core::{
    Result,
    budget::Buffer,
    schema::{Field, renamed},
    types::{DataType, Family, traits},
    value::Cell,
};

use super::{
    Groups,
    generated::{Generated, with_free_names},
};
use crate::{ops::summary::Accumulator, plan::Plan, storage::Cursor};

impl Groups {
    fn number_column(&self) -> (Field, bool) {
        (Field::new(self.label, DataType::Int64), false)
    }

    /// The number of each, from 1, and then its rows.
    pub fn flat(&self) -> Result<Plan> {
        let (groups, layout) = (self.clone(), &self.table.store.layout);
        let own = self
            .table
            .schema
            .fields()
            .iter()
            .enumerate()
            .map(|(column, field)| (field.clone(), layout.has_raw_text(column)));
        let columns = with_free_names(
            [self.number_column()].into_iter().chain(own).collect(),
            |at| at == 0,
        );
        Generated::plan(&self.table, columns, move |context, out| {
            let (table, budget) = (&groups.table, &context.budget);
            let (mut ranges, mut cursor, mut rows) = (
                groups.ranges(budget),
                Cursor::new(&table.store, budget),
                Buffer::new(budget),
            );
            for number in 0..groups.count() {
                let mut range = ranges(number)?;
                while !range.is_empty() {
                    let ((from, first), block) = (cursor.seek(range.start)?, out.block()?);
                    let count = (range.end - range.start)
                        .min((from.rows() - first).min(block.room()) as u64)
                        as usize;
                    rows.clear();
                    rows.room(count)?
                        .extend(first as u32..(first + count) as u32);
                    block.set_numbers(0, std::iter::repeat_n(number + 1, count));
                    (0..table.schema.fields().len()).try_for_each(|column| {
                        block.copy(column + 1, from.column(column), &rows)
                    })?;
                    block.set_numbers(
                        block.layout().origin(),
                        from.origins()[first..first + count].iter().copied(),
                    );
                    block.advance(count);
                    range.start += count as u64;
                }
            }
            Ok(())
        })
    }

    /// One row for each: its number, its key, its rows, and four figures for each selected column
    /// of numbers.
    pub fn summaries(&self) -> Result<Plan> {
        let (groups, layout) = (self.clone(), &self.table.store.layout);
        let fields = self.table.schema.fields().iter().cloned().enumerate();
        let numbers: Vec<(usize, Field)> = fields
            .filter(|(_, field)| traits(field.data_type()).family == Family::Number)
            .collect();
        let mut columns = vec![self.number_column()];
        columns.extend(
            self.key
                .iter()
                .map(|(field, place)| (field.clone(), layout.has_raw_text(*place))),
        );
        columns.push((Field::new("rows", DataType::Int64), false));
        for (_, field) in &numbers {
            let mean = Field::new("", DataType::Float64)
                .with_unit(field.unit().cloned())
                .with_nullable(true);
            let extreme = field.clone().with_nullable(true);
            let figures = [
                ("mean", &mean),
                ("min", &extreme),
                ("max", &extreme),
                ("missing", &Field::new("", DataType::Int64)),
            ];
            columns.extend(figures.map(|(figure, like)| {
                (renamed(like, &format!("{}_{figure}", field.name())), false)
            }));
        }
        let columns = with_free_names(columns, |at| at == 0 || at > self.key.len());
        Generated::plan(&self.table, columns, move |context, out| {
            let budget = &context.budget;
            let (mut ranges, mut cursor) = (
                groups.ranges(budget),
                Cursor::new(&groups.table.store, budget),
            );
            let mut sums = Buffer::collect(
                budget,
                numbers
                    .iter()
                    .map(|(_, field)| Accumulator::new(field.data_type(), false, budget)),
            )?;
            for number in 0..groups.count() {
                let (range, block) = (ranges(number)?, out.block()?);
                let (from, first) = cursor.seek(range.start)?;
                block.set_number(0, number + 1);
                groups
                    .key
                    .iter()
                    .enumerate()
                    .try_for_each(|(at, (_, place))| {
                        block.copy(at + 1, from.column(*place), &[first as u32])
                    })?;
                block.set_number(groups.key.len() + 1, range.end - range.start);
                block.set_number(block.layout().origin(), from.origins()[first]);
                for row in range {
                    let (from, row) = cursor.seek(row)?;
                    numbers
                        .iter()
                        .zip(sums.iter_mut())
                        .try_for_each(|((column, _), sum)| {
                            sum.add_cell(from.value(*column, row))
                        })?;
                    if row == 0 {
                        context.check()?;
                    }
                }
                for (at, ((_, field), sum)) in numbers.iter().zip(sums.iter_mut()).enumerate() {
                    let (stats, data_type) = (sum.take()?, field.data_type());
                    let [least, most] = stats.extremes(data_type);
                    let figures = [
                        stats.mean(data_type).map_or(Cell::Missing, Cell::Float),
                        least,
                        most,
                        Cell::Int(stats.missing.into()),
                    ];
                    (groups.key.len() + 2 + 4 * at..)
                        .zip(figures)
                        .try_for_each(|(column, cell)| block.set(column, 0, cell))?;
                }
                block.advance(1);
            }
            Ok(())
        })
    }
}
