//! Reads a pipe whose writer may pause for any time, as `tail -f` does.
//!
//! A read of a pipe cannot be given a time limit, so another thread does the reading. After the run
//! has ended, that thread is left behind until its read returns. **It must therefore own all that it
//! uses.**

use std::{
    io::{self, Cursor, Read},
    sync::Arc,
    time::{Duration, Instant},
};

use tamis_core::Result;

use crate::{
    io::{input::InputFile, interrupt::InterruptibleReader},
    runtime::context::Context,
};

/// A pipe that has sent nothing for so long has sent all that its sample will hold.
const QUIET_TIME: Duration = Duration::from_millis(25);

/// A writer that is slow but never pauses is waited for no longer than this.
const MAX_SAMPLING_TIME: Duration = Duration::from_secs(1);

/// The first bytes of an input.
pub struct Start {
    /// The bytes.
    pub bytes: Vec<u8>,
    /// Whether the input ends with them.
    pub is_whole: bool,
    /// Whether more were wanted, but have not arrived.
    pub is_cut_short: bool,
}

/// Up to `max_bytes` of the start of an input, which a run will read again. Once a pipe has sent
/// `min_lines` line ends, it is waited for only until it goes quiet. With `u64::MAX`, it never is.
///
/// # Errors
///
/// If the input cannot be read, or the run is cancelled or out of time.
pub fn peek(
    input: &InputFile,
    max_bytes: usize,
    min_lines: u64,
    context: &Arc<Context>,
) -> Result<Start> {
    peek_until(input, max_bytes, min_lines, QUIET_TIME, context)
}

/// The first `max_bytes` of an input. Of a pipe, it may be only the first line.
///
/// # Errors
///
/// As [`peek`].
pub fn peek_magic(input: &InputFile, max_bytes: usize, context: &Arc<Context>) -> Result<Vec<u8>> {
    Ok(peek_until(input, max_bytes, 1, Duration::ZERO, context)?.bytes)
}

fn peek_until(
    input: &InputFile,
    max_bytes: usize,
    min_lines: u64,
    quiet_time: Duration,
    context: &Arc<Context>,
) -> Result<Start> {
    let Some(stream) = input.stream.as_ref().filter(|_| min_lines < u64::MAX) else {
        let bytes = input.peek(max_bytes, context)?;
        let is_whole = bytes.len() < max_bytes;
        return Ok(Start {
            bytes,
            is_whole,
            is_cut_short: false,
        });
    };
    let (mut reader, watch) =
        InterruptibleReader::of_pipe_start(stream.take()?, max_bytes, context)?;
    let mut bytes = vec![0; max_bytes];
    let mut len = 0;
    let mut lines = 0;
    let mut deadline = None;
    let mut is_whole = false;
    while len < max_bytes && !is_whole {
        if lines >= min_lines {
            let deadline = *deadline.get_or_insert_with(|| Instant::now() + MAX_SAMPLING_TIME);
            if !watch.wait(quiet_time) || Instant::now() > deadline {
                break;
            }
        }
        let read = reader
            .read(&mut bytes[len..])
            .map_err(|error| input.name(error))?;
        lines += memchr::memchr_iter(b'\n', &bytes[len..len + read]).count() as u64;
        len += read;
        is_whole = read == 0;
    }
    bytes.truncate(len);
    // A terminal would wait for a second end.
    let rest = if is_whole {
        Box::new(io::empty())
    } else {
        reader.into_rest()
    };
    stream.put_back(Box::new(Cursor::new(bytes.clone()).chain(rest)));
    Ok(Start {
        bytes,
        is_whole,
        is_cut_short: !is_whole && len < max_bytes,
    })
}
