//! Cuts blocks into row groups, encodes their columns in the background, and writes them in order.
//!
//! **At most two row groups are held**: one is encoded while the next is filled or encoded.

use std::{collections::VecDeque, io::Write, mem, ops::Range, sync::Arc};

use tamis_core::{
    Result,
    arena::{Arena, pages},
    budget::{Buffer, Charge},
    schema::Schema,
    simd::prefetch_all,
    types::PhysicalType,
    vector::{Entries, Vector},
};

use super::{
    chunk::{ChunkEncoder, Chunks},
    footer::{Footer, MAGIC},
    schema::FileSchema,
    shred::shred,
    values::LeafValues,
};
use crate::{
    formats::{arrow::nested_array, format::BlockWriter, parquet::partition_keys::PARTITION_KEY},
    runtime::{
        background::{Background, Job},
        context::Context,
        memory::Share,
    },
    storage::Block,
};

/// A row group is what a reader skips or gives to a thread, so it stays this small under any
/// budget.
const MAX_GROUP_ROWS: usize = 1 << 17;
const MAX_GROUP_BYTES: usize = 128 << 20;

/// Pages are sized so that a row group has room for about this many of each column.
const PAGES_PER_CHUNK: usize = 4;

/// A smaller page would spend too much on its header. The maximum is the size that readers expect.
const MIN_PAGE_BYTES: usize = 4 << 10;
const MAX_PAGE_BYTES: usize = 1 << 20;

/// The columns of a row group are divided among at most this many jobs.
const MAX_JOBS: usize = 64;

/// A row group that is smaller than this is encoded sooner than a thread is started.
const MIN_PARALLEL_BYTES: usize = 256 << 10;

/// What a job needs for each row: a value or its slice, a level, and a place in a dictionary.
const JOB_BYTES_PER_ROW: usize = 24;

/// What describes a leaf in the schema, and one of its chunks until that is in the footer.
const BYTES_PER_LEAF: usize = 640;

/// Writes one file.
pub struct FileWriter {
    shared: Arc<Shared>,
    /// The row group that is being filled.
    group: RowGroup,
    max_group_bytes: usize,
    /// The jobs of the row groups before it, each with the rows of its group.
    jobs: VecDeque<(Job<Result<Chunks>>, usize)>,
    /// The leaf whose chunk is written next.
    next_leaf: usize,
    threads: usize,
    background: Background,
    footer: Footer,
    /// The key-value metadata.
    metadata: Vec<(&'static str, String)>,
    has_begun: bool,
}

/// What all jobs need.
struct Shared {
    schema: FileSchema,
    context: Arc<Context>,
    page_bytes: usize,
    _charge: Charge,
}

struct RowGroup {
    blocks: Buffer<Block>,
    rows: usize,
    /// The memory of the blocks, and what the jobs will need for them.
    bytes: usize,
}

impl RowGroup {
    fn new(context: &Context) -> Self {
        Self {
            blocks: Buffer::new(&context.budget),
            rows: 0,
            bytes: 0,
        }
    }

    /// What one more block would take, with each dictionary that the block before it does not share.
    /// Spare room is left out, so that the row groups do not depend on which worker made a block.
    fn added_bytes(&self, block: &Block) -> usize {
        let mut bytes = size_of::<Block>();
        for column in 0..=block.layout().origin() {
            let vector = block.vector(column);
            bytes += size_of_val(vector) + vector.used_bytes();
            let Some(entries) = vector.entries() else {
                continue;
            };
            // Comparing addresses first spares a wide table a cache miss for each column.
            let is_same = |own: &Arc<Entries>| {
                Arc::ptr_eq(own, entries) || own.dictionary().id == entries.dictionary().id
            };
            let latest = self
                .blocks
                .last()
                .and_then(|last| last.vector(column).entries());
            if !latest.is_some_and(is_same) {
                bytes += entries.dictionary().bytes();
            }
            if vector.physical_type() == PhysicalType::Bytes {
                bytes += long_text_bytes(vector);
            }
        }
        bytes
    }
}

/// About how much text some codes stand for, beyond the start of each value. If their chunk gets no
/// dictionary, its pages hold all of that.
fn long_text_bytes(codes: &Vector) -> usize {
    const SHORT_BYTES: usize = 32;
    const SAMPLE_STEP: usize = 13;

    let sample = (0..codes.rows() as u32).step_by(SAMPLE_STEP);
    let places = sample.filter_map(|row| codes.place(row));
    let lengths = places.map(|place| codes.values().text(place as usize).len());
    let sampled: usize = lengths.map(|len| len.saturating_sub(SHORT_BYTES)).sum();
    SAMPLE_STEP * sampled
}

impl FileWriter {
    /// Fails at once if the budget cannot hold the description of so many columns.
    pub fn new(schema: &Schema, context: &Arc<Context>) -> Result<Self> {
        let budget = &context.budget;
        let mut charge = budget.charge(BYTES_PER_LEAF * schema.fields().len())?;
        let mut schema = FileSchema::new(schema)?;
        let metadata = mem::take(&mut schema.metadata);
        let leaf_count = schema.leaves.len();
        charge.resize(BYTES_PER_LEAF * leaf_count)?;
        let max_group_bytes = Share::OUTPUT_GROUP.of(budget).min(MAX_GROUP_BYTES);
        let page_bytes = max_group_bytes / PAGES_PER_CHUNK / leaf_count.max(1);
        let threads = context.memory_plan(Share::HOLDING_SCAN).threads;
        Ok(Self {
            shared: Arc::new(Shared {
                schema,
                context: context.clone(),
                page_bytes: page_bytes.clamp(MIN_PAGE_BYTES, MAX_PAGE_BYTES),
                _charge: charge,
            }),
            group: RowGroup::new(context),
            max_group_bytes,
            jobs: VecDeque::new(),
            next_leaf: 0,
            threads,
            background: Background::new(threads),
            footer: Footer::new(context),
            metadata,
            has_begun: false,
        })
    }

