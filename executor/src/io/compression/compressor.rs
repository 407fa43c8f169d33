//! Compresses output, several blocks at once.
//!
//! In zstd, each block is a frame with a checksum. In gzip, the blocks are parts of one member,
//! because some readers stop after the first. **The size of a block does not depend on the number
//! of threads**, and so the file does not either.

use std::{
    collections::VecDeque,
    io::{self, Write},
    mem,
};

use flate2::{Compress, Crc, FlushCompress};
use tamis_core::{
    Result,
    budget::{Budget, Buffer},
};
use zstd::zstd_safe;

use super::{
    ending::{MORE_FRAMES_MARK, zstd_header_len},
    kind::Compression,
};
use crate::runtime::{
    background::{Background, Job},
    context::Context,
    memory::{CodecPlan, Share},
};

/// What each encoder allocates, rounded up.
const GZIP_ENCODER_BYTES: usize = 448 << 10;
const ZSTD_ENCODER_BYTES: usize = 2 << 20;

/// The magic number, the method deflate, no flags, no time, and an unknown system.
const GZIP_HEADER: &[u8] = &[0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];

/// An empty block of deflate that is marked as the last.
const LAST_DEFLATE_BLOCK: &[u8] = &[3, 0];

/// A writer that compresses, or passes its bytes on unchanged. **The output is whole only after
/// [`finish`](Self::finish).**
pub struct Compressor<W> {
    out: W,
    compression: Option<Compression>,
    plan: CodecPlan,
    /// The text of the next block.
    text: Buffer<u8>,
    jobs: VecDeque<Job<Result<CompressedBlock>>>,
    background: Background,
    /// For gzip: the checksum and the length of all the text that has been written.
    crc: Crc,
}

struct CompressedBlock {
    bytes: Buffer<u8>,
    crc: Crc,
}

impl<W: Write> Compressor<W> {
    /// Writes to `out`, with as many threads as the run has.
    pub fn new(mut out: W, compression: Option<Compression>, context: &Context) -> Result<Self> {
        if compression == Some(Compression::Gzip) {
            out.write_all(GZIP_HEADER)?;
        }
        let threads = context.memory_plan(Share::STREAMING_SCAN).threads;
        let plan = CodecPlan::new(threads, &context.budget);
        Ok(Self {
            out,
            compression,
            plan,
            text: Buffer::new(&context.budget),
            jobs: VecDeque::new(),
            background: Background::new(plan.threads),
            crc: Crc::new(),
        })
    }

    /// Writes all that is left, and gives the writer back.
    pub fn finish(mut self) -> Result<W> {
        if let Some(compression) = self.compression {
            // Even without text there must be a frame.
            self.start_block(compression, true);
            self.write_blocks(0)?;
        }
        if self.compression == Some(Compression::Gzip) {
            self.out.write_all(LAST_DEFLATE_BLOCK)?;
            self.out.write_all(&self.crc.sum().to_le_bytes())?;
            self.out.write_all(&self.crc.amount().to_le_bytes())?;
        }
        self.out.flush()?;
        Ok(self.out)
    }

    fn start_block(&mut self, compression: Compression, is_last: bool) {
        let budget = self.text.budget().clone();
        let text = mem::replace(&mut self.text, Buffer::new(&budget));
        let job = self.background.start(move || match compression {
            Compression::Gzip => deflate(&text, &budget),
            Compression::Zstd => zstd_frame(&text, is_last, &budget),
        });
        self.jobs.push_back(job);
    }

    /// Writes blocks in order until no more than `max_left` are left.
    fn write_blocks(&mut self, max_left: usize) -> Result<()> {
        while self.jobs.len() > max_left
            && let Some(job) = self.jobs.pop_front()
        {
            let block = job.wait()?;
            self.crc.combine(&block.crc);
            self.out.write_all(&block.bytes)?;
        }
        Ok(())
    }

    fn add_text(&mut self, text: &[u8], compression: Compression) -> Result<usize> {
        if self.text.len() == self.plan.block_bytes {
            self.start_block(compression, false);
            // With one thread, the block is compressed already.
            let max_left = if self.plan.threads > 1 {
                self.plan.threads
            } else {
                0
            };
            self.write_blocks(max_left)?;
        }
        let room = self.plan.block_bytes - self.text.len();
        let len = text.len().min(room);
        self.text.room(room)?.extend_from_slice(&text[..len]);
        Ok(len)
    }
}

impl<W: Write> Write for Compressor<W> {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        match self.compression {
            Some(compression) => self.add_text(text, compression).map_err(io::Error::other),
            None => self.out.write(text),
        }
    }

    /// It does not end a block.
    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// Blocks of deflate that end on a whole byte, so that more can follow.
fn deflate(text: &[u8], budget: &Budget) -> Result<CompressedBlock> {
    /// Deflate can store bytes as they are, so it never grows them by this part, or by this many.
    const GROWTH_DIVISOR: usize = 64;
    const FLUSH_BYTES: usize = 64;
    let _encoder = budget.charge(GZIP_ENCODER_BYTES)?;
    let mut bytes = Buffer::new(budget);
    let room = bytes.room(text.len() + text.len() / GROWTH_DIVISOR + FLUSH_BYTES)?;
    Compress::new(flate2::Compression::default(), false)
        .compress_vec(text, room, FlushCompress::Sync)
        .map_err(io::Error::other)?;
    let mut crc = Crc::new();
    crc.update(text);
    Ok(CompressedBlock { bytes, crc })
}

fn zstd_frame(text: &[u8], is_last: bool, budget: &Budget) -> Result<CompressedBlock> {
    let _encoder = budget.charge(ZSTD_ENCODER_BYTES)?;
    let mut encoder = zstd::bulk::Compressor::new(zstd::DEFAULT_COMPRESSION_LEVEL)?;
    encoder.include_checksum(true)?;
    let mut bytes = Buffer::new(budget);
    let frame = bytes.room(zstd_safe::compress_bound(text.len()) + MORE_FRAMES_MARK.len())?;
    encoder.compress_to_buffer(text, frame)?;
    if !is_last && let Some(blocks_start) = zstd_header_len(frame) {
        frame.splice(blocks_start..blocks_start, MORE_FRAMES_MARK);
    }
    Ok(CompressedBlock {
        bytes,
        crc: Crc::new(),
    })
}
