//! The fields of one chunk, as rows and columns.

use std::ops::Range;

use tamis_vm::{
    Result,
    budget::{Budget, Buffer},
    dispatch,
    simd::{Gather, Level, Positions, Sealed},
};

use super::{
    count_lines,
    structure::{self, MayHave, Structure, is_text},
};
use crate::dialect::Rules;

/// A record that cannot be a row: its structure or its encoding is at fault.
#[derive(Clone, Debug)]
pub struct Misshapen {
    /// The rows before it in the chunk, and the records.
    pub row: usize,
    pub ordinal: usize,
    pub start: usize,
}

/// Field `c` of row `r` lies between `positions[r × stride + c]` and the next position, both left out.
///
/// Where every line ends in LF, one row's last position is the next one's first, and `stride` is the width.
/// Otherwise each row has its own first position.
pub struct Index {
    positions: Positions,
    spare: Buffer<u32>,
    stride: usize,
    width: usize,
    /// For each row, the records before it in the chunk. Empty if every record is a row.
    ordinals: Buffer<u32>,
    pub rows: usize,
    pub records: usize,
    pub lines: u64,
    /// Blank records and comments.
    pub skipped: usize,
    pub misshapen: Buffer<Misshapen>,
    pub may_have: MayHave,
}

/// One column of some rows of a chunk.
#[derive(Clone, Copy)]
pub struct Fields<'a> {
    pub data: &'a [u8],
    positions: Sealed<'a>,
    stride: usize,
    pub rows: usize,
    pub may_have: MayHave,
}

impl<'a> Fields<'a> {
    /// The start and the end of a field.
    #[inline(always)]
    pub fn span(&self, row: usize) -> (usize, usize) {
        self.spanning(row, 1)
    }

    /// The start of a field, and the end of the last of `count` from there.
    #[inline(always)]
    pub fn spanning(&self, row: usize, count: usize) -> (usize, usize) {
        let end = self.positions[row * self.stride + count];
        (self.positions[row * self.stride].wrapping_add(1) as usize, end as usize)
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> &'a [u8] {
        let (start, end) = self.span(row);
        &self.data[start..end]
    }

    /// Up to 64 rows from `first`, and how many.
    #[inline(always)]
    pub fn gather<const WIDTH: usize>(&self, first: usize) -> (Gather<'a, WIDTH>, usize) {
        let rows = (self.rows - first).min(64);
        (Gather::new(self.data, self.positions, self.stride, first, rows), rows)
    }

    /// The first of `rows` whose start and end fail `passes`.
    #[inline(always)]
    pub fn first_failing(&self, rows: Range<usize>, mut passes: impl FnMut(usize, usize) -> bool) -> Option<usize> {
        let positions = self.positions.get(..(rows.end.checked_sub(1)? * self.stride + 2))?;
        let mut at = rows.start * self.stride;
        while at < positions.len() - 1 {
            if !passes(positions[at].wrapping_add(1) as usize, positions[at + 1] as usize) {
                return Some(at / self.stride);
            }
            at += self.stride;
        }
        None
    }
}

impl Index {
    pub fn new(width: usize, budget: &Budget) -> Self {
        Self {
            positions: Positions::new(budget),
            spare: Buffer::new(budget),
            stride: width,
            width,
            ordinals: Buffer::new(budget),
            rows: 0,
            records: 0,
            lines: 0,
            skipped: 0,
            misshapen: Buffer::new(budget),
            may_have: MayHave::ANY,
        }
    }

    /// Gives back the memory that an unusually large chunk took.
    pub fn shrink(&mut self) {
        *self = Self::new(self.width, self.positions.budget());
    }

    /// Indexes `data[..len]`, which starts a record, ends in LF and is followed by padding. Unless `tolerant`, it stops
    /// after the first misshapen record.
    pub fn build(&mut self, level: Level, rules: &Rules, data: &[u8], len: usize, tolerant: bool) -> Result<()> {
        self.find_rows(level, rules, data, len, tolerant)?;
        self.positions.seal(level, self.rows.checked_sub(1).map_or(0, |last| last * self.stride + self.width + 1));
        Ok(())
    }

