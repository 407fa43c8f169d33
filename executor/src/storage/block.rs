//! Some rows of every column, as one [`Vector`] for each.
//!
//! An *open* block is filled by setting cells after its last row and then calling
//! [`Block::advance`]. [`Block::seal`] moves its rows to a block that is never added to, which is
//! what a store keeps. **The cells of one column must be set in the order of their rows.**

use std::{
    io::{Read, Write},
    ops::Range,
    sync::{Arc, OnceLock},
};

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    column::Column,
    dictionary::CodedColumn,
    types::type_info,
    value::Cell,
    vector::{Entries, Selection, Vector},
};
use tamis_parser::field::strict;

use super::{
    layout::Layout,
    raw_text::{RawText, Texts},
};
use crate::runtime::memory::MemoryPlan;

/// Some rows of every column of a [`Layout`].
#[derive(Debug)]
pub struct Block {
    layout: Arc<Layout>,
    vectors: Buffer<Vector>,
    rows: usize,
    /// The block is full once it has this many rows, or this much text.
    max_rows: usize,
    max_text_bytes: usize,
    text_bytes: usize,
    longest_row: OnceLock<usize>,
}

impl Block {
    /// An empty block to fill, of up to one batch.
    pub fn open(layout: &Arc<Layout>, memory: MemoryPlan, budget: &Budget) -> Result<Self> {
        Self::with_limits(layout, memory.block_bytes(), memory.batch_rows, budget)
    }

    /// An empty block that is never full.
    pub fn unlimited(layout: &Arc<Layout>, budget: &Budget) -> Result<Self> {
        Self::with_limits(layout, usize::MAX, usize::MAX, budget)
    }

    /// An empty block that is full at `max_rows`, or once its text or its other values take `bytes`.
    pub fn with_limits(
        layout: &Arc<Layout>,
        bytes: usize,
        max_rows: usize,
        budget: &Budget,
    ) -> Result<Self> {
        let vectors = layout.physical_types().map(|own| Vector::new(own, budget));
        Ok(Self {
            layout: layout.clone(),
            vectors: Buffer::collect(budget, vectors)?,
            rows: 0,
            max_rows: layout.rows_in(bytes, max_rows),
            max_text_bytes: bytes,
            text_bytes: 0,
            longest_row: OnceLock::new(),
        })
    }

    /// A sealed block. It must be given a vector for each column and for the origins, all of one
    /// length.
    pub fn of_vectors(layout: &Arc<Layout>, vectors: Buffer<Vector>) -> Self {
        let rows = vectors[layout.origin()].rows();
        Self {
            layout: layout.clone(),
            vectors,
            rows,
            max_rows: rows,
            max_text_bytes: 0,
            text_bytes: 0,
            longest_row: OnceLock::new(),
        }
    }

    /// Writes it for a spill file.
    pub(super) fn write_to(&self, out: &mut impl Write) -> Result<()> {
        let mut vectors = self.vectors.iter();
        vectors.try_for_each(|vector| vector.write_to(out))
    }

    /// Reads a block of `rows` that was written so. `dictionaries` has those of the columns of codes.
    pub(super) fn read_from(
        input: &mut impl Read,
        layout: &Arc<Layout>,
        dictionaries: &[Option<Arc<Entries>>],
        rows: usize,
        budget: &Budget,
    ) -> Result<Self> {
        let vectors = layout.physical_types().enumerate().map(|(column, own)| {
            let dictionary = dictionaries.get(column).and_then(Option::as_ref);
            Vector::read_from(input, own, dictionary, rows, budget)
        });
        Ok(Self::of_vectors(layout, Buffer::collect(budget, vectors)?))
    }

    /// Its columns.
    pub fn layout(&self) -> &Arc<Layout> {
        &self.layout
    }

