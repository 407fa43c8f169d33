//! The type that the values of a key call for, and whether one value fits a type.
//!
//! Numbers are typed from their text by the rules for CSV. A key with values of several kinds is
//! text, or nested if any of them is an object or an array.

use std::borrow::Cow;

use tamis_core::types::{DataType, Family, PhysicalType, Resolution, type_info};
use tamis_parser::{
    field::strict::{self, Digits},
    json::{Shape, unescape},
    sniff::NumberObservations,
};

/// No time is written with more bytes, even in escapes.
const MAX_TIME_BYTES: usize = 256;

/// The types that a string may be read as, if a plan uses it as a time.
const TIME_TYPES: [DataType; 6] = [
    DataType::Date,
    DataType::DateTime(Resolution::Nanos),
    DataType::LocalDateTime(Resolution::Nanos),
    DataType::Time(Resolution::Nanos),
    DataType::DateTime(Resolution::Micros),
    DataType::LocalDateTime(Resolution::Micros),
];

/// One value of a line.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    /// Its shape.
    pub shape: Shape,
    /// Its text as it is written.
    pub text: &'a [u8],
}

impl<'a> Value<'a> {
    /// Its text, without the quotes and the escapes of a string.
    fn content(self) -> Cow<'a, [u8]> {
        if !self.shape.intersects(Shape::STRING) {
            return self.text.into();
        }
        let inner = &self.text[1..self.text.len() - 1];
        if self.shape == Shape::PLAIN_STRING {
            return inner.into();
        }
        let mut content = Vec::new();
        unescape(inner, &mut content);
        content.into()
    }

    /// Whether it is a value of a type. A string may hold the text of any type.
    pub fn fits(self, data_type: DataType) -> bool {
        let info = type_info(data_type);
        match data_type {
            DataType::String | DataType::Nested => true,
            _ if self.shape == Shape::NULL => true,
            _ if info.physical_type == PhysicalType::Bytes => {
                strict::decode_bytes(&self.content(), data_type, drop).is_some()
            }
            _ => strict::decode(&self.content(), data_type, &info).is_some(),
        }
    }

    /// Whether it fits a type that was inferred without it, and loses nothing.
    pub fn fits_inferred(self, data_type: DataType) -> bool {
        let is_rounded = data_type == DataType::Float64
            && Digits::of(self.text).is_some_and(|digits| digits.is_beyond_floats());
        let is_string_for_number = self.shape.intersects(Shape::STRING)
            && matches!(type_info(data_type).family, Family::Number | Family::Bool);
        self.fits(data_type) && !is_rounded && !is_string_for_number
    }
}

/// The shapes all of whose values fit a type, so that they need not be looked at.
pub fn fitting_shapes(data_type: DataType) -> Shape {
    let shapes = match data_type {
        DataType::String | DataType::Nested => Shape::ALL,
        DataType::Bool => Shape::BOOL,
        DataType::Float32 | DataType::Float64 => Shape::numbers_up_to(usize::MAX, usize::MAX),
        DataType::Decimal(precision, scale) => {
            Shape::numbers_up_to(precision.saturating_sub(scale).into(), scale.into())
        }
        DataType::Int8 | DataType::Int16 | DataType::Int32 | DataType::Int64 => {
            Shape::numbers_up_to(type_info(data_type).range.end().ilog10() as usize, 0)
        }
        _ => Shape::NONE,
    };
    shapes | Shape::NULL
}

/// What the values of one key have shown. They may be observed in any order, and more than once.
#[derive(Clone, Debug, Default)]
pub struct Observed {
    shapes: Shape,
    numbers: NumberObservations,
    /// The type of its first string as a time, after the task that had that string.
    first_time_type: Option<(u64, Option<DataType>)>,
}

impl Observed {
    /// Takes in a value of the chunk of `task`.
    pub fn observe(&mut self, value: Value<'_>, task: u64) {
        self.shapes |= value.shape;
        if value.shape.intersects(Shape::NUMBER) {
            self.numbers
                .merge(&NumberObservations::of(Some(value.text)));
        } else if value.shape.intersects(Shape::STRING) && self.first_time_type.is_none() {
            let is_short = value.text.len() <= MAX_TIME_BYTES;
            let time_type = TIME_TYPES
                .into_iter()
                .find(|&time| is_short && value.fits(time));
            self.first_time_type = Some((task, time_type));
        }
    }

    /// Adds what another worker has seen in the same file.
    pub fn merge(&mut self, other: &Self) {
        self.shapes |= other.shapes;
        self.numbers.merge(&other.numbers);
        let firsts = self
            .first_time_type
            .into_iter()
            .chain(other.first_time_type);
        self.first_time_type = firsts.min_by_key(|(task, _)| *task);
    }

    /// Makes its values count as earlier than any that are seen from now on.
    pub fn close_file(&mut self) {
        if let Some((task, _)) = &mut self.first_time_type {
            *task = 0;
        }
    }

    /// The shapes whose values would show nothing new.
    pub fn known_shapes(&self) -> Shape {
        if self.shapes.intersects(Shape::STRING | Shape::NESTED) {
            return self.shapes | Shape::NUMBER;
        }
        self.shapes.without(Shape::LONG_NUMBER)
    }

    /// The type that holds all the values, or `None` if there are none.
    pub fn data_type(&self) -> Option<DataType> {
        let shapes = self.shapes.without(Shape::NULL);
        let data_type = if shapes == Shape::NONE {
            return None;
        } else if shapes.intersects(Shape::NESTED) {
            DataType::Nested
        } else if shapes == Shape::BOOL {
            DataType::Bool
        } else if shapes.without(Shape::NUMBER) == Shape::NONE {
            self.numbers.data_type().unwrap_or(DataType::String)
        } else {
            DataType::String
        };
        Some(data_type)
    }

    /// The type of time that its first string is, if it is one.
    pub fn time_type(&self) -> Option<DataType> {
        self.first_time_type?.1
    }
}
