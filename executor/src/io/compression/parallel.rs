//! Decompresses a file beside the workers.
//!
//! Frames whose ends can be found without decompressing are handed to several jobs at once. From
//! the first frame that is too long for that, one job at a time decompresses the rest, a piece
//! ahead of the reader. **A job stops at a fixed amount of text** and hands back its decoder, so
//! that memory does not depend on how far a frame expands.

use std::{
    collections::VecDeque,
    io::{self, BufRead, Cursor, Read},
};

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
};

use super::{
    frames::{FrameReader, Lookahead, short_frame_len},
    kind::Compression,
};
use crate::{
    io::bytes::Stream,
    runtime::{
        background::{Background, Job},
        memory::CodecPlan,
    },
};

/// The text that is decompressed in one step. It stays in the second level of cache.
const STEP_BYTES: usize = 256 << 10;

/// The pieces of a long frame double up to this size. The decoder rests from the end of one until the reader
/// asks for it, and waking threads takes longer than a short piece.
const MAX_PIECE_BYTES: usize = 4 << 20;

/// Small frames are joined until a job has this many compressed bytes.
const MIN_JOB_BYTES: usize = 128 << 10;

/// Decompresses `raw`. With several `threads` it is read ahead, so **it must then never block for
/// long**, as a pipe may.
pub fn decompress(
    compression: Compression,
    raw: Stream,
    threads: usize,
    budget: &Budget,
) -> Stream {
    let plan = CodecPlan::new(threads, budget);
    let input = Lookahead::new(raw, plan.read_bytes, budget);
    if plan.threads > 1 {
        Box::new(ParallelReader::new(compression, input, plan))
    } else {
        Box::new(FrameReader::new(compression, input))
    }
}

/// Gives the text of its jobs in order.
struct ParallelReader {
    compression: Compression,
    /// The frames that no job has taken. `None` once one has taken all the rest.
    input: Option<Lookahead>,
    plan: CodecPlan,
    budget: Budget,
    jobs: VecDeque<Job<Decompressed>>,
    background: Background,
    /// The text that is being read.
    steps: VecDeque<Cursor<Buffer<u8>>>,
    /// An error that follows that text.
    error: Option<io::Error>,
}

/// The result of a job.
struct Decompressed {
    steps: VecDeque<Cursor<Buffer<u8>>>,
    /// The decoder, if it may have more text.
    rest: io::Result<Option<FrameReader>>,
}

impl ParallelReader {
    /// Nothing is decompressed before the first read.
    fn new(compression: Compression, input: Lookahead, plan: CodecPlan) -> Self {
        Self {
            compression,
            budget: input.budget().clone(),
            input: Some(input),
            plan,
            jobs: VecDeque::new(),
            background: Background::new(plan.threads),
            steps: VecDeque::new(),
            error: None,
        }
    }

    fn start_job(&mut self, mut reader: FrameReader, max_bytes: usize) -> Job<Decompressed> {
        let budget = self.budget.clone();
        self.background.start(move || {
            let mut steps = VecDeque::new();
            let has_more = read_steps(&mut reader, max_bytes, &budget, &mut steps);
            let rest = has_more.map(|has_more| has_more.then_some(reader));
            Decompressed { steps, rest }
        })
    }

    /// Starts jobs until each thread has one.
    fn start_jobs(&mut self) -> Result<()> {
        while self.jobs.len() < self.plan.threads
            && let Some(mut input) = self.input.take()
        {
            let mut frames = Buffer::new(&self.budget);
            while frames.len() < MIN_JOB_BYTES
                && let Some(len) =
                    short_frame_len(self.compression, &mut input, self.plan.frame_bytes)?
            {
                input.note_frame(self.compression)?;
                frames.extend(&input.peek(len)?[..len])?;
                input.consume(len);
            }
            let job = if frames.is_empty() {
                self.start_job(FrameReader::new(self.compression, input), STEP_BYTES)
            } else {
                self.input = Some(input);
                let reader = FrameReader::new(self.compression, Lookahead::of_buffer(frames));
                self.start_job(reader, self.plan.frame_bytes)
            };
            self.jobs.push_back(job);
        }
        Ok(())
    }
}

/// Reads about `max_bytes` into `steps`, and says whether there may be more.
fn read_steps(
    reader: &mut FrameReader,
    max_bytes: usize,
    budget: &Budget,
    steps: &mut VecDeque<Cursor<Buffer<u8>>>,
) -> io::Result<bool> {
    for _ in 0..max_bytes.div_ceil(STEP_BYTES) {
        let mut text = Buffer::new(budget);
        let room = text.room(STEP_BYTES).map_err(io::Error::other)?;
        let outcome = reader.take(STEP_BYTES as u64).read_to_end(room);
        steps.push_back(Cursor::new(text));
        if outcome? < STEP_BYTES {
            return Ok(false);
        }
    }
    Ok(true)
}

impl Read for ParallelReader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        loop {
            while let Some(step) = self.steps.front_mut() {
                let len = step.read(out)?;
                if len > 0 || out.is_empty() {
                    return Ok(len);
                }
                self.steps.pop_front();
            }
            if let Some(error) = self.error.take() {
                return Err(error);
            }
            self.start_jobs().map_err(io::Error::other)?;
            let Some(job) = self.jobs.pop_front() else {
                return Ok(0);
            };
            let Decompressed { steps, rest } = job.wait();
            self.steps = steps;
            match rest {
                Ok(Some(reader)) => {
                    let max_bytes = MAX_PIECE_BYTES.min(self.plan.frame_bytes);
                    let doubled = 2 * self.steps.len() * STEP_BYTES;
                    let job = self.start_job(reader, doubled.min(max_bytes));
                    self.jobs.push_front(job);
                }
                Ok(None) => self.start_jobs().map_err(io::Error::other)?,
                Err(error) => self.error = Some(error),
            }
        }
    }
}
