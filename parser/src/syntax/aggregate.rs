//! Parses the aggregates and the keys of an aggregation:
//!
//! ```text
//! aggregates = aggregate { "," aggregate }
//! aggregate  = name "=" disjunction | disjunction [ "as" name ]
//! keys       = key { "," key }
//! key        = [ name "=" ] disjunction
//! ```
//!
//! **A name and `=` at the start always name the column**, and are never a comparison.

use tamis_core::{ErrorKind, Result, error::Cause, hint::Hint};
use tamis_vm::condition::{AggregateFunction, ExprNode, GroupKey, Total};

use super::{condition::Parser, cursor::Cursor, error::Expected, lexer::Token};

/// A text holds no aggregate.
#[derive(Debug, thiserror::Error)]
#[error("expected an aggregate, such as count() or mean(x)")]
struct NoAggregate;

impl Cause for NoAggregate {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Condition
    }

    fn hint(&self) -> Option<Hint> {
        let usages = AggregateFunction::ALL.map(AggregateFunction::usage);
        Some(format!("the aggregates are {}", usages.join(", ")).into())
    }
}

/// Parses one aggregate, such as `late = count_if(delay > 15)`.
pub fn parse_aggregate(text: &str) -> Result<Total> {
    let mut parser = parser_of(text)?;
    let aggregate = parser.aggregate(text)?;
    parser.cursor.expect_end(Expected::EndOfAggregate)?;
    Ok(aggregate)
}

/// Parses aggregates that commas separate.
pub fn parse_aggregates(text: &str) -> Result<Vec<Total>> {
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
    fn aggregate(&mut self, text: &str) -> Result<Total> {
        let mut name = self.column_name()?;
        let start = self.cursor.position();
        let value = self.disjunction()?;
        let written = &text[start..self.cursor.previous_end];
        if name.is_none() && self.cursor.accept("as")? {
            name = Some(self.name()?.0.to_string());
        }
        // One with a name may compute with the names of others.
        let is_plain = name.is_none() || matches!(value.node(), ExprNode::Column(_));
        if is_plain && !value.has_aggregate() {
            return Err(NoAggregate.report().at(value.span()).error());
        }
        let name = name.unwrap_or_else(|| written.into());
        Ok(Total { name, value })
    }
}
