//! An object as a [`ByteSource`].

use std::{
    io::{self, Read},
    ops::Range,
    sync::Arc,
};

use tamis_core::Result;

use super::{object::Object, read_ahead::ReadAhead};
use crate::{
    io::bytes::{ByteSource, Stream},
    plan::Identity,
    runtime::context::Context,
};

/// An object, read through one extent of a window.
#[derive(Clone)]
pub struct ObjectSource {
    /// The version that is read.
    pub object: Arc<Object>,
    /// The window, which the other objects of a run may share.
    pub window: Arc<ReadAhead>,
    /// The number of its extent there.
    pub extent: usize,
}

impl ByteSource for ObjectSource {
    fn identity(&self) -> Identity {
        self.object.identity()
    }

    /// Each reply has been compared with this already, so another request would add nothing.
    fn current_identity(&self) -> Result<Identity> {
        Ok(self.identity())
    }

    fn size(&self) -> u64 {
        self.object.meta.size
    }

    fn read_at(&self, out: &mut [u8], at: u64) -> Result<()> {
        self.window.read_at(self.extent, out, at)
    }

    fn stream(&self) -> Result<Stream> {
        Ok(Box::new(ObjectReader {
            source: self.clone(),
            offset: 0,
        }))
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn prefetch(
        &self,
        range: Range<u64>,
        max_bytes: u64,
        context: &Arc<Context>,
    ) -> Option<Arc<dyn ByteSource>> {
        let range = range.start..range.end.min(self.size());
        if range.is_empty() {
            return None;
        }
        Some(Arc::new(Self {
            object: self.object.clone(),
            window: Arc::new(ReadAhead::of_range(&self.object, range, max_bytes, context)),
            extent: 0,
        }))
    }

    fn stop_at(&self, offset: u64) {
        self.window.stop_at(self.extent, offset);
    }
}

/// Reads an object in order.
struct ObjectReader {
    source: ObjectSource,
    offset: u64,
}

impl Read for ObjectReader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = (self.source.size() - self.offset).min(out.len() as u64) as usize;
        self.source
            .read_at(&mut out[..len], self.offset)
            .map_err(io::Error::other)?;
        self.offset += len as u64;
        Ok(len)
    }
}
