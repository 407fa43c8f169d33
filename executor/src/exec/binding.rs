//! A plan bound to the columns of its source. Every mistake in a step shows here, before the first
//! row.

use std::{collections::BTreeMap, fmt};

use tamis_core::{
    ErrorKind, Result,
    error::{excerpt, usage},
    name::Name,
    schema::Schema,
};
use tamis_vm::{
    condition::{Condition, Connective, Node, Predicate},
    program::Program,
};

use super::{change::Change, columns::SourceColumns};
use crate::plan::{Plan, Step};

#[derive(Clone, Debug)]
pub struct Binding {
    pub source: SourceColumns,
    /// The source's columns after filling and converting.
    pub schema: Schema,
    pub changes: BTreeMap<usize, Change>,
    /// The `and` of every filter.
    pub condition: Condition,
    pub program: Program,
    pub select: Vec<usize>,
    pub output: Schema,
}

impl Binding {
    pub fn new(plan: &Plan, source: SourceColumns) -> Result<Self> {
        let mut fields = source.schema.fields().to_vec();
        let (mut changes, mut filters) = (BTreeMap::<usize, Change>::new(), Vec::new());
        let mut select: Vec<usize> = (0..source.visible).collect();
        let find = |name: &str| source.schema.find(name, ErrorKind::Usage);
        for step in &plan.steps {
            match step {
                Step::Filter(condition) => filters.push(condition.clone()),
                Step::Select(names) => select = columns(&source.schema, names)?,
                Step::DropMissing => filters.extend(select.iter().map(|&column| {
                    !Condition::test(
                        std::sync::Arc::<str>::from(fields[column].name()).into(),
                        Predicate::IsMissing,
                    )
                })),
                Step::Fill(name, literal) => {
                    let column = find(name)?;
                    changes.entry(column).or_default().fill(
                        &mut fields[column],
                        literal,
                        plan.float_order,
                    )?;
                }
                Step::Convert(name, unit) => {
                    let column = find(name)?;
                    changes
                        .entry(column)
                        .or_default()
                        .convert(&mut fields[column], unit)?;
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
        Ok(Self {
            output: schema.project(&select)?,
            source,
            schema,
            changes,
            condition,
            program,
            select,
        })
    }

    /// The columns that the condition names, some perhaps twice. The program may need fewer.
    pub fn tested_columns(&self) -> Vec<usize> {
        let mut columns = self.program.columns().to_vec();
        self.condition.visit_tests(&mut |test| {
            let test = if let Node::Not(inner) = test.node() {
                inner
            } else {
                test
            };
            if let Node::Test(name, predicate) = test.node() {
                columns.extend(self.schema.position(&name.0));
                if let Predicate::CompareColumn(_, other) = predicate {
                    columns.extend(self.schema.position(&other.0));
                }
            }
        });
        columns
    }

    /// Whether batches have a spelling for a column.
    pub fn has_raw_text(&self, column: usize) -> bool {
        self.source.has_raw_text.get(column) == Some(&true)
            && self
                .changes
                .get(&column)
                .is_none_or(|change| !change.converts())
    }
}

/// The positions of some names, which must be distinct and at least one.
pub fn columns(schema: &Schema, names: &[String]) -> Result<Vec<usize>> {
    if names.is_empty() {
        return Err(usage("a list of columns needs at least one name"));
    }
    let mut seen = vec![false; schema.fields().len()];
    let position = |name: &String| {
        let column = schema.find(name, ErrorKind::Usage)?;
        match std::mem::replace(&mut seen[column], true) {
            true => Err(usage(format_args!(
                "the column {} is listed twice",
                Name(name)
            ))),
            false => Ok(column),
        }
    };
    names.iter().map(position).collect()
}

/// The steps in the order in which they happen, and the bytecode.
impl fmt::Display for Binding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = |f: &mut fmt::Formatter<'_>, label: &str, text: String| {
            writeln!(f, "{label:<8} {}", excerpt(text.as_bytes(), 2000))
        };
        for step in self.changes.values().flat_map(Change::steps) {
            line(f, "change", step.clone())?;
        }
        line(f, "filter", self.condition.to_string())?;
        line(
            f,
            "select",
            self.output
                .fields()
                .iter()
                .map(|field| field.to_string())
                .collect::<Vec<_>>()
                .join(", "),
        )?;
        write!(f, "program\n{}", self.program)
    }
}
