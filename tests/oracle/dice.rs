//! Choices: first from given bytes, so that a fuzzer can steer them, and then from a generator.

use tamis_core::simd::Level;

pub struct Dice<'a> {
    bytes: &'a [u8],
    state: u64,
}

impl<'a> Dice<'a> {
    pub fn seeded(seed: u64) -> Self {
        Self {
            bytes: &[],
            state: seed,
        }
    }

    pub fn steered(bytes: &'a [u8]) -> Self {
        Self {
            bytes,
            state: bytes.len() as u64,
        }
    }

    pub fn bits(&mut self) -> u64 {
        let steer = self
            .bytes
            .split_off_first()
            .map_or(0, |&byte| u64::from(byte));
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.state ^ steer ^ self.state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.bits() % bound as u64) as usize
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    /// Up to `most` of some pieces, joined.
    pub fn text(&mut self, pieces: &[&str], most: usize) -> String {
        (0..self.below(most + 1))
            .map(|_| self.pick(pieces))
            .collect()
    }

    /// One of the words in a list.
    pub fn word<'w>(&mut self, words: &'w str) -> &'w str {
        self.pick(&words.split(' ').collect::<Vec<_>>())
    }

    pub fn level(&mut self) -> Level {
        self.pick(&Level::available())
    }
}
