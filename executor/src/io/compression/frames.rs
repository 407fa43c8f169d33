//! Finds the frames of gzip and zstd, and decompresses one after another.
//!
//! Each zstd frame states the window that it needs, which is charged when the frame begins. The
//! state of gzip is some 45 KiB whatever the input. Like a thread's stack, it is not charged.

use std::{
    io::{self, BufRead, Read},
    ops::Range,
};

use flate2::bufread::GzDecoder;
use tamis_core::{
    Result,
    budget::{Budget, Buffer, Charge},
};
use zstd::zstd_safe;

use super::{
    ending::{bgzf_block_len, promises_more},
    kind::{Compression, START_BYTES, skippable_len},
};
use crate::io::{bytes::Stream, error::InputError};

/// What a zstd decoder allocates besides its window, rounded up.
const ZSTD_DECODER_BYTES: usize = 640 << 10;

/// The logarithms of the smallest and the largest window of zstd.
const MIN_WINDOW_LOG: u32 = 10;
const MAX_WINDOW_LOG: u32 = 31;

/// Compressed bytes, of which any number can be looked at before they are consumed.
pub struct Lookahead {
    /// `None` once it has ended. If a terminal were read again, it would wait for a second end.
    raw: Option<Stream>,
    buffer: Buffer<u8>,
    unread: Range<usize>,
    read_bytes: usize,
    /// Whether its end is that of the file.
    is_whole_file: bool,
    /// Whether the latest frame promises another.
    awaits_frame: bool,
}

impl Lookahead {
    /// Reads `raw`, about `read_bytes` at a time.
    pub fn new(raw: Stream, read_bytes: usize, budget: &Budget) -> Self {
        Self {
            raw: Some(raw),
            buffer: Buffer::new(budget),
            unread: 0..0,
            read_bytes,
            is_whole_file: true,
            awaits_frame: false,
        }
    }

    /// Reads some frames that are in memory.
    pub fn of_buffer(buffer: Buffer<u8>) -> Self {
        Self {
            raw: None,
            unread: 0..buffer.len(),
            buffer,
            read_bytes: 0,
            is_whole_file: false,
            awaits_frame: false,
        }
    }

    /// The budget to which it is charged.
    pub fn budget(&self) -> &Budget {
        self.buffer.budget()
    }

    /// Notes whether the frame that starts here promises another.
    pub fn note_frame(&mut self, compression: Compression) -> Result<()> {
        let start = self.peek(START_BYTES)?;
        if skippable_len(start).is_none() {
            self.awaits_frame = promises_more(compression, start);
        }
        Ok(())
    }

    /// Fails if the file may not end after the latest frame.
    fn check_end(&self) -> Result<()> {
        if self.is_whole_file && self.awaits_frame {
            return Err(InputError::LastFrameMissing.into());
        }
        Ok(())
    }

    /// The next bytes. There are at least `min_bytes`, unless the input ends first.
    pub fn peek(&mut self, min_bytes: usize) -> Result<&[u8]> {
        while self.unread.len() < min_bytes
            && let Some(raw) = &mut self.raw
        {
            if self.unread.start > 0 {
                self.buffer.copy_within(self.unread.clone(), 0);
                self.unread = 0..self.unread.len();
            }
            let end = min_bytes.max(self.read_bytes);
            self.buffer.grow_to(end, 0)?;
            match raw.read(&mut self.buffer[self.unread.end..end])? {
                0 => self.raw = None,
                len => self.unread.end += len,
            }
        }
        Ok(&self.buffer[self.unread.clone()])
    }
}

impl Read for Lookahead {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = self.fill_buf()?.read(out)?;
        self.consume(len);
        Ok(len)
    }
}

impl BufRead for Lookahead {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.peek(1).map_err(io::Error::other)
    }

    fn consume(&mut self, len: usize) {
        self.unread.start += len;
    }
}

/// Decompresses all the frames of an input, in order.
pub struct FrameReader {
    compression: Compression,
    /// `None` after the last frame.
    state: Option<State>,
}

enum State {
    BetweenFrames(Lookahead),
    Gzip(Box<GzDecoder<Lookahead>>),
    Zstd {
        decoder: zstd::Decoder<'static, Lookahead>,
        _window: Charge,
    },
}

impl FrameReader {
    /// `input` must be at the start of a frame, or after the last.
    pub fn new(compression: Compression, input: Lookahead) -> Self {
        Self {
            compression,
            state: Some(State::BetweenFrames(input)),
        }
    }

    fn begin_frame(&self, input: Lookahead) -> Result<Option<State>> {
        match self.compression {
            Compression::Gzip => begin_gzip(input),
            Compression::Zstd => begin_zstd(input),
        }
    }
}

