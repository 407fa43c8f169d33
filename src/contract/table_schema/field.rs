//! Reads the type and the spellings of one field, and words its constraints as conditions.

use serde_json::Value;
use tamis_core::{
    name::Name,
    text::{self, Quoted},
    value::Cell,
};
use tamis_parser::field::{
    lenient::{self, Moment, Scratch},
    strict::Digits,
};

use super::json::{Object, character, text, texts_or, unsupported, wrong_value};
use crate::{DataType, Dialect, Resolution, Result};

const TRUE_WORDS: [&str; 4] = ["true", "True", "TRUE", "1"];
const FALSE_WORDS: [&str; 4] = ["false", "False", "FALSE", "0"];

/// The constraints that are bounds, with their operators.
const BOUNDS: [(&str, &str); 4] = [
    ("minimum", ">="),
    ("maximum", "<="),
    ("exclusiveMinimum", ">"),
    ("exclusiveMaximum", "<"),
];

const NANOS_PER_MICRO: i128 = 1000;

/// One field of a schema.
pub struct Column<'a> {
    pub name: &'a str,
    pub data_type: DataType,
    /// How its dates or instants are written, unless that is ISO 8601.
    format: Option<&'a str>,
    field: &'a Object,
}

impl<'a> Column<'a> {
    /// Reads a field, and adds the spellings of its values to `dialect`.
    pub fn read(field: &'a Object, dialect: &mut Dialect) -> Result<Self> {
        let name = text(field, "name")?.ok_or_else(|| wrong_value("name", "text"))?;
        let refuse = |what: &str| unsupported(format!("{what}, in the field {},", Name(name)));
        if let Some(key) = ["missingValues", "categories"]
            .into_iter()
            .find(|key| field.contains_key(*key))
        {
            return Err(refuse(key));
        }
        if field.get("bareNumber") == Some(&Value::Bool(false)) {
            return Err(refuse("bareNumber"));
        }
        let (data_type, implied_format) = match text(field, "type")?.unwrap_or("string") {
            "string" | "any" => (DataType::String, None),
            "integer" | "year" => (DataType::Int64, None),
            "number" => (DataType::Float64, None),
            "boolean" => (DataType::Bool, None),
            "date" => (DataType::Date, None),
            "yearmonth" => (DataType::Date, Some("%Y-%m")),
            "time" => (DataType::Time(Resolution::Micros), None),
            "datetime" => (DataType::DateTime(Resolution::Micros), None),
            other => return Err(refuse(&format!("the type {other}"))),
        };
        let format = text(field, "format")?.filter(|format| *format != "default");
        // Earlier versions of the standard put `fmt:` before a pattern.
        let format = format.map(|format| format.strip_prefix("fmt:").unwrap_or(format));
        let has_date = matches!(data_type, DataType::Date | DataType::DateTime(_));
        if let Some(format) = format.filter(|format| !has_date || !format.contains('%')) {
            return Err(refuse(&format!("the format {format}")));
        }
        let column = Self {
            name,
            data_type,
            format: format.or(implied_format),
            field,
        };
        if !column.add_spellings(dialect)? {
            return Err(refuse(
                "a second kind of trueValues, falseValues, decimalChar or groupChar",
            ));
        }
        Ok(column)
    }

    fn decimal_mark(&self) -> Result<char> {
        Ok(character(self.field, "decimalChar")?.unwrap_or('.'))
    }

    /// The words for false, and then those for true.
    fn bool_words(&self) -> Result<[Vec<String>; 2]> {
        Ok([
            texts_or(self.field, "falseValues", &FALSE_WORDS)?,
            texts_or(self.field, "trueValues", &TRUE_WORDS)?,
        ])
    }

