//! What one worker does with a batch: the rules, the changes, the derived columns, the program,
//! the added columns, and the sink.

use std::sync::Arc;

use tamis_core::{
    Result,
    arena::Arena,
    bits::{self, words_for},
    budget::Buffer,
};
use tamis_vm::{
    machine::{EvalMode, Machine},
    program::Program,
};

use super::{
    adapt::{Adaptation, Adapter},
    added::{Adder, WithAdded},
    batch::Batch,
    binding::Binding,
    changed::Changed,
    derived::Deriver,
    error::advise_for_dropped,
    rules::judge::Judge,
    side::{SideOutlet, Takes},
    sink::{Outlet, Piece, Reads, Rows, Sink},
};
use crate::runtime::{
    context::Context,
    memory::MemoryPlan,
    pool::{Flow, Halt},
};

/// What a preview may still keep and scan. It has one worker.
#[derive(Clone, Copy)]
pub struct Quota {
    /// The rows that it may keep.
    pub kept: u64,
    /// The rows that it may scan.
    pub scanned: u64,
}

impl Quota {
    /// Ends a batch at the last row that may be kept, and says whether the quota is then used up.
    fn spend(&mut self, live: &mut [u64], keep: &mut [u64]) -> bool {
        if bits::count(keep) as u64 >= self.kept {
            keep_first(keep, self.kept);
            bits::truncate(live, bits::rows(keep).last().map_or(0, |last| last + 1));
        }
        self.kept -= bits::count(keep) as u64;
        self.scanned -= bits::count(live) as u64;
        self.kept == 0 || self.scanned == 0
    }
}

/// One worker's machine and sinks.
pub struct Pipeline<'a> {
    binding: &'a Binding,
    /// Stands in for the binding's, once the source has widened a type.
    program: Option<Program>,
    memory: MemoryPlan,
    machine: Machine,
    /// The live rows of a batch, the kept ones, and those for a side output.
    masks: Buffer<u64>,
    arena: Arena,
    changed_bytes: Buffer<u8>,
    /// There is one if the plan adds or renames columns.
    adder: Option<Adder>,
    sink: &'a mut dyn Sink,
    /// The sink of each side output.
    pub sides: Vec<(Takes, Box<dyn Sink + 'a>)>,
    /// There is one if the plan has rules.
    pub judge: Option<Judge<'a>>,
    /// Takes every row that is judged, if some rules are on the whole table.
    pub totals: Option<&'a mut dyn Sink>,
    /// There is one if the rules derive columns.
    pub rule_deriver: Option<Deriver<'a>>,
    /// There is one if the steps do.
    pub deriver: Option<Deriver<'a>>,
    /// There is one if the batches come from a member of the source.
    pub adapter: Option<Adapter>,
    /// Set for a preview.
    pub quota: Option<Quota>,
}

impl<'a> Pipeline<'a> {
    /// A pipeline that ends in `sink`.
    pub fn new(
        context: &Context,
        memory: MemoryPlan,
        binding: &'a Binding,
        sink: &'a mut dyn Sink,
    ) -> Result<Self> {
        let budget = &context.budget;
        Ok(Self {
            binding,
            program: None,
            memory,
            machine: context.machine(binding.program.registers(), memory)?,
            masks: Buffer::filled(budget, 3 * words_for(memory.batch_rows), 0)?,
            arena: Arena::new(budget),
            changed_bytes: Buffer::new(budget),
            adder: Adder::new(context, memory, binding)?,
            sink,
            sides: Vec::new(),
            judge: None,
            totals: None,
            rule_deriver: None,
            deriver: None,
            adapter: None,
            quota: None,
        })
    }

    /// Whether a side output takes the dropped rows. A column that replaces another must then fit in those too.
    pub fn writes_dropped(&self) -> bool {
        self.sides.iter().any(|(takes, _)| *takes != Takes::Kept)
    }

