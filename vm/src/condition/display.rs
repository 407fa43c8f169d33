//! Prints a condition. **The text must parse back to an equal condition**, unless that was refused.

use std::fmt;

use tamis_core::{name::Name, text::Quoted};

use super::{
    predicate::{Predicate, Question, Spanned, TableColumns},
    tree::{Condition, Expr, ExprNode, Node},
};

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.node() {
            Node::Test(Spanned(column, _), predicate) => {
                write_predicate(f, &Name(column), predicate, false)
            }
            Node::Computed(question, operands) => write_question(f, question, operands, false),
            Node::Not(inner) => match inner.node() {
                Node::Test(Spanned(column, _), predicate) => {
                    write_predicate(f, &Name(column), predicate, true)
                }
                Node::Computed(question, operands) => write_question(f, question, operands, true),
                _ => {
                    f.write_str("not ")?;
                    write_term(f, inner)
                }
            },
            Node::Chain(connective, terms) if terms.is_empty() => {
                write!(f, "{}", connective.identity())
            }
            Node::Chain(connective, terms) => {
                for (index, term) in terms.iter().enumerate() {
                    if index > 0 {
                        write!(f, " {} ", connective.word())?;
                    }
                    write_term(f, term)?;
                }
                Ok(())
            }
            Node::Refused(reason) => write!(f, "<{reason}>"),
        }
    }
}

/// Writes an operand of `not`, `and` or `or`, in parentheses if it is a chain.
fn write_term(f: &mut fmt::Formatter<'_>, term: &Condition) -> fmt::Result {
    match term.node() {
        Node::Chain(_, terms) if !terms.is_empty() => write!(f, "({term})"),
        _ => fmt::Display::fmt(term, f),
    }
}

/// Writes a predicate, with any `not` where SQL would put it, as in `x not in (1, 2)`.
fn write_predicate(
    f: &mut fmt::Formatter<'_>,
    name: &dyn fmt::Display,
    predicate: &Predicate,
    negated: bool,
) -> fmt::Result {
    let not = if negated { "not " } else { "" };
    match predicate {
        Predicate::Compare(operator, Spanned(literal, _)) => {
            write!(f, "{not}{name} {} {literal}", operator.symbol())
        }
        Predicate::CompareColumn(operator, Spanned(other, _)) => {
            write!(f, "{not}{name} {} {}", operator.symbol(), Name(other))
        }
        Predicate::Between(ends) => {
            let [Spanned(low, _), Spanned(high, _)] = &**ends;
            write!(f, "{name} {not}between {low} and {high}")
        }
        Predicate::In(Spanned(members, _)) => {
            write!(f, "{name} {not}in ")?;
            write_list(f, members)
        }
        Predicate::IsMissing => write!(f, "{name} is {not}missing"),
        Predicate::IsTrue => write!(f, "{not}{name}"),
        Predicate::IsNan => write!(f, "{name} is {not}nan"),
        Predicate::Pattern(kind, Spanned(pattern, _)) => {
            write!(f, "{name} {not}{} {}", kind.word(), Quoted('\'', pattern))
        }
        Predicate::Intersects([xmin, ymin, xmax, ymax]) => {
            write!(
                f,
                "{not}intersects({name}, {xmin:?}, {ymin:?}, {xmax:?}, {ymax:?})"
            )
        }
    }
}

