//! Which rows of a row group have to be read. The cheapest evidence is asked first, and each
//! narrows the verdicts on the tests, from which [`judge`] gives the verdict on the filter.

use crate::runtime::memory::Share;
use std::ops::Range;

use parquet::{
    basic::ColumnOrder,
    bloom_filter::Sbbf,
    file::page_index::{
        column_index::ColumnIndexMetaData,
        index_reader::{decode_column_index, decode_offset_index},
    },
};
use tamis_core::{
    Result,
    budget::{Buffer, Charge},
    value::Cell,
};
use tamis_vm::{
    bind::Test,
    bounds::{Bounds, PruneDecision, judge},
};

use super::{
    batch::{Group, Home},
    encodings::varint,
    evidence::{self, Recorded},
    folders, guarded,
};
use crate::{exec::binding::Binding, runtime::counts::Counts};

/// Rows to read, and whether the filter is proved true for them.
pub type Stretch = (Range<usize>, bool);

struct PageIndex {
    column: usize,
    /// The first row of each page, and then the number of rows.
    starts: Vec<usize>,
    statistics: ColumnIndexMetaData,
    _charge: Charge,
}

pub struct Skipper<'a, 'g> {
    pub group: &'a mut Group<'g>,
    pub binding: &'a Binding,
    pub counts: &'a mut Counts,
}

impl Skipper<'_, '_> {
    pub fn stretches(&mut self) -> Result<Buffer<Stretch>> {
        let mut stretches = Buffer::new(&self.group.reads.budget);
        stretches.push((0..self.group.rows(), false))?;
        self.counts.skipped_by.folder += self.narrow(&mut stretches, Self::by_folder)?;
        self.counts.skipped_by.statistics += self.narrow(&mut stretches, Self::by_statistics)?;
        self.counts.skipped_by.page_index += self.by_page_index(&mut stretches)?;
        self.counts.skipped_by.bloom_filter +=
            self.narrow(&mut stretches, Self::by_bloom_filter)?;
        self.counts.skipped_by.dictionary += self.narrow(&mut stretches, Self::by_dictionary)?;
        Ok(stretches)
    }

    /// Evidence is about the values in the file, so it says nothing of a column that a step
    /// changes.
    fn is_judged(&self, test: &Test) -> bool {
        test.columns()
            .iter()
            .all(|column| !self.binding.changes.contains_key(column))
    }

    /// Asks one kind of evidence about each open test, and gives the rows that it rules out.
    fn narrow(
        &mut self,
        stretches: &mut Buffer<Stretch>,
        ask: fn(&mut Self, usize, usize) -> Result<PruneDecision>,
    ) -> Result<u64> {
        let program = &self.binding.program;
        // Judging after every test saves reading more evidence, but would be quadratic in a long
        // program.
        let step = program.kernels().len().div_ceil(16).max(1);
        for first in (0..program.kernels().len().max(1)).step_by(step) {
            if stretches.iter().all(|(_, is_proved)| *is_proved) {
                break;
            }
            for (id, kernel) in program.kernels().iter().enumerate().skip(first).take(step) {
                for &column in kernel.test.columns() {
                    if self.group.verdicts[id] == PruneDecision::OPEN
                        && self.is_judged(&kernel.test)
                    {
                        self.group.verdicts[id] = ask(self, id, column)?;
                    }
                }
            }
            let verdict = judge(program, |id| self.group.verdicts[id]);
            if !verdict.may_be_true {
                return Ok(stretches.drain().map(|(rows, _)| rows.len() as u64).sum());
            }
            stretches
                .iter_mut()
                .for_each(|(_, is_proved)| *is_proved |= !verdict.may_be_other);
        }
        Ok(0)
    }

    fn test(&self, id: usize) -> &Test {
        &self.binding.program.kernels()[id].test
    }

    fn by_folder(&mut self, id: usize, column: usize) -> Result<PruneDecision> {
        let Home::Folder(text) = &self.group.homes[column] else {
            return Ok(PruneDecision::OPEN);
        };
        let is_missing =
            folders::cell(text.as_deref(), &self.group.schema.fields()[column])? == Cell::Missing;
        let bounds = Bounds {
            may_be_missing: is_missing,
            may_be_nan: false,
            may_be_ordinary: !is_missing,
            ..Bounds::UNKNOWN
        };
        match bounds.judge(self.test(id), self.group.physical_type(column)) {
            PruneDecision::OPEN => self.ask_dictionary(id, column, false),
            decided => Ok(decided),
        }
    }

