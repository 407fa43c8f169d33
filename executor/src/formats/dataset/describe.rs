//! Finds the columns of each file of a union, one file at a time.
//!
//! **No file stays open**, because a folder may hold more of them than a process may open.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use tamis_core::{
    Error, Result,
    schema::{Field, Schema, renamed},
};
use tamis_parser::{csv::folded_name, dialect::Dialect, field::loose::PERCENT};

use super::{
    error::DatasetError,
    names::{shared_names, spelling_in},
};
use crate::{
    exec::{
        pass::Pass,
        source::{Description, RunOptions, Source},
    },
    formats::format::{InputFormat, OpenRequest},
    io::input::InputFile,
    plan::Files,
    runtime::{context::Context, memory::Share, parallel},
};

/// Each thread makes passes that are planned for the whole budget, so each needs this much of it.
const MIN_THREAD_BYTES: usize = 32 << 20;

/// Finds the format of some files.
pub type FormatOf =
    fn(&Files, Option<&[InputFile]>, &Arc<Context>) -> Result<&'static dyn InputFormat>;

/// One file of a union.
pub struct DescribedFile {
    /// The file.
    pub input: InputFile,
    /// Its format.
    pub format: &'static dyn InputFormat,
    /// Its columns, and how to read it.
    pub description: Description,
    /// The columns that have another name in the union; see [`shared_names`].
    shared_names: BTreeMap<usize, String>,
    /// The same, by those names.
    shared_columns: HashMap<String, usize>,
}

impl DescribedFile {
    /// The name of one of its columns in the union.
    pub fn name_of(&self, column: usize) -> &str {
        match self.shared_names.get(&column) {
            Some(name) => name,
            None => self.description.columns.schema.fields()[column].name(),
        }
    }

    /// Its column that has this name in the union.
    pub fn column_named(&self, name: &str) -> Option<usize> {
        let shared = self.shared_columns.get(name);
        let stored = || self.description.columns.schema.position(name);
        let column = shared.copied().or_else(stored)?;
        (self.name_of(column) == name).then_some(column)
    }
}

/// Opens the files of a union.
pub struct Opener {
    /// The plan.
    pub plan: Pass,
    /// Its files.
    pub files: Arc<Files>,
    /// The budget and the clock of the run.
    pub context: Arc<Context>,
    /// How the job reads the source.
    pub options: RunOptions,
    /// Finds the format of each file.
    pub format_of: FormatOf,
    /// The errors of binding that have said what a column of text is used as.
    pub requests: Vec<Error>,
}

impl Opener {
    /// Opens `inputs` with the settings of `files`.
    ///
    /// # Errors
    ///
    /// If the format cannot.
    pub fn open(
        &self,
        format: &dyn InputFormat,
        files: Files,
        inputs: &[InputFile],
    ) -> Result<Box<dyn Source>> {
        format.open(OpenRequest {
            plan: &self.plan,
            files: &Arc::new(files),
            listed: Some(inputs),
            cache: &Default::default(),
            context: &self.context,
            options: &self.options,
        })
    }

    /// The settings of the plan, without its declarations.
    pub fn undeclared(&self) -> Files {
        Files {
            format: self.files.format,
            dialect: self.files.dialect.clone(),
            sniff: self.files.sniff,
            slice: self.files.slice.clone(),
            part: self.files.part.clone(),
            union: true,
            ..Files::default()
        }
    }

    /// Describes each input, several at a time.
    ///
    /// # Errors
    ///
    /// The error of the first input that has one.
    pub fn describe_all(&self, inputs: &[InputFile]) -> Result<Vec<DescribedFile>> {
        let threads = self.context.memory_plan(Share::STREAMING_SCAN).threads;
        let threads = threads.min(self.context.budget.limit() / MIN_THREAD_BYTES);
        let dialects = self.dialects(inputs, threads)?;
        let describe = |(input, dialect)| self.describe(input, dialect);
        let mut described =
            parallel::map(inputs.iter().zip(dialects).collect(), threads, &describe)?;
        // Only a file without rows has no columns.
        described.retain(|file| file.description.columns.visible > 0);
        if described.is_empty() && self.files.schema.is_none() {
            return Err(inputs[0].name(DatasetError::AllEmpty));
        }
        let descriptions: Vec<_> = described.iter().map(|file| &file.description).collect();
        let names = shared_names(&descriptions, &self.files);
        for (file, names) in described.iter_mut().zip(names) {
            let columns = names.iter().map(|(&column, name)| (name.clone(), column));
            file.shared_columns = columns.collect();
            file.shared_names = names;
        }
        Ok(described)
    }

