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
    sums::Sums,
};
use crate::storage::Block;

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

    fn add(
        &mut self,
        kind: &Kind,
        column: AnyColumn<'_>,
        rows: &[u32],
        groups: &[u32],
    ) -> Result<()> {
        // Only the accumulators that take a whole column are given codes.
        let values = column.values();
        match self {
            Self::Counts(counts) if *kind == Kind::Trues => {
                for (&row, &group) in rows.iter().zip(groups) {
                    counts[group as usize] += u64::from(values.cell(row as usize) == Cell::Int(1));
                }
            }
            Self::Counts(counts) if counts.len() == 1 => counts[0] += rows.len() as u64,
            Self::Counts(counts) => {
                for &group in groups {
                    counts[group as usize] += 1;
                }
            }
            Self::Sums(sums) => sums.add(values, rows, groups)?,
            Self::Extremes(extremes) => extremes.add(values, rows, groups),
            Self::TextExtremes(extremes) => extremes.add(column, rows, groups)?,
            Self::Ends(_) => {}
            Self::Ranks(ranks) => ranks.count(groups),
            // Only a summary asks for a histogram, and it has one group.
            Self::Histograms(histograms) => histograms[0].add_rows(values, rows),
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
    /// The rows of a batch that have a value in one column, and their groups.
    rows: Buffer<u32>,
    groups: Buffer<u32>,
}

impl<'a> Accumulators<'a> {
    pub(super) fn new(measures: &'a [Measure], budget: &Budget) -> Result<Self> {
        let list = measures
            .iter()
            .map(|measure| Ok(Accumulator::new(measure, budget)));
        Ok(Self {
            measures,
            list: Buffer::collect(budget, list)?,
            rows: Buffer::new(budget),
            groups: Buffer::new(budget),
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
        // The measures of one column are usually neighbours, and share the search for missing values.
        let mut searched_column = None;
        let mut present_count = rows.len();
        for (measure, accumulator) in self.measures.iter().zip(self.list.iter_mut()) {
            let kind = &measure.kind;
            let Some(position) = measure.column else {
                accumulator.add(kind, AnyColumn::Flat(Column::EMPTY), rows, groups)?;
                continue;
            };
            if *kind == Kind::Distinct {
                continue;
            }
            let column = column_at(position);
            if searched_column != Some(position) {
                searched_column = Some(position);
                present_count = rows.len();
                if !column.has_all(rows) {
                    present_count =
                        partition(column, [rows, groups], [&mut self.rows, &mut self.groups])?;
                }
            }
            let (rows, groups) = if present_count == rows.len() {
                (rows, groups)
            } else {
                (&self.rows[..rows.len()], &self.groups[..rows.len()])
            };
            let own = match kind {
                Kind::Missing => present_count..rows.len(),
                _ => 0..present_count,
            };
            accumulator.add(kind, column, &rows[own.clone()], &groups[own])?;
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

/// Copies the rows that have a value, and their groups, to the start of two lists. The groups of the
/// other rows follow in the second. Returns how many have a value.
fn partition(
    column: AnyColumn<'_>,
    [rows, groups]: [&[u32]; 2],
    [out_rows, out_groups]: [&mut Buffer<u32>; 2],
) -> Result<usize> {
    out_rows.grow_to(rows.len(), 0)?;
    out_groups.grow_to(rows.len(), 0)?;
    let (out_rows, out_groups) = (&mut out_rows[..], &mut out_groups[..]);
    let mut count = 0;
    for (index, (&row, &group)) in rows.iter().zip(groups).enumerate() {
        // Every row is written at both ends, and is overwritten at the one where it does not belong.
        out_rows[count] = row;
        out_groups[count] = group;
        out_groups[rows.len() - 1 - (index - count)] = group;
        count += usize::from(column.is_present(row as usize));
    }
    Ok(count)
}
