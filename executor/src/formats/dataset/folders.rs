//! Decides, once for each file, the terms of a condition that name only the columns of its path.

use tamis_core::{
    Result, arena::Arena, column::Column, decoded::Slots, schema::Schema, types::type_info,
};
use tamis_parser::csv::folded_name;
use tamis_vm::{
    condition::{Condition, Connective, Mention, Node},
    machine::{ColumnProvider, EvalMode, Machine},
    program::Program,
};

use super::paths::PathColumns;
use crate::{
    exec::{
        adapt::Constant, binding::Binding, columns::SourceColumns, pass::Pass, source::RunOptions,
    },
    io::input::InputFile,
    plan::Gate,
    plan::Step,
    runtime::context::Context,
};

/// The terms of the outermost `and` of a condition.
pub fn terms_of(condition: &Condition) -> Vec<Condition> {
    match condition.node() {
        Node::Chain(Connective::And, terms) => terms.iter().cloned().collect(),
        _ => vec![condition.clone()],
    }
}

/// Whether `is_wanted` holds for each column that a term names.
pub fn names_only(term: &Condition, is_wanted: impl Fn(&str) -> bool) -> bool {
    let mut holds = true;
    term.visit_names(&mut |mention| {
        if let Mention::Column(name, _) = mention {
            holds &= is_wanted(name);
        }
    });
    holds
}

/// Binds some terms of the condition of `plan` to other columns.
///
/// # Errors
///
/// If they do not fit those columns.
pub fn bind_terms(plan: &Pass, terms: &[Condition], columns: SourceColumns) -> Result<Binding> {
    let mut own = plan.clone();
    own.plan.steps = terms.iter().cloned().map(Step::Filter).collect();
    own.plan.gate = Gate::default();
    Binding::new(&own, columns)
}

/// Some terms, compiled for the columns of paths.
pub struct FolderTest {
    program: Program,
    machine: Machine,
    arena: Arena,
}

impl FolderTest {
    /// There is none if there are no terms, or if they do not fit the columns.
    pub fn new(
        plan: &Pass,
        terms: &[Condition],
        paths: &PathColumns,
        context: &Context,
    ) -> Option<Self> {
        if terms.is_empty() {
            return None;
        }
        let columns = SourceColumns::of(Schema::new(paths.fields.clone()).ok()?);
        let program = bind_terms(plan, terms, columns).ok()?.program;
        Some(Self {
            machine: Machine::new(program.registers(), 1, context.level, &context.budget).ok()?,
            program,
            arena: Arena::new(&context.budget),
        })
    }

    /// Whether the terms are true for a file that has these values.
    pub fn passes(&mut self, values: &[Constant]) -> Result<bool> {
        self.arena.reset(usize::MAX);
        let mut row = PathRow {
            schema: self.program.schema(),
            values,
            slots: Slots::new(&self.arena, values.len(), 1)?,
        };
        let [is_true, _] = self
            .machine
            .run(&self.program, &mut row, EvalMode::Keep, &[1])?;
        Ok(is_true[0] & 1 == 1)
    }
}

/// The values of one path, as a batch of one row.
struct PathRow<'a> {
    schema: &'a Schema,
    values: &'a [Constant],
    slots: Slots<'a>,
}

impl ColumnProvider for PathRow<'_> {
    fn rows(&self) -> usize {
        1
    }

    fn load(&mut self, column: usize, wanted: &[u64]) -> Result<()> {
        let physical_type = type_info(self.schema.fields()[column].data_type()).physical_type;
        if let Some(target) = self
            .slots
            .slot(column, physical_type)?
            .decode_target(wanted)
        {
            self.values[column].fill(target, physical_type);
        }
        Ok(())
    }

    fn column(&self, column: usize) -> Column<'_> {
        self.slots.column(column, self.values[column].bytes())
    }
}

/// Whether a run may leave a file unopened. It may not if it numbers, limits or judges all rows.
pub fn may_skip_files(plan: &Pass, options: &RunOptions) -> bool {
    plan.skipping
        && plan.gate.is_open()
        && plan.limits.max_scanned_rows.is_none()
        && !options.takes_faults
        && !options.needs_row_numbers()
}

/// The inputs whose paths do not rule them out. This is decided before any file is opened, and so
/// before the plan can be bound.
pub fn remaining_inputs(
    plan: &Pass,
    paths: &PathColumns,
    inputs: &[InputFile],
    context: &Context,
) -> Result<Vec<InputFile>> {
    let mut terms = Vec::new();
    let mut changed_names = Vec::new();
    for step in &plan.steps {
        match step {
            // It may see the rows that the filters from here on drop.
            _ if step.derives_columns() => return Ok(inputs.to_vec()),
            Step::Filter(condition) => terms.extend(terms_of(condition)),
            Step::Fill(name, _) | Step::Convert(name, _) | Step::Add(name, _) => {
                changed_names.push(name);
            }
            Step::Rename(pairs) => changed_names.extend(pairs.iter().map(|(_, new)| new)),
            Step::Invert | Step::Stage(_) => return Ok(inputs.to_vec()),
            _ => {}
        }
    }
    let is_unchanged = |name: &str| {
        changed_names
            .iter()
            .all(|other| folded_name(other) != folded_name(name))
    };
    terms.retain(|term| {
        names_only(term, |name| {
            paths.position(name).is_some() && is_unchanged(name)
        })
    });
    let Some(mut test) = FolderTest::new(plan, &terms, paths, context) else {
        return Ok(inputs.to_vec());
    };
    let mut remaining = Vec::new();
    for input in inputs {
        if test.passes(&paths.values(input)?)? {
            remaining.push(input.clone());
        }
    }
    Ok(remaining)
}
