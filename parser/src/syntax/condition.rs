//! Tokens to a condition: `or` over `and` over `not` over tests.

use std::sync::Arc;

use tamis_core::{Error, Result, error::excerpt, name::RESERVED, types::DataType, value::Value};
use tamis_vm::{
    condition::{
        Condition, Connective, MAX_DEPTH, MAX_MEMBERS, PatternKind, Predicate, Spanned, TOO_DEEP,
        TOO_MANY_MEMBERS,
    },
    literal::{Literal, Number},
};

use super::lexer::{Lexer, Token, moment};
use crate::field::strict;

pub fn parse_condition(text: &str) -> Result<Condition> {
    let mut parser = Parser {
        lexer: Lexer::new(text)?,
        depth: 0,
    };
    let condition = parser.chain(Connective::Or)?;
    parser.end("`and`, `or` or the end").map(|()| condition)
}

pub fn parse_literal(text: &str) -> Result<Literal> {
    let mut parser = Parser {
        lexer: Lexer::new(text)?,
        depth: 0,
    };
    let literal = parser.literal()?;
    parser.end("the end of the literal").map(|()| literal.0)
}

struct Parser {
    lexer: Lexer,
    depth: usize,
}

impl Parser {
    fn expected(&self, what: &str) -> Error {
        let found = match self.lexer.token {
            Token::End => "the end".into(),
            _ => excerpt(self.lexer.current_text().as_bytes(), 40),
        };
        let report = self
            .lexer
            .refuse(format_args!("expected {what}, found {found}"));
        match &self.lexer.token {
            Token::Word(_) | Token::Name(_) if what.contains("literal") => {
                report.help("text goes in single quotes")
            }
            Token::Word(_) => {
                report.help("a name with spaces, or that is a keyword, goes in double quotes")
            }
            Token::Operator(_) if what.contains("`and`") => {
                report.help("for a range, write x between a and b")
            }
            Token::Literal(Literal::Other(Value::Time(_))) => {
                report.help("join a date and its time with T: 2024-03-01T12:00:00")
            }
            _ => report,
        }
        .error()
    }

    fn end(&self, expected: &str) -> Result<()> {
        if self.lexer.token == Token::End {
            Ok(())
        } else {
            Err(self.expected(expected))
        }
    }

    /// Whether the token is this keyword or mark.
    fn sees(&self, wanted: &str) -> bool {
        match &self.lexer.token {
            Token::Word(word) => word.eq_ignore_ascii_case(wanted),
            Token::Mark(mark) => *mark == wanted,
            _ => false,
        }
    }

    fn takes(&mut self, wanted: &str) -> Result<bool> {
        if self.sees(wanted) {
            self.lexer.advance().map(|_| true)
        } else {
            Ok(false)
        }
    }

    fn require(&mut self, wanted: &str) -> Result<()> {
        if self.takes(wanted)? {
            Ok(())
        } else {
            Err(self.expected(&format!("`{wanted}`")))
        }
    }

    fn within_limits(&self, condition: Condition) -> Result<Condition> {
        condition
            .refusal()
            .map_or(Ok(condition), |limit| Err(self.lexer.refuse(limit).error()))
    }

    fn chain(&mut self, connective: Connective) -> Result<Condition> {
        let is_or = connective == Connective::Or;
        let term = |parser: &mut Self| {
            if is_or {
                parser.chain(Connective::And)
            } else {
                parser.term()
            }
        };
        let mut chain = term(self)?;
        while self.takes(connective.word())? || self.takes(if is_or { "||" } else { "&&" })? {
            let next = term(self)?;
            chain = self.within_limits(chain.join(connective, next))?;
        }
        Ok(chain)
    }

