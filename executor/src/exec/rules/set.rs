//! The rules of a plan, bound to the columns of its source.
//!
//! **Rules see the source's own values**, before anything is filled, converted, added or renamed.

use std::collections::HashSet;

use tamis_core::{ErrorKind, Result, schema::Schema};
use tamis_vm::{
    bind::Scope,
    condition::{Condition, Connective, Expr, Mention, Predicate},
    program::Program,
};

use super::{
    error::{RuleError, in_rule},
    totals::{Pending, TableRules},
};
use crate::{
    exec::{
        columns::SourceColumns,
        derived::{Derived, Requests},
        error::StepError,
        pass::Pass,
    },
    plan::Plan,
};

/// One rule or unique key.
#[derive(Clone, Debug)]
pub struct BoundRule {
    /// Its name in reports and rejects.
    pub name: String,
    /// What it asks, in words or as a condition.
    pub text: String,
    /// The columns that it looks at.
    pub columns: Vec<usize>,
    /// Whether it only enforces a declared column's lack of `?`, for a source that does not, or
    /// that a conversion succeeds.
    pub is_implied: bool,
}

/// All the rules of a plan.
#[derive(Clone, Debug)]
pub struct RuleSet {
    /// The conditions, and then the unique keys.
    pub rules: Vec<BoundRule>,
    /// How many of the rules are conditions.
    pub conditions: usize,
    /// It has an output for each condition.
    pub program: Program,
    /// The columns of the source that any condition looks at, in order.
    pub columns: Vec<usize>,
    /// The columns of the source.
    pub source: SourceColumns,
    /// The rules on the whole table, if there are any.
    pub totals: Option<TableRules>,
    /// The columns that the rules derive, if there are any.
    pub derived: Option<Derived>,
    /// Its source has the source's own columns, and then the derived ones.
    pub scope: Scope,
}

impl RuleSet {
    /// Binds and compiles the rules of a plan, if it has any. `scope` has the columns of the source.
    pub fn new(plan: &Pass, source: &SourceColumns, mut scope: Scope) -> Result<Option<Self>> {
        if plan.gate.is_open() {
            return Ok(None);
        }
        let mut requests = Requests::new(&source.schema);
        for join in plan.joins_of_rules() {
            requests.join(join, &plan.joined, 0);
        }
        let is_bad = |name: &str| name.is_empty() || name.contains(char::is_whitespace);
        if let Some(rule) = plan.gate.rules.iter().find(|rule| is_bad(&rule.name)) {
            return Err(RuleError::BadName(rule.name.clone()).into());
        }
        let (on_table, on_rows): (Vec<_>, Vec<_>) =
            plan.gate.rules.iter().partition(|rule| rule.is_on_table());
        let taken = on_rows
            .iter()
            .map(|rule| requests.take_from(&rule.condition, 0));
        let mut conditions: Vec<Condition> = taken.collect();
        let pending = Pending::new(on_table.iter().copied(), &mut requests);
        // That a value can be converted is one more rule.
        let mut conversions = Vec::new();
        for request in requests.list.iter_mut().filter(|own| own.is_strict) {
            let [value, result] = [request.arguments[0].clone(), Expr::column(&request.name)];
            let mut excuses = vec![
                value.test(Predicate::IsMissing),
                !result.test(Predicate::IsMissing),
            ];
            excuses.extend(request.branch.iter().map(|choice| !choice.clone()));
            let fits = Condition::chain(Connective::Or, excuses);
            conversions.push((request.name.replace(char::is_whitespace, "_"), fits));
            request.is_strict = false;
        }
        requests.reserve(&mut scope)?;
        let derived = Derived::bind(&requests.list, &mut scope, plan.float_order, &|_| {
            Vec::new()
        })?;
        let schema = &scope.source;

        let mut rules = Vec::new();
        for (rule, condition) in on_rows.iter().zip(&conditions) {
            // Compiled alone first, so that a mistake names its rule.
            Program::compile_in(condition, &scope)
                .map_err(|error| in_rule(error, &rule.name, rule.line))?;
            let mut bound = bind_condition(rule.name.clone(), &rule.condition, schema);
            bound
                .columns
                .retain(|&column| column < source.schema.fields().len());
            let named = bind_condition(String::new(), condition, schema).columns;
            let derived = named
                .into_iter()
                .filter(|&column| column >= source.schema.fields().len());
            bound.columns.extend(derived);
            rules.push(bound);
        }
        let required = unenforced_columns(plan, schema).into_iter().map(|name| {
            (
                rule_name("required", &[name]),
                !Expr::column(name).test(Predicate::IsMissing),
            )
        });
        for (name, condition) in required.chain(conversions) {
            rules.push(BoundRule {
                is_implied: true,
                ..bind_condition(name, &condition, schema)
            });
            conditions.push(condition);
        }
        let looked_at = rules.iter().flat_map(|rule| rule.columns.iter().copied());
        let totals = pending.bind(&scope, plan.float_order)?;
        let totalled = totals.iter().flat_map(|totals| totals.spec.columns());
        let columns = scope.source_columns(looked_at.chain(totalled));
        for names in &plan.gate.unique {
            rules.push(bind_key(names, &source.schema)?);
        }
        let mut names = HashSet::new();
        let on_table = on_table.iter().map(|rule| &rule.name);
        let mut all_names = rules.iter().map(|rule| &rule.name).chain(on_table);
        if let Some(name) = all_names.find(|&name| !names.insert(name)) {
            return Err(RuleError::RepeatedName(name.clone()).into());
        }
        if names.is_empty() {
            return Ok(None);
        }
        Ok(Some(Self {
            rules,
            conditions: conditions.len(),
            program: Program::compile_each(&conditions, &scope)?,
            columns,
            source: source.clone(),
            totals,
            derived,
            scope,
        }))
    }

