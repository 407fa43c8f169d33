//! A source whose rows are made when it is run, such as the flat form of groups.

use std::{fmt, sync::Arc};

use tamis_vm::{
    Result,
    arena::Arena,
    schema::{Field, Schema, renamed},
};

use crate::{
    context::Context,
    crew::{Crew, Flow, Shift},
    plan::Plan,
    receipt::Receipt,
    source::{Provider, Shape},
    table::{Block, BlockBatch, Layout, Table},
};

type Make = dyn Fn(&Context, &mut Emitter<'_, '_, '_>) -> Flow + Send + Sync;

pub struct Generated {
    shape: Shape,
    layout: Arc<Layout>,
    receipt: Arc<Receipt>,
    make: Box<Make>,
}

impl Generated {
    /// A scan of what `make` emits. Each column comes with whether it is emitted as text. `from` lends its receipt and
    /// its missing token.
    pub fn plan(
        from: &Table,
        columns: Vec<(Field, bool)>,
        make: impl Fn(&Context, &mut Emitter<'_, '_, '_>) -> Flow + Send + Sync + 'static,
    ) -> Result<Plan> {
        let layout = Layout::new(columns.iter().map(|(field, spelled)| (field.data_type(), *spelled)));
        let (fields, spelled) = columns.into_iter().unzip();
        let shape = Shape { spelled, missing: from.missing.clone(), ..Shape::of(Schema::new(fields)?) };
        Ok(from.receipt.plan_for(Self { shape, layout, receipt: from.receipt.clone(), make: Box::new(make) }))
    }
}

/// Gives each column that is marked as added a trailing `_` for as long as its name is taken.
pub fn with_free_names(mut columns: Vec<(Field, bool)>, is_added: impl Fn(usize) -> bool) -> Vec<(Field, bool)> {
    let own = columns.iter().enumerate().filter(|(at, _)| !is_added(*at));
    let mut taken: std::collections::HashSet<String> = own.map(|(_, (field, _))| field.name().into()).collect();
    for (_, (field, _)) in columns.iter_mut().enumerate().filter(|(at, _)| is_added(*at)) {
        let mut name = field.name().to_string();
        while !taken.insert(name.clone()) {
            name.push('_');
        }
        *field = renamed(field, &name);
    }
    columns
}

pub struct Emitter<'e, 's, 'a> {
    shift: &'e mut Shift<'s, 'a>,
    block: Block,
    arena: Arena,
}

impl Emitter<'_, '_, '_> {
    /// A block with room for at least one more row.
    pub fn block(&mut self) -> Flow<&mut Block> {
        if self.block.is_full() {
            self.send()?;
        }
        Ok(&mut self.block)
    }

    fn send(&mut self) -> Flow {
        BlockBatch::send(&self.block, 0..self.block.rows(), true, &mut self.arena, self.shift)?;
        self.block.clear();
        self.shift.checkpoint()
    }
}

impl fmt::Debug for Generated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.describe())
    }
}

impl Provider for Generated {
    fn shape(&self) -> Shape {
        self.shape.clone()
    }

    fn run(&self, crew: &mut Crew<'_>) -> Result<()> {
        crew.work_alone(|shift| {
            let context = shift.context;
            let mut emitter = Emitter {
                block: Block::open(&self.layout, shift.pace, &context.budget)?,
                arena: Arena::new(&context.budget),
                shift,
            };
            (self.make)(context, &mut emitter)?;
            emitter.send()
        })
    }

    fn describe(&self) -> String {
        "the result of grouping".into()
    }

    fn receipt(&self) -> Option<Arc<Receipt>> {
        Some(self.receipt.clone())
    }
}
