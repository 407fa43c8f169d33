//! What a plan asks of the columns of its source, as far as that tells how to read their text.
//!
//! A source that infers types reads `$9.50` as a number if the plan sorts by it, and `NA` as text if
//! the plan compares with `'NA'`. **The names are those that the source's columns have**, so they
//! are traced back through renamed columns and through stages. They are spelled as the plan spells
//! them, and some may name no column at all.

use std::collections::{BTreeMap, BTreeSet};

use tamis_core::value::Value;
use tamis_parser::sniff::TokenSet;
use tamis_vm::{
    condition::{
        AggregateFunction, Aggregation, Condition, Expr, ExprNode, Node, Operator, Parameter,
        Predicate, Question,
    },
    literal::Literal,
};

use super::{Plan, Stage, Step};

/// What a plan asks of one column.
#[derive(Clone, Copy, Debug, Default)]
pub struct Demand {
    /// It sorts rows by the values alone.
    pub is_sort_key: bool,
    /// It compares their order in any other way, or adds them up.
    pub is_compared: bool,
    /// It orders them, even if only among literal texts as in `coalesce(size, 'low')`, where they stay text.
    pub is_ordered_as_text: bool,
    /// It computes with the values as numbers or times, or compares them with one.
    pub is_computed: bool,
    /// It adds the values up, so they are numbers if there are any.
    pub is_summed: bool,
    /// It compares the values, or an aggregate of them, with a number that has a unit.
    pub is_quantity: bool,
    /// It reads times from the text, in a format of its own.
    pub is_parsed: bool,
    /// It tells rows apart by the values.
    pub is_key: bool,
    /// It asks whether a value is missing.
    pub asks_missing: bool,
    /// The usual missing tokens for which it looks in the column, as texts.
    pub tokens: TokenSet,
}

impl Demand {
    /// Whether the order of the values matters.
    pub fn is_ordered(self) -> bool {
        self.is_sort_key || self.is_compared
    }

    /// Whether the column is to be read as the numbers or times that its text stands for, if it does.
    pub fn wants_values(self) -> bool {
        self.is_ordered() || self.is_computed
    }
}

/// What a plan asks of all columns.
#[derive(Clone, Debug, Default)]
pub struct Demands {
    /// What it asks of each column that it names.
    pub columns: BTreeMap<String, Demand>,
    /// It asks of every column whether a value is missing.
    pub asks_all_missing: bool,
    /// It tells rows apart by every column.
    pub are_all_keys: bool,
    /// The columns whose values meet in each test and each expression, also through aggregates and added
    /// columns.
    pub meetings: Vec<Vec<String>>,
}