    fn by_statistics(&mut self, id: usize, column: usize) -> Result<PruneDecision> {
        Ok(match self.test(id) {
            Test::Intersects(_, corners) => {
                PruneDecision::all(self.group.intersects(column, *corners))
            }
            test => self
                .group
                .leaf(column)
                .map_or(PruneDecision::OPEN, |(_, chunk, _)| {
                    self.verdict(test, column, &Recorded::of_chunk(chunk))
                }),
        })
    }

    fn verdict(&self, test: &Test, column: usize, recorded: &Recorded<'_>) -> PruneDecision {
        let Some((number, chunk, leaf)) = self.group.leaf(column) else {
            return PruneDecision::OPEN;
        };
        let orders = self
            .group
            .reads
            .file
            .metadata
            .file_metadata()
            .column_orders();
        let order = orders.map_or(ColumnOrder::UNDEFINED, |orders| {
            orders.get(number).copied().unwrap_or(ColumnOrder::UNKNOWN)
        });
        recorded
            .bounds(chunk, &leaf, order)
            .judge(test, leaf.traits.physical_type)
    }

    fn by_dictionary(&mut self, id: usize, column: usize) -> Result<PruneDecision> {
        let Some((_, chunk, _)) = self
            .group
            .leaf(column)
            .filter(|(_, chunk, _)| evidence::is_all_dictionary(chunk))
        else {
            return Ok(PruneDecision::OPEN);
        };
        let may_be_missing =
            chunk.column_descr().max_def_level() > 0 && Recorded::of_chunk(chunk).nulls != Some(0);
        if self.binding.program.kernels().len() > 1024 {
            Ok(PruneDecision::OPEN)
        } else {
            self.ask_dictionary(id, column, may_be_missing)
        }
    }

    fn ask_dictionary(
        &mut self,
        id: usize,
        column: usize,
        may_be_missing: bool,
    ) -> Result<PruneDecision> {
        let (kernel, level) = (&self.binding.program.kernels()[id], self.group.reads.level);
        if !matches!(
            kernel.test,
            Test::Keys(..) | Test::Texts(..) | Test::Pattern { .. }
        ) {
            return Ok(PruneDecision::OPEN);
        }
        let verdict = |answers: &[u8]| PruneDecision {
            may_be_true: answers.contains(&1),
            may_be_other: may_be_missing || answers.contains(&0),
        };
        self.group.with_cursor(column, |cursor| {
            Ok(cursor
                .answers(id, kernel, level)?
                .map_or(PruneDecision::OPEN, verdict))
        })
    }

    fn by_bloom_filter(&mut self, id: usize, column: usize) -> Result<PruneDecision> {
        let Some((_, chunk, leaf)) = self.group.leaf(column) else {
            return Ok(PruneDecision::OPEN);
        };
        let Some(at) = chunk
            .bloom_filter_offset()
            .and_then(|at| u64::try_from(at).ok())
        else {
            return Ok(PruneDecision::OPEN);
        };
        let Some(values) = evidence::bloom_values(self.test(id), &leaf) else {
            return Ok(PruneDecision::OPEN);
        };
        let (reads, rest) = (
            &self.group.reads,
            self.group.reads.file.file.size().saturating_sub(at),
        );
        // Without a length, the header's first field gives that of the bits, and the header is
        // shorter than 32 bytes.
        let len = match chunk.bloom_filter_length() {
            Some(len) => len.max(0) as u64,
            None => (varint(&mut reads.read(at, rest.min(6))?.get(1..).unwrap_or_default())? / 2)
                .saturating_add(32)
                .min(rest),
        };
        if len > Share::BLOOM_FILTER.of_free(&reads.budget) as u64 {
            return Ok(PruneDecision::OPEN);
        }
        let filter = reads.read(at, len).and_then(|bytes| {
            Ok((
                reads.budget.charge(bytes.len())?,
                guarded(|| Sbbf::from_bytes(trimmed_filter(&bytes)))?,
            ))
        });
        let (_charge, filter) = filter.map_err(|error| self.group.place(error, column))?;
        Ok(PruneDecision {
            may_be_true: evidence::may_hold_any(&filter, &values),
            may_be_other: true,
        })
    }

