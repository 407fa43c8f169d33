//! Hands out the row groups of a source in order, and opens each file when its turn comes. A large row
//! group is handed out in parts, so that a file with few of them keeps every thread busy.
//!
//! Only the footers of the files that are being read are held. **Workers must take row groups in
//! the order of their tasks**, because that is the order of the output.

use std::{collections::VecDeque, ops::Range, sync::Arc};

use tamis_core::{Result, schema::Schema};
use tamis_vm::machine::BATCH_ROWS;

use super::{
    columns::Layout,
    file::{ParquetFile, fetch_end, fetched::FetchedRange},
    pruning::Lookahead,
    source_schema::{ColumnOrigin, locate_columns},
};
use crate::{
    io::input::InputFile,
    plan::Files,
    runtime::{context::Context, counts::Counts, receipt::InputFacts},
};

/// The footers of this many remote files are fetched before their turn.
const FOOTERS_AHEAD: usize = 4;

/// A part of a row group has up to this many batches. Each part reads the dictionaries again.
const BATCHES_PER_PART: usize = 64;

/// In a wide table, a part has up to so many batches in all its columns together. With fewer, opening
/// those columns would take too much of its time.
const COLUMN_BATCHES_PER_PART: usize = 1 << 13;

/// Each part also passes over the page headers before it, so there are no more than this.
const MAX_PARTS: usize = 16;

/// With at least so many values to a byte, reading a page again costs little beside decoding a part of it.
const DENSE_VALUES_PER_BYTE: usize = 2;

/// The only row group of a source is halved from so many batches in all its columns, even if each half must
/// read its pages again. Otherwise all threads but one would be idle.
const MIN_HALVED_COLUMN_BATCHES: usize = 512;

/// The rows in each part of a row group, of which so many columns are used. They do not depend on the
/// threads, and so neither do the blocks of any output.
pub fn part_rows(
    dataset: &Dataset,
    (file, group): (&ParquetFile, usize),
    decoded_columns: usize,
    context: &Context,
) -> usize {
    let is_only_group = dataset.inputs.len() == 1 && file.metadata.num_row_groups() == 1;
    let group = file.metadata.row_group(group);
    let rows = group.num_rows() as usize;
    // A remote file is fetched by whole row groups, and lists cannot be passed over by their headers.
    if file.end.is_some() || file.leaves().iter().any(|leaf| leaf.max_rep_level() > 0) {
        return rows.max(1);
    }
    let batch_rows = context.limits.batch_rows.unwrap_or(BATCH_ROWS);
    let batches = rows.div_ceil(batch_rows.clamp(1, BATCH_ROWS));
    let by_rows = batches.div_ceil(BATCHES_PER_PART);
    let column_batches = batches.saturating_mul(decoded_columns);
    let by_values = column_batches.div_ceil(COLUMN_BATCHES_PER_PART);
    let dense_bytes = rows.saturating_mul(group.num_columns()) / DENSE_VALUES_PER_BYTE;
    let parts = if file.writer.writes_small_pages() {
        by_rows.max(by_values)
    } else if group.total_byte_size() as usize <= dense_bytes {
        by_values
    } else {
        1
    };
    let is_halved = is_only_group && batches > 1 && column_batches >= MIN_HALVED_COLUMN_BATCHES;
    rows.div_ceil(parts.clamp(1 + usize::from(is_halved), MAX_PARTS))
        .max(1)
}

/// The files of a source.
pub struct Dataset {
    /// What the plan says about them.
    pub files: Arc<Files>,
    /// The files, in the order in which they are read. There is at least one.
    pub inputs: Vec<InputFile>,
    /// The first file, which stays open because the schema comes from it.
    pub first: Arc<ParquetFile>,
}

/// A file that agrees with the schema of the source.
pub struct LocatedFile {
    /// The open file.
    pub file: Arc<ParquetFile>,
    /// Where it has each column of the source.
    pub origins: Vec<ColumnOrigin>,
    /// What has been fetched for its later row groups, if it is remote.
    pub lookahead: Option<Lookahead>,
}

/// One row group to read, or a part of one.
pub struct RowGroupTask {
    /// Its file.
    pub located: Arc<LocatedFile>,
    /// Its place among the row groups of the file, from 0.
    pub index: usize,
    /// The number of rows of the file that come before it.
    pub first_row: u64,
    /// Its rows that belong to the task.
    pub rows: Range<usize>,
}

/// The row groups that no worker has taken yet.
pub struct RowGroupQueue<'a> {
    dataset: &'a Dataset,
    schema: &'a Schema,
    context: &'a Arc<Context>,
    wants_digests: bool,
    /// The number of columns that the run may read.
    decoded_columns: usize,
    /// The leaves of the first file whose statistics the run may consult.
    used_leaves: Vec<usize>,
    /// The place in the dataset of the next file to open.
    next_input: usize,
    /// The ends of the next files, from the second on, where those are remote.
    ends: VecDeque<Option<FetchedRange>>,
    current: Option<Arc<LocatedFile>>,
    /// The row groups of the current file that are left.
    remaining: Range<usize>,
    /// The number of rows of the current file that come before those.
    next_row: u64,
    /// The rows of the first of those that have been handed out.
    taken_rows: usize,
    /// What a receipt records about each file that has been opened.
    pub facts: Vec<InputFacts>,
}

