//! The accumulators of a table. Each holds one state for each group, in an array of its own, and is
//! updated a batch at a time.
//!
//! A batch is given as two lists of equal length: some rows, and the group of each. **Rows whose
//! value is missing are taken out of the lists here**, so that no accumulator looks for them.

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    column::Column,
    dictionary::AnyColumn,
    dispatch,
    simd::Level,
    types::{PhysicalType, type_info},
    value::Cell,
};

use super::{
    ends::Ends,
    error::AggregateError,
    extremes::{Extremes, TextExtremes},
    histogram::Histogram,
    ranks::Ranks,
    spec::{AggregateSpec, Figure, Kind, Measure, Output},
    state::{put, take},
    strips::{STRIP_ROWS, Strip, StripBuffers},
    sums::Sums,
};
use crate::storage::Block;

/// The rows of so few groups are counted sooner by a vector loop for each group.
const MAX_COMPARED_GROUPS: usize = 8;

/// What one measure has gathered for each group.
pub enum Accumulator {
    /// Any of the counts.
    Counts(Buffer<u64>),
    /// Sums, with or without those of the squares.
    Sums(Box<Sums>),
    /// The extremes of values of a fixed width.
    Extremes(Extremes),
    /// The extremes of text or bytes.
    TextExtremes(TextExtremes),
    /// First or last values. Their table hands them the rows, with their positions.
    Ends(Box<Ends>),
    /// A quantile.
    Ranks(Box<Ranks>),
    /// Distributions.
    Histograms(Buffer<Histogram>),
}

impl Accumulator {
    fn new(measure: &Measure, budget: &Budget) -> Self {
        let data_type = measure.data_type;
        match &measure.kind {
            Kind::Present | Kind::Missing | Kind::Trues | Kind::Distinct => {
                Self::Counts(Buffer::new(budget))
            }
            Kind::Sums => Self::Sums(Sums::new(data_type, false, budget).into()),
            Kind::Moments => Self::Sums(Sums::new(data_type, true, budget).into()),
            Kind::Extremes if type_info(data_type).physical_type == PhysicalType::Bytes => {
                Self::TextExtremes(TextExtremes::new(budget))
            }
            Kind::Extremes => Self::Extremes(Extremes::new(data_type, budget)),
            Kind::Ranks(fraction) => Self::Ranks(Box::new(Ranks::new(
                data_type,
                (**fraction).clone(),
                budget,
            ))),
            Kind::First | Kind::Last => {
                Self::Ends(Ends::new(measure.kind == Kind::Last, data_type, budget).into())
            }
            Kind::Histogram => Self::Histograms(Buffer::new(budget)),
        }
    }

    fn grow_to(&mut self, groups: usize) -> Result<()> {
        match self {
            Self::Counts(counts) => counts.grow_to(groups, 0),
            Self::Sums(sums) => sums.grow_to(groups),
            Self::Extremes(extremes) => extremes.grow_to(groups),
            Self::TextExtremes(extremes) => extremes.grow_to(groups),
            Self::Ends(ends) => ends.grow_to(groups),
            Self::Ranks(ranks) => ranks.grow_to(groups),
            Self::Histograms(histograms) => histograms.grow_to(groups, Histogram::default()),
        }
    }

    fn bytes(&self) -> usize {
        match self {
            Self::Counts(counts) => size_of_val(&**counts),
            Self::Sums(sums) => sums.bytes(),
            Self::Extremes(extremes) => extremes.bytes(),
            Self::TextExtremes(extremes) => extremes.bytes(),
            Self::Ends(ends) => ends.bytes(),
            Self::Ranks(ranks) => ranks.bytes(),
            Self::Histograms(histograms) => size_of_val(&**histograms),
        }
    }

    /// Adds the rows that hold a value, among some rows whose groups are `all_groups`.
    fn add(&mut self, kind: &Kind, strip: Strip<'_>, all_groups: &[u32]) -> Result<()> {
        match self {
            Self::Counts(counts) if *kind == Kind::Missing => {
                if strip.groups.len() < all_groups.len() {
                    count_rows(counts, all_groups, |count, rows| *count += rows);
                    count_rows(counts, strip.groups, |count, rows| *count -= rows);
                }
            }
            _ if strip.rows.is_empty() || *kind == Kind::Distinct => {}
            Self::Counts(counts) if *kind == Kind::Trues => {
                for (index, &group) in strip.groups.iter().enumerate() {
                    counts[group as usize] += u64::from(strip.cell(index) == Cell::Int(1));
                }
            }
            Self::Counts(counts) => count_rows(counts, strip.groups, |count, rows| *count += rows),
            Self::Sums(sums) => sums.add(strip)?,
            Self::Extremes(extremes) => extremes.add(strip),
            Self::TextExtremes(extremes) => extremes.add(strip)?,
            Self::Ends(_) => {}
            Self::Ranks(ranks) => ranks.count(strip.groups),
            // Only a summary asks for a histogram, and it has one group.
            Self::Histograms(histograms) => histograms[0].add_strip(strip),
        }
        Ok(())
    }

    /// Appends the state of a group, whose first row is at the position `first`.
    #[inline]
    pub(super) fn export(&self, group: usize, first: u64, state: &mut Buffer<u8>) -> Result<()> {
        match self {
            Self::Counts(counts) => put(state, counts[group]),
            Self::Sums(sums) => sums.export(group, state),
            Self::Extremes(extremes) => extremes.export(group, state),
            Self::TextExtremes(extremes) => extremes.export(group, state),
            Self::Ends(ends) => ends.export(group, first, state),
            Self::Ranks(ranks) => ranks.export(group, state),
            Self::Histograms(histograms) => histograms[group].export(state),
        }
    }

