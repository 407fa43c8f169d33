//! An alignment as a flat table, with one row for each entry.
//!
//! The columns are the key, the status, the left side's other columns as `before.*`, and the right
//! side's as `after.*`. Entries are copied a run at a time. **A run must not cross the end of any
//! block**, neither of the two inputs nor of the output.

use std::ops::Range;

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    schema::{Field, renamed},
    text,
    types::{DataType, Family, type_info},
    value::Cell,
};

use super::{
    alignment::{Alignment, Status},
    side::Side,
    walk::Walk,
};
use crate::{
    exec::cast::{Cast, common_type},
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
    key_forms: Vec<KeyForm>,
    copies: [Vec<ColumnCopy>; 2],
}

/// How the two sides of one column of the key become one column.
#[derive(Clone, Copy, PartialEq)]
enum KeyForm {
    /// Both store it alike, so its cells are copied.
    Stored,
    /// One type holds the values of both.
    Value,
    /// Their types or units differ, so each entry keeps its own text. That stands for a number if one type
    /// holds them all.
    Text,
}

/// The output column for the part of the key at a position, and its form.
fn key_column([left, right]: &[Side; 2], position: usize) -> Result<(OutputColumn, KeyForm)> {
    let [own, other] = [left, right].map(|side| &side.key[position]);
    let kind = left.table.store.layout.kind(own.column);
    let has_same_unit = own.field.unit() == other.field.unit();
    if has_same_unit && kind == right.table.store.layout.kind(other.column) {
        let (_, has_raw_text) = kind;
        let column = OutputColumn::from_input(own.field.clone(), has_raw_text);
        return Ok((column, KeyForm::Stored));
    }
    let common = match (own.field.data_type(), other.field.data_type()) {
        _ if right.table.row_count() == 0 => Some(&own.field),
        _ if left.table.row_count() == 0 => Some(&other.field),
        _ if !has_same_unit => None,
        (DataType::Int32, DataType::Int64) => Some(&other.field),
        (DataType::Int64, DataType::Int32) => Some(&own.field),
        (own_type, other_type) => (own_type == other_type).then_some(&own.field),
    };
    if let Some(field) = common {
        let column = OutputColumn::from_input(renamed(field, own.field.name()), false);
        return Ok((column, KeyForm::Value));
    }
    let mut column =
        OutputColumn::from_input(Field::new(own.field.name(), DataType::String), false);
    let wider_type = common_type(own.field.data_type(), other.field.data_type());
    if let Some(wider_type) = wider_type.filter(|&own| type_info(own).family == Family::Number)
        && has_same_unit
    {
        let field = Field::new(own.field.name(), wider_type).with_unit(own.field.unit().cloned());
        if keys_fit(left, position, &field)? && keys_fit(right, position, &field)? {
            column = OutputColumn::from_input(field, true);
        }
    }
    Ok((column, KeyForm::Text))
}

/// Whether a wider field holds each value of the part of a side's key at a position.
fn keys_fit(side: &Side, position: usize, wider: &Field) -> Result<bool> {
    let part = &side.key[position];
    let Ok(Some(cast)) = Cast::between(&part.field, wider) else {
        return Ok(true);
    };
    let store = &side.table.store;
    for number in 0..store.blocks() {
        let (_, block) = store.block(number, &Budget::unlimited())?;
        let mut values = (0..block.rows()).map(block.values(part.column));
        if values.any(|value| cast.apply(value).is_none()) {
            return Ok(false);
        }
    }
    Ok(true)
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
        let keys = (0..left.key.len()).map(|position| key_column(&self.sides, position));
        let (mut columns, key_forms): (Vec<_>, Vec<_>) = keys.collect::<Result<_>>()?;
        columns.push(OutputColumn::added(Field::new("status", DataType::String)));
        let left_copies = add_value_columns(left, "before", &mut columns);
        let right_copies = add_value_columns(right, "after", &mut columns);
        let flat = FlatAlignment {
            alignment: self.clone(),
            only_changes,
            key_forms,
            copies: [left_copies, right_copies],
        };
        let cuts = self.matches.cuts(
            [left, right].map(|side| side.table.row_count()),
            &Budget::unlimited(),
        )?;
        let tasks = cuts.len() as u64 - 1;
        let rows = GeneratedRows::new(&left.table, columns, tasks, move |task, context, out| {
            let [start, end] = [cuts[task as usize], cuts[task as usize + 1]];
            flat.emit([start[0]..end[0], start[1]..end[1]], context, out)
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
    fn emit(
        &self,
        rows: [Range<u64>; 2],
        context: &Context,
        out: &mut Emitter<'_, '_, '_, '_>,
    ) -> Flow {
        let budget = &context.budget;
        let [left, right] = self.alignment.tables();
        let mut walk = Walk::new(&self.alignment.matches, rows, budget);
        let mut left_cursor = Cursor::new(&left.store, budget);
        let mut right_cursor = Cursor::new(&right.store, budget);
        // One flag for each entry of a run. An entry with one side counts as a change.
        let mut is_changed = Buffer::new(budget);
        let mut selections = [Buffer::new(budget), Buffer::new(budget)];
        let status_column = self.key_forms.len();
        let mut unchecked_entries = 0;
        while let Some(mut run) = walk.peek(out.block()?.room() as u64)? {
            if unchecked_entries >= ENTRIES_PER_CHECK {
                context.check()?;
                unchecked_entries = 0;
            }
            let output = out.block()?;
            let [left_row, right_row] = run.first.by_side();
            let inputs = [
                seek(&mut left_cursor, left_row)?,
                seek(&mut right_cursor, right_row)?,
            ];
            for (input, first) in inputs.iter().flatten() {
                run.count = run.count.min((input.rows() - first) as u64);
            }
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
        for (column, (part, &form)) in side.key.iter().zip(&self.key_forms).enumerate() {
            let has_raw_text = input.layout().has_raw_text(part.column);
            if form == KeyForm::Stored || (form == KeyForm::Text && has_raw_text) {
                output.copy(column, input.column(part.column), rows)?;
                continue;
            }
            for (offset, &row) in rows.iter().enumerate() {
                let cell = input.value(part.column, row as usize);
                if form == KeyForm::Value {
                    output.set(column, offset, cell)?;
                } else {
                    let text = text::to_string(cell, part.field.data_type());
                    output.set(column, offset, Cell::Bytes(text.as_bytes()))?;
                }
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
