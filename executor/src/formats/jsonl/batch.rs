//! The sound lines of a chunk, as batches that decode on demand.
//!
//! For each used column, a batch has the place of each row's value in the chunk. A value that cannot
//! be used as it is written, such as a string with escapes, is **rewritten after the end of the
//! chunk**, so the lines themselves stay as they were.

use std::cell::OnceCell;

use tamis_core::{
    Result,
    arena::Arena,
    bits::{self, Bits, words_for},
    budget::{Budget, Buffer, Charge},
    column::{Bytes, Column, Values},
    decoded::Slots,
    schema::Schema,
    types::{DataType, PhysicalType, type_info},
    value::Cell,
};
use tamis_parser::{
    csv::BOM,
    field::strict,
    json::{Member, Shape, unescape},
};
use tamis_vm::machine::ColumnProvider;

use super::{columns::Columns, faults::LinePlace, values::strict_instant};
use crate::{
    exec::batch::{Batch, WrittenRecord},
    runtime::memory::MemoryPlan,
    storage::{RawText, Texts},
};

/// The start and the end of some bytes of a chunk.
type Span = [u32; 2];

/// How the values of one used column are kept.
#[derive(Clone, Copy)]
struct SlotKind {
    data_type: DataType,
    /// The shapes that are written without their quotes.
    unquoted: Shape,
    /// The shapes that must be rewritten.
    rewritten: Shape,
}

impl SlotKind {
    fn of(data_type: DataType) -> Self {
        let (unquoted, rewritten) = match data_type {
            DataType::Nested => (Shape::NONE, Shape::ALL),
            DataType::String => (Shape::STRING, Shape::ESCAPED_STRING),
            _ if type_info(data_type).physical_type == PhysicalType::Bytes => {
                (Shape::STRING, Shape::ALL)
            }
            _ => (Shape::STRING, Shape::ESCAPED_STRING),
        };
        Self {
            data_type,
            unquoted,
            rewritten,
        }
    }
}

/// The rows of one batch, while they are collected.
pub struct Rows {
    /// The most rows.
    capacity: usize,
    /// The words of a bitmap of that many.
    words: usize,
    lines: Buffer<(LinePlace, Span)>,
    kinds: Buffer<SlotKind>,
    /// These have `capacity` rows for each slot.
    spans: Buffer<Span>,
    present: Buffer<u64>,
    /// The slot and the row of each value that must be rewritten.
    rewrites: Buffer<[u32; 2]>,
    scratch: Buffer<u8>,
}

impl Rows {
    /// Room for the `used` columns of a schema.
    ///
    /// # Errors
    ///
    /// If the budget is used up.
    pub fn new(
        schema: &Schema,
        used: &[usize],
        memory: &MemoryPlan,
        budget: &Budget,
    ) -> Result<Self> {
        // Each value has a span here, and perhaps a decoded value later.
        let row_bytes = 2 * size_of::<Span>() * (used.len() + 1);
        let capacity = (memory.decoded_batch_bytes() / row_bytes).clamp(1, memory.batch_rows);
        let kinds = used
            .iter()
            .map(|&column| Ok(SlotKind::of(schema.fields()[column].data_type())));
        Ok(Self {
            capacity,
            words: words_for(capacity),
            lines: Buffer::new(budget),
            kinds: Buffer::collect(budget, kinds)?,
            spans: Buffer::filled(budget, used.len() * capacity, [0; 2])?,
            present: Buffer::filled(budget, used.len() * words_for(capacity), 0)?,
            rewrites: Buffer::new(budget),
            scratch: Buffer::new(budget),
        })
    }

