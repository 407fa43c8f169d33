//! The sink that copies the matching rows into blocks, from which tables and groups are made.
//!
//! A [`GatherSpec`] says what a block holds, and all workers share it. Each worker has a [`Gather`],
//! which fills one block at a time. The columns of a block are, in order:
//!
//! 1. the columns to show, as values or as raw text;
//! 2. the line that the row was or has been printed as, if output may copy that;
//! 3. the values of each key column that is not already there as values;
//! 4. the origin, which is the row's number in the source.
//!
//! **A position in a block is not a position in the source.** Here the first is a `position` and
//! the second is a `column`.

use std::sync::Arc;

use tamis_core::{
    Result, bits,
    bits::WORD_ROWS,
    budget::Buffer,
    column::Column,
    dictionary::PerEntry,
    error::Cause,
    schema::Schema,
    types::PhysicalType,
    value::Cell,
    vector::{Entries, Selection},
};

use super::{
    batch::Batch,
    binding::Binding,
    error::RowError,
    sink::{Outlet, Piece, Reads, Rows, Sink, affordable_codes},
};
use crate::{
    runtime::{context::Context, memory::MemoryPlan, pool::Flow},
    storage::{Block, Layout},
};

/// Which columns are gathered, and in what form.
pub struct GatherSpec {
    /// The source's column for each position in a block, up to the origin. A line has none.
    columns: Vec<Option<usize>>,
    /// The same columns without their positions.
    read: Vec<usize>,
    /// How many of the first positions make a row: the columns to show, and any line.
    pub shown: usize,
    /// The layout of each block.
    pub layout: Arc<Layout>,
    /// The positions in a block that hold the values of the key.
    pub keys: Vec<usize>,
    rule: KeyRule,
    /// For each position, whether a dictionary may stay one.
    keeps_codes: Vec<bool>,
    /// The schema of the batches.
    schema: Schema,
}

/// What is done with the key of each row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyRule {
    /// Every row is gathered, whatever its key.
    Any,
    /// A missing key is an error.
    Present,
}

/// A column of the source, and the form in which a block holds it.
#[derive(Clone, Copy)]
struct GatheredColumn {
    column: usize,
    is_raw_text: bool,
}

impl GatheredColumn {
    fn values(column: usize) -> Self {
        Self {
            column,
            is_raw_text: false,
        }
    }

    /// Some columns, as raw text where the source has that.
    fn as_written(binding: &Binding, columns: &[usize]) -> Vec<Self> {
        let as_written = |&column: &usize| Self {
            column,
            is_raw_text: binding.has_raw_text(column),
        };
        columns.iter().map(as_written).collect()
    }
}

/// Whether each row of the output is a line of JSON in the source.
fn has_json_lines(binding: &Binding) -> bool {
    binding.source.has_json_lines && binding.keeps_rows_whole()
}

impl GatherSpec {
    /// Gathers the selected columns as values.
    pub fn values(binding: &Binding) -> Self {
        Self::values_with_keys(binding, &[])
    }

    /// The same, with the values of the `keys` columns.
    pub fn values_with_keys(binding: &Binding, keys: &[usize]) -> Self {
        let gathered = binding
            .select
            .iter()
            .copied()
            .map(GatheredColumn::values)
            .collect();
        Self::new(binding, gathered, false, keys, KeyRule::Any)
    }

    /// Lets the columns for whose positions `is_wanted` holds come as codes, where the source has a
    /// dictionary. The consumer must then read them through [`Block::vector`].
    pub fn with_codes(mut self, is_wanted: impl Fn(usize) -> bool) -> Self {
        self.keeps_codes = (0..self.columns.len()).map(is_wanted).collect();
        self
    }

    /// Gathers the selected columns, as raw text where the source has that.
    pub fn as_written(binding: &Binding) -> Self {
        Self::with_raw_text(binding, &binding.select, &[], KeyRule::Any)
    }

    /// The same, without the lines of JSON.
    pub fn columns_as_written(binding: &Binding) -> Self {
        let gathered = GatheredColumn::as_written(binding, &binding.select);
        Self::new(binding, gathered, false, &[], KeyRule::Any)
    }

    /// Gathers the line of each row and the values of the `keys` columns. The lines are those of the
    /// source, unless they `are_printed` [by the caller](Gather::gather_printed).
    pub fn lines(binding: &Binding, keys: &[usize], are_printed: bool) -> Self {
        let mut spec = Self::new(binding, Vec::new(), true, keys, KeyRule::Any);
        if are_printed || !has_json_lines(binding) {
            spec.read.extend(&binding.select);
        }
        spec
    }

