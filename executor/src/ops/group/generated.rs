//! A source whose rows are generated when it is run, such as the flat form of groups.
//!
//! A result that is a source can be filtered, summarized and written like any file. **The
//! generator is called once for each task of every run**, on several threads.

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
        position::FilePosition,
        source::Source,
        table::{BlockBatch, Table},
        worker::{Worker, WorkerPool},
    },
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

/// The schema of these columns. An added one gains a trailing `_` for as long as its name is taken.
fn schema_of(columns: Vec<OutputColumn>) -> Result<Schema> {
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

type Generator = dyn Fn(u64, &Context, &mut Emitter<'_, '_, '_, '_>) -> Flow + Send + Sync;

/// Rows that are made when they are read.
#[derive(Clone)]
pub struct GeneratedRows {
    pub(super) columns: SourceColumns,
    layout: Arc<Layout>,
    receipt: Arc<Receipt>,
    tasks: u64,
    generate: Arc<Generator>,
}

impl GeneratedRows {
    /// The rows that `generate` emits for each of so many tasks. They take their receipt and their token
    /// for a missing value from `parent`.
    pub fn new(
        parent: &Table,
        columns: Vec<OutputColumn>,
        tasks: u64,
        generate: impl Fn(u64, &Context, &mut Emitter<'_, '_, '_, '_>) -> Flow + Send + Sync + 'static,
    ) -> Result<Self> {
        let kinds = columns
            .iter()
            .map(|own| (own.field.data_type(), own.has_raw_text));
        Ok(Self {
            layout: Layout::new(kinds),
            columns: SourceColumns {
                has_raw_text: columns.iter().map(|own| own.has_raw_text).collect(),
                missing: parent.missing.clone(),
                ..SourceColumns::of(schema_of(columns)?)
            },
            receipt: parent.receipt.clone(),
            tasks,
            generate: Arc::new(generate),
        })
    }

    /// The same, for a generator that sets a line of JSON after the columns.
    pub(super) fn with_json_line(mut self) -> Self {
        let line = self.layout.origin();
        let kinds = (0..line).map(|column| self.layout.kind(column));
        self.layout = Layout::with_json_line(kinds.chain([Layout::BYTES]), Some(line));
        self.columns.has_json_lines = true;
        self
    }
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

impl Source for GeneratedRows {
    fn columns(&self) -> SourceColumns {
        self.columns.clone()
    }

    fn run(&mut self, _: &Binding, pool: &mut WorkerPool<'_>) -> Result<()> {
        let backlog_bytes = pool.memory.backlog_bytes(pool.memory.block_bytes());
        pool.work(
            self.tasks,
            FilePosition::default(),
            backlog_bytes,
            &|worker| {
                let context = worker.context;
                let mut emitter = Emitter {
                    block: Block::open(&self.layout, worker.memory, &context.budget)?,
                    arena: Arena::new(&context.budget),
                    worker,
                };
                loop {
                    let task = emitter.worker.next_task()?;
                    if task >= self.tasks {
                        return Ok(());
                    }
                    (self.generate)(task, context, &mut emitter)?;
                    emitter.flush()?;
                }
            },
        )
    }

    fn parent_receipt(&self) -> Option<Arc<Receipt>> {
        Some(self.receipt.clone())
    }
}
