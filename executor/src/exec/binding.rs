//! A plan bound to the columns of its source: names become positions, and the filters become one
//! program. Every mistake in a step is found here, before the first row is read.
//!
//! The steps are fused: a batch is first changed, then filtered, and then its columns are selected.
//! A column keeps its position in the source until the selection, and added columns take the
//! positions after the source's. A filter has the expression of an added column in its place, so
//! **the column itself is computed only for the kept rows**.

mod offered_units;

pub use offered_units::units_in_names;

use std::{collections::BTreeMap, fmt, sync::Arc};

use tamis_core::{
    ErrorKind, Result,
    error::{Report, excerpt},
    schema::{Field, Schema, is_ranked, renamed},
};
use tamis_units::Unit;
use tamis_vm::{
    bind::Scope,
    computed::ComputedColumn,
    condition::{Condition, Expr, Mention},
    kernel::Regexes,
    program::Program,
};

use super::{
    change::Change,
    columns::SourceColumns,
    derived::{Derived, Requests},
    error::StepError,
    members::follow_steps,
    pass::Pass,
    rules::set::RuleSet,
    shape::Shape,
    unit_names::{check_unit_in_name, name_with_unit},
};
use crate::{plan::Step, runtime::memory::pattern_bytes};

/// The characters that are printed of each step. A condition may have millions.
const MAX_STEP_CHARS: usize = 2000;

/// What a scan does with each batch. It prints as its steps, in the order in which they happen,
/// and then its bytecode.
#[derive(Clone, Debug)]
pub struct Binding {
    /// The columns as the source offers them.
    pub source: SourceColumns,
    /// The rules of the contract, if there are any.
    pub rules: Option<RuleSet>,
    /// The source's columns after filling and converting, then the derived ones, and then the added.
    pub schema: Schema,
    /// The change to each column that is filled or converted, by its position.
    pub changes: BTreeMap<usize, Change>,
    /// The columns that the steps derive, if there are any.
    pub derived: Option<Derived>,
    /// What the names in a condition or an expression mean.
    pub scope: Scope,
    /// Each added column that is more than a new name for another, by its position.
    pub computed: BTreeMap<usize, ComputedColumn>,
    /// The `and` of every filter.
    pub condition: Condition,
    /// The condition, compiled for the source's columns.
    pub program: Program,
    /// The positions of the selected columns in `schema`, in the order of the output.
    pub select: Vec<usize>,
    /// Those of them that are made from a column of the source which a step has replaced.
    pub replacing: Vec<usize>,
    /// Whether a step names the columns of the output, so that one which appears later is not wanted.
    pub chooses_columns: bool,
    /// The schema of the selected columns.
    pub output: Schema,
    /// The units that columns of the source could take, and have not.
    offered_units: BTreeMap<usize, Unit>,
}

impl Binding {
    /// Checks each step of a pass against a source's columns, and compiles the filters.
    pub fn new(pass: &Pass, source: SourceColumns) -> Result<Self> {
        if pass.window().is_none() {
            return Self::bind(pass, source);
        }
        // If `prev(x)` has the wrong type then so has `x`, and only that can be declared or inferred.
        Self::bind(pass, source.clone()).map_err(|error| {
            let blames_type = Report::of(error.clone()).cause.is_some_and(|cause| {
                cause.mistyped_column().is_some() || !cause.unitless_columns().is_empty()
            });
            let plain = blames_type.then(|| Self::bind(&on_present_rows(pass), source).err());
            plain.flatten().unwrap_or(error)
        })
    }

    fn bind(pass: &Pass, mut source: SourceColumns) -> Result<Self> {
        if !pass.path_fields.is_empty() {
            source = source.with_fields(&pass.path_fields)?;
        }
        refuse_ranked(&source.schema, pass)?;
        let mut scope = Scope::new(&source.schema, pass.float_order);
        scope.regexes = Arc::new(Regexes::new(pattern_bytes(&pass.limits)));
        scope.tables = pass.table_keys.clone();
        if let Some(name) = &pass.time_zone {
            scope.set_time_zone(name)?;
        }
        let source_scope = scope.clone();
        let mut requests = Requests::new(&source.schema);
        let steps = requests.take_from_steps(&pass.steps, &pass.joined);
        requests.reserve(&mut scope)?;
        let mut shape = Shape::new(scope, &source, pass.float_order, &steps)?;
        for (column, members) in follow_steps(&steps, &source, &mut shape.fields)? {
            shape
                .changes
                .entry(column)
                .or_default()
                .change_members(members);
        }
        if !shape.changes.is_empty() {
            let derived = &shape.scope.source.fields()[shape.fields.len()..];
            shape.scope.source = Schema::new([&shape.fields, derived].concat())?;
        }
        let derived = bind_derived(requests, &mut shape, pass)?;
        let (schema, computed) = compile_added(&shape.scope)?;
        let condition = shape.condition();
        let program = Program::compile_in(&condition, &shape.scope)
            .map_err(|error| shape.error_as_written().unwrap_or(error))?;
        let replacing = shape.replacing(source.visible);
        let Shape {
            scope,
            selected: select,
            changes,
            ..
        } = shape;
        let output = output_schema(&schema, scope.source.fields().len(), &select, &changes)?;
        Ok(Self {
            rules: RuleSet::new(pass, &source, source_scope)?,
            source,
            schema,
            changes,
            derived,
            scope,
            computed,
            condition,
            program,
            select,
            replacing,
            chooses_columns: pass
                .steps
                .iter()
                .any(|step| matches!(step, Step::Select(_))),
            output,
            offered_units: BTreeMap::new(),
        })
    }

