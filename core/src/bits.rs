//! Bitmaps: one bit for each row, the first row in the lowest bit, as in Arrow.

/// A borrowed bitmap that may start at any bit.
#[derive(Clone, Copy, Debug)]
pub struct Bits<'a> {
    bytes: &'a [u8],
    offset: usize,
}

impl<'a> Bits<'a> {
    pub fn new(bytes: &'a [u8], offset: usize) -> Self {
        Self {
            bytes: bytes.get(offset / 8..).unwrap_or_default(),
            offset: offset % 8,
        }
    }

    pub fn from_words(words: &'a [u64]) -> Self {
        Self::new(bytemuck::cast_slice(words), 0)
    }

    /// How many rows it has bits for.
    pub fn capacity(self) -> usize {
        (self.bytes.len() * 8).saturating_sub(self.offset)
    }

    pub fn skip(self, rows: usize) -> Self {
        Self::new(self.bytes, self.offset + rows)
    }

    #[inline(always)]
    pub fn get(self, row: usize) -> bool {
        let bit = self.offset + row;
        self.bytes[bit / 8] >> (bit % 8) & 1 != 0
    }

    /// Clears the bits of `words` that are clear here.
    #[inline]
    pub fn intersect(self, words: &mut [u64]) {
        let whole = if self.offset == 0 {
            self.bytes.as_chunks::<8>().0
        } else {
            &[]
        };
        words
            .iter_mut()
            .zip(whole)
            .for_each(|(word, bytes)| *word &= u64::from_le_bytes(*bytes));
        words
            .iter_mut()
            .enumerate()
            .skip(whole.len())
            .for_each(|(index, word)| *word &= self.word(index));
    }

    /// Rows `64 × index` and on. Bits past the end are zero.
    #[inline(always)]
    pub fn word(self, index: usize) -> u64 {
        let rest = self.bytes.get(index * 8..).unwrap_or_default();
        match rest.first_chunk::<8>() {
            Some(word) if self.offset == 0 => u64::from_le_bytes(*word),
            _ => {
                (rest
                    .iter()
                    .take(9)
                    .rfold(0, |bits, &byte| bits << 8 | u128::from(byte))
                    >> self.offset) as u64
            }
        }
    }
}

const _: () = assert!(
    cfg!(target_endian = "little"),
    "words are read as Arrow bitmaps, which are little-endian"
);

pub fn words_for(rows: usize) -> usize {
    rows.div_ceil(64)
}

/// The lowest `count` bits.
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

#[inline(always)]
pub fn count(words: &[u64]) -> usize {
    words.iter().map(|word| word.count_ones() as usize).sum()
}

/// The positions of the bits set in one word, lowest first.
#[inline(always)]
pub fn ones(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        bit
    })
}

/// The rows whose bit is set, in order.
#[inline(always)]
pub fn rows(words: &[u64]) -> impl Iterator<Item = usize> {
    words
        .iter()
        .enumerate()
        .flat_map(|(index, &word)| ones(word).map(move |bit| index * 64 + bit))
}

/// The bits of `word` for whose position `keep` holds.
#[inline(always)]
pub fn retain(word: u64, mut keep: impl FnMut(usize) -> bool) -> u64 {
    let mut kept = 0;
    for bit in ones(word) {
        kept |= u64::from(keep(bit)) << bit;
    }
    kept
}

#[inline(always)]
pub fn set(words: &mut [u64], row: usize, bit: bool) {
    words[row / 64] |= u64::from(bit) << (row % 64);
}