    fn term(&mut self) -> Result<Condition> {
        let negated = self.sees("not") || self.sees("!");
        if !negated && !self.sees("(") {
            return self.test();
        }
        // Printing adds parentheses after `not`, so the text of a tree may nest twice as deep as
        // the tree.
        let step = if negated && self.lexer.ahead().starts_with('(') {
            0
        } else {
            1
        };
        self.depth += step;
        if self.depth > MAX_DEPTH {
            return Err(self.lexer.refuse(TOO_DEEP).error());
        }
        self.lexer.advance()?;
        let inner = if negated {
            !self.term()?
        } else {
            self.chain(Connective::Or)?
        };
        if !negated {
            self.require(")")?;
        }
        self.depth -= step;
        self.within_limits(inner)
    }

    fn sees_literal(&self) -> bool {
        let before = |words: &[&str], next: char| {
            words.iter().any(|word| self.sees(word)) && self.lexer.ahead().starts_with(next)
        };
        matches!(self.lexer.token, Token::Literal(_))
            || ["true", "false", "null"].iter().any(|word| self.sees(word))
            || before(&["date", "timestamp", "time", "uuid", "x"], '\'')
            || before(&["interval"], '(')
    }

    fn name(&mut self) -> Result<Spanned<Arc<str>>> {
        let name = match &self.lexer.token {
            Token::Name(name) => name.as_str().into(),
            Token::Word(word) if !RESERVED.iter().any(|reserved| self.sees(reserved)) => {
                word.as_str().into()
            }
            _ => return Err(self.expected("a column or a value")),
        };
        let span = self.lexer.span(self.lexer.range.clone());
        self.lexer.advance().map(|_| Spanned(name, span))
    }

    #[inline(never)]
    fn test(&mut self) -> Result<Condition> {
        if self.sees("intersects") && self.lexer.ahead().starts_with('(') {
            return self.intersects();
        }
        if self.sees_literal() {
            let literal = self.literal()?;
            return match (&self.lexer.token, &literal.0) {
                (&Token::Operator(operator), _) => {
                    self.lexer.advance()?;
                    if self.sees_literal() {
                        let report =
                            tamis_vm::bind::refusal("this compares two values, and no column")
                                .at(&literal.1);
                        return Err(report
                            .help("a column's name goes in double quotes or backticks, not single quotes")
                            .error());
                    }
                    Ok(Condition::test(
                        self.name()?,
                        Predicate::Compare(operator.flipped(), literal),
                    ))
                }
                (_, Literal::Other(Value::Bool(truth))) => Ok(Condition::constant(*truth)),
                _ => Err(self.expected("a comparison after a value")),
            };
        }
        let column = self.name()?;
        let (predicate, negated) = self.predicate()?;
        let test = Condition::test(column, predicate);
        Ok(if negated { !test } else { test })
    }

    fn predicate(&mut self) -> Result<(Predicate, bool)> {
        if let Token::Operator(operator) = self.lexer.token {
            self.lexer.advance()?;
            let predicate = if self.sees_literal() {
                Predicate::Compare(operator, self.literal()?)
            } else {
                Predicate::CompareColumn(operator, self.name()?)
            };
            return Ok((predicate, false));
        }
        if self.takes("is")? {
            let negated = self.takes("not")?;
            let answer = match self.lexer.current_text().to_ascii_lowercase().as_str() {
                "missing" | "null" => (Predicate::IsMissing, negated),
                "present" => (Predicate::IsMissing, !negated),
                "nan" => (Predicate::IsNan, negated),
                _ => return Err(self.expected("`missing`, `null`, `present` or `nan`")),
            };
            return self.lexer.advance().map(|_| answer);
        }
        let negated = self.takes("not")?;
        let predicate = if self.takes("between")? {
            let first = self.literal()?;
            self.require("and")?;
            Predicate::Between(Box::new([first, self.literal()?]))
        } else if self.takes("in")? {
            self.list()?
        } else if let Some(kind) = PatternKind::ALL
            .into_iter()
            .find(|kind| self.sees(kind.word()))
        {
            self.lexer.advance()?;
            let span = self.lexer.span(self.lexer.range.clone());
            Predicate::Pattern(kind, Spanned(self.text()?, span))
        } else if negated {
            return Err(self.expected("`between`, `in`, `like`, `ilike` or `matches`"));
        } else {
            Predicate::IsTrue
        };
        Ok((predicate, negated))
    }

