//! Converts one value to another type, for `cast` and its kin.
//!
//! A value is written as text, and then read as a declared column would read it. So **no conversion
//! rounds or cuts a value** that such a column would refuse.

use std::sync::Arc;

use jiff::{SignedDuration, civil::DateTime, fmt::strtime::BrokenDownTime};
use tamis_core::{
    Result,
    calendar::SECONDS_PER_DAY,
    schema::Field,
    text,
    types::{DataType, Resolution, nanos_per_tick},
    value::Cell,
};

use super::{
    lenient::UNIX_TIME,
    reader::{Read, Reader},
    strict,
    syntax::Role,
};
use crate::dialect::{Dialect, Rules};

/// A way from the values of one type to those of another.
#[derive(Clone, Debug)]
pub struct Conversion {
    from: DataType,
    reader: Reader,
}

impl Conversion {
    /// A conversion that reads times in `format` too, if there is one.
    pub fn new(from: DataType, to: DataType, format: Option<&str>) -> Result<Self> {
        let rules = Rules {
            quote: None,
            trim: true,
            loose_values: true,
            plus_signs: true,
            date_format: format.map(String::from),
            ..Rules::new(&Dialect::default())?
        };
        let mut reader = Reader::new(&Field::new("", to), Role::Declared, &Arc::new(rules));
        reader.refuse_underflow();
        Ok(Self { from, reader })
    }

    /// The converted value, unless it does not fit. One of bytes may be in `scratch`.
    pub fn apply<'a>(&self, cell: Cell<'a>, scratch: &'a mut [Vec<u8>; 2]) -> Option<Cell<'a>> {
        let to = self.reader.data_type;
        let [printed, decoded] = scratch;
        let text = match cell {
            _ if self.from == to && self.reader.rules().date_format.is_none() => return Some(cell),
            Cell::Missing => return Some(cell),
            Cell::Bytes(text) if self.from == DataType::String => text,
            _ => {
                printed.clear();
                text::write(printed, cell, self.from);
                printed
            }
        };
        if to == DataType::String {
            return Some(Cell::Bytes(text));
        }
        match self.reader.read(text).ok()?? {
            Read::Value(cell) => Some(cell),
            Read::Text(text, _) => {
                decoded.clear();
                strict::decode_bytes(text, to, |byte| decoded.push(byte))?;
                Some(Cell::Bytes(decoded))
            }
        }
    }
}

/// The type of the times that a format reads: an instant if it has an offset, a wall-clock time if
/// it has an hour, and otherwise a date.
pub fn type_of_format(format: &str) -> DataType {
    let specifiers = format.replace("%%", "");
    let letters = specifiers.split('%').skip(1);
    let letters: String = letters
        .filter_map(|rest| rest.chars().find(char::is_ascii_alphabetic))
        .collect();
    let resolution = if letters.contains(['f', 'N']) {
        Resolution::Nanos
    } else {
        Resolution::Seconds
    };
    if format == UNIX_TIME || letters.contains('z') {
        DataType::DateTime(resolution)
    } else if letters.contains(['H', 'I', 'k', 'l', 'R', 'T']) {
        DataType::LocalDateTime(resolution)
    } else {
        DataType::Date
    }
}

/// A wall-clock time as text: some days since 1970, and some ticks since midnight. There is none if
/// the format is wrong or needs a zone, or if the year is beyond 9999.
pub fn format_time(days: i128, ticks: i128, tick: Resolution, format: &str) -> Option<String> {
    let seconds = i64::try_from(days).ok()?.checked_mul(SECONDS_PER_DAY)?;
    let nanos = i64::try_from(ticks)
        .ok()?
        .checked_mul(nanos_per_tick(tick))?;
    let since_1970 =
        SignedDuration::from_secs(seconds).checked_add(SignedDuration::from_nanos(nanos))?;
    let time = DateTime::constant(1970, 1, 1, 0, 0, 0, 0)
        .checked_add(since_1970)
        .ok()?;
    BrokenDownTime::from(time).to_string(format).ok()
}
