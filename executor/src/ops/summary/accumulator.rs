//! Gathers the count, the extremes and the exact sums of one column.
//!
//! Floats are compared by their integer keys, which order the infinities and NaN too. **Only finite
//! floats are summed.** [`Stats`] learns of the others from the extremes.

use std::{cmp::Ordering, mem};

use tamis_core::{
    Result, bits,
    budget::{Budget, Buffer},
    column::{Column, Values},
    types::{DataType, Family, float_key, type_info},
    value::Cell,
};

use super::{exact::Moments, histogram::Histogram, stats::Stats};

/// The minimum and the maximum of no keys, which any key replaces.
const NO_KEYS: [i128; 2] = [i128::MAX, i128::MIN];

/// The rows that one word of a mask covers.
const ROWS_PER_WORD: usize = u64::BITS as usize;

/// Gathers the [`Stats`] of one column.
pub struct Accumulator {
    family: Family,
    present: u64,
    missing: u64,
    /// The minimum and the maximum: integers as they are, and floats by their keys.
    keys: [i128; 2],
    /// The minimum and the maximum of a column of text or bytes.
    texts: [Buffer<u8>; 2],
    moments: Moments,
    /// Holds one histogram or none. It is a buffer so that the budget is charged only for one.
    histogram: Buffer<Histogram>,
}

impl Accumulator {
    /// Makes an empty accumulator. Only a column of numbers can have a histogram.
    pub fn new(data_type: DataType, with_histogram: bool, budget: &Budget) -> Result<Self> {
        let family = type_info(data_type).family;
        let histograms = usize::from(with_histogram && family == Family::Number);
        Ok(Self {
            family,
            present: 0,
            missing: 0,
            keys: NO_KEYS,
            texts: [Buffer::new(budget), Buffer::new(budget)],
            moments: Moments::new(budget),
            histogram: Buffer::filled(budget, histograms, Histogram::default())?,
        })
    }

    /// Adds the rows of a column that are in `mask`.
    #[inline]
    pub(super) fn add_column(&mut self, column: Column<'_>, mask: &[u64]) -> Result<()> {
        for (word, &wanted) in mask.iter().enumerate() {
            if wanted == 0 {
                continue;
            }
            let present = wanted & column.present_word(word);
            let rows = bits::ones(present).map(|bit| ROWS_PER_WORD * word + bit);
            match column.values {
                Values::F64(values) => self.add_floats(rows.map(|row| values[row]))?,
                // These have no order.
                Values::Bytes(_) if matches!(self.family, Family::Interval | Family::Nested) => {}
                Values::Bytes(texts) => {
                    for (position, row) in rows.enumerate() {
                        self.add_text(texts.get(row), position == 0 && self.present == 0)?;
                    }
                }
                values => {
                    for row in rows {
                        self.add_number(values.cell(row))?;
                    }
                }
            }
            self.present += u64::from(present.count_ones());
            self.missing += u64::from((wanted & !present).count_ones());
        }
        Ok(())
    }

    /// Adds one cell of a column of numbers.
    pub fn add_cell(&mut self, cell: Cell<'_>) -> Result<()> {
        if cell == Cell::Missing {
            self.missing += 1;
        } else {
            self.present += 1;
        }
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
        let mut min_key = i64::MAX;
        let mut max_key = i64::MIN;
        for float in floats {
            min_key = min_key.min(float_key(float));
            max_key = max_key.max(float_key(float));
            if float.is_finite() {
                self.moments.add_finite(float)?;
            }
            if let Some(histogram) = self.histogram.first_mut() {
                histogram.add(float);
            }
        }
        if min_key <= max_key {
            self.include_keys(min_key.into(), max_key.into());
        }
        Ok(())
    }

    #[inline(always)]
    fn add_int(&mut self, int: i128) -> Result<()> {
        self.include_keys(int, int);
        if self.family == Family::Number {
            self.moments.add_int(int)?;
            if let Some(histogram) = self.histogram.first_mut() {
                histogram.add(int as f64);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn include_keys(&mut self, min_key: i128, max_key: i128) {
        self.keys = [self.keys[0].min(min_key), self.keys[1].max(max_key)];
    }

    #[inline]
    fn add_text(&mut self, text: &[u8], is_first: bool) -> Result<()> {
        for (extreme, beyond) in self
            .texts
            .iter_mut()
            .zip([Ordering::Less, Ordering::Greater])
        {
            if is_first || text.cmp(extreme) == beyond {
                extreme.clear();
                extreme.extend(text)?;
            }
        }
        Ok(())
    }

    /// Returns the statistics so far, and starts again with no rows.
    pub fn take(&mut self) -> Result<Stats> {
        let [sum, squares] = self.moments.take()?;
        let keys = mem::replace(&mut self.keys, NO_KEYS);
        let has_texts = self.present > 0
            && matches!(self.family, Family::String | Family::Binary | Family::Uuid);
        let histogram = match self.histogram.first_mut() {
            Some(histogram) => mem::take(histogram),
            None => Histogram::default(),
        };
        Ok(Stats {
            present: mem::take(&mut self.present),
            missing: mem::take(&mut self.missing),
            keys: (keys != NO_KEYS).then_some(keys),
            texts: has_texts.then(|| self.texts.each_ref().map(|text| text.to_vec())),
            sum,
            squares,
            histogram,
        })
    }
}
