//! A stream, which only one run can read.

use std::{
    fmt,
    sync::{Arc, Mutex},
};

use tamis_core::{ErrorKind, Result, error::Cause, sync::lock};

#[derive(Debug, thiserror::Error)]
#[error("a stream can be read once, and an earlier run has read it")]
struct AlreadyRead;

impl Cause for AlreadyRead {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Usage
    }
}

/// Something that only one run can have.
pub struct Once<T>(Arc<Mutex<Option<T>>>);

impl<T> Once<T> {
    /// Clones of it share the item.
    pub fn new(item: T) -> Self {
        Self(Arc::new(Mutex::new(Some(item))))
    }

    /// Fails if it has been taken and not put back.
    pub fn take(&self) -> Result<T> {
        lock(&self.0).take().ok_or_else(|| AlreadyRead.into())
    }

    /// Leaves an item for the next run.
    pub fn put_back(&self, item: T) {
        *lock(&self.0) = Some(item);
    }
}

impl<T> Clone for Once<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> PartialEq for Once<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl<T> fmt::Debug for Once<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a stream")
    }
}
