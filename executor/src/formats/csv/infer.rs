//! The dialect and the types of a file, from a sample and then from the fields that do not fit.
//!
//! A pass checks every field under the present guess, so if it succeeds the whole file agrees. Only
//! the fields that do not fit are shown to the sniffer; `widen` does that, and decides whether the
//! pass can go on.

use std::io::Cursor;

use tamis_core::{
    ErrorKind, Result,
    budget::Budget,
    error::Fault,
    schema::{Field, Schema},
    types::{DataType, Family, traits},
};
use tamis_parser::{
    csv::{Columns, distinct_names},
    dialect::{Dialect, Rules, on},
    field::Role,
    sniff::{Guess, Resolved, TypeObservations, layout, offered_unit, resolve},
};

use super::{header, text::Body};
use crate::plan::Files;

/// The fields of a file's sample that are looked at. A pass finds whatever else matters.
const SAMPLE_FIELDS: usize = 8_000;

/// After this many plain errors, a declared column is no longer searched for another spelling.
const PATIENCE: usize = 1000;

/// The evidence so far, and the guess that it leads to.
#[derive(Clone)]
pub struct Inference {
    sniff: bool,
    /// What was given, and what the start of the file showed.
    pub given: Dialect,
    /// `given`, as the sniffer reads fields in it.
    rules: Rules,
    pub resolved: Resolved,
    names: Vec<String>,
    units: Option<Vec<String>>,
    declared: Vec<Option<Field>>,
    evidence: Vec<TypeObservations>,
    /// For each declared column, the fields that no dialect could mend.
    errors: Vec<usize>,
    /// Columns that no type fits after all.
    demoted: Vec<bool>,
}

/// `schema` with the columns that `types` declares replaced.
pub fn retyped(schema: &Schema, types: &[Field]) -> Result<Schema> {
    if types.is_empty() {
        return Ok(schema.clone());
    }
    let mut fields = schema.fields().to_vec();
    for field in types {
        fields[schema.find(field.name(), ErrorKind::Schema)?] = field.clone();
    }
    Schema::new(fields)
}

impl Inference {
    /// With `is_all_seen`, no more can be learnt later, so every record of the sample counts.
    pub fn new(files: &Files, sample: &[u8], is_whole: bool, is_all_seen: bool) -> Result<Self> {
        let given = if files.sniff {
            layout(sample, is_whole, &files.dialect, files.schema.as_ref())?
        } else {
            files.dialect.clone()
        };
        let rules = Rules::new(&given)?;
        let (header, _) = header::read(
            Body::Stream(Box::new(Cursor::new(sample.to_vec()))),
            &given,
            &rules,
            &Budget::unlimited(),
        )?;
        let mut at = header.bytes as usize;
        let mut records = std::iter::from_fn(|| {
            let (fields, record) = (at < sample.len()).then(|| rules.split(sample, at))?;
            let is_blank = rules.skip_blank && rules.is_blank(&sample[at..record.end]);
            at = record.next;
            (record.complete || is_whole).then_some((fields, record.flaw.is_none() && !is_blank))
        })
        .filter_map(|(fields, is_row)| (is_row && !fields.is_empty()).then_some(fields))
        .peekable();
        let schema = match &files.schema {
            Some(schema) => retyped(schema, &files.types)?,
            None => {
                let unnamed = |width: usize| {
                    vec![
                        String::new();
                        width
                            .saturating_sub(on(given.trailing_delimiter).into())
                            .max(1)
                    ]
                };
                let names = header
                    .names
                    .clone()
                    .map(|names| Columns::named(names, &given))
                    .or_else(|| Some(unnamed(records.peek()?.len())));
                let mut names = names.ok_or_else(header::empty_file)?;
                if files.sniff
                    || header.names.is_none()
                    || on(given.loose_header)
                    || on(given.row_labels)
                {
                    names = distinct_names(&names);
                }
                let schema = Schema::new(
                    names
                        .iter()
                        .map(|name| Field::new(name, DataType::String))
                        .collect(),
                )
                .map_err(|error| {
                    let mut report = tamis_core::error::Report::of(error);
                    (report.kind, report.record) = (ErrorKind::Data(Fault::Header), Some(1));
                    report.help("--loose-header gives empty and repeated names distinct ones")
                })?;
                retyped(&schema, &files.types)?
            }
        };
        let typed: std::collections::HashSet<&str> = files.types.iter().map(Field::name).collect();
        let declared = |field: &Field| {
            (files.schema.is_some() || typed.contains(field.name())).then(|| field.clone())
        };
        let (fields, columns) = (
            schema.fields(),
            header
                .names
                .map_or(Ok(Columns::in_order(&schema, &given)), |names| {
                    Columns::matching(names, &schema, &given)
                }),
        );
        let mut inference = Self {
            sniff: files.sniff,
            resolved: Resolved {
                dialect: given.clone(),
                columns: Vec::new(),
            },
            given,
            rules: rules.clone(),
            names: fields.iter().map(|field| field.name().into()).collect(),
            units: header.units,
            declared: fields.iter().map(declared).collect(),
            evidence: vec![TypeObservations::default(); fields.len()],
            errors: vec![0; fields.len()],
            demoted: vec![false; fields.len()],
        };
        // A header that does not match is reported by the run.
        if let Ok(Columns { width, places, .. }) = columns {
            let most = if is_all_seen {
                usize::MAX
            } else {
                (SAMPLE_FIELDS / width).max(8)
            };
            for fields in records.filter(|fields| fields.len() == width).take(most) {
                for (column, &place) in places.iter().enumerate() {
                    inference.observe(column, fields[place]);
                }
            }
        }
        inference.resolve();
        Ok(inference)
    }

