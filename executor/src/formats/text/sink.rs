//! Turns the kept rows of each batch into text, on a worker's thread.
//!
//! The text is emitted in pieces of about one chunk, which the committer writes in order. **A piece
//! always ends with a whole row.**

use tamis_core::{
    Result,
    arena::Arena,
    bits,
    budget::{Budget, Buffer},
    column::Column,
    dictionary::{Dictionary, PerEntry},
    dispatch,
    simd::Level,
    types::DataType,
};

use super::{
    buffer::{FieldRun, OutputBuffer},
    format::{ColumnWriter, Printer, TextFormat},
    printed::Printed,
};
use crate::{
    exec::{
        batch::Batch,
        sink::{Outlet, Piece, Reads, Rows, Sink, affordable_codes},
    },
    runtime::{
        context::Context,
        memory::{MemoryPlan, Share},
        pool::Flow,
    },
};

/// The rows that one word of a row mask stands for.
const ROWS_PER_WORD: usize = u64::BITS as usize;

/// A buffer is larger than a piece by one part in this many, so that the last row seldom makes it
/// grow.
const HEADROOM_DIVISOR: usize = 16;

/// One worker's sink for text output.
pub struct TextSink<'a> {
    format: &'a TextFormat,
    budget: Budget,
    level: Level,
    pending: PendingText,
    /// `None` until a row is written.
    printer: Option<Printer>,
    /// The printed dictionary of each column, once any column has had one.
    dictionaries: Buffer<PrintedDictionary>,
    /// What those may take together.
    max_dictionary_bytes: usize,
    /// Holds the writers of one batch.
    arena: Arena,
}

/// The text of the entries of a column's dictionary.
#[derive(Default)]
struct PrintedDictionary {
    latest: PerEntry<Printed>,
    /// Whether the current batch uses it.
    is_in_use: bool,
}

/// The text that has not been emitted yet.
struct PendingText {
    /// `None` until a row is written.
    buffer: Option<OutputBuffer>,
    /// The length at which the text is emitted.
    piece_bytes: usize,
}

impl<'a> TextSink<'a> {
    /// A sink that writes rows in `format`.
    pub fn new(format: &'a TextFormat, context: &Context, memory: MemoryPlan) -> Self {
        let budget = context.budget.clone();
        Self {
            format,
            level: context.level,
            pending: PendingText {
                buffer: None,
                piece_bytes: memory.chunk_bytes,
            },
            printer: None,
            dictionaries: Buffer::new(&budget),
            max_dictionary_bytes: memory.dictionary_bytes(),
            arena: Arena::new(&budget),
            budget,
        }
    }

    /// Loads each column that is not copied as it was written, as codes where that pays.
    fn load(&mut self, batch: &mut dyn Batch, rows: Rows<'_>, printer: &mut Printer) -> Result<()> {
        let format = self.format;
        let mut allowance = self.max_dictionary_bytes;
        for dictionary in self.dictionaries.iter_mut() {
            dictionary.is_in_use = false;
        }
        for (position, (column, data_type)) in format.columns().enumerate() {
            if format
                .raw_writer(batch.raw_text(column), data_type)
                .is_some()
            {
                continue;
            }
            let cost = |dictionary: Dictionary<'_>| format.printed_bytes(dictionary, position);
            if let Some(coded) = affordable_codes(batch, column, rows, &mut allowance, cost)? {
                while self.dictionaries.len() <= position {
                    self.dictionaries.push(PrintedDictionary::default())?;
                }
                let own = &mut self.dictionaries[position];
                let print = || format.print_entries(coded.dictionary, position, printer);
                own.is_in_use = own
                    .latest
                    .get(coded.dictionary, rows.kept, print)?
                    .is_some();
                if own.is_in_use {
                    continue;
                }
            }
            batch.load(column, rows.keep)?;
        }
        Ok(())
    }

    fn copy_lines(&mut self, batch: &dyn Batch, keep: &[u64], outlet: &mut dyn Outlet) -> Flow {
        for row in bits::rows(keep) {
            let out = self.pending.buffer(outlet)?;
            out.put(batch.json_line(row))?;
            out.put(b"\n")?;
            if out.written() >= self.pending.piece_bytes {
                self.pending.emit(outlet)?;
            }
        }
        Ok(())
    }
}

