//! Fetches from a remote file what a row group will read, in few requests and before it is read.
//!
//! What a row group reads is known only afterwards: a dictionary may rule it out, and a column is not
//! decoded if no row matches. So each is expected to read the same columns as the one before.
//! **A wrong guess costs time or bytes, and never changes a result.**

use std::{
    collections::HashMap,
    ops::Range,
    sync::{Arc, Mutex},
};

use parquet::file::{metadata::ColumnChunkMetaData, page_index::index_reader::decode_offset_index};
use tamis_core::{Result, sync::lock};

use super::{
    page_index::Extent,
    pruner::{RowRange, open_columns},
};
use crate::{
    exec::binding::Binding,
    formats::parquet::{
        columns::Layout,
        error::guarded,
        file::{
            fetched::{Fetched, UnwantedPage, merged, total_bytes},
            first_page_offset,
        },
        row_group::RowGroup,
        source_schema::ColumnOrigin,
    },
    io::bytes::read_ahead_bytes,
    runtime::{context::Context, memory::Share},
};

/// The reader looks beyond each page for the next header, which is seldom longer than this.
const HEADER_BYTES: u64 = 4 << 10;

/// The first row group is fetched whole if it is this small. Pruning it first would take a request
/// that lasts longer than the bytes that it saves.
const SMALL_GROUP_BYTES: u64 = 6 << 20;

/// So many more row groups are fetched ahead for each that has read what the one before did.
const GROUPS_AHEAD_STEP: usize = 8;

/// The most row groups that are fetched before their turn.
const MAX_GROUPS_AHEAD: usize = 16;

/// What has been fetched for the row groups of one file that no worker has begun.
pub struct Lookahead {
    upcoming: Mutex<Upcoming>,
    context: Arc<Context>,
}

struct Upcoming {
    /// The row groups that have not been looked at.
    unseen: Range<usize>,
    /// By the index of each row group, its ranges and their bytes.
    groups: HashMap<usize, (Fetched, u64)>,
}

impl Lookahead {
    /// For a file of which these row groups are read.
    pub fn new(groups: Range<usize>, context: &Arc<Context>) -> Self {
        let upcoming = Upcoming {
            unseen: groups,
            groups: HashMap::new(),
        };
        Self {
            upcoming: Mutex::new(upcoming),
            context: context.clone(),
        }
    }
}

/// What the latest row groups have read, of those that the footer did not rule out.
#[derive(Clone, Default)]
struct History {
    /// The columns that the last one decoded without skipping a page, once there is one.
    whole_columns: Option<Vec<usize>>,
    /// The columns that it decoded at all.
    read_columns: Option<Vec<usize>>,
    /// How many in a row have done the same.
    streak: usize,
}

/// Chooses the ranges to fetch, for all the row groups of a run.
pub struct Prefetcher<'a> {
    binding: &'a Binding,
    decoded_columns: Vec<usize>,
    prunes: bool,
    history: Mutex<History>,
}

impl<'a> Prefetcher<'a> {
    /// For a run that may read these columns.
    pub fn new(binding: &'a Binding, decoded_columns: Vec<usize>, prunes: bool) -> Self {
        Self {
            binding,
            decoded_columns,
            prunes,
            history: Mutex::default(),
        }
    }

