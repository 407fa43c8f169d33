//! Binds a plan to columns whose types are inferred.
//!
//! A column with two readings, such as `01/02/2024`, is read as text. That is harmless while it is
//! only copied, but **nothing may use its values**, so such a use is an error here.

use std::{collections::HashMap, path::Path};

use tamis_core::{
    Error, Result,
    error::{Cause, Report},
    hint,
    name::Name,
};
use tamis_parser::sniff::Guess;

use super::{error::CsvError, infer::Nullability, suggest::needed_columns, types::SourceTypes};
use crate::{
    exec::{binding::Binding, source::RunOptions},
    plan::Plan,
};

/// Binds `plan`, after giving each column without values the type that the plan suggests. An error
/// about an ambiguous column names the file `first_path`.
pub fn bind_inferred(
    plan: &Plan,
    options: &RunOptions,
    types: &mut SourceTypes,
    first_path: Option<&Path>,
) -> Result<Binding> {
    let schema = types.schema().clone();
    let mut suggested = HashMap::new();
    for needed in needed_columns(plan, &schema) {
        check_ambiguity(types, needed.name, first_path)?;
        if let Some(field) = needed.suggestion {
            suggested.entry(needed.name).or_insert(field);
        }
    }
    types.refresh_with(Nullability::Assumed, &suggested)?;

    let binding = Binding::new(plan, types.source_columns())
        .map_err(|error| explain_text_column(types, error))?;
    for &column in binding.program.columns() {
        check_ambiguity(types, schema.fields()[column].name(), first_path)?;
    }
    if options.needs_values {
        for column in binding.scope.source_columns(binding.select.clone()) {
            let name = binding.scope.source.fields()[column].name();
            check_ambiguity(types, name, first_path)?;
        }
    }
    for name in &options.keys {
        check_ambiguity(types, name, first_path)?;
    }
    Ok(binding)
}

/// Fails if the column `name` has two readings.
fn check_ambiguity(types: &SourceTypes, name: &str, path: Option<&Path>) -> Result<()> {
    let (Some(inference), Some(column)) = (&types.inference, types.schema().lookup(name)) else {
        return Ok(());
    };
    let Guess::Ambiguous(reason, choices) = inference.guess(column) else {
        return Ok(());
    };
    let cause = CsvError::AmbiguousColumn {
        reason: reason.to_string(),
        choices: choices.clone(),
    };
    let mut report = cause.report().in_file(path);
    report.column = Some((column + 1, name.into()));
    Err(report.error())
}

/// If an error is about the type of a column that was inferred to be text, adds why it was.
fn explain_text_column(types: &SourceTypes, error: Error) -> Error {
    let report = Report::of(error);
    let mistyped_column = report
        .cause
        .as_ref()
        .and_then(|cause| cause.mistyped_column());
    let guess = types
        .guesses()
        .find(|(name, _)| Some(*name) == mistyped_column);
    let Some((name, Guess::Text(Some(reason)))) = guess else {
        return report.error();
    };
    let mut hint = hint![format!("{} is text because ", Name(name)), reason.clone()];
    if let Some(advice) = &report.hint {
        hint = hint![hint, "; ", advice.clone()];
    }
    report.hint(hint).error()
}
