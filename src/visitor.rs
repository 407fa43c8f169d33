//! Runs a caller's closure inside a scan.
//!
//! The closure may fail with an error of its own type, which cannot travel through the executor. So
//! that error is kept here, the run is told to stop, and the error is given back afterwards.

use std::ops::ControlFlow;

use tamis_executor::runtime::receipt;

use crate::{Error, Receipt, Result};

/// Holds the error of a visitor until its run has ended.
pub(crate) struct Visits<E> {
    failure: Option<E>,
}

impl<E: From<Error>> Visits<E> {
    /// The state before the first visit.
    pub(crate) fn new() -> Self {
        Self { failure: None }
    }

    /// Takes the result of one visit, and says whether the run should go on.
    pub(crate) fn wants_more(&mut self, answer: Result<ControlFlow<()>, E>) -> bool {
        match answer {
            Ok(flow) => flow.is_continue(),
            Err(error) => {
                self.failure = Some(error);
                false
            }
        }
    }

    /// The visitor's error if it had one, and otherwise the result of the run.
    pub(crate) fn finish(self, run: Result<receipt::Receipt>) -> Result<Receipt, E> {
        match self.failure {
            Some(error) => Err(error),
            None => Ok(Receipt::of(run?)),
        }
    }
}
