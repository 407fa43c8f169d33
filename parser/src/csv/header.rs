//! Reads the names in the first record of a file, and matches them with the columns of a schema.
//!
//! The result is [`Columns`], which says in which field of a record each column lies. A file may
//! have more fields than the schema has columns, and in another order, so **the number of a column
//! is not the number of its field**.

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
use tamis_core::{
    Result,
    error::excerpt,
    schema::{Field, MAX_COLUMNS, Schema},
};

use super::{error::HeaderError, fault::structure_fault};
use crate::dialect::{Dialect, Rules, on};

/// The characters that a hint spends on listing the names of a header: two or three lines.
const MAX_LISTED_CHARS: usize = 200;

/// Returns the names in a header, without quotes and escapes. They may be empty or repeated.
pub fn names(rules: &Rules, header: &[u8]) -> Result<Vec<String>> {
    let (fields, record) = rules.split(header, 0);
    for (column, field) in fields.iter().enumerate() {
        if let Some(fault) = structure_fault(&record, column, field) {
            let mut report = fault.report(rules, &[], header);
            report.record = Some(1);
            report.column = Some((column + 1, String::new()));
            return Err(report.error());
        }
    }
    if fields.len() > MAX_COLUMNS {
        return Err(HeaderError::TooManyColumns.report_at_header().error());
    }
    Ok(fields
        .iter()
        .map(|field| String::from_utf8_lossy(&rules.text(field)).into_owned())
        .collect())
}

/// Trims the names, and renames those that are empty or repeated.
///
/// `x`, `x` and an empty name become `x`, `x_2` and `column_3`. A new name never takes one that the
/// header itself has, even further on.
pub fn distinct_names(names: &[String]) -> Vec<String> {
    let in_header: HashSet<&str> = names.iter().map(|name| name.trim()).collect();
    let mut taken = HashSet::new();
    // Each stem resumes from its last suffix, so that many equal names take linear time.
    let mut last_suffixes = HashMap::new();
    let mut distinct = Vec::with_capacity(names.len());
    for (index, original) in names.iter().enumerate() {
        let original = original.trim();
        let stem = if original.is_empty() {
            format!("column_{}", index + 1)
        } else {
            original.into()
        };
        let mut name = stem.clone();
        while taken.contains(&name) || (name != original && in_header.contains(name.as_str())) {
            let suffix = last_suffixes.entry(stem.clone()).or_insert(1);
            *suffix += 1;
            name = format!("{stem}_{suffix}");
        }
        taken.insert(name.clone());
        distinct.push(name);
    }
    distinct
}

/// The form in which two names are equal if they differ only in case or in the spaces around them.
pub fn folded_name(name: &str) -> String {
    name.trim().to_lowercase()
}

/// How the fields of a record map onto the columns of a schema.
#[derive(Clone, Debug)]
pub struct Columns {
    /// The number of fields in each record, including the empty one after a trailing delimiter.
    pub width: usize,
    /// For each column of the schema, the number of its field, from 0.
    pub places: Vec<usize>,
    /// Whether the header is anything other than the names of the schema in order.
    pub is_loose: bool,
}

impl Columns {
    /// The mapping for a file whose fields are the columns of the schema, in order.
    pub fn in_order(schema: &Schema, dialect: &Dialect) -> Self {
        let count = schema.fields().len();
        Self {
            width: count + usize::from(on(dialect.trailing_delimiter)),
            places: (0..count).collect(),
            is_loose: false,
        }
    }

    /// Makes a header have one name for each column. It adds an empty name over the row labels,
    /// and removes the empty ones after the delimiters at its end.
    pub fn named(mut names: Vec<String>, dialect: &Dialect) -> Vec<String> {
        if on(dialect.row_labels) {
            names.insert(0, String::new());
        }
        let unnamed = names
            .iter()
            .skip(1)
            .rev()
            .take_while(|name| name.trim().is_empty());
        let max_dropped = match on(dialect.header_delimiter) {
            true => usize::MAX,
            false => usize::from(on(dialect.trailing_delimiter)),
        };
        names.truncate(names.len() - unnamed.take(max_dropped).count());
        names
    }

    /// The mapping for a file whose header has these names.
    ///
    /// They must be those of the schema in order, unless the dialect has `loose_header`.
    pub fn matching(names: Vec<String>, schema: &Schema, dialect: &Dialect) -> Result<Self> {
        let mut names = Self::named(names, dialect);
        if on(dialect.row_labels) || on(dialect.loose_header) {
            let distinct = distinct_names(&names);
            let is_declared = |name: &str| schema.position(name).is_some();
            let mut pairs = names.iter().zip(&distinct);
            if let Some((name, _)) = pairs.find(|(old, new)| is_declared(old) && !is_declared(new))
            {
                return Err(HeaderError::AmbiguousName(name.clone())
                    .report_at_header()
                    .error());
            }
            names = distinct;
        }
        let expected: Vec<&str> = schema.fields().iter().map(Field::name).collect();
        if names == expected {
            return Ok(Self::in_order(schema, dialect));
        }
        if !on(dialect.loose_header) {
            let cause = first_difference(&names, &expected);
            return Err(cause.report_at_header().error());
        }
        let places = match_by_name(&names, schema).map_err(HeaderError::report_at_header)?;
        Ok(Self {
            width: names.len() + usize::from(on(dialect.trailing_delimiter)),
            places,
            is_loose: true,
        })
    }
}

/// The error for the first column at which two different lists of names disagree.
fn first_difference(names: &[String], expected: &[&str]) -> HeaderError {
    let column = names
        .iter()
        .zip(expected)
        .take_while(|(found, expected)| found == expected)
        .count();
    HeaderError::WrongName {
        column,
        expected: expected.get(column).map(|name| name.to_string()),
        found: names.get(column).cloned(),
    }
}

/// Finds the field of each column: the one with exactly its name, or else the only one whose name
/// differs in nothing but case and outer spaces. No field is given to two columns.
fn match_by_name(names: &[String], schema: &Schema) -> Result<Vec<usize>, HeaderError> {
    let exact: HashMap<&str, usize> = names.iter().map(String::as_str).zip(0..).collect();
    let mut unclaimed = HashMap::<String, Vec<usize>>::new();
    for (place, name) in names.iter().enumerate() {
        if schema.position(name).is_none() {
            unclaimed.entry(folded_name(name)).or_default().push(place);
        }
    }

    let mut places = Vec::with_capacity(schema.fields().len());
    for field in schema.fields() {
        let name = field.name();
        if let Some(&place) = exact.get(name) {
            places.push(place);
            continue;
        }
        match unclaimed.remove(&folded_name(name)).as_deref() {
            Some(&[place]) => places.push(place),
            Some(_) => return Err(HeaderError::AmbiguousName(name.into())),
            None => {
                return Err(HeaderError::NoSuchColumn {
                    name: name.into(),
                    available: excerpt(names.join(", ").as_bytes(), MAX_LISTED_CHARS),
                });
            }
        }
    }
    Ok(places)
}
