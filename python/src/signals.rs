//! Runs a scan without the GIL, so that a signal such as Ctrl-C still stops it.
//!
//! Python runs a signal's handler only when it is asked to, and only on the main thread. A scan
//! reports its progress on the thread that runs it, so that is where it asks.

use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use tamis::{CancelToken, Scan};
use tamis_core::sync::lock;

use crate::errors::Raise;

/// Calls `job` without the GIL, on a copy of `scan` that a signal cancels. The exception that the
/// signal's handler raised, such as `KeyboardInterrupt`, then takes the place of the result.
pub fn run_interruptibly<T: Send>(
    py: Python<'_>,
    scan: &Scan,
    job: impl FnOnce(Scan) -> tamis::Result<T> + Send,
) -> PyResult<T> {
    let interruption = Arc::new(Mutex::new(None));
    let scan = cancel_on_signal(scan.clone(), interruption.clone());
    let result = py.detach(|| job(scan));
    if let Some(exception) = lock(&interruption).take() {
        return Err(exception);
    }
    result.raise()
}

fn cancel_on_signal(scan: Scan, interruption: Arc<Mutex<Option<PyErr>>>) -> Scan {
    let token = CancelToken::new();
    scan.cancel_token(&token).on_progress(move |_| {
        if let Err(exception) = Python::attach(|py| py.check_signals()) {
            *lock(&interruption) = Some(exception);
            token.cancel();
        }
    })
}
