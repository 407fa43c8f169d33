//! Some rows of every column, in two allocations: one for values of fixed size, and one for text.
//!
//! A block holds no pointers, so it is spilled by writing the two buffers as they are.
//!
//! An *open* block is filled by setting cells after its last row and then calling
//! [`Block::advance`]. [`Block::seal`] gives a copy of the exact size, which is what a store keeps,
//! and empties the open block for reuse. Setting a cell only ever sets bits, so the bitmaps must be
//! clear before rows are added.

use std::{ops::Range, sync::Arc};

use bytemuck::{cast_slice, cast_slice_mut};
use tamis_core::{
    Result, bits,
    bits::Bits,
    budget::{Budget, Buffer},
    column::{Bytes, Column, Values},
    simd::prefetch,
    types::{PhysicalType, type_info},
    value::Cell,
};
use tamis_parser::field::strict;

use super::{
    layout::{ColumnLayout, Extent, Layout, bitmap_units, word_units},
    raw_text::{RawText, Texts},
};
use crate::runtime::memory::MemoryPlan;

/// The bytes that follow the text of an open block, so that a short value can be copied with one
/// move of a fixed size.
const TEXT_PADDING: usize = 32;

/// Spans are 32 bits wide, so the text must stay well below 4 GiB.
const MAX_TEXT_BYTES: usize = u32::MAX as usize / 2;

/// The text buffer is lengthened by a quarter more than is needed, but by no more than this, since
/// the extra bytes are zeroed and charged.
const MAX_SPARE_TEXT_BYTES: usize = 16 << 10;

/// Text that is this many times its usual limit holds a huge value. Sealing moves such a buffer,
/// since a copy would need the memory twice.
const HUGE_TEXT_FACTOR: usize = 4;

const CACHE_LINE_BYTES: usize = 64;

/// Beyond this, the processor sees by itself that a text is being read in order.
const MAX_PREFETCHED_BYTES: usize = 4 * CACHE_LINE_BYTES;

/// Some rows of every column of a [`Layout`].
#[derive(Debug)]
pub struct Block {
    layout: Arc<Layout>,
    rows: usize,
    /// The rows that `cells` has room for. The offset of each column depends on it.
    capacity: usize,
    /// The bitmaps and values of all columns. A value of bytes is a start and an end in `text`.
    cells: Buffer<i128>,
    /// The bytes of all columns. Only the first `text_len` are in use.
    text: Buffer<u8>,
    text_len: usize,
    /// The block is full once it has this much text. It is zero in a sealed block.
    text_limit: usize,
}

impl Block {
    /// An empty block to fill.
    pub fn open(layout: &Arc<Layout>, memory: MemoryPlan, budget: &Budget) -> Result<Self> {
        let row_bytes = size_of::<u64>() * layout.total.words;
        let capacity = (memory.block_bytes() / row_bytes).clamp(1, memory.batch_rows);
        Ok(Self {
            rows: 0,
            text_limit: memory.block_bytes(),
            ..Self::zeroed(layout, capacity, 0, budget)?
        })
    }

    /// A sealed block of this size, into which a spilled block can be read.
    pub(super) fn zeroed(
        layout: &Arc<Layout>,
        rows: usize,
        text_len: usize,
        budget: &Budget,
    ) -> Result<Self> {
        let cells = Buffer::filled(budget, layout.total.units(rows), 0)?;
        let text = Buffer::filled(budget, text_len, 0)?;
        Ok(Self {
            layout: layout.clone(),
            rows,
            capacity: rows,
            cells,
            text,
            text_len,
            text_limit: 0,
        })
    }

    /// Its columns.
    pub fn layout(&self) -> &Arc<Layout> {
        &self.layout
    }

    /// The number of finished rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The bytes that it has charged to the budget.
    pub fn bytes(&self) -> usize {
        self.cells.charged_bytes() + self.text.charged_bytes()
    }

    /// Its cells and its text, as they are written to a spill file.
    pub(super) fn buffers(&self) -> [&[u8]; 2] {
        [cast_slice(&self.cells), &self.text[..self.text_len]]
    }

    /// Its cells and its text, to be read from a spill file.
    pub(super) fn buffers_mut(&mut self) -> [&mut [u8]; 2] {
        [cast_slice_mut(&mut self.cells), &mut self.text]
    }

