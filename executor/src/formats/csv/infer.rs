//! Guesses the dialect and the types, first from a sample and then from the fields that do not fit.
//!
//! A pass validates every field under the present guess, so if it succeeds the whole file agrees
//! with that guess. **Beyond the sample, the sniffer sees only the fields that do not fit**, and
//! those of undecided columns. `widen` shows them to it, and decides whether the pass can go on.

use std::{collections::HashSet, io::Cursor, iter::Peekable};

use tamis_core::{
    ErrorKind, Result,
    budget::Budget,
    schema::{Field, Schema, renamed},
    types::{DataType, Family, type_info},
};
use tamis_parser::{
    csv::{Columns, distinct_names},
    dialect::{Dialect, Rules, on},
    field::Role,
    sniff::{Guess, Resolved, TypeObservations, layout, offered_unit, resolve},
};

use super::{
    body::Body,
    error::{HeaderError, blame_header_names},
    header::{Header, read_header},
    sample::{Sample, SampleRows},
};
use crate::plan::Files;

/// The fields of a sample that are looked at, if a later pass can find whatever else matters.
const MAX_SAMPLED_FIELDS: usize = 8_000;

/// The rows of a sample that are looked at however wide they are.
const MIN_SAMPLED_ROWS: usize = 8;

/// After this many faults that no dialect could mend, a declared column is simply wrong, and its
/// fields are no longer searched for another way to write its type.
const MAX_UNMENDABLE_FAULTS: usize = 1000;

/// How a pass reads one column.
#[derive(Clone, PartialEq)]
pub struct ColumnSpec {
    /// Its name and type.
    pub field: Field,
    /// Whether that type was declared or inferred, or the column has had no value yet.
    pub role: Role,
}

/// Which inferred columns allow missing values.
#[derive(Clone, Copy, PartialEq)]
pub enum Nullability {
    /// All do, so that a late missing value changes nothing. Runs use this.
    Assumed,
    /// Only those in which one has been seen. A proposed schema uses this.
    Observed,
}

/// What has been seen so far, and the guess that it leads to.
#[derive(Clone)]
pub struct Inference {
    /// Whether the dialect is guessed too, and not only the types.
    sniffs_dialect: bool,
    /// The settings that were given, and those that the layout of the sample has shown.
    base_dialect: Dialect,
    /// The rules of `base_dialect`, by which the sniffer reads fields.
    base_rules: Rules,
    resolved: Resolved,
    /// The row of units, if the dialect has one.
    units: Option<Vec<String>>,
    columns: Vec<ColumnState>,
}

/// What is known about one column.
#[derive(Clone)]
struct ColumnState {
    name: String,
    declared: Option<Field>,
    observations: TypeObservations,
    /// If it is declared, the number of its fields that no dialect could mend.
    unmendable_faults: usize,
    /// Whether it has been made text because its fields did not fit the type that they suggested.
    is_demoted: bool,
}

impl Inference {
    /// Makes the first guess. If it `is_final`, nothing more can be learnt later, so every record
    /// of the sample counts.
    pub fn from_sample(files: &Files, sample: &Sample, is_final: bool) -> Result<Self> {
        let dialect = if files.sniff {
            let schema = files.schema.as_ref();
            layout(&sample.text, sample.is_whole, &files.dialect, schema)?
        } else {
            files.dialect.clone()
        };
        let rules = Rules::new(&dialect)?;
        let body = Body::Stream(Box::new(Cursor::new(sample.text.clone())));
        let (header, _) = read_header(body, &dialect, &rules, &Budget::unlimited())?;
        let mut rows = sample.rows(&rules, &header).peekable();

        let schema = match &files.schema {
            Some(schema) => override_types(schema, &files.types)?,
            None => {
                let schema = text_schema(&header, &mut rows, &dialect, files.sniff)?;
                override_types(&schema, &files.types)?
            }
        };
        let matched = match header.names {
            Some(names) => Columns::matching(names, &schema, &dialect),
            None => Ok(Columns::in_order(&schema, &dialect)),
        };
        let mut inference = Self {
            sniffs_dialect: files.sniff,
            resolved: Resolved {
                dialect: dialect.clone(),
                columns: Vec::new(),
            },
            base_dialect: dialect,
            base_rules: rules.clone(),
            units: header.units,
            columns: initial_columns(&schema, files),
        };
        // A header that does not match is reported by the run.
        if let Ok(matched) = matched {
            inference.observe_sample(rows, &matched, is_final);
        }
        inference.resolve();
        Ok(inference)
    }

