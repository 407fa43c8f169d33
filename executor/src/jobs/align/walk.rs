//! Visits the entries of an alignment in order, as the merge step of a sort-merge join does.
//!
//! The left rows come in their own order, each with its partner if it has one. The right rows that
//! have no partner follow. A right row that repeats a key comes after the first with that key.
//! **The right rows must already be sorted by their partners.**

use std::{ops::Range, sync::Arc};

use tamis_core::{Result, budget::Budget};

use crate::storage::{Cursor, Store};

/// A stretch of entries, which one thread takes, has this many rows of a side, unless there would then be
/// too many stretches.
const STRETCH_ROWS: u64 = 8192;
const MAX_STRETCHES: u64 = 1 << 12;

/// The rows of one entry.
#[derive(Clone, Copy)]
pub enum EntryRows {
    /// Both sides have the key.
    Both { left: u64, right: u64 },
    /// Only this row of the left side has it.
    Left(u64),
    /// Only this row of the right side has it.
    Right(u64),
}

impl EntryRows {
    /// The left row and the right row, for each side that has one.
    pub fn by_side(self) -> [Option<u64>; 2] {
        match self {
            Self::Both { left, right } => [Some(left), Some(right)],
            Self::Left(left) => [Some(left), None],
            Self::Right(right) => [None, Some(right)],
        }
    }
}

/// Consecutive entries that have rows on the same sides.
#[derive(Clone, Copy)]
pub struct EntryRun {
    /// The rows of the first entry. Each later entry has the next rows.
    pub first: EntryRows,
    /// The number of entries.
    pub count: u64,
    /// Whether it is one row that repeats a key of its side.
    pub is_duplicate: bool,
}

/// Which rows of the two sides have the same keys.
#[derive(Clone, Debug)]
pub(super) struct Matches {
    /// From `partners_start` on, it has for each sorted right row the first row with its key.
    pub partners: Arc<Store>,
    pub partners_start: u64,
    /// If the left side repeats a key, the first row with the key of each of its rows.
    pub left_firsts: Option<Arc<Store>>,
    pub has_right_repeats: bool,
}

impl Matches {
    /// Cuts the entries of so many rows into stretches. Gives the first row of each on each side, and then
    /// the ends.
    pub fn cuts(
        &self,
        [left_rows, right_rows]: [u64; 2],
        budget: &Budget,
    ) -> Result<Vec<[u64; 2]>> {
        let step = STRETCH_ROWS.max((left_rows + right_rows) / MAX_STRETCHES);
        let mut partners = Cursor::new(&self.partners, budget);
        let mut cuts = vec![[0, 0]];
        let mut right = 0;
        // The right rows of a stretch are those whose partners are among its left rows.
        for left in (step..left_rows).step_by(step as usize).chain([left_rows]) {
            while right < right_rows && partners.number(self.partners_start + right)? < left {
                right += 1;
            }
            cuts.push([left, right]);
        }
        while right < right_rows {
            right = right_rows.min(right + step);
            cuts.push([left_rows, right]);
        }
        Ok(cuts)
    }
}

/// A position among the entries of an alignment.
pub struct Walk {
    partners: Cursor,
    /// Where the numbers for the right rows start in `partners`.
    partners_start: u64,
    /// If the left side repeats a key, the first row with the key of each of its rows.
    left_firsts: Option<Cursor>,
    /// Whether the right side repeats a key.
    has_right_repeats: bool,
    /// The left rows that have not been visited.
    left: Range<u64>,
    /// The right rows that have not been visited.
    right: Range<u64>,
}

impl Walk {
    /// Starts at the first entry of some rows of each side.
    pub(super) fn new(matches: &Matches, [left, right]: [Range<u64>; 2], budget: &Budget) -> Self {
        let left_firsts = matches.left_firsts.as_ref();
        Self {
            partners: Cursor::new(&matches.partners, budget),
            partners_start: matches.partners_start,
            left_firsts: left_firsts.map(|firsts| Cursor::new(firsts, budget)),
            has_right_repeats: matches.has_right_repeats,
            left,
            right,
        }
    }

    /// The next run of at most `max_entries` entries, without moving past it.
    pub(super) fn peek(&mut self, max_entries: u64) -> Result<Option<EntryRun>> {
        let left = self.left.start;
        let right = self.right.start;
        let mut count = 1;
        let (first, is_duplicate) = if self.repeats_on_right(right)? {
            (EntryRows::Right(right), true)
        } else if self.left.is_empty() {
            if self.right.is_empty() {
                return Ok(None);
            }
            let max_entries = max_entries.min(self.right.end - right);
            while count < max_entries && !self.repeats_on_right(right + count)? {
                count += 1;
            }
            (EntryRows::Right(right), false)
        } else if self.repeats_on_left(left)? {
            (EntryRows::Left(left), true)
        } else if self.partner_of(right)? != left {
            let end = self.left.end.min(self.partner_of(right)?);
            while count < max_entries.min(end - left) && !self.repeats_on_left(left + count)? {
                count += 1;
            }
            (EntryRows::Left(left), false)
        } else {
            let max_entries = max_entries.min(self.left.end - left);
            while count < max_entries && self.partner_of(right + count)? == left + count {
                count += 1;
            }
            (EntryRows::Both { left, right }, false)
        };
        Ok(Some(EntryRun {
            first,
            count,
            is_duplicate,
        }))
    }

    fn repeats_on_left(&mut self, row: u64) -> Result<bool> {
        match &mut self.left_firsts {
            Some(firsts) => Ok(firsts.number(row)? != row),
            None => Ok(false),
        }
    }

    #[inline]
    fn repeats_on_right(&mut self, row: u64) -> Result<bool> {
        let has_neighbour = self.has_right_repeats && (1..self.right.end).contains(&row);
        Ok(has_neighbour && self.partner_of(row - 1)? == self.partner_of(row)?)
    }

    /// Moves past a run that [`peek`](Self::peek) gave.
    pub(super) fn advance(&mut self, run: EntryRun) {
        let [left, right] = run.first.by_side();
        if left.is_some() {
            self.left.start += run.count;
        }
        if right.is_some() {
            self.right.start += run.count;
        }
    }

    /// The left row that has the key of a right row. Without one, a number past all the left rows.
    #[inline]
    fn partner_of(&mut self, right_row: u64) -> Result<u64> {
        if right_row < self.right.end {
            self.partners.number(self.partners_start + right_row)
        } else {
            Ok(u64::MAX)
        }
    }
}
