//! Every field of a chunk is checked, a batch at a time, and the sound rows are handed on.

use std::{ops::Range, sync::Arc};

use tamis_core::{
    Result, arena::Arena, bits, bits::words_for, budget::Buffer, decoded::Slots, error::Fault,
};
use tamis_parser::{
    csv::ChunkText,
    field::{ChunkValidator, Observations, Usage},
};

use super::{
    batch::CsvBatch,
    chunks::Chunk,
    decoding::Decoding,
    faults::{Faults, first_error},
    usage::Query,
    version::Version,
    widen::{Validated, Widener},
};
use crate::{
    exec::{sink::Piece, worker::Worker},
    runtime::pool::Flow,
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
    version: Arc<Version>,
    decoding: Arc<Decoding>,
    /// For each place in a record.
    usage: Buffer<Usage>,
    validator: ChunkValidator,
    observations: Observations,
    fields: u64,
    arena: Arena,
    /// The faulty rows of a batch, and the others.
    masks: Buffer<u64>,
    /// When records are set aside: the first faulty field of each row, and the records so far.
    first_places: Buffer<u32>,
    faults: Faults,
}

impl<'a> Checker<'a> {
    pub fn new(
        pass: Pass<'a>,
        version: &Arc<Version>,
        decoding_for: DecodingFor<'a>,
        worker: &mut Worker<'_, '_, '_>,
    ) -> Result<Self> {
        let budget = &worker.context.budget;
        let decoding = decoding_for(version)?;
        let width = decoding.readers.len();
        let mut checker = Self {
            pass,
            decoding_for,
            version: version.clone(),
            usage: Buffer::filled(budget, width, Usage::None)?,
            validator: ChunkValidator::new(width, budget)?,
            observations: Observations {
                watches_tokens: pass.widener.is_some(),
                ..Observations::default()
            },
            fields: 0,
            arena: Arena::new(budget),
            masks: Buffer::filled(budget, 2 * words_for(worker.memory.batch_rows), 0)?,
            first_places: Buffer::filled(
                budget,
                if pass.tolerant {
                    worker.memory.batch_rows
                } else {
                    0
                },
                0,
            )?,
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

    fn report(&self) {
        if let Some(widener) = self.pass.widener {
            widener.report(
                &self.decoding,
                &self.validator,
                self.observations.decoded_possible_token,
            );
        }
    }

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
        self.version
            .program
            .as_ref()
            .map_or(Ok(()), |program| worker.replace_program(program))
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
        let text = ChunkText {
            level: worker.context.level,
            rules: &self.decoding.rules,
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

    /// Validates some rows, widening the guess as far as they call for. Says whether any row is
    /// still at fault.
    fn validate(
        &mut self,
        worker: &mut Worker<'_, '_, '_>,
        data: &[u8],
        len: usize,
        rows: &Range<usize>,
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
            let Some(widener) = self
                .pass
                .widener
                .filter(|_| is_faulty || !self.version.undecided.is_empty())
            else {
                return Ok(is_faulty);
            };
            self.report();
            let (version, decoding, validator) = (&*self.version, &*self.decoding, &self.validator);
            widener.learn(Validated {
                version,
                decoding,
                validator,
                data,
                rows,
            })?;
            if !self.catch_up(worker)? {
                return Ok(is_faulty && !widener.is_type_scan());
            }
            self.find_rows(worker, data, len)?;
        }
    }

    pub fn take(&mut self, worker: &mut Worker<'_, '_, '_>, chunk: Chunk<'_>) -> Flow {
        let Chunk {
            buffer,
            start,
            len,
            input_len,
            is_oversized,
        } = chunk;
        self.catch_up(worker)?;
        self.find_rows(worker, &buffer[start..], len)?;
        self.faults.begin_chunk();
        let buffer_len = buffer.len();
        let has_commas = self.decoding.rules.delimiter != b','
            && self.usage.contains(&Usage::Text)
            && memchr::memchr(b',', &buffer[start..][..len]).is_some();
        let mut counted_bytes = 0;
        let mut count_bytes = |worker: &mut Worker<'_, '_, '_>, end: usize| {
            let end = end.min(input_len).max(counted_bytes);
            worker.counts().bytes_read += (end - counted_bytes) as u64;
            counted_bytes = end;
        };
        // The malformed records that have been set aside.
        let mut malformed = 0;
        let all_rows = self.validator.index().rows;
        for first in (0..all_rows).step_by(worker.memory.batch_rows) {
            let mut rows = first..all_rows.min(first + worker.memory.batch_rows);
            let words = words_for(rows.len());
            let is_faulty = self.validate(worker, &buffer[start..], len, &rows)?;
            let mut error = None;
            if is_faulty && self.pass.tolerant {
                self.set_rows_aside(&buffer[start..], input_len, &rows, &mut malformed)?;
            } else if let Some(row) = self.first_faulty_row().filter(|_| is_faulty) {
                let index = self.validator.index();
                let text = &buffer[start..][..input_len];
                rows.end = first + row;
                error = Some(first_error(
                    &self.decoding,
                    text,
                    index.extent(rows.end).start,
                    index.ordinal(rows.end),
                ));
            }
            if !rows.is_empty() {
                count_bytes(worker, self.validator.index().extent(rows.end - 1).end);
                self.arena.reset(worker.memory.arena_bytes());
                let mut batch = CsvBatch {
                    slots: Slots::new(&self.arena, self.decoding.places.len(), rows.len())?,
                    decoding: &self.decoding,
                    validator: &self.validator,
                    observations: &mut self.observations,
                    buffer,
                    start,
                    rows,
                    has_commas,
                    level: worker.context.level,
                };
                worker.add_batch(
                    &mut batch,
                    (is_faulty && self.pass.tolerant).then_some(&self.masks[words..2 * words]),
                )?;
                buffer.truncate(buffer_len);
            }
            if let Some(error) = error {
                return Err(error.into());
            }
            self.send_faults(worker, worker.memory.chunk_bytes)?;
        }
        self.take_malformed(worker, &buffer[start..][..input_len], malformed)?;
        self.send_faults(worker, 0)?;
        count_bytes(worker, input_len);
        self.count_chunk(worker);
        if is_oversized {
            self.validator.shrink();
            self.arena.reset(0);
        }
        Ok(())
    }

    fn first_faulty_row(&self) -> Option<usize> {
        self.validator
            .faults()
            .filter_map(|(_, faulty)| bits::rows(faulty).next())
            .min()
    }

    /// Sets aside the faulty rows of a batch, and the malformed records before them. The second
    /// mask gets the other rows.
    fn set_rows_aside(
        &mut self,
        data: &[u8],
        input_len: usize,
        rows: &Range<usize>,
        malformed: &mut usize,
    ) -> Result<()> {
        let words = words_for(rows.len());
        let (faulty, live) = self.masks[..2 * words].split_at_mut(words);
        faulty.fill(0);
        for (place, own) in self.validator.faults() {
            self.faults.count(place, bits::count(own))?;
            for (word, (faulty, own)) in faulty.iter_mut().zip(own).enumerate() {
                bits::ones(own & !*faulty)
                    .for_each(|bit| self.first_places[64 * word + bit] = place as u32);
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
        live.iter_mut()
            .zip(&*faulty)
            .for_each(|(live, faulty)| *live &= !faulty);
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
                let added = self.faults.add_malformed(text, record);
                self.send_faults(
                    worker,
                    if added.is_ok() {
                        worker.memory.chunk_bytes
                    } else {
                        0
                    },
                )?;
                added?;
            }
        }
        Ok(())
    }

    fn count_chunk(&mut self, worker: &mut Worker<'_, '_, '_>) {
        let index = self.validator.index();
        let counts = worker.counts();
        counts.records += index.records as u64;
        counts.lines += index.lines;
        counts.skipped_records += index.skipped as u64;
        let fields = (index.rows * self.usage.len()) as u64;
        self.fields += fields;
        if index.is_tokenized() {
            self.observations.scalar_fields += fields;
        }
    }

    fn send_faults(&mut self, worker: &mut Worker<'_, '_, '_>, beyond: usize) -> Flow {
        let Some(faults) = self.faults.take_if_larger_than(beyond) else {
            return Ok(());
        };
        worker.counts().rejected_records += faults.len() as u64;
        worker.emit(Piece::Faults(Box::new(faults)))
    }
}
