//! The frame, and the operations that choose its rows and columns.
//!
//! Each operation returns a new frame. **`roles` and `lineages` have one entry for each column of
//! the table**, so whatever moves the columns must move those too.

use std::sync::Arc;

use tamis_core::{
    ErrorKind, Result,
    budget::Budget,
    schema::{Field, Schema, renamed},
    types::{Family, type_info},
    value::Cell,
};
use tamis_vm::condition::Condition;

use super::{
    complement::complement,
    error::FrameError,
    experiment::{Experiment, Population, Role},
    rewrite::rewrite_column,
    step::{Fitted, Lineage},
};
use crate::{
    exec::{binding::columns, table::Table},
    jobs,
    plan::Step,
    planner::Query,
    storage::Cursor,
};

/// A table of observations that belong to one population of one experiment.
#[derive(Clone, Debug)]
pub struct Frame {
    /// The observations. The origin of each row is its ID.
    pub table: Table,
    /// What each column is for.
    pub roles: Vec<Role>,
    pub(super) lineages: Vec<Lineage>,
    /// What the observations are for.
    pub population: Population,
    /// The experiment that it belongs to.
    pub experiment: Experiment,
    /// The steps that have been applied to any column, in order.
    pub steps: Vec<Arc<Fitted>>,
}

impl Frame {
    /// The root of a new experiment. Its observations are for training.
    pub fn new(table: Table) -> Result<Self> {
        let experiment = Experiment::new(end_of_ids(&table)?);
        Ok(Self::without_steps(table, Population::Train, experiment))
    }

    /// A frame in which the columns of numbers are features, and the others are metadata.
    fn without_steps(table: Table, population: Population, experiment: Experiment) -> Self {
        let mut roles = Vec::new();
        let mut lineages = Vec::new();
        for field in table.schema.fields() {
            roles.push(match type_info(field.data_type()).family {
                Family::Number => Role::Feature,
                _ => Role::Metadata,
            });
            lineages.push(Lineage {
                original_name: field.name().into(),
                steps: Vec::new(),
            });
        }
        Self {
            table,
            roles,
            lineages,
            population,
            experiment,
            steps: Vec::new(),
        }
    }

    /// A frame of more observations for this experiment, with new IDs and this frame's roles.
    pub fn attach(&self, table: &Table, population: Population) -> Result<Self> {
        let first_id = self.experiment.reserve_ids(end_of_ids(table)?);
        let layout = &table.store.layout;
        let renumbered = rewrite_column(table, layout, layout.origin(), |block, row| {
            Ok(Cell::Int((first_id + block.origins()[row]).into()))
        })?;
        let mut frame = Self::without_steps(renumbered, population, self.experiment.clone());
        for (role, lineage) in frame.roles.iter_mut().zip(&frame.lineages) {
            *role = match self.find_by_original_name(&lineage.original_name) {
                Some(column) => self.roles[column],
                None => Role::Metadata,
            };
        }
        Ok(frame)
    }

    pub(super) fn find_by_original_name(&self, name: &str) -> Option<usize> {
        self.lineages
            .iter()
            .position(|lineage| *lineage.original_name == *name)
    }

    /// The position of the column that has this name now.
    pub fn find(&self, name: &str) -> Result<usize> {
        Ok(self.table.schema.find(name, ErrorKind::Usage)?)
    }

    /// The observations that match a condition.
    pub fn filter(&self, condition: Condition) -> Result<Self> {
        let plan = Query::of_table(&self.table).with(Step::Filter(condition));
        Ok(Self {
            table: jobs::collect(&plan)?,
            ..self.clone()
        })
    }

    /// Splits the observations in two: those that do not match the condition, and those that do,
    /// which move to `population`.
    pub fn hold_out(&self, condition: Condition, population: Population) -> Result<[Self; 2]> {
        let is_test = self.population == Population::Test;
        if population == Population::Train || (is_test && population != Population::Test) {
            return Err(FrameError::WrongPopulation.into());
        }
        if !self.steps.is_empty() && !is_test {
            return Err(FrameError::HoldOutAfterSteps.into());
        }
        let held_out = Self {
            population,
            ..self.filter(condition.clone())?
        };
        let remaining = self.filter(complement(&condition))?;
        Ok([remaining, held_out])
    }

    /// The named columns, in that order.
    pub fn select(&self, names: &[String]) -> Result<Self> {
        let selected = columns(&self.table.schema, names)?;
        let plan = Query::of_table(&self.table).with(Step::Select(names.to_vec()));
        Ok(Self {
            table: jobs::collect(&plan)?,
            roles: selected.iter().map(|&column| self.roles[column]).collect(),
            lineages: selected
                .iter()
                .map(|&column| self.lineages[column].clone())
                .collect(),
            ..self.clone()
        })
    }

    /// Gives a column another name. Steps that were fitted on it still find it.
    pub fn rename(&self, from: &str, to: &str) -> Result<Self> {
        let column = self.find(from)?;
        let field = renamed(&self.table.schema.fields()[column], to);
        Ok(Self {
            table: self.table.with_schema(self.schema_with(column, field)?),
            ..self.clone()
        })
    }

    /// Its schema with one field replaced.
    pub(super) fn schema_with(&self, column: usize, field: Field) -> Result<Schema> {
        let mut fields = self.table.schema.fields().to_vec();
        fields[column] = field;
        Schema::new(fields)
    }
}

/// One more than the largest origin in a table, or 0 if it is empty.
fn end_of_ids(table: &Table) -> Result<u64> {
    let mut cursor = Cursor::new(&table.store, &Budget::unlimited());
    let mut end = 0;
    for row in table.rows.clone() {
        end = end.max(cursor.number(row)? + 1);
    }
    Ok(end)
}
