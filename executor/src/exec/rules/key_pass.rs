//! The passes that find repeated keys before a run, one for each key.
//!
//! **They must see the same rows as the run**, so the types of the source must be final.

use tamis_core::{Error, ErrorKind, Result};

use super::{
    error::RuleError,
    repeats::{ExchangedKeys, PartRepeats, RepeatFinder, Repeats},
    set::RuleSet,
};
use crate::{
    exec::{
        binding::Binding,
        commit::{Committer, Delivery, Destinations, SpareBuffers},
        gather::{Gather, GatherSpec, KeyRule},
        pass::Pass,
        pipeline::Pipeline,
        source::Source,
        worker::WorkerPool,
    },
    io::{input::list_files, url::Url},
    plan::{Files, Input, Plan},
    runtime::{context::Context, memory::Share},
};

/// What the passes have found.
#[derive(Default)]
pub struct KeyPass {
    /// For each key, the rows that repeat it.
    pub repeats: Vec<Repeats>,
    /// A fault that ended a pass. The run meets it again, unless a rule fails first.
    pub fault: Option<Error>,
}

impl KeyPass {
    /// Reads the source once for each unique key, and notes the first row with the same key for
    /// `max_firsts` of the repeats.
    pub fn run(
        rules: Option<&RuleSet>,
        source: &mut dyn Source,
        plan: &Pass,
        context: &Context,
        max_firsts: usize,
    ) -> Result<Self> {
        let Some(set) = rules.filter(|set| !set.keys().is_empty()) else {
            return Ok(Self::default());
        };
        if plan.files().is_none_or(|files| files.slice.is_none()) {
            return Self::read_keys(set, source, plan, context, max_firsts);
        }
        let exchanged = plan.exchanged_keys.as_deref();
        let ExchangedKeys { repeats, has_fault } = exchanged.ok_or(RuleError::KeyOfPart)?;
        let mut found = Self::default();
        if *has_fault {
            found.fault = Self::read_keys(set, source, plan, context, 0)?.fault;
        }
        let none = PartRepeats::default();
        for key in 0..set.keys().len() {
            let own = repeats.get(key).unwrap_or(&none);
            found.repeats.push(Repeats::of_part(own, &context.budget)?);
        }
        Ok(found)
    }

    fn read_keys(
        set: &RuleSet,
        source: &mut dyn Source,
        plan: &Plan,
        context: &Context,
        max_firsts: usize,
    ) -> Result<Self> {
        let mut found = Self::default();
        for key in set.keys() {
            let binding = Binding::new(
                &Pass::new(Plan::new(plan.origin.clone())),
                set.source.clone(),
            )?;
            let spec = GatherSpec::with_raw_text(&binding, &[], &key.columns, KeyRule::Any);
            let layout = spec.layout.clone();
            let mut finder = RepeatFinder::new(layout, plan.float_order, max_firsts, context)?;
            match add_keys(&spec, &binding, source, plan, context, &mut finder) {
                Err(error) if matches!(error.kind(), ErrorKind::Data(_)) => {
                    found.fault = Some(error)
                }
                result => result?,
            }
            found.repeats.push(finder.finish()?);
        }
        Ok(found)
    }

    /// Whether any row repeats a key.
    pub fn has_repeats(&self) -> bool {
        self.repeats.iter().any(|repeats| !repeats.is_empty())
    }
}

fn add_keys(
    spec: &GatherSpec,
    binding: &Binding,
    source: &mut dyn Source,
    plan: &Plan,
    context: &Context,
    finder: &mut RepeatFinder<'_>,
) -> Result<()> {
    let memory = context.memory_plan(Share::HOLDING_SCAN);
    let new_sink = |_| Gather::new(spec, context, memory);
    let mut sinks = (0..memory.threads)
        .map(new_sink)
        .collect::<Result<Vec<_>>>()?;
    let mut consume = |delivery: Delivery<'_>| {
        if let Delivery::Block(block) = delivery {
            let columns = Vec::from_iter(spec.keys.iter().map(|&key| block.column(key)));
            finder.add(&columns, block.rows())?;
        }
        Ok(true)
    };
    let destinations = Destinations {
        consumer: Some(&mut consume),
        ..Destinations::default()
    };
    let limits = plan.limits.resources();
    let spare_buffers = SpareBuffers::new(Vec::with_capacity(memory.threads));
    let committer = Committer::new(context, &limits, &spare_buffers, destinations);
    let mut pipelines = Vec::new();
    for sink in &mut sinks {
        pipelines.push(Pipeline::new(context, memory, binding, sink)?);
    }
    source.run(
        binding,
        &mut WorkerPool::new(context, memory, committer, pipelines),
    )
}

/// Fails if a plan has a unique key, and an input that cannot be read twice.
pub fn refuse_streams(plan: &Plan) -> Result<()> {
    match plan.files() {
        Some(files) if !plan.gate.unique.is_empty() && !can_be_read_twice(files) => {
            Err(RuleError::KeyOfStream.into())
        }
        _ => Ok(()),
    }
}

/// Whether no input is a stream or a pipe. A file that is absent is reported when it is opened.
pub fn can_be_read_twice(files: &Files) -> bool {
    let is_path = |input| matches!(input, &Input::Path(_));
    // A URL is never a stream, and listing it takes requests.
    let mut local = files.inputs.clone();
    local.retain(|input| !matches!(input, Input::Path(path) if Url::of(path).is_some()));
    files.inputs.iter().all(is_path)
        && !list_files(&local).is_ok_and(|files| files.iter().any(|file| file.stream.is_some()))
}
