//! Finds the columns whose values a plan needs, and the types that its steps suggest for them.
//!
//! Nothing shows the type of a column that has no value. It would be text, and `age > 18` would
//! then be an error for a file in which every age is missing. So its source gives such a column the
//! first type that the plan suggests.

use tamis_core::{
    schema::{Field, Schema, renamed},
    types::{DataType, Resolution},
    value::with_cell,
};
use tamis_vm::{
    condition::{AggregateFunction, Condition, Expr, ExprNode, Node, Parameter, Predicate},
    literal::Literal,
};

use crate::{
    exec::pass::Pass,
    plan::{Plan, Step},
};

/// One use of a column's values by a step.
pub struct NeededColumn<'a> {
    /// The name of the column.
    pub name: &'a str,
    /// The column with a type that the step would accept, if the step suggests one.
    pub suggestion: Option<Field>,
}

/// Each use that the steps of `plan` make of the values of a column of `schema`, in order.
pub fn needed_columns<'a>(plan: &Plan, schema: &'a Schema) -> Vec<NeededColumn<'a>> {
    let mut collector = Collector {
        schema,
        needed: Vec::new(),
    };
    for condition in plan.gate.conditions() {
        condition.visit_predicates(&mut |test: &Condition| collector.add_test(test));
    }
    for step in &plan.steps {
        match step {
            Step::Fill(name, literal) => collector.add(name, Some(field_for(literal))),
            Step::Convert(name, _) => collector.add(name, None),
            Step::Add(_, expr) => collector.add_operands(expr),
            Step::Filter(condition) => {
                condition.visit_predicates(&mut |test: &Condition| collector.add_test(test));
            }
            _ => {}
        }
    }
    collector.needed
}

/// The types that the keys of joins and the sums of later stages suggest, each as a field of `schema`.
/// They count only where [`needed_columns`] suggests none.
pub fn later_suggestions<'a>(pass: &Pass, schema: &'a Schema) -> Vec<NeededColumn<'a>> {
    let mut collector = Collector {
        schema,
        needed: Vec::new(),
    };
    for table in &pass.joined {
        for ((own, _), other) in table.join.key.iter().zip(&table.keys.fields) {
            collector.add(own, Some(other.clone()));
        }
    }
    for (name, demand) in &pass.demands.columns {
        if demand.is_summed {
            collector.add(name, Some(Field::new("", DataType::Float64)));
        }
    }
    collector.needed
}

struct Collector<'a> {
    schema: &'a Schema,
    needed: Vec<NeededColumn<'a>>,
}

impl<'a> Collector<'a> {
    fn add_test(&mut self, mut test: &Condition) {
        if let Node::Not(inner) = test.node() {
            test = inner;
        }
        if let Some(present) = test.on_present_row() {
            self.add_test(&present);
        }
        if let Node::Computed(_, operands) = test.node() {
            for operand in operands {
                self.add_operands(operand);
            }
        }
        let Node::Test(name, predicate) = test.node() else {
            return;
        };
        let name = &name.0;
        match predicate {
            Predicate::IsMissing => {}
            Predicate::Compare(_, literal) => self.add(name, Some(field_for(&literal.0))),
            Predicate::Between(ends) => self.add(name, Some(field_for(&ends[0].0))),
            Predicate::In(members) => self.add(name, members.0.first().map(field_for)),
            Predicate::IsTrue => self.add(name, Some(Field::new("", DataType::Bool))),
            Predicate::IsNan => self.add(name, Some(Field::new("", DataType::Float64))),
            Predicate::CompareColumn(_, other) => {
                self.add(name, self.typed_field(&other.0));
                self.add(&other.0, self.typed_field(name));
            }
            _ => self.add(name, None),
        }
    }

    /// Notes the columns that an expression computes with.
    fn add_operands(&mut self, expr: &Expr) {
        if let ExprNode::Condition(condition) = expr.node() {
            return condition.visit_predicates(&mut |test: &Condition| self.add_test(test));
        }
        for (position, operand) in expr.operands().iter().enumerate() {
            let ExprNode::Column(name) = operand.node() else {
                self.add_operands(operand);
                continue;
            };
            let parameter = match expr.node() {
                ExprNode::Call(function, _) => function.parameter(position),
                ExprNode::Aggregate(AggregateFunction::CountIf, _) => Parameter::Bool,
                _ => Parameter::Number,
            };
            let data_type = match parameter {
                Parameter::Number => Some(DataType::Float64),
                Parameter::Bool => Some(DataType::Bool),
                Parameter::Time => Some(DataType::LocalDateTime(Resolution::Nanos)),
                // Text is used as it was written, so two readings do no harm.
                Parameter::Text => continue,
                // As in `coalesce(x, 0)`.
                Parameter::Any if expr.operands()[1..].iter().any(is_number) && chooses(expr) => {
                    Some(DataType::Float64)
                }
                Parameter::Any => None,
            };
            self.add(name, data_type.map(|data_type| Field::new("", data_type)));
        }
    }

    /// Notes a use of the column `name`, which suggests the type and the unit of `model`. An
    /// unknown name is left for the binder to report.
    fn add(&mut self, name: &str, model: Option<Field>) {
        let Some(field) = self.field(name) else {
            return;
        };
        let name = field.name();
        self.needed.push(NeededColumn {
            name,
            suggestion: model.map(|model| renamed(&model, name).with_nullable(true)),
        });
    }

    fn field(&self, name: &str) -> Option<&'a Field> {
        let column = self.schema.lookup(name)?;
        Some(&self.schema.fields()[column])
    }

    /// The column `name`, unless it is text.
    fn typed_field(&self, name: &str) -> Option<Field> {
        let field = self.field(name)?;
        (field.data_type() != DataType::String).then(|| field.clone())
    }
}

fn is_number(expr: &Expr) -> bool {
    matches!(expr.node(), ExprNode::Literal(Literal::Number(_, None)))
}

/// Whether an expression gives one of its arguments, which so are all of one kind.
fn chooses(expr: &Expr) -> bool {
    let names = ["coalesce", "if", "least", "greatest", "nullif"];
    matches!(expr.node(), ExprNode::Call(function, _) if names.contains(&function.name))
}

/// A field without a name that can be compared with `literal`.
fn field_for(literal: &Literal) -> Field {
    match literal {
        Literal::Number(_, unit) => Field::new("", DataType::Float64).with_unit(unit.clone()),
        Literal::Other(value) => Field::new("", with_cell(value, |_, data_type| data_type)),
    }
}
