//! The fields of one chunk, as rows and columns.
//!
//! Indexing has two steps. [`Index::find_ends`] marks the end of every field in a bitmap, at a cost
//! that follows the bytes. [`Index::find_rows`] turns bits into positions, at a cost for each
//! position, so it lists only the columns that are wanted. That works only if every record is a row
//! with the same line end. Otherwise all columns are listed.

use std::ops::Range;

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    dispatch,
    simd::{Level, Positions, Simd},
};

use super::{
    Fields, count_lines,
    pattern::{Pattern, picked_ends},
    structure::{self, MayHave, Separators, Structure},
    utf8::is_text,
};
use crate::dialect::Rules;

/// A record that cannot be a row: its structure or its encoding is at fault.
#[derive(Clone, Debug)]
pub struct Malformed {
    /// The rows before it in the chunk.
    pub row: usize,
    /// The records before it in the chunk.
    pub ordinal: usize,
    /// Its first byte.
    pub start: usize,
    /// Where its text ends, before the line end.
    pub end: usize,
}

/// The records of a chunk that are neither rows nor faults.
#[derive(Clone, Copy, Debug, Default)]
pub struct SkippedRecords {
    /// Those of nothing but delimiters and spaces.
    pub blank: Occurrences,
    /// The comments.
    pub comments: Occurrences,
    /// Those that repeat the header.
    pub repeated_headers: Occurrences,
}

/// Some records of one kind.
#[derive(Clone, Copy, Debug, Default)]
pub struct Occurrences {
    /// How many there are.
    pub count: usize,
    /// Where the first starts.
    pub first: Option<usize>,
}

impl Occurrences {
    fn add(&mut self, start: usize) {
        self.count += 1;
        self.first.get_or_insert(start);
    }
}

/// Whole records, and how to read them.
#[derive(Clone, Copy)]
pub struct ChunkText<'a> {
    /// The instructions to use.
    pub level: Level,
    /// The dialect.
    pub rules: &'a Rules,
    /// `data[..len]` starts a record, ends in LF and is followed by [`PADDING`](super::PADDING).
    pub data: &'a [u8],
    /// The bytes of the records.
    pub len: usize,
}

/// The ends of the fields of a chunk, in which the records have the right number of fields on
/// average.
#[derive(Clone, Copy)]
pub struct Ends<'a> {
    /// A bit for each delimiter, CR and LF outside quotes.
    pub words: &'a [u64],
    /// The ends in a record: one for each field, and one more if lines end in CRLF.
    pub period: usize,
    /// All records, blank ones included.
    pub records: usize,
    /// What may be in the fields.
    pub may_have: MayHave,
}

/// The positions of the fields of a chunk.
///
/// A listed field of row `r` lies between `positions[r × stride + slots[column]]` and the next
/// position. In a regular chunk, one row's last position is the next one's first. Otherwise each
/// row has its own first position.
pub struct Index {
    width: usize,
    separators: Separators,
    /// `None` if the chunk needs the plain tokenizer.
    structure: Option<Structure>,
    selection: Selection,
    /// Whether only the selected columns are listed.
    is_selective: bool,
    positions: Positions,
    spare: Buffer<u32>,
    stride: usize,
    /// For each row, the records before it in the chunk. Empty if every record is a row.
    ordinals: Buffer<u32>,
    /// Whether every record is a row, and all end alike.
    pub is_regular: bool,
    /// The records that have the right shape.
    pub rows: usize,
    /// All records, blank ones included.
    pub records: usize,
    /// The lines, those inside quotes included.
    pub lines: u64,
    /// The records that the dialect skips.
    pub skipped: SkippedRecords,
    /// The records that cannot be rows, in order.
    pub malformed: Buffer<Malformed>,
    /// What may be in the fields.
    pub may_have: MayHave,
}

/// The ends to list for some columns: those on both sides of each, and the line end.
struct Selection {
    wanted: Buffer<bool>,
    period: usize,
    listed: Pattern,
    line_ends: Pattern,
    /// For each place in a record, and for its end, the listed ends before it.
    slots: Buffer<u32>,
}

impl Selection {
    fn update(&mut self, wanted: &[bool], period: usize) -> Result<()> {
        if self.period == period && *self.wanted == *wanted {
            return Ok(());
        }
        let is_listed =
            |place: usize| place + 1 >= wanted.len() || wanted[place] || wanted[place + 1];
        self.listed.set(period, is_listed)?;
        self.line_ends.set(period, |place| place + 1 == period)?;
        self.slots.clear();
        let mut listed = 0;
        for place in 0..=period {
            self.slots.push(listed)?;
            listed += u32::from(is_listed(place));
        }
        self.wanted.clear();
        self.wanted.extend(wanted)?;
        self.period = period;
        Ok(())
    }
}

