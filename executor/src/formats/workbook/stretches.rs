//! Parses a sheet, on several threads if it is large, and keeps the text of its cells in spill files.
//!
//! The width of a sheet, and whether a column's dates have times, are known only after the last cell.
//! So the text is kept in stretches that each end with a row or with a date.

use std::{
    io::{BufRead, BufReader, BufWriter, Read, Write},
    iter,
    ops::{ControlFlow, Range},
    sync::{Arc, Mutex},
};

use bytemuck::{Pod, Zeroable, bytes_of, bytes_of_mut};
use calamine::DataRef;
use tamis_core::{Result, sync::lock};

use super::{
    book::{Book, BookFile, Position},
    cells::{self, Kind},
    error::WorkbookError,
    pieces::{MAX_PIECE_BYTES, Pieces},
};
use crate::{
    formats::seekable::WRITE_BYTES,
    runtime::{context::Context, memory::Share, parallel},
    storage::Spill,
};

/// No spreadsheet has more columns.
const MAX_COLUMNS: u32 = 16_384;

/// The threads inflate a sheet in turns, so more would only wait.
const MAX_THREADS: usize = 8;

/// What a thread holds of pieces: the rows, the XML made of them, and two that are deflated.
const THREAD_BYTES: usize = 8 * MAX_PIECE_BYTES;

/// Some cells of one row. In the spill file their text follows, with the commas between them.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Stretch {
    /// Their row, from 0.
    pub row: u32,
    /// The column of the first, from 0.
    pub first_column: u32,
    /// The column of the last.
    pub last_column: u32,
    /// 1 if the last cell is a date without a time.
    pub ends_in_date: u32,
    text_bytes: u32,
}

/// What some cells of a sheet have shown.
#[derive(Default)]
pub struct Shape {
    /// How many have a value.
    pub values: u64,
    /// The first and the last of those.
    ends: Option<(Position, Position)>,
    /// The columns that they span.
    pub columns: Range<u32>,
    /// For each column up to the last that has one, whether some date in it has a time.
    has_times: Vec<bool>,
}

impl Shape {
    /// The number of rows down to the last value.
    pub fn rows(&self) -> u64 {
        self.ends.map_or(0, |(_, (row, _))| u64::from(row) + 1)
    }

    /// Whether some date in a column has a time.
    pub fn has_times(&self, column: u32) -> bool {
        self.has_times.get(column as usize) == Some(&true)
    }

    fn note_time(&mut self, column: u32) {
        let len = self.has_times.len().max(column as usize + 1);
        self.has_times.resize(len, false);
        self.has_times[column as usize] = true;
    }

    /// Takes in the values from `first` to `last`, which must follow its own.
    fn extend(&mut self, (first, last): (Position, Position), columns: Range<u32>) -> Result<()> {
        let is_late = self.ends.is_some_and(|(_, own_last)| own_last >= first);
        if is_late || columns.end > MAX_COLUMNS {
            return Err(WorkbookError::Damaged("its cells are out of order".into()).into());
        }
        match &mut self.ends {
            Some((_, own_last)) => {
                *own_last = last;
                self.columns.start = self.columns.start.min(columns.start);
                self.columns.end = self.columns.end.max(columns.end);
            }
            None => {
                self.ends = Some((first, last));
                self.columns = columns;
            }
        }
        Ok(())
    }

    fn append(&mut self, later: &Self) -> Result<()> {
        if let Some(ends) = later.ends {
            self.extend(ends, later.columns.clone())?;
        }
        self.values += later.values;
        for column in later.columns.clone() {
            if later.has_times(column) {
                self.note_time(column);
            }
        }
        Ok(())
    }
}

/// The stretches of one piece of a sheet, or of all of it.
struct Printed {
    range: Range<u64>,
    shape: Shape,
}

/// The text of all the cells of a sheet.
pub struct SheetCells {
    /// Where its stretches lie, in order.
    parts: Vec<(Arc<Spill>, Range<u64>)>,
    /// What its cells have shown.
    pub shape: Shape,
}

impl SheetCells {
    /// Parses a sheet of `book`, which is `file`. An error that `missing` names is an empty cell.
    pub fn read(
        file: &BookFile,
        book: &mut Book,
        sheet: &str,
        missing: &[String],
        context: &Context,
    ) -> Result<Self> {
        let job = Job {
            sheet,
            missing,
            context,
        };
        let in_pieces = job.read_in_pieces(file, book);
        book.file.restore();
        if let Ok(Some(cells)) = in_pieces {
            return Ok(cells);
        }
        let mut spill = Spill::new(context)?;
        let Printed { range, shape } = job.print(book, &mut spill)?;
        let parts = vec![(Arc::new(spill), range)];
        Ok(Self { parts, shape })
    }

    /// Visits each stretch with its text, in order.
    pub fn each_stretch(&self, mut visit: impl FnMut(Stretch, &[u8]) -> Result<()>) -> Result<()> {
        let mut text = Vec::new();
        for (spill, range) in &self.parts {
            let mut reader = BufReader::with_capacity(WRITE_BYTES, spill.reader(range.clone()));
            while !reader.fill_buf()?.is_empty() {
                let mut stretch = Stretch::default();
                reader.read_exact(bytes_of_mut(&mut stretch))?;
                text.resize(stretch.text_bytes as usize, 0);
                reader.read_exact(&mut text)?;
                visit(stretch, &text)?;
            }
        }
        Ok(())
    }
}

