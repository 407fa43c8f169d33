//! Builds the instructions of a formula. An instruction on constants is replaced by its result, and
//! one that exists already is used again.
//!
//! **An operand always comes before the nodes that use it**, so no walk needs recursion.

use std::collections::HashMap;

use super::{
    exact,
    operation::{Operation, Sort, TextFunction},
    real::Real,
    scalar::{Reading, Scalar},
};

/// The digits that a value may need, whatever the data. This bounds the time that one row takes.
pub const MAX_DIGITS: u64 = 50_000;

/// No float has a digit further from the point than this.
const FLOAT_DIGITS: u64 = 325;

/// No integer or decimal has more digits than this.
const INTEGER_DIGITS: u64 = 39;

/// A text counts as this many digits, which limits how often `concat` can repeat it.
const TEXT_DIGITS: u64 = 50;

/// A node of a graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Id(pub(super) usize);

/// An operation and its operands.
#[derive(Clone, Debug)]
pub struct Node {
    pub operation: Operation,
    pub operands: Vec<Id>,
    pub sort: Sort,
    /// A rough upper bound on the size of its exact value.
    digits: u64,
    /// Whether a denominator can differ from row to row by more than a power of ten.
    is_ratio: bool,
}

/// The nodes of a formula that is being built.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    nodes: Vec<Node>,
    by_meaning: HashMap<(String, Vec<Id>), Id>,
}

impl Graph {
    /// Every node, by its id.
    pub(super) fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The value of a node, if it is the same in every row.
    pub fn value(&self, id: Id) -> Option<&Scalar<'static>> {
        match &self.nodes[id.0].operation {
            Operation::Constant(value) => Some(value),
            _ => None,
        }
    }

    /// The value of a node, if it is the same number in every row.
    pub fn number(&self, id: Id) -> Option<&Real> {
        match self.value(id) {
            Some(Scalar::Number(number)) => Some(number),
            _ => None,
        }
    }

    /// What a node holds.
    pub fn sort(&self, id: Id) -> Sort {
        self.nodes[id.0].sort
    }

    /// The digits that a node's value may need.
    pub fn digits(&self, id: Id) -> u64 {
        self.nodes[id.0].digits
    }

    /// A constant. The sort is needed because the value may be missing.
    pub fn constant(&mut self, value: Scalar<'static>, sort: Sort) -> Id {
        self.insert(Operation::Constant(value), &[], sort)
    }

    /// A constant number.
    pub fn real(&mut self, value: Real) -> Id {
        self.constant(Scalar::Number(value), Sort::Number)
    }

    /// A constant integer.
    pub fn whole(&mut self, value: i64) -> Id {
        self.real(Real::whole(value.into()))
    }

    /// The result of an operation.
    pub fn apply(&mut self, operation: Operation, operands: &[Id]) -> Id {
        let sort = match &operation {
            Operation::Select => self.sort(operands[1]),
            other => sort_of(other),
        };
        let values: Option<Vec<_>> = operands.iter().map(|&id| self.value(id)).collect();
        if let Some(values) = values
            && !values.is_empty()
        {
            let values: Vec<_> = values.into_iter().map(Scalar::borrowed).collect();
            let value = exact::apply(&operation, values.len(), |index| &values[index]).into_owned();
            return self.constant(value, sort);
        }
        let is = |id, wanted| self.number(id).and_then(Real::to_integer) == Some(wanted);
        match (&operation, operands) {
            (Operation::Add | Operation::Subtract, &[a, b]) if is(b, 0) => a,
            (Operation::Multiply | Operation::Divide, &[a, b]) if is(b, 1) => a,
            (Operation::Multiply, &[a, b]) if is(a, 1) => b,
            // Read so, the length of a column can be in lanes.
            (Operation::Text(TextFunction::Length), &[text]) => {
                match self.nodes[text.0].operation {
                    Operation::Column(column, _) => {
                        self.insert(Operation::Column(column, Reading::Length), &[], sort)
                    }
                    _ => self.insert(operation, operands, sort),
                }
            }
            (Operation::Select, &[test, a, b]) if self.value(test).is_some() => {
                match self.value(test) {
                    Some(Scalar::Bool(true)) => a,
                    _ => b,
                }
            }
            _ => self.insert(operation, operands, sort),
        }
    }

    fn insert(&mut self, operation: Operation, operands: &[Id], sort: Sort) -> Id {
        let id = Id(self.nodes.len());
        // The name of a set does not tell it from another.
        if !matches!(operation, Operation::Member(_)) {
            let meaning = (format!("{sort:?} {operation}"), operands.to_vec());
            let first = *self.by_meaning.entry(meaning).or_insert(id);
            if first != id {
                return first;
            }
        }
        let is_ratio = matches!(operation, Operation::Divide)
            || operands.iter().any(|id| self.nodes[id.0].is_ratio);
        self.nodes.push(Node {
            digits: self.digits_of(&operation, operands, is_ratio),
            is_ratio,
            operation,
            operands: operands.to_vec(),
            sort,
        });
        id
    }

    fn digits_of(&self, operation: &Operation, operands: &[Id], is_ratio: bool) -> u64 {
        let digits = operands.iter().map(|&id| self.digits(id));
        match operation {
            Operation::Column(_, Reading::Float(_)) | Operation::Float(_) | Operation::Nearest => {
                FLOAT_DIGITS
            }
            Operation::Column(_, Reading::Bytes) => TEXT_DIGITS,
            Operation::Column(..) => INTEGER_DIGITS,
            Operation::Constant(Scalar::Bytes(bytes)) => (bytes.len() as u64).isqrt(),
            Operation::Constant(value) => value.to_string().len() as u64,
            Operation::Add | Operation::Subtract | Operation::Remainder if !is_ratio => {
                digits.max().unwrap_or(0) + 1
            }
            Operation::Add
            | Operation::Subtract
            | Operation::Remainder
            | Operation::Multiply
            | Operation::Divide
            | Operation::Quotient(_)
            | Operation::Text(TextFunction::Concat) => digits.fold(0, u64::saturating_add),
            // Each character may be replaced.
            Operation::Text(TextFunction::Replace) | Operation::ReplaceMatches(_) => {
                let [text, to] =
                    [operands[0], operands[operands.len() - 1]].map(|id| self.digits(id));
                text.saturating_mul(to.max(1).isqrt())
            }
            _ => digits.max().unwrap_or(0),
        }
    }

    /// Which nodes the `roots` depend on, by id.
    pub(super) fn needed_by(&self, roots: &[Id]) -> Vec<bool> {
        let mut is_needed = vec![false; self.nodes.len()];
        for root in roots {
            is_needed[root.0] = true;
        }
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if is_needed[index] {
                for operand in &node.operands {
                    is_needed[operand.0] = true;
                }
            }
        }
        is_needed
    }
}

fn sort_of(operation: &Operation) -> Sort {
    use TextFunction::*;
    match operation {
        Operation::Column(_, Reading::Bytes)
        | Operation::Text(Lower | Upper | Trim | Substr | Concat | Replace | SplitPart)
        | Operation::Extract(_)
        | Operation::ReplaceMatches(_) => Sort::Bytes,
        Operation::Column(_, Reading::Bool)
        | Operation::Text(StartsWith | EndsWith | Contains)
        | Operation::Condition(_)
        | Operation::Compare(_)
        | Operation::IsMissing
        | Operation::IsNan
        | Operation::Not
        | Operation::And
        | Operation::Or
        | Operation::Matches(_)
        | Operation::Member(_) => Sort::Bool,
        _ => Sort::Number,
    }
}
