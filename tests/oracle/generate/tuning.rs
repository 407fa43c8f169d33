//! The settings that divide a scan's work, and that must never change its result.

use arbitrary::{Arbitrary, Unstructured};
use proptest::{bool::weighted, prelude::Strategy, sample::select};
use tamis::Scan;

use super::Index;

// In these lists a repeated item is more likely, and the simplest comes first.
const CHUNK_BYTES: &[Option<usize>] = &[
    None,
    None,
    None,
    None,
    None,
    Some(4096),
    Some(333),
    Some(64),
    Some(7),
    Some(1),
];
const THREADS: &[usize] = &[1, 1, 2, 3];
const BATCH_ROWS: &[usize] = &[4096, 4096, 4096, 100, 64, 3, 1];

/// Chunks below this size seldom get several threads. On a busy machine each handover between
/// threads may wait for the scheduler, which makes such a case slow.
const TINY_CHUNK_BYTES: usize = 100;
const TINY_CHUNK_THREADS_ODDS: u8 = 32;

/// The SIMD level, the threads, and the sizes of chunks and batches.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    level: Index,
    chunk_bytes: Option<usize>,
    threads: usize,
    threads_for_tiny_chunks: bool,
    batch_rows: usize,
}

impl Tuning {
    /// Any tuning. It shrinks towards one thread with the default sizes.
    pub fn strategy() -> impl Strategy<Value = Self> + Clone {
        let seldom = weighted(1.0 / f64::from(TINY_CHUNK_THREADS_ODDS));
        (
            Index::strategy(),
            select(CHUNK_BYTES),
            select(THREADS),
            seldom,
            select(BATCH_ROWS),
        )
            .prop_map(
                |(level, chunk_bytes, threads, threads_for_tiny_chunks, batch_rows)| Self {
                    level,
                    chunk_bytes,
                    threads,
                    threads_for_tiny_chunks,
                    batch_rows,
                },
            )
    }

    /// Gives the scan these settings.
    pub fn apply(self, scan: Scan) -> Scan {
        self.apply_with_min_chunk(scan, 1)
    }

    /// Gives the scan these settings, but no chunks smaller than `min_bytes`.
    pub fn apply_with_min_chunk(self, scan: Scan, min_bytes: usize) -> Scan {
        let is_tiny = self
            .chunk_bytes
            .is_some_and(|bytes| bytes < TINY_CHUNK_BYTES);
        let threads = if is_tiny && !self.threads_for_tiny_chunks {
            1
        } else {
            self.threads
        };
        let chunk_bytes = self.chunk_bytes.map(|bytes| bytes.max(min_bytes));
        scan.tuned(self.level.level(), chunk_bytes)
            .threads(threads)
            .batch_rows(self.batch_rows)
    }
}

/// Reads six bytes.
impl Arbitrary<'_> for Tuning {
    fn arbitrary(input: &mut Unstructured<'_>) -> arbitrary::Result<Self> {
        Ok(Self {
            level: input.arbitrary()?,
            chunk_bytes: *input.choose(CHUNK_BYTES)?,
            threads: *input.choose(THREADS)?,
            threads_for_tiny_chunks: input.ratio(1, TINY_CHUNK_THREADS_ODDS)?,
            batch_rows: *input.choose(BATCH_ROWS)?,
        })
    }
}