/// What every thread knows that parses one sheet.
struct Job<'j> {
    sheet: &'j str,
    missing: &'j [String],
    context: &'j Context,
}

impl Job<'_> {
    /// `None` if the sheet is small, or there is no thread or no memory for a second parser.
    fn read_in_pieces(&self, file: &BookFile, book: &mut Book) -> Result<Option<SheetCells>> {
        let budget = &self.context.budget;
        let thread_bytes = THREAD_BYTES + file.held_bytes;
        let plan = self.context.memory_plan(Share::CODEC);
        let wanted = plan.threads.min(MAX_THREADS);
        let charges = Vec::from_iter((0..wanted).map_while(|_| budget.charge(thread_bytes).ok()));
        let threads = charges.len();
        if threads < 2 {
            return Ok(None);
        }
        let Some((pieces, packed)) = file.cut(book, self.sheet)? else {
            return Ok(None);
        };
        let pieces = Mutex::new(pieces);
        let all = Mutex::new(Vec::new());
        let others = iter::repeat_with(|| None).take(threads - 1);
        let books = Vec::from_iter(iter::once(Some(book)).chain(others));
        parallel::for_each(books, threads, &|open: Option<&mut Book>| {
            let book = match open {
                Some(book) => book,
                None => &mut file.open()?,
            };
            let printed = self.print_pieces(book, &pieces, &packed);
            let printed = printed.inspect_err(|_| lock(&pieces).abandon())?;
            lock(&all).extend(printed);
            Ok(())
        })?;
        let mut all = std::mem::take(&mut *lock(&all));
        all.sort_unstable_by_key(|(number, ..)| *number);
        let mut shape = Shape::default();
        let mut parts = Vec::new();
        for (_, spill, printed) in all {
            shape.append(&printed.shape)?;
            parts.push((spill, printed.range));
        }
        Ok(Some(SheetCells { parts, shape }))
    }

    /// Takes pieces until there are no more, and gives each with its number and its spill file.
    fn print_pieces(
        &self,
        book: &mut Book,
        pieces: &Mutex<Pieces>,
        packed: &Range<u64>,
    ) -> Result<Vec<(usize, Arc<Spill>, Printed)>> {
        let mut spill = Spill::new(self.context)?;
        let mut all = Vec::new();
        loop {
            let Some(piece) = lock(pieces).next()? else {
                break;
            };
            let number = piece.number;
            book.file.patch(packed, piece)?;
            all.push((number, self.print(book, &mut spill)?));
        }
        let spill = Arc::new(spill);
        let with_spill = |(number, printed)| (number, spill.clone(), printed);
        Ok(all.into_iter().map(with_spill).collect())
    }

    /// Appends the stretches of what `book` now has as the sheet to `spill`.
    fn print(&self, book: &mut Book, spill: &mut Spill) -> Result<Printed> {
        self.context.check()?;
        let start = spill.len;
        let mut printer = Printer {
            job: self,
            out: BufWriter::with_capacity(WRITE_BYTES, spill.writer(self.context)),
            shape: Shape::default(),
            stretch: Stretch::default(),
            text: Vec::new(),
        };
        let _ = book.each_cell(self.sheet, |position, value| {
            printer.add(position, value)?;
            Ok(ControlFlow::Continue(()))
        })?;
        let shape = printer.finish()?;
        let range = start..spill.len;
        Ok(Printed { range, shape })
    }
}

/// Joins cells to stretches, and writes those.
struct Printer<'p, W> {
    job: &'p Job<'p>,
    out: W,
    shape: Shape,
    /// The open stretch, and its text.
    stretch: Stretch,
    text: Vec<u8>,
}

impl<W: Write> Printer<'_, W> {
    fn add(&mut self, position: Position, value: &DataRef<'_>) -> Result<()> {
        /// The run is checked after so many values.
        const CHECKED_VALUES: u64 = 4096;
        let (row, column) = position;
        let columns = column..column.saturating_add(1);
        self.shape.extend((position, position), columns)?;
        self.shape.values += 1;
        if self.shape.values.is_multiple_of(CHECKED_VALUES) {
            self.job.context.check()?;
        }
        let has_ended = row != self.stretch.row || self.stretch.ends_in_date != 0;
        if has_ended || self.text.is_empty() || self.text.len() > WRITE_BYTES {
            self.end_stretch()?;
            self.stretch.row = row;
            self.stretch.first_column = column;
        } else {
            let commas = (column - self.stretch.last_column) as usize;
            self.text.resize(self.text.len() + commas, b',');
        }
        let kind = cells::print(value, self.job.missing, &mut self.text);
        if kind == Kind::Timestamp {
            self.shape.note_time(column);
        }
        self.stretch.last_column = column;
        self.stretch.ends_in_date = (kind == Kind::Date).into();
        Ok(())
    }

    fn end_stretch(&mut self) -> Result<()> {
        if !self.text.is_empty() {
            self.stretch.text_bytes = self.text.len() as u32;
            self.out.write_all(bytes_of(&self.stretch))?;
            self.out.write_all(&self.text)?;
            self.text.clear();
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Shape> {
        self.end_stretch()?;
        self.out.flush()?;
        Ok(self.shape)
    }
}