    /// Whether any step adds or renames a column.
    pub fn has_added_columns(&self) -> bool {
        self.schema.fields().len() > self.scope.source.fields().len()
    }

    /// The columns of the source from which the steps or the rules derive any.
    pub fn derived_from(&self) -> impl Iterator<Item = &usize> {
        self.all_derived().flat_map(|derived| &derived.inputs)
    }

    /// Whether its rules or its derived columns must see the rows that its filters rule out too.
    pub fn sees_every_row(&self) -> bool {
        self.rules.is_some() || self.derived.iter().any(Derived::sees_every_row)
    }

    fn all_derived(&self) -> impl Iterator<Item = &Derived> {
        let of_rules = self.rules.iter().flat_map(|set| &set.derived);
        self.derived.iter().chain(of_rules)
    }

    /// Whether the output is the source's rows as they are: no step changes, adds, moves or drops a
    /// column.
    pub fn keeps_rows_whole(&self) -> bool {
        self.changes.is_empty()
            && self.select.iter().copied().eq(0..self.source.visible)
            && !self.chooses_columns
    }

    /// The columns of the source on which the condition depends. The program may read fewer,
    /// because it has been simplified.
    pub fn tested_columns(&self) -> Vec<usize> {
        let mut columns = Vec::new();
        self.condition.visit_names(&mut |mention| {
            if let Mention::Column(name, _) = mention {
                columns.extend(self.schema.lookup(name));
            }
        });
        self.scope.source_columns(columns)
    }

    /// The columns, derived ones among them, that the [`replacing`](Self::replacing) ones are made of.
    pub fn inputs_of_replacing(&self) -> Vec<usize> {
        let mut inputs = Vec::new();
        for origin in self.replacing.iter().map(|&own| self.scope.origin(own)) {
            match self.computed.get(&origin) {
                Some(own) => inputs.extend(own.inputs()),
                None => inputs.push(origin),
            }
        }
        if let Some(derived) = &self.derived {
            derived.add_inputs(&mut inputs);
        }
        inputs
    }

    /// A column as a result shows it, even if it is not selected.
    pub fn shown_field(&self, column: usize) -> Field {
        let field = &self.schema.fields()[column];
        match converted_name(field, self.changes.get(&column)) {
            Some(name) => renamed(field, &name),
            None => field.clone(),
        }
    }

    /// Whether batches have a column's text as it was written. A converted column has none.
    pub fn has_raw_text(&self, column: usize) -> bool {
        let column = self.scope.origin(column);
        self.source.has_raw_text.get(column) == Some(&true)
            && !self.changes.get(&column).is_some_and(Change::converts)
    }
}

/// Fails if the plan orders a column whose categories have an order of their own.
fn refuse_ranked(source: &Schema, pass: &Pass) -> Result<()> {
    for (name, demand) in &pass.demands.columns {
        let field = source.lookup(name).map(|column| &source.fields()[column]);
        if (demand.is_ordered() || demand.is_ordered_as_text) && field.is_some_and(is_ranked) {
            return Err(StepError::Ranked(name.clone()).into());
        }
    }
    Ok(())
}

/// The same pass, with `x` in the place of each `prev(x)`.
fn on_present_rows(pass: &Pass) -> Pass {
    fn present(expr: &Expr) -> Option<Expr> {
        Some(expr.argument_of_prev()?.rewritten(&mut present))
    }
    let mut pass = pass.clone();
    for rule in &mut pass.plan.gate.rules {
        rule.condition = rule.condition.rewritten(&mut present);
    }
    for step in &mut pass.plan.steps {
        match step {
            Step::Filter(condition) => *condition = condition.rewritten(&mut present),
            Step::Add(_, expr) => *expr = expr.rewritten(&mut present),
            _ => {}
        }
    }
    pass
}