    /// A column as it is stored. A column of raw text is bytes.
    #[inline]
    pub fn column(&self, column: usize) -> Column<'_> {
        let column = self.layout.columns[column];
        let rows = self.rows;
        let cells = &self.cells[column.start.units(self.capacity)..];
        let (present, values) = cells.split_at(bitmap_units(self.capacity));
        let values = match column.physical_type {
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

    /// The value of a cell. Raw text is parsed.
    #[inline]
    pub fn value(&self, column: usize, row: usize) -> Cell<'_> {
        let cell = self.column(column).cell(row);
        let (data_type, has_raw_text) = self.layout.kind(column);
        match cell {
            Cell::Bytes(text) if has_raw_text => {
                strict::decode(text, data_type, &type_info(data_type)).unwrap_or(Cell::Missing)
            }
            _ => cell,
        }
    }

    /// The values of a column of `UInt64`s in which none is missing.
    #[inline]
    pub fn numbers(&self, column: usize) -> &[u64] {
        let column_start = self.layout.columns[column].start.units(self.capacity);
        let values_start = column_start + bitmap_units(self.capacity);
        &cast_slice(&self.cells[values_start..])[..self.rows]
    }

    /// Each row's number in the source, from 0.
    #[inline]
    pub fn origins(&self) -> &[u64] {
        self.numbers(self.layout.origin())
    }

    /// The origins, to be renumbered once it is known how many rows come before the block.
    pub fn origins_mut(&mut self) -> &mut [u64] {
        let column = self.layout.columns[self.layout.origin()];
        let (_, values) = split_column(&mut self.cells, column, self.capacity);
        &mut values[..self.rows]
    }

    /// How many rows can still be added.
    pub fn room(&self) -> usize {
        self.capacity - self.rows
    }

    /// Whether it should be sealed, because it has reached its limit of rows or of text.
    pub fn is_full(&self) -> bool {
        self.rows == self.capacity || self.text_len >= self.text_limit
    }

    /// Sets a cell of the new row that lies `offset` rows after the finished ones. A cell that is
    /// not set is missing.
    #[inline(always)]
    pub fn set(&mut self, column: usize, offset: usize, cell: Cell<'_>) -> Result<()> {
        let column = self.layout.columns[column];
        let row = self.rows + offset;
        let word = match cell {
            Cell::Missing => return Ok(()),
            Cell::Bytes(bytes) => {
                append_text(&mut self.text, &mut self.text_len, bytes, bytes.len())?
            }
            Cell::Float(float) => float.to_bits(),
            Cell::Int(int) => int as u64,
        };
        let (present, values) = split_column(&mut self.cells, column, self.capacity);
        bits::set(present, row, true);
        match (cell, column.physical_type) {
            (Cell::Int(int), PhysicalType::I128) => cast_slice_mut(values)[row] = int,
            (_, PhysicalType::Bit) => bits::set(values, row, word != 0),
            _ => values[row] = word,
        }
        Ok(())
    }

    /// Sets a cell of the next row to the first `len` bytes of `from`. It is quickest if `from` runs
    /// on after them.
    #[inline(always)]
    pub fn set_bytes(&mut self, column: usize, from: &[u8], len: usize) -> Result<()> {
        let span = append_text(&mut self.text, &mut self.text_len, from, len)?;
        let (present, values) =
            split_column(&mut self.cells, self.layout.columns[column], self.capacity);
        bits::set(present, self.rows, true);
        values[self.rows] = span;
        Ok(())
    }

    /// Adds bytes to its text that belong to no cell yet, and returns where they start.
    #[inline]
    pub fn push_text(&mut self, bytes: &[u8]) -> Result<usize> {
        let start = self.text_len;
        append_text(&mut self.text, &mut self.text_len, bytes, bytes.len())?;
        Ok(start)
    }