    /// Makes the guess that the evidence calls for.
    pub fn resolve(&mut self) {
        let columns: Vec<_> = self
            .evidence
            .iter()
            .zip(&self.declared)
            .map(|(evidence, field)| (evidence, field.as_ref().map(Field::data_type)))
            .collect();
        self.resolved = resolve(&self.given, &columns);
        if !self.sniff {
            self.resolved.dialect = self.given.clone();
        }
        for (column, (guess, _)) in self.resolved.columns.iter_mut().enumerate() {
            match &self.declared[column] {
                Some(field) if !self.sniff => *guess = Guess::Typed(field.data_type()),
                None if self.demoted[column]
                    || (!self.sniff && matches!(guess, Guess::Ambiguous(..))) =>
                {
                    *guess = Guess::Text(Some("no type fits all its values".into()));
                }
                _ => {}
            }
        }
    }

    /// A column as a run reads it. An inferred one may have gaps, unless it is to be `tight`.
    pub fn column(&self, column: usize, tight: bool) -> (Field, Role) {
        let (guess, has_gaps) = &self.resolved.columns[column];
        let (data_type, role) = match (guess, &self.declared[column]) {
            (Guess::Typed(_), Some(field)) => return (field.clone(), Role::Declared),
            (Guess::Typed(data_type), None) => (*data_type, Role::Inferred),
            (Guess::Empty, _) => (DataType::String, Role::Empty),
            _ => (DataType::String, Role::Inferred),
        };
        (
            Field::new(&self.names[column], data_type)
                .with_nullable(!tight || *has_gaps || role == Role::Empty),
            role,
        )
    }

    /// The schema to propose: gaps only where there are any, and the units that the header offers.
    pub fn proposal(&self) -> Result<Schema> {
        let field = |column: usize| {
            let (field, role) = self.column(column, true);
            let in_row = self
                .units
                .as_ref()
                .and_then(|units| offered_unit(units.get(column)?, true));
            let is_open =
                role == Role::Inferred && traits(field.data_type()).family == Family::Number;
            if is_open {
                field.with_unit(in_row.or_else(|| offered_unit(&self.names[column], false)))
            } else {
                field
            }
        };
        Schema::new((0..self.names.len()).map(field).collect())
    }

    pub fn guesses(&self) -> impl Iterator<Item = (&str, &Guess)> {
        self.names
            .iter()
            .map(String::as_str)
            .zip(self.resolved.columns.iter().map(|(guess, _)| guess))
    }

    /// Whether text with outer spaces would have led to trimming.
    pub fn may_trim(&self) -> bool {
        self.sniff && self.given.trim.is_none()
    }

    pub fn has_ambiguity(&self) -> bool {
        self.guesses()
            .any(|(_, guess)| matches!(guess, Guess::Ambiguous(..)))
    }

    /// The columns that have two readings, or have had nothing but words such as `NA`. They are
    /// read as text, in which every field fits, so each of their fields must be shown to the
    /// sniffer.
    pub fn undecided_columns(&self) -> Vec<usize> {
        let is_undecided = |&column: &usize| match self.resolved.columns[column].0 {
            Guess::Ambiguous(..) => true,
            Guess::Text(_) => !self.evidence[column].has_values && !self.demoted[column],
            _ => false,
        };
        (0..self.names.len()).filter(is_undecided).collect()
    }

    /// Takes in a field of a column, and says whether that may change the guess.
    pub fn observe(&mut self, column: usize, field: &[u8]) -> bool {
        let may_trim = self.may_trim();
        let evidence = &mut self.evidence[column];
        if self.declared[column]
            .as_ref()
            .is_none_or(|declared| declared.data_type() == DataType::String)
        {
            evidence.observe(field, &self.rules, may_trim);
            return true;
        }
        // In a declared column, a field that no dialect could mend is an error, and says nothing of
        // the others.
        if self.errors[column] >= PATIENCE {
            return false;
        }
        let mut trial = evidence.clone();
        trial.observe(field, &self.rules, may_trim);
        if trial.is_text() {
            self.errors[column] += 1;
            return false;
        }
        *evidence = trial;
        true
    }

    /// Takes a quote inside a field as text from now on, unless the user has said otherwise.
    pub fn allow_stray_quotes(&mut self) {
        if self.sniff {
            self.given.stray_quotes.get_or_insert(true);
        }
    }

    /// Makes text of some columns, whose fields still do not fit the guess that they have led to.
    pub fn demote(&mut self, columns: &[usize]) {
        for &column in columns {
            self.demoted[column] |= matches!(
                self.resolved.columns[column].0,
                Guess::Typed(_) | Guess::Empty
            );
        }
        self.resolve();
    }
}