    /// Whether it has no room for another row.
    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.lines.len() == self.capacity
    }

    /// Whether it has no row.
    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    /// Gives the next row a value.
    ///
    /// # Errors
    ///
    /// If the budget is used up.
    #[inline(always)]
    pub fn set(&mut self, slot: u32, member: &Member) -> Result<()> {
        let row = self.lines.len();
        let index = slot as usize;
        let kind = self.kinds[index];
        let is_present = member.shape != Shape::NULL;
        let quote = u32::from(member.shape.intersects(kind.unquoted));
        self.spans[index * self.capacity + row] = [member.start + quote, member.end - quote];
        self.present[index * self.words + row / 64] |= u64::from(is_present) << (row % 64);
        if member.shape.without(Shape::NULL).intersects(kind.rewritten) {
            self.rewrites.push([slot, row as u32])?;
        }
        Ok(())
    }

    /// Ends a row, whose line lies from `start` to `end`.
    ///
    /// # Errors
    ///
    /// If the budget is used up.
    #[inline(always)]
    pub fn push(&mut self, place: LinePlace, start: usize, end: usize) -> Result<()> {
        self.lines.push((place, [start as u32, end as u32]))
    }

    /// Appends the values that must be rewritten to the buffer in which the chunk lies at `start`.
    ///
    /// # Errors
    ///
    /// If the budget is used up.
    pub fn rewrite(&mut self, buffer: &mut Buffer<u8>, start: usize) -> Result<()> {
        for [slot, row] in self.rewrites.drain() {
            let span = &mut self.spans[slot as usize * self.capacity + row as usize];
            let written = &buffer[start..][span[0] as usize..span[1] as usize];
            let data_type = self.kinds[slot as usize].data_type;
            self.scratch.clear();
            let text = self.scratch.room(written.len() + 1)?;
            if data_type == DataType::Nested {
                // The NUL says that the text before it is JSON.
                text.extend_from_slice(written);
                text.push(0);
            } else {
                unescape(written, text);
            }
            let new_start = buffer.len() - start;
            if matches!(
                data_type,
                DataType::Uuid | DataType::Binary | DataType::Interval
            ) {
                let out = buffer.room(text.len().max(size_of::<[u32; 3]>()))?;
                strict::decode_bytes(text, data_type, |byte| out.push(byte));
            } else {
                buffer.extend(text)?;
            }
            *span = [new_start as u32, (buffer.len() - start) as u32];
        }
        self.respell_instants(buffer, start)
    }

    /// Rewrites each instant whose offset is not in the strict form.
    fn respell_instants(&mut self, buffer: &mut Buffer<u8>, start: usize) -> Result<()> {
        for (slot, kind) in self.kinds.iter().enumerate() {
            if !matches!(kind.data_type, DataType::DateTime(_)) {
                continue;
            }
            for row in bits::rows(&self.present[slot * self.words..][..self.words]) {
                let span = &mut self.spans[slot * self.capacity + row];
                let written = &buffer[start..][span[0] as usize..span[1] as usize];
                if let Some(text) = strict_instant(written, kind.data_type) {
                    let new_start = buffer.len() - start;
                    buffer.extend(&text)?;
                    *span = [new_start as u32, (buffer.len() - start) as u32];
                }
            }
        }
        Ok(())
    }

    /// The bytes of its lines.
    pub fn line_bytes(&self) -> usize {
        let lengths = self.lines.iter().map(|(_, [start, end])| end - start);
        lengths.sum::<u32>() as usize
    }

    /// Forgets the rows.
    pub fn clear(&mut self) {
        self.lines.clear();
        self.present.fill(0);
    }

    fn texts<'a>(&'a self, slot: usize, text: &'a [u8]) -> Column<'a> {
        let words = self.words;
        let spans = &self.spans[slot * self.capacity..][..self.lines.len()];
        Column {
            values: Values::Bytes(Bytes::Spans(spans, text)),
            present: Some(Bits::from_words(&self.present[slot * words..][..words])),
        }
    }
}

/// Some consecutive rows of a chunk.
pub struct JsonlBatch<'a> {
    rows: &'a Rows,
    text: &'a [u8],
    used: &'a [usize],
    /// The numbers of each slot, as far as they have been decoded.
    decoded: Slots<'a>,
    /// There is one if some lines have keys that the schema leaves out.
    admitted: Option<AdmittedLines<'a>>,
}

