//! Finds the groups of integer keys that lie close together, such as IDs, without a hash.
//!
//! It has a place for each integer of a range, and stands in for the slots of a table **as long as it covers
//! every key**. With a range from 100, the key 103 has the place 3.

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
};

use super::{
    code::{Code, MISSING},
    slots::NO_ENTRY,
};

/// A range may have so many places, and so many more for each key.
const FREE_PLACES: usize = 1 << 14;
const PLACES_PER_KEY: usize = 32;

/// The group of each integer in a range, and that of the missing value.
pub struct KeyRange {
    least: u128,
    groups: Buffer<u32>,
    missing: u32,
}

impl KeyRange {
    /// A range without places.
    pub fn empty(budget: &Budget) -> Self {
        Self {
            least: 0,
            groups: Buffer::new(budget),
            missing: NO_ENTRY,
        }
    }

    /// A range that has these keys as its groups, a place for `next`, and room on both sides. There is
    /// none if they are not all integers, or if it would be sparse or take more than `max_bytes`.
    pub fn covering(
        keys: &[Code],
        next: Code,
        max_bytes: usize,
        budget: &Budget,
    ) -> Result<Option<Self>> {
        let mut least = i128::MAX;
        let mut greatest = i128::MIN;
        for key in keys.iter().chain([&next]).copied().map(u128::from_le_bytes) {
            if key != MISSING {
                least = least.min(key as i128);
                greatest = greatest.max(key as i128);
            }
        }
        let max_places =
            (FREE_PLACES + PLACES_PER_KEY * keys.len()).min(max_bytes / size_of::<u32>());
        let (Ok(least), Ok(greatest)) = (i64::try_from(least), i64::try_from(greatest)) else {
            return Ok(None);
        };
        let span = greatest.abs_diff(least).saturating_add(1);
        if span > max_places as u64 / 2 {
            return Ok(None);
        }
        let mut range = Self {
            least: (i128::from(least) - i128::from(span / 2)) as u128,
            groups: Buffer::filled(budget, 2 * span as usize, NO_ENTRY)?,
            missing: NO_ENTRY,
        };
        for (group, &key) in (0..).zip(keys) {
            if let Some(place) = range.place_of(key) {
                *place = group;
            }
        }
        Ok(Some(range))
    }

    /// The memory that it takes.
    pub fn bytes(&self) -> usize {
        size_of_val(&*self.groups)
    }

    /// Gives the group of a key, or [`NO_ENTRY`].
    #[inline(always)]
    pub fn known_groups(&self) -> impl Fn(Code) -> u32 {
        let Self { least, missing, .. } = *self;
        let groups = &self.groups[..];
        move |key| {
            let key = u128::from_le_bytes(key);
            let offset = key.wrapping_sub(least);
            if offset < groups.len() as u128 {
                groups[offset as usize]
            } else if key == MISSING {
                missing
            } else {
                NO_ENTRY
            }
        }
    }

    /// Where it has the group of a key, if it covers that.
    #[inline(always)]
    pub fn place_of(&mut self, key: Code) -> Option<&mut u32> {
        let key = u128::from_le_bytes(key);
        if key == MISSING {
            return Some(&mut self.missing);
        }
        let offset = usize::try_from(key.wrapping_sub(self.least)).ok()?;
        self.groups.get_mut(offset)
    }
}
