//! Parses a schema, which declares one column on each line:
//!
//! ```text
//! # A comment runs to the end of its line.
//! id: Int64
//! "time: start": DateTime(ms)
//! temperature: Float64@degC?
//! ```
//!
//! The `@unit` is optional, and a final `?` allows missing values. **A position is kept as the rest
//! of the text from there**, so that its length gives the offset for an error.

use std::sync::Arc;

use tamis_core::{
    Error, Result,
    error::{Cause, Span},
    schema::{Field, MAX_COLUMNS, Schema},
    types::{DataType, NAMED_TYPES, RESOLUTIONS},
};

use super::{
    error::SchemaSyntaxError,
    lexer::{BYTE_ORDER_MARK, read_quoted},
};

/// The spaces that do not end a line.
const BLANKS: [char; 2] = [' ', '\t'];

/// Parses the text of a schema file.
pub fn parse_schema(text: &str) -> Result<Schema> {
    let mut parser = Parser {
        text,
        rest: text.trim_start_matches(BYTE_ORDER_MARK),
    };
    let mut fields = Vec::new();
    // One column more than the limit is enough for `Schema::new` to refuse them.
    while fields.len() <= MAX_COLUMNS {
        parser.rest = parser.rest.trim_start();
        match parser.rest.chars().next() {
            None => break,
            Some('#') => parser.rest = &parser.rest[line_length(parser.rest)..],
            Some(_) => fields.push(parser.field()?),
        }
    }
    Schema::new(fields)
}

/// Parses the declaration of one column, such as `age: Int64?`.
pub fn parse_field(text: &str) -> Result<Field> {
    match parse_schema(text)?.fields() {
        [field] => Ok(field.clone()),
        _ => Err(SchemaSyntaxError::NotOneColumn.into()),
    }
}

struct Parser<'a> {
    text: &'a str,
    /// The end of `text` that has not been read.
    rest: &'a str,
}

impl Parser<'_> {
    /// Reads one declaration, up to the end of its line or a comment.
    fn field(&mut self) -> Result<Field> {
        let Some((name, after_colon)) = split_name(self.rest) else {
            let length = line_length(self.rest);
            return Err(self.error(SchemaSyntaxError::MalformedLine, self.rest, length));
        };
        let from_type = after_colon.trim_start_matches(BLANKS);
        let length = from_type.find(['#', '\n', '\r']).unwrap_or(from_type.len());
        let declaration = from_type[..length].trim_end();
        let is_nullable = declaration.ends_with('?');
        let type_and_unit = declaration.strip_suffix('?').unwrap_or(declaration);
        let type_length = type_and_unit.find('@').unwrap_or(type_and_unit.len());
        let (type_text, unit_suffix) = type_and_unit.split_at(type_length);

        let Some(data_type) = parse_type(type_text) else {
            let cause = SchemaSyntaxError::UnknownType(type_text.trim().into());
            return Err(self.error(cause, from_type, type_length));
        };
        let unit = match unit_suffix.strip_prefix('@').map(str::parse).transpose() {
            Ok(unit) => unit,
            Err(error) => {
                let cause = SchemaSyntaxError::Unit(error);
                return Err(self.error(cause, &from_type[type_length..], unit_suffix.len()));
            }
        };
        self.rest = &from_type[declaration.len()..];
        Ok(Field::new(name, data_type)
            .with_unit(unit)
            .with_nullable(is_nullable))
    }

    /// An error that points at the first `length` bytes of `from`, which is an end of the text.
    fn error(&self, cause: SchemaSyntaxError, from: &str, length: usize) -> Error {
        let start = self.text.len() - from.len();
        let span = Span(Some((Arc::from(self.text), start..start + length)));
        cause.report().at(&span).error()
    }
}

/// The length of the first line of `text`, without its line end.
fn line_length(text: &str) -> usize {
    text.find(['\n', '\r']).unwrap_or(text.len())
}

/// Returns the name that `text` starts with, and all the text after its colon.
fn split_name(text: &str) -> Option<(String, &str)> {
    if text.starts_with(['"', '`']) {
        let name = read_quoted(text)?;
        let after_name = text[name.length..].trim_start_matches(BLANKS);
        return Some((name.contents, after_name.strip_prefix(':')?));
    }
    let colon = text[..line_length(text)].find(':')?;
    Some((text[..colon].trim_end().into(), &text[colon + 1..]))
}

/// Parses a type such as `Int64`, `Decimal(10, 2)` or `DateTime(ms)`. The name may be in any case.
pub(super) fn parse_type(text: &str) -> Option<DataType> {
    let Some((name, parameters)) = text.split_once('(') else {
        return type_named(text);
    };
    let parameters = parameters.trim_end().strip_suffix(')')?;
    if name.trim().eq_ignore_ascii_case("Decimal") {
        let (precision, scale) = parameters.split_once(',')?;
        let precision = precision.trim().parse().ok()?;
        let scale = scale.trim().parse().ok()?;
        return Some(DataType::Decimal(precision, scale));
    }
    let &(resolution, ..) = RESOLUTIONS
        .iter()
        .find(|(_, symbol, _)| *symbol == parameters.trim())?;
    match type_named(name)? {
        DataType::Time(_) => Some(DataType::Time(resolution)),
        DataType::DateTime(_) => Some(DataType::DateTime(resolution)),
        DataType::LocalDateTime(_) => Some(DataType::LocalDateTime(resolution)),
        _ => None,
    }
}

fn type_named(name: &str) -> Option<DataType> {
    NAMED_TYPES
        .into_iter()
        .chain([DataType::Nested])
        .find(|data_type| data_type.to_string().eq_ignore_ascii_case(name.trim()))
}
