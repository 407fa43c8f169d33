//! Kept rows as text. What a CSV file spelled strictly is copied, and only the rest is decoded and
//! printed.

use crate::runtime::memory::Share;
use std::sync::Arc;

use tamis_core::{
    Result,
    arena::Arena,
    budget::{Budget, Buffer},
    column::Column,
    dispatch,
    error::excerpt,
    schema::Schema,
    simd::Level,
    text,
    types::{DataType, Family, traits},
    value::Cell,
};

use super::{
    OutputBuffer, align,
    buffer::{Span, needs_quotes},
};
use crate::{
    exec::{
        batch::Batch,
        binding::Binding,
        sink::{Outlet, Piece, Reads, Rows, Sink},
    },
    runtime::{context::Context, memory::MemoryPlan, pool::Flow},
    storage::{RawText, Texts},
};
use tamis_parser::field::WrittenColumn;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Csv,
    /// CSV in which no text starts like a formula.
    SafeCsv,
    Jsonl,
    /// For an [`Aligner`](super::Aligner): cells that are safe to show, each ended by a tab.
    Cells,
}

pub struct TextFormat {
    style: Style,
    select: Vec<usize>,
    schema: Schema,
    missing: Arc<[u8]>,
    /// For JSON, what comes before each value.
    keys: Vec<String>,
}

impl TextFormat {
    pub fn new(style: Style, binding: &Binding) -> Self {
        let key = |(at, name): (usize, &str)| {
            format!(
                "{}{}:",
                if at == 0 { "{" } else { "" },
                serde_json::Value::from(name)
            )
        };
        let names = binding
            .output
            .fields()
            .iter()
            .map(|field| field.name())
            .filter(|_| style == Style::Jsonl);
        let (select, schema, missing) = (
            binding.select.clone(),
            binding.output.clone(),
            binding.source.missing.clone(),
        );
        Self {
            style,
            select,
            schema,
            missing,
            keys: names.enumerate().map(key).collect(),
        }
    }

    /// The header of a CSV file.
    pub fn header(&self) -> Vec<u8> {
        let is_csv = matches!(self.style, Style::Csv | Style::SafeCsv);
        let name = |name: &str| match format!(
            "{}{name}",
            if self.is_unsafe(name.as_bytes()) {
                "'"
            } else {
                ""
            }
        ) {
            // In quotes, a name that starts with a BOM keeps it.
            name if needs_quotes(name.as_bytes(), b"") || name.starts_with('\u{feff}') => {
                text::Quoted('"', &name).to_string()
            }
            name => name,
        };
        let names: Vec<String> = self
            .schema
            .fields()
            .iter()
            .map(|field| name(field.name()))
            .collect();
        if is_csv {
            (names.join(",") + "\n").into()
        } else {
            Vec::new()
        }
    }

    #[inline]
    fn is_unsafe(&self, text: &[u8]) -> bool {
        let starts_formula = || {
            matches!(
                text.trim_ascii_start().first(),
                Some(b'=' | b'+' | b'-' | b'@')
            )
        };
        self.style == Style::SafeCsv
            && (starts_formula() || matches!(text.first(), Some(b'\t' | b'\r')))
    }

    /// The way to write a column from its spelling, if there is one.
    fn way<'a>(&self, spelling: Option<RawText<'a>>, data_type: DataType) -> Option<Way<'a>> {
        let (spelling, is_text) = (
            spelling?,
            matches!(data_type, DataType::String | DataType::Nested),
        );
        let written = match spelling.texts {
            _ if self.style == Style::Jsonl
                || (is_text && (self.style != Style::Csv || spelling.fill.is_some())) =>
            {
                return None;
            }
            Texts::Fields(written) if self.style != Style::Cells && spelling.fill.is_none() => {
                written
            }
            _ => return Some(Way::Spelled(spelling)),
        };
        let rules = written.reader.rules();
        let same_gaps = if is_text {
            rules.missing.len() == 1
        } else {
            *self.missing == *rules.missing[0]
        };
        match (written.bare && same_gaps, is_text) {
            (true, _) => Some(Way::Copy(
                Span {
                    fields: written.fields,
                    count: 1,
                    delimiter: rules.delimiter,
                },
                written.place + 1,
            )),
            (false, true) => {
                (rules.quote == Some(b'"') && rules.escape.is_none()).then_some(Way::Text(written))
            }
            (false, false) => Some(Way::Spelled(spelling)),
        }
    }
}

