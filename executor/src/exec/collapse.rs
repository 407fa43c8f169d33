//! Pre-aggregation: counts the repeated keys within one batch, on the worker, so that few rows
//! reach the single index of groups.
//!
//! The rows start in one class, and each key column splits the classes further. A class is named
//! for its first row:
//!
//! ```text
//! row             0      1      2      3
//! city            Oslo   Rome   Oslo   Oslo
//! class           0      1      0      0
//! year            2023   2023   2024   2023
//! class           0      1      2      0        rows 0, 1 and 2 are left, with weights 2, 1 and 1
//! ```
//!
//! Equal rows are found through a small cache, which may forget one. So **rows with equal keys may
//! stay apart, but rows whose keys differ must never be joined**.

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    column::{Bytes, Column, Values},
    value::Cell,
};

/// The rows of a batch for each set of the cache. Collapsing pays only if a batch has far fewer
/// keys than rows, and a small cache is quick to clear.
const ROWS_PER_SET: usize = 16;

/// The entries of each set, so that two common keys with the same hash do not evict each other.
const WAYS: usize = 2;

/// The bytes of a text that its fingerprint holds. The sixteenth byte is for the length.
const PREFIX_BYTES: usize = 15;

/// The length in the fingerprint of every text that is longer than its prefix.
const LONG: usize = PREFIX_BYTES + 1;

/// The bit of a fingerprint at which the length starts.
const LENGTH_SHIFT: usize = 8 * PREFIX_BYTES;

/// For each length in a fingerprint, the bits of the prefix: 0, `0xff`, `0xffff` and so on.
const PREFIX_MASKS: [u128; LONG + 1] = {
    let mut masks = [(1 << LENGTH_SHIFT) - 1; LONG + 1];
    let mut len = 0;
    while len < PREFIX_BYTES {
        masks[len] = (1 << (8 * len)) - 1;
        len += 1;
    }
    masks
};

/// A row that was seen recently.
#[derive(Clone, Copy)]
struct CacheEntry {
    /// The fingerprint of its value in the current column, or zero if that is missing.
    fingerprint: u128,
    /// Twice its class before this column, plus one if its value is present.
    tag: u32,
    row: u32,
}

impl CacheEntry {
    /// No row has this tag.
    const EMPTY: Self = Self {
        fingerprint: 0,
        tag: u32::MAX,
        row: 0,
    };

    /// It has no branch, because the result is hard to predict.
    #[inline(always)]
    fn matches(&self, fingerprint: u128, tag: u32) -> bool {
        (self.fingerprint == fingerprint) & (self.tag == tag)
    }
}

/// Replaces the rows of a batch that have equal keys with the first of them, and a weight.
pub struct Collapser {
    /// A power of two of sets, each with its newest entry first.
    cache: Buffer<[CacheEntry; WAYS]>,
    /// For each row, an earlier row or itself, which equals it in the columns so far.
    classes: Buffer<u32>,
    /// For each row that names a class, the number of rows in that class.
    weights: Buffer<u32>,
}

impl Collapser {
    /// A collapser for batches of up to this many rows.
    pub fn new(rows: usize, budget: &Budget) -> Result<Self> {
        let sets = (rows / ROWS_PER_SET).next_power_of_two();
        Ok(Self {
            cache: Buffer::filled(budget, sets, [CacheEntry::EMPTY; WAYS])?,
            classes: Buffer::filled(budget, rows, 0)?,
            weights: Buffer::filled(budget, rows, 0)?,
        })
    }

