//! What a plan asks of inferred columns. A column without any value takes the type that its tests
//! suggest.

use tamis_core::{
    schema::{Field, Schema},
    types::DataType,
    value::with_cell,
};
use tamis_vm::{
    condition::{Condition, Node, Predicate},
    literal::Literal,
};

use crate::plan::{Plan, Step};

/// The columns whose values the steps of a plan need, each with a type that the step would accept,
/// if it names one.
pub fn needs<'a>(plan: &'a Plan, schema: &'a Schema) -> Vec<(&'a str, Option<Field>)> {
    let mut needs = Vec::new();
    let of_literal = |literal: &Literal| match literal {
        Literal::Number(_, unit) => Field::new("", DataType::Float64).with_unit(unit.clone()),
        Literal::Other(value) => Field::new("", with_cell(value, |_, data_type| data_type)),
    };
    let mut add = |name: &str, like: Option<Field>| {
        let field = schema
            .position(name)
            .map(|column| schema.fields()[column].name());
        needs.extend(field.map(|name| {
            (
                name,
                like.map(|like| tamis_core::schema::renamed(&like, name).with_nullable(true)),
            )
        }));
    };
    for step in &plan.steps {
        match step {
            Step::Fill(name, literal) => add(name, Some(of_literal(literal))),
            Step::Convert(name, _) => add(name, None),
            Step::Filter(condition) => condition.visit_tests(&mut |test: &Condition| {
                let test = if let Node::Not(inner) = test.node() {
                    inner
                } else {
                    test
                };
                let Node::Test(name, predicate) = test.node() else {
                    return;
                };
                let other = |name: &str| {
                    schema
                        .position(name)
                        .map(|column| schema.fields()[column].clone())
                        .filter(|field| field.data_type() != DataType::String)
                };
                match predicate {
                    Predicate::IsMissing => {}
                    Predicate::Compare(_, literal) => add(&name.0, Some(of_literal(&literal.0))),
                    Predicate::Between(ends) => add(&name.0, Some(of_literal(&ends[0].0))),
                    Predicate::In(members) => add(&name.0, members.0.first().map(of_literal)),
                    Predicate::IsTrue => add(&name.0, Some(Field::new("", DataType::Bool))),
                    Predicate::IsNan => add(&name.0, Some(Field::new("", DataType::Float64))),
                    Predicate::CompareColumn(_, right) => [(name, right), (right, name)]
                        .into_iter()
                        .for_each(|(own, like)| add(&own.0, other(&like.0))),
                    _ => add(&name.0, None),
                }
            }),
            _ => {}
        }
    }
    needs
}
