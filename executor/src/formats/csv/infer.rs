//! Guesses the dialect and the types, first from a sample and then from the fields that do not fit.
//!
//! A pass validates every field under the present guess, so if it succeeds the whole file agrees
//! with that guess. **Beyond the sample, the sniffer sees only the fields that do not fit**, and
//! those of undecided columns. `widen` shows them to it, and decides whether the pass can go on.

use std::{io::Cursor, iter::Peekable, mem, sync::Arc};

use tamis_core::{
    ErrorKind, Result,
    budget::Budget,
    schema::{Field, Schema, renamed},
    types::{DataType, Family, type_info},
};
use tamis_parser::{
    csv::{Columns, distinct_names},
    dialect::{Dialect, Rules, on},
    field::{Role, lenient::Moment},
    sniff::{
        Choice, Column, Guess, MIN_SURE_CODE_LENGTH, Meaning, NULL_MARKER, Resolved,
        ResolvedColumn, TokenSet, TypeObservations, code_length, layout, meaning_of, offered_unit,
        resolve,
    },
};
use tamis_units::Unit;

use super::{
    column::{ColumnSpec, ColumnState, has_spellings, percent},
    error::{HeaderError, blame_header_names},
    header::{Header, read_header},
    sample::SampleRows,
};
use crate::{
    formats::text_input::{body::Body, sample::Sample},
    plan::{Demands, Files},
};

/// The fields of a sample that are looked at, if a later pass can find whatever else matters.
const MAX_SAMPLED_FIELDS: usize = 8_000;

/// The rows of a sample that are looked at however wide they are.
const MIN_SAMPLED_ROWS: usize = 8;

/// Ends each field in [`Inference::sampled_fields`]. No valid field holds it.
const FIELD_END: u8 = 0;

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
    /// Whether a contract says how the values are written.
    has_contract: bool,
    /// The settings that were given, and those that the layout of the sample has shown.
    base_dialect: Dialect,
    resolved: Resolved,
    /// The row of units, if the dialect has one.
    units: Option<Vec<String>>,
    columns: Vec<ColumnState>,
    /// The column after the others, while its fields are taken for a delimiter that ends the records.
    last_column: Option<ColumnState>,
    has_quoted_lines: bool,
    is_in_union: bool,
    /// For each column, the fields of the sample, so that they can be observed again when a query
    /// asks for another type.
    sampled_fields: Arc<Vec<Vec<u8>>>,
}

/// What a source knows beside its files when it makes its first guess.
#[derive(Clone, Copy)]
pub struct Circumstances {
    /// Nothing more can be learnt later, so every record of the sample counts.
    pub is_final: bool,
    /// A contract declares the columns, and so says how their values are written.
    pub has_contract: bool,
    /// The sample is of the only file.
    pub is_only_file: bool,
}

impl Inference {
    /// Makes the first guess.
    pub fn from_sample(files: &Files, sample: &Sample, given: Circumstances) -> Result<Self> {
        let dialect = if files.sniff {
            let schema = files.schema.as_ref();
            layout(&sample.text, sample.is_whole, &files.dialect, schema)?
        } else {
            files.dialect.clone()
        };
        let rules = Rules::new(&dialect)?;
        let body = Body::Stream(Box::new(Cursor::new(sample.text.clone())));
        let (header, _) = read_header(body, &dialect, &rules, &Budget::unlimited())?;
        let mut rows = SampleRows::new(sample, &dialect, &rules, &header).peekable();

        let schema = match &files.schema {
            Some(schema) => override_types(schema, &files.types)?,
            None => {
                let schema = text_schema(&header, &mut rows, &dialect, files.sniff)?;
                override_types(&schema, &files.types)?
            }
        };
        let column_rules = Arc::new(Rules {
            missing_by_value: dialect.missing_by_value.unwrap_or(files.sniff),
            ..rules.clone()
        });
        let may_gain_column = given.is_only_file
            && files.schema.is_none()
            && dialect.trailing_delimiter != files.dialect.trailing_delimiter;
        let last_name = name_after_last(&header, &schema).filter(|_| may_gain_column);
        let matched = match header.names {
            Some(names) => Columns::matching(names, &schema, &dialect),
            None => Ok(Columns::in_order(&schema, &dialect)),
        };
        let mut inference = Self {
            sniffs_dialect: files.sniff,
            has_contract: given.has_contract,
            is_in_union: files.union,
            resolved: Resolved {
                dialect: dialect.clone(),
                columns: Vec::new(),
            },
            base_dialect: dialect,
            units: header.units,
            columns: ColumnState::all_of(&schema, files, &column_rules)?,
            last_column: last_name.map(|name| ColumnState::new(&name, column_rules)),
            has_quoted_lines: false,
            sampled_fields: Arc::default(),
        };
        // A header that does not match is reported by the run.
        if let Ok(matched) = matched {
            inference.observe_sample(rows, matched, &rules, given.is_final);
        }
        inference.resolve();
        Ok(inference)
    }