/// Binds the columns that some steps derive, once the shape has followed those steps.
fn bind_derived(mut requests: Requests, shape: &mut Shape, pass: &Pass) -> Result<Option<Derived>> {
    if requests.list.is_empty() {
        return Ok(None);
    }
    for request in &mut requests.list {
        for argument in &mut request.arguments {
            *argument = shape.in_final_names(argument, request.step);
        }
        for test in &mut request.branch {
            *test = shape.test_in_final_names(test, request.step);
        }
    }
    let mut scope = shape.scope.clone();
    let filters_before = |step| shape.filters_before(step);
    let derived = Derived::bind(
        &requests.list,
        &mut scope,
        pass.float_order,
        &filters_before,
    )?;
    shape.scope = scope;
    Ok(derived)
}

/// The schema of the selected columns. Only here does a converted column get the name of its new
/// unit, so that every step can still use the name that the source has.
fn output_schema(
    schema: &Schema,
    source_columns: usize,
    select: &[usize],
    changes: &BTreeMap<usize, Change>,
) -> Result<Schema> {
    let mut fields = Vec::with_capacity(select.len());
    for column in select {
        let field = &schema.fields()[*column];
        match converted_name(field, changes.get(column)) {
            Some(name)
                if select
                    .iter()
                    .any(|&own| schema.fields()[own].name() == name) =>
            {
                return Err(StepError::NameTaken(name).into());
            }
            Some(name) => fields.push(renamed(field, &name)),
            None => {
                if *column >= source_columns {
                    check_unit_in_name(field)?;
                }
                fields.push(field.clone());
            }
        }
    }
    Schema::new(fields)
}

/// The name that a column gets from a conversion, if its own states a unit.
fn converted_name(field: &Field, change: Option<&Change>) -> Option<String> {
    change.filter(|own| own.converts())?;
    name_with_unit(field)
}

/// The schema of all the columns of a scope, and a way to compute each one that needs it.
fn compile_added(scope: &Scope) -> Result<(Schema, BTreeMap<usize, ComputedColumn>)> {
    let mut computed = BTreeMap::new();
    let source = scope.source.fields();
    if scope.names().fields().len() == source.len() {
        return Ok((scope.source.clone(), computed));
    }
    let mut fields: Vec<Field> = Vec::new();
    for (column, named) in scope.names().fields().iter().enumerate() {
        let origin = scope.origin(column);
        let field = match source.get(origin).or(fields.get(origin)) {
            Some(field) => renamed(field, named.name()),
            None => {
                let compiled = ComputedColumn::compile(scope, column)?;
                computed.entry(column).or_insert(compiled).field().clone()
            }
        };
        fields.push(field);
    }
    Ok((Schema::new(fields)?, computed))
}

/// The positions of the named columns. There must be at least one name, and none may be repeated.
pub fn columns(schema: &Schema, names: &[String]) -> Result<Vec<usize>> {
    if names.is_empty() {
        return Err(StepError::NoColumns.into());
    }
    let mut is_listed = vec![false; schema.fields().len()];
    let mut positions = Vec::with_capacity(names.len());
    for name in names {
        let column = schema.find(name, ErrorKind::Usage)?;
        if is_listed[column] {
            return Err(StepError::RepeatedColumn(name.clone()).into());
        }
        is_listed[column] = true;
        positions.push(column);
    }
    Ok(positions)
}

impl fmt::Display for Binding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for rule in self.rules.iter().flat_map(|set| &set.rules) {
            write_step(f, "rule", &format!("{}: {}", rule.name, rule.text))?;
        }
        let totals = self.rules.iter().flat_map(|set| &set.totals);
        for rule in totals.flat_map(|totals| &totals.rules) {
            write_step(f, "rule", &format!("{}: {}", rule.name, rule.text))?;
        }
        for step in self.changes.values().flat_map(Change::steps) {
            write_step(f, "change", step)?;
        }
        for (column, field) in self.schema.fields().iter().enumerate() {
            if let Some(expr) = self.scope.expression(column) {
                write_step(f, "add", &format!("{field} = {expr}"))?;
            }
        }
        write_step(f, "filter", &self.condition.to_string())?;
        let selected: Vec<String> = self.output.fields().iter().map(Field::to_string).collect();
        write_step(f, "select", &selected.join(", "))?;
        write!(f, "program\n{}", self.program)
    }
}

fn write_step(f: &mut fmt::Formatter<'_>, label: &str, text: &str) -> fmt::Result {
    writeln!(f, "{label:<8} {}", excerpt(text.as_bytes(), MAX_STEP_CHARS))
}
