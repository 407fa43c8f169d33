//! The operator that summarizes a scan.
//!
//! Each worker has one accumulator for each selected column, **in the order of the selection**.
//! Their statistics are merged when the scan ends.

use tamis_core::{Result, budget::Buffer};

use super::{accumulator::Accumulator, stats::Stats};
use crate::{
    exec::{
        batch::Batch,
        binding::Binding,
        sink::{Operator, Outlet, Reads, Rows, Sink},
    },
    runtime::{context::Context, memory::MemoryPlan, pool::Flow},
};

/// The operator that gives the statistics of each selected column.
pub struct Summarize<'a> {
    /// The plan whose output is summarized.
    pub binding: &'a Binding,
    /// Whether histograms are made too.
    pub with_histograms: bool,
}

impl<'a> Operator for Summarize<'a> {
    type State = Summarizer<'a>;
    type Output = Vec<Stats>;

    fn start(&self, context: &Context, _: MemoryPlan) -> Result<Summarizer<'a>> {
        let budget = &context.budget;
        let fields = self.binding.output.fields().iter();
        let accumulators =
            fields.map(|field| Accumulator::new(field.data_type(), self.with_histograms, budget));
        Ok(Summarizer {
            select: &self.binding.select,
            accumulators: Buffer::collect(budget, accumulators)?,
        })
    }

    fn finish(&self, mut state: Summarizer<'a>) -> Result<Vec<Stats>> {
        state
            .accumulators
            .iter_mut()
            .map(Accumulator::take)
            .collect()
    }

    fn merge(&self, mut first: Vec<Stats>, second: Vec<Stats>) -> Vec<Stats> {
        for (stats, more) in first.iter_mut().zip(second) {
            stats.merge(more);
        }
        first
    }
}

/// One worker's accumulators.
pub struct Summarizer<'a> {
    select: &'a [usize],
    accumulators: Buffer<Accumulator>,
}

impl Sink for Summarizer<'_> {
    fn reads(&self) -> Reads<'_> {
        Reads::values(self.select)
    }

    fn add_batch(&mut self, batch: &mut dyn Batch, rows: Rows<'_>, _: &mut dyn Outlet) -> Flow {
        if rows.kept == 0 {
            return Ok(());
        }
        for (&column, accumulator) in self.select.iter().zip(self.accumulators.iter_mut()) {
            batch.load(column, rows.keep)?;
            accumulator.add_column(batch.column(column), rows.keep)?;
        }
        Ok(())
    }
}