impl Index {
    /// An empty index for records of `width` fields.
    pub fn new(width: usize, budget: &Budget) -> Self {
        let selection = Selection {
            wanted: Buffer::new(budget),
            period: 0,
            listed: Pattern::new(budget),
            line_ends: Pattern::new(budget),
            slots: Buffer::new(budget),
        };
        Self {
            width,
            separators: Separators::new(budget),
            structure: None,
            selection,
            is_selective: false,
            positions: Positions::new(budget),
            spare: Buffer::new(budget),
            stride: width,
            ordinals: Buffer::new(budget),
            is_regular: false,
            rows: 0,
            records: 0,
            lines: 0,
            skipped: SkippedRecords::default(),
            malformed: Buffer::new(budget),
            may_have: MayHave::ANY,
        }
    }

    /// Gives back the memory that an unusually large chunk took.
    pub fn shrink(&mut self) {
        *self = Self::new(self.width, self.positions.budget());
    }

    /// Whether the last chunk needed the plain tokenizer.
    pub fn is_tokenized(&self) -> bool {
        self.structure.is_none()
    }

    /// The first step. It gives the ends if the chunk may be regular.
    pub fn find_ends(&mut self, text: ChunkText<'_>) -> Result<Option<Ends<'_>>> {
        let ChunkText {
            level,
            rules,
            data,
            len,
        } = text;
        self.structure = None;
        if rules.escape.is_none() && rules.comment.is_none() && !rules.whitespace {
            self.structure = structure::find(level, rules, data, len, &mut self.separators)?;
        }
        let Some(found) = self.structure else {
            return Ok(None);
        };
        let ends = |period| Ends {
            words: &self.separators.ends,
            period,
            records: found.records,
            may_have: found.may_have,
        };
        Ok(self.period(found).map(ends))
    }

    /// The ends in each record, if the totals allow every record to be a row with the same line
    /// end.
    fn period(&self, found: Structure) -> Option<usize> {
        let period = self.width + usize::from(found.returns > 0);
        let same_line_ends = found.returns == 0 || found.returns == found.records;
        (same_line_ends && found.ends == found.records * period).then_some(period)
    }

    /// The second step. It lists at least the `wanted` columns, or with `None` all. Unless
    /// `tolerant`, it stops after the first malformed record.
    pub fn find_rows(
        &mut self,
        text: ChunkText<'_>,
        wanted: Option<&[bool]>,
        tolerant: bool,
    ) -> Result<()> {
        self.rows = 0;
        self.records = 0;
        self.skipped = SkippedRecords::default();
        self.is_regular = false;
        self.is_selective = false;
        self.ordinals.clear();
        self.malformed.clear();
        match self.structure {
            Some(found) => self.find_rows_in_ends(text, found, wanted, tolerant)?,
            None => self.tokenize(text.rules, &text.data[..text.len], tolerant)?,
        }
        let used = match self.rows {
            0 => 0,
            rows => (rows - 1) * self.stride + self.slot(self.width) + 1,
        };
        self.positions.seal(text.level, used);
        Ok(())
    }

    fn find_rows_in_ends(
        &mut self,
        text: ChunkText<'_>,
        found: Structure,
        wanted: Option<&[bool]>,
        tolerant: bool,
    ) -> Result<()> {
        self.may_have = found.may_have;
        let may_quote_returns = text.rules.cr_line_ends && found.may_have.quotes;
        self.lines = if may_quote_returns {
            count_lines(&text.data[..text.len], true)
        } else {
            found.lines as u64
        };
        if let Some(period) = self.period(found)
            && text.rules.header_records.is_empty()
        {
            let has_even_records = match wanted {
                Some(wanted) => self.list_selected(text.level, found, wanted, period)?,
                None => self.list_evenly(text, found, period)?,
            };
            if has_even_records && !self.has_blank_record(text, found) {
                self.is_regular = true;
                self.rows = found.records;
                self.records = found.records;
                return Ok(());
            }
        }
        self.is_selective = false;
        self.list_all(text.level, found)?;
        self.compact(text.rules, text.data, found, tolerant)
    }

    /// Lists the ends of the `wanted` columns, and says whether every record has `period` ends.
    fn list_selected(
        &mut self,
        level: Level,
        found: Structure,
        wanted: &[bool],
        period: usize,
    ) -> Result<bool> {
        self.selection.update(wanted, period)?;
        self.stride = self.selection.slots[period] as usize;
        self.is_selective = true;
        let out = room_for(&mut self.positions, found.records * self.stride)?;
        let patterns = [&self.selection.listed, &self.selection.line_ends];
        let mut is_irregular = false;
        dispatch!(level, |simd| {
            let words = picked_ends(simd, patterns, &self.separators, &mut is_irregular);
            simd.all_positions(words, out);
        });
        Ok(!is_irregular)
    }

    /// Lists all ends, and says whether every record has `period` of them.
    fn list_evenly(
        &mut self,
        text: ChunkText<'_>,
        found: Structure,
        period: usize,
    ) -> Result<bool> {
        self.stride = period;
        self.list_all(text.level, found)?;
        let mut line_ends = self.positions[..=found.ends].iter().step_by(period).skip(1);
        Ok(line_ends.all(|&feed| text.data[feed as usize] == b'\n'))
    }

    fn list_all(&mut self, level: Level, found: Structure) -> Result<()> {
        let out = room_for(&mut self.positions, found.ends)?;
        let words = self.separators.ends.iter().copied();
        dispatch!(level, |simd| simd.all_positions(words, out));
        Ok(())
    }

    /// Whether one of the listed records, which are all of one length, is to be skipped as blank.
    fn has_blank_record(&self, text: ChunkText<'_>, found: Structure) -> bool {
        if !(text.rules.skip_blank && found.may_have_blank_lines) {
            return false;
        }
        (0..found.records).any(|record| {
            let start = self.positions[record * self.stride].wrapping_add(1) as usize;
            let feed = self.positions[(record + 1) * self.stride] as usize;
            text.rules.is_blank(text.data[start..feed].trim_ascii_end())
        })
    }

    /// Picks the rows out of the positions of all ends.
    fn compact(
        &mut self,
        rules: &Rules,
        data: &[u8],
        found: Structure,
        tolerant: bool,
    ) -> Result<()> {
        std::mem::swap(self.positions.edit(), &mut self.spare);
        self.positions.edit().clear();
        self.stride = self.width + 1;
        let mut first = 0;
        while first < found.ends && (tolerant || self.malformed.is_empty()) {
            let rest = &self.spare[first..=found.ends];
            let fields = 1 + rest[1..]
                .iter()
                .take_while(|&&at| data[at as usize] == rules.delimiter)
                .count();
            let start = rest[0].wrapping_add(1) as usize;
            let end = rest[fields] as usize;
            self.positions
                .edit()
                .extend(&rest[..=fields.min(self.width)])?;
            self.admit(rules, &data[start..end], start, fields == self.width)?;
            first += fields + usize::from(data[end] == b'\r');
        }
        Ok(())
    }

    fn tokenize(&mut self, rules: &Rules, data: &[u8], tolerant: bool) -> Result<()> {
        self.positions.edit().clear();
        self.stride = self.width + 1;
        self.may_have = MayHave::ANY;
        self.lines = count_lines(data, rules.cr_line_ends);
        let all_text = is_text(data);
        let mut start = 0;
        while start < data.len() && (tolerant || self.malformed.is_empty()) {
            let positions = self.positions.edit().room(self.stride)?;
            let full = positions.len() + self.stride;
            positions.push((start as u32).wrapping_sub(1));
            let mut record = rules.record(data, start, |end| {
                if positions.len() < full {
                    positions.push(end as u32);
                }
            });
            if tolerant {
                let fits = |fields| rules.fits_width(fields, self.width);
                record = rules.recover(data, start, record, fits, true);
            }
            let text = &data[start..record.end];
            if record.fields == 0 {
                self.positions.edit().truncate(full - self.stride);
                self.skipped.comments.add(start);
            } else {
                let sound = record.fields == self.width
                    && record.fault.is_none()
                    && (all_text || is_text(text));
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
            self.skipped.blank.add(start);
        } else if rules.repeats_header(text) {
            self.skipped.repeated_headers.add(start);
        } else if sound {
            self.ordinals.push(self.records as u32)?;
            self.rows += 1;
        } else {
            self.malformed.push(Malformed {
                row: self.rows,
                ordinal: self.records,
                start,
                end: start + text.len(),
            })?;
        }
        self.positions.edit().truncate(self.rows * self.stride);
        self.records += 1;
        Ok(())
    }

    /// How many of a row's positions come before the one in front of a column.
    #[inline(always)]
    fn slot(&self, column: usize) -> usize {
        if self.is_selective {
            self.selection.slots[column] as usize
        } else {
            column
        }
    }

    /// Some rows of a column. Panics if the column was not wanted, since its positions would be
    /// another's.
    #[inline(always)]
    pub fn fields<'a>(&'a self, data: &'a [u8], column: usize, rows: &Range<usize>) -> Fields<'a> {
        assert!(
            !self.is_selective || self.selection.wanted[column],
            "the column is not in the index"
        );
        Fields {
            data,
            positions: self
                .positions
                .sealed(rows.start * self.stride + self.slot(column)),
            stride: self.stride,
            rows: rows.len(),
            may_have: self.may_have,
        }
    }

    /// Where a row starts and where its text ends.
    pub fn extent(&self, row: usize) -> Range<usize> {
        let positions = &self.positions[row * self.stride..];
        positions[0].wrapping_add(1) as usize..positions[self.slot(self.width)] as usize
    }

    /// The records of the chunk that come before a row.
    pub fn ordinal(&self, row: usize) -> usize {
        self.ordinals
            .get(row)
            .map_or(row, |&ordinal| ordinal as usize)
    }
}

/// Room for `count` positions, after a first one that stands before the chunk.
fn room_for(positions: &mut Positions, count: usize) -> Result<&mut [u32]> {
    let positions = positions.edit();
    positions.grow_to(1 + count + 64, 0)?;
    positions[0] = u32::MAX;
    Ok(&mut positions[1..])
}
