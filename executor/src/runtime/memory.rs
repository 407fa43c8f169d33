//! Every share of the memory budget, with its reason.
//!
//! The budget itself refuses an allocation that would exceed it. The shares here only decide when
//! to spill and how large a buffer is, so that a run of any budget gets by. **The shares of all
//! that is alive at one time must add up to less than the whole**, with room for a growing buffer,
//! which is held twice while it moves.

use std::{sync::OnceLock, thread};

use tamis_core::{bits::WORD_ROWS, budget::Budget};
use tamis_vm::machine::BATCH_ROWS;

use crate::plan::{Hooks, Limits};

/// The budget of a scan that names none.
pub const DEFAULT_MEMORY: usize = 256 << 20;

/// A chunk, its index and its decoded columns then stay in the second level of cache.
const MAX_CHUNK_BYTES: usize = 128 << 10;
const MIN_CHUNK_BYTES: usize = 256;

/// Beyond these sizes, longer reads and larger record batches and blocks save nothing.
const MAX_RECORD_BATCH_READ_BYTES: usize = 1 << 20;
const MAX_RECORD_BATCH_BYTES: usize = 16 << 20;
const MAX_BLOCK_BYTES: usize = 2 << 20;

/// A block of many columns should have so many rows.
const WIDE_BLOCK_ROWS: usize = 512;

/// A chunk's index, its decoded columns and its output can each be several times its size.
const CHUNKS_PER_THREAD: usize = 64;

/// With less than this for each, more threads would only make the chunks too small.
const MIN_THREAD_BYTES: usize = 768 << 10;
const MAX_THREADS: usize = 256;

/// Each column of a chunk has a cost of its own, so a chunk should nearly fill two words of rows even if
/// it then outgrows the cache. A field counts as no shorter and no longer than these.
const RECORDS_PER_READ: usize = 2 * WORD_ROWS - 8;
const MIN_FIELD_BYTES: usize = 3;
const MAX_FIELD_BYTES: usize = 24;

/// What a chunk takes beyond its text follows the number of its fields. So a read of longer ones may be longer.
const USUAL_FIELD_BYTES: usize = 8;

/// What a run holds for each column of its source, apart from its buffers: the name, the type, the
/// guess and the reader, some of them twice. It was measured on CSV, which holds the most.
const COLUMN_BYTES: usize = 1800;

/// What each thread holds for each column, at most: its index, its values and its accumulators.
const THREAD_BYTES_PER_COLUMN: usize = 2048;

/// The descriptions of this many columns count as part of the program, and are not charged.
const FREE_COLUMNS: usize = 4096;

/// What is charged for the descriptions of a source's columns.
pub fn description_bytes(columns: usize) -> usize {
    columns.saturating_sub(FREE_COLUMNS) * COLUMN_BYTES
}

/// What a summary holds for each of its columns, apart from the accumulators: what they measure,
/// and the result.
const SUMMARY_COLUMN_BYTES: usize = 1024;

/// What is charged for that.
pub fn summary_bytes(columns: usize) -> usize {
    columns.saturating_sub(FREE_COLUMNS) * SUMMARY_COLUMN_BYTES
}

/// What the compiled patterns of a scan may take. The caches with which its threads search may take
/// half as much.
pub fn pattern_bytes(limits: &Limits) -> usize {
    limits.memory_bytes.unwrap_or(DEFAULT_MEMORY) / 4
}

/// What tables of keys leave free when they grow beyond their share. It is for their next chunks of text,
/// and for the blocks that are made of them, so a small budget has no room for such growth.
pub fn key_reserve_bytes(budget: &Budget) -> usize {
    (budget.limit() / 8).max(32 << 20)
}

/// One part in so many of the budget.
#[derive(Clone, Copy, Debug)]
pub struct Share(usize);

