//! Steps through the tokens of a condition, for the parsers of conditions and literals.
//!
//! The cursor always holds the token that the parser has not yet taken. Taking it reads the next,
//! so **any step can fail** on a malformed token.

use std::{ops::Range, sync::Arc};

use tamis_core::{
    Error, Result,
    error::{Cause, Span, excerpt},
    name::RESERVED,
    value::Value,
};
use tamis_vm::literal::Literal;

use super::{
    error::{ConditionSyntaxError, Expected, TokenKind},
    lexer::{BYTE_ORDER_MARK, Token, next_token},
};

/// The characters of an unexpected token that a message shows. A text literal can be very long.
const MAX_SHOWN_CHARS: usize = 40;

/// Starts a comment, which runs to the end of the line.
const COMMENT: &str = "--";

/// A position in the text of a condition, and the token there.
#[derive(Clone)]
pub struct Cursor {
    text: Arc<str>,
    token: Token,
    /// The bytes of `text` that the token takes.
    range: Range<usize>,
    /// Where the token before it ended.
    pub previous_end: usize,
}

impl Cursor {
    /// A cursor on the first token of `text`.
    pub fn new(text: &str) -> Result<Self> {
        let start = text.len() - text.trim_start_matches(BYTE_ORDER_MARK).len();
        let mut cursor = Self {
            text: text.into(),
            token: Token::End,
            range: start..start,
            previous_end: start,
        };
        cursor.advance()?;
        Ok(cursor)
    }

    /// The current token.
    pub fn token(&self) -> &Token {
        &self.token
    }

    /// The current token as it was written.
    pub fn token_text(&self) -> &str {
        &self.text[self.range.clone()]
    }

    /// Where the current token starts.
    pub fn position(&self) -> usize {
        self.range.start
    }

    /// The span of the current token.
    pub fn token_span(&self) -> Span {
        Span(Some((self.text.clone(), self.range.clone())))
    }

    /// The span from `start` to the end of the last token that was taken.
    pub fn span_since(&self, start: usize) -> Span {
        Span(Some((self.text.clone(), start..self.previous_end)))
    }

    /// Whether the token after the current one starts with this character.
    pub fn is_followed_by(&self, character: char) -> bool {
        self.rest().starts_with(character)
    }

    /// The text after the current token, without leading spaces and comments.
    fn rest(&self) -> &str {
        let mut rest = self.text[self.range.end..].trim_start();
        while rest.starts_with(COMMENT) {
            let (_comment, after) = rest.split_once(['\n', '\r']).unwrap_or_default();
            rest = after.trim_start();
        }
        rest
    }

    /// Refuses a `--` after the current token, on its line, that may be two minus signs: one that
    /// touches a value before it, as in `x--y`, or a number after it, as in `x --1`.
    fn refuse_doubtful_comment(&self) -> Result<()> {
        let after_token = &self.text[self.range.end..];
        let next = after_token.trim_start_matches([' ', '\t']);
        let Some(comment) = next.strip_prefix(COMMENT) else {
            return Ok(());
        };
        let touches_value = self.ends_value() && next.len() == after_token.len();
        let touches_number = comment.starts_with(|c: char| c.is_ascii_digit() || ".(".contains(c));
        if !touches_value && !touches_number {
            return Ok(());
        }
        let start = self.text.len() - next.len();
        let span = Span(Some((self.text.clone(), start..start + COMMENT.len())));
        Err(ConditionSyntaxError::DoubtfulComment
            .report()
            .at(&span)
            .error())
    }

    /// Whether the current token can end a value, so that a sign after it is an operator.
    fn ends_value(&self) -> bool {
        match self.token {
            Token::Literal(_) | Token::QuotedName(_) => true,
            Token::Word(_) => !self.is_at_reserved_word(),
            _ => self.is_at(")"),
        }
    }

    /// Whether the current token is a keyword that cannot name a column.
    pub fn is_at_reserved_word(&self) -> bool {
        self.is_at_any(&RESERVED)
    }

    /// Takes the current token, and moves to the next.
    pub fn advance(&mut self) -> Result<Token> {
        self.refuse_doubtful_comment()?;
        let start = self.text.len() - self.rest().len();
        let lexed = next_token(&self.text[start..], self.ends_value());
        self.previous_end = self.range.end;
        self.range = start..start + lexed.length;
        match lexed.token {
            Ok(token) => Ok(std::mem::replace(&mut self.token, token)),
            Err(cause) => Err(self.error(cause)),
        }
    }

    /// Whether the current token is this punctuation, or this keyword in any case.
    pub fn is_at(&self, symbol: &str) -> bool {
        match &self.token {
            Token::Word(word) => word.eq_ignore_ascii_case(symbol),
            Token::Punctuation(punctuation) => *punctuation == symbol,
            _ => false,
        }
    }

    /// Whether the current token is any of these keywords.
    pub fn is_at_any(&self, keywords: &[&str]) -> bool {
        keywords.iter().any(|keyword| self.is_at(keyword))
    }

    /// Takes the current token if it is `symbol`, and returns whether it was.
    pub fn accept(&mut self, symbol: &str) -> Result<bool> {
        if !self.is_at(symbol) {
            return Ok(false);
        }
        self.advance()?;
        Ok(true)
    }

    /// Takes the current token, which must be `symbol`.
    pub fn expect(&mut self, symbol: &'static str) -> Result<()> {
        if !self.accept(symbol)? {
            return Err(self.unexpected(Expected::Symbol(symbol)));
        }
        Ok(())
    }

    /// Checks that no token is left. `expected` is for the message if one is.
    pub fn expect_end(&self, expected: Expected) -> Result<()> {
        if self.token != Token::End {
            return Err(self.unexpected(expected));
        }
        Ok(())
    }

    /// An error that points at the current token.
    pub fn error(&self, cause: ConditionSyntaxError) -> Error {
        cause.report().at(&self.token_span()).error()
    }

    /// The error for a current token that the grammar does not allow.
    pub fn unexpected(&self, expected: Expected) -> Error {
        let found = match self.token {
            Token::End => "the end".into(),
            _ => excerpt(self.token_text().as_bytes(), MAX_SHOWN_CHARS),
        };
        let found_kind = match self.token {
            Token::Word(_) => TokenKind::Word,
            Token::QuotedName(_) => TokenKind::QuotedName,
            Token::Operator(_) => TokenKind::Operator,
            Token::Literal(Literal::Other(Value::Time(_))) => TokenKind::Time,
            _ => TokenKind::Other,
        };
        self.error(ConditionSyntaxError::UnexpectedToken {
            expected,
            found,
            found_kind,
        })
    }
}
