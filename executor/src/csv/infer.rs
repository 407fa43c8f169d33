//! The dialect and the types of a file, from a sample and then from the fields that do not fit.
//!
//! A run under the sample's guess checks every field, so if it succeeds the whole file agrees. If not, a survey goes
//! over the file with the same fast checks and shows only the misfits to the sniffer, until the guess stops changing.

use std::{
    io::Cursor,
    ops::Range,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use tamis_parser::{
    csv::{Columns, Fields, distinct_names},
    dialect::{Dialect, Rules, on},
    field::Role,
    sniff::{Evidence, Guess, Resolved, layout, offered_unit, resolve},
};
use tamis_vm::{
    ErrorKind, Result, bits,
    budget::Budget,
    error::Fault,
    schema::{Field, Schema},
    types::{DataType, Family, traits},
};

use super::{header, text::Body};
use crate::{crew::lock, plan::Files};

/// The records of a file's sample that are looked at. A survey finds whatever else matters.
const SAMPLE_FIELDS: usize = 8_000;

/// After this many plain errors, a declared column is no longer searched for another spelling.
const PATIENCE: usize = 1000;

pub struct Inference {
    sniff: bool,
    /// What was given, and what the start of the file showed.
    pub given: Dialect,
    pub resolved: Resolved,
    names: Vec<String>,
    units: Option<Vec<String>>,
    declared: Vec<Option<Field>>,
    evidence: Vec<Evidence>,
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
    /// With `is_all_seen`, no survey can follow, so every record of the sample counts.
    pub fn new(files: &Files, sample: &[u8], is_whole: bool, is_all_seen: bool) -> Result<Self> {
        let given = if files.sniff {
            layout(sample, is_whole, &files.dialect, files.schema.as_ref())?
        } else {
            files.dialect.clone()
        };
        let rules = Rules::new(&given)?;
        let (header, _) =
            header::read(Body::Stream(Box::new(Cursor::new(sample.to_vec()))), &given, &rules, &Budget::unlimited())?;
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
                    vec![String::new(); width.saturating_sub(on(given.trailing_delimiter).into()).max(1)]
                };
                let names = header
                    .names
                    .clone()
                    .map(|names| Columns::named(names, &given))
                    .or_else(|| Some(unnamed(records.peek()?.len())));
                let mut names = names.ok_or_else(header::empty_file)?;
                if files.sniff || header.names.is_none() || on(given.loose_header) || on(given.row_labels) {
                    names = distinct_names(&names);
                }
                let schema = Schema::new(names.iter().map(|name| Field::new(name, DataType::String)).collect())
                    .map_err(|error| {
                        let mut report = tamis_vm::error::Report::of(error);
                        (report.kind, report.record) = (ErrorKind::Data(Fault::Header), Some(1));
                        report.help("--loose-header gives empty and repeated names distinct ones")
                    })?;
                retyped(&schema, &files.types)?
            }
        };
        let typed: std::collections::HashSet<&str> = files.types.iter().map(Field::name).collect();
        let declared = |field: &Field| (files.schema.is_some() || typed.contains(field.name())).then(|| field.clone());
        let (fields, columns) = (
            schema.fields(),
            header
                .names
                .map_or(Ok(Columns::in_order(&schema, &given)), |names| Columns::matching(names, &schema, &given)),
        );
        let mut inference = Self {
            sniff: files.sniff,
            resolved: Resolved { dialect: given.clone(), columns: Vec::new() },
            given,
            names: fields.iter().map(|field| field.name().into()).collect(),
            units: header.units,
            declared: fields.iter().map(declared).collect(),
            evidence: vec![Evidence::default(); fields.len()],
            demoted: vec![false; fields.len()],
        };
        // A header that does not match is reported by the run.
        if let Ok(Columns { width, places, .. }) = columns {
            let most = if is_all_seen { usize::MAX } else { (SAMPLE_FIELDS / width).max(8) };
            let survey = inference.survey()?;
            for fields in records.filter(|fields| fields.len() == width).take(most) {
                places.iter().enumerate().for_each(|(column, &place)| {
                    survey.observe_field(column, &mut lock(&survey.columns[column]), fields[place])
                });
            }
            inference.evidence = survey.finish().evidence;
        }
        inference.resolve();
        Ok(inference)
    }

    fn resolve(&mut self) {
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
                None if self.demoted[column] || (!self.sniff && matches!(guess, Guess::Ambiguous(..))) => {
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
        (Field::new(&self.names[column], data_type).with_nullable(!tight || *has_gaps || role == Role::Empty), role)
    }

    /// The schema to propose: gaps only where there are any, and the units that the header offers.
    pub fn proposal(&self) -> Result<Schema> {
        let field = |column: usize| {
            let (field, role) = self.column(column, true);
            let in_row = self.units.as_ref().and_then(|units| offered_unit(units.get(column)?, true));
            let is_open = role == Role::Inferred && traits(field.data_type()).family == Family::Number;
            if is_open { field.with_unit(in_row.or_else(|| offered_unit(&self.names[column], false))) } else { field }
        };
        Schema::new((0..self.names.len()).map(field).collect())
    }

    pub fn guesses(&self) -> impl Iterator<Item = (&str, &Guess)> {
        self.names.iter().map(String::as_str).zip(self.resolved.columns.iter().map(|(guess, _)| guess))
    }

    /// Whether text with outer spaces would have led to trimming.
    pub fn may_trim(&self) -> bool {
        self.sniff && self.given.trim.is_none()
    }

    pub fn survey(&self) -> Result<Survey<'_>> {
        let columns = self
            .evidence
            .iter()
            .map(|evidence| Mutex::new(Findings { evidence: evidence.clone(), misfits: 0, errors: 0 }));
        Ok(Survey {
            inference: self,
            rules: Rules::new(&self.given)?,
            columns: columns.collect(),
            stray_quote: AtomicBool::new(false),
        })
    }

    /// Takes in what a survey found, and says whether the file must be read differently.
    pub fn learn(&mut self, found: Found, has_stray_quote: bool) -> bool {
        let reading = |own: &Self| {
            (
                own.resolved.dialect.clone(),
                (0..own.names.len()).map(|column| own.column(column, false)).collect::<Vec<_>>(),
            )
        };
        let before = reading(self);
        self.evidence = found.evidence;
        if self.sniff && (has_stray_quote || found.stray_quote) {
            self.given.stray_quotes.get_or_insert(true);
        }
        let had_gaps: Vec<bool> = self.resolved.columns.iter().map(|(_, gaps)| *gaps).collect();
        self.resolve();
        if reading(self) == before {
            for (column, misfit) in found.misfits.into_iter().enumerate() {
                let is_typed = matches!(self.resolved.columns[column].0, Guess::Typed(_) | Guess::Empty);
                self.demoted[column] |= misfit && is_typed && had_gaps[column] == self.resolved.columns[column].1;
            }
            self.resolve();
        }
        reading(self) != before
    }

    pub fn gaps(&self) -> usize {
        self.resolved.columns.iter().filter(|(_, gaps)| *gaps).count()
    }
}

