//! Passes that are made only to find the dialect and the types.
//!
//! Most runs need none, because they widen the guess as they go. One is made when a result cannot
//! be taken back, a column has two readings, a run has failed, or the user asks for the schema.
//!
//! **Such a pass reports no fault of the data.** It stops there, and the run reports the fault.

use tamis_core::{Error, ErrorKind, Result, error::Fault};

use super::{
    check::Pass,
    infer::{Inference, Nullability},
    scan::Scanner,
    types::SourceTypes,
    widen::{PassOutcome, Purpose, Widener},
};
use crate::exec::worker::WorkerPool;

/// A guess only ever widens, so few passes are needed. This bounds them on a file that keeps
/// changing.
const MAX_INFERENCE_PASSES: usize = 16;

/// Scans the files until the guess holds or the `purpose` is met, and returns whether the guess has
/// changed. The types are then final, unless the scan was only to resolve ambiguity and has done so
/// early.
pub fn scan_types(
    scanner: &Scanner,
    types: &mut SourceTypes,
    purpose: Purpose<'_>,
) -> Result<bool> {
    let mut has_changed = false;
    for _ in 0..MAX_INFERENCE_PASSES {
        types.refresh(purpose.nullability())?;
        let Some(inference) = types.unfinished_inference() else {
            break;
        };
        if matches!(purpose, Purpose::Ambiguity) && !inference.has_ambiguity() {
            return Ok(has_changed);
        }
        let (outcome, fault) = scan_once(scanner, types, inference.clone(), purpose)?;
        types.fault = fault;
        if scanner.adopt_amendments() {
            // The pass has split some records wrongly, so what it has seen of them is dropped.
            has_changed = true;
            continue;
        }
        types.inference = Some(outcome.inference);
        has_changed |= outcome.has_changed;
        if !outcome.is_outdated {
            break;
        }
    }
    types.is_final = true;
    types.refresh(Nullability::Assumed)?;
    Ok(has_changed)
}

/// Makes one pass, and gives the fault at which it stopped, if it did.
fn scan_once(
    scanner: &Scanner,
    types: &SourceTypes,
    inference: Inference,
    purpose: Purpose<'_>,
) -> Result<(PassOutcome, Option<Error>)> {
    let version = types.first_version();
    let widener = Widener::new(inference, version.clone(), purpose);
    let pass = Pass {
        tolerant: scanner.tolerates_faults,
        query: None,
        widener: Some(&widener),
    };
    let result = WorkerPool::look(&scanner.context, &scanner.type_scan_limits, |pool| {
        scanner.scan(pool, pass, types, &version)?;
        Ok(())
    });
    let fault = match result {
        Ok(()) => None,
        Err(error) if matches!(error.kind(), ErrorKind::Data(_)) => Some(error),
        Err(error) => return Err(error),
    };
    let kind = fault.as_ref().map(Error::kind);
    let outcome = widener.finish(kind == Some(ErrorKind::Data(Fault::StrayQuote)));
    Ok((outcome, fault))
}
