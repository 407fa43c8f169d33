//! Turns a JSON array of objects into JSON Lines, while it is read.
//!
//! Only the outer brackets and commas are looked at here. Each item becomes a line, and is then
//! checked as any line is.

use std::io::{self, Read};

use tamis_core::{
    Error, ErrorKind, Result,
    error::{Cause, Fault},
};
use tamis_parser::csv::BOM;

use crate::formats::text_input::{body::Body, sample::Sample};

/// The start of a file that is looked at for the opening bracket.
const START_BYTES: u64 = 1024;

/// What is wrong with an array as a whole.
#[derive(Debug, thiserror::Error)]
enum ArrayError {
    #[error("the JSON array has no closing bracket, so the file seems to be cut short")]
    Unclosed,
    #[error("the file goes on after the end of its JSON array")]
    TextAfterEnd,
}

impl Cause for ArrayError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Data(Fault::Json)
    }
}

/// The text as JSON Lines. A file that has lines already is still read in place.
pub fn as_lines(body: Body) -> Result<Body> {
    let Body::File { file, .. } = &body else {
        return Ok(body.map_stream(|stream| Box::new(ArrayReader::new(stream))));
    };
    let mut start = vec![0; file.size().min(START_BYTES) as usize];
    file.read_at(&mut start, 0)?;
    let text = start.strip_prefix(BOM).unwrap_or(&start).trim_ascii_start();
    if !text.starts_with(b"[") {
        return Ok(body);
    }
    Ok(Body::Stream(Box::new(ArrayReader::new(file.stream()?))))
}

/// The same for a sample. A fault of the array as a whole is left for the run to report.
pub fn sample_as_lines(sample: Sample) -> Sample {
    if !sample.text.trim_ascii_start().starts_with(b"[") {
        return sample;
    }
    let mut text = Vec::new();
    let outcome = ArrayReader::new(&sample.text[..]).read_to_end(&mut text);
    Sample {
        text,
        is_whole: sample.is_whole && outcome.is_ok(),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// Nothing but spaces has come.
    Start,
    /// The text is no array, and passes unchanged.
    Lines,
    /// Inside the array, and outside any string.
    Items,
    /// After a line end in an item. The indentation is left out.
    Indent,
    InString,
    /// After a backslash in a string.
    Escape,
    Closed,
    /// Text has followed the array.
    Overrun,
}

struct ArrayReader<R> {
    inner: R,
    state: State,
    /// The brackets that are open in the present item.
    depth: usize,
}

impl<R> ArrayReader<R> {
    fn new(inner: R) -> Self {
        Self {
            inner,
            state: State::Start,
            depth: 0,
        }
    }

    /// Rewrites some bytes in place, and says how many are left.
    fn rewrite(&mut self, bytes: &mut [u8]) -> usize {
        let mut len = 0;
        for at in 0..bytes.len() {
            if let Some(byte) = self.step(bytes[at]) {
                bytes[len] = byte;
                len += 1;
            }
        }
        len
    }

    /// What stands for the next byte, if anything does.
    #[inline]
    fn step(&mut self, byte: u8) -> Option<u8> {
        match (self.state, byte) {
            (State::InString, b'\\') => self.state = State::Escape,
            (State::InString, b'"') => self.state = State::Items,
            (State::InString | State::Lines, _) => {}
            (State::Escape, _) => self.state = State::InString,
            (State::Items | State::Indent, _) => return self.step_outside_strings(byte),
            (State::Start, b'[') => {
                self.state = State::Items;
                return None;
            }
            (State::Start, _) if byte.is_ascii_whitespace() || BOM.contains(&byte) => {}
            (State::Start, _) => self.state = State::Lines,
            (State::Closed, _) if byte.is_ascii_whitespace() => return None,
            (State::Closed | State::Overrun, _) => {
                self.state = State::Overrun;
                return None;
            }
        }
        Some(byte)
    }

    #[inline]
    fn step_outside_strings(&mut self, byte: u8) -> Option<u8> {
        if byte.is_ascii_whitespace() {
            if self.depth == 0 || self.state == State::Indent {
                return None;
            }
            if matches!(byte, b'\n' | b'\r') {
                self.state = State::Indent;
            }
            return Some(b' ');
        }
        self.state = State::Items;
        match (byte, self.depth) {
            (b'"', _) => self.state = State::InString,
            (b',', 0) => return Some(b'\n'),
            (b']', 0) => {
                self.state = State::Closed;
                return Some(b'\n');
            }
            (b'[' | b'{', _) => self.depth += 1,
            (b']' | b'}', 1..) => self.depth -= 1,
            _ => {}
        }
        Some(byte)
    }
}

impl<R: Read> Read for ArrayReader<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let fail = |error: ArrayError| Err(io::Error::other(Error::from(error)));
        loop {
            if self.state == State::Overrun {
                return fail(ArrayError::TextAfterEnd);
            }
            let read = self.inner.read(out)?;
            if self.state == State::Lines || out.is_empty() {
                return Ok(read);
            }
            if read == 0 && !matches!(self.state, State::Start | State::Closed) {
                return fail(ArrayError::Unclosed);
            }
            let len = self.rewrite(&mut out[..read]);
            if len > 0 || read == 0 {
                return Ok(len);
            }
        }
    }
}
