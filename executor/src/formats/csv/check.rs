//! Takes a chunk from its bytes into the pipeline: finds its rows, validates every field a batch at
//! a time, and hands the sound rows to the worker, which filters and sinks them.
//!
//! **A batch must be validated under the version of the types that it is decoded with.** Validation
//! may widen a guess, and then the chunk is indexed again.

use std::{ops::Range, sync::Arc};

use tamis_core::{
    Result, arena::Arena, bits, bits::words_for, budget::Buffer, decoded::Slots, error::Fault,
};
use tamis_parser::{
    csv::{ChunkText, Occurrences, count_lines},
    field::{ChunkValidator, Observations, Usage},
};

use super::{
    batch::CsvBatch,
    decoding::Decoding,
    faults::{Faults, first_error, refuse_swallowed_rows},
    layouts::Amender,
    usage::Query,
    version::Version,
    widen::{Validated, Widener},
};
use crate::{
    exec::{sink::Piece, worker::Worker},
    formats::text_input::chunks::Chunk,
    runtime::{
        counts::{First, Lines, SkippedKinds},
        pool::Flow,
    },
};

/// What the workers of one pass share, for all its files.
#[derive(Clone, Copy)]
pub struct Pass<'a> {
    /// Whether a faulty record is set aside, and the pass goes on.
    pub tolerant: bool,
    /// `None` if the pass only looks.
    pub query: Option<&'a Query<'a>>,
    /// `None` if the types can no longer change.
    pub widener: Option<&'a Widener<'a>>,
}

impl Pass<'_> {
    fn is_type_scan(self) -> bool {
        self.widener.is_some_and(Widener::is_type_scan)
    }
}

/// Gives the decoding of one file under a version.
pub type DecodingFor<'a> = &'a (dyn Fn(&Version) -> Result<Arc<Decoding>> + Sync);

/// One worker's state for one file.
pub struct Checker<'a> {
    pass: Pass<'a>,
    decoding_for: DecodingFor<'a>,
    /// `None` if the layout can no longer change.
    amender: Option<Amender<'a>>,
    /// Whether the chunk repeats the header. It is `None` until the chunk has been searched.
    repeats_header: Option<bool>,
    version: Arc<Version>,
    decoding: Arc<Decoding>,
    /// For each place in a record.
    usage: Buffer<Usage>,
    /// For each place, whether a batch of the chunk has had most of its values asked for.
    is_mostly_loaded: Buffer<bool>,
    validator: ChunkValidator,
    observations: Observations,
    /// The fields that this worker has validated.
    fields: u64,
    arena: Arena,
    /// When records are set aside: the faulty rows of a batch.
    faulty_rows: Buffer<u64>,
    /// The other rows of that batch.
    live_rows: Buffer<u64>,
    /// The place of the first faulty field in each of its rows.
    first_places: Buffer<u32>,
    /// The records that were set aside and not yet sent.
    faults: Faults,
}

/// How much of a chunk has been dealt with.
#[derive(Default)]
struct ChunkProgress {
    /// The bytes that were counted as read.
    counted_bytes: usize,
    /// The malformed records that were set aside.
    malformed: usize,
}

impl ChunkProgress {
    fn count_bytes_up_to(&mut self, worker: &mut Worker<'_, '_, '_>, end: usize) {
        let end = end.max(self.counted_bytes);
        worker.counts().bytes_read += (end - self.counted_bytes) as u64;
        self.counted_bytes = end;
    }
}

impl<'a> Checker<'a> {
    /// A checker that starts with the types of `version`.
    pub fn new(
        pass: Pass<'a>,
        version: &Arc<Version>,
        decoding_for: DecodingFor<'a>,
        amender: Option<Amender<'a>>,
        worker: &mut Worker<'_, '_, '_>,
    ) -> Result<Self> {
        let budget = &worker.context.budget;
        let decoding = decoding_for(version)?;
        let width = decoding.readers.len();
        let rows_to_set_aside = if pass.tolerant {
            worker.memory.batch_rows
        } else {
            0
        };
        let mut checker = Self {
            pass,
            decoding_for,
            amender,
            repeats_header: None,
            version: version.clone(),
            usage: Buffer::filled(budget, width, Usage::None)?,
            is_mostly_loaded: Buffer::filled(budget, width, false)?,
            validator: ChunkValidator::new(width, budget)?,
            observations: Observations {
                watches_tokens: pass.widener.is_some(),
                ..Observations::default()
            },
            fields: 0,
            arena: Arena::new(budget),
            faulty_rows: Buffer::filled(budget, words_for(rows_to_set_aside), 0)?,
            live_rows: Buffer::filled(budget, words_for(rows_to_set_aside), 0)?,
            first_places: Buffer::filled(budget, rows_to_set_aside, 0)?,
            faults: Faults::new(&decoding, budget),
            decoding,
        };
        checker.follow_version(worker)?;
        Ok(checker)
    }