    fn observe_sample(
        &mut self,
        rows: Peekable<SampleRows<'_>>,
        mut matched: Columns,
        rules: &Rules,
        is_final: bool,
    ) {
        let width = matched.width;
        let max_rows = if is_final {
            usize::MAX
        } else {
            (MAX_SAMPLED_FIELDS / width).max(MIN_SAMPLED_ROWS)
        };
        // A field that has swallowed a row also holds the delimiters of that row.
        let has_own_lines = |field: &&[u8]| {
            let count = |byte| memchr::memchr_iter(byte, field).count();
            field.first() == rules.quote.as_ref()
                && field.contains(&b'\n')
                && count(rules.delimiter) < count(b'\n') * (width - 1)
        };
        let mut sampled_fields = vec![Vec::new(); width];
        for fields in rows.filter(|fields| fields.len() == width).take(max_rows) {
            if !fields[width - 1].trim_ascii().is_empty() && self.add_last_column() {
                matched.places.push(width - 1);
            }
            self.has_quoted_lines |= fields.iter().any(has_own_lines);
            for (column, &place) in matched.places.iter().enumerate() {
                self.observe(column, fields[place]);
                sampled_fields[column].extend_from_slice(fields[place]);
                sampled_fields[column].push(FIELD_END);
            }
        }
        for state in &mut self.columns {
            state.observations.end_sample();
        }
        self.sampled_fields = Arc::new(sampled_fields);
    }

    /// Withdraws the guess that a delimiter ends every record, because some record has a value after
    /// it. Returns whether the field there has now become a column.
    pub fn add_last_column(&mut self) -> bool {
        let Some(mut column) = self.last_column.take() else {
            return false;
        };
        column.observations.observe(b"", &column.rules, false);
        self.columns.push(column);
        self.base_dialect.trailing_delimiter = None;
        true
    }

    /// Takes in what the plan asks of the columns of `schema`. Returns whether the guess has changed.
    pub fn take_demands(&mut self, demands: &Demands, schema: &Schema) -> bool {
        for state in &mut self.columns {
            state.asks_missing = demands.asks_all_missing;
            state.is_key = demands.are_all_keys;
        }
        let mut has_changed = false;
        for (name, demand) in &demands.columns {
            let Some(column) = schema.lookup(name) else {
                continue;
            };
            let state = &mut self.columns[column];
            state.is_ordered |= demand.is_ordered();
            state.is_compared |= demand.is_compared;
            state.is_key |= demand.is_key;
            state.asks_missing |= demand.asks_missing;
            state.observations.name_as_text(demand.tokens);
            state.is_parsed |= demand.is_parsed;
            has_changed |= demand.is_parsed || !demand.tokens.is_empty();
        }
        if has_changed {
            self.resolve();
        }
        has_changed
    }

    /// What a column stands for, if the query orders it and inference has found text.
    pub fn ordered_meaning(&self, column: usize) -> Meaning {
        let state = &self.columns[column];
        if self.is_ordered_text(column) && state.code_length.is_none() {
            meaning_of(self.known_fields(column), &state.rules)
        } else {
            Meaning::Text
        }
    }

    fn is_ordered_text(&self, column: usize) -> bool {
        let is_text = matches!(self.guess(column), Guess::Text(_));
        self.columns[column].is_ordered && is_text && self.may_ask()
    }

    /// The length of the codes of such a column, if they are to stay text.
    fn ordered_codes(&self, column: usize) -> Option<usize> {
        let state = &self.columns[column];
        if !self.is_ordered_text(column) || state.odd_code.is_some() {
            return None;
        }
        let length = code_length(self.fields_with_counterexample(column), &state.rules)?;
        // Another file of a union may have months such as `12`, which show no padding.
        let meets_numbers = state.is_compared || self.is_in_union;
        let may_be_numbers = length < MIN_SURE_CODE_LENGTH && meets_numbers && !state.is_key;
        (!may_be_numbers).then_some(length)
    }

    /// The known fields of a column, and the one that has made it text.
    fn fields_with_counterexample(&self, column: usize) -> impl Iterator<Item = &[u8]> {
        let late = self.columns[column].observations.counterexample.as_deref();
        self.known_fields(column).chain(late.map(str::as_bytes))
    }

