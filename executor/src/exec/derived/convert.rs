//! The conversions between text and other types: `cast`, `try_cast`, `parse_time` and `format_time`.

use tamis_core::{
    ErrorKind, Result,
    bits::{self, WORD_ROWS},
    budget::{Budget, Buffer},
    column::Column,
    decoded::DecodeTarget,
    dictionary::{Dictionary, DictionaryId},
    error::Cause,
    hint::Hint,
    schema::{Field, type_text},
    text::{self, NUMBER_BYTES, print_float, print_integer},
    types::{DataType, Family, PhysicalType, Resolution, type_info},
    value::Cell,
    vector::Vector,
};
use tamis_parser::{
    field::conversion::{Conversion, format_time, type_of_format},
    syntax::parse_field,
};
use tamis_vm::condition::Convert;

/// Why a conversion is refused, before any row is read.
#[derive(Debug, thiserror::Error)]
enum ConvertError {
    #[error("{from} cannot be cast to {to}")]
    NoWay { from: String, to: DataType },
    #[error("parse_time needs text, and this is {0} already")]
    Parsed(String),
    #[error("{0:?} is no format for a date and a time of day")]
    BadFormat(String),
}

impl Cause for ConvertError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Condition
    }

    fn hint(&self) -> Option<Hint> {
        Some(match self {
            Self::NoWay { .. } => "a cast goes from text, to text, or within one kind of value; \
                 for others, use date(t), time(t), parse_time(s, format) or if(condition, 1, 0)"
                .into(),
            Self::Parsed(_) => {
                "leave parse_time out, or read the column as text and use only its result".into()
            }
            Self::BadFormat(_) => {
                "write one such as '%d/%m/%Y %H:%M', without a zone or an offset".into()
            }
        })
    }
}

/// A conversion that has been bound to the types of its arguments.
#[derive(Clone, Debug)]
pub enum Converter {
    /// It takes one value.
    Value(Box<Conversion>),
    /// It takes a date, and a time of day with this resolution.
    Format(String, Resolution),
}

impl Converter {
    /// The converter for a call whose constant is `text`, and the type of its result.
    pub fn bind(convert: Convert, text: &str, arguments: &[Field]) -> Result<(Self, Field)> {
        let from = &arguments[0];
        let mut format = None;
        let to = match (convert, arguments[arguments.len() - 1].data_type()) {
            (Convert::FormatTime, DataType::Time(tick)) => {
                format_time(0, 0, tick, text)
                    .ok_or_else(|| ConvertError::BadFormat(text.into()))?;
                return Ok((
                    Self::Format(text.into(), tick),
                    Field::new("", DataType::String),
                ));
            }
            (Convert::ParseTime, _) if type_info(from.data_type()).family.is_temporal() => {
                // Any other format may be meant to give other dates than those that were read.
                let to = type_of_format(text);
                if !text.starts_with("%Y-%m-%d")
                    || type_info(to).family != type_info(from.data_type()).family
                {
                    return Err(ConvertError::Parsed(type_text(from)).into());
                }
                to
            }
            (Convert::ParseTime, _) => type_of_format(format.insert(text)),
            _ => parse_field(&format!("x: {text}"))?.data_type(),
        };
        let families = [from.data_type(), to].map(|data_type| type_info(data_type).family);
        let has_way = match families {
            [_, Family::Nested] => false,
            [Family::String, _] | [_, Family::String] | [Family::Date, Family::WallClock] => true,
            // A number such as 20240301 is parsed as its digits.
            [from, to] => from == to || format.is_some(),
        };
        if !has_way {
            return Err(ConvertError::NoWay {
                from: type_text(from),
                to,
            }
            .into());
        }
        let unit = from.unit().filter(|_| families[1] == Family::Number);
        let conversion = Conversion::new(from.data_type(), to, format)?;
        Ok((
            Self::Value(conversion.into()),
            Field::new("", to).with_unit(unit.cloned()),
        ))
    }

    /// The result for each entry of a dictionary, unless one is missing or does not fit.
    pub fn for_entries(
        &self,
        dictionary: Dictionary<'_>,
        physical_type: PhysicalType,
        budget: &Budget,
    ) -> Result<Option<(DictionaryId, Vector)>> {
        let mut entries = Vector::new(physical_type, budget)?;
        let mut scratch = [Vec::new(), Vec::new()];
        for entry in 0..dictionary.len {
            match self.apply([dictionary.values.cell(entry); 2], &mut scratch) {
                None | Some(Cell::Missing) => return Ok(None),
                Some(cell) => entries.push(cell)?,
            }
        }
        Ok(Some((DictionaryId::unused(), entries)))
    }

    /// The result for the first and the last argument of a row, unless they do not fit.
    pub fn apply<'a>(
        &self,
        [first, last]: [Cell<'a>; 2],
        scratch: &'a mut [Vec<u8>; 2],
    ) -> Option<Cell<'a>> {
        match (self, first, last) {
            (Self::Value(conversion), ..) => conversion.apply(first, scratch),
            (Self::Format(format, tick), Cell::Int(days), Cell::Int(ticks)) => {
                scratch[0] = format_time(days, ticks, *tick, format)?.into_bytes();
                Some(Cell::Bytes(&scratch[0]))
            }
            _ => Some(Cell::Missing),
        }
    }
}

/// Gives the rows of `target` the text of a column of `Int64`s or `Float64`s. It is printed straight into
/// `bytes`.
pub fn print_numbers(
    numbers: Column<'_>,
    target: &mut DecodeTarget<'_>,
    bytes: &mut Buffer<u8>,
) -> Result<()> {
    for (index, &wanted) in target.rows.iter().enumerate() {
        let mut len = bytes.len();
        bytes.resize(len + WORD_ROWS * NUMBER_BYTES, 0)?;
        for bit in bits::ones(wanted & numbers.present_word(index)) {
            let row = WORD_ROWS * index + bit;
            let Some(room) = bytes[len..].first_chunk_mut() else {
                break;
            };
            let start = len;
            len += match numbers.values.cell(row) {
                Cell::Int(integer) => print_integer(room, integer as i64),
                Cell::Float(float) if float.is_finite() => print_float(room, float),
                other => {
                    let word = text::to_string(other, DataType::Float64);
                    room[..word.len()].copy_from_slice(word.as_bytes());
                    word.len()
                }
            };
            target.set_span(row, start, len);
        }
        bytes.truncate(len);
    }
    Ok(())
}
