//! One pass over a source: bind its steps, let a job drive it, and start again if an inferred type
//! turns out wrong.
//!
//! **A job may be called more than once**, unless its options say that it is irrevocable. So it
//! must begin afresh each time, and leave nothing behind when it fails.

use std::{rc::Rc, sync::Arc};

use tamis_core::{
    Error, ErrorKind, Result,
    error::{Fault, Report},
};

use super::{
    aggregate::{PartialSink, Partials},
    binding::Binding,
    commit::{Committer, Consumer, Delivery, Destinations, FaultConsumer, SpareBuffers},
    derived::{Derived, Deriver, Memories, Rejecting},
    error::{StepError, advise_for_dropped},
    faults::{FaultBatch, FaultWriter},
    gather::{Gather, GatherSpec},
    pass::Pass,
    pipeline::{Pipeline, Quota},
    position::FilePosition,
    rules::{
        error::{check_rejects, check_row_count},
        judge::{Judge, OnFailure},
        key_pass::KeyPass,
        ledger::Ledger,
        totals::TableVerdict,
    },
    side::SideOutput,
    sink::Sink,
    source::{Reading, RunOptions, Source},
    table::Table,
    worker::WorkerPool,
};
use crate::{
    plan::Role,
    runtime::{
        context::Context,
        memory::{MemoryPlan, Share, description_bytes},
        receipt::{Receipt, Stop},
    },
    storage::{Block, Store, StoreWriter},
};

/// For each thread, one output buffer is being filled, one waits for its turn, and one is being
/// written.
const SPARE_BUFFERS_PER_THREAD: usize = 3;

/// The rules on the whole table may take one part in this many of what an aggregation may.
const TABLE_RULE_PARTS: usize = 8;

/// Where a run sends rows beside the job's own sinks.
#[derive(Default)]
pub struct Sides<'a> {
    /// Takes the faulty records.
    pub rejects: Option<Box<dyn FaultWriter>>,
    /// Each takes some of the rows.
    pub outputs: Vec<Rc<dyn SideOutput + 'a>>,
}

/// What a job is given.
pub struct Run<'a> {
    /// What the run shares.
    pub context: &'a Arc<Context>,
    /// What is run.
    pub pass: &'a Pass,
    /// The pass, bound to the source's columns.
    pub binding: &'a Binding,
    /// How the scan spends its memory.
    pub memory: MemoryPlan,
    /// What the rules have found, once the run has been driven.
    pub ledger: Ledger,
    /// The source.
    pub source: &'a mut dyn Source,
    options: &'a RunOptions,
    sides: Sides<'a>,
    rejects_want_messages: bool,
    receipt: Receipt,
}

/// A run that is asked for.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// Its budget and its clock, which may be those of a longer operation.
    pub context: &'a Arc<Context>,
    /// What to run.
    pub pass: &'a Pass,
    /// How its job reads the source.
    pub options: &'a RunOptions,
}

