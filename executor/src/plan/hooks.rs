//! The settings of a scan that belong to this process, and so to no recipe.

use std::{
    any::Any,
    fmt,
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use crossbeam_channel::{Receiver, Sender};
use tamis_core::{schema::Field, simd::Level, sync::lock};
use tamis_vm::bind::TableKeys;

use super::{Demands, Transaction};

/// How far a run has come.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Progress {
    /// The bytes that this pass has read.
    pub bytes: u64,
    /// The bytes that it will read, if that is known.
    pub total_bytes: Option<u64>,
    /// The rows that it has scanned.
    pub scanned_rows: u64,
    /// The passes over a text file that have begun, this one included.
    pub passes: u64,
    /// What the sniffer assumes beyond the strict dialect, as command-line flags.
    pub assumed: String,
}

/// Is told the progress of a run, on the thread that started the run.
pub type Watcher = Arc<dyn Fn(&Progress) + Send + Sync>;

/// A request to end some runs. Busy threads look at a flag, and waiting threads are woken by a
/// channel that closes.
#[derive(Debug)]
pub struct Cancellation {
    is_cancelled: AtomicBool,
    sender: Mutex<Option<Sender<()>>>,
    receiver: Receiver<()>,
}

impl Default for Cancellation {
    fn default() -> Self {
        let (sender, receiver) = crossbeam_channel::bounded(0);
        Self {
            is_cancelled: AtomicBool::new(false),
            sender: Mutex::new(Some(sender)),
            receiver,
        }
    }
}

impl Cancellation {
    /// Cancels, for good.
    pub fn cancel(&self) {
        self.is_cancelled.store(true, Relaxed);
        *lock(&self.sender) = None;
    }

    /// Whether it has been cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Relaxed)
    }

    /// A channel that carries nothing, and closes on cancellation.
    pub fn signal(&self) -> &Receiver<()> {
        &self.receiver
    }
}

/// A value that one run leaves for the next. Its type belongs to a later layer.
pub type Memo = Arc<Mutex<Option<Arc<dyn Any + Send + Sync>>>>;

/// Callbacks, and settings for tests.
#[derive(Clone, Default)]
pub struct Hooks {
    /// Ends the run early.
    pub cancel: Option<Arc<Cancellation>>,
    /// Is told the progress.
    pub watcher: Option<Watcher>,
    /// The transaction that its runs join, for as long as that lasts.
    pub transaction: Weak<Transaction>,
    /// Whether CSV rejects must be safe to open in a spreadsheet, as the output is.
    pub is_for_spreadsheet: bool,
    /// What a format has parsed in an earlier run of this scan, or of one that it was made from.
    /// The format must check that it is still true of the file.
    pub memo: Memo,
    /// The keys of the other tables that the steps name. A run reads them before it binds.
    pub table_keys: Vec<TableKeys>,
    /// The columns that the files have from their paths, while their format binds the plan.
    pub path_fields: Vec<Field>,
    /// What the stages that will take the rows of this plan ask of its columns.
    pub later_demands: Demands,
    /// For tests and benchmarks: the instruction set. With it, a run also takes more threads than
    /// there are cores.
    pub level: Option<Level>,
    /// For tests and benchmarks: the size of a read.
    pub chunk_bytes: Option<usize>,
}

impl fmt::Debug for Hooks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hooks").finish_non_exhaustive()
    }
}
