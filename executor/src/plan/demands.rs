//! What a plan asks of the columns of its source, as far as that tells how to read their text.
//!
//! A source that infers types reads `$9.50` as a number if the plan sorts by it, and `NA` as text if
//! the plan compares with `'NA'`. **The names are those that the source's columns have**, so they
//! are traced back through renamed columns and through stages. They are spelled as the plan spells
//! them, and some may name no column at all.

use std::collections::BTreeMap;

use tamis_core::value::Value;
use tamis_parser::sniff::TokenSet;
use tamis_vm::{
    condition::{
        AggregateFunction, Aggregation, Condition, Expr, ExprNode, Node, Operator, Predicate,
        Question,
    },
    literal::Literal,
};

use super::{Plan, Stage, Step};

/// What a plan asks of one column.
#[derive(Clone, Copy, Debug, Default)]
pub struct Demand {
    /// It sorts the values, compares their order, or adds them up.
    pub is_ordered: bool,
    /// It asks whether a value is missing.
    pub asks_missing: bool,
    /// The usual missing tokens for which it looks in the column, as texts.
    pub tokens: TokenSet,
}

/// What a plan asks of all columns.
#[derive(Clone, Debug, Default)]
pub struct Demands {
    /// What it asks of each column that it names.
    pub columns: BTreeMap<String, Demand>,
    /// It asks of every column whether a value is missing.
    pub asks_all_missing: bool,
}

impl Plan {
    /// What it asks of its source's columns.
    pub fn demands(&self) -> Demands {
        let mut demands = Demands::default();
        for (position, step) in self.steps.iter().enumerate().rev() {
            demands.add_step(step, &self.steps[..position]);
            if let Step::Filter(condition) = step {
                demands.add_later_names(condition, &self.steps[position..]);
            }
        }
        for condition in self.gate.conditions() {
            demands.add_condition(condition);
        }
        demands
    }
}

impl Demands {
    /// Takes in what a condition asks of a column by a name that a `later` step gives it.
    fn add_later_names(&mut self, condition: &Condition, later: &[Step]) {
        let mut copies = Vec::new();
        for step in later
            .iter()
            .take_while(|step| !matches!(step, Step::Stage(_)))
        {
            match step {
                Step::Add(new, expr) => {
                    if let ExprNode::Column(old) = expr.node() {
                        copies.push((&**old, new));
                    }
                }
                Step::Rename(pairs) => copies.extend(pairs.iter().map(|(old, new)| (&**old, new))),
                _ => {}
            }
        }
        if copies.is_empty() {
            return;
        }
        let mut own = Self::default();
        own.add_condition(condition);
        for (old, new) in &copies {
            // A name that is copied too exists already.
            if copies.iter().all(|(other, _)| other != new)
                && let Some(demand) = own.columns.get(*new)
            {
                self.merge(old, *demand);
            }
        }
    }

    /// Turns the demands on the rows that come out of a step into those on the rows that go in.
    fn add_step(&mut self, step: &Step, earlier: &[Step]) {
        match step {
            Step::Filter(condition) => self.add_condition(condition),
            Step::Fill(name, _) => self.of(name).asks_missing = true,
            Step::DropMissing => match selected_names(earlier) {
                Some(names) => {
                    for name in names {
                        self.of(name).asks_missing = true;
                    }
                }
                None => self.asks_all_missing = true,
            },
            Step::Add(name, expr) => self.trace_back([(name.as_str(), expr)]),
            Step::Rename(pairs) => self.rename_back(pairs),
            Step::Stage(Stage::Sort(keys)) => {
                for key in keys {
                    self.add_ordered(&key.expr);
                    self.add_expression(&key.expr);
                }
            }
            Step::Stage(Stage::Aggregate(aggregation)) => self.add_aggregation(aggregation),
            _ => {}
        }
    }

    fn of(&mut self, name: &str) -> &mut Demand {
        self.columns.entry(name.into()).or_default()
    }

    fn merge(&mut self, name: &str, demand: Demand) {
        let own = self.of(name);
        own.is_ordered |= demand.is_ordered;
        own.asks_missing |= demand.asks_missing;
        own.tokens |= demand.tokens;
    }

    fn rename_back(&mut self, pairs: &[(String, String)]) {
        let moved: Vec<_> = pairs
            .iter()
            .map(|(old, new)| (old, self.columns.remove(new)))
            .collect();
        for (old, demand) in moved {
            self.merge(old, demand.unwrap_or_default());
        }
    }

