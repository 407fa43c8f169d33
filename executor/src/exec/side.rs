//! Outputs that a run feeds beside its own sink: the digest of the result, and the dropped rows.
//!
//! Each has a sink on every worker. What those emit is committed in file order with all else.

use tamis_core::{Result, budget::Buffer};

use super::{
    commit::Delivery,
    sink::{Outlet, Piece, Sink},
};
use crate::runtime::{context::Context, memory::MemoryPlan, pool::Flow};

/// Which rows of a pass a side output takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takes {
    /// Those that the filters keep.
    Kept,
    /// Those that they do not.
    Dropped,
    /// Both.
    All,
}

/// An output beside that of the job.
pub trait SideOutput {
    /// The rows that it wants.
    fn takes(&self) -> Takes;

    /// The sink for one worker.
    fn sink(&self, context: &Context, memory: MemoryPlan) -> Result<Box<dyn Sink + '_>>;

    /// Takes what the sinks have made, in order.
    fn write(&self, delivery: Delivery<'_>) -> Result<()>;
}

/// The way from a sink to the side output with a number.
pub(super) struct SideOutlet<'a> {
    pub number: usize,
    pub outlet: &'a mut dyn Outlet,
}

impl Outlet for SideOutlet<'_> {
    fn emit(&mut self, piece: Piece) -> Flow {
        self.outlet.emit(Piece::Side(self.number, Box::new(piece)))
    }

    fn wait_until_committed(&mut self) -> Flow {
        self.outlet.wait_until_committed()
    }

    fn wait_for_relay(&mut self) -> Flow {
        self.outlet.wait_for_relay()
    }

    fn pass_relay(&mut self) {
        self.outlet.pass_relay();
    }

    fn text_buffer(&mut self) -> Buffer<u8> {
        self.outlet.text_buffer()
    }

    fn task_rows(&self) -> u64 {
        self.outlet.task_rows()
    }

    fn count(&mut self, _: u64, _: u64) {}
}
