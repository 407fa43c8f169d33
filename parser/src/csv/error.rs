//! The messages and hints for faulty records and headers.
//!
//! `fault` and `header` find what is wrong, and this module says it. A field can be very long, so
//! **an error keeps only an excerpt of it**.

use tamis_core::{
    ErrorKind,
    error::{Cause, Fault, Report, excerpt},
    hint,
    hint::{Hint, Setting},
    name::Name,
    schema::{Field, MAX_COLUMNS},
    types::{DataType, Family, type_info},
};

use crate::{
    field::{
        Reader, Role, loose,
        strict::{Digits, FLOAT64_EXACT_DIGITS},
    },
    sniff::{MAX_DECIMAL_DIGITS, MISSING_TOKENS},
};

/// The characters of a field or a name that a message shows, so that it stays about a line long.
pub(super) const MAX_SHOWN_CHARS: usize = 60;

/// What is wrong with a record. `raw` is an excerpt of the field as it is in the file.
#[derive(Debug, thiserror::Error)]
#[error("expected {}, found {}", self.expected(), self.found())]
pub(super) enum RecordError {
    /// The record has too few or too many fields.
    FieldCount { found: usize, expected: usize },
    /// An unquoted field holds a quote.
    StrayQuote { raw: String },
    /// Text follows a closing quote.
    TextAfterQuote { raw: String },
    /// The file ends inside quotes.
    UnclosedQuote { raw: String },
    /// A CR stands outside quotes, and no LF follows it.
    BareCr,
    /// A field holds a NUL byte.
    Nul { raw: String },
    /// A cell of a workbook holds an error, such as `#DIV/0!`.
    ErrorCell { name: String },
    /// A field is not UTF-8.
    NotUtf8 { raw: String },
    /// A value is missing in a column that is not nullable.
    MissingValue { field: Option<Field> },
    /// A well-formed field does not hold what its column allows.
    BadValue {
        fault: Fault,
        allowed: Allowed,
        /// An excerpt of the field, without quotes and escapes.
        text: String,
        /// The advice, which depends on the whole field and not only on the excerpt.
        hint: Hint,
    },
}

/// What a field is allowed to hold.
#[derive(Debug)]
pub(super) enum Allowed {
    /// A value of this type.
    Type(DataType),
    /// Only a missing value, because inference has seen no value in the column.
    Missing,
    /// Nothing, because the field follows a trailing delimiter.
    Nothing,
}

impl RecordError {
    /// The error for a field that `reader` refuses. `text` is without quotes and escapes.
    pub(super) fn bad_value(fault: Fault, reader: Option<&Reader>, text: &[u8]) -> Self {
        let column = reader.and_then(|reader| Some((reader.field()?, reader.role())));
        let allowed = match column {
            None => Allowed::Nothing,
            Some((_, Role::Empty)) => Allowed::Missing,
            Some((field, _)) => Allowed::Type(field.data_type()),
        };
        let hint = match column {
            None => hint!["pass ", Setting::switch("trailing_delimiter", false)],
            Some((field, _)) if reader.is_some_and(|own| own.underflows(text)) => hint![
                "this number is too small for a float; ",
                redeclare(field, DataType::String),
                " keeps it as text"
            ],
            Some((field, Role::Declared)) => declared_type_hint(field, text),
            Some((field, Role::Asked)) => asked_type_hint(field, text),
            Some((field, _)) => inferred_type_hint(field, text),
        };
        Self::BadValue {
            fault,
            allowed,
            text: excerpt(text, MAX_SHOWN_CHARS),
            hint,
        }
    }

    /// A report that also gives the two halves of the message separately.
    pub(super) fn report_mismatch(self) -> Box<Report> {
        let expected = self.expected();
        let found = self.found();
        let mut report = self.report();
        report.expected = Some(expected);
        report.found = Some(found);
        report
    }