impl<'a> RowGroupQueue<'a> {
    /// A queue of all the row groups. With `wants_digests`, each file is hashed as it is opened.
    pub fn new(
        dataset: &'a Dataset,
        schema: &'a Schema,
        context: &'a Arc<Context>,
        wants_digests: bool,
        decoded_columns: &[usize],
    ) -> Self {
        let stored = &dataset.first.columns;
        let used = decoded_columns
            .iter()
            .filter_map(|&column| stored.named(schema.fields().get(column)?.name()));
        let used_leaves = used.filter_map(|column| match column.layout {
            Layout::Flat(leaf) => Some(leaf),
            Layout::Nested { .. } => None,
        });
        Self {
            dataset,
            schema,
            context,
            wants_digests,
            decoded_columns: decoded_columns.len(),
            used_leaves: used_leaves.collect(),
            next_input: 0,
            ends: VecDeque::new(),
            current: None,
            remaining: 0..0,
            next_row: 0,
            taken_rows: 0,
            facts: Vec::new(),
        }
    }

    /// Takes the next row group. The bytes of any footer that it needs are added to `counts`.
    pub fn pop(&mut self, counts: &mut Counts) -> Result<Option<RowGroupTask>> {
        loop {
            if let Some(located) = &self.current
                && !self.remaining.is_empty()
            {
                let index = self.remaining.start;
                let row_count = located.file.metadata.row_group(index).num_rows() as usize;
                let decoded_columns = self.decoded_columns;
                let end = self.taken_rows
                    + part_rows(
                        self.dataset,
                        (&located.file, index),
                        decoded_columns,
                        self.context,
                    );
                let task = RowGroupTask {
                    located: located.clone(),
                    index,
                    first_row: self.next_row,
                    rows: self.taken_rows..end.min(row_count),
                };
                self.taken_rows = task.rows.end;
                if self.taken_rows == row_count {
                    self.remaining.start += 1;
                    self.next_row += row_count as u64;
                    self.taken_rows = 0;
                }
                return Ok(Some(task));
            }
            let Some(input) = self.dataset.inputs.get(self.next_input) else {
                return Ok(None);
            };
            // The last footer is released before the next one needs room.
            self.current = None;
            self.context.check()?;
            let file = if self.next_input == 0 {
                self.dataset.first.clone()
            } else {
                let end = self.next_end();
                let first = &self.dataset.first;
                Arc::new(first.open_with_end(input, end, self.context, &self.used_leaves)?)
            };
            self.start_file(input, file, counts)
                .map_err(|error| input.name(error))?;
            self.next_input += 1;
        }
    }

    /// The end of the next file. It begins to fetch those of the files after it.
    fn next_end(&mut self) -> Option<FetchedRange> {
        let inputs = self.dataset.inputs[self.next_input..].iter();
        let unfetched = inputs.take(1 + FOOTERS_AHEAD).skip(self.ends.len());
        self.ends
            .extend(unfetched.map(|input| fetch_end(input, self.context)));
        self.ends.pop_front().flatten()
    }

    fn start_file(
        &mut self,
        input: &InputFile,
        file: Arc<ParquetFile>,
        counts: &mut Counts,
    ) -> Result<()> {
        self.remaining = self.row_groups_to_read(&file)?;
        let earlier = &file.metadata.row_groups()[..self.remaining.start];
        self.next_row = earlier.iter().map(|group| group.num_rows() as u64).sum();

        let blake3 = if self.wants_digests {
            Some(file.bytes.digest(self.context)?)
        } else {
            None
        };
        self.facts.push(InputFacts {
            path: input.path.clone(),
            bytes: file.bytes.size(),
            blake3,
            ..InputFacts::default()
        });
        counts.bytes_read += file.footer_bytes;

        let origins = locate_columns(self.schema, &self.dataset.files, &self.dataset.first, &file)?;
        let lookahead = file
            .end
            .is_some()
            .then(|| Lookahead::new(self.remaining.clone(), self.context));
        self.current = Some(Arc::new(LocatedFile {
            file,
            origins,
            lookahead,
        }));
        Ok(())
    }

    /// All the row groups of a file, unless the scan is one part of a split scan.
    fn row_groups_to_read(&self, file: &ParquetFile) -> Result<Range<usize>> {
        let count = file.metadata.num_row_groups();
        let Some(slice) = &self.dataset.files.slice else {
            return Ok(0..count);
        };
        file.bytes.check_slice(slice)?;
        let Some(range) = &slice.range else {
            return Ok(0..count);
        };
        let start = range.start.min(count as u64) as usize;
        let end = range.end.min(count as u64) as usize;
        Ok(start..end)
    }
}
