//! Walks the expressions of one test or one added column, and makes a formula of them.
//!
//! A condition inside an expression is only noted here. The binder binds it like any other, so that
//! its plain tests keep their own rules and kernels, and the formula reads its result.

use std::{collections::HashMap, sync::Arc};

use tamis_core::{
    budget::Budget,
    error::{Cause, Report},
    schema::{Field, Schema},
    types::{Family, type_info},
};

use super::{
    expression_error::ExpressionError,
    scope::{Scope, TableKeys},
    typed::{Builder, Class, Result, Typed, of_field},
};
use crate::{
    comparable::takes_floats_as_written,
    condition::{Condition, Expr, ExprNode, Operator, Predicate, Question, Spanned, TableColumns},
    formula::{Graph, Id, KeySet, MAX_DIGITS, Operation, Scalar, Sort},
    kernel::Pattern,
    literal::Literal,
};

/// A list of up to this many members is compared one by one, which lanes and statistics can do.
const MAX_COMPARED_MEMBERS: usize = 8;

/// Binds the expressions of one formula.
pub(super) struct ExpressionBinder<'a> {
    pub builder: Builder<'a>,
    /// The conditions that the formula reads, each with the names that it sees.
    pub conditions: Vec<(Condition, &'a Schema)>,
    /// The defined columns that have been bound, by position.
    defined: HashMap<usize, Typed>,
}

impl<'a> ExpressionBinder<'a> {
    pub fn new(scope: &'a Scope) -> Self {
        Self {
            builder: Builder {
                scope,
                graph: Graph::default(),
            },
            conditions: Vec::new(),
            defined: HashMap::new(),
        }
    }

    /// Checks an expression that sees these `names`, and adds it to the graph.
    pub fn bind(&mut self, expr: &Expr, names: &'a Schema) -> Result<Typed> {
        if let ExprNode::Aggregate(function, _) = expr.node() {
            return Err(ExpressionError::Aggregate(function.name())
                .report()
                .at(expr.span()));
        }
        let mut operands = Vec::new();
        for operand in expr.operands() {
            operands.push(self.bind(operand, names)?);
        }
        let bound = match expr.node() {
            ExprNode::Column(name) => self.bind_column(name, expr, names),
            _ => self.bind_node(expr, operands, names),
        };
        bound.map_err(|report| report.at(expr.span()))
    }

    // Inlining this would add its many locals to each frame of the recursion.
    #[inline(never)]
    fn bind_node(
        &mut self,
        expr: &Expr,
        mut operands: Vec<Typed>,
        names: &'a Schema,
    ) -> Result<Typed> {
        let builder = &mut self.builder;
        let bound = match expr.node() {
            ExprNode::Column(_) | ExprNode::Aggregate(..) => unreachable!("the caller takes these"),
            ExprNode::Literal(literal) => builder.literal(literal, expr)?,
            ExprNode::Negate(_) => {
                let operand = operands.remove(0);
                operand.expect(Family::Number, "`-`")?;
                let zero = builder.graph.whole(0);
                let id = builder
                    .graph
                    .apply(Operation::Subtract, &[zero, operand.id]);
                Typed {
                    unit: operand.unit,
                    ..Typed::new(id, Family::Number, operand.class, expr)
                }
            }
            ExprNode::Binary(operator, _) => {
                let left = operands.remove(0);
                builder.arithmetic(*operator, left, operands.remove(0), expr)?
            }
            ExprNode::Call(function, _) => builder.call(function, operands, expr)?,
            ExprNode::Condition(condition) => {
                let result = Operation::Condition(self.conditions.len());
                self.conditions.push((condition.clone(), names));
                Typed::new(
                    builder.graph.apply(result, &[]),
                    Family::Bool,
                    Class::Integer,
                    expr,
                )
            }
        };
        if builder.graph.digits(bound.id) > MAX_DIGITS {
            return Err(ExpressionError::TooManyDigits.report());
        }
        Ok(bound)
    }