    /// A value whose leading zero must not be lost. As a number, the key `0123` would become one with `123`,
    /// and a code such as `02134` would change only because rows are sorted by it.
    pub fn padded_code(&self, column: usize) -> Option<String> {
        let state = &self.columns[column];
        let fields = self.fields_with_counterexample(column);
        let texts = Vec::from_iter(fields.map(|field| state.rules.unquote(field.trim_ascii()).0));
        let is_amount =
            |text: &&[u8]| matches!(text, [b'-', b'0'..=b'9', ..]) || text.contains(&b'.');
        let min_length = match state {
            ColumnState { is_key: true, .. } => 2,
            ColumnState {
                is_compared: false, ..
            } if !texts.iter().any(is_amount) => MIN_SURE_CODE_LENGTH,
            _ => return None,
        };
        let is_padded = |text: &&[u8]| {
            text.len() >= min_length && text[0] == b'0' && text.iter().all(u8::is_ascii_digit)
        };
        Some(String::from_utf8_lossy(texts.into_iter().find(is_padded)?).into())
    }

    /// Reads each such column as the values that it stands for, or watches the length of its codes. Returns
    /// whether any has changed.
    pub fn settle_ordered_columns(&mut self) -> bool {
        let mut has_changed = false;
        for column in 0..self.columns.len() {
            let length = self.ordered_codes(column);
            has_changed |= mem::replace(&mut self.columns[column].code_length, length) != length;
            if let Meaning::Values(family) = self.ordered_meaning(column)
                && self.padded_code(column).is_none()
                && self.ask_for(column, family)
            {
                self.columns[column].is_settled_by_order = true;
                has_changed = true;
            }
        }
        has_changed
    }

