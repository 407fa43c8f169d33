//! Takes the rows of a sort. They are held until they fill their memory, and are then ordered and stored
//! as a run. If that never happens, they are ordered once, and nothing is stored or merged.

use std::{ops::Range, sync::Arc};

use tamis_core::{Result, budget::Buffer};

use super::{
    format::KeyFormat,
    held::HeldRows,
    ordered::{OrderedReader, OrderedRows},
    picked::Picked,
    runs::{RunWriter, Runs},
};
use crate::{
    runtime::{
        context::Context,
        memory::{MemoryPlan, Share},
        parallel,
    },
    storage::{block::Block, layout::Layout},
};

/// Each thread gathers at most so many tasks of a run, before their blocks are stored.
const MAX_TASKS_PER_STEP: usize = 16;

/// The result of a sort.
#[derive(Clone)]
pub enum SortedBlocks {
    /// All the rows have fitted in memory.
    Held(Arc<OrderedRows>),
    /// They are in so [few](Runs::few) runs that those can be merged at once.
    Runs(Arc<Runs>),
}

impl SortedBlocks {
    /// The columns of the rows.
    pub fn layout(&self) -> &Arc<Layout> {
        match self {
            Self::Held(rows) => rows.layout(),
            Self::Runs(runs) => runs.layout(),
        }
    }

    /// Hands up to `limit` first rows to `consume`, a block at a time.
    pub fn each_block(
        &self,
        limit: u64,
        context: &Context,
        mut consume: impl FnMut(Block) -> Result<()>,
    ) -> Result<()> {
        let budget = &context.budget;
        let memory = context.memory_plan(Share::HOLDING_SCAN);
        match self {
            Self::Held(rows) => {
                let reader = rows.reader(false, memory);
                for task in 0..reader.tasks() {
                    context.check()?;
                    for piece in reader.pieces(task, budget)?.drain() {
                        consume(reader.block(piece, rows.layout(), budget)?)?;
                    }
                }
            }
            Self::Runs(runs) => {
                let mut merger = runs.merger(budget)?;
                let mut picked = Picked::new(budget);
                let max_rows = runs
                    .layout()
                    .rows_in(memory.block_bytes(), memory.batch_rows);
                let mut left = limit;
                while merger.pick(left.min(max_rows as u64) as usize, &mut picked)? {
                    context.check()?;
                    left -= picked.picks.len() as u64;
                    for piece in picked.pieces(memory)?.drain() {
                        consume(picked.rows(piece)?)?;
                    }
                }
            }
        }
        Ok(())
    }
}

/// The rows of a sort so far.
pub struct Sorter<'a> {
    context: &'a Context,
    format: &'a KeyFormat,
    /// The columns that hold the values of the key.
    keys: &'a [usize],
    layout: Arc<Layout>,
    /// The first columns, which are all that a stored run needs.
    pub stored_layout: Arc<Layout>,
    /// No more than so many first rows are wanted.
    pub limit: u64,
    /// Whether stored runs, and so the result, may have columns of codes.
    pub stores_codes: bool,
    share: Share,
    held: HeldRows<'a>,
    runs: Option<RunWriter<'a>>,
    rows: u64,
}

impl<'a> Sorter<'a> {
    /// A sorter without rows, which holds them in `share` of the budget.
    pub fn new(
        layout: &Arc<Layout>,
        format: &'a KeyFormat,
        keys: &'a [usize],
        share: Share,
        context: &'a Context,
    ) -> Result<Self> {
        Ok(Self {
            context,
            format,
            keys,
            layout: layout.clone(),
            stored_layout: layout.clone(),
            limit: u64::MAX,
            stores_codes: false,
            share,
            held: HeldRows::new(layout, share, context)?,
            runs: None,
            rows: 0,
        })
    }

    /// The rows so far.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// Adds the next rows, whose columns may be codes.
    pub fn push(&mut self, block: Block) -> Result<()> {
        self.rows += block.rows() as u64;
        self.held.push(block)?;
        if self.held.is_full() {
            self.store_run()?;
        }
        Ok(())
    }