    /// Sets one column of `count` new rows from its own text. `locate` is given the text and each
    /// row's offset in turn, and says where the value is, unless it is missing. A value of a fixed
    /// size is its bytes in little-endian order: 8 of them, or 16 for a wide integer.
    #[inline]
    pub fn set_from_text(
        &mut self,
        column: usize,
        count: usize,
        mut locate: impl FnMut(&[u8], usize) -> Option<Range<usize>>,
    ) {
        let column = self.layout.columns[column];
        let (present, values) = split_column(&mut self.cells, column, self.capacity);
        let text = &self.text[..];
        for (offset, row) in (self.rows..self.rows + count).enumerate() {
            let Some(range) = locate(text, offset) else {
                continue;
            };
            bits::set(present, row, true);
            if column.physical_type == PhysicalType::Bytes {
                values[row] = bytemuck::cast([range.start as u32, range.end as u32]);
                continue;
            }
            let bytes = &text[range];
            let number = match (bytes.first_chunk(), bytes.first_chunk()) {
                (Some(&wide), _) => i128::from_le_bytes(wide),
                (None, Some(&word)) => i64::from_le_bytes(word).into(),
                (None, None) => 0,
            };
            match column.physical_type {
                PhysicalType::I128 => cast_slice_mut(values)[row] = number,
                PhysicalType::Bit => bits::set(values, row, number != 0),
                _ => values[row] = number as u64,
            }
        }
    }

    /// Adds one row of a block that has the same layout.
    #[inline]
    pub fn push_row(&mut self, from: &Self, row: usize) -> Result<()> {
        for column in 0..self.layout.origin() {
            self.set(column, 0, from.column(column).cell(row))?;
        }
        self.set_number(self.layout.origin(), from.origins()[row]);
        self.advance(1);
        Ok(())
    }

    /// Asks the cache for the cells of a row.
    #[inline]
    pub fn prefetch_cells(&self, row: usize) {
        for column in &self.layout.columns {
            let cells: &[u64] = cast_slice(&self.cells[column.start.units(self.capacity)..]);
            let words = Extent::of(column.physical_type).words;
            prefetch(cells, row / 64);
            prefetch(cells, 2 * bitmap_units(self.capacity) + words * row);
        }
    }

    /// Asks the cache for the start of each text of a row. Its cells should be there already.
    #[inline]
    pub fn prefetch_text(&self, row: usize) {
        for (position, column) in self.layout.columns.iter().enumerate() {
            if column.physical_type == PhysicalType::Bytes {
                let [start, end]: [u32; 2] = bytemuck::cast(self.numbers(position)[row]);
                let len = (end.saturating_sub(start) as usize).min(MAX_PREFETCHED_BYTES);
                for offset in (0..len + CACHE_LINE_BYTES).step_by(CACHE_LINE_BYTES) {
                    prefetch(&self.text, start as usize + offset.min(len));
                }
            }
        }
    }

    /// The rows as a range, if each follows the one before it, as they do when a batch is kept whole.
    pub fn as_run(rows: &[u32]) -> Option<Range<usize>> {
        let run = *rows.first()? as usize..*rows.last()? as usize + 1;
        // Without an early exit, this becomes vector code.
        let steps = rows.iter().zip(&rows[1..]);
        let is_run = run.len() == rows.len()
            && steps.fold(true, |is_run, (row, next)| is_run & (row < next));
        is_run.then_some(run)
    }

    /// Sets one column of the new rows to the values in `rows` of `from`.
    pub fn copy(&mut self, column: usize, from: Column<'_>, rows: &[u32]) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let first = self.rows;
        let (present, values) =
            split_column(&mut self.cells, self.layout.columns[column], self.capacity);
        let run = Self::as_run(rows);
        let is_all_present = run.clone().is_some_and(|run| are_present(from, run));
        if let Some(words) = from.values.lanes() {
            if let Some(run) = run {
                values[first..][..run.len()].copy_from_slice(cast_slice(&words[run]));
            } else {
                for (value, &row) in values[first..].iter_mut().zip(rows) {
                    *value = words[row as usize] as u64;
                }
            }
        } else if let Values::Bytes(Bytes::Spans(spans, data)) = from.values
            && let Some(run) = run
            && is_all_present
        {
            // A local stays in a register.
            let mut text_len = self.text_len;
            for (value, &[start, end]) in values[first..].iter_mut().zip(&spans[run]) {
                let source = data.get(start as usize..).unwrap_or_default();
                let len = source.len().min(end.saturating_sub(start) as usize);
                *value = append_text(&mut self.text, &mut text_len, source, len)?;
            }
            self.text_len = text_len;
        } else if let Values::Bytes(bytes) = from.values {
            for (value, &row) in values[first..].iter_mut().zip(rows) {
                let row = row as usize;
                let (data, start, _) = bytes.locate(row);
                let len = if from.is_present(row) {
                    bytes.get(row).len()
                } else {
                    0
                };
                let source = data.get(start..).unwrap_or_default();
                *value = append_text(&mut self.text, &mut self.text_len, source, len)?;
            }
        } else {
            for (offset, &row) in rows.iter().enumerate() {
                self.set(column, offset, from.cell(row as usize))?;
            }
            return Ok(());
        }
        if is_all_present {
            for (word, mask) in masks_of(first..first + rows.len()) {
                present[word] |= mask;
            }
        } else {
            mark_present(present, first, rows, |row| from.is_present(row));
        }
        Ok(())
    }

