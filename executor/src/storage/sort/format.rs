//! The key of a sort, and how its values compare.
//!
//! For a merge, the key of a row is turned into a *prefix*, which is a number, and a *tail* of bytes.
//! Rows sort by their prefixes, and then by their tails.
//!
//! The prefix holds as much of the first value as fits. The tail holds each value in turn:
//!
//! | Value | Bytes |
//! |---|---|
//! | missing | `1` |
//! | the first value, if the prefix holds all of it | `0` |
//! | a number | `0`, then its bytes from the highest, with the sign flipped |
//! | text | `0`, then its bytes with `255` after each zero, then `0 0` |
//!
//! A descending key inverts the bytes of its value but not the first byte, so missing values stay
//! last. **No tail is the start of another**, so tails may be compared as if zeros followed them.
//!
//! **A row with an empty tail, and the prefix of the row before it, has that row's key.** It needs no tail,
//! since a merge takes it straight after that row.

use std::{cmp::Ordering, sync::Arc};

use tamis_core::{
    ErrorKind, Result,
    bits::{self, WORD_ROWS},
    budget::{Budget, Buffer},
    column::{Column, Values},
    error::Cause,
    schema::Field,
    types::{Family, FloatOrder, PhysicalType, float_key, type_info},
    value::Cell,
    vector::Vector,
};
use tamis_vm::bounds::ColumnStatistics;

use crate::storage::{block::Block, layout::Layout};

const PRESENT_TAG: u8 = 0;
const MISSING_TAG: u8 = 1;
const SIGN_BIT: u64 = 1 << 63;

/// The prefix of a missing value. The largest value has it too, and the tail tells them apart.
pub(super) const LAST_PREFIX: u64 = u64::MAX;

/// A key's type has no order.
#[derive(Debug, thiserror::Error)]
#[error("cannot sort by a column whose values have no order: `{0}`")]
struct Unordered(String);

impl Cause for Unordered {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Usage
    }
}

/// How a merge orders rows with equal prefixes.
#[derive(Clone, Copy, PartialEq)]
pub enum Ties {
    /// They stay in their order.
    ByPosition,
    /// From this prefix on, by their tails, and then by position.
    ByTailFrom(u64),
}

impl Ties {
    /// Whether the tails of rows with this prefix count.
    #[inline]
    pub fn needs_tail(self, prefix: u64) -> bool {
        matches!(self, Self::ByTailFrom(least) if prefix >= least)
    }

    /// The layout of a block of keys. Its origins are the prefixes, and its only other column, if it has
    /// one, holds the tails.
    pub fn key_layout(self) -> Arc<Layout> {
        match self {
            Self::ByPosition => Layout::new([]),
            Self::ByTailFrom(_) => Layout::new([Layout::BYTES]),
        }
    }
}

/// Says how the keys of one sort are compared.
pub struct KeyFormat {
    pub(super) parts: Vec<KeyPart>,
    order: FloatOrder,
    may_be_missing: bool,
}

/// One value of a key.
pub(super) struct KeyPart {
    /// Its column in the batches.
    column: usize,
    pub physical_type: PhysicalType,
    is_descending: bool,
    order: FloatOrder,
}

impl KeyPart {
    fn fits_a_word(&self) -> bool {
        !matches!(self.physical_type, PhysicalType::I128 | PhysicalType::Bytes)
    }

    /// A word that never falls as the value rises.
    #[inline(always)]
    fn word(&self, cell: Cell<'_>) -> u64 {
        match cell {
            Cell::Missing => LAST_PREFIX,
            Cell::Int(int) if self.physical_type == PhysicalType::U64 => int as u64,
            Cell::Int(int) => int.clamp(i64::MIN.into(), i64::MAX.into()) as u64 ^ SIGN_BIT,
            Cell::Float(float) if float == 0.0 && self.order == FloatOrder::Numeric => SIGN_BIT,
            Cell::Float(float) => float_key(float) as u64 ^ SIGN_BIT,
            Cell::Bytes(bytes) => leading_word(bytes),
        }
    }

    /// Inverts a word if the order is descending.
    #[inline(always)]
    pub fn directed(&self, word: u64) -> u64 {
        if self.is_descending { !word } else { word }
    }