    fn observe_sample(
        &mut self,
        rows: Peekable<SampleRows<'_>>,
        matched: &Columns,
        is_final: bool,
    ) {
        let max_rows = if is_final {
            usize::MAX
        } else {
            (MAX_SAMPLED_FIELDS / matched.width).max(MIN_SAMPLED_ROWS)
        };
        let rows = rows.filter(|fields| fields.len() == matched.width);
        for fields in rows.take(max_rows) {
            for (column, &place) in matched.places.iter().enumerate() {
                self.observe(column, fields[place]);
            }
        }
    }

    /// Takes in a field of a column, and returns whether that may change the guess. The guess
    /// itself changes only in [`resolve`](Self::resolve).
    pub fn observe(&mut self, column: usize, field: &[u8]) -> bool {
        let may_trim = self.may_trim();
        let state = &mut self.columns[column];
        let may_be_text = state
            .declared
            .as_ref()
            .is_none_or(|declared| declared.data_type() == DataType::String);
        if may_be_text {
            state
                .observations
                .observe(field, &self.base_rules, may_trim);
            return true;
        }
        // In a declared column, a field that no dialect could mend is a fault, and says nothing
        // about the other fields.
        if state.unmendable_faults >= MAX_UNMENDABLE_FAULTS {
            return false;
        }
        let mut trial = state.observations.clone();
        trial.observe(field, &self.base_rules, may_trim);
        if trial.is_text() {
            state.unmendable_faults += 1;
            return false;
        }
        state.observations = trial;
        true
    }

    /// Makes the guess that the observations call for.
    pub fn resolve(&mut self) {
        let mut inputs = Vec::with_capacity(self.columns.len());
        for state in &self.columns {
            let declared_type = state.declared.as_ref().map(Field::data_type);
            inputs.push((&state.observations, declared_type));
        }
        self.resolved = resolve(&self.base_dialect, &inputs);
        if !self.sniffs_dialect {
            self.resolved.dialect = self.base_dialect.clone();
        }
        for ((guess, _), state) in self.resolved.columns.iter_mut().zip(&self.columns) {
            // Both readings of an ambiguous column would need another dialect.
            let is_unreadable = !self.sniffs_dialect && matches!(guess, Guess::Ambiguous(..));
            match &state.declared {
                Some(field) if !self.sniffs_dialect => *guess = Guess::Typed(field.data_type()),
                None if state.is_demoted || is_unreadable => {
                    *guess = Guess::Text(Some("no type fits all its values".into()));
                }
                _ => {}
            }
        }
    }

    /// Takes a quote inside a field as text from now on, unless the user has said otherwise.
    pub fn allow_stray_quotes(&mut self) {
        if self.sniffs_dialect {
            self.base_dialect.stray_quotes.get_or_insert(true);
        }
    }

    /// Makes text of some columns, whose fields still do not fit the guess that they have led to.
    pub fn demote_to_text(&mut self, columns: &[usize]) {
        for &column in columns {
            if matches!(self.guess(column), Guess::Typed(_) | Guess::Empty) {
                self.columns[column].is_demoted = true;
            }
        }
        self.resolve();
    }

    /// The guessed dialect, with the settings that were given.
    pub fn dialect(&self) -> &Dialect {
        &self.resolved.dialect
    }

    /// The number of columns.
    pub fn column_count(&self) -> usize {
        self.columns.len()
    }

    /// The guess for one column.
    pub fn guess(&self, column: usize) -> &Guess {
        let (guess, _) = &self.resolved.columns[column];
        guess
    }

    /// The name and the guess of each column.
    pub fn guesses(&self) -> impl Iterator<Item = (&str, &Guess)> {
        let columns = self.columns.iter().zip(&self.resolved.columns);
        columns.map(|(state, (guess, _))| (state.name.as_str(), guess))
    }

    /// How a pass reads a column under the present guess.
    pub fn column(&self, column: usize, nullability: Nullability) -> ColumnSpec {
        let state = &self.columns[column];
        let (guess, has_missing) = &self.resolved.columns[column];
        let (data_type, role) = match (guess, &state.declared) {
            (Guess::Typed(_), Some(field)) => {
                return ColumnSpec {
                    field: field.clone(),
                    role: Role::Declared,
                };
            }
            (Guess::Typed(data_type), None) => (*data_type, Role::Inferred),
            (Guess::Empty, _) => (DataType::String, Role::Empty),
            _ => (DataType::String, Role::Inferred),
        };
        let is_nullable =
            nullability == Nullability::Assumed || *has_missing || role == Role::Empty;
        ColumnSpec {
            field: Field::new(&state.name, data_type).with_nullable(is_nullable),
            role,
        }
    }