    /// A token of a column that may be text or missing, if the query depends on which it is.
    pub fn doubtful_token(&self, column: usize) -> Option<&'static str> {
        let doubtful = self.resolved.columns[column].doubtful;
        let matters = self.columns[column].asks_missing && self.guesses_spellings();
        doubtful.texts().next().filter(|_| matters)
    }

    /// What is known about a column.
    pub fn state(&self, column: usize) -> &ColumnState {
        &self.columns[column]
    }

    /// Whether the sample has shown that a quoted field may hold several lines.
    pub fn has_quoted_lines(&self) -> bool {
        self.has_quoted_lines
    }

    /// Whether a query may have text read as another kind of value.
    fn may_ask(&self) -> bool {
        self.sniffs_dialect && self.base_dialect.loose_values != Some(false)
    }

    /// Whether marks, missing tokens, Bool words and date formats are guessed.
    pub fn guesses_spellings(&self) -> bool {
        self.sniffs_dialect && !self.has_contract
    }

    /// The fields of a column in the sample, and its first value and its odd code, which may come after that.
    fn known_fields(&self, column: usize) -> impl Iterator<Item = &[u8]> {
        let sampled = self
            .sampled_fields
            .get(column)
            .and_then(|fields| fields.strip_suffix(&[FIELD_END]));
        let state = &self.columns[column];
        let late = state.observations.example.iter().chain(&state.odd_code);
        let fields = sampled
            .into_iter()
            .flat_map(|fields| fields.split(|&byte| byte == FIELD_END));
        fields.chain(late.map(String::as_bytes))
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
        let is_open = state.declared.is_none() && !state.observations.is_asked();
        if !(may_change && has_spellings(family) && is_open && self.may_ask()) {
            return false;
        }
        let mut asked = state.clone();
        asked.observations = TypeObservations::chosen(Choice::asked(family));
        asked.is_demoted = false;
        asked.code_length = None;
        for field in self.known_fields(column) {
            asked.observe(field, self.may_trim());
        }
        if !asked.observations.has_values() {
            return false;
        }
        self.columns[column] = asked;
        self.resolve();
        true
    }

    /// Gives a column the unit that its header offers, and returns whether that is a change.
    pub fn use_offered_unit(&mut self, column: usize) -> bool {
        if self.unused_unit(column).is_none() {
            return false;
        }
        self.columns[column].uses_offered_unit = true;
        true
    }

    /// The unit that the header offers for a column, if the column could still take it.
    pub fn unused_unit(&self, column: usize) -> Option<Unit> {
        let state = self.columns.get(column)?;
        let is_open = self.sniffs_dialect && state.declared.is_none() && !state.uses_offered_unit;
        self.offered_unit(column).filter(|_| is_open)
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
                observations.has_values()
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
        let columns = self.columns.iter().map(|state| Column {
            name: &state.name,
            observations: &state.observations,
            declared: state.declared.as_ref().map(Field::data_type),
            given: &state.rules,
        });
        self.resolved = resolve(&self.base_dialect, &columns.collect::<Vec<_>>());
        if !self.sniffs_dialect {
            self.resolved.dialect = self.base_dialect.clone();
        } else if self.has_contract {
            self.resolved.dialect = with_spellings_of(&self.base_dialect, &self.resolved.dialect);
        }
        let guesses_spellings = self.guesses_spellings();
        for (resolved, state) in self.resolved.columns.iter_mut().zip(&self.columns) {
            let guess = &mut resolved.guess;
            // Both readings of an ambiguous column would need another dialect.
            let is_unreadable = !guesses_spellings && matches!(guess, Guess::Ambiguous(..));
            let is_guessed_time = match &*guess {
                _ if state.observations.is_asked() => false,
                Guess::Typed(data_type) => type_info(*data_type).family.is_temporal(),
                other => matches!(other, Guess::Ambiguous(..)),
            };
            match &state.declared {
                None if state.is_parsed && is_guessed_time => {
                    *guess = Guess::Text(Some("parse_time reads it".into()));
                }
                Some(field) if !guesses_spellings => *guess = Guess::Typed(field.data_type()),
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

    /// All that is guessed of one column.
    pub fn resolved(&self, column: usize) -> &ResolvedColumn {
        &self.resolved.columns[column]
    }

    /// The guess for one column.
    pub fn guess(&self, column: usize) -> &Guess {
        &self.resolved.columns[column].guess
    }

    /// The name and the guess of each column.
    pub fn guesses(&self) -> impl Iterator<Item = (&str, &Guess)> {
        let columns = self.columns.iter().zip(&self.resolved.columns);
        columns.map(|(state, own)| (state.name.as_str(), &own.guess))
    }

    /// How a pass reads a column under the present guess.
    pub fn column(&self, column: usize, nullability: Nullability) -> ColumnSpec {
        let state = &self.columns[column];
        let resolved = &self.resolved.columns[column];
        let mut watched_tokens = TokenSet::default();
        if state.asks_missing && self.guesses_spellings() {
            watched_tokens = resolved.unseen;
        }
        let minds_loss = match &resolved.guess {
            Guess::Typed(DataType::Float64) => {
                state.declared.is_none() && state.observations.may_become_decimal()
            }
            _ => self.guesses_spellings() && resolved.unseen.contains(NULL_MARKER),
        };
        let (data_type, role) = match (&resolved.guess, &state.declared) {
            (Guess::Typed(_), Some(field)) => {
                return ColumnSpec {
                    field: field.clone(),
                    role: Role::Declared,
                    watched_tokens,
                    code_length: None,
                    minds_loss,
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
            nullability == Nullability::Assumed || resolved.has_missing || role == Role::Empty;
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
            watched_tokens,
            code_length: state.code_length,
            minds_loss,
        }
    }

    /// The schema to propose to the user. It allows missing values only where there are any, and
    /// has the units that the header offers.
    pub fn proposed_schema(&self) -> Result<Schema> {
        let fields = (0..self.columns.len()).map(|column| self.proposed_field(column));
        Schema::new(fields.collect())
    }

    fn proposed_field(&self, column: usize) -> Field {
        if let Some(declared) = &self.columns[column].declared {
            return declared.clone();
        }
        let field = self.column(column, Nullability::Observed).field;
        let is_number = type_info(field.data_type()).family == Family::Number;
        if !is_number || field.unit().is_some() {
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
            Guess::Text(_) => !state.observations.has_values() && !state.is_demoted,
            _ => false,
        }
    }
}

/// `guessed`, but with the marks, missing tokens, Bool words and date formats of `given` alone.
fn with_spellings_of(given: &Dialect, guessed: &Dialect) -> Dialect {
    Dialect {
        decimal: given.decimal,
        thousands: given.thousands,
        missing: given.missing.clone(),
        not_missing: given.not_missing.clone(),
        true_words: given.true_words.clone(),
        false_words: given.false_words.clone(),
        date_format: given.date_format.clone(),
        ..guessed.clone()
    }
}

/// The name that a column after those of `schema` would have, unless the header has no place for it.
fn name_after_last(header: &Header, schema: &Schema) -> Option<String> {
    let width = schema.fields().len() + 1;
    let names = match &header.names {
        Some(names) if names.len() != width => return None,
        Some(names) => names.clone(),
        None => vec![String::new(); width],
    };
    distinct_names(&names).pop()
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
