//! How the header and each row are written, in each style of text.
//!
//! A field that a CSV input already has in its strict form is copied, and only the rest is decoded
//! and printed. The choice is made once for each column of a batch, as a [`ColumnWriter`].
//!
//! **Every writer ends its value with one separator byte.** The last separator of a row is then
//! replaced by the end of the row.

use std::{io, sync::Arc};

use tamis_core::{
    Result,
    bits::Bits,
    budget::Budget,
    budget::Buffer,
    column::{Bytes, Column, Values},
    dictionary::{CodedColumn, Dictionary},
    error::excerpt,
    schema::Schema,
    text,
    types::{DataType, Family, type_info},
    value::{Cell, nested_parts},
};
use tamis_parser::field::WrittenColumn;

use super::{
    align::{MAX_CELL_CHARS, MISSING_CELL},
    buffer::{FieldRun, OutputBuffer, needs_quotes},
    printed::Printed,
};
use crate::{
    exec::binding::Binding,
    formats::error::FormatError,
    storage::{RawText, Texts},
};

/// A way to write rows as text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Strict CSV.
    Csv,
    /// Strict CSV in which no text starts like a formula.
    SpreadsheetCsv,
    /// Strict CSV with tabs between the fields.
    Tsv,
    /// One JSON object on each line.
    Jsonl,
    /// Cells that are safe to show, separated by tabs, for an [`Aligner`](super::Aligner).
    Table,
}

impl Style {
    /// Whether it is a kind of CSV, with a header, quotes and a token for missing values.
    pub fn is_delimited(self) -> bool {
        matches!(self, Self::Csv | Self::SpreadsheetCsv | Self::Tsv)
    }

    /// Whether its cells are padded to the width of their column.
    pub(super) fn is_aligned(self) -> bool {
        self == Self::Table
    }

    /// Whether each value has its column's name before it, and is printed as JSON.
    fn is_json(self) -> bool {
        self == Self::Jsonl
    }

    /// Whether text that starts like a formula is changed.
    fn guards_formulas(self) -> bool {
        self == Self::SpreadsheetCsv
    }

    /// Whether text is written as it was read, apart from its quotes.
    fn keeps_text(self) -> bool {
        self.is_delimited() && !self.guards_formulas()
    }

    /// What is usually between two fields.
    fn separator(self) -> u8 {
        if self == Self::Tsv { b'\t' } else { b',' }
    }
}

/// No number, date or other value that is not text is printed with one of these.
const SAFE_SEPARATORS: &[u8] = b",;|\t";

