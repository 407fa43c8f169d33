//! Filling and converting: what they mean for one column, and a batch seen through them.

use std::collections::BTreeMap;

use tamis_units::{Conversion, Unit};
use tamis_vm::{
    Error, ErrorKind, Result,
    arena::Arena,
    bind::cut::{key_cut, text_cut},
    bits,
    budget::Buffer,
    column::Column,
    condition::Name,
    decoded::Slots,
    error::{Fault, Report, usage},
    kernel::Affine,
    literal::Literal,
    machine::{Ask, Supply},
    schema::{Field, type_text},
    text,
    types::{DataType, FloatOrder, Lane, key_float, traits},
    value::Cell,
};

use crate::{
    batch::{Batch, Spelling},
    binding::Binding,
};

/// What the steps of a scan do to one column.
#[derive(Clone, Debug, Default)]
pub struct Change {
    conversions: Vec<Affine>,
    /// It has been through every conversion.
    fill: Option<Fill>,
    steps: Vec<String>,
}

#[derive(Clone, Debug)]
struct Fill {
    /// `Missing` for bytes.
    number: Cell<'static>,
    bytes: Vec<u8>,
    text: Vec<u8>,
}

impl Change {
    pub fn fill(&mut self, field: &mut Field, literal: &Literal, order: FloatOrder) -> Result<()> {
        let (kind, name) = (traits(field.data_type()), Name(field.name()));
        let (number, bytes) = if kind.lane == Lane::Bytes {
            let [bytes, _] = text_cut(field, literal)?;
            (Cell::Missing, bytes)
        } else {
            // Where both zeros equal the literal, the last key is the positive one.
            let [start, end] = key_cut(field, literal, order)?;
            let float = key_float((end - 1) as i64);
            let fits = match kind.float {
                Some(width) => !float.is_finite() || width.nearest(&tamis_units::exact::represented(float)) == float,
                None => kind.range.contains(&start),
            };
            if start == end || !fits {
                return Err(usage(format_args!("{name} is {}, which cannot hold {literal} exactly", type_text(field))));
            }
            (if kind.float.is_some() { Cell::Float(float) } else { Cell::Int(start) }, Vec::new())
        };
        let mut fill = Fill { number, bytes, text: Vec::new() };
        fill.text = text::to_string(fill.cell(), field.data_type()).into();
        self.fill.get_or_insert(fill);
        self.steps.push(format!("fill {name} with {literal}"));
        *field = field.clone().with_nullable(false);
        Ok(())
    }

    pub fn convert(&mut self, field: &mut Field, unit: &Unit) -> Result<()> {
        let name = Name(field.name());
        let Some(from) = field.unit() else {
            let report = Report::new(ErrorKind::Usage, format_args!("{name} has no unit to convert from"));
            return Err(report.help(format_args!("declare it, as in --type '{name}: Float64@{unit}?'")).error());
        };
        let conversion = Conversion::between(from, unit)
            .map_err(|reason| usage(format_args!("{name} cannot be converted: {reason}")))?;
        let affine = Affine::new([field.data_type(), DataType::Float64], &conversion);
        if let Some(fill) = &mut self.fill {
            if !affine.stays_finite(fill.number) {
                return Err(usage(format_args!("what fills {name} is not finite in {unit}")));
            }
            fill.number = Cell::Float(affine.convert(fill.number));
        }
        self.conversions.push(affine);
        self.steps.push(format!("convert {name} from {from} to {unit}"));
        *field = Field::new(field.name(), DataType::Float64).with_unit(unit.clone()).with_nullable(field.is_nullable());
        Ok(())
    }

    pub fn converts(&self) -> bool {
        !self.conversions.is_empty()
    }

    pub fn steps(&self) -> &[String] {
        &self.steps
    }

    #[inline]
    fn apply<'a>(&'a self, cell: Cell<'a>) -> Cell<'a> {
        match cell {
            Cell::Missing => self.fill.as_ref().map_or(cell, Fill::cell),
            _ => self.conversions.iter().fold(cell, |cell, affine| Cell::Float(affine.convert(cell))),
        }
    }

