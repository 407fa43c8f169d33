//! One exact quantile of each group, in a fixed amount of memory for each.
//!
//! The scan only counts a group's values here. The values themselves are tallied in another table,
//! which can spill, and are sorted. They then pass by in ascending order, and the two around the
//! wanted rank are kept. With 4 values, the quantile 0.25 has the rank 0.25 × 3 = 0.75, and so
//! lies three quarters of the way from the first value to the second.
//!
//! **All counts of a group must be imported before its first value.**

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{ToPrimitive, Zero};
use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    types::{DataType, key_float, type_info},
};
use tamis_units::{exact::FloatWidth, short::widened};

use super::{
    state::{put, take},
    sums::{counted_value, scale_factor},
};

#[derive(Clone, Copy, Default)]
struct Progress {
    /// The number of values in the group.
    count: u64,
    /// How many of them have passed by.
    passed: u64,
    /// The wanted rank, rounded down. It is set when the first value passes.
    rank: u64,
    /// The keys of the value of that rank, and of the next.
    around: [i128; 2],
}

/// The same quantile of each group.
pub struct Ranks {
    data_type: DataType,
    fraction: BigRational,
    groups: Buffer<Progress>,
}

impl Ranks {
    pub(super) fn new(data_type: DataType, fraction: BigRational, budget: &Budget) -> Self {
        Self {
            data_type,
            fraction,
            groups: Buffer::new(budget),
        }
    }

    pub(super) fn grow_to(&mut self, groups: usize) -> Result<()> {
        self.groups.grow_to(groups, Progress::default())
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&*self.groups)
    }

    /// Counts one value for each of `groups`.
    pub(super) fn count(&mut self, groups: &[u32]) {
        for &group in groups {
            self.groups[group as usize].count += 1;
        }
    }

    pub(super) fn export(&self, group: usize, state: &mut Buffer<u8>) -> Result<()> {
        put(state, self.groups[group].count)
    }

    /// Takes a count alone, or a count and the key of a value that occurs so often.
    pub(super) fn import(&mut self, group: usize, mut state: &[u8]) {
        let progress = &mut self.groups[group];
        let count = take::<u64>(&mut state).unwrap_or(0);
        let Some(key) = take::<i128>(&mut state) else {
            progress.count = progress.count.saturating_add(count);
            return;
        };
        if progress.passed == 0 {
            let rank = self.fraction.numer() * progress.count.saturating_sub(1);
            progress.rank = (rank / self.fraction.denom()).to_u64().unwrap_or(0);
        }
        if progress.passed <= progress.rank {
            progress.around = [key; 2];
        } else if progress.passed == progress.rank + 1 {
            progress.around[1] = key;
        }
        progress.passed = progress.passed.saturating_add(count);
    }

    /// The float nearest to the quantile of a group, if it has any values.
    pub(super) fn quantile(&self, group: usize) -> Option<f64> {
        let progress = &self.groups[group];
        let share = (&self.fraction * BigInt::from(progress.count.checked_sub(1)?)).fract();
        let [low, high] = if let Some(width) = type_info(self.data_type).float {
            let [low, high] = progress.around.map(|key| key_float(key as i64));
            if share.is_zero() || low == high {
                return Some(widened(low, width));
            }
            if !low.is_finite() || !high.is_finite() {
                // The bits of a computed NaN depend on the processor, so the standard one is used.
                let sum = low + high;
                return Some(if sum.is_nan() { f64::NAN } else { sum });
            }
            [low, high].map(|float| counted_value(float, width))
        } else {
            let number = |key: i128| BigRational::new(key.into(), scale_factor(self.data_type));
            progress.around.map(number)
        };
        Some(FloatWidth::Double.nearest(&(&low + (high - &low) * share)))
    }
}
