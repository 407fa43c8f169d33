//! The columns of one batch as a source decodes them: in an arena, a few rows at a time, as they are asked for.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use crate::{
    Result,
    arena::Arena,
    bits::{self, Bits, words_for},
    column::{Bytes, Column, Values},
    types::Lane,
    value::Cell,
};

/// One column on its lane. Bytes are a start and an end in some buffer.
pub struct Slot<'a> {
    lane: Lane,
    rows: usize,
    values: &'a mut [i128],
    pub present: &'a mut [u64],
    loaded: &'a mut [u64],
    fresh: &'a mut [u64],
}

/// The part of a slot that is to be decoded now.
pub struct Vacancy<'s> {
    pub rows: &'s [u64],
    pub present: &'s mut [u64],
    lane: Lane,
    values: &'s mut [i128],
}

/// The bytes of one row on a lane, rounded up.
pub fn lane_bytes(lane: Lane) -> usize {
    match lane {
        Lane::Bit => 1,
        Lane::I128 => 16,
        _ => 8,
    }
}

impl<'a> Slot<'a> {
    pub fn new(arena: &'a Arena, lane: Lane, rows: usize) -> Result<Self> {
        let words = words_for(rows);
        let bytes = if lane == Lane::Bit { 8 * words } else { rows * lane_bytes(lane) };
        let (present, masks) = arena.slice(3 * words, 0u64)?.split_at_mut(words);
        let (loaded, fresh) = masks.split_at_mut(words);
        Ok(Self { lane, rows, values: arena.slice(bytes.div_ceil(16), 0)?, present, loaded, fresh })
    }

    /// The `wanted` rows that were not asked for before, if there are any. They start out missing.
    #[inline]
    pub fn vacancy(&mut self, wanted: &[u64]) -> Option<Vacancy<'_>> {
        let mut any = 0;
        for ((fresh, loaded), wanted) in self.fresh.iter_mut().zip(&mut *self.loaded).zip(wanted) {
            (*fresh, *loaded) = (wanted & !*loaded, wanted | *loaded);
            any |= *fresh;
        }
        (any != 0).then_some(Vacancy { rows: self.fresh, present: self.present, lane: self.lane, values: self.values })
    }

    /// `bytes` is the buffer that a column of bytes points into.
    pub fn column<'s>(&'s self, bytes: &'s [u8]) -> Column<'s> {
        let rows = self.rows;
        let values = match self.lane {
            Lane::Bit => Values::Bits(Bits::new(cast_slice(self.values), 0)),
            Lane::I64 => Values::I64(&cast_slice(self.values)[..rows]),
            Lane::U64 => Values::U64(&cast_slice(self.values)[..rows]),
            Lane::F64 => Values::F64(&cast_slice(self.values)[..rows]),
            Lane::I128 => Values::I128(self.values),
            Lane::Bytes => Values::Bytes(Bytes::Spans(&cast_slice(self.values)[..rows], bytes)),
        };
        Column { values, present: Some(Bits::from_words(self.present)) }
    }
}

impl Vacancy<'_> {
    /// The values as a type of the lane's size (words, for bits), and the bitmap of present rows.
    #[inline(always)]
    pub fn parts<T: Pod>(&mut self) -> (&mut [T], &mut [u64]) {
        (cast_slice_mut(self.values), self.present)
    }

    /// Stores anything but bytes.
    #[inline(always)]
    pub fn set(&mut self, row: usize, cell: Cell<'_>) {
        match (cell, self.lane) {
            (Cell::Int(bit), Lane::Bit) => bits::set(self.parts().0, row, bit != 0),
            (Cell::Int(int), Lane::I128) => self.values[row] = int,
            (Cell::Int(int), _) => self.parts().0[row] = int as i64,
            (Cell::Float(float), _) => self.parts().0[row] = float,
            _ => return,
        }
        bits::set(self.present, row, true);
    }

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
    pub fn new(arena: &'a Arena, columns: usize, rows: usize) -> Result<Self> {
        Ok(Self { arena, rows, slots: arena.slice_with(columns, || None)? })
    }

    pub fn slot(&mut self, column: usize, lane: Lane) -> Result<&mut Slot<'a>> {
        match &mut self.slots[column] {
            Some(slot) => Ok(slot),
            none => Ok(none.insert(self.arena.place(Slot::new(self.arena, lane, self.rows)?)?)),
        }
    }

    pub fn column<'s>(&'s self, column: usize, bytes: &'s [u8]) -> Column<'s> {
        self.slots[column].as_ref().map_or(Column::EMPTY, |slot| slot.column(bytes))
    }
}
