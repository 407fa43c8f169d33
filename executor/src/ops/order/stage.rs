//! Runs a sort as a stage of a plan, and says which columns it gives.

use tamis_core::{ErrorKind, Result};
use tamis_vm::condition::ExprNode;

use super::{
    key::{Bound, KeyFormat},
    sink::OrderSink,
    sorter::Sorter,
    source::SortedRows,
};
use crate::{
    exec::{
        binding::Binding,
        columns::SourceColumns,
        commit::Delivery,
        gather::{GatherSpec, KeyRule},
        run::{Request, Run},
        source::{RunOptions, rows_origin},
        stage::StageOutput,
    },
    formats::execute_in,
    plan::{Order, Plan, Step},
};

/// Reads all of the input, and gives its rows in order.
pub fn run(order: &Order, input: Request<'_>) -> Result<StageOutput> {
    let (plan, names) = with_key_columns(order, input.plan);
    let options = RunOptions {
        keys: names.clone(),
        ..input.options.clone()
    };
    let (rows, receipt) = execute_in(input.context, &plan, options, |run| {
        sort_rows(order, &names, &plan, input.options, run)
    })?;
    Ok(StageOutput {
        rows: rows_origin("sorted rows".into(), rows),
        receipt,
    })
}

/// The columns of the result, which are those that the input selects.
pub fn columns(
    order: &Order,
    input: Request<'_>,
    needs_final_types: bool,
) -> Result<SourceColumns> {
    let (plan, names) = with_key_columns(order, input.plan);
    let request = Request {
        plan: &plan,
        ..input
    };
    let (binding, _) = request.bind(needs_final_types)?;
    key_format(order, &names, &plan, &binding)?;
    Ok(selected_columns(&binding))
}

/// The plan with a hidden column for each key that is not just a column, and the name of each key's
/// column.
fn with_key_columns(order: &Order, input: &Plan) -> (Plan, Vec<String>) {
    let mut plan = input.clone();
    let mut names = Vec::new();
    for (index, key) in order.keys.iter().enumerate() {
        if let ExprNode::Column(name) = key.expr.node() {
            names.push(name.to_string());
            continue;
        }
        let name = format!("(sort key {})", index + 1);
        plan.steps.push(Step::Add(name.clone(), key.expr.clone()));
        plan.steps.push(Step::Drop(vec![name.clone()]));
        names.push(name);
    }
    (plan, names)
}

fn key_format(
    order: &Order,
    names: &[String],
    plan: &Plan,
    binding: &Binding,
) -> Result<KeyFormat> {
    let mut format = KeyFormat::new(plan.float_order);
    for (key, name) in order.keys.iter().zip(names) {
        binding.scope.check_key(&key.expr)?;
        let column = binding.schema.find(name, ErrorKind::Usage)?;
        format.push(column, &binding.schema.fields()[column], key.is_descending)?;
    }
    Ok(format)
}

fn selected_columns(binding: &Binding) -> SourceColumns {
    let selected = binding.select.iter();
    SourceColumns {
        has_raw_text: selected
            .map(|&column| binding.has_raw_text(column))
            .collect(),
        missing: binding.source.missing.clone(),
        ..SourceColumns::of(binding.output.clone())
    }
}

fn sort_rows(
    order: &Order,
    names: &[String],
    plan: &Plan,
    options: &RunOptions,
    run: &mut Run<'_>,
) -> Result<SortedRows> {
    let Run {
        context,
        binding,
        memory,
        ..
    } = *run;
    let format = key_format(order, names, plan, binding)?;
    let keys = format.columns();
    let spec = if options.writes_json_lines {
        GatherSpec::for_json_lines(binding, &keys)
    } else {
        GatherSpec::with_raw_text(binding, &binding.select, &keys, KeyRule::Any)
    };
    let bound = Bound::default();
    let mut sorter = Sorter::new(
        spec.shown_layout(),
        order.limit,
        format.ties(),
        &bound,
        context,
    );
    run.drive(
        || OrderSink::new(&spec, &format, order.limit, &bound, context, memory),
        |delivery| {
            if let Delivery::Block(block) = delivery {
                sorter.push(block)?;
            }
            Ok(true)
        },
    )?;
    Ok(SortedRows {
        runs: sorter.finish()?.into(),
        layout: spec.shown_layout(),
        columns: selected_columns(binding),
    })
}
