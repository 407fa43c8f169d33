//! Some rows of every column. A block is filled, sealed into an exact copy, and then never changes.

use std::sync::Arc;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use tamis_core::{
    Result, bits,
    bits::Bits,
    budget::{Budget, Buffer},
    column::{Bytes, Column, Values},
    types::{DataType, PhysicalType, traits},
    value::Cell,
};
use tamis_parser::field::strict;

use super::{RawText, Texts};
use crate::runtime::memory::MemoryPlan;

/// Where each column lies in a block. The last holds each row's origin: its number in the source,
/// from 0.
#[derive(Debug, PartialEq)]
pub struct Layout {
    columns: Vec<Held>,
    /// The bitmaps, and the runs of eight bytes for each row, in all.
    sizes: [usize; 2],
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Held {
    data_type: DataType,
    /// Whether it is held as its strict text, so that it keeps its digits.
    spelled: bool,
    physical_type: PhysicalType,
    /// The bitmaps and runs before it. Its bitmap of present rows comes first.
    before: [usize; 2],
}

impl Layout {
    pub const BYTES: (DataType, bool) = (DataType::Binary, false);
    pub const NUMBER: (DataType, bool) = (DataType::UInt64, false);

    /// Each column comes with whether it is spelled.
    pub fn new(columns: impl IntoIterator<Item = (DataType, bool)>) -> Arc<Self> {
        let mut sizes = [0; 2];
        let held = |(data_type, spelled)| {
            let (physical_type, before) = (
                if spelled {
                    PhysicalType::Bytes
                } else {
                    traits(data_type).physical_type
                },
                sizes,
            );
            let [bitmaps, runs] = extent(physical_type);
            sizes = [sizes[0] + bitmaps, sizes[1] + runs];
            Held {
                data_type,
                spelled,
                physical_type,
                before,
            }
        };
        let columns = columns
            .into_iter()
            .chain([Self::NUMBER])
            .map(held)
            .collect();
        Arc::new(Self { columns, sizes })
    }

    pub fn origin(&self) -> usize {
        self.columns.len() - 1
    }

    pub fn kind(&self, column: usize) -> (DataType, bool) {
        (self.columns[column].data_type, self.columns[column].spelled)
    }

    pub fn physical_type(&self, column: usize) -> PhysicalType {
        self.columns[column].physical_type
    }

    pub fn has_raw_text(&self, column: usize) -> bool {
        self.columns[column].spelled
    }
}

fn extent(physical_type: PhysicalType) -> [usize; 2] {
    match physical_type {
        PhysicalType::Bit => [2, 0],
        PhysicalType::I128 => [1, 2],
        _ => [1, 1],
    }
}

/// The 16-byte units of some bitmaps and runs.
#[inline(always)]
fn units([bitmaps, runs]: [usize; 2], rows: usize) -> usize {
    bitmaps * rows.div_ceil(128) + runs * rows.div_ceil(2)
}

/// Bytes that follow the text, so that a short value can be copied in one move.
const SLACK: usize = 32;

#[derive(Debug)]
pub struct Block {
    layout: Arc<Layout>,
    rows: usize,
    capacity: usize,
    cells: Buffer<i128>,
    /// What the columns of bytes point into. The first `text_len` bytes count.
    text: Buffer<u8>,
    text_len: usize,
    most_text: usize,
}

impl Block {
    /// An empty block to fill.
    pub fn open(layout: &Arc<Layout>, memory: MemoryPlan, budget: &Budget) -> Result<Self> {
        let capacity = (memory.block_bytes() / (8 * layout.sizes[1])).clamp(1, memory.batch_rows);
        Ok(Self {
            rows: 0,
            most_text: memory.block_bytes(),
            ..Self::zeroed(layout, capacity, 0, budget)?
        })
    }

