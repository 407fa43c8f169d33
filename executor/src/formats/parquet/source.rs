//! One or more Parquet files as a source of batches.
//!
//! Each row group is one task. A worker waits for its turn to take the next row group from the
//! queue, and then reads it in parallel with the others. **Pages are as large as the writer made
//! them**, whatever the budget is, so the number of threads is limited to what the pages allow.

use std::{
    mem,
    ops::Range,
    sync::{Arc, Mutex},
};

use parquet::basic::Type as ParquetType;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use tamis_core::{Result, arena::Arena, sync::lock};

use super::{
    columns::Layout,
    file::ParquetFile,
    page_buffers::PageBuffers,
    pruning::is_fully_dictionary_encoded,
    queue::{Dataset, RowGroupQueue, part_rows},
    scan::RowGroupScanner,
    source_schema::{ColumnOrigin, is_always_missing, locate_columns, source_columns},
};
use crate::{
    exec::{
        binding::{Binding, units_in_names},
        columns::SourceColumns,
        pass::Pass,
        position::FilePosition,
        sink::Piece,
        source::{Description, Source},
        worker::{Worker, WorkerPool},
    },
    formats::format::OpenRequest,
    io::input::InputFile,
    plan::{Files, Slice},
    runtime::{
        context::Context,
        memory::{MemoryPlan, Share},
        pool::{Flow, Halt},
        receipt::InputFacts,
    },
};

/// The size to which most writers limit a page.
const USUAL_PAGE_BYTES: i64 = 1 << 20;

/// A cursor holds a dictionary page and a data page, unless its whole column chunk is smaller.
const MAX_HELD_PAGE_BYTES: i64 = 2 * USUAL_PAGE_BYTES;

/// Pages are held both raw and decoded, and are assumed to take this many halves of their size. Byte
/// arrays stay in their page.
const PAGE_EXPANSION_HALVES: u64 = 4;
const BYTE_ARRAY_EXPANSION_HALVES: u64 = 3;

/// What is allowed for each leaf beyond that, since even a small page can decode to many values. Indices
/// into a dictionary are decoded only a batch at a time, and so need less.
const LEAF_OVERHEAD_BYTES: u64 = 128 << 10;
const CODED_LEAF_OVERHEAD_BYTES: u64 = 32 << 10;

/// Parquet files that are read as one table.
pub struct ParquetSource {
    dataset: Dataset,
    context: Arc<Context>,
    columns: SourceColumns,
    allows_pruning: bool,
    /// Whether every value is decoded and checked, even if the result does not need it.
    validates_all: bool,
    wants_digests: bool,
    /// What the latest run found out about the files.
    facts: Vec<InputFacts>,
}

impl ParquetSource {
    /// Lists the files, and takes the schema from the footer of the first.
    pub fn open(request: OpenRequest<'_>) -> Result<Self> {
        let OpenRequest {
            plan,
            files,
            context,
            options,
            cache,
            ..
        } = request;
        let inputs = request.listed_inputs()?;
        let first = Arc::new(ParquetFile::open_first(&inputs[0], context, &cache.footer)?);
        let columns = source_columns(files, &inputs, &first, context)?;
        Ok(Self {
            dataset: Dataset {
                files: files.clone(),
                inputs,
                first,
            },
            context: context.clone(),
            columns,
            allows_pruning: plan.skipping,
            // No row of a Parquet file is ever set aside, so a file for rejects changes nothing.
            validates_all: options.takes_faults,
            wants_digests: plan.digests,
            facts: Vec::new(),
        })
    }

    /// Settings that declare the columns as they were found, so that each part of a split scan can
    /// be read on its own. It fails if the plan does not fit those columns.
    pub fn declared(&self, plan: &Pass) -> Result<Files> {
        self.bound(plan)?;
        Ok(Files {
            schema: Some(self.columns.schema.clone()),
            dialect: self.dataset.files.dialect.clone(),
            ..Files::default()
        })
    }

