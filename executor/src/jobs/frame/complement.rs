//! The condition that matches exactly the rows that another does not.
//!
//! **`not` is not enough**, because a row for which a condition is unknown matches neither it nor
//! its negation. The complement of `age > 18` is `age is missing or not age > 18`.

use tamis_vm::condition::{Condition, Connective, Expr, Node, Predicate};

/// A condition that is true exactly where `condition` is false or unknown.
pub fn complement(condition: &Condition) -> Condition {
    is_not_true(condition, false)
}

/// The complement of `condition` or, if `is_negated`, of its negation. De Morgan's laws carry it
/// down to the tests.
fn is_not_true(condition: &Condition, is_negated: bool) -> Condition {
    match condition.node() {
        Node::Not(inner) => is_not_true(inner, !is_negated),
        Node::Chain(connective, terms) => {
            let acts_as_and = (*connective == Connective::And) != is_negated;
            let opposite = if acts_as_and {
                Connective::Or
            } else {
                Connective::And
            };
            Condition::chain(
                opposite,
                terms.iter().map(|term| is_not_true(term, is_negated)),
            )
        }
        Node::Test(column, predicate) => {
            // A test is unknown where a column that it reads is missing.
            let mut alternatives = Vec::new();
            if *predicate != Predicate::IsMissing {
                alternatives.push(Condition::test(column.clone(), Predicate::IsMissing));
            }
            if let Predicate::CompareColumn(_, other) = predicate {
                alternatives.push(Condition::test(other.clone(), Predicate::IsMissing));
            }
            alternatives.push(if is_negated {
                condition.clone()
            } else {
                !condition.clone()
            });
            Condition::chain(Connective::Or, alternatives)
        }
        Node::Computed(..) => !Expr::from(condition.clone()).is(Some(!is_negated)),
        Node::Refused(_) => condition.clone(),
    }
}