    /// What its rules and its sinks ask a batch for.
    pub fn reads(&self) -> impl Iterator<Item = Reads<'_>> {
        let judged = self
            .judge
            .as_ref()
            .map(|judge| Reads::values(&judge.set.columns));
        std::iter::once(self.sink.reads())
            .chain(self.sides.iter().map(|(_, sink)| sink.reads()))
            .chain(judged)
    }

    /// The machine that runs the program of the source's own binding.
    pub fn source_machine(&mut self) -> &mut Machine {
        match &mut self.adapter {
            Some(adapter) => &mut adapter.machine,
            None => &mut self.machine,
        }
    }

    /// Filters the batches from now on with another program for the same condition.
    pub fn replace_program(&mut self, program: &Program, context: &Context) -> Result<()> {
        if let Some(adapter) = &mut self.adapter {
            return adapter.replace_program(program, context);
        }
        self.machine = context.machine(program.registers(), self.memory)?;
        self.program = Some(program.clone());
        Ok(())
    }

    /// Takes the batches from now on as those of a member of the source.
    pub fn adapt(&mut self, adaptation: &Arc<Adaptation>, context: &Context) -> Result<()> {
        self.adapter = None;
        self.replace_program(&adaptation.remaining_program, context)?;
        self.adapter = Some(Adapter::new(adaptation, context, self.memory)?);
        Ok(())
    }

    /// Filters a batch and hands it to the sinks. Rows outside `source_rows` are no part of the
    /// source.
    pub fn add_batch(
        &mut self,
        batch: &mut dyn Batch,
        source_rows: Option<&[u64]>,
        outlet: &mut dyn Outlet,
    ) -> Flow {
        let writes_dropped = self.writes_dropped();
        let words = words_for(batch.rows());
        let (masks, side_mask) = self.masks.split_at_mut(2 * words);
        let (live, keep) = masks.split_at_mut(words);
        match source_rows {
            Some(source_rows) => live.copy_from_slice(source_rows),
            None => bits::fill(live, batch.rows()),
        }
        if let Some(quota) = self.quota {
            keep_first(live, quota.scanned);
        }
        let mut changed;
        let mut overflow = None;
        let mut adapted;
        let is_adapted = self.adapter.is_some();
        let batch: &mut dyn Batch = match &mut self.adapter {
            None => batch,
            Some(adapter) => {
                adapted = adapter.adapt(batch, live, keep)?;
                if let Some((row, error)) = adapted.first_misfit(live)? {
                    bits::truncate(live, row);
                    overflow = Some(error);
                }
                &mut adapted
            }
        };
        if let Some(judge) = &mut self.judge {
            let mut derived;
            let batch: &mut dyn Batch = match &mut self.rule_deriver {
                None => batch,
                Some(deriver) => {
                    derived = deriver.derive(batch, live, &mut overflow, outlet)?;
                    &mut derived
                }
            };
            if let Some(totals) = &mut self.totals {
                let rows = Rows {
                    live,
                    keep: live,
                    kept: bits::count(live),
                    before: outlet.task_rows(),
                };
                totals.add_batch(batch, rows, outlet)?;
            }
            let (verdicts, failure) = judge.judge(batch, live)?;
            outlet.emit(Piece::Verdicts(Box::new(verdicts)))?;
            overflow = failure.or(overflow);
        }
        let batch: &mut dyn Batch = if self.binding.changes.is_empty() {
            batch
        } else {
            self.arena.reset(self.memory.arena_bytes());
            self.changed_bytes.recycle(self.memory.block_bytes());
            changed = Changed::new(batch, self.binding, &self.arena, &mut self.changed_bytes)?;
            // The rows before an overflow still count, so that a limit or a preview that ends first
            // does.
            if let Some((row, error)) = changed.first_overflow(live)? {
                bits::truncate(live, row);
                overflow = Some(error);
            }
            &mut changed
        };
        let mut derived;
        let batch: &mut dyn Batch = match &mut self.deriver {
            None => batch,
            Some(deriver) => {
                derived = deriver.derive(batch, live, &mut overflow, outlet)?;
                &mut derived
            }
        };
        let program = self.program.as_ref().unwrap_or(&self.binding.program);
        let mut candidates = &*live;
        if is_adapted {
            for (candidate, live) in keep.iter_mut().zip(&*live) {
                *candidate &= live;
            }
            candidates = keep;
        }
        let [is_true, _] = self
            .machine
            .run(program, batch, EvalMode::Keep, candidates)?;
        keep.copy_from_slice(is_true);
        let mut is_done = false;
        if let Some(quota) = &mut self.quota {
            is_done = quota.spend(live, keep);
        }
        let mut with_added;
        let batch: &mut dyn Batch = match &mut self.adder {
            None => batch,
            Some(adder) => {
                with_added = WithAdded::new(batch, self.binding, adder)?;
                let side_reads = self.sides.iter().map(|(_, sink)| sink.reads());
                let reads = std::iter::once(self.sink.reads()).chain(side_reads);
                let columns = reads.flat_map(|reads| reads.columns);
                let in_kept = with_added.first_misfit(columns, keep)?;
                let mut in_dropped = None;
                if writes_dropped {
                    in_dropped = with_added.first_misfit(self.binding.replacing.iter(), live)?;
                }
                let in_dropped = in_dropped.map(|(row, error)| (row, advise_for_dropped(error)));
                if let Some((row, error)) = in_kept
                    .into_iter()
                    .chain(in_dropped)
                    .min_by_key(|(row, _)| *row)
                {
                    bits::truncate(live, row);
                    bits::truncate(keep, row);
                    overflow = Some(error);
                    is_done = false;
                }
                &mut with_added
            }
        };
        let rows = Rows {
            live,
            keep,
            kept: bits::count(keep),
            before: outlet.task_rows(),
        };
        outlet.count(bits::count(live) as u64, rows.kept as u64);
        self.sink.add_batch(batch, rows, outlet)?;
        for (number, (takes, sink)) in self.sides.iter_mut().enumerate() {
            let mask = &mut side_mask[..words];
            for (word, (live, keep)) in mask.iter_mut().zip(rows.live.iter().zip(rows.keep)) {
                *word = match takes {
                    Takes::Kept => *keep,
                    Takes::Dropped => live & !keep,
                    Takes::All => *live,
                };
            }
            let rows = Rows {
                keep: mask,
                kept: bits::count(mask),
                ..rows
            };
            sink.add_batch(batch, rows, &mut SideOutlet { number, outlet })?;
        }
        if is_done {
            return Err(Halt::Stop);
        }
        match overflow {
            Some(error) => Err(Halt::Fail(error)),
            None => Ok(()),
        }
    }

    /// Says that the next batch belongs to another task.
    pub fn end_task(&mut self) {
        for deriver in self.deriver.iter_mut().chain(&mut self.rule_deriver) {
            deriver.relay.end_task();
        }
    }

    /// Emits what the sinks hold.
    pub fn flush(&mut self, outlet: &mut dyn Outlet) -> Flow {
        if let Some(totals) = &mut self.totals {
            totals.flush(outlet)?;
        }
        self.sink.flush(outlet)?;
        for (number, (_, sink)) in self.sides.iter_mut().enumerate() {
            sink.flush(&mut SideOutlet { number, outlet })?;
        }
        Ok(())
    }
}

/// Clears all but the first `count` set bits.
fn keep_first(mask: &mut [u64], count: u64) {
    let first_cleared = bits::rows(mask).nth(usize::try_from(count).unwrap_or(usize::MAX));
    if let Some(row) = first_cleared {
        bits::truncate(mask, row);
    }
}