    /// Divides the row groups of a file into slices of about `target_bytes` each.
    pub fn slices(&self, input: &InputFile, target_bytes: u64) -> Result<Vec<Slice>> {
        let file = self.dataset.first.open_next(input, &self.context, &[])?;
        self.locate_columns(&file)
            .map_err(|error| input.name(error))?;
        let ranges = divide_row_groups(&file.metadata, target_bytes);
        let slices = ranges.into_iter().map(|range| Slice {
            identity: file.bytes.identity(),
            range: Some(range),
            rows_start: None,
            depth: input.depth,
        });
        Ok(slices.collect())
    }

    fn bound(&self, plan: &Pass) -> Result<Binding> {
        let binding = Binding::new(plan, self.columns.clone())?;
        binding.without_needed_units(&self.dataset.files, &plan.demands)
    }

    fn locate_columns(&self, file: &ParquetFile) -> Result<Vec<ColumnOrigin>> {
        locate_columns(
            &self.columns.schema,
            &self.dataset.files,
            &self.dataset.first,
            file,
        )
    }

    /// No more threads work than there are tasks, or than the memory for pages allows.
    fn max_threads(&self, decoded_columns: &[usize], memory: &MemoryPlan) -> u64 {
        let by_memory = memory.page_bytes() as u64 / self.bytes_per_thread(decoded_columns).max(1);
        if self.dataset.inputs.len() > 1 {
            // The row groups of the later files have not been counted.
            return by_memory;
        }
        let file = &self.dataset.first;
        let tasks = file
            .metadata
            .row_groups()
            .iter()
            .enumerate()
            .map(|(index, group)| {
                (group.num_rows() as u64)
                    .div_ceil(part_rows(
                        &self.dataset,
                        (file, index),
                        decoded_columns.len(),
                        &self.context,
                    ) as u64)
                    .max(1)
            });
        by_memory.min(tasks.sum())
    }

    /// An estimate, from the first file, of the pages that one thread may hold at once.
    fn bytes_per_thread(&self, decoded_columns: &[usize]) -> u64 {
        let first = &self.dataset.first;
        // The queue meets the same error, and reports it.
        let Ok(origins) = self.locate_columns(first) else {
            return 0;
        };
        let mut total = 0;
        for &column in decoded_columns {
            let leaves = match &origins[column] {
                ColumnOrigin::Stored(Layout::Flat(leaf)) => *leaf..leaf + 1,
                ColumnOrigin::Stored(Layout::Nested { leaves, .. }) => leaves.clone(),
                ColumnOrigin::Missing => continue,
            };
            for leaf in leaves {
                let groups = first.metadata.row_groups().iter();
                let needs = groups.map(|group| cursor_bytes(group.column(leaf)));
                total += needs.max().unwrap_or(0);
            }
        }
        total
    }

    /// The size of all the files, if each has a known size.
    fn total_bytes(&self) -> Option<u64> {
        let mut total = 0;
        for input in &self.dataset.inputs {
            total += input.size()?;
        }
        Some(total)
    }
}

impl Source for ParquetSource {
    fn columns(&self) -> SourceColumns {
        self.columns.clone()
    }

    fn bind(&mut self, pass: &Pass) -> Result<Binding> {
        self.bound(pass)
    }

    fn run(&mut self, binding: &Binding, pool: &mut WorkerPool<'_>) -> Result<()> {
        let memory = pool.memory;
        let columns = &self.columns;
        // A pass that only gathers keys leaves the faults to the run after it.
        let validates_all = self.validates_all && pool.committer.destinations.faults.is_some();
        let scanner = RowGroupScanner::new(
            columns,
            &self.dataset.files.dialect,
            binding,
            pool.reads(),
            self.allows_pruning,
            validates_all,
        );
        let queue = Mutex::new(RowGroupQueue::new(
            &self.dataset,
            &columns.schema,
            &self.context,
            self.wants_digests,
            &scanner.decoded_columns,
        ));
        let threads = self.max_threads(&scanner.decoded_columns, &memory);
        self.context
            .note_progress(|progress| progress.total_bytes = self.total_bytes());
        pool.work(
            threads,
            FilePosition::default(),
            memory.columnar_backlog_bytes(),
            &|worker| scan_row_groups(&queue, &scanner, worker),
        )?;
        self.facts = mem::take(&mut lock(&queue).facts);
        Ok(())
    }

