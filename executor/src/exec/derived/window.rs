//! What one window function remembers of the earlier rows: a value and a count for each key.

use tamis_core::{
    Result,
    bits::{self, WORD_ROWS},
    budget::{Budget, Buffer, Charge},
    column::Column,
    decoded::DecodeTarget,
    dictionary::AnyColumn,
    types::{DataType, FloatOrder},
    value::Cell,
    vector::list_rows,
};
use tamis_vm::condition::Window;

use crate::storage::keys::{CanonicalKey, KeyTable, are_equal};

/// The memory of one window function. **It must be given the batches in order.**
pub struct Memory {
    window: Window,
    /// The types of its arguments.
    types: Vec<DataType>,
    order: FloatOrder,
    keys: KeyTable,
    /// The rows of a batch that it sees.
    rows: Buffer<u32>,
    /// For each key, its latest value.
    values: Buffer<Latest>,
    texts: Buffer<Vec<u8>>,
    text_charge: Charge,
    /// For each key, its rows so far, or those of its streak.
    counts: Buffer<i64>,
}

/// The latest value of a key, in 16 bytes. Bytes, and the digits of a decimal, are among the texts.
#[derive(Clone, Copy, Default)]
struct Latest {
    /// The bits of a value that fills one lane.
    lane: i64,
    is_present: bool,
}

