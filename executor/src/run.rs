//! One run of a plan: open, bind, drive, and start again if an inferred type turns out wrong.

use std::sync::{Arc, Mutex};

use tamis_vm::Result;

use crate::{
    binding::Binding,
    context::{Context, Pace},
    crew::Crew,
    csv::{Faults, Rejects},
    ledger::{Delivery, Ledger, Place, Stop},
    plan::{Limits, Plan},
    receipt::Receipt,
    sink::{Sink, Style, TextFormat, TextSink},
    source::{self, Reading, Source},
    stage::{Quota, Stage},
};

#[derive(Clone, Copy, Debug, Default)]
pub struct Mode<'a> {
    /// Whether what the job does cannot be taken back, so that it must not start twice.
    pub irrevocable: bool,
    /// Whether the job holds rows, and so needs most of the budget for itself.
    pub holds: bool,
    /// Whether the job takes the faulty records.
    pub checks: bool,
    pub preview: Option<u64>,
    /// Whether the job needs the values of the selected columns, and not only their text.
    pub needs_values: bool,
    /// Other columns whose values it needs.
    pub keys: &'a [String],
}

/// What a job is given.
pub struct Run<'a> {
    pub context: &'a Arc<Context>,
    pub binding: &'a Binding,
    pub pace: Pace,
    plan: &'a Plan,
    mode: Mode<'a>,
    source: &'a mut dyn Source,
    rejects: Option<Rejects>,
    receipt: Receipt,
}

pub fn execute<T>(plan: &Plan, mode: Mode<'_>, job: impl FnMut(&mut Run<'_>) -> Result<T>) -> Result<(T, Receipt)> {
    execute_in(&Context::new(plan)?, plan, mode, job)
}

