//! Runs a scan without the GIL, so that a signal such as Ctrl-C still stops it, and shows its
//! progress.
//!
//! Python runs a signal's handler only when it is asked to, and only on the main thread. A scan
//! reports its progress on the thread that runs it, so that is where it asks. **Results keep the
//! callback of their run**, so it must do nothing once that run is over.

use std::{
    sync::{Arc, Mutex},
    thread::{self, ThreadId},
    time::{Duration, Instant},
};

use pyo3::prelude::*;
use tamis::{CancelToken, Progress, Scan};
use tamis_core::sync::lock;
use tamis_executor::plan::Guesses;

use crate::{errors::exception, notes};

/// A run that is shorter than this shows no progress.
const PROGRESS_DELAY: Duration = Duration::from_millis(500);

/// Calls `job` without the GIL, on a copy of `scan` that a signal cancels. The exception that the
/// signal's handler raised, such as `KeyboardInterrupt`, then takes the place of the result.
pub fn run_interruptibly<T: Send>(
    py: Python<'_>,
    scan: &Scan,
    job: impl FnOnce(Scan) -> tamis::Result<T> + Send,
) -> PyResult<T> {
    let (watch, scan) = Watch::start(scan.clone());
    let result = py.detach(|| job(scan));
    watch.finish(py, result)
}

/// Watches one run, from the thread that started it.
pub struct Watch {
    token: CancelToken,
    thread: ThreadId,
    started: Instant,
    /// `None` once the run is over. It is never locked while Python code runs.
    state: Mutex<Option<State>>,
}

#[derive(Default)]
struct State {
    interruption: Option<PyErr>,
    /// What was guessed. A run that fails has no receipt to say so.
    guessed: Guesses,
    bar: Option<Py<PyAny>>,
}

impl Watch {
    /// A watch, and the scan that reports to it.
    pub fn start(scan: Scan) -> (Arc<Self>, Scan) {
        let watch = Arc::new(Self {
            token: CancelToken::new(),
            thread: thread::current().id(),
            started: Instant::now(),
            state: Mutex::new(Some(State::default())),
        });
        let watcher = watch.clone();
        let scan = scan
            .cancel_token(&watch.token)
            .on_progress(move |progress| watcher.on_progress(progress));
        (watch, scan)
    }

    /// Whether this is the thread that started the run. Another may be one of a library that reads
    /// our Arrow stream, and must not wait for the GIL.
    pub fn is_own_thread(&self) -> bool {
        thread::current().id() == self.thread
    }

    /// Stops the run, if it is still under way.
    pub fn cancel(&self) {
        self.token.cancel();
    }

    fn on_progress(&self, progress: &Progress) {
        if !self.is_own_thread() {
            return;
        }
        let Some(mut state) = lock(&self.state).take() else {
            return;
        };
        if !progress.guessed.is_empty() {
            state.guessed.clone_from(&progress.guessed);
        }
        if state.interruption.is_none() {
            state.interruption = Python::attach(|py| self.tick(py, &mut state.bar, progress)).err();
        }
        if state.interruption.is_some() {
            self.token.cancel();
        }
        *lock(&self.state) = Some(state);
    }

    fn tick(
        &self,
        py: Python<'_>,
        bar: &mut Option<Py<PyAny>>,
        progress: &Progress,
    ) -> PyResult<()> {
        py.check_signals()?;
        if self.started.elapsed() < PROGRESS_DELAY {
            return Ok(());
        }
        let bar = match bar {
            Some(bar) => bar,
            none => none.insert(notes::module(py)?.call_method0("Bar")?.unbind()),
        };
        let Progress {
            bytes,
            total_bytes,
            scanned_rows,
            passes,
            ..
        } = progress;
        bar.call_method1(py, "show", (bytes, total_bytes, scanned_rows, passes))?;
        Ok(())
    }

    /// Removes the progress bar, says what was guessed, and gives the result of the run to Python.
    pub fn finish<T>(&self, py: Python<'_>, result: tamis::Result<T>) -> PyResult<T> {
        let state = lock(&self.state).take().unwrap_or_default();
        if let Some(bar) = state.bar {
            bar.call_method0(py, "close")?;
        }
        if let Some(interruption) = state.interruption {
            return Err(interruption);
        }
        let result = result.map_err(exception);
        if !state.guessed.is_empty() {
            let failure = result.as_ref().err().map(|error| error.value(py));
            notes::module(py)?.call_method1(
                "note_guesses",
                (notes::keywords(py, &state.guessed)?, failure),
            )?;
        }
        result
    }
}
