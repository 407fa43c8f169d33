//! Finds the type of each derived column, and compiles what it is derived from.
//!
//! **A derived column may depend only on those before it.**

use tamis_core::{
    Result,
    error::{Cause, Report},
    schema::{Field, Schema, renamed},
    types::{DataType, FloatOrder},
};
use tamis_vm::{
    bind::Scope,
    computed::ComputedColumn,
    condition::{Condition, Connective, Expr, Mention, Window},
    program::Program,
};

use super::{
    convert::Converter,
    names::{Derivation, Request},
};
use crate::exec::error::StepError;

/// The derived columns of the steps of a pass, or of its rules.
#[derive(Clone, Debug)]
pub struct Derived {
    /// The position of the first.
    pub(super) first: usize,
    pub(super) columns: Vec<DerivedColumn>,
    pub(super) order: FloatOrder,
    /// The columns of the source from which any is derived.
    pub inputs: Vec<usize>,
}

#[derive(Clone, Debug)]
pub(super) struct DerivedColumn {
    pub field: Field,
    pub derivation: Derivation,
    pub is_strict: bool,
    /// There is one if it is a conversion.
    pub converter: Option<Converter>,
    /// The types of its arguments.
    pub types: Vec<DataType>,
    /// True for the rows that reach its step.
    pub reach: Program,
    /// True for the rows that take its branch of `if`, where it stands in one.
    pub branch: Option<Program>,
    /// Whether a filter stands before that step.
    pub follows_filter: bool,
    pub arguments: Vec<Argument>,
    /// The column of the source, if it is no more than that column moved down by one row.
    pub shifts: Option<usize>,
}

/// Where a batch has the values of an argument.
#[derive(Clone, Debug)]
pub(super) enum Argument {
    Stored(usize),
    Computed(Box<ComputedColumn>),
}

impl Derived {
    /// Binds the columns that have been [reserved](super::Requests::reserve) in a scope, and gives
    /// them their types there. `filters_before` gives the filters before the step at a position.
    pub fn bind(
        requests: &[Request],
        scope: &mut Scope,
        order: FloatOrder,
        filters_before: &dyn Fn(usize) -> Vec<Condition>,
    ) -> Result<Option<Self>> {
        if requests.is_empty() {
            return Ok(None);
        }
        let first = scope.source.fields().len() - requests.len();
        let mut columns = Vec::new();
        let mut derived_from: Vec<Vec<usize>> = Vec::new();
        for (position, request) in (first..).zip(requests) {
            let is_ready = |inputs: &[usize]| inputs.iter().all(|&input| input < position);
            let mut inputs = Vec::new();
            for expr in &request.arguments {
                inputs.extend(columns_under(expr, scope));
            }
            if !is_ready(&inputs) {
                let cause = StepError::LooksAhead(request.name.clone());
                return Err(cause.report().at(&request.span).error());
            }
            let (arguments, fields) = bind_arguments(request, scope)?;
            let (field, converter) = result_of(request, &fields)
                .map_err(|error| Report::of(error).at(&request.span).error())?;
            let field = renamed(&field, &request.name);
            let types = fields.iter().map(Field::data_type).collect();
            // A filter that names this column before its step has waited for it.
            let mut filters = filters_before(request.step);
            let mut choices = request.branch.clone();
            for tests in [&mut filters, &mut choices] {
                tests.retain(|test| is_ready(&columns_under(&test.clone().into(), scope)));
            }
            let follows_filter = !filters.is_empty();
            let shifts = match (&request.derivation, &arguments[..]) {
                (Derivation::Window(Window::Prev), &[Argument::Stored(stored)]) => {
                    Some(stored).filter(|_| stored < first && !follows_filter)
                }
                _ => None,
            };
            let reach = Condition::chain(Connective::And, filters);
            let branch = (!choices.is_empty()).then(|| Condition::chain(Connective::And, choices));
            for condition in branch.iter().chain([&reach]) {
                inputs.extend(columns_under(&condition.clone().into(), scope));
            }
            let earlier = inputs.iter().filter_map(|input| input.checked_sub(first));
            let indirect: Vec<usize> = earlier.flat_map(|at| derived_from[at].clone()).collect();
            inputs.retain(|&input| input < first);
            derived_from.push(sorted([inputs, indirect].concat()));

            let mut fields = scope.source.fields().to_vec();
            fields[position] = field.clone();
            scope.source = Schema::new(fields)?;
            columns.push(DerivedColumn {
                field,
                derivation: request.derivation.clone(),
                is_strict: request.is_strict,
                converter,
                types,
                reach: Program::compile_in(&reach, scope)?,
                branch: branch
                    .map(|branch| Program::compile_in(&branch, scope))
                    .transpose()?,
                follows_filter,
                arguments,
                shifts,
            });
        }
        let inputs = sorted(derived_from.concat());
        scope.derived_from = derived_from;
        Ok(Some(Self {
            first,
            columns,
            order,
            inputs,
        }))
    }

    /// The columns that each of its tests and formulas reads together.
    pub fn column_sets(&self) -> Vec<&[usize]> {
        let mut sets = Vec::new();
        for computed in self.computed() {
            sets.push(computed.columns());
            let kernels = computed.conditions().kernels().iter();
            sets.extend(kernels.map(|kernel| kernel.test.columns()));
        }
        sets
    }

