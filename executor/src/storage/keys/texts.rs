//! Texts that are known by a number.

use std::hash::BuildHasher;

use foldhash::quality::RandomState;
use tamis_core::{
    Result,
    budget::{Budget, Buffer},
};

use super::slots::{Found, Slots};

/// Texts that lie one after another, numbered from 0.
pub struct TextHeap {
    bytes: Buffer<u8>,
    ends: Buffer<usize>,
}

impl TextHeap {
    /// A heap without texts.
    pub fn new(budget: &Budget) -> Self {
        Self {
            bytes: Buffer::new(budget),
            ends: Buffer::new(budget),
        }
    }

    /// Adds a text, and returns its number.
    #[inline]
    pub fn push(&mut self, text: &[u8]) -> Result<usize> {
        self.bytes.extend(text)?;
        self.ends.push(self.bytes.len())?;
        Ok(self.ends.len() - 1)
    }

    /// The text with a number.
    #[inline]
    pub fn get(&self, number: usize) -> &[u8] {
        let start = if number == 0 {
            0
        } else {
            self.ends[number - 1]
        };
        &self.bytes[start..self.ends[number]]
    }

    /// The number of texts.
    pub fn count(&self) -> usize {
        self.ends.len()
    }

    /// The memory that the texts take.
    pub fn bytes(&self) -> usize {
        self.bytes.len() + size_of_val(&*self.ends)
    }
}

/// A heap in which no text is twice.
pub struct UniqueTexts {
    hasher: RandomState,
    pub slots: Slots,
    pub heap: TextHeap,
}

impl UniqueTexts {
    /// A part of a table that is meant to stay within `max_bytes`.
    pub fn new(max_bytes: usize, budget: &Budget) -> Result<Self> {
        Ok(Self {
            hasher: RandomState::default(),
            slots: Slots::new(max_bytes, budget)?,
            heap: TextHeap::new(budget),
        })
    }

    #[inline]
    pub fn hash(&self, text: &[u8]) -> u64 {
        self.hasher.hash_one(text)
    }

    /// The number of a text that has this hash. A new one gets a number only if `may_insert`.
    #[inline]
    pub fn number(&mut self, text: &[u8], hash: u64, may_insert: bool) -> Result<Option<u32>> {
        match self.slots.find(hash, |entry| self.heap.get(entry) == text) {
            Found::Entry(number) => Ok(Some(number)),
            Found::Vacant(slot) if may_insert => {
                let number = self.heap.push(text)? as u32;
                self.slots.insert(slot, hash, number)?;
                Ok(Some(number))
            }
            Found::Vacant(_) => Ok(None),
        }
    }
}
