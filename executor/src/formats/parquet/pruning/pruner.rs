//! Finds the ranges of rows in a row group that have to be read.
//!
//! The kinds of metadata are consulted in order of rising cost:
//! statistics, the page index, Bloom filters and dictionaries. Each may decide some of the
//! program's tests, and [`judge`] combines those decisions into one for the whole condition.
//!
//! **Metadata describes the values in the file**, so it says nothing about a column that a step of
//! the scan changes.

use std::ops::Range;

use parquet::{
    basic::{Encoding, Type as ParquetType},
    file::metadata::ColumnChunkMetaData,
};
use tamis_core::{Result, budget::Buffer};
use tamis_vm::{
    bounds::{ColumnStatistics, PruneDecision, judge},
    formula::Formula,
    machine::Machine,
    predicate::BoundPredicate,
};

use super::{
    bloom_filter, geospatial::may_intersect, page_index::PageIndex, statistics::Statistics,
};
use crate::{
    exec::binding::Binding,
    formats::parquet::{
        page::is_dictionary_encoding,
        row_group::{FlatChunk, RowGroup},
    },
    runtime::counts::Counts,
};

/// How often the whole condition is judged for one kind of metadata. Judging it after every test
/// saves reading more metadata, but would take quadratic time in a long program.
const MAX_JUDGEMENTS: usize = 16;

/// A program with more tests is not pruned by dictionaries, since each test goes over all their entries.
const MAX_DICTIONARY_TESTS: usize = 1024;

/// Rows of a row group that have to be read.
#[derive(Clone)]
pub struct RowRange {
    /// The rows, counted from the start of the row group.
    pub rows: Range<usize>,
    /// Whether the metadata proves that all of them match the condition.
    pub all_match: bool,
}

impl RowRange {
    /// Rows on which the condition must still be evaluated.
    pub fn undecided(rows: Range<usize>) -> Self {
        Self {
            rows,
            all_match: false,
        }
    }
}

/// The ranges of a row group that may have matching rows, in order. It records the tests that are
/// decided for the whole row group in `group.decisions`, and what is skipped in `counts`.
pub fn prune(
    group: &mut RowGroup<'_>,
    binding: &Binding,
    machine: &mut Machine,
    counts: &mut Counts,
) -> Result<Buffer<RowRange>> {
    let mut pruner = Pruner::after_footer(group, binding, counts)?;
    counts.skipped_by.page_index += pruner.prune_by_page_index(&mut counts.pages_skipped)?;
    counts.skipped_by.bloom_filter += pruner.prune_by(Pruner::decide_by_bloom_filter)?;
    counts.skipped_by.dictionary += pruner.prune_by(|pruner, kernel_id, column| {
        pruner.decide_by_dictionary(kernel_id, column, machine)
    })?;
    Ok(pruner.ranges)
}

/// The columns that still have an undecided test after the footer has been consulted, which takes no
/// read. `None` if that rules out the row group.
pub fn open_columns(group: &mut RowGroup<'_>, binding: &Binding) -> Result<Option<Vec<usize>>> {
    let pruner = Pruner::after_footer(group, binding, &mut Counts::default())?;
    if pruner.ranges.is_empty() {
        return Ok(None);
    }
    let mut columns = pruner.open_columns();
    if pruner.is_finished() {
        columns.clear();
    }
    Ok(Some(columns))
}

struct Pruner<'a, 'g> {
    group: &'a mut RowGroup<'g>,
    binding: &'a Binding,
    /// The rows that have not been ruled out.
    ranges: Buffer<RowRange>,
}

impl<'a, 'g> Pruner<'a, 'g> {
    /// A pruner that has consulted the partition values and the statistics.
    fn after_footer(
        group: &'a mut RowGroup<'g>,
        binding: &'a Binding,
        counts: &mut Counts,
    ) -> Result<Self> {
        let mut ranges = Buffer::new(&group.reader.budget);
        ranges.push(RowRange::undecided(0..group.row_count()))?;
        let mut pruner = Self {
            group,
            binding,
            ranges,
        };
        counts.skipped_by.statistics += pruner.prune_by(Self::decide_by_statistics)?;
        Ok(pruner)
    }

