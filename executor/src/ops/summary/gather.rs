//! Gathers the statistics of the selected columns with the aggregation operator.

use std::collections::HashMap;

use tamis_core::{
    Result,
    types::{Family, FloatOrder, type_info},
};

use super::stats::Stats;
use crate::{
    exec::{
        aggregate::{Accumulator, AggregateSpec, Kind, Partials},
        run::Run,
    },
    runtime::memory::summary_bytes,
};

/// The statistics of each selected column, in the order of the selection.
pub fn gather_stats(run: &mut Run<'_>, with_histograms: bool) -> Result<Vec<Stats>> {
    let binding = run.binding;
    let _descriptions = run
        .context
        .budget
        .charge(summary_bytes(binding.select.len()))?;
    let mut spec = AggregateSpec::new(FloatOrder::Total);
    for (&column, field) in binding.select.iter().zip(binding.output.fields()) {
        let mut measure = |kind| spec.add_measure(kind, column, field.data_type());
        let family = type_info(field.data_type()).family;
        measure(Kind::Missing);
        measure(if family == Family::Number {
            Kind::Moments
        } else {
            Kind::Present
        });
        // These have no order.
        if !matches!(family, Family::Interval | Family::Nested) {
            measure(Kind::Extremes);
        }
        if with_histograms && family == Family::Number {
            measure(Kind::Histogram);
        }
    }
    let partials = Partials::scan(&spec, run.context, run)?;
    let places: HashMap<usize, usize> = binding.select.iter().copied().zip(0..).collect();
    let mut columns = vec![Stats::default(); binding.select.len()];
    partials.read_only_group(|column, kind, accumulator| {
        read(accumulator, kind, &mut columns[places[&column]]);
    })?;
    Ok(columns)
}

/// Copies what an accumulator has gathered for its only group.
fn read(accumulator: &Accumulator, kind: &Kind, stats: &mut Stats) {
    match accumulator {
        Accumulator::Counts(counts) if *kind == Kind::Missing => stats.missing = counts[0],
        Accumulator::Counts(counts) => stats.present = counts[0],
        Accumulator::Sums(sums) => {
            let totals = sums.totals(0);
            stats.present = totals.count;
            stats.sum = totals.sum;
            stats.squares = totals.squares;
        }
        Accumulator::Extremes(extremes) => stats.keys = extremes.keys(0),
        Accumulator::TextExtremes(extremes) => {
            stats.texts = extremes.texts(0).map(|texts| texts.map(<[u8]>::to_vec));
        }
        Accumulator::Histograms(histograms) => stats.histogram = histograms[0].clone(),
        Accumulator::Ends(_) | Accumulator::Ranks(_) => {}
    }
}