    /// A word that never falls from one row of the order to the next.
    #[inline(always)]
    pub fn prefix(&self, cell: Cell<'_>) -> u64 {
        match cell {
            Cell::Missing => LAST_PREFIX,
            _ => self.directed(self.word(cell)),
        }
    }

    /// Which of two values comes first.
    #[inline]
    pub fn compare(&self, left: Cell<'_>, right: Cell<'_>) -> Ordering {
        let ascending = match (left, right) {
            (Cell::Missing, Cell::Missing) => return Ordering::Equal,
            (Cell::Missing, _) => return Ordering::Greater,
            (_, Cell::Missing) => return Ordering::Less,
            (Cell::Float(_), _) => self.word(left).cmp(&self.word(right)),
            _ => left.order(&right),
        };
        if self.is_descending {
            ascending.reverse()
        } else {
            ascending
        }
    }
}

impl KeyFormat {
    /// The format of a key with no values, under which all rows are equal.
    pub fn new(order: FloatOrder) -> Self {
        Self {
            parts: Vec::new(),
            order,
            may_be_missing: true,
        }
    }

    /// The format of a key that is one `UInt64`, which is never missing and is its own prefix.
    pub(super) fn of_numbers() -> Self {
        let order = FloatOrder::default();
        let part = KeyPart {
            column: 0,
            physical_type: PhysicalType::U64,
            is_descending: false,
            order,
        };
        Self {
            parts: vec![part],
            order,
            may_be_missing: false,
        }
    }

    /// Adds a value to the key.
    pub fn push(&mut self, column: usize, field: &Field, is_descending: bool) -> Result<()> {
        let info = type_info(field.data_type());
        let is_ordered_bytes =
            matches!(info.family, Family::String | Family::Binary | Family::Uuid);
        if info.physical_type == PhysicalType::Bytes && !is_ordered_bytes {
            return Err(Unordered(field.to_string()).into());
        }
        self.parts.push(KeyPart {
            column,
            physical_type: info.physical_type,
            is_descending,
            order: self.order,
        });
        Ok(())
    }

    /// The columns of the batches that make the key.
    pub fn columns(&self) -> Vec<usize> {
        self.parts.iter().map(|part| part.column).collect()
    }

    /// The column from which the prefix comes.
    pub fn first_column(&self) -> Option<usize> {
        self.parts.first().map(|part| part.column)
    }

    /// Which rows with equal prefixes may still differ in their tails.
    pub fn ties(&self) -> Ties {
        match &self.parts[..] {
            [] => Ties::ByPosition,
            [only] if only.fits_a_word() && !self.may_be_missing => Ties::ByPosition,
            [only] if only.fits_a_word() => Ties::ByTailFrom(LAST_PREFIX),
            _ => Ties::ByTailFrom(0),
        }
    }

    /// The largest prefix that a row may have, and still come before an earlier row whose prefix is
    /// `bound`. `None` means that no row can.
    pub fn largest_prefix_before(&self, bound: u64) -> Option<u64> {
        match &self.parts[..] {
            [] => None,
            [only] if only.fits_a_word() && bound != LAST_PREFIX => bound.checked_sub(1),
            _ => Some(bound),
        }
    }

    /// The prefix of a key with this first value, if keys have one.
    #[inline(always)]
    pub fn prefix(&self, first: Option<Cell<'_>>) -> u64 {
        match (self.parts.first(), first) {
            (Some(part), Some(cell)) => part.prefix(cell),
            _ => LAST_PREFIX,
        }
    }

    /// Sets `out` to the prefix of each of some rows whose first values are in `column`.
    pub fn prefixes(&self, column: Column<'_>, rows: usize, out: &mut Buffer<u64>) -> Result<()> {
        out.clear();
        let prefixes = out.room(rows)?;
        // Naming a common layout gives it a loop of its own.
        match column.values {
            Values::I64(ints) => {
                let cells = ints[..rows].iter().map(|&int| Cell::Int(int.into()));
                prefixes.extend(cells.map(|cell| self.prefix(Some(cell))));
            }
            Values::F64(floats) => {
                let cells = floats[..rows].iter().map(|&float| Cell::Float(float));
                prefixes.extend(cells.map(|cell| self.prefix(Some(cell))));
            }
            values => prefixes.extend((0..rows).map(|row| self.prefix(Some(values.cell(row))))),
        }
        for (index, prefixes) in prefixes.chunks_mut(WORD_ROWS).enumerate() {
            for bit in bits::ones(!column.present_word(index) & bits::low_bits(prefixes.len())) {
                prefixes[bit] = LAST_PREFIX;
            }
        }
        Ok(())
    }

