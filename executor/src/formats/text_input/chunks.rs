//! Divides a text among the workers, into chunks of whole records.
//!
//! Each task reads one *segment* of a fixed size and counts its quotes. Then, in task order, it takes
//! the unfinished record that the task before has left (the *carry*), finds the end of its own last
//! record from the parity of all quotes so far, and leaves the rest for the next task:
//!
//! ```text
//! segments| 1,a⏎2,"b | ⏎c"⏎3,d⏎4, | e⏎
//! chunks  | 1,a⏎ | 2,"b⏎c"⏎3,d⏎ | 4,e⏎
//! ```
//!
//! Only that handoff is serial. **A task that takes its turn must pass it on or fail**, or all the
//! later tasks wait for ever.

use std::{
    mem,
    ops::Range,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    simd::Level,
    sync::lock,
};
use tamis_parser::{
    csv::{
        FILLER, MAX_RECORD_BYTES, PADDING, cut_by_parity, cut_by_reading, cut_by_recovering,
        has_odd_quotes,
    },
    dialect::Rules,
};

use super::{
    body::Body,
    error::{TextError, blame_long_record},
    lookahead::is_doomed,
};
use crate::{
    exec::{sink::Piece, worker::Worker},
    io::bytes::ByteSource,
    runtime::pool::Flow,
};

/// The size of a page of memory, and of the page cache.
const PAGE_BYTES: usize = 4096;

/// The room before a segment is a whole number of cache lines.
const CACHE_LINE_BYTES: usize = 64;

/// The room for the carry is one part in this many of a segment. That holds any ordinary record.
const CARRY_ROOM_DIVISOR: usize = 8;

/// A segment of this size is worth the extra page that it takes to choose its address.
const MIN_SHIFTED_SEGMENT_BYTES: usize = 8 * PAGE_BYTES;

/// A chunk that is longer than this many segments is oversized.
const OVERSIZED_SEGMENTS: usize = 8;

/// A segment counts as at least this long in that test, so that tiny segments make no chunk oversized.
const MIN_OVERSIZED_SEGMENT_BYTES: usize = 1024;

/// The room that is kept after a chunk, for a line end (at most CRLF) and the tokenizer's padding.
const TRAILER_BYTES: usize = 2 + PADDING;

/// Once a run has waited so long in all for a pipe, it writes out the rows that it has.
const MAX_UNFLUSHED_WAIT: Duration = Duration::from_millis(10);

/// The text of one input, shared by the workers of a pass.
pub struct Chunks<'a> {
    /// The dialect of CSV, or `None` if every line is a record.
    rules: Option<&'a Rules>,
    /// Whether the parity of quotes shows where records end. After a faulty quote it does not, so
    /// a pass that tolerates faults cannot use it.
    uses_parity: bool,
    /// The fields of a record, if the pass goes on after broken quotes.
    recovery_width: Option<usize>,
    segment_bytes: usize,
    /// `None` if the text is a stream, whose segments are read during the handoff.
    file: Option<FileRange>,
    handoff: Mutex<ChunkHandoff>,
}

struct FileRange {
    file: Arc<dyn ByteSource>,
    range: Range<u64>,
}

/// What each task leaves for the next.
struct ChunkHandoff {
    body: Body,
    /// The start of a record whose end has not been read yet.
    carry: Buffer<u8>,
    is_inside_quotes: bool,
    /// The length of the text when the record parser last found no end of a record in it.
    last_attempt: usize,
    /// The time that has been spent waiting for a pipe since the output was last flushed.
    waited: Duration,
    has_ended: bool,
}

/// A segment that has been read into a worker's buffer.
struct Segment {
    start: usize,
    len: usize,
    /// Where it ends in the file, unless the text is a stream.
    file_end: Option<u64>,
    has_odd_quotes: bool,
    is_last: bool,
}

/// The whole records that a task has got from the handoff. There may be none.
struct Records {
    /// The buffer that holds them, if the carry was too long for the worker's own.
    large_buffer: Option<Buffer<u8>>,
    start: usize,
    len: usize,
    is_oversized: bool,
}