    /// Begins the requests for a row group that is about to be pruned, and for some later ones.
    /// `open` opens another copy of any row group of the file.
    pub fn begin<'g>(
        &self,
        group: &mut RowGroup<'_>,
        lookahead: &Lookahead,
        open: impl Fn(usize) -> Result<RowGroup<'g>>,
    ) -> Result<()> {
        let context = &lookahead.context;
        let file = group.reader.file.clone();
        let max_bytes = read_ahead_bytes(&context.budget);
        let threads = context.memory_plan(Share::STREAMING_SCAN).threads as u64;
        let new_fetched =
            || Fetched::new(&file.bytes, file.end.clone(), max_bytes / threads, context);
        let history = lock(&self.history).clone();
        let upcoming = &mut *lock(&lookahead.upcoming);
        let fetched = match upcoming.groups.remove(&group.index) {
            Some((fetched, _)) => fetched,
            None => {
                let mut fetched = new_fetched();
                fetched.add(self.expected_ranges(open(group.index), &history));
                fetched
            }
        };
        group.reader.fetched = Some(Arc::new(Mutex::new(fetched)));

        upcoming.unseen.start = upcoming.unseen.start.max(group.index + 1);
        let max_groups = MAX_GROUPS_AHEAD.min(GROUPS_AHEAD_STEP * history.streak);
        while upcoming.groups.len() < max_groups && !upcoming.unseen.is_empty() {
            context.check()?;
            let index = upcoming.unseen.start;
            let ranges = self.expected_ranges(open(index), &history);
            let bytes = total_bytes(&ranges);
            let held: u64 = upcoming.groups.values().map(|(_, bytes)| bytes).sum();
            if held.saturating_add(bytes) > max_bytes {
                break;
            }
            if !ranges.is_empty() {
                let mut fetched = new_fetched();
                fetched.add(ranges);
                upcoming.groups.insert(index, (fetched, bytes));
            }
            upcoming.unseen.start += 1;
        }
        Ok(())
    }

    /// The ranges that a row group is likely to read. Any error is left for its own turn.
    fn expected_ranges(&self, group: Result<RowGroup<'_>>, history: &History) -> Vec<Range<u64>> {
        let Ok(mut group) = group else {
            return Vec::new();
        };
        let tested = if self.prunes {
            open_columns(&mut group, self.binding)
        } else {
            Ok(Some(Vec::new()))
        };
        let Ok(Some(tested)) = tested else {
            return Vec::new();
        };
        let tested = tested.iter().filter_map(|&column| group.flat_chunk(column));
        let tested: Vec<_> = tested.map(|chunk| chunk.metadata).collect();
        let mut ranges: Vec<_> = tested.iter().flat_map(|chunk| indexes_of(chunk)).collect();
        let bytes_of = |column| chunks_of(&group, column).iter().map(range_of);
        let all: Vec<_> = self
            .decoded_columns
            .iter()
            .copied()
            .flat_map(bytes_of)
            .collect();
        let whole_columns = match &history.whole_columns {
            Some(columns) => columns,
            // Without an index, little is likely to be skipped.
            None if ranges.is_empty() || total_bytes(&all) <= SMALL_GROUP_BYTES => {
                &self.decoded_columns
            }
            None => return ranges,
        };
        if whole_columns.is_empty() && ranges.is_empty() {
            ranges.extend(tested.iter().map(|chunk| dictionary_of(chunk)));
        }
        let chunks = whole_columns
            .iter()
            .flat_map(|&column| chunks_of(&group, column));
        ranges.extend(chunks.map(range_of));
        ranges
    }

    /// Begins the requests for the rows that pruning has left. The columns that the last row group
    /// did not need wait until one of them is read.
    pub fn fetch_rows(&self, group: &RowGroup<'_>, rows: &[RowRange]) -> Result<()> {
        let Some(fetched) = group.reader.fetched.as_ref().filter(|_| !rows.is_empty()) else {
            return Ok(());
        };
        let is_whole = covers_all(rows, group);
        if !is_whole {
            let chunks = self
                .decoded_columns
                .iter()
                .filter_map(|&column| group.flat_chunk(column));
            let indexes = chunks.filter_map(|chunk| offset_index_of(chunk.metadata));
            lock(fetched).add(indexes.collect());
        }
        let read_columns = lock(&self.history).read_columns.clone();
        let mut now = Vec::new();
        let mut later = Vec::new();
        for &column in &self.decoded_columns {
            let pages = if is_whole {
                None
            } else {
                wanted_pages(group, column, rows, fetched)?
            };
            let is_likely = read_columns
                .as_ref()
                .is_none_or(|read| read.is_empty() || read.contains(&column));
            let ranges = if is_likely { &mut now } else { &mut later };
            match pages {
                Some(pages) => ranges.extend(pages),
                None => ranges.extend(chunks_of(group, column).iter().map(range_of)),
            }
        }
        let mut fetched = lock(fetched);
        fetched.add(now);
        fetched.deferred = later;
        Ok(())
    }

    /// Notes what a row group has read.
    pub fn finish(&self, group: &RowGroup<'_>, rows: &[RowRange]) {
        if group.reader.fetched.is_none() {
            return;
        }
        let mut read = self.decoded_columns.clone();
        read.retain(|&column| !rows.is_empty() && group.cursors[column].is_some());
        let whole = if covers_all(rows, group) {
            read.clone()
        } else {
            Vec::new()
        };
        let mut history = lock(&self.history);
        if history.whole_columns.as_ref() != Some(&whole) {
            history.streak = 0;
        }
        history.streak += 1;
        history.whole_columns = Some(whole);
        history.read_columns = Some(read);
    }
}

fn covers_all(rows: &[RowRange], group: &RowGroup<'_>) -> bool {
    rows.iter().map(|range| range.rows.len()).sum::<usize>() == group.row_count()
}

