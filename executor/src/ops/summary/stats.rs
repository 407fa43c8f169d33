//! Counts, extremes and exact sums of the kept rows.

use crate::{
    exec::sink::Operator,
    runtime::{context::Context, memory::MemoryPlan},
};
use num_bigint::BigInt;
use num_traits::{Pow, ToPrimitive};
use serde::{Deserialize, Serialize};
use tamis_core::{
    Result, bits,
    budget::{Budget, Buffer},
    column::{Column, Values},
    types::{DataType, Family, float_key, key_float, traits},
    value::{Cell, Value, value},
};

use super::{
    Histogram,
    exact::{Exact, Moments},
};
use crate::{
    exec::{
        batch::Batch,
        binding::Binding,
        sink::{Outlet, Reads, Rows, Sink},
    },
    runtime::pool::Flow,
};

/// The statistics of one column. Those of any two sets of rows merge without loss.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Stats {
    pub present: u64,
    pub missing: u64,
    /// The least and the greatest key: an integer, or a float's.
    keys: Option<[i128; 2]>,
    texts: Option<[Vec<u8>; 2]>,
    sum: Exact,
    squares: Exact,
    pub histogram: Histogram,
}

/// Gathers the [`Stats`] of one column.
pub struct Accumulator {
    family: Family,
    present: u64,
    missing: u64,
    keys: [i128; 2],
    texts: [Buffer<u8>; 2],
    moments: Moments,
    /// One or none.
    histogram: Buffer<Histogram>,
}

const NO_KEYS: [i128; 2] = [i128::MAX, i128::MIN];

impl Accumulator {
    pub fn new(data_type: DataType, with_histogram: bool, budget: &Budget) -> Result<Self> {
        let family = traits(data_type).family;
        let histogram = Buffer::filled(
            budget,
            usize::from(with_histogram && family == Family::Number),
            Histogram::default(),
        )?;
        let (texts, moments) = (
            [Buffer::new(budget), Buffer::new(budget)],
            Moments::new(budget),
        );
        Ok(Self {
            family,
            present: 0,
            missing: 0,
            keys: NO_KEYS,
            texts,
            moments,
            histogram,
        })
    }

    /// Takes in the rows of a column that are in `mask`.
    fn add(&mut self, column: Column<'_>, mask: &[u64]) -> Result<()> {
        for (index, &wanted) in mask.iter().enumerate().filter(|(_, wanted)| **wanted != 0) {
            let present = wanted & column.present_word(index);
            let rows = bits::ones(present).map(|bit| 64 * index + bit);
            match column.values {
                Values::F64(values) => self.add_floats(rows.map(|row| values[row]))?,
                Values::Bytes(_) if matches!(self.family, Family::Interval | Family::Nested) => {}
                Values::Bytes(bytes) => rows.enumerate().try_for_each(|(at, row)| {
                    self.add_text(bytes.get(row), at == 0 && self.present == 0)
                })?,
                values => rows
                    .into_iter()
                    .try_for_each(|row| self.add_number(values.cell(row)))?,
            }
            self.present += u64::from(present.count_ones());
            self.missing += u64::from((wanted & !present).count_ones());
        }
        Ok(())
    }

    /// Takes in one cell of a column of numbers.
    pub fn add_cell(&mut self, cell: Cell<'_>) -> Result<()> {
        *if cell == Cell::Missing {
            &mut self.missing
        } else {
            &mut self.present
        } += 1;
        self.add_number(cell)
    }

    #[inline(always)]
    fn add_number(&mut self, cell: Cell<'_>) -> Result<()> {
        match cell {
            Cell::Int(int) => self.add_int(int),
            Cell::Float(float) => self.add_floats([float].into_iter()),
            _ => Ok(()),
        }
    }

    #[inline(always)]
    fn add_floats(&mut self, floats: impl Iterator<Item = f64>) -> Result<()> {
        let (mut least, mut most) = (i64::MAX, i64::MIN);
        for float in floats {
            (least, most) = (least.min(float_key(float)), most.max(float_key(float)));
            if float.is_finite() {
                self.moments.add_finite(float)?;
            }
            self.histogram
                .iter_mut()
                .for_each(|histogram| histogram.add(float));
        }
        if least <= most {
            self.keys = [
                self.keys[0].min(least.into()),
                self.keys[1].max(most.into()),
            ];
        }
        Ok(())
    }

    #[inline(always)]
    fn add_int(&mut self, int: i128) -> Result<()> {
        self.keys = [self.keys[0].min(int), self.keys[1].max(int)];
        if self.family == Family::Number {
            self.moments.add_int(int)?;
            self.histogram
                .iter_mut()
                .for_each(|histogram| histogram.add(int as f64));
        }
        Ok(())
    }

    #[inline]
    fn add_text(&mut self, text: &[u8], is_first: bool) -> Result<()> {
        for (extreme, beyond) in self
            .texts
            .iter_mut()
            .zip([std::cmp::Ordering::Less, std::cmp::Ordering::Greater])
        {
            if is_first || text.cmp(extreme) == beyond {
                extreme.clear();
                extreme.extend(text)?;
            }
        }
        Ok(())
    }

    /// What it has gathered, after which it starts again.
    pub fn take(&mut self) -> Result<Stats> {
        let [sum, squares] = self.moments.take()?;
        let has_texts = self.present > 0
            && matches!(self.family, Family::String | Family::Binary | Family::Uuid);
        Ok(Stats {
            present: std::mem::take(&mut self.present),
            missing: std::mem::take(&mut self.missing),
            keys: Some(std::mem::replace(&mut self.keys, NO_KEYS)).filter(|keys| *keys != NO_KEYS),
            texts: has_texts.then(|| self.texts.each_ref().map(|text| text.to_vec())),
            sum,
            squares,
            histogram: self
                .histogram
                .first_mut()
                .map(std::mem::take)
                .unwrap_or_default(),
        })
    }
}

