//! Files whose columns differ, read as one table.
//!
//! Each file is described when the source is opened, so **the types are final before a run
//! begins**. The run then opens the files again in turn, with nothing left to infer.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use tamis_core::{
    Error, ErrorKind, Result,
    error::Report,
    schema::{Field, Schema},
};
use tamis_units::Unit;

use super::{
    describe::{DescribedFile, FormatOf, Opener},
    folders::{may_skip_files, remaining_inputs},
    member::MemberRun,
    paths::PathColumns,
    unify::{Unifier, source_in},
};
use crate::{
    exec::{
        adapt::ColumnSource, binding::Binding, columns::SourceColumns, pass::Pass, source::Source,
        worker::WorkerPool,
    },
    formats::{format::OpenRequest, suggest::needed_columns},
    io::{error::InputError, input::InputFile},
    plan::Guesses,
    runtime::receipt::InputFacts,
};

/// Files of any formats and any columns.
pub struct UnionSource {
    opener: Opener,
    inputs: Vec<InputFile>,
    described: Vec<DescribedFile>,
    /// The columns of the paths.
    pub paths: PathColumns,
    columns: SourceColumns,
    /// The columns whose offered unit the plan needs.
    needs_unit: HashSet<String>,
    /// The columns of text that the files have been asked to read as something else.
    requested: HashSet<String>,
    /// The types that the plan suggests for columns without any value.
    suggested: HashMap<String, Field>,
    input_facts: Vec<InputFacts>,
}

impl UnionSource {
    /// Describes every file.
    ///
    /// # Errors
    ///
    /// If a file cannot be opened, or two files clash.
    pub fn open(
        request: OpenRequest<'_>,
        inputs: Vec<InputFile>,
        mut paths: PathColumns,
        format_of: FormatOf,
    ) -> Result<Self> {
        let mut opener = Opener {
            plan: request.plan.clone(),
            files: request.files.clone(),
            context: request.context.clone(),
            options: request.options.clone(),
            format_of,
            requests: Vec::new(),
        };
        let described = opener.describe_all(&inputs)?;
        for file in &described {
            paths.yield_to(&file.description.columns.schema)?;
        }
        opener.files = Arc::new(paths.stored_files()?);
        let unifier = Unifier {
            plan: request.plan,
            files: &opener.files,
            keys: paths.yielded(),
            needs_unit: &HashSet::new(),
            suggested: &HashMap::new(),
        };
        let source = Self {
            columns: paths.beside(unifier.columns(&described)?, true)?,
            opener,
            inputs,
            described,
            paths,
            needs_unit: HashSet::new(),
            requested: HashSet::new(),
            suggested: HashMap::new(),
            input_facts: Vec::new(),
        };
        for declared in &source.opener.files.types {
            source
                .columns
                .schema
                .find(declared.name(), ErrorKind::Schema)?;
        }
        Ok(source)
    }

    fn unify(&mut self) -> Result<()> {
        let unifier = Unifier {
            plan: &self.opener.plan,
            files: &self.opener.files,
            keys: self.paths.yielded(),
            needs_unit: &self.needs_unit,
            suggested: &self.suggested,
        };
        self.columns = self.paths.beside(unifier.columns(&self.described)?, true)?;
        Ok(())
    }

    /// The units that the files offer for columns of the union which could still take them.
    fn unused_units(&self) -> BTreeMap<usize, Unit> {
        let mut units = BTreeMap::new();
        for file in &self.described {
            for (&own, unit) in &file.description.offered_units {
                let name = file.name_of(own);
                if self.opener.files.declaration(name).is_none()
                    && let Some(column) = self.columns.schema.position(name)
                {
                    units.insert(column, unit.clone());
                }
            }
        }
        units
    }

    /// Fails if a file has two readings for the column `name`.
    fn refuse_ambiguity(&self, name: &str) -> Result<()> {
        for DescribedFile { description, .. } in &self.described {
            if !description.ambiguities.is_empty()
                && let Some(column) = description.columns.schema.lookup(name)
                && let Some(error) = description.ambiguities.get(&column)
            {
                return Err(error.clone());
            }
        }
        Ok(())
    }

    /// Tries to read the column that a binding `error` blames as the plan needs it. Says whether
    /// there was anything to try.
    fn try_to_settle(&mut self, error: &Error) -> Result<bool> {
        let Some(cause) = Report::of(error.clone()).cause else {
            return Ok(false);
        };
        if let Some(name) = cause.mistyped_column()
            && cause.wanted_family().is_some()
            && self.requested.insert(name.into())
        {
            self.opener.requests.push(error.clone());
            self.described = self.opener.describe_all(&self.inputs)?;
            return Ok(true);
        }
        let before = self.needs_unit.len();
        let unitless = cause.unitless_columns().into_iter();
        self.needs_unit.extend(unitless.map(String::from));
        Ok(self.needs_unit.len() > before)
    }

    /// The columns that a file has from its path. They include a key that only other files store.
    fn paths_of(&self, file: &DescribedFile, wider: &Schema) -> PathColumns {
        let mut paths = self.paths.clone();
        let lacking = self
            .paths
            .yielded()
            .iter()
            .filter(|key| file.column_named(key).is_none());
        let columns = lacking.filter_map(|key| wider.position(key));
        paths
            .fields
            .extend(columns.map(|column| wider.fields()[column].clone()));
        paths
    }

