//! Drives a run with the sinks of an aggregation.

use tamis_core::Result;

use super::{operator::Partials, partial::PartialSink, spec::AggregateSpec};
use crate::{exec::run::Run, runtime::context::Context};

impl<'a> Partials<'a> {
    /// Scans the kept rows of a run.
    pub fn scan(spec: &'a AggregateSpec, context: &'a Context, run: &mut Run<'_>) -> Result<Self> {
        let partials = Self::new(spec, context);
        let threads = run.memory.threads;
        let sinks = run.drive(|| partials.sink(threads), |_| Ok(true))?;
        let tables = sinks.into_iter().map(PartialSink::finish).collect();
        Ok(partials.with_tables(tables))
    }
}