/// The lines of a batch without the keys that the schema leaves out, each made when it is asked for.
struct AdmittedLines<'a> {
    columns: &'a Columns,
    lines: Vec<OnceCell<Vec<u8>>>,
    _charge: Charge,
}

impl<'a> JsonlBatch<'a> {
    /// The batch of some rows that have been [rewritten](Rows::rewrite).
    ///
    /// # Errors
    ///
    /// If the budget is used up.
    pub fn new(
        rows: &'a Rows,
        text: &'a [u8],
        used: &'a [usize],
        arena: &'a Arena,
    ) -> Result<Self> {
        Ok(Self {
            rows,
            text,
            used,
            decoded: Slots::new(arena, used.len(), rows.lines.len())?,
            admitted: None,
        })
    }

    /// Makes its lines lack the keys that `columns` do not admit.
    ///
    /// # Errors
    ///
    /// If the budget is used up.
    pub fn leave_out_keys(&mut self, columns: &'a Columns, budget: &Budget) -> Result<()> {
        let rows = self.rows.lines.len();
        let bytes = self.rows.line_bytes() + rows * size_of::<OnceCell<Vec<u8>>>();
        self.admitted = Some(AdmittedLines {
            columns,
            _charge: budget.charge(bytes)?,
            lines: vec![OnceCell::new(); rows],
        });
        Ok(())
    }

    fn written_line(&self, row: usize) -> &[u8] {
        let (_, [start, end]) = self.rows.lines[row];
        let line = &self.text[start as usize..end as usize];
        line.strip_prefix(BOM).unwrap_or(line)
    }

    /// The slot of a used column, unless its values are bytes and so need no decoding.
    fn number_slot(&self, column: usize) -> Option<usize> {
        let slot = self.used.binary_search(&column).ok()?;
        (type_info(self.rows.kinds[slot].data_type).physical_type != PhysicalType::Bytes)
            .then_some(slot)
    }
}

impl ColumnProvider for JsonlBatch<'_> {
    fn rows(&self) -> usize {
        self.rows.lines.len()
    }

    fn load(&mut self, column: usize, wanted: &[u64]) -> Result<()> {
        let Some(slot) = self.number_slot(column) else {
            return Ok(());
        };
        let data_type = self.rows.kinds[slot].data_type;
        let info = type_info(data_type);
        let Some(mut target) = self
            .decoded
            .slot(slot, info.physical_type)?
            .decode_target(wanted)
        else {
            return Ok(());
        };
        let texts = self.rows.texts(slot, self.text);
        for row in bits::rows(target.rows) {
            if let Cell::Bytes(text) = texts.cell(row)
                && let Some(cell) = strict::decode(text, data_type, &info)
            {
                target.set(row, cell);
            }
        }
        Ok(())
    }

    fn column(&self, column: usize) -> Column<'_> {
        match (self.number_slot(column), self.used.binary_search(&column)) {
            (Some(slot), _) => self.decoded.column(slot, &[]),
            (None, Ok(slot)) => self.rows.texts(slot, self.text),
            (None, Err(_)) => Column::EMPTY,
        }
    }
}

impl Batch for JsonlBatch<'_> {
    fn record(&self, row: usize) -> u64 {
        self.rows.lines[row].0.record.into()
    }

    fn written(&self, row: usize, since: Option<usize>) -> Option<WrittenRecord<'_>> {
        let line_of = |row: usize| self.rows.lines[row].0.line;
        let text = self.written_line(row);
        Some(WrittenRecord {
            text: text.strip_suffix(b"\r").unwrap_or(text),
            lines: (line_of(row) - since.map_or(0, line_of)).into(),
        })
    }

    fn json_line(&self, row: usize) -> &[u8] {
        let line = self.written_line(row);
        match &self.admitted {
            Some(admitted) => {
                admitted.lines[row].get_or_init(|| admitted.columns.admitted_part(line))
            }
            None => line,
        }
    }

    fn raw_text(&self, column: usize) -> Option<RawText<'_>> {
        Some(RawText {
            texts: Texts::Strict(self.rows.texts(self.number_slot(column)?, self.text)),
            fill: None,
        })
    }
}
