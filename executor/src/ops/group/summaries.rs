//! One row for each group, run or window: its number from 1, its key, its count of rows, and four
//! figures for each selected column of numbers.
//!
//! Groups that have not been collected are aggregated as the source is read. Collected ones are
//! ranges of a table, and are fed to the same accumulators without looking at their keys.

use tamis_core::{
    Result,
    budget::Buffer,
    dictionary::AnyColumn,
    schema::Field,
    types::{DataType, Family, type_info},
};

use super::{
    generated::{Emitter, OutputColumn, generated_plan},
    groups::{Groups, check_exact},
    tally::{keyed_options, keyed_spec},
};
use crate::{
    exec::{
        aggregate::{Accumulators, AggregateSpec, Figure, Partials},
        table::Table,
    },
    formats::execute,
    plan::Plan,
    runtime::{context::Context, memory::Share, pool::Flow},
    storage::{Block, Cursor, Layout},
};

/// The position of the column that numbers the groups.
const NUMBER_COLUMN: usize = 0;

/// Each figure of a column of numbers, and the end of its name.
const FIGURES: [(Figure, &str); 4] = [
    (Figure::Mean, "mean"),
    (Figure::Min, "min"),
    (Figure::Max, "max"),
    (Figure::Missing, "missing"),
];

/// Adds the count of rows, and the figures of those among some columns that hold numbers.
fn add_figures<'f>(
    spec: &mut AggregateSpec,
    columns: impl Iterator<Item = (usize, &'f Field)>,
) -> Result<()> {
    spec.add_row_count("rows");
    for (column, field) in columns.filter(|(_, field)| is_number(field)) {
        for (figure, suffix) in FIGURES {
            spec.add_figure(&format!("{}_{suffix}", field.name()), figure, column, field)?;
        }
    }
    Ok(())
}

fn is_number(field: &Field) -> bool {
    type_info(field.data_type()).family == Family::Number
}

/// The number, and then the columns of a spec whose key has `key_len` columns.
fn output_columns(label: &str, spec: &AggregateSpec, key_len: usize) -> Vec<OutputColumn> {
    let mut columns = vec![OutputColumn::added(Field::new(label, DataType::Int64))];
    for (position, (field, has_raw_text)) in spec.fields().enumerate() {
        columns.push(if position < key_len {
            OutputColumn::from_input(field.clone(), has_raw_text)
        } else {
            OutputColumn::added(field.clone())
        });
    }
    columns
}

/// The summaries of the groups of a plan, without holding their rows. It returns a scan of them,
/// and a table that has the receipt of the run.
pub fn summarize_groups(plan: &Plan, key: &[String]) -> Result<(Plan, Table)> {
    let ((store, columns, binding), receipt) = execute(plan, keyed_options(key), |run| {
        let binding = run.binding;
        let mut spec = keyed_spec(binding, key, plan.float_order)?;
        check_exact(spec.fields().map(|(field, _)| field))?;
        let key_schema = spec.schema()?;
        spec.requires_keys = true;
        add_figures(
            &mut spec,
            binding.select.iter().copied().zip(binding.output.fields()),
        )?;
        let store = Partials::scan(&spec, run.context, run)?.finish()?;
        let columns = output_columns("group", &spec, key.len());
        Ok((store, columns, (key_schema, binding.source.missing.clone())))
    })?;
    let (key_schema, missing) = binding;
    let table = Table::new(store.clone(), key_schema, missing, receipt.into());
    let rows = generated_plan(&table, columns, move |context, out| {
        let mut cursor = Cursor::new(&store, &context.budget);
        for row in 0..store.rows {
            let (input, row_in_block) = cursor.seek(row)?;
            let output = out.block()?;
            output.set_number(NUMBER_COLUMN, row + 1)?;
            // The origin is copied too.
            for column in 0..=store.layout.origin() {
                output.set(column + 1, 0, input.column(column).cell(row_in_block))?;
            }
            output.advance(1)?;
        }
        Ok(())
    })?;
    Ok((rows, table))
}