impl Read for FrameReader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        loop {
            let len = match &mut self.state {
                Some(State::Gzip(decoder)) => decoder.read(out)?,
                Some(State::Zstd { decoder, .. }) => decoder.read(out)?,
                Some(State::BetweenFrames(_)) | None => 0,
            };
            if len > 0 || out.is_empty() {
                return Ok(len);
            }
            let input = match self.state.take() {
                Some(State::BetweenFrames(input)) => input,
                Some(State::Gzip(decoder)) => decoder.into_inner(),
                Some(State::Zstd { decoder, .. }) => decoder.finish(),
                None => return Ok(0),
            };
            self.state = self.begin_frame(input).map_err(io::Error::other)?;
        }
    }
}

fn begin_gzip(mut input: Lookahead) -> Result<Option<State>> {
    if input.peek(1)?.first().is_some_and(|&byte| byte != 0) {
        input.note_frame(Compression::Gzip)?;
        return Ok(Some(State::Gzip(Box::new(GzDecoder::new(input)))));
    }
    input.check_end()?;
    // Tapes and some archivers pad a file with zeros.
    loop {
        let padding = input.peek(1)?;
        if padding.is_empty() {
            return Ok(None);
        }
        if padding.iter().any(|&byte| byte != 0) {
            return Err(InputError::DataAfterPadding.into());
        }
        let len = padding.len();
        input.consume(len);
    }
}

fn begin_zstd(mut input: Lookahead) -> Result<Option<State>> {
    while let Some(len) = skippable_len(input.peek(START_BYTES)?) {
        if io::copy(&mut input.by_ref().take(len), &mut io::sink())? < len {
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "incomplete frame").into());
        }
    }
    let start = input.peek(START_BYTES)?;
    if start.is_empty() {
        input.check_end()?;
        return Ok(None);
    }
    let window_log = zstd_window_log(start);
    input.note_frame(Compression::Zstd)?;
    let window = input
        .budget()
        .charge(ZSTD_DECODER_BYTES + (1 << window_log))?;
    let mut decoder = zstd::Decoder::with_buffer(input)?.single_frame();
    decoder.window_log_max(window_log)?;
    Ok(Some(State::Zstd {
        decoder,
        _window: window,
    }))
}

/// The logarithm of the window that a zstd frame needs, rounded up.
fn zstd_window_log(start: &[u8]) -> u32 {
    /// A frame with this flag states no window, and needs one as large as its content.
    const SINGLE_SEGMENT: u8 = 0x20;
    let log = match *start {
        // The descriptor holds an exponent over 10 in five bits, and eighths of that power in
        // three.
        [0x28, 0xb5, 0x2f, 0xfd, flags, window, ..] if flags & SINGLE_SEGMENT == 0 => {
            MIN_WINDOW_LOG + u32::from(window >> 3) + u32::from(window & 7 != 0)
        }
        _ => match zstd_safe::get_frame_content_size(start) {
            Ok(Some(size)) => size.saturating_sub(1).max(1).ilog2() + 1,
            _ => 0,
        },
    };
    log.clamp(MIN_WINDOW_LOG, MAX_WINDOW_LOG)
}

/// The length of the next frame, if it can be found without decompressing, and neither the frame
/// nor its window exceeds `max_bytes`.
pub fn short_frame_len(
    compression: Compression,
    input: &mut Lookahead,
    max_bytes: usize,
) -> Result<Option<usize>> {
    match compression {
        Compression::Gzip => gzip_member_len(input),
        Compression::Zstd => zstd_frame_len(input, max_bytes),
    }
}

fn gzip_member_len(input: &mut Lookahead) -> Result<Option<usize>> {
    let Some(len) = bgzf_block_len(input.peek(START_BYTES)?) else {
        return Ok(None);
    };
    Ok((input.peek(len)?.len() >= len).then_some(len))
}

fn zstd_frame_len(input: &mut Lookahead, max_bytes: usize) -> Result<Option<usize>> {
    let start = input.peek(START_BYTES)?;
    let content_size = zstd_safe::get_frame_content_size(start).ok().flatten();
    if 1 << zstd_window_log(start) > max_bytes || content_size > Some(max_bytes as u64) {
        return Ok(None);
    }
    let mut wanted = START_BYTES;
    loop {
        let bytes = input.peek(wanted)?;
        if let Ok(len) = zstd_safe::find_frame_compressed_size(bytes) {
            return Ok((len > 0).then_some(len));
        }
        if bytes.len() < wanted || bytes.len() >= max_bytes {
            return Ok(None);
        }
        wanted = max_bytes.min(2 * bytes.len());
    }
}