/// Whole records: `buffer[start..][..len]`, which ends in LF and is followed by padding.
pub struct Chunk<'a> {
    /// The buffer that holds the text.
    pub buffer: &'a mut Buffer<u8>,
    /// Where the text starts.
    pub start: usize,
    /// The length of the text.
    pub len: usize,
    /// Its length in the input, which lacks any line end that was added.
    pub input_len: usize,
    /// How many of those bytes were added to fill short records.
    pub filled_len: usize,
    /// The number of its task, which gives its order in the file.
    pub task: u64,
    /// Whether it is so large that the memory used for it should be given back.
    pub is_oversized: bool,
}

impl<'a> Chunks<'a> {
    /// Divides `body` into segments of `segment_bytes`. A file is read only up to the byte `end`.
    ///
    /// A pass that tolerates faults gives the number of fields in a record as `recovery_width`.
    pub fn new(
        body: Body,
        end: u64,
        rules: &'a Rules,
        recovery_width: Option<usize>,
        segment_bytes: usize,
        budget: &Budget,
    ) -> Self {
        Self {
            rules: Some(rules),
            uses_parity: rules.has_parity() && recovery_width.is_none(),
            recovery_width,
            ..Self::up_to(body, end, segment_bytes, budget)
        }
    }

    /// Divides a text in which every line is a record.
    pub fn of_lines(body: Body, segment_bytes: usize, budget: &Budget) -> Self {
        Self::up_to(body, u64::MAX, segment_bytes, budget)
    }

    fn up_to(body: Body, end: u64, mut segment_bytes: usize, budget: &Budget) -> Self {
        let mut file_range = None;
        if let Body::File { file, offset } = &body {
            let range = *offset..end.min(file.size()).max(*offset);
            segment_bytes = (range.end - range.start).clamp(1, segment_bytes as u64) as usize;
            file_range = Some(FileRange {
                file: file.clone(),
                range,
            });
        }
        let handoff = ChunkHandoff {
            body,
            carry: Buffer::new(budget),
            is_inside_quotes: false,
            last_attempt: 0,
            waited: Duration::ZERO,
            has_ended: false,
        };
        Self {
            rules: None,
            uses_parity: false,
            recovery_width: None,
            segment_bytes,
            file: file_range,
            handoff: Mutex::new(handoff),
        }
    }

    /// The number of segments, or `u64::MAX` for a stream.
    pub fn tasks(&self) -> u64 {
        match &self.file {
            Some(FileRange { range, .. }) => {
                (range.end - range.start).div_ceil(self.segment_bytes as u64)
            }
            None => u64::MAX,
        }
    }

    /// One worker's loop: takes tasks until the text ends, and calls `visit` with each chunk.
    pub fn for_each_chunk(
        &self,
        worker: &mut Worker<'_, '_, '_>,
        mut visit: impl FnMut(&mut Worker<'_, '_, '_>, Chunk<'_>) -> Flow,
    ) -> Flow {
        let level = worker.context.level;
        let mut own_buffer = Buffer::new(&worker.context.budget);
        loop {
            let task = worker.next_task()?;
            if task >= self.tasks() {
                return Ok(());
            }
            let segment_start = self.prepare_buffer(&mut own_buffer, task)?;
            let file_segment =
                self.read_file_segment(task, &mut own_buffer, segment_start, level)?;

            worker.wait_for_turn()?;
            let mut handoff = lock(&self.handoff);
            if handoff.has_ended {
                worker.pass_turn();
                return Ok(());
            }
            flush_if_quiet(&mut handoff, worker)?;
            let segment = match file_segment {
                Some(segment) => segment,
                None => self.read_stream_segment(
                    &mut handoff.body,
                    &mut own_buffer,
                    segment_start,
                    level,
                )?,
            };
            let mut records = self.hand_off(&mut handoff, &mut own_buffer, &segment)?;
            drop(handoff);

            // While an oversized record is in memory, no other is begun.
            let holds_turn = records.is_oversized && records.len > 0;
            if !holds_turn {
                worker.pass_turn();
            }
            if records.len > 0 {
                let buffer = records.large_buffer.as_mut().unwrap_or(&mut own_buffer);
                let end = self.terminate(buffer, records.start + records.len)?;
                let chunk = Chunk {
                    buffer,
                    start: records.start,
                    len: end - records.start,
                    input_len: records.len,
                    filled_len: 0,
                    task,
                    is_oversized: records.is_oversized,
                };
                visit(worker, chunk)?;
            }
            if holds_turn {
                drop(records);
                worker.wait_until_committed()?;
                worker.pass_turn();
            }
        }
    }

