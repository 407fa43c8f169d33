//! Aligns two sources by key: a full outer join of the first row with each key on each side.
//!
//! The rows of both sides are numbered, the left's first, and each right row is given the number of
//! the first row with its key. Sorted by that number, the right rows follow the order of their
//! partners on the left, and those without a partner come last, in their own order.
//!
//! **Wherever there is an array of two, the left side is first.**

use std::sync::Arc;

use tamis_core::{
    ErrorKind, Result,
    budget::Budget,
    name::Name,
    schema::Field,
    text,
    types::DataType,
    types::FloatOrder,
    value::{Cell, Value},
};

use tamis_vm::kernel::Pair;

use super::{
    side::{Side, shared_columns, take_differing_units, uncompared_names},
    walk::{EntryRows, EntryRun, Matches, Walk},
};
use crate::{
    exec::table::Table,
    ops::group::{
        error::{GroupError, unshared_columns},
        first_rows::first_rows,
        key::KeyFormat,
        key_columns::key_values,
    },
    planner::Query,
    runtime::{context::Context, receipt::Receipt},
    storage::{Block, Cursor, Store, keys::canonical_json, sort::sort},
};

/// How the two sides of an entry compare.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// Both have the key, and equal values in the columns that they share.
    Same,
    /// Both have the key, and differ in a column that they share.
    Changed,
    /// Only the left has the key.
    LeftOnly,
    /// Only the right has the key.
    RightOnly,
    /// An earlier row of the same side has the key. This row stands alone.
    Duplicate,
}

/// What an alignment does with a row whose key an earlier row of its side has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Duplicates {
    /// It fails, and shows both rows.
    Refuse,
    /// It gives the row the status [`Status::Duplicate`].
    Report,
}

impl Status {
    /// The word for it in a flat table.
    pub fn word(self) -> &'static str {
        match self {
            Self::Same => "same",
            Self::Changed => "changed",
            Self::LeftOnly => "left_only",
            Self::RightOnly => "right_only",
            Self::Duplicate => "duplicate",
        }
    }

    /// The status of an entry. `is_changed` matters only if both sides have a row.
    pub(super) fn of(run: EntryRun, is_changed: bool) -> Self {
        match run.first {
            _ if run.is_duplicate => Self::Duplicate,
            EntryRows::Left(_) => Self::LeftOnly,
            EntryRows::Right(_) => Self::RightOnly,
            EntryRows::Both { .. } if is_changed => Self::Changed,
            EntryRows::Both { .. } => Self::Same,
        }
    }
}

/// A key, the row that has it on each side, and how those rows compare.
pub type Entry = (Vec<Value>, [Option<Table>; 2], Status);

/// Two tables whose rows have been matched by key.
#[derive(Clone, Debug)]
pub struct Alignment {
    pub(super) sides: [Side; 2],
    pub(super) matches: Matches,
    shared: Vec<SharedColumn>,
    /// The names of the columns outside the key that only one side has.
    pub uncompared: [Vec<String>; 2],
    /// The number of entries, which is that of the distinct keys and the duplicates.
    pub count: u64,
}

/// A column outside the key that both sides have.
#[derive(Clone, Debug)]
struct SharedColumn {
    /// Its position on each side.
    columns: [usize; 2],
    /// How its values compare, if its two types can be compared.
    comparison: Option<Pair>,
}

impl SharedColumn {
    fn new(sides: [&Side; 2], columns: [usize; 2], order: FloatOrder) -> Self {
        let fields = [0, 1].map(|side| &sides[side].table.schema.fields()[columns[side]]);
        Self {
            columns,
            comparison: Pair::new(fields, false, order).ok(),
        }
    }
}

