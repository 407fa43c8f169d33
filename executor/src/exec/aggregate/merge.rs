//! Merges partial rows into whole groups, in any amount of memory.
//!
//! A group that only one table has is whole already, and stays where it is. Of the others, a few are merged
//! into one table. Many are dealt to partitions, which are merged on all threads. A table that is full sends
//! the rows of new keys to its overflow, each file of which is then merged in the same way.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use foldhash::quality::RandomState;
use tamis_core::{Result, budget::Buffer, sync::lock};

use super::{spec::TableSpec, table::GroupTable};
use crate::{
    runtime::{context::Context, memory::Share, parallel},
    storage::{
        Block, Store, StoreWriter,
        keys::{Overflow, Overlap, Partitions},
    },
};

/// Up to this many partial rows are merged sooner than they are dealt and threads are started.
const MAX_SERIAL_GROUPS: u64 = 128 << 10;

/// Tables whose keys recur mostly have the same ones, so nearly all would be dealt. Few threads do that more
/// slowly than one merges them. This limits the product of the threads and the groups of all tables.
const MAX_SERIAL_RECURRING: u64 = 1 << 20;

/// What is called with a table and those of its groups that are whole, perhaps on several threads at once.
pub type Visit<'v> = dyn Fn(&GroupTable<'_>, &[u32]) -> Result<()> + Sync + 'v;

/// The partitions of one table, which all workers share. They are opened when they are first needed.
pub struct SharedPartitions<'a> {
    spec: &'a TableSpec,
    share: Share,
    context: &'a Context,
    partitions: OnceLock<Partitions<'a>>,
}

impl<'a> SharedPartitions<'a> {
    /// Partitions that keep `share` of the budget in memory.
    pub fn new(spec: &'a TableSpec, share: Share, context: &'a Context) -> Self {
        Self {
            spec,
            share,
            context,
            partitions: OnceLock::new(),
        }
    }

    fn add_block(&self, block: &Block) -> Result<()> {
        let open = || {
            Partitions::new(
                self.spec.keyed_layout(),
                usize::MAX,
                self.share,
                self.context,
            )
        };
        let mut all_rows = Buffer::new(&self.context.budget);
        let partitions = self.partitions.get_or_init(open);
        partitions.add(
            &|column| block.column(column),
            block.all_rows(&mut all_rows)?,
        )
    }

    /// Adds the partial row of each group of a table.
    pub fn add_table(&self, table: GroupTable<'_>) -> Result<()> {
        table.export_all(self.context, |block| self.add_block(&block))
    }

    fn finish(self) -> Result<Vec<Arc<Store>>> {
        let partitions = self.partitions.into_inner();
        partitions.map_or(Ok(Vec::new()), Partitions::finish)
    }
}

/// All that is known of the groups of one table, not yet merged.
pub struct Pieces<'a> {
    pub partitions: SharedPartitions<'a>,
    pub tables: Vec<GroupTable<'a>>,
    pub stores: Vec<Arc<Store>>,
}

impl<'a> Pieces<'a> {
    /// The partial rows, in any order. `rest` must have their layout.
    pub fn export(mut self, mut rest: StoreWriter<'_>) -> Result<Vec<Arc<Store>>> {
        for table in self.tables {
            table.export_all(self.partitions.context, |block| rest.push(block))?;
        }
        self.stores.push(rest.finish()?);
        self.stores.extend(self.partitions.finish()?);
        Ok(self.stores)
    }

    /// Calls `visit` with each of some tables, which together have every group once, and take about
    /// `max_bytes` at a time. The partial rows in `last` are merged after all others, in their order.
    pub fn merge(self, last: Vec<Arc<Store>>, max_bytes: usize, visit: &Visit<'_>) -> Result<()> {
        let Self {
            partitions,
            tables,
            stores,
        } = self;
        let SharedPartitions { spec, context, .. } = partitions;
        let threads = context.memory_plan(Share::HOLDING_SCAN).threads;
        let in_tables = tables.iter().map(|table| table.count() as u64);
        let groups: u64 = in_tables.chain(stores.iter().map(|store| store.rows)).sum();
        let is_alone = tables.len() == 1 && stores.is_empty();
        let keys_recur = stores.is_empty() && !tables.iter().any(GroupTable::has_rare_keys);
        let are_few = groups <= MAX_SERIAL_GROUPS
            || (keys_recur && groups * threads as u64 <= MAX_SERIAL_RECURRING)
            || spec.keys.is_empty();
        if partitions.partitions.get().is_none() && (are_few || is_alone) {
            let mut tables = tables.into_iter();
            let mut first = match tables.next() {
                Some(table) => table,
                None => GroupTable::new(spec, max_bytes, &context.budget)?,
            };
            first.keys.max_bytes = first.keys.max_bytes.max(max_bytes);
            let mut merger = Merger::new(first, context);
            for table in tables {
                table.export_all(context, |block| merger.add_block(&block))?;
            }
            for store in stores.into_iter().chain(last) {
                merger.add_store(&store)?;
            }
            return merger.finish(visit);
        }
        if partitions.partitions.get().is_none() && stores.is_empty() && last.is_empty() {
            let shared = visit_own_groups(tables, &partitions, visit)?;
            if let Some(store) = shared {
                return merge_store(store, spec, max_bytes, context, visit);
            }
        } else {
            parallel::for_each(tables, threads, &|table| partitions.add_table(table))?;
        }
        for store in stores.into_iter().chain(last) {
            store.each(context, |_, block| partitions.add_block(block))?;
        }
        parallel::for_each(partitions.finish()?, threads, &|store| {
            merge_store(store, spec, max_bytes / threads, context, visit)
        })
    }
}

