//! Turns the kept rows of a worker into large record batches, on that worker's thread.
//!
//! Rows of a file are copied once, into the buffers that become the arrays. Rows of a record batch are
//! taken from its own arrays, so that views share their text, and a batch that is kept whole is not
//! copied at all.

use std::mem;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use tamis_core::{
    Result, bits,
    budget::{Budget, Buffer},
    vector::Selection,
};

use super::{builder::ColumnBuilder, error::failure, take::TakenRows};
use crate::{
    exec::{
        batch::Batch,
        commit::Delivery,
        run::Run,
        sink::{Outlet, Piece, Reads, Rows, Sink},
    },
    runtime::{memory::MemoryPlan, pool::Flow},
};

/// A record batch has no more rows, so that its buffers are still in a cache when they are finished.
const MAX_BATCH_ROWS: usize = 1 << 17;

/// Each array has a cost of its own in the library that takes it. So a wide record batch that is not
/// charged may have this many rows, up to this size.
const WIDE_BATCH_ROWS: usize = 1 << 13;
const MAX_WIDE_BATCH_BYTES: usize = 256 << 20;

/// After a filter, a record batch has room for one part in this many more rows than are likely.
const SPARE_ROWS_DIVISOR: u64 = 8;

/// Whether record batches count against the budget, while they are built and while they wait.
#[derive(Clone, Copy, PartialEq)]
pub enum Accounting {
    /// They do, since the consumer takes one at a time.
    Charged,
    /// They do not, since the consumer holds all of them outside it.
    Uncharged,
}

/// Drives a run, and gives its rows to `consume` in order, for as long as that wants more. `schema`
/// is the result of [`TextLayout::apply`](super::TextLayout::apply).
pub fn drive(
    run: &mut Run<'_>,
    schema: &SchemaRef,
    accounting: Accounting,
    mut consume: impl FnMut(RecordBatch) -> bool,
) -> Result<()> {
    let Run {
        context, binding, ..
    } = *run;
    run.memory = run.memory.for_record_batches();
    let memory = run.memory;
    let row_bytes = (size_of::<u64>() * binding.select.len()).max(1);
    let unlimited = Budget::unlimited();
    let (budget, max_bytes) = match accounting {
        Accounting::Charged => (&context.budget, memory.record_batch_bytes()),
        Accounting::Uncharged => {
            let wide_bytes = (WIDE_BATCH_ROWS * row_bytes).min(MAX_WIDE_BATCH_BYTES);
            (&unlimited, memory.record_batch_bytes().max(wide_bytes))
        }
    };
    let max_rows = context.limits.batch_rows.unwrap_or(MAX_BATCH_ROWS);
    let new_sink = || {
        let fields = binding.output.fields().iter().zip(schema.fields());
        let builders = binding.select.iter().zip(fields);
        let builders = builders.map(|(&column, (field, arrow))| {
            ColumnBuilder::new(column, field, arrow.data_type(), budget)
        });
        Ok(ArrowSink {
            select: &binding.select,
            schema,
            accounting,
            budget,
            memory,
            max_rows: max_rows.min(max_bytes / row_bytes).max(1),
            max_bytes,
            builders: Buffer::collect(budget, builders)?,
            rows: 0,
            all_scanned: 0,
            all_kept: 0,
            kept: Buffer::new(budget),
            taken: Buffer::new(budget),
        })
    };
    run.drive(new_sink, |delivery| match delivery {
        Delivery::Arrow(batch) => Ok(consume(batch)),
        _ => Ok(true),
    })?;
    Ok(())
}

struct ArrowSink<'a> {
    select: &'a [usize],
    schema: &'a SchemaRef,
    accounting: Accounting,
    budget: &'a Budget,
    memory: MemoryPlan,
    /// The most rows that are copied into one record batch.
    max_rows: usize,
    /// The size at which it is full. Its text may take as much again.
    max_bytes: usize,
    builders: Buffer<ColumnBuilder>,
    /// The rows that those hold.
    rows: usize,
    /// The rows of all its batches so far, and the kept ones among them.
    all_scanned: u64,
    all_kept: u64,
    /// The kept rows of the current batch.
    kept: Buffer<u32>,
    /// If the source has arrays, a bit for each row of those that the builders hold.
    taken: Buffer<u64>,
}

