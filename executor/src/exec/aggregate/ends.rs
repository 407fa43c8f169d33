//! The first or the last value of each group.
//!
//! One worker sees its rows in order, so positions matter only when tables are merged. A state has
//! the distance of its row from the first row of its group. That stays right when the positions of a
//! part of a scan are corrected.

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    dictionary::AnyColumn,
    types::{DataType, PhysicalType, type_info},
    value::Cell,
};

use super::state::{put, take};
use crate::exec::{gather::Origins, sink::TaskStart};

/// A value, and where its row is.
struct Held {
    /// Its position counts from here, or else from the start of the scan.
    task_start: Option<TaskStart>,
    position: u64,
    /// The bytes of its number, or its own.
    bytes: Buffer<u8>,
}

impl Held {
    /// **Its task must have been committed.**
    fn position(&self) -> u64 {
        let start = self.task_start.as_ref().and_then(|start| start.get());
        self.position + start.copied().unwrap_or(0)
    }
}

/// The values at one end of the groups.
pub struct Ends {
    is_last: bool,
    physical_type: PhysicalType,
    held: Buffer<Option<Held>>,
    /// The memory that the values hold.
    value_bytes: usize,
}

impl Ends {
    pub(super) fn new(is_last: bool, data_type: DataType, budget: &Budget) -> Self {
        Self {
            is_last,
            physical_type: type_info(data_type).physical_type,
            held: Buffer::new(budget),
            value_bytes: 0,
        }
    }

    pub(super) fn grow_to(&mut self, groups: usize) -> Result<()> {
        let more = groups - self.held.len();
        self.held.room(more)?.resize_with(groups, || None);
        Ok(())
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&*self.held) + self.value_bytes
    }

    /// Takes each of some rows of the task that begins at `start`, for the group beside it.
    pub(super) fn add(
        &mut self,
        column: AnyColumn<'_>,
        [rows, groups]: [&[u32]; 2],
        origins: Origins<'_>,
        start: &TaskStart,
    ) -> Result<()> {
        for (&row, &group) in rows.iter().zip(groups) {
            let row = row as usize;
            let group = group as usize;
            if !self.is_last && self.held[group].is_some() {
                continue;
            }
            let cell = column.cell(row);
            let bytes = match &cell {
                Cell::Missing => continue,
                Cell::Int(int) => bytemuck::bytes_of(int),
                Cell::Float(float) => bytemuck::bytes_of(float),
                Cell::Bytes(bytes) => bytes,
            };
            self.hold(group, bytes, origins.position(row), Some(start))?;
        }
        Ok(())
    }

    fn hold(
        &mut self,
        group: usize,
        bytes: &[u8],
        position: u64,
        start: Option<&TaskStart>,
    ) -> Result<()> {
        if self.held[group].is_none() {
            self.held[group] = Some(Held {
                task_start: None,
                position,
                bytes: Buffer::new(self.held.budget()),
            });
        }
        if let Some(held) = &mut self.held[group] {
            if held.task_start.as_ref().map(TaskStart::as_ptr) != start.map(TaskStart::as_ptr) {
                held.task_start = start.cloned();
            }
            held.position = position;
            self.value_bytes -= held.bytes.charged_bytes();
            held.bytes.clear();
            held.bytes.extend(bytes)?;
            self.value_bytes += held.bytes.charged_bytes();
        }
        Ok(())
    }

    /// Appends the state of a group, whose first row is at the position `first`.
    pub(super) fn export(&self, group: usize, first: u64, state: &mut Buffer<u8>) -> Result<()> {
        if let Some(held) = &self.held[group] {
            put(state, held.position().wrapping_sub(first))?;
            state.extend(&held.bytes)?;
        }
        Ok(())
    }

    /// Merges a state that was exported with the position `first`.
    pub(super) fn import(&mut self, group: usize, first: u64, mut state: &[u8]) -> Result<()> {
        let Some(distance) = take::<u64>(&mut state) else {
            return Ok(());
        };
        let position = first.wrapping_add(distance);
        let is_further = |held: &Held| (position > held.position()) == self.is_last;
        if self.held[group].as_ref().is_none_or(is_further) {
            self.hold(group, state, position, None)?;
        }
        Ok(())
    }

    pub(super) fn cell(&self, group: usize) -> Cell<'_> {
        let Some(held) = &self.held[group] else {
            return Cell::Missing;
        };
        let mut bytes = &held.bytes[..];
        match self.physical_type {
            PhysicalType::Bytes => Cell::Bytes(bytes),
            PhysicalType::F64 => take(&mut bytes).map_or(Cell::Missing, Cell::Float),
            _ => take(&mut bytes).map_or(Cell::Missing, Cell::Int),
        }
    }
}
