//! Refuses a constant that is written where a column of the same name was probably meant.
//!
//! Without double quotes, `2023` is a number even if a column has that name. `sum(2023)` and
//! `2023 / total` would then run, and give a wrong answer. A constant that names a column is taken
//! as a constant only in these places:
//!
//! - on the right of a test, as in `founded > 2023`;
//! - beside a column, if it is text or is very short, as in `x * 2`;
//! - as the whole of an added column, if it is text.
//!
//! **Only the text that the user wrote counts**, so `+2023` and a tree built in code always pass.

use tamis_core::{
    error::{Cause, Report, Span},
    schema::Schema,
    value::Value,
};

use super::expression_error::ExpressionError;
use crate::{
    condition::{Condition, Expr, ExprNode, Mention, Node, Predicate},
    literal::Literal,
};

type Result<T> = std::result::Result<T, Box<Report>>;

/// A constant of up to this many characters is ordinary in arithmetic, even if columns are numbered.
const MAX_ORDINARY_CHARS: usize = 3;

/// Checks an expression that should depend on the row, such as a key or the subject of a test.
pub(super) fn check_value(expr: &Expr, names: &Schema) -> Result<()> {
    check_parts(expr, names, reads_column(expr))
}

/// Checks the expression of an added column. A text alone is a label.
pub(super) fn check_definition(expr: &Expr, names: &Schema) -> Result<()> {
    if text_of(expr).is_some() {
        return Ok(());
    }
    check_value(expr, names)
}

/// Checks a condition if it is a single test.
#[inline(never)]
pub(super) fn check_condition(condition: &Condition, names: &Schema) -> Result<()> {
    match condition.node() {
        Node::Computed(_, operands) => check_test(operands, names),
        Node::Test(column, Predicate::Compare(_, literal)) => {
            check_compared(&column.1, &literal.1, names)
        }
        _ => Ok(()),
    }
}

/// Checks the operands of a test, of which the first is its subject.
fn check_test(operands: &[Expr], names: &Schema) -> Result<()> {
    let has_column = operands.iter().any(reads_column);
    for (position, operand) in operands.iter().enumerate() {
        let is_literal = matches!(operand.node(), ExprNode::Literal(_));
        if position == 0 || !is_literal {
            check_parts(operand, names, has_column)?;
        }
    }
    Ok(())
}

/// Checks the literal of a plain comparison, which is the subject if it was written first.
fn check_compared(column: &Span, literal: &Span, names: &Schema) -> Result<()> {
    match (&column.0, &literal.0) {
        (Some((_, of_column)), Some((_, of_literal))) if of_literal.start < of_column.start => {
            check_spelling(literal, names, true)
        }
        _ => Ok(()),
    }
}

fn check_parts(expr: &Expr, names: &Schema, has_column: bool) -> Result<()> {
    if let Some(text) = text_of(expr) {
        return match names.lookup(text) {
            Some(column) if !has_column => Err(refusal(expr.span(), names, column)),
            _ => Ok(()),
        };
    }
    // A name such as `2023-01` or `18-24` reads as arithmetic on several constants.
    if is_arithmetic_on_literals(expr) {
        check_spelling(expr.span(), names, has_column)?;
    }
    for operand in expr.operands() {
        check_parts(operand, names, has_column)?;
    }
    Ok(())
}

fn check_spelling(span: &Span, names: &Schema, has_column: bool) -> Result<()> {
    let written = written(span);
    // `true` and `null` are keywords, and so are ordinary too.
    let is_word = written.starts_with(char::is_alphabetic);
    if has_column && (is_word || written.len() <= MAX_ORDINARY_CHARS) {
        return Ok(());
    }
    let column = if is_word {
        names.lookup(written)
    } else {
        names.position(written)
    };
    match column {
        Some(column) => Err(refusal(span, names, column)),
        None => Ok(()),
    }
}

fn refusal(span: &Span, names: &Schema, column: usize) -> Box<Report> {
    let cause = ExpressionError::ConstantNamesColumn {
        constant: written(span).into(),
        column: names.fields()[column].name().into(),
    };
    cause.report().at(span)
}

/// The text of a span, which is empty for a tree that was built in code.
fn written(span: &Span) -> &str {
    let text = span.0.as_ref();
    text.map_or("", |(text, range)| &text[range.clone()])
}

/// The text in single quotes that an expression was written as, if it was.
fn text_of(expr: &Expr) -> Option<&str> {
    match expr.node() {
        ExprNode::Literal(Literal::Other(Value::String(text))) if expr.span().0.is_some() => {
            Some(text)
        }
        _ => None,
    }
}

fn reads_column(expr: &Expr) -> bool {
    let mut found = false;
    expr.visit_names(&mut |mention| found |= !matches!(mention, Mention::Function(_)));
    found
}

fn is_arithmetic_on_literals(expr: &Expr) -> bool {
    match expr.node() {
        ExprNode::Literal(_) => true,
        ExprNode::Binary(_, operands) => operands.iter().rev().all(is_arithmetic_on_literals),
        _ => false,
    }
}
