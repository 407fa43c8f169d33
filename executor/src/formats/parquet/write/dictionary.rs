//! Finds the distinct values of a column chunk, and gives up as soon as there are too many.
//!
//! Values are numbered in the order in which they appear, so the file does not depend on the hash.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    simd::append_looked_up,
};

use super::value::Value;

/// The most values in a dictionary. The table then stays in the second level of cache.
pub const MAX_ENTRIES: usize = 1 << 15;

/// The table has at least this many slots for each value, so that few searches take a second step.
const SLOTS_PER_ENTRY: usize = 4;

/// A slot that holds no index.
const EMPTY: u16 = u16::MAX;

/// Some values, as indices into a list of the distinct ones.
pub struct Dictionary<T> {
    /// The distinct values.
    pub entries: Buffer<T>,
    /// The index of each value.
    pub indices: Buffer<u16>,
}

impl<T: Value> Dictionary<T> {
    /// `None` if there are more distinct values than `max_entries`, which is at most
    /// [`MAX_ENTRIES`].
    pub fn build(values: &[T], max_entries: usize, budget: &Budget) -> Result<Option<Self>> {
        let slot_count = (SLOTS_PER_ENTRY * max_entries).next_power_of_two();
        let mut slots = Buffer::filled(budget, slot_count, EMPTY)?;
        let mut entries: Buffer<T> = Buffer::new(budget);
        let mut indices = Buffer::filled(budget, values.len(), 0)?;
        let hasher = RandomState::default();
        for (&value, index) in values.iter().zip(indices.iter_mut()) {
            let mut slot = hasher.hash_one(value) as usize & (slot_count - 1);
            *index = loop {
                match entries.get(usize::from(slots[slot])) {
                    Some(entry) if entry.is_same(value) => break slots[slot],
                    Some(_) => slot = (slot + 1) & (slot_count - 1),
                    None if entries.len() == max_entries => return Ok(None),
                    None => {
                        slots[slot] = entries.len() as u16;
                        entries.push(value)?;
                        break slots[slot];
                    }
                }
            };
        }
        Ok(Some(Self { entries, indices }))
    }

    /// Replaces the indices with those at some places among them.
    pub fn spread(&mut self, places: &[u32]) -> Result<()> {
        let mut indices = Buffer::new(self.indices.budget());
        append_looked_up(&self.indices, places, indices.room(places.len())?);
        self.indices = indices;
        Ok(())
    }

    /// The bits of an index. Some readers fail on a width of zero.
    pub fn index_width(&self) -> usize {
        (self.entries.len().next_power_of_two().ilog2() as usize).max(1)
    }

    /// Whether some indices include those of both `bounds`, as most pages of few values do.
    pub fn reaches(&self, indices: &[u16], bounds: [T; 2]) -> bool {
        bounds.iter().all(|&bound| {
            let place = self.entries.iter().position(|entry| entry.is_same(bound));
            place.is_some_and(|place| indices.contains(&(place as u16)))
        })
    }

    /// The values that some indices stand for, each once.
    pub fn distinct(&self, indices: &[u16]) -> Result<Buffer<T>> {
        let budget = self.entries.budget();
        let mut is_used = Buffer::filled(budget, self.entries.len(), false)?;
        for &index in indices {
            is_used[usize::from(index)] = true;
        }
        let mut values = Buffer::new(budget);
        for (&entry, _) in self
            .entries
            .iter()
            .zip(&*is_used)
            .filter(|(_, is_used)| **is_used)
        {
            values.push(entry)?;
        }
        Ok(values)
    }
}
