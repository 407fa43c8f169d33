//! The columns that the keys of the lines so far make.
//!
//! A key of a line is a column. A key of an inner object is one too, under its path, such as
//! `request.status`, but it is not selected by default. **Columns are known by name**, because each
//! worker numbers the keys in its own way.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
    sync::Arc,
};

use tamis_core::{
    Result,
    budget::{Budget, Charge},
    schema::{Field, Schema},
    types::{DataType, PhysicalType, type_info},
};
use tamis_parser::{
    csv::folded_name,
    dialect::{Dialect, Rules},
    json::{MAX_KEYS, MemberAction, remove_members},
    sniff::{MIN_SURE_CODE_LENGTH, Meaning, code_length, meaning_of, sorts_as_time},
};

use super::{faults::JsonlError, values::Observed};
use crate::{
    exec::{
        columns::{SourceColumns, output_token},
        members::outer_paths,
    },
    plan::{Demands, Files},
};

/// What is charged for a column, beside its name, which is held several times.
pub const COLUMN_BYTES: usize = 256;

/// What one worker has seen of one key.
#[derive(Clone)]
pub struct Finding {
    /// The name of its column.
    pub name: Arc<str>,
    /// Whether it is a key of the line itself.
    pub is_top_level: bool,
    /// The task that first had it, and how many keys the worker had seen by then.
    pub first_seen: (u64, usize),
    /// Its values.
    pub observed: Observed,
}

/// What is known of the columns of some files.
pub struct Columns {
    /// What the plan says of the files.
    pub files: Arc<Files>,
    /// The columns of the schema, and those whose type is declared.
    declared: HashMap<String, Field>,
    /// The paths of the objects that hold a declared column.
    declared_parents: HashSet<String>,
    /// In order of first appearance.
    seen: Vec<Finding>,
    by_name: HashMap<Arc<str>, usize>,
    /// The columns of strings that the plan uses as times.
    times: HashMap<String, DataType>,
    /// The columns whose order the plan depends on, as it spells them.
    pub ordered: Vec<String>,
    /// The types that the plan suggests for columns without any value.
    pub suggested: HashMap<String, Field>,
    charge: Charge,
}

impl Columns {
    /// Only those that are declared.
    pub fn new(files: &Arc<Files>, demands: &Demands, budget: &Budget) -> Self {
        let in_schema = files.schema.iter().flat_map(Schema::fields);
        let declared: HashMap<String, Field> = in_schema
            .chain(&files.types)
            .map(|field| (field.name().into(), field.clone()))
            .collect();
        let parents = declared.keys().flat_map(|name| outer_paths(name));
        let ordered = demands.columns.iter().filter(|(_, own)| own.wants_values());
        Self {
            ordered: ordered.map(|(name, _)| name.clone()).collect(),
            declared_parents: parents.map(String::from).collect(),
            declared,
            files: files.clone(),
            seen: Vec::new(),
            by_name: HashMap::new(),
            times: HashMap::new(),
            suggested: HashMap::new(),
            charge: budget.open(),
        }
    }

    /// Whether a key with this name would be a column. A schema leaves out the keys that it lacks.
    pub fn admits(&self, name: &str) -> bool {
        self.files.schema.is_none()
            || self.declared.contains_key(name)
            || self.is_declared_member(name)
    }

    fn is_declared_member(&self, name: &str) -> bool {
        outer_paths(name)
            .filter_map(|outer| self.declared.get(outer))
            .any(|parent| parent.data_type() == DataType::Nested)
    }

    /// A line without the keys that the schema leaves out.
    pub fn admitted_part(&self, line: &[u8]) -> Vec<u8> {
        let action = |path: &str, value: &[u8]| {
            if self.admits(path) {
                MemberAction::Keep
            } else if value.starts_with(b"{") && self.declared_parents.contains(path) {
                MemberAction::Descend
            } else {
                MemberAction::Remove
            }
        };
        let mut admitted = Vec::with_capacity(line.len());
        remove_members(line, "", &action, &mut admitted);
        admitted
    }

    /// The type of a column whose values cannot change it.
    pub fn fixed_type(&self, name: &str) -> Option<DataType> {
        let declared = self.declared.get(name).map(Field::data_type);
        declared.or_else(|| self.times.get(name).copied())
    }

    /// What the values of a column have shown.
    pub fn observed(&self, name: &str) -> Option<&Observed> {
        Some(&self.seen[*self.by_name.get(name)?].observed)
    }

    /// The type that is fixed for a column or that its values call for, if there is one.
    pub fn data_type(&self, name: &str) -> Option<DataType> {
        self.fixed_type(name)
            .or_else(|| self.observed(name)?.data_type())
    }

    /// Reads a column of strings as times, if most of its first strings are. Returns whether it does.
    pub fn read_as_times(&mut self, name: &str) -> bool {
        let is_text =
            self.fixed_type(name).is_none() && self.data_type(name) == Some(DataType::String);
        let Some(time_type) = self
            .observed(name)
            .and_then(Observed::time_type)
            .filter(|_| is_text)
        else {
            return false;
        };
        self.times.insert(name.into(), time_type);
        true
    }