    /// All the rows so far, in order. It is then empty.
    pub fn take_sorted(&mut self) -> Result<SortedBlocks> {
        if self.runs.is_none() {
            self.rows = 0;
            return Ok(SortedBlocks::Held(self.take_held(false)?.into()));
        }
        let runs = self.take_runs()?.few(self.context)?;
        Ok(SortedBlocks::Runs(runs.into()))
    }

    /// The same, in stored runs.
    pub fn take_runs(&mut self) -> Result<Runs> {
        self.rows = 0;
        self.store_run()?;
        self.held = HeldRows::new(&self.layout, self.share, self.context)?;
        self.take_writer().finish()
    }

    fn take_held(&mut self, shares: bool) -> Result<OrderedRows> {
        self.held
            .take_ordered(self.format, self.keys, self.limit, shares)
    }

    fn take_writer(&mut self) -> RunWriter<'a> {
        let ties = self.format.ties();
        // Blocks that have been spilled all come back with one dictionary for each column.
        let share = if self.stores_codes {
            Share::NOTHING
        } else {
            Share::SORTED_ROWS
        };
        let open = || RunWriter::new(&self.stored_layout, ties, share, self.context);
        self.runs.take().unwrap_or_else(open)
    }

    fn store_run(&mut self) -> Result<()> {
        let budget = &self.context.budget;
        let memory = self.context.memory_plan(Share::HOLDING_SCAN);
        let memory = memory.for_rows_of(self.layout.origin());
        let rows = self.take_held(self.stores_codes)?;
        let reader = rows.run_reader(self.keys, memory);
        let mut writer = self.take_writer();
        let step = tasks_per_step(&reader, memory, self.context);
        let mut gathered = Vec::new();
        for start in (0..reader.tasks()).step_by(step) {
            let mut pieces = Buffer::new(budget);
            for task in start..reader.tasks().min(start + step) {
                pieces.extend(&reader.pieces(task, budget)?)?;
            }
            for pieces in pieces.chunks(step) {
                let mut jobs = vec![Job::Store(&mut writer, gathered)];
                jobs.extend(pieces.iter().cloned().map(Job::Gather));
                gathered = parallel::map(jobs, memory.threads, &|job| match job {
                    Job::Store(writer, blocks) => store(writer, blocks).map(|()| None),
                    Job::Gather(piece) => self.gather(&reader, piece).map(Some),
                })?;
            }
        }
        store(&mut writer, gathered)?;
        writer.end_run()?;
        self.runs = Some(writer);
        Ok(())
    }

    /// Some rows of the order, and their keys.
    fn gather(&self, reader: &OrderedReader<'_>, piece: Range<usize>) -> Result<[Block; 2]> {
        let budget = &self.context.budget;
        let rows = reader.block(piece.clone(), &self.stored_layout, budget)?;
        let value_of = |&key: &usize| reader.vector(key, false, piece.clone(), budget);
        let values = Buffer::collect(budget, self.keys.iter().map(value_of))?;
        Ok([rows, self.format.encode(&values, piece.len(), budget)?])
    }
}

/// What a thread does while a run is stored. One stores the last blocks while the others gather the next.
enum Job<'j, 'a> {
    Store(&'j mut RunWriter<'a>, Vec<Option<[Block; 2]>>),
    Gather(Range<usize>),
}

fn store(writer: &mut RunWriter<'_>, blocks: Vec<Option<[Block; 2]>>) -> Result<()> {
    blocks
        .into_iter()
        .flatten()
        .try_for_each(|keyed| writer.push(keyed))
}

/// How many blocks are gathered before they are stored. Each may be several times the usual size, with its
/// text and its keys, and those of two steps are held at once.
fn tasks_per_step(reader: &OrderedReader<'_>, memory: MemoryPlan, context: &Context) -> usize {
    let fitting = Share::SORT_RESERVE.of(&context.budget) / (12 * memory.block_bytes());
    let wanted = reader.tasks().min(MAX_TASKS_PER_STEP * memory.threads);
    fitting.min(wanted).max(1)
}