impl Request<'_> {
    /// Runs `job` until it succeeds, or fails for another reason than a wrong guess. Each attempt
    /// gets new `sides`.
    pub fn execute<'s>(
        self,
        source: &mut dyn Source,
        sides: &mut dyn FnMut(&Binding) -> Result<Sides<'s>>,
        job: &mut dyn FnMut(&mut Run<'_>) -> Result<()>,
    ) -> Result<Receipt> {
        // A record must not be set aside for a guess that later changes, and the passes that find
        // repeated keys must see the rows that the run does.
        let mut needs_final_types = match self.options.reading {
            Reading::Rows => {
                self.options.irrevocable
                    || self.options.is_tolerant(self.pass)
                    || !self.pass.gate.unique.is_empty()
            }
            Reading::FirstGuess => false,
            Reading::FinalTypes => true,
            Reading::LikelyTypes => !source.is_large(),
        };
        loop {
            self.show_guesses(source);
            // Binding comes first so that a misspelt name is reported at once.
            let binding = source.bind(self.pass);
            if binding.is_ok() && needs_final_types {
                source.finish_inference()?;
                needs_final_types = false;
                continue;
            }
            let result =
                binding.and_then(|binding| self.attempt(&binding, source, sides(&binding)?, job));
            if let Err(error) = &result
                && source.widen(error)?
            {
                continue;
            }
            self.show_guesses(source);
            return result;
        }
    }

    /// A file whose own schema departs from a contract is bad data, and no mistake of the caller.
    pub fn blame_data(self, error: Error) -> Error {
        let mut report = Report::of(error);
        if self.pass.gate.bounds.enforces_schema && report.kind == ErrorKind::Schema {
            report.kind = ErrorKind::Data(Fault::Header);
        }
        report.error()
    }

    fn show_guesses(self, source: &dyn Source) {
        if self.options.reading != Reading::Rows {
            return;
        }
        self.context.note_guesses(|| source.guesses());
        self.context.show_progress();
    }

    fn memory_plan(self) -> MemoryPlan {
        let share = if self.options.holds_rows {
            Share::HOLDING_SCAN
        } else {
            Share::STREAMING_SCAN
        };
        let memory = self.context.memory_plan(share);
        if self.options.preview.is_none() {
            return memory;
        }
        let max_bytes = self
            .pass
            .limits
            .max_scanned_bytes
            .unwrap_or(u64::MAX)
            .max(1);
        memory.for_preview(usize::try_from(max_bytes).unwrap_or(usize::MAX))
    }

    fn attempt(
        self,
        binding: &Binding,
        source: &mut dyn Source,
        sides: Sides<'_>,
        job: &mut dyn FnMut(&mut Run<'_>) -> Result<()>,
    ) -> Result<Receipt> {
        let Self {
            context,
            pass,
            options,
        } = self;
        let columns = binding.source.schema.fields().len();
        let _descriptions = context.budget.charge(description_bytes(columns))?;
        let _patterns = context.budget.charge(binding.scope.regexes.bytes())?;
        let mut receipt = Receipt::new(pass, context);
        receipt.parent = source.parent_receipt();
        let mut run = Run {
            context,
            binding,
            memory: self.memory_plan().for_source_of(columns, &context.budget),
            ledger: Ledger::default(),
            pass,
            options,
            source,
            rejects_want_messages: sides
                .rejects
                .as_ref()
                .is_some_and(|file| file.wants_messages()),
            sides,
            receipt,
        };
        job(&mut run)?;
        let within_bounds = self.check_bounds(&run.receipt);
        if let Some(rejects) = run.sides.rejects {
            let mut file = rejects.finish()?;
            if within_bounds.is_ok() {
                context.transaction.add(Role::Rejects, file)?;
            } else {
                // The run fails, and these records say why.
                file.sync()?;
                file.publish()?;
            }
        }
        within_bounds?;
        Ok(run.receipt.closed(context))
    }

    /// Fails if a run has more rejects than its contract allows, or too many or too few rows.
    fn check_bounds(self, receipt: &Receipt) -> Result<()> {
        // A job that takes the faults reports these too.
        if self.options.takes_faults || self.options.reading != Reading::Rows {
            return Ok(());
        }
        let bounds = &self.pass.gate.bounds;
        let facts = &receipt.facts;
        let rejected = facts.counts.rejected_records;
        let rows = facts.counts.scanned_rows + rejected;
        check_rejects(bounds, rejected, rows)?;
        if facts.complete {
            check_row_count(bounds, rows)?;
        }
        Ok(())
    }
}