    /// Gathers the `shown` columns, as raw text where the source has that, and the values of the
    /// `keys` columns. Rows that are whole lines of JSON keep their lines.
    pub fn with_raw_text(
        binding: &Binding,
        shown: &[usize],
        keys: &[usize],
        rule: KeyRule,
    ) -> Self {
        let gathered = GatheredColumn::as_written(binding, shown);
        let keeps_lines = has_json_lines(binding) && shown == binding.select;
        Self::new(binding, gathered, keeps_lines, keys, rule)
    }

    fn new(
        binding: &Binding,
        gathered: Vec<GatheredColumn>,
        keeps_lines: bool,
        key_columns: &[usize],
        rule: KeyRule,
    ) -> Self {
        let fields = binding.schema.fields();
        let mut columns = Vec::new();
        let mut kinds = Vec::new();
        // For each column of the source, the position that already holds its values.
        let mut value_positions = vec![None; fields.len()];
        for (position, shown) in gathered.into_iter().enumerate() {
            if !shown.is_raw_text {
                value_positions[shown.column] = Some(position);
            }
            columns.push(Some(shown.column));
            kinds.push((fields[shown.column].data_type(), shown.is_raw_text));
        }
        let json_line = keeps_lines.then_some(columns.len());
        if keeps_lines {
            columns.push(None);
            kinds.push(Layout::BYTES);
        }
        let shown = columns.len();
        let mut keys = Vec::with_capacity(key_columns.len());
        for &column in key_columns {
            if let Some(position) = value_positions[column] {
                keys.push(position);
            } else {
                keys.push(columns.len());
                columns.push(Some(column));
                kinds.push((fields[column].data_type(), false));
            }
        }
        Self {
            layout: Layout::with_json_line(kinds, json_line),
            read: columns.iter().flatten().copied().collect(),
            keeps_codes: vec![false; columns.len()],
            columns,
            shown,
            keys,
            rule,
            schema: binding.schema.clone(),
        }
    }

    /// The layout of the rows without the values of their keys.
    pub fn shown_layout(&self) -> Arc<Layout> {
        let kinds = (0..self.shown).map(|position| self.layout.kind(position));
        Layout::with_json_line(kinds, self.layout.json_line())
    }

    /// The source's columns that make the key, with their names.
    fn key_columns(&self) -> impl Iterator<Item = (usize, &str)> {
        let columns = self
            .keys
            .iter()
            .filter_map(|&position| self.columns[position]);
        columns.map(|column| (column, self.schema.fields()[column].name()))
    }
}

/// Fails at the first of the `keep` rows that lacks a value in one of these named columns.
fn check_keys_present<'n>(
    keys: impl Iterator<Item = (usize, &'n str)>,
    batch: &dyn Batch,
    keep: &[u64],
) -> Result<()> {
    let first_missing = keys
        .filter_map(|(column, name)| Some((first_missing_row(batch, column, keep)?, column, name)))
        .min();
    let Some((row, column, name)) = first_missing else {
        return Ok(());
    };
    let mut report = RowError::MissingKey {
        column: name.into(),
    }
    .report();
    report.record = Some(batch.record(row));
    report.column = Some((column + 1, name.into()));
    Err(report.error())
}

fn first_missing_row(batch: &dyn Batch, column: usize, keep: &[u64]) -> Option<usize> {
    let values = batch.column(column);
    for (index, kept) in keep.iter().enumerate() {
        let missing = kept & !values.present_word(index);
        if missing != 0 {
            return Some(WORD_ROWS * index + missing.trailing_zeros() as usize);
        }
    }
    None
}

/// Finds the origin of each row of one batch.
#[derive(Clone, Copy)]
pub struct Origins<'a> {
    /// The origins, if the batch has its own. Otherwise the live rows of the task are numbered.
    given: Option<&'a [u64]>,
    /// The live rows of the task before this batch.
    before: u64,
    live: &'a [u64],
    are_all_live: bool,
}

impl<'a> Origins<'a> {
    /// The origins of the rows of a batch.
    pub fn new(batch: &'a dyn Batch, rows: Rows<'a>) -> Self {
        Self {
            given: batch.origins(),
            before: rows.before,
            live: rows.live,
            are_all_live: bits::count(rows.live) >= batch.rows(),
        }
    }

    /// The origin of a row.
    #[inline(always)]
    pub fn of(&self, row: usize) -> u64 {
        match self.given {
            Some(origins) => origins[row],
            None => self.position(row),
        }
    }

    /// The live rows of the task before a row.
    #[inline(always)]
    pub fn position(&self, row: usize) -> u64 {
        if self.are_all_live {
            self.before + row as u64
        } else {
            self.before + self.live_rows_before(row) as u64
        }
    }

