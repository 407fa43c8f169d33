//! Guesses the dialect and the types, first from a sample and then from the fields that do not fit.
//!
//! A pass validates every field under the present guess, so if it succeeds the whole file agrees
//! with that guess. **Beyond the sample, the sniffer sees only the fields that do not fit**, and
//! those of undecided columns. `widen` shows them to it, and decides whether the pass can go on.

use std::{collections::HashSet, io::Cursor, iter::Peekable, sync::Arc};

use tamis_core::{
    ErrorKind, Result,
    budget::Budget,
    schema::{Field, Schema, renamed},
    types::{DataType, Family, type_info},
};
use tamis_parser::{
    csv::{Columns, distinct_names},
    dialect::{Dialect, Rules, on},
    field::{Role, lenient::Moment, loose::PERCENT},
    sniff::{Choice, Guess, Resolved, TypeObservations, layout, offered_unit, resolve},
};

use tamis_units::Unit;

use super::{
    error::{HeaderError, blame_header_names},
    header::{Header, read_header},
    sample::SampleRows,
};
use crate::{
    formats::text_input::{body::Body, sample::Sample},
    plan::Files,
};

/// The fields of a sample that are looked at, if a later pass can find whatever else matters.
const MAX_SAMPLED_FIELDS: usize = 8_000;

/// The rows of a sample that are looked at however wide they are.
const MIN_SAMPLED_ROWS: usize = 8;

/// After this many faults that no dialect could mend, a declared column is simply wrong, and its
/// fields are no longer searched for another way to write its type.
const MAX_UNMENDABLE_FAULTS: usize = 1000;

/// Ends each field in [`Inference::sampled_fields`]. No valid field holds it.
const FIELD_END: u8 = 0;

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
    resolved: Resolved,
    /// The row of units, if the dialect has one.
    units: Option<Vec<String>>,
    columns: Vec<ColumnState>,
    /// For each column, the fields of the sample, so that they can be observed again when a query
    /// asks for another type.
    sampled_fields: Arc<Vec<Vec<u8>>>,
}

/// What is known about one column.
#[derive(Clone)]
struct ColumnState {
    name: String,
    declared: Option<Field>,
    /// Its rules under the base dialect, by which the sniffer reads its fields.
    rules: Arc<Rules>,
    /// Whether the query needs the unit that the header offers for it.
    uses_offered_unit: bool,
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
        let mut rows = SampleRows::new(sample, &rules, &header).peekable();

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
        let column_rules = Rules {
            missing_by_value: dialect.missing_by_value.unwrap_or(files.sniff),
            ..rules.clone()
        };
        let columns = initial_columns(&schema, files, &Arc::new(column_rules))?;
        let mut inference = Self {
            sniffs_dialect: files.sniff,
            resolved: Resolved {
                dialect: dialect.clone(),
                columns: Vec::new(),
            },
            base_dialect: dialect,
            units: header.units,
            columns,
            sampled_fields: Arc::default(),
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
        let mut sampled_fields = vec![Vec::new(); self.columns.len()];
        for fields in rows.take(max_rows) {
            for (column, &place) in matched.places.iter().enumerate() {
                self.observe(column, fields[place]);
                sampled_fields[column].extend_from_slice(fields[place]);
                sampled_fields[column].push(FIELD_END);
            }
        }
        self.sampled_fields = Arc::new(sampled_fields);
    }

    /// The fields of a column in the sample, and its first value, which may come after the sample.
    fn known_fields(&self, column: usize) -> impl Iterator<Item = &[u8]> {
        let sampled = self
            .sampled_fields
            .get(column)
            .and_then(|fields| fields.strip_suffix(&[FIELD_END]));
        let example = self.columns[column].observations.example.as_deref();
        let fields = sampled
            .into_iter()
            .flat_map(|fields| fields.split(|&byte| byte == FIELD_END));
        fields.chain(example.map(str::as_bytes))
    }

