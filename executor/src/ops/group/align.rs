//! Two sources side by side, by key.
//!
//! The rows of both are numbered, the left's first, and each right row is given the number of the
//! first row with its key. Sorted by that, the right rows follow the left's order, and those
//! without a partner come last in their own.

use crate::runtime::memory::Share;
use std::{ops::Range, sync::Arc};

use tamis_core::{
    ErrorKind, Result,
    budget::{Budget, Buffer},
    error::{Fault, Report, excerpt},
    schema::{Field, renamed},
    text,
    types::DataType,
    value::{Cell, Value},
};
use tamis_vm::kernel::Pair;

use super::{
    generated::{Generated, with_free_names},
    groups::{Keyed, key_values},
    index::first_rows,
    key::KeyFormat,
};
use crate::{
    exec::{binding::Binding, gather::KeyRule, source::RunOptions, table::Table},
    ops::jobs::collect_in,
    plan::Plan,
    runtime::context::Context,
    storage::{Block, Cursor, Store, sort::sort},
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
}

impl Status {
    /// The word for it in a flat table.
    pub fn word(self) -> &'static str {
        ["same", "changed", "left_only", "right_only"][self as usize]
    }
}

#[derive(Clone, Debug)]
struct Side {
    table: Table,
    key: Vec<(Field, usize)>,
}

impl Side {
    /// The selected columns outside the key.
    fn others(&self) -> impl Iterator<Item = (usize, &Field)> {
        self.table
            .schema
            .fields()
            .iter()
            .enumerate()
            .filter(|(column, _)| self.key.iter().all(|(_, place)| place != column))
    }

    fn duplicate(&self, name: &str, rows: [u64; 2]) -> Result<tamis_core::Error> {
        let key: Vec<String> = key_values(&self.table, &self.key, rows[0])?
            .iter()
            .map(|part| format!("\"{}\"", excerpt(part.to_string().as_bytes(), 60)))
            .collect();
        let [first, second] = rows.map(|row| {
            self.table
                .with_row(row, |block, row| block.origins()[row] + 1)
        });
        let message = format!(
            "the key {} is in row {} and again in row {} of the {name} side",
            key.join(", "),
            first?,
            second?
        );
        let path = if let [only] = &self.table.receipt.facts.sources[..] {
            only.path.as_deref()
        } else {
            None
        };
        Ok(Report::new(ErrorKind::Data(Fault::Key), message)
            .in_file(path)
            .help("add a column to the key, or keep one row for each with `unique`")
            .error())
    }
}

#[derive(Clone, Debug)]
pub struct Alignment {
    sides: [Side; 2],
    /// Its last numbers are those of the sorted right rows.
    firsts: Arc<Store>,
    /// The columns that both sides have, and how they compare if their types can.
    shared: Vec<([usize; 2], Option<Pair>)>,
    pub count: u64,
}

pub fn align(left: &Plan, right: &Plan, names: &[String]) -> Result<Alignment> {
    let context = &Context::new(left)?;
    let collect = |plan: &Plan| -> Result<(Side, Vec<usize>)> {
        let key = std::cell::Cell::new(Vec::new());
        let gather = |binding: &Binding| {
            let keyed = Keyed::new(binding, names, KeyRule::Present)?;
            key.set(keyed.key);
            Ok((keyed.gathering, binding.output.clone()))
        };
        let (table, gathering) = collect_in(
            context,
            plan,
            RunOptions {
                needs_values: true,
                keys: names.to_vec(),
                ..RunOptions::default()
            },
            Share::ONE_OF_TWO_TABLES,
            gather,
        )?;
        Ok((
            Side {
                table,
                key: key.take(),
            },
            gathering.keys,
        ))
    };
    let ((mut before, left_key), (mut after, right_key)) = (collect(left)?, collect(right)?);
    let fields = [&before, &after].map(|side| {
        side.key
            .iter()
            .map(|(field, _)| field.clone())
            .collect::<Vec<_>>()
    });
    let formats = KeyFormat::pair(
        [&left_key, &right_key],
        [&fields[0], &fields[1]],
        left.float_order,
    )?;
    let firsts = first_rows(
        &[
            (&before.table.store, &formats[0]),
            (&after.table.store, &formats[1]),
        ],
        context,
    )?;
    let (lefts, rights, mut numbers) = (
        before.table.row_count(),
        after.table.row_count(),
        Cursor::new(&firsts, &context.budget),
    );
    for row in 0..lefts {
        let first = numbers.number(row)?;
        if first != row {
            return Err(before.duplicate("left", [first, row])?);
        }
    }
    drop(numbers);
    let [store, firsts] = sort(after.table.store.clone(), firsts, context)?;
    after.table = after.table.over(store);
    let (mut numbers, mut last, mut count) = (Cursor::new(&firsts, &context.budget), None, lefts);
    for row in 0..rights {
        let first = numbers.number(firsts.rows - rights + row)?;
        if last.replace(first) == Some(first) {
            return Err(after.duplicate("right", [row - 1, row])?);
        }
        count += u64::from(first >= lefts);
    }
    let partner = |(column, field): (usize, &Field)| {
        let other = after.table.schema.position(field.name())?;
        Some((
            [column, other],
            Pair::new(
                [field, &after.table.schema.fields()[other]],
                false,
                left.float_order,
            )
            .ok(),
        ))
    };
    let shared = before.others().filter_map(partner).collect();
    before.table.close_receipt(context);
    Ok(Alignment {
        sides: [before, after],
        firsts,
        shared,
        count,
    })
}

