//! Keeps the buffers of pages that have been read, so that the next pages need no fresh memory, which
//! would have to be cleared and faulted in.

use std::{
    mem,
    ops::{Deref, DerefMut},
    sync::{Arc, Mutex},
};

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    sync::lock,
};

/// The allocator reuses smaller buffers well enough by itself.
const MIN_KEPT_BYTES: usize = 16 << 10;

/// A new buffer is longer by one part in this many, since the pages of a column differ a little.
const HEADROOM_DIVISOR: usize = 16;

/// The spare buffers of one worker. Clones share them.
#[derive(Clone)]
pub struct PageBuffers {
    spare: Arc<Mutex<Vec<Buffer<u8>>>>,
    max_bytes: usize,
    budget: Budget,
}

/// Some bytes, which go back to where they came from when they are dropped.
pub struct PageBuffer {
    buffer: Buffer<u8>,
    len: usize,
    home: PageBuffers,
}

impl PageBuffers {
    /// No buffers yet. It keeps up to `max_bytes`, while memory is ample.
    pub fn new(max_bytes: usize, budget: &Budget) -> Self {
        Self {
            spare: Arc::default(),
            max_bytes,
            budget: budget.clone(),
        }
    }

    fn would_keep(&self, bytes: usize) -> bool {
        (MIN_KEPT_BYTES..=self.max_bytes).contains(&bytes)
            && self.budget.available() > self.budget.limit() / 2
    }

    /// A buffer of `len` bytes. **It may hold an earlier page**, so all of it must be overwritten.
    pub fn take(&self, len: usize) -> Result<PageBuffer> {
        let mut spare = lock(&self.spare);
        let fitting = spare
            .iter()
            .enumerate()
            .filter(|(_, own)| (len..=len.saturating_mul(2)).contains(&own.len()));
        let best = fitting
            .min_by_key(|(_, own)| own.len())
            .map(|(place, _)| place);
        let buffer = match best {
            Some(place) => spare.remove(place),
            None if self.would_keep(len) => {
                Buffer::filled(&self.budget, len + len / HEADROOM_DIVISOR, 0)?
            }
            None => Buffer::filled(&self.budget, len, 0).or_else(|_| {
                spare.clear();
                Buffer::filled(&self.budget, len, 0)
            })?,
        };
        Ok(PageBuffer {
            buffer,
            len,
            home: self.clone(),
        })
    }
}

impl Drop for PageBuffer {
    fn drop(&mut self) {
        let home = &self.home;
        if !home.would_keep(self.buffer.len()) {
            return;
        }
        let mut spare = lock(&home.spare);
        spare.push(mem::replace(&mut self.buffer, Buffer::new(&home.budget)));
        let mut bytes: usize = spare.iter().map(|own| own.len()).sum();
        while bytes > home.max_bytes {
            bytes -= spare.remove(0).len();
        }
    }
}

impl Deref for PageBuffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.buffer[..self.len]
    }
}

impl DerefMut for PageBuffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.buffer[..self.len]
    }
}

impl AsRef<[u8]> for PageBuffer {
    fn as_ref(&self) -> &[u8] {
        self
    }
}