/// One pass that gathers evidence.
pub struct Survey<'a> {
    inference: &'a Inference,
    rules: Rules,
    columns: Vec<Mutex<Findings>>,
    stray_quote: AtomicBool,
}

struct Findings {
    evidence: Evidence,
    misfits: usize,
    errors: usize,
}

pub struct Found {
    evidence: Vec<Evidence>,
    misfits: Vec<bool>,
    stray_quote: bool,
}

impl Survey<'_> {
    /// Takes in the `misfits` among some rows. A column with two readings is read as text, so all its rows count.
    pub fn observe(&self, column: usize, fields: Fields<'_>, rows: Range<usize>, misfits: Option<&[u64]>) {
        if matches!(self.inference.resolved.columns[column].0, Guess::Ambiguous(..)) {
            let findings = &mut *lock(&self.columns[column]);
            rows.for_each(|row| self.observe_field(column, findings, fields.get(row)));
        } else if let Some(misfits) = misfits {
            let findings = &mut *lock(&self.columns[column]);
            findings.misfits += 1;
            bits::rows(misfits).for_each(|row| self.observe_field(column, findings, fields.get(row)));
        }
    }

    fn observe_field(&self, column: usize, findings: &mut Findings, field: &[u8]) {
        let may_trim = self.inference.may_trim();
        match &self.inference.declared[column] {
            // In a declared column, a field that no dialect could mend is an error, and says nothing of the others.
            Some(declared) if declared.data_type() != DataType::String => {
                if findings.errors < PATIENCE {
                    let mut trial = findings.evidence.clone();
                    trial.observe(field, &self.rules, may_trim);
                    if trial.is_text() { findings.errors += 1 } else { findings.evidence = trial }
                }
            }
            _ => findings.evidence.observe(field, &self.rules, may_trim),
        }
    }

    pub fn misshapen(&self, rules: &Rules, text: &[u8], start: usize) {
        self.stray_quote
            .fetch_or(matches!(rules.record(text, start, |_| {}).flaw, Some((Fault::StrayQuote, ..))), Relaxed);
    }

    pub fn finish(self) -> Found {
        let findings = self.columns.iter().map(lock).map(|findings| (findings.evidence.clone(), findings.misfits > 0));
        let (evidence, misfits) = findings.unzip();
        Found { evidence, misfits, stray_quote: self.stray_quote.into_inner() }
    }
}
