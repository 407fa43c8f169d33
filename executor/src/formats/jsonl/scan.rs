//! Makes one pass over a file, or over the sample of one.
//!
//! A run and a scan for types differ only in what becomes of the lines. **A scan for types goes on
//! after a faulty line**, and leaves it to the run to report.

use std::sync::{Arc, Mutex};

use tamis_core::{Error, Result, arena::Arena, budget::Buffer, schema::Schema, sync::lock};
use tamis_parser::csv::{FILLER, PADDING};

use super::{
    array::as_lines,
    batch::{JsonlBatch, Rows},
    checker::{Checker, Line, Reading, line_at},
    columns::{Columns, Finding},
    faults::{Faults, LinePlace},
};
use crate::{
    exec::{
        faults::FaultBatch,
        position::FilePosition,
        sink::Piece,
        worker::{Worker, WorkerPool},
    },
    formats::text_input::{
        body::Body,
        chunks::{Chunk, Chunks},
        open::OpenInput,
        sample::Sample,
    },
    io::input::InputFile,
    plan::Files,
    runtime::{context::Context, pool::Flow, receipt::InputFacts},
};

/// What a pass does with a faulty line.
#[derive(Clone, Copy, PartialEq)]
pub enum OnFault {
    /// It fails.
    Stop,
    /// It sets the line aside.
    Reject,
    /// It only looks for types, and passes over the line.
    Skip,
}

/// One pass over one file.
pub struct FileScan<'a> {
    /// The file.
    pub input: &'a InputFile,
    /// What the plan says of the files.
    pub files: &'a Files,
    /// The budget and the clock.
    pub context: &'a Arc<Context>,
    /// What it does with the columns.
    pub reading: Reading<'a>,
    /// What it does with a faulty line.
    pub on_fault: OnFault,
    /// Whether the source has no other file.
    pub is_only_file: bool,
    /// Whether the rows of a pipe are wanted as they arrive.
    pub is_live: bool,
    /// Whether the receipt needs a digest of the file.
    pub wants_digest: bool,
    /// The columns of the source, and the usual length of a line if it was sampled.
    pub width: usize,
    pub line_bytes: usize,
}

impl FileScan<'_> {
    /// Reads the file, and gives what the workers have seen of its keys.
    ///
    /// # Errors
    ///
    /// If it cannot be read, or at the fault that ends the pass.
    pub fn run(&self, pool: &mut WorkerPool<'_>) -> Result<(InputFacts, Vec<Finding>)> {
        let budget = &self.context.budget;
        let OpenInput { body, raw } = OpenInput::open_live(
            self.input,
            &self.files.dialect,
            self.wants_digest,
            self.is_live,
            self.context,
        )?;
        if let (Some(slice), Some(file)) = (&self.files.slice, raw.file()) {
            file.check_slice(slice)?;
        }
        let body = as_lines(body)?;
        let total_bytes = match &body {
            Body::File { file, .. } if self.is_only_file => Some(file.size()),
            _ => None,
        };
        self.context
            .note_progress(|progress| progress.total_bytes = total_bytes);
        let segment_bytes = pool.memory.read_bytes(self.width, self.line_bytes);
        let chunks = Chunks::of_lines(body, segment_bytes, budget);
        let start = FilePosition {
            path: self.input.path.clone(),
            ..FilePosition::default()
        };
        let findings = Mutex::new(Vec::new());
        let backlog_bytes = pool.memory.backlog_bytes(segment_bytes);
        pool.work(chunks.tasks(), start, backlog_bytes, &|worker| {
            let mut checker = Checker::new(&self.reading, budget)?;
            match self
                .reading
                .schema
                .filter(|_| self.on_fault != OnFault::Skip)
            {
                Some(schema) => {
                    let mut batcher = Batcher::new(self, schema, worker)?;
                    chunks.for_each_chunk(worker, |worker, chunk| {
                        batcher.process(&mut checker, worker, chunk)
                    })?;
                }
                None => chunks.for_each_chunk(worker, |worker, chunk| {
                    let text = &chunk.buffer[chunk.start..];
                    checker.begin(self.context.level, text, chunk.len, chunk.task)?;
                    let (end, _) = learn(&mut checker, text, chunk.len)?;
                    count_chunk(worker, end);
                    worker.counts().bytes_read += chunk.input_len as u64;
                    Ok(())
                })?,
            }
            lock(&findings).extend(checker.into_findings());
            Ok(())
        })?;
        // A digest needs memory of its own.
        drop(chunks);
        let facts = raw.facts(self.input, pool.committer.stop.is_none(), self.context)?;
        Ok((facts, std::mem::take(&mut lock(&findings))))
    }
}

/// What the start of a file shows.
pub struct Sampled {
    /// Its keys.
    pub findings: Vec<Finding>,
    /// The error for its first faulty line.
    pub first_fault: Option<Error>,
    /// Whether it has a line that is not blank.
    pub has_records: bool,
}

/// Looks at the whole lines of a sample.
///
/// # Errors
///
/// If they exceed a limit.
pub fn read_sample(sample: Sample, reading: &Reading<'_>, context: &Context) -> Result<Sampled> {
    let mut text = sample.text;
    if sample.is_whole {
        text.push(b'\n');
    }
    let len = memchr::memrchr(b'\n', &text).map_or(0, |last| last + 1);
    text.resize(len + PADDING, FILLER);
    let mut checker = Checker::new(reading, &context.budget)?;
    checker.begin(context.level, &text, len, 0)?;
    let rebase = |error| FilePosition::default().rebase(error);
    let (end, first_fault) = learn(&mut checker, &text, len).map_err(rebase)?;
    Ok(Sampled {
        findings: checker.into_findings().collect(),
        first_fault: first_fault.map(rebase),
        has_records: end.record > 0,
    })
}