impl Memory {
    /// The memory before the first row, for a call with arguments of these types.
    pub fn new(
        window: Window,
        types: &[DataType],
        order: FloatOrder,
        budget: &Budget,
    ) -> Result<Self> {
        let width = types.len() - usize::from(window != Window::RowNumber);
        Ok(Self {
            window,
            types: types.into(),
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
        // The value of `prev` is handed on, and not compared.
        let (carried, compared) = arguments.split_at(usize::from(self.window == Window::Prev));
        let types = self.types[carried.len()..].iter().copied();
        let canonical =
            CanonicalKey::of_flat(compared, types, bits::rows(target.rows), bytes.budget())?;
        let columns = [carried, &canonical.in_place_of(compared)].concat();
        let (value, key) = columns.split_at(usize::from(self.window != Window::RowNumber));
        let value = value.first().copied().unwrap_or(Column::EMPTY);
        let lanes = value.values.lanes().filter(|_| self.window == Window::Prev);
        let count = bits::count(target.rows);
        if let (Some(lanes), []) = (lanes, key)
            && bits::are_first(target.rows, count)
        {
            self.values.grow_to(1, Latest::default())?;
            shift(&lanes[..count], value, &mut self.values[0], &mut target);
            return Ok(());
        }
        let key: Vec<_> = key.iter().copied().map(AnyColumn::Flat).collect();
        list_rows(target.rows, &mut self.rows)?;
        self.keys.look_up(&key, &self.rows, true)?;
        let groups = self.keys.count();
        if matches!(self.window, Window::Prev | Window::Streak) {
            self.values.grow_to(groups, Latest::default())?;
        }
        if self.window != Window::Prev {
            self.counts.grow_to(groups, 0)?;
        }
        match lanes {
            Some(lanes) => self.exchange_lanes(lanes, value, &mut target),
            None => self.advance_by_cells(value, &mut target, bytes)?,
        }
        Ok(())
    }

    /// Makes it the memory of a `prev` without a key, after a row with this lane or with none.
    pub fn remember_only(&mut self, lane: Option<i64>) -> Result<()> {
        self.values.clear();
        self.values.push(Latest {
            lane: lane.unwrap_or(0),
            is_present: lane.is_some(),
        })
    }

    /// `prev` of values that fill a lane each.
    fn exchange_lanes(&mut self, lanes: &[i64], value: Column<'_>, target: &mut DecodeTarget<'_>) {
        let (out, present) = target.parts::<i64>();
        let values = &mut self.values[..];
        for (&row, &group) in self.rows.iter().zip(self.keys.groups.iter()) {
            let row = row as usize;
            let own = Latest {
                lane: lanes[row],
                is_present: value.is_present(row),
            };
            let earlier = std::mem::replace(&mut values[group as usize], own);
            out[row] = earlier.lane;
            present[row / WORD_ROWS] |= u64::from(earlier.is_present) << (row % WORD_ROWS);
        }
    }

    fn advance_by_cells(
        &mut self,
        value: Column<'_>,
        target: &mut DecodeTarget<'_>,
        bytes: &mut Buffer<u8>,
    ) -> Result<()> {
        for index in 0..self.rows.len() {
            let row = self.rows[index] as usize;
            let group = self.keys.groups[index] as usize;
            if matches!(self.window, Window::Prev | Window::Streak) {
                let cell = value.cell(row);
                match (self.window, self.latest(group, value.values.cell(row))) {
                    (Window::Prev, latest) => set_cell(target, row, latest, bytes)?,
                    (_, latest) if are_equal(latest, cell, self.order) => {}
                    _ => self.counts[group] = 0,
                }
                self.remember(group, cell)?;
            }
            if let Some(count) = self.counts.get_mut(group) {
                *count += 1;
                match self.window {
                    Window::Random => target.set(row, random(value.cell(row), *count)),
                    _ => target.set(row, Cell::Int((*count).into())),
                }
            }
        }
        Ok(())
    }

    /// The latest value of a group, which is of the same kind as `model`.
    #[inline(always)]
    fn latest(&self, group: usize, model: Cell<'_>) -> Cell<'_> {
        let Latest { lane, is_present } = self.values[group];
        let text = self.texts.get(group).map_or(&[][..], Vec::as_slice);
        match (model, text.first_chunk()) {
            _ if !is_present => Cell::Missing,
            (Cell::Bytes(_), _) => Cell::Bytes(text),
            (Cell::Float(_), _) => Cell::Float(f64::from_bits(lane as u64)),
            (_, Some(&digits)) => Cell::Int(i128::from_le_bytes(digits)),
            (_, None) => Cell::Int(lane.into()),
        }
    }

    #[inline(always)]
    fn remember(&mut self, group: usize, cell: Cell<'_>) -> Result<()> {
        let mut lane = 0;
        if let Some(text) = self.texts.get_mut(group) {
            text.clear();
        }
        match cell {
            Cell::Missing => {}
            Cell::Float(float) => lane = float.to_bits() as i64,
            Cell::Int(int) => match i64::try_from(int) {
                Ok(small) => lane = small,
                Err(_) => self.remember_text(group, &int.to_le_bytes())?,
            },
            Cell::Bytes(text) => self.remember_text(group, text)?,
        }
        let is_present = cell != Cell::Missing;
        self.values[group] = Latest { lane, is_present };
        Ok(())
    }

    fn remember_text(&mut self, group: usize, text: &[u8]) -> Result<()> {
        while self.texts.len() <= group {
            self.texts.push(Vec::new())?;
        }
        let held = &mut self.texts[group];
        if text.len() > held.capacity() {
            let more = text.len() - held.capacity();
            self.text_charge.resize(self.text_charge.bytes() + more)?;
            held.reserve_exact(text.len());
        }
        held.extend_from_slice(text);
        Ok(())
    }
}

/// `prev` without a key, for all of some first rows: each takes the value of the one before it.
fn shift(lanes: &[i64], value: Column<'_>, latest: &mut Latest, target: &mut DecodeTarget<'_>) {
    let Some((&last, others)) = lanes.split_last() else {
        return;
    };
    let wanted = target.rows;
    let (out, present) = target.parts::<i64>();
    out[0] = latest.lane;
    out[1..lanes.len()].copy_from_slice(others);
    let mut carried = u64::from(latest.is_present);
    for (index, (present, wanted)) in present.iter_mut().zip(wanted).enumerate() {
        let own = value.present_word(index);
        *present = (own << 1 | carried) & wanted;
        carried = own >> (WORD_ROWS - 1);
    }
    *latest = Latest {
        lane: last,
        is_present: value.is_present(others.len()),
    };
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