/// Reads two sources and matches their rows by a key. That and the `compared` columns are pairs of
/// names. The limits are those of `left`.
pub fn align(
    left: &Query,
    right: &Query,
    key: &[[String; 2]],
    compared: &[[String; 2]],
    duplicates: Duplicates,
) -> Result<Alignment> {
    let names = |side: usize| Vec::from_iter(key.iter().map(|pair| pair[side].clone()));
    let context = &Context::new(left)?;
    let order = left.float_order;
    let (mut left, left_key) = Side::collect(context, left, &names(0))?;
    context.watch_next(right);
    let (mut right, right_key) = Side::collect(context, right, &names(1))?;
    let mut pairs = Vec::new();
    for [left_name, right_name] in compared {
        pairs.push([
            left.table.schema.find(left_name, ErrorKind::Usage)?,
            right.table.schema.find(right_name, ErrorKind::Usage)?,
        ]);
    }
    let mut by_name = shared_columns(&left, &right);
    by_name.retain(|own| {
        pairs
            .iter()
            .all(|pair| pair[0] != own[0] && pair[1] != own[1])
    });
    pairs.extend(by_name);
    let uncompared = uncompared_names([&left, &right], &pairs);
    if pairs.is_empty() && uncompared.iter().any(|names| !names.is_empty()) {
        return Err(GroupError::NothingToCompare(uncompared).into());
    }
    take_differing_units([&mut left, &mut right], &pairs)?;
    let compared = |&columns: &[usize; 2]| SharedColumn::new([&left, &right], columns, order);
    let shared = pairs.iter().map(compared).collect();
    // Nothing shows the types of a side without rows, and none of its keys is ever encoded.
    let fields_of = |own: &Side, other: &Side| match own.table.row_count() {
        0 if other.table.row_count() > 0 => other.key_fields(),
        _ => own.key_fields(),
    };
    let [left_format, right_format] = KeyFormat::pair(
        [&left_key, &right_key],
        [&fields_of(&left, &right), &fields_of(&right, &left)],
        order,
    )?;
    let firsts = first_rows(
        &[
            (&left.table.store, &left_format),
            (&right.table.store, &right_format),
        ],
        context,
    )?;
    let has_repeats = has_repeats(
        &left,
        &mut Cursor::new(&firsts, &context.budget),
        duplicates,
    )?;
    let left_firsts = has_repeats.then(|| firsts.clone());

    let [sorted_rows, partners] = sort(right.table.store.clone(), firsts, context)?;
    right.table = right.table.over(sorted_rows);
    let left_rows = left.table.row_count();
    let (right_only, has_right_repeats) =
        count_right_only(&right, &partners, left_rows, duplicates, &context.budget)?;
    left.table.receipt = Arc::new(Receipt::clone(&left.table.receipt).closed(context));
    let matches = Matches {
        partners_start: partners.rows - right.table.row_count(),
        partners,
        left_firsts,
        has_right_repeats,
    };
    Ok(Alignment {
        sides: [left, right],
        matches,
        shared,
        uncompared,
        count: left_rows + right_only,
    })
}

/// Whether some left row is not the first with its key, unless that is refused.
fn has_repeats(left: &Side, firsts: &mut Cursor, duplicates: Duplicates) -> Result<bool> {
    for row in 0..left.table.row_count() {
        let first = firsts.number(row)?;
        match duplicates {
            _ if first == row => {}
            Duplicates::Refuse => return Err(left.duplicate_key("left", first, row)?),
            Duplicates::Report => return Ok(true),
        }
    }
    Ok(false)
}

/// Counts the sorted right rows that have no partner, among them those that repeat a key, and says whether
/// any does.
fn count_right_only(
    right: &Side,
    partners: &Arc<Store>,
    left_rows: u64,
    duplicates: Duplicates,
    budget: &Budget,
) -> Result<(u64, bool)> {
    let right_rows = right.table.row_count();
    let start = partners.rows - right_rows;
    let mut cursor = Cursor::new(partners, budget);
    let mut previous = None;
    let mut count = 0;
    let mut has_repeats = false;
    for row in 0..right_rows {
        let first = cursor.number(start + row)?;
        let is_repeat = previous == Some(first);
        if is_repeat && duplicates == Duplicates::Refuse {
            return Err(right.duplicate_key("right", row - 1, row)?);
        }
        previous = Some(first);
        count += u64::from(is_repeat || first >= left_rows);
        has_repeats |= is_repeat;
    }
    Ok((count, has_repeats))
}

impl Alignment {
    /// A sentence that names the columns which were not compared, or only as text, if there are any.
    pub fn warning(&self) -> Option<String> {
        let mut clauses = Vec::new();
        if self.uncompared.iter().any(|names| !names.is_empty()) {
            let columns = unshared_columns(&self.uncompared);
            clauses.push(format!("some columns were not compared: {columns}"));
        }
        let has_rows = self.tables().iter().all(|table| table.row_count() > 0);
        for column in self
            .shared
            .iter()
            .filter(|own| has_rows && own.comparison.is_none())
        {
            let [left, right] =
                [0, 1].map(|side| &self.sides[side].table.schema.fields()[column.columns[side]]);
            if left.data_type() != right.data_type() {
                clauses.push(format!(
                    "{} is {} on the left and {} on the right, so it was compared as text",
                    Name(left.name()),
                    left.data_type(),
                    right.data_type()
                ));
            }
        }
        (!clauses.is_empty()).then(|| clauses.join("; "))
    }

