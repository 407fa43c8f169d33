//! Parses a condition by recursive descent, with a method for each rule of this grammar:
//!
//! ```text
//! disjunction = conjunction { ("or" | "||") conjunction }
//! conjunction = term { ("and" | "&&") term }
//! term        = ("not" | "!") term | sum [ predicate ] { "is" ["not"] word }
//! predicate   = operator sum
//!             | ["not"] ("between" sum "and" sum | "in" (list | table) | pattern_word text)
//! word        = "missing" | "null" | "present" | "nan" | "true" | "false" | "unknown"
//! table       = name "(" name { "," name } ")"
//! ```
//!
//! `expression` has the rules from `sum` down. Parentheses may hold a condition or a number, so
//! every rule gives an [`Expr`], of which a condition is one kind.
//!
//! The result is not yet bound to a schema. **All recursion goes through `descend`, which limits
//! the depth**, so that no text can overflow the stack.

use std::sync::Arc;

use tamis_core::{Error, Result, error::Cause};
use tamis_vm::condition::{
    Condition, Connective, Expr, ExprNode, MAX_DEPTH, MAX_MEMBERS, PatternKind, Predicate, Spanned,
    TOO_DEEP, TOO_MANY_MEMBERS, TableColumns,
};

use super::{
    cursor::Cursor,
    error::{ConditionSyntaxError, Expected},
    lexer::Token,
    literal::{is_at_literal, take_coordinate, take_literal, take_text},
};

/// Parses a condition, such as `age >= 18 and city in ('Oslo', 'Bergen')`.
pub fn parse_condition(text: &str) -> Result<Condition> {
    let (parser, expr) = parse_whole(text)?;
    // To ask whether an expression is true adds a level.
    let condition = as_condition(expr);
    match condition.refusal() {
        Some(limit) => Err(parser.too_large(limit)),
        None => Ok(condition),
    }
}

/// Parses an expression, such as `distance / air_time`. It may be a condition.
pub fn parse_expression(text: &str) -> Result<Expr> {
    Ok(parse_whole(text)?.1)
}

fn parse_whole(text: &str) -> Result<(Parser, Expr)> {
    let mut parser = Parser {
        cursor: Cursor::new(text)?,
        depth: 0,
    };
    let expr = parser.disjunction()?;
    parser.cursor.expect_end(Expected::ConnectiveOrEnd)?;
    Ok((parser, expr))
}

/// An expression on its own asks whether it is true.
fn as_condition(expr: Expr) -> Condition {
    expr.test(Predicate::IsTrue)
}

pub(super) struct Parser {
    pub cursor: Cursor,
    /// The parentheses, signs and negations around the current token.
    pub depth: usize,
}

impl Parser {
    pub fn disjunction(&mut self) -> Result<Expr> {
        self.chain(Connective::Or)
    }

    /// Parses a disjunction or a conjunction.
    fn chain(&mut self, connective: Connective) -> Result<Expr> {
        let (symbol, operand): (_, fn(&mut Self) -> Result<Expr>) = match connective {
            Connective::Or => ("||", |parser| parser.chain(Connective::And)),
            Connective::And => ("&&", Self::term),
        };
        let start = self.cursor.position();
        let first = operand(self)?;
        if !self.cursor.is_at_any(&[connective.word(), symbol]) {
            return Ok(first);
        }
        let mut chain = as_condition(first);
        while self.cursor.accept(connective.word())? || self.cursor.accept(symbol)? {
            chain = chain.join(connective, as_condition(operand(self)?));
            if chain.refusal().is_some() {
                break;
            }
        }
        self.finish(chain.into(), start)
    }

    fn term(&mut self) -> Result<Expr> {
        let start = self.cursor.position();
        if self.cursor.is_at_any(&["not", "!"]) {
            let inner = self.after_prefix(Self::term)?;
            return self.finish((!as_condition(inner)).into(), start);
        }
        let starts_with_literal = is_at_literal(&self.cursor);
        let mut term = self.sum()?;
        if let Token::Operator(operator) = *self.cursor.token() {
            self.cursor.advance()?;
            let right = self.sum()?;
            if starts_with_literal {
                check_has_column(&term, &right)?;
            }
            term = self.finish(term.compare(operator, right).into(), start)?;
        } else {
            term = self.predicate(term, start)?;
        }
        while self.cursor.accept("is")? {
            let test = self.test_after_is(term)?;
            term = self.finish(test.into(), start)?;
        }
        Ok(term)
    }