impl Sink for TextSink<'_> {
    fn reads(&self) -> Reads<'_> {
        if self.format.copies_lines {
            return Reads::values(&[]);
        }
        Reads {
            columns: self.format.select(),
            values: self.format.is_json(),
            text: true,
        }
    }

    fn add_batch(
        &mut self,
        batch: &mut dyn Batch,
        rows: Rows<'_>,
        outlet: &mut dyn Outlet,
    ) -> Flow {
        if rows.kept == 0 {
            return Ok(());
        }
        let format = self.format;
        if format.copies_lines {
            return self.copy_lines(batch, rows.keep, outlet);
        }
        let mut printer = match self.printer.take() {
            Some(printer) => printer,
            None => format.printer(&self.budget)?,
        };
        self.load(batch, rows, &mut printer)?;
        let printer = self.printer.insert(printer);
        self.arena.reset(usize::MAX);
        let writers = column_writers(format, batch, &self.dictionaries, &self.arena)?;
        let runs = runs_if_all_copied(writers, &self.arena)?;

        let piece_bytes = self.pending.piece_bytes;
        for (word, mut row_mask) in rows.keep.iter().copied().enumerate() {
            let first_row = ROWS_PER_WORD * word;
            while row_mask != 0 {
                let out = self.pending.buffer(outlet)?;
                if !runs.is_empty() {
                    row_mask = dispatch!(self.level, |_| {
                        out.copy_rows(runs, first_row, row_mask, piece_bytes)
                    });
                }
                // This also takes a row that was too long to be copied, and grows the buffer.
                if row_mask != 0 && out.written() < piece_bytes {
                    let row = first_row + row_mask.trailing_zeros() as usize;
                    format.write_row(writers, row, out, printer)?;
                    row_mask &= row_mask - 1;
                }
                if out.written() >= piece_bytes {
                    self.pending.emit(outlet)?;
                }
            }
        }
        printer.scratch.recycle(Share::SCRATCH.of(&self.budget));
        Ok(())
    }

    fn flush(&mut self, outlet: &mut dyn Outlet) -> Flow {
        self.pending.emit(outlet)
    }
}

impl PendingText {
    /// The buffer to append to. If there is none, the outlet supplies one.
    #[inline(always)]
    fn buffer(&mut self, outlet: &mut dyn Outlet) -> Result<&mut OutputBuffer> {
        match &mut self.buffer {
            Some(buffer) => Ok(buffer),
            none => {
                let room = self.piece_bytes + self.piece_bytes / HEADROOM_DIVISOR;
                Ok(none.insert(OutputBuffer::with_room(outlet.text_buffer(), room)?))
            }
        }
    }

    fn emit(&mut self, outlet: &mut dyn Outlet) -> Flow {
        let Some(buffer) = self.buffer.take() else {
            return Ok(());
        };
        outlet.emit(Piece::Text {
            len: buffer.written(),
            buffer: buffer.into_buffer(),
        })
    }
}

/// Chooses a writer for each column of a batch. Copied columns that are neighbours in the input
/// share one. The columns that must be decoded have to be loaded already.
fn column_writers<'a>(
    format: &TextFormat,
    batch: &'a dyn Batch,
    dictionaries: &'a [PrintedDictionary],
    arena: &'a Arena,
) -> Result<&'a [ColumnWriter<'a>]> {
    let placeholder = ColumnWriter::Print {
        column: Column::EMPTY,
        data_type: DataType::Bool,
        position: 0,
    };
    let writers = arena.slice(format.select().len(), placeholder)?;
    let mut len = 0;
    for (position, (column, data_type)) in format.columns().enumerate() {
        let in_use = dictionaries.get(position).filter(|own| own.is_in_use);
        let writer = if let Some(printed) = in_use.and_then(|own| own.latest.computed())
            && let Some(coded) = batch.codes(column)
        {
            ColumnWriter::Entries(coded, printed)
        } else if let Some(writer) = format.raw_writer(batch.raw_text(column), data_type) {
            writer
        } else {
            format.value_writer(batch.column(column), position)
        };
        if let Some(ColumnWriter::Copy { run, next_place }) = writers[..len].last_mut()
            && let ColumnWriter::Copy {
                next_place: new_next_place,
                ..
            } = writer
            && new_next_place == *next_place + 1
        {
            run.count += 1;
            *next_place = new_next_place;
        } else {
            writers[len] = writer;
            len += 1;
        }
    }
    Ok(&writers[..len])
}

/// The run of each writer if all of them only copy, and otherwise nothing. Such rows take the fast
/// path of [`OutputBuffer::copy_rows`].
fn runs_if_all_copied<'a>(
    writers: &[ColumnWriter<'a>],
    arena: &'a Arena,
) -> Result<&'a [FieldRun<'a>]> {
    let mut runs = writers.iter().map_while(|writer| match writer {
        ColumnWriter::Copy { run, .. } => Some(*run),
        _ => None,
    });
    match runs.clone().next() {
        Some(first) if runs.clone().count() == writers.len() => {
            Ok(arena.slice_with(writers.len(), || runs.next().unwrap_or(first))?)
        }
        _ => Ok(&[]),
    }
}
