//! Parses a literal from tokens.
//!
//! Most literals are one token. The others start with a word: `true`, `DATE '2024-03-01'` or
//! `INTERVAL(1, 2, 3)`. **Words such as `date` are not reserved**, since columns often have such
//! names. They start a literal only if a quote follows, or for `interval` a parenthesis.

use std::str::FromStr;

use tamis_core::{Result, error::Cause, iso8601::parse_temporal, types::DataType, value::Value};
use tamis_vm::{condition::Spanned, literal::Literal};

use super::{
    cursor::Cursor,
    error::{ConditionSyntaxError, Expected},
    lexer::Token,
};
use crate::field::strict;

/// The words that are literals on their own.
const CONSTANTS: [&str; 3] = ["true", "false", "null"];

/// The words that give a type to the text after them. `x` is for bytes in hexadecimal.
const TYPE_KEYWORDS: [&str; 5] = ["date", "timestamp", "time", "uuid", "x"];

/// Parses a text that is one literal, such as `21.5@degC` or `'Oslo'`.
pub fn parse_literal(text: &str) -> Result<Literal> {
    let mut cursor = Cursor::new(text)?;
    let Spanned(literal, _) = take_literal(&mut cursor)?;
    cursor.expect_end(Expected::EndOfLiteral)?;
    Ok(literal)
}

/// Whether the current token starts a literal.
pub fn is_at_literal(cursor: &Cursor) -> bool {
    matches!(cursor.token(), Token::Literal(_))
        || cursor.is_at_any(&CONSTANTS)
        || (cursor.is_at_any(&TYPE_KEYWORDS) && cursor.is_followed_by('\''))
        || (cursor.is_at("interval") && cursor.is_followed_by('('))
}

/// Takes a literal of any type.
pub fn take_literal(cursor: &mut Cursor) -> Result<Spanned<Literal>> {
    if !is_at_literal(cursor) {
        return Err(cursor.unexpected(Expected::Literal));
    }
    let start = cursor.position();
    let literal = match cursor.advance()? {
        Token::Literal(literal) => literal,
        Token::Word(word) => Literal::Other(match word.to_ascii_lowercase().as_str() {
            "true" => Value::Bool(true),
            "false" => Value::Bool(false),
            "null" => Value::Missing,
            "interval" => take_interval_arguments(cursor)?,
            keyword => take_typed_text(cursor, keyword)?,
        }),
        _ => unreachable!("a literal starts with a literal token or a word"),
    };
    Ok(Spanned(literal, cursor.span_since(start)))
}

/// Takes a text in single quotes.
pub fn take_text(cursor: &mut Cursor) -> Result<String> {
    let Token::Literal(Literal::Other(Value::String(text))) = cursor.token() else {
        return Err(cursor.unexpected(Expected::TextLiteral));
    };
    let text = text.clone();
    cursor.advance()?;
    Ok(text)
}

/// Takes a finite number without a unit.
pub fn take_coordinate(cursor: &mut Cursor) -> Result<f64> {
    let Some(coordinate) = current_number::<f64>(cursor).filter(|number| number.is_finite()) else {
        return Err(cursor.unexpected(Expected::Coordinate));
    };
    cursor.advance()?;
    Ok(coordinate)
}

/// The current token as a `T`, if it is such a number and has no unit.
fn current_number<T: FromStr>(cursor: &Cursor) -> Option<T> {
    match cursor.token() {
        Token::Literal(Literal::Number(number, None)) => number.to_string().parse().ok(),
        _ => None,
    }
}

/// Takes the `(months, days, milliseconds)` after `interval`.
fn take_interval_arguments(cursor: &mut Cursor) -> Result<Value> {
    cursor.expect("(")?;
    let months = take_interval_part(cursor)?;
    cursor.expect(",")?;
    let days = take_interval_part(cursor)?;
    cursor.expect(",")?;
    let millis = take_interval_part(cursor)?;
    cursor.expect(")")?;
    Ok(Value::Interval(months, days, millis))
}

fn take_interval_part(cursor: &mut Cursor) -> Result<u32> {
    let Some(part) = current_number(cursor) else {
        return Err(cursor.unexpected(Expected::IntervalPart));
    };
    cursor.advance()?;
    Ok(part)
}

/// Takes the text after one of the [`TYPE_KEYWORDS`], as a value of that type.
fn take_typed_text(cursor: &mut Cursor, keyword: &str) -> Result<Value> {
    let span = cursor.token_span();
    let written = cursor.token_text().to_owned();
    let text = take_text(cursor)?;
    typed_value(keyword, &text).ok_or_else(|| {
        let cause = ConditionSyntaxError::MalformedTypedLiteral {
            keyword: keyword.into(),
            text: written,
        };
        cause.report().at(&span).error()
    })
}

fn typed_value(keyword: &str, text: &str) -> Option<Value> {
    match keyword {
        "x" => Some(Value::Binary(decode_bytes(text, DataType::Binary)?)),
        "uuid" => {
            let bytes = decode_bytes(text, DataType::Uuid)?;
            Some(Value::Uuid(bytes.try_into().ok()?))
        }
        _ => match (keyword, parse_temporal(text)?) {
            ("date", value @ Value::Date(_))
            | ("time", value @ Value::Time(_))
            | ("timestamp", value @ (Value::DateTime(_) | Value::LocalDateTime(_))) => Some(value),
            // As in SQL, a timestamp without a time is at midnight.
            ("timestamp", Value::Date(_)) => parse_temporal(&format!("{text}T00:00:00")),
            _ => None,
        },
    }
}

fn decode_bytes(text: &str, data_type: DataType) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    strict::decode_bytes(text.as_bytes(), data_type, |byte| bytes.push(byte))?;
    Some(bytes)
}
