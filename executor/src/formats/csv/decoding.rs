//! Maps the fields of one file onto the columns of the source, and checks its header and its units.
//!
//! **A place is not a column.** A *place* is the position of a field in this file's records, and a
//! *column* is a position in the schema. They differ when a header is matched by name, and a place
//! may have no column at all.

use std::sync::{Arc, OnceLock};

use tamis_core::{
    Error, ErrorKind, Result,
    error::{Fault, Report},
    schema::{Field, Schema},
};
use tamis_parser::{
    csv::Columns,
    dialect::{Dialect, Rules, on},
    field::{Reader, Role, strict::Digits},
    sniff::offered_unit,
};
use tamis_units::Conversion;

use super::{
    column::ColumnSpec, error::HeaderError, header::Header, marks::Respelling, repeats::Repeats,
};

/// How the records of one file are read, under one version of the types.
pub struct Decoding {
    /// The dialect, as the tokenizer uses it.
    pub rules: Arc<Rules>,
    /// For each place, the reader of its fields.
    pub readers: Vec<Reader>,
    /// The stricter readers with which some places are decoded. A field that they refuse shows that
    /// the types are outdated.
    pub strict_decoders: Vec<(usize, Reader)>,
    /// For each column, its place.
    pub places: Vec<usize>,
    /// For each place, its column, if it has one.
    pub columns: Vec<Option<usize>>,
    /// Whether the header is anything but the names of the schema in order.
    pub is_loose: bool,
    /// The records that are skipped if they come again.
    pub repeats: Repeats,
    /// How its fields are shown to inference.
    pub respelling: Respelling,
    /// Whether a record of several lines may as well be several rows.
    pub doubts_quotes: bool,
}

impl Decoding {
    /// Matches `header` with the names of `schema`. `specs` gives the type of each column.
    pub fn new(
        header: &Header,
        schema: &Schema,
        dialect: &Dialect,
        rules: Arc<Rules>,
        specs: &[ColumnSpec],
        respelling: Respelling,
    ) -> Result<Self> {
        let matched = match &header.names {
            Some(names) => Columns::matching(names.clone(), schema, dialect)
                .map_err(|error| at_header_line(error, header))?,
            None => Columns::in_order(schema, dialect),
        };
        let mut columns = vec![None; matched.width];
        for (column, &place) in matched.places.iter().enumerate() {
            columns[place] = Some(column);
        }

        let column_rules = rules.for_columns(schema)?;
        let unused_reader = Reader::unnamed(Role::Declared, &rules);
        let mut readers = Vec::with_capacity(matched.width);
        for (place, column) in columns.iter().enumerate() {
            let is_after_last_delimiter =
                on(dialect.trailing_delimiter) && place + 1 == matched.width;
            readers.push(match *column {
                Some(column) => {
                    let spec = &specs[column];
                    let mut reader = Reader::new(&spec.field, spec.role, &column_rules[column]);
                    reader.watch_tokens(spec.watched_tokens);
                    reader.watch_codes(spec.code_length);
                    reader
                }
                None if is_after_last_delimiter => Reader::unnamed(Role::Empty, &rules),
                None => unused_reader.clone(),
            });
        }
        Ok(Self {
            repeats: Repeats::new(header, &rules, &readers),
            respelling,
            doubts_quotes: false,
            strict_decoders: Vec::new(),
            rules,
            readers,
            places: matched.places,
            columns,
            is_loose: matched.is_loose,
        })
    }

    /// The name of the column at `place`, or an empty text if there is none.
    pub fn name(&self, place: usize) -> &str {
        self.readers
            .get(place)
            .and_then(Reader::field)
            .map_or("", |field| field.name())
    }

    /// Fails if the header has a column that the schema lacks.
    pub fn refuse_extra_columns(&self, header: &Header, dialect: &Dialect) -> Result<()> {
        let names = Columns::named(header.names.clone().unwrap_or_default(), dialect);
        for (place, name) in names.into_iter().enumerate() {
            if self.columns[place].is_none() {
                return Err(self.error_at(HeaderError::ExtraColumn { name }, 1, place));
            }
        }
        Ok(())
    }

    /// Fails if the row of units holds a number, or contradicts a declared unit or the row of the
    /// first file. `first_units` keeps that row between calls.
    pub fn check_units(&self, header: &Header, first_units: &OnceLock<Vec<String>>) -> Result<()> {
        let Some(row) = &header.units else {
            return Ok(());
        };
        let units: Vec<String> = self
            .places
            .iter()
            .map(|&place| row.get(place).map_or("", |text| text.trim()).to_string())
            .collect();
        let first_units = first_units.get_or_init(|| units.clone());
        for ((&place, text), first_text) in self.places.iter().zip(&units).zip(first_units) {
            if let Some(cause) = unit_error(&self.readers[place], text, first_text) {
                return Err(self.error_at(cause, header.end.records, place));
            }
        }
        Ok(())
    }

    fn error_at(&self, cause: HeaderError, record: u64, place: usize) -> Error {
        let mut report = cause.detailed_report();
        report.record = Some(record);
        report.column = Some((place + 1, self.name(place).into()));
        report.error()
    }
}

/// Gives a fault of the header the line on which the header ends.
fn at_header_line(error: Error, header: &Header) -> Error {
    let mut report = Report::of(error);
    let is_header_fault = report.kind == ErrorKind::Data(Fault::Header);
    report.line = is_header_fault.then_some(header.end.lines.max(1));
    report.error()
}

/// What is wrong with `text` as the unit of a column, which was `first_text` in the first file.
fn unit_error(reader: &Reader, text: &str, first_text: &str) -> Option<HeaderError> {
    let unit = offered_unit(text, true);
    if let Some(declared) = reader.field().and_then(Field::unit)
        && let Some(unit) = &unit
        && Conversion::between(unit, declared).is_ok_and(|conversion| !conversion.is_identity())
    {
        return Some(HeaderError::NotDeclaredUnit {
            declared: declared.to_string(),
            found: text.into(),
        });
    }
    if text != first_text && (unit.is_none() || unit != offered_unit(first_text, true)) {
        return Some(HeaderError::NotFirstUnit {
            first: first_text.into(),
            found: text.into(),
        });
    }
    // "1" is the unit of a pure number.
    if !reader.is_text() && text != "1" && Digits::of(text.as_bytes()).is_some() {
        return Some(HeaderError::NumberAsUnit { found: text.into() });
    }
    None
}