    /// Reads a column as the kind of value that a query uses it as, if any of its known fields is
    /// such a value. The others are faults from then on. Returns whether the guess has changed.
    pub fn ask_for(&mut self, column: usize, family: Family) -> bool {
        let state = &self.columns[column];
        let may_change = match self.guess(column) {
            Guess::Text(_) => true,
            // With a date format such as `%s`, a number may be a time.
            Guess::Typed(data_type) => {
                type_info(*data_type).family == Family::Number && family.is_temporal()
            }
            Guess::Empty | Guess::Ambiguous(..) => false,
        };
        let is_readable = matches!(family, Family::Number | Family::Bool) || family.is_temporal();
        let is_open = state.declared.is_none() && !state.observations.is_asked();
        let is_allowed = self.sniffs_dialect && self.base_dialect.loose_values != Some(false);
        if !(may_change && is_readable && is_open && is_allowed) {
            return false;
        }
        let mut asked = ColumnState {
            observations: TypeObservations::chosen(Choice {
                family,
                is_declared: false,
                is_loose: true,
                allows_percent: true,
            }),
            is_demoted: false,
            ..state.clone()
        };
        for field in self.known_fields(column) {
            asked.observe(field, self.may_trim());
        }
        if !asked.observations.has_values {
            return false;
        }
        self.columns[column] = asked;
        self.resolve();
        true
    }

    /// Gives a column the unit that its header offers, and returns whether that is a change.
    pub fn use_offered_unit(&mut self, column: usize) -> bool {
        let state = &self.columns[column];
        let is_open = self.sniffs_dialect && state.declared.is_none() && !state.uses_offered_unit;
        if !is_open || self.offered_unit(column).is_none() {
            return false;
        }
        self.columns[column].uses_offered_unit = true;
        true
    }

    /// The unit that the header offers for a column.
    pub fn offered_unit(&self, column: usize) -> Option<Unit> {
        self.units
            .as_ref()
            .and_then(|units| offered_unit(units.get(column)?, true))
            .or_else(|| offered_unit(&self.columns[column].name, false))
    }

    /// What the row of units has for a column, if that is something but offers no unit.
    pub fn unknown_unit(&self, column: usize) -> Option<&str> {
        let label = self.units.as_ref()?.get(column)?.trim();
        (!label.is_empty() && self.offered_unit(column).is_none()).then_some(label)
    }

    /// The columns that are read with a type or a unit only because the query needs it.
    pub fn asked_fields(&self) -> impl Iterator<Item = Field> {
        let is_asked = |&column: &usize| {
            let state = &self.columns[column];
            let is_typed = matches!(self.guess(column), Guess::Typed(_));
            is_typed && (state.uses_offered_unit || state.observations.is_asked())
        };
        (0..self.columns.len())
            .filter(is_asked)
            .map(|column| self.column(column, Nullability::Assumed).field)
    }

    /// Whether a column has known values, and a date format reads them all.
    pub fn fits_date_format(&self, column: usize, format: &str) -> bool {
        let rules = &self.columns[column].rules;
        let mut values = self
            .known_fields(column)
            .filter(|field| {
                let mut observations = TypeObservations::default();
                observations.observe(field, rules, true);
                observations.has_values
            })
            .peekable();
        values.peek().is_some()
            && values.all(|field| {
                Moment::formatted(rules.unquote(rules.trimmed(field)).0, format).is_some()
            })
    }

    /// The bytes of the longest known field of a column.
    pub fn longest_known_field(&self, column: usize) -> usize {
        self.known_fields(column)
            .map(<[u8]>::len)
            .max()
            .unwrap_or(0)
    }

    /// Takes in a field of a column, and returns whether that may change the guess. The guess
    /// itself changes only in [`resolve`](Self::resolve).
    pub fn observe(&mut self, column: usize, field: &[u8]) -> bool {
        let may_trim = self.may_trim();
        self.columns[column].observe(field, may_trim)
    }

