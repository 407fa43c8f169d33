//! What one window function remembers of the earlier rows: a value and a count for each key.

use tamis_core::{
    Result, bits,
    budget::{Budget, Buffer, Charge},
    column::Column,
    decoded::DecodeTarget,
    dictionary::AnyColumn,
    types::FloatOrder,
    value::Cell,
};
use tamis_vm::condition::Window;

use crate::storage::keys::{KeyTable, are_equal};

/// The memory of one window function. **It must be given the batches in order.**
pub struct Memory {
    window: Window,
    order: FloatOrder,
    keys: KeyTable,
    /// The rows of a batch that it sees.
    rows: Buffer<u32>,
    /// For each key, its latest value. Bytes are in `texts`, and here only marked as such.
    values: Buffer<Cell<'static>>,
    texts: Buffer<Vec<u8>>,
    text_charge: Charge,
    /// For each key, its rows so far, or those of its streak.
    counts: Buffer<i64>,
}

impl Memory {
    /// The memory before the first row, for a call with this many arguments.
    pub fn new(
        window: Window,
        arguments: usize,
        order: FloatOrder,
        budget: &Budget,
    ) -> Result<Self> {
        let width = arguments - usize::from(window != Window::RowNumber);
        Ok(Self {
            window,
            order,
            keys: KeyTable::new(width, order, budget.limit() / 2, budget)?,
            rows: Buffer::new(budget),
            values: Buffer::new(budget),
            texts: Buffer::new(budget),
            text_charge: budget.open(),
            counts: Buffer::new(budget),
        })
    }

    /// Takes the rows that `target` asks for, and gives each its result. Those that are bytes go to
    /// `bytes`.
    pub fn advance(
        &mut self,
        arguments: &[Column<'_>],
        mut target: DecodeTarget<'_>,
        bytes: &mut Buffer<u8>,
    ) -> Result<()> {
        let (value, key) = arguments.split_at(usize::from(self.window != Window::RowNumber));
        let key: Vec<_> = key.iter().copied().map(AnyColumn::Flat).collect();
        self.rows.clear();
        let listed = bits::rows(target.rows).map(|row| row as u32);
        self.rows.room(bits::count(target.rows))?.extend(listed);
        self.keys.look_up(&key, &self.rows, true)?;
        let groups = self.keys.count();
        if !value.is_empty() {
            self.values.resize(groups, Cell::Missing)?;
        }
        if self.window != Window::Prev {
            self.counts.resize(groups, 0)?;
        }
        for index in 0..self.rows.len() {
            let row = self.rows[index] as usize;
            let group = self.keys.groups[index] as usize;
            if let ([value], Window::Prev | Window::Streak) = (value, self.window) {
                let cell = value.cell(row);
                match (self.window, self.latest(group)) {
                    (Window::Prev, latest) => set_cell(&mut target, row, latest, bytes)?,
                    (_, latest) if are_equal(latest, cell, self.order) => {}
                    _ => self.counts[group] = 0,
                }
                self.remember(group, cell)?;
            }
            if let Some(count) = self.counts.get_mut(group) {
                *count += 1;
                match (self.window, value) {
                    (Window::Random, [seed]) => target.set(row, random(seed.cell(row), *count)),
                    _ => target.set(row, Cell::Int((*count).into())),
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn latest(&self, group: usize) -> Cell<'_> {
        match self.values[group] {
            Cell::Bytes(_) => Cell::Bytes(&self.texts[group]),
            cell => cell,
        }
    }

    #[inline(always)]
    fn remember(&mut self, group: usize, cell: Cell<'_>) -> Result<()> {
        self.values[group] = match cell {
            Cell::Missing => Cell::Missing,
            Cell::Int(int) => Cell::Int(int),
            Cell::Float(float) => Cell::Float(float),
            Cell::Bytes(text) => {
                self.remember_text(group, text)?;
                Cell::Bytes(&[])
            }
        };
        Ok(())
    }

    fn remember_text(&mut self, group: usize, text: &[u8]) -> Result<()> {
        while self.texts.len() <= group {
            self.texts.push(Vec::new())?;
        }
        let held = &mut self.texts[group];
        held.clear();
        if text.len() > held.capacity() {
            let more = text.len() - held.capacity();
            self.text_charge.resize(self.text_charge.bytes() + more)?;
            held.reserve_exact(text.len());
        }
        held.extend_from_slice(text);
        Ok(())
    }
}

/// The number with this position in the SplitMix64 sequence of a seed, as a float from 0 up to 1.
/// **Stored samples depend on these exact numbers.**
fn random(seed: Cell<'_>, position: i64) -> Cell<'static> {
    let Cell::Int(seed) = seed else {
        return Cell::Missing;
    };
    let mut bits = (position as u64)
        .wrapping_mul(0x9e37_79b9_7f4a_7c15)
        .wrapping_add(seed as u64);
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    let kept = (bits ^ bits >> 31) >> (u64::BITS - f64::MANTISSA_DIGITS);
    Cell::Float(kept as f64 / (1u64 << f64::MANTISSA_DIGITS) as f64)
}

/// Gives a row a value. One of bytes is appended to `bytes`.
#[inline(always)]
pub fn set_cell(
    target: &mut DecodeTarget<'_>,
    row: usize,
    cell: Cell<'_>,
    bytes: &mut Buffer<u8>,
) -> Result<()> {
    let Cell::Bytes(text) = cell else {
        target.set(row, cell);
        return Ok(());
    };
    target.set_span(row, bytes.len(), bytes.len() + text.len());
    bytes.extend(text)
}