    /// The [block of keys](Ties::key_layout) of some rows that have these values. A tail that cannot
    /// count, or that would only repeat the one before, is left empty.
    pub(super) fn encode(&self, values: &[Vector], rows: usize, budget: &Budget) -> Result<Block> {
        let values = Vec::from_iter(values.iter().map(Vector::column));
        let mut prefixes = Buffer::new(budget);
        match values.first() {
            Some(&first) => self.prefixes(first, rows, &mut prefixes)?,
            None => prefixes.resize(rows, LAST_PREFIX)?,
        }
        let ties = self.ties();
        let mut keys = Block::unlimited(&ties.key_layout(), budget)?;
        keys.set_numbers(keys.layout().origin(), prefixes.iter().copied())?;
        if ties != Ties::ByPosition {
            let repeats = |row: usize| {
                let mut parts = self.parts.iter().zip(&values);
                parts.all(|(part, own)| part.compare(own.cell(row - 1), own.cell(row)).is_eq())
            };
            let mut tail = Buffer::new(budget);
            for (row, &prefix) in prefixes.iter().enumerate() {
                tail.clear();
                let is_repeat = || row > 0 && prefixes[row - 1] == prefix && repeats(row);
                if ties.needs_tail(prefix) && !is_repeat() {
                    self.put_tail(values.iter().map(|column| column.cell(row)), &mut tail)?;
                }
                keys.set(0, row, Cell::Bytes(&tail))?;
            }
        }
        keys.advance(rows)?;
        Ok(keys)
    }

    /// No row with these statistics of its first value has a smaller prefix.
    pub fn least_prefix(&self, statistics: &ColumnStatistics<'_>) -> u64 {
        let mut least = LAST_PREFIX;
        if statistics.may_be_ordinary {
            for bound in [statistics.min, statistics.max] {
                if bound == Cell::Missing {
                    return 0;
                }
                least = least.min(self.prefix(Some(bound)));
            }
        }
        if statistics.may_be_nan {
            for nan in [f64::NAN, -f64::NAN] {
                least = least.min(self.prefix(Some(Cell::Float(nan))));
            }
        }
        least
    }

    /// Appends the tail of the key that has these values.
    #[inline]
    fn put_tail<'a>(
        &self,
        cells: impl Iterator<Item = Cell<'a>>,
        out: &mut Buffer<u8>,
    ) -> Result<()> {
        for (index, (part, cell)) in self.parts.iter().zip(cells).enumerate() {
            if matches!(cell, Cell::Missing) {
                out.push(MISSING_TAG)?;
                continue;
            }
            out.push(PRESENT_TAG)?;
            let start = out.len();
            match cell {
                Cell::Bytes(bytes) => put_escaped(bytes, out)?,
                Cell::Int(int) if !part.fits_a_word() => {
                    out.extend(&(int ^ i128::MIN).to_be_bytes())?;
                }
                _ if index == 0 => {}
                _ => out.extend(&part.word(cell).to_be_bytes())?,
            }
            if part.is_descending {
                for byte in &mut out[start..] {
                    *byte = !*byte;
                }
            }
        }
        Ok(())
    }
}

fn put_escaped(bytes: &[u8], out: &mut Buffer<u8>) -> Result<()> {
    let mut start = 0;
    for zero in memchr::memchr_iter(0, bytes) {
        out.extend(&bytes[start..=zero])?;
        out.push(u8::MAX)?;
        start = zero + 1;
    }
    out.extend(&bytes[start..])?;
    out.extend(&[0, 0])
}

/// The first eight bytes, padded with zeros, as a number that sorts as they do.
#[inline]
pub(super) fn leading_word(bytes: &[u8]) -> u64 {
    if let Some(&word) = bytes.first_chunk() {
        return u64::from_be_bytes(word);
    }
    let shifts = (0..u64::BITS).step_by(8).rev();
    let shifted = bytes.iter().zip(shifts);
    shifted.fold(0, |word, (&byte, shift)| word | u64::from(byte) << shift)
}