impl Share {
    /// A scan whose rows go straight to their consumer.
    pub const STREAMING_SCAN: Self = Self(1);
    /// A scan whose job holds rows, and needs the rest for them. Blocks of a store are sized by it
    /// too.
    pub const HOLDING_SCAN: Self = Self(4);
    /// A table that is the only result of its run.
    pub const TABLE: Self = Self(2);
    /// A result that is built while other rows are held.
    pub const RESULT: Self = Self(4);
    /// Rows that wait to be grouped, beside the index of their keys.
    pub const UNGROUPED_ROWS: Self = Self(8);
    /// One of two tables that are held at once, beside an index and a sort.
    pub const ONE_OF_TWO_TABLES: Self = Self(16);
    /// The tables of keys of one operator, with what it holds for each group. Their buffers may have
    /// room for as much again, and a table that is merged grows beside those of the other workers.
    pub const KEY_TABLES: Self = Self(5);
    /// The partial groups that those tables have had no room for.
    pub const PARTITIONS: Self = Self(5);
    /// The keys of the tables that `in` names, and the keys and rows of those that are joined. Their
    /// buffers may have room for as much again.
    pub const OTHER_TABLES: Self = Self(4);
    /// The keys that the workers remember, so as to drop repeated rows early.
    pub const SEEN_KEYS: Self = Self(16);
    /// A list with a number for each row, which is read in order and so loses little by spilling.
    pub const ROW_NUMBERS: Self = Self(32);
    /// The rows that a sort orders in memory, or the blocks that it merges at a time. Ordering them
    /// takes a quarter more.
    pub const SORT_WORKSPACE: Self = Self(4);
    /// The same where nothing but a writer follows the sort.
    pub const WRITTEN_SORT: Self = Self(2);
    /// What a sort leaves free for the blocks of a run that is being stored.
    pub const SORT_RESERVE: Self = Self(8);
    /// The runs that a sort has stored. Their keys may take a quarter as much.
    pub const SORTED_ROWS: Self = Self(16);
    /// The numbers that a sort orders by. Several such lists are alive at once.
    pub const SORT_NUMBERS: Self = Self(64);
    /// A store spills, whatever its share, once no more than this is free.
    pub const STORE_RESERVE: Self = Self(8);
    /// A store that spills every block.
    pub const NOTHING: Self = Self(usize::MAX);
    /// The rows that a columnar writer holds until their group is whole. The group before is held
    /// too, and so are its encoded pages.
    pub const OUTPUT_GROUP: Self = Self(8);
    /// The footer of a columnar file that is being written. The rest of it is spilled.
    pub const OUTPUT_FOOTER: Self = Self(16);
    /// All that the threads of a compressor, or of a decompressor, hold.
    pub const CODEC: Self = Self(4);
    /// Output buffers that are kept for reuse.
    pub const SPARE_BUFFERS: Self = Self(16);
    /// The buffers of pages that are kept for reuse, while half of the budget is free.
    pub const SPARE_PAGES: Self = Self(8);
    /// The rows that set the widths of an aligned table.
    pub const TABLE_WIDTHS: Self = Self(32);
    /// The start of a file that is sniffed. It is held raw and decoded, and is grown fourfold at a
    /// time.
    pub const SAMPLE: Self = Self(4);
    /// Of what is still free: a Bloom filter, which is only worth reading if it leaves room for the
    /// pages.
    pub const BLOOM_FILTER: Self = Self(8);
    /// Of what is still free: a page index as it is stored. Decoded, it is many times larger.
    pub const PAGE_INDEX: Self = Self(64);
    /// A scratch buffer that one long value has grown, and that is kept for the next.
    pub const SCRATCH: Self = Self(256);

    /// Its bytes.
    pub fn of(self, budget: &Budget) -> usize {
        budget.limit() / self.0
    }

    /// The part of it that each of `count` holders has.
    pub fn among(self, count: usize) -> Self {
        Self(self.0.saturating_mul(count))
    }

    /// The same part of what is not in use.
    pub fn of_free(self, budget: &Budget) -> usize {
        budget.available() / self.0
    }
}

/// How a scan spends its share of the budget.
#[derive(Clone, Copy, Debug)]
pub struct MemoryPlan {
    /// The most threads that work at once.
    pub threads: usize,
    /// The size of a read, and of a piece of output.
    pub chunk_bytes: usize,
    /// The most rows in a batch.
    pub batch_rows: usize,
    /// The bytes that each thread may use.
    thread_bytes: usize,
    /// The size to which a read may grow, for records with many fields.
    longest_read: usize,
    /// The size of a block, if that is more than reads call for.
    min_block_bytes: usize,
}

