//! Remembers the group of each combination of the entries of some dictionaries.
//!
//! A missing value counts as one more entry. With dictionaries of 3 and 2 entries, the codes 2 and 1
//! have the place 2 × (2 + 1) + 1 = 7. A place is filled only when a row has it, so **an entry that no
//! row has makes no group**.
//!
//! Most combinations of large dictionaries never occur. Those that do are kept in a cache of a fixed size.

use std::hint::select_unpredictable;

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    dictionary::{AnyColumn, CodedColumn, DictionaryId},
    simd::look_up,
    vector::Selection,
};

use super::slots::NO_ENTRY;

/// The places take no more than one part in this many of a table's limit.
const SHARE: usize = 8;

/// With more combinations than this, they go to the cache.
const MAX_COMBINATIONS: usize = 1 << 17;

/// The cache has up to so many buckets, and then stays in the processor's second level.
const MAX_BUCKETS: usize = 1 << 15;

/// Two places, each with its group. The newer comes first.
type Bucket = [[u32; 2]; 2];

/// The groups that are known for the latest dictionaries.
pub struct DenseGroups {
    dictionaries: Vec<DictionaryId>,
    /// The group of each place, unless `buckets` are used.
    groups: Buffer<u32>,
    buckets: Buffer<Bucket>,
    max_places: usize,
    /// The place of each row of the last batch, and room for its entry in one column.
    places: Buffer<u32>,
    entries: Buffer<u32>,
}

impl DenseGroups {
    /// A part of a table that is meant to stay within `max_bytes`.
    pub fn new(max_bytes: usize, budget: &Budget) -> Self {
        Self {
            dictionaries: Vec::new(),
            groups: Buffer::new(budget),
            buckets: Buffer::new(budget),
            max_places: (max_bytes / SHARE / size_of::<u32>()).min(u32::MAX as usize),
            places: Buffer::new(budget),
            entries: Buffer::new(budget),
        }
    }