    fn page_index(&self, column: usize) -> Result<Option<PageIndex>> {
        let Some((_, chunk, _)) = self.group.leaf(column) else {
            return Ok(None);
        };
        let range = |at: Option<i64>, len: Option<i32>| {
            Some((u64::try_from(at?).ok()?, u64::try_from(len?).ok()?))
        };
        let ranges = range(chunk.offset_index_offset(), chunk.offset_index_length()).zip(range(
            chunk.column_index_offset(),
            chunk.column_index_length(),
        ));
        let reads = &self.group.reads;
        let Some((offsets, statistics)) =
            ranges.filter(|(a, b)| a.1 + b.1 < Share::PAGE_INDEX.of_free(&reads.budget) as u64)
        else {
            return Ok(None);
        };
        let charge = reads
            .budget
            .charge((offsets.1 + statistics.1) as usize * 10)?;
        let (offsets, statistics) = (
            reads.read(offsets.0, offsets.1)?,
            reads.read(statistics.0, statistics.1)?,
        );
        let (offsets, statistics) = guarded(|| {
            Ok((
                decode_offset_index(&offsets)?,
                decode_column_index(&statistics, chunk.column_type())?,
            ))
        })?;
        let starts: Vec<usize> = offsets
            .page_locations()
            .iter()
            .map(|page| page.first_row_index as usize)
            .chain([self.group.rows()])
            .collect();
        let is_sound = starts[0] == 0
            && starts.is_sorted()
            && statistics.num_pages() + 1 == starts.len() as u64;
        Ok(is_sound.then_some(PageIndex {
            column,
            starts,
            statistics,
            _charge: charge,
        }))
    }

    /// Judges each stretch of rows in which no tested column changes page.
    fn by_page_index(&mut self, stretches: &mut Buffer<Stretch>) -> Result<u64> {
        let (program, mut indexes) = (&self.binding.program, Vec::new());
        if stretches.iter().all(|(_, is_proved)| *is_proved) {
            return Ok(0);
        }
        let is_open = |id: usize| {
            self.group.verdicts[id] == PruneDecision::OPEN && self.is_judged(self.test(id))
        };
        let mut columns: Vec<usize> = (0..program.kernels().len())
            .filter(|&id| is_open(id))
            .flat_map(|id| self.test(id).columns())
            .copied()
            .collect();
        columns.sort_unstable();
        columns.dedup();
        for column in columns {
            indexes.extend(
                self.page_index(column)
                    .map_err(|error| self.group.place(error, column))?,
            );
        }
        let (mut row, mut skipped) = (0, 0);
        stretches.clear();
        while row < self.group.rows() {
            let page = |index: &PageIndex| index.starts.partition_point(|&start| start <= row) - 1;
            let end = indexes
                .iter()
                .map(|index| index.starts[page(index) + 1])
                .min()
                .unwrap_or(self.group.rows());
            let verdict = judge(program, |id| {
                let own = self
                    .test(id)
                    .columns()
                    .iter()
                    .filter(|_| is_open(id))
                    .filter_map(|column| {
                        indexes
                            .binary_search_by_key(column, |index| index.column)
                            .ok()
                    });
                own.map(|at| (&indexes[at], page(&indexes[at]))).fold(
                    self.group.verdicts[id],
                    |verdict, (index, page)| {
                        let recorded = Recorded::of_page(
                            &index.statistics,
                            page,
                            (index.starts[page + 1] - index.starts[page]) as u64,
                        );
                        verdict.and_also(self.verdict(self.test(id), index.column, &recorded))
                    },
                )
            });
            match stretches.last_mut() {
                _ if !verdict.may_be_true => skipped += (end - row) as u64,
                Some((last, is_proved))
                    if last.end == row && *is_proved != verdict.may_be_other =>
                {
                    last.end = end
                }
                _ => stretches.push((row..end, !verdict.may_be_other))?,
            }
            row = end;
        }
        let is_skipped = |page: &&[usize]| {
            stretches
                .get(stretches.partition_point(|(rows, _)| rows.end <= page[0]))
                .is_none_or(|(rows, _)| rows.start >= page[1])
        };
        self.counts.pages_skipped += indexes
            .iter()
            .map(|index| index.starts.windows(2).filter(is_skipped).count() as u64)
            .sum::<u64>();
        Ok(skipped)
    }
}

/// A filter without the bytes that were read past its end. Its header ends in three empty unions
/// and a stop.
fn trimmed_filter(bytes: &[u8]) -> &[u8] {
    const REST_OF_HEADER: usize = 13;
    let mut rest = bytes.get(1..).unwrap_or_default();
    let end = varint(&mut rest).ok().and_then(|size| {
        usize::try_from(size / 2)
            .ok()?
            .checked_add(bytes.len() - rest.len() + REST_OF_HEADER)
    });
    end.filter(|end| {
        bytes
            .len()
            .checked_sub(*end)
            .is_some_and(|extra| extra < 32)
            && rest.get(REST_OF_HEADER - 3..REST_OF_HEADER) == Some(&[0; 3])
    })
    .map_or(bytes, |end| &bytes[..end])
}