    /// Hands in what this worker has seen. It must be called, whether or not the worker's chunks
    /// were sound.
    pub fn finish(&self, worker: &Worker<'_, '_, '_>) {
        self.report();
        worker
            .context
            .work
            .add_fields(self.fields, self.observations.scalar_fields);
    }

    /// Tells the widener what this worker has seen that limits how the types may change.
    fn report(&self) {
        if let Some(widener) = self.pass.widener {
            widener.report(
                &self.decoding,
                &self.validator,
                self.observations.decoded_possible_token,
            );
        }
    }

    /// Takes the usage of each column and the program from the present version.
    fn follow_version(&mut self, worker: &mut Worker<'_, '_, '_>) -> Result<()> {
        for (column, &place) in self.decoding.places.iter().enumerate() {
            self.usage[place] = self
                .pass
                .query
                .map_or(Usage::None, |query| query.columns[column].usage);
        }
        for &column in &self.version.undecided {
            let usage = &mut self.usage[self.decoding.places[column]];
            *usage = Usage::Values.max(*usage);
        }
        if let Some(program) = &self.version.program {
            worker.replace_program(program)?;
        }
        Ok(())
    }

    /// Takes up the current version, and says whether that is a new one.
    fn catch_up(&mut self, worker: &mut Worker<'_, '_, '_>) -> Result<bool> {
        let Some(widener) = self
            .pass
            .widener
            .filter(|widener| widener.version_number() != self.version.number)
        else {
            return Ok(false);
        };
        let version = widener.version();
        self.validator.reset_stages();
        self.decoding = (self.decoding_for)(&version)?;
        self.version = version;
        self.follow_version(worker)?;
        Ok(true)
    }

    fn find_rows(&mut self, worker: &Worker<'_, '_, '_>, data: &[u8], len: usize) -> Result<()> {
        let rules = if self.repeats_header == Some(true) {
            &self.decoding.repeats.rules
        } else {
            &*self.decoding.rules
        };
        let text = ChunkText {
            level: worker.context.level,
            rules,
            data,
            len,
        };
        self.validator.begin(
            text,
            &self.decoding.readers,
            &self.usage,
            self.pass.tolerant,
        )
    }

    /// Searches the chunk for the header, unless that has been done. If it is there, this finds the
    /// rows again without it, and returns true. The rows that were valid so far stay as they were.
    fn skip_repeated_headers(
        &mut self,
        worker: &Worker<'_, '_, '_>,
        data: &[u8],
        len: usize,
    ) -> Result<bool> {
        if self.repeats_header.is_some() {
            return Ok(false);
        }
        let is_repeated = self.decoding.repeats.may_be_in(&data[..len]);
        self.repeats_header = Some(is_repeated);
        if is_repeated {
            self.find_rows(worker, data, len)?;
        }
        Ok(is_repeated)
    }

    /// Validates some rows, widening the guess as far as they call for. Says whether any row is
    /// still at fault. The range shrinks if the chunk turns out to have fewer rows.
    fn validate(
        &mut self,
        worker: &mut Worker<'_, '_, '_>,
        data: &[u8],
        len: usize,
        rows: &mut Range<usize>,
    ) -> Result<bool> {
        loop {
            let columns = (&self.decoding.readers[..], &self.usage[..]);
            let is_faulty = self.validator.validate(
                worker.context.level,
                data,
                columns,
                rows,
                &mut self.observations,
            )?;
            let may_widen = is_faulty || !self.version.undecided.is_empty();
            if may_widen && self.skip_repeated_headers(worker, data, len)? {
                rows.end = rows.end.min(self.validator.index().rows);
                if Range::is_empty(rows) {
                    return Ok(false);
                }
                continue;
            }
            let Some(widener) = self.pass.widener.filter(|_| may_widen) else {
                return Ok(is_faulty);
            };
            self.report();
            widener.learn(Validated {
                version: &self.version,
                decoding: &self.decoding,
                validator: &self.validator,
                data,
                rows,
            })?;
            if !self.catch_up(worker)? {
                return Ok(is_faulty && !widener.is_type_scan());
            }
            self.find_rows(worker, data, len)?;
        }
    }