    fn expected(&self) -> String {
        match self {
            Self::FieldCount { expected: 1, .. } => "1 field".into(),
            Self::FieldCount { expected, .. } => format!("{expected} fields"),
            Self::StrayQuote { .. } => "no quote in an unquoted field".into(),
            Self::TextAfterQuote { .. } => "the field to end at its closing quote".into(),
            Self::UnclosedQuote { .. } => "a closing quote".into(),
            Self::BareCr => "LF or CRLF".into(),
            Self::Nul { .. } => "text".into(),
            Self::ErrorCell { .. } => "a value".into(),
            Self::NotUtf8 { .. } => "UTF-8".into(),
            Self::MissingValue { field: Some(field) } => field.data_type().to_string(),
            Self::MissingValue { field: None } => String::new(),
            Self::BadValue { allowed, .. } => match allowed {
                Allowed::Type(data_type) => data_type.to_string(),
                Allowed::Missing => "a missing value".into(),
                Allowed::Nothing => "nothing after the last delimiter".into(),
            },
        }
    }

    fn found(&self) -> String {
        match self {
            Self::FieldCount { found, .. } => found.to_string(),
            Self::StrayQuote { raw } | Self::TextAfterQuote { raw } => raw.clone(),
            Self::UnclosedQuote { raw } => format!("the end of the file, after {raw}"),
            Self::BareCr => "a bare CR".into(),
            Self::Nul { raw } => format!("a NUL in \"{raw}\""),
            Self::ErrorCell { name } => name.clone(),
            Self::NotUtf8 { raw } => format!("\"{raw}\""),
            Self::MissingValue { .. } => "a missing value".into(),
            Self::BadValue { text, .. } => format!("\"{text}\""),
        }
    }
}

impl Cause for RecordError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Data(match self {
            Self::FieldCount { .. } => Fault::FieldCount,
            Self::StrayQuote { .. } => Fault::StrayQuote,
            Self::TextAfterQuote { .. } => Fault::TextAfterQuote,
            Self::UnclosedQuote { .. } => Fault::UnclosedQuote,
            Self::BareCr => Fault::LineEnd,
            Self::Nul { .. } => Fault::Nul,
            Self::ErrorCell { .. } => Fault::Type,
            Self::NotUtf8 { .. } => Fault::Encoding,
            Self::MissingValue { .. } => Fault::Missing,
            Self::BadValue { fault, .. } => *fault,
        })
    }

    fn hint(&self) -> Option<Hint> {
        Some(match self {
            Self::FieldCount { found, expected } if found > expected => hint![
                "a field that holds the delimiter needs quotes; ",
                Setting::Rejects,
                " sets such records aside"
            ],
            Self::ErrorCell { name } if name.starts_with('#') => hint![
                Setting::text("missing", name),
                " reads such cells as missing; ",
                Setting::Rejects,
                " sets their rows aside"
            ],
            Self::ErrorCell { .. } => hint![
                "mend the cell in a spreadsheet, and save it; ",
                Setting::Rejects,
                " sets such rows aside"
            ],
            Self::FieldCount { .. } => hint![Setting::Rejects, " sets such records aside"],
            Self::StrayQuote { .. } => {
                hint![Setting::switch("stray_quotes", true), " reads it as text"]
            }
            Self::TextAfterQuote { .. } => hint![
                "a quote inside quotes is doubled; ",
                Setting::Rejects,
                " sets such records aside"
            ],
            Self::UnclosedQuote { .. } => hint![
                "the file may be cut short; ",
                Setting::Rejects,
                " sets such records aside"
            ],
            Self::BareCr => hint![
                Setting::switch("cr_line_ends", true),
                " takes it as a line end"
            ],
            Self::Nul { .. } => hint![
                "if the file is UTF-16, pass ",
                Setting::text("encoding", "utf-16le"),
                "; otherwise ",
                Setting::Rejects,
                " sets such records aside"
            ],
            Self::NotUtf8 { .. } => hint![
                "name the file's encoding, such as ",
                Setting::text("encoding", "windows-1252")
            ],
            Self::MissingValue { field } => {
                let declaration = match field {
                    Some(field) => field.clone().with_nullable(true).to_string(),
                    None => String::new(),
                };
                format!("allow missing values with a `?`: {declaration}").into()
            }
            Self::BadValue { hint, .. } => hint.clone(),
        })
    }
}