    fn test(&self, kernel_id: usize) -> &'a BoundPredicate {
        &self.binding.program.kernels()[kernel_id].test
    }

    /// Whether a test is undecided, and metadata could decide it.
    fn is_open(&self, kernel_id: usize) -> bool {
        let is_changed = |column: &usize| {
            self.binding.changes.contains_key(column)
                || *column >= self.binding.source.schema.fields().len()
        };
        self.group.decisions[kernel_id] == PruneDecision::OPEN
            && !self.test(kernel_id).columns().iter().any(is_changed)
    }

    /// Whether each row is either ruled out or known to match.
    fn is_finished(&self) -> bool {
        self.ranges.iter().all(|range| range.all_match)
    }

    /// Consults one kind of metadata that describes the whole row group, and gives the number of
    /// rows that it rules out. `decide` takes the id of a kernel and a column that it tests.
    fn prune_by(
        &mut self,
        mut decide: impl FnMut(&mut Self, usize, usize) -> Result<PruneDecision>,
    ) -> Result<u64> {
        let program = &self.binding.program;
        let kernel_count = program.kernels().len();
        let step = kernel_count.div_ceil(MAX_JUDGEMENTS).max(1);
        // A program without tests is constant, and must still be judged once.
        for first_id in (0..kernel_count.max(1)).step_by(step) {
            if self.is_finished() {
                break;
            }
            for kernel_id in first_id..kernel_count.min(first_id + step) {
                for &column in self.test(kernel_id).columns() {
                    if self.is_open(kernel_id) {
                        self.group.decisions[kernel_id] = decide(self, kernel_id, column)?;
                    }
                }
            }
            let decision = judge(program, |kernel_id| self.group.decisions[kernel_id]);
            if !decision.may_be_true {
                let ruled_out = self.ranges.drain();
                return Ok(ruled_out.map(|range| range.rows.len() as u64).sum());
            }
            for range in self.ranges.iter_mut() {
                range.all_match |= !decision.may_be_other;
            }
        }
        Ok(0)
    }

    fn decide_by_statistics(&mut self, kernel_id: usize, column: usize) -> Result<PruneDecision> {
        let test = self.test(kernel_id);
        if let BoundPredicate::Intersects(_, corners) = test {
            return Ok(PruneDecision::all(may_intersect(
                self.group, column, *corners,
            )));
        }
        if let BoundPredicate::Formula(formula) = test {
            return Ok(self.judge_formula(formula, &[], 0));
        }
        let Some(chunk) = self.group.flat_chunk(column) else {
            return Ok(PruneDecision::OPEN);
        };
        Ok(self.judge_statistics(test, &chunk, &Statistics::of_chunk(chunk.metadata)))
    }

    /// Decides a formula from the statistics of all its columns. For a column that has one of the
    /// `indexes`, they are those of the page that holds `row`.
    fn judge_formula(&self, formula: &Formula, indexes: &[PageIndex], row: usize) -> PruneDecision {
        formula.judge(|column| {
            let Some(chunk) = self.group.flat_chunk(column) else {
                return ColumnStatistics::UNKNOWN;
            };
            let statistics = match indexes.binary_search_by_key(&column, |index| index.column) {
                Ok(position) => indexes[position].page_statistics(row),
                Err(_) => Statistics::of_chunk(chunk.metadata),
            };
            let bounds = statistics.bounds(&chunk, self.group.column_order(&chunk));
            bounds.without_bytes()
        })
    }

    fn judge_statistics(
        &self,
        test: &BoundPredicate,
        chunk: &FlatChunk<'_>,
        statistics: &Statistics<'_>,
    ) -> PruneDecision {
        let bounds = statistics.bounds(chunk, self.group.column_order(chunk));
        bounds.judge(test, chunk.leaf.type_info.physical_type)
    }

    fn decide_by_bloom_filter(&mut self, kernel_id: usize, column: usize) -> Result<PruneDecision> {
        bloom_filter::decide(self.group, column, self.test(kernel_id))
    }

    fn decide_by_dictionary(
        &mut self,
        kernel_id: usize,
        column: usize,
        machine: &mut Machine,
    ) -> Result<PruneDecision> {
        let Some(chunk) = self.group.flat_chunk(column) else {
            return Ok(PruneDecision::OPEN);
        };
        if !is_fully_dictionary_encoded(chunk.metadata)
            || self.binding.program.kernels().len() > MAX_DICTIONARY_TESTS
        {
            return Ok(PruneDecision::OPEN);
        }
        let may_be_missing = Statistics::of_chunk(chunk.metadata).null_count(&chunk) != Some(0);
        let kernel = &self.binding.program.kernels()[kernel_id];
        let suits = match &kernel.test {
            BoundPredicate::Keys(..)
            | BoundPredicate::Texts(..)
            | BoundPredicate::Pattern { .. } => true,
            BoundPredicate::Formula(formula) => formula.columns().len() == 1,
            _ => false,
        };
        if !suits {
            return Ok(PruneDecision::OPEN);
        }
        let rows_left = self.ranges.iter().map(|range| range.rows.len()).sum();
        self.group.with_cursor(column, |cursor| {
            cursor.judge_dictionary(kernel, machine, rows_left, may_be_missing)
        })
    }

    /// Judges each range of rows in which no tested column starts a new page, and gives the number
    /// of rows that are ruled out. It replaces the ranges, so no earlier step may have divided
    /// them.
    ///
    /// ```text
    /// pages of a   |-------|-------|
    /// pages of b   |----|-------|--|
    /// judged       |----|--|----|--|
    /// ```
    fn prune_by_page_index(&mut self, pages_skipped: &mut u64) -> Result<u64> {
        if self.is_finished() {
            return Ok(0);
        }
        let indexes = self.read_page_indexes()?;
        let row_count = self.group.row_count();
        let mut rows_skipped = 0;
        let mut row = 0;
        self.ranges.clear();
        while row < row_count {
            let page_ends = indexes.iter().map(|index| index.page_end(row));
            let end = page_ends.min().unwrap_or(row_count);
            let decision = judge(&self.binding.program, |kernel_id| {
                self.decide_by_pages(kernel_id, &indexes, row)
            });
            if decision.may_be_true {
                self.keep_rows(row..end, !decision.may_be_other)?;
            } else {
                rows_skipped += (end - row) as u64;
            }
            row = end;
        }
        for index in &indexes {
            *pages_skipped += index.pages().filter(|page| self.skips_all(page)).count() as u64;
        }
        Ok(rows_skipped)
    }

    /// The columns that have an open test, in order.
    fn open_columns(&self) -> Vec<usize> {
        let mut columns: Vec<usize> = (0..self.binding.program.kernels().len())
            .filter(|&kernel_id| self.is_open(kernel_id))
            .flat_map(|kernel_id| self.test(kernel_id).columns())
            .copied()
            .collect();
        columns.sort_unstable();
        columns.dedup();
        columns
    }

    /// The page indexes of those columns.
    fn read_page_indexes(&self) -> Result<Vec<PageIndex>> {
        let mut indexes = Vec::new();
        for column in self.open_columns() {
            let index = PageIndex::read(self.group, column)
                .map_err(|error| self.group.locate_error(error, column))?;
            indexes.extend(index);
        }
        Ok(indexes)
    }

    /// What is known about a test in the pages that hold `row`.
    fn decide_by_pages(
        &self,
        kernel_id: usize,
        indexes: &[PageIndex],
        row: usize,
    ) -> PruneDecision {
        let mut decision = self.group.decisions[kernel_id];
        if !self.is_open(kernel_id) {
            return decision;
        }
        let test = self.test(kernel_id);
        if let BoundPredicate::Formula(formula) = test {
            return self.judge_formula(formula, indexes, row);
        }
        for &column in test.columns() {
            if let Ok(position) = indexes.binary_search_by_key(&column, |index| index.column)
                && let Some(chunk) = self.group.flat_chunk(column)
            {
                let statistics = indexes[position].page_statistics(row);
                decision = decision.and_also(self.judge_statistics(test, &chunk, &statistics));
            }
        }
        decision
    }

    /// Appends rows to the ranges, and joins them to the last range if they continue it.
    fn keep_rows(&mut self, rows: Range<usize>, all_match: bool) -> Result<()> {
        if let Some(last) = self.ranges.last_mut()
            && last.rows.end == rows.start
            && last.all_match == all_match
        {
            last.rows.end = rows.end;
            return Ok(());
        }
        self.ranges.push(RowRange { rows, all_match })
    }

    /// Whether none of these rows will be read.
    fn skips_all(&self, rows: &Range<usize>) -> bool {
        let next = self
            .ranges
            .partition_point(|range| range.rows.end <= rows.start);
        let next_range = self.ranges.get(next);
        next_range.is_none_or(|range| range.rows.start >= rows.end)
    }
}

/// Whether all data pages are dictionary-encoded, so that the dictionary holds every value.
pub fn is_fully_dictionary_encoded(chunk: &ColumnChunkMetaData) -> bool {
    // The page encoding statistics list the encodings of the data pages alone. Without them,
    // `PLAIN` may be the dictionary page's own encoding or that of a fallback, and so it proves
    // nothing.
    let used = chunk
        .page_encoding_stats_mask()
        .unwrap_or(chunk.encodings_mask());
    // For Booleans, `RLE` may encode values as well as levels.
    chunk.column_type() != ParquetType::BOOLEAN
        && used.encodings().any(is_dictionary_encoding)
        && used
            .encodings()
            .all(|encoding| is_dictionary_encoding(encoding) || is_level_encoding(encoding))
}

#[allow(deprecated, reason = "old files use BIT_PACKED")]
fn is_level_encoding(encoding: Encoding) -> bool {
    matches!(encoding, Encoding::RLE | Encoding::BIT_PACKED)
}
