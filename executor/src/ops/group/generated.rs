//! A source whose rows are made when it is run, such as the flat form of groups.

use crate::exec::{
    binding::Binding,
    source::{Source, rows_origin},
};
use std::sync::Arc;

use tamis_core::{
    Result,
    arena::Arena,
    schema::{Field, Schema, renamed},
};

use crate::{
    exec::worker::{Worker, WorkerPool},
    plan::Plan,
    runtime::{context::Context, pool::Flow, receipt::Receipt},
};

use crate::{
    exec::{
        columns::SourceColumns,
        table::{BlockBatch, Table},
    },
    storage::{Block, Layout},
};

type Make = dyn Fn(&Context, &mut Emitter<'_, '_, '_, '_>) -> Flow + Send + Sync;

#[derive(Clone)]
pub struct Generated {
    shape: SourceColumns,
    layout: Arc<Layout>,
    receipt: Arc<Receipt>,
    make: Arc<Make>,
}

impl Generated {
    /// A scan of what `make` emits. Each column comes with whether it is emitted as text. `from`
    /// lends its receipt and its missing token.
    pub fn plan(
        from: &Table,
        columns: Vec<(Field, bool)>,
        make: impl Fn(&Context, &mut Emitter<'_, '_, '_, '_>) -> Flow + Send + Sync + 'static,
    ) -> Result<Plan> {
        let layout = Layout::new(
            columns
                .iter()
                .map(|(field, spelled)| (field.data_type(), *spelled)),
        );
        let (fields, spelled) = columns.into_iter().unzip();
        let shape = SourceColumns {
            has_raw_text: spelled,
            missing: from.missing.clone(),
            ..SourceColumns::of(Schema::new(fields)?)
        };
        let source = Self {
            shape,
            layout,
            receipt: from.receipt.clone(),
            make: Arc::new(make),
        };
        Ok(from
            .receipt
            .plan_for(rows_origin("the result of grouping".into(), source)))
    }
}

/// Gives each column that is marked as added a trailing `_` for as long as its name is taken.
pub fn with_free_names(
    mut columns: Vec<(Field, bool)>,
    is_added: impl Fn(usize) -> bool,
) -> Vec<(Field, bool)> {
    let own = columns.iter().enumerate().filter(|(at, _)| !is_added(*at));
    let mut taken: std::collections::HashSet<String> =
        own.map(|(_, (field, _))| field.name().into()).collect();
    for (_, (field, _)) in columns
        .iter_mut()
        .enumerate()
        .filter(|(at, _)| is_added(*at))
    {
        let mut name = field.name().to_string();
        while !taken.insert(name.clone()) {
            name.push('_');
        }
        *field = renamed(field, &name);
    }
    columns
}

pub struct Emitter<'e, 'w, 'p, 'a> {
    worker: &'e mut Worker<'w, 'p, 'a>,
    block: Block,
    arena: Arena,
}

impl Emitter<'_, '_, '_, '_> {
    /// A block with room for at least one more row.
    pub fn block(&mut self) -> Flow<&mut Block> {
        if self.block.is_full() {
            self.send()?;
        }
        Ok(&mut self.block)
    }

    fn send(&mut self) -> Flow {
        BlockBatch::send(
            &self.block,
            0..self.block.rows(),
            true,
            &mut self.arena,
            self.worker,
        )?;
        self.block.clear();
        self.worker.checkpoint()
    }
}

impl Source for Generated {
    fn columns(&self) -> SourceColumns {
        self.shape.clone()
    }

    fn run(&mut self, _: &Binding, pool: &mut WorkerPool<'_>) -> Result<()> {
        pool.work_alone(|worker| {
            let context = worker.context;
            let mut emitter = Emitter {
                block: Block::open(&self.layout, worker.memory, &context.budget)?,
                arena: Arena::new(&context.budget),
                worker,
            };
            (self.make)(context, &mut emitter)?;
            emitter.send()
        })
    }

    fn parent_receipt(&self) -> Option<Arc<Receipt>> {
        Some(self.receipt.clone())
    }
}
