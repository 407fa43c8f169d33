//! Reads one row group: prunes it, cuts the rows that are left into batches, and gives those to a
//! worker.
//!
//! **Every row is either in a batch or reported as skipped**, in order, so that the counts and the
//! limits of a scan do not depend on pruning.

use std::ops::Range;

use tamis_core::{
    Result,
    arena::{Arena, pages},
    bits,
    budget::Buffer,
    decoded::Slots,
    types::{PhysicalType, type_info},
};
use tamis_parser::dialect::Dialect;
use tamis_vm::{bounds::PruneDecision, machine::ColumnProvider};

use super::{
    batch::RowGroupBatch,
    cursor::ColumnCursor,
    file::FileReader,
    page_buffers::PageBuffers,
    pruning::{ColumnBounds, Prefetcher, RowRange, prune},
    queue::RowGroupTask,
    row_group::RowGroup,
    sentinels::Sentinel,
};
use crate::{
    exec::{binding::Binding, columns::SourceColumns, sink::Reads, worker::Worker},
    runtime::{counts::Counts, memory::MemoryPlan, pool::Flow},
};

/// What is charged for a cursor's small allocations, such as those of the crate's page reader.
const CURSOR_OVERHEAD_BYTES: usize = 512;

/// A row group is a long task, so a worker reports its progress after this many batches.
const BATCHES_PER_CHECKPOINT: usize = 64;

/// What is the same for all the row groups of a run.
pub struct RowGroupScanner<'a> {
    columns: &'a SourceColumns,
    binding: &'a Binding,
    /// The columns that the run may read, in order.
    pub used_columns: Vec<usize>,
    /// Those, and any that it only checks.
    pub decoded_columns: Vec<usize>,
    prunes: bool,
    validates_all: bool,
    prefetcher: Prefetcher<'a>,
    sentinels: Vec<Sentinel>,
}