    /// Goes one level deeper. The caller undoes that.
    pub fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(self.too_large(TOO_DEEP));
        }
        Ok(())
    }

    /// Takes a `not` or a sign, and parses its operand by `rule`.
    pub fn after_prefix(&mut self, rule: fn(&mut Self) -> Result<Expr>) -> Result<Expr> {
        let outer_depth = self.depth;
        // Printing adds parentheses after a prefix. The two count as one level, so that whatever is
        // printed can be parsed again.
        if !self.cursor.is_followed_by('(') {
            self.descend()?;
        }
        self.cursor.advance()?;
        let operand = rule(self)?;
        self.depth = outer_depth;
        Ok(operand)
    }

    /// Notes that an expression was written from `start` to here.
    ///
    /// Building a tree never fails: one that exceeds a limit only remembers that it does. This
    /// turns that into an error at the current token.
    pub fn finish(&self, expr: Expr, start: usize) -> Result<Expr> {
        match expr.refusal() {
            Some(limit) => Err(self.too_large(limit)),
            None => Ok(expr.at(self.cursor.span_since(start))),
        }
    }

    #[cold]
    fn too_large(&self, limit: &'static str) -> Error {
        self.cursor.error(ConditionSyntaxError::TooLarge(limit))
    }

    /// Parses `intersects(column, x_min, y_min, x_max, y_max)`.
    #[inline(never)]
    pub fn intersects(&mut self) -> Result<Expr> {
        self.cursor.advance()?;
        self.cursor.expect("(")?;
        let column = self.name()?;
        let mut bounding_box = [0.0; 4];
        for coordinate in &mut bounding_box {
            self.cursor.expect(",")?;
            *coordinate = take_coordinate(&mut self.cursor)?;
        }
        self.cursor.expect(")")?;
        Ok(Condition::test(column, Predicate::Intersects(bounding_box)).into())
    }

    /// Parses the name of a column.
    pub fn name(&mut self) -> Result<Spanned<Arc<str>>> {
        let name = match self.cursor.token() {
            Token::QuotedName(name) => name.as_str().into(),
            Token::Word(word) if !self.cursor.is_at_reserved_word() => word.as_str().into(),
            _ => return Err(self.cursor.unexpected(Expected::ColumnOrValue)),
        };
        let span = self.cursor.token_span();
        self.cursor.advance()?;
        Ok(Spanned(name, span))
    }

    /// Parses the `between`, the `in` or the pattern after `subject`, if one follows.
    #[inline(never)]
    fn predicate(&mut self, subject: Expr, start: usize) -> Result<Expr> {
        let is_negated = self.cursor.accept("not")?;
        let test = if self.cursor.accept("between")? {
            let low = self.sum()?;
            if !self.cursor.accept("and")? {
                return Err(self.cursor.unexpected(Expected::BetweenAnd));
            }
            subject.between(low, self.sum()?)
        } else if self.cursor.accept("in")? {
            let is_name = matches!(self.cursor.token(), Token::Word(_) | Token::QuotedName(_));
            if is_name && self.cursor.is_followed_by('(') {
                Expr::in_table(vec![subject], self.table()?)
            } else {
                subject.test(self.list()?)
            }
        } else if let Some(kind) = self.pattern_kind() {
            self.cursor.advance()?;
            let span = self.cursor.token_span();
            let pattern = Spanned(take_text(&mut self.cursor)?, span);
            subject.test(Predicate::Pattern(kind, pattern))
        } else if is_negated {
            return Err(self.cursor.unexpected(Expected::WordAfterNot));
        } else {
            return Ok(subject);
        };
        self.finish(if is_negated { !test } else { test }.into(), start)
    }

    #[inline(never)]
    fn test_after_is(&mut self, subject: Expr) -> Result<Condition> {
        let mut is_negated = self.cursor.accept("not")?;
        // `nan` is lexed as a number, so this goes by the text of the token and not by its kind.
        let test = match self.cursor.token_text().to_ascii_lowercase().as_str() {
            "missing" | "null" => subject.test(Predicate::IsMissing),
            "present" => {
                is_negated = !is_negated;
                subject.test(Predicate::IsMissing)
            }
            "nan" => subject.test(Predicate::IsNan),
            "true" => subject.is(Some(true)),
            "false" => subject.is(Some(false)),
            "unknown" => subject.is(None),
            _ => return Err(self.cursor.unexpected(Expected::WordAfterIs)),
        };
        self.cursor.advance()?;
        Ok(if is_negated { !test } else { test })
    }

    /// Parses `planes(id, built)`.
    #[inline(never)]
    pub fn table(&mut self) -> Result<Spanned<TableColumns>> {
        let start = self.cursor.position();
        let table = self.name()?.0.to_string();
        self.cursor.expect("(")?;
        let mut columns = vec![self.name()?.0.to_string()];
        while self.cursor.accept(",")? {
            columns.push(self.name()?.0.to_string());
        }
        self.cursor.expect(")")?;
        Ok(Spanned(
            TableColumns { table, columns },
            self.cursor.span_since(start),
        ))
    }

    /// The kind of pattern that the current token names, if it is `like`, `ilike` or `matches`.
    fn pattern_kind(&self) -> Option<PatternKind> {
        PatternKind::ALL
            .into_iter()
            .find(|kind| self.cursor.is_at(kind.word()))
    }

    /// Parses the list after `in`. It may be empty, and may end with a comma.
    #[inline(never)]
    fn list(&mut self) -> Result<Predicate> {
        let start = self.cursor.position();
        let mut members = Vec::new();
        self.cursor.expect("(")?;
        while !self.cursor.accept(")")? {
            if members.len() == MAX_MEMBERS {
                return Err(self.too_large(TOO_MANY_MEMBERS));
            }
            let Spanned(member, _) = take_literal(&mut self.cursor)?;
            members.push(member);
            if !self.cursor.is_at(")") {
                self.cursor.expect(",")?;
            }
        }
        let span = self.cursor.span_since(start);
        Ok(Predicate::In(Spanned(members, span)))
    }
}

/// Refuses a comparison of two literals, as in `'age' > 18`, where a name is in the wrong quotes.
fn check_has_column(left: &Expr, right: &Expr) -> Result<()> {
    if let (ExprNode::Literal(_), ExprNode::Literal(_)) = (left.node(), right.node()) {
        return Err(ConditionSyntaxError::NoColumn
            .report()
            .at(left.span())
            .error());
    }
    Ok(())
}
