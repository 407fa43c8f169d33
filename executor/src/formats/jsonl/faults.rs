//! Reports a faulty line as an error, or collects many of them to be set aside.
//!
//! **Record and line numbers count from the start of the chunk**; the committer adds what came
//! before. A blank line is a line, but no record.

use std::ops::Range;

use tamis_core::{
    Error, ErrorKind, Result,
    budget::{Budget, Buffer, Charge},
    error::{Cause, Fault, excerpt},
    hint,
    hint::{Hint, Setting},
    name::Name,
    schema::{Field, type_text},
    types::{DataType, Family},
};
use tamis_parser::{
    field::strict::Digits,
    json::{MAX_DEPTH, MAX_KEYS},
    sniff::Meaning,
};

use crate::{
    exec::{
        faults::{FaultBatch, FaultyRecord},
        position::FilePosition,
    },
    formats::text_input::error::record_excerpt,
};

/// The characters of a value or a key that a message shows.
const MAX_SHOWN_CHARS: usize = 40;

/// What is charged for the texts of one fault, which are excerpts.
const FAULT_BYTES: usize = 256;

/// Why JSON Lines cannot be read.
#[derive(Clone, Debug, thiserror::Error)]
pub enum JsonlError {
    /// A line is not a JSON object.
    #[error("expected {expected} at byte {byte} of the line, found {found}")]
    Syntax {
        /// What the grammar needs.
        expected: &'static str,
        /// What is there.
        found: String,
        /// Where in the line, from 1.
        byte: usize,
        /// What is there, if it is one of Python's words for a float that is not finite.
        non_finite_word: Option<&'static str>,
        /// Whether the file seems to be one JSON value over many lines.
        is_document: bool,
    },
    /// A line is not UTF-8.
    #[error("expected UTF-8, found {0}")]
    NotUtf8(String),
    /// An object has this key twice.
    #[error("the key \"{0}\" occurs twice in one object")]
    RepeatedKey(String),
    /// A line has two values for this column, under a key with a dot and under a path.
    #[error(
        "two keys of this line have the path {0}, so that column would lose one of their values"
    )]
    SharedPath(String),
    /// A value does not fit its column.
    #[error("expected {}, found {found}", type_text(.field))]
    Misfit {
        /// The column.
        field: Field,
        /// The start of the value.
        found: String,
        /// Whether the type was inferred from earlier lines only.
        is_guessed: bool,
    },
    /// A column that allows no missing values has none in a line.
    #[error("expected {}, found no value", type_text(.0))]
    Missing(Field),
    /// A stream has a key that its first lines lacked, so the output has no column for it.
    #[error("the key \"{}\" first appears after the columns of this stream were decided", shown(.0.as_bytes()))]
    LateKey(String),
    /// A plan depends on the order of a column whose numbers are read as text.
    #[error("{} holds both numbers and other values, which have no common order", Name(.0))]
    Unordered(String),
    /// A plan depends on the order of strings that stand for numbers or times.
    #[error("{} holds strings like \"{}\", which may have another order as text than as values", Name(.name), shown(.example.as_bytes()))]
    ValuesInStrings {
        /// The column.
        name: String,
        /// One of its strings.
        example: String,
        /// What those stand for.
        meaning: Meaning,
    },
    /// A line is nested too deeply.
    #[error("this line exceeds the limit on nesting, which is {MAX_DEPTH} levels")]
    TooDeep,
    /// The lines have too many keys.
    #[error("the lines exceed the limit of {MAX_KEYS} distinct keys")]
    TooManyKeys,
    /// No line has a key, so there is no column.
    #[error("expected an object with a key, found none")]
    NoKeys,
    /// Ends a pass whose guess is outdated. The source starts again, so no user sees this.
    #[error("the inferred types have changed")]
    OutdatedTypes,
}

impl JsonlError {
    fn fault(&self) -> Fault {
        match self {
            Self::Syntax { .. } | Self::TooDeep | Self::TooManyKeys => Fault::Json,
            Self::NotUtf8(_) => Fault::Encoding,
            Self::RepeatedKey(_) | Self::SharedPath(_) => Fault::Key,
            Self::Misfit { .. }
            | Self::Unordered(_)
            | Self::ValuesInStrings { .. }
            | Self::OutdatedTypes => Fault::Type,
            Self::Missing(_) => Fault::Missing,
            Self::LateKey(_) | Self::NoKeys => Fault::Header,
        }
    }

    /// Whether it ends a run even if faulty lines are set aside.
    pub fn is_fatal(&self) -> bool {
        matches!(
            self,
            Self::TooDeep | Self::TooManyKeys | Self::SharedPath(_) | Self::OutdatedTypes
        )
    }
}

/// Says how to get the values that the strings of a column stand for.
fn reading_hint(name: &str, example: &str, meaning: Meaning) -> Hint {
    if Digits::of(example.as_bytes()).is_some() {
        let is_integer = example.bytes().all(|byte| byte.is_ascii_digit());
        let data_type = if is_integer && example.len() > f64::DIGITS as usize {
            DataType::Decimal(38, 0)
        } else {
            DataType::Float64
        };
        let field = Field::new(name, data_type).with_nullable(true);
        return hint!["read them as numbers with ", Setting::declare(field)];
    }
    match meaning {
        Meaning::Dates | Meaning::Values(Family::WallClock) => {
            format!("use parse_time({}, FORMAT) in its place", Name(name)).into()
        }
        _ => "make numbers of them with replace, split_part and cast".into(),
    }
}