    fn find_rows(&mut self, level: Level, rules: &Rules, data: &[u8], len: usize, tolerant: bool) -> Result<()> {
        (self.rows, self.records, self.skipped) = (0, 0, 0);
        self.ordinals.clear();
        self.misshapen.clear();
        let positions = self.positions.edit();
        let plain = rules.escape.is_none() && rules.comment.is_none();
        let found =
            if plain { dispatch!(level, |simd| structure::find(simd, rules, data, len, positions))? } else { None };

        let Some(found) = found else { return self.tokenize(rules, &data[..len], tolerant) };
        self.positions.edit()[0] = u32::MAX;
        self.may_have = found.may_have;
        let quoted_returns = rules.cr_line_ends && found.may_have.quotes;
        self.lines = if quoted_returns { count_lines(&data[..len], true) } else { found.lines as u64 };
        self.stride = self.width + usize::from(found.returns > 0);
        if self.is_regular(rules, data, found) {
            (self.rows, self.records) = (found.records, found.records);
            return Ok(());
        }
        self.compact(rules, data, found, tolerant)
    }

    /// Whether every record is a row, and all end alike.
    fn is_regular(&self, rules: &Rules, data: &[u8], found: Structure) -> bool {
        if found.positions != found.records * self.stride || (found.returns != 0 && found.returns != found.records) {
            return false;
        }
        let mut start = 0;
        self.positions[1..=found.positions].chunks_exact(self.stride).all(|row| {
            let feed = row[self.stride - 1] as usize;
            let blank = rules.skip_blank && rules.is_blank(&data[start..row[self.width - 1] as usize]);
            start = feed + 1;
            data[feed] == b'\n' && !blank
        })
    }

    /// Picks the rows out of the positions that the SIMD pass found.
    fn compact(&mut self, rules: &Rules, data: &[u8], found: Structure, tolerant: bool) -> Result<()> {
        std::mem::swap(self.positions.edit(), &mut self.spare);
        self.positions.edit().clear();
        self.stride = self.width + 1;
        let mut first = 0;
        while first < found.positions && (tolerant || self.misshapen.is_empty()) {
            let rest = &self.spare[first..=found.positions];
            let fields = 1 + rest[1..].iter().take_while(|&&at| data[at as usize] == rules.delimiter).count();
            let (start, end) = (rest[0].wrapping_add(1) as usize, rest[fields] as usize);
            self.positions.edit().extend(&rest[..=fields.min(self.width)])?;
            self.admit(rules, &data[start..end], start, fields == self.width)?;
            first += fields + usize::from(data[end] == b'\r');
        }
        Ok(())
    }

    fn tokenize(&mut self, rules: &Rules, data: &[u8], tolerant: bool) -> Result<()> {
        self.positions.edit().clear();
        (self.stride, self.may_have) = (self.width + 1, MayHave::ANY);
        self.lines = count_lines(data, rules.cr_line_ends);
        let (all_text, mut start) = (is_text(data), 0);
        while start < data.len() && (tolerant || self.misshapen.is_empty()) {
            let positions = self.positions.edit().room(self.stride)?;
            let full = positions.len() + self.stride;
            positions.push((start as u32).wrapping_sub(1));
            let record =
                rules.record(data, start, |end| positions.extend((positions.len() < full).then_some(end as u32)));
            let text = &data[start..record.end];
            if record.fields == 0 {
                self.positions.edit().truncate(full - self.stride);
                self.skipped += 1;
            } else {
                let sound = record.fields == self.width && record.flaw.is_none() && (all_text || is_text(text));
                self.admit(rules, text, start, sound)?;
            }
            start = record.next;
        }
        Ok(())
    }

    /// Keeps or drops the positions that were just added for a record.
    #[inline(always)]
    fn admit(&mut self, rules: &Rules, text: &[u8], start: usize, sound: bool) -> Result<()> {
        if rules.skip_blank && rules.is_blank(text) {
            self.skipped += 1;
        } else if sound {
            self.ordinals.push(self.records as u32)?;
            self.rows += 1;
        } else {
            self.misshapen.push(Misshapen { row: self.rows, ordinal: self.records, start })?;
        }
        self.positions.edit().truncate(self.rows * self.stride);
        self.records += 1;
        Ok(())
    }

    #[inline(always)]
    pub fn fields<'a>(&'a self, data: &'a [u8], column: usize, rows: &Range<usize>) -> Fields<'a> {
        Fields {
            data,
            positions: self.positions.sealed(rows.start * self.stride + column),
            stride: self.stride,
            rows: rows.len(),
            may_have: self.may_have,
        }
    }

    /// Where a row starts and where its text ends.
    pub fn extent(&self, row: usize) -> Range<usize> {
        let positions = &self.positions[row * self.stride..];
        positions[0].wrapping_add(1) as usize..positions[self.width] as usize
    }

    /// The records of the chunk that come before a row.
    pub fn ordinal(&self, row: usize) -> usize {
        self.ordinals.get(row).map_or(row, |&ordinal| ordinal as usize)
    }
}
