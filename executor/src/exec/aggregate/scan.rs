//! Drives a run with the sinks of an aggregation.

use tamis_core::Result;

use super::{operator::Partials, partial::PartialSink, spec::AggregateSpec};
use crate::{exec::run::Run, runtime::context::Context};

impl<'a> Partials<'a> {
    /// Scans the kept rows of a run.
    pub fn scan(spec: &'a AggregateSpec, context: &'a Context, run: &mut Run<'_>) -> Result<Self> {
        let partials = Self::new(spec, context);
        let threads = run.memory.threads;
        let holds_nothing_else = run.binding.rules.is_none() && run.binding.derived.is_none();
        let new_sink = || {
            let mut sink = partials.sink(threads)?;
            sink.growing_sinks = holds_nothing_else.then_some(threads);
            Ok(sink)
        };
        let sinks = run.drive(new_sink, |_| Ok(true))?;
        let tables = sinks.into_iter().map(PartialSink::finish).collect();
        Ok(partials.with_tables(tables))
    }
}
