//! Every field of a chunk is checked, a batch at a time, and the sound rows are handed on.

use std::{ops::Range, sync::Arc};

use tamis_parser::{csv::Index, field::Habit};
use tamis_vm::{
    Result,
    arena::Arena,
    bits::{self, words_for},
    budget::Buffer,
    decoded::Slots,
};

use super::{
    batch::CsvBatch,
    chunks::Chunk,
    decoding::Decoding,
    faults::{Faults, first_error},
    infer::Survey,
};
use crate::{
    crew::{Flow, Shift},
    sink::Piece,
};

/// Each column is checked for this many words of rows at a time, so that what its neighbours share with it stays in the
/// first level of cache.
const TILE_WORDS: usize = 2;

/// What becomes of a faulty record.
#[derive(Clone, Copy)]
pub struct Policy<'a> {
    pub tolerant: bool,
    /// In a survey, a field that does not fit is evidence.
    pub survey: Option<&'a Survey<'a>>,
}

/// One worker's state.
pub struct Checker<'a> {
    decoding: &'a Arc<Decoding>,
    policy: Policy<'a>,
    index: Index,
    arena: Arena,
    habits: Buffer<Habit>,
    /// For each field of a record, the rows of a batch in which it is not bare.
    dressed: Buffer<u64>,
    /// The faulty rows of a batch, and those of one column.
    masks: Buffer<u64>,
    /// When records are set aside: the first faulty field of each row, and the records so far.
    first_places: Buffer<u32>,
    faults: Faults,
}

impl<'a> Checker<'a> {
    pub fn new(decoding: &'a Arc<Decoding>, policy: Policy<'a>, shift: &Shift<'_, '_>) -> Result<Self> {
        let (budget, width) = (&shift.context.budget, decoding.readers.len());
        Ok(Self {
            decoding,
            policy,
            index: Index::new(width, budget),
            arena: Arena::new(budget),
            habits: Buffer::filled(budget, width, Habit::default())?,
            dressed: Buffer::new(budget),
            masks: Buffer::filled(budget, 2 * words_for(shift.pace.batch_rows), 0)?,
            first_places: Buffer::filled(budget, if policy.tolerant { shift.pace.batch_rows } else { 0 }, 0)?,
            faults: Faults::new(decoding, budget),
        })
    }

