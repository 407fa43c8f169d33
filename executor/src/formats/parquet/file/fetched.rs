//! The ranges of a remote file that have been asked for ahead of their reads.
//!
//! **These only save time.** A read that lies in none of them makes a request of its own.

use std::{collections::HashMap, mem, ops::Range, sync::Arc};

use crate::{io::bytes::ByteSource, runtime::context::Context};

/// A gap up to this size takes less time to fetch than another request does.
const MAX_GAP_BYTES: u64 = 1 << 20;

/// The least that is held of a range which does not fit in memory.
const MIN_WINDOW_BYTES: u64 = 96 << 10;

/// One range, with the source that serves the reads inside it.
#[derive(Clone)]
pub struct FetchedRange {
    range: Range<u64>,
    source: Arc<dyn ByteSource>,
}

impl FetchedRange {
    /// Begins to fetch a range, of which `max_bytes` may be held at once. `None` if the file is not
    /// remote, or has nothing there.
    pub fn start(
        file: &dyn ByteSource,
        range: Range<u64>,
        max_bytes: u64,
        context: &Arc<Context>,
    ) -> Option<Self> {
        let source = file.prefetch(range.clone(), max_bytes, context)?;
        Some(Self { range, source })
    }

    /// The end of a file, if that has been fetched already.
    pub fn end_of(file: &dyn ByteSource) -> Option<Self> {
        let (start, source) = file.fetched_end()?;
        let range = start..file.size();
        Some(Self { range, source })
    }

    /// Its source, if it holds all of `range`.
    pub fn source_of(&self, range: &Range<u64>) -> Option<&Arc<dyn ByteSource>> {
        contains(&self.range, range).then_some(&self.source)
    }
}

/// A page that pruning has ruled out.
#[derive(Clone, Copy)]
pub struct UnwantedPage {
    /// Its size, with its header.
    pub bytes: u64,
    /// The number of its rows.
    pub rows: usize,
}

/// What has been fetched for one row group.
pub struct Fetched {
    file: Arc<dyn ByteSource>,
    context: Arc<Context>,
    /// The memory for the ranges of one request of [`add`](Self::add).
    max_bytes: u64,
    ranges: Vec<FetchedRange>,
    /// Ranges that are fetched together, once one of them is read.
    pub deferred: Vec<Range<u64>>,
    /// The pages that can be passed over without a look at their headers, by their offsets.
    pub unwanted_pages: HashMap<u64, UnwantedPage>,
}

impl Fetched {
    /// It holds only the end of the file, if that has been fetched.
    pub fn new(
        file: &Arc<dyn ByteSource>,
        end: Option<FetchedRange>,
        max_bytes: u64,
        context: &Arc<Context>,
    ) -> Self {
        Self {
            file: file.clone(),
            context: context.clone(),
            max_bytes,
            ranges: end.into_iter().collect(),
            deferred: Vec::new(),
            unwanted_pages: HashMap::new(),
        }
    }

    /// Begins to fetch those ranges that it lacks. Near ones are merged if all of them fit in
    /// memory. Otherwise each gets a window of its own, because they are read side by side.
    pub fn add(&mut self, mut ranges: Vec<Range<u64>>) {
        ranges.retain(|range| !range.is_empty() && self.find(range).is_none());
        ranges.sort_unstable_by_key(|range| range.start);
        let near = merged(&ranges, MAX_GAP_BYTES);
        let fits = total_bytes(&near) <= self.max_bytes;
        let ranges = if fits { near } else { ranges };
        let total = total_bytes(&ranges);
        for range in ranges {
            let share = (range.end - range.start) as f64 / total as f64;
            let window = MIN_WINDOW_BYTES.max((share * self.max_bytes as f64) as u64);
            let max_bytes = if fits { self.max_bytes } else { window };
            let fetched = FetchedRange::start(&*self.file, range, max_bytes, &self.context);
            self.ranges.extend(fetched);
        }
    }

    /// The source for a read.
    pub fn source_of(&mut self, range: &Range<u64>) -> Arc<dyn ByteSource> {
        if self.find(range).is_none() && self.deferred.iter().any(|own| contains(own, range)) {
            let deferred = mem::take(&mut self.deferred);
            self.add(deferred);
        }
        self.find(range)
            .cloned()
            .or_else(|| {
                self.file
                    .prefetch(range.clone(), self.max_bytes, &self.context)
            })
            .unwrap_or_else(|| self.file.clone())
    }

    fn find(&self, range: &Range<u64>) -> Option<&Arc<dyn ByteSource>> {
        self.ranges.iter().find_map(|own| own.source_of(range))
    }
}

fn contains(outer: &Range<u64>, inner: &Range<u64>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

/// The bytes of some ranges together.
pub fn total_bytes(ranges: &[Range<u64>]) -> u64 {
    let lengths = ranges.iter().map(|range| range.end - range.start);
    lengths.fold(0, u64::saturating_add)
}

/// Joins sorted ranges that are at most `max_gap` apart.
pub fn merged(ranges: &[Range<u64>], max_gap: u64) -> Vec<Range<u64>> {
    let mut merged: Vec<Range<u64>> = Vec::new();
    for range in ranges {
        match merged.last_mut() {
            Some(last) if range.start <= last.end.saturating_add(max_gap) => {
                last.end = last.end.max(range.end);
            }
            _ => merged.push(range.clone()),
        }
    }
    merged
}
