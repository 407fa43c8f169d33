//! Counting repeated keys within one batch, on the worker, so that few rows reach the one index.

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    column::{Bytes, Column, Values},
    value::Cell,
};

/// What was last seen with some hash: a value's print, the class that its row had, and that row.
#[derive(Clone, Copy)]
struct Seen {
    print: u128,
    class: u32,
    row: u32,
}

const UNSEEN: Seen = Seen {
    print: 0,
    class: u32::MAX,
    row: 0,
};

/// It may leave rows with equal keys apart, and never joins rows whose keys differ.
pub struct Collapser {
    /// Two ways for each hash.
    seen: Buffer<[Seen; 2]>,
    /// For each row, an earlier or the same row that equals it in the columns so far.
    classes: Buffer<u32>,
    weights: Buffer<u32>,
}

impl Collapser {
    pub fn new(rows: usize, budget: &Budget) -> Result<Self> {
        let seen = Buffer::filled(budget, (rows / 16).next_power_of_two(), [UNSEEN; 2])?;
        Ok(Self {
            seen,
            classes: Buffer::filled(budget, rows, 0)?,
            weights: Buffer::filled(budget, rows, 0)?,
        })
    }

    /// Leaves only the first of each class among `rows`.
    pub fn collapse<'a>(&mut self, keys: impl Iterator<Item = Column<'a>>, rows: &mut Buffer<u32>) {
        self.classes.fill(0);
        for column in keys {
            match column.values {
                Values::Bytes(Bytes::Spans(spans, data)) => {
                    self.refine_texts(column, Bytes::Spans(spans, data), rows)
                }
                Values::Bytes(bytes) => self.refine_texts(column, bytes, rows),
                values => self.refine(
                    column,
                    rows,
                    |_, _| true,
                    |row| match values.cell(row) {
                        Cell::Int(int) => int as u128,
                        Cell::Float(float) => float.to_bits().into(),
                        _ => 0,
                    },
                ),
            }
        }
        self.weights.fill(0);
        let mut kept = 0;
        for at in 0..rows.len() {
            let (row, class) = (rows[at], self.classes[rows[at] as usize]);
            self.weights[class as usize] += 1;
            rows[kept] = row;
            kept += usize::from(class == row);
        }
        rows.truncate(kept);
    }

    #[inline(always)]
    fn refine_texts(&mut self, column: Column<'_>, bytes: Bytes<'_>, rows: &[u32]) {
        self.refine(
            column,
            rows,
            #[inline(always)]
            |print, [a, b]| print >> 120 < 16 || bytes.get(a) == bytes.get(b),
            #[inline(always)]
            |row| text_print(bytes, row),
        );
    }

    /// Splits the classes by one more column. `confirm` is asked about two rows with the same
    /// print.
    #[inline(always)]
    fn refine(
        &mut self,
        column: Column<'_>,
        rows: &[u32],
        confirm: impl Fn(u128, [usize; 2]) -> bool,
        print: impl Fn(usize) -> u128,
    ) {
        self.seen.fill([UNSEEN; 2]);
        let mask = self.seen.len() - 1;
        for &row in rows {
            let is_present = column.is_present(row as usize);
            let (print, class) = (
                if is_present { print(row as usize) } else { 0 },
                2 * self.classes[row as usize] + u32::from(is_present),
            );
            let mixed =
                (print as u64 ^ ((print >> 64) as u64).rotate_left(29) ^ u64::from(class) << 20)
                    .wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let ways = &mut self.seen[(mixed >> 52) as usize & mask];
            let is_it = |seen: &Seen| (seen.print == print) & (seen.class == class);
            let seen = ways[usize::from(is_it(&ways[1]))];
            self.classes[row as usize] =
                if is_it(&seen) && confirm(print, [seen.row as usize, row as usize]) {
                    seen.row
                } else {
                    *ways = [Seen { print, class, row }, ways[0]];
                    row
                };
        }
    }

    /// The rows that one that was left stands for.
    pub fn weight(&self, row: u32) -> u32 {
        self.weights[row as usize]
    }
}

/// The first 15 bytes and the length up to 16.
#[inline(always)]
fn text_print(bytes: Bytes<'_>, row: usize) -> u128 {
    let (data, start, end) = bytes.locate(row);
    let len = end.wrapping_sub(start).min(16);
    let head = match data.get(start..).and_then(<[u8]>::first_chunk) {
        Some(head) => u128::from_le_bytes(*head),
        None => bytes
            .get(row)
            .iter()
            .rfold(0, |head, &byte| head << 8 | u128::from(byte)),
    };
    head & HEADS[len] | (len as u128) << 120
}

/// For each length, the bits of that many bytes, up to 15.
const HEADS: [u128; 17] = {
    let (mut heads, mut len) = ([!0 >> 8; 17], 0);
    while len < 15 {
        heads[len] = (1 << (8 * len)) - 1;
        len += 1;
    }
    heads
};
