//! A position in a list whose length is not yet known.

use arbitrary::{Arbitrary, Unstructured};
use proptest::prelude::{Strategy, any};
use tamis_core::simd::Level;

/// A fraction of a list's length, in steps of 1/65536. It shrinks towards the first item.
///
/// This is `proptest::sample::Index`, in a form that a fuzzer can make too.
#[derive(Arbitrary, Clone, Copy, Debug)]
pub struct Index(u16);

impl Index {
    /// Any position, with equal chances.
    pub fn strategy() -> impl Strategy<Value = Self> + Clone {
        any::<u16>().prop_map(Self)
    }

    /// A number in `0..len`.
    pub fn below(self, len: usize) -> usize {
        (usize::from(self.0) * len) >> u16::BITS
    }

    /// One of the items.
    pub fn pick<T: Clone>(self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    /// One of the words of a list that is separated by single spaces.
    pub fn word(self, words: &str) -> &str {
        let words: Vec<&str> = words.split(' ').collect();
        self.pick(&words)
    }

    /// One of the SIMD levels that this machine has.
    pub fn level(self) -> Level {
        self.pick(&Level::available())
    }
}

/// Takes the rest of a fuzzer's input unchanged, so that a seed can end in readable text.
///
/// Do not name this in `#[arbitrary(with = ...)]`. The derived size hint would count 24 bytes for
/// the vector, and a fuzz target skips any input that is shorter than its hint.
pub fn remaining_bytes(input: &mut Unstructured<'_>) -> arbitrary::Result<Vec<u8>> {
    Ok(input.bytes(input.len())?.to_vec())
}
