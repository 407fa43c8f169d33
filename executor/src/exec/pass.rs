//! The part of a plan that one reading of a source runs, with all else that binding it needs.

use std::{ops::Deref, sync::Arc};

use tamis_core::schema::Field;
use tamis_vm::bind::TableKeys;

use super::{derived::JoinedTable, rules::repeats::ExchangedKeys};
use crate::{
    plan::{Demands, Plan},
    runtime::receipt::InputFacts,
};

/// A plan without stages, ready to be bound. The planner makes one for each stretch of steps
/// between two stages.
#[derive(Clone)]
pub struct Pass {
    /// Its steps are [in acting order](crate::plan::in_acting_order).
    pub plan: Plan,
    /// The keys of the other tables that the steps name.
    pub table_keys: Vec<TableKeys>,
    /// The tables of its joins.
    pub joined: Vec<Arc<JoinedTable>>,
    /// The files from which those keys and tables were read.
    pub other_inputs: Vec<InputFacts>,
    /// The columns that the files have from their paths, while their format binds the pass.
    pub path_fields: Vec<Field>,
    /// What its steps, and all later ones, ask of the columns of its source.
    pub demands: Demands,
    /// In one part of a split scan, the rows that repeat a unique key.
    pub exchanged_keys: Option<Arc<ExchangedKeys>>,
}

impl Pass {
    /// The pass of a plan that names no other table, and has no stage.
    pub fn new(plan: Plan) -> Self {
        Self {
            demands: plan.demands(),
            plan,
            table_keys: Vec::new(),
            joined: Vec::new(),
            other_inputs: Vec::new(),
            path_fields: Vec::new(),
            exchanged_keys: None,
        }
    }
}

impl Deref for Pass {
    type Target = Plan;

    fn deref(&self) -> &Plan {
        &self.plan
    }
}
