//! The text of a condition, as tokens.

use std::{ops::Range, sync::Arc};

use tamis_core::{
    Result, calendar,
    error::{Report, Span},
    name::{continues_word, starts_word},
    types::float_key,
    value::Value,
};
use tamis_vm::{
    bind::refusal,
    condition::Operator,
    literal::{Literal, Number},
};

use crate::field::strict::{self, Digits};

/// More would make exact arithmetic slow, and say nothing that a column can hold.
const MAX_DIGITS: usize = 2000;

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Word(String),
    /// In double quotes or backticks.
    Name(String),
    Literal(Literal),
    Operator(Operator),
    /// A parenthesis, a comma, `!`, `&&` or `||`.
    Mark(&'static str),
    End,
}

pub struct Lexer {
    text: Arc<str>,
    at: usize,
    pub token: Token,
    /// Where the token lies, and where the one before it ended.
    pub range: Range<usize>,
    pub previous_end: usize,
}

/// The text inside the quotes that `text` starts with, and the length of all of it.
pub fn quoted(text: &str) -> Option<(String, usize)> {
    let quote = text.chars().next()?;
    let (mut inner, mut at) = (String::new(), 1);
    loop {
        let run = text[at..].find(quote)?;
        inner += &text[at..at + run];
        at += run + 1;
        if !text[at..].starts_with(quote) {
            return Some((inner, at));
        }
        inner.push(quote);
        at += 1;
    }
}

/// A date, a time or a timestamp. Unlike in a file, the year may have a sign or more than four
/// digits.
pub fn moment(text: &str) -> Option<Value> {
    if let Some((nanos, [])) = strict::time(text.as_bytes()) {
        return Some(Value::Time(nanos));
    }
    let dash = text.get(4..)?.find('-')? + 4;
    let year =
        strict::integer(&text.as_bytes()[..dash]).and_then(|year| i32::try_from(year).ok())?;
    // The calendar repeats every 400 years.
    let shifted = format!("{}{}", 2000 + year.rem_euclid(400), &text[dash..]);
    let shift = i128::from(i64::from(year.div_euclid(400) - 5) * 146_097);
    if let Some(days) = strict::date(shifted.as_bytes()) {
        return i32::try_from(i128::from(days) + shift)
            .ok()
            .map(Value::Date);
    }
    let (nanos, offset) = strict::date_time(shifted.as_bytes())?;
    let nanos = nanos + shift * i128::from(calendar::NANOS_PER_DAY);
    Some(offset.map_or(Value::LocalDateTime(nanos), |seconds| {
        Value::DateTime(nanos - i128::from(seconds * calendar::NANOS_PER_SECOND))
    }))
}

impl Lexer {
    pub fn new(text: &str) -> Result<Self> {
        let start = text.len() - text.trim_start_matches('\u{feff}').len();
        let mut lexer = Self {
            text: text.into(),
            at: start,
            token: Token::End,
            range: 0..0,
            previous_end: 0,
        };
        lexer.advance()?;
        Ok(lexer)
    }

    pub fn span(&self, range: Range<usize>) -> Span {
        Span(Some((self.text.clone(), range)))
    }

    /// An error at the current token.
    pub fn refuse(&self, message: impl std::fmt::Display) -> Box<Report> {
        refusal(message).at(&self.span(self.range.clone()))
    }

    pub fn current_text(&self) -> &str {
        &self.text[self.range.clone()]
    }

    /// The text after the current token, without leading spaces.
    pub fn ahead(&self) -> &str {
        self.text[self.at..].trim_start()
    }

    /// Moves on, and gives the token that was current.
    pub fn advance(&mut self) -> Result<Token> {
        self.previous_end = self.range.end;
        let start = self.text.len() - self.ahead().len();
        let (token, length) = scan(&self.text[start..]);
        (self.at, self.range) = (start + length, start..start + length);
        let token = token.map_err(|report| report.at(&self.span(self.range.clone())))?;
        Ok(std::mem::replace(&mut self.token, token))
    }
}

