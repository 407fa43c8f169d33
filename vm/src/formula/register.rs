//! A block of rows, and the value of one instruction in each of them.

use std::array::from_fn;

use tamis_core::{bits::WORD_ROWS, column::Column};

use crate::kernel::all_or_none;

/// The words in a block. A block is long enough to hide the cost of interpreting an instruction,
/// and short enough for a few registers to fit the first level of cache.
pub const BLOCK_WORDS: usize = 8;

/// The rows in a block.
pub const BLOCK_ROWS: usize = BLOCK_WORDS * WORD_ROWS;

/// Stands in for an integer that does not fit a lane. No arithmetic takes it as a number.
pub const TOO_WIDE: i64 = i64::MAX;

/// A bit for each row of a block.
pub type Mask = [u64; BLOCK_WORDS];

/// The value of one instruction in each row of a block.
#[derive(Clone)]
#[repr(C, align(64))]
pub struct Register {
    /// Numerators, or the bits of floats.
    pub values: [i64; BLOCK_ROWS],
    /// The bits of the error of each float. Integer lanes use it for flags.
    pub errors: [i64; BLOCK_ROWS],
    /// The bits of the second float of each pair.
    pub lows: [i64; BLOCK_ROWS],
    /// The rows that surely have a value.
    pub valid: Mask,
    /// The rows that surely have none.
    pub missing: Mask,
    /// The value of a Bool.
    pub truth: Mask,
    /// What every numerator is divided by. It is positive.
    pub denominator: i64,
    /// No valid numerator is further from zero than this.
    pub magnitude: u64,
}

impl Register {
    /// A register that knows nothing.
    pub const EMPTY: Self = Self {
        values: [0; BLOCK_ROWS],
        errors: [0; BLOCK_ROWS],
        lows: [0; BLOCK_ROWS],
        valid: [0; BLOCK_WORDS],
        missing: [0; BLOCK_WORDS],
        truth: [0; BLOCK_WORDS],
        denominator: 1,
        magnitude: 0,
    };

    /// The rows of a word in which a Bool surely has this value.
    #[inline(always)]
    pub fn surely(&self, truth: bool, word: usize) -> u64 {
        self.valid[word] & (self.truth[word] ^ all_or_none(!truth))
    }

    /// The rows of a word that are valid or missing.
    #[inline(always)]
    pub fn known(&self, word: usize) -> u64 {
        self.valid[word] | self.missing[word]
    }

    /// Gives up on every row that is not missing.
    #[inline(always)]
    pub fn give_up(&mut self) {
        self.valid = [0; BLOCK_WORDS];
        self.denominator = 1;
        self.magnitude = 0;
    }
}

/// The columns and the nested conditions of one batch.
pub trait Inputs {
    /// A column whose wanted rows have been loaded.
    fn column(&self, column: usize) -> Column<'_>;

    /// The rows in which a nested condition is true, and those in which it is false.
    fn condition(&self, number: usize) -> [&[u64]; 2];
}

/// Some words of a batch.
#[derive(Clone, Copy)]
pub struct Block {
    /// The first of them, counted in the batch.
    pub first_word: usize,
    /// How many there are.
    pub words: usize,
    /// The rows whose results are wanted.
    pub wanted: Mask,
}

impl Block {
    /// Whether any of its rows is wanted. Comparing the masks would take a call.
    #[inline(always)]
    pub fn is_wanted(&self) -> bool {
        self.wanted.iter().fold(0, |any, word| any | word) != 0
    }

    /// The rows in its words.
    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.words.min(BLOCK_WORDS) * WORD_ROWS
    }
}

/// Clears the bits of `mask` that are clear in `other`.
#[inline(always)]
pub fn keep(mask: &mut Mask, other: Mask) {
    *mask = from_fn(|word| mask[word] & other[word]);
}