    /// Sets a column of raw text in the new rows to the strict text in `rows` of `from`.
    pub fn copy_raw_text(
        &mut self,
        column: usize,
        from: &RawText<'_>,
        rows: &[u32],
        scratch: &mut Buffer<u8>,
    ) -> Result<()> {
        match (from.texts, from.fill) {
            (Texts::Strict(texts), None) => self.copy(column, texts, rows)?,
            // The fields are strict text already, so they are copied as they are.
            (Texts::Fields(written), None) if written.bare => {
                let (present, values) =
                    split_column(&mut self.cells, self.layout.columns[column], self.capacity);
                for (value, &row) in values[self.rows..].iter_mut().zip(rows) {
                    let (start, end) = written.fields.span(row as usize);
                    let source = &written.fields.data[start..];
                    *value = append_text(&mut self.text, &mut self.text_len, source, end - start)?;
                }
                mark_present(present, self.rows, rows, |row| {
                    written.bare_value(row).is_some()
                });
            }
            _ => {
                for (offset, &row) in rows.iter().enumerate() {
                    let text = from.get(row as usize, scratch)?;
                    self.set(column, offset, text.map_or(Cell::Missing, Cell::Bytes))?;
                }
            }
        }
        Ok(())
    }

    /// Sets a column of `UInt64`s in the new rows. It marks whole words of rows as present, so no
    /// value of the column may be missing.
    #[inline]
    pub fn set_numbers(&mut self, column: usize, numbers: impl ExactSizeIterator<Item = u64>) {
        let (present, values) =
            split_column(&mut self.cells, self.layout.columns[column], self.capacity);
        let rows = self.rows..self.rows + numbers.len();
        present[rows.start / 64..rows.end.div_ceil(64)].fill(!0);
        for (value, number) in values[rows].iter_mut().zip(numbers) {
            *value = number;
        }
    }

    /// Does what [`set_numbers`](Self::set_numbers) does, for one new row.
    #[inline(always)]
    pub fn set_number(&mut self, column: usize, number: u64) {
        let (present, values) =
            split_column(&mut self.cells, self.layout.columns[column], self.capacity);
        present[self.rows / 64] = !0;
        values[self.rows] = number;
    }

    /// Finishes this many new rows.
    #[inline(always)]
    pub fn advance(&mut self, rows: usize) {
        self.rows += rows;
    }

    /// Removes all rows, and keeps the memory.
    pub fn clear(&mut self) {
        for column in &self.layout.columns {
            let start = column.start.units(self.capacity);
            let len = Extent::of(column.physical_type).bitmaps * bitmap_units(self.capacity);
            self.cells[start..][..len].fill(0);
        }
        self.rows = 0;
        self.text_len = 0;
    }

    /// Moves its rows, if it has any, to a new block of the exact size.
    pub fn seal(&mut self) -> Result<Option<Self>> {
        if self.rows == 0 {
            return Ok(None);
        }
        let cells = self.compact_cells()?;
        let text = self.take_text()?;
        let sealed = Self {
            layout: self.layout.clone(),
            rows: self.rows,
            capacity: self.rows,
            cells,
            text,
            text_len: self.text_len,
            text_limit: 0,
        };
        self.clear();
        Ok(Some(sealed))
    }

