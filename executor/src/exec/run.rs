//! One run of a plan: open its source, bind, let a job drive it, and start again if an inferred
//! type turns out wrong.
//!
//! **A job may be called more than once**, unless its options say that it is irrevocable. So it
//! must begin afresh each time, and leave nothing behind when it fails.

use std::{path::Path, sync::Arc};

use tamis_core::{
    Error, ErrorKind, Result,
    error::{Fault, Report},
};

use super::{
    binding::Binding,
    commit::{Committer, Consumer, Delivery, Destinations, FaultConsumer, SpareBuffers},
    faults::{FaultBatch, FaultWriter},
    gather::{Gather, GatherSpec},
    pipeline::{Pipeline, Quota},
    position::FilePosition,
    references::{KeyCollector, key_plans},
    rules::{
        error::{check_rejects, check_row_count},
        judge::{Judge, OnFailure},
        key_pass::{KeyPass, refuse_streams},
        ledger::Ledger,
    },
    sink::{Operator, Sink},
    source::{RunOptions, Source},
    worker::WorkerPool,
};
use crate::{
    plan::{Plan, Role},
    runtime::{
        context::Context,
        memory::{MemoryPlan, Share, description_bytes},
        receipt::{Receipt, Stop},
    },
    storage::Block,
};

/// For each thread, one output buffer is being filled, one waits for its turn, and one is being
/// written.
const SPARE_BUFFERS_PER_THREAD: usize = 3;

/// What a run needs from the file formats, which this layer does not know.
pub trait Formats {
    /// Opens the source of a plan.
    fn open(
        &self,
        plan: &Plan,
        context: &Arc<Context>,
        options: &RunOptions,
    ) -> Result<Box<dyn Source>>;

    /// Creates the file for a run's faulty records.
    fn create_rejects(
        &self,
        path: &Path,
        plan: &Plan,
        context: &Arc<Context>,
    ) -> Result<Box<dyn FaultWriter>>;

    /// The text of a result, of which a receipt holds the digest.
    fn result_text(&self, binding: &Binding) -> Box<dyn ResultText>;
}

/// Writes a result as text, in the same way whatever the run's own output is.
pub trait ResultText {
    /// What comes before the rows.
    fn header(&self) -> Vec<u8>;

    /// A sink that emits the rows as text for the digest.
    fn digest_sink(&self, context: &Context, memory: MemoryPlan) -> Box<dyn Sink + '_>;
}

/// What a job is given.
pub struct Run<'a> {
    /// What the run shares.
    pub context: &'a Arc<Context>,
    /// The plan, bound to the source's columns.
    pub binding: &'a Binding,
    /// How the scan spends its memory.
    pub memory: MemoryPlan,
    /// What the rules have found, once the run has been driven.
    pub ledger: Ledger,
    request: Request<'a>,
    source: &'a mut dyn Source,
    rejects: Option<Box<dyn FaultWriter>>,
    rejects_want_messages: bool,
    receipt: Receipt,
}

/// A run that is asked for.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// The formats that it may use.
    pub formats: &'a dyn Formats,
    /// Its budget and its clock, which may be those of a longer operation.
    pub context: &'a Arc<Context>,
    /// What to run.
    pub plan: &'a Plan,
    /// How its job reads the source.
    pub options: &'a RunOptions,
}