    fn describe(&mut self) -> Result<Description> {
        let file = &self.dataset.first;
        let mut description = Description::of(self.columns());
        description.offered_units = units_in_names(&self.columns.schema);
        for column in file
            .columns
            .top_level()
            .iter()
            .chain(file.columns.struct_members())
        {
            if is_always_missing(file, column) {
                description
                    .empty_columns
                    .extend(self.columns.schema.position(column.field.name()));
            }
        }
        Ok(description)
    }

    fn inputs(&self) -> Vec<InputFacts> {
        self.facts.clone()
    }
}

/// About the most that a cursor over a column chunk holds.
fn cursor_bytes(chunk: &ColumnChunkMetaData) -> u64 {
    let held_bytes = chunk.uncompressed_size().clamp(0, MAX_HELD_PAGE_BYTES) as u64;
    let halves = match chunk.column_type() {
        ParquetType::BYTE_ARRAY => BYTE_ARRAY_EXPANSION_HALVES,
        _ => PAGE_EXPANSION_HALVES,
    };
    let is_flat = chunk.column_descr().max_rep_level() == 0;
    let overhead = if is_flat && is_fully_dictionary_encoded(chunk) {
        CODED_LEAF_OVERHEAD_BYTES
    } else {
        LEAF_OVERHEAD_BYTES
    };
    halves * held_bytes / 2 + overhead
}

/// The work of one thread: it reads row groups until the queue is empty.
fn scan_row_groups(
    queue: &Mutex<RowGroupQueue<'_>>,
    scanner: &RowGroupScanner<'_>,
    worker: &mut Worker<'_, '_, '_>,
) -> Flow {
    let budget = &worker.context.budget;
    let mut arena = Arena::new(budget);
    let spare_bytes = Share::SPARE_PAGES.among(worker.memory.threads).of(budget);
    let buffers = PageBuffers::new(spare_bytes, budget);
    loop {
        worker.next_task()?;
        worker.wait_for_turn()?;
        let next = lock(queue).pop(worker.counts())?;
        worker.pass_turn();
        let Some(task) = next else {
            return Ok(());
        };
        let file = &task.located.file;
        // The rows that fail a rule are placed by the committer.
        if worker.has_rules() {
            worker.emit(Piece::File(file.path.clone()))?;
        }
        if worker.enter_file(file.path.as_deref()) {
            let rows = task.rows.len() as u64;
            worker.skip_rows(rows);
            let counts = worker.counts();
            counts.skipped_by.folder += rows;
            counts.row_groups += u64::from(task.rows.start == 0);
            counts.row_groups_skipped += u64::from(task.rows.start == 0);
            continue;
        }
        match scanner.scan(&task, &mut arena, &buffers, worker) {
            Ok(()) => {}
            Err(Halt::Stop) => return Err(Halt::Stop),
            Err(Halt::Fail(error)) => {
                let position = FilePosition {
                    path: task.located.file.path.clone(),
                    ..FilePosition::default()
                };
                return Err(Halt::Fail(position.name(error)));
            }
        }
    }
}

/// Ranges of row groups that each hold at least `target_bytes` of compressed data, except the last.
/// A file without row groups gives one empty range.
fn divide_row_groups(metadata: &ParquetMetaData, target_bytes: u64) -> Vec<Range<u64>> {
    let group_count = metadata.num_row_groups() as u64;
    let mut ranges = Vec::new();
    let mut start = 0;
    let mut bytes = 0u64;
    for (end, group) in (1..).zip(metadata.row_groups()) {
        for chunk in group.columns() {
            bytes = bytes.saturating_add(chunk.compressed_size() as u64);
        }
        if bytes >= target_bytes && end < group_count {
            ranges.push(start..end);
            start = end;
            bytes = 0;
        }
    }
    ranges.push(start..group_count);
    ranges
}