    /// Sets the group of each row as far as it is known, and lists the indexes of the other rows. It
    /// does nothing, and says so, unless all the columns have dictionaries that are small enough.
    pub fn look_up(
        &mut self,
        columns: &[AnyColumn<'_>],
        rows: &[u32],
        groups: &mut [u32],
        unknown: &mut Buffer<u32>,
    ) -> Result<bool> {
        if !self.adopt_dictionaries(columns)? {
            return Ok(false);
        }
        let mut coded = columns.iter().filter_map(|own| Some((*own, own.coded()?)));
        if let Some((column, first)) = coded.next() {
            list_entries(column, first, rows, &mut self.places)?;
        }
        for (column, later) in coded {
            list_entries(column, later, rows, &mut self.entries)?;
            let choices = later.dictionary.len as u32 + 1;
            for (place, &entry) in self.places.iter_mut().zip(self.entries.iter()) {
                *place = *place * choices + entry;
            }
        }
        if self.buckets.is_empty() {
            look_up(&self.groups, &self.places, groups);
        } else {
            let buckets = &self.buckets[..];
            for (group, &place) in groups.iter_mut().zip(self.places.iter()) {
                let [newer, older] = buckets[bucket_of(place, buckets.len())];
                let other = select_unpredictable(older[0] == place, older[1], NO_ENTRY);
                *group = select_unpredictable(newer[0] == place, newer[1], other);
            }
        }
        let all_bits = groups.iter().fold(0, |all, group| all | group);
        unknown.clear();
        // No group has the highest bit.
        if all_bits == NO_ENTRY {
            unknown.resize(rows.len(), 0)?;
            let mut count = 0;
            for (index, &group) in groups.iter().enumerate() {
                // Every index is written, and is overwritten by the next unless it is wanted.
                unknown[count] = index as u32;
                count += usize::from(group == NO_ENTRY);
            }
            unknown.truncate(count);
        }
        Ok(true)
    }

    /// Remembers the group of the row at an index of the last batch.
    #[inline]
    pub fn set(&mut self, index: usize, group: u32) {
        let place = self.places[index];
        let position = bucket_of(place, self.buckets.len());
        match self.buckets.get_mut(position) {
            Some(bucket) if bucket[0][0] != place => *bucket = [[place, group], bucket[0]],
            Some(_) => {}
            None => self.groups[place as usize] = group,
        }
    }

    /// Forgets all groups if a column has another dictionary now. Says whether the columns suit.
    fn adopt_dictionaries(&mut self, columns: &[AnyColumn<'_>]) -> Result<bool> {
        let mut places = 1usize;
        for column in columns {
            let Some(coded) = column.coded() else {
                return Ok(false);
            };
            places = places.saturating_mul(coded.dictionary.len + 1);
        }
        let fits = places <= self.max_places && (columns.len() == 1 || places <= MAX_COMBINATIONS);
        let buckets = MAX_BUCKETS.min(self.max_places * size_of::<u32>() / size_of::<Bucket>());
        if !fits && (columns.len() == 1 || buckets == 0 || places >= NO_ENTRY as usize) {
            return Ok(false);
        }
        let ids = columns.iter().filter_map(|column| column.coded());
        let ids = ids.map(|coded| coded.dictionary.id);
        if !ids.clone().eq(self.dictionaries.iter().copied()) {
            self.dictionaries = ids.collect();
            self.groups.clear();
            self.buckets.clear();
            if fits {
                self.groups.resize(places, NO_ENTRY)?;
            } else {
                self.buckets.resize(buckets, [[NO_ENTRY; 2]; 2])?;
            }
        }
        Ok(true)
    }
}

/// The bucket of a place among so many. Fibonacci hashing spreads neighbours evenly.
#[inline(always)]
fn bucket_of(place: u32, buckets: usize) -> usize {
    ((u64::from(place.wrapping_mul(0x9e37_79b9)) * buckets as u64) >> u32::BITS) as usize
}

/// Sets `out` to the entry of each row, which for a missing value is the one after the last.
fn list_entries(
    column: AnyColumn<'_>,
    coded: CodedColumn<'_>,
    rows: &[u32],
    out: &mut Buffer<u32>,
) -> Result<()> {
    out.clear();
    Selection::of_ascending(rows).copy(coded.codes, out.room(rows.len())?);
    column.for_each_missing(rows, |index| out[index] = coded.dictionary.len as u32);
    Ok(())
}

#[cfg(test)]
mod tests {
    use tamis_core::{column::Values, dictionary::Dictionary};

    use super::*;

    #[test]
    fn the_cache_gives_each_pair_its_own_group_or_none() {
        const ENTRIES: u32 = 1000;
        let budget = &Budget::unlimited();
        let entries = Vec::from_iter(0..i64::from(ENTRIES));
        let rows = Vec::from_iter(0..4000);
        let codes =
            [7, 300].map(|step| Vec::from_iter(rows.iter().map(|row| row / 3 * step % ENTRIES)));
        let columns = codes.each_ref().map(|codes| {
            AnyColumn::Coded(CodedColumn {
                codes,
                present: None,
                dictionary: Dictionary {
                    id: DictionaryId::unused(),
                    values: Values::I64(&entries),
                    len: entries.len(),
                },
            })
        });
        let group_of = |index: usize| codes[0][index] * ENTRIES + codes[1][index];
        // The smaller cache has room for few of the pairs.
        for (max_bytes, least_known) in [(4 << 10, 1), (64 << 20, rows.len() * 9 / 10)] {
            let mut dense = DenseGroups::new(max_bytes, budget);
            let mut groups = vec![0; rows.len()];
            let mut unknown = Buffer::new(budget);
            assert!(
                dense
                    .look_up(&columns, &rows, &mut groups, &mut unknown)
                    .unwrap()
            );
            assert_eq!(unknown.len(), rows.len());
            (0..rows.len()).for_each(|index| dense.set(index, group_of(index)));
            assert!(
                dense
                    .look_up(&columns, &rows, &mut groups, &mut unknown)
                    .unwrap()
            );
            assert!(rows.len() - unknown.len() >= least_known);
            for (index, &group) in groups.iter().enumerate() {
                let is_known = unknown.binary_search(&(index as u32)).is_err();
                assert_eq!(group, if is_known { group_of(index) } else { NO_ENTRY });
            }
        }
    }
}