/// The column chunks that hold a column.
fn chunks_of<'a>(group: &'a RowGroup<'_>, column: usize) -> &'a [ColumnChunkMetaData] {
    let chunks = group.reader.file.metadata.row_group(group.index).columns();
    match &group.origins[column] {
        ColumnOrigin::Stored(Layout::Flat(leaf)) => &chunks[*leaf..=*leaf],
        ColumnOrigin::Stored(Layout::Nested { leaves, .. }) => &chunks[leaves.clone()],
        _ => &[],
    }
}

fn range_of(chunk: &ColumnChunkMetaData) -> Range<u64> {
    let start = first_page_offset(chunk);
    start..start + chunk.compressed_size() as u64
}

/// The dictionary page, if there is one, and the header after it.
fn dictionary_of(chunk: &ColumnChunkMetaData) -> Range<u64> {
    let whole = range_of(chunk);
    let end = chunk.data_page_offset() as u64 + HEADER_BYTES;
    whole.start..end.clamp(whole.start, whole.end)
}

fn offset_index_of(chunk: &ColumnChunkMetaData) -> Option<Range<u64>> {
    Extent::new(chunk.offset_index_offset(), chunk.offset_index_length()).map(Extent::range)
}

/// The page index and the Bloom filter of a column chunk.
fn indexes_of(chunk: &ColumnChunkMetaData) -> impl Iterator<Item = Range<u64>> + use<> {
    let column_index = Extent::new(chunk.column_index_offset(), chunk.column_index_length());
    let bloom_filter = Extent::new(chunk.bloom_filter_offset(), chunk.bloom_filter_length());
    let offset_index = offset_index_of(chunk).filter(|_| column_index.is_some());
    let others = column_index.into_iter().chain(bloom_filter);
    others.map(Extent::range).chain(offset_index)
}

/// The ranges of a flat column that hold its dictionary and the pages with some `rows`. The other
/// pages are noted in `fetched`. `None` if the column has no offset index that can be used.
fn wanted_pages(
    group: &RowGroup<'_>,
    column: usize,
    rows: &[RowRange],
    fetched: &Mutex<Fetched>,
) -> Result<Option<Vec<Range<u64>>>> {
    let Some(chunk) = group.flat_chunk(column).map(|chunk| chunk.metadata) else {
        return Ok(None);
    };
    let Some(pages) = read_pages(group, chunk)? else {
        return Ok(None);
    };
    let whole = range_of(chunk);
    let with_next_header = |bytes: Range<u64>| bytes.start..whole.end.min(bytes.end + HEADER_BYTES);
    let mut ranges = vec![with_next_header(whole.start..pages[0].bytes.start)];
    for page in pages {
        let next = rows.partition_point(|range| range.rows.end <= page.rows.start);
        if rows
            .get(next)
            .is_some_and(|range| range.rows.start < page.rows.end)
        {
            ranges.push(with_next_header(page.bytes));
        } else {
            let unwanted = UnwantedPage {
                bytes: page.bytes.end - page.bytes.start,
                rows: page.rows.len(),
            };
            lock(fetched)
                .unwanted_pages
                .insert(page.bytes.start, unwanted);
        }
    }
    Ok(Some(merged(&ranges, 0)))
}

/// Where one data page lies.
struct Page {
    bytes: Range<u64>,
    rows: Range<usize>,
}

/// The pages that an offset index lists, if they cover the rows and end the column chunk, in order.
/// There is at least one.
fn read_pages(group: &RowGroup<'_>, chunk: &ColumnChunkMetaData) -> Result<Option<Vec<Page>>> {
    let reader = &group.reader;
    let max_bytes = Share::PAGE_INDEX.of_free(&reader.budget) as u64;
    let is_usable = |at: &Range<u64>| at.end <= reader.file_size() && at.end - at.start < max_bytes;
    let Some(at) = offset_index_of(chunk).filter(is_usable) else {
        return Ok(None);
    };
    // This read is not counted, so that a receipt is the same wherever the file is.
    let stored = reader.uncounted().read(at.start, at.end - at.start)?;
    let Ok(index) = guarded(|| decode_offset_index(&stored)) else {
        return Ok(None);
    };
    let whole = range_of(chunk);
    let mut pages = Vec::new();
    let mut end = whole.end;
    let mut end_row = group.row_count();
    for location in index.page_locations().iter().rev() {
        let bytes = location.offset as u64..end;
        let rows = location.first_row_index as usize..end_row;
        if bytes.is_empty()
            || rows.is_empty()
            || bytes.start < whole.start
            || bytes.end - bytes.start != location.compressed_page_size as u64
        {
            return Ok(None);
        }
        end = bytes.start;
        end_row = rows.start;
        pages.push(Page { bytes, rows });
    }
    pages.reverse();
    Ok((end_row == 0 && !pages.is_empty()).then_some(pages))
}
