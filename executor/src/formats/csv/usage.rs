//! What a run does with each column of its source. It decides which columns are indexed, and which
//! guesses may change while the run goes on.

use tamis_core::{
    Result,
    schema::{Field, Schema},
    types::FloatOrder,
};
use tamis_parser::field::Usage;
use tamis_units::exact::{FloatWidth, represented};
use tamis_vm::{
    condition::{Node, Predicate},
    literal::Literal,
    program::Program,
};

use crate::exec::{binding::Binding, sink::Reads};

/// What depends on one column.
#[derive(Clone, Copy, Debug, Default)]
pub struct ColumnUse {
    pub usage: Usage,
    /// The condition tests it.
    pub is_tested: bool,
    /// The output holds its text.
    pub is_copied: bool,
    /// A sink or a change was made for its type.
    pub has_fixed_type: bool,
}

/// The columns that a run uses, and its condition.
pub struct Query<'a> {
    binding: &'a Binding,
    float_order: FloatOrder,
    pub columns: Vec<ColumnUse>,
    /// Whether the result holds the token for a missing value, or text that could be one.
    pub writes_tokens: bool,
}

impl<'a> Query<'a> {
    pub fn new<'s>(
        binding: &'a Binding,
        float_order: FloatOrder,
        sinks: impl Iterator<Item = Reads<'s>>,
    ) -> Self {
        let mut columns = vec![ColumnUse::default(); binding.scope.source.fields().len()];
        let mut writes_tokens = false;
        for column in binding.tested_columns() {
            columns[column].usage = Usage::Values;
            columns[column].is_tested = true;
        }
        for reads in sinks {
            writes_tokens |= reads.text;
            for &column in reads.columns {
                // The columns from which an added one is computed are marked below.
                let Some(own) = columns.get_mut(binding.scope.origin(column)) else {
                    continue;
                };
                own.usage = own.usage.max(if reads.text {
                    Usage::Text
                } else {
                    Usage::Values
                });
                own.is_copied |= reads.text;
                own.has_fixed_type |= reads.values;
            }
        }
        let computed_from = binding
            .scope
            .source_columns(binding.computed.keys().copied());
        for &column in binding.changes.keys().chain(&computed_from) {
            columns[column].usage = columns[column].usage.max(Usage::Values);
            columns[column].has_fixed_type = true;
        }
        Self {
            binding,
            float_order,
            columns,
            writes_tokens,
        }
    }

    /// Whether the condition keeps the same short integers when their column is read as floats. It
    /// may not if a literal rounds to a whole number, as `2.00000000000000000001` does, or if `-0`
    /// is to differ from `0`. The type of an expression may change too.
    pub fn treats_integers_as_floats(&self) -> bool {
        let keeps_its_side = |literal: &Literal| {
            let Literal::Number(number, _) = literal else {
                return true;
            };
            match number
                .real_text()
                .and_then(|text| FloatWidth::Double.parse(text))
            {
                Some(float) => float.fract() != 0.0 || number.exact() == Some(represented(float)),
                None => true,
            }
        };
        let mut holds = self.float_order == FloatOrder::Numeric;
        self.binding.condition.visit_predicates(&mut |test| {
            let test = if let Node::Not(inner) = test.node() {
                inner
            } else {
                test
            };
            holds &= match test.node() {
                Node::Test(_, Predicate::Compare(_, literal)) => keeps_its_side(&literal.0),
                Node::Test(_, Predicate::Between(ends)) => {
                    ends.iter().all(|end| keeps_its_side(&end.0))
                }
                Node::Test(_, Predicate::In(members)) => members.0.iter().all(keeps_its_side),
                Node::Computed(..) => false,
                _ => true,
            };
        });
        holds
    }

    /// The condition, compiled for the source's columns as they are now. Those with a fixed type
    /// must still have it.
    pub fn compile<'f>(&self, fields: impl Iterator<Item = &'f Field>) -> Result<Program> {
        let bound = self.binding.scope.source.fields().iter().zip(&self.columns);
        let fields = fields
            .zip(bound)
            .map(|(now, (bound, uses))| if uses.has_fixed_type { bound } else { now }.clone());
        let mut scope = self.binding.scope.clone();
        scope.source = Schema::new(fields.collect())?;
        Program::compile_in(&self.binding.condition, &scope)
    }
}
