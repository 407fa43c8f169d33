//! What inference knows about one column, and how a pass reads that column.

use std::{collections::HashSet, sync::Arc};

use tamis_core::{
    Result,
    schema::{Field, Schema},
    types::{DataType, Family, type_info},
};
use tamis_parser::{
    dialect::Rules,
    field::{Role, loose::PERCENT},
    sniff::{Choice, TokenSet, TypeObservations, breaks_codes},
};
use tamis_units::Unit;

use crate::plan::Files;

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
    /// The tokens that the sniffer must be shown, because the run asks whether they are missing.
    pub watched_tokens: TokenSet,
    /// The length of its codes, if the sniffer must be shown any number of another.
    pub code_length: Option<usize>,
    /// Whether the guess would change for a field that its type accepts with a loss: a number that a
    /// float rounds, or `\N` as text.
    pub minds_loss: bool,
}

/// What is known about one column.
#[derive(Clone)]
pub struct ColumnState {
    /// Its name.
    pub name: String,
    /// What the user has declared of it.
    pub declared: Option<Field>,
    /// Its rules under the base dialect, by which the sniffer reads its fields.
    pub rules: Arc<Rules>,
    /// What its fields have shown.
    pub observations: TypeObservations,
    /// Whether the query needs the unit that the header offers for it.
    pub uses_offered_unit: bool,
    /// Whether the query puts its values in order, or adds them up.
    pub is_ordered: bool,
    /// Whether it does more with their order than to sort rows by it.
    pub is_compared: bool,
    /// The one length of its codes, while they are ordered as text.
    pub code_length: Option<usize>,
    /// A later number that has not had that length.
    pub odd_code: Option<String>,
    /// Whether the query reads times from its text, so that none are guessed.
    pub is_parsed: bool,
    /// Whether the query also tells rows apart by them.
    pub is_key: bool,
    /// Whether that order is why it is no longer read as text.
    pub is_settled_by_order: bool,
    /// Whether the query asks which of its values are missing.
    pub asks_missing: bool,
    /// Whether it has been made text because its fields did not fit the type that they suggested.
    pub is_demoted: bool,
    /// If it is declared, the number of its fields that no dialect could mend.
    unmendable_faults: usize,
}

impl ColumnState {
    /// A column that is not declared, before any field has been seen.
    pub fn new(name: &str, rules: Arc<Rules>) -> Self {
        Self {
            name: name.into(),
            declared: None,
            rules,
            observations: TypeObservations::default(),
            uses_offered_unit: false,
            is_ordered: false,
            is_compared: false,
            code_length: None,
            odd_code: None,
            is_parsed: false,
            is_key: false,
            is_settled_by_order: false,
            asks_missing: false,
            is_demoted: false,
            unmendable_faults: 0,
        }
    }

    /// The columns of `schema`, with what `files` declares of them.
    pub fn all_of(schema: &Schema, files: &Files, rules: &Arc<Rules>) -> Result<Vec<Self>> {
        let overridden: HashSet<usize> = (files.types.iter())
            .filter_map(|field| schema.lookup(field.name()))
            .collect();
        let is_loose = files.dialect.loose_values.unwrap_or(files.sniff);
        let mut columns = Vec::with_capacity(schema.fields().len());
        for (column, rules) in rules.for_columns(schema)?.into_iter().enumerate() {
            let field = &schema.fields()[column];
            let mut state = Self::new(field.name(), rules);
            if files.schema.is_some() || overridden.contains(&column) {
                state.declare(field, is_loose);
            }
            state.observations.name_as_text(state.rules.not_missing);
            columns.push(state);
        }
        Ok(columns)
    }

    fn declare(&mut self, field: &Field, is_loose: bool) {
        self.declared = Some(field.clone());
        let family = type_info(field.data_type()).family;
        if has_spellings(family) {
            self.observations = TypeObservations::chosen(Choice {
                family,
                is_declared: true,
                is_loose,
                allows_percent: field.unit().is_some() && field.unit() == percent().as_ref(),
            });
        }
    }

    /// Takes in a field, and returns whether that may change the guess.
    pub fn observe(&mut self, field: &[u8], may_trim: bool) -> bool {
        let may_be_text = match &self.declared {
            Some(declared) => declared.data_type() == DataType::String,
            None => !self.observations.is_asked(),
        };
        if may_be_text {
            let text = self.rules.unquote(self.rules.trimmed(field)).0;
            if self
                .code_length
                .take_if(|length| breaks_codes(text, *length))
                .is_some()
            {
                self.odd_code = Some(String::from_utf8_lossy(text).into());
            }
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

/// Whether the values of a family can be written in ways that inference takes for text.
pub fn has_spellings(family: Family) -> bool {
    matches!(family, Family::Number | Family::Bool) || family.is_temporal()
}

/// The unit of a column of percentages.
pub fn percent() -> Option<Unit> {
    PERCENT.to_string().parse().ok()
}
