//! From the first record of a file to the columns of a schema.

use std::collections::{HashMap, HashSet};

use tamis_core::{
    ErrorKind, Result,
    error::{Fault, Report, excerpt},
    schema::{Field, MAX_COLUMNS, Schema},
};

use super::fault::structure_fault;
use crate::dialect::{Dialect, Rules, on};

/// The length of the first line without its end and with it, if it ends.
pub fn line_length(data: &[u8], cr_line_ends: bool) -> Option<(usize, usize)> {
    let at = memchr::memchr2(b'\n', if cr_line_ends { b'\r' } else { b'\n' }, data)?;
    Some(if data[at..].starts_with(b"\r\n") {
        (at, at + 2)
    } else {
        (at - usize::from(data[..at].ends_with(b"\r")), at + 1)
    })
}

/// The names in a header, as they stand.
pub fn names(rules: &Rules, header: &[u8]) -> Result<Vec<String>> {
    let (fields, record) = rules.split(header, 0);
    let fault =
        (0..fields.len()).find_map(|column| structure_fault(&record, column, fields[column]));
    if let Some(flaw) = fault {
        let mut report = flaw.report(rules, None);
        (report.record, report.column) = (Some(1), Some((flaw.column + 1, String::new())));
        return Err(report.error());
    }
    if fields.len() > MAX_COLUMNS {
        return Err(header_fault(format_args!(
            "the header exceeds the limit of {MAX_COLUMNS} columns"
        ))
        .error());
    }
    Ok(fields
        .iter()
        .map(|field| String::from_utf8_lossy(&rules.text(field)).into_owned())
        .collect())
}

/// Names without outer spaces, of which none is empty and no two are the same: `column_3`, `x_2`.
pub fn distinct_names(names: &[String]) -> Vec<String> {
    let given: HashSet<&str> = names.iter().map(|name| name.trim()).collect();
    let (mut taken, mut last_suffix) = (HashSet::new(), HashMap::new());
    let distinct = |(index, name): (usize, &String)| {
        let own = name.trim();
        let stem = if own.is_empty() {
            format!("column_{}", index + 1)
        } else {
            own.into()
        };
        let mut name = stem.clone();
        while taken.contains(&name) || (name != own && given.contains(name.as_str())) {
            let suffix = last_suffix.entry(stem.clone()).or_insert(1);
            *suffix += 1;
            name = format!("{stem}_{suffix}");
        }
        taken.insert(name.clone());
        name
    };
    names.iter().enumerate().map(distinct).collect()
}

fn header_fault(message: impl std::fmt::Display) -> Box<Report> {
    let mut report = Report::new(ErrorKind::Data(Fault::Header), message);
    report.record = Some(1);
    report
}

/// How the fields of a record map onto a schema.
#[derive(Clone, Debug)]
pub struct Columns {
    /// Fields in each record, with the empty one after a trailing delimiter.
    pub width: usize,
    /// For each column of the schema, its field.
    pub places: Vec<usize>,
    /// Whether the header is not simply the names of the schema.
    pub is_loose: bool,
}

impl Columns {
    pub fn in_order(schema: &Schema, dialect: &Dialect) -> Self {
        let count = schema.fields().len();
        Self {
            width: count + usize::from(on(dialect.trailing_delimiter)),
            places: (0..count).collect(),
            is_loose: false,
        }
    }

    /// The header's names, with the one that row labels lack and without the one that a trailing
    /// delimiter adds.
    pub fn named(mut names: Vec<String>, dialect: &Dialect) -> Vec<String> {
        if on(dialect.row_labels) {
            names.insert(0, String::new());
        }
        if on(dialect.trailing_delimiter) && names.len() > 1 {
            names.pop_if(|last| last.trim().is_empty());
        }
        names
    }

    pub fn matching(names: Vec<String>, schema: &Schema, dialect: &Dialect) -> Result<Self> {
        let mut names = Self::named(names, dialect);
        if on(dialect.row_labels) || on(dialect.loose_header) {
            names = distinct_names(&names);
        }
        let wanted: Vec<&str> = schema.fields().iter().map(Field::name).collect();
        if names == wanted {
            return Ok(Self::in_order(schema, dialect));
        }
        if !on(dialect.loose_header) {
            let column = names
                .iter()
                .zip(&wanted)
                .take_while(|(found, wanted)| found == wanted)
                .count();
            let show = |name: Option<&str>| {
                name.map_or("the end of the header".into(), |name| {
                    format!("the name \"{}\"", excerpt(name.as_bytes(), 60))
                })
            };
            let mut report = Report::mismatch(
                Fault::Header,
                show(wanted.get(column).copied()),
                show(names.get(column).map(|n| &**n)),
            );
            (report.record, report.column) = (Some(1), Some((column + 1, String::new())));
            return Err(report
                .help("a header lists the schema's names in order; --loose-header matches them by name")
                .error());
        }
        let fold = |name: &str| name.trim().to_lowercase();
        let exact: HashMap<&str, usize> = names.iter().map(String::as_str).zip(0..).collect();
        let mut folded = HashMap::<String, Vec<usize>>::new();
        for (place, name) in names
            .iter()
            .enumerate()
            .filter(|(_, name)| schema.position(name).is_none())
        {
            folded.entry(fold(name)).or_default().push(place);
        }
        let place = |name: &&str| match exact
            .get(name)
            .map(|&place| vec![place])
            .or_else(|| folded.remove(&fold(name)))
            .as_deref()
        {
            Some(&[place]) => Ok(place),
            Some(_) => Err(header_fault(format_args!(
                "several names in the header differ from {name:?} only in case"
            ))
            .error()),
            None => {
                let shown = excerpt(names.join(", ").as_bytes(), 200);
                Err(
                    header_fault(format_args!("the header has no column {name:?}"))
                        .help(format_args!("it has {shown}"))
                        .error(),
                )
            }
        };
        let places = wanted.iter().map(place).collect::<Result<_>>()?;
        Ok(Self {
            width: names.len() + usize::from(on(dialect.trailing_delimiter)),
            places,
            is_loose: true,
        })
    }
}