    /// Merges a state, which was exported with the position `first`, into that of a group.
    #[inline]
    pub(super) fn import(&mut self, group: usize, first: u64, mut state: &[u8]) -> Result<()> {
        match self {
            Self::Counts(counts) => {
                counts[group] = counts[group].saturating_add(take(&mut state).unwrap_or(0));
            }
            Self::Sums(sums) => sums.import(group, state)?,
            Self::Extremes(extremes) => extremes.import(group, state),
            Self::TextExtremes(extremes) => extremes.import(group, state)?,
            Self::Ends(ends) => ends.import(group, first, state)?,
            Self::Ranks(ranks) => ranks.import(group, state),
            Self::Histograms(histograms) => histograms[group].import(state),
        }
        Ok(())
    }

    #[inline]
    fn figure(&self, output: &Output, group: usize) -> Result<Cell<'_>> {
        let float = |float: Option<f64>| float.map_or(Cell::Missing, Cell::Float);
        let end = usize::from(matches!(output.figure, Figure::Max));
        Ok(match (self, &output.figure) {
            (Self::Counts(counts), _) => Cell::Int(counts[group].into()),
            (Self::Sums(sums), Figure::Mean) => float(sums.mean(group)),
            (Self::Sums(sums), Figure::Deviation) => float(sums.totals(group).deviation()),
            (Self::Sums(sums), _) => {
                let fits = |cell: &Cell<'_>| match cell {
                    Cell::Int(int) => type_info(output.field.data_type()).range.contains(int),
                    _ => true,
                };
                let sum = sums.sum(group).filter(fits);
                sum.ok_or_else(|| AggregateError::Overflow(output.field.clone()))?
            }
            (Self::Extremes(extremes), _) => extremes.cells(group)[end],
            (Self::TextExtremes(extremes), _) => match extremes.texts(group) {
                Some(texts) => Cell::Bytes(texts[end]),
                None => Cell::Missing,
            },
            (Self::Ends(ends), _) => ends.cell(group),
            (Self::Ranks(ranks), _) => float(ranks.quantile(group)),
            (Self::Histograms(_), _) => Cell::Missing,
        })
    }
}

/// An accumulator for each of some measures.
pub struct Accumulators<'a> {
    measures: &'a [Measure],
    /// In the order of the measures.
    pub list: Buffer<Accumulator>,
    strips: StripBuffers,
}

impl<'a> Accumulators<'a> {
    pub(super) fn new(measures: &'a [Measure], budget: &Budget) -> Result<Self> {
        let list = measures
            .iter()
            .map(|measure| Ok(Accumulator::new(measure, budget)));
        Ok(Self {
            measures,
            list: Buffer::collect(budget, list)?,
            strips: StripBuffers::new(budget),
        })
    }

    /// Adds empty groups until there are this many.
    pub fn grow_to(&mut self, groups: usize) -> Result<()> {
        self.list
            .iter_mut()
            .try_for_each(|each| each.grow_to(groups))
    }

    /// The bytes that the states take.
    pub(super) fn bytes(&self) -> usize {
        self.list.iter().map(Accumulator::bytes).sum()
    }

    /// Adds each of `rows`, which must be in ascending order, to the group beside it.
    pub fn add<'c>(
        &mut self,
        column_at: &dyn Fn(usize) -> AnyColumn<'c>,
        rows: &[u32],
        groups: &[u32],
    ) -> Result<()> {
        let mut later = &mut self.list[..];
        // The measures of one column are usually neighbours, and then share its strips.
        for measures in self.measures.chunk_by(|a, b| a.column == b.column) {
            let accumulators;
            (accumulators, later) = later.split_at_mut(measures.len());
            if measures.iter().all(|own| own.kind == Kind::Distinct) {
                continue;
            }
            let column = measures[0]
                .column
                .map_or(AnyColumn::Flat(Column::EMPTY), column_at);
            let wants_numbers = measures.iter().any(Measure::needs_flat_values);
            for (rows, groups) in rows.chunks(STRIP_ROWS).zip(groups.chunks(STRIP_ROWS)) {
                let strip = self.strips.strip(column, [rows, groups], wants_numbers)?;
                for (measure, accumulator) in measures.iter().zip(&mut *accumulators) {
                    accumulator.add(&measure.kind, strip, groups)?;
                }
            }
        }
        Ok(())
    }

    /// Sets the figures of some groups in the next rows of a block, from `first_column` on.
    pub fn set_figures(
        &self,
        spec: &AggregateSpec,
        groups: &[u32],
        block: &mut Block,
        first_column: usize,
    ) -> Result<()> {
        for (column, output) in (first_column..).zip(&spec.outputs) {
            let accumulator = &self.list[output.measure];
            for (offset, &group) in groups.iter().enumerate() {
                block.set(column, offset, accumulator.figure(output, group as usize)?)?;
            }
        }
        Ok(())
    }
}

/// Calls `change` with the count of each group and a number of its rows, until all rows are told.
#[inline(always)]
fn count_rows(counts: &mut [u64], groups: &[u32], change: impl Fn(&mut u64, u64)) {
    match counts {
        [only] => change(only, groups.len() as u64),
        few if few.len() <= MAX_COMPARED_GROUPS => dispatch!(Level::best(), |_| {
            for (wanted, count) in (0..).zip(few.iter_mut()) {
                let rows: u32 = groups.iter().map(|&own| u32::from(own == wanted)).sum();
                change(count, rows.into());
            }
        }),
        many => {
            for &group in groups {
                change(&mut many[group as usize], 1);
            }
        }
    }
}
