//! JSON Lines files as one [`Source`].
//!
//! The source opens with the columns of a sample, and runs on them at once. A run that reaches the
//! end has seen every line, so the columns are then final. It fails, and is started again, only if
//! the plan means something else for those. **A stream cannot be read again**, so its sample decides.

use std::sync::Arc;

use tamis_core::{
    Error, ErrorKind, Result,
    error::{Fault, Report, cause_of},
    schema::{Field, Schema},
    types::{DataType, Family},
};
use tamis_parser::dialect::Rules;

use super::{
    array::sample_as_lines,
    checker::Reading,
    columns::Columns,
    faults::JsonlError,
    missing::declared_dialect,
    scan::{FileScan, OnFault, read_sample},
    values::Observed,
};
use crate::{
    exec::{
        binding::{Binding, units_in_names},
        columns::SourceColumns,
        pass::Pass,
        position::FilePosition,
        source::{Description, Proposal, Source},
        worker::WorkerPool,
    },
    formats::{
        format::OpenRequest,
        suggest::needed_columns,
        text_input::sample::{Sample, sample_bytes},
    },
    io::input::InputFile,
    plan::{Files, Limits},
    runtime::{context::Context, receipt::InputFacts},
};

/// What the columns rest on.
#[derive(Clone, Copy, PartialEq)]
enum Evidence {
    /// A sample, and a run learns from the rest.
    Sample,
    /// A sample, for a preview. The rest is looked at only if that fails.
    Preview,
    /// A sample, and nothing more can be known.
    Stream,
    /// Every line, or a declaration.
    Complete,
}

/// Some files of JSON Lines that are read as one table.
pub struct JsonlSource {
    files: Arc<Files>,
    inputs: Vec<InputFile>,
    context: Arc<Context>,
    /// The plan that was last bound.
    plan: Pass,
    tolerates_faults: bool,
    is_live: bool,
    /// The usual length of a line of the sample, or 0.
    line_bytes: usize,
    columns: Columns,
    evidence: Evidence,
    /// The columns as they were last offered. None is selected if no line has a key.
    offered: SourceColumns,
    input_facts: Vec<InputFacts>,
}

impl JsonlSource {
    /// Opens the files of a request, and samples the first unless everything is declared.
    ///
    /// # Errors
    ///
    /// If a file cannot be read, or no line has a key. A file of a union may be empty.
    pub fn open(request: OpenRequest<'_>) -> Result<Self> {
        let files = request.files;
        Rules::new(&files.dialect)?;
        let inputs = request.listed_inputs()?;
        let has_stream = inputs.iter().any(|input| input.stream.is_some());
        let is_preview = request.options.preview.is_some();
        let is_nested = |field: &Field| field.data_type() == DataType::Nested;
        let evidence = match &files.schema {
            Some(schema) if !files.sniff || !schema.fields().iter().any(is_nested) => {
                Evidence::Complete
            }
            _ if has_stream => Evidence::Stream,
            _ if is_preview => Evidence::Preview,
            _ => Evidence::Sample,
        };
        let placeholder = Schema::new(vec![
            Field::new("(no keys)", DataType::String).with_nullable(true),
        ])?;
        let mut source = Self {
            files: files.clone(),
            inputs,
            context: request.context.clone(),
            plan: request.plan.clone(),
            tolerates_faults: request.options.is_tolerant(request.plan),
            is_live: request.options.is_live(),
            line_bytes: 0,
            columns: Columns::new(files, &request.plan.demands, &request.context.budget),
            evidence,
            offered: SourceColumns {
                visible: 0,
                ..SourceColumns::of(placeholder)
            },
            input_facts: Vec::new(),
        };
        source.refresh()?;
        if evidence != Evidence::Complete {
            let first = source.inputs[0].clone();
            source
                .sample(&first, sample_bytes(has_stream, is_preview))
                .map_err(|error| first.name(error))?;
        }
        Ok(source)
    }

    fn sample(&mut self, input: &InputFile, min_bytes: usize) -> Result<()> {
        let sample = Sample::read(
            input,
            &mut self.files.dialect.clone(),
            false,
            min_bytes,
            self.is_live.then_some(1),
            &self.context,
        )?;
        let sample = sample_as_lines(sample);
        self.line_bytes = sample.line_bytes();
        let is_all = sample.is_whole && self.inputs.len() == 1;
        let sampled = read_sample(sample, &self.reading(&[], true), &self.context)?;
        self.columns.add(sampled.findings)?;
        if is_all {
            self.evidence = Evidence::Complete;
        }
        self.refresh()?;
        let fails_at_once = sampled.first_fault.is_some() && !self.tolerates_faults;
        if self.offered.visible == 0 && !fails_at_once {
            self.scan_types()?;
        }
        if self.offered.visible == 0 && (sampled.has_records || !self.files.union) {
            return Err(sampled
                .first_fault
                .unwrap_or_else(|| JsonlError::NoKeys.into()));
        }
        Ok(())
    }

