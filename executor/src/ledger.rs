//! The committed state of a run: its totals, its limits and its consumer, all in file order.

use std::{path::PathBuf, sync::Mutex};

use serde::{Deserialize, Serialize};
use tamis_vm::{
    Error, Result,
    budget::Buffer,
    error::{Limit, Report},
};

use crate::{
    context::Context,
    counts::Counts,
    crew::{Part, lock},
    csv::Faults,
    plan::Limits,
    sink::Piece,
    table::Block,
};

/// Why a run stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Stop {
    /// It reached the end of its source.
    EndOfSource,
    /// A preview had as many rows as were asked for.
    RowLimit,
    /// A preview had scanned as many rows or bytes as it may.
    WorkLimit,
    /// The consumer wanted no more.
    Consumer,
}

/// A place in a file: the records and lines that come before it.
#[derive(Clone, Debug, Default)]
pub struct Place {
    pub path: Option<PathBuf>,
    pub records: u64,
    pub lines: u64,
}

impl Place {
    /// Makes the record and line of an error, which count from 0 at this place, count from 1 at the start of the file.
    pub fn rebase(&self, error: Error) -> Error {
        let mut report = Report::of(error);
        report.record = report.record.map(|record| self.records + record + 1);
        report.line = report.line.map(|line| self.lines + line + 1);
        self.name(report.error())
    }

    /// Names the file in an error that is about it.
    pub fn name(&self, error: Error) -> Error {
        let is_about_file =
            matches!(error.kind(), tamis_vm::ErrorKind::Data(_) | tamis_vm::ErrorKind::Io) || error.record().is_some();
        let mut report = Report::of(error);
        if is_about_file && !report.is_placed {
            report = report.in_file(self.path.as_deref());
        }
        report.error()
    }
}

/// What a sink made, as its consumer gets it.
pub enum Delivery<'a> {
    Text(&'a [u8]),
    Block(Block),
}

/// Says whether it wants more.
pub type Consumer<'a> = &'a mut dyn FnMut(Delivery<'_>) -> Result<bool>;
pub type FaultConsumer<'a> = &'a mut dyn FnMut(&Faults, &Place) -> Result<()>;

pub struct Ledger<'a> {
    context: &'a Context,
    limits: &'a Limits,
    pub texts: &'a Mutex<Vec<Buffer<u8>>>,
    pub consumer: Option<Consumer<'a>>,
    pub faults: Option<FaultConsumer<'a>>,
    pub digest: Option<blake3::Hasher>,
    /// The rows that a preview wants.
    pub preview: Option<u64>,
    pub totals: Counts,
    pub stop: Option<Stop>,
    pub error: Option<Error>,
    /// Where the head task starts, the rows of the source before it, and what it has counted.
    place: Place,
    rows_before: u64,
    task: Counts,
}

impl<'a> Ledger<'a> {
    pub fn new(context: &'a Context, limits: &'a Limits, texts: &'a Mutex<Vec<Buffer<u8>>>) -> Self {
        let (consumer, faults, digest, preview, totals, stop, error, place, rows_before, task) = Default::default();
        Self {
            context,
            limits,
            texts,
            consumer,
            faults,
            digest,
            preview,
            totals,
            stop,
            error,
            place,
            rows_before,
            task,
        }
    }

    pub fn begin(&mut self, start: Place) {
        self.place = start;
    }

    pub fn commit(&mut self, part: Part) {
        self.error = self.try_commit(part).err();
    }

    fn try_commit(&mut self, part: Part) -> Result<()> {
        self.totals += part.counts;
        self.task += part.counts;
        let totals = self.totals;
        self.context
            .note(|progress| (progress.bytes, progress.scanned_rows) = (totals.bytes_read, totals.scanned_rows));
        self.check_limits()?;
        let delivered = part.piece.map_or(Ok(true), |piece| self.deliver(piece)).map_err(|error| {
            let mut report = Report::of(error);
            report.is_placed = true;
            report
        });
        if !delivered? {
            self.stop = Some(Stop::Consumer);
            return Ok(());
        }
        if let Some(error) = part.error {
            return Err(self.place.rebase(error));
        }
        if part.ends_task {
            let task = std::mem::take(&mut self.task);
            (self.place.records, self.place.lines) = (self.place.records + task.records, self.place.lines + task.lines);
            self.rows_before += task.scanned_rows;
            self.stop = self.preview.and_then(|wanted| self.preview_stop(wanted));
        }
        Ok(())
    }

    fn preview_stop(&self, wanted: u64) -> Option<Stop> {
        let reached = |limit: Option<u64>, count| limit.is_some_and(|limit| count >= limit);
        let worked = reached(self.limits.max_scanned_rows, self.totals.scanned_rows)
            || reached(self.limits.max_scanned_bytes, self.totals.bytes_read);
        if self.totals.rows >= wanted { Some(Stop::RowLimit) } else { worked.then_some(Stop::WorkLimit) }
    }

    fn check_limits(&self) -> Result<()> {
        check_limits(self.limits, &self.totals, self.preview.is_none())
    }

    fn deliver(&mut self, piece: Piece) -> Result<bool> {
        let mut consume =
            |delivery: Delivery<'_>| self.consumer.as_mut().map_or(Ok(true), |consumer| consumer(delivery));
        match piece {
            Piece::Faults(faults) => {
                self.faults.as_mut().map_or(Ok(()), |consumer| consumer(&faults, &self.place)).map(|()| true)
            }
            Piece::Block { mut block, is_placed } => {
                if !is_placed {
                    block.origins_mut().iter_mut().for_each(|origin| *origin += self.rows_before);
                }
                consume(Delivery::Block(block))
            }
            Piece::Text { buffer, len, is_witness } => {
                let more = match &mut self.digest {
                    Some(digest) if is_witness => {
                        digest.update(&buffer[..len]);
                        true
                    }
                    _ => consume(Delivery::Text(&buffer[..len]))?,
                };
                let mut texts = lock(self.texts);
                if texts.len() < texts.capacity() && buffer.len() <= self.context.budget.limit() / 16 / texts.capacity()
                {
                    texts.push(buffer);
                }
                Ok(more)
            }
        }
    }
}

/// Fails if the rows kept pass their limit, or with `work` the rows or bytes scanned pass theirs.
pub fn check_limits(limits: &Limits, totals: &Counts, work: bool) -> Result<()> {
    let checks = [
        (Limit::Rows, limits.max_rows, totals.rows, "more rows are kept"),
        (Limit::ScannedRows, limits.max_scanned_rows.filter(|_| work), totals.scanned_rows, "the source has more rows"),
        (
            Limit::ScannedBytes,
            limits.max_scanned_bytes.filter(|_| work),
            totals.bytes_read,
            "there are more bytes to read",
        ),
    ];
    match checks
        .into_iter()
        .find_map(|(limit, most, count, what)| Some((limit, most.filter(|&most| count > most)?, what)))
    {
        Some((limit, most, what)) => Err(Report::limit(limit, most, what).error()),
        None => Ok(()),
    }
}