/// Shows each line of a text to the checker. Gives the place of its end, and its first fault.
fn learn(checker: &mut Checker<'_>, text: &[u8], len: usize) -> Result<(LinePlace, Option<Error>)> {
    let mut place = LinePlace::default();
    let mut first_fault = None;
    let mut offset = 0;
    while offset < len {
        let line = checker.check(text, offset)?;
        let end = match &line {
            Line::Row(end) => *end,
            _ => offset + line_at(text, offset).len(),
        };
        match &line {
            Line::Faulty(fault) if fault.cause.is_fatal() => {
                return Err(fault.error(place, &text[offset..end]));
            }
            Line::Faulty(fault) if first_fault.is_none() => {
                first_fault = Some(fault.error(place, &text[offset..end]))
            }
            _ => {}
        }
        place.record += u32::from(!matches!(line, Line::Blank));
        place.line += 1;
        offset = end + 1;
    }
    Ok((place, first_fault))
}

fn count_chunk(worker: &mut Worker<'_, '_, '_>, end: LinePlace) {
    worker.counts().records += u64::from(end.record);
    worker.counts().lines += u64::from(end.line);
}

/// Makes batches of the chunks of one worker.
struct Batcher<'a> {
    used: &'a [usize],
    columns: &'a Columns,
    on_fault: OnFault,
    rows: Rows,
    faults: Faults,
    arena: Arena,
}

/// How far a chunk has been read.
#[derive(Clone, Copy, Default)]
struct Cursor {
    offset: usize,
    place: LinePlace,
}

impl<'a> Batcher<'a> {
    fn new(scan: &FileScan<'a>, schema: &Schema, worker: &Worker<'_, '_, '_>) -> Result<Self> {
        let budget = &worker.context.budget;
        Ok(Self {
            used: scan.reading.used,
            columns: scan.reading.columns,
            on_fault: scan.on_fault,
            rows: Rows::new(schema, scan.reading.used, &worker.memory, budget)?,
            faults: Faults::new(budget),
            arena: Arena::new(budget),
        })
    }

    fn process(
        &mut self,
        checker: &mut Checker<'_>,
        worker: &mut Worker<'_, '_, '_>,
        chunk: Chunk<'_>,
    ) -> Flow {
        let Chunk {
            buffer, start, len, ..
        } = chunk;
        checker.begin(worker.context.level, &buffer[start..], len, chunk.task)?;
        let mut cursor = Cursor::default();
        while cursor.offset < len {
            let before = cursor.offset;
            let error = self.collect(
                checker,
                &buffer[start..],
                len,
                &mut cursor,
                worker.memory.chunk_bytes,
            )?;
            worker.counts().bytes_read += (cursor.offset.min(chunk.input_len) - before) as u64;
            self.send(checker, worker, buffer, start)?;
            if let Some(error) = error {
                return Err(error.into());
            }
        }
        count_chunk(worker, cursor.place);
        Ok(())
    }

    /// Collects the lines of one batch. Gives the error of the line at which the pass must end.
    fn collect(
        &mut self,
        checker: &mut Checker<'_>,
        text: &[u8],
        len: usize,
        cursor: &mut Cursor,
        max_fault_bytes: usize,
    ) -> Result<Option<Error>> {
        let Cursor {
            mut offset,
            mut place,
        } = *cursor;
        let mut error = None;
        let mut has_room = true;
        while offset < len && has_room {
            match checker.check(text, offset)? {
                Line::Row(end) => {
                    for (member, key) in checker.members() {
                        if let Some(slot) = key.slot {
                            self.rows.set(slot, member)?;
                        }
                    }
                    self.rows.push(place, offset, end)?;
                    has_room = !self.rows.is_full();
                    place.record += 1;
                    offset = end;
                }
                Line::Blank => offset += line_at(text, offset).len(),
                Line::Faulty(fault) => {
                    let line = line_at(text, offset);
                    let record = line.strip_suffix(b"\r").unwrap_or(line);
                    if self.on_fault == OnFault::Stop || fault.cause.is_fatal() {
                        error = Some(fault.error(place, record));
                        break;
                    }
                    self.faults.add(*fault, place, record)?;
                    has_room = self.faults.bytes() <= max_fault_bytes;
                    place.record += 1;
                    offset += line.len();
                }
            }
            place.line += 1;
            offset += 1;
        }
        *cursor = Cursor { offset, place };
        Ok(error)
    }

    /// Sends the faulty lines that have been collected, and then the rows.
    fn send(
        &mut self,
        checker: &Checker<'_>,
        worker: &mut Worker<'_, '_, '_>,
        buffer: &mut Buffer<u8>,
        start: usize,
    ) -> Flow {
        if self.faults.count() > 0 {
            let faults = std::mem::replace(&mut self.faults, Faults::new(&worker.context.budget));
            worker.counts().rejected_records += faults.count() as u64;
            worker.emit(Piece::Faults(Box::new(faults)))?;
        }
        if self.rows.is_empty() {
            return Ok(());
        }
        let buffer_len = buffer.len();
        self.rows.rewrite(buffer, start)?;
        self.arena.reset(worker.memory.arena_bytes());
        let mut batch = JsonlBatch::new(&self.rows, &buffer[start..], self.used, &self.arena)?;
        if checker.has_left_out_keys {
            batch.leave_out_keys(self.columns, &worker.context.budget)?;
        }
        worker.add_batch(&mut batch, None)?;
        drop(batch);
        self.rows.clear();
        buffer.truncate(buffer_len);
        Ok(())
    }
}
