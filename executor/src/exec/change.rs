//! What the steps that fill missing values and convert units do to one column.
//!
//! A binding builds a [`Change`] for each such column, and `changed` applies it to batches. The
//! steps may come in any order, but a value goes through either the fill or the conversions. So
//! **the fill value must already have been through every conversion that follows it**.

use tamis_core::{
    Result,
    name::Name,
    schema::Field,
    text,
    types::{DataType, FloatOrder, PhysicalType, key_float, type_info},
    value::Cell,
};
use tamis_units::{Conversion, Unit, exact::represented};
use tamis_vm::{
    bind::{key_bounds, text_bounds},
    kernel::Affine,
    literal::Literal,
};

use super::{error::StepError, members::MemberChange};

/// What the steps of a scan do to one column.
#[derive(Clone, Debug, Default)]
pub struct Change {
    /// The conversions of each value that is present, in order.
    conversions: Vec<Affine>,
    fill: Option<Fill>,
    /// What happens to the members of a nested column.
    pub(super) members: Option<MemberChange>,
    /// Each step in words.
    steps: Vec<String>,
}

/// The value that takes the place of a missing one.
#[derive(Clone, Debug)]
struct Fill {
    /// The value, or `Missing` if the column is held as bytes.
    number: Cell<'static>,
    /// The value, if the column is held as bytes.
    bytes: Vec<u8>,
    /// The value as text, before any conversion.
    text: Vec<u8>,
}

impl Change {
    /// Adds a step that replaces missing values with `literal`, and updates the column's `field`.
    pub fn fill(&mut self, field: &mut Field, literal: &Literal, order: FloatOrder) -> Result<()> {
        let fill = Fill::new(field, literal, order)?;
        // After the first fill, no value is missing.
        if self.fill.is_none() {
            self.fill = Some(fill);
        }
        self.steps
            .push(format!("fill {} with {literal}", Name(field.name())));
        *field = field.clone().with_nullable(false);
        Ok(())
    }

    /// Adds a step that converts the column to a `Float64` in `unit`, and updates its `field`.
    pub fn convert(&mut self, field: &mut Field, unit: &Unit) -> Result<()> {
        let name = field.name();
        let from = field
            .unit()
            .ok_or_else(|| StepError::NoUnit(field.clone()))?;
        let conversion =
            Conversion::between(from, unit).map_err(|reason| StepError::UnitMismatch {
                column: name.into(),
                reason,
            })?;
        let affine = Affine::new([field.data_type(), DataType::Float64], &conversion);
        if let Some(fill) = &mut self.fill {
            if !affine.stays_finite(fill.number) {
                let error = StepError::FillOverflow {
                    column: name.into(),
                    target: unit.clone(),
                };
                return Err(error.into());
            }
            fill.number = Cell::Float(affine.convert(fill.number));
        }
        self.conversions.push(affine);
        self.steps
            .push(format!("convert {} from {from} to {unit}", Name(name)));
        *field = Field::new(name, DataType::Float64)
            .with_unit(unit.clone())
            .with_nullable(field.is_nullable());
        Ok(())
    }

    /// Adds all that the steps do to the members of a nested column.
    pub(super) fn change_members(&mut self, members: MemberChange) {
        let dropped = members.dropped().map(|path| format!("drop {}", Name(path)));
        self.steps.extend(dropped);
        self.members = Some(members);
    }

    /// Whether any step converts the column's unit.
    pub fn converts(&self) -> bool {
        !self.conversions.is_empty()
    }

    /// Each step in words, in order.
    pub fn steps(&self) -> &[String] {
        &self.steps
    }

    /// The text of the fill value. It is valid only if the column is not converted.
    pub(super) fn fill_text(&self) -> Option<&[u8]> {
        self.fill.as_ref().map(|fill| &fill.text[..])
    }

    /// A value after all the steps.
    #[inline]
    pub(super) fn apply<'a>(&'a self, mut cell: Cell<'a>) -> Cell<'a> {
        if matches!(cell, Cell::Missing) {
            return self.fill.as_ref().map_or(Cell::Missing, Fill::cell);
        }
        for conversion in &self.conversions {
            cell = Cell::Float(conversion.convert(cell));
        }
        cell
    }

    /// Whether a value of a converted column is missing, or is finite after the conversions.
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
    fn new(field: &Field, literal: &Literal, order: FloatOrder) -> Result<Self> {
        let mut fill = Self {
            number: Cell::Missing,
            bytes: Vec::new(),
            text: Vec::new(),
        };
        if type_info(field.data_type()).physical_type == PhysicalType::Bytes {
            fill.bytes = text_bounds(field, literal)?.start;
        } else {
            fill.number = exact_number(field, literal, order)?;
        }
        fill.text = text::to_string(fill.cell(), field.data_type()).into();
        Ok(fill)
    }

    fn cell(&self) -> Cell<'_> {
        match self.number {
            Cell::Missing => Cell::Bytes(&self.bytes),
            number => number,
        }
    }
}

/// The value of the column's type that equals a literal. It is an error if there is none.
fn exact_number(field: &Field, literal: &Literal, order: FloatOrder) -> Result<Cell<'static>> {
    let column = type_info(field.data_type());
    let keys = key_bounds(field, literal, order)?;
    if keys.start != keys.end {
        if let Some(width) = column.float {
            // Where both zeros equal the literal, the last key is the positive one.
            let float = key_float((keys.end - 1) as i64);
            if !float.is_finite() || width.nearest(&represented(float)) == float {
                return Ok(Cell::Float(float));
            }
        } else if column.range.contains(&keys.start) {
            return Ok(Cell::Int(keys.start));
        }
    }
    let error = StepError::InexactFill {
        column: field.clone(),
        literal: literal.clone(),
    };
    Err(error.into())
}
