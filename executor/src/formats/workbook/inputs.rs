//! Puts sheets in the place of the workbooks among some inputs.

use std::{
    ops::Range,
    path::PathBuf,
    sync::{Arc, Mutex},
    thread,
};

use tamis_core::{Result, sync::lock};
use tamis_parser::dialect::{Dialect, on};

use super::{
    book::{Book, BookFile},
    error::WorkbookError,
    print::print_sheet,
    stretches::SheetCells,
};
use crate::{
    formats::seekable::{SpilledFile, open_seekable},
    io::{
        archive::ZIP_MAGIC,
        input::{InputFile, is_named_workbook},
        pattern::{has_wildcard, matches},
        sheet::SheetPlace,
    },
    plan::{Files, Identity},
    runtime::context::Context,
    runtime::spawn::spawn_scoped,
    storage::Spill,
};

/// The first bytes of a compound file, such as an `.xls`.
const COMPOUND_MAGIC: &[u8] = b"\xd0\xcf\x11\xe0";

/// One version of a workbook, and the settings that decide its text.
#[derive(PartialEq)]
struct Choice {
    path: Option<PathBuf>,
    identity: Identity,
    /// What picks its sheets.
    sheets: Option<String>,
    /// The tokens for a missing value, which may name errors of a cell.
    missing: Vec<String>,
}

/// The sheets that the last run has printed, for each of its workbooks.
#[derive(Default)]
pub struct SheetCache(Mutex<(Vec<Choice>, Vec<Vec<InputFile>>)>);

/// The same inputs, with the picked sheets of each workbook in its place.
///
/// # Errors
///
/// If a workbook cannot be read, or it is not clear which of its sheets is meant.
pub fn with_sheets(
    inputs: Vec<InputFile>,
    files: &Files,
    cache: &SheetCache,
    context: &Arc<Context>,
) -> Result<Vec<InputFile>> {
    let mut books = Vec::new();
    let mut are_books = Vec::new();
    let mut choices = Vec::new();
    for input in &inputs {
        let is_book = is_workbook(input, context)?;
        are_books.push(is_book);
        if is_book {
            let wanted = input.wanted_sheet.as_ref().or(files.dialect.sheet.as_ref());
            choices.push(Choice {
                path: input.path.clone(),
                identity: input.open_file()?.identity(),
                sheets: wanted.cloned(),
                missing: files.dialect.missing.clone().unwrap_or_default(),
            });
            books.push(input);
        }
    }
    let Some(first) = books.first() else {
        return Ok(inputs);
    };
    if books.len() < inputs.len() && !files.union {
        return Err(first.name(WorkbookError::Mixed));
    }
    if describes_text(&files.dialect) {
        return Err(first.name(WorkbookError::TextSetting));
    }
    let (cached_choices, cached_sheets) = &mut *lock(&cache.0);
    if *cached_choices != choices {
        *cached_sheets = print_books(&books, &choices, context)?;
        *cached_choices = choices;
    }
    let mut sheets = cached_sheets.iter();
    let mut all = Vec::new();
    for (input, is_book) in inputs.into_iter().zip(are_books) {
        if is_book {
            all.extend(sheets.next().into_iter().flatten().cloned());
        } else {
            all.push(input);
        }
    }
    Ok(all)
}

/// Many programs give the extension `.xls` to text, so the first bytes must agree.
fn is_workbook(input: &InputFile, context: &Arc<Context>) -> Result<bool> {
    if input.stream.is_some() || !input.path.as_deref().is_some_and(is_named_workbook) {
        return Ok(false);
    }
    let start = input.peek(ZIP_MAGIC.len(), context)?;
    Ok(start == ZIP_MAGIC || start == COMPOUND_MAGIC)
}

/// Whether a setting would misread the text that a sheet is printed as.
fn describes_text(dialect: &Dialect) -> bool {
    dialect.delimiter.is_some_and(|delimiter| delimiter != ',')
        || dialect.quote.is_some_and(|quote| quote != '"')
        || dialect.decimal.is_some_and(|decimal| decimal != '.')
        || dialect.thousands == Some('.')
        || dialect.escape.is_some()
        || on(dialect.no_quotes)
        || on(dialect.whitespace)
}

