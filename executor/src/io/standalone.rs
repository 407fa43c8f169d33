//! A budget and a clock for requests that are made outside any run.

use std::{sync::Arc, time::Duration};

use tamis_core::Result;

use crate::{
    plan::{Files, Plan},
    runtime::context::Context,
};

/// A context with the default budget, which nothing can cancel.
pub fn standalone_context(timeout: Option<Duration>) -> Result<Arc<Context>> {
    let mut plan = Plan::of_files(Files::default());
    plan.limits.timeout = timeout;
    Context::new(&plan)
}
