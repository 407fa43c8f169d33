//! How workers share a text.
//!
//! Each reads the next chunk and counts its quotes. Then, in turn, it takes the unfinished record
//! that the worker before left, finds the end of its own last record from the parity of all quotes
//! so far, and leaves the rest for the next. Only that handover is serial.

use crate::io::bytes::ByteSource;
use std::sync::{Arc, Mutex};

use tamis_core::{
    Error, ErrorKind, Result,
    budget::{Budget, Buffer},
    error::{Limit, Report},
};
use tamis_parser::{
    csv::{FILLER, MAX_RECORD_BYTES, PADDING, cut_by_parity, cut_by_reading, odd_quotes},
    dialect::Rules,
};

use super::text::Body;
use crate::{exec::worker::Worker, runtime::pool::Flow};
use tamis_core::sync::lock;

const PAGE: usize = 4096;

pub struct Chunks<'a> {
    rules: &'a Rules,
    /// Whether parity finds the ends of records. It does not after a faulty quote.
    by_parity: bool,
    size: usize,
    file: Option<(Arc<dyn ByteSource>, std::ops::Range<u64>)>,
    handoff: Mutex<ChunkHandoff>,
}

struct ChunkHandoff {
    body: Body,
    /// The start of a record.
    carry: Buffer<u8>,
    inside_quotes: bool,
    /// How long the carry was when it was last read in vain for the end of a record.
    tried: usize,
    ended: bool,
}

/// Whole records: `buffer[start..][..len]`, which ends in LF and is followed by padding.
pub struct Chunk<'a> {
    pub buffer: &'a mut Buffer<u8>,
    pub start: usize,
    pub len: usize,
    /// Without a line end that was added.
    pub own_len: usize,
    /// Whether it is so large that its memory should be given back.
    pub is_outsize: bool,
}

impl<'a> Chunks<'a> {
    /// `end` is where a file's share ends.
    pub fn new(
        body: Body,
        end: u64,
        rules: &'a Rules,
        tolerant: bool,
        size: usize,
        budget: &Budget,
    ) -> Self {
        let file = match &body {
            Body::File(file, at) => Some((file.clone(), *at..end.min(file.size()).max(*at))),
            Body::Stream(_) => None,
        };
        let size = file.as_ref().map_or(size, |(_, range)| {
            (range.end - range.start).clamp(1, size as u64) as usize
        });
        let handoff = Mutex::new(ChunkHandoff {
            body,
            carry: Buffer::new(budget),
            inside_quotes: false,
            tried: 0,
            ended: false,
        });
        Self {
            rules,
            by_parity: rules.has_parity() && !tolerant,
            size,
            file,
            handoff,
        }
    }

    pub fn tasks(&self) -> u64 {
        self.file.as_ref().map_or(u64::MAX, |(_, range)| {
            (range.end - range.start).div_ceil(self.size as u64)
        })
    }

