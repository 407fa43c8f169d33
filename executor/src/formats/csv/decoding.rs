//! How the fields of one file map onto the source's columns, and whether its header and units allow
//! that.

use std::{
    fmt::Display,
    sync::{Arc, OnceLock},
};

use tamis_core::{
    ErrorKind, Result,
    error::{Fault, Report, excerpt},
    schema::{Field, Schema},
};
use tamis_parser::{
    csv::Columns,
    dialect::{Dialect, Rules, on},
    field::{Reader, Role, strict::Digits},
    sniff::offered_unit,
};
use tamis_units::Conversion;

use super::header::Header;

pub struct Decoding {
    pub rules: Arc<Rules>,
    /// One for each field of a record.
    pub readers: Vec<Reader>,
    /// For each column of the schema, its field; and for each field, its column.
    pub places: Vec<usize>,
    pub columns: Vec<Option<usize>>,
    /// Whether the header is not simply the names of the schema.
    pub is_loose: bool,
}

impl Decoding {
    /// `reader` makes the reader for a column of the schema.
    pub fn new(
        header: &Header,
        schema: &Schema,
        dialect: &Dialect,
        rules: Arc<Rules>,
        reader: impl Fn(usize, &Arc<Rules>) -> Reader,
    ) -> Result<Self> {
        let matched = header.names.clone().map_or_else(
            || Ok(Columns::in_order(schema, dialect)),
            |names| Columns::matching(names, schema, dialect),
        );
        let Columns {
            width,
            places,
            is_loose,
        } = matched.map_err(|error| {
            let mut report = Report::of(error);
            report.line = (report.kind == ErrorKind::Data(Fault::Header))
                .then_some(header.place.lines.max(1));
            report
        })?;
        let mut columns = vec![None; width];
        places
            .iter()
            .enumerate()
            .for_each(|(column, &place)| columns[place] = Some(column));
        let extra = Reader::unnamed(Role::Declared, &rules);
        let readers = columns
            .iter()
            .enumerate()
            .map(|(place, column)| match column {
                Some(column) => reader(*column, &rules),
                None if on(dialect.trailing_delimiter) && place + 1 == width => {
                    Reader::unnamed(Role::Empty, &rules)
                }
                None => extra.clone(),
            });
        Ok(Self {
            readers: readers.collect(),
            rules,
            places,
            columns,
            is_loose,
        })
    }

    /// Refuses a header that has a column which the schema lacks.
    pub fn refuse_extras(&self, header: &Header, dialect: &Dialect) -> Result<()> {
        let names = Columns::named(header.names.clone().unwrap_or_default(), dialect);
        let Some(place) = (0..names.len()).find(|&place| self.columns[place].is_none()) else {
            return Ok(());
        };
        let report = self.mismatch(place, "the columns of the first file", &names[place]);
        Err(report
            .help("--loose-header leaves out the columns that the first file lacks")
            .error())
    }

    /// Refuses a row of units that holds a value, or contradicts a declared unit or the row of the
    /// `first` file.
    pub fn check_units(&self, header: &Header, first: &OnceLock<Vec<String>>) -> Result<()> {
        let Some(row) = &header.units else {
            return Ok(());
        };
        let cell = |place: &usize| row.get(*place).map_or("", |cell| cell.trim()).to_string();
        let cells: Vec<String> = self.places.iter().map(cell).collect();
        for ((&place, cell), first) in self
            .places
            .iter()
            .zip(&cells)
            .zip(first.get_or_init(|| cells.clone()))
        {
            let (reader, unit) = (&self.readers[place], offered_unit(cell, true));
            let declared = reader.field().and_then(Field::unit);
            let differs =
                |(from, to)| Conversion::between(from, to).is_ok_and(|map| !map.is_identity());
            let expected = match declared {
                Some(declared) if unit.as_ref().is_some_and(|unit| differs((unit, declared))) => {
                    format!("the declared unit, {declared}")
                }
                _ if cell != first && (unit.is_none() || unit != offered_unit(first, true)) => {
                    format!(
                        "the unit \"{}\", as in the first file",
                        excerpt(first.as_bytes(), 60)
                    )
                }
                _ if !reader.is_text() && cell != "1" && Digits::of(cell.as_bytes()).is_some() => {
                    "a unit".into()
                }
                _ => continue,
            };
            let mut report = self.mismatch(place, expected, cell);
            report.record = Some(header.place.records);
            return Err(report
                .help("files are read together only if each has the same row of units")
                .error());
        }
        Ok(())
    }

    fn mismatch(&self, place: usize, expected: impl Display, found: &str) -> Box<Report> {
        let mut report = Report::mismatch(
            Fault::Header,
            expected,
            format_args!("\"{}\"", excerpt(found.as_bytes(), 60)),
        );
        (report.record, report.column) = (Some(1), Some((place + 1, self.name(place).into())));
        report
    }

    /// The name of a field's column, if it has one.
    pub fn name(&self, place: usize) -> &str {
        self.readers
            .get(place)
            .and_then(Reader::field)
            .map_or("", |field| field.name())
    }
}