    /// Sizes a worker's buffer, and returns where in it the segment of `task` should start. The room
    /// before that is for the carry.
    ///
    /// On some CPUs the kernel's copy is several times slower when its source and its target lie
    /// at nearly the same place in a page. So the segment is shifted until they are half a page
    /// apart.
    fn prepare_buffer(&self, buffer: &mut Buffer<u8>, task: u64) -> Result<usize> {
        let carry_room =
            (self.segment_bytes / CARRY_ROOM_DIVISOR).next_multiple_of(CACHE_LINE_BYTES);
        let shift_room = if self.segment_bytes >= MIN_SHIFTED_SEGMENT_BYTES {
            PAGE_BYTES
        } else {
            1
        };
        buffer.resize(
            carry_room + shift_room + self.segment_bytes + TRAILER_BYTES,
            0,
        )?;
        let file_offset = match &self.file {
            Some(FileRange { range, .. }) => self.segment_offset(range, task) as usize,
            None => 0,
        };
        let ideal_address = file_offset.wrapping_add(PAGE_BYTES / 2);
        let shift = ideal_address.wrapping_sub(buffer[carry_room..].as_ptr().addr()) % shift_room;
        Ok(carry_room + shift)
    }

    fn segment_offset(&self, range: &Range<u64>, task: u64) -> u64 {
        range.start + task * self.segment_bytes as u64
    }

    /// Reads the segment of `task` into `buffer[start..]`, unless the text is a stream.
    fn read_file_segment(
        &self,
        task: u64,
        buffer: &mut [u8],
        start: usize,
        level: Level,
    ) -> Result<Option<Segment>> {
        let Some(FileRange { file, range }) = &self.file else {
            return Ok(None);
        };
        let offset = self.segment_offset(range, task);
        let len = (range.end - offset).min(self.segment_bytes as u64) as usize;
        let text = &mut buffer[start..][..len];
        file.read_at(text, offset)?;
        Ok(Some(Segment {
            start,
            len,
            file_end: Some(offset + len as u64),
            has_odd_quotes: self.has_odd_quotes(level, text),
            is_last: task + 1 == self.tasks(),
        }))
    }

    /// Reads the next segment of a stream into `buffer[start..]`.
    fn read_stream_segment(
        &self,
        body: &mut Body,
        buffer: &mut [u8],
        start: usize,
        level: Level,
    ) -> Result<Segment> {
        let len = body.read(&mut buffer[start..][..self.segment_bytes])?;
        let text = &buffer[start..][..len];
        Ok(Segment {
            start,
            len,
            file_end: None,
            has_odd_quotes: self.has_odd_quotes(level, text),
            is_last: len == 0,
        })
    }

    fn has_odd_quotes(&self, level: Level, text: &[u8]) -> bool {
        self.uses_parity
            && self
                .rules
                .is_some_and(|rules| has_odd_quotes(level, rules, text))
    }

    /// Joins the carry and the segment, and leaves what follows the last whole record as the carry.
    fn hand_off(
        &self,
        handoff: &mut ChunkHandoff,
        own_buffer: &mut Buffer<u8>,
        segment: &Segment,
    ) -> Result<Records> {
        handoff.is_inside_quotes ^= segment.has_odd_quotes;
        handoff.has_ended = segment.is_last;

        let carried = handoff.carry.len();
        let carry_fits = carried <= segment.start;
        let mut large_buffer = None;
        let start = segment.start.saturating_sub(carried);
        let buffer = if carry_fits {
            own_buffer[start..segment.start].copy_from_slice(&handoff.carry);
            own_buffer
        } else {
            let mut joined = mem::replace(&mut handoff.carry, Buffer::new(own_buffer.budget()));
            let segment_text = &own_buffer[segment.start..][..segment.len];
            extend_record(&mut joined, segment_text)
                .map_err(|error| blame_long_record(error, self.rules.is_some()))?;
            large_buffer.insert(joined)
        };

        let mut text = &buffer[start..][..carried + segment.len];
        if segment.is_last
            && let Some(rules) = self.rules
        {
            text = rules.without_ctrl_z(text);
        }
        let is_oversized =
            text.len() > OVERSIZED_SEGMENTS * self.segment_bytes.max(MIN_OVERSIZED_SEGMENT_BYTES);
        let records_end = if segment.is_last {
            Some(text.len())
        } else {
            self.find_records_end(handoff, text, carried, segment)?
        };
        let len = records_end.unwrap_or(0);
        if records_end.is_none() && !carry_fits {
            // All of it is carried on. Copying it for each segment would take quadratic time.
            mem::swap(&mut handoff.carry, buffer);
        } else {
            handoff.carry.clear();
            handoff.carry.extend(&text[len..])?;
        }
        Ok(Records {
            large_buffer,
            start,
            len,
            is_oversized,
        })
    }

