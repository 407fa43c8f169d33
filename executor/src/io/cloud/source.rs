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
    /// Its bytes from this offset on, if the request that found it has brought them.
    pub end: Option<(u64, Arc<ReadAhead>)>,
}

impl ObjectSource {
    /// The same object, read through a window whose only extent is a range of it.
    fn through(&self, window: Arc<ReadAhead>) -> Arc<dyn ByteSource> {
        Arc::new(Self {
            object: self.object.clone(),
            window,
            extent: 0,
            end: None,
        })
    }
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
        let window = ReadAhead::of_range(&self.object, range, max_bytes, context);
        Some(self.through(Arc::new(window)))
    }

    fn fetched_end(&self) -> Option<(u64, Arc<dyn ByteSource>)> {
        let (offset, window) = self.end.as_ref()?;
        Some((*offset, self.through(window.clone())))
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
