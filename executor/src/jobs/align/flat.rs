//! An alignment as a flat table, with one row for each entry.
//!
//! The columns are the key, the status, the left side's other columns as `before.*`, and the right
//! side's as `after.*`. Entries are copied a run at a time. **A run must not cross the end of any
//! block**, neither of the two inputs nor of the output.

use tamis_core::{
    Result,
    budget::Buffer,
    schema::{Field, renamed},
    text,
    types::DataType,
    value::Cell,
};

use super::{
    alignment::{Alignment, Status},
    side::Side,
};
use crate::{
    ops::group::generated::{Emitter, GeneratedRows, OutputColumn},
    planner::Query,
    runtime::{context::Context, pool::Flow},
    storage::{Block, Cursor},
};

/// A check of the context reads the clock, which takes longer than a short run of entries does.
const ENTRIES_PER_CHECK: u64 = 4096;

/// Generates the rows of the flat table.
struct FlatAlignment {
    alignment: Alignment,
    only_changes: bool,
    /// For each column of the key, whether its two types or units differ. Such a column is shown as
    /// text, so that each entry keeps its own form.
    key_is_text: Vec<bool>,
    copies: [Vec<ColumnCopy>; 2],
}

/// Where a column outside the key comes from and goes to.
struct ColumnCopy {
    input: usize,
    output: usize,
}

impl Alignment {
    /// A scan of the key, the status, and the other columns of each side. With `only_changes`, the
    /// entries whose status is [`Status::Same`] are left out.
    pub fn flat(&self, only_changes: bool) -> Result<Query> {
        let [left, right] = &self.sides;
        let left_layout = &left.table.store.layout;
        let right_layout = &right.table.store.layout;
        let mut columns = Vec::new();
        let mut key_is_text = Vec::new();
        for (left_part, right_part) in left.key.iter().zip(&right.key) {
            let field = &left_part.field;
            let is_text = left_layout.kind(left_part.column)
                != right_layout.kind(right_part.column)
                || field.unit() != right_part.field.unit();
            key_is_text.push(is_text);
            columns.push(if is_text {
                OutputColumn::from_input(Field::new(field.name(), DataType::String), false)
            } else {
                OutputColumn::from_input(field.clone(), left_layout.has_raw_text(left_part.column))
            });
        }
        columns.push(OutputColumn::added(Field::new("status", DataType::String)));
        let left_copies = add_value_columns(left, "before", &mut columns);
        let right_copies = add_value_columns(right, "after", &mut columns);
        let flat = FlatAlignment {
            alignment: self.clone(),
            only_changes,
            key_is_text,
            copies: [left_copies, right_copies],
        };
        let rows = GeneratedRows::new(&left.table, columns, move |context, out| {
            flat.emit(context, out)
        })?;
        Ok(Query::of_rows("an alignment".into(), rows).after(&left.table.receipt))
    }
}

/// Appends the columns of a side that are outside the key, and says how to fill them.
fn add_value_columns(
    side: &Side,
    prefix: &str,
    columns: &mut Vec<OutputColumn>,
) -> Vec<ColumnCopy> {
    let mut copies = Vec::new();
    for (input, field) in side.value_columns() {
        let output = columns.len();
        copies.push(ColumnCopy { input, output });
        let field = renamed(field, &format!("{prefix}.{}", field.name())).with_nullable(true);
        let has_raw_text = side.table.store.layout.has_raw_text(input);
        columns.push(OutputColumn::renamed(field, has_raw_text));
    }
    copies
}

