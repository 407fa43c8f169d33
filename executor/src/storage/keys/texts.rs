//! Texts that are known by a number.

use std::hash::BuildHasher;

use foldhash::quality::RandomState;
use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    simd::prefetch,
};

use super::slots::{Found, Slots};

/// A new chunk is a quarter as large as all before it, within these bounds.
const MIN_CHUNK_BYTES: usize = 64;
const MAX_CHUNK_BYTES: usize = 8 << 20;

/// Texts of 16 to 64 bytes are read as four blocks of 16, so that no branch depends on their length.
const BLOCK_BYTES: usize = 16;
const BLOCKS: usize = 4;

/// Where a text is.
#[derive(Clone, Copy)]
struct TextPlace {
    chunk: u32,
    start: u32,
    len: u32,
}

/// Texts that are numbered from 0. They lie in chunks that never move, so that little room is spare.
pub struct TextHeap {
    chunks: Buffer<Buffer<u8>>,
    places: Buffer<TextPlace>,
    text_bytes: usize,
    /// The length of the longest text.
    pub longest: usize,
}

impl TextHeap {
    /// A heap without texts.
    pub fn new(budget: &Budget) -> Self {
        Self {
            chunks: Buffer::new(budget),
            places: Buffer::new(budget),
            text_bytes: 0,
            longest: 0,
        }
    }

    /// Adds a text, and returns its number.
    #[inline]
    pub fn push(&mut self, text: &[u8]) -> Result<usize> {
        let fits = |chunk: &Buffer<u8>| chunk.len() + text.len() <= chunk.charged_bytes();
        if !self.chunks.last().is_some_and(fits) {
            self.add_chunk(text.len())?;
        }
        let chunk = self.chunks.len() - 1;
        self.places.push(TextPlace {
            chunk: chunk as u32,
            start: self.chunks[chunk].len() as u32,
            len: text.len() as u32,
        })?;
        self.chunks[chunk].extend(text)?;
        self.text_bytes += text.len();
        self.longest = self.longest.max(text.len());
        Ok(self.places.len() - 1)
    }

    #[cold]
    fn add_chunk(&mut self, min_bytes: usize) -> Result<()> {
        let budget = self.places.budget();
        if u32::try_from(min_bytes).is_err() {
            return Err(budget.exhausted(min_bytes));
        }
        let bytes = (self.text_bytes / 4).clamp(MIN_CHUNK_BYTES, MAX_CHUNK_BYTES);
        let chunk = Buffer::with_capacity(budget, bytes.max(min_bytes))?;
        self.chunks.push(chunk)
    }

    /// The text with a number.
    #[inline(always)]
    pub fn get(&self, number: usize) -> &[u8] {
        let TextPlace { chunk, start, len } = self.places[number];
        &self.chunks[chunk as usize][start as usize..][..len as usize]
    }

    /// The number of texts.
    pub fn count(&self) -> usize {
        self.places.len()
    }

    /// The memory that the texts take.
    pub fn bytes(&self) -> usize {
        self.text_bytes + size_of_val(&*self.places)
    }

    /// The bytes that its list may grow by, if so many texts are added.
    pub fn growth_bytes(&self, texts: usize) -> usize {
        self.places.growth_bytes(texts)
    }
}

/// A heap in which no text is twice.
pub struct UniqueTexts {
    hasher: RandomState,
    seeds: [u64; BLOCKS + 2],
    pub slots: Slots,
    pub heap: TextHeap,
}

impl UniqueTexts {
    /// A part of a table that is meant to stay within `max_bytes`.
    pub fn new(max_bytes: usize, budget: &Budget) -> Result<Self> {
        let hasher = RandomState::default();
        Ok(Self {
            seeds: std::array::from_fn(|number| hasher.hash_one(number)),
            hasher,
            slots: Slots::new(max_bytes, budget)?,
            heap: TextHeap::new(budget),
        })
    }

    /// The hash of a text.
    #[inline(always)]
    pub fn hash(&self, text: &[u8]) -> u64 {
        let Some(blocks) = blocks_of(text) else {
            return self.hasher.hash_one(text);
        };
        let [block_seeds @ .., high_seed, last_seed] = self.seeds;
        let mut sum = text.len() as u64;
        for (block, seed) in blocks.into_iter().zip(block_seeds) {
            let product = fold(block as u64 ^ seed, (block >> u64::BITS) as u64 ^ high_seed);
            sum = sum.wrapping_add(product);
        }
        fold(sum, last_seed)
    }

    /// Asks the cache for the text that a hash is likely to have.
    #[inline(always)]
    pub fn prefetch_text(&self, hash: u64) {
        let number = self.slots.likely_entries()(hash);
        if let Some(place) = self.heap.places.get(number as usize) {
            prefetch(
                &self.heap.chunks[place.chunk as usize],
                place.start as usize,
            );
        }
    }

    /// The number of a text that has this hash. A new one gets a number only if `may_insert`.
    #[inline(always)]
    pub fn number(&mut self, text: &[u8], hash: u64, may_insert: bool) -> Result<Option<u32>> {
        let likely = self.slots.likely_entries()(hash);
        if (likely as usize) < self.heap.count() && are_same(self.heap.get(likely as usize), text) {
            return Ok(Some(likely));
        }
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

/// Multiplies two words, and folds the product to 64 bits.
#[inline(always)]
pub fn fold(left: u64, right: u64) -> u64 {
    let product = u128::from(left) * u128::from(right);
    product as u64 ^ (product >> u64::BITS) as u64
}

/// Blocks that cover a text, if it has a length for that. Those of 20 bytes start at 0, 4, 4 and 4.
#[inline(always)]
fn blocks_of(text: &[u8]) -> Option<[u128; BLOCKS]> {
    let last_start = text.len().checked_sub(BLOCK_BYTES)?;
    if text.len() > BLOCKS * BLOCK_BYTES {
        return None;
    }
    Some(std::array::from_fn(|number| {
        let rest = &text[last_start.min(BLOCK_BYTES * number)..];
        rest.first_chunk()
            .map_or(0, |&own| u128::from_le_bytes(own))
    }))
}

#[inline(always)]
fn are_same(left: &[u8], right: &[u8]) -> bool {
    if left.len() != right.len() {
        return false;
    }
    let Some((left, right)) = blocks_of(left).zip(blocks_of(right)) else {
        return left == right;
    };
    let pairs = left.into_iter().zip(right);
    pairs.fold(0, |changed, (left, right)| changed | (left ^ right)) == 0
}