    /// Sorts `rows` into classes by the `keys` columns, and leaves only the first row of each.
    pub fn collapse<'a>(&mut self, keys: impl Iterator<Item = Column<'a>>, rows: &mut Buffer<u32>) {
        self.classes.fill(0);
        for column in keys {
            match column.values {
                // Naming CSV's layout again gives it a loop of its own, without a branch on it.
                Values::Bytes(Bytes::Spans(spans, data)) => {
                    self.split_by_text(column, Bytes::Spans(spans, data), rows);
                }
                Values::Bytes(bytes) => self.split_by_text(column, bytes, rows),
                // The fingerprint of a number is the whole number.
                values => self.split(
                    column,
                    rows,
                    |_, _| true,
                    |row| number_fingerprint(values, row),
                ),
            }
        }
        self.weights.fill(0);
        let mut kept = 0;
        for index in 0..rows.len() {
            let row = rows[index];
            let class = self.classes[row as usize];
            self.weights[class as usize] += 1;
            // Every row is written, and is overwritten by the next unless it is kept.
            rows[kept] = row;
            kept += usize::from(class == row);
        }
        rows.truncate(kept);
    }

    /// The number of rows that `row` stands for, if the last [`collapse`](Self::collapse) left it.
    pub fn weight(&self, row: u32) -> u32 {
        self.weights[row as usize]
    }

    #[inline(always)]
    fn split_by_text(&mut self, column: Column<'_>, bytes: Bytes<'_>, rows: &[u32]) {
        self.split(
            column,
            rows,
            #[inline(always)]
            |fingerprint, [earlier, row]| {
                let holds_whole_text = fingerprint >> LENGTH_SHIFT < LONG as u128;
                holds_whole_text || bytes.get(earlier) == bytes.get(row)
            },
            #[inline(always)]
            |row| text_fingerprint(bytes, row),
        );
    }

    /// Splits the classes by one more column. `are_equal` is asked about two rows that share a
    /// fingerprint.
    #[inline(always)]
    fn split(
        &mut self,
        column: Column<'_>,
        rows: &[u32],
        are_equal: impl Fn(u128, [usize; 2]) -> bool,
        fingerprint_of: impl Fn(usize) -> u128,
    ) {
        self.cache.fill([CacheEntry::EMPTY; WAYS]);
        let set_mask = self.cache.len() - 1;
        for &row in rows {
            let index = row as usize;
            let is_present = column.is_present(index);
            let fingerprint = if is_present { fingerprint_of(index) } else { 0 };
            let tag = 2 * self.classes[index] + u32::from(is_present);
            let set = &mut self.cache[hash(fingerprint, tag) & set_mask];
            // Take the older entry if it matches, and otherwise the newer one.
            let entry = set[usize::from(set[1].matches(fingerprint, tag))];
            let is_repeat = entry.matches(fingerprint, tag)
                && are_equal(fingerprint, [entry.row as usize, index]);
            self.classes[index] = if is_repeat {
                entry.row
            } else {
                *set = [
                    CacheEntry {
                        fingerprint,
                        tag,
                        row,
                    },
                    set[0],
                ];
                row
            };
        }
    }
}

/// A multiplicative hash, with enough bits for the cache of the largest batch.
#[inline(always)]
fn hash(fingerprint: u128, tag: u32) -> usize {
    /// 2^64 divided by the golden ratio. The top bits of a product with it depend on every bit.
    const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
    const HASH_BITS: u32 = 12;
    // These move the parts apart, so that small numbers in them do not cancel each other.
    const HIGH_HALF_ROTATION: u32 = 29;
    const TAG_SHIFT: u32 = 20;

    let low_half = fingerprint as u64;
    let high_half = (fingerprint >> u64::BITS) as u64;
    let mixed =
        low_half ^ high_half.rotate_left(HIGH_HALF_ROTATION) ^ (u64::from(tag) << TAG_SHIFT);
    (mixed.wrapping_mul(MULTIPLIER) >> (u64::BITS - HASH_BITS)) as usize
}

#[inline(always)]
fn number_fingerprint(values: Values<'_>, row: usize) -> u128 {
    match values.cell(row) {
        Cell::Int(int) => int as u128,
        Cell::Float(float) => float.to_bits().into(),
        _ => 0,
    }
}

/// The first 15 bytes, little-endian, under the length up to 16: `"ab"` is `0x0200_…_0000_6261`.
/// Where it can, it loads 16 bytes at once, and clears those after the prefix.
#[inline(always)]
fn text_fingerprint(bytes: Bytes<'_>, row: usize) -> u128 {
    let (data, start, end) = bytes.locate(row);
    let len = end.wrapping_sub(start).min(LONG);
    let head = match data.get(start..).and_then(<[u8]>::first_chunk) {
        Some(head) => u128::from_le_bytes(*head),
        None => bytes
            .get(row)
            .iter()
            .rfold(0, |head, &byte| head << 8 | u128::from(byte)),
    };
    (head & PREFIX_MASKS[len]) | ((len as u128) << LENGTH_SHIFT)
}
