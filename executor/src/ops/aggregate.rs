//! Gives one row of figures for each key. Tallies and the summaries of groups are aggregations too.

use tamis_core::{
    Result,
    schema::Schema,
    types::{Family, type_info},
};

use super::{
    group::{self, GeneratedRows, Groups, Numbering},
    order::SortedRows,
};
use crate::{
    exec::{
        aggregate::{AggregateSpec, Figure, Partials},
        binding::columns,
        columns::SourceColumns,
        gather::{GatherSpec, KeyRule},
        run::Run,
    },
    plan::Grouping,
    storage::sort::SortedBlocks,
};

/// Each figure that a summary has for a column of numbers, and the end of its name.
const SUMMARY_FIGURES: [(Figure, &str); 4] = [
    (Figure::Mean, "mean"),
    (Figure::Min, "min"),
    (Figure::Max, "max"),
    (Figure::Missing, "missing"),
];

/// Drives a run, and gives one row for each group, in the order of their first rows.
pub fn aggregate(spec: &AggregateSpec, run: &mut Run<'_>) -> Result<SortedRows> {
    let runs = Partials::scan(spec, run.context, run)?.finish()?;
    Ok(SortedRows {
        blocks: SortedBlocks::Runs(runs.few(run.context)?.into()),
        columns: SourceColumns {
            has_raw_text: spec.fields().map(|(_, is_raw)| is_raw).collect(),
            missing: run.binding.source.missing.clone(),
            ..SourceColumns::of(spec.schema()?)
        },
    })
}

/// Drives a run, and gives the first of all rows that are equal in every selected column. That is an
/// aggregation without figures.
pub fn distinct_rows(run: &mut Run<'_>) -> Result<SortedRows> {
    let binding = run.binding;
    let mut spec = AggregateSpec::new(run.pass.float_order);
    for (&column, field) in binding.select.iter().zip(binding.output.fields()) {
        spec.add_key(column, field.clone(), binding.has_raw_text(column));
    }
    aggregate(&spec, run)
}

/// Drives a run, and gives the summary of each group, run or window.
pub fn summarize(grouping: &Grouping, run: &mut Run<'_>) -> Result<GeneratedRows> {
    let binding = run.binding;
    let mut spec = AggregateSpec::new(run.pass.float_order);
    let Grouping::Key(key) = grouping else {
        let groups = match grouping {
            &Grouping::Windows(size) => group::windows(size, &GatherSpec::values(binding), run)?,
            _ => group::find(grouping, KeyRule::Any, run)?,
        };
        for part in &groups.key {
            let has_raw_text = groups.table.store.layout.has_raw_text(part.column);
            spec.add_key(part.column, part.field.clone(), has_raw_text);
        }
        add_summary(&mut spec, 0.., &binding.output)?;
        return groups.figures(spec);
    };
    for column in columns(&binding.schema, key)? {
        let field = binding.shown_field(column);
        spec.add_key(column, field, binding.has_raw_text(column));
    }
    add_summary(&mut spec, binding.select.iter().copied(), &binding.output)?;
    let runs = Partials::scan(&spec, run.context, run)?.finish()?;
    let [store, _] = runs.into_stores(run.context)?;
    let table = run.table(store).with_schema(spec.schema()?);
    // Each row of the result is a group of one, and so gets its number.
    let rows = Groups::of_windows(grouping.clone(), table, 1);
    rows.rows(1, Numbering::First)
}

/// Adds the number of rows, and the figures of each number in `schema`, whose fields are at `columns`.
fn add_summary(
    spec: &mut AggregateSpec,
    columns: impl Iterator<Item = usize>,
    schema: &Schema,
) -> Result<()> {
    spec.add_row_count(&free_name("rows".into(), spec));
    for (column, field) in columns.zip(schema.fields()) {
        if type_info(field.data_type()).family == Family::Number {
            for (figure, suffix) in SUMMARY_FIGURES {
                let name = free_name(format!("{}_{suffix}", field.name()), spec);
                spec.add_figure(&name, figure, column, field)?;
            }
        }
    }
    Ok(())
}

/// `name`, with a trailing `_` for as long as a column of the spec has it.
fn free_name(mut name: String, spec: &AggregateSpec) -> String {
    while spec.fields().any(|(field, _)| field.name() == name) {
        name.push('_');
    }
    name
}