/// Runs a job within the budget and the time of a longer operation.
pub fn execute_in<T>(
    context: &Arc<Context>,
    plan: &Plan,
    mode: Mode<'_>,
    mut job: impl FnMut(&mut Run<'_>) -> Result<T>,
) -> Result<(T, Receipt)> {
    let mut result = None;
    let receipt = attempts(context, plan, mode, &mut |run| job(run).map(|made| result = Some(made)))?;
    Ok((result.expect("a job that succeeded has a result"), receipt))
}

fn attempts(
    context: &Arc<Context>,
    plan: &Plan,
    mode: Mode<'_>,
    job: &mut dyn FnMut(&mut Run<'_>) -> Result<()>,
) -> Result<Receipt> {
    context.check()?;
    let tolerant = mode.checks || plan.rejects.is_some();
    let reading = Reading {
        preview: mode.preview.is_some(),
        tolerant,
        needs_values: mode.needs_values,
        keys: mode.keys.to_vec(),
    };
    let mut source = source::open(plan, context, reading)?;
    let mut must_settle = mode.irrevocable || tolerant;
    let tell = |source: &dyn Source| {
        context.note(|progress| progress.assumed = source.dialect()[1].flags());
        context.show();
    };
    loop {
        tell(&*source);
        let attempt = match source.bind(plan) {
            // Binding comes first so that a misspelt name is reported at once.
            Ok(_) if std::mem::take(&mut must_settle) => {
                source.settle()?;
                continue;
            }
            Ok(binding) => attempt(context, plan, mode, &binding, &mut *source, job),
            Err(error) => Err(error),
        };
        match attempt {
            Err(error) if source.reconsider(&error)? => {}
            result => {
                tell(&*source);
                return result;
            }
        }
    }
}

fn attempt(
    context: &Arc<Context>,
    plan: &Plan,
    mode: Mode<'_>,
    binding: &Binding,
    source: &mut dyn Source,
    job: &mut dyn FnMut(&mut Run<'_>) -> Result<()>,
) -> Result<Receipt> {
    let mut pace = context.pace(if mode.holds { 4 } else { 1 });
    if mode.preview.is_some() {
        let most_bytes = plan.limits.max_scanned_bytes.map_or(usize::MAX, |most| most.clamp(1, 1 << 30) as usize);
        (pace.threads, pace.chunk_bytes, pace.longest_read) = (1, pace.chunk_bytes.min(most_bytes), 0);
    }
    let rejects = plan
        .rejects
        .as_deref()
        .filter(|_| !mode.checks)
        .map(|path| Rejects::create(path, plan, context))
        .transpose()?;
    let mut run = Run { context, binding, pace, plan, mode, source, rejects, receipt: Receipt::new(plan, context) };
    job(&mut run)?;
    run.rejects.take().map(Rejects::finish).transpose()?;
    Ok(run.receipt.closed(context))
}

impl Run<'_> {
    /// Sends every row through the program to one sink for each thread, and what those make to `consume`, in order.
    pub fn drive<S: Sink>(
        &mut self,
        sink: impl FnMut() -> Result<S>,
        mut consume: impl FnMut(Delivery<'_>) -> Result<bool>,
    ) -> Result<Vec<S>> {
        let mut sinks = std::iter::repeat_with(sink).take(self.pace.threads).collect::<Result<Vec<S>>>()?;
        let mut rejects = self.rejects.take();
        let mut reject =
            |faults: &Faults, place: &Place| rejects.as_mut().map_or(Ok(()), |rejects| rejects.write(faults, place));
        self.drive_sinks(sinks.iter_mut().map(|sink| sink as &mut dyn Sink).collect(), &mut consume, &mut reject)?;
        self.rejects = rejects;
        Ok(sinks)
    }

    pub fn drive_sinks(
        &mut self,
        sinks: Vec<&mut dyn Sink>,
        consumer: &mut dyn FnMut(Delivery<'_>) -> Result<bool>,
        faults: &mut dyn FnMut(&Faults, &Place) -> Result<()>,
    ) -> Result<()> {
        let (context, pace, limits) = (&**self.context, self.pace, &self.plan.limits);
        let witness = self.plan.digests.then(|| TextFormat::new(Style::Csv, self.binding));
        let texts = Mutex::new(Vec::with_capacity(3 * pace.threads));
        let mut ledger = Ledger::new(context, limits, &texts);
        (ledger.consumer, ledger.faults, ledger.preview) =
            (Some(&mut *consumer as _), Some(&mut *faults as _), self.mode.preview);
        ledger.stop = (self.mode.preview == Some(0)).then_some(Stop::RowLimit);
        ledger.digest = witness.as_ref().map(|format| blake3::Hasher::new().update(&format.header()).clone());
        let stages = sinks.into_iter().map(|sink| {
            let mut stage = Stage::new(context, pace, self.binding, &mut *sink as _)?;
            stage.witness = witness.as_ref().map(|format| TextSink::new(format, context, pace).witness());
            stage.quota =
                self.mode.preview.map(|kept| Quota { kept, scanned: limits.max_scanned_rows.unwrap_or(u64::MAX) });
            Ok(stage)
        });
        let mut crew = Crew::new(context, pace, ledger, stages.collect::<Result<_>>()?);
        let result = self.source.run(self.binding, &mut crew);
        let facts = &mut self.receipt.facts;
        (facts.counts, facts.threads) = (crew.ledger.totals, crew.threads);
        facts.stop = crew.ledger.stop.unwrap_or(Stop::EndOfSource);
        facts.complete = facts.stop == Stop::EndOfSource;
        facts.result_blake3 = crew.ledger.digest.as_ref().map(|digest| digest.finalize().to_string());
        (facts.sources, facts.assumed) = (self.source.inputs(), self.source.dialect()[1].flags());
        result
    }
}

/// Lets a source go over its rows for its own ends.
pub fn look(context: &Context, limits: &Limits, pass: impl FnOnce(&mut Crew<'_>) -> Result<()>) -> Result<()> {
    let texts = Mutex::default();
    pass(&mut Crew::new(context, context.pace(1), Ledger::new(context, limits, &texts), Vec::new()))
}

/// Binds a plan without running it, and gives the source too. With `settle`, inferred types are final.
pub fn bind(plan: &Plan, settle: bool) -> Result<(Binding, Box<dyn Source>)> {
    let mut source = source::open(plan, &Context::new(plan)?, Reading::default())?;
    if settle {
        source.settle()?;
    }
    loop {
        match source.bind(plan) {
            Err(error) if source.reconsider(&error)? => {}
            result => return Ok((result?, source)),
        }
    }
}
