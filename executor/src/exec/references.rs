//! Collects the keys of the other tables that a plan's conditions name, as in `x in planes(id)`.
//!
//! **Only a table that the plan supplies is ever opened.** The text of a condition cannot name a file.

use std::sync::{Arc, Mutex, PoisonError};

use tamis_core::{Result, budget::Budget, sync::lock};
use tamis_vm::{
    bind::TableKeys,
    condition::{Mention, TableColumns},
    formula::KeySet,
};

use super::{
    batch::Batch,
    binding::Binding,
    sink::{Outlet, Reads, Rows, Sink},
};
use crate::{plan::Plan, runtime::pool::Flow};

/// Each distinct key that a plan names, and the plan of its table. A table that the plan does not
/// supply is left for the binder to report.
pub fn key_plans(plan: &Plan) -> Vec<(&TableColumns, &Plan)> {
    let mut names = Vec::new();
    let mut note = |mention| {
        if let Mention::Table(name) = mention
            && !names.contains(&name)
        {
            names.push(name);
        }
    };
    plan.visit_names(&mut note);
    let key_plans = names
        .into_iter()
        .map(|name| Some((name, &**plan.references.get(&name.table)?)));
    key_plans.flatten().collect()
}

/// The sink that every worker shares, which adds the selected columns of each row to one set.
pub struct KeyCollector<'a> {
    binding: &'a Binding,
    keys: Mutex<KeySet>,
}

impl<'a> KeyCollector<'a> {
    /// A collector without keys.
    pub fn new(binding: &'a Binding, budget: &Budget) -> Result<Self> {
        Ok(Self {
            binding,
            keys: Mutex::new(KeySet::new(budget)?),
        })
    }

    /// The keys, under the name by which conditions ask for them.
    pub fn finish(self, name: TableColumns) -> TableKeys {
        let keys = self.keys.into_inner();
        TableKeys {
            name,
            fields: self.binding.output.fields().to_vec(),
            keys: Arc::new(keys.unwrap_or_else(PoisonError::into_inner)),
        }
    }
}

impl Sink for &KeyCollector<'_> {
    fn reads(&self) -> Reads<'_> {
        Reads::values(&self.binding.select)
    }

    fn add_batch(&mut self, batch: &mut dyn Batch, rows: Rows<'_>, _: &mut dyn Outlet) -> Flow {
        let select = &self.binding.select;
        for &column in select {
            batch.load(column, rows.keep)?;
        }
        let columns: Vec<_> = select.iter().map(|&column| batch.column(column)).collect();
        lock(&self.keys).add_rows(self.binding.output.fields(), &columns, rows.keep)?;
        Ok(())
    }
}