    /// The rows of each side. The right rows are in the order of the entries.
    pub fn tables(&self) -> [&Table; 2] {
        self.sides.each_ref().map(|side| &side.table)
    }

    /// A position before the first entry, for [`next_entry`](Self::next_entry).
    pub fn walk(&self, budget: &Budget) -> Walk {
        let rows = self.tables().map(|table| 0..table.row_count());
        Walk::new(&self.matches, rows, budget)
    }

    /// The entry at `walk`, which moves past it.
    pub fn next_entry(&self, walk: &mut Walk) -> Result<Option<Entry>> {
        let Some(run) = walk.peek(1)? else {
            return Ok(None);
        };
        walk.advance(run);
        let is_changed = match run.first {
            EntryRows::Both { left, right } => self.rows_differ(left, right)?,
            EntryRows::Left(_) | EntryRows::Right(_) => false,
        };
        let [left, right] = &self.sides;
        let key = match run.first {
            EntryRows::Both { left: row, .. } | EntryRows::Left(row) => {
                key_values(&left.table, &left.key, row)?
            }
            EntryRows::Right(row) => key_values(&right.table, &right.key, row)?,
        };
        let [left_row, right_row] = run.first.by_side();
        let tables = [
            left_row.map(|row| left.table.slice(row..row + 1)),
            right_row.map(|row| right.table.slice(row..row + 1)),
        ];
        Ok(Some((key, tables, Status::of(run, is_changed))))
    }

    fn rows_differ(&self, left_row: u64, right_row: u64) -> Result<bool> {
        let [left, right] = self.tables();
        let mut is_changed = [false];
        left.with_row(left_row, |left_block, left_row| {
            right.with_row(right_row, |right_block, right_row| {
                let blocks = [left_block, right_block];
                self.mark_changes(blocks, [left_row, right_row], &mut is_changed);
            })
        })??;
        Ok(is_changed[0])
    }

    /// Compares consecutive pairs of rows, from `first` on, and sets the flag of each pair whose
    /// values differ.
    pub(super) fn mark_changes(
        &self,
        blocks: [&Block; 2],
        first: [usize; 2],
        is_changed: &mut [bool],
    ) {
        for SharedColumn {
            columns,
            comparison,
        } in &self.shared
        {
            let [left, right] = [0, 1].map(|side| ComparedColumn {
                block: blocks[side],
                column: columns[side],
                field: &self.sides[side].table.schema.fields()[columns[side]],
            });
            let left_cells = left.block.column(left.column);
            let right_cells = right.block.column(right.column);
            let is_stored_alike = left.block.layout().kind(left.column)
                == right.block.layout().kind(right.column)
                && left.field.unit() == right.field.unit();
            let are_nested =
                [left.field, right.field].map(Field::data_type) == [DataType::Nested; 2];
            for (offset, is_changed) in is_changed.iter_mut().enumerate() {
                let left_row = first[0] + offset;
                let right_row = first[1] + offset;
                // Equal text means equal values, so it need not be parsed.
                if is_stored_alike
                    && let Cell::Bytes(left_text) = left_cells.cell(left_row)
                    && let Cell::Bytes(right_text) = right_cells.cell(right_row)
                    && left_text == right_text
                {
                    continue;
                }
                let left_value = left.block.value(left.column, left_row);
                let right_value = right.block.value(right.column, right_row);
                *is_changed |= if left_value == Cell::Missing || right_value == Cell::Missing {
                    left_value != right_value
                } else if are_nested
                    && let (Cell::Bytes(own), Cell::Bytes(other)) = (left_value, right_value)
                {
                    canonical_json(own) != canonical_json(other)
                } else if let Some(comparison) = comparison {
                    comparison.compare(left_value, right_value).is_ne()
                } else {
                    // Types that cannot be compared, as when one side's numbers were read as text,
                    // are compared as text.
                    left.field.unit() != right.field.unit()
                        || left.text(left_row) != right.text(right_row)
                };
            }
        }
    }
}

/// One side of a shared column, in one block.
struct ComparedColumn<'a> {
    block: &'a Block,
    column: usize,
    field: &'a Field,
}

impl ComparedColumn<'_> {
    /// A value as the input wrote it, if that was kept, and otherwise as tamis writes it.
    fn text(&self, row: usize) -> String {
        match self.block.column(self.column).cell(row) {
            Cell::Bytes(raw) if self.block.layout().has_raw_text(self.column) => {
                String::from_utf8_lossy(raw).into_owned()
            }
            cell => text::to_string(cell, self.field.data_type()),
        }
    }
}