    /// Settings that read the files as it does now, with nothing left to infer.
    pub fn declared(&self) -> Files {
        Files {
            schema: Some(self.offered.schema.clone()),
            dialect: declared_dialect(&self.files),
            ..Files::default()
        }
    }

    /// Offers the columns as they are known now.
    fn refresh(&mut self) -> Result<()> {
        let Some(columns) = self.columns.source_columns()? else {
            return Ok(());
        };
        self.offered = columns;
        // As text, 10 comes before 9, and times with different offsets are out of order.
        let schema = &self.offered.schema;
        let mut has_new_times = false;
        let ordered = self.columns.ordered.iter();
        for column in Vec::from_iter(ordered.filter_map(|name| schema.lookup(name))) {
            let name = schema.fields()[column].name();
            let has_numbers = self
                .columns
                .observed(name)
                .is_some_and(Observed::has_numbers);
            has_new_times |= !has_numbers && self.columns.read_as_times(name);
            self.columns.check_order(name)?;
        }
        if has_new_times {
            return self.refresh();
        }
        Ok(())
    }

    fn reading<'a>(&'a self, used: &'a [usize], learns: bool) -> Reading<'a> {
        Reading {
            columns: &self.columns,
            schema: Some(&self.offered.schema).filter(|_| self.offered.visible > 0),
            used,
            learns,
            seeks_types: learns,
            refuses_new_keys: false,
        }
    }

    /// Makes one pass over the files. The offered columns stay as they are.
    fn scan(
        &mut self,
        pool: &mut WorkerPool<'_>,
        used: &[usize],
        on_fault: OnFault,
        refuses_new_keys: bool,
    ) -> Result<Vec<InputFacts>> {
        self.context.work.begin_pass();
        let is_run = on_fault != OnFault::Skip;
        let learns = !is_run || self.evidence == Evidence::Sample;
        let mut all_facts = Vec::new();
        for input in &self.inputs {
            if pool.committer.stop.is_some() {
                break;
            }
            let scan = FileScan {
                input,
                files: &self.files,
                context: &self.context,
                reading: Reading {
                    seeks_types: !is_run,
                    refuses_new_keys,
                    ..self.reading(used, learns)
                },
                on_fault,
                is_only_file: self.inputs.len() == 1 && !self.files.union,
                is_live: self.is_live,
                wants_digest: is_run && self.plan.digests,
                width: self.offered.visible,
                line_bytes: self.line_bytes,
            };
            let position = FilePosition {
                path: input.path.clone(),
                ..FilePosition::default()
            };
            let (facts, findings) = scan.run(pool).map_err(|error| position.name(error))?;
            if learns {
                self.columns
                    .add(findings)
                    .map_err(|error| position.name(error))?;
            }
            all_facts.push(facts);
        }
        Ok(all_facts)
    }

    /// Looks at every line, unless that has been done or cannot be. Returns whether it has looked.
    fn scan_types(&mut self) -> Result<bool> {
        if matches!(self.evidence, Evidence::Stream | Evidence::Complete) {
            return Ok(false);
        }
        let limits = Limits {
            max_rows: None,
            ..self.plan.limits.clone()
        };
        let context = self.context.clone();
        WorkerPool::look(&context, &limits, |pool| {
            self.scan(pool, &[], OnFault::Skip, false).map(drop)
        })?;
        self.evidence = Evidence::Complete;
        self.refresh()?;
        Ok(true)
    }

    /// Reads the column that an error of binding blames as times, if it was used as one and can be.
    fn read_as_times(&mut self, error: &Error) -> bool {
        let Some(cause) = Report::of(error.clone()).cause else {
            return false;
        };
        cause.wanted_family().is_some_and(Family::is_temporal)
            && cause
                .mistyped_column()
                .is_some_and(|name| self.columns.read_as_times(name))
    }

