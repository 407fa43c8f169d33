//! Filling and converting: what they mean for one column, and a batch seen through them.

use tamis_core::{
    ErrorKind, Result,
    error::{Report, usage},
    name::Name,
    schema::{Field, type_text},
    text,
    types::{DataType, FloatOrder, PhysicalType, key_float, traits},
    value::Cell,
};
use tamis_units::{Conversion, Unit};
use tamis_vm::{
    bind::cut::{key_cut, text_cut},
    kernel::Affine,
    literal::Literal,
};

/// What the steps of a scan do to one column.
#[derive(Clone, Debug, Default)]
pub struct Change {
    conversions: Vec<Affine>,
    /// It has been through every conversion.
    pub(super) fill: Option<Fill>,
    steps: Vec<String>,
}

#[derive(Clone, Debug)]
pub(super) struct Fill {
    /// `Missing` for bytes.
    number: Cell<'static>,
    bytes: Vec<u8>,
    pub(super) text: Vec<u8>,
}

impl Change {
    pub fn fill(&mut self, field: &mut Field, literal: &Literal, order: FloatOrder) -> Result<()> {
        let (kind, name) = (traits(field.data_type()), Name(field.name()));
        let (number, bytes) = if kind.physical_type == PhysicalType::Bytes {
            let [bytes, _] = text_cut(field, literal)?;
            (Cell::Missing, bytes)
        } else {
            // Where both zeros equal the literal, the last key is the positive one.
            let [start, end] = key_cut(field, literal, order)?;
            let float = key_float((end - 1) as i64);
            let fits = match kind.float {
                Some(width) => {
                    !float.is_finite()
                        || width.nearest(&tamis_units::exact::represented(float)) == float
                }
                None => kind.range.contains(&start),
            };
            if start == end || !fits {
                return Err(usage(format_args!(
                    "{name} is {}, which cannot hold {literal} exactly",
                    type_text(field)
                )));
            }
            (
                if kind.float.is_some() {
                    Cell::Float(float)
                } else {
                    Cell::Int(start)
                },
                Vec::new(),
            )
        };
        let mut fill = Fill {
            number,
            bytes,
            text: Vec::new(),
        };
        fill.text = text::to_string(fill.cell(), field.data_type()).into();
        self.fill.get_or_insert(fill);
        self.steps.push(format!("fill {name} with {literal}"));
        *field = field.clone().with_nullable(false);
        Ok(())
    }

    pub fn convert(&mut self, field: &mut Field, unit: &Unit) -> Result<()> {
        let name = Name(field.name());
        let Some(from) = field.unit() else {
            let report = Report::new(
                ErrorKind::Usage,
                format_args!("{name} has no unit to convert from"),
            );
            return Err(report
                .help(format_args!(
                    "declare it, as in --type '{name}: Float64@{unit}?'"
                ))
                .error());
        };
        let conversion = Conversion::between(from, unit)
            .map_err(|reason| usage(format_args!("{name} cannot be converted: {reason}")))?;
        let affine = Affine::new([field.data_type(), DataType::Float64], &conversion);
        if let Some(fill) = &mut self.fill {
            if !affine.stays_finite(fill.number) {
                return Err(usage(format_args!(
                    "what fills {name} is not finite in {unit}"
                )));
            }
            fill.number = Cell::Float(affine.convert(fill.number));
        }
        self.conversions.push(affine);
        self.steps
            .push(format!("convert {name} from {from} to {unit}"));
        *field = Field::new(field.name(), DataType::Float64)
            .with_unit(unit.clone())
            .with_nullable(field.is_nullable());
        Ok(())
    }

    pub fn converts(&self) -> bool {
        !self.conversions.is_empty()
    }

    pub fn steps(&self) -> &[String] {
        &self.steps
    }

    #[inline]
    pub(super) fn apply<'a>(&'a self, cell: Cell<'a>) -> Cell<'a> {
        match cell {
            Cell::Missing => self.fill.as_ref().map_or(cell, Fill::cell),
            _ => self
                .conversions
                .iter()
                .fold(cell, |cell, affine| Cell::Float(affine.convert(cell))),
        }
    }

    #[inline]
    pub(super) fn stays_finite(&self, cell: Cell<'_>) -> bool {
        match (&self.conversions[..], cell) {
            (_, Cell::Missing) => true,
            ([only], _) => only.stays_finite(cell),
            _ => matches!(self.apply(cell), Cell::Float(float) if float.is_finite()),
        }
    }
}

impl Fill {
    pub(super) fn cell(&self) -> Cell<'_> {
        if self.number == Cell::Missing {
            Cell::Bytes(&self.bytes)
        } else {
            self.number
        }
    }
}