    /// Returns false if another field has given a setting of the whole file another value.
    fn add_spellings(&self, dialect: &mut Dialect) -> Result<bool> {
        let settings = &mut dialect.0;
        if let Some(format) = self.format {
            let formats = settings.date_format.get_or_insert_default();
            formats.add(format!("{}={format}", self.name));
        }
        let agrees = match self.data_type {
            DataType::Bool => {
                let [false_words, true_words] = self.bool_words()?;
                agree(&mut settings.true_words, true_words)
                    && agree(&mut settings.false_words, false_words)
            }
            DataType::Float64 => agree(&mut settings.decimal, self.decimal_mark()?),
            DataType::DateTime(_) => agree(&mut settings.utc_offset, "Z".into()),
            _ => true,
        };
        let thousands = character(self.field, "groupChar")?;
        Ok(agrees && thousands.is_none_or(|mark| agree(&mut settings.thousands, mark)))
    }

    /// The text of the condition for a constraint.
    pub fn condition(&self, key: &str, value: &Value) -> Result<String> {
        let name = Name(self.name);
        if let Some((_, operator)) = BOUNDS.iter().find(|(bound, _)| *bound == key) {
            return Ok(format!("{name} {operator} {}", self.literal(key, value)?));
        }
        match (key, value) {
            ("minLength", Value::Number(length)) => Ok(format!("length({name}) >= {length}")),
            ("maxLength", Value::Number(length)) => Ok(format!("length({name}) <= {length}")),
            ("pattern", Value::String(pattern)) => Ok(format!(
                "{name} matches {}",
                Quoted('\'', &format!("^(?:{pattern})$"))
            )),
            ("enum", Value::Array(members)) => {
                let members = members.iter().map(|member| self.literal(key, member));
                Ok(format!(
                    "{name} in ({})",
                    members.collect::<Result<Vec<_>>>()?.join(", ")
                ))
            }
            _ => Err(unsupported(format!(
                "the constraint {key} = {value}, in the field {name},"
            ))),
        }
    }

    /// A bound or a choice as a literal of a condition.
    fn literal(&self, key: &str, value: &Value) -> Result<String> {
        let literal = match value {
            Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
            Value::String(text) => self.literal_of_text(text)?,
            _ => None,
        };
        literal.ok_or_else(|| wrong_value(key, "a value of its field"))
    }

    /// A value in a descriptor is written as one in the file is.
    fn literal_of_text(&self, text: &str) -> Result<Option<String>> {
        let quoted = |text: &str| Quoted('\'', text).to_string();
        Ok(match (self.data_type, self.format) {
            (DataType::Int64 | DataType::Float64, _) => {
                let decimal = u8::try_from(self.decimal_mark()?).unwrap_or_default();
                let thousands = character(self.field, "groupChar")?;
                let unsigned = text.strip_prefix('+').unwrap_or(text);
                let mut scratch = Scratch::default();
                let plain = lenient::number(unsigned.as_bytes(), decimal, thousands, &mut scratch);
                let number = plain.filter(|plain| Digits::of(plain).is_some());
                number.map(|number| String::from_utf8_lossy(number).into())
            }
            (DataType::Bool, _) => {
                let has_text = |words: &Vec<String>| words.iter().any(|word| word == text);
                let truth = self.bool_words()?.iter().position(has_text);
                truth.map(|index| (index == 1).to_string())
            }
            (DataType::Date | DataType::DateTime(_), format) => {
                let formatted =
                    format.and_then(|format| Moment::formatted(text.as_bytes(), format));
                let moment = formatted.or_else(|| Moment::strict(text.as_bytes()));
                moment.map(|moment| quoted(&self.strict_text(moment)))
            }
            _ => Some(quoted(text)),
        })
    }

    fn strict_text(&self, moment: Moment) -> String {
        let stored = match self.data_type {
            DataType::Date => moment.days.into(),
            _ => moment.since_1970() / NANOS_PER_MICRO,
        };
        text::to_string(Cell::Int(stored), self.data_type)
    }
}

/// Gives a value to a setting of the whole file. Returns false if it has another one.
fn agree<T: PartialEq + Clone>(setting: &mut Option<T>, value: T) -> bool {
    *setting.get_or_insert_with(|| value.clone()) == value
}
