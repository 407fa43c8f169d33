//! Binds a plan to columns whose types are inferred.
//!
//! A column with two readings, such as `01/02/2024`, is read as text. That is harmless while it is
//! only copied, but **nothing may use its values**, so such a use is an error here.
//!
//! The plan also settles what inference leaves open. If binding fails because a column is text or
//! has no unit, the error says what was wanted, and [`settle`] tries to read the column so.

use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
};

use tamis_core::{
    Error, ErrorKind, Result,
    error::{Cause, Fault, Report},
    hint,
    hint::{Hint, Setting},
    name::Name,
    schema::Field,
    types::{DataType, Family, type_info},
};
use tamis_parser::{
    field::{Role, lenient::UNIX_TIME},
    sniff::{ADVISED_DATE_FORMATS, Guess, Meaning, token_choices},
};
use tamis_units::Unit;

use super::{
    error::CsvError,
    infer::{Inference, Nullability},
    types::SourceTypes,
};
use crate::{
    exec::{binding::Binding, pass::Pass, source::RunOptions},
    formats::suggest::{later_suggestions, needed_columns},
};

/// Binds `plan`, after giving each column without values the type that the plan suggests. An error
/// about an ambiguous column names the file `first_path`.
pub fn bind_inferred(
    plan: &Pass,
    options: &RunOptions,
    types: &mut SourceTypes,
    first_path: Option<&Path>,
) -> Result<Binding> {
    let schema = types.schema().clone();
    take_units_of_quantities(plan, types);
    let mut suggested = HashMap::new();
    for needed in needed_columns(plan, &schema) {
        check_ambiguity(types, needed.name, first_path)?;
        if let Some(field) = needed.suggestion {
            suggested.entry(needed.name).or_insert(field);
        }
    }
    for needed in later_suggestions(plan, &schema) {
        if let Some(field) = needed.suggestion {
            suggested.entry(needed.name).or_insert(field);
        }
    }
    types.refresh_with(Nullability::Assumed, &suggested)?;

    let binding = Binding::new(plan, types.source_columns())
        .map_err(|error| explain_text_column(types, error))?
        .with_offered_units(unused_units(types), &plan.demands)?;
    refuse_open_readings(types, first_path)?;
    for &column in binding.program.columns() {
        check_ambiguity(
            types,
            binding.scope.source.fields()[column].name(),
            first_path,
        )?;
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

/// Gives their offered units to the columns that the plan compares with a number that has a unit. An error
/// about an aggregate of such a column would not name it.
fn take_units_of_quantities(plan: &Pass, types: &mut SourceTypes) {
    let demands = plan.demands.columns.iter();
    let names = demands.filter(|(_, demand)| demand.is_quantity);
    let mut columns = Vec::from_iter(names.filter_map(|(name, _)| types.schema().lookup(name)));
    if !columns.is_empty() {
        let unused = unused_units(types);
        columns.retain(|column| unused.contains_key(column));
    }
    if let Some(inference) = &mut types.inference {
        for column in columns {
            inference.use_offered_unit(column);
        }
    }
}

/// The units that the header offers for columns of numbers, and that those could still take.
fn unused_units(types: &SourceTypes) -> BTreeMap<usize, Unit> {
    let mut units = BTreeMap::new();
    for (column, field) in types.schema().fields().iter().enumerate() {
        if let Some(inference) = &types.inference
            && type_info(field.data_type()).family == Family::Number
            && let Some(unit) = inference.unused_unit(column)
        {
            units.insert(column, unit);
        }
    }
    units
}

/// Changes the guess for the column that a binding `error` blames, so that it has the kind of value
/// or the unit that the plan needs. Returns whether it could.
pub fn settle(types: &mut SourceTypes, error: &Error) -> bool {
    let Some(cause) = Report::of(error.clone()).cause else {
        return false;
    };
    let schema = types.schema().clone();
    let Some(inference) = &mut types.inference else {
        return false;
    };
    let position = |name: Option<&str>| schema.position(name?);
    if let Some(column) = position(cause.mistyped_column())
        && let Some(family) = cause.wanted_family()
    {
        return inference.ask_for(column, family);
    }
    let mut is_changed = false;
    for name in cause.unitless_columns() {
        is_changed |= position(Some(name)).is_some_and(|column| inference.use_offered_unit(column));
    }
    is_changed
}

/// A value that does not fit the type that the plan has asked for is a mistake of the plan as much
/// as of the file, since inference would have read the column as text.
pub fn blame_plan(types: &SourceTypes, error: Error) -> Error {
    let mut report = Report::of(error);
    if report.kind == ErrorKind::Data(Fault::Type)
        && let (Some(inference), Some((_, name))) = (&types.inference, &report.column)
        && let Some(column) = types.schema().position(name)
        && inference.column(column, Nullability::Assumed).role == Role::Asked
    {
        report.kind = ErrorKind::Condition;
        if let Some(advice) = report
            .hint
            .clone()
            .filter(|_| inference.state(column).is_settled_by_order)
        {
            let as_text = order_as_text(name);
            report = report.hint(hint![advice, "; ", as_text]);
        }
    }
    report.error()
}

/// Fails if a column has two readings, and its declared type or what the plan asks depends on which
/// is true.
pub fn refuse_open_readings(types: &SourceTypes, path: Option<&Path>) -> Result<()> {
    let Some(inference) = &types.inference else {
        return Ok(());
    };
    for column in 0..inference.column_count() {
        let state = inference.state(column);
        if state.declared.is_some() {
            check_ambiguity(types, &state.name, path)?;
        }
        if let Some(cause) =
            doubtful_token(inference, column).or_else(|| unordered(inference, column))
        {
            let mut report = cause.report().in_file(path);
            report.column = Some((column + 1, state.name.clone()));
            return Err(report.error());
        }
    }
    Ok(())
}

/// The error for a column of text that holds a token like its other values.
fn doubtful_token(inference: &Inference, column: usize) -> Option<CsvError> {
    let token = inference.doubtful_token(column)?;
    Some(CsvError::AmbiguousColumn {
        reason: format!("{token} may be text here, or a missing value"),
        choices: token_choices(&inference.state(column).name, token),
    })
}

/// The error for a column that would be ordered as text, though it stands for something else.
fn unordered(inference: &Inference, column: usize) -> Option<CsvError> {
    let state = inference.state(column);
    let name = &state.name;
    let example = state.observations.example.as_deref().unwrap_or_default();
    let declare = |data_type| Setting::declare(Field::new(name, data_type).with_nullable(true));
    let (reason, advice) = match inference.ordered_meaning(column) {
        Meaning::Text => return None,
        Meaning::Telephones => (
            format!("ordered as a number, {example} would lose its sign"),
            hint![declare(DataType::Int64), " allows that"],
        ),
        Meaning::Dates => (
            format!("the format of dates like {example} is not guessed"),
            date_format_hint(inference, column, name).unwrap_or_else(|| {
                hint![
                    "say how they are written with ",
                    Setting::named("date_format")
                ]
            }),
        ),
        Meaning::Durations => {
            // Counted from the end, the parts of `59:30` mean what those of `1:02:10` do.
            let [last, middle, first] = [-1, -2, -3]
                .map(|part| format!("cast(split_part({}, ':', {part}) as Float64)", Name(name)));
            let number = format!("{last} + 60 * {middle} + 3600 * coalesce(try_{first}, 0)");
            (
                format!("as text, durations like {example} would put 100:00 before 36:00"),
                format!("unless some are negative, order by {number}").into(),
            )
        }
        Meaning::Values(Family::Number) => match inference.padded_code(column) {
            Some(code) => (
                format!(
                    "these codes differ in length, and ordered as a number, {code} would be the same as {:0>1}",
                    code.trim_start_matches('0')
                ),
                hint![declare(DataType::Int64), " allows that"],
            ),
            None => (
                format!("no type holds all the digits of numbers like {example}"),
                hint![declare(DataType::Float64), " rounds them"],
            ),
        },
        Meaning::Values(_) => (
            format!("no one type holds all the times like {example}"),
            hint!["declare one with ", Setting::Type(None)],
        ),
    };
    Some(CsvError::AmbiguousColumn {
        reason,
        choices: hint![advice, "; ", order_as_text(name)],
    })
}

fn order_as_text(name: &str) -> Hint {
    let field = Field::new(name, DataType::String).with_nullable(true);
    hint![Setting::declare(field), " orders the column as text"]
}

/// Fails if the column `name` has two readings.
pub fn check_ambiguity(types: &SourceTypes, name: &str, path: Option<&Path>) -> Result<()> {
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
    let (Some(inference), Some(cause)) = (&types.inference, &report.cause) else {
        return report.error();
    };
    let Some(name) = cause.mistyped_column() else {
        return report.error();
    };
    let Some(column) = types.schema().position(name) else {
        return report.error();
    };
    if cause.wanted_family().is_some_and(Family::is_temporal)
        && inference.column(column, Nullability::Assumed).role == Role::Inferred
        && let Some(hint) = date_format_hint(inference, column, name)
    {
        return report.hint(hint).error();
    }
    if cause.wanted_family() == Some(Family::String) && report.hint.is_none() {
        let text = Field::new(name, DataType::String).with_nullable(true);
        return report
            .hint(hint!["read it as text with ", Setting::declare(text)])
            .error();
    }
    let Guess::Text(Some(reason)) = inference.guess(column) else {
        return report.error();
    };
    let mut hint = hint![format!("{} is text because ", Name(name)), reason.clone()];
    if let Some(advice) = &report.hint {
        hint = hint![hint, "; ", advice.clone()];
    }
    report.hint(hint).error()
}

/// A shorter Unix time lies before March 1973, so the number is likely to be something else.
const MIN_UNIX_TIME_DIGITS: usize = 9;

/// Offers each date format that is never guessed, and that reads the known values of a column.
fn date_format_hint(inference: &Inference, column: usize, name: &str) -> Option<Hint> {
    let mut formats: Vec<&str> = ADVISED_DATE_FORMATS
        .into_iter()
        .filter(|format| inference.fits_date_format(column, format))
        .collect();
    // Any number is some Unix time, so that is the last resort.
    if formats.len() > 1 {
        formats.retain(|&format| format != UNIX_TIME);
    }
    if formats == [UNIX_TIME] && inference.longest_known_field(column) < MIN_UNIX_TIME_DIGITS {
        let advice = "if these numbers are a spreadsheet's days, format the cells as dates and save the file again";
        return Some(advice.into());
    }
    let settings = formats.iter().map(|format| {
        Hint::from(Setting::text(
            "date_format",
            format_args!("{name}={format}"),
        ))
    });
    let choices = settings.reduce(|earlier, setting| hint![earlier, " or ", setting])?;
    Some(hint!["say how its dates are written: ", choices])
}