    pub(super) fn zeroed(
        layout: &Arc<Layout>,
        rows: usize,
        text_len: usize,
        budget: &Budget,
    ) -> Result<Self> {
        let (cells, text) = (
            Buffer::filled(budget, units(layout.sizes, rows), 0)?,
            Buffer::filled(budget, text_len, 0)?,
        );
        Ok(Self {
            layout: layout.clone(),
            rows,
            capacity: rows,
            cells,
            text,
            text_len,
            most_text: 0,
        })
    }

    pub fn layout(&self) -> &Arc<Layout> {
        &self.layout
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn bytes(&self) -> usize {
        self.cells.charged_bytes() + self.text.charged_bytes()
    }

    pub(super) fn raw(&self) -> [&[u8]; 2] {
        [cast_slice(&self.cells), &self.text[..self.text_len]]
    }

    pub(super) fn raw_mut(&mut self) -> [&mut [u8]; 2] {
        [cast_slice_mut(&mut self.cells), &mut self.text]
    }

    /// A column as it is held.
    #[inline]
    pub fn column(&self, column: usize) -> Column<'_> {
        let (
            Held {
                physical_type,
                before,
                ..
            },
            rows,
        ) = (self.layout.columns[column], self.rows);
        let (present, values) =
            self.cells[units(before, self.capacity)..].split_at(self.capacity.div_ceil(128));
        let values = match physical_type {
            PhysicalType::Bit => Values::Bits(Bits::new(cast_slice(&values[..present.len()]), 0)),
            PhysicalType::I64 => Values::I64(&cast_slice(values)[..rows]),
            PhysicalType::U64 => Values::U64(&cast_slice(values)[..rows]),
            PhysicalType::F64 => Values::F64(&cast_slice(values)[..rows]),
            PhysicalType::I128 => Values::I128(&values[..rows]),
            PhysicalType::Bytes => {
                Values::Bytes(Bytes::Spans(&cast_slice(values)[..rows], &self.text))
            }
        };
        Column {
            values,
            present: Some(Bits::new(cast_slice(present), 0)),
        }
    }

    /// The value of a cell, however it is held.
    #[inline]
    pub fn value(&self, column: usize, row: usize) -> Cell<'_> {
        match (self.column(column).cell(row), self.layout.kind(column)) {
            (Cell::Bytes(text), (data_type, true)) => {
                strict::decode(text, data_type, &traits(data_type)).unwrap_or(Cell::Missing)
            }
            (cell, _) => cell,
        }
    }

    /// A column of `UInt64`s that has no gaps.
    #[inline]
    pub fn numbers(&self, column: usize) -> &[u64] {
        let values =
            units(self.layout.columns[column].before, self.capacity) + self.capacity.div_ceil(128);
        &cast_slice(&self.cells[values..])[..self.rows]
    }

    #[inline]
    pub fn origins(&self) -> &[u64] {
        self.numbers(self.layout.origin())
    }

    pub fn origins_mut(&mut self) -> &mut [u64] {
        let rows = self.rows;
        &mut parts(
            &mut self.cells,
            self.layout.columns[self.layout.origin()],
            self.capacity,
        )
        .1[..rows]
    }

    /// The rows that can still be added.
    pub fn room(&self) -> usize {
        self.capacity - self.rows
    }

    pub fn is_full(&self) -> bool {
        self.rows == self.capacity || self.text_len >= self.most_text
    }

    /// Sets a cell of a row that is being added. One that is not set is missing.
    #[inline(always)]
    pub fn set(&mut self, column: usize, offset: usize, cell: Cell<'_>) -> Result<()> {
        let (held, row) = (self.layout.columns[column], self.rows + offset);
        let physical_type = match (cell, held.physical_type) {
            (Cell::Missing, _) => return Ok(()),
            (Cell::Bytes(bytes), _) => {
                append(&mut self.text, &mut self.text_len, bytes, bytes.len())?
            }
            (Cell::Float(float), _) => float.to_bits(),
            (Cell::Int(int), _) => int as u64,
        };
        let (present, values) = parts::<u64>(&mut self.cells, held, self.capacity);
        bits::set(present, row, true);
        match (cell, held.physical_type) {
            (Cell::Int(int), PhysicalType::I128) => cast_slice_mut(values)[row] = int,
            (_, PhysicalType::Bit) => bits::set(values, row, physical_type != 0),
            _ => values[row] = physical_type,
        }
        Ok(())
    }