impl ArrowSink<'_> {
    /// About how many of the next rows of the source will be kept, and rather more.
    fn likely_kept(&self, rows: u64) -> usize {
        let share = self.all_kept as f64 / self.all_scanned as f64;
        let likely = (rows as f64 * share) as u64;
        rows.min(likely + likely / SPARE_ROWS_DIVISOR) as usize
    }

    /// Adds the kept rows from index `start` on, as far as they fit. Returns how many it has added.
    /// The task will keep about `later_rows` after this batch.
    fn append(
        &mut self,
        batch: &dyn Batch,
        keep: &[u64],
        start: usize,
        later_rows: usize,
    ) -> Result<usize> {
        let mut rows = &self.kept[start..];
        let expected_rows = self.max_rows.min(rows.len() + later_rows);
        if batch.first_array_row().is_none() {
            rows = &rows[..rows.len().min(self.max_rows - self.rows)];
        }
        // A dictionary may stand for far more bytes than a record batch should hold.
        let text_bytes = |rows| {
            let selection = Selection::of_mask(rows, keep);
            let builders = self.builders.iter();
            builders
                .map(|own| own.text_bytes(batch, &selection))
                .sum::<usize>()
        };
        while rows.len() > 1 && text_bytes(rows) > self.max_bytes {
            rows = &rows[..rows.len() / 2];
        }
        let selection = Selection::of_mask(rows, keep);
        for builder in self.builders.iter_mut() {
            builder.append(batch, &selection, expected_rows)?;
        }
        if let Some(first) = batch.first_array_row() {
            self.taken
                .grow_to(bits::words_for(first + batch.rows()), 0)?;
            for (index, word) in selection.words().into_iter().flatten() {
                bits::or_bits(&mut self.taken, first + bits::WORD_ROWS * index, word);
            }
        }
        self.rows += rows.len();
        Ok(rows.len())
    }

    fn bytes(&self) -> usize {
        self.builders.iter().map(ColumnBuilder::bytes).sum()
    }
}

impl Sink for ArrowSink<'_> {
    fn reads(&self) -> Reads<'_> {
        Reads {
            columns: self.select,
            values: true,
            text: true,
        }
    }

    fn add_batch(
        &mut self,
        batch: &mut dyn Batch,
        rows: Rows<'_>,
        outlet: &mut dyn Outlet,
    ) -> Flow {
        self.all_scanned += batch.rows() as u64;
        self.all_kept += rows.kept as u64;
        if rows.kept == 0 {
            return Ok(());
        }
        let mut allowance = self.memory.dictionary_bytes();
        let mut can_join = true;
        for builder in self.builders.iter_mut() {
            can_join &= builder.load(batch, rows, &mut allowance, self.budget)?;
        }
        if !can_join {
            self.flush(outlet)?;
        }
        rows.list(&mut self.kept)?;
        let scanned = rows.before + batch.rows() as u64;
        let later_rows = self.likely_kept(outlet.expected_rows().saturating_sub(scanned));
        let mut added = 0;
        while added < self.kept.len() {
            added += self.append(batch, rows.keep, added, later_rows)?;
            let has_all_rows = self.taken.is_empty() && self.rows == self.max_rows;
            if has_all_rows || self.bytes() >= 2 * self.max_bytes {
                self.flush(outlet)?;
            }
        }
        Ok(())
    }

    fn flush(&mut self, outlet: &mut dyn Outlet) -> Flow {
        let rows = mem::take(&mut self.rows);
        if rows == 0 {
            return Ok(());
        }
        let mut bytes = self.bytes();
        let taken = TakenRows::new(mem::replace(&mut self.taken, Buffer::new(self.budget)))?;
        if taken.run().is_none() {
            bytes += size_of::<u64>() * rows * self.builders.len();
        }
        let builders = self.builders.iter_mut();
        let arrays = builders.map(|builder| builder.finish(&taken, self.budget));
        let arrays = arrays.collect::<Result<_>>()?;
        let charge = match self.accounting {
            Accounting::Charged => self.budget.charge(bytes)?,
            // Without a size, it does not make its worker wait for the earlier ones.
            Accounting::Uncharged => self.budget.open(),
        };
        let batch = RecordBatch::try_new(self.schema.clone(), arrays).map_err(failure)?;
        outlet.emit(Piece::Arrow(batch, charge))
    }
}