impl<'a> RowGroupScanner<'a> {
    /// With `validates_all`, every visible column is decoded in every row, so that all faults are
    /// found. Nothing is then pruned.
    pub fn new<'r>(
        columns: &'a SourceColumns,
        dialect: &Dialect,
        binding: &'a Binding,
        reads: impl Iterator<Item = Reads<'r>>,
        allows_pruning: bool,
        validates_all: bool,
    ) -> Self {
        let used_columns = used_columns(binding, reads);
        let sentinels = Sentinel::all(dialect, &columns.schema, &used_columns);
        let prunes = allows_pruning
            && !binding.sees_every_row()
            && !validates_all
            && !may_overflow(columns, binding);
        let mut decoded_columns = used_columns.clone();
        if validates_all {
            decoded_columns.retain(|&column| column >= columns.visible);
            decoded_columns.extend(0..columns.visible);
        }
        let always_prunes = prunes && sentinels.is_empty();
        Self {
            columns,
            binding,
            sentinels,
            used_columns,
            prunes,
            validates_all,
            prefetcher: Prefetcher::new(binding, decoded_columns.clone(), always_prunes),
            decoded_columns,
        }
    }

    /// Reads one row group. The batches are decoded into `arena`, and its pages are held in `buffers`.
    pub fn scan(
        &self,
        task: &RowGroupTask,
        arena: &mut Arena,
        buffers: &PageBuffers,
        worker: &mut Worker<'_, '_, '_>,
    ) -> Flow {
        let budget = &worker.context.budget;
        let mut group = self.open_row_group(task, worker)?;
        group.reader.buffers = buffers.clone();
        if let Some(lookahead) = &task.located.lookahead {
            let open = |index| {
                let group = self.open_row_group(task, worker)?;
                Ok(RowGroup { index, ..group })
            };
            self.prefetcher.begin(&mut group, lookahead, open)?;
        }
        let nested_reader_bytes = size_of::<ColumnCursor>() + CURSOR_OVERHEAD_BYTES;
        let _cursors_charge = budget.charge(self.used_columns.len() * nested_reader_bytes)?;

        // Each part of a row group prunes all of it, and only the first reports that.
        let mut unreported = Counts::default();
        let (machine, mut counts) = worker.machine_and_counts();
        if task.rows.start > 0 {
            counts = &mut unreported;
        }
        let prunes = self.prunes && self.sentinels_in(&group).is_empty();
        let mut ranges = match machine.filter(|_| prunes && group.row_count() > 0) {
            Some(machine) => prune(&mut group, self.binding, machine, counts)?,
            None => Buffer::filled(budget, 1, RowRange::undecided(0..group.row_count()))?,
        };
        // The footer alone cannot mix two versions of a file.
        let reads_beyond_footer = !ranges.is_empty() || group.reader.bytes_read() > 0;
        counts.row_groups += 1;
        counts.row_groups_skipped += u64::from(ranges.is_empty());
        ranges.room(0)?.retain_mut(|RowRange { rows, .. }| {
            *rows = rows.start.max(task.rows.start)..rows.end.min(task.rows.end);
            rows.start < rows.end
        });

        self.prefetcher.fetch_rows(&group, &ranges)?;
        if !ranges.is_empty() {
            pages::expect_bytes(self.decoded_bytes(&group) as usize, budget.limit());
        }
        self.scan_ranges(&mut group, &task.rows, &ranges, arena, worker)?;
        worker.counts().bytes_read += group.reader.take_bytes_read();
        worker.counts().pages_read += group.pages_read();
        if reads_beyond_footer {
            self.prefetcher.finish(&group, &ranges);
            task.located.file.bytes.check_unchanged()?;
        }
        Ok(())
    }

    /// The sentinels that a row group may hold.
    fn sentinels_in(&self, group: &RowGroup<'_>) -> Vec<&Sentinel> {
        Vec::from_iter(self.sentinels.iter().filter(|own| own.may_be_in(group)))
    }

    fn open_row_group<'g>(
        &'g self,
        task: &'g RowGroupTask,
        worker: &Worker<'_, '_, '_>,
    ) -> Result<RowGroup<'g>> {
        let budget = &worker.context.budget;
        let schema = &self.columns.schema;
        let kernel_count = self.binding.program.kernels().len();
        Ok(RowGroup {
            reader: FileReader::new(&task.located.file, worker.context),
            index: task.index,
            first_row: task.first_row,
            schema,
            origins: &task.located.origins,
            max_nested_bytes: worker.memory.nested_reader_bytes() / self.used_columns.len().max(1),
            cursors: Buffer::collect(budget, schema.fields().iter().map(|_| Ok(None)))?,
            decisions: Buffer::filled(budget, kernel_count, PruneDecision::OPEN)?,
        })
    }

    fn scan_ranges(
        &self,
        group: &mut RowGroup<'_>,
        task_rows: &Range<usize>,
        ranges: &[RowRange],
        arena: &mut Arena,
        worker: &mut Worker<'_, '_, '_>,
    ) -> Flow {
        let memory = worker.memory;
        let column_count = self.columns.schema.fields().len();
        let batch_rows = self.batch_rows(group, &memory);
        let mut all_rows = Buffer::filled(&worker.context.budget, bits::words_for(batch_rows), 0)?;
        let mut bounds = self.prunes.then(ColumnBounds::default);
        let sentinels = self.sentinels_in(group);
        let mut next_row = task_rows.start;
        for range in ranges {
            worker.skip_rows((range.rows.start - next_row) as u64);
            worker.expect_rows(range.rows.len());
            for (batch_index, first_row) in range.rows.clone().step_by(batch_rows).enumerate() {
                let rows = first_row..range.rows.end.min(first_row + batch_rows);
                arena.reset(memory.arena_bytes());
                let mut batch = RowGroupBatch {
                    group,
                    slots: Slots::new(arena, column_count, rows.len())?,
                    rows,
                    task_end: task_rows.end,
                    all_match: range.all_match,
                    bounds: bounds.as_mut(),
                };
                bits::fill(&mut all_rows, batch.rows());
                for sentinel in &sentinels {
                    sentinel.refuse_in(&mut batch, &all_rows)?;
                }
                if self.validates_all {
                    for column in 0..self.columns.visible {
                        batch.load(column, &all_rows)?;
                    }
                }
                // The bytes count even if this batch ends the scan.
                let flow = worker.add_batch(&mut batch, None);
                worker.counts().bytes_read += group.reader.take_bytes_read();
                flow?;
                if (batch_index + 1).is_multiple_of(BATCHES_PER_CHECKPOINT) {
                    worker.checkpoint()?;
                } else {
                    worker.check()?;
                }
            }
            next_row = range.rows.end;
        }
        worker.skip_rows((task_rows.end - next_row) as u64);
        Ok(())
    }

    /// The decompressed size of the flat columns that the run may decode.
    fn decoded_bytes(&self, group: &RowGroup<'_>) -> u64 {
        let columns = self.decoded_columns.iter();
        let chunks = columns.filter_map(|&column| group.flat_chunk(column));
        let sizes = chunks.map(|chunk| chunk.metadata.uncompressed_size().max(0) as u64);
        sizes.fold(0, u64::saturating_add)
    }

    /// The number of average rows whose decoded values fit the memory for a batch.
    fn batch_rows(&self, group: &RowGroup<'_>, memory: &MemoryPlan) -> usize {
        let row_count = group.row_count().max(1) as u64;
        // Each column takes a word for each row, beside the bytes that the word may point to.
        let word_bytes = (size_of::<u64>() * self.decoded_columns.len()) as u64;
        let row_bytes = word_bytes.saturating_add(self.decoded_bytes(group) / row_count);
        let rows = memory.decoded_batch_bytes() as u64 / row_bytes.max(1);
        rows.clamp(1, memory.batch_rows as u64) as usize
    }
}

fn used_columns<'r>(binding: &Binding, reads: impl Iterator<Item = Reads<'r>>) -> Vec<usize> {
    let read: Vec<usize> = reads.flat_map(|own| own.columns).copied().collect();
    let judged = binding.rules.iter().flat_map(|set| &set.columns);
    let tested = binding.program.columns().iter().chain(judged);
    let columns = tested.chain(&read).chain(binding.changes.keys());
    let columns = columns.chain(binding.derived_from());
    binding.scope.source_columns(columns.copied())
}

/// A conversion of units that overflows is an error even in a row that the condition rejects, so
/// such a row must not be pruned. Only a float can overflow.
fn may_overflow(columns: &SourceColumns, binding: &Binding) -> bool {
    binding.changes.iter().any(|(&column, change)| {
        let fields = columns.schema.fields();
        change.converts()
            && type_info(fields[column].data_type()).physical_type == PhysicalType::F64
    })
}