    /// The schema to propose to the user. It allows missing values only where there are any, and
    /// has the units that the header offers.
    pub fn proposed_schema(&self) -> Result<Schema> {
        let fields = (0..self.columns.len()).map(|column| self.proposed_field(column));
        Schema::new(fields.collect())
    }

    fn proposed_field(&self, column: usize) -> Field {
        let ColumnSpec { field, role } = self.column(column, Nullability::Observed);
        if role != Role::Inferred || type_info(field.data_type()).family != Family::Number {
            return field;
        }
        let unit = self
            .units
            .as_ref()
            .and_then(|units| offered_unit(units.get(column)?, true))
            .or_else(|| offered_unit(&self.columns[column].name, false));
        field.with_unit(unit)
    }

    /// Whether a field with spaces around it could still turn trimming on.
    pub fn may_trim(&self) -> bool {
        self.sniffs_dialect && self.base_dialect.trim.is_none()
    }

    /// Whether any column has two readings.
    pub fn has_ambiguity(&self) -> bool {
        self.guesses()
            .any(|(_, guess)| matches!(guess, Guess::Ambiguous(..)))
    }

    /// The columns that have two readings, or have had nothing but words such as `NA`, in order.
    /// They are read as text, in which every field fits, so each of their fields must be shown to
    /// the sniffer.
    pub fn undecided_columns(&self) -> Vec<usize> {
        (0..self.columns.len())
            .filter(|&column| self.is_undecided(column))
            .collect()
    }

    fn is_undecided(&self, column: usize) -> bool {
        let state = &self.columns[column];
        match self.guess(column) {
            Guess::Ambiguous(..) => true,
            Guess::Text(_) => !state.observations.has_values && !state.is_demoted,
            _ => false,
        }
    }
}

/// Replaces each column of `schema` that has the name of one of `overrides`.
pub fn override_types(schema: &Schema, overrides: &[Field]) -> Result<Schema> {
    if overrides.is_empty() {
        return Ok(schema.clone());
    }
    let mut fields = schema.fields().to_vec();
    for field in overrides {
        let column = schema.find(field.name(), ErrorKind::Schema)?;
        fields[column] = renamed(field, fields[column].name());
    }
    Schema::new(fields)
}

/// A schema with a text column for each name of the header. Without a header, the first row gives
/// the number of columns.
fn text_schema(
    header: &Header,
    rows: &mut Peekable<SampleRows<'_>>,
    dialect: &Dialect,
    sniffs_dialect: bool,
) -> Result<Schema> {
    let mut names = match &header.names {
        Some(names) => Columns::named(names.clone(), dialect),
        None => {
            let Some(first_row) = rows.peek() else {
                return Err(HeaderError::EmptyFile.detailed_report().error());
            };
            let trailing_fields = usize::from(on(dialect.trailing_delimiter));
            let width = first_row.len().saturating_sub(trailing_fields).max(1);
            vec![String::new(); width]
        }
    };
    let may_rename = sniffs_dialect
        || header.names.is_none()
        || on(dialect.loose_header)
        || on(dialect.row_labels);
    if may_rename {
        names = distinct_names(&names);
    }
    let fields = names.iter().map(|name| Field::new(name, DataType::String));
    Schema::new(fields.collect()).map_err(blame_header_names)
}

/// The columns of `schema`, before any field has been seen.
fn initial_columns(schema: &Schema, files: &Files) -> Vec<ColumnState> {
    let overridden: HashSet<usize> = files
        .types
        .iter()
        .filter_map(|field| schema.lookup(field.name()))
        .collect();
    let mut columns = Vec::with_capacity(schema.fields().len());
    for (column, field) in schema.fields().iter().enumerate() {
        let is_declared = files.schema.is_some() || overridden.contains(&column);
        columns.push(ColumnState {
            name: field.name().into(),
            declared: is_declared.then(|| field.clone()),
            observations: TypeObservations::default(),
            unmendable_faults: 0,
            is_demoted: false,
        });
    }
    columns
}