    fn list(&mut self) -> Result<Predicate> {
        let (start, mut members) = (self.lexer.range.start, Vec::new());
        self.require("(")?;
        while !self.takes(")")? {
            if members.len() == MAX_MEMBERS {
                return Err(self.lexer.refuse(TOO_MANY_MEMBERS).error());
            }
            members.push(self.literal()?.0);
            if !self.sees(")") {
                self.require(",")?;
            }
        }
        Ok(Predicate::In(Spanned(
            members,
            self.lexer.span(start..self.lexer.previous_end),
        )))
    }

    fn intersects(&mut self) -> Result<Condition> {
        self.lexer.advance()?;
        self.require("(")?;
        let (column, mut corners) = (self.name()?, [0.0; 4]);
        for corner in &mut corners {
            self.require(",")?;
            *corner = self.number(
                |number| {
                    number
                        .to_string()
                        .parse()
                        .ok()
                        .filter(|float: &f64| float.is_finite())
                },
                "a coordinate",
            )?;
        }
        self.require(")")
            .map(|()| Condition::test(column, Predicate::Intersects(corners)))
    }

    fn number<T>(&mut self, read: impl Fn(&Number) -> Option<T>, what: &str) -> Result<T> {
        let value = if let Token::Literal(Literal::Number(number, None)) = &self.lexer.token {
            read(number)
        } else {
            None
        };
        let value = value.ok_or_else(|| self.expected(what))?;
        self.lexer.advance().map(|_| value)
    }

    fn text(&mut self) -> Result<String> {
        let Token::Literal(Literal::Other(Value::String(text))) = self.lexer.token.clone() else {
            return Err(self.expected("a text literal"));
        };
        self.lexer.advance().map(|_| text)
    }

    fn literal(&mut self) -> Result<Spanned<Literal>> {
        if !self.sees_literal() {
            return Err(self.expected("a literal"));
        }
        let start = self.lexer.range.start;
        let literal = match self.lexer.advance()? {
            Token::Word(word) => Literal::Other(self.worded(&word.to_ascii_lowercase())?),
            Token::Literal(literal) => literal,
            _ => unreachable!("a literal starts with one of these"),
        };
        Ok(Spanned(
            literal,
            self.lexer.span(start..self.lexer.previous_end),
        ))
    }

    /// The rest of a literal that starts with a word.
    fn worded(&mut self, word: &str) -> Result<Value> {
        match word {
            "true" | "false" => return Ok(Value::Bool(word == "true")),
            "null" => return Ok(Value::Missing),
            "interval" => {
                let mut part = |before| {
                    self.require(before)?;
                    self.number(
                        |number| number.to_string().parse().ok(),
                        "a whole number from 0 to 4294967295",
                    )
                };
                let interval = Value::Interval(part("(")?, part(",")?, part(",")?);
                return self.require(")").map(|()| interval);
            }
            _ => {}
        }
        let malformed = self.lexer.refuse(format_args!(
            "{} is not a valid {}",
            self.lexer.current_text(),
            word.to_uppercase()
        ));
        let text = self.text()?;
        let bytes = |data_type| {
            let mut bytes = Vec::new();
            strict::decode_bytes(text.as_bytes(), data_type, |byte| bytes.push(byte))
                .map(|()| bytes)
        };
        let value = match (word, moment(&text)) {
            ("x", _) => bytes(DataType::Binary).map(Value::Binary),
            ("uuid", _) => bytes(DataType::Uuid)
                .and_then(|bytes| bytes.try_into().ok())
                .map(Value::Uuid),
            ("date", value @ Some(Value::Date(_)))
            | ("time", value @ Some(Value::Time(_)))
            | ("timestamp", value @ Some(Value::DateTime(_) | Value::LocalDateTime(_))) => value,
            ("timestamp", Some(Value::Date(_))) => moment(&format!("{text}T00:00:00")),
            _ => None,
        };
        value.ok_or_else(|| malformed.error())
    }
}