/// How one or more columns of a batch are written, from the fastest way to the slowest.
#[derive(Clone, Copy)]
pub(super) enum ColumnWriter<'a> {
    /// Neighbouring fields of the input are copied as they stand.
    Copy {
        run: FieldRun<'a>,
        /// The place in a record that comes after the last of them.
        next_place: usize,
    },
    /// Fields of text are copied, with quotes added or removed where necessary.
    Requote(WrittenColumn<'a>),
    /// The original text of each value is written, in its strict form.
    RawText(RawText<'a>),
    /// The text of each row's entry is copied. The last text is that of a missing value.
    Entries(CodedColumn<'a>, &'a Printed),
    /// Decoded values of a common type are printed by a routine for that type.
    Common {
        values: CommonValues<'a>,
        present: Option<Bits<'a>>,
        /// The position of the column in the output.
        position: usize,
    },
    /// Decoded values of any type are printed.
    Print {
        column: Column<'a>,
        data_type: DataType,
        /// The position of the column in the output.
        position: usize,
    },
}

/// The values of an `Int64`, a `Float64` or a `String`.
#[derive(Clone, Copy)]
pub(super) enum CommonValues<'a> {
    Integers(&'a [i64]),
    Floats(&'a [f64]),
    Texts(Bytes<'a>),
}

/// What one thread needs to print rows, beside their format.
pub(super) struct Printer {
    /// For each column, what comes before a value, and the whole text of a missing one.
    pub fixed_texts: Printed,
    /// Holds one value while it is printed.
    pub scratch: Buffer<u8>,
}

/// The style and the columns of one output.
pub struct TextFormat {
    style: Style,
    /// What CSV has between two fields.
    separator: u8,
    /// Whether a value of any type may hold the separator, as a number may hold `.`.
    checks_every_value: bool,
    /// For each column of the output, its column in a batch.
    select: Vec<usize>,
    schema: Schema,
    /// What CSV has for a missing value.
    missing_token: Arc<[u8]>,
    /// What JSON has before each value, such as `{"a":` and `"b":`. It is empty in other styles.
    json_prefixes: Vec<String>,
    /// Whether each row is a line that is copied: JSON as it was written, or one that is printed already.
    pub(super) copies_lines: bool,
}

impl TextFormat {
    /// The format for the output of `binding`.
    pub fn new(style: Style, binding: &Binding) -> Self {
        Self {
            select: binding.select.clone(),
            copies_lines: binding.source.has_printed_lines
                || style.is_json() && binding.source.has_json_lines && binding.keeps_rows_whole(),
            missing_token: binding.source.missing.clone(),
            ..Self::of_schema(style, &binding.output)
        }
    }

    /// The format for all the columns of `schema`, in which a missing value is an empty field.
    pub(super) fn of_schema(style: Style, schema: &Schema) -> Self {
        let mut json_prefixes = Vec::new();
        if style.is_json() {
            for (position, field) in schema.fields().iter().enumerate() {
                let opening = if position == 0 { "{" } else { "" };
                let key = serde_json::Value::from(field.name());
                json_prefixes.push(format!("{opening}{key}:"));
            }
        }
        Self {
            style,
            separator: style.separator(),
            checks_every_value: false,
            select: (0..schema.fields().len()).collect(),
            schema: schema.clone(),
            missing_token: Arc::default(),
            json_prefixes,
            copies_lines: false,
        }
    }

    /// The same with another separator, another token for missing values, or both.
    pub fn with(mut self, separator: Option<u8>, missing: Option<&str>) -> Result<Self> {
        if separator.is_none() && missing.is_none() {
            return Ok(self);
        }
        if let Some(separator) = separator {
            self.separator = separator;
            self.checks_every_value = !SAFE_SEPARATORS.contains(&separator);
        }
        if let Some(token) = missing {
            self.missing_token = token.as_bytes().into();
        }
        let token = &self.missing_token;
        if !token.is_empty() && needs_quotes(token, self.separator, b"") {
            let token = String::from_utf8_lossy(token).into();
            return Err(FormatError::BadMissingToken(token).into());
        }
        Ok(self)
    }

    /// The header line of CSV, or nothing in the other styles.
    pub fn header(&self) -> Vec<u8> {
        if !self.is_csv() {
            return Vec::new();
        }
        let fields = self.schema.fields().iter();
        let names: Vec<String> = fields.map(|field| self.header_name(field.name())).collect();
        (names.join(&char::from(self.separator).to_string()) + "\n").into()
    }

    fn header_name(&self, name: &str) -> String {
        let name = if self.needs_formula_guard(name.as_bytes()) {
            format!("'{name}")
        } else {
            name.to_string()
        };
        // In quotes, a name that starts with a BOM keeps it when it is read back.
        if needs_quotes(name.as_bytes(), self.separator, b"") || name.starts_with('\u{feff}') {
            return text::Quoted('"', &name).to_string();
        }
        name
    }

    /// Whether the style is any kind of CSV.
    pub(super) fn is_csv(&self) -> bool {
        self.style.is_delimited()
    }

    /// Whether the style is JSON, which prints values and copies no field.
    pub(super) fn is_json(&self) -> bool {
        self.style.is_json()
    }

    /// For each column of the output, its column in a batch.
    pub(super) fn select(&self) -> &[usize] {
        &self.select
    }

    /// For each column of the output, its column in a batch and its type.
    pub(super) fn columns(&self) -> impl Iterator<Item = (usize, DataType)> {
        let types = self.schema.fields().iter().map(|field| field.data_type());
        self.select.iter().copied().zip(types)
    }

    /// Whether `text` must have a `'` put before it, so that a spreadsheet does not run it.
    #[inline]
    fn needs_formula_guard(&self, text: &[u8]) -> bool {
        self.style.guards_formulas()
            && (matches!(
                text.trim_ascii_start().first(),
                Some(b'=' | b'+' | b'-' | b'@')
            ) || matches!(text.first(), Some(b'\t' | b'\r')))
    }

    /// The way to write a column from its original text, or `None` if it must be decoded.
    #[inline]
    pub(super) fn raw_writer<'a>(
        &self,
        raw_text: Option<RawText<'a>>,
        data_type: DataType,
    ) -> Option<ColumnWriter<'a>> {
        let raw_text = raw_text?;
        let is_text = is_text_type(data_type);
        let is_filled = raw_text.fill.is_some();
        let keeps_text = self.style.keeps_text() && !is_filled;
        if self.style.is_json() || (is_text && !keeps_text) {
            return None;
        }
        let written = match raw_text.texts {
            Texts::Fields(written) if !self.style.is_aligned() && !is_filled => written,
            _ => return Some(ColumnWriter::RawText(raw_text)),
        };

        let rules = written.reader.rules();
        let can_copy_missing = if is_text {
            written.reader.has_only_token(&self.missing_token)
        } else {
            text::is_token(&self.missing_token, &rules.missing[0])
        };
        // A bare field holds neither a comma nor its delimiter, but it may hold a tab.
        let may_hold_separator = is_text || self.checks_every_value;
        let lacks_separator =
            !may_hold_separator || [b',', rules.delimiter].contains(&self.separator);
        if written.bare && can_copy_missing && lacks_separator {
            let run = FieldRun {
                fields: written.fields,
                count: 1,
                delimiter: rules.delimiter,
                separator: self.separator,
            };
            let next_place = written.place + 1;
            Some(ColumnWriter::Copy { run, next_place })
        } else if !is_text {
            Some(ColumnWriter::RawText(raw_text))
        } else if rules.quote == Some(b'"') && rules.escape.is_none() {
            Some(ColumnWriter::Requote(written))
        } else {
            None
        }
    }

    /// The way to write the decoded values of the output's column at `position`.
    pub(super) fn value_writer<'a>(&self, column: Column<'a>, position: usize) -> ColumnWriter<'a> {
        let data_type = self.schema.fields()[position].data_type();
        let token_may_be_number = matches!(self.missing_token.first(), Some(b'-' | b'0'..=b'9'));
        let are_numbers_plain = self.style.is_json()
            || self.is_csv() && !self.checks_every_value && !token_may_be_number;
        let values = match (column.values, data_type) {
            (Values::I64(values), DataType::Int64 | DataType::Int32) if are_numbers_plain => {
                CommonValues::Integers(values)
            }
            (Values::F64(values), DataType::Float64) if are_numbers_plain => {
                CommonValues::Floats(values)
            }
            (Values::Bytes(texts), DataType::String)
                if self.style.is_json() || self.style.keeps_text() =>
            {
                CommonValues::Texts(texts)
            }
            _ => {
                return ColumnWriter::Print {
                    column,
                    data_type,
                    position,
                };
            }
        };
        ColumnWriter::Common {
            values,
            present: column.present,
            position,
        }
    }

    /// A printer for one thread.
    pub(super) fn printer(&self, budget: &Budget) -> Result<Printer> {
        let mut scratch = Buffer::new(budget);
        let fields = self.schema.fields();
        let count = if self.copies_lines {
            0
        } else {
            2 * fields.len()
        };
        let fixed_texts = Printed::new(count, budget, |number, out| {
            let position = number / 2;
            if number % 2 == 1 {
                let data_type = fields[position].data_type();
                return self.write_cell(Cell::Missing, data_type, position, out, &mut scratch);
            }
            let prefix = self.json_prefixes.get(position);
            out.put(prefix.map_or(&[], String::as_bytes))
        })?;
        Ok(Printer {
            fixed_texts,
            scratch,
        })
    }

    /// About what [`print_entries`](Self::print_entries) would hold.
    pub(super) fn printed_bytes(&self, dictionary: Dictionary<'_>, position: usize) -> usize {
        let prefix_len = self.json_prefixes.get(position).map_or(0, String::len);
        2 * (dictionary.bytes() + dictionary.len * (prefix_len + size_of::<usize>()))
    }

    /// The text of each entry of a dictionary in the column at `position`, and then that of a missing
    /// value.
    pub(super) fn print_entries(
        &self,
        dictionary: Dictionary<'_>,
        position: usize,
        printer: &mut Printer,
    ) -> Result<Printed> {
        let writer = self.value_writer(dictionary.column(), position);
        let budget = printer.scratch.budget().clone();
        Printed::new(dictionary.len + 1, &budget, |entry, out| {
            if entry == dictionary.len {
                return printer.fixed_texts.copy(2 * position + 1, out);
            }
            self.write_field(
                &writer,
                entry,
                out,
                &printer.fixed_texts,
                &mut printer.scratch,
            )
        })
    }

    /// Appends one row, with its line end. There must be at least one writer.
    #[inline(always)]
    pub(super) fn write_row(
        &self,
        writers: &[ColumnWriter<'_>],
        row: usize,
        out: &mut OutputBuffer,
        printer: &mut Printer,
    ) -> Result<()> {
        for writer in writers {
            self.write_field(writer, row, out, &printer.fixed_texts, &mut printer.scratch)?;
        }
        self.end_row(out)
    }

    /// What ends each field.
    #[inline(always)]
    pub(super) fn separator(&self) -> u8 {
        if self.style.is_aligned() {
            b'\t'
        } else {
            self.separator
        }
    }

    /// What takes the place of the last separator of a row, and its length.
    #[inline(always)]
    pub(super) fn row_end(&self) -> ([u8; 2], usize) {
        if self.style.is_json() {
            (*b"}\n", 2)
        } else {
            (*b"\n\0", 1)
        }
    }

    /// Ends the row whose last field has just been written.
    #[inline(always)]
    pub(super) fn end_row(&self, out: &mut OutputBuffer) -> Result<()> {
        let (end, len) = self.row_end();
        out.pop();
        out.put(&end)?;
        if len < end.len() {
            out.pop();
        }
        Ok(())
    }

    /// The token for a missing value, if any other text without special bytes is written as it is.
    pub(super) fn token_if_text_is_kept(&self) -> Option<&[u8]> {
        self.style.keeps_text().then_some(&self.missing_token)
    }

    /// Appends the value of one writer in a row, and a separator.
    #[inline(always)]
    pub(super) fn write_field(
        &self,
        writer: &ColumnWriter<'_>,
        row: usize,
        out: &mut OutputBuffer,
        fixed_texts: &Printed,
        scratch: &mut Buffer<u8>,
    ) -> Result<()> {
        match writer {
            ColumnWriter::Entries(coded, printed) => {
                let is_present = coded.present.is_none_or(|present| present.get(row));
                let code = coded.codes[row] as usize;
                printed.copy(
                    if is_present {
                        code
                    } else {
                        coded.dictionary.len
                    },
                    out,
                )
            }
            ColumnWriter::Common {
                values,
                present,
                position,
            } => {
                if present.is_some_and(|present| !present.get(row)) {
                    return fixed_texts.copy(2 * position + 1, out);
                }
                if self.style.is_json() {
                    fixed_texts.copy(2 * position, out)?;
                }
                self.write_common(values, row, out, scratch)
            }
            ColumnWriter::Copy { run, .. } => out.put_run(run, row),
            ColumnWriter::Requote(written) => self.write_requoted(written, row, out),
            ColumnWriter::RawText(RawText {
                texts: Texts::Strict(column),
                ..
            }) if self.copy_if_plain(column, row, out)? => Ok(()),
            ColumnWriter::RawText(raw_text) => {
                self.write_text(raw_text.get(row, scratch)?, false, out)
            }
            ColumnWriter::Print {
                column,
                data_type,
                position,
            } => self.write_cell(column.cell(row), *data_type, *position, out, scratch),
        }
    }

    /// Prints a value that is present, without the name that JSON has before it.
    #[inline(always)]
    fn write_common(
        &self,
        values: &CommonValues<'_>,
        row: usize,
        out: &mut OutputBuffer,
        scratch: &mut Buffer<u8>,
    ) -> Result<()> {
        match *values {
            CommonValues::Integers(values) => out.put_number(self.separator, |room| {
                text::print_integer(room, values[row])
            }),
            CommonValues::Floats(values) if values[row].is_finite() => {
                out.put_number(self.separator, |room| text::print_float(room, values[row]))
            }
            CommonValues::Floats(values) => {
                self.write_value(Cell::Float(values[row]), DataType::Float64, out, scratch)
            }
            CommonValues::Texts(texts) => {
                let (data, start, end) = texts.locate(row);
                let is_written = if self.style.is_json() {
                    out.put_if_plain_json(data, start..end)?
                } else {
                    out.put_if_plain(data, start..end, true, self.separator, &self.missing_token)?
                };
                if is_written {
                    return Ok(());
                }
                self.write_value(Cell::Bytes(texts.get(row)), DataType::String, out, scratch)
            }
        }
    }

    /// Copies a value that is held as text, if it can be written as it is. It says whether it did.
    #[inline(always)]
    fn copy_if_plain(
        &self,
        column: &Column<'_>,
        row: usize,
        out: &mut OutputBuffer,
    ) -> Result<bool> {
        match column.values {
            Values::Bytes(texts) if self.style.keeps_text() && column.is_present(row) => {
                let (data, start, end) = texts.locate(row);
                out.put_if_plain(
                    data,
                    start..end,
                    self.checks_every_value,
                    self.separator,
                    &self.missing_token,
                )
            }
            _ => Ok(false),
        }
    }

    /// Copies a field of text from an input that quotes as strict CSV does.
    #[inline]
    fn write_requoted(
        &self,
        written: &WrittenColumn<'_>,
        row: usize,
        out: &mut OutputBuffer,
    ) -> Result<()> {
        let rules = written.reader.rules();
        let (text, is_quoted) = rules.unquote(written.fields.get(row));
        if written.reader.is_missing(text, is_quoted) {
            return self.write_text(None, true, out);
        }
        let data = written.fields.data;
        let start = text.as_ptr().addr() - data.as_ptr().addr();
        let end = start + text.len();
        if !needs_quotes(text, self.separator, &self.missing_token) {
            out.put_range(data, start..end, self.separator)
        } else if is_quoted {
            // The quotes inside are doubled already, so the field is copied with its own quotes.
            out.put_range(data, start - 1..end + 1, self.separator)
        } else {
            self.write_text(Some(text), true, out)
        }
    }

    /// Writes a value of CSV or of a table, or a missing value for `None`. Only a value that
    /// `is_text` can hold a separator, a quote or a formula.
    #[inline]
    fn write_text(&self, text: Option<&[u8]>, is_text: bool, out: &mut OutputBuffer) -> Result<()> {
        if self.style.is_aligned() {
            return write_table_cell(text, out);
        }
        match text {
            None => out.put(&self.missing_token)?,
            Some(text) if is_text && self.needs_formula_guard(text) => {
                out.put_field(&[b"'", text].concat(), self.separator, &self.missing_token)?;
            }
            Some(text)
                if is_text
                    || self.checks_every_value
                    || text::is_token(text, &self.missing_token) =>
            {
                out.put_field(text, self.separator, &self.missing_token)?;
            }
            Some(text) => out.put(text)?,
        }
        out.put(&[self.separator])
    }

    /// Prints a decoded value of the output's column at `position`.
    fn write_cell(
        &self,
        cell: Cell<'_>,
        data_type: DataType,
        position: usize,
        out: &mut OutputBuffer,
        scratch: &mut Buffer<u8>,
    ) -> Result<()> {
        if self.style.is_json() {
            out.put(self.json_prefixes[position].as_bytes())?;
        }
        self.write_value(cell, data_type, out, scratch)
    }

    /// The same without the name that JSON has before it.
    fn write_value(
        &self,
        cell: Cell<'_>,
        data_type: DataType,
        out: &mut OutputBuffer,
        scratch: &mut Buffer<u8>,
    ) -> Result<()> {
        let text = match cell {
            Cell::Missing => None,
            Cell::Bytes(text) if data_type == DataType::String => Some(text),
            Cell::Bytes(bytes) if data_type == DataType::Nested => Some(nested_parts(bytes).0),
            _ => {
                scratch.clear();
                text::write(scratch.room(text::max_bytes(cell))?, cell, data_type);
                Some(&scratch[..])
            }
        };
        if !self.style.is_json() {
            return self.write_text(text, is_text_type(data_type), out);
        }
        match text {
            None => out.put(b"null")?,
            Some(text) if prints_as_json(cell, data_type) => out.put(text)?,
            Some(text) => serde_json::to_writer(&mut *out, &String::from_utf8_lossy(text))
                .map_err(io::Error::from)?,
        }
        out.put(b",")
    }
}

fn write_table_cell(text: Option<&[u8]>, out: &mut OutputBuffer) -> Result<()> {
    match text {
        Some(text) => out.put(excerpt(text, MAX_CELL_CHARS).as_bytes())?,
        None => out.put(MISSING_CELL.as_bytes())?,
    }
    out.put(b"\t")
}

/// Whether a value of this type may print as any text at all.
#[inline(always)]
fn is_text_type(data_type: DataType) -> bool {
    matches!(data_type, DataType::String | DataType::Nested)
}

/// Whether a value prints as valid JSON, and so needs no quotes.
#[inline(always)]
fn prints_as_json(cell: Cell<'_>, data_type: DataType) -> bool {
    match cell {
        Cell::Float(float) => float.is_finite(),
        // A nested value that came from Arrow has a NUL after its JSON text.
        Cell::Bytes(bytes) => data_type == DataType::Nested && bytes.contains(&0),
        _ => matches!(type_info(data_type).family, Family::Number | Family::Bool),
    }
}
