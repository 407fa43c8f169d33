//! Reads and writes that a timeout or a cancellation can end.
//!
//! A thread that is blocked on a pipe cannot be woken. So where a run can be interrupted, another
//! thread does the blocking call, and the run sleeps on a channel. After an interruption that
//! thread is left behind, and ends when its call returns. **It must therefore own all that it
//! uses.**

use std::{
    io::{self, Cursor, Read, Write},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use crossbeam_channel::{Receiver, Select, Sender, bounded};
use tamis_core::{Result, budget::Charge};

use super::bytes::Stream;
use crate::runtime::{context::Context, memory::Share, spawn::spawn};

/// The bytes that a reading thread fetches at a time.
const PIECE_BYTES: usize = 8 << 10;

/// What a pipe holds on Linux, and so the most that is read or written at a time.
const PIPE_BYTES: usize = 64 << 10;

/// The pieces of a detached reader: one is being read, one is being used, and the others wait.
const HELD_PIECES: usize = 4;

/// What the reader of [`InterruptibleReader::of_pipe`] holds if its run can be interrupted.
pub const DETACHED_BYTES: usize = HELD_PIECES * PIECE_BYTES;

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
            inner: Inner::Detached(DetachedReader::spawn(stream, PIECE_BYTES, usize::MAX)?),
            context: context.clone(),
        })
    }

    /// For a pipe of which a run must know when it goes quiet. Its memory is added to `charge`.
    ///
    /// # Errors
    ///
    /// If there is no memory or no thread for it.
    pub fn of_live_pipe(
        stream: Stream,
        context: &Arc<Context>,
        charge: &mut Charge,
    ) -> Result<(Self, PipeWatch)> {
        let piece_bytes = context
            .memory_plan(Share::STREAMING_SCAN)
            .chunk_bytes
            .min(PIPE_BYTES);
        charge.resize(charge.bytes() + HELD_PIECES * piece_bytes)?;
        Ok(Self::watched(
            DetachedReader::spawn(stream, piece_bytes, usize::MAX)?,
            context,
        ))
    }

    /// The same for the first `max_bytes` of a pipe. No thread is needed for the rest.
    ///
    /// # Errors
    ///
    /// If there is no thread for it.
    pub fn of_pipe_start(
        stream: Stream,
        max_bytes: usize,
        context: &Arc<Context>,
    ) -> io::Result<(Self, PipeWatch)> {
        Ok(Self::watched(
            DetachedReader::spawn(stream, PIPE_BYTES, max_bytes)?,
            context,
        ))
    }

    fn watched(reader: DetachedReader, context: &Arc<Context>) -> (Self, PipeWatch) {
        let watch = PipeWatch {
            pieces: reader.pieces.clone(),
            has_unread: reader.has_unread.clone(),
        };
        let inner = Inner::Detached(reader);
        (
            Self {
                inner,
                context: context.clone(),
            },
            watch,
        )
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

/// Tells whether a read of a pipe would have to wait for its writer.
pub struct PipeWatch {
    pieces: Pieces,
    has_unread: Arc<AtomicBool>,
}

impl PipeWatch {
    /// Waits at most `timeout` for the pipe to have bytes, and says whether it has. A wait also ends
    /// with the pipe.
    pub fn wait(&self, timeout: Duration) -> bool {
        if self.has_unread.load(Relaxed) || !self.pieces.is_empty() {
            return true;
        }
        let mut select = Select::new();
        select.recv(&self.pieces);
        !timeout.is_zero() && select.ready_timeout(timeout).is_ok()
    }
}

/// Gives what a thread of its own has read.
struct DetachedReader {
    pieces: Pieces,
    piece: Cursor<Vec<u8>>,
    has_unread: Arc<AtomicBool>,
    /// Used pieces go back to the thread through this, since fresh memory is slow to touch.
    spare: Sender<Vec<u8>>,
    /// The thread gives the stream back through this, once it has read its share.
    returned: Receiver<Stream>,
    rest: Option<Stream>,
}

impl DetachedReader {
    /// The thread reads up to `piece_bytes` at a time, and ends after `max_bytes`.
    fn spawn(mut stream: Stream, piece_bytes: usize, mut max_bytes: usize) -> io::Result<Self> {
        let (sender, pieces) = bounded(HELD_PIECES - 2);
        let (spare, spares) = bounded::<Vec<u8>>(HELD_PIECES);
        let (give_back, returned) = bounded(1);
        spawn(move || {
            while max_bytes > 0 {
                let mut piece = spares.try_recv().unwrap_or_default();
                piece.resize(piece_bytes.min(max_bytes), 0);
                let result = stream.read(&mut piece);
                match result {
                    // If a terminal were read again, it would wait for a second end of input.
                    Ok(0) => {
                        stream = Box::new(io::empty());
                        break;
                    }
                    Ok(len) => {
                        piece.truncate(len);
                        max_bytes -= len;
                    }
                    Err(_) => {}
                }
                if sender.send(result.map(|_| piece)).is_err() {
                    return;
                }
            }
            // Nobody may be left to take it.
            let _ = give_back.send(stream);
        })?;
        Ok(Self {
            pieces,
            piece: Cursor::default(),
            has_unread: Arc::default(),
            spare,
            returned,
            rest: None,
        })
    }

    /// Reads, and lets `receive` wait for the next piece if there is none at hand.
    fn read_with(
        &mut self,
        out: &mut [u8],
        receive: impl FnOnce(&Pieces) -> io::Result<Option<io::Result<Vec<u8>>>>,
    ) -> io::Result<usize> {
        if self.rest.is_none() && !self.has_unread.load(Relaxed) {
            // If the thread has ended, the piece is simply freed.
            let _ = self
                .spare
                .try_send(std::mem::take(&mut self.piece).into_inner());
            match receive(&self.pieces)? {
                Some(piece) => self.piece = Cursor::new(piece?),
                None => self.rest = Some(self.returned.recv().map_err(|_| thread_panicked())?),
            }
        }
        if let Some(rest) = &mut self.rest {
            return rest.read(out);
        }
        let len = self.piece.read(out)?;
        self.has_unread.store(
            self.piece.position() < self.piece.get_ref().len() as u64,
            Relaxed,
        );
        Ok(len)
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
        spawn(move || {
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
        let len = bytes.len().min(PIPE_BYTES);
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
