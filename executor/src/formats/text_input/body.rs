//! The UTF-8 text of one input, from the next byte to read.
//!
//! `open` opens it, a format may read its header, and `chunks` divides the rest among the workers.

use std::{
    io::{self, Cursor, Read},
    sync::Arc,
    time::Duration,
};

use tamis_core::{Result, budget::Buffer};

use crate::io::{
    bytes::{ByteSource, Stream},
    interrupt::PipeWatch,
};

/// A stream is read until it has filled one part in this many of the buffer. That avoids tiny
/// chunks, and yet does not wait long for a slow writer.
const MIN_FILL_DIVISOR: usize = 4;

/// Text that has not been read yet.
pub enum Body {
    /// The text lies in a file as it is, so each worker can read its own share.
    File {
        /// The whole file.
        file: Arc<dyn ByteSource>,
        /// The next byte to read.
        offset: u64,
    },
    /// The text can only be read in order.
    Stream(Stream),
    /// The same, and its writer may pause for any time.
    Pipe(Stream, PipeWatch),
}

impl Body {
    /// Fills at least a quarter of `out`, unless the text ends or a pipe runs dry first. Returns the number of bytes.
    pub fn read(&mut self, out: &mut [u8]) -> Result<usize> {
        match self {
            Self::File { file, offset } => {
                let len = (file.size() - *offset).min(out.len() as u64) as usize;
                file.read_at(&mut out[..len], *offset)?;
                *offset += len as u64;
                Ok(len)
            }
            Self::Stream(stream) => read_stream(stream, out, || true),
            Self::Pipe(stream, watch) => read_stream(stream, out, || watch.wait(Duration::ZERO)),
        }
    }

    /// The same text, read through another reader if it is a stream.
    pub fn map_stream(self, wrap: impl FnOnce(Stream) -> Stream) -> Self {
        match self {
            Self::File { .. } => self,
            Self::Stream(stream) => Self::Stream(wrap(stream)),
            Self::Pipe(stream, watch) => Self::Pipe(wrap(stream), watch),
        }
    }

    /// Puts back `buffer[from..]`, which must be the last bytes that were read.
    pub fn unread(self, buffer: Buffer<u8>, from: usize) -> Self {
        match self {
            Self::File { file, offset } => Self::File {
                file,
                offset: offset - (buffer.len() - from) as u64,
            },
            Self::Stream(stream) => Self::Stream(put_back(buffer, from, stream)),
            Self::Pipe(stream, watch) => Self::Pipe(put_back(buffer, from, stream), watch),
        }
    }
}

/// Reads at least once, and again while `out` is nearly empty and the stream `has_more` at hand.
fn read_stream(stream: &mut Stream, out: &mut [u8], has_more: impl Fn() -> bool) -> Result<usize> {
    let mut len = 0;
    while len < out.len().div_ceil(MIN_FILL_DIVISOR) && (len == 0 || has_more()) {
        let read = stream.read(&mut out[len..])?;
        if read == 0 {
            // If a terminal were read again, it would wait for a second end of input.
            *stream = Box::new(io::empty());
            break;
        }
        len += read;
    }
    Ok(len)
}

fn put_back(buffer: Buffer<u8>, from: usize, stream: Stream) -> Stream {
    let mut unread = Cursor::new(buffer);
    unread.set_position(from as u64);
    Box::new(unread.chain(stream))
}
