//! The decimal and thousands marks of a file other than the first.
//!
//! One file may have `1.5` and the next `4,5`, but the types of the columns are inferred for all
//! files at once. So **inference is shown the fields of a later file in a form that hides their
//! marks and quotes**, and what it finds out about marks stays true of the first file.

use std::{borrow::Cow, io::Cursor};

use tamis_core::{Result, budget::Budget, schema::Schema};
use tamis_parser::{
    csv::Columns,
    dialect::{Dialect, Rules},
    field::{
        lenient::{self, Scratch},
        strict::Digits,
    },
    sniff::{Column, Guess, TypeObservations, resolve},
};

use super::{header::read_header, sample::SampleRows};
use crate::formats::text_input::{body::Body, sample::Sample};

/// What the numbers in the sample of one file show.
#[derive(Default)]
pub struct OwnMarks {
    /// The decimal mark and the thousands mark, if some number has a mark with one reading.
    marks: Option<(char, Option<char>)>,
    /// The columns of the schema whose numbers have two readings.
    ambiguous: Vec<(usize, Guess)>,
}

impl OwnMarks {
    /// Looks at the numbers of a sample, which is laid out as `dialect` says.
    pub fn of(sample: &Sample, dialect: &Dialect, schema: &Schema) -> Result<Self> {
        if dialect.decimal.is_some() || dialect.thousands.is_some() {
            return Ok(Self::default());
        }
        let rules = Rules::new(dialect)?;
        let body = Body::Stream(Box::new(Cursor::new(sample.text.clone())));
        let (header, _) = read_header(body, dialect, &rules, &Budget::unlimited())?;
        let matched = match header.names.clone() {
            Some(names) => Columns::matching(names, schema, dialect),
            None => Ok(Columns::in_order(schema, dialect)),
        };
        // A header that does not match is reported by the run.
        let Ok(matched) = matched else {
            return Ok(Self::default());
        };

        let mut columns = vec![TypeObservations::default(); matched.places.len()];
        let mut has_marks = vec![false; columns.len()];
        for fields in SampleRows::new(sample, dialect, &rules, &header)
            .filter(|fields| fields.len() == matched.width)
        {
            for (column, &place) in matched.places.iter().enumerate() {
                let field = fields[place];
                let is_marked = has_mark(rules.unquote(field.trim_ascii()).0);
                has_marks[column] |= is_marked;
                // Only marks matter here, and dates are slow to observe.
                if is_marked {
                    columns[column].observe(field, &rules, true);
                }
            }
        }
        let mut inputs = Vec::with_capacity(columns.len());
        for (observations, field) in columns.iter().zip(schema.fields()) {
            inputs.push(Column {
                name: field.name(),
                observations,
                declared: None,
                given: &rules,
            });
        }
        let resolved = resolve(dialect, &inputs);
        let mut own = Self::default();
        for (column, found) in resolved.columns.into_iter().enumerate() {
            match found.guess {
                Guess::Ambiguous(..) => own.ambiguous.push((column, found.guess)),
                Guess::Typed(_) if has_marks[column] => {
                    let found = &resolved.dialect;
                    let decimal = char::from(Rules::new(found)?.decimal);
                    own.marks = Some((decimal, found.thousands));
                }
                _ => {}
            }
        }
        Ok(own)
    }

    /// Whether the file has shown its marks.
    pub fn are_known(&self) -> bool {
        self.marks.is_some()
    }

    /// The columns whose numbers have two readings, with the guess that says so.
    pub fn ambiguous_columns(&self) -> &[(usize, Guess)] {
        &self.ambiguous
    }

    /// Puts these marks in place of the shared ones.
    pub fn apply(&self, dialect: &mut Dialect) {
        let Some((decimal, thousands)) = self.marks else {
            return;
        };
        let implied_decimal = if dialect.thousands == Some('.') {
            ','
        } else {
            '.'
        };
        if dialect.decimal.unwrap_or(implied_decimal) == decimal {
            dialect.thousands = thousands.or(dialect.thousands);
        } else {
            dialect.decimal = Some(decimal).filter(|&mark| mark != '.');
            dialect.thousands = thousands;
        }
    }
}

/// Whether `text` is made like a number, and has a mark among its digits. A date such as
/// `01.02.2024` is not, since it ends in four digits after a second point.
fn has_mark(text: &[u8]) -> bool {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    let is_numeric =
        |byte: &u8| byte.is_ascii_digit() || b".,' ".contains(byte) || !byte.is_ascii();
    let is_date =
        matches!(digits, [.., b'.', _, _, _, _]) && memchr::memchr_iter(b'.', digits).count() == 2;
    digits.iter().all(is_numeric)
        && digits.iter().any(u8::is_ascii_digit)
        && !digits.iter().all(u8::is_ascii_digit)
        && !is_date
}

/// How the fields of a file are rewritten for inference, which reads them as the first file's.
#[derive(Clone, Copy, Default)]
pub struct Respelling {
    /// Whether the file has its own marks for numbers.
    pub hides_marks: bool,
    /// The quote of the first file.
    pub quote: Option<u8>,
}

impl Respelling {
    /// Rewrites a raw field that was read under `rules`. `1.234,5` becomes `1234e0`, which has
    /// the same type whatever the marks are.
    pub fn apply<'a>(self, field: &'a [u8], rules: &Rules) -> Cow<'a, [u8]> {
        let (text, is_quoted) = rules.unquote(field);
        let mut scratch = Scratch::default();
        if self.hides_marks
            && let Some(plain) = lenient::number(text, rules.decimal, rules.thousands, &mut scratch)
            && let Some(digits) = Digits::of(plain)
            && !digits.exponent
            && !digits.has_leading_zero()
        {
            return Cow::Owned(match digits.fraction {
                // Only whether it has a fraction matters, and how long its whole part is.
                Some(_) if digits.whole.is_empty() => b"0e0".to_vec(),
                Some(_) => [digits.whole, b"e0"].concat(),
                None => plain.to_vec(),
            });
        }
        match self.quote {
            Some(quote) if is_quoted && self.quote != rules.quote => {
                Cow::Owned([&[quote], text, &[quote]].concat())
            }
            _ if rules.whitespace => Cow::Borrowed(rules.trimmed(field)),
            _ => Cow::Borrowed(field),
        }
    }
}
