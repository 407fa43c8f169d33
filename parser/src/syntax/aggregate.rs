//! Parses the aggregates and the keys of an aggregation:
//!
//! ```text
//! aggregates = aggregate { "," aggregate }
//! aggregate  = [ name "=" ] function "(" [ disjunction { "," disjunction } ] ")"
//! keys       = key { "," key }
//! key        = [ name "=" ] disjunction
//! ```
//!
//! **A name and `=` at the start always name the column**, and are never a comparison.

use tamis_core::{ErrorKind, Result, error::Cause, hint::Hint};
use tamis_vm::condition::{Aggregate, AggregateFunction, GroupKey};

use super::{condition::Parser, cursor::Cursor, error::Expected, lexer::Token};

/// Why a text is not an aggregate.
#[derive(Debug, thiserror::Error)]
enum AggregateSyntaxError {
    #[error("expected an aggregate, such as count() or mean(x)")]
    NoAggregate,
    #[error("an aggregate cannot be part of an expression")]
    InExpression,
}

impl Cause for AggregateSyntaxError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Condition
    }

    fn hint(&self) -> Option<Hint> {
        Some(match self {
            Self::NoAggregate => {
                let usages = AggregateFunction::ALL.map(AggregateFunction::usage);
                format!("the aggregates are {}", usages.join(", ")).into()
            }
            Self::InExpression => {
                "compute inside it, as in sum(a * b), or give it a name and compute with the result"
                    .into()
            }
        })
    }
}

/// Parses one aggregate, such as `late = count_if(delay > 15)`.
pub fn parse_aggregate(text: &str) -> Result<Aggregate> {
    let mut parser = parser_of(text)?;
    let aggregate = parser.aggregate(text)?;
    parser.cursor.expect_end(Expected::EndOfAggregate)?;
    Ok(aggregate)
}

/// Parses aggregates that commas separate.
pub fn parse_aggregates(text: &str) -> Result<Vec<Aggregate>> {
    parse_list(text, |parser| parser.aggregate(text))
}

/// Parses keys that commas separate, such as `site, hour = floor(taken_at, 1@h)`.
pub fn parse_group_keys(text: &str) -> Result<Vec<GroupKey>> {
    parse_list(text, |parser| {
        Ok(GroupKey {
            name: parser.column_name()?,
            value: parser.disjunction()?,
        })
    })
}

fn parser_of(text: &str) -> Result<Parser> {
    Ok(Parser {
        cursor: Cursor::new(text)?,
        depth: 0,
    })
}

fn parse_list<T>(text: &str, item: impl Fn(&mut Parser) -> Result<T>) -> Result<Vec<T>> {
    let mut parser = parser_of(text)?;
    let mut items = vec![item(&mut parser)?];
    while *parser.cursor.token() != Token::End {
        parser.cursor.expect(",")?;
        items.push(item(&mut parser)?);
    }
    Ok(items)
}

impl Parser {
    /// Takes `name =`, if that comes next.
    fn column_name(&mut self) -> Result<Option<String>> {
        let is_name = matches!(self.cursor.token(), Token::Word(_) | Token::QuotedName(_));
        if !is_name || !self.cursor.is_followed_by('=') {
            return Ok(None);
        }
        let name = self.name()?.0.to_string();
        self.cursor.advance()?;
        Ok(Some(name))
    }

    /// Parses an aggregate within `text`, which is all that is being parsed.
    fn aggregate(&mut self, text: &str) -> Result<Aggregate> {
        let name = self.column_name()?;
        let start = self.cursor.position();
        let function = AggregateFunction::named(self.cursor.token_text());
        let Some(function) = function.filter(|_| self.cursor.is_followed_by('(')) else {
            return Err(self.refuse(AggregateSyntaxError::NoAggregate));
        };
        self.cursor.advance()?;
        self.cursor.advance()?;
        let mut arguments = Vec::new();
        // `count(*)` is how SQL writes `count()`.
        let is_star = function == AggregateFunction::Count && self.cursor.accept("*")?;
        if !is_star && !self.cursor.is_at(")") {
            arguments.push(self.disjunction()?);
            while self.cursor.accept(",")? {
                arguments.push(self.disjunction()?);
            }
        }
        let last = self.cursor.position();
        self.cursor.expect(")")?;
        if self.cursor.is_at_any(&["+", "-", "*", "/", "%"]) {
            return Err(self.refuse(AggregateSyntaxError::InExpression));
        }
        Ok(Aggregate {
            name: name.unwrap_or_else(|| text[start..=last].into()),
            function,
            arguments,
        })
    }

    fn refuse(&self, cause: AggregateSyntaxError) -> tamis_core::Error {
        cause.report().at(&self.cursor.token_span()).error()
    }
}