    /// A copy of the cells, laid out for a capacity of just the finished rows.
    fn compact_cells(&self) -> Result<Buffer<i128>> {
        let rows = self.rows;
        let mut cells = Buffer::with_capacity(self.cells.budget(), self.layout.total.units(rows))?;
        for column in &self.layout.columns {
            let extent = Extent::of(column.physical_type);
            let mut rest = &self.cells[column.start.units(self.capacity)..];
            for _ in 0..extent.bitmaps {
                cells.extend(&rest[..bitmap_units(rows)])?;
                rest = &rest[bitmap_units(self.capacity)..];
            }
            cells.extend(&rest[..extent.words * word_units(rows)])?;
        }
        Ok(cells)
    }

    /// A copy of the text, or the buffer itself if it is huge.
    fn take_text(&mut self) -> Result<Buffer<u8>> {
        let budget = self.cells.budget();
        if self.text_len > HUGE_TEXT_FACTOR * self.text_limit {
            return Ok(std::mem::replace(&mut self.text, Buffer::new(budget)));
        }
        let mut text = Buffer::with_capacity(budget, self.text_len)?;
        text.extend(&self.text[..self.text_len])?;
        Ok(text)
    }
}

/// A column's bitmap of present rows, and its values. The second slice runs on to the end of
/// `cells`.
#[inline(always)]
fn split_column(
    cells: &mut [i128],
    column: ColumnLayout,
    capacity: usize,
) -> (&mut [u64], &mut [u64]) {
    let cells = &mut cells[column.start.units(capacity)..];
    let (present, values) = cells.split_at_mut(bitmap_units(capacity));
    (cast_slice_mut(present), cast_slice_mut(values))
}

/// Each word of a bitmap that has some of `rows`, and their bits in it.
fn masks_of(rows: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    (rows.start / 64..bits::words_for(rows.end)).map(move |word| {
        let before = bits::low_bits(rows.start.saturating_sub(64 * word));
        (word, bits::low_bits(rows.end - 64 * word) & !before)
    })
}

fn are_present(column: Column<'_>, rows: Range<usize>) -> bool {
    masks_of(rows).all(|(word, mask)| column.present_word(word) & mask == mask)
}

/// Sets bit `first + i` of `present` for each `rows[i]` that is present, a word at a time.
///
/// If `first` is 60, four rows complete the first word, and the others fill whole words.
#[inline(always)]
fn mark_present(
    present: &mut [u64],
    first: usize,
    rows: &[u32],
    is_present: impl Fn(usize) -> bool,
) {
    let word_of = |rows: &[u32]| {
        rows.iter().enumerate().fold(0, |word, (bit, &row)| {
            word | u64::from(is_present(row as usize)) << bit
        })
    };
    let (head, rest) = rows.split_at((64 - first % 64).min(rows.len()));
    present[first / 64] |= word_of(head) << (first % 64);
    for (word, rows) in present[first / 64 + 1..].iter_mut().zip(rest.chunks(64)) {
        *word = word_of(rows);
    }
}

/// Appends the first `len` bytes of `from`, and returns their start and end, packed in a word.
///
/// It is quickest if `from` runs on after the value, so that a fixed number of bytes can be copied.
#[inline(always)]
fn append_text(
    text: &mut Buffer<u8>,
    text_len: &mut usize,
    from: &[u8],
    len: usize,
) -> Result<u64> {
    let start = *text_len;
    if start + len + TEXT_PADDING > text.len() {
        grow_text(text, start + len)?;
    }
    // As `if` and `else`, the compiler would join the two copies into one call that is given the
    // length.
    let head = from.first_chunk::<TEXT_PADDING>();
    if let Some(head) = head {
        text[start..start + TEXT_PADDING].copy_from_slice(head);
    }
    if head.is_none() || len > TEXT_PADDING {
        text[start..start + len].copy_from_slice(&from[..len]);
    }
    *text_len += len;
    Ok(bytemuck::cast([start as u32, *text_len as u32]))
}

/// Lengthens `text` to hold `len` bytes, their padding, and some to spare.
#[cold]
fn grow_text(text: &mut Buffer<u8>, len: usize) -> Result<()> {
    if len > MAX_TEXT_BYTES {
        return Err(text.budget().exhausted(len));
    }
    let spare = (len / 4).min(MAX_SPARE_TEXT_BYTES);
    text.resize(len + TEXT_PADDING + spare, 0)
}
