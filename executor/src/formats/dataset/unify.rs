//! Finds the columns of a union from those of its files.
//!
//! A column in which a file has no value says nothing about the type. A unit that a header only
//! offers counts if the files disagree about it, or if the plan needs it.

use std::collections::{HashMap, HashSet};

use tamis_core::{
    Error, Result,
    error::excerpt,
    schema::{Field, Schema, renamed, type_text, with_type},
    types::DataType,
};
use tamis_parser::csv::folded_name;
use tamis_units::Unit;

use super::{describe::DescribedFile, error::DatasetError};
use crate::{
    exec::{
        adapt::ColumnSource,
        cast::{Cast, common_type},
        columns::{SourceColumns, output_token},
    },
    plan::{Files, Plan, Step},
};

/// The characters of a cell in a row of units that a message shows.
const MAX_LABEL_CHARS: usize = 40;

/// One column of one file.
#[derive(Clone, Copy)]
struct Occurrence<'a> {
    file: &'a DescribedFile,
    column: usize,
}

impl<'a> Occurrence<'a> {
    fn field(self) -> &'a Field {
        &self.file.description.columns.schema.fields()[self.column]
    }

    /// Its field, under its name in the union.
    fn renamed(self) -> Field {
        renamed(self.field(), self.file.name_of(self.column))
    }

    /// What its row of units has for it, if that is no unit that tamis knows.
    fn unknown_unit(self) -> Option<&'a String> {
        self.file.description.unknown_units.get(&self.column)
    }

    /// The length of its codes, if the plan orders them as text.
    fn code_length(self) -> Option<&'a usize> {
        self.file.description.code_lengths.get(&self.column)
    }

    fn is_visible(self) -> bool {
        self.column < self.file.description.columns.visible
    }

    fn has_values(self) -> bool {
        !self.file.description.empty_columns.contains(&self.column)
    }

    fn has_raw_text(self) -> bool {
        self.file.description.columns.has_raw_text.get(self.column) == Some(&true)
    }

    /// Its own unit, or else the one that its header offers.
    fn unit(self) -> Option<&'a Unit> {
        let offered = self.file.description.offered_units.get(&self.column);
        self.field().unit().or(offered)
    }

    fn with_unit(self) -> Field {
        self.renamed().with_unit(self.unit().cloned())
    }

    /// The error for a clash with the same column of another file, or else with its declaration.
    /// If other files `convert` their units, only a float can be advised.
    fn clash(self, expected: &Field, other: Option<Self>, convert: bool) -> Error {
        for own in [self].into_iter().chain(other) {
            // The types of a faulty file may be wrong, as where `°C` is in another encoding.
            if let Some(error) = &own.file.description.fault {
                return error.clone();
            }
            // A column with two readings is text only until the user has chosen one.
            if let Some(error) = own.file.description.ambiguities.get(&own.column) {
                return error.clone();
            }
        }
        if let Some(other) = other
            && self.code_length().xor(other.code_length()).is_some()
            && [self.field(), expected]
                .iter()
                .any(|own| own.data_type() == DataType::Int64)
        {
            return self.file.input.name(DatasetError::OtherCodeLength {
                name: expected.name().into(),
                other: other.file.input.shown_name(),
            });
        }
        let only_unit = self.unit().xor(expected.unit());
        let common = common_type(self.field().data_type(), expected.data_type());
        let common = common.map(|own| if convert { DataType::Float64 } else { own });
        self.file.input.name(DatasetError::Clash {
            with_unit: only_unit.zip(common).map(|(unit, common)| {
                Field::new(expected.name(), common)
                    .with_unit(unit.clone())
                    .with_nullable(true)
            }),
            name: expected.name().into(),
            found: type_text(&self.with_unit()),
            expected: type_text(expected),
            other: other.map_or("its declaration".into(), |other| {
                other.file.input.shown_name()
            }),
            is_text: other.is_some_and(|other| other.file.format.infers_types())
                && self.file.format.infers_types(),
        })
    }

    fn clash_with(self, other: Self) -> Error {
        self.clash(&other.with_unit(), Some(other), false)
    }

    /// How its values reach the column `wider`.
    fn source(self, wider: &Field) -> Result<ColumnSource> {
        let is_declared_type =
            common_type(self.field().data_type(), wider.data_type()) == Some(wider.data_type());
        match Cast::between(&self.with_unit(), wider) {
            Ok(None) => Ok(ColumnSource::Stored(self.column)),
            Ok(Some(cast @ Cast::Convert(_))) if wider.data_type() == DataType::Float64 => {
                Ok(ColumnSource::Cast(self.column, cast))
            }
            Ok(Some(cast)) if is_declared_type && !matches!(cast, Cast::Convert(_)) => {
                Ok(ColumnSource::Cast(self.column, cast))
            }
            _ => Err(self.clash(wider, None, false)),
        }
    }
}

