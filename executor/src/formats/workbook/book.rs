//! Opens a workbook within the budget, and gives the cells of its sheets in order.
//!
//! The sheets of `.xlsx` and `.xlsb` are streamed, and only their shared texts are held. `.xls` and
//! `.ods` are held whole. The parser does not count its memory, so **an estimate is charged before
//! it starts**.

use std::{
    io::{self, BufReader},
    ops::{ControlFlow, Range},
    path::Path,
    sync::Arc,
};

use calamine::{
    CellErrorType, Data, DataRef, Ods, OdsError, Reader, SheetType, Sheets, Xls, XlsError,
    XlsOptions, Xlsb, XlsbError, Xlsx, XlsxError,
};
use tamis_core::{Error, Result, budget::Charge};

use super::{
    error::WorkbookError,
    ods,
    pieces::{PIECE_BYTES, PatchedFile, Pieces},
};
use crate::{
    io::{
        archive::{Archive, Member, MemberFile, ZIP_MAGIC},
        bytes::{ByteSource, SourceReader},
        interrupt::InterruptibleReader,
    },
    runtime::context::Context,
};

/// A workbook may unpack to so many times its size, or else to the size of the budget.
const MAX_EXPANSION: u64 = 200;

/// The bytes of memory for each byte of a part that is held whole, and for each byte of an `.xls`.
const BYTES_PER_XML_BYTE: u64 = 2;
const BYTES_PER_XLS_BYTE: u64 = 8;

/// The parts of a workbook that are held whole, by their names in lower case.
const HELD_PARTS: [&str; 4] = ["sharedstrings", "styles", "workbook", "content"];

/// The part of an `.ods` that holds its sheets.
const ODS_CONTENT: &str = "content.xml";

/// The row and the column of a cell, from 0.
pub type Position = (u32, u32);

/// The file of a workbook, which is known to fit the budget.
pub struct BookFile {
    file: Arc<dyn ByteSource>,
    /// Its parts, unless it is a compound file, as an `.xls` and an encrypted workbook are.
    archive: Option<Archive>,
    /// The most cells that the sheets of an `.xls` may span together.
    max_xls_cells: usize,
    /// The memory that one [`Book`] takes.
    pub held_bytes: usize,
    _charges: Vec<Charge>,
}

impl BookFile {
    /// Reads the directory of a workbook, and charges what parsing it will take.
    pub fn new(file: Arc<dyn ByteSource>, context: &Context) -> Result<Self> {
        let mut magic = [0; ZIP_MAGIC.len()];
        file.read_at(&mut magic, 0)?;
        let mut archive = None;
        let mut held_bytes = file.size().saturating_mul(BYTES_PER_XLS_BYTE);
        if magic == ZIP_MAGIC {
            let parts = archive.insert(Archive::read(&file, Path::new(""))?);
            let max_bytes = file.size().saturating_mul(MAX_EXPANSION);
            if bytes_of(parts, |_| true) > max_bytes.max(context.budget.limit() as u64) {
                return Err(WorkbookError::Expands(MAX_EXPANSION).into());
            }
            held_bytes = bytes_of(parts, is_held).saturating_mul(BYTES_PER_XML_BYTE);
        }
        let charge = |bytes: u64| {
            context
                .budget
                .charge(usize::try_from(bytes).unwrap_or(usize::MAX))
        };
        let mut charges = vec![charge(held_bytes)?];
        let content = archive
            .as_ref()
            .and_then(|own| own.members.get(Path::new(ODS_CONTENT)));
        if let Some(&member) = content {
            let stream = MemberFile {
                archive: file.clone(),
                member,
            }
            .stream()?;
            // An encrypted workbook has no XML here. The parser says what is wrong with it.
            let expanded = ods::expanded_bytes(BufReader::new(stream));
            charges.push(charge(expanded.saturating_sub(held_bytes))?);
        }
        Ok(Self {
            file,
            archive,
            max_xls_cells: context.budget.limit() / size_of::<Data>(),
            held_bytes: held_bytes as usize,
            _charges: charges,
        })
    }

    /// Compares each part with its checksum. The parser stops short of the end of a sheet, and so
    /// would not notice a changed digit.
    pub fn verify(&self, context: &Arc<Context>) -> Result<()> {
        let parts = self.archive.iter().flat_map(|own| own.members.values());
        for &member in parts {
            let archive = self.file.clone();
            let stream = MemberFile { archive, member }.stream()?;
            let mut reader = InterruptibleReader::of_file(stream, context);
            io::copy(&mut reader, &mut io::sink())?;
        }
        Ok(())
    }

    /// Parses it as what it is, whatever its extension says.
    pub fn open(&self) -> Result<Book> {
        let file = Arc::new(PatchedFile::new(self.file.clone()));
        let reader = || BufReader::new(SourceReader::new(file.clone()));
        let has = |archive: &Archive, part| archive.members.contains_key(Path::new(part));
        let sheets = match &self.archive {
            Some(archive) if has(archive, ODS_CONTENT) => {
                Sheets::Ods(Ods::new(reader()).map_err(blame)?)
            }
            Some(archive) if has(archive, "xl/workbook.bin") => {
                Sheets::Xlsb(Xlsb::new(reader()).map_err(blame)?)
            }
            Some(_) => Sheets::Xlsx(Xlsx::new(reader()).map_err(blame)?),
            None if matches!(Xlsx::new(reader()), Err(XlsxError::Password)) => {
                return Err(WorkbookError::Encrypted.into());
            }
            None => {
                let mut options = XlsOptions::default();
                options.max_cells = self.max_xls_cells;
                Sheets::Xls(Xls::new_with_options(reader(), options).map_err(blame)?)
            }
        };
        Ok(Book { sheets, file })
    }