impl Request<'_> {
    /// Runs `job` until it succeeds, or fails for another reason than a wrong guess.
    pub fn execute(self, job: &mut dyn FnMut(&mut Run<'_>) -> Result<()>) -> Result<Receipt> {
        self.context.check()?;
        if let Some(staged) = self.plan.staged() {
            return self.execute_staged(&staged, job);
        }
        refuse_streams(self.plan)?;
        let plan = self.with_table_keys()?;
        let source = self.formats.open(self.plan, self.context, self.options);
        let mut source = source.map_err(|error| self.blame_data(error))?;
        // A record must not be set aside for a guess that later changes, and the passes that find
        // repeated keys must see the rows that the run does.
        let mut needs_final_types = self.options.irrevocable
            || self.options.is_tolerant(self.plan)
            || !self.plan.gate.unique.is_empty();
        loop {
            self.show_guesses(&*source);
            // Binding comes first so that a misspelt name is reported at once.
            let binding = source.bind(&plan);
            if binding.is_ok() && needs_final_types {
                source.finish_inference()?;
                needs_final_types = false;
                continue;
            }
            let result = binding.and_then(|binding| self.attempt(&binding, &mut *source, job));
            if let Err(error) = &result
                && source.widen(error)?
            {
                continue;
            }
            self.show_guesses(&*source);
            return result;
        }
    }

    /// Binds the plan without running it, and gives the source too. With `needs_final_types`,
    /// inference is finished first.
    pub fn bind(self, needs_final_types: bool) -> Result<(Binding, Box<dyn Source>)> {
        if let Some(staged) = self.plan.staged() {
            return self.bind_staged(&staged, needs_final_types);
        }
        let plan = self.with_table_keys()?;
        let mut source = self.formats.open(self.plan, self.context, self.options)?;
        if needs_final_types {
            source.finish_inference()?;
        }
        loop {
            match source.bind(&plan) {
                Ok(binding) => return Ok((binding, source)),
                Err(error) if source.widen(&error)? => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// The plan, with the keys of each other table that it names. It reads those tables, under the
    /// budget of this run.
    fn with_table_keys(self) -> Result<Plan> {
        let mut plan = self.plan.clone();
        let options = RunOptions {
            needs_values: true,
            holds_rows: true,
            ..RunOptions::default()
        };
        for (name, mut key_plan) in key_plans(self.plan) {
            key_plan.hooks.transaction = Arc::downgrade(&self.context.transaction);
            let request = Request {
                plan: &key_plan,
                options: &options,
                ..self
            };
            let mut found = None;
            request.execute(&mut |run| {
                let collector = KeyCollector::new(run.binding, &run.context.budget)?;
                run.drive(|| Ok(&collector), |_| Ok(true))?;
                found = Some(collector.finish(name.clone()));
                Ok(())
            })?;
            plan.hooks.table_keys.extend(found);
        }
        Ok(plan)
    }

    /// A file whose own schema departs from a contract is bad data, and no mistake of the caller.
    fn blame_data(self, error: Error) -> Error {
        let mut report = Report::of(error);
        if self.plan.gate.bounds.enforces_schema && report.kind == ErrorKind::Schema {
            report.kind = ErrorKind::Data(Fault::Header);
        }
        report.error()
    }

    fn show_guesses(self, source: &dyn Source) {
        self.context
            .note_progress(|progress| progress.assumed = source.assumptions());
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
            .plan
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
        job: &mut dyn FnMut(&mut Run<'_>) -> Result<()>,
    ) -> Result<Receipt> {
        let Self { context, plan, .. } = self;
        let columns = binding.source.schema.fields().len();
        let _descriptions = context.budget.charge(description_bytes(columns))?;
        let _patterns = context.budget.charge(binding.scope.regexes.bytes())?;
        let rejects = match &plan.rejects {
            Some(path) if !self.options.takes_faults => {
                Some(self.formats.create_rejects(path, plan, context)?)
            }
            _ => None,
        };
        let mut receipt = Receipt::new(plan, context);
        receipt.parent = source.parent_receipt();
        let mut run = Run {
            context,
            binding,
            memory: self.memory_plan().for_source_of(columns, &context.budget),
            ledger: Ledger::default(),
            request: self,
            source,
            rejects_want_messages: rejects.as_ref().is_some_and(|file| file.wants_messages()),
            rejects,
            receipt,
        };
        job(&mut run)?;
        let within_bounds = self.check_bounds(&run.receipt);
        if let Some(rejects) = run.rejects {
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
        if self.options.takes_faults {
            return Ok(());
        }
        let bounds = &self.plan.gate.bounds;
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
        let mut rejects = self.rejects.take();
        let mut reject = |faults: &dyn FaultBatch, start: &FilePosition| match &mut rejects {
            Some(rejects) => rejects.write(faults, start),
            None => Ok(()),
        };
        self.drive_sinks(
            sinks.iter_mut().map(|sink| sink as &mut dyn Sink).collect(),
            &mut consume,
            &mut reject,
        )?;
        self.rejects = rejects;
        Ok(sinks)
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

    /// The result of an operator for the kept rows.
    pub fn reduce<O: Operator>(&mut self, operator: &O) -> Result<O::Output> {
        let Self {
            context, memory, ..
        } = *self;
        let mut states = self.drive(|| operator.start(context, memory), |_| Ok(true))?;
        let mut output = operator.finish(states.remove(0))?;
        for state in states {
            output = operator.merge(output, operator.finish(state)?);
        }
        Ok(output)
    }

    /// Like [`drive`](Self::drive), for a job that has made a sink for each thread and takes the
    /// faulty records too.
    pub fn drive_sinks(
        &mut self,
        sinks: Vec<&mut dyn Sink>,
        consumer: Consumer<'_>,
        faults: FaultConsumer<'_>,
    ) -> Result<()> {
        let Request {
            formats,
            context,
            plan,
            options,
        } = self.request;
        let mut memory = self.memory;
        let rules = self.binding.rules.as_ref();
        let max_failures = self.ledger.max_failures;
        let keys = KeyPass::run(rules, &mut *self.source, plan, context, max_failures)?;
        if keys.has_repeats() {
            memory.threads = 1;
        }
        let on_failure = match plan.rejects {
            _ if options.takes_faults => OnFailure::Describe(max_failures),
            Some(_) => OnFailure::Reject {
                with_error: self.rejects_want_messages,
            },
            None => OnFailure::Stop,
        };
        let result_text = plan.digests.then(|| formats.result_text(self.binding));
        let spare_buffers = SpareBuffers::new(Vec::with_capacity(
            SPARE_BUFFERS_PER_THREAD * memory.threads,
        ));
        let destinations = Destinations {
            consumer: Some(&mut *consumer),
            faults: Some(&mut *faults),
            digest: result_text
                .as_ref()
                .map(|text| blake3::Hasher::new().update(&text.header()).clone()),
            preview: options.preview,
        };
        let scanned = plan.limits.max_scanned_rows.unwrap_or(u64::MAX);
        let mut pipelines = Vec::new();
        for sink in sinks {
            let mut pipeline = Pipeline::new(context, memory, self.binding, &mut *sink)?;
            pipeline.digest_sink = result_text
                .as_ref()
                .map(|text| text.digest_sink(context, memory));
            pipeline.quota = options.preview.map(|kept| Quota { kept, scanned });
            if let Some(set) = rules {
                pipeline.judge = Some(Judge::new(set, &keys.repeats, on_failure, context, memory)?);
            }
            pipelines.push(pipeline);
        }
        let mut committer = Committer::new(context, &plan.limits, &spare_buffers, destinations);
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
        facts.result_blake3 = pool
            .committer
            .destinations
            .digest
            .as_ref()
            .map(|digest| digest.finalize().to_string());
        facts.sources = self.source.inputs();
        facts.assumed = self.source.assumptions();
        match &keys.fault {
            Some(fault) if result.is_ok() && facts.complete => Err(fault.clone()),
            _ => result,
        }
    }
}
