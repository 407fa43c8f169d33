//! The columns of one batch as a source decodes them: in an arena, a few rows at a time, as they
//! are asked for.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use crate::{
    Result,
    arena::Arena,
    bits::{self, Bits, words_for},
    column::{Bytes, Column, Values},
    types::PhysicalType,
    value::Cell,
};

/// One column on its physical_type. Bytes are a start and an end in some buffer.
pub struct Slot<'a> {
    physical_type: PhysicalType,
    rows: usize,
    values: &'a mut [i128],
    pub present: &'a mut [u64],
    loaded: &'a mut [u64],
    fresh: &'a mut [u64],
}

/// The part of a slot that is to be decoded now.
pub struct DecodeTarget<'s> {
    pub rows: &'s [u64],
    pub present: &'s mut [u64],
    physical_type: PhysicalType,
    values: &'s mut [i128],
}

/// The bytes of one row on a physical_type, rounded up.
pub fn lane_bytes(physical_type: PhysicalType) -> usize {
    match physical_type {
        PhysicalType::Bit => 1,
        PhysicalType::I128 => 16,
        _ => 8,
    }
}

impl<'a> Slot<'a> {
    pub fn new(arena: &'a Arena, physical_type: PhysicalType, rows: usize) -> Result<Self> {
        let words = words_for(rows);
        let bytes = if physical_type == PhysicalType::Bit {
            8 * words
        } else {
            rows * lane_bytes(physical_type)
        };
        let (present, masks) = arena.slice(3 * words, 0u64)?.split_at_mut(words);
        let (loaded, fresh) = masks.split_at_mut(words);
        Ok(Self {
            physical_type,
            rows,
            values: arena.slice(bytes.div_ceil(16), 0)?,
            present,
            loaded,
            fresh,
        })
    }

    /// The `wanted` rows that were not asked for before, if there are any. They start out missing.
    #[inline]
    pub fn decode_target(&mut self, wanted: &[u64]) -> Option<DecodeTarget<'_>> {
        let mut any = 0;
        for ((fresh, loaded), wanted) in self.fresh.iter_mut().zip(&mut *self.loaded).zip(wanted) {
            (*fresh, *loaded) = (wanted & !*loaded, wanted | *loaded);
            any |= *fresh;
        }
        (any != 0).then_some(DecodeTarget {
            rows: self.fresh,
            present: self.present,
            physical_type: self.physical_type,
            values: self.values,
        })
    }

    /// `bytes` is the buffer that a column of bytes points into.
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
    /// The values as a type of the physical_type's size (words, for bits), and the bitmap of
    /// present rows.
    #[inline(always)]
    pub fn parts<T: Pod>(&mut self) -> (&mut [T], &mut [u64]) {
        (cast_slice_mut(self.values), self.present)
    }

    /// Stores anything but bytes.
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
        Ok(Self {
            arena,
            rows,
            slots: arena.slice_with(columns, || None)?,
        })
    }

    pub fn slot(&mut self, column: usize, physical_type: PhysicalType) -> Result<&mut Slot<'a>> {
        match &mut self.slots[column] {
            Some(slot) => Ok(slot),
            none => Ok(none.insert(self.arena.place(Slot::new(
                self.arena,
                physical_type,
                self.rows,
            )?)?)),
        }
    }

    pub fn column<'s>(&'s self, column: usize, bytes: &'s [u8]) -> Column<'s> {
        self.slots[column]
            .as_ref()
            .map_or(Column::EMPTY, |slot| slot.column(bytes))
    }
}