    /// Takes in some columns that are computed, each with its name and its expression.
    fn trace_back<'a>(&mut self, computed: impl IntoIterator<Item = (&'a str, &'a Expr)>) {
        for (name, expr) in computed {
            if let Some(demand) = self.columns.remove(name)
                && let ExprNode::Column(origin) = expr.node()
            {
                self.merge(origin, demand);
            }
            self.add_expression(expr);
        }
    }

    fn add_aggregation(&mut self, aggregation: &Aggregation) {
        self.asks_all_missing = false;
        for aggregate in &aggregation.aggregates {
            self.columns.remove(&aggregate.name);
        }
        let keys = aggregation.keys.iter();
        self.trace_back(keys.filter_map(|key| Some((key.name.as_deref()?, &key.value))));
        for aggregate in &aggregation.aggregates {
            self.add_expression(&Expr::new(ExprNode::Aggregate(
                aggregate.function,
                aggregate.arguments.clone(),
            )));
        }
    }

    fn add_ordered(&mut self, expr: &Expr) {
        if let ExprNode::Column(name) = expr.node() {
            self.of(name).is_ordered = true;
        }
    }

    fn add_expression(&mut self, expr: &Expr) {
        use AggregateFunction::{Count, CountDistinct, CountIf, First, Last};
        match expr.node() {
            ExprNode::Condition(condition) => self.add_condition(condition),
            ExprNode::Aggregate(Count | CountIf | CountDistinct | First | Last, _) => {}
            ExprNode::Aggregate(_, arguments) => {
                for argument in arguments {
                    self.add_ordered(argument);
                }
            }
            ExprNode::Call(function, arguments) if function.name == "coalesce" => {
                for argument in arguments {
                    if let ExprNode::Column(name) = argument.node() {
                        self.of(name).asks_missing = true;
                    }
                }
            }
            _ => {}
        }
        for operand in expr.operands() {
            self.add_expression(operand);
        }
    }

    fn add_condition(&mut self, condition: &Condition) {
        if let Some(present) = condition.on_present_row() {
            return self.add_condition(&present);
        }
        match condition.node() {
            Node::Test(name, predicate) => self.add_predicate(&name.0, predicate),
            Node::Computed(question, operands) => {
                let is_ordering = match question {
                    Question::Compare(operator) => compares_order(*operator),
                    other => matches!(other, Question::Between),
                };
                for operand in operands {
                    self.add_expression(operand);
                    if is_ordering {
                        self.add_ordered(operand);
                    }
                }
            }
            Node::Not(inner) => self.add_condition(inner),
            Node::Chain(_, terms) => {
                for term in terms {
                    self.add_condition(term);
                }
            }
            Node::Refused(_) => {}
        }
    }

    fn add_predicate(&mut self, name: &str, predicate: &Predicate) {
        let demand = self.of(name);
        match predicate {
            Predicate::IsMissing => demand.asks_missing = true,
            Predicate::Between(_) => demand.is_ordered = true,
            Predicate::Compare(operator, _) if compares_order(*operator) => {
                demand.is_ordered = true;
            }
            Predicate::CompareColumn(operator, other) if compares_order(*operator) => {
                demand.is_ordered = true;
                self.of(&other.0).is_ordered = true;
            }
            Predicate::Compare(_, literal) => demand.tokens |= token_of(&literal.0),
            Predicate::In(members) => {
                for member in &members.0 {
                    demand.tokens |= token_of(member);
                }
            }
            Predicate::Pattern(_, pattern) => demand.tokens |= TokenSet::of(pattern.0.as_bytes()),
            _ => {}
        }
    }
}

fn compares_order(operator: Operator) -> bool {
    !matches!(operator, Operator::Eq | Operator::Ne)
}

fn token_of(literal: &Literal) -> TokenSet {
    match literal {
        Literal::Other(Value::String(text)) => TokenSet::of(text.as_bytes()),
        _ => TokenSet::default(),
    }
}

/// The columns that some steps leave selected, if they list them all by name.
fn selected_names(steps: &[Step]) -> Option<&[String]> {
    let mut since_stage = steps
        .iter()
        .rev()
        .take_while(|step| !matches!(step, Step::Stage(_)));
    let names = since_stage.find_map(|step| match step {
        Step::Select(names) => Some(names),
        _ => None,
    })?;
    let has_pattern = names.iter().any(|name| name.contains('*'));
    (!has_pattern).then_some(names)
}
