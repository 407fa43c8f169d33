//! What the rows and the columns of a frame are for, and which frames belong together.
//!
//! **Every observation of an experiment has its own ID**, so IDs are handed out by one counter that
//! all its frames share.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

/// What a field of a frame is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// Names an observation.
    Identifier,
    /// An input of the model.
    Feature,
    /// What the model predicts.
    Target,
    /// Kept with the observation, but not given to the model.
    Metadata,
}

/// What the observations of a frame are for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Population {
    /// Fitting.
    Train,
    /// Choosing between models.
    Validation,
    /// The final evaluation. Nothing may be fitted on it.
    Test,
}

/// The identity of an experiment: equal only for frames that come from the same root. It cannot be
/// made by hand.
#[derive(Clone, Debug)]
pub struct Experiment(Arc<AtomicU64>);

impl Experiment {
    /// A new experiment, whose root has used the IDs below `next_id`.
    pub(super) fn new(next_id: u64) -> Self {
        Self(Arc::new(AtomicU64::new(next_id)))
    }

    /// Reserves `count` consecutive IDs, and returns the first.
    pub(super) fn reserve_ids(&self, count: u64) -> u64 {
        self.0.fetch_add(count, Ordering::Relaxed)
    }
}

impl PartialEq for Experiment {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Experiment {}