/// What decides the columns of a union, beside its files.
pub struct Unifier<'a> {
    /// The plan.
    pub plan: &'a Plan,
    /// Its files, with what it declares of the columns that they store.
    pub files: &'a Files,
    /// The columns that a file has from its folder, unless it stores them.
    pub keys: &'a [String],
    /// The columns whose offered unit the plan needs.
    pub needs_unit: &'a HashSet<String>,
    /// The types that the plan suggests for columns without any value.
    pub suggested: &'a HashMap<String, Field>,
}

impl Unifier<'_> {
    /// The columns of all the files, in order of first appearance.
    ///
    /// # Errors
    ///
    /// If two files clash.
    pub fn columns(&self, described: &[DescribedFile]) -> Result<SourceColumns> {
        let declared = self.files.schema.iter().flat_map(Schema::fields);
        let mut names: Vec<&str> = declared.map(Field::name).collect();
        let mut found: HashMap<&str, Vec<Occurrence<'_>>> =
            names.iter().map(|&name| (name, Vec::new())).collect();
        let mut leaves_columns_out = false;
        for file in described {
            for column in 0..file.description.columns.schema.fields().len() {
                let name = file.name_of(column);
                let occurrence = Occurrence { file, column };
                let is_left_out = self.files.schema.is_some() && occurrence.is_visible();
                match found.get_mut(name) {
                    Some(occurrences) => occurrences.push(occurrence),
                    None if is_left_out => leaves_columns_out = true,
                    None => {
                        names.push(name);
                        found.insert(name, vec![occurrence]);
                    }
                }
            }
        }
        let is_hidden = |name: &&str| match &found[name][..] {
            [] => self.files.declares_member(name),
            occurrences => !occurrences.iter().any(|own| own.is_visible()),
        };
        names.sort_by_key(is_hidden);

        let mut fields = Vec::new();
        let mut has_raw_text = Vec::new();
        let mut is_converted = false;
        for name in &names {
            let field = self.field(name, &found[name])?;
            // A value from a folder has no text in the file, nor a place in its line.
            let is_from_folder =
                found[name].len() < described.len() && self.keys.iter().any(|key| key == name);
            is_converted |= is_from_folder;
            let mut is_raw = !is_from_folder;
            for own in found[name].iter().filter(|own| own.has_values()) {
                let converts =
                    matches!(own.source(&field)?, ColumnSource::Cast(_, Cast::Convert(_)));
                is_converted |= converts;
                is_raw &= own.has_raw_text() && !converts;
            }
            has_raw_text.push(is_raw && found[name].iter().any(|own| own.has_values()));
            fields.push(field);
        }
        let has_json_lines = described
            .iter()
            .all(|file| file.description.columns.has_json_lines);
        Ok(SourceColumns {
            schema: Schema::new(fields)?,
            visible: names.iter().filter(|name| !is_hidden(name)).count(),
            has_raw_text,
            has_json_lines: has_json_lines && !is_converted && !leaves_columns_out,
            has_printed_lines: false,
            missing: output_token(&self.files.dialect),
        })
    }

    /// The column that holds the values of all the `occurrences` of a name.
    fn field(&self, name: &str, occurrences: &[Occurrence<'_>]) -> Result<Field> {
        let typed: Vec<Occurrence<'_>> = occurrences
            .iter()
            .copied()
            .filter(|own| own.has_values())
            .collect();
        refuse_unknown_units(name, &typed)?;
        refuse_other_meanings(name, &typed)?;
        refuse_other_code_lengths(name, &typed)?;
        refuse_doubtful_tokens(occurrences)?;
        if let Some(declared) = self.files.declaration(name) {
            let is_nullable =
                declared.is_nullable() || typed.iter().any(|own| own.field().is_nullable());
            let model = match model_of(&typed) {
                Some(model) => {
                    with_type(&model, declared.data_type()).with_unit(declared.unit().cloned())
                }
                None => renamed(declared, name),
            };
            return Ok(model.with_nullable(is_nullable));
        }
        let Some(model) = model_of(&typed) else {
            let text = Field::new(name, DataType::String);
            return Ok(self
                .suggested
                .get(name)
                .cloned()
                .unwrap_or(text)
                .with_nullable(true));
        };
        let first = typed[0];
        let mut data_type = model.data_type();
        let mut decider = first;
        for &own in &typed {
            let common = common_type(data_type, own.field().data_type())
                .ok_or_else(|| own.clash_with(decider))?;
            if common != data_type {
                data_type = common;
                decider = own;
            }
        }
        let mut unit = None;
        if self.has_unit(name, &typed) {
            unit = first.unit();
            let mut converts = false;
            for &own in &typed {
                match Cast::between(&own.with_unit(), &first.with_unit()) {
                    Ok(cast) if own.unit().is_some() == unit.is_some() => {
                        converts |= matches!(cast, Some(Cast::Convert(_)));
                    }
                    _ => {
                        return Err(own.clash(
                            &first.with_unit(),
                            Some(first),
                            have_other_units(&typed),
                        ));
                    }
                }
            }
            if converts {
                data_type = DataType::Float64;
                // Each value is then rounded only once.
                unit = self.requested_unit(first).or(unit);
            }
        }
        Ok(with_type(&model, data_type)
            .with_unit(unit.cloned())
            .with_nullable(true))
    }

    fn has_unit(&self, name: &str, typed: &[Occurrence<'_>]) -> bool {
        // Only among files of one format and one name may a column without a unit have that of the others.
        let is_apart = |own: &Occurrence<'_>| {
            own.file.format.name() != typed[0].file.format.name()
                || folded_name(own.field().name()) != folded_name(typed[0].field().name())
        };
        let lacks_unit =
            (1..typed.len()).contains(&typed.iter().filter_map(|own| own.unit()).count());
        self.needs_unit.contains(name)
            || (lacks_unit && typed.iter().any(is_apart))
            || have_other_units(typed)
            || typed.iter().any(|own| own.field().unit().is_some())
    }

    /// The unit to which the plan first converts a column, if the column can have it.
    fn requested_unit(&self, column: Occurrence<'_>) -> Option<&Unit> {
        let field = column.with_unit();
        for step in &self.plan.steps {
            match step {
                // The value that fills a column is in its unit before the conversion.
                Step::Fill(name, _) if name == field.name() => return None,
                Step::Convert(name, unit) if name == field.name() => {
                    let converted = field.clone().with_unit(unit.clone());
                    return Cast::between(&field, &converted).ok().map(|_| unit);
                }
                _ => {}
            }
        }
        None
    }
}