    /// Validates a chunk, and adds its sound rows to the worker's pipeline.
    pub fn process_chunk(&mut self, worker: &mut Worker<'_, '_, '_>, mut chunk: Chunk<'_>) -> Flow {
        self.catch_up(worker)?;
        self.validator.expect_loads(&self.is_mostly_loaded);
        self.is_mostly_loaded.fill(false);
        self.index_chunk(worker, &chunk)?;
        self.faults.begin_chunk();
        let has_commas = self.decoding.rules.delimiter != b','
            && self.usage.contains(&Usage::Text)
            && memchr::memchr(b',', &chunk.buffer[chunk.start..][..chunk.len]).is_some();
        let mut progress = ChunkProgress::default();
        let all_rows = self.validator.index().rows;
        worker.expect_rows(all_rows);
        let batch_rows = worker.memory.batch_rows_of(all_rows, chunk.len);
        for first in (0..all_rows).step_by(batch_rows) {
            // Repeated headers that have come to light since are no longer rows.
            let rows = first..self.validator.index().rows.min(first + batch_rows);
            if rows.is_empty() {
                break;
            }
            self.process_batch(worker, &mut chunk, rows, has_commas, &mut progress)?;
            self.send_faults(worker, worker.memory.chunk_bytes)?;
        }
        let text = &chunk.buffer[chunk.start..][..chunk.input_len];
        self.take_malformed(worker, text, progress.malformed)?;
        self.send_faults(worker, 0)?;
        progress.count_bytes_up_to(worker, chunk.input_len - chunk.filled_len);
        self.count_chunk(worker, text);
        if chunk.is_oversized {
            self.validator.shrink();
            self.arena.reset(0);
        }
        Ok(())
    }

    /// Finds the rows of a new chunk, and looks for a reason for each record that cannot be one.
    fn index_chunk(&mut self, worker: &Worker<'_, '_, '_>, chunk: &Chunk<'_>) -> Result<()> {
        let data = &chunk.buffer[chunk.start..];
        self.repeats_header = None;
        self.find_rows(worker, data, chunk.len)?;
        if self.decoding.repeats.may_pass_for_row || !self.validator.index().malformed.is_empty() {
            self.skip_repeated_headers(worker, data, chunk.len)?;
        }
        if self.decoding.doubts_quotes {
            refuse_swallowed_rows(&self.decoding, self.validator.index(), data)?;
        }
        if let Some(amender) = self.amender {
            for record in self.validator.index().malformed.iter() {
                amender.consider(
                    chunk.task,
                    &data[..chunk.len],
                    record.start,
                    self.usage.len(),
                );
            }
        }
        Ok(())
    }

    /// Validates some rows and adds them as a batch. A faulty row is set aside if the pass is
    /// tolerant. Otherwise it ends the run, after the rows before it have been added.
    fn process_batch(
        &mut self,
        worker: &mut Worker<'_, '_, '_>,
        chunk: &mut Chunk<'_>,
        mut rows: Range<usize>,
        has_commas: bool,
        progress: &mut ChunkProgress,
    ) -> Flow {
        let data = &chunk.buffer[chunk.start..];
        let is_faulty = self.validate(worker, data, chunk.len, &mut rows)?;
        let underflows = self.validator.underflows();
        if let Some(row) = underflows.first_row {
            let record = self.validator.index().ordinal(rows.start + row);
            worker.counts().underflows += underflows.count;
            worker.counts().first_underflow += First(Some(record as u64));
        }
        let sets_aside = is_faulty && self.pass.tolerant;
        let mut error = None;
        if sets_aside {
            self.set_rows_aside(data, chunk.input_len, &rows, &mut progress.malformed)?;
        } else if is_faulty && let Some(row) = self.first_faulty_row() {
            rows.end = rows.start + row;
            let index = self.validator.index();
            let start = index.extent(rows.end).start;
            let text = &data[..chunk.input_len];
            error = Some(first_error(
                &self.decoding,
                text,
                start,
                index.ordinal(rows.end),
            ));
        }
        if self.pass.tolerant && worker.has_rules() {
            // The committer merges these with the rows of the batch that fail a rule.
            let malformed = &self.validator.index().malformed[progress.malformed..];
            for record in malformed.iter().take_while(|record| record.row < rows.end) {
                self.faults
                    .add_malformed(&data[..chunk.input_len], record)?;
                progress.malformed += 1;
            }
            self.send_faults(worker, 0)?;
        }
        if !rows.is_empty() {
            let end = self.validator.index().extent(rows.end - 1).end;
            progress.count_bytes_up_to(worker, end.min(chunk.input_len - chunk.filled_len));
            let live = sets_aside.then(|| &self.live_rows[..words_for(rows.len())]);
            // Decoding appends unescaped text to the chunk.
            let buffer_len = chunk.buffer.len();
            self.arena.reset(worker.memory.arena_bytes());
            let mut batch = CsvBatch {
                slots: Slots::new(&self.arena, self.decoding.places.len(), rows.len())?,
                decoding: &self.decoding,
                validator: &self.validator,
                observations: &mut self.observations,
                buffer: chunk.buffer,
                start: chunk.start,
                rows,
                has_commas,
                is_mostly_loaded: &mut self.is_mostly_loaded,
                level: worker.context.level,
            };
            worker.add_batch(&mut batch, live)?;
            chunk.buffer.truncate(buffer_len);
        }
        match error {
            Some(error) => Err(error.into()),
            None => Ok(()),
        }
    }