impl Cause for JsonlError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Data(self.fault())
    }

    fn hint(&self) -> Option<Hint> {
        let as_text =
            |name: &str| Setting::declare(Field::new(name, DataType::String).with_nullable(true));
        match self {
            Self::Syntax { is_document: true, .. } => {
                Some("JSON Lines has one whole object on each line; `jq -c` writes JSON so, and `jq -c '.[]'` the items of an array".into())
            }
            Self::Syntax { non_finite_word: Some(word), .. } => Some(hint![
                "JSON has no such number; read it as a missing value with ",
                Setting::text("missing", word)
            ]),
            Self::Unordered(name) => Some(hint![
                "if the others stand for missing values, name them with ",
                Setting::named("missing"),
                "; to order all as text, use ",
                as_text(name)
            ]),
            Self::ValuesInStrings { name, example, meaning } => Some(hint![
                reading_hint(name, example, *meaning),
                "; to order them as text, use ",
                as_text(name)
            ]),
            Self::SharedPath(_) => {
                Some("select other columns, or write JSON Lines, which keeps both values".into())
            }
            Self::Misfit { field, is_guessed: true, .. } => Some(hint![
                "its type was decided from the first lines; declare a wider one, as with ",
                as_text(field.name())
            ]),
            Self::Syntax { .. } | Self::RepeatedKey(_) | Self::NotUtf8(_) | Self::Misfit { .. } => {
                Some(hint![Setting::Rejects, " sets faulty lines aside"])
            }
            Self::Missing(field) => Some(hint![
                "allow missing values with ",
                Setting::declare(field.clone().with_nullable(true))
            ]),
            Self::LateKey(name) => Some(hint![
                "select the columns that you need, or declare it, as with ",
                as_text(name)
            ]),
            Self::TooDeep | Self::TooManyKeys | Self::NoKeys | Self::OutdatedTypes => None,
        }
    }
}

/// The start of a value or a key, as a message shows it.
pub fn shown(text: &[u8]) -> String {
    excerpt(text, MAX_SHOWN_CHARS)
}

/// The first fault of a line.
pub struct LineFault {
    /// What it is.
    pub cause: JsonlError,
    /// The column at fault, if the fault is that of one.
    pub column: Option<usize>,
}

/// Where a line is in its chunk.
#[derive(Clone, Copy, Default)]
pub struct LinePlace {
    /// The records before it.
    pub record: u32,
    /// The lines before it.
    pub line: u32,
}

impl LineFault {
    /// The error for a line with this `text`.
    pub fn error(&self, place: LinePlace, text: &[u8]) -> Error {
        let mut report = self.cause.clone().report();
        report.record = Some(place.record.into());
        report.line = Some(place.line.into());
        report.record_text = Some(record_excerpt(text));
        if let JsonlError::Misfit { field, .. } | JsonlError::Missing(field) = &self.cause {
            report.column = self.column.map(|column| (column + 1, field.name().into()));
            report.expected = Some(type_text(field));
        }
        if let JsonlError::Misfit { found, .. } | JsonlError::Syntax { found, .. } = &self.cause {
            report.found = Some(found.clone());
        }
        report.error()
    }
}

struct RejectedLine {
    fault: LineFault,
    place: LinePlace,
    /// Its bytes in [`Faults::text`].
    text: Range<usize>,
}

/// Some faulty lines of one chunk, in order.
pub struct Faults {
    lines: Buffer<RejectedLine>,
    text: Buffer<u8>,
    charge: Charge,
}

impl Faults {
    /// An empty collection.
    pub fn new(budget: &Budget) -> Self {
        Self {
            lines: Buffer::new(budget),
            text: Buffer::new(budget),
            charge: budget.open(),
        }
    }

    /// Adds a line.
    ///
    /// # Errors
    ///
    /// If the budget is used up.
    pub fn add(&mut self, fault: LineFault, place: LinePlace, text: &[u8]) -> Result<()> {
        let start = self.text.len();
        self.charge.resize(self.charge.bytes() + FAULT_BYTES)?;
        self.text.extend(text)?;
        self.lines.push(RejectedLine {
            fault,
            place,
            text: start..self.text.len(),
        })
    }

    /// The number of lines.
    pub fn count(&self) -> usize {
        self.lines.len()
    }
}

impl FaultBatch for Faults {
    fn bytes(&self) -> usize {
        self.lines.charged_bytes() + self.text.charged_bytes() + self.charge.bytes()
    }

    fn records(&self) -> Box<dyn Iterator<Item = FaultyRecord<'_>> + '_> {
        Box::new(self.lines.iter().map(|line| FaultyRecord {
            record: line.place.record.into(),
            line: Some(line.place.line.into()),
            // The fault of a whole line is put at its start, as that of a whole record of CSV is.
            field: Some(line.fault.column.unwrap_or(0) as u64),
            fault: line.fault.cause.fault().code().as_bytes(),
            text: &self.text[line.text.clone()],
        }))
    }

    fn counts(&self) -> Box<dyn Iterator<Item = (Option<usize>, u64)> + '_> {
        Box::new(self.lines.iter().map(|line| (line.fault.column, 1)))
    }

    fn errors<'a>(&'a self, start: &'a FilePosition) -> Box<dyn Iterator<Item = Error> + 'a> {
        let error = |line: &RejectedLine| {
            start.rebase(line.fault.error(line.place, &self.text[line.text.clone()]))
        };
        Box::new(self.lines.iter().map(error))
    }
}
