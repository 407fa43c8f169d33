//! The name under which a thread keeps the results of a kernel.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Tells a kernel from every other in the process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KernelId(u64);

impl KernelId {
    /// An ID that no kernel has yet.
    pub fn unused() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}