/// The setting that declares a column as nullable and of another type.
fn redeclare(field: &Field, data_type: DataType) -> Setting {
    Setting::declare(Field::new(field.name(), data_type).with_nullable(true))
}

/// The advice to take a text as missing in one column, unless no token can have that text.
fn missing_token_hint(field: &Field, text: &[u8]) -> Option<Hint> {
    let token = str::from_utf8(text).ok()?;
    if token.chars().count() > MAX_SHOWN_CHARS
        || token.contains([',', '"', '='])
        || token.contains(char::is_control)
    {
        return None;
    }
    Some(hint![
        "if this stands for a missing value, pass ",
        Setting::text("missing", format_args!("{}={token}", field.name()))
    ])
}

/// A `Decimal` that holds a number, with room on both sides of the point for others like it.
fn widest_decimal(text: &[u8]) -> Option<DataType> {
    let digits = Digits::of(text).filter(|own| !own.exponent && !own.has_leading_zero())?;
    let fraction = digits.fraction.unwrap_or_default().len();
    let spare = usize::from(MAX_DECIMAL_DIGITS).checked_sub(digits.whole.len() + fraction)?;
    Some(DataType::Decimal(
        MAX_DECIMAL_DIGITS,
        (fraction + spare / 2) as u8,
    ))
}

/// The advice for a field that does not fit an inferred type.
fn inferred_type_hint(field: &Field, text: &[u8]) -> Hint {
    let fits_float = matches!(field.data_type(), DataType::Int64 | DataType::String)
        && Digits::of(text).is_some_and(|digits| {
            !digits.has_leading_zero() && digits.whole.len() <= FLOAT64_EXACT_DIGITS
        });
    let wider_type = if fits_float {
        DataType::Float64
    } else if field.data_type() == DataType::Float64
        && let Some(decimal) = widest_decimal(text)
    {
        decimal
    } else {
        DataType::String
    };
    let is_usual_token = MISSING_TOKENS.iter().any(|token| token.as_bytes() == text);
    let advice = match missing_token_hint(field, text) {
        Some(advice) if is_usual_token => advice,
        _ => hint!["declare it, such as ", redeclare(field, wider_type)],
    };
    hint!["the type was inferred from the rows before; ", advice]
}

/// The advice for a field that does not fit the type that the query uses its column as.
fn asked_type_hint(field: &Field, text: &[u8]) -> Hint {
    // Elsewhere `(0.3)` may be a standard error, and `65-` an open range.
    if let [b'(', amount @ .., b')'] | [amount @ .., b'-'] = text
        && Digits::of(amount).is_some()
        && field.data_type() == DataType::Float64
    {
        return hint![
            "if this is a negative amount of money, pass ",
            Setting::text("symbol", format_args!("{}=$", field.name()))
        ];
    }
    let mut hint = hint![
        format!(
            "the query uses {} as {}; ",
            Name(field.name()),
            field.data_type()
        ),
        Setting::Rejects,
        " sets such records aside"
    ];
    if let Some(advice) = missing_token_hint(field, text) {
        hint = hint![hint, "; ", advice];
    }
    hint
}

