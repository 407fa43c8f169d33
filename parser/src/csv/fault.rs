//! The first fault of a record, and the words for it. Fast paths only find the record, so no
//! message depends on them.

use tamis_core::{
    error::{Fault, Report, excerpt},
    schema::Field,
    types::{DataType, Family, traits},
};

use super::Record;
use crate::{
    dialect::Rules,
    field::{Reader, Role, strict::Digits},
    sniff::TOKENS,
};

#[derive(Clone, Copy, Debug)]
pub struct Flaw<'a> {
    pub fault: Fault,
    /// From 0. For a wrong number of fields, the first that is absent or extra.
    pub column: usize,
    /// The field, as it stands.
    pub text: &'a [u8],
    /// The fields found and expected.
    pub counts: [usize; 2],
}

pub(super) fn structure_fault<'a>(
    record: &Record,
    column: usize,
    text: &'a [u8],
) -> Option<Flaw<'a>> {
    let fault = match record.flaw {
        _ if text.contains(&0) => Fault::Nul,
        Some((fault, _, flawed)) if flawed == column => fault,
        _ if simdutf8::basic::from_utf8(text).is_err() => Fault::Encoding,
        _ => return None,
    };
    Some(Flaw {
        fault,
        column,
        text,
        counts: [record.fields; 2],
    })
}

/// The record at `start`, its first fault, and where the field at fault starts. `readers` has one
/// for each field.
pub fn diagnose<'a>(
    rules: &Rules,
    readers: &[Reader],
    data: &'a [u8],
    start: usize,
) -> (Record, Option<(Flaw<'a>, usize)>) {
    let record = rules.record(data, start, |_| {});
    let counts = [record.fields, readers.len()];
    // With the wrong number of fields, none can be trusted to be in its column.
    let miscounted = record.flaw.is_none() && record.fields != readers.len();
    let (mut first, mut from, mut column) = (None, start, 0);
    rules.record(data, start, |end| {
        let text = &data[from..end];
        // A type that was inferred knows nothing of a flawed record.
        let applies = |reader: &&Reader| {
            !miscounted && (record.flaw.is_none() || reader.role() == Role::Declared)
        };
        let of_type = || readers.get(column).filter(applies)?.check(text).err();
        if first.is_none() {
            let flaw = structure_fault(&record, column, text).or_else(|| {
                Some(Flaw {
                    fault: of_type()?,
                    column,
                    text,
                    counts,
                })
            });
            first = flaw.map(|flaw| (flaw, from));
        }
        (from, column) = (end + 1, column + 1);
    });
    let count = Flaw {
        fault: Fault::FieldCount,
        column: record.fields.min(readers.len()),
        text: &[],
        counts,
    };
    (record, first.or(miscounted.then_some((count, start))))
}

impl Flaw<'_> {
    /// What was expected, what was found and what to do, but not where.
    pub fn report(&self, rules: &Rules, reader: Option<&Reader>) -> Box<Report> {
        let shown = |text: &[u8]| format!("\"{}\"", excerpt(text, 60));
        let raw = excerpt(self.text, 60);
        let field = reader.and_then(Reader::field);
        let (expected, found, help): (String, String, String) = match self.fault {
            Fault::FieldCount => {
                let help = match self.counts {
                    [found, wanted] if found > wanted => "a field that holds the delimiter needs quotes; --rejects FILE sets such records aside",
                    _ => "--skip-footer N, --skip-blank and --comment '#' leave out lines that are not data; --rejects FILE sets such records aside",
                };
                let plural = if self.counts[1] == 1 { "" } else { "s" };
                (format!("{} field{plural}", self.counts[1]), self.counts[0].to_string(), help.into())
            }
            Fault::StrayQuote => ("no quote in an unquoted field".into(), raw, "--stray-quotes reads it as text".into()),
            Fault::TextAfterQuote => (
                "the field to end at its closing quote".into(),
                raw,
                r"a quote inside quotes is doubled; --escape '\' reads backslash escapes, and --no-quotes takes quotes as text".into(),
            ),
            Fault::UnclosedQuote => (
                "a closing quote".into(),
                format!("the end of the file, after {raw}"),
                "the file may be cut short; --no-quotes takes quotes as text".into(),
            ),
            Fault::LineEnd => ("LF or CRLF".into(), "a bare CR".into(), "--cr-line-ends takes it as a line end".into()),
            Fault::Nul => ("text".into(), format!("a NUL in {}", shown(self.text)), "if the file is UTF-16, pass --encoding utf-16le".into()),
            Fault::Encoding => ("UTF-8".into(), shown(self.text), "name the file's encoding, such as --encoding windows-1252".into()),
            Fault::Missing => (
                field.map_or(String::new(), |field| field.data_type().to_string()),
                "a missing value".into(),
                format!("allow gaps with a `?`: {}", field.map_or(String::new(), |field| field.clone().with_nullable(true).to_string())),
            ),
            _ => {
                let text = rules.text(self.text);
                match (field, reader.map(Reader::role)) {
                    (Some(field), Some(Role::Declared)) => (field.data_type().to_string(), shown(&text), type_help(field, &text)),
                    (Some(field), Some(Role::Empty)) => ("a gap".into(), shown(&text), inferred_help(field, &text)),
                    (Some(field), _) => (field.data_type().to_string(), shown(&text), inferred_help(field, &text)),
                    _ => ("nothing after the last delimiter".into(), shown(&text), "pass --trailing-delimiter=false".into()),
                }
            }
        };
        Report::mismatch(self.fault, expected, found).help(help)
    }
}

fn retyped(field: &Field, data_type: DataType) -> Field {
    Field::new(field.name(), data_type).with_nullable(true)
}

fn inferred_help(field: &Field, text: &[u8]) -> String {
    let is_real = matches!(field.data_type(), DataType::Int64 | DataType::String)
        && Digits::of(text)
            .is_some_and(|digits| !digits.has_leading_zero() && digits.whole.len() <= 15);
    let advice = match TOKENS.iter().find(|token| token.as_bytes() == text) {
        Some(token) => format!("if this stands for a gap, pass --missing '{token}'"),
        None if is_real => format!(
            "declare it, such as --type '{}'",
            retyped(field, DataType::Float64)
        ),
        None => format!(
            "declare it, such as --type '{}'",
            retyped(field, DataType::String)
        ),
    };
    format!("the type was inferred from the rows before; {advice}")
}

fn type_help(field: &Field, text: &[u8]) -> String {
    let shown = excerpt(text, 60);
    let has_digits = text.iter().any(u8::is_ascii_digit);
    match traits(field.data_type()).family {
        _ if text.trim_ascii() != text => "--trim drops the spaces around a field".into(),
        _ if text.is_empty() => "if this stands for a gap, pass --missing '', and --quoted-missing if it is in quotes".into(),
        Family::Bool => format!("name the words for a Bool, as in --true '{shown}' or --false '{shown}'"),
        _ if !has_digits => format!("if this stands for a gap, pass --missing '{shown}'"),
        Family::Number if text.starts_with(b"+") => "--plus-signs allows a + before a number".into(),
        Family::Number if text.contains(&b',') => "say what the comma is: --decimal , or --thousands ,".into(),
        Family::Date | Family::WallClock => "dates are written like 2024-03-01, unless --date-format says otherwise".into(),
        Family::Instant => {
            "an instant is written like 2024-03-01T12:00:00Z, from 1677-09-22 to 2262-04-10; see --utc-offset and --date-format".into()
        }
        _ => format!("--rejects FILE sets such records aside, and --type '{}' reads the column as text", retyped(field, DataType::String)),
    }
}