    /// Sets one column of the rows that are being added, from some rows of another.
    pub fn copy(&mut self, column: usize, from: Column<'_>, rows: &[u32]) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let (held, first) = (self.layout.columns[column], self.rows);
        let (present, values) = parts::<u64>(&mut self.cells, held, self.capacity);
        match (from.values.lanes(), from.values) {
            (Some(lanes), _) => values[first..]
                .iter_mut()
                .zip(rows)
                .for_each(|(value, &row)| *value = lanes[row as usize] as u64),
            (_, Values::Bytes(bytes)) => {
                for (value, row) in values[first..]
                    .iter_mut()
                    .zip(rows.iter().map(|&row| row as usize))
                {
                    let (data, start, _) = bytes.locate(row);
                    let len = if from.is_present(row) {
                        bytes.get(row).len()
                    } else {
                        0
                    };
                    *value = append(
                        &mut self.text,
                        &mut self.text_len,
                        data.get(start..).unwrap_or_default(),
                        len,
                    )?;
                }
            }
            _ => {
                return rows.iter().enumerate().try_for_each(|(offset, &row)| {
                    self.set(column, offset, from.cell(row as usize))
                });
            }
        }
        mark(present, first, rows, |row| from.is_present(row));
        Ok(())
    }

    pub fn copy_spelling(
        &mut self,
        column: usize,
        from: &RawText<'_>,
        rows: &[u32],
        scratch: &mut Buffer<u8>,
    ) -> Result<()> {
        match (from.texts, from.fill) {
            (Texts::Strict(texts), None) => self.copy(column, texts, rows),
            (Texts::Fields(written), None) if written.bare => {
                let (present, values) =
                    parts::<u64>(&mut self.cells, self.layout.columns[column], self.capacity);
                for (value, &row) in values[self.rows..].iter_mut().zip(rows) {
                    let (start, end) = written.fields.span(row as usize);
                    *value = append(
                        &mut self.text,
                        &mut self.text_len,
                        &written.fields.data[start..],
                        end - start,
                    )?;
                }
                mark(present, self.rows, rows, |row| {
                    written.bare_value(row).is_some()
                });
                Ok(())
            }
            _ => rows.iter().enumerate().try_for_each(|(offset, &row)| {
                self.set(
                    column,
                    offset,
                    from.get(row as usize, scratch)?
                        .map_or(Cell::Missing, Cell::Bytes),
                )
            }),
        }
    }

    /// Sets a column of `UInt64`s in the rows that are being added.
    #[inline]
    pub fn set_numbers(&mut self, column: usize, numbers: impl ExactSizeIterator<Item = u64>) {
        let (present, values) =
            parts::<u64>(&mut self.cells, self.layout.columns[column], self.capacity);
        let rows = self.rows..self.rows + numbers.len();
        present[rows.start / 64..rows.end.div_ceil(64)].fill(!0);
        values[rows]
            .iter_mut()
            .zip(numbers)
            .for_each(|(value, number)| *value = number);
    }

    /// The same for one row.
    #[inline(always)]
    pub fn set_number(&mut self, column: usize, number: u64) {
        let (present, values) =
            parts::<u64>(&mut self.cells, self.layout.columns[column], self.capacity);
        (present[self.rows / 64], values[self.rows]) = (!0, number);
    }

    /// Ends the rows that were being added.
    #[inline(always)]
    pub fn advance(&mut self, rows: usize) {
        self.rows += rows;
    }

