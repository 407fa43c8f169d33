//! Hands what the window functions remember from each task to the next.
//!
//! **A task may use that only while it has the relay.** It reads its first rows, and computes their
//! arguments, while it waits. It passes the relay on as soon as it knows what it will leave behind:
//!
//! | When | If |
//! |---|---|
//! | before its first batch | only its last row matters, and the source can look ahead to that |
//! | before it filters its last batch | the source has said how many rows it has |
//! | when it has been committed | neither holds |

use std::{
    collections::{BTreeMap, btree_map::Entry},
    mem,
    sync::{Arc, Mutex},
};

use tamis_core::{Result, budget::Budget, sync::lock};
use tamis_vm::condition::Window;

use super::{bind::Derived, names::Derivation, window::Memory};
use crate::{
    exec::{batch::Batch, sink::Outlet},
    runtime::pool::Flow,
};

/// What each window function of a run remembers, by the number of its column.
pub type Memories = Arc<Mutex<BTreeMap<usize, Memory>>>;

/// One worker's access to the memories of some derived columns.
pub struct Relay<'a> {
    derived: &'a Derived,
    shared: Memories,
    budget: Budget,
    /// Whether no later step of the pass needs the relay.
    pub is_last: bool,
    /// Whether looking ahead pays, and no row is set aside before these columns get it.
    pub may_look_ahead: bool,
    state: State,
}

/// Where the task in hand stands.
enum State {
    Waiting,
    Holding,
    /// It has left its own last row to the next task, and goes on with what it was given.
    Ahead(BTreeMap<usize, Memory>),
}

impl<'a> Relay<'a> {
    /// The access of a worker that has begun no task.
    pub fn new(derived: &'a Derived, shared: &Memories, budget: &Budget) -> Self {
        Self {
            derived,
            shared: shared.clone(),
            budget: budget.clone(),
            is_last: false,
            may_look_ahead: false,
            state: State::Waiting,
        }
    }

    /// Before the first batch of a task, passes the relay on at once if the source can look ahead.
    pub(super) fn look_ahead(&mut self, batch: &mut dyn Batch, outlet: &mut dyn Outlet) -> Flow {
        let may_pass = self.is_last && self.may_look_ahead && self.derived.has_windows();
        if !may_pass || !matches!(self.state, State::Waiting) {
            return Ok(());
        }
        let mut left_behind = BTreeMap::new();
        for (index, column) in self.derived.columns.iter().enumerate() {
            let Derivation::Window(window) = column.derivation else {
                continue;
            };
            let Some(last) = column.shifts.and_then(|stored| batch.last_of_task(stored)) else {
                return Ok(());
            };
            let mut memory = Memory::new(window, &column.types, self.derived.order, &self.budget)?;
            memory.remember_only(last)?;
            left_behind.insert(index, memory);
        }
        outlet.wait_for_relay()?;
        self.state = State::Ahead(mem::replace(&mut lock(&self.shared), left_behind));
        outlet.pass_relay();
        Ok(())
    }

    /// Runs `advance` on the memory of the window function that is the column at `index`.
    pub(super) fn with_memory(
        &mut self,
        index: usize,
        window: Window,
        outlet: &mut dyn Outlet,
        advance: impl FnOnce(&mut Memory) -> Result<()>,
    ) -> Flow {
        if let State::Waiting = self.state {
            outlet.wait_for_relay()?;
            self.state = State::Holding;
        }
        let mut shared;
        let memories = match &mut self.state {
            State::Ahead(own) => own,
            State::Waiting | State::Holding => {
                shared = lock(&self.shared);
                &mut *shared
            }
        };
        let memory = match memories.entry(index) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let types = &self.derived.columns[index].types;
                entry.insert(Memory::new(
                    window,
                    types,
                    self.derived.order,
                    &self.budget,
                )?)
            }
        };
        Ok(advance(memory)?)
    }

    /// Says that a batch of so many rows has been derived. After the task's last, the relay moves on.
    pub(super) fn end_batch(&mut self, rows: usize, outlet: &mut dyn Outlet) {
        let ends_task = outlet.task_rows() + rows as u64 == outlet.expected_rows();
        if ends_task && self.is_last && matches!(self.state, State::Holding) {
            outlet.pass_relay();
        }
    }

    /// Says that the task has ended.
    pub fn end_task(&mut self) {
        self.state = State::Waiting;
    }
}