    /// Starts the jobs of the group that has been filled, and writes the group before it. So a
    /// long column of one group does not keep the other threads waiting.
    fn end_group(&mut self, out: &mut dyn Write) -> Result<()> {
        let group = Arc::new(mem::replace(
            &mut self.group,
            RowGroup::new(&self.shared.context),
        ));
        if group.rows == 0 {
            return Ok(());
        }
        let column_count = self.shared.schema.columns.len();
        let is_parallel = self.threads > 1 && group.bytes >= MIN_PARALLEL_BYTES;
        let has_room_for_both = self.shared.context.budget.available() > 2 * self.max_group_bytes;
        if !is_parallel || !has_room_for_both {
            self.write_jobs(self.jobs.len(), out)?;
        }
        let earlier_jobs = self.jobs.len();
        let rows = group.rows;
        let columns_per_job = column_count.div_ceil(MAX_JOBS).max(1);
        for start in (0..column_count).step_by(columns_per_job) {
            let columns = start..column_count.min(start + columns_per_job);
            if is_parallel {
                let shared = self.shared.clone();
                let group = group.clone();
                let job = self
                    .background
                    .start(move || shared.encode(&group, columns));
                self.jobs.push_back((job, rows));
            } else {
                self.write_chunks(&self.shared.encode(&group, columns)?, rows, out)?;
            }
        }
        self.write_jobs(earlier_jobs, out)
    }

    /// Waits for so many of the first jobs, and writes their results.
    fn write_jobs(&mut self, count: usize, out: &mut dyn Write) -> Result<()> {
        for _ in 0..count {
            if let Some((job, rows)) = self.jobs.pop_front() {
                self.write_chunks(&job.wait()?, rows, out)?;
            }
        }
        Ok(())
    }

    /// Writes some chunks of a group that has so many rows.
    fn write_chunks(&mut self, chunks: &Chunks, rows: usize, out: &mut dyn Write) -> Result<()> {
        self.begin(out)?;
        out.write_all(&chunks.bytes)?;
        let leaves = &self.shared.schema.leaves;
        for chunk in &chunks.facts {
            self.footer.add_chunk(chunk, &leaves[self.next_leaf])?;
            self.next_leaf += 1;
        }
        if self.next_leaf == leaves.len() {
            self.next_leaf = 0;
            self.footer.end_group(rows)?;
        }
        Ok(())
    }

    fn begin(&mut self, out: &mut dyn Write) -> Result<()> {
        if !self.has_begun {
            self.has_begun = true;
            out.write_all(MAGIC)?;
        }
        Ok(())
    }
}

impl BlockWriter for FileWriter {
    fn write(&mut self, block: Block, out: &mut dyn Write) -> Result<()> {
        if self.group.rows + block.rows() > MAX_GROUP_ROWS {
            self.end_group(out)?;
        }
        let busy_jobs = self.threads.min(self.shared.schema.columns.len());
        self.group.rows += block.rows();
        self.group.bytes +=
            self.group.added_bytes(&block) + JOB_BYTES_PER_ROW * busy_jobs * block.rows();
        self.group.blocks.push(block)?;
        if self.group.bytes >= self.max_group_bytes {
            self.end_group(out)?;
        }
        let done = self.jobs.iter().take_while(|(job, _)| job.is_done());
        self.write_jobs(done.count(), out)
    }

    fn record_keys(&mut self, keys: &Schema) {
        self.metadata.push((PARTITION_KEY, keys.to_string()));
    }

    fn finish(mut self: Box<Self>, out: &mut dyn Write) -> Result<()> {
        self.end_group(out)?;
        self.write_jobs(self.jobs.len(), out)?;
        self.begin(out)?;
        self.footer.write(&self.shared.schema, &self.metadata, out)
    }
}

impl Shared {
    /// The chunks of some columns of a row group.
    fn encode(&self, group: &RowGroup, columns: Range<usize>) -> Result<Chunks> {
        let budget = &self.context.budget;
        pages::expect_bytes(group.bytes, budget.limit());
        let mut encoder = ChunkEncoder::new(self.page_bytes, self.context.level, budget)?;
        for position in columns {
            self.context.check()?;
            let column = &self.schema.columns[position];
            let arena = Arena::new(budget);
            let leaves = self.schema.leaves[column.leaves.clone()].iter();
            let leaves = leaves.map(|leaf| LeafValues::new(leaf, group.rows, &arena, budget));
            let mut leaves = Buffer::collect(budget, leaves)?;
            for (index, block) in group.blocks.iter().enumerate() {
                // Another thread has written the blocks, some time ago.
                let next = group.blocks.get(index + 1);
                if let Some(coded) = next.and_then(|next| next.vector(position).coded()) {
                    prefetch_all(coded.codes);
                }
                let values = block.column(position);
                if let Some(field) = &column.nested {
                    self.context.check()?;
                    // Arrow allocates on its own, and no more than the block holds.
                    let _array_charge = budget.charge(block.bytes())?;
                    let array = nested_array(values, block.rows(), field.data_type())?;
                    shred(field, &array, &mut leaves, budget)?;
                } else if let Some(coded) = block.vector(position).coded() {
                    leaves[0].add_codes(coded)?;
                } else {
                    leaves[0].add_column(values, block.rows())?;
                }
            }
            for leaf in leaves.iter() {
                encoder.add(leaf)?;
            }
        }
        Ok(encoder.finish())
    }
}