    fn first_faulty_row(&self) -> Option<usize> {
        self.validator
            .faults()
            .filter_map(|(_, faulty)| bits::rows(faulty).next())
            .min()
    }

    /// Sets aside the faulty rows of a batch, and the malformed records before them. It leaves
    /// the other rows in `live_rows`.
    fn set_rows_aside(
        &mut self,
        data: &[u8],
        input_len: usize,
        rows: &Range<usize>,
        malformed: &mut usize,
    ) -> Result<()> {
        let words = words_for(rows.len());
        let faulty = &mut self.faulty_rows[..words];
        let live = &mut self.live_rows[..words];
        faulty.fill(0);
        for (place, own) in self.validator.faults() {
            self.faults.count(place, bits::count(own))?;
            for (word, (faulty, own)) in faulty.iter_mut().zip(own).enumerate() {
                for bit in bits::ones(own & !*faulty) {
                    self.first_places[64 * word + bit] = place as u32;
                }
                *faulty |= own;
            }
        }
        let index = self.validator.index();
        let text = &data[..input_len];
        for row in bits::rows(faulty) {
            let chunk_row = rows.start + row;
            while let Some(earlier) = index
                .malformed
                .get(*malformed)
                .filter(|earlier| earlier.row <= chunk_row)
            {
                self.faults.add_malformed(text, earlier)?;
                *malformed += 1;
            }
            let place = self.first_places[row] as usize;
            let field = index.fields(data, place, rows).span(row);
            self.faults.add_row(
                text,
                index.ordinal(chunk_row),
                index.extent(chunk_row),
                place,
                field,
            )?;
        }
        bits::fill(live, rows.len());
        for (live, faulty) in live.iter_mut().zip(&*faulty) {
            *live &= !faulty;
        }
        Ok(())
    }

    /// Fails on the malformed records of a chunk from `first` on, or sets them aside.
    fn take_malformed(
        &mut self,
        worker: &mut Worker<'_, '_, '_>,
        text: &[u8],
        first: usize,
    ) -> Flow {
        for at in first..self.validator.index().malformed.len() {
            let record = &self.validator.index().malformed[at];
            if !self.pass.tolerant {
                return Err(first_error(&self.decoding, text, record.start, record.ordinal).into());
            }
            if let Some(widener) = self.pass.widener.filter(|_| self.pass.is_type_scan()) {
                if let Some((Fault::StrayQuote, ..)) =
                    self.decoding.rules.record(text, record.start, |_| {}).fault
                {
                    widener.report_stray_quote();
                }
            } else {
                self.faults.add_malformed(text, record)?;
                self.send_faults(worker, worker.memory.chunk_bytes)?;
            }
        }
        Ok(())
    }

    fn count_chunk(&mut self, worker: &mut Worker<'_, '_, '_>, text: &[u8]) {
        let index = self.validator.index();
        let counts = worker.counts();
        counts.records += index.records as u64;
        counts.lines += index.lines;
        let cr_line_ends = self.decoding.rules.cr_line_ends;
        let mut lines_of = |records: Occurrences| {
            counts.skipped_records += records.count as u64;
            Lines {
                count: records.count as u64,
                above: First(
                    records
                        .first
                        .map(|at| count_lines(&text[..at], cr_line_ends)),
                ),
            }
        };
        let skipped = SkippedKinds {
            blank: lines_of(index.skipped.blank),
            comments: lines_of(index.skipped.comments),
            repeated_headers: lines_of(index.skipped.repeated_headers),
        };
        counts.skipped_in_file += skipped;
        let fields = (index.rows * self.usage.len()) as u64;
        self.fields += fields;
        if index.is_tokenized() {
            self.observations.scalar_fields += fields;
        }
    }

    /// Sends the records that were set aside, if they take more than `beyond` bytes.
    fn send_faults(&mut self, worker: &mut Worker<'_, '_, '_>, beyond: usize) -> Flow {
        let Some(faults) = self.faults.take_if_larger_than(beyond) else {
            return Ok(());
        };
        worker.counts().rejected_records += faults.len() as u64;
        worker.emit(Piece::Faults(Box::new(faults)))
    }
}