    /// Adds to a list of columns those from which its derived ones come, however indirectly.
    pub fn add_inputs(&self, columns: &mut Vec<usize>) {
        for (index, column) in self.columns.iter().enumerate().rev() {
            if !columns.contains(&(self.first + index)) {
                continue;
            }
            for argument in &column.arguments {
                match argument {
                    Argument::Stored(stored) => columns.push(*stored),
                    Argument::Computed(own) => columns.extend(own.inputs()),
                }
            }
        }
    }

    /// The call of a window function among some columns, if one has no value in the rows that a filter drops.
    pub fn filtered_window(&self, among: &[usize]) -> Option<&str> {
        let columns = (self.first..).zip(&self.columns);
        let mut listed = columns.filter(|(position, _)| among.contains(position));
        let (_, column) = listed.find(|(_, column)| {
            column.follows_filter && matches!(column.derivation, Derivation::Window(_))
        })?;
        Some(column.field.name())
    }

    /// Whether a value can be a fault of its record.
    pub fn may_find_faults(&self) -> bool {
        self.columns.iter().any(|column| column.is_strict)
    }

    /// Whether it must see the rows that a filter rules out too, so that none may be skipped.
    pub fn sees_every_row(&self) -> bool {
        self.has_windows() || self.may_find_faults()
    }

    /// Whether any of its columns needs the batches in order.
    pub fn has_windows(&self) -> bool {
        let mut columns = self.columns.iter();
        columns.any(|column| matches!(column.derivation, Derivation::Window(_)))
    }

    /// The registers that a machine needs for it.
    pub(super) fn registers(&self) -> usize {
        let programs = self
            .columns
            .iter()
            .flat_map(|column| column.branch.iter().chain([&column.reach]));
        let of_filters = programs.map(Program::registers);
        let of_arguments = self.computed().map(ComputedColumn::registers);
        of_filters.chain(of_arguments).max().unwrap_or(0)
    }

    fn computed(&self) -> impl Iterator<Item = &ComputedColumn> {
        let arguments = self.columns.iter().flat_map(|column| &column.arguments);
        arguments.filter_map(|argument| match argument {
            Argument::Stored(_) => None,
            Argument::Computed(computed) => Some(&**computed),
        })
    }
}

/// The arguments of a column, and their types.
fn bind_arguments(request: &Request, scope: &Scope) -> Result<(Vec<Argument>, Vec<Field>)> {
    if let Derivation::KeyNumber(table) = &request.derivation {
        let number = ComputedColumn::key_number(scope, &request.arguments, &table.keys)?;
        let field = number.field().clone();
        return Ok((vec![Argument::Computed(number.into())], vec![field]));
    }
    request
        .arguments
        .iter()
        .map(|expr| Argument::bind(expr, scope))
        .collect()
}

/// The type of a column whose arguments have these, and its converter if it needs one.
fn result_of(request: &Request, arguments: &[Field]) -> Result<(Field, Option<Converter>)> {
    let mut converter = None;
    let field = match &request.derivation {
        Derivation::Window(Window::Streak | Window::RowNumber) => Field::new("", DataType::Int64),
        Derivation::Window(Window::Random) if arguments[0].data_type() == DataType::Int64 => {
            Field::new("", DataType::Float64)
        }
        Derivation::Window(Window::Random) => return Err(StepError::NotASeed.into()),
        Derivation::Window(Window::Prev) | Derivation::Value | Derivation::KeyNumber(_) => {
            arguments[0].clone()
        }
        Derivation::Joined(table, column) => table.schema.fields()[*column].clone(),
        Derivation::Convert(convert, text) => {
            let (own, field) = Converter::bind(*convert, text, arguments)?;
            converter = Some(own);
            field
        }
    };
    Ok((field.with_nullable(true), converter))
}

impl Argument {
    /// The argument, and its type.
    fn bind(expr: &Expr, scope: &Scope) -> Result<(Self, Field)> {
        let mut names = scope.names().fields().to_vec();
        let column = names.len();
        let mut name = format!("(value of {expr})");
        while scope.names().position(&name).is_some() {
            name.push('\'');
        }
        names.push(Field::new(name, DataType::Bool));
        let mut scope = scope.clone();
        scope.define(expr, Schema::new(names)?)?;
        let origin = scope.origin(column);
        if let Some(field) = scope.source.fields().get(origin) {
            return Ok((Self::Stored(origin), field.clone()));
        }
        let computed = ComputedColumn::compile(&scope, origin)?;
        let field = computed.field().clone();
        Ok((Self::Computed(Box::new(computed)), field))
    }
}

/// The columns of a scope's source on which an expression depends. Binding reports unknown names.
fn columns_under(expr: &Expr, scope: &Scope) -> Vec<usize> {
    let mut columns = Vec::new();
    expr.visit_names(&mut |mention| {
        if let Mention::Column(name, _) = mention {
            columns.extend(scope.names().lookup(name));
        }
    });
    scope.source_columns(columns)
}

fn sorted(mut columns: Vec<usize>) -> Vec<usize> {
    columns.sort_unstable();
    columns.dedup();
    columns
}