impl Run<'_> {
    /// Sends every row through the program to one sink for each thread, and what those emit to
    /// `consume`, in order.
    pub fn drive<S: Sink>(
        &mut self,
        new_sink: impl FnMut() -> Result<S>,
        mut consume: impl FnMut(Delivery<'_>) -> Result<bool>,
    ) -> Result<Vec<S>> {
        let mut sinks: Vec<S> = std::iter::repeat_with(new_sink)
            .take(self.memory.threads)
            .collect::<Result<_>>()?;
        let mut rejects = self.sides.rejects.take();
        let mut reject = |faults: &dyn FaultBatch, start: &FilePosition| match &mut rejects {
            Some(rejects) => rejects.write(faults, start),
            None => Ok(()),
        };
        self.drive_sinks(
            sinks.iter_mut().map(|sink| sink as &mut dyn Sink).collect(),
            &mut consume,
            &mut reject,
        )?;
        self.sides.rejects = rejects;
        Ok(sinks)
    }

    /// A table of a store that begins with the selected columns. Its receipt is still empty.
    pub fn table(&self, store: Arc<Store>) -> Table {
        let Binding { output, source, .. } = self.binding;
        let receipt = Arc::new(Receipt::new(self.pass, self.context));
        Table::new(store, output.clone(), source.missing.clone(), receipt)
    }

    /// Hands the kept rows to `consume` as blocks.
    pub fn gather(
        &mut self,
        gathering: &GatherSpec,
        mut consume: impl FnMut(Block) -> Result<bool>,
    ) -> Result<()> {
        let Self {
            context, memory, ..
        } = *self;
        let deliver = |delivery: Delivery<'_>| match delivery {
            Delivery::Block(block) => consume(block),
            _ => Ok(true),
        };
        self.drive(|| Gather::new(gathering, context, memory), deliver)?;
        Ok(())
    }

    /// Stores the kept rows in a [table](Self::table) that may hold `share` of the budget.
    pub fn collect(&mut self, gathering: &GatherSpec, share: Share) -> Result<Table> {
        let mut writer = StoreWriter::new(&gathering.layout, share, self.context);
        self.gather(gathering, |block| {
            writer.push(block)?;
            Ok(true)
        })?;
        Ok(self.table(writer.finish()?))
    }

    /// Like [`drive`](Self::drive), for a job that has made a sink for each thread and takes the
    /// faulty records too.
    pub fn drive_sinks(
        &mut self,
        sinks: Vec<&mut dyn Sink>,
        consumer: Consumer<'_>,
        faults: FaultConsumer<'_>,
    ) -> Result<()> {
        let Self {
            context,
            pass,
            options,
            ..
        } = *self;
        if options.reading != Reading::Rows {
            return Ok(());
        }
        let mut memory = self.memory;
        let rules = self.binding.rules.as_ref();
        let max_failures = self.ledger.max_failures;
        let keys = KeyPass::run(rules, &mut *self.source, pass, context, max_failures)?;
        let table_rules = rules.and_then(|set| set.totals.as_ref());
        // Positions leave out the rows that fail a rule, so they cannot order those of two workers.
        if keys.has_repeats() || table_rules.is_some_and(|rules| rules.spec.has_ends()) {
            memory.threads = 1;
        }
        let partials = table_rules.map(|rules| Partials::new(&rules.spec, context));
        let mut total_sinks = Vec::new();
        if let Some(partials) = &partials {
            for _ in &sinks {
                total_sinks.push(partials.sink(TABLE_RULE_PARTS * sinks.len())?);
            }
        }
        let on_failure = match pass.rejects {
            _ if options.takes_faults => OnFailure::Describe(max_failures),
            Some(_) => OnFailure::Reject {
                with_error: self.rejects_want_messages,
            },
            None => OnFailure::Stop,
        };
        let sides = &self.sides.outputs;
        let write_side = |number: usize, delivery: Delivery<'_>| sides[number].write(delivery);
        let spare_buffers = SpareBuffers::new(Vec::with_capacity(
            SPARE_BUFFERS_PER_THREAD * memory.threads,
        ));
        let destinations = Destinations {
            consumer: Some(&mut *consumer),
            faults: Some(&mut *faults),
            sides: Some(&write_side),
            preview: options.preview,
        };
        let scanned = pass.limits.max_scanned_rows.unwrap_or(u64::MAX);
        let mut pipelines = Vec::new();
        let memories = Memories::default();
        let rule_memories = Memories::default();
        let may_find_faults = self.binding.derived.iter().any(|own| own.may_find_faults());
        let rejecting = (may_find_faults && pass.rejects.is_some()).then(|| Rejecting {
            fields: &self.binding.scope.source.fields()[..self.binding.source.visible],
            with_error: self.rejects_want_messages,
        });
        let mut unused_totals = total_sinks.iter_mut();
        for sink in sinks {
            let mut pipeline = Pipeline::new(context, memory, self.binding, &mut *sink)?;
            pipeline.totals = unused_totals.next().map(|sink| sink as &mut dyn Sink);
            for side in sides {
                pipeline
                    .sides
                    .push((side.takes(), side.sink(context, memory)?));
            }
            pipeline.quota = options.preview.map(|kept| Quota { kept, scanned });
            if let Some(set) = rules {
                pipeline.judge = Some(Judge::new(set, &keys.repeats, on_failure, context, memory)?);
            }
            let steps = self.binding.derived.as_ref();
            if let Some(derived) = rules.and_then(|set| set.derived.as_ref()) {
                let mut deriver = Deriver::new(derived, &rule_memories, context, memory)?;
                deriver.relay.is_last = !steps.is_some_and(Derived::has_windows);
                deriver.relay.may_look_ahead = memory.threads > 1;
                pipeline.rule_deriver = Some(deriver);
            }
            if let Some(derived) = steps {
                let mut deriver = Deriver::new(derived, &memories, context, memory)?;
                deriver.rejects = rejecting;
                if pipeline.writes_dropped() {
                    let inputs = self.binding.inputs_of_replacing();
                    if let Some(call) = derived.filtered_window(&inputs) {
                        let error = StepError::NoneInDropped(call.into()).into();
                        return Err(advise_for_dropped(error));
                    }
                    deriver.strict_everywhere = inputs;
                }
                deriver.relay.is_last = true;
                deriver.relay.may_look_ahead =
                    memory.threads > 1 && rules.is_none() && rejecting.is_none();
                pipeline.deriver = Some(deriver);
            }
            pipelines.push(pipeline);
        }
        let mut committer = Committer::new(context, &pass.limits, &spare_buffers, destinations);
        committer.steps_reject = rejecting.is_some();
        committer.ledger = rules.map(|_| std::mem::take(&mut self.ledger));
        let mut pool = WorkerPool::new(context, memory, committer, pipelines);
        let result = self.source.run(self.binding, &mut pool);
        let facts = &mut self.receipt.facts;
        facts.counts = pool.committer.totals;
        facts.first_underflow = pool.committer.first_underflow.take();
        if let (Some(set), Some(ledger)) = (rules, pool.committer.ledger.take()) {
            facts.rules = ledger
                .counts(set)
                .into_iter()
                .map(|(_, counts)| counts)
                .collect();
            self.ledger = ledger;
        }
        facts.threads = pool.threads;
        facts.stop = pool.committer.stop.unwrap_or(Stop::EndOfSource);
        facts.complete = facts.stop == Stop::EndOfSource;
        facts.sources = self.source.inputs();
        facts.guessed = self.source.guesses();
        facts.assumed = facts.guessed.flags();
        drop(pool);
        result?;
        if !facts.complete {
            return Ok(());
        }
        if let Some(fault) = keys.fault {
            return Err(fault);
        }
        let tables = total_sinks.into_iter().map(PartialSink::finish).collect();
        if let (Some(rules), Some(partials)) = (table_rules, partials) {
            let totals = partials.with_tables(tables).only_row()?;
            self.ledger.totals = rules.judge(&totals, context)?;
            let verdicts = self.ledger.totals.iter();
            facts
                .rules
                .extend(verdicts.clone().map(|verdict| verdict.counts.clone()));
            // A job that takes the faults reports these too.
            let mut failures = verdicts.filter_map(TableVerdict::failure);
            if let Some(failure) = failures.next().filter(|_| !options.takes_faults) {
                return Err(failure);
            }
        }
        Ok(())
    }
}