    /// Whether the plan gives the same result for the columns that a whole run has found, as it has
    /// for those with which the run began.
    fn is_result_final(&mut self, has_output: bool) -> Result<bool> {
        let before = self.offered.clone();
        self.refresh()?;
        if before.schema == self.offered.schema && before.visible == self.offered.visible {
            return Ok(true);
        }
        let bind = |columns| Binding::new(&self.plan, columns);
        let (Ok(before), Ok(after)) = (bind(before), bind(self.columns())) else {
            return Ok(false);
        };
        let tested = |binding: &Binding| -> Vec<Field> {
            let fields = binding.source.schema.fields();
            binding
                .tested_columns()
                .into_iter()
                .map(|column| fields[column].clone())
                .collect()
        };
        Ok(before.condition == after.condition
            && before
                .derived_from()
                .chain(after.derived_from())
                .next()
                .is_none()
            && tested(&before) == tested(&after)
            && (!has_output || before.output == after.output))
    }
}

impl Source for JsonlSource {
    fn columns(&self) -> SourceColumns {
        self.offered.clone()
    }

    fn bind(&mut self, plan: &Pass) -> Result<Binding> {
        self.plan = plan.clone();
        // Each turn settles a column or completes the evidence, so the loop ends.
        loop {
            for needed in needed_columns(plan, &self.offered.schema) {
                if let Some(field) = needed.suggestion {
                    self.columns
                        .suggested
                        .entry(needed.name.into())
                        .or_insert(field);
                }
            }
            self.refresh()?;
            match Binding::new(plan, self.columns()) {
                Err(error) if self.read_as_times(&error) || self.scan_types()? => {}
                result => return result?.without_needed_units(&self.files, &plan.demands),
            }
        }
    }

    fn run(&mut self, binding: &Binding, pool: &mut WorkerPool<'_>) -> Result<()> {
        let mut read: Vec<usize> = pool
            .reads()
            .flat_map(|reads| reads.columns)
            .copied()
            .collect();
        let has_output = pool.sink_reads().any(|reads| !reads.columns.is_empty());
        let read_by_sinks = binding.scope.source_columns(read.iter().copied());
        // Such output would silently lack a key that comes too late.
        let writes_every_column = has_output
            && !binding.chooses_columns
            && (0..self.offered.visible).all(|column| read_by_sinks.binary_search(&column).is_ok());
        read.extend(binding.tested_columns());
        read.extend(binding.derived_from());
        read.extend(binding.changes.keys().chain(binding.computed.keys()));
        if binding.rules.is_some() {
            // A row that fails a rule is shown whole.
            read.extend(0..self.offered.schema.fields().len());
        }
        let used = binding.scope.source_columns(read);
        let on_fault = if self.tolerates_faults {
            OnFault::Reject
        } else {
            OnFault::Stop
        };
        let refuses_new_keys =
            writes_every_column && matches!(self.evidence, Evidence::Stream | Evidence::Preview);
        self.input_facts = self.scan(pool, &used, on_fault, refuses_new_keys)?;
        if self.evidence == Evidence::Sample && pool.committer.stop.is_none() {
            self.evidence = Evidence::Complete;
            if !self.is_result_final(has_output)? {
                return Err(JsonlError::OutdatedTypes.into());
            }
        }
        Ok(())
    }

    fn widen(&mut self, error: &Error) -> Result<bool> {
        if matches!(cause_of(error), Some(JsonlError::OutdatedTypes)) {
            self.scan_types()?;
            return Ok(true);
        }
        let may_be_wrong_guess = match error.kind() {
            ErrorKind::Data(Fault::Type | Fault::Header) => self.evidence == Evidence::Preview,
            ErrorKind::Condition
            | ErrorKind::Usage
            | ErrorKind::Data(Fault::Overflow | Fault::Rule) => true,
            _ => false,
        };
        Ok(may_be_wrong_guess && self.scan_types()?)
    }

    fn finish_inference(&mut self) -> Result<()> {
        self.scan_types().map(drop)
    }

    fn find_all_columns(&mut self) -> Result<()> {
        self.scan_types().map(drop)
    }

    fn settle(&mut self, error: &Error) -> Result<()> {
        self.scan_types()?;
        self.read_as_times(error);
        self.refresh()
    }

    fn describe(&mut self) -> Result<Description> {
        self.scan_types()?;
        let mut description = Description::of(self.columns());
        description.offered_units = units_in_names(&self.offered.schema);
        for (column, field) in self.offered.schema.fields().iter().enumerate() {
            if self.columns.data_type(field.name()).is_none() {
                description.empty_columns.insert(column);
            }
        }
        description.declared = Some(self.declared());
        Ok(description)
    }

    fn propose(&mut self) -> Result<Proposal> {
        self.scan_types()?;
        let visible: Vec<usize> = (0..self.offered.visible).collect();
        Ok(Proposal {
            dialect: self.files.dialect.clone(),
            schema: self.offered.schema.project(&visible)?,
            remarks: Vec::new(),
        })
    }

    fn inputs(&self) -> Vec<InputFacts> {
        self.input_facts.clone()
    }
}
