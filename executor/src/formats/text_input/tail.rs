//! The last bytes of a text, in which a format looks for what lies below its table.
//!
//! Those of a file are read in advance. **Those of a stream are known only once it has ended.**

use std::{
    io::{self, Read},
    sync::{Arc, Mutex},
};

use tamis_core::{Result, sync::lock};

use super::body::Body;
use crate::io::bytes::Stream;

/// How much of the end of a text is kept. One page takes one read.
pub const TAIL_BYTES: usize = 4096;

/// The end of a text.
#[derive(Clone, Default)]
pub struct Tail(Arc<Mutex<LastBytes>>);

#[derive(Default)]
struct LastBytes {
    bytes: Vec<u8>,
    has_ended: bool,
}

impl Tail {
    /// Reads the end of `body`, or has it noted as the stream is read.
    pub fn of(body: Body) -> Result<(Self, Body)> {
        let tail = Self::default();
        if let Body::File { file, offset } = &body {
            let len = file.size().saturating_sub(*offset).min(TAIL_BYTES as u64);
            let mut bytes = vec![0; len as usize];
            file.read_at(&mut bytes, file.size() - len)?;
            *lock(&tail.0) = LastBytes {
                bytes,
                has_ended: true,
            };
        }
        let body = body.map_stream(|inner| {
            let tail = tail.clone();
            Box::new(TailReader { inner, tail })
        });
        Ok((tail, body))
    }

    /// The bytes, or nothing while the end has not been reached.
    pub fn bytes(&self) -> Vec<u8> {
        let last = lock(&self.0);
        if last.has_ended {
            last.bytes.clone()
        } else {
            Vec::new()
        }
    }
}

/// Keeps the last bytes that it has read.
struct TailReader {
    inner: Stream,
    tail: Tail,
}

impl Read for TailReader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = self.inner.read(out)?;
        let last = &mut *lock(&self.tail.0);
        last.bytes.extend(&out[len.saturating_sub(TAIL_BYTES)..len]);
        let excess = last.bytes.len().saturating_sub(TAIL_BYTES);
        last.bytes.drain(..excess);
        last.has_ended = len == 0 && !out.is_empty();
        Ok(len)
    }
}