/// Whether two of those that have a unit have different ones.
fn have_other_units(typed: &[Occurrence<'_>]) -> bool {
    let mut units = typed.iter().filter_map(|own| own.unit());
    let first = units.next();
    units.any(|unit| Some(unit) != first)
}

/// Fails if rows of units say that the values of a column differ in a way that cannot be converted.
fn refuse_unknown_units(name: &str, typed: &[Occurrence<'_>]) -> Result<()> {
    let Some((first, label)) = typed
        .iter()
        .find_map(|own| Some((own, own.unknown_unit()?)))
    else {
        return Ok(());
    };
    let differs = |own: &&Occurrence<'_>| match own.unknown_unit() {
        Some(own) => own != label,
        None => own.unit().is_some(),
    };
    match typed.iter().find(differs) {
        Some(other) => Err(first.file.input.name(DatasetError::UnknownUnit {
            name: name.into(),
            label: excerpt(label.as_bytes(), MAX_LABEL_CHARS),
            other: other.file.input.shown_name(),
        })),
        None => Ok(()),
    }
}

/// Fails if files of one format say different things of the values of a column, such as the
/// coordinate system of its shapes, or the unit of the durations in its lists.
fn refuse_other_meanings(name: &str, typed: &[Occurrence<'_>]) -> Result<()> {
    // The first of each way to store the column. Those that are alike need no comparison of their own.
    let mut models: Vec<Occurrence<'_>> = Vec::new();
    for &own in typed {
        let format = own.file.format;
        let mut peers = models
            .iter()
            .filter(|model| model.file.format.name() == format.name());
        if peers
            .clone()
            .any(|model| format.stores_alike(model.field(), own.field()))
        {
            continue;
        }
        if let Some(other) = peers.find(|model| format.contradicts(model.field(), own.field())) {
            return Err(own.file.input.name(DatasetError::OtherMeaning {
                name: name.into(),
                other: other.file.input.shown_name(),
            }));
        }
        models.push(own);
    }
    Ok(())
}

/// Fails if the codes of a column are to be ordered as text, and have another length in each file.
fn refuse_other_code_lengths(name: &str, typed: &[Occurrence<'_>]) -> Result<()> {
    let mut coded = typed.iter().filter(|own| own.code_length().is_some());
    let Some(first) = coded.next() else {
        return Ok(());
    };
    match coded.find(|own| own.code_length() != first.code_length()) {
        Some(own) => Err(own.file.input.name(DatasetError::OtherCodeLength {
            name: name.into(),
            other: first.file.input.shown_name(),
        })),
        None => Ok(()),
    }
}

/// Fails if one file has nothing but a token such as `NA` in a column, and another has values like it there.
fn refuse_doubtful_tokens(occurrences: &[Occurrence<'_>]) -> Result<()> {
    let mut resembling = HashMap::new();
    for own in occurrences {
        let tokens = own.file.description.resembled_tokens.get(&own.column);
        for &token in tokens.into_iter().flatten() {
            resembling.entry(token).or_insert(own.file);
        }
    }
    for own in occurrences {
        let tokens = own.file.description.lone_tokens.get(&own.column);
        for &token in tokens.into_iter().flatten() {
            if let Some(other) = resembling.get(token) {
                return Err(own.file.input.name(DatasetError::DoubtfulToken {
                    name: own.field().name().into(),
                    token,
                    other: other.input.shown_name(),
                }));
            }
        }
    }
    Ok(())
}

/// The first of some columns. It keeps what its format knows of it beyond its type, such as the
/// shape of a list, only if the files agree on that.
fn model_of(typed: &[Occurrence<'_>]) -> Option<Field> {
    let first = typed.first()?;
    let is_alike = |own: &Occurrence<'_>| {
        own.file.format.name() == first.file.format.name()
            && first.file.format.stores_alike(first.field(), own.field())
    };
    if typed.iter().all(is_alike) {
        return Some(first.renamed());
    }
    Some(Field::new(
        first.renamed().name(),
        first.field().data_type(),
    ))
}

/// Where a file has the values of a column of the union.
///
/// # Errors
///
/// If it does not fit what is declared of that column.
pub fn source_in(file: &DescribedFile, wider: &Field) -> Result<ColumnSource> {
    let column = file.column_named(wider.name());
    match column.map(|column| Occurrence { file, column }) {
        Some(own) if own.has_values() => own.source(wider),
        _ if wider.is_nullable() => Ok(ColumnSource::Missing),
        _ => Err(file.input.name(DatasetError::LacksRequired(wider.clone()))),
    }
}
