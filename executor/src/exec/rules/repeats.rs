//! Finds the rows whose key an earlier row has, among more keys than fit in memory.
//!
//! **Keys must be added in the order of the source**, so that the first to be met is the first.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};
use tamis_core::{
    Result, bits,
    budget::{Budget, Buffer},
    column::Column,
    types::FloatOrder,
    vector::list_rows,
};

use crate::{
    runtime::context::Context,
    storage::{
        Layout,
        keys::{KeyIndex, Seen},
    },
};

/// The rows that repeat a key. A row's number counts the well-typed rows before it.
pub struct Repeats {
    /// A bit for each row, up to the last that is set.
    rows: Buffer<u64>,
    /// For the earliest of those rows, the first row with the same key.
    pub firsts: BTreeMap<u64, u64>,
    /// The rows whose key a row of another part repeats, and whose place that part needs.
    sought: Vec<u64>,
    max_firsts: usize,
}

/// The rows of one part of a scan that repeat a key of any part.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PartRepeats {
    /// Those rows, in any order.
    pub rows: Vec<u64>,
    /// For some of them, a name for the first row with the same key. It is no number of a row here.
    pub firsts: Vec<(u64, u64)>,
    /// The rows of this part that have such a name.
    pub sought: Vec<u64>,
}

impl Repeats {
    /// Those that were found by comparing the keys of all parts.
    pub fn of_part(part: &PartRepeats, budget: &Budget) -> Result<Self> {
        let len = part.rows.iter().max().map_or(0, |&last| last as usize + 1);
        let mut rows = Buffer::filled(budget, bits::words_for(len), 0)?;
        for &row in &part.rows {
            bits::set(&mut rows, row as usize, true);
        }
        Ok(Self {
            rows,
            firsts: part.firsts.iter().copied().collect(),
            sought: part.sought.clone(),
            max_firsts: 0,
        })
    }

    /// Whether no row repeats a key, or is repeated.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.sought.is_empty()
    }

    /// The rows whose place in the file a report needs.
    pub fn rows_to_locate(&self) -> impl Iterator<Item = u64> {
        self.firsts.values().chain(&self.sought).copied()
    }

    /// The rows that repeat a key, in order.
    pub fn rows(&self) -> impl Iterator<Item = usize> {
        bits::rows(&self.rows)
    }

    /// Whether a row repeats a key.
    pub fn contains(&self, row: u64) -> bool {
        let word = self.rows.get((row / 64) as usize);
        word.is_some_and(|word| word >> (row % 64) & 1 == 1)
    }

    fn insert(&mut self, row: u64, first: u64) -> Result<()> {
        let words = bits::words_for(row as usize + 1);
        if self.rows.len() < words {
            self.rows.resize(words, 0)?;
        }
        bits::set(&mut self.rows, row as usize, true);
        let last = self.firsts.last_key_value();
        if self.firsts.len() < self.max_firsts || last.is_some_and(|(&last, _)| row < last) {
            self.firsts.insert(row, first);
            if self.firsts.len() > self.max_firsts {
                self.firsts.pop_last();
            }
        }
        Ok(())
    }
}

/// Collects the keys of a source.
pub struct RepeatFinder<'a> {
    index: KeyIndex<'a>,
    repeats: Repeats,
    rows: u64,
    /// The rows of the latest columns that have every part of their key, as a mask and as a list.
    whole_mask: Buffer<u64>,
    whole_rows: Buffer<u32>,
}

impl<'a> RepeatFinder<'a> {
    /// A finder for keys with the columns of `layout`. It notes the first row with the same key for the
    /// earliest `max_firsts` of the repeats.
    pub fn new(
        layout: Arc<Layout>,
        order: FloatOrder,
        max_firsts: usize,
        context: &'a Context,
    ) -> Result<Self> {
        Ok(Self {
            index: KeyIndex::new(layout, order, context)?,
            repeats: Repeats {
                rows: Buffer::new(&context.budget),
                firsts: BTreeMap::new(),
                sought: Vec::new(),
                max_firsts,
            },
            rows: 0,
            whole_mask: Buffer::new(&context.budget),
            whole_rows: Buffer::new(&context.budget),
        })
    }

    /// Adds the keys of the next `rows`. One with a missing part repeats no other.
    pub fn add(&mut self, columns: &[Column<'_>], rows: usize) -> Result<()> {
        self.whole_mask.resize(bits::words_for(rows), 0)?;
        bits::fill(&mut self.whole_mask, rows);
        for column in columns {
            for (index, word) in self.whole_mask.iter_mut().enumerate() {
                *word &= column.present_word(index);
            }
        }
        list_rows(&self.whole_mask, &mut self.whole_rows)?;
        self.index
            .insert_rows(columns, &self.whole_rows, |row, seen| {
                let number = self.rows + row as u64;
                if let Seen::Before(first) = seen {
                    self.repeats.insert(number, first)?;
                }
                Ok(number)
            })?;
        self.rows += rows as u64;
        Ok(())
    }

    /// The rows that repeat a key.
    pub fn finish(mut self) -> Result<Repeats> {
        self.index
            .finish(&mut |row, first| self.repeats.insert(row, first))?;
        Ok(self.repeats)
    }
}

/// What the exchange of keys has found for one part of a scan. It takes the place of the passes
/// that find repeated keys.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ExchangedKeys {
    /// For each key, the rows that repeat it. Keys at the end that none repeats are left out.
    pub repeats: Vec<PartRepeats>,
    /// Whether a fault ended the reading of the part's keys.
    pub has_fault: bool,
}