/// Goes through the entries, a stretch of one kind at a time.
pub struct Walk {
    firsts: Cursor,
    /// Where the right rows start in `firsts`.
    offset: u64,
    rows: [Range<u64>; 2],
}

impl Walk {
    /// The first row on each side that has one, and how many entries of that kind follow from
    /// there, up to `most`.
    fn peek(&mut self, most: u64) -> Result<Option<([Option<u64>; 2], u64)>> {
        let [left, right] = self.rows.clone();
        let mut partner = |row: u64| {
            if row < right.end {
                self.firsts.number(self.offset + row)
            } else {
                Ok(u64::MAX)
            }
        };
        if left.is_empty() {
            return Ok((!right.is_empty())
                .then(|| ([None, Some(right.start)], most.min(right.end - right.start))));
        }
        let (most, next) = (most.min(left.end - left.start), partner(right.start)?);
        if next != left.start {
            return Ok(Some((
                [Some(left.start), None],
                most.min(next - left.start),
            )));
        }
        let mut count = 1;
        while count < most && partner(right.start + count)? == left.start + count {
            count += 1;
        }
        Ok(Some(([Some(left.start), Some(right.start)], count)))
    }

    fn advance(&mut self, rows: [Option<u64>; 2], count: u64) {
        self.rows
            .iter_mut()
            .zip(rows)
            .for_each(|(range, row)| range.start += row.map_or(0, |_| count));
    }
}

/// A key, the row on each side, and how they compare.
pub type Entry = (Vec<Value>, [Option<Table>; 2], Status);

impl Alignment {
    pub fn tables(&self) -> [&Table; 2] {
        self.sides.each_ref().map(|side| &side.table)
    }

    pub fn walk(&self, budget: &Budget) -> Walk {
        let rows = self.sides.each_ref().map(|side| 0..side.table.row_count());
        Walk {
            firsts: Cursor::new(&self.firsts, budget),
            offset: self.firsts.rows - rows[1].end,
            rows,
        }
    }

    pub fn next_entry(&self, walk: &mut Walk) -> Result<Option<Entry>> {
        let Some((rows, _)) = walk.peek(1)? else {
            return Ok(None);
        };
        walk.advance(rows, 1);
        let [left, right] = &self.sides;
        let (side, row, status) = match rows {
            [Some(a), Some(b)] => {
                let mut changed = [false];
                left.table.with_row(a, |x, a| {
                    right
                        .table
                        .with_row(b, |y, b| self.compare([x, y], [a, b], &mut changed))
                })??;
                (
                    left,
                    a,
                    if changed[0] {
                        Status::Changed
                    } else {
                        Status::Same
                    },
                )
            }
            [Some(row), None] => (left, row, Status::LeftOnly),
            [None, row] => (right, row.unwrap_or(0), Status::RightOnly),
        };
        let tables = [0, 1].map(|at| rows[at].map(|row| self.sides[at].table.slice(row..row + 1)));
        Ok(Some((
            key_values(&side.table, &side.key, row)?,
            tables,
            status,
        )))
    }

    /// Marks the pairs of rows, from `first` on, whose values differ.
    fn compare(&self, blocks: [&Block; 2], first: [usize; 2], changed: &mut [bool]) {
        for (columns, pair) in &self.shared {
            let fields = [0, 1].map(|side| &self.sides[side].table.schema.fields()[columns[side]]);
            let [a, b] = [0, 1].map(|side| blocks[side].column(columns[side]));
            let is_alike = blocks[0].layout().kind(columns[0])
                == blocks[1].layout().kind(columns[1])
                && fields[0].unit() == fields[1].unit();
            for (at, changed) in changed.iter_mut().enumerate() {
                if is_alike
                    && matches!((a.cell(first[0] + at), b.cell(first[1] + at)), (Cell::Bytes(a), Cell::Bytes(b)) if a == b)
                {
                    continue;
                }
                // Types that cannot be compared, as when one side's numbers were read as text, are
                // compared as text.
                let text =
                    |side: usize| match blocks[side].column(columns[side]).cell(first[side] + at) {
                        Cell::Bytes(text) if blocks[side].layout().has_raw_text(columns[side]) => {
                            String::from_utf8_lossy(text).into_owned()
                        }
                        cell => text::to_string(cell, fields[side].data_type()),
                    };
                *changed |= match (
                    [0, 1].map(|side| blocks[side].value(columns[side], first[side] + at)),
                    pair,
                ) {
                    ([a, b], _) if a == Cell::Missing || b == Cell::Missing => a != b,
                    ([a, b], Some(pair)) => pair.compare(a, b).is_ne(),
                    (_, None) => fields[0].unit() != fields[1].unit() || text(0) != text(1),
                };
            }
        }
    }