    pub fn take(&mut self, shift: &mut Shift<'_, '_>, chunk: Chunk<'_>) -> Flow {
        let (decoding, level, Policy { tolerant, survey }) = (self.decoding, shift.context.level, self.policy);
        let Chunk { buffer, start, len, own_len, is_outsize } = chunk;
        self.index.build(level, &decoding.rules, &buffer[start..], len, tolerant)?;
        self.faults.begin_chunk();
        let buffer_len = buffer.len();
        let has_commas = decoding.rules.delimiter != b',' && memchr::memchr(b',', &buffer[start..][..len]).is_some();
        let (mut counted, mut misshapen) = (0, 0);
        let mut count_bytes = |shift: &mut Shift<'_, '_>, end: usize| {
            shift.counts().bytes_read += (end.min(own_len).max(counted) - counted) as u64;
            counted = end.min(own_len).max(counted);
        };
        for first in (0..self.index.rows).step_by(shift.pace.batch_rows) {
            let mut rows = first..self.index.rows.min(first + shift.pace.batch_rows);
            let is_faulty = self.check(shift, &buffer[start..], &rows)? && survey.is_none();
            let (index, text) = (&self.index, &buffer[start..][..own_len]);
            let (faulty, live) = self.masks[..2 * words_for(rows.len())].split_at_mut(words_for(rows.len()));
            let mut error = None;
            if is_faulty && tolerant {
                for row in bits::rows(faulty) {
                    while let Some(earlier) =
                        index.misshapen.get(misshapen).filter(|earlier| earlier.row <= first + row)
                    {
                        self.faults.add_misshapen(text, earlier)?;
                        misshapen += 1;
                    }
                    let (place, fields) = (self.first_places[row] as usize, &buffer[start..]);
                    let field = index.fields(fields, place, &rows).span(row);
                    self.faults.add_row(text, index.ordinal(first + row), index.extent(first + row), place, field)?;
                }
                bits::fill(live, rows.len());
                live.iter_mut().zip(&*faulty).for_each(|(live, faulty)| *live &= !faulty);
            } else if let Some(row) = is_faulty.then(|| bits::rows(faulty).next()).flatten() {
                error = Some(first_error(decoding, text, index.extent(first + row).start, index.ordinal(first + row)));
                rows.end = first + row;
            }
            if !rows.is_empty() {
                count_bytes(shift, index.extent(rows.end - 1).end);
                self.arena.reset(shift.pace.thread_bytes / 4);
                let slots = Slots::new(&self.arena, decoding.places.len(), rows.len())?;
                let mut batch = CsvBatch {
                    decoding,
                    index,
                    buffer,
                    start,
                    rows,
                    habits: &self.habits,
                    dressed: &self.dressed,
                    words: faulty.len(),
                    has_commas,
                    slots,
                    level,
                };
                shift.batch(&mut batch, (is_faulty && tolerant).then_some(live))?;
                buffer.truncate(buffer_len);
            }
            if let Some(error) = error {
                return Err(error.into());
            }
            self.send_faults(shift, shift.pace.chunk_bytes)?;
        }
        for at in misshapen..self.index.misshapen.len() {
            let (text, record) = (&buffer[start..][..own_len], &self.index.misshapen[at]);
            match survey {
                _ if !tolerant => return Err(first_error(decoding, text, record.start, record.ordinal).into()),
                Some(survey) => survey.misshapen(&decoding.rules, text, record.start),
                None => {
                    let added = self.faults.add_misshapen(text, record);
                    self.send_faults(shift, if added.is_ok() { shift.pace.chunk_bytes } else { 0 })?;
                    added?;
                }
            }
        }
        self.send_faults(shift, 0)?;
        count_bytes(shift, own_len);
        let counts = shift.counts();
        counts.records += self.index.records as u64;
        counts.lines += self.index.lines;
        counts.skipped_records += self.index.skipped as u64;
        if is_outsize {
            self.index.shrink();
            self.arena.reset(0);
        }
        Ok(())
    }

    fn send_faults(&mut self, shift: &mut Shift<'_, '_>, beyond: usize) -> Flow {
        let Some(faults) = self.faults.take_if_beyond(beyond) else { return Ok(()) };
        shift.counts().rejected_records += faults.len() as u64;
        shift.emit(Piece::Faults(Box::new(faults)))
    }

    /// Marks the faulty rows of a batch in the first mask, and says whether there is any.
    fn check(&mut self, shift: &Shift<'_, '_>, data: &[u8], rows: &Range<usize>) -> Result<bool> {
        let (readers, words, mut any) = (&self.decoding.readers, words_for(rows.len()), false);
        self.masks.fill(0);
        self.dressed.at_least(words * readers.len(), 0)?;
        for first in (0..words).step_by(TILE_WORDS) {
            let tile = first..words.min(first + TILE_WORDS);
            for (place, reader) in readers.iter().enumerate() {
                let (fields, (faulty, own)) =
                    (self.index.fields(data, place, rows), self.masks[..2 * words].split_at_mut(words));
                let is_faulty = reader.check_column(
                    shift.context.level,
                    fields,
                    tile.clone(),
                    &mut self.habits[place],
                    [&mut self.dressed[place * words..][..words], own],
                );
                match (self.policy.survey, self.decoding.columns[place]) {
                    (Some(survey), Some(column)) => survey.observe(
                        column,
                        fields,
                        64 * first..rows.len().min(64 * tile.end),
                        is_faulty.then_some(own),
                    ),
                    (None, _) if is_faulty && self.policy.tolerant => {
                        self.faults.count(place, bits::count(own))?;
                        note_first_places(&mut self.first_places, place, own, faulty);
                    }
                    _ => {}
                }
                if is_faulty {
                    faulty.iter_mut().zip(own).for_each(|(faulty, own)| *faulty |= std::mem::take(own));
                    any = true;
                }
            }
        }
        Ok(any)
    }
}

fn note_first_places(first_places: &mut [u32], place: usize, own: &[u64], earlier: &[u64]) {
    for (index, (own, earlier)) in own.iter().zip(earlier).enumerate() {
        bits::ones(own & !earlier).for_each(|bit| first_places[64 * index + bit] = place as u32);
    }
}
