//! A borrowed column whose rows are codes into a list of entries, as Parquet and Arrow have them.
//!
//! Whatever depends only on a row's value is computed once for each entry, kept in a [`PerEntry`],
//! and then looked up by code. **An entry may be unused, or equal to another**, so it must never
//! cause an error or make a group by itself.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::{
    Result,
    bits::{Bits, WORD_ROWS, low_bits, ones},
    cell::Cell,
    column::{Column, Values},
    vector::Selection,
};

/// Tells one list of entries from every other in the process. Batches that have the same ID have the
/// same entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DictionaryId(u64);

impl DictionaryId {
    /// An ID that no dictionary has yet.
    pub fn unused() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

/// The entries of a dictionary. There is at least one, and none is missing.
#[derive(Clone, Copy, Debug)]
pub struct Dictionary<'a> {
    /// What tells it from others.
    pub id: DictionaryId,
    /// A value for each entry. They are never Bools.
    pub values: Values<'a>,
    /// The number of entries.
    pub len: usize,
}

impl<'a> Dictionary<'a> {
    /// About what a copy of it takes.
    pub fn bytes(self) -> usize {
        match self.values {
            Values::Bytes(bytes) => size_of::<u32>() * self.len + bytes.buffer_bytes(),
            _ => size_of::<u64>() * self.len,
        }
    }

    /// The entries as a column of `len` rows.
    pub fn column(self) -> Column<'a> {
        Column {
            values: self.values,
            present: None,
        }
    }
}

/// One column of a batch, as codes. A constant column is a dictionary of one entry.
#[derive(Clone, Copy, Debug)]
pub struct CodedColumn<'a> {
    /// The entry of each row. It is in range even where the row is missing or was not loaded.
    pub codes: &'a [u32],
    /// Which rows hold a value; all of them if `None`.
    pub present: Option<Bits<'a>>,
    /// The entries.
    pub dictionary: Dictionary<'a>,
}

impl CodedColumn<'_> {
    /// Which of the 64 rows from `64 × index` hold a value. Bits after the last row are arbitrary.
    #[inline(always)]
    pub fn present_word(self, index: usize) -> u64 {
        self.present.map_or(!0, |bits| bits.word(index))
    }
}

/// One column of a batch, in the form in which its source has it.
#[derive(Clone, Copy, Debug)]
pub enum AnyColumn<'a> {
    /// A value for each row.
    Flat(Column<'a>),
    /// A code for each row.
    Coded(CodedColumn<'a>),
}

impl<'a> AnyColumn<'a> {
    /// The codes, if it has them.
    #[inline(always)]
    pub fn coded(self) -> Option<CodedColumn<'a>> {
        match self {
            Self::Flat(_) => None,
            Self::Coded(coded) => Some(coded),
        }
    }

    /// The values of its rows, or those of its dictionary.
    #[inline(always)]
    pub fn values(self) -> Values<'a> {
        match self {
            Self::Flat(column) => column.values,
            Self::Coded(coded) => coded.dictionary.values,
        }
    }

    /// Where a row has its value among [those](Self::values).
    #[inline(always)]
    pub fn place(self, row: usize) -> usize {
        match self {
            Self::Flat(_) => row,
            Self::Coded(coded) => coded.codes[row] as usize,
        }
    }

    /// Which rows hold a value; all of them if `None`.
    #[inline(always)]
    pub fn present(self) -> Option<Bits<'a>> {
        match self {
            Self::Flat(column) => column.present,
            Self::Coded(coded) => coded.present,
        }
    }

    /// Whether a row holds a value.
    #[inline(always)]
    pub fn is_present(self, row: usize) -> bool {
        self.present().is_none_or(|bits| bits.get(row))
    }

    /// Whether each of `rows`, which ascend, holds a value.
    pub fn has_all(self, rows: &[u32]) -> bool {
        let (Some(present), Some(&last)) = (self.present(), rows.last()) else {
            return true;
        };
        let last_word = last as usize / WORD_ROWS;
        let wanted = low_bits(last as usize % WORD_ROWS + 1);
        let is_full = (0..last_word).all(|word| present.word(word) == !0)
            && present.word(last_word) & wanted == wanted;
        // A filter leaves the rows that it has dropped without a value.
        is_full || rows.iter().all(|&row| present.get(row as usize))
    }

    /// Calls `visit` with the index in `rows`, which ascend, of each that holds no value.
    #[inline(always)]
    pub fn for_each_missing(self, rows: &[u32], mut visit: impl FnMut(usize)) {
        if let Some(present) = self.present().filter(|_| !self.has_all(rows)) {
            Selection::of_ascending(rows).for_each_clear(present, |first, missing| {
                ones(missing).for_each(|bit| visit(first + bit));
            });
        }
    }

    /// The value in a row, or [`Cell::Missing`].
    #[inline(always)]
    pub fn cell(self, row: usize) -> Cell<'a> {
        if self.is_present(row) {
            self.values().cell(self.place(row))
        } else {
            Cell::Missing
        }
    }
}

/// What has been computed from the entries of the latest dictionary of one column.
///
/// A large dictionary may have more entries than there are rows to look up. So the work is put off
/// until the rows that were asked about would have paid for a part of it.
#[derive(Debug)]
pub struct PerEntry<T> {
    id: Option<DictionaryId>,
    /// The rows of that dictionary that have been asked about.
    rows: usize,
    result: Option<T>,
}

impl<T> Default for PerEntry<T> {
    fn default() -> Self {
        Self {
            id: None,
            rows: 0,
            result: None,
        }
    }
}

impl<T> PerEntry<T> {
    /// The work for the entries may be this many times that for the rows so far.
    const MAX_ENTRIES_PER_ROW: usize = 16;

    /// The result for a dictionary, of which `rows` more are about to be looked up. `None` says to
    /// work on the values of those rows instead.
    pub fn get(
        &mut self,
        dictionary: Dictionary<'_>,
        rows: usize,
        compute: impl FnOnce() -> Result<T>,
    ) -> Result<Option<&mut T>> {
        if self.id != Some(dictionary.id) {
            *self = Self {
                id: Some(dictionary.id),
                ..Self::default()
            };
        }
        self.rows += rows;
        if self.result.is_none() && dictionary.len <= Self::MAX_ENTRIES_PER_ROW * self.rows {
            self.result = Some(compute()?);
        }
        Ok(self.result.as_mut())
    }

    /// The result that [`get`](Self::get) last gave.
    pub fn computed(&self) -> Option<&T> {
        self.result.as_ref()
    }
}