impl Groups {
    /// A scan of one row for each group.
    pub fn summaries(&self) -> Result<Plan> {
        let layout = &self.table.store.layout;
        let mut spec = AggregateSpec::new(self.table.receipt.plan.float_order);
        for part in &self.key {
            spec.add_key(
                part.column,
                part.field.clone(),
                layout.has_raw_text(part.column),
            );
        }
        add_figures(
            &mut spec,
            self.numbers().map(|(_, field)| field).enumerate(),
        )?;
        let columns = output_columns(self.label, &spec, self.key.len());
        let groups = self.clone();
        generated_plan(&self.table, columns, move |context, out| {
            groups.emit_summaries(&spec, context, out)
        })
    }

    /// The selected columns of numbers, each after its position in the table.
    fn numbers(&self) -> impl Iterator<Item = (usize, &Field)> {
        self.table
            .schema
            .fields()
            .iter()
            .enumerate()
            .filter(|(_, field)| is_number(field))
    }

    fn emit_summaries(
        &self,
        spec: &AggregateSpec,
        context: &Context,
        out: &mut Emitter<'_, '_, '_, '_>,
    ) -> Flow {
        let budget = &context.budget;
        let mut rows_of = self.ranges(budget);
        let mut cursor = Cursor::new(&self.table.store, budget);
        let mut feeder = Feeder::new(self, spec, context)?;
        // Small groups share a batch, so several are summarised at a time.
        let step = feeder.values.room() as u64;
        for first in (0..self.count()).step_by(step as usize) {
            let numbers = first..self.count().min(first + step);
            feeder.start(spec, (numbers.end - first) as usize)?;
            for number in numbers.clone() {
                for row in rows_of(number)? {
                    let (input, row_in_block) = cursor.seek(row)?;
                    feeder.push(input, row_in_block, (number - first) as u32)?;
                }
            }
            feeder.flush()?;
            for number in numbers {
                let (input, row) = cursor.seek(rows_of(number)?.start)?;
                let output = out.block()?;
                output.set_number(NUMBER_COLUMN, number + 1)?;
                for (position, part) in self.key.iter().enumerate() {
                    output.copy(position + 1, input.column(part.column), &[row as u32])?;
                }
                let group = (number - first) as usize;
                feeder
                    .accumulators
                    .set_figures(spec, group, output, self.key.len() + 1)?;
                output.set_number(output.layout().origin(), input.origins()[row])?;
                output.advance(1)?;
            }
        }
        Ok(())
    }
}

/// Collects the numbers of stored rows, which may be held as text, into batches for accumulators.
struct Feeder<'a> {
    context: &'a Context,
    /// The position in the table of each column of `values`.
    columns: Vec<usize>,
    values: Block,
    /// The list 0, 1, 2, …, and the group of each row of `values`.
    rows: Buffer<u32>,
    groups: Buffer<u32>,
    accumulators: Accumulators<'a>,
}

impl<'a> Feeder<'a> {
    fn new(groups: &Groups, spec: &'a AggregateSpec, context: &'a Context) -> Result<Self> {
        let budget = &context.budget;
        let layout = Layout::new(
            groups
                .numbers()
                .map(|(_, field)| (field.data_type(), false)),
        );
        let values = Block::open(&layout, context.memory_plan(Share::HOLDING_SCAN), budget)?;
        Ok(Self {
            context,
            columns: groups.numbers().map(|(column, _)| column).collect(),
            rows: Buffer::collect(budget, (0..values.room() as u32).map(Ok))?,
            groups: Buffer::with_capacity(budget, values.room())?,
            values,
            accumulators: Accumulators::for_figures(spec, budget)?,
        })
    }

    /// Starts again, with this many empty groups.
    fn start(&mut self, spec: &'a AggregateSpec, groups: usize) -> Result<()> {
        self.accumulators = Accumulators::for_figures(spec, &self.context.budget)?;
        self.accumulators.grow_to(groups)
    }

    #[inline]
    fn push(&mut self, input: &Block, row: usize, group: u32) -> Result<()> {
        for (position, &column) in self.columns.iter().enumerate() {
            self.values.set(position, 0, input.value(column, row))?;
        }
        self.values.advance(1)?;
        self.groups.push(group)?;
        if self.values.is_full() {
            self.flush()?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        // A large group emits nothing for a long time, so check once for each batch.
        self.context.check()?;
        let column_at = |column| AnyColumn::Flat(self.values.column(column));
        self.accumulators
            .add(&column_at, &self.rows[..self.groups.len()], &self.groups)?;
        self.values.clear();
        self.groups.clear();
        Ok(())
    }
}
