//! A plan, with what it needs from this process in order to run.

use std::{
    ops::{Deref, DerefMut},
    sync::Arc,
};

use tamis_core::{ErrorKind, Result, error::Cause};

use crate::{
    exec::{rules::repeats::ExchangedKeys, source::Source, table::Table},
    formats::FormatCache,
    plan::{Origin, Plan, Rows, Step, Transaction},
    runtime::receipt::Receipt,
};

/// Gives a new source over the same rows for each run.
type Opener = Arc<dyn Fn() -> Box<dyn Source> + Send + Sync>;

/// A plan that can be run. A plan only describes the rows in memory that it reads, so that a
/// receipt does not keep them alive. A query has them.
#[derive(Clone)]
pub struct Query {
    /// What is asked.
    pub plan: Plan,
    /// What the formats have parsed in its earlier runs.
    pub cache: Arc<FormatCache>,
    /// In one part of a split scan, the rows that repeat a unique key.
    pub exchanged_keys: Option<Arc<ExchangedKeys>>,
    rows: Vec<(Arc<Rows>, Opener)>,
}

/// A plan was loaded from a recipe, and its rows were in the memory of another process.
#[derive(Debug, thiserror::Error)]
#[error("this recipe read {0}, which was not stored with it")]
struct AbsentRows(String);

impl Cause for AbsentRows {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Usage
    }
}

impl Query {
    /// A query without steps. Each run gets a clone of `source`.
    pub fn of_rows(
        description: String,
        source: impl Source + Clone + Send + Sync + 'static,
    ) -> Self {
        let rows = Arc::new(Rows { description });
        let opener: Opener = Arc::new(move || Box::new(source.clone()));
        Self {
            rows: vec![(rows.clone(), opener)],
            ..Plan::new(Origin::Rows(rows)).into()
        }
    }

    /// A query of a table, with the resources of the run that made it.
    pub fn of_table(table: &Table) -> Self {
        let description = format!("a table of {} rows", table.row_count());
        Self::of_rows(description, table.clone()).after(&table.receipt)
    }

    /// With the resources and the order of floats of the run that made its rows.
    pub fn after(mut self, receipt: &Receipt) -> Self {
        self.limits = receipt.plan.limits.resources();
        self.hooks = receipt.plan.hooks.clone();
        self.float_order = receipt.plan.float_order;
        self
    }

    /// This query with one more step.
    pub fn with(&self, step: Step) -> Self {
        let mut query = self.clone();
        query.steps.push(step);
        query
    }

    /// With its outputs waiting for a transaction.
    pub fn within(mut self, transaction: &Arc<Transaction>) -> Self {
        self.hooks.transaction = Arc::downgrade(transaction);
        self
    }

    /// Another plan over the rows that this query has.
    pub fn with_plan(&self, plan: Plan) -> Self {
        Self {
            plan,
            cache: self.cache.clone(),
            exchanged_keys: self.exchanged_keys.clone(),
            rows: self.rows.clone(),
        }
    }

    /// Supplies the table that conditions call `name`, in place of any earlier one.
    pub fn add_reference(&mut self, name: String, table: Self) {
        self.rows.extend(table.rows);
        self.plan.references.insert(name, Arc::new(table.plan));
    }

    pub(super) fn open_rows(&self, wanted: &Arc<Rows>) -> Result<Box<dyn Source>> {
        match self.rows.iter().find(|(rows, _)| Arc::ptr_eq(rows, wanted)) {
            Some((_, open)) => Ok(open()),
            None => Err(AbsentRows(wanted.description.clone()).into()),
        }
    }
}

impl From<Plan> for Query {
    fn from(plan: Plan) -> Self {
        Self {
            plan,
            cache: Arc::default(),
            exchanged_keys: None,
            rows: Vec::new(),
        }
    }
}

impl Deref for Query {
    type Target = Plan;

    fn deref(&self) -> &Plan {
        &self.plan
    }
}

impl DerefMut for Query {
    fn deref_mut(&mut self) -> &mut Plan {
        &mut self.plan
    }
}

impl PartialEq for Query {
    fn eq(&self, other: &Self) -> bool {
        self.plan == other.plan
    }
}

impl std::fmt::Debug for Query {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.plan.fmt(f)
    }
}
