//! The settings of a scan that belong to this process, and so to no recipe.

use std::{
    fmt,
    path::PathBuf,
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use crossbeam_channel::{Receiver, Sender};
use tamis_core::{simd::Level, sync::lock};

use super::{Guesses, Transaction};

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
    /// For front ends: the same as settings.
    #[doc(hidden)]
    pub guessed: Guesses,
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

/// Callbacks, the files of this process, and settings for tests. None of them changes the rows of a result.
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
    /// The file that its contract was loaded from, which a report names and no output may replace.
    pub contract_path: Option<PathBuf>,
    /// The file that its schema was loaded from, if that is known. No output may replace it either.
    pub schema_path: Option<PathBuf>,
    /// Where the rows go that are in neither the result nor the rejects.
    pub dropped: Option<PathBuf>,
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