/// The advice for a field that does not fit a declared type: the setting most likely to mend it.
fn declared_type_hint(field: &Field, text: &[u8]) -> Hint {
    if text.trim_ascii() != text {
        return hint![
            Setting::switch("trim", true),
            " drops the spaces around a field"
        ];
    }
    if text.is_empty() {
        return hint![
            "if this stands for a missing value, pass ",
            Setting::text("missing", ""),
            ", and ",
            Setting::switch("quoted_missing", true),
            " if it is in quotes"
        ];
    }
    let shown = excerpt(text, MAX_SHOWN_CHARS);
    let family = type_info(field.data_type()).family;
    let is_word = !text.iter().any(u8::is_ascii_digit);
    let is_loose = match family {
        Family::Bool => loose::bool_word(text, true).is_some(),
        Family::Number => {
            type_info(field.data_type()).float.is_some() && loose::infinity(text).is_some()
        }
        _ => false,
    };
    if is_loose {
        return hint![
            Setting::switch("loose_values", true),
            " reads this spelling"
        ];
    }
    if is_word
        && family != Family::Bool
        && let Some(advice) = missing_token_hint(field, text)
    {
        return advice;
    }
    match family {
        Family::Bool => hint![
            "name the words for a Bool, as in ",
            Setting::text("true_words", &shown),
            " or ",
            Setting::text("false_words", &shown)
        ],
        Family::Number if text.ends_with(b"%") && field.unit().is_none() => hint![
            "a percentage has a unit: ",
            Setting::declare(format_args!("{}: Float64@%?", Name(field.name()))),
            " with ",
            Setting::text("symbol", format_args!("{}=%", field.name()))
        ],
        Family::Number if text.starts_with(b"+") => hint![
            Setting::switch("plus_signs", true),
            " allows a + before a number"
        ],
        Family::Number if text.contains(&b',') => hint![
            "say what the comma is: ",
            Setting::text("decimal", ','),
            " or ",
            Setting::text("thousands", ',')
        ],
        Family::Date | Family::WallClock => hint![
            "dates are written like 2024-03-01, unless ",
            Setting::named("date_format"),
            " says otherwise"
        ],
        Family::Instant => hint![
            "an instant is written like 2024-03-01T12:00:00Z, from 1677-09-22 to 2262-04-10; see ",
            Setting::named("utc_offset"),
            " and ",
            Setting::named("date_format")
        ],
        _ => hint![
            Setting::Rejects,
            " sets such records aside, and ",
            redeclare(field, DataType::String),
            " reads the column as text"
        ],
    }
}

/// Why a header cannot be matched with a schema.
#[derive(Debug, thiserror::Error)]
pub(super) enum HeaderError {
    /// It has more columns than a schema may have.
    #[error("the header exceeds the limit of {MAX_COLUMNS} columns")]
    TooManyColumns,
    /// It must list the schema's names in order, and does not. `None` is the end of a list.
    #[error("expected {}, found {}", describe_name(.expected), describe_name(.found))]
    WrongName {
        /// The first column that differs, from 0.
        column: usize,
        expected: Option<String>,
        found: Option<String>,
    },
    /// It repeats this name, or has it only in several other letter cases.
    #[error("the header has the name {0:?} several times, if letter case is ignored")]
    AmbiguousName(String),
    /// It lacks a column of the schema.
    #[error("the header has no column {name:?}")]
    NoSuchColumn {
        name: String,
        /// An excerpt of the names that it has.
        available: String,
    },
}

impl HeaderError {
    /// A report that points at the header, which is record 1.
    pub(super) fn report_at_header(self) -> Box<Report> {
        let Self::WrongName {
            column,
            expected,
            found,
        } = &self
        else {
            let mut report = self.report();
            report.record = Some(1);
            return report;
        };
        let column = column + 1;
        let expected = describe_name(expected);
        let found = describe_name(found);
        let mut report = self.report();
        report.record = Some(1);
        report.column = Some((column, String::new()));
        report.expected = Some(expected);
        report.found = Some(found);
        report
    }
}

impl Cause for HeaderError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Data(Fault::Header)
    }

    fn hint(&self) -> Option<Hint> {
        match self {
            Self::WrongName { .. } => Some(hint![
                "a header lists the schema's names in order; ",
                Setting::switch("loose_header", true),
                " matches them by name"
            ]),
            Self::NoSuchColumn { available, .. } => Some(format!("it has {available}").into()),
            Self::TooManyColumns | Self::AmbiguousName(_) => None,
        }
    }
}

fn describe_name(name: &Option<String>) -> String {
    match name {
        Some(name) => format!("the name \"{}\"", excerpt(name.as_bytes(), MAX_SHOWN_CHARS)),
        None => "the end of the header".into(),
    }
}