fn wider<T: Ord>(a: Option<[T; 2]>, b: Option<[T; 2]>) -> Option<[T; 2]> {
    a.into_iter()
        .chain(b)
        .reduce(|[a, b], [c, d]| [a.min(c), b.max(d)])
}

impl Stats {
    pub fn merge(&mut self, other: Self) {
        (self.present, self.missing) = (self.present + other.present, self.missing + other.missing);
        (self.keys, self.texts) = (
            wider(self.keys, other.keys),
            wider(self.texts.take(), other.texts),
        );
        (self.sum, self.squares) = (self.sum.plus(&other.sum), self.squares.plus(&other.squares));
        self.histogram.merge(&other.histogram);
    }

    /// The least and the greatest value.
    pub fn extremes(&self, data_type: DataType) -> [Cell<'_>; 2] {
        match (self.keys, &self.texts) {
            (Some(keys), _) if traits(data_type).float.is_some() => {
                keys.map(|key| Cell::Float(key_float(key as i64)))
            }
            (Some(keys), _) => keys.map(Cell::Int),
            (_, Some(texts)) => texts.each_ref().map(|text| Cell::Bytes(text)),
            _ => [Cell::Missing; 2],
        }
    }

    /// The sum, if an infinity or a NaN decides it.
    fn not_finite(&self, data_type: DataType) -> Option<f64> {
        let floats = self.extremes(data_type).into_iter().filter_map(|cell| {
            if let Cell::Float(float) = cell {
                Some(float)
            } else {
                None
            }
        });
        floats
            .filter(|float| !float.is_finite())
            .reduce(|a, b| a + b)
            .map(|sum| if sum.is_nan() { f64::NAN } else { sum })
    }

    /// Exact for integers and decimals, as far as 128 bits go, and otherwise the nearest float.
    pub fn sum(&self, data_type: DataType) -> Value {
        let whole = traits(data_type)
            .float
            .is_none()
            .then(|| self.sum.plus(&Exact::default()).digits.to_i128())
            .flatten();
        let float = || {
            self.not_finite(data_type)
                .unwrap_or_else(|| self.sum.over(steps(data_type)))
        };
        whole.map_or_else(
            || Value::Float(float()),
            |whole| value(Cell::Int(whole), data_type),
        )
    }

    pub fn mean(&self, data_type: DataType) -> Option<f64> {
        (self.present > 0).then(|| {
            self.not_finite(data_type)
                .unwrap_or_else(|| self.sum.over(steps(data_type) * self.present))
        })
    }

    /// The standard deviation of a sample: the divisor is one less than the count.
    pub fn deviation(&self, data_type: DataType) -> Option<f64> {
        let count = Some(self.present).filter(|&count| count > 1)?;
        if self.not_finite(data_type).is_some() {
            return Some(f64::NAN);
        }
        let scaled = Exact {
            digits: &self.squares.digits * count,
            exponent: self.squares.exponent,
        };
        let mut spread = scaled.plus(&Exact {
            digits: -(&self.sum.digits * &self.sum.digits),
            exponent: 2 * self.sum.exponent,
        });
        // The variance may lie beyond the floats when its root does not.
        let halvings = match spread.digits.bits() as i32 + spread.exponent {
            900.. => 600,
            ..-700 => -600,
            _ => 0,
        };
        spread.exponent -= 2 * halvings;
        Some(
            spread
                .over(steps(data_type).pow(2u32) * count * (count - 1))
                .sqrt()
                * 2f64.powi(halvings),
        )
    }
}

/// The steps of a column's lane that make 1.
fn steps(data_type: DataType) -> BigInt {
    BigInt::from(10).pow(traits(data_type).exponent.unsigned_abs())
}

/// The operator that gives the statistics of each selected column.
pub struct Summarize<'a> {
    /// The plan whose output is summarized.
    pub binding: &'a Binding,
    /// Whether histograms are made too.
    pub with_histograms: bool,
}

impl<'a> Operator for Summarize<'a> {
    type State = Summarizer<'a>;
    type Output = Vec<Stats>;

    fn start(&self, context: &Context, _: MemoryPlan) -> Result<Summarizer<'a>> {
        let budget = &context.budget;
        let fields = self.binding.output.fields().iter();
        let columns =
            fields.map(|field| Accumulator::new(field.data_type(), self.with_histograms, budget));
        Ok(Summarizer {
            select: &self.binding.select,
            columns: Buffer::collect(budget, columns)?,
        })
    }

    fn finish(&self, mut state: Summarizer<'a>) -> Result<Vec<Stats>> {
        state.columns.iter_mut().map(Accumulator::take).collect()
    }

    fn merge(&self, mut first: Vec<Stats>, second: Vec<Stats>) -> Vec<Stats> {
        for (stats, more) in first.iter_mut().zip(second) {
            stats.merge(more);
        }
        first
    }
}

/// One worker's accumulators.
pub struct Summarizer<'a> {
    select: &'a [usize],
    columns: Buffer<Accumulator>,
}

impl Sink for Summarizer<'_> {
    fn reads(&self) -> Reads<'_> {
        Reads::values(self.select)
    }

    fn add_batch(&mut self, batch: &mut dyn Batch, rows: Rows<'_>, _: &mut dyn Outlet) -> Flow {
        for (&column, accumulator) in self
            .select
            .iter()
            .zip(self.columns.iter_mut())
            .filter(|_| rows.kept > 0)
        {
            batch.load(column, rows.keep)?;
            accumulator.add(batch.column(column), rows.keep)?;
        }
        Ok(())
    }
}
