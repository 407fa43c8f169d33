//! Splits the text of a condition into tokens.
//!
//! [`next_token`] reads one token, and the cursor calls it again and again. It gives a length even
//! with an error, so that the message can point at the text. **Every length must end on a character
//! boundary**, since the text is sliced by it.

use tamis_core::{
    iso8601::parse_temporal,
    name::{continues_word, starts_word},
    types::float_key,
    value::Value,
};
use tamis_vm::{
    condition::Operator,
    literal::{Literal, Number},
};

use super::error::ConditionSyntaxError;
use crate::field::strict::{self, Digits};

/// Some editors put this at the start of a text file. It is ignored there.
pub const BYTE_ORDER_MARK: char = '\u{feff}';

/// A longer number would make exact arithmetic slow, and say nothing that a column can hold.
const MAX_DIGITS: usize = 2000;

/// The first match is taken, so `<=` must come before `<`.
const OPERATORS: [(&str, Operator); 11] = [
    ("==", Operator::Eq),
    ("!=", Operator::Ne),
    ("<>", Operator::Ne),
    ("<=", Operator::Le),
    (">=", Operator::Ge),
    ("=", Operator::Eq),
    ("<", Operator::Lt),
    (">", Operator::Gt),
    ("≤", Operator::Le),
    ("≥", Operator::Ge),
    ("≠", Operator::Ne),
];

/// These are tried after the operators, so that `!=` is not read as `!`.
const PUNCTUATION: [&str; 11] = ["(", ")", ",", "!", "&&", "||", "+", "-", "*", "/", "%"];

/// One token of a condition.
#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    /// A keyword, or a name without quotes.
    Word(String),
    /// A name in double quotes or backticks, without them.
    QuotedName(String),
    /// A number, a date, a time, a timestamp, or a text in single quotes.
    Literal(Literal),
    /// A comparison operator.
    Operator(Operator),
    /// A parenthesis, a comma, `!`, `&&`, `||`, or an operator of arithmetic.
    Punctuation(&'static str),
    /// The end of the text.
    End,
}

/// The result of reading one token.
pub struct Lexed {
    /// The token, or why there is none.
    pub token: Result<Token, ConditionSyntaxError>,
    /// The bytes of the token, or of the text at fault.
    pub length: usize,
}

impl Lexed {
    fn token(token: Token, length: usize) -> Self {
        Self {
            token: Ok(token),
            length,
        }
    }

    fn error(error: ConditionSyntaxError, length: usize) -> Self {
        Self {
            token: Err(error),
            length,
        }
    }
}

/// Reads the token that `text` starts with. The caller skips the spaces before it. A sign that
/// `follows_value` is an operator, as in `qty -3`, and any other may be a part of a number.
pub fn next_token(text: &str, follows_value: bool) -> Lexed {
    let Some(first) = text.chars().next() else {
        return Lexed::token(Token::End, 0);
    };
    if let Some(length) = number_length(text, !follows_value) {
        return number_or_temporal(text, length);
    }
    for (symbol, operator) in OPERATORS {
        if text.starts_with(symbol) {
            return Lexed::token(Token::Operator(operator), symbol.len());
        }
    }
    for symbol in PUNCTUATION {
        if text.starts_with(symbol) {
            return Lexed::token(Token::Punctuation(symbol), symbol.len());
        }
    }
    match first {
        '\'' | '"' | '`' => text_or_quoted_name(text, first),
        _ if starts_word(first) => word(text, first),
        _ => Lexed::error(
            ConditionSyntaxError::UnexpectedCharacter(first),
            first.len_utf8(),
        ),
    }
}

/// The length of the longest start of `text` in which every character `belongs`.
fn prefix_length(text: &str, belongs: impl Fn(char) -> bool) -> usize {
    text.find(|c| !belongs(c)).unwrap_or(text.len())
}

/// The length of the number, the date or the time that `text` starts with, if it starts like one.
/// Letters are taken too, so that `3x` is one malformed number.
fn number_length(text: &str, takes_sign: bool) -> Option<usize> {
    let unsigned = match text.strip_prefix(['-', '+']) {
        Some(rest) if takes_sign => rest,
        _ => text,
    };
    let sign_length = text.len() - unsigned.len();
    let is_in_number = |c: char| c.is_ascii_alphanumeric() || "._".contains(c);
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        let word = &unsigned[..prefix_length(unsigned, continues_word)];
        let is_infinity = sign_length > 0 && word.eq_ignore_ascii_case("inf");
        return is_infinity.then_some(sign_length + word.len());
    }
    let mut length = prefix_length(unsigned, is_in_number);
    let (head, rest) = unsigned.split_at(length);
    if rest.starts_with(':') || looks_like_date(unsigned) {
        length = prefix_length(unsigned, |c| is_in_number(c) || ":+-".contains(c));
    } else if head.ends_with(['e', 'E']) && rest.starts_with(['+', '-']) {
        length += 1 + prefix_length(&rest[1..], is_in_number);
    }
    Some(sign_length + length)
}

