//! One column of the rows that a sort holds.
//!
//! A column starts with a dictionary, and each value then takes one or two bytes. So most tables fit in
//! memory, are ordered by the ranks of their codes, and reach a writer as dictionaries. Once a column
//! has too many values, its later blocks are held as they came.
//!
//! The runs of a sort can *share* a dictionary, which then grows from run to run, and their codes are stored.
//! **A column that has once been without that dictionary never shares one again.**

use std::{mem, ops::Range, sync::Arc};

use tamis_core::{
    Result,
    bits::{Bits, WORD_ROWS, words_for},
    budget::{Budget, Buffer},
    column::{Column, Values},
    dictionary::AnyColumn,
    types::{FloatOrder, PhysicalType},
    value::Cell,
    vector::{Entries, Pick, Selection, Sources, Vector},
};

use super::codes::Codes;
use crate::storage::keys::KeyTable;

/// The first entry of each dictionary is the missing value.
const MISSING_CODE: u16 = 0;

/// The scratch room of a table that finds codes, for each row that is looked up at a time.
pub const CODER_BYTES_PER_ROW: usize = 64;

/// A column that is being filled.
pub struct ColumnWriter {
    /// Finds the code of each value, until it has too many.
    coder: Option<KeyTable>,
    /// So many rows are looked up at a time.
    step_rows: usize,
    entries: Vector,
    /// Whether the next run may share its dictionary, and the copy of that which the stored runs have.
    may_share: bool,
    shared: Option<Arc<Entries>>,
    /// The rows of the first `coded_blocks`.
    codes: Codes,
    coded_blocks: usize,
    /// The blocks after those, and the memory that they take.
    vectors: Buffer<Vector>,
    vector_bytes: usize,
}

impl ColumnWriter {
    /// A column without rows, and without a dictionary.
    pub fn new(physical_type: PhysicalType, budget: &Budget) -> Result<Self> {
        Ok(Self {
            coder: None,
            step_rows: 1,
            entries: first_entries(physical_type, budget)?,
            may_share: true,
            shared: None,
            codes: Codes::new(budget),
            coded_blocks: 0,
            vectors: Buffer::new(budget),
            vector_bytes: 0,
        })
    }

    /// Starts a dictionary unless it has one. Its table may take up to `max_bytes`. A Bool is smaller than its code.
    pub fn start_coding(&mut self, max_bytes: usize, step_rows: usize) -> Result<()> {
        if self.coder.is_none() && self.entries.physical_type() != PhysicalType::Bit {
            let mut coder = KeyTable::new(1, FloatOrder::Total, max_bytes, self.vectors.budget())?;
            let missing = Column {
                values: Values::I64(&[0]),
                present: Some(Bits::from_words(&[0])),
            };
            coder.look_up(&[AnyColumn::Flat(missing)], &[0], true)?;
            self.coder = Some(coder);
            self.step_rows = step_rows;
        }
        Ok(())
    }

    /// Whether the blocks that it holds have a dictionary of their own.
    pub fn has_come_coded(&self) -> bool {
        self.vectors.iter().any(|vector| vector.coded().is_some())
    }

    /// Adds no more entries to its dictionary.
    pub fn stop_coding(&mut self) {
        self.coder = None;
    }

    /// The memory that finding codes takes.
    pub fn coder_bytes(&self) -> usize {
        // The buffers of a table may have room for as much again.
        let with_room = |coder: &KeyTable| 2 * coder.bytes() + CODER_BYTES_PER_ROW * self.step_rows;
        self.coder.as_ref().map_or(0, with_room)
    }

    /// The memory that the stored runs need for their dictionary.
    pub fn shared_bytes(&self) -> usize {
        let shared = self.shared.as_ref();
        shared.map_or(0, |own| own.values().charged_bytes())
    }

    /// The memory that its rows take.
    pub fn bytes(&self) -> usize {
        self.entries.charged_bytes()
            + self.codes.charged_bytes()
            + self.vectors.charged_bytes()
            + self.vector_bytes
    }

    /// The part of that which is room for later rows.
    pub fn spare_bytes(&self) -> usize {
        self.codes.charged_bytes() - self.codes.used_bytes()
    }

    /// Adds the rows of the next block, and gives the memory that they take.
    pub fn push(&mut self, vector: Vector) -> Result<usize> {
        let bytes = held_bytes(&vector, self.vectors.last());
        self.vector_bytes += bytes;
        self.vectors.push(vector)?;
        Ok(bytes + size_of::<Vector>())
    }

