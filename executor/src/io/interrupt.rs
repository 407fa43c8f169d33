//! Reads and writes that a timeout or a cancellation can end.
//!
//! A thread that is blocked on a pipe cannot be woken. So where a run can be interrupted, another
//! thread does the blocking call, and the run sleeps on a channel. After an interruption that
//! thread is left behind, and ends when its call returns. **It must therefore own all that it
//! uses.**

use std::{
    io::{self, Cursor, Read, Write},
    sync::Arc,
    thread,
};

use crossbeam_channel::{Receiver, Sender, bounded};

use super::bytes::Stream;
use crate::runtime::context::Context;

/// The bytes that a reading thread fetches at a time.
const PIECE_BYTES: usize = 8 << 10;

/// The bytes that a writing thread is given at a time, which is what a pipe holds on Linux.
const MAX_WRITE_BYTES: usize = 64 << 10;

/// What a detached reader holds: one piece is being read while another is being used.
pub const DETACHED_BYTES: usize = 2 * PIECE_BYTES;

fn thread_panicked() -> io::Error {
    io::Error::other("the thread that reads or writes the stream has panicked")
}

/// A reader that fails once its run is cancelled or out of time.
pub struct InterruptibleReader {
    inner: Inner,
    context: Arc<Context>,
}

enum Inner {
    Direct(Stream),
    Detached(DetachedReader),
}

impl InterruptibleReader {
    /// For a stream whose reads return soon, such as a file's.
    pub fn of_file(stream: Stream, context: &Arc<Context>) -> Self {
        Self {
            inner: Inner::Direct(stream),
            context: context.clone(),
        }
    }

    /// For a stream whose reads may wait for ever, such as a pipe's.
    pub fn of_pipe(stream: Stream, context: &Arc<Context>) -> io::Result<Self> {
        if !context.is_interruptible() {
            return Ok(Self::of_file(stream, context));
        }
        Ok(Self {
            inner: Inner::Detached(DetachedReader::spawn(stream)?),
            context: context.clone(),
        })
    }

    /// The rest of the stream, for another run.
    pub fn into_rest(self) -> Stream {
        match self.inner {
            Inner::Direct(stream) => stream,
            Inner::Detached(reader) => Box::new(reader),
        }
    }
}

impl Read for InterruptibleReader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        loop {
            self.context.check().map_err(io::Error::other)?;
            let result = match &mut self.inner {
                Inner::Direct(stream) => stream.read(out),
                Inner::Detached(reader) => reader.read_with(out, |pieces| {
                    self.context.receive(pieces).map_err(io::Error::other)
                }),
            };
            match result {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => return result,
            }
        }
    }
}

type Pieces = Receiver<io::Result<Vec<u8>>>;

/// Gives what a thread of its own has read.
struct DetachedReader {
    pieces: Pieces,
    piece: Cursor<Vec<u8>>,
}

impl DetachedReader {
    fn spawn(mut stream: Stream) -> io::Result<Self> {
        let (sender, pieces) = bounded(0);
        thread::Builder::new().spawn(move || {
            loop {
                let mut piece = vec![0; PIECE_BYTES];
                let result = stream.read(&mut piece).map(|len| {
                    piece.truncate(len);
                    piece
                });
                if sender.send(result).is_err() {
                    return;
                }
            }
        })?;
        Ok(Self {
            pieces,
            piece: Cursor::default(),
        })
    }

    /// Reads, and lets `receive` wait for the next piece if there is none at hand.
    fn read_with(
        &mut self,
        out: &mut [u8],
        receive: impl FnOnce(&Pieces) -> io::Result<Option<io::Result<Vec<u8>>>>,
    ) -> io::Result<usize> {
        if self.piece.position() == self.piece.get_ref().len() as u64 {
            // The used piece is freed before a third is allocated.
            self.piece = Cursor::default();
            let next = receive(&self.pieces)?.ok_or_else(thread_panicked)?;
            self.piece = Cursor::new(next?);
        }
        self.piece.read(out)
    }
}

impl Read for DetachedReader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.read_with(out, |pieces| Ok(pieces.recv().ok()))
    }
}

/// A writer that fails once its run is cancelled or out of time, even if nobody reads the other
/// end. Each write is flushed.
pub struct DetachedWriter {
    requests: Sender<Vec<u8>>,
    /// The buffer comes back after each write.
    replies: Pieces,
    buffer: Vec<u8>,
    context: Arc<Context>,
}

impl DetachedWriter {
    /// `open` runs on the writing thread too, because opening a named pipe waits for its reader.
    pub fn spawn<W: Write>(
        context: &Arc<Context>,
        open: impl FnOnce() -> io::Result<W> + Send + 'static,
    ) -> io::Result<Self> {
        let (requests, pending) = bounded::<Vec<u8>>(1);
        let (reply, replies) = bounded(1);
        thread::Builder::new().spawn(move || {
            let mut out = match open() {
                Ok(out) => out,
                Err(error) => return reply.send(Err(error)),
            };
            reply.send(Ok(Vec::new()))?;
            for bytes in pending {
                let result = out.write_all(&bytes).and_then(|()| out.flush());
                reply.send(result.map(|()| bytes))?;
            }
            Ok(())
        })?;
        let mut writer = Self {
            requests,
            replies,
            buffer: Vec::new(),
            context: context.clone(),
        };
        writer.wait_for_reply()?;
        Ok(writer)
    }

    fn wait_for_reply(&mut self) -> io::Result<()> {
        let reply = self
            .context
            .receive(&self.replies)
            .map_err(io::Error::other)?;
        self.buffer = reply.ok_or_else(thread_panicked)??;
        Ok(())
    }
}

impl Write for DetachedWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // After an interruption the thread may still be busy, and must not be waited for.
        self.context.check().map_err(io::Error::other)?;
        let len = bytes.len().min(MAX_WRITE_BYTES);
        let mut request = std::mem::take(&mut self.buffer);
        request.clear();
        request.extend_from_slice(&bytes[..len]);
        self.requests.send(request).map_err(|_| thread_panicked())?;
        self.wait_for_reply()?;
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