/// Whether `text` starts with three groups of digits joined by dashes, of which the first or the
/// last could be a year. That is never a subtraction, so a mistyped date such as `2024-3-1` is an
/// error and not the number 2020.
fn looks_like_date(text: &str) -> bool {
    let mut rest = text;
    let mut lengths = [0; 3];
    for length in &mut lengths {
        *length = prefix_length(rest, |c| c.is_ascii_digit());
        rest = rest[*length..].strip_prefix('-').unwrap_or("");
    }
    matches!(lengths, [4..=usize::MAX, 1..=2, 1..=2] | [1..=2, 1..=2, 4])
}

fn word(text: &str, first: char) -> Lexed {
    let length = first.len_utf8() + prefix_length(&text[first.len_utf8()..], continues_word);
    let word = &text[..length];
    if word.eq_ignore_ascii_case("nan") || word.eq_ignore_ascii_case("inf") {
        return number_or_temporal(text, length);
    }
    Lexed::token(Token::Word(word.into()), length)
}

fn text_or_quoted_name(text: &str, quote: char) -> Lexed {
    let Some(Quoted { contents, length }) = read_quoted(text) else {
        return Lexed::error(ConditionSyntaxError::UnclosedQuote(quote), 1);
    };
    if contents.contains('\0') {
        return Lexed::error(ConditionSyntaxError::NulInQuotes, length);
    }
    let token = if quote == '\'' {
        Token::Literal(Literal::Other(Value::String(contents)))
    } else {
        Token::QuotedName(contents)
    };
    Lexed::token(token, length)
}

/// A text or a name in quotes.
pub struct Quoted {
    /// What is between the quotes, with each doubled quote made single.
    pub contents: String,
    /// The bytes that it takes in the source, with its quotes.
    pub length: usize,
}

/// Reads from the ASCII quote that `text` starts with to its partner, if it has one.
pub fn read_quoted(text: &str) -> Option<Quoted> {
    let quote = text.chars().next()?;
    let mut contents = String::new();
    let mut length = 1;
    loop {
        let rest = &text[length..];
        let next_quote = rest.find(quote)?;
        contents += &rest[..next_quote];
        length += next_quote + 1;
        if !text[length..].starts_with(quote) {
            return Some(Quoted { contents, length });
        }
        contents.push(quote);
        length += 1;
    }
}

/// Reads the first `length` bytes of `text` as a number, a date, a time or a timestamp. After a
/// number it reads on, if there is a unit.
fn number_or_temporal(text: &str, length: usize) -> Lexed {
    let written = &text[..length];
    let word = written.strip_prefix('+').unwrap_or(written);
    let number = if let Some(float) = non_finite(word) {
        Number::NotFinite(float_key(float))
    } else if length > MAX_DIGITS {
        return Lexed::error(ConditionSyntaxError::TooManyDigits(MAX_DIGITS), length);
    } else if Digits::of(word.as_bytes()).is_some() {
        // A plus sign tells `+2023` from a column named 2023, so printing must not lose it.
        match strict::integer(word.as_bytes()) {
            Some(integer) if word == written => Number::Whole(integer),
            _ => Number::Text(written.into()),
        }
    } else {
        return match parse_temporal(word) {
            Some(value) => Lexed::token(Token::Literal(Literal::Other(value)), length),
            None => Lexed::error(ConditionSyntaxError::MalformedNumber(word.into()), length),
        };
    };

    let Some(rest) = text[length..].strip_prefix('@') else {
        return Lexed::token(Token::Literal(Literal::Number(number, None)), length);
    };
    let unit = &rest[..unit_length(rest)];
    let length = length + "@".len() + unit.len();
    match unit.parse() {
        Ok(unit) => Lexed::token(Token::Literal(Literal::Number(number, Some(unit))), length),
        Err(error) => Lexed::error(ConditionSyntaxError::Unit(error), length),
    }
}

fn non_finite(word: &str) -> Option<f64> {
    if word.eq_ignore_ascii_case("nan") {
        Some(f64::NAN)
    } else if word.eq_ignore_ascii_case("inf") {
        Some(f64::INFINITY)
    } else if word.eq_ignore_ascii_case("-inf") {
        Some(f64::NEG_INFINITY)
    } else {
        None
    }
}

/// The length of the unit that `text` starts with. A unit may have parentheses of its own, so only
/// a `)` that it has not opened ends it: in `(x > 1@J/(kg*K))` the unit is `J/(kg*K)`.
fn unit_length(text: &str) -> usize {
    let mut open_parentheses = 0usize;
    for (at, character) in text.char_indices() {
        match character {
            '(' => open_parentheses += 1,
            ')' if open_parentheses > 0 => open_parentheses -= 1,
            ')' | ',' | '=' | '<' | '>' | '!' | '&' | '|' => return at,
            // A sign before a digit is that of an exponent, as in `s-1`.
            '+' | '-' if !text[at + 1..].starts_with(|next: char| next.is_ascii_digit()) => {
                return at;
            }
            _ if character.is_whitespace() => return at,
            _ => {}
        }
    }
    text.len()
}