    #[inline(always)]
    fn live_rows_before(&self, row: usize) -> usize {
        let word = row / WORD_ROWS;
        let in_earlier_words = bits::count(&self.live[..word]);
        let in_this_word = self.live[word] & bits::low_bits(row % WORD_ROWS);
        in_earlier_words + in_this_word.count_ones() as usize
    }
}

/// One worker's sink, which emits a block whenever that is full.
pub struct Gather<'a> {
    spec: &'a GatherSpec,
    /// The block that is being filled.
    block: Block,
    /// The variable-length bytes that may be copied into a block at once.
    max_bytes: usize,
    /// The rows of the current batch that are to be copied.
    rows: Buffer<u32>,
    /// One for each position, if any may come as codes.
    dictionaries: Buffer<DictionaryCopy>,
    /// For each position, whether the current batch has it as codes of numbers that the block holds flat.
    is_direct: Buffer<bool>,
    /// What the dictionaries may take together.
    max_dictionary_bytes: usize,
    /// Room for copying raw text.
    scratch: Buffer<u8>,
    /// Whether the batches gave the origins. Otherwise those count from the start of the task.
    has_final_origins: bool,
}

/// The copy of a column's dictionary that blocks share.
#[derive(Default)]
struct DictionaryCopy {
    latest: PerEntry<Arc<Entries>>,
    /// Set if the current batch has the column as codes.
    in_use: Option<Arc<Entries>>,
}

impl<'a> Gather<'a> {
    /// A sink with an empty block of the usual size, which is charged to the run's budget.
    pub fn new(spec: &'a GatherSpec, context: &Context, memory: MemoryPlan) -> Result<Self> {
        let budget = &context.budget;
        let mut dictionaries = Buffer::new(budget);
        if spec.keeps_codes.contains(&true) {
            let unused = spec.columns.iter().map(|_| Ok(DictionaryCopy::default()));
            dictionaries = Buffer::collect(budget, unused)?;
        }
        Ok(Self {
            spec,
            block: Block::open(&spec.layout, memory, budget)?,
            max_bytes: memory.block_bytes(),
            rows: Buffer::new(budget),
            dictionaries,
            is_direct: Buffer::filled(budget, spec.columns.len(), false)?,
            max_dictionary_bytes: memory.dictionary_bytes(),
            scratch: Buffer::new(budget),
            has_final_origins: false,
        })
    }

    /// The dictionary that the current batch uses at a position, if any.
    fn entries_at(&self, position: usize) -> Option<&Arc<Entries>> {
        self.dictionaries.get(position)?.in_use.as_ref()
    }

    /// Loads each column that is gathered as values or as codes. Says whether the rows can join those
    /// of the block, which they cannot if a column has another dictionary now.
    fn load(&mut self, batch: &mut dyn Batch, rows: Rows<'_>) -> Result<bool> {
        let spec = self.spec;
        let mut can_join = true;
        let mut allowance = self.max_dictionary_bytes;
        for (position, &column) in spec.columns.iter().enumerate() {
            let Some(column) = column.filter(|_| !spec.layout.has_raw_text(position)) else {
                continue;
            };
            if spec.keeps_codes[position] {
                let copy = &mut self.dictionaries[position];
                copy.in_use = None;
                if let Some(coded) =
                    affordable_codes(batch, column, rows, &mut allowance, |own| own.bytes())?
                {
                    let physical_type = spec.layout.physical_type(position);
                    let make =
                        || Entries::copy_of(coded.dictionary, physical_type, self.rows.budget());
                    copy.in_use = copy.latest.get(coded.dictionary, rows.kept, make)?.cloned();
                }
                can_join &= self
                    .block
                    .vector(position)
                    .accepts(self.entries_at(position));
            }
            // Numbers go from a dictionary straight to the block, unless a rule looks at them first.
            let is_direct = spec.rule == KeyRule::Any
                && spec.layout.physical_type(position) != PhysicalType::Bytes
                && self.entries_at(position).is_none()
                && batch.load_codes(column, rows.keep)?
                && batch
                    .codes(column)
                    .is_some_and(|coded| coded.dictionary.values.lanes().is_some());
            self.is_direct[position] = is_direct;
            if self.entries_at(position).is_none() && !is_direct {
                batch.load(column, rows.keep)?;
            }
        }
        Ok(can_join)
    }

    /// The bytes that some rows have in the text and binary columns that are copied as values.
    fn variable_bytes(
        &self,
        batch: &dyn Batch,
        lines: Option<Column<'_>>,
        rows: &Selection<'_>,
    ) -> usize {
        let mut total = 0;
        for (position, &column) in self.spec.columns.iter().enumerate() {
            if self.spec.layout.has_raw_text(position)
                || self.entries_at(position).is_some()
                || self.is_direct[position]
            {
                continue;
            }
            total += match column.map(|column| batch.column(column)).or(lines) {
                Some(column) => rows.text_bytes(column.values),
                None => {
                    let lines = rows.rows.iter().map(|&row| batch.json_line(row as usize));
                    lines.map(<[u8]>::len).sum()
                }
            };
        }
        total
    }