    pub fn clear(&mut self) {
        for held in &self.layout.columns {
            self.cells[units(held.before, self.capacity)..]
                [..units([extent(held.physical_type)[0], 0], self.capacity)]
                .fill(0);
        }
        (self.rows, self.text_len) = (0, 0);
    }

    /// An exact copy of its rows, if it has any. It is then empty again.
    pub fn seal(&mut self) -> Result<Option<Self>> {
        if self.rows == 0 {
            return Ok(None);
        }
        let (rows, budget) = (self.rows, self.cells.budget().clone());
        let mut cells = Buffer::with_capacity(&budget, units(self.layout.sizes, rows))?;
        for held in &self.layout.columns {
            let ([bitmaps, runs], mut own) = (
                extent(held.physical_type),
                &self.cells[units(held.before, self.capacity)..],
            );
            for _ in 0..bitmaps {
                cells.extend(&own[..rows.div_ceil(128)])?;
                own = &own[self.capacity.div_ceil(128)..];
            }
            cells.extend(&own[..units([0, runs], rows)])?;
        }
        let text_len = self.text_len;
        let text = if text_len > 4 * self.most_text {
            std::mem::replace(&mut self.text, Buffer::new(&budget))
        } else {
            let mut text = Buffer::with_capacity(&budget, text_len)?;
            text.extend(&self.text[..text_len])?;
            text
        };
        self.clear();
        Ok(Some(Self {
            layout: self.layout.clone(),
            rows,
            capacity: rows,
            cells,
            text,
            text_len,
            most_text: 0,
        }))
    }
}

/// A column's bitmap of present rows, and its values and whatever follows them.
#[inline(always)]
fn parts<T: Pod>(cells: &mut [i128], held: Held, capacity: usize) -> (&mut [u64], &mut [T]) {
    let (present, values) =
        cells[units(held.before, capacity)..].split_at_mut(capacity.div_ceil(128));
    (cast_slice_mut(present), cast_slice_mut(values))
}

/// Sets the bits from `first` on for those of `rows` that are present.
#[inline(always)]
fn mark(present: &mut [u64], first: usize, rows: &[u32], is_present: impl Fn(usize) -> bool) {
    let (head, rest) = rows.split_at((64 - first % 64).min(rows.len()));
    let word = |rows: &[u32]| {
        rows.iter().enumerate().fold(0, |word, (bit, &row)| {
            word | u64::from(is_present(row as usize)) << bit
        })
    };
    present[first / 64] |= word(head) << (first % 64);
    present[first / 64 + 1..]
        .iter_mut()
        .zip(rest.chunks(64))
        .for_each(|(present, rows)| *present = word(rows));
}

#[inline(always)]
fn reserve(text: &mut Buffer<u8>, len: usize) -> Result<()> {
    #[cold]
    fn grow(text: &mut Buffer<u8>, len: usize) -> Result<()> {
        if len > u32::MAX as usize / 2 {
            return Err(text.budget().exhausted(len));
        }
        text.resize(len + SLACK + (len / 4).min(16 << 10), 0)
    }
    if len + SLACK > text.len() {
        grow(text, len)
    } else {
        Ok(())
    }
}

/// Appends the first `len` bytes of `from`, and gives their span.
#[inline(always)]
fn append(text: &mut Buffer<u8>, text_len: &mut usize, from: &[u8], len: usize) -> Result<u64> {
    let start = *text_len;
    reserve(text, start + len)?;
    // As two arms, the compiler would join these into one call that is given the length.
    let head = from.first_chunk::<SLACK>();
    if let Some(head) = head {
        text[start..start + SLACK].copy_from_slice(head);
    }
    if head.is_none() || len > SLACK {
        text[start..start + len].copy_from_slice(&from[..len]);
    }
    *text_len += len;
    Ok(bytemuck::cast([start as u32, *text_len as u32]))
}
