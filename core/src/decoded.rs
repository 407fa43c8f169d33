//! Buffers into which a source decodes the columns of one batch.
//!
//! Decoding is lazy: a program asks for a column only in the rows that are still undecided, and may
//! ask again for other rows. A [`Slot`] remembers which rows were asked for, so that none is
//! decoded twice. A row that has not been decoded reads as missing.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use crate::{
    Result,
    arena::Arena,
    bits::{self, Bits, words_for},
    budget::Buffer,
    cell::Cell,
    column::{Bytes, Column, Values},
    types::PhysicalType,
};

/// The buffer for one column, in its physical type. A value of bytes is stored as a start and an
/// end in a buffer that the source keeps.
pub struct Slot<'a> {
    physical_type: PhysicalType,
    rows: usize,
    /// It is cast to the physical type. An `i128` has the strictest alignment of them all.
    values: &'a mut [i128],
    /// The rows that have been decoded and hold a value.
    pub present: &'a mut [u64],
    /// The rows that have been asked for.
    requested: &'a mut [u64],
    /// The rows that the latest request added.
    pending: &'a mut [u64],
}

/// The part of a slot that is to be decoded now.
pub struct DecodeTarget<'s> {
    /// The rows to decode, as a bitmap.
    pub rows: &'s [u64],
    /// The decoder sets the bit of each row that holds a value.
    pub present: &'s mut [u64],
    physical_type: PhysicalType,
    values: &'s mut [i128],
}

/// The `i128`s that a slot needs for the values of `rows`.
fn value_units(physical_type: PhysicalType, rows: usize) -> usize {
    match physical_type {
        PhysicalType::Bit => words_for(rows).div_ceil(2),
        PhysicalType::I128 => rows,
        _ => rows.div_ceil(2),
    }
}

impl<'a> Slot<'a> {
    /// A slot in which no row has been decoded.
    pub fn new(arena: &'a Arena, physical_type: PhysicalType, rows: usize) -> Result<Self> {
        let values = arena.slice(value_units(physical_type, rows), 0)?;
        Self::with_values(arena, physical_type, rows, values)
    }

    /// The same in a `room` that has served only this column. Numbers are not cleared, so a missing
    /// row may hold that of an earlier batch.
    pub fn reusing(
        room: &'a mut Buffer<i128>,
        arena: &'a Arena,
        physical_type: PhysicalType,
        rows: usize,
    ) -> Result<Self> {
        if matches!(physical_type, PhysicalType::Bit | PhysicalType::Bytes) {
            room.clear();
        }
        let units = value_units(physical_type, rows);
        room.grow_to(units, 0)?;
        Self::with_values(arena, physical_type, rows, &mut room[..units])
    }

    fn with_values(
        arena: &'a Arena,
        physical_type: PhysicalType,
        rows: usize,
        values: &'a mut [i128],
    ) -> Result<Self> {
        let words = words_for(rows);
        let bitmaps = arena.slice(3 * words, 0u64)?;
        let (present, rest) = bitmaps.split_at_mut(words);
        let (requested, pending) = rest.split_at_mut(words);
        Ok(Self {
            physical_type,
            rows,
            values,
            present,
            requested,
            pending,
        })
    }

    /// The `wanted` rows that were not asked for before, if there are any. The caller must decode
    /// them now. They start out missing.
    #[inline]
    pub fn decode_target(&mut self, wanted: &[u64]) -> Option<DecodeTarget<'_>> {
        let mut any_pending = 0;
        for ((pending, requested), &wanted) in self
            .pending
            .iter_mut()
            .zip(&mut *self.requested)
            .zip(wanted)
        {
            let before = *requested;
            *pending = wanted & !before;
            *requested = wanted | before;
            any_pending |= wanted & !before;
        }
        if any_pending == 0 {
            return None;
        }
        Some(DecodeTarget {
            rows: self.pending,
            present: self.present,
            physical_type: self.physical_type,
            values: self.values,
        })
    }

    /// The slot as a column. `bytes` is the buffer that a column of bytes points into.
    pub fn column<'s>(&'s self, bytes: &'s [u8]) -> Column<'s> {
        let rows = self.rows;
        let values = match self.physical_type {
            PhysicalType::Bit => Values::Bits(Bits::new(cast_slice(self.values), 0)),
            PhysicalType::I64 => Values::I64(&cast_slice(self.values)[..rows]),
            PhysicalType::U64 => Values::U64(&cast_slice(self.values)[..rows]),
            PhysicalType::F64 => Values::F64(&cast_slice(self.values)[..rows]),
            PhysicalType::I128 => Values::I128(self.values),
            PhysicalType::Bytes => {
                Values::Bytes(Bytes::Spans(&cast_slice(self.values)[..rows], bytes))
            }
        };
        Column {
            values,
            present: Some(Bits::from_words(self.present)),
        }
    }
}

impl DecodeTarget<'_> {
    /// The values and the bitmap of present rows. `T` must have the size of the physical type, or
    /// be `u64` for bits.
    #[inline(always)]
    pub fn parts<T: Pod>(&mut self) -> (&mut [T], &mut [u64]) {
        (cast_slice_mut(self.values), self.present)
    }

    /// Stores a number or a bool, and marks the row as present. Any other cell is ignored.
    #[inline(always)]
    pub fn set(&mut self, row: usize, cell: Cell<'_>) {
        match (cell, self.physical_type) {
            (Cell::Int(bit), PhysicalType::Bit) => bits::set(self.parts().0, row, bit != 0),
            (Cell::Int(int), PhysicalType::I128) => self.values[row] = int,
            (Cell::Int(int), _) => self.parts().0[row] = int as i64,
            (Cell::Float(float), _) => self.parts().0[row] = float,
            _ => return,
        }
        bits::set(self.present, row, true);
    }

    /// Stores where the bytes of `row` lie in the source's buffer, and marks the row as present.
    #[inline(always)]
    pub fn set_span(&mut self, row: usize, start: usize, end: usize) {
        self.parts().0[row] = [start as u32, end as u32];
        bits::set(self.present, row, true);
    }
}

/// A slot for each column of a batch, made when the column is first asked for.
pub struct Slots<'a> {
    arena: &'a Arena,
    rows: usize,
    slots: &'a mut [Option<&'a mut Slot<'a>>],
}

impl<'a> Slots<'a> {
    /// A table for a batch of this size, in which no slot has been made yet.
    pub fn new(arena: &'a Arena, columns: usize, rows: usize) -> Result<Self> {
        Ok(Self {
            arena,
            rows,
            slots: arena.slice_with(columns, || None)?,
        })
    }

    /// The slot of a column. The first call makes it, with this physical type.
    pub fn slot(&mut self, column: usize, physical_type: PhysicalType) -> Result<&mut Slot<'a>> {
        match &mut self.slots[column] {
            Some(slot) => Ok(slot),
            vacant => {
                let slot = Slot::new(self.arena, physical_type, self.rows)?;
                Ok(vacant.insert(self.arena.place(slot)?))
            }
        }
    }

    /// A column as far as it has been decoded, or [`Column::EMPTY`] if it was never asked for.
    /// `bytes` is the buffer that a column of bytes points into.
    pub fn column<'s>(&'s self, column: usize, bytes: &'s [u8]) -> Column<'s> {
        self.slots[column]
            .as_ref()
            .map_or(Column::EMPTY, |slot| slot.column(bytes))
    }
}