    /// The number of finished rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The list 0, 1, 2, …, which selects every row. `list` keeps it for the next call.
    pub fn all_rows<'l>(&self, list: &'l mut Buffer<u32>) -> Result<&'l [u32]> {
        let missing = list.len() as u32..self.rows as u32;
        list.room(missing.len())?.extend(missing);
        Ok(&list[..self.rows])
    }

    /// The bytes that it has charged to the budget.
    pub fn bytes(&self) -> usize {
        let vectors = self.vectors.iter().map(Vector::charged_bytes);
        self.vectors.charged_bytes() + vectors.sum::<usize>()
    }

    /// The same without its spare room.
    pub fn used_bytes(&self) -> usize {
        self.vectors.iter().map(Vector::used_bytes).sum()
    }

    /// The budget to which it is charged.
    pub fn budget(&self) -> &Budget {
        self.vectors.budget()
    }

    /// The length of all the texts of a row.
    pub fn text_bytes_of(&self, row: usize) -> usize {
        let vectors = self.vectors.iter();
        vectors.map(|vector| vector.text(row).len()).sum()
    }

    /// No row of a sealed block has more text than this.
    pub fn longest_row(&self) -> usize {
        let add_up = || self.vectors.iter().map(Vector::longest_text).sum();
        *self.longest_row.get_or_init(add_up)
    }

    /// A column as it is stored. A column of raw text is bytes. Whoever asks for a block of codes
    /// must use [`vector`](Self::vector) instead.
    #[inline]
    pub fn column(&self, column: usize) -> Column<'_> {
        self.vectors[column].column()
    }

    /// The vector of a column.
    pub fn vector(&self, column: usize) -> &Vector {
        &self.vectors[column]
    }

    /// The vectors of all columns, and then that of the origins.
    pub fn into_vectors(self) -> Vec<Vector> {
        self.vectors.into_vec()
    }

    /// The value of a cell. Raw text is parsed.
    #[inline]
    pub fn value(&self, column: usize, row: usize) -> Cell<'_> {
        self.values(column)(row)
    }

    /// The same for any row of one column.
    #[inline(always)]
    pub fn values<'a>(&'a self, column: usize) -> impl Fn(usize) -> Cell<'a> + Clone {
        let (data_type, has_raw_text) = self.layout.kind(column);
        let raw_type = has_raw_text.then(|| type_info(data_type));
        let stored = self.column(column);
        move |row| match (stored.cell(row), &raw_type) {
            (Cell::Bytes(text), Some(info)) => {
                strict::decode(text, data_type, info).unwrap_or(Cell::Missing)
            }
            (cell, _) => cell,
        }
    }

    /// The values of a column of `UInt64`s in which none is missing.
    #[inline]
    pub fn numbers(&self, column: usize) -> &[u64] {
        self.vectors[column].words()
    }

    /// Each row's number in the source, from 0.
    #[inline]
    pub fn origins(&self) -> &[u64] {
        self.numbers(self.layout.origin())
    }

    /// The origins, to be renumbered once it is known how many rows come before the block.
    pub fn origins_mut(&mut self) -> &mut [u64] {
        self.vectors[self.layout.origin()].words_mut()
    }

    /// How many rows can still be added.
    pub fn room(&self) -> usize {
        self.max_rows - self.rows
    }

    /// Whether it should be sealed, because it has reached its limit of rows or of text.
    pub fn is_full(&self) -> bool {
        self.rows == self.max_rows || self.text_bytes >= self.max_text_bytes
    }

    /// Sets a cell of the new row that lies `offset` rows after the finished ones. A cell that is
    /// not set is missing.
    #[inline(always)]
    pub fn set(&mut self, column: usize, offset: usize, cell: Cell<'_>) -> Result<()> {
        if let Cell::Bytes(bytes) = cell {
            self.text_bytes += bytes.len();
        }
        let vector = &mut self.vectors[column];
        debug_assert!(vector.rows() <= self.rows + offset, "a cell is set twice");
        vector.pad_to(self.rows + offset)?;
        vector.push(cell)
    }

    /// Sets a column in the new rows.
    #[inline(always)]
    pub fn set_cells<'c>(
        &mut self,
        column: usize,
        cells: impl ExactSizeIterator<Item = Cell<'c>> + Clone,
    ) -> Result<()> {
        let vector = &mut self.vectors[column];
        let before = vector.all_text().len();
        vector.extend_cells(cells)?;
        self.text_bytes += vector.all_text().len() - before;
        Ok(())
    }

    /// Sets the next cell of a column to the first `len` bytes of `from`. It is quickest if `from`
    /// runs on after them.
    #[inline(always)]
    fn push_bytes(&mut self, column: usize, from: &[u8], len: usize) -> Result<()> {
        self.text_bytes += len;
        self.vectors[column].push_bytes(from, len)
    }

    /// Sets one column of the new rows to the values in `rows` of `from`.
    pub fn copy(&mut self, column: usize, from: Column<'_>, rows: &[u32]) -> Result<()> {
        self.append(column, from, &Selection::of_list(rows))
    }

    /// The same for a selection, which can serve every column.
    pub fn append(&mut self, column: usize, from: Column<'_>, rows: &Selection<'_>) -> Result<()> {
        let vector = &mut self.vectors[column];
        let before = vector.all_text().len();
        vector.append(from, rows)?;
        self.text_bytes += vector.all_text().len() - before;
        Ok(())
    }

    /// The same for the numbers that codes stand for.
    pub fn append_decoded(
        &mut self,
        column: usize,
        from: CodedColumn<'_>,
        rows: &Selection<'_>,
    ) -> Result<()> {
        self.vectors[column].append_decoded(from, rows)
    }

    /// The same for codes, with a copy of their dictionary.
    pub fn append_codes(
        &mut self,
        column: usize,
        from: CodedColumn<'_>,
        entries: &Arc<Entries>,
        rows: &Selection<'_>,
    ) -> Result<()> {
        self.vectors[column].append_codes(from, entries, rows)
    }

    /// Sets a column of raw text in the new rows to the strict text in some rows of `from`.
    pub fn append_raw_text(
        &mut self,
        column: usize,
        from: &RawText<'_>,
        selection: &Selection<'_>,
        scratch: &mut Buffer<u8>,
    ) -> Result<()> {
        match (from.texts, from.fill) {
            (Texts::Strict(texts), None) => self.append(column, texts, selection)?,
            // The fields are strict text already, so they are copied as they are.
            (Texts::Fields(written), None) if written.bare => {
                for (offset, &row) in selection.rows.iter().enumerate() {
                    if let Some(text) = written.bare_value(row as usize) {
                        let (start, _) = written.fields.span(row as usize);
                        self.push_bytes(column, &written.fields.data[start..], text.len())?;
                    } else {
                        self.set(column, offset, Cell::Missing)?;
                    }
                }
            }
            _ => {
                for (offset, &row) in selection.rows.iter().enumerate() {
                    let text = from.get(row as usize, scratch)?;
                    self.set(column, offset, text.map_or(Cell::Missing, Cell::Bytes))?;
                }
            }
        }
        Ok(())
    }

    /// Sets a column of `UInt64`s in the new rows.
    #[inline(always)]
    pub fn set_numbers(
        &mut self,
        column: usize,
        numbers: impl ExactSizeIterator<Item = u64>,
    ) -> Result<()> {
        self.vectors[column].extend_words(numbers)
    }

    /// Does what [`set_numbers`](Self::set_numbers) does, for one new row.
    #[inline(always)]
    pub fn set_number(&mut self, column: usize, number: u64) -> Result<()> {
        self.set_numbers(column, std::iter::once(number))
    }

    /// Finishes this many new rows.
    #[inline(always)]
    pub fn advance(&mut self, rows: usize) -> Result<()> {
        self.rows += rows;
        let mut vectors = self.vectors.iter_mut();
        vectors.try_for_each(|vector| vector.pad_to(self.rows))
    }

    /// Removes all rows, and keeps the memory.
    pub fn clear(&mut self) {
        self.vectors.iter_mut().for_each(Vector::clear);
        self.rows = 0;
        self.text_bytes = 0;
    }

    /// Moves its rows, if it has any, to a new block.
    pub fn seal(&mut self) -> Result<Option<Self>> {
        if self.rows == 0 {
            return Ok(None);
        }
        let budget = self.vectors.budget().clone();
        let open = self.vectors.iter_mut();
        let vectors = open.map(|vector| vector.take(self.max_text_bytes));
        let sealed = Self::of_vectors(&self.layout, Buffer::collect(&budget, vectors)?);
        self.clear();
        Ok(Some(sealed))
    }
}

/// Cuts some rows into pieces that each have about `max_bytes` of text at most. No row has more than
/// `longest_row`, which mostly shows that the text need not be added up.
pub fn cut_into_pieces(
    rows: Range<usize>,
    longest_row: usize,
    max_bytes: usize,
    text_bytes: impl Fn(usize) -> usize,
    budget: &Budget,
) -> Result<Buffer<Range<usize>>> {
    let mut pieces = Buffer::new(budget);
    let mut start = rows.start;
    if longest_row.saturating_mul(rows.len()) > 2 * max_bytes {
        let mut bytes = 0;
        for row in rows.clone() {
            bytes += text_bytes(row);
            if bytes >= max_bytes {
                pieces.push(start..row + 1)?;
                start = row + 1;
                bytes = 0;
            }
        }
    }
    if start < rows.end {
        pieces.push(start..rows.end)?;
    }
    Ok(pieces)
}
