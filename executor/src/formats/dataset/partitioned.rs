//! Files whose columns agree, with the columns of their paths beside their own.
//!
//! One member reads all the files, and infers their types together. **A column that the files store
//! wins over a folder of the same name.**

use std::{slice, sync::Arc};

use tamis_core::{
    Error, Result,
    schema::{Field, Schema},
};
use tamis_parser::dialect::Dialect;

use super::{
    error::DatasetError,
    folders::{may_skip_files, remaining_inputs},
    member::MemberRun,
    paths::PathColumns,
};
use crate::{
    exec::{
        adapt::ColumnSource,
        binding::Binding,
        columns::SourceColumns,
        pass::Pass,
        source::{Proposal, Source},
        worker::WorkerPool,
    },
    formats::format::{InputFormat, OpenRequest},
    io::input::InputFile,
    plan::Files,
    plan::Guesses,
    runtime::receipt::InputFacts,
};

/// Files of one format that have columns from their paths.
pub struct PartitionedSource {
    member: Box<dyn Source>,
    /// The columns of the paths.
    pub paths: PathColumns,
    /// The files that are read. If there are none, the member is open only for its columns.
    inputs: Vec<InputFile>,
    /// The columns at the last binding.
    columns: SourceColumns,
    hides_undeclared: bool,
    plan: Pass,
}

impl PartitionedSource {
    /// Opens those of `all_inputs` that the condition does not rule out.
    ///
    /// # Errors
    ///
    /// If the format cannot open them, or a folder does not fit its declared type.
    pub fn open(
        format: &dyn InputFormat,
        request: OpenRequest<'_>,
        all_inputs: &[InputFile],
        mut paths: PathColumns,
    ) -> Result<Self> {
        let open = |files: Files, inputs: &[InputFile]| {
            let inputs = if inputs.is_empty() {
                &all_inputs[..1]
            } else {
                inputs
            };
            format.open(OpenRequest {
                files: &Arc::new(files),
                listed: Some(inputs),
                ..request
            })
        };
        let undeclared = Files {
            schema: None,
            types: Vec::new(),
            ..Files::clone(request.files)
        };
        let mut needs_probe = paths.has_declarations() && request.files.part.is_none();
        // Each turn but the last drops a key or makes the one probe.
        loop {
            let inputs = if may_skip_files(request.plan, request.options) {
                remaining_inputs(request.plan, &paths, all_inputs, request.context)?
            } else {
                all_inputs.to_vec()
            };
            if std::mem::take(&mut needs_probe) {
                // A declaration does not say whether the files store its column.
                let probe = open(undeclared.clone(), &inputs[..inputs.len().min(1)])?;
                paths.yield_to(&probe.columns().schema)?;
                continue;
            }
            let member = open(paths.stored_files()?, &inputs)?;
            if paths.yield_to(&member.columns().schema)? && inputs.len() < all_inputs.len() {
                continue;
            }
            if !format.needs_every_column() && !paths.yielded().is_empty() && inputs.len() > 1 {
                // A file of a union may be empty.
                let alone = Files {
                    union: true,
                    ..undeclared
                };
                let open_alone = |input: &InputFile| open(alone.clone(), slice::from_ref(input));
                require_stored_keys(&paths, &inputs, open_alone)?;
            }
            let hides_undeclared = format.infers_types();
            return Ok(Self {
                columns: paths.beside(member.columns(), hides_undeclared)?,
                member,
                paths,
                inputs,
                hides_undeclared,
                plan: request.plan.clone(),
            });
        }
    }

    /// Takes up the member's columns, which its inference may have changed.
    fn refresh(&mut self) -> Result<()> {
        let stored = self.member.columns();
        if self.paths.yield_to(&stored.schema)?
            && let Some(key) = self.paths.yielded().last()
        {
            return Err(DatasetError::PartlyStoredKey(key.clone()).into());
        }
        self.columns = self.paths.beside(stored, self.hides_undeclared)?;
        Ok(())
    }
}

/// Fails if a file has rows but does not store a key that has given way, since its folder's value would be lost.
fn require_stored_keys(
    paths: &PathColumns,
    inputs: &[InputFile],
    open: impl Fn(&InputFile) -> Result<Box<dyn Source>>,
) -> Result<()> {
    for input in inputs.iter().filter(|input| input.stream.is_none()) {
        let keys = paths.yielded_by(input);
        if keys.is_empty() {
            continue;
        }
        // The run reports what is wrong with a file, or sets it aside.
        let Ok(mut file) = open(input) else { continue };
        let lacking_key = |columns: SourceColumns| {
            let is_lacking = |key: &&String| columns.schema.position(key).is_none();
            let lacking = keys.iter().copied().find(is_lacking);
            lacking.filter(|_| columns.visible > 0)
        };
        if lacking_key(file.columns()).is_some() {
            file.find_all_columns()?;
        }
        if let Some(key) = lacking_key(file.columns()) {
            return Err(input.name(DatasetError::PartlyStoredKey(key.clone())));
        }
    }
    Ok(())
}

/// A plan that a member can bind, although it names the columns of paths.
pub fn with_path_fields(plan: &Pass, paths: &PathColumns) -> Pass {
    let mut plan = plan.clone();
    plan.path_fields.clone_from(&paths.fields);
    plan
}

impl Source for PartitionedSource {
    fn columns(&self) -> SourceColumns {
        self.columns.clone()
    }

    fn bind(&mut self, plan: &Pass) -> Result<Binding> {
        // The member settles its types by what the plan does with them.
        self.member.bind(&with_path_fields(plan, &self.paths))?;
        self.refresh()?;
        self.paths.check_order(&plan.demands)?;
        self.plan = plan.clone();
        Binding::new(plan, self.columns())
    }

    fn run(&mut self, binding: &Binding, pool: &mut WorkerPool<'_>) -> Result<()> {
        if self.inputs.is_empty() {
            return Ok(());
        }
        let stored = self.member.columns().schema;
        let source_of = |field: &Field| match stored.position(field.name()) {
            Some(column) => ColumnSource::Stored(column),
            None => self
                .paths
                .position(field.name())
                .map_or(ColumnSource::Missing, ColumnSource::Constant),
        };
        let run = MemberRun {
            plan: &self.plan,
            binding,
            paths: &self.paths,
            inputs: &self.inputs,
            sources: binding
                .source
                .schema
                .fields()
                .iter()
                .map(source_of)
                .collect(),
        };
        run.run(&mut *self.member, pool)
    }

    fn widen(&mut self, error: &Error) -> Result<bool> {
        self.member.widen(error)
    }

    fn finish_inference(&mut self) -> Result<()> {
        self.member.finish_inference()?;
        self.refresh()
    }

    fn propose(&mut self) -> Result<Proposal> {
        let proposal = self.member.propose()?;
        self.refresh()?;
        let proposed = |field: &Field| match proposal.schema.position(field.name()) {
            Some(column) => proposal.schema.fields()[column].clone(),
            None => field.clone(),
        };
        let visible = &self.columns.schema.fields()[..self.columns.visible];
        let schema = Schema::new(visible.iter().map(proposed).collect())?;
        Ok(Proposal { schema, ..proposal })
    }

    fn dialect(&self) -> Dialect {
        self.member.dialect()
    }

    fn guesses(&self) -> Guesses {
        self.member.guesses()
    }

    fn inputs(&self) -> Vec<InputFacts> {
        self.member.inputs()
    }
}
