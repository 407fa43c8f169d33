//! What a run does with each column of its source. It decides which columns are indexed, and which
//! guesses may change while the run goes on.

use tamis_core::{
    Result,
    schema::{Field, Schema},
    types::{DataType, FloatOrder},
};
use tamis_parser::field::Usage;
use tamis_units::exact::{FloatWidth, represented};
use tamis_vm::{
    condition::{Condition, Mention, Node, Predicate},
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
    /// The condition does more than compare it with ordinary numbers.
    pub is_tested_closely: bool,
}

impl ColumnUse {
    /// Whether the run does more than check the column's text and copy it.
    pub fn needs_values(self) -> bool {
        self.is_tested || self.has_fixed_type
    }

    /// Whether the run would be wrong about a number that is too small for the column's type.
    pub fn needs_exact_floats(self, data_type: DataType) -> bool {
        let is_narrow = data_type != DataType::Float64;
        self.has_fixed_type || self.is_tested_closely || (self.is_tested && is_narrow)
    }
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
        let mut columns = vec![ColumnUse::default(); binding.source.schema.fields().len()];
        let mut writes_tokens = false;
        for column in binding.tested_columns() {
            columns[column].usage = Usage::Values;
            columns[column].is_tested = true;
        }
        for column in closely_tested_columns(binding) {
            columns[column].is_tested_closely = true;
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
        for &column in binding
            .changes
            .keys()
            .chain(&computed_from)
            .chain(binding.derived_from())
        {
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
            holds &= match without_not(test).node() {
                Node::Test(_, predicate) => has_only(predicate, keeps_its_side),
                node => !matches!(node, Node::Computed(..)),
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
        let derived = self.binding.scope.source.fields()[self.columns.len()..].iter();
        scope.source = Schema::new(fields.chain(derived.cloned()).collect())?;
        Program::compile_in(&self.binding.condition, &scope)
    }
}

fn without_not(test: &Condition) -> &Condition {
    match test.node() {
        Node::Not(inner) => inner,
        _ => test,
    }
}

/// Whether each literal of a predicate passes a test.
fn has_only(predicate: &Predicate, passes: impl Fn(&Literal) -> bool) -> bool {
    match predicate {
        Predicate::Compare(_, literal) => passes(&literal.0),
        Predicate::Between(ends) => ends.iter().all(|end| passes(&end.0)),
        Predicate::In(members) => members.0.iter().all(passes),
        _ => true,
    }
}

/// The columns that the condition computes with, or compares with a column or a tiny number.
fn closely_tested_columns(binding: &Binding) -> Vec<usize> {
    let is_ordinary = |literal: &Literal| {
        let Literal::Number(number, _) = literal else {
            return true;
        };
        let nearest = number
            .real_text()
            .and_then(|text| FloatWidth::Double.parse(text));
        match nearest {
            Some(zero @ 0.0) => number.exact() == Some(represented(zero)),
            Some(float) => !float.is_subnormal(),
            None => true,
        }
    };
    let mut columns = Vec::new();
    binding.condition.visit_predicates(&mut |test| {
        let is_plain = match without_not(test).node() {
            Node::Test(_, Predicate::CompareColumn(..)) => false,
            Node::Test(_, predicate) => has_only(predicate, is_ordinary),
            _ => false,
        };
        if !is_plain {
            test.visit_names(&mut |mention| {
                if let Mention::Column(name, _) = mention {
                    columns.extend(binding.schema.lookup(name));
                }
            });
        }
    });
    binding.scope.source_columns(columns)
}