    /// The unique keys.
    pub fn keys(&self) -> &[BoundRule] {
        &self.rules[self.conditions..]
    }
}

/// The name of a rule of some kind about some columns, such as `unique(site,day)`.
pub fn rule_name(kind: &str, columns: &[impl AsRef<str>]) -> String {
    let columns: Vec<&str> = columns.iter().map(AsRef::as_ref).collect();
    format!("{kind}({})", columns.join(",")).replace(char::is_whitespace, "_")
}

/// The columns that a contract declares without `?`, and in which the source allows missing values.
fn unenforced_columns<'a>(plan: &Plan, schema: &'a Schema) -> Vec<&'a str> {
    let declared = plan.files().and_then(|files| files.schema.as_ref());
    let Some(declared) = declared.filter(|_| plan.gate.bounds.enforces_schema) else {
        return Vec::new();
    };
    let required = declared
        .fields()
        .iter()
        .filter(|field| !field.is_nullable());
    let found = required.filter_map(|field| Some(&schema.fields()[schema.position(field.name())?]));
    // The files of a split scan may differ in this, and all its parts must have the same rules.
    let is_part = plan.files().is_some_and(|files| files.slice.is_some());
    found
        .filter(|field| is_part || field.is_nullable())
        .map(|field| field.name())
        .collect()
}

fn bind_condition(name: String, condition: &Condition, schema: &Schema) -> BoundRule {
    let mut columns = Vec::new();
    condition.visit_names(&mut |mention| {
        if let Mention::Column(name, _) = mention
            && let Some(column) = schema.lookup(name)
            && !columns.contains(&column)
        {
            columns.push(column);
        }
    });
    BoundRule {
        name,
        text: condition.to_string(),
        columns,
        is_implied: false,
    }
}

fn bind_key(names: &[String], schema: &Schema) -> Result<BoundRule> {
    let name = rule_name("unique", names);
    if names.is_empty() {
        return Err(in_rule(StepError::NoColumns.into(), &name, None));
    }
    let mut columns = Vec::new();
    for column in names {
        let found = schema.find(column, ErrorKind::Usage);
        columns.push(found.map_err(|report| in_rule(report.error(), &name, None))?);
    }
    Ok(BoundRule {
        name,
        text: format!("no two rows have the same {}", names.join(" and ")),
        columns,
        is_implied: false,
    })
}