    #[inline]
    fn stays_finite(&self, cell: Cell<'_>) -> bool {
        match (&self.conversions[..], cell) {
            (_, Cell::Missing) => true,
            ([only], _) => only.stays_finite(cell),
            _ => matches!(self.apply(cell), Cell::Float(float) if float.is_finite()),
        }
    }
}

impl Fill {
    fn cell(&self) -> Cell<'_> {
        if self.number == Cell::Missing { Cell::Bytes(&self.bytes) } else { self.number }
    }
}

/// A batch after the steps. A value is changed only when it is asked for.
pub struct Changed<'a> {
    inner: &'a mut dyn Batch,
    binding: &'a Binding,
    changes: &'a BTreeMap<usize, Change>,
    slots: Slots<'a>,
    bytes: &'a mut Buffer<u8>,
}

impl<'a> Changed<'a> {
    pub fn new(
        inner: &'a mut dyn Batch,
        binding: &'a Binding,
        arena: &'a Arena,
        bytes: &'a mut Buffer<u8>,
    ) -> Result<Self> {
        let slots = Slots::new(arena, binding.schema.fields().len(), inner.rows())?;
        bytes.clear();
        Ok(Self { inner, binding, changes: &binding.changes, slots, bytes })
    }

    /// The first of the `live` rows in which a conversion gives no finite result.
    pub fn first_overflow(&mut self, live: &[u64]) -> Result<Option<(usize, Error)>> {
        let mut first: Option<(usize, usize)> = None;
        for (&column, change) in self.changes.iter().filter(|(_, change)| change.converts()) {
            self.inner.load(column, live)?;
            let values = self.inner.column(column);
            let row = bits::rows(live).find(|&row| !change.stays_finite(values.cell(row)));
            first = first.into_iter().chain(row.map(|row| (row, column))).min();
        }
        Ok(first.map(|(row, column)| {
            let [before, after] =
                [&self.binding.source.schema, &self.binding.schema].map(|schema| &schema.fields()[column]);
            let found = text::to_string(self.inner.column(column).cell(row), before.data_type());
            let mut report = Report::mismatch(
                Fault::Overflow,
                format_args!("a value that is finite as {}", type_text(after)),
                found,
            );
            (report.record, report.column) = (Some(self.inner.record(row)), Some((column + 1, before.name().into())));
            (row, report.error())
        }))
    }
}

impl Supply for Changed<'_> {
    fn rows(&self) -> usize {
        self.inner.rows()
    }

    fn load(&mut self, column: usize, wanted: &[u64]) -> Result<()> {
        self.inner.load(column, wanted)?;
        let Some(change) = self.changes.get(&column) else { return Ok(()) };
        let lane = traits(self.binding.schema.fields()[column].data_type()).lane;
        let Some(mut out) = self.slots.slot(column, lane)?.vacancy(wanted) else { return Ok(()) };
        let values = self.inner.column(column);
        for row in bits::rows(out.rows) {
            match change.apply(values.cell(row)) {
                Cell::Bytes(bytes) => {
                    out.set_span(row, self.bytes.len(), self.bytes.len() + bytes.len());
                    self.bytes.extend(bytes)?;
                }
                cell => out.set(row, cell),
            }
        }
        Ok(())
    }

    fn column(&self, column: usize) -> Column<'_> {
        if self.changes.contains_key(&column) {
            self.slots.column(column, self.bytes)
        } else {
            self.inner.column(column)
        }
    }

    fn test(&mut self, ask: Ask<'_>) -> Result<()> {
        let is_changed = ask.kernel.test.columns().iter().any(|column| self.changes.contains_key(column));
        if is_changed { ask.answer(self) } else { self.inner.test(ask) }
    }
}

impl Batch for Changed<'_> {
    fn record(&self, row: usize) -> u64 {
        self.inner.record(row)
    }

    fn origins(&self) -> Option<&[u64]> {
        self.inner.origins()
    }

    fn spelling(&self, column: usize) -> Option<Spelling<'_>> {
        let spelling = self.inner.spelling(column)?;
        match self.changes.get(&column) {
            None => Some(spelling),
            Some(change) if change.converts() => None,
            Some(change) => Some(Spelling { fill: change.fill.as_ref().map(|fill| &fill.text[..]), ..spelling }),
        }
    }
}
