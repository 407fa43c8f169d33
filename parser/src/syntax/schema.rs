//! A schema as text: `name: Type@unit?` on each line.

use std::sync::Arc;

use tamis_core::{
    ErrorKind, Result,
    error::{Report, Span},
    schema::{Field, MAX_COLUMNS, Schema},
    types::{DataType, NAMED_TYPES, RESOLUTIONS},
};

use super::lexer::quoted;

pub fn parse_schema(text: &str) -> Result<Schema> {
    let shared: Arc<str> = text.into();
    let (mut fields, mut rest) = (Vec::new(), text.trim_start_matches('\u{feff}'));
    while fields.len() <= MAX_COLUMNS {
        rest = rest.trim_start();
        match rest.chars().next() {
            None => break,
            Some('#') => rest = rest.trim_start_matches(|c| c != '\n' && c != '\r'),
            Some(_) => fields.push(field(&shared, &mut rest)?),
        }
    }
    Schema::new(fields)
}

pub fn parse_field(text: &str) -> Result<Field> {
    match parse_schema(text)?.fields() {
        [field] => Ok(field.clone()),
        _ => Err(Report::new(
            ErrorKind::Schema,
            "expected one column, as in 'age: Int64?'",
        )
        .error()),
    }
}

/// Reads the column that `rest` starts with, up to any comment.
fn field(text: &Arc<str>, rest: &mut &str) -> Result<Field> {
    let line_end = |text: &str| text.find(['\n', '\r']).unwrap_or(text.len());
    let refuse = |from: &str, length: usize, message: String| {
        let start = text.len() - from.len();
        Report::new(ErrorKind::Schema, message)
            .at(&Span(Some((text.clone(), start..start + length))))
    };
    let malformed = || {
        refuse(rest, line_end(rest), "expected `name: Type`".into())
            .help("a name that holds a colon goes in double quotes")
    };
    let (name, after) = if rest.starts_with(['"', '`']) {
        let (name, length) = quoted(rest).ok_or_else(malformed)?;
        (
            name,
            rest[length..]
                .trim_start_matches([' ', '\t'])
                .strip_prefix(':')
                .ok_or_else(malformed)?,
        )
    } else {
        let colon = rest[..line_end(rest)].find(':').ok_or_else(malformed)?;
        (rest[..colon].trim_end().into(), &rest[colon + 1..])
    };
    let after = after.trim_start_matches([' ', '\t']);
    let declared = after[..after.find(['#', '\n', '\r']).unwrap_or(after.len())].trim_end();
    let (whole, nullable) = declared
        .strip_suffix('?')
        .map_or((declared, false), |whole| (whole, true));
    let (type_text, unit) = whole
        .split_once('@')
        .map_or((whole, None), |(type_text, unit)| (type_text, Some(unit)));
    let data_type = data_type(type_text).ok_or_else(|| {
        let names: Vec<String> = NAMED_TYPES.iter().map(DataType::to_string).collect();
        refuse(
            after,
            type_text.len(),
            format!("{:?} is not a type", type_text.trim()),
        )
        .help(format_args!(
            "the types are {} and Decimal(p,s); `?` comes last, after any unit",
            names.join(", ")
        ))
    })?;
    let unit = unit.map(|unit| {
        unit.parse().map_err(|error| {
            refuse(
                &after[type_text.len()..],
                unit.len() + 1,
                format!("{error}"),
            )
        })
    });
    *rest = &after[declared.len()..];
    Ok(Field::new(name, data_type)
        .with_unit(unit.transpose()?)
        .with_nullable(nullable))
}

fn data_type(text: &str) -> Option<DataType> {
    let named = |name: &str| {
        NAMED_TYPES
            .into_iter()
            .chain([DataType::Nested])
            .find(|named| named.to_string().eq_ignore_ascii_case(name.trim()))
    };
    let Some((name, parameters)) = text.split_once('(') else {
        return named(text);
    };
    let parameters = parameters.trim_end().strip_suffix(')')?;
    if name.trim().eq_ignore_ascii_case("Decimal") {
        let (precision, scale) = parameters.split_once(',')?;
        return Some(DataType::Decimal(
            precision.trim().parse().ok()?,
            scale.trim().parse().ok()?,
        ));
    }
    let resolution = RESOLUTIONS
        .iter()
        .find(|(_, name, _)| *name == parameters.trim())?
        .0;
    match named(name)? {
        DataType::Time(_) => Some(DataType::Time(resolution)),
        DataType::DateTime(_) => Some(DataType::DateTime(resolution)),
        DataType::LocalDateTime(_) => Some(DataType::LocalDateTime(resolution)),
        _ => None,
    }
}