impl MemoryPlan {
    /// The plan for a scan that may use `bytes`.
    pub fn new(bytes: usize, limits: &Limits, hooks: &Hooks) -> Self {
        static CORES: OnceLock<usize> = OnceLock::new();
        let cores =
            || *CORES.get_or_init(|| thread::available_parallelism().map_or(1, usize::from));
        let wanted = match limits.threads {
            // Threads beyond the cores would only take turns. Tests want them for the orders of
            // events that they bring.
            Some(threads) if threads == 1 || hooks.level.is_some() => threads,
            Some(threads) => threads.min(cores()),
            None => cores(),
        };
        let threads = wanted.min(bytes / MIN_THREAD_BYTES).clamp(1, MAX_THREADS);
        let thread_bytes = bytes / threads;
        let longest_read = thread_bytes / CHUNKS_PER_THREAD;
        let chunk_bytes = longest_read.clamp(MIN_CHUNK_BYTES, MAX_CHUNK_BYTES);
        let batch_rows = limits.batch_rows.unwrap_or(BATCH_ROWS).min(BATCH_ROWS);
        Self {
            threads,
            chunk_bytes: hooks.chunk_bytes.unwrap_or(chunk_bytes),
            // A decoded column is no larger than a chunk.
            batch_rows: batch_rows.min(chunk_bytes / size_of::<u64>()),
            thread_bytes,
            longest_read: hooks.chunk_bytes.unwrap_or(longest_read),
            min_block_bytes: 0,
        }
    }

    /// For a source with this many columns, which may leave room for fewer threads.
    pub fn for_source_of(self, columns: usize, budget: &Budget) -> Self {
        let charged_columns = columns.saturating_sub(FREE_COLUMNS).max(1);
        let threads = budget.available() / (charged_columns * THREAD_BYTES_PER_COLUMN);
        Self {
            threads: threads.clamp(1, self.threads),
            ..self
        }
    }

    /// For a preview, which has one thread and reads no more at a time than it may read in all.
    pub fn for_preview(self, max_bytes: usize) -> Self {
        Self {
            threads: 1,
            chunk_bytes: self.chunk_bytes.min(max_bytes),
            longest_read: 0,
            ..self
        }
    }

    /// For one of `count` stores that are written at once. Together, their open blocks take a few
    /// percent of the budget.
    pub fn for_one_of(self, count: usize, budget: &Budget) -> Self {
        Self {
            chunk_bytes: (budget.limit() / count / 128).clamp(64, 32 << 10),
            ..self
        }
    }

    /// For blocks of rows with this many columns. Each column of a block has a cost of its own, so
    /// a wide block should hold hundreds of rows.
    pub fn for_rows_of(self, columns: usize) -> Self {
        self.with_blocks_of(WIDE_BLOCK_ROWS, columns)
    }

    /// The same for a columnar writer. It holds many blocks anyway, so each may be a whole batch.
    pub fn for_row_groups_of(self, columns: usize) -> Self {
        self.with_blocks_of(BATCH_ROWS, columns)
    }

    fn with_blocks_of(self, rows: usize, columns: usize) -> Self {
        let row_bytes = columns.saturating_mul(size_of::<u64>());
        let wanted = row_bytes.saturating_mul(rows);
        let useful = MAX_BLOCK_BYTES.max(row_bytes.saturating_mul(WIDE_BLOCK_ROWS));
        let affordable = (self.thread_bytes / 16).min(useful);
        Self {
            chunk_bytes: self.read_bytes(columns, 0),
            min_block_bytes: self.min_block_bytes.max(wanted.min(affordable)),
            ..self
        }
    }

    /// For a run that makes record batches. Each task gives at least one, and each has a cost of its
    /// own in the library that takes it, so reads are as long as they may be.
    pub fn for_record_batches(self) -> Self {
        Self {
            chunk_bytes: self
                .longest_read
                .min(MAX_RECORD_BATCH_READ_BYTES)
                .max(self.chunk_bytes),
            ..self
        }
    }

    /// The rows in a batch of a chunk that has so many in so many bytes. Each column reads a bit of
    /// every row, so the rows of a long chunk are taken a cache's worth at a time.
    pub fn batch_rows_of(&self, rows: usize, bytes: usize) -> usize {
        let parts = (bytes / MAX_CHUNK_BYTES).max(1);
        let rows = rows.div_ceil(parts).max(1).next_multiple_of(4 * WORD_ROWS);
        rows.min(self.batch_rows)
    }

