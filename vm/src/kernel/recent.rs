//! Remembers what a regular expression has found in recent short texts.
//!
//! A file of text has no dictionaries, but its columns repeat a few values as much as those of Parquet do.
//! Looking a text up takes a fraction of a search. **Where texts seldom repeat, it rests for a while.**

use std::ops::Range;

use bytemuck::cast;
use tamis_core::column::Bytes;
use wide::u8x32;

/// A key is a text, zeros, and a last byte that has its length and the question.
const KEY_BYTES: usize = 32;

const ENTRIES: usize = 2048;

/// Whether remembering pays is decided after so many texts. It does if one in so many was known.
const TRIAL_TEXTS: u32 = 2048;
const TEXTS_PER_HIT: u32 = 4;

/// If it does not, so many texts are only searched. At first fewer are, so that a small job never has
/// entries.
const RESTING_TEXTS: u32 = 32 * TRIAL_TEXTS;
const FIRST_TEXTS: u32 = 1024;

/// For each length, the bytes of a key that are text.
static TEXT_MASKS: [[u8; KEY_BYTES]; KEY_BYTES] = {
    let mut masks = [[0; KEY_BYTES]; KEY_BYTES];
    let mut place = 0;
    while place < KEY_BYTES * KEY_BYTES {
        let (len, byte) = (place / KEY_BYTES, place % KEY_BYTES);
        masks[len][byte] = if byte < len { u8::MAX } else { 0 };
        place += 1;
    }
    masks
};

/// What is asked about a text. Neither is 0, so no key is that of an unused entry.
#[derive(Clone, Copy)]
pub enum Question {
    Matches = 0x40,
    Extract = 0x80,
}

#[derive(Clone, Copy, Default)]
struct Entry {
    key: [u64; 4],
    found: Option<[u8; 2]>,
}

/// The answers for some texts. A new one takes the place of another with the same hash.
pub struct Recent {
    entries: Vec<Entry>,
    /// The texts that are left of a rest.
    resting: u32,
    /// The texts of the present trial, and how many of them were unknown.
    tried: u32,
    misses: u32,
}

impl Recent {
    /// It knows no text.
    pub fn new() -> Self {
        Self {
            entries: Vec::new(),
            resting: FIRST_TEXTS,
            tried: 0,
            misses: 0,
        }
    }

    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        size_of_val(&self.entries[..])
    }

    /// Frees its entries, and rests.
    pub fn forget(&mut self) {
        self.entries = Vec::new();
        self.resting = RESTING_TEXTS;
    }

    /// The part of the text of a row that `search` finds, or has found before.
    #[inline(always)]
    pub fn answer(
        &mut self,
        question: Question,
        texts: Bytes<'_>,
        row: usize,
        search: impl FnOnce(&[u8]) -> Option<Range<usize>>,
    ) -> Option<Range<usize>> {
        let (data, start, end) = texts.locate(row);
        let text = data.get(start..end).unwrap_or_default();
        if self.resting > 0 {
            self.resting -= 1;
            return search(text);
        }
        self.tried += 1;
        if self.tried == TRIAL_TEXTS {
            self.end_trial();
        }
        let head = data.get(start..).and_then(<[u8]>::first_chunk);
        let (Some(&head), Some(&mask)) = (head, TEXT_MASKS.get(text.len())) else {
            self.misses += 1;
            return search(text);
        };
        let mut key: [u64; 4] = cast(u8x32::from_array(head) & u8x32::from_array(mask));
        key[3] |= u64::from_ne_bytes([0, 0, 0, 0, 0, 0, 0, text.len() as u8 | question as u8]);
        if self.entries.is_empty() {
            self.entries = vec![Entry::default(); ENTRIES];
        }
        let entry = &mut self.entries[place_of(key)];
        let differences = entry.key.iter().zip(key).map(|(own, word)| own ^ word);
        if differences.fold(0, |all, own| all | own) != 0 {
            self.misses += 1;
            let found = search(text).map(|part| [part.start as u8, part.end as u8]);
            *entry = Entry { key, found };
        }
        entry.found.map(|[start, end]| start.into()..end.into())
    }

    #[cold]
    fn end_trial(&mut self) {
        let hits = self.tried.saturating_sub(self.misses);
        if hits * TEXTS_PER_HIT < self.tried {
            self.resting = RESTING_TEXTS;
        }
        self.tried = 0;
        self.misses = 0;
    }
}

/// The top bits of a sum of products with odd numbers. Texts that are made to collide only miss.
#[inline(always)]
fn place_of(key: [u64; 4]) -> usize {
    const FACTORS: [u64; 4] = [
        0x9e37_79b9_7f4a_7c15,
        0xbf58_476d_1ce4_e5b9,
        0x94d0_49bb_1331_11eb,
        0x2545_f491_4f6c_dd1d,
    ];
    let products = key
        .iter()
        .zip(FACTORS)
        .map(|(word, factor)| word.wrapping_mul(factor));
    (products.fold(0, u64::wrapping_add) >> (u64::BITS - ENTRIES.ilog2())) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_text_and_question_has_its_own_answer_and_repeats_are_not_searched() {
        let data = [b"a\0ab".repeat(12), vec![0; KEY_BYTES]].concat();
        let parts = (0..4).flat_map(|start| (0..40).map(move |len| [start, start + len]));
        let spans: Vec<[u32; 2]> = parts.collect();
        let texts = Bytes::Spans(&spans, &data);
        let last_of =
            |byte, text: &[u8]| Some(text.iter().rposition(|&own| own == byte)?..text.len());
        let mut recent = Recent::new();
        let mut searches = 0;
        let rounds = 100;
        for row in (0..rounds).flat_map(|_| 0..spans.len()) {
            for (question, byte) in [(Question::Matches, b'a'), (Question::Extract, b'b')] {
                let found = recent.answer(question, texts, row, |text| {
                    searches += 1;
                    last_of(byte, text)
                });
                assert_eq!(found, last_of(byte, texts.get(row)));
            }
        }
        assert!(searches < rounds * spans.len());
    }
}