/// The sheets of each workbook. They share one spill file, as there may be thousands.
fn print_books(
    books: &[&InputFile],
    choices: &[Choice],
    context: &Arc<Context>,
) -> Result<Vec<Vec<InputFile>>> {
    let mut text = Spill::new(context)?;
    let mut printed = Vec::new();
    for (book, choice) in books.iter().zip(choices) {
        let sheets = print_book(book, choice, &mut text, context);
        printed.push(sheets.map_err(|error| book.name(error))?);
    }
    let spill = Arc::new(text);
    let mut all = Vec::new();
    for ((book, choice), sheets) in books.iter().zip(choices).zip(printed) {
        let as_input = |(place, range)| {
            let spill = spill.clone();
            let text = SpilledFile {
                spill,
                range,
                origin: choice.identity,
            };
            book.with_sheet(place, Arc::new(text))
        };
        all.push(sheets.into_iter().map(as_input).collect());
    }
    Ok(all)
}

/// Appends the wanted sheets of one workbook to `text`, and says where each lies.
fn print_book(
    input: &InputFile,
    choice: &Choice,
    text: &mut Spill,
    context: &Arc<Context>,
) -> Result<Vec<(SheetPlace, Range<u64>)>> {
    let source = open_seekable(input, context)?;
    let file = BookFile::new(source.clone(), context)?;
    let print = || {
        let mut book = file.open()?;
        let mut printed = Vec::new();
        for sheet in pick_sheets(&mut book, choice.sheets.as_deref())? {
            let start = text.len;
            let cells = SheetCells::read(&file, &mut book, &sheet, &choice.missing, context)?;
            let place = print_sheet(&cells, &sheet, text, context)?;
            printed.push((place, start..text.len));
        }
        Ok(printed)
    };
    let printed = thread::scope(|scope| {
        let parser = spawn_scoped(scope, print)?;
        let verdict = file.verify(context);
        // The parser may panic on a damaged file.
        let failure = || Err(WorkbookError::Damaged("it cannot be parsed".into()).into());
        let printed: Result<_> = parser.join().unwrap_or_else(|_| failure());
        verdict.and(printed)
    })?;
    source.check_unchanged()?;
    Ok(printed)
}

/// The sheets with values that `wanted` names, in the order of the workbook. If it picks none as a
/// whole, it is a list with commas.
fn pick_sheets(book: &mut Book, wanted: Option<&str>) -> Result<Vec<String>> {
    let sheets = book.sheets();
    let mut names = Vec::new();
    for (name, has_cells) in &sheets {
        if *has_cells && book.has_values(name)? {
            names.push(name.clone());
        }
    }
    let Some(wanted) = wanted else {
        return match names.len() {
            0 => Err(WorkbookError::Empty.into()),
            1 => Ok(names),
            _ => Err(WorkbookError::SeveralSheets(names).into()),
        };
    };
    if let Ok(picked) = named_sheets(wanted, &sheets, &names) {
        return Ok(picked);
    }
    let mut picked = Vec::new();
    for item in wanted.split(',') {
        picked.extend(named_sheets(item.trim(), &sheets, &names)?);
    }
    names.retain(|name| picked.contains(name));
    Ok(names)
}

/// Those of `names` that `wanted` stands for: as a name, a number or a pattern, in that order.
fn named_sheets(wanted: &str, sheets: &[(String, bool)], names: &[String]) -> Result<Vec<String>> {
    // Spreadsheets do not tell the names of sheets apart by their case.
    let folded = wanted.to_lowercase();
    let named = sheets
        .iter()
        .find(|(name, _)| name.to_lowercase() == folded);
    let number = wanted.parse::<usize>().ok();
    let numbered = number.and_then(|number| sheets.get(number.checked_sub(1)?));
    let is_picked = |name: &&String| match named.or(numbered) {
        Some((only, _)) => *name == only,
        None => has_wildcard(wanted) && matches(folded.as_ref(), name.to_lowercase().as_ref()),
    };
    let picked: Vec<String> = names.iter().filter(is_picked).cloned().collect();
    if picked.is_empty() {
        return Err(WorkbookError::NoSuchSheet(wanted.into(), names.into()).into());
    }
    Ok(picked)
}