/// How one or more columns of a batch are written.
#[derive(Clone, Copy)]
enum Way<'a> {
    /// Neighbouring fields, as they stand, and the place after the last.
    Copy(Span<'a>, usize),
    /// Text whose quotes may have to be added or dropped.
    Text(WrittenColumn<'a>),
    Spelled(RawText<'a>),
    Values(Column<'a>, DataType, usize),
}

pub struct TextSink<'a> {
    format: &'a TextFormat,
    budget: Budget,
    level: Level,
    piece_bytes: usize,
    is_for_digest: bool,
    pen: Option<OutputBuffer>,
    scratch: Buffer<u8>,
    arena: Arena,
}

impl<'a> TextSink<'a> {
    pub fn new(format: &'a TextFormat, context: &Context, memory: MemoryPlan) -> Self {
        let budget = context.budget.clone();
        Self {
            format,
            level: context.level,
            piece_bytes: memory.chunk_bytes,
            is_for_digest: false,
            pen: None,
            scratch: Buffer::new(&budget),
            arena: Arena::new(&budget),
            budget,
        }
    }

    pub fn for_digest(self) -> Self {
        Self {
            is_for_digest: true,
            ..self
        }
    }
}

fn emit(pen: &mut Option<OutputBuffer>, is_for_digest: bool, outlet: &mut dyn Outlet) -> Flow {
    pen.take().map_or(Ok(()), |pen| {
        outlet.emit(Piece::Text {
            len: pen.written(),
            buffer: pen.into_buffer(),
            is_for_digest,
        })
    })
}

impl Sink for TextSink<'_> {
    fn reads(&self) -> Reads<'_> {
        let prints_values = !matches!(self.format.style, Style::Csv | Style::SafeCsv);
        Reads {
            columns: &self.format.select,
            values: prints_values,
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
        let columns = || {
            format
                .select
                .iter()
                .copied()
                .zip(format.schema.fields().iter().map(|field| field.data_type()))
        };
        for (column, data_type) in columns() {
            if format.way(batch.raw_text(column), data_type).is_none() {
                batch.load(column, rows.keep)?;
            }
        }
        self.arena.reset(usize::MAX);
        let (ways, mut used) = (
            self.arena.slice(
                format.select.len(),
                Way::Values(Column::EMPTY, DataType::Bool, 0),
            )?,
            0,
        );
        for (at, (column, data_type)) in columns().enumerate() {
            let way = format
                .way(batch.raw_text(column), data_type)
                .unwrap_or_else(|| Way::Values(batch.column(column), data_type, at));
            match (ways[..used].last_mut(), way) {
                (Some(Way::Copy(Span { count, .. }, end)), Way::Copy(_, next))
                    if next == *end + 1 =>
                {
                    (*count, *end) = (*count + 1, next)
                }
                _ => (ways[used], used) = (way, used + 1),
            }
        }
        let (ways, mut spans) = (
            &ways[..used],
            ways[..used].iter().map_while(|way| {
                if let Way::Copy(span, _) = way {
                    Some(*span)
                } else {
                    None
                }
            }),
        );
        let only_spans = match spans
            .clone()
            .next()
            .filter(|_| spans.clone().count() == used)
        {
            Some(first) => &*self
                .arena
                .slice_with(used, || spans.next().unwrap_or(first))?,
            None => &[],
        };
        for (index, mut word) in rows.keep.iter().copied().enumerate() {
            while word != 0 {
                let pen = match &mut self.pen {
                    Some(pen) => pen,
                    none => none.insert(OutputBuffer::with_room(
                        outlet.text_buffer(),
                        self.piece_bytes + self.piece_bytes / 16,
                    )?),
                };
                if !only_spans.is_empty() {
                    word = dispatch!(self.level, |_| pen.copy_rows(
                        only_spans,
                        64 * index,
                        word,
                        self.piece_bytes
                    ));
                }
                if word != 0 && pen.written() < self.piece_bytes {
                    format.write_row(
                        ways,
                        64 * index + word.trailing_zeros() as usize,
                        pen,
                        &mut self.scratch,
                    )?;
                    word &= word - 1;
                }
                if pen.written() >= self.piece_bytes {
                    emit(&mut self.pen, self.is_for_digest, outlet)?;
                }
            }
        }
        self.scratch.recycle(Share::SCRATCH.of(&self.budget));
        Ok(())
    }

    fn flush(&mut self, outlet: &mut dyn Outlet) -> Flow {
        emit(&mut self.pen, self.is_for_digest, outlet)
    }
}

impl TextFormat {
    #[inline(always)]
    fn write_row(
        &self,
        ways: &[Way<'_>],
        row: usize,
        pen: &mut OutputBuffer,
        scratch: &mut Buffer<u8>,
    ) -> Result<()> {
        for way in ways {
            match way {
                Way::Copy(span, _) => pen.put_fields(span, row)?,
                Way::Text(written) => self.write_written(written, row, pen)?,
                Way::Spelled(spelling) => {
                    self.write_text(spelling.get(row, scratch)?, false, pen)?
                }
                Way::Values(column, data_type, at) => {
                    self.write_cell(column.cell(row), *data_type, *at, pen, scratch)?
                }
            }
        }
        pen.unput();
        if self.style == Style::Jsonl {
            pen.put(b"}\n")
        } else {
            pen.put(b"\n")
        }
    }

    #[inline]
    fn write_written(
        &self,
        written: &WrittenColumn<'_>,
        row: usize,
        pen: &mut OutputBuffer,
    ) -> Result<()> {
        let (rules, field) = (written.reader.rules(), written.fields.get(row));
        let (text, quoted) = rules.unwrap(field);
        if rules.is_missing(text, quoted) {
            return self.write_text(None, true, pen);
        }
        let start = text.as_ptr().addr() - written.fields.data.as_ptr().addr();
        match (needs_quotes(text, &self.missing), quoted) {
            (false, _) => pen.put_span(written.fields.data, (start, start + text.len())),
            (true, true) => pen.put_span(written.fields.data, (start - 1, start + text.len() + 1)),
            (true, false) => self.write_text(Some(text), true, pen),
        }
    }

    /// Only what `is_text` may hold a comma, a quote or a formula.
    #[inline]
    fn write_text(&self, text: Option<&[u8]>, is_text: bool, pen: &mut OutputBuffer) -> Result<()> {
        match text {
            _ if self.style == Style::Cells => {
                pen.put(
                    text.map_or(align::MISSING.into(), |text| {
                        excerpt(text, align::MOST_CHARACTERS)
                    })
                    .as_bytes(),
                )?;
                return pen.put(b"\t");
            }
            None => pen.put(&self.missing)?,
            Some(text) if is_text && self.is_unsafe(text) => {
                pen.put_field(&[b"'", text].concat(), &self.missing)?
            }
            Some(text) if is_text || *text == *self.missing => {
                pen.put_field(text, &self.missing)?
            }
            Some(text) => pen.put(text)?,
        }
        pen.put(b",")
    }

    fn write_cell(
        &self,
        cell: Cell<'_>,
        data_type: DataType,
        at: usize,
        pen: &mut OutputBuffer,
        scratch: &mut Buffer<u8>,
    ) -> Result<()> {
        let text = match cell {
            Cell::Missing => None,
            Cell::Bytes(text) if data_type == DataType::String => Some(text),
            _ => {
                scratch.clear();
                text::write(scratch.room(text::most_bytes(cell))?, cell, data_type);
                Some(&scratch[..])
            }
        };
        if self.style != Style::Jsonl {
            return self.write_text(
                text,
                matches!(data_type, DataType::String | DataType::Nested),
                pen,
            );
        }
        pen.put(self.keys[at].as_bytes())?;
        let is_bare = match cell {
            Cell::Float(float) => float.is_finite(),
            Cell::Bytes(bytes) => data_type == DataType::Nested && bytes.contains(&0),
            _ => matches!(traits(data_type).family, Family::Number | Family::Bool),
        };
        match text {
            None => pen.put(b"null")?,
            Some(text) if is_bare => pen.put(text)?,
            Some(text) => serde_json::to_writer(&mut *pen, &String::from_utf8_lossy(text))
                .map_err(std::io::Error::from)?,
        }
        pen.put(b",")
    }
}
