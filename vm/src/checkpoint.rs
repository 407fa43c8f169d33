//! Lets a run end in the middle of a batch, when it is cancelled or out of time.
//!
//! Exact arithmetic and patterns can take minutes on one batch. So the machine counts its work, and
//! asks its caller now and then whether to go on. **Every loop whose time depends on the values
//! must count here.**

use tamis_core::Result;

/// Fails if the run must end.
pub type Check = Box<dyn Fn() -> Result<()> + Send + Sync>;

/// The work between two checks. A unit takes roughly a nanosecond.
const WORK_PER_CHECK: usize = 1 << 18;

/// Counts work, and calls a [`Check`] after each so much of it.
#[derive(Default)]
pub(crate) struct Checkpoint {
    pub check: Option<Check>,
    work: usize,
}

impl Checkpoint {
    /// Counts some work.
    #[inline(always)]
    pub fn count(&mut self, work: usize) -> Result<()> {
        self.work += work;
        if self.work < WORK_PER_CHECK {
            return Ok(());
        }
        self.check_now()
    }

    /// Checks at once, after work whose time is not known.
    #[cold]
    pub fn check_now(&mut self) -> Result<()> {
        self.work = 0;
        self.check.as_ref().map_or(Ok(()), |check| check())
    }
}