    /// The dialect of each input. It lacks the settings for columns that only other files have, and keeps those
    /// for a column that none has, which are a mistake.
    fn dialects(&self, inputs: &[InputFile], threads: usize) -> Result<Vec<Dialect>> {
        let given = &self.files.dialect;
        let mut names = Vec::new();
        let shared = given.with_column_names(|name| {
            names.push(name.to_owned());
            None
        });
        // The peek at a header would use up a pipe.
        if names.is_empty() || inputs.iter().any(|input| input.path.is_none()) {
            return Ok(vec![given.clone(); inputs.len()]);
        }
        let spellings_in = |input| {
            let inputs = std::slice::from_ref(input);
            let files = Files {
                dialect: shared.clone(),
                ..self.undeclared()
            };
            let format = (self.format_of)(&files, Some(inputs), &self.context)?;
            let mut source = self.open(format, files, inputs)?;
            source.find_all_columns()?;
            let schema = source.columns().schema;
            let spelled = |name: &String| Some((name.clone(), spelling_in(&schema, name)?.into()));
            Ok(names.iter().filter_map(spelled).collect())
        };
        let spellings: Vec<HashMap<String, String>> =
            parallel::map(inputs.iter().collect(), threads, &spellings_in)?;
        let is_known = |name: &str| {
            let mut declared = self.files.schema.iter();
            declared.any(|schema| spelling_in(schema, name).is_some())
                || spellings.iter().any(|own| own.contains_key(name))
        };
        let mut unknown = HashSet::<&str>::from_iter(names.iter().map(String::as_str));
        unknown.retain(|name| !is_known(name));
        let dialect_of = |own: &HashMap<String, String>| {
            given.with_column_names(|name| {
                if unknown.contains(name) {
                    Some(name.to_owned())
                } else {
                    own.get(name).cloned()
                }
            })
        };
        Ok(spellings.iter().map(dialect_of).collect())
    }

    fn describe(&self, input: &InputFile, dialect: Dialect) -> Result<DescribedFile> {
        self.context.check()?;
        let inputs = std::slice::from_ref(input);
        let mut files = Files {
            dialect,
            ..self.undeclared()
        };
        let format = (self.format_of)(&files, Some(inputs), &self.context)?;
        let mut source = self.open(format, files.clone(), inputs)?;
        if format.infers_types() && (self.files.schema.is_some() || !self.files.types.is_empty()) {
            files.types = self.declarations_for(&mut *source)?;
            source = self.open(format, files, inputs)?;
        }
        for request in &self.requests {
            source.settle(request)?;
        }
        Ok(DescribedFile {
            input: input.clone(),
            format,
            description: source.describe().map_err(|error| input.name(error))?,
            shared_names: BTreeMap::new(),
            shared_columns: HashMap::new(),
        })
    }

    /// What the plan declares of the columns that one file has. The file keeps its own units.
    fn declarations_for(&self, source: &mut dyn Source) -> Result<Vec<Field>> {
        source.find_all_columns()?;
        let mut declarations = Vec::new();
        let columns = source.columns();
        let in_schema = self.files.schema.iter().flat_map(Schema::fields);
        let by_folded_name: HashMap<String, &Field> = in_schema
            .chain(&self.files.types)
            .filter(|declared| columns.schema.position(declared.name()).is_none())
            .filter(|_| !columns.has_json_lines)
            .map(|declared| (folded_name(declared.name()), declared))
            .collect();
        for field in columns.schema.fields() {
            let alike = || by_folded_name.get(&folded_name(field.name())).copied();
            if let Some(declared) = self.files.declaration(field.name()).or_else(alike) {
                // This unit is written in each value.
                let percent = declared
                    .unit()
                    .filter(|unit| unit.to_string() == PERCENT.to_string());
                declarations.push(renamed(declared, field.name()).with_unit(percent.cloned()));
            }
        }
        Ok(declarations)
    }
}