/// Writes a test on expressions, with any `not` where SQL would put it.
fn write_question(
    f: &mut fmt::Formatter<'_>,
    question: &Question,
    operands: &[Expr],
    negated: bool,
) -> fmt::Result {
    let not = if negated { "not " } else { "" };
    let side = |position: usize| Operand(&operands[position], Precedence::Sum);
    match question {
        Question::Compare(operator) => {
            // Without parentheses, two literals are taken for a mistake in quoting.
            let is_literal = |operand: &Expr| matches!(operand.node(), ExprNode::Literal(_));
            if operands.iter().all(is_literal) {
                return write!(f, "{not}({}) {} {}", side(0), operator.symbol(), side(1));
            }
            write!(f, "{not}{} {} {}", side(0), operator.symbol(), side(1))
        }
        Question::Between => write!(f, "{} {not}between {} and {}", side(0), side(1), side(2)),
        Question::Predicate(predicate) => write_predicate(f, &side(0), predicate, negated),
        Question::Is(Some(truth)) => write!(f, "{} is {not}{truth}", side(0)),
        Question::Is(None) => write!(f, "{} is {not}unknown", side(0)),
        Question::InTable(Spanned(TableColumns { table, columns }, _)) => {
            match operands {
                [_] => write!(f, "{}", side(0))?,
                _ => write_list(f, operands)?,
            }
            write!(f, " {not}in {}", Name(table))?;
            write_list(f, columns.iter().map(|column| Name(column)))
        }
    }
}

/// Writes `(a, b, c)`.
fn write_list(
    f: &mut fmt::Formatter<'_>,
    items: impl IntoIterator<Item: fmt::Display>,
) -> fmt::Result {
    f.write_str("(")?;
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            f.write_str(", ")?;
        }
        write!(f, "{item}")?;
    }
    f.write_str(")")
}

/// Writes `(x by a)` or `(by (a, b))`.
fn write_keyed(f: &mut fmt::Formatter<'_>, (values, key): (&[Expr], &[Expr])) -> fmt::Result {
    f.write_str("(")?;
    for value in values {
        write!(f, "{value} ")?;
    }
    f.write_str("by ")?;
    match key {
        [only] if matches!(only.node(), ExprNode::Column(_)) => write!(f, "{only}")?,
        _ => write_list(f, key)?,
    }
    f.write_str(")")
}

/// How tightly an expression holds together, from the loosest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    Condition,
    Sum,
    Product,
    Signed,
    Atom,
}

impl Precedence {
    fn of(expr: &Expr) -> Self {
        match expr.node() {
            ExprNode::Condition(_) => Self::Condition,
            ExprNode::Binary(operator, _) if operator.binds_tightly() => Self::Product,
            ExprNode::Binary(..) => Self::Sum,
            // A minus directly before a literal would become a part of it.
            ExprNode::Negate(_) | ExprNode::Literal(_) => Self::Signed,
            ExprNode::Column(_) | ExprNode::Call(..) | ExprNode::Aggregate(..) => Self::Atom,
        }
    }
}

/// An expression in a place that needs this precedence. It gets parentheses if it has less.
struct Operand<'a>(&'a Expr, Precedence);

impl fmt::Display for Operand<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if Precedence::of(self.0) < self.1 {
            write!(f, "({})", self.0)
        } else {
            fmt::Display::fmt(self.0, f)
        }
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.node() {
            ExprNode::Column(name) => write!(f, "{}", Name(name)),
            ExprNode::Literal(literal) => write!(f, "{literal}"),
            ExprNode::Negate(operand) => write!(f, "-{}", Operand(operand, Precedence::Atom)),
            ExprNode::Binary(operator, [left, right]) => {
                let (own, next) = if operator.binds_tightly() {
                    (Precedence::Product, Precedence::Signed)
                } else {
                    (Precedence::Sum, Precedence::Product)
                };
                let symbol = operator.symbol();
                write!(
                    f,
                    "{} {symbol} {}",
                    Operand(left, own),
                    Operand(right, next)
                )
            }
            ExprNode::Call(function, arguments) => {
                f.write_str(function.name)?;
                if let [value, target] = &arguments[..]
                    && let Some(target) = target.as_text().filter(|_| function.takes_type())
                {
                    return write!(f, "({value} as {target})");
                }
                match function.key_start() {
                    Some(start) if start < arguments.len() => {
                        write_keyed(f, arguments.split_at(start))
                    }
                    _ => write_list(f, arguments),
                }
            }
            ExprNode::Aggregate(function, arguments) => {
                f.write_str(function.name())?;
                write_list(f, arguments)
            }
            ExprNode::Condition(condition) => fmt::Display::fmt(condition, f),
        }
    }
}
