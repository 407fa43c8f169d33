//! Keeps our threads out of Python while the interpreter exits.
//!
//! A thread that reads ahead may outlive its run. If it waits for the GIL once the interpreter is
//! finalizing, Python ends it by unwinding through our frames, which aborts the process. So **each
//! call that such a thread makes into Python must hold a [`Call`]**. At exit, the calls under way
//! are waited for, and later ones are refused.

use std::{
    io, mem, process,
    sync::{Arc, Condvar, Mutex, Weak},
    time::{Duration, Instant},
};

use arrow_array::{RecordBatch, RecordBatchReader};
use pyo3::prelude::*;
use tamis::arrow_schema::{ArrowError, SchemaRef};
use tamis_core::sync::lock;

/// A source that waits for input may never return, and must not keep the process alive.
const MAX_WAIT: Duration = Duration::from_secs(2);

/// The guards of this process and of its ancestors. It is locked only with the GIL, so no fork
/// finds it locked.
static GUARDS: Mutex<Vec<Weak<ExitGuard>>> = Mutex::new(Vec::new());

/// Guards the calls to one object of Python.
pub struct ExitGuard {
    process: u32,
    state: Mutex<State>,
    call_ended: Condvar,
}

#[derive(Default)]
struct State {
    calls: usize,
    is_exiting: bool,
}

/// A call into Python that is under way.
pub struct Call<'a>(Option<&'a ExitGuard>);

impl ExitGuard {
    /// A guard that allows calls until the interpreter exits.
    pub fn new(_: Python<'_>) -> Arc<Self> {
        let guard = Arc::new(Self {
            process: process::id(),
            state: Mutex::default(),
            call_ended: Condvar::new(),
        });
        let mut guards = lock(&GUARDS);
        guards.retain(|guard| guard.strong_count() > 0);
        guards.push(Arc::downgrade(&guard));
        guard
    }

    /// Begins a call, unless the interpreter is exiting.
    pub fn begin_call(&self) -> io::Result<Call<'_>> {
        // In a forked child, the state may be locked by a thread that the child does not have.
        if self.process != process::id() {
            return Ok(Call(None));
        }
        let mut state = lock(&self.state);
        if state.is_exiting {
            return Err(io::Error::other("Python is shutting down"));
        }
        state.calls += 1;
        Ok(Call(Some(self)))
    }

    fn close(&self, deadline: Instant) {
        let mut state = lock(&self.state);
        state.is_exiting = true;
        let time_left = deadline.saturating_duration_since(Instant::now());
        let is_busy = |state: &mut State| state.calls > 0;
        drop(
            self.call_ended
                .wait_timeout_while(state, time_left, is_busy),
        );
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        if let Some(guard) = self.0 {
            lock(&guard.state).calls -= 1;
            guard.call_ended.notify_all();
        }
    }
}

/// Ends all calls to the sources that exist now. The package has `atexit` call it.
#[pyfunction(name = "_close_sources")]
pub fn close_sources(py: Python<'_>) {
    let guards = mem::take(&mut *lock(&GUARDS));
    let deadline = Instant::now() + MAX_WAIT;
    py.detach(|| {
        for guard in guards.iter().filter_map(Weak::upgrade) {
            if guard.process == process::id() {
                guard.close(deadline);
            }
        }
    });
}

/// The Arrow stream of another library. Reading it may call Python, and so may releasing it or one
/// of its batches.
pub struct GuardedStream<R> {
    schema: SchemaRef,
    guard: Arc<ExitGuard>,
    /// `None` only while it is dropped.
    reader: Option<R>,
    /// A scan drops each batch before it asks for the next, so this copy is the one that releases it.
    last_batch: Option<RecordBatch>,
}

impl<R: RecordBatchReader> GuardedStream<R> {
    /// Wraps a stream.
    pub fn new(py: Python<'_>, reader: R) -> Self {
        Self {
            schema: reader.schema(),
            guard: ExitGuard::new(py),
            reader: Some(reader),
            last_batch: None,
        }
    }
}

impl<R: RecordBatchReader> Iterator for GuardedStream<R> {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        let _call = match self.guard.begin_call() {
            Ok(call) => call,
            Err(error) => return Some(Err(error.into())),
        };
        self.last_batch = None;
        let batch = self.reader.as_mut()?.next()?;
        self.last_batch = batch.as_ref().ok().cloned();
        Some(batch)
    }
}

impl<R: RecordBatchReader> RecordBatchReader for GuardedStream<R> {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

impl<R> Drop for GuardedStream<R> {
    fn drop(&mut self) {
        let held = (self.last_batch.take(), self.reader.take());
        match self.guard.begin_call() {
            Ok(_call) => drop(held),
            Err(_) => mem::forget(held),
        }
    }
}