/// The token that `text` starts with, and its length.
fn scan(text: &str) -> (Result<Token, Box<Report>>, usize) {
    use Operator::*;
    let operators = [
        ("==", Eq),
        ("!=", Ne),
        ("<>", Ne),
        ("<=", Le),
        (">=", Ge),
        ("=", Eq),
        ("<", Lt),
        (">", Gt),
        ("≤", Le),
        ("≥", Ge),
        ("≠", Ne),
    ];
    let Some(first) = text.chars().next() else {
        return (Ok(Token::End), 0);
    };
    let run = |holds: &dyn Fn(char) -> bool| text.find(|c| !holds(c)).unwrap_or(text.len());
    if first.is_ascii_digit()
        || (matches!(first, '-' | '+' | '.')
            && text[1..].starts_with(|c: char| c.is_ascii_alphanumeric() || c == '.'))
    {
        return number(
            text,
            run(&|c| c.is_ascii_alphanumeric() || ":+-._".contains(c)),
        );
    }
    if let Some((symbol, operator)) = operators
        .into_iter()
        .find(|(symbol, _)| text.starts_with(symbol))
    {
        return (Ok(Token::Operator(operator)), symbol.len());
    }
    if let Some(mark) = ["(", ")", ",", "!", "&&", "||"]
        .into_iter()
        .find(|mark| text.starts_with(mark))
    {
        return (Ok(Token::Mark(mark)), mark.len());
    }
    match first {
        '\'' | '"' | '`' => match quoted(text) {
            None => (
                Err(refusal(format_args!("this {first} is never closed"))
                    .help("a quote inside quotes is doubled")),
                1,
            ),
            Some((inner, length)) if inner.contains('\0') => {
                (Err(refusal("a name or a text cannot hold a NUL")), length)
            }
            Some((inner, length)) if first == '\'' => (
                Ok(Token::Literal(Literal::Other(Value::String(inner)))),
                length,
            ),
            Some((inner, length)) => (Ok(Token::Name(inner)), length),
        },
        _ if starts_word(first) => {
            let length = first.len_utf8()
                + text[first.len_utf8()..]
                    .find(|c| !continues_word(c))
                    .unwrap_or(text.len() - first.len_utf8());
            match text[..length].to_ascii_lowercase().as_str() {
                "nan" | "inf" => number(text, length),
                _ => (Ok(Token::Word(text[..length].into())), length),
            }
        }
        _ => {
            let help = match first {
                '‘' | '’' | '“' | '”' => {
                    "use straight quotes: 'text' for text, and \"a name\" for a column"
                }
                '&' | '|' => "write `and` or `or`",
                '+' | '-' | '*' | '/' | '%' => {
                    "a condition has no arithmetic; a name with such a character goes in double quotes"
                }
                '[' | '{' => "a list goes in parentheses: x in (1, 2)",
                _ => "a name with such a character goes in double quotes",
            };
            (
                Err(refusal(format_args!("{first:?} has no meaning here")).help(help)),
                first.len_utf8(),
            )
        }
    }
}

/// A number with its unit, or a moment, in the first `length` bytes of `text`.
fn number(text: &str, length: usize) -> (Result<Token, Box<Report>>, usize) {
    let word = text[..length].strip_prefix('+').unwrap_or(&text[..length]);
    let number = match word.to_ascii_lowercase().as_str() {
        "nan" => Number::NotFinite(float_key(f64::NAN)),
        "inf" => Number::NotFinite(float_key(f64::INFINITY)),
        "-inf" => Number::NotFinite(float_key(f64::NEG_INFINITY)),
        _ if length > MAX_DIGITS => {
            return (
                Err(refusal(format_args!(
                    "this number exceeds the limit of {MAX_DIGITS} digits"
                ))),
                length,
            );
        }
        _ if Digits::of(word.as_bytes()).is_some() => strict::integer(word.as_bytes())
            .map_or_else(|| Number::Text(word.into()), Number::Whole),
        _ => {
            let help = "write a number like 21.5 or 21.5@degC, a date like 2024-03-01, or an instant like 2024-03-01T12:00:00Z; \
                        a name that starts with a digit goes in double quotes";
            let token = moment(word).map(|value| Token::Literal(Literal::Other(value)));
            return (
                token.ok_or_else(|| {
                    refusal(format_args!("{word} is not a number, a date or a time")).help(help)
                }),
                length,
            );
        }
    };
    let Some(rest) = text[length..].strip_prefix('@') else {
        return (Ok(Token::Literal(Literal::Number(number, None))), length);
    };
    let mut depth = 0;
    let ends_unit = |c: char| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth < 0 || c.is_whitespace() || ",=<>!&|".contains(c)
    };
    let unit = &rest[..rest.find(ends_unit).unwrap_or(rest.len())];
    (
        unit.parse()
            .map(|unit| Token::Literal(Literal::Number(number, Some(unit))))
            .map_err(refusal),
        length + 1 + unit.len(),
    )
}