    /// The pieces of a sheet, and where its packed bytes lie. There are none unless it is deflated
    /// XML, and so large that it pays to open the workbook again for another thread.
    pub fn cut(&self, book: &mut Book, sheet: &str) -> Result<Option<(Pieces, Range<u64>)>> {
        let (Sheets::Xlsx(_), Some(archive)) = (&book.sheets, &self.archive) else {
            return Ok(None);
        };
        book.has_values(sheet)?;
        for &member in archive.members.values() {
            let packed = member.deflated_range().unwrap_or_default();
            let is_large = packed.end - packed.start > 2 * PIECE_BYTES as u64
                && member.bytes > self.held_bytes as u64;
            if is_large && packed.contains(&book.file.last_read()) {
                let archive = self.file.clone();
                let stream = MemberFile { archive, member }.stream()?;
                return Ok(Some((Pieces::new(stream)?, packed)));
            }
        }
        Ok(None)
    }
}

fn is_held(part: &Path) -> bool {
    let name = part.file_stem().unwrap_or_default();
    HELD_PARTS
        .iter()
        .any(|held| name.eq_ignore_ascii_case(held))
}

fn bytes_of(archive: &Archive, counts: fn(&Path) -> bool) -> u64 {
    let counted = archive.members.iter().filter(|(path, _)| counts(path));
    let members = counted.map(|(_, member)| member);
    members.fold(0, |sum, member: &Member| sum.saturating_add(member.bytes))
}

fn blame(error: impl Into<calamine::Error>) -> Error {
    match error.into() {
        calamine::Error::Xls(XlsError::Password)
        | calamine::Error::Xlsb(XlsbError::Password)
        | calamine::Error::Xlsx(XlsxError::Password)
        | calamine::Error::Ods(OdsError::Password) => WorkbookError::Encrypted.into(),
        calamine::Error::Xls(XlsError::CellLimitExceeded { requested, .. }) => {
            WorkbookError::Spans(requested).into()
        }
        other => WorkbookError::Damaged(other.to_string()).into(),
    }
}

/// A workbook that is open.
pub struct Book {
    sheets: Sheets<BufReader<SourceReader>>,
    /// What the parser reads.
    pub file: Arc<PatchedFile>,
}

impl Book {
    /// The name of each sheet, and whether it is one of cells.
    pub fn sheets(&self) -> Vec<(String, bool)> {
        let sheets = self.sheets.sheets_metadata().iter();
        let named = sheets.map(|sheet| (sheet.name.clone(), sheet.typ == SheetType::WorkSheet));
        named.collect()
    }

    /// Whether some cell of a sheet has a value.
    pub fn has_values(&mut self, sheet: &str) -> Result<bool> {
        let flow = self.each_cell(sheet, |_, _| Ok(ControlFlow::Break(())))?;
        Ok(flow.is_break())
    }

    /// Visits the cells of a sheet that have a value, row by row, until `visit` wants no more. A formula
    /// that has no stored value is an error cell.
    pub fn each_cell(
        &mut self,
        sheet: &str,
        mut visit: impl FnMut(Position, &DataRef<'_>) -> Result<ControlFlow<()>>,
    ) -> Result<ControlFlow<()>> {
        let mut stops_at = |position, value: &DataRef<'_>, is_formula: bool| match value {
            DataRef::Empty if is_formula => {
                let error = CellErrorType::Other("a formula without a stored value".into());
                Ok(visit(position, &DataRef::Error(error))?.is_break())
            }
            DataRef::Empty | DataRef::SharedString("") => Ok(false),
            DataRef::String(text) if text.is_empty() => Ok(false),
            _ => Ok::<_, Error>(visit(position, value)?.is_break()),
        };
        match &mut self.sheets {
            Sheets::Xlsx(book) => {
                let mut cells = book.worksheet_cells_reader(sheet).map_err(blame)?;
                while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(blame)? {
                    if stops_at(cell.pos, &cell.value, cell.formula.is_some())? {
                        return Ok(ControlFlow::Break(()));
                    }
                }
            }
            Sheets::Xlsb(book) => {
                let mut cells = book.worksheet_cells_reader(sheet).map_err(blame)?;
                while let Some(cell) = cells.next_cell().map_err(blame)? {
                    if stops_at(cell.get_position(), cell.get_value(), false)? {
                        return Ok(ControlFlow::Break(()));
                    }
                }
            }
            whole => {
                let cells = whole.worksheet_range(sheet).map_err(blame)?;
                let (top, left) = cells.start().unwrap_or_default();
                for (row, column, value) in cells.used_cells() {
                    let position = (top + row as u32, left + column as u32);
                    if stops_at(position, &borrowed(value), false)? {
                        return Ok(ControlFlow::Break(()));
                    }
                }
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}

fn borrowed(value: &Data) -> DataRef<'_> {
    match value {
        Data::Int(number) => DataRef::Int(*number),
        Data::Float(number) => DataRef::Float(*number),
        Data::String(text) => DataRef::SharedString(text),
        Data::Bool(truth) => DataRef::Bool(*truth),
        Data::DateTime(serial) => DataRef::DateTime(*serial),
        Data::DateTimeIso(text) => DataRef::DateTimeIso(text.clone()),
        Data::DurationIso(text) => DataRef::DurationIso(text.clone()),
        Data::Error(error) => DataRef::Error(error.clone()),
        Data::Empty => DataRef::Empty,
    }
}
