//! The type that the values of a key call for, and whether one value fits a type.
//!
//! Numbers are typed from their text by the rules for CSV. A key with values of several kinds is
//! text, or nested if any of them is an object or an array.

use std::{borrow::Cow, cmp::Reverse};

use tamis_core::types::{DataType, Family, PhysicalType, Resolution, type_info};
use tamis_parser::{
    field::{
        lenient,
        strict::{self, Digits},
    },
    json::{Member, Shape, unescape},
    sniff::NumberObservations,
};

/// No time is written with more bytes, even in escapes.
const MAX_TIME_BYTES: usize = 256;

/// Whether a key holds times is decided by this many of its first strings.
const SAMPLED_STRINGS: usize = 20;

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
    /// The value of a member of a line in `text`.
    pub fn of(member: &Member, text: &'a [u8]) -> Self {
        Self {
            shape: member.shape,
            text: &text[member.start as usize..member.end as usize],
        }
    }

    /// Its text, without the quotes and the escapes of a string.
    pub fn content(self) -> Cow<'a, [u8]> {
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
            _ => {
                let content = self.content();
                let respelled = strict_instant(&content, data_type);
                strict::decode(respelled.as_deref().unwrap_or(&content), data_type, &info).is_some()
            }
        }
    }

    /// Whether it fits a type that was inferred from the `observed` values, and loses nothing.
    pub fn fits_inferred(self, data_type: DataType, observed: &Observed) -> bool {
        let is_changed = |digits: Digits<'_>| {
            digits.is_beyond_floats()
                || (observed.may_become_decimal()
                    && !digits.exponent
                    && digits.is_rounded_by_float(self.text))
        };
        let is_rounded =
            data_type == DataType::Float64 && Digits::of(self.text).is_some_and(is_changed);
        let is_string_for_number = self.shape.intersects(Shape::STRING)
            && matches!(type_info(data_type).family, Family::Number | Family::Bool);
        self.fits(data_type) && !is_rounded && !is_string_for_number
    }
}

/// The strict text of an instant whose offset is written like `+0100`, `+01` or ` UTC`. It is `None`
/// for any other text, and for any other type.
pub fn strict_instant(written: &[u8], data_type: DataType) -> Option<Vec<u8>> {
    const DATE_BYTES: usize = "2024-03-01T".len();
    if !matches!(data_type, DataType::DateTime(_)) || written.ends_with(b"Z") {
        return None;
    }
    let (_, zone) = strict::time(written.get(DATE_BYTES..)?)?;
    if strict::offset(zone).is_some() {
        return None;
    }
    let seconds = lenient::offset(zone.trim_ascii_start())?;
    let sign = if seconds < 0 { '-' } else { '+' };
    let minutes = seconds.abs() / 60;
    let offset = format!("{sign}{:02}:{:02}", minutes / 60, minutes % 60);
    Some([&written[..written.len() - zone.len()], offset.as_bytes()].concat())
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
    first_strings: FirstStrings,
    /// Whether its first strings are kept, because a plan depends on their order.
    pub keeps_strings: bool,
}

/// What the first strings of a key are like.
#[derive(Clone, Debug, Default)]
struct FirstStrings {
    /// The start of each, if they are kept.
    texts: Vec<Vec<u8>>,
    count: usize,
    /// How many of them are times.
    times: usize,
    /// The type of the first of those.
    time_type: Option<DataType>,
    /// The task that had the first string.
    task: u64,
}

impl Observed {
    /// Takes in a value of the chunk of `task`.
    pub fn observe(&mut self, value: Value<'_>, task: u64) {
        self.shapes |= value.shape;
        if value.shape.intersects(Shape::NUMBER) {
            self.numbers
                .merge(&NumberObservations::of(Some(value.text)));
        } else if value.shape.intersects(Shape::STRING)
            && self.first_strings.count < SAMPLED_STRINGS
        {
            let is_short = value.text.len() <= MAX_TIME_BYTES;
            let time_type = TIME_TYPES
                .into_iter()
                .find(|&time| is_short && value.fits(time));
            let first = &mut self.first_strings;
            if first.count == 0 {
                first.task = task;
            }
            if self.keeps_strings {
                let text = value.content();
                first
                    .texts
                    .push(text[..text.len().min(MAX_TIME_BYTES)].into());
            }
            first.count += 1;
            first.times += usize::from(time_type.is_some());
            first.time_type = first.time_type.or(time_type);
        }
    }

    /// Adds what another worker has seen in the same file.
    pub fn merge(&mut self, other: &Self) {
        self.shapes |= other.shapes;
        self.numbers.merge(&other.numbers);
        let rank = |first: &FirstStrings| (first.count == 0, first.task, Reverse(first.count));
        if rank(&other.first_strings) < rank(&self.first_strings) {
            self.first_strings = other.first_strings.clone();
        }
    }

    /// Makes its values count as earlier than any that are seen from now on.
    pub fn close_file(&mut self) {
        self.first_strings.task = 0;
    }

    /// The shapes whose values would show nothing new.
    pub fn known_shapes(&self) -> Shape {
        let is_text = self.shapes.intersects(Shape::STRING | Shape::NESTED);
        let shapes = if is_text && self.has_numbers() {
            self.shapes | Shape::NUMBER
        } else {
            self.shapes.without(Shape::LONG_NUMBER)
        };
        if self.first_strings.count < SAMPLED_STRINGS {
            return shapes.without(Shape::STRING);
        }
        shapes
    }

    /// The shapes whose values might make a `Decimal` of a column of floats.
    pub fn doubtful_shapes(&self) -> Shape {
        if self.may_become_decimal() {
            Shape::numbers_beyond_floats(self.numbers.max_whole_digits)
        } else {
            Shape::NONE
        }
    }

    /// Whether they are floats only as long as a float rounds none of them.
    pub fn may_become_decimal(&self) -> bool {
        self.data_type() == Some(DataType::Float64) && self.numbers.fits_decimal()
    }

    /// Whether some value is a number.
    pub fn has_numbers(&self) -> bool {
        self.shapes.intersects(Shape::NUMBER)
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

    /// The type of time that its first strings are, if at least half of them are times.
    pub fn time_type(&self) -> Option<DataType> {
        let first = &self.first_strings;
        first.time_type.filter(|_| 2 * first.times >= first.count)
    }

    /// Its first strings, if it [keeps](Self::keeps_strings) them.
    pub fn first_strings(&self) -> impl Iterator<Item = &[u8]> {
        self.first_strings.texts.iter().map(Vec::as_slice)
    }
}