/// Visits the groups that only one of the tables has. The partial rows of the others go to the partitions,
/// or if they are few, to the store that it returns.
fn visit_own_groups(
    mut tables: Vec<GroupTable<'_>>,
    partitions: &SharedPartitions<'_>,
    visit: &Visit<'_>,
) -> Result<Option<Arc<Store>>> {
    let SharedPartitions { spec, context, .. } = *partitions;
    let threads = context.memory_plan(Share::HOLDING_SCAN).threads;
    let hasher = RandomState::default();
    let hashes = parallel::map(tables.iter_mut().collect(), threads, &|table| {
        table.keys.close();
        table.keys.hashes(&hasher)
    })?;
    let overlap = Overlap::new(&hashes, threads, &context.budget)?;
    let groups = parallel::map(hashes, threads, &|hashes| overlap.split(&hashes))?;
    drop(overlap);
    let shared_groups: usize = groups.iter().map(|[_, shared]| shared.len()).sum();
    let are_few = shared_groups as u64 <= MAX_SERIAL_GROUPS;
    let few = StoreWriter::new(&spec.partial_layout(), Share::ROW_NUMBERS, context);
    let few = Mutex::new(few);
    let jobs = Vec::from_iter(tables.into_iter().zip(groups));
    parallel::for_each(jobs, threads, &|(table, [own, shared])| {
        table.export(&shared, context, |block| {
            if are_few {
                lock(&few).push(block)
            } else {
                partitions.add_block(&block)
            }
        })?;
        visit(&table, &own)
    })?;
    let few = few.into_inner().unwrap_or_else(PoisonError::into_inner);
    are_few.then(|| few.finish()).transpose()
}

fn merge_store(
    store: Arc<Store>,
    spec: &TableSpec,
    max_bytes: usize,
    context: &Context,
    visit: &Visit<'_>,
) -> Result<()> {
    let mut table = GroupTable::new(spec, max_bytes, &context.budget)?;
    table.keys.expect(store.rows as usize);
    let mut merger = Merger::new(table, context);
    merger.overflow.expected_rows = Some(store.rows);
    merger.add_store(&store)?;
    drop(store);
    merger.finish(visit)
}

/// A table, and the rows that did not fit it.
struct Merger<'a> {
    context: &'a Context,
    table: GroupTable<'a>,
    overflow: Overflow<'a>,
    /// The list 0, 1, 2, …, which selects every row of a block.
    all_rows: Buffer<u32>,
}

impl<'a> Merger<'a> {
    /// A merger that starts with the groups of `table`.
    fn new(table: GroupTable<'a>, context: &'a Context) -> Self {
        Self {
            context,
            overflow: Overflow::new(table.spec.keyed_layout(), context),
            table,
            all_rows: Buffer::new(&context.budget),
        }
    }

    fn add_store(&mut self, store: &Store) -> Result<()> {
        store.each(self.context, |_, block| self.add_block(block))
    }

    fn add_block(&mut self, block: &Block) -> Result<()> {
        let all_rows = block.all_rows(&mut self.all_rows)?;
        for rows in all_rows.chunks(self.table.step_rows()) {
            let may_insert = self
                .overflow
                .allows_new_keys(self.table.count(), self.table.is_full());
            self.table.import(block, rows, may_insert)?;
            self.overflow.defer(rows, &self.table.keys)?;
        }
        self.overflow.write(&|column| block.column(column))
    }

    fn finish(self, visit: &Visit<'_>) -> Result<()> {
        let mut table = self.table;
        let files = self.overflow.finish()?;
        table.keys.close();
        visit(&table, &table.all_groups()?)?;
        let spec = table.spec;
        let max_bytes = table.keys.max_bytes;
        // The table of each file needs the memory that this one holds.
        drop(table);
        let merge = |file| merge_store(file, spec, max_bytes, self.context, visit);
        files.into_iter().try_for_each(merge)
    }
}