impl FlatAlignment {
    fn emit(&self, context: &Context, out: &mut Emitter<'_, '_, '_, '_>) -> Flow {
        let budget = &context.budget;
        let [left, right] = self.alignment.tables();
        let mut walk = self.alignment.walk(budget);
        let mut left_cursor = Cursor::new(&left.store, budget);
        let mut right_cursor = Cursor::new(&right.store, budget);
        // One flag for each entry of a run. An entry with one side counts as a change.
        let mut is_changed = Buffer::new(budget);
        let mut selections = [Buffer::new(budget), Buffer::new(budget)];
        let status_column = self.key_is_text.len();
        let mut unchecked_entries = 0;
        while let Some(next) = walk.peek(1)? {
            if unchecked_entries >= ENTRIES_PER_CHECK {
                context.check()?;
                unchecked_entries = 0;
            }
            let output = out.block()?;
            let [left_row, right_row] = next.first.by_side();
            let inputs = [
                seek(&mut left_cursor, left_row)?,
                seek(&mut right_cursor, right_row)?,
            ];
            let mut max_entries = output.room();
            for (input, first) in inputs.iter().flatten() {
                max_entries = max_entries.min(input.rows() - first);
            }
            let Some(run) = walk.peek(max_entries as u64)? else {
                break;
            };
            walk.advance(run);
            unchecked_entries += run.count;

            is_changed.clear();
            is_changed.resize(
                run.count as usize,
                left_row.is_none() || right_row.is_none(),
            )?;
            if let [
                Some((left_block, left_first)),
                Some((right_block, right_first)),
            ] = inputs
            {
                let blocks = [left_block, right_block];
                self.alignment
                    .mark_changes(blocks, [left_first, right_first], &mut is_changed);
            }

            let key_side = if left_row.is_some() { 0 } else { 1 };
            for (side, selection) in selections.iter_mut().enumerate() {
                let Some((input, first)) = inputs[side] else {
                    continue;
                };
                let rows = self
                    .shown(&is_changed)
                    .map(|(entry, _)| (first + entry) as u32);
                selection.clear();
                selection.room(is_changed.len())?.extend(rows);
                for copy in &self.copies[side] {
                    output.copy(copy.output, input.column(copy.input), selection)?;
                }
                if side == key_side {
                    self.copy_key(&self.alignment.sides[side], input, selection, output)?;
                }
            }

            let mut added = 0;
            for (_, &is_changed) in self.shown(&is_changed) {
                let word = Status::of(run, is_changed).word();
                output.set(status_column, added, Cell::Bytes(word.as_bytes()))?;
                added += 1;
            }
            output.advance(added)?;
        }
        Ok(())
    }

    /// The entries of a run that go into the table, each as its position and its flag.
    fn shown<'a>(&self, is_changed: &'a [bool]) -> impl Iterator<Item = (usize, &'a bool)> {
        let shows_all = !self.only_changes;
        let entries = is_changed.iter().enumerate();
        entries.filter(move |(_, is_changed)| **is_changed || shows_all)
    }

    /// Sets the key and the origin of the rows that are being added to `output`.
    fn copy_key(&self, side: &Side, input: &Block, rows: &[u32], output: &mut Block) -> Result<()> {
        for (column, (part, &is_text)) in side.key.iter().zip(&self.key_is_text).enumerate() {
            if is_text && !input.layout().has_raw_text(part.column) {
                for (offset, &row) in rows.iter().enumerate() {
                    let cell = input.value(part.column, row as usize);
                    let text = text::to_string(cell, part.field.data_type());
                    output.set(column, offset, Cell::Bytes(text.as_bytes()))?;
                }
            } else {
                output.copy(column, input.column(part.column), rows)?;
            }
        }
        let origins = rows.iter().map(|&row| input.origins()[row as usize]);
        output.set_numbers(output.layout().origin(), origins)?;
        Ok(())
    }
}

/// The block that holds a row and the row's position in it, if there is a row.
#[inline(always)]
fn seek(cursor: &mut Cursor, row: Option<u64>) -> Result<Option<(&Block, usize)>> {
    let Some(row) = row else {
        return Ok(None);
    };
    let (block, position) = cursor.seek(row)?;
    Ok(Some((block, position)))
}
