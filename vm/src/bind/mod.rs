//! Binding: names become columns, types and units are checked, and each test becomes a [`Test`].
//!
//! `not` is pushed down to the tests on the way, which Kleene logic allows: a negated test is still unknown exactly
//! where a value is missing. So a bound tree has only `and` and `or`.
//!
//! - [`cut`]: where a literal falls among the keys of a column.
//! - `test`: the checks and the meaning of each kind of test.
//! - `simplify`: flattening, constants, and merging the tests on one column.

pub mod cut;
mod error;
mod simplify;
mod test;

pub use test::comparable;

use crate::{
    condition::{Condition, Connective, Node},
    kernel::{Pair, Pattern},
    ranges::Ranges,
};
use tamis_core::{ErrorKind, Result, error::Report, schema::Schema, types::FloatOrder};

/// A bound test. All but `Presence` and `Intersects` are unknown where a value is missing.
#[derive(Clone, Debug)]
pub enum Test {
    /// The column's key is in the set. An integer is its own key; a float's is its `float_key`.
    Keys(usize, Ranges<i128>),
    /// The column's bytes are in the set.
    Texts(usize, Ranges<Vec<u8>>),
    Pattern {
        column: usize,
        pattern: Box<Pattern>,
        negated: bool,
    },
    Pair {
        columns: [usize; 2],
        pair: Box<Pair>,
        negated: bool,
    },
    Presence {
        column: usize,
        present: bool,
    },
    /// True, unless the source knows that the geometries around a row miss this box.
    Intersects(usize, [f64; 4]),
}

impl Test {
    pub fn columns(&self) -> &[usize] {
        match self {
            Self::Pair { columns, .. } => columns,
            Self::Keys(column, _)
            | Self::Texts(column, _)
            | Self::Pattern { column, .. }
            | Self::Presence { column, .. }
            | Self::Intersects(column, _) => std::slice::from_ref(column),
        }
    }
}

#[derive(Clone, Debug)]
pub enum Bound {
    Test(Test),
    Chain(Connective, Vec<Bound>),
}

impl Bound {
    fn constant(truth: bool) -> Self {
        Self::Chain(
            if truth {
                Connective::And
            } else {
                Connective::Or
            },
            Vec::new(),
        )
    }
}

pub fn bind(condition: &Condition, schema: &Schema, order: FloatOrder) -> Result<Bound> {
    Binder { schema, order }.bind(condition, false)
}

#[derive(Clone, Copy)]
struct Binder<'a> {
    schema: &'a Schema,
    order: FloatOrder,
}

impl Binder<'_> {
    fn bind(self, condition: &Condition, negated: bool) -> Result<Bound> {
        match condition.node() {
            Node::Refused(reason) => Err(refusal(reason).error()),
            Node::Not(inner) => self.bind(inner, !negated),
            Node::Test(column, predicate) => Ok(simplify::test(
                self.test(column, predicate, negated)?,
                self.schema,
            )),
            Node::Chain(connective, terms) => {
                let connective = if (*connective == Connective::And) != negated {
                    Connective::And
                } else {
                    Connective::Or
                };
                let terms = terms
                    .iter()
                    .map(|term| self.bind(term, negated))
                    .collect::<Result<_>>()?;
                Ok(simplify::chain(connective, terms, self.schema))
            }
        }
    }
}

pub fn refusal(message: impl std::fmt::Display) -> Box<Report> {
    Report::new(ErrorKind::Condition, message)
}
