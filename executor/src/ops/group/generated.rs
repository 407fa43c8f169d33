//! A source whose rows are generated when it is run, such as the flat form of groups.
//!
//! A result that is a source can be filtered, summarized and written like any file. **The
//! generator is called once for every run**, so it must start from the beginning each time.

use std::{collections::HashSet, sync::Arc};

use tamis_core::{
    Result,
    arena::Arena,
    schema::{Field, Schema, renamed},
};

use crate::{
    exec::{
        binding::Binding,
        columns::SourceColumns,
        source::{Source, rows_origin},
        table::{BlockBatch, Table},
        worker::{Worker, WorkerPool},
    },
    plan::Plan,
    runtime::{context::Context, pool::Flow, receipt::Receipt},
    storage::{Block, Layout},
};

/// A column of a result.
pub struct OutputColumn {
    field: Field,
    /// Whether its values are held as the text that the input had.
    has_raw_text: bool,
    /// Whether the operation chose its name, which then gives way to the names of the input.
    is_added: bool,
}

impl OutputColumn {
    /// A column of the input, which keeps its name.
    pub fn from_input(field: Field, has_raw_text: bool) -> Self {
        Self {
            field,
            has_raw_text,
            is_added: false,
        }
    }

    /// A column that the operation computes.
    pub fn added(field: Field) -> Self {
        Self::renamed(field, false)
    }

    /// A column of the input under a name that the operation has chosen.
    pub fn renamed(field: Field, has_raw_text: bool) -> Self {
        Self {
            field,
            has_raw_text,
            is_added: true,
        }
    }
}

/// The layout of the blocks that hold these columns.
pub fn layout_of(columns: &[OutputColumn]) -> Arc<Layout> {
    Layout::new(
        columns
            .iter()
            .map(|column| (column.field.data_type(), column.has_raw_text)),
    )
}

/// The schema of these columns. An added one gains a trailing `_` for as long as its name is taken.
pub fn schema_of(columns: Vec<OutputColumn>) -> Result<Schema> {
    let mut taken: HashSet<String> = columns
        .iter()
        .filter(|column| !column.is_added)
        .map(|column| column.field.name().into())
        .collect();
    let mut fields = Vec::with_capacity(columns.len());
    for column in columns {
        if column.is_added {
            let mut name = column.field.name().to_string();
            while !taken.insert(name.clone()) {
                name.push('_');
            }
            fields.push(renamed(&column.field, &name));
        } else {
            fields.push(column.field);
        }
    }
    Schema::new(fields)
}

type Generator = dyn Fn(&Context, &mut Emitter<'_, '_, '_, '_>) -> Flow + Send + Sync;

#[derive(Clone)]
struct GeneratedSource {
    columns: SourceColumns,
    layout: Arc<Layout>,
    receipt: Arc<Receipt>,
    generate: Arc<Generator>,
}

/// A scan of the rows that `generate` emits. It takes its receipt and its word for a missing value
/// from `parent`.
pub fn generated_plan(
    parent: &Table,
    columns: Vec<OutputColumn>,
    generate: impl Fn(&Context, &mut Emitter<'_, '_, '_, '_>) -> Flow + Send + Sync + 'static,
) -> Result<Plan> {
    let layout = layout_of(&columns);
    plan_with_layout(parent, columns, layout, generate)
}

/// The same, for blocks whose `layout` may have a line of JSON after the columns.
pub fn plan_with_layout(
    parent: &Table,
    columns: Vec<OutputColumn>,
    layout: Arc<Layout>,
    generate: impl Fn(&Context, &mut Emitter<'_, '_, '_, '_>) -> Flow + Send + Sync + 'static,
) -> Result<Plan> {
    let has_raw_text = columns.iter().map(|column| column.has_raw_text).collect();
    let source = GeneratedSource {
        columns: SourceColumns {
            has_raw_text,
            has_json_lines: layout.json_line().is_some(),
            missing: parent.missing.clone(),
            ..SourceColumns::of(schema_of(columns)?)
        },
        layout,
        receipt: parent.receipt.clone(),
        generate: Arc::new(generate),
    };
    let origin = rows_origin("the result of grouping".into(), source);
    Ok(parent.receipt.plan_for(origin))
}

/// Collects generated rows in a block, and sends each full block down the pipeline.
pub struct Emitter<'e, 'w, 'p, 'a> {
    worker: &'e mut Worker<'w, 'p, 'a>,
    block: Block,
    arena: Arena,
}

impl Emitter<'_, '_, '_, '_> {
    /// A block with room for at least one more row.
    pub fn block(&mut self) -> Flow<&mut Block> {
        if self.block.is_full() {
            self.flush()?;
        }
        Ok(&mut self.block)
    }

    fn flush(&mut self) -> Flow {
        let rows = 0..self.block.rows();
        BlockBatch::send(&self.block, rows, true, &mut self.arena, self.worker)?;
        self.block.clear();
        self.worker.checkpoint()
    }
}

impl Source for GeneratedSource {
    fn columns(&self) -> SourceColumns {
        self.columns.clone()
    }

    fn run(&mut self, _: &Binding, pool: &mut WorkerPool<'_>) -> Result<()> {
        pool.work_alone(|worker| {
            let context = worker.context;
            let mut emitter = Emitter {
                block: Block::open(&self.layout, worker.memory, &context.budget)?,
                arena: Arena::new(&context.budget),
                worker,
            };
            (self.generate)(context, &mut emitter)?;
            emitter.flush()
        })
    }

    fn parent_receipt(&self) -> Option<Arc<Receipt>> {
        Some(self.receipt.clone())
    }
}
