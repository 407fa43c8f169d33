//! One worker's part of a sort: it drops the rows that cannot be among the first, and gathers the
//! others.
//!
//! Only the first value of the key is decoded for a row that is dropped, and not even that if the
//! source has statistics that put its whole batch beyond the bound.

use std::collections::BinaryHeap;

use tamis_core::{Result, bits, budget::Buffer};

use super::{limit::Bound, per_key::PerKeyFilter};
use crate::{
    exec::{
        batch::Batch,
        gather::{Gather, GatherSpec},
        lines::LinePrinter,
        sink::{Outlet, Piece, Reads, Rows, Sink},
    },
    runtime::{context::Context, memory::MemoryPlan, pool::Flow},
    storage::sort::KeyFormat,
};

/// Up to this limit, a worker keeps the best prefixes that it has seen itself.
const MAX_OWN_BEST: u64 = 256;

/// Emits the blocks of a [`Gather`].
pub struct OrderSink<'a> {
    gather: Gather<'a>,
    /// Present if rows are held as lines that the source does not have.
    pub printer: Option<Box<dyn LinePrinter>>,
    /// Present if only the first rows of each key are wanted.
    pub per_key: Option<PerKeyFilter<'a>>,
    /// The rows that it has printed last.
    printed: Buffer<u64>,
    bound: &'a Bound,
    /// With a small limit, that many of the least prefixes of this worker's rows. They give it a bound
    /// without waiting for the committer.
    own_best: Option<(usize, BinaryHeap<u64>)>,
    /// The kept rows of a batch that are within the bounds.
    candidates: Buffer<u64>,
    prefixes: Buffer<u64>,
    format: &'a KeyFormat,
}

impl<'a> OrderSink<'a> {
    /// A sink whose rows are what `spec` shows.
    pub fn new(
        spec: &'a GatherSpec,
        format: &'a KeyFormat,
        limit: Option<u64>,
        bound: &'a Bound,
        context: &Context,
        memory: MemoryPlan,
    ) -> Result<Self> {
        let small_limit = limit.filter(|limit| (1..=MAX_OWN_BEST).contains(limit));
        Ok(Self {
            gather: Gather::new(spec, context, memory)?,
            printer: None,
            per_key: None,
            printed: Buffer::new(&context.budget),
            bound,
            own_best: small_limit.map(|limit| (limit as usize, BinaryHeap::new())),
            candidates: Buffer::new(&context.budget),
            prefixes: Buffer::new(&context.budget),
            format,
        })
    }

    /// The prefix of an earlier row that is the last of as many as the limit, if one is known.
    fn bound(&self) -> Option<u64> {
        let full = self
            .own_best
            .as_ref()
            .filter(|(limit, best)| best.len() == *limit);
        let own = full.and_then(|(_, best)| best.peek().copied());
        own.into_iter().chain(self.bound.get()).min()
    }

    /// Drops the candidates that cannot be among the first rows.
    fn drop_losers(&mut self, batch: &mut dyn Batch) -> Result<()> {
        let format = self.format;
        let largest = match self.bound() {
            Some(bound) => format.largest_prefix_before(bound),
            None if self.own_best.is_some() => Some(u64::MAX),
            None => return Ok(()),
        };
        let (Some(column), Some(largest)) = (format.first_column(), largest) else {
            if largest.is_none() {
                self.candidates.fill(0);
            }
            return Ok(());
        };
        if !batch.may_hold(column, &|bounds| format.least_prefix(bounds) <= largest)? {
            self.candidates.fill(0);
            return Ok(());
        }
        batch.load(column, &self.candidates)?;
        format.prefixes(batch.column(column), batch.rows(), &mut self.prefixes)?;
        keep_up_to(largest, &self.prefixes, &mut self.candidates);
        let Some((limit, best)) = &mut self.own_best else {
            return Ok(());
        };
        for row in bits::rows(&self.candidates) {
            let prefix = self.prefixes[row];
            if best.len() < *limit {
                best.push(prefix);
            } else if let Some(mut worst) = best.peek_mut().filter(|worst| prefix < **worst) {
                *worst = prefix;
            }
        }
        // The best may be later rows of this batch, so a row that ties with the worst of them stays.
        if let Some(&worst) = best.peek().filter(|_| best.len() == *limit) {
            keep_up_to(worst, &self.prefixes, &mut self.candidates);
        }
        Ok(())
    }
}

/// Clears the bit of each row whose prefix is above `largest`.
fn keep_up_to(largest: u64, prefixes: &[u64], rows: &mut [u64]) {
    for (word, prefixes) in rows.iter_mut().zip(prefixes.chunks(bits::WORD_ROWS)) {
        if *word != 0 {
            let within = prefixes.iter().map(|&prefix| u64::from(prefix <= largest));
            *word &= within.rfold(0, |word, bit| word << 1 | bit);
        }
    }
}

impl Sink for OrderSink<'_> {
    fn reads(&self) -> Reads<'_> {
        self.gather.reads()
    }

    fn add_batch(
        &mut self,
        batch: &mut dyn Batch,
        rows: Rows<'_>,
        outlet: &mut dyn Outlet,
    ) -> Flow {
        if rows.kept == 0 {
            return Ok(());
        }
        self.candidates.clear();
        self.candidates.extend(rows.keep)?;
        self.drop_losers(batch)?;
        if let Some(per_key) = &mut self.per_key {
            per_key.drop_losers(batch, &mut self.candidates)?;
        }
        let emit = &mut |block, is_placed| outlet.emit(Piece::Block { block, is_placed });
        let Some(printer) = &mut self.printer else {
            return self
                .gather
                .gather(batch, rows.keeping(&self.candidates), emit);
        };
        while self.candidates.iter().any(|&word| word != 0) {
            self.printed.clear();
            self.printed.resize(self.candidates.len(), 0)?;
            let lines = printer.print(batch, rows.keeping(&self.candidates), &mut self.printed)?;
            self.gather
                .gather_printed(batch, Some(lines), rows.keeping(&self.printed), emit)?;
            for (candidates, printed) in self.candidates.iter_mut().zip(self.printed.iter()) {
                *candidates &= !printed;
            }
        }
        Ok(())
    }

    fn flush(&mut self, outlet: &mut dyn Outlet) -> Flow {
        self.gather.flush(outlet)
    }
}