    /// The size at which a record batch is full. Its text may take as much again.
    pub fn record_batch_bytes(&self) -> usize {
        (self.thread_bytes / 16).min(MAX_RECORD_BATCH_BYTES)
    }

    /// What a sink may hold for the dictionaries of all its columns.
    pub fn dictionary_bytes(&self) -> usize {
        self.thread_bytes / 8
    }

    /// The size of a read of records with this many fields, which take about `record_bytes` each, or 0 if
    /// that is not known.
    pub fn read_bytes(&self, fields: usize, record_bytes: usize) -> usize {
        let field_bytes = (record_bytes / fields.max(1)).clamp(MIN_FIELD_BYTES, MAX_FIELD_BYTES);
        fields
            .saturating_mul(RECORDS_PER_READ * field_bytes)
            .min(self.longest_read * (field_bytes / USUAL_FIELD_BYTES).max(1))
            .max(self.chunk_bytes)
    }

    /// What a worker's arena keeps from one batch to the next. A worker has two, and the rest is
    /// for its chunk and output.
    pub fn arena_bytes(&self) -> usize {
        self.thread_bytes / 4
    }

    /// The size at which a block of rows, or a buffer of changed text, is full.
    pub fn block_bytes(&self) -> usize {
        self.min_block_bytes.max(2 * self.chunk_bytes)
    }

    /// A smaller block is copied into a larger one before it is stored, since each block has a cost
    /// of its own.
    pub fn min_stored_block_bytes(&self) -> usize {
        self.chunk_bytes / 4
    }

    /// The buffer that joins small pieces of output. Larger pieces pass it by.
    pub fn write_buffer_bytes(&self) -> usize {
        (self.chunk_bytes / 8).min(16 << 10)
    }

    /// The results that may wait for their turn, if tasks read `task_bytes` each. A few tasks for
    /// each thread even out their times.
    pub fn backlog_bytes(&self, task_bytes: usize) -> usize {
        4 * task_bytes * self.threads
    }

    /// What a worker of a columnar file may spend on cursors, for all its columns.
    pub fn nested_reader_bytes(&self) -> usize {
        self.thread_bytes / 8
    }

    /// The decoded values of one batch of a columnar file. They are held again in a sink, and in
    /// its output.
    pub fn decoded_batch_bytes(&self) -> usize {
        self.thread_bytes / 16
    }

    /// The raw and decoded pages of all workers of a columnar file. It limits the threads.
    pub fn page_bytes(&self) -> usize {
        self.thread_bytes * self.threads / 4 * 3
    }

    /// The results of a columnar file that may wait for their turn. Its tasks are large, so this is
    /// most of one.
    pub fn columnar_backlog_bytes(&self) -> usize {
        (self.thread_bytes * self.threads / 8).min(32 << 20)
    }
}

/// How the compression of a whole file spends its share of the budget.
#[derive(Clone, Copy, Debug)]
pub struct CodecPlan {
    /// The most blocks or frames that are worked on at once.
    pub threads: usize,
    /// The size of a read of compressed bytes.
    pub read_bytes: usize,
    /// The text that is compressed as one block.
    pub block_bytes: usize,
    /// The limit of a frame that is decompressed beside others, of its window, and of its text.
    pub frame_bytes: usize,
}

impl CodecPlan {
    /// A thread holds an encoder, and a block before and after it is compressed.
    const MIN_THREAD_BYTES: usize = 8 << 20;

    /// The plan for a run with this many threads.
    pub fn new(threads: usize, budget: &Budget) -> Self {
        let bytes = Share::CODEC.of(budget);
        let threads = threads.min(bytes / Self::MIN_THREAD_BYTES).max(1);
        Self {
            threads,
            read_bytes: (bytes / 16).clamp(MIN_CHUNK_BYTES, MAX_CHUNK_BYTES),
            // The largest is the window of zstd, so that little is lost by cutting the text.
            block_bytes: (bytes / 8).clamp(16 << 10, 2 << 20),
            // Besides the threads, one frame is being looked for and one is being read.
            frame_bytes: (bytes / (threads + 2) / 2).min(16 << 20),
        }
    }
}

/// Among how many files an index divides the keys that it cannot hold. Each file needs some
/// kilobytes while it is written.
pub fn spill_partitions(budget: &Budget) -> usize {
    (budget.limit() / (64 << 10)).clamp(4, 32)
}