    /// Makes the guess that the observations call for.
    pub fn resolve(&mut self) {
        let mut inputs = Vec::with_capacity(self.columns.len());
        for state in &self.columns {
            let declared_type = state.declared.as_ref().map(Field::data_type);
            inputs.push((&state.observations, declared_type));
        }
        let names: Vec<&str> = self
            .columns
            .iter()
            .map(|state| state.name.as_str())
            .collect();
        self.resolved = resolve(&self.base_dialect, &names, &inputs);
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
            let is_asked = self.columns[column].observations.is_asked();
            if !is_asked && matches!(self.guess(column), Guess::Typed(_) | Guess::Empty) {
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
            (Guess::Typed(data_type), None) if state.observations.is_asked() => {
                (*data_type, Role::Asked)
            }
            (Guess::Typed(data_type), None) => (*data_type, Role::Inferred),
            (Guess::Empty, _) => (DataType::String, Role::Empty),
            _ => (DataType::String, Role::Inferred),
        };
        let is_nullable =
            nullability == Nullability::Assumed || *has_missing || role == Role::Empty;
        let unit = if type_info(data_type).family != Family::Number {
            None
        } else if state.observations.is_percent() {
            percent()
        } else if state.uses_offered_unit {
            self.offered_unit(column)
        } else {
            None
        };
        ColumnSpec {
            field: Field::new(&state.name, data_type)
                .with_nullable(is_nullable)
                .with_unit(unit),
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
        let is_number = type_info(field.data_type()).family == Family::Number;
        if role == Role::Declared || !is_number || field.unit().is_some() {
            return field;
        }
        field.with_unit(self.offered_unit(column))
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

impl ColumnState {
    /// Takes in a field, and returns whether that may change the guess.
    fn observe(&mut self, field: &[u8], may_trim: bool) -> bool {
        let may_be_text = match &self.declared {
            Some(declared) => declared.data_type() == DataType::String,
            None => !self.observations.is_asked(),
        };
        if may_be_text {
            self.observations.observe(field, &self.rules, may_trim);
            return true;
        }
        // In a column whose type the user has chosen, a field that no dialect could mend is a
        // fault, and says nothing about the other fields.
        if self.declared.is_some() && self.unmendable_faults >= MAX_UNMENDABLE_FAULTS {
            return false;
        }
        let mut trial = self.observations.clone();
        trial.observe(field, &self.rules, may_trim);
        if trial.is_text() {
            self.unmendable_faults += 1;
            return false;
        }
        self.observations = trial;
        true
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
fn initial_columns(schema: &Schema, files: &Files, rules: &Arc<Rules>) -> Result<Vec<ColumnState>> {
    let overridden: HashSet<usize> = files
        .types
        .iter()
        .filter_map(|field| schema.lookup(field.name()))
        .collect();
    let mut columns = Vec::with_capacity(schema.fields().len());
    for (column, rules) in rules.for_columns(schema)?.into_iter().enumerate() {
        let field = &schema.fields()[column];
        let is_declared = files.schema.is_some() || overridden.contains(&column);
        let family = type_info(field.data_type()).family;
        let has_spellings = matches!(family, Family::Number | Family::Bool) || family.is_temporal();
        let observations = if is_declared && has_spellings {
            TypeObservations::chosen(Choice {
                family,
                is_declared,
                is_loose: files.dialect.loose_values.unwrap_or(files.sniff),
                allows_percent: field
                    .unit()
                    .is_some_and(|unit| Some(unit) == percent().as_ref()),
            })
        } else {
            TypeObservations::default()
        };
        columns.push(ColumnState {
            name: field.name().into(),
            declared: is_declared.then(|| field.clone()),
            rules,
            uses_offered_unit: false,
            observations,
            unmendable_faults: 0,
            is_demoted: false,
        });
    }
    Ok(columns)
}

/// The unit of a column of percentages.
fn percent() -> Option<Unit> {
    PERCENT.to_string().parse().ok()
}