    /// Whether the plan may depend on the order of a key.
    pub fn is_ordered(&self, name: &str) -> bool {
        let mut spellings = self.ordered.iter();
        spellings.any(|own| folded_name(own) == folded_name(name))
    }

    /// Fails if a column is inferred to be text, and so would have another order than its values have.
    pub fn check_order(&self, name: &str) -> Result<()> {
        let is_text =
            self.fixed_type(name).is_none() && self.data_type(name) == Some(DataType::String);
        let Some(observed) = self.observed(name).filter(|_| is_text) else {
            return Ok(());
        };
        if observed.has_numbers() {
            return Err(JsonlError::Unordered(name.into()).into());
        }
        if observed.first_strings().all(sorts_as_time) {
            return Ok(());
        }
        let rules = Rules::new(&Dialect::default())?;
        if code_length(observed.first_strings(), &rules) >= Some(MIN_SURE_CODE_LENGTH) {
            return Ok(());
        }
        // The longest decides which type is advised.
        let strings = observed.first_strings();
        let with_digits = strings.filter(|text| text.iter().any(u8::is_ascii_digit));
        let example = with_digits.min_by_key(|text| Reverse(text.len()));
        match (meaning_of(observed.first_strings(), &rules), example) {
            (Meaning::Text, _) | (_, None) => Ok(()),
            (meaning, Some(example)) => Err(JsonlError::ValuesInStrings {
                name: name.into(),
                example: String::from_utf8_lossy(example).into(),
                meaning,
            }
            .into()),
        }
    }

    /// Whether a column is read as times only because the plan uses it so.
    pub fn is_read_as_times(&self, name: &str) -> bool {
        self.times.contains_key(name)
    }

    /// Adds what the workers have seen in one file.
    ///
    /// # Errors
    ///
    /// If there are too many keys, or no memory for them.
    pub fn add(&mut self, mut findings: Vec<Finding>) -> Result<()> {
        findings.sort_by_key(|finding| finding.first_seen);
        let mut touched = Vec::new();
        for finding in findings {
            let index = *self
                .by_name
                .entry(finding.name.clone())
                .or_insert(self.seen.len());
            touched.push(index);
            if let Some(known) = self.seen.get_mut(index) {
                known.is_top_level |= finding.is_top_level;
                known.observed.merge(&finding.observed);
                continue;
            }
            if index == MAX_KEYS {
                return Err(JsonlError::TooManyKeys.into());
            }
            self.charge
                .resize(self.charge.bytes() + COLUMN_BYTES + 2 * finding.name.len())?;
            self.seen.push(finding);
        }
        for index in touched {
            self.seen[index].observed.close_file();
        }
        Ok(())
    }

    /// The columns as a plan is bound to them, or `None` if there are none yet.
    ///
    /// # Errors
    ///
    /// If they make no valid schema.
    pub fn source_columns(&self) -> Result<Option<SourceColumns>> {
        let mut visible: Vec<&str> = Vec::new();
        let mut hidden: Vec<&str> = Vec::new();
        let schema = self.files.schema.as_ref();
        if let Some(schema) = schema {
            visible.extend(schema.fields().iter().map(Field::name));
            // A schema that was made from such columns has the members last.
            let last_visible = visible
                .iter()
                .rposition(|name| !self.is_declared_member(name));
            hidden = visible.split_off(last_visible.map_or(0, |last| last + 1));
        }
        let is_in_schema =
            |name: &str| schema.is_some_and(|schema| schema.position(name).is_some());
        for finding in self
            .seen
            .iter()
            .filter(|finding| !is_in_schema(&finding.name))
        {
            let list = if finding.is_top_level {
                &mut visible
            } else {
                &mut hidden
            };
            list.push(&finding.name);
        }
        let mut absent = HashSet::new();
        for name in self.files.types.iter().map(Field::name) {
            if !self.by_name.contains_key(name) && !is_in_schema(name) && absent.insert(name) {
                visible.push(name);
            }
        }
        if visible.is_empty() {
            return Ok(None);
        }
        let fields: Vec<Field> = visible
            .iter()
            .chain(&hidden)
            .map(|name| self.field(name))
            .collect();
        let is_raw =
            |field: &Field| type_info(field.data_type()).physical_type != PhysicalType::Bytes;
        Ok(Some(SourceColumns {
            visible: visible.len(),
            has_raw_text: fields.iter().map(is_raw).collect(),
            has_json_lines: true,
            has_printed_lines: false,
            missing: output_token(&self.files.dialect),
            schema: Schema::new(fields)?,
        }))
    }

    fn field(&self, name: &str) -> Field {
        if let Some(declared) = self.declared.get(name) {
            return declared.clone();
        }
        let field = match (self.data_type(name), self.suggested.get(name)) {
            (None, Some(suggested)) => suggested.clone(),
            (data_type, _) => Field::new(name, data_type.unwrap_or(DataType::String)),
        };
        field.with_nullable(true)
    }
}