    /// Replaces its vectors with codes, as far as the dictionary has room. `all_rows` must list the
    /// rows of the longest. Its run is likely to be full at `fitting_rows`.
    pub fn encode(&mut self, all_rows: &[u32], fitting_rows: usize) -> Result<()> {
        let Some(coder) = &mut self.coder else {
            return Ok(());
        };
        let budget = &self.vectors.budget().clone();
        let mut vectors = mem::replace(&mut self.vectors, Buffer::new(budget));
        let mut has_room = true;
        self.vector_bytes = 0;
        for vector in vectors.drain() {
            has_room &= coder.count() + vector.rows() <= u16::MAX.into() && !coder.is_full(0);
            if !has_room {
                self.vector_bytes += held_bytes(&vector, self.vectors.last());
                self.vectors.push(vector)?;
                continue;
            }
            let column = vector.any_column();
            for rows in all_rows[..vector.rows()].chunks(self.step_rows) {
                coder.look_up(&[as_bits(column)], rows, true)?;
                for &index in coder.new_rows.iter() {
                    self.entries
                        .push(column.cell(rows[index as usize] as usize))?;
                }
                self.codes
                    .extend(&coder.groups, coder.count(), fitting_rows)?;
            }
            self.coded_blocks += 1;
        }
        if !has_room {
            self.stop_coding();
        }
        Ok(())
    }

    /// Takes all its rows. If it `shares`, and has a code for each, it keeps its dictionary for the next.
    pub fn take(&mut self, shares: bool) -> Result<HeldColumn> {
        let budget = &self.vectors.budget().clone();
        self.may_share &= shares && self.coder.is_some();
        let entries = if self.may_share {
            self.shared_entries(budget)?
        } else {
            self.stop_coding();
            let first = first_entries(self.entries.physical_type(), budget)?;
            Entries::new(mem::replace(&mut self.entries, first))
        };
        self.vector_bytes = 0;
        Ok(HeldColumn {
            entries,
            is_shared: self.may_share,
            codes: mem::replace(&mut self.codes, Codes::new(budget)),
            coded_blocks: mem::take(&mut self.coded_blocks),
            vectors: mem::replace(&mut self.vectors, Buffer::new(budget)),
        })
    }

    /// A copy of its dictionary as that is now.
    fn shared_entries(&mut self, budget: &Budget) -> Result<Arc<Entries>> {
        let count = self.entries.rows();
        if let Some(shared) = &self.shared
            && shared.values().rows() == count
        {
            return Ok(shared.clone());
        }
        let all = Buffer::collect(budget, (0..count as u32).map(Ok))?;
        let mut copy = Vector::new(self.entries.physical_type(), budget)?;
        copy.append(self.entries.column(), &Selection::of_list(&all))?;
        Ok(self.shared.insert(Entries::new(copy)).clone())
    }
}

/// The entries of a new dictionary.
fn first_entries(physical_type: PhysicalType, budget: &Budget) -> Result<Vector> {
    let mut entries = Vector::new(physical_type, budget)?;
    entries.push(Cell::Missing)?;
    Ok(entries)
}

/// What a vector takes, with its dictionary unless it shares that with the one before it.
fn held_bytes(vector: &Vector, earlier: Option<&Vector>) -> usize {
    let earlier_id = earlier.and_then(|own| Some(own.coded()?.dictionary.id));
    let dictionary = vector.coded().map(|coded| coded.dictionary);
    let own_dictionary = dictionary.filter(|own| Some(own.id) != earlier_id);
    vector.charged_bytes() + own_dictionary.map_or(0, |own| own.bytes())
}

