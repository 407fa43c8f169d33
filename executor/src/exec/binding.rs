//! A plan bound to the columns of its source: names become positions, and the filters become one
//! program. Every mistake in a step is found here, before the first row is read.
//!
//! Whatever the order of the steps, a batch is first changed, then filtered, and then its columns
//! are selected. So **every filter sees the values after all the fills and conversions**, and a
//! column keeps its position in the source until the selection.

use std::{collections::BTreeMap, fmt, sync::Arc};

use tamis_core::{
    ErrorKind, Result,
    error::excerpt,
    schema::{Field, Schema},
};
use tamis_vm::{
    condition::{Condition, Connective, Node, Predicate, Spanned},
    program::Program,
};

use super::{change::Change, columns::SourceColumns, error::StepError};
use crate::plan::{Plan, Step};

/// The characters that are printed of each step. A condition may have millions.
const MAX_STEP_CHARS: usize = 2000;

/// What a scan does with each batch. It prints as its steps, in the order in which they happen,
/// and then its bytecode.
#[derive(Clone, Debug)]
pub struct Binding {
    /// The columns as the source offers them.
    pub source: SourceColumns,
    /// The source's columns after filling and converting.
    pub schema: Schema,
    /// The change to each column that is filled or converted, by its position.
    pub changes: BTreeMap<usize, Change>,
    /// The `and` of every filter.
    pub condition: Condition,
    /// The condition, compiled for `schema`.
    pub program: Program,
    /// The positions of the selected columns in `schema`, in the order of the output.
    pub select: Vec<usize>,
    /// The schema of the selected columns.
    pub output: Schema,
}

impl Binding {
    /// Checks each step of a plan against a source's columns, and compiles the filters.
    pub fn new(plan: &Plan, source: SourceColumns) -> Result<Self> {
        let mut fields = source.schema.fields().to_vec();
        let mut changes = BTreeMap::<usize, Change>::new();
        let mut filters = Vec::new();
        let mut select: Vec<usize> = (0..source.visible).collect();
        for step in &plan.steps {
            match step {
                Step::Filter(condition) => filters.push(condition.clone()),
                Step::Select(names) => select = columns(&source.schema, names)?,
                Step::DropMissing => {
                    filters.extend(select.iter().map(|&column| is_present(&fields[column])));
                }
                Step::Fill(name, literal) => {
                    let column = source.schema.find(name, ErrorKind::Usage)?;
                    let change = changes.entry(column).or_default();
                    change.fill(&mut fields[column], literal, plan.float_order)?;
                }
                Step::Convert(name, unit) => {
                    let column = source.schema.find(name, ErrorKind::Usage)?;
                    let change = changes.entry(column).or_default();
                    change.convert(&mut fields[column], unit)?;
                }
            }
        }
        let schema = if changes.is_empty() {
            source.schema.clone()
        } else {
            Schema::new(fields)?
        };
        let condition = Condition::chain(Connective::And, filters);
        let program = Program::compile(&condition, &schema, plan.float_order)?;
        let output = schema.project(&select)?;
        Ok(Self {
            source,
            schema,
            changes,
            condition,
            program,
            select,
            output,
        })
    }

    /// The columns that the condition names, some perhaps more than once. The program may read
    /// fewer, because it has been simplified.
    pub fn tested_columns(&self) -> Vec<usize> {
        let mut columns = self.program.columns().to_vec();
        self.condition
            .visit_predicates(&mut |leaf| self.add_named_columns(leaf, &mut columns));
        columns
    }

    /// Adds the columns that one predicate names. It may stand under a `not`.
    fn add_named_columns(&self, leaf: &Condition, columns: &mut Vec<usize>) {
        match leaf.node() {
            Node::Not(inner) => self.add_named_columns(inner, columns),
            Node::Test(Spanned(name, _), predicate) => {
                columns.extend(self.schema.lookup(name));
                if let Predicate::CompareColumn(_, Spanned(other, _)) = predicate {
                    columns.extend(self.schema.lookup(other));
                }
            }
            Node::Chain(..) | Node::Refused(_) => {}
        }
    }

    /// Whether batches have a column's text as it was written. A converted column has none.
    pub fn has_raw_text(&self, column: usize) -> bool {
        self.source.has_raw_text.get(column) == Some(&true)
            && !self.changes.get(&column).is_some_and(Change::converts)
    }
}

/// The condition that a column has a value.
fn is_present(field: &Field) -> Condition {
    let name = Arc::<str>::from(field.name());
    !Condition::test(name.into(), Predicate::IsMissing)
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
        for step in self.changes.values().flat_map(Change::steps) {
            write_step(f, "change", step)?;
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
