//! What one worker does with a batch: the steps, the program, and the sink.

use tamis_vm::{
    Result,
    arena::Arena,
    bits::{self, words_for},
    budget::Buffer,
    machine::{Goal, Machine},
    program::Program,
};

use crate::{
    batch::Batch,
    binding::Binding,
    change::Changed,
    context::{Context, Pace},
    crew::{Flow, Halt},
    sink::{Outlet, Reads, Rows, Sink, TextSink},
};

/// What a preview may still keep and scan. It has one worker.
#[derive(Clone, Copy)]
pub struct Quota {
    pub kept: u64,
    pub scanned: u64,
}

pub struct Stage<'a> {
    binding: &'a Binding,
    /// Stands in for the binding's, once the source has widened a type.
    program: Option<Program>,
    pace: Pace,
    machine: Machine,
    masks: Buffer<u64>,
    arena: Arena,
    changed_bytes: Buffer<u8>,
    sink: &'a mut dyn Sink,
    /// Writes the kept rows for the digest of the result.
    pub witness: Option<TextSink<'a>>,
    pub quota: Option<Quota>,
}

impl<'a> Stage<'a> {
    pub fn new(context: &Context, pace: Pace, binding: &'a Binding, sink: &'a mut dyn Sink) -> Result<Self> {
        let budget = &context.budget;
        Ok(Self {
            binding,
            program: None,
            pace,
            machine: Machine::new(binding.program.registers(), pace.batch_rows, context.level, budget)?,
            masks: Buffer::filled(budget, 2 * words_for(pace.batch_rows), 0)?,
            arena: Arena::new(budget),
            changed_bytes: Buffer::new(budget),
            sink,
            witness: None,
            quota: None,
        })
    }

    /// What its sinks ask a batch for.
    pub fn reads(&self) -> impl Iterator<Item = Reads<'_>> {
        std::iter::once(self.sink.reads()).chain(self.witness.as_ref().map(Sink::reads))
    }

    pub fn replace_program(&mut self, program: &Program, context: &Context) -> Result<()> {
        self.machine = Machine::new(program.registers(), self.pace.batch_rows, context.level, &context.budget)?;
        self.program = Some(program.clone());
        Ok(())
    }

    pub fn take(&mut self, batch: &mut dyn Batch, given: Option<&[u64]>, outlet: &mut dyn Outlet) -> Flow {
        let words = words_for(batch.rows());
        let (live, keep) = self.masks[..2 * words].split_at_mut(words);
        match given {
            Some(given) => live.copy_from_slice(given),
            None => bits::fill(live, batch.rows()),
        }
        if let Some(quota) = self.quota {
            keep_first(live, quota.scanned);
        }
        let (mut changed, mut overflow) = (None, None);
        let batch: &mut dyn Batch = if self.binding.changes.is_empty() {
            batch
        } else {
            self.arena.reset(self.pace.thread_bytes / 4);
            self.changed_bytes.recycle(2 * self.pace.chunk_bytes);
            let changed = changed.insert(Changed::new(batch, self.binding, &self.arena, &mut self.changed_bytes)?);
            // The rows before an overflow still count, so that a limit or a preview that ends first does.
            if let Some((row, error)) = changed.first_overflow(live)? {
                bits::truncate(live, row);
                overflow = Some(error);
            }
            changed
        };
        let program = self.program.as_ref().unwrap_or(&self.binding.program);
        let [is_true, _] = self.machine.run(program, batch, Goal::Keep, live)?;
        keep.copy_from_slice(is_true);
        let mut is_done = false;
        if let Some(quota) = &mut self.quota {
            if bits::count(keep) as u64 >= quota.kept {
                keep_first(keep, quota.kept);
                bits::truncate(live, bits::rows(keep).last().map_or(0, |last| last + 1));
            }
            (quota.kept, quota.scanned) =
                (quota.kept - bits::count(keep) as u64, quota.scanned - bits::count(live) as u64);
            is_done = quota.kept == 0 || quota.scanned == 0;
        }
        let rows = Rows { live, keep, kept: bits::count(keep), before: outlet.task_rows() };
        outlet.count(bits::count(live) as u64, rows.kept as u64);
        self.sink.take(batch, rows, outlet)?;
        if let Some(witness) = &mut self.witness {
            witness.take(batch, rows, outlet)?;
        }
        match overflow {
            _ if is_done => Err(Halt::Stop),
            Some(error) => Err(Halt::Fail(error)),
            None => Ok(()),
        }
    }

    pub fn flush(&mut self, outlet: &mut dyn Outlet) -> Flow {
        self.sink.flush(outlet)?;
        self.witness.as_mut().map_or(Ok(()), |witness| witness.flush(outlet))
    }
}

/// Clears all but the first `count` set bits.
fn keep_first(mask: &mut [u64], count: u64) {
    let end = usize::try_from(count).ok().and_then(|count| bits::rows(mask).nth(count));
    end.inspect(|&end| bits::truncate(mask, end));
}