    /// One worker's loop.
    pub fn each(
        &self,
        worker: &mut Worker<'_, '_, '_>,
        mut visit: impl FnMut(&mut Worker<'_, '_, '_>, Chunk<'_>) -> Flow,
    ) -> Flow {
        let room = (self.size / 8).next_multiple_of(64);
        let slack = if self.size >= 8 * PAGE { PAGE } else { 1 };
        let whole = room + slack + self.size + 2 + PADDING;
        let mut own = Buffer::new(&worker.context.budget);
        loop {
            let task = worker.next_task()?;
            if task >= self.tasks() {
                return Ok(());
            }
            own.resize(whole, 0)?;
            // The kernel's copy is several times slower on some CPUs when its ends lie at nearly
            // the same place in a page.
            let offset = self.file.as_ref().map_or(0, |(_, range)| {
                (range.start + task * self.size as u64) as usize
            });
            let room = room
                + offset
                    .wrapping_add(PAGE / 2)
                    .wrapping_sub(own[room..].as_ptr().addr())
                    % slack;
            let mut read = None;
            if let Some((file, range)) = &self.file {
                let at = range.start + task * self.size as u64;
                let fresh = &mut own[room..][..(range.end - at).min(self.size as u64) as usize];
                file.read_at(fresh, at)?;
                read = Some((
                    fresh.len(),
                    self.by_parity && odd_quotes(worker.context.level, self.rules, fresh),
                    task + 1 == self.tasks(),
                ));
            }
            worker.wait_for_turn()?;
            let mut handoff = lock(&self.handoff);
            if handoff.ended {
                worker.pass_turn();
                return Ok(());
            }
            let (got, odd, is_last) = match read {
                Some(read) => read,
                None => {
                    let got = handoff.body.read(&mut own[room..room + self.size])?;
                    (
                        got,
                        self.by_parity
                            && odd_quotes(worker.context.level, self.rules, &own[room..room + got]),
                        got == 0,
                    )
                }
            };
            (handoff.inside_quotes, handoff.ended) = (handoff.inside_quotes ^ odd, is_last);
            let carried = handoff.carry.len();
            let mut large = None;
            let (buffer, start) = if carried <= room {
                own[room - carried..room].copy_from_slice(&handoff.carry);
                (&mut own, room - carried)
            } else {
                let mut buffer =
                    std::mem::replace(&mut handoff.carry, Buffer::new(&worker.context.budget));
                append(&mut buffer, &own[room..room + got]).map_err(too_long)?;
                (large.insert(buffer), 0)
            };
            let text = &buffer[start..][..carried + got];
            let cut = if is_last {
                Some(text.len())
            } else {
                self.cut(&mut handoff, text, carried)
            };
            let is_outsize = text.len() > 8 * self.size.max(1024);
            if cut.is_none() && carried > room {
                std::mem::swap(&mut handoff.carry, buffer);
            } else {
                handoff.carry.clear();
                handoff.carry.extend(&text[cut.unwrap_or(0)..])?;
            }
            drop(handoff);
            let own_len = cut.unwrap_or(0);
            // While an outsize record is in memory, no other is begun.
            let holds_turn = is_outsize && own_len > 0;
            if !holds_turn {
                worker.pass_turn();
            }
            if own_len > 0 {
                let len = self.close(buffer, start + own_len)? - start;
                visit(
                    worker,
                    Chunk {
                        buffer,
                        start,
                        len,
                        own_len,
                        is_outsize,
                    },
                )?;
            }
            if holds_turn {
                drop(large);
                worker.wait_until_committed()?;
                worker.pass_turn();
            }
        }
    }

    fn cut(&self, handoff: &mut ChunkHandoff, text: &[u8], carried: usize) -> Option<usize> {
        let by_parity = self
            .by_parity
            .then(|| cut_by_parity(self.rules, &text[carried..], handoff.inside_quotes))
            .flatten();
        // Reading also finds the record whose stray quote has upset the parity. It waits for the
        // text to double, so that a long record takes linear time.
        let cut = by_parity.map(|cut| carried + cut).or_else(|| {
            (text.len() >= 2 * handoff.tried).then(|| handoff.tried = text.len())?;
            cut_by_reading(self.rules, text)
        });
        cut.inspect(|_| handoff.tried = 0)
    }

    /// Ends the text at `end` with LF and padding, and gives its new end.
    fn close(&self, buffer: &mut Buffer<u8>, end: usize) -> Result<usize> {
        let added: &[u8] = match buffer[end - 1] {
            b'\n' => b"",
            // LF alone would excuse a bare CR.
            b'\r' if !self.rules.cr_line_ends => b"\r\n",
            _ => b"\n",
        };
        buffer.at_least(end + added.len() + PADDING, 0)?;
        buffer[end..][..added.len()].copy_from_slice(added);
        buffer[end + added.len()..][..PADDING].fill(FILLER);
        Ok(end + added.len())
    }
}

fn append(buffer: &mut Buffer<u8>, bytes: &[u8]) -> Result<()> {
    if buffer.len() + bytes.len() > MAX_RECORD_BYTES {
        return Err(Report::new(
            ErrorKind::Limit(Limit::Memory),
            "a record exceeds the limit of 1 GiB",
        )
        .error());
    }
    buffer
        .room(bytes.len() + 2 + PADDING)?
        .extend_from_slice(bytes);
    Ok(())
}

fn too_long(error: Error) -> Error {
    let mut report = Report::of(error);
    (report.record, report.line) = (Some(0), Some(0));
    report
        .help(
            "this record may hold a quote that is never closed; if it is really so long, raise the limit with --memory",
        )
        .error()
}