impl Plan {
    /// What it asks of its source's columns.
    pub fn demands(&self) -> Demands {
        let mut demands = Demands::default();
        for name in &self.later_order.columns {
            demands.of(name).is_sort_key = true;
        }
        let mut steps = self.steps.iter().enumerate().rev();
        if self.later_order.ends_in_partitions
            && let Some((_, Step::Stage(Stage::Sort(keys)))) = steps.next()
        {
            demands.add_key(keys.iter().flat_map(|key| carried_columns(&key.expr)));
        }
        for (position, step) in steps {
            demands.add_step(step, &self.steps[..position]);
            if let Step::Filter(condition) = step {
                demands.add_later_names(condition, &self.steps[position..]);
            }
        }
        for condition in self.gate.conditions() {
            demands.add_condition(condition);
        }
        demands.add_key(self.gate.unique.iter().flatten());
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
            Step::Join(join) => self.add_key(join.key.iter().map(|(own, _)| own)),
            Step::Stage(stage) => self.add_stage(stage, earlier),
            _ => {}
        }
    }

    fn add_stage(&mut self, stage: &Stage, earlier: &[Step]) {
        match stage {
            Stage::Sort(keys) => {
                for key in keys {
                    match key.expr.node() {
                        ExprNode::Column(name) => self.of(name).is_sort_key = true,
                        _ => self.add_ordered(&key.expr),
                    }
                    self.add_expression(&key.expr);
                }
            }
            Stage::Aggregate(aggregation) => self.add_aggregation(aggregation),
            Stage::Distinct(key) | Stage::DistinctLast(key) => {
                let compared = if key.is_empty() {
                    selected_names(earlier)
                } else {
                    Some(&key[..])
                };
                self.are_all_keys |= compared.is_none();
                self.add_key(compared.unwrap_or_default());
            }
            Stage::LimitPer(_, key) => self.add_key(key),
            Stage::Group(by) | Stage::Summary(by) => self.add_key(by.key()),
            Stage::Limit(_) => {}
        }
    }

    fn of(&mut self, name: &str) -> &mut Demand {
        self.columns.entry(name.into()).or_default()
    }

    fn add_key(&mut self, names: impl IntoIterator<Item = impl AsRef<str>>) {
        for name in names {
            self.of(name.as_ref()).is_key = true;
        }
    }

    fn merge(&mut self, name: &str, demand: Demand) {
        let own = self.of(name);
        own.is_sort_key |= demand.is_sort_key;
        own.is_compared |= demand.is_compared;
        own.is_ordered_as_text |= demand.is_ordered_as_text;
        own.is_summed |= demand.is_summed;
        own.is_quantity |= demand.is_quantity;
        own.is_computed |= demand.is_computed;
        own.is_parsed |= demand.is_parsed;
        own.is_key |= demand.is_key;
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
        for name in self.meetings.iter_mut().flatten() {
            if let Some((old, _)) = pairs.iter().find(|(_, new)| new == name) {
                name.clone_from(old);
            }
        }
    }

    /// Takes in some columns that are computed, each with its name and its expression.
    fn trace_back<'a>(&mut self, computed: impl IntoIterator<Item = (&'a str, &'a Expr)>) {
        let computed = Vec::from_iter(computed);
        let operands = Vec::from_iter(computed.iter().map(|(_, expr)| amounts_in([*expr])));
        for meeting in &mut self.meetings {
            let mut traced = BTreeSet::new();
            for name in meeting.drain(..) {
                match computed.iter().position(|(own, _)| *own == name) {
                    Some(position) => traced.extend(operands[position].clone()),
                    None => traced.extend([name]),
                }
            }
            meeting.extend(traced);
        }
        self.meetings
            .extend(operands.into_iter().filter(|names| names.len() > 1));

        let asked = |(name, expr)| (self.columns.remove(name).unwrap_or_default(), expr);
        for (demand, expr) in Vec::from_iter(computed.into_iter().map(asked)) {
            match expr.node() {
                ExprNode::Column(origin) => self.merge(origin, demand),
                _ if demand.is_ordered() => self.add_ordered(expr),
                _ if demand.is_ordered_as_text => self.add_ordered_as_text(expr),
                _ => {}
            }
            if demand.is_quantity {
                self.add_quantity(expr);
            }
            self.add_expression(expr);
        }
    }

    fn add_aggregation(&mut self, aggregation: &Aggregation) {
        self.asks_all_missing = false;
        self.are_all_keys = false;
        let calls = Vec::from_iter(aggregation.aggregates.iter().map(|aggregate| {
            let call = ExprNode::Aggregate(aggregate.function, aggregate.arguments.clone());
            (aggregate.name.as_str(), Expr::new(call))
        }));
        let keys = aggregation.keys.iter();
        let named_keys = keys
            .clone()
            .filter_map(|key| Some((key.name.as_deref()?, &key.value)));
        self.trace_back(named_keys.chain(calls.iter().map(|(name, call)| (*name, call))));
        self.add_key(keys.flat_map(|key| carried_columns(&key.value)));
    }

    /// An aggregate of a column has the unit of that column.
    fn add_quantity(&mut self, expr: &Expr) {
        if let ExprNode::Aggregate(_, arguments) = expr.node()
            && let Some(ExprNode::Column(_)) = arguments.first().map(Expr::node)
        {
            for name in amounts_in([expr]) {
                self.of(&name).is_quantity = true;
            }
        }
    }

    fn add_ordered(&mut self, expr: &Expr) {
        for name in carried_columns(expr) {
            self.of(name).is_compared = true;
        }
        self.add_ordered_as_text(expr);
    }

    fn add_ordered_as_text(&mut self, expr: &Expr) {
        match expr.node() {
            ExprNode::Column(name) => self.of(name).is_ordered_as_text = true,
            _ => choices_of(expr)
                .iter()
                .for_each(|own| self.add_ordered_as_text(own)),
        }
    }

    fn add_expression(&mut self, expr: &Expr) {
        use AggregateFunction::{Count, CountDistinct, CountIf, First, Last, Max, Min};
        match expr.node() {
            ExprNode::Condition(condition) => self.add_condition(condition),
            ExprNode::Aggregate(Count | CountIf | First | Last, _) => {}
            ExprNode::Aggregate(CountDistinct, arguments) => {
                self.add_key(arguments.iter().flat_map(carried_columns));
            }
            ExprNode::Aggregate(function, arguments) => {
                arguments.iter().for_each(|own| self.add_ordered(own));
                for name in arguments.iter().flat_map(carried_columns) {
                    self.of(name).is_summed |= !matches!(function, Min | Max);
                }
            }
            ExprNode::Call(function, _) if matches!(function.name, "least" | "greatest") => {
                self.add_ordered(expr);
            }
            ExprNode::Call(function, arguments) if function.name == "parse_time" => {
                for name in arguments.iter().take(1).flat_map(carried_columns) {
                    self.of(name).is_parsed = true;
                }
            }
            ExprNode::Call(function, arguments) if function.window().is_some() => {
                // `streak` compares its value too.
                let start = function.key_start().filter(|_| function.name != "streak");
                let keys = arguments.iter().skip(start.unwrap_or(0));
                self.add_key(keys.flat_map(carried_columns));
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
        for (position, operand) in expr.operands().iter().enumerate() {
            let is_computed = match expr.node() {
                ExprNode::Binary(..) | ExprNode::Negate(_) => true,
                ExprNode::Call(function, _) => matches!(
                    function.parameter(position),
                    Parameter::Number | Parameter::Time
                ),
                _ => false,
            };
            for name in carried_columns(operand).into_iter().filter(|_| is_computed) {
                self.of(name).is_computed = true;
            }
            self.add_expression(operand);
        }
    }

    fn add_condition(&mut self, condition: &Condition) {
        if let Some(present) = condition.on_present_row() {
            return self.add_condition(&present);
        }
        match condition.node() {
            Node::Test(name, predicate) => {
                if let Predicate::CompareColumn(_, other) = predicate {
                    self.meetings
                        .push(vec![name.0.to_string(), other.0.to_string()]);
                }
                self.add_predicate(&name.0, predicate);
            }
            Node::Computed(question, operands) => {
                if !matches!(question, Question::InTable(_)) {
                    self.meetings.push(amounts_in(operands.iter()));
                }
                let is_ordering = match question {
                    Question::Compare(operator) => compares_order(*operator),
                    other => matches!(other, Question::Between),
                };
                let is_quantity = |own: &Expr| matches!(own.node(), ExprNode::Literal(literal) if has_unit(literal));
                let has_quantity = operands.iter().any(is_quantity);
                for operand in operands {
                    if has_quantity {
                        self.add_quantity(operand);
                    }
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
        if let Predicate::Compare(_, literal) = predicate {
            demand.is_computed |=
                !matches!(literal.0, Literal::Other(Value::String(_) | Value::Bool(_)));
        }
        demand.is_quantity |= match predicate {
            Predicate::Compare(_, literal) => has_unit(&literal.0),
            Predicate::Between(ends) => has_unit(&ends[0].0),
            _ => false,
        };
        match predicate {
            Predicate::IsMissing => demand.asks_missing = true,
            Predicate::Between(_) => demand.is_compared = true,
            Predicate::Compare(operator, _) if compares_order(*operator) => {
                demand.is_compared = true;
            }
            Predicate::CompareColumn(operator, other) if compares_order(*operator) => {
                demand.is_compared = true;
                self.of(&other.0).is_compared = true;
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

/// The arguments of an expression whose values it may give as they are.
fn choices_of(expr: &Expr) -> &[Expr] {
    match expr.node() {
        ExprNode::Aggregate(AggregateFunction::First | AggregateFunction::Last, arguments) => {
            arguments
        }
        ExprNode::Call(function, arguments) => match function.name {
            "coalesce" | "least" | "greatest" | "nullif" => arguments,
            "if" => arguments.get(1..).unwrap_or_default(),
            "prev" => arguments.get(..1).unwrap_or_default(),
            _ => &[],
        },
        _ => &[],
    }
}

/// The columns whose values an expression gives as they are, as `coalesce(a, b)` does. There are none if
/// it may give a literal text instead, since that makes them text.
fn carried_columns(expr: &Expr) -> Vec<&str> {
    if let ExprNode::Column(name) = expr.node() {
        return vec![name];
    }
    let choices = choices_of(expr);
    let is_text = |choice: &Expr| {
        matches!(
            choice.node(),
            ExprNode::Literal(Literal::Other(Value::String(_)))
        )
    };
    if choices.iter().any(is_text) {
        return Vec::new();
    }
    choices.iter().flat_map(carried_columns).collect()
}

/// The columns whose values go into those of some expressions. A condition, a count or a function of a
/// time hands on no unit.
fn amounts_in<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> Vec<String> {
    use AggregateFunction::{Count, CountDistinct, CountIf};
    let mut names = Vec::new();
    for expr in exprs {
        match expr.node() {
            ExprNode::Column(name) => names.push(name.to_string()),
            ExprNode::Condition(_) | ExprNode::Aggregate(Count | CountDistinct | CountIf, _) => {}
            ExprNode::Call(function, arguments) if function.window().is_some() => {
                names.extend(amounts_in(
                    arguments.first().filter(|_| function.name == "prev"),
                ));
            }
            ExprNode::Call(function, _) if matches!(function.parameter(0), Parameter::Time) => {}
            _ => names.extend(amounts_in(expr.operands())),
        }
    }
    names
}

fn has_unit(literal: &Literal) -> bool {
    matches!(literal, Literal::Number(_, Some(_)))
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
