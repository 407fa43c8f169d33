//! Lets the Python package watch and cancel the work of a frame or of groups.
//!
//! That work runs with the hooks of the scan that made the rows, and that run is over. **A result
//! must not keep a token that is cancelled later**, so each call gets a copy with hooks of its own.

use std::sync::Arc;

use tamis_executor::{exec::table::Table, plan::Hooks};

use crate::{Frame, Groups, Result, Scan};

fn set_hooks(table: &mut Table, hooks: &Hooks) {
    Arc::make_mut(&mut table.receipt).plan.hooks = hooks.clone();
}

impl Frame {
    /// For Python: a copy with the cancel token and the progress callback of `scan`.
    #[doc(hidden)]
    pub fn watched_as(&self, scan: &Scan) -> Result<Self> {
        let mut frame = self.clone();
        set_hooks(&mut frame.0.table, &scan.plan()?.hooks);
        Ok(frame)
    }
}

impl Groups {
    /// For Python: a copy with the cancel token and the progress callback of `scan`.
    #[doc(hidden)]
    pub fn watched_as(&self, scan: &Scan) -> Result<Self> {
        let mut groups = self.clone();
        groups.hooks = scan.plan()?.hooks.clone();
        set_hooks(&mut groups.inner.table, &groups.hooks);
        Ok(groups)
    }
}
