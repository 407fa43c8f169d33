//! Collects the keys of the other tables that a plan's conditions name, as in `x in planes(id)`.
//!
//! **Only a table that the plan supplies is ever opened.** The text of a condition cannot name a file.

use std::sync::{Arc, Mutex, PoisonError};

use tamis_core::{Result, bits, sync::lock};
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
use crate::{
    plan::Plan,
    runtime::{context::Context, memory::Share, pool::Flow},
    storage::keys::KeyFileWriter,
};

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
    context: &'a Arc<Context>,
    /// Once the set takes this much, other keys go to a file.
    max_bytes: usize,
    keys: Mutex<(KeySet, Option<KeyFileWriter<'a>>)>,
}

impl<'a> KeyCollector<'a> {
    /// A collector without keys, for one of so many `tables`.
    pub fn new(binding: &'a Binding, tables: usize, context: &'a Arc<Context>) -> Result<Self> {
        Ok(Self {
            binding,
            context,
            // The set may double with its last keys.
            max_bytes: Share::OTHER_TABLES.among(2 * tables).of(&context.budget),
            keys: Mutex::new((KeySet::new(&context.budget)?, None)),
        })
    }

    /// The keys, under the name by which conditions ask for them.
    pub fn finish(self, name: TableColumns) -> Result<TableKeys> {
        let keys = self.keys.into_inner();
        let (mut keys, file) = keys.unwrap_or_else(PoisonError::into_inner);
        if let Some(file) = file {
            keys = keys.with_stored(Arc::new(file.finish(&mut |_| Ok(()))?));
        }
        Ok(TableKeys {
            name,
            fields: self.binding.output_with_units(),
            keys: Arc::new(keys),
        })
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
        let fields = self.binding.output.fields();
        let (keys, file) = &mut *lock(&self.keys);
        if keys.bytes() <= self.max_bytes {
            return Ok(keys.add_rows(fields, &columns, rows.keep)?);
        }
        let rows = bits::rows(rows.keep);
        Ok(
            keys.encode_rows(fields, &columns, rows, |_, key, held| match held {
                Some(_) => Ok(()),
                None => {
                    let file = file.get_or_insert_with(|| KeyFileWriter::new(self.context));
                    file.push(key, &[])
                }
            })?,
        )
    }
}
