//! Bitmaps: one bit for each row, with the first row in the lowest bit, as in Arrow.
//!
//! They say which rows are selected and which values are present. Bitmaps that tamis owns are
//! slices of `u64` words; [`Bits`] also reads those that Arrow lends. A borrowed bitmap may have
//! set bits after its last row, so [`truncate`] a copy before counting it.

/// The rows in one word of a bitmap.
pub const WORD_ROWS: usize = u64::BITS as usize;

/// A borrowed bitmap that may start at any bit.
#[derive(Clone, Copy, Debug)]
pub struct Bits<'a> {
    bytes: &'a [u8],
    /// The bit of the first byte that holds row 0. It is below 8.
    offset: usize,
}

impl<'a> Bits<'a> {
    /// A bitmap whose first row is bit `offset` of `bytes`.
    pub fn new(bytes: &'a [u8], offset: usize) -> Self {
        Self {
            bytes: bytes.get(offset / 8..).unwrap_or_default(),
            offset: offset % 8,
        }
    }

    /// A bitmap whose first row is the lowest bit of the first word.
    pub fn from_words(words: &'a [u64]) -> Self {
        Self::new(bytemuck::cast_slice(words), 0)
    }

    /// How many rows it has bits for.
    pub fn capacity(self) -> usize {
        (self.bytes.len() * 8).saturating_sub(self.offset)
    }

    /// The bitmap without its first `rows`.
    pub fn skip(self, rows: usize) -> Self {
        Self::new(self.bytes, self.offset + rows)
    }

    /// The bit of `row`, which must be below the capacity.
    #[inline(always)]
    pub fn get(self, row: usize) -> bool {
        let bit = self.offset + row;
        self.bytes[bit / 8] >> (bit % 8) & 1 != 0
    }

    /// Clears the bits of `words` that are clear in this bitmap.
    #[inline]
    pub fn intersect(self, words: &mut [u64]) {
        // Whole words that need no shift take a loop that the compiler vectorises.
        let aligned = if self.offset == 0 {
            self.bytes.as_chunks::<8>().0
        } else {
            &[]
        };
        for (word, bytes) in words.iter_mut().zip(aligned) {
            *word &= u64::from_le_bytes(*bytes);
        }
        let mut index = aligned.len();
        while index < words.len() {
            words[index] &= self.word(index);
            index += 1;
        }
    }

    /// The bits of the 64 rows from `64 × index`. Bits past the end are zero.
    #[inline(always)]
    pub fn word(self, index: usize) -> u64 {
        let rest = self.bytes.get(index * 8..).unwrap_or_default();
        match rest.first_chunk::<8>() {
            Some(word) if self.offset == 0 => u64::from_le_bytes(*word),
            _ => {
                // With an offset, 64 bits reach into a ninth byte.
                let bytes = rest.iter().take(9);
                let bits = bytes.rfold(0, |bits, &byte| bits << 8 | u128::from(byte));
                (bits >> self.offset) as u64
            }
        }
    }
}

const _: () = assert!(
    cfg!(target_endian = "little"),
    "words are read as Arrow bitmaps, which are little-endian"
);

/// The number of words in a bitmap of `rows`.
pub fn words_for(rows: usize) -> usize {
    rows.div_ceil(64)
}

/// A word with the lowest `count` bits set: 3 gives `0111`.
#[inline(always)]
pub fn low_bits(count: usize) -> u64 {
    if count >= 64 { !0 } else { (1 << count) - 1 }
}

/// Sets the first `rows` bits and clears the others.
pub fn fill(words: &mut [u64], rows: usize) {
    words.fill(!0);
    truncate(words, rows);
}

/// Clears every bit from `rows` on.
pub fn truncate(words: &mut [u64], rows: usize) {
    for (index, word) in words.iter_mut().enumerate().skip(rows / 64) {
        *word &= low_bits(rows.saturating_sub(index * 64));
    }
}

/// Whether the first `count` bits are all set.
pub fn are_first(words: &[u64], count: usize) -> bool {
    let wanted = |index: usize| low_bits(count.saturating_sub(index * WORD_ROWS));
    let mut words = words.iter().enumerate();
    words.all(|(index, word)| word & wanted(index) == wanted(index))
}

/// The number of set bits.
#[inline(always)]
pub fn count(words: &[u64]) -> usize {
    words.iter().map(|word| word.count_ones() as usize).sum()
}

/// The positions of the set bits of one word, lowest first: `1010` gives 1 and 3.
#[inline(always)]
pub fn ones(mut word: u64) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros() as usize);
        // Clear the lowest set bit: 1010 & 1001 = 1000.
        word &= word.wrapping_sub(1);
        bit
    })
}

/// The rows whose bit is set, in order.
#[inline(always)]
pub fn rows(words: &[u64]) -> impl Iterator<Item = usize> + Clone {
    words
        .iter()
        .enumerate()
        .flat_map(|(index, &word)| ones(word).map(move |bit| index * 64 + bit))
}

/// Calls `keep` with the position of each set bit of `word`, and returns the bits that it kept.
#[inline(always)]
pub fn retain(word: u64, mut keep: impl FnMut(usize) -> bool) -> u64 {
    let mut kept = 0;
    for bit in ones(word) {
        kept |= u64::from(keep(bit)) << bit;
    }
    kept
}

/// Sets the bits of `word` in a bitmap, from `first_bit` on, as far as the bitmap goes.
///
/// With `first_bit` as 62, the word `0b111` sets the top two bits of `words[0]` and the lowest bit
/// of `words[1]`.
#[inline(always)]
pub fn or_bits(words: &mut [u64], first_bit: usize, word: u64) {
    words[first_bit / 64] |= word << (first_bit % 64);
    if let Some(next) = words.get_mut(first_bit / 64 + 1) {
        // Two shifts, because a single shift by 64 would overflow.
        *next |= word >> 1 >> (63 - first_bit % 64);
    }
}

/// Sets the bit of `row` if `bit` is true. It never clears a bit.
#[inline(always)]
pub fn set(words: &mut [u64], row: usize, bit: bool) {
    words[row / 64] |= u64::from(bit) << (row % 64);
}