    fn bind_column(&mut self, name: &str, expr: &Expr, names: &Schema) -> Result<Typed> {
        let scope = self.builder.scope;
        let column = scope.resolve(names, name)?;
        let Some(definition) = scope.definition(column) else {
            return Ok(self.builder.column(column, expr));
        };
        if !self.defined.contains_key(&column) {
            let mut value = self.bind(&definition.expr, &definition.names)?;
            value.id = self.builder.stored(&value, true);
            self.defined.insert(column, value);
        }
        Ok(Typed {
            expr: expr.clone(),
            ..self.defined[&column].clone()
        })
    }

    /// Adds a test to the graph, and returns its result.
    pub fn test(
        &mut self,
        question: &Question,
        operands: &[Expr],
        names: &'a Schema,
    ) -> Result<Id> {
        let mut values = Vec::new();
        for operand in operands {
            values.push(self.bind(operand, names)?);
        }
        self.builder.answer(question, values)
    }
}

impl Builder<'_> {
    #[inline(never)]
    fn answer(&mut self, question: &Question, mut values: Vec<Typed>) -> Result<Id> {
        match question {
            Question::Compare(operator) => {
                self.compare_as_written(*operator, &values[0], &values[1])
            }
            Question::Between => {
                let is_above = self.compare_as_written(Operator::Ge, &values[0], &values[1])?;
                let is_below = self.compare_as_written(Operator::Le, &values[0], &values[2])?;
                Ok(self.graph.apply(Operation::And, &[is_above, is_below]))
            }
            Question::Is(truth) => {
                values[0].expect(Family::Bool, "`is true`, `is false` or `is unknown`")?;
                let id = values[0].id;
                let is_unknown = self.graph.apply(Operation::IsMissing, &[id]);
                let is_known = self.graph.apply(Operation::Not, &[is_unknown]);
                let holds = match truth {
                    None => return Ok(is_unknown),
                    Some(true) => id,
                    Some(false) => self.graph.apply(Operation::Not, &[id]),
                };
                Ok(self.graph.apply(Operation::And, &[is_known, holds]))
            }
            Question::Predicate(predicate) => self.satisfies(values.remove(0), predicate),
            Question::InTable(Spanned(table, span)) => self
                .in_table(&values, table)
                .map_err(|report| report.at(span)),
        }
    }

    fn satisfies(&mut self, value: Typed, predicate: &Predicate) -> Result<Id> {
        let operation = match predicate {
            Predicate::IsMissing => Operation::IsMissing,
            Predicate::IsTrue if value.family == Family::Bool => return Ok(value.id),
            Predicate::IsTrue => {
                let report =
                    value.mistyped("only a Bool can stand alone".into(), Some(Family::Bool));
                return Err(report.hint("compare it with something"));
            }
            Predicate::IsNan => {
                value.expect(Family::Number, "`is nan`")?;
                Operation::IsNan
            }
            Predicate::Pattern(kind, Spanned(text, span)) => {
                value.expect(Family::String, "a pattern")?;
                let pattern = Pattern::new(*kind, text, &self.scope.regexes)
                    .map_err(|report| report.at(span))?;
                Operation::Matches(Arc::new(pattern))
            }
            Predicate::In(Spanned(members, span)) => {
                return self
                    .in_list(&value, members)
                    .map_err(|report| report.at(span));
            }
            _ => return Err(value.mistyped("intersects needs a geometry column".into(), None)),
        };
        Ok(self.graph.apply(operation, &[value.id]))
    }

    fn in_list(&mut self, value: &Typed, members: &[Literal]) -> Result<Id> {
        // Members of different types may need the value in different forms, each with its own keys.
        let mut groups: Vec<(Id, Vec<Scalar<'static>>)> = Vec::new();
        for literal in members {
            let expr = Expr::new(ExprNode::Literal(literal.clone()));
            let mut member = self.literal(literal, &expr)?;
            if member.is_null() {
                return Err(member.error(ExpressionError::UntypedNull));
            }
            self.round_like_column(value, &mut member);
            let mut sides = [value.clone(), member];
            self.unify(&mut sides)?;
            let [form, member] = sides.map(|side| self.as_key(side.id));
            let key = self.graph.value(member).cloned().unwrap_or(Scalar::Missing);
            match groups.iter_mut().find(|(own, _)| *own == form) {
                Some((_, keys)) => keys.push(key),
                None => groups.push((form, vec![key])),
            }
        }
        // An empty list is false, except that it is unknown for a missing value.
        let is_missing = self.graph.apply(Operation::IsMissing, &[value.id]);
        let unknown = self.graph.constant(Scalar::Missing, Sort::Bool);
        let mut result = self.graph.apply(Operation::And, &[is_missing, unknown]);
        for (form, keys) in groups {
            let mut tests = Vec::new();
            if keys.len() <= MAX_COMPARED_MEMBERS {
                for key in keys {
                    let key = self.graph.constant(key, self.graph.sort(form));
                    tests.push(
                        self.graph
                            .apply(Operation::Compare(Operator::Eq), &[form, key]),
                    );
                }
            } else {
                let set = key_set(keys).map_err(Report::of)?;
                tests.push(self.graph.apply(Operation::Member(Arc::new(set)), &[form]));
            }
            for test in tests {
                result = self.graph.apply(Operation::Or, &[result, test]);
            }
        }
        Ok(result)
    }

    fn in_table(&mut self, values: &[Typed], name: &TableColumns) -> Result<Id> {
        let mut tables = self.scope.tables.iter();
        let Some(table) = tables.find(|table| table.name == *name) else {
            return Err(ExpressionError::UnknownTable(name.table.clone()).report());
        };
        let operands = self.key_in(values, table)?;
        Ok(self
            .graph
            .apply(Operation::Member(table.keys.clone()), &operands))
    }

    /// Some values, in the form that the keys of a table have.
    pub fn key_in(&mut self, values: &[Typed], table: &TableKeys) -> Result<Vec<Id>> {
        let name = &table.name;
        if values.len() != table.fields.len() {
            let cause = ExpressionError::KeyLength {
                values: values.len(),
                columns: table.fields.len(),
            };
            return Err(cause.report());
        }
        let mut operands = Vec::new();
        for (value, field) in values.iter().zip(&table.fields) {
            // A column without values has no type that could disagree.
            if table.keys.is_empty() {
                operands.push(self.as_key(value.id));
                continue;
            }
            let label = format!("{}.{}", name.table, field.name());
            let mut model = of_field(value.id, field, &Expr::new(ExprNode::Column(label.into())));
            model.column = None;
            let key = self.convert_like(value, &model)?;
            let key = self.as_key(key.id);
            operands.push(self.like_keys_of(field, value, key));
        }
        Ok(operands)
    }

    /// The keys of a table are written values. If a column and the table's `field` are compared by
    /// the exact value of a float, this gives the column's `key` the form that makes that so.
    fn like_keys_of(&mut self, field: &Field, value: &Typed, key: Id) -> Id {
        let Some(column) = &value.column else {
            return key;
        };
        let types = [column.data_type(), field.data_type()];
        if column.unit() != field.unit() || takes_floats_as_written(types) {
            return key;
        }
        match types.map(|data_type| type_info(data_type).float) {
            [Some(width), _] => self.graph.apply(Operation::Represented(width), &[key]),
            [_, Some(width)] => self.graph.apply(Operation::Written(width), &[key]),
            [None, None] => key,
        }
    }
}

/// The keys of a list. Like the rest of a program, they are limited by the size of the condition.
fn key_set(keys: Vec<Scalar<'static>>) -> tamis_core::Result<KeySet> {
    let mut set = KeySet::new(&Budget::unlimited())?;
    for key in keys {
        set.add(&[key])?;
    }
    Ok(set)
}