/// A column of numbers as integers with the same bits, so that no two floats share an entry.
fn as_bits(mut column: AnyColumn<'_>) -> AnyColumn<'_> {
    let values = match &mut column {
        AnyColumn::Flat(flat) => &mut flat.values,
        AnyColumn::Coded(coded) => &mut coded.dictionary.values,
    };
    *values = values.lanes().map_or(*values, Values::I64);
    column
}

/// A column that is whole.
pub struct HeldColumn {
    entries: Arc<Entries>,
    /// Whether those begin with the entries of all earlier runs.
    pub is_shared: bool,
    codes: Codes,
    coded_blocks: usize,
    vectors: Buffer<Vector>,
}

impl HeldColumn {
    /// The code of each row and the value of each code, if every row has one.
    pub fn coded(&self) -> Option<(&Codes, Column<'_>)> {
        let entries = self.entries.values().column();
        self.vectors.is_empty().then_some((&self.codes, entries))
    }

    /// Replaces the codes of a [coded](Self::coded) column with those of some rows.
    pub fn reorder_codes(&mut self, rows: &[u32]) -> Result<()> {
        self.codes = self.codes.of_rows(rows)?;
        Ok(())
    }

    /// The vector that a range of its codes makes. Unless it `keeps_codes`, that has their values.
    pub fn vector_of(
        &self,
        rows: Range<usize>,
        keeps_codes: bool,
        budget: &Budget,
    ) -> Result<Vector> {
        let entries = self.entries.values();
        let codes = self.codes.widened(rows, budget)?;
        if !keeps_codes {
            let mut vector = Vector::new(entries.physical_type(), budget)?;
            vector.append(entries.column(), &Selection::of_list(&codes))?;
            return Ok(vector);
        }
        coded_vector(&self.entries, codes)
    }

    /// No value is longer than this.
    pub fn longest_text(&self) -> usize {
        let mut latest = None;
        let mut longest = self.entries.values().longest_text();
        for values in self.vectors.iter().map(Vector::values) {
            if !latest.is_some_and(|latest| std::ptr::eq(latest, values)) {
                longest = longest.max(values.longest_text());
            }
            latest = Some(values);
        }
        longest
    }

    /// Reads it at random. `starts` has the number of the first row of each block.
    pub fn reader<'a>(&'a self, starts: &'a [u32]) -> ColumnReader<'a> {
        let later = self.vectors.iter().map(Vector::values);
        ColumnReader {
            column: self,
            starts,
            sources: Sources::new(self.entries.values(), later),
            has_coded_vectors: self.vectors.iter().any(|own| own.coded().is_some()),
        }
    }
}

/// The vector of some codes of a dictionary of a sort.
pub fn coded_vector(entries: &Arc<Entries>, codes: Buffer<u32>) -> Result<Vector> {
    let mut present = Buffer::new(codes.budget());
    if codes.contains(&MISSING_CODE.into()) {
        let words = codes.chunks(WORD_ROWS).map(present_word);
        present.room(words_for(codes.len()))?.extend(words);
    }
    Ok(Vector::of_codes(entries, codes, present))
}

/// A bit for each of up to 64 codes that is not missing, and set bits after them.
fn present_word(codes: &[u32]) -> u64 {
    let mut flags = [1; WORD_ROWS];
    for (flag, &code) in flags.iter_mut().zip(codes) {
        *flag = u8::from(code != u32::from(MISSING_CODE));
    }
    // This product moves the lowest bit of each of eight bytes to the highest byte.
    let pack =
        |flags: &[u8; 8]| u64::from_le_bytes(*flags).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    let bytes = flags.as_chunks().0.iter().map(pack);
    bytes.rfold(0, |word, byte| word << 8 | byte)
}

/// Gives the values of rows, each of which is named by its block and its row in that.
pub struct ColumnReader<'a> {
    column: &'a HeldColumn,
    starts: &'a [u32],
    /// The dictionary, and then the values of each later block.
    sources: Sources<'a>,
    has_coded_vectors: bool,
}

impl<'a> ColumnReader<'a> {
    /// The code of a row that has one.
    #[inline(always)]
    pub fn code(&self, row: Pick) -> u16 {
        self.column
            .codes
            .get((self.starts[row.source as usize] + row.row) as usize)
    }

    /// Where the value of a row is among the sources.
    #[inline(always)]
    fn place(&self, row: Pick) -> Pick {
        let entry = |code: u16| Pick {
            source: 0,
            row: code.into(),
        };
        let Some(later) = (row.source as usize).checked_sub(self.column.coded_blocks) else {
            return entry(self.code(row));
        };
        let source = later as u32 + 1;
        if self.has_coded_vectors {
            let place = self.column.vectors[later].place(row.row);
            return place.map_or(entry(MISSING_CODE), |row| Pick { source, row });
        }
        Pick { source, ..row }
    }

    /// The value of a row.
    #[inline(always)]
    pub fn cell(&self, row: Pick) -> Cell<'a> {
        self.sources.cell(self.place(row))
    }

    /// The values of some rows.
    pub fn gather(&self, rows: &[Pick], budget: &Budget) -> Result<Vector> {
        let mut places = Buffer::new(budget);
        let found = rows.iter().map(|&row| self.place(row));
        places.room(rows.len())?.extend(found);
        self.sources.interleave(&places, budget)
    }
}
