//! Turns the kept rows of each batch into text, on a worker's thread.
//!
//! The text is emitted in pieces of about one chunk, which the committer writes in order. **A piece
//! always ends with a whole row.**

use tamis_core::{Result, arena::Arena, bits, budget::Buffer, dispatch, simd::Level};

use super::{
    buffer::{FieldRun, OutputBuffer},
    cells::Cells,
    format::{ColumnWriter, TextFormat},
    writers::BatchWriters,
};
use crate::{
    exec::{
        batch::Batch,
        sink::{Outlet, Piece, Reads, Rows, Sink},
    },
    runtime::{context::Context, memory::MemoryPlan, pool::Flow},
};

/// The rows that one word of a row mask stands for.
const ROWS_PER_WORD: usize = u64::BITS as usize;

/// A buffer is larger than a piece by one part in this many, so that the last row seldom makes it
/// grow.
const HEADROOM_DIVISOR: usize = 16;

/// One worker's sink for text output.
pub struct TextSink<'a> {
    format: &'a TextFormat,
    level: Level,
    pending: PendingText,
    writers: BatchWriters,
    cells: Cells,
    /// The kept rows of one batch.
    rows: Buffer<u32>,
    /// Holds the runs of one batch.
    arena: Arena,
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
            writers: BatchWriters::new(&budget, memory),
            cells: Cells::new(memory.chunk_bytes, &budget),
            rows: Buffer::new(&budget),
            arena: Arena::new(&budget),
        }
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
        let (writers, printer) = self.writers.of(format, batch, rows)?;
        self.arena.reset(usize::MAX);
        let runs = runs_if_all_copied(writers, &self.arena)?;

        let piece_bytes = self.pending.piece_bytes;
        if runs.is_empty()
            && let Some(max_rows) = self.cells.max_rows(writers.len())
        {
            rows.list(&mut self.rows)?;
            let cells = &mut self.cells;
            for rows in self.rows.chunks(max_rows) {
                dispatch!(self.level, |simd| cells
                    .find(simd, format, writers, printer, rows))?;
                let mut next = 0;
                while next < rows.len() {
                    let out = self.pending.buffer(outlet)?;
                    next = dispatch!(self.level, |_| {
                        cells.join(format, writers, printer, (rows, next), out, piece_bytes)
                    })?;
                    if out.written() >= piece_bytes {
                        self.pending.emit(outlet)?;
                    }
                }
            }
            return Ok(());
        }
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
