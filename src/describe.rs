//! What a scan is, for the Python package to show. Unlike `explain`, **this opens no file**, except
//! where a method says so.

use tamis_core::error::excerpt;
use tamis_executor::{
    exec::source::Reading,
    io::url::public,
    plan::{Gate, Input, Origin, Step, in_acting_order},
    planner,
};

use crate::{Result, Scan, Schema};

/// The characters that are shown of each line. A condition may have millions.
const MAX_LINE_CHARS: usize = 200;

impl Scan {
    /// For Python: a line for the source, and then one for each rule, each setting and each step.
    /// A fill or a conversion is shown where it acts.
    #[doc(hidden)]
    pub fn describe(&self) -> Result<Vec<String>> {
        let plan = self.plan()?;
        let mut lines = vec![describe_origin(&plan.origin)];
        if let Some(schema) = plan.files().and_then(|files| files.schema.as_ref()) {
            let fields: Vec<String> = schema.fields().iter().map(ToString::to_string).collect();
            lines.push(format!("columns {}", fields.join(", ")));
        }
        lines.extend(describe_gate(&plan.gate));
        lines.extend(
            plan.time_zone
                .iter()
                .map(|name| format!("time_zone {name}")),
        );
        for (name, table) in &plan.references {
            lines.push(format!(
                "reference {name} = {}",
                describe_origin(&table.origin)
            ));
        }
        lines.extend(in_acting_order(&plan.steps).iter().map(describe_step));
        let shorten = |line: &String| excerpt(line.as_bytes(), MAX_LINE_CHARS);
        Ok(lines.iter().map(shorten).collect())
    }

    /// For Python: its [`schema`](Self::schema), but only the first guess at that of a large file.
    #[doc(hidden)]
    pub fn likely_schema(&self) -> Result<Schema> {
        let binding = planner::bind(self.plan()?, Reading::LikelyTypes)?;
        Ok(Schema(binding.output))
    }

    /// For Python: the names of the columns of the result. It opens the source, but unlike
    /// [`schema`](Self::schema) it does not read on to make the types final.
    #[doc(hidden)]
    pub fn column_names(&self) -> Result<Vec<String>> {
        let binding = planner::bind(self.plan()?, Reading::FirstGuess)?;
        let fields = binding.output.fields().iter();
        Ok(fields.map(|field| field.name().into()).collect())
    }
}

fn describe_origin(origin: &Origin) -> String {
    let name_of = |input: &Input| match input {
        Input::Path(path) => public(path).display().to_string(),
        _ => "a stream".into(),
    };
    match origin {
        Origin::Rows(rows) => rows.description.clone(),
        Origin::Files(files) => {
            let names: Vec<String> = files.inputs.iter().map(name_of).collect();
            names.join(", ")
        }
    }
}

fn describe_gate(gate: &Gate) -> Vec<String> {
    let mut lines = Vec::new();
    for rule in &gate.rules {
        lines.push(format!("rule {}: {}", rule.name, rule.condition));
    }
    for key in &gate.unique {
        lines.push(format!("unique {}", key.join(", ")));
    }
    if let Some(rows) = gate.bounds.min_rows {
        lines.push(format!("min_rows {rows}"));
    }
    if let Some(rows) = gate.bounds.max_rows {
        lines.push(format!("max_rows {rows}"));
    }
    lines
}

fn describe_step(step: &Step) -> String {
    match step {
        Step::Filter(condition) => format!("filter {condition}"),
        Step::Select(names) => format!("select {}", names.join(", ")),
        Step::Fill(name, value) => format!("fill_missing {name} with {value}"),
        Step::Convert(name, unit) => format!("convert {name} to {unit}"),
        Step::DropMissing => "drop_missing".into(),
        Step::Add(name, value) => format!("add_column {name} = {value}"),
        Step::Rename(pairs) => {
            let pairs = pairs.iter().map(|(old, new)| format!("{old} to {new}"));
            format!("rename {}", pairs.collect::<Vec<_>>().join(", "))
        }
        Step::Drop(names) => format!("drop_columns {}", names.join(", ")),
        Step::Join(join) => format!("join {join}"),
        Step::Invert => "dropped".into(),
        Step::Stage(stage) => stage.to_string(),
    }
}
