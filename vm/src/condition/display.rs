//! Prints a condition. **The text must parse back to an equal condition**, unless that was refused.

use std::fmt;

use tamis_core::{name::Name, text::Quoted};

use super::{
    predicate::{Predicate, Spanned},
    tree::{Condition, Node},
};

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.node() {
            Node::Test(Spanned(column, _), predicate) => {
                write_predicate(f, column, predicate, false)
            }
            Node::Not(inner) => match inner.node() {
                Node::Test(Spanned(column, _), predicate) => {
                    write_predicate(f, column, predicate, true)
                }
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
    column: &str,
    predicate: &Predicate,
    negated: bool,
) -> fmt::Result {
    let name = Name(column);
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
            write!(f, "{name} {not}in (")?;
            for (index, member) in members.iter().enumerate() {
                if index > 0 {
                    f.write_str(", ")?;
                }
                write!(f, "{member}")?;
            }
            f.write_str(")")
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