    /// The end of the last whole record in `text`, whose first `carried` bytes are the carry.
    fn find_records_end(
        &self,
        handoff: &mut ChunkHandoff,
        text: &[u8],
        carried: usize,
        segment: &Segment,
    ) -> Result<Option<usize>> {
        let Some(rules) = self.rules else {
            return Ok(memchr::memrchr(b'\n', &text[carried..]).map(|last| carried + last + 1));
        };
        if self.uses_parity
            && let Some(end) = cut_by_parity(rules, &text[carried..], handoff.is_inside_quotes)
        {
            handoff.last_attempt = 0;
            return Ok(Some(carried + end));
        }
        // The record parser also finds the record whose stray quote has upset the parity. It is
        // retried only once the text has doubled, so that a long record takes linear time. A short one
        // is retried at once, since a pipe may send nothing after its end.
        if text.len() < 2 * handoff.last_attempt && text.len() > self.segment_bytes {
            return Ok(None);
        }
        let end = match self.recovery_width {
            None => cut_by_reading(rules, text),
            Some(width) => match cut_by_recovering(rules, text, width, false) {
                None if self.is_quote_doomed(rules, text, segment)? => {
                    cut_by_recovering(rules, text, width, true)
                }
                end => end,
            },
        };
        handoff.last_attempt = if end.is_some() { 0 } else { text.len() };
        Ok(end)
    }

    /// Whether `text`, which ends with `segment`, ends in a quote that the rest of the file does not
    /// close properly. Looking ahead spares holding all that rest in memory.
    fn is_quote_doomed(&self, rules: &Rules, text: &[u8], segment: &Segment) -> Result<bool> {
        match (&self.file, segment.file_end) {
            (Some(FileRange { file, range }), Some(offset)) => {
                is_doomed(rules, text, file.as_ref(), offset..range.end)
            }
            _ => Ok(false),
        }
    }

    /// Makes the text that ends at `end` end in LF, pads it, and returns its new end.
    fn terminate(&self, buffer: &mut Buffer<u8>, end: usize) -> Result<usize> {
        let line_end: &[u8] = match buffer[end - 1] {
            b'\n' => b"",
            // LF alone would turn a bare CR, which is a fault, into a valid CRLF.
            b'\r' if self.rules.is_some_and(|rules| !rules.cr_line_ends) => b"\r\n",
            _ => b"\n",
        };
        let new_end = end + line_end.len();
        buffer.grow_to(new_end + PADDING, 0)?;
        buffer[end..new_end].copy_from_slice(line_end);
        buffer[new_end..][..PADDING].fill(FILLER);
        Ok(new_end)
    }
}

/// Before a read of a pipe that may last, has the rows of the earlier tasks written out. The thread
/// that commits them may be the one that is about to wait.
fn flush_if_quiet(handoff: &mut ChunkHandoff, worker: &mut Worker<'_, '_, '_>) -> Flow {
    let Body::Pipe(_, watch) = &handoff.body else {
        return Ok(());
    };
    let started = Instant::now();
    if watch.wait(MAX_UNFLUSHED_WAIT.saturating_sub(handoff.waited)) {
        handoff.waited += started.elapsed();
        return Ok(());
    }
    handoff.waited = Duration::ZERO;
    worker.emit(Piece::Flush)?;
    worker.wait_until_committed()
}

/// Appends a segment to the start of a long record.
fn extend_record(record: &mut Buffer<u8>, segment: &[u8]) -> Result<()> {
    if record.len() + segment.len() > MAX_RECORD_BYTES {
        return Err(TextError::RecordTooLong.into());
    }
    record
        .room(segment.len() + TRAILER_BYTES)?
        .extend_from_slice(segment);
    Ok(())
}