    /// Where a file has the values of each column of the union. Most files lack most columns of a
    /// wide union, so only the file's own are looked up, and those that are `required` of every file.
    fn sources_in(
        file: &DescribedFile,
        paths: &PathColumns,
        wider: &Schema,
        required: &[usize],
    ) -> Result<Vec<ColumnSource>> {
        let fields = wider.fields();
        let mut sources = vec![ColumnSource::Missing; fields.len()];
        let own_columns = 0..file.description.columns.schema.fields().len();
        let own = own_columns.filter_map(|column| wider.position(file.name_of(column)));
        let is_stored = |&column: &usize| paths.position(fields[column].name()).is_none();
        for column in own.chain(required.iter().copied().filter(is_stored)) {
            sources[column] = source_in(file, &fields[column])?;
        }
        for (index, field) in paths.fields.iter().enumerate() {
            if let Some(column) = wider.position(field.name()) {
                sources[column] = ColumnSource::Constant(index);
            }
        }
        Ok(sources)
    }

    /// Runs some files that are read in the same way.
    fn run_member(
        &self,
        files: &[&DescribedFile],
        required: &[usize],
        binding: &Binding,
        pool: &mut WorkerPool<'_>,
    ) -> Result<Vec<InputFacts>> {
        let first = files[0];
        let inputs: Vec<InputFile> = files.iter().map(|file| file.input.clone()).collect();
        let paths = self.paths_of(first, &binding.source.schema);
        let run = MemberRun {
            plan: &self.opener.plan,
            binding,
            paths: &paths,
            inputs: &inputs,
            sources: Self::sources_in(first, &paths, &binding.source.schema, required)?,
        };
        let mut settings = self.opener.undeclared();
        if let Some(declared) = &first.description.declared {
            settings.schema.clone_from(&declared.schema);
            settings.dialect = declared.dialect.clone();
            settings.sniff = declared.sniff;
        }
        let mut member = self.opener.open(first.format, settings, &inputs)?;
        refuse_other_columns(&member.columns().schema, first)?;
        run.run(&mut *member, pool)?;
        Ok(member.inputs())
    }
}

/// Fails if a file no longer has the columns with which it was described.
fn refuse_other_columns(schema: &Schema, file: &DescribedFile) -> Result<()> {
    let described = file.description.columns.schema.fields();
    let same = |(now, before): (&Field, &Field)| {
        now.name() == before.name() && now.data_type() == before.data_type()
    };
    if schema.fields().len() != described.len() || !schema.fields().iter().zip(described).all(same)
    {
        return Err(file.input.name(InputError::Changed));
    }
    Ok(())
}

/// Whether one member can read both of two files, so that its threads need not wait between them.
fn are_alike(first: &&DescribedFile, second: &&DescribedFile) -> bool {
    let schemas = [first, second].map(|file| &file.description.columns.schema);
    let mut fields = schemas[0].fields().iter().zip(schemas[1].fields());
    first.description.declared.is_none()
        && first.format.name() == second.format.name()
        && first.description.empty_columns == second.description.empty_columns
        && schemas[0] == schemas[1]
        && fields.all(|(own, other)| first.format.stores_alike(own, other))
}

impl Source for UnionSource {
    fn columns(&self) -> SourceColumns {
        self.columns.clone()
    }

    fn bind(&mut self, plan: &Pass) -> Result<Binding> {
        self.paths.check_order(&plan.demands)?;
        self.opener.plan = plan.clone();
        let schema = self.columns.schema.clone();
        for needed in needed_columns(plan, &schema) {
            self.refuse_ambiguity(needed.name)?;
            if let Some(field) = needed.suggestion {
                self.suggested.entry(needed.name.into()).or_insert(field);
            }
        }
        // Each turn settles a column for good, so the loop ends.
        let binding = loop {
            self.unify()?;
            let binding = Binding::new(plan, self.columns());
            match binding
                .and_then(|binding| binding.with_offered_units(self.unused_units(), &plan.demands))
            {
                Err(error) if self.try_to_settle(&error)? => {}
                result => break result?,
            }
        };
        let options = &self.opener.options;
        if options.needs_values {
            for column in binding.scope.source_columns(binding.select.clone()) {
                self.refuse_ambiguity(binding.scope.source.fields()[column].name())?;
            }
        }
        for name in &options.keys {
            self.refuse_ambiguity(name)?;
        }
        Ok(binding)
    }

    fn run(&mut self, binding: &Binding, pool: &mut WorkerPool<'_>) -> Result<()> {
        let Opener {
            plan,
            options,
            context,
            ..
        } = &self.opener;
        let mut files: Vec<&DescribedFile> = self.described.iter().collect();
        if may_skip_files(plan, options) {
            let remaining = remaining_inputs(plan, &self.paths, &self.inputs, context)?;
            let paths: HashSet<_> = remaining.iter().map(|input| &input.path).collect();
            files.retain(|file| paths.contains(&file.input.path));
        }
        let fields = binding.source.schema.fields();
        let is_required = |&column: &usize| !fields[column].is_nullable();
        let required: Vec<usize> = (0..fields.len()).filter(is_required).collect();
        let mut facts = Vec::new();
        for alike in files.chunk_by(are_alike) {
            if pool.committer.stop.is_some() {
                break;
            }
            facts.extend(self.run_member(alike, &required, binding, pool)?);
        }
        self.input_facts = facts;
        Ok(())
    }

    /// A setting applies to every file, so one that suits only some is not offered.
    fn guesses(&self) -> Guesses {
        // A setting applies to every file, so one that suits only some must not be offered.
        let all = self
            .described
            .iter()
            .map(|file| file.description.guessed.clone());
        let shared = all.reduce(|mut shared, own| {
            shared.dialect = shared.dialect.shared_with(&own.dialect);
            shared.types.retain(|line| own.types.contains(line));
            shared
        });
        shared.unwrap_or_default()
    }

    fn inputs(&self) -> Vec<InputFacts> {
        self.input_facts.clone()
    }
}
