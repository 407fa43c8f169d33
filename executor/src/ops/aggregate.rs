//! Gives one row of figures for each key. Tallies and the summaries of groups are aggregations too.

use tamis_core::{
    Result,
    types::{Family, type_info},
};

use super::{
    group::{GROUP_NUMBER, GeneratedRows, Groups, Numbering},
    order::SortedRows,
};
use crate::{
    exec::{
        aggregate::{AggregateSpec, Figure, Partials},
        binding::columns,
        columns::SourceColumns,
        run::Run,
    },
    plan::Grouping,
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
        runs: runs.few(run.context)?.into(),
        columns: SourceColumns {
            has_raw_text: spec.fields().map(|(_, is_raw)| is_raw).collect(),
            missing: run.binding.source.missing.clone(),
            ..SourceColumns::of(spec.schema()?)
        },
    })
}

/// Drives a run, and gives the summary of each group. The rows of runs and of windows must have
/// their [`GROUP_NUMBER`].
pub fn summarize(grouping: &Grouping, run: &mut Run<'_>) -> Result<GeneratedRows> {
    let binding = run.binding;
    let mut key = grouping.key().to_vec();
    let is_numbered = !matches!(grouping, Grouping::Key(_));
    if is_numbered {
        key.insert(0, GROUP_NUMBER.into());
    }
    let mut spec = AggregateSpec::new(run.pass.float_order);
    for column in columns(&binding.schema, &key)? {
        let field = binding.schema.fields()[column].clone();
        spec.add_key(column, field, binding.has_raw_text(column));
    }
    spec.add_row_count(&free_name("rows".into(), &spec));
    for (&column, field) in binding.select.iter().zip(binding.output.fields()) {
        if type_info(field.data_type()).family == Family::Number {
            for (figure, suffix) in SUMMARY_FIGURES {
                let name = free_name(format!("{}_{suffix}", field.name()), &spec);
                spec.add_figure(&name, figure, column, field)?;
            }
        }
    }
    let runs = Partials::scan(&spec, run.context, run)?.finish()?;
    let [store, _] = runs.into_stores(run.context)?;
    let table = run.table(store).with_schema(spec.schema()?);
    // Each row of the result is a group of one, and so gets its number.
    let rows = Groups::of_windows(grouping.clone(), table, 1);
    rows.rows(1, Numbering::First)
}

/// `name`, with a trailing `_` for as long as a column of the spec has it.
fn free_name(mut name: String, spec: &AggregateSpec) -> String {
    while spec.fields().any(|(field, _)| field.name() == name) {
        name.push('_');
    }
    name
}