    /// Copies the listed rows from index `start` on, as far as they fit the block. Returns how many
    /// it has copied.
    fn copy_rows(
        &mut self,
        batch: &dyn Batch,
        lines: Option<Column<'_>>,
        start: usize,
        kept: Rows<'_>,
    ) -> Result<usize> {
        let spec = self.spec;
        let end = self.rows.len().min(start + self.block.room());
        let mut rows = &self.rows[start..end];
        // A dictionary may stand for far more bytes than a block should hold.
        let bytes_of =
            |rows| self.variable_bytes(batch, lines, &Selection::of_mask(rows, kept.keep));
        while rows.len() > 1 && bytes_of(rows) > self.max_bytes {
            rows = &rows[..rows.len() / 2];
        }
        let selection = Selection::of_mask(rows, kept.keep);
        let block = &mut self.block;
        for (position, &column) in spec.columns.iter().enumerate() {
            let Some(column) = column else {
                if let Some(lines) = lines {
                    block.append(position, lines, &selection)?;
                    continue;
                }
                for (offset, &row) in rows.iter().enumerate() {
                    block.set(position, offset, Cell::Bytes(batch.json_line(row as usize)))?;
                }
                continue;
            };
            let copy = self.dictionaries.get(position);
            if let Some(entries) = copy.and_then(|copy| copy.in_use.as_ref())
                && let Some(coded) = batch.codes(column)
            {
                block.append_codes(position, coded, entries, &selection)?;
            } else if self.is_direct[position]
                && let Some(coded) = batch.codes(column)
            {
                block.append_decoded(position, coded, &selection)?;
            } else if spec.layout.has_raw_text(position)
                && let Some(raw_text) = batch.raw_text(column)
            {
                block.append_raw_text(position, &raw_text, &selection, &mut self.scratch)?;
            } else {
                block.append(position, batch.column(column), &selection)?;
            }
        }
        let origins = Origins::new(batch, kept);
        self.has_final_origins = origins.given.is_some();
        let row_origins = rows.iter().map(move |&row| origins.of(row as usize));
        block.set_numbers(spec.layout.origin(), row_origins)?;
        block.advance(rows.len())?;
        Ok(rows.len())
    }

    /// Copies the kept rows of a batch, and hands each block that this fills to `emit`.
    pub fn gather(
        &mut self,
        batch: &mut dyn Batch,
        rows: Rows<'_>,
        emit: &mut dyn FnMut(Block, bool) -> Flow,
    ) -> Flow {
        self.gather_printed(batch, None, rows, emit)
    }

    /// The same, with these `lines` in place of the source's.
    pub fn gather_printed(
        &mut self,
        batch: &mut dyn Batch,
        lines: Option<Column<'_>>,
        rows: Rows<'_>,
        emit: &mut dyn FnMut(Block, bool) -> Flow,
    ) -> Flow {
        if rows.kept == 0 {
            return Ok(());
        }
        if !self.load(batch, rows)? {
            self.seal(emit)?;
        }
        if self.spec.rule == KeyRule::Present {
            check_keys_present(self.spec.key_columns(), batch, rows.keep)?;
        }
        rows.list(&mut self.rows)?;
        let mut copied = 0;
        while copied < self.rows.len() {
            copied += self.copy_rows(batch, lines, copied, rows)?;
            if self.block.is_full() {
                self.seal(emit)?;
            }
        }
        Ok(())
    }

    /// Hands the block to `emit` if it has rows, and says whether its origins are final.
    pub fn seal(&mut self, emit: &mut dyn FnMut(Block, bool) -> Flow) -> Flow {
        match self.block.seal()? {
            Some(block) => emit(block, self.has_final_origins),
            None => Ok(()),
        }
    }
}

impl Sink for Gather<'_> {
    fn reads(&self) -> Reads<'_> {
        Reads {
            columns: &self.spec.read,
            values: true,
            text: true,
        }
    }

    fn add_batch(
        &mut self,
        batch: &mut dyn Batch,
        rows: Rows<'_>,
        outlet: &mut dyn Outlet,
    ) -> Flow {
        self.gather(batch, rows, &mut |block, is_placed| {
            outlet.emit(Piece::Block { block, is_placed })
        })
    }

    fn flush(&mut self, outlet: &mut dyn Outlet) -> Flow {
        self.seal(&mut |block, is_placed| outlet.emit(Piece::Block { block, is_placed }))
    }
}