    /// The key, the status, and the other columns of each side.
    pub fn flat(&self, only_changes: bool) -> Result<Plan> {
        let kind = |side: &Side, column: usize| side.table.store.layout.kind(column);
        let [left, right] = &self.sides;
        // A key whose two types differ is shown as text, so that each entry keeps its own form.
        let mixed: Vec<bool> = left
            .key
            .iter()
            .zip(&right.key)
            .map(|(a, b)| kind(left, a.1) != kind(right, b.1) || a.0.unit() != b.0.unit())
            .collect();
        let key = |((field, place), mixed): (&(Field, usize), &bool)| {
            if *mixed {
                (Field::new(field.name(), DataType::String), false)
            } else {
                (field.clone(), kind(left, *place).1)
            }
        };
        let mut columns: Vec<_> = left
            .key
            .iter()
            .zip(&mixed)
            .map(key)
            .chain([(Field::new("status", DataType::String), false)])
            .collect();
        let mut starts = [0; 2];
        for (at, (side, prefix)) in self.sides.iter().zip(["before", "after"]).enumerate() {
            starts[at] = columns.len();
            columns.extend(side.others().map(|(column, field)| {
                (
                    renamed(field, &format!("{prefix}.{}", field.name())).with_nullable(true),
                    kind(side, column).1,
                )
            }));
        }
        let (own, others) = (
            self.clone(),
            self.sides
                .each_ref()
                .map(|side| side.others().map(|(column, _)| column).collect::<Vec<_>>()),
        );
        Generated::plan(
            &left.table,
            with_free_names(columns, |at| at >= mixed.len()),
            move |context, out| {
                let budget = &context.budget;
                let (mut walk, mut cursors) = (
                    own.walk(budget),
                    own.sides
                        .each_ref()
                        .map(|side| Cursor::new(&side.table.store, budget)),
                );
                let (mut changed, mut picked) = (
                    Buffer::new(budget),
                    [Buffer::new(budget), Buffer::new(budget)],
                );
                while let Some((rows, _)) = walk.peek(1)? {
                    context.check()?;
                    let ([a, b], block) = (&mut cursors, out.block()?);
                    let from = [
                        rows[0].map(|row| a.seek(row)).transpose()?,
                        rows[1].map(|row| b.seek(row)).transpose()?,
                    ];
                    let most = from
                        .iter()
                        .flatten()
                        .fold(block.room(), |most, (from, first)| {
                            most.min(from.rows() - first)
                        });
                    let count = walk.peek(most as u64)?.map_or(0, |(_, count)| count);
                    walk.advance(rows, count);
                    changed.clear();
                    changed.resize(count as usize, rows.contains(&None))?;
                    if let [Some((a, first_a)), Some((b, first_b))] = from {
                        own.compare([a, b], [first_a, first_b], &mut changed);
                    }
                    let shown = || {
                        changed
                            .iter()
                            .enumerate()
                            .filter(|(_, changed)| **changed || !only_changes)
                    };
                    for (side, (from, first)) in from
                        .iter()
                        .enumerate()
                        .filter_map(|(side, from)| Some((side, (*from)?)))
                    {
                        let picked: &mut Buffer<u32> = &mut picked[side];
                        picked.clear();
                        picked
                            .room(changed.len())?
                            .extend(shown().map(|(at, _)| (first + at) as u32));
                        (starts[side]..)
                            .zip(&others[side])
                            .try_for_each(|(to, &column)| {
                                block.copy(to, from.column(column), picked)
                            })?;
                        if side == 0 || rows[0].is_none() {
                            own.sides[side].copy_key(from, picked, &mixed, block)?;
                        }
                    }
                    for (offset, (_, changed)) in shown().enumerate() {
                        let status = match rows {
                            [_, None] => Status::LeftOnly,
                            [None, _] => Status::RightOnly,
                            _ if *changed => Status::Changed,
                            _ => Status::Same,
                        };
                        block.set(mixed.len(), offset, Cell::Bytes(status.word().as_bytes()))?;
                    }
                    block.advance(shown().count());
                }
                Ok(())
            },
        )
    }
}

impl Side {
    /// Sets the key and the origin of the rows that are being added to `block`.
    fn copy_key(
        &self,
        from: &Block,
        rows: &[u32],
        as_text: &[bool],
        block: &mut Block,
    ) -> Result<()> {
        for (to, ((field, place), as_text)) in self.key.iter().zip(as_text).enumerate() {
            if *as_text && !from.layout().has_raw_text(*place) {
                for (offset, &row) in rows.iter().enumerate() {
                    block.set(
                        to,
                        offset,
                        Cell::Bytes(
                            text::to_string(from.value(*place, row as usize), field.data_type())
                                .as_bytes(),
                        ),
                    )?;
                }
            } else {
                block.copy(to, from.column(*place), rows)?;
            }
        }
        block.set_numbers(
            block.layout().origin(),
            rows.iter().map(|&row| from.origins()[row as usize]),
        );
        Ok(())
    }
}
