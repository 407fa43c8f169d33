//! CSV files as one source.

use crate::{
    exec::source::{Proposal, RunOptions},
    formats::format::OpenRequest,
};
use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};
use tamis_core::{error::cause_of, hint, schema::UnknownColumn};

use tamis_core::{
    Error, ErrorKind, Result,
    error::{Fault, Report, excerpt},
    name::Name,
    schema::{Field, Schema},
    types::{FloatOrder, PhysicalType, traits},
};
use tamis_parser::{
    dialect::{Dialect, Rules, on},
    field::{Reader, Role},
    sniff::{Guess, totals_row},
};

use super::{
    check::{Checker, Pass},
    chunks::Chunks,
    decoding::Decoding,
    header,
    infer::{Inference, retyped},
    needs::needs,
    text::{self, Body, Text},
    usage::Query,
    widen::{self, Purpose, Version, Widener},
};
use crate::{
    exec::{binding::Binding, position::FilePosition, worker::WorkerPool},
    io::input::{InputFile, list_files},
    plan::{Files, Limits, Plan},
    runtime::context::Context,
};
use tamis_core::sync::lock;

use crate::runtime::receipt::InputFacts;

use crate::exec::{columns::SourceColumns, source::Source};

/// What is sniffed of a file that can be surveyed, of a preview, and of a stream.
const SAMPLE_BYTES: [usize; 3] = [64 << 10, 256 << 10, 1 << 20];

/// A guess only ever widens, so a survey needs few passes. This bounds them on a file that keeps
/// changing.
const MOST_PASSES: usize = 16;

/// After a run has started again so often, the types are settled before the next, so that it is the
/// last.
const MOST_RESTARTS: usize = 2;

pub struct CsvSource {
    files: Arc<Files>,
    context: Arc<Context>,
    limits: Limits,
    options: RunOptions,
    /// Whether a faulty record is set aside, and the run goes on.
    tolerant: bool,
    digests: bool,
    float_order: FloatOrder,
    /// Empty until they are needed.
    entries: Vec<InputFile>,
    inference: Option<Inference>,
    is_settled: bool,
    /// Whether the last run has changed the guess, and whether that has made its result wrong.
    has_widened: bool,
    is_outdated: bool,
    restarts: usize,
    /// The text of the first input, if it is all in the sample.
    whole_text: Vec<u8>,
    columns: Vec<(Field, Role)>,
    schema: Schema,
    facts: Vec<InputFacts>,
    /// Whether any header has been matched loosely.
    was_loose: AtomicBool,
    first_units: OnceLock<Vec<String>>,
}

impl CsvSource {
    pub fn open(request: OpenRequest<'_>) -> Result<Self> {
        let OpenRequest {
            plan,
            files,
            context,
            options,
        } = request;
        Rules::new(&files.dialect)?;
        let (mut entries, mut is_settled, mut whole_text) = (Vec::new(), true, Vec::new());
        let (inference, columns): (_, Vec<_>) = match &files.schema {
            Some(schema) if !files.sniff => (
                None,
                retyped(schema, &files.types)?
                    .fields()
                    .iter()
                    .map(|field| (field.clone(), Role::Declared))
                    .collect(),
            ),
            _ => {
                entries = list_files(&files.inputs)?;
                let has_stream = entries.iter().any(|entry| entry.stream.is_some());
                is_settled = has_stream || options.preview.is_some();
                let least = SAMPLE_BYTES[if has_stream {
                    2
                } else {
                    usize::from(options.preview.is_some())
                }];
                let named = |error| entries[0].name(error);
                let mut files = Files::clone(files);
                let (sample, is_whole) =
                    text::sample(&entries[0], &mut files.dialect, files.sniff, least, context)
                        .map_err(named)?;
                let inference =
                    Inference::new(&files, &sample, is_whole, is_settled).map_err(named)?;
                whole_text = if is_whole { sample } else { whole_text };
                let columns = (0..inference.guesses().count())
                    .map(|column| inference.column(column, false))
                    .collect();
                (Some(inference), columns)
            }
        };
        let schema = Schema::new(columns.iter().map(|(field, _)| field.clone()).collect())?;
        let (files, context, limits, digests) = (
            files.clone(),
            context.clone(),
            Limits {
                max_rows: None,
                ..plan.limits.clone()
            },
            plan.digests,
        );
        Ok(Self {
            files,
            context,
            limits,
            options: options.clone(),
            tolerant: options.is_tolerant(plan),
            digests,
            float_order: plan.float_order,
            entries,
            inference,
            is_settled,
            has_widened: false,
            is_outdated: false,
            restarts: 0,
            whole_text,
            columns,
            schema,
            facts: Vec::new(),
            was_loose: AtomicBool::new(false),
            first_units: OnceLock::new(),
        })
    }

    fn current_dialect(&self) -> &Dialect {
        self.inference
            .as_ref()
            .map_or(&self.files.dialect, |inference| &inference.resolved.dialect)
    }

    fn guesses(&self) -> impl Iterator<Item = (&str, &Guess)> {
        self.inference.iter().flat_map(Inference::guesses)
    }

    /// Takes the columns from the inference. One without any value takes the type that `wanted` has
    /// for it.
    fn update_columns(&mut self, tight: bool, wanted: &HashMap<&str, Field>) -> Result<()> {
        if let Some(inference) = &self.inference {
            for (column, own) in self.columns.iter_mut().enumerate() {
                *own = match inference.column(column, tight) {
                    (field, Role::Empty) => (
                        wanted.get(field.name()).cloned().unwrap_or(field),
                        Role::Empty,
                    ),
                    other => other,
                };
            }
            self.schema = Schema::new(
                self.columns
                    .iter()
                    .map(|(field, _)| field.clone())
                    .collect(),
            )?;
        }
        Ok(())
    }

    /// The dialect and the columns that a pass starts with.
    fn first_version(&self) -> Arc<Version> {
        let may_widen = self.inference.as_ref().filter(|_| !self.is_settled);
        Arc::new(Version {
            number: 0,
            dialect: self.current_dialect().clone(),
            columns: self.columns.clone(),
            undecided: may_widen
                .map(Inference::undecided_columns)
                .unwrap_or_default(),
            program: None,
        })
    }

    /// Goes over the files until the guess holds or the `purpose` is met, and says whether the
    /// guess changed.
    fn survey(&mut self, purpose: Purpose<'_>) -> Result<bool> {
        let mut has_changed = false;
        for _ in 0..MOST_PASSES {
            self.update_columns(
                matches!(purpose, Purpose::Types { tight: true }),
                &HashMap::new(),
            )?;
            let Some(inference) = self.inference.as_ref().filter(|_| !self.is_settled) else {
                break;
            };
            if matches!(purpose, Purpose::Ambiguity) && !inference.has_ambiguity() {
                self.update_columns(false, &HashMap::new())?;
                return Ok(has_changed);
            }
            let version = self.first_version();
            let widener = Widener::new(inference.clone(), version.clone(), purpose);
            let pass = Pass {
                tolerant: self.tolerant,
                query: None,
                widener: Some(&widener),
            };
            // A fault of structure ends the survey, and the run will report it.
            let fault = match WorkerPool::look(&self.context, &self.limits, |pool| {
                self.pass(pool, pass, version).map(drop)
            }) {
                Ok(()) => None,
                Err(error) if matches!(error.kind(), ErrorKind::Data(_)) => Some(error.kind()),
                Err(error) => return Err(error),
            };
            let widened = widener.finish(fault == Some(ErrorKind::Data(Fault::StrayQuote)));
            self.inference = Some(widened.inference);
            has_changed |= widened.has_changed;
            if !widened.is_outdated {
                break;
            }
        }
        self.is_settled = true;
        self.update_columns(false, &HashMap::new())?;
        Ok(has_changed)
    }

    fn pass(
        &self,
        pool: &mut WorkerPool<'_>,
        pass: Pass<'_>,
        first_version: Arc<Version>,
    ) -> Result<Vec<InputFacts>> {
        self.context.work.begin_pass();
        let size = |entry: &InputFile| {
            Some(
                entry
                    .path
                    .as_ref()
                    .filter(|_| entry.stream.is_none())?
                    .metadata()
                    .ok()?
                    .len(),
            )
        };
        self.context
            .note_progress(|progress| progress.total_bytes = self.entries.iter().map(size).sum());
        let mut facts = Vec::new();
        for entry in &self.entries {
            if pool.committer.stop.is_none() {
                let version = pass
                    .widener
                    .map_or_else(|| first_version.clone(), Widener::version);
                facts.push(
                    self.pass_over(entry, pool, pass, &version)
                        .map_err(|error| {
                            FilePosition {
                                path: entry.path.clone(),
                                ..FilePosition::default()
                            }
                            .name(error)
                        })?,
                );
            }
        }
        Ok(facts)
    }

    fn pass_over(
        &self,
        entry: &InputFile,
        pool: &mut WorkerPool<'_>,
        pass: Pass<'_>,
        version: &Arc<Version>,
    ) -> Result<InputFacts> {
        let context = &self.context;
        let dialect = &version.dialect;
        let digests = self.digests && pass.query.is_some();
        let watches_padding =
            self.inference.as_ref().is_some_and(Inference::may_trim) && !on(dialect.trim);
        let rules_of = |dialect: &Dialect| {
            Rules::new(dialect).map(|rules| {
                Arc::new(Rules {
                    watches_padding,
                    ..rules
                })
            })
        };
        let rules = rules_of(dialect)?;
        let Text {
            body,
            file,
            meter,
            _charge,
        } = Text::open(entry, dialect, digests, context)?;
        let (header, mut body) = header::read(body, dialect, &rules, &context.budget)?;
        let (mut start, mut end) = (
            FilePosition {
                path: entry.path.clone(),
                ..header.place.clone()
            },
            u64::MAX,
        );
        let mut header_bytes = header.bytes;
        if let (Some(slice), Some(file)) = (&self.files.slice, &file) {
            file.check_slice(slice)?;
            if let (Body::File(_, at), Some(range)) = (&mut body, &slice.range) {
                if range.start > 0 {
                    (start.records, start.lines, header_bytes) = (0, 0, 0);
                }
                (*at, end) = (range.start.max(*at), range.end);
            }
        }
        let totals = &mut pool.committer.totals;
        (totals.records, totals.lines, totals.bytes_read) = (
            totals.records + start.records,
            totals.lines + start.lines,
            totals.bytes_read + header_bytes,
        );

        let new_decoding = |version: &Version| {
            let reader = |column: usize, rules: &Arc<Rules>| {
                let (field, role) = &version.columns[column];
                Reader::new(field, *role, rules)
            };
            Decoding::new(
                &header,
                &self.schema,
                dialect,
                rules_of(&version.dialect)?,
                reader,
            )
            .map(Arc::new)
        };
        let decoding = new_decoding(version)?;
        if decoding.is_loose && self.files.schema.is_none() && !on(self.files.dialect.loose_header)
        {
            decoding.refuse_extras(&header, dialect)?;
        }
        decoding.check_units(&header, &self.first_units)?;
        self.was_loose.fetch_or(decoding.is_loose, Relaxed);
        if self.files.sniff && dialect.skip_footer.is_none() && self.options.preview.is_none() {
            self.refuse_totals(&body, &decoding)?;
        }
        if matches!(body, Body::Stream(_)) {
            context.note_progress(|progress| progress.total_bytes = None);
        }
        let size = pool.memory.read_bytes(decoding.readers.len());
        let chunks = Chunks::new(body, end, &rules, pass.tolerant, size, &context.budget);
        // The workers share the decoding of the latest version that any has asked for.
        let latest = Mutex::new((version.number, decoding));
        let decoding_for = |version: &Version| {
            let mut latest = lock(&latest);
            if latest.0 != version.number {
                *latest = (version.number, new_decoding(version)?);
            }
            Ok(latest.1.clone())
        };
        pool.work(
            chunks.tasks(),
            start,
            pool.memory.backlog_bytes(size),
            &|worker| {
                let mut checker = Checker::new(pass, version, &decoding_for, worker)?;
                let flow = chunks.each(worker, |worker, chunk| checker.take(worker, chunk));
                checker.finish(worker);
                flow
            },
        )?;
        drop(chunks);
        let (bytes, hasher) = &*lock(&meter);
        let blake3 = match &file {
            Some(file) => digests
                .then(|| file.digest(context))
                .transpose()
                .and_then(|digest| file.check_unchanged().map(|()| digest))?,
            None => hasher
                .as_ref()
                .filter(|_| pool.committer.stop.is_none())
                .map(|hasher| hasher.finalize().to_string()),
        };
        Ok(InputFacts {
            path: entry.path.clone(),
            bytes: file.map_or(*bytes, |file| file.size()),
            blake3,
        })
    }

    /// A row of totals would pass for data, and would make text of the column that holds its label.
    fn refuse_totals(&self, body: &Body, decoding: &Decoding) -> Result<()> {
        let mut tail = [0; 4096];
        let tail = match body {
            Body::File(file, start) => {
                let tail = &mut tail[..file.size().saturating_sub(*start).min(4096) as usize];
                file.read_at(tail, file.size() - tail.len() as u64)?;
                tail
            }
            Body::Stream(_) => &self.whole_text[..],
        };
        let typed: Vec<bool> = decoding
            .readers
            .iter()
            .map(|reader| !reader.is_text())
            .collect();
        let Some(line) =
            totals_row(tail, &decoding.rules, &typed).filter(|_| typed.contains(&true))
        else {
            return Ok(());
        };
        let mut report = Report::new(
            ErrorKind::Data(Fault::Ambiguous),
            "the last row looks like a row of totals",
        );
        report.record_text = Some(excerpt(line, 200));
        Err(report
            .help("--skip-footer 1 leaves it out, and --skip-footer 0 reads it as data")
            .error())
    }

    /// Adds to an error of binding why the column that it is about was taken for text.
    fn explain_text(&self, error: Error) -> Error {
        let report = Report::of(error);
        let column = report
            .cause
            .as_ref()
            .and_then(|cause| cause.mistyped_column());
        let Some((name, Guess::Text(Some(reason)))) =
            self.guesses().find(|(name, _)| Some(*name) == column)
        else {
            return report.error();
        };
        let mut hint = hint![format!("{} is text because ", Name(name)), reason.clone()];
        if let Some(advice) = &report.hint {
            hint = hint![hint, "; ", advice.clone()];
        }
        report.hint(hint).error()
    }

    /// Refuses a column that has two readings.
    fn vet(&self, name: &str) -> Result<()> {
        let column = self.schema.position(name);
        match self
            .inference
            .as_ref()
            .zip(column)
            .map(|(inference, column)| &inference.resolved.columns[column].0)
        {
            Some(Guess::Ambiguous(cause, flags)) => {
                let mut report = Report::new(ErrorKind::Data(Fault::Ambiguous), cause)
                    .hint(flags.clone())
                    .in_file(self.entries[0].path.as_deref());
                report.column = column.map(|column| (column + 1, name.into()));
                Err(report.error())
            }
            _ => Ok(()),
        }
    }

    /// The settled dialect and columns, declared, so that parts of the source can be read on their
    /// own.
    pub fn declared(&mut self, plan: &Plan) -> Result<Files> {
        self.finish_inference()?;
        self.bind(plan)?;
        let (schema, dialect) = (Some(self.schema.clone()), self.current_dialect().clone());
        Ok(Files {
            schema,
            dialect,
            ..Files::default()
        })
    }

    /// Where the rows of a file start, if it can be cut by the parity of its quotes.
    pub fn first_row(&self, entry: &InputFile) -> Result<Option<u64>> {
        let (dialect, rules) = (self.current_dialect(), Rules::new(self.current_dialect())?);
        match Text::open(entry, dialect, false, &self.context)?.body {
            body @ Body::File(..) if rules.has_parity() => Ok(Some(
                header::read(body, dialect, &rules, &self.context.budget)?
                    .0
                    .bytes,
            )),
            _ => Ok(None),
        }
    }
}

impl Source for CsvSource {
    fn columns(&self) -> SourceColumns {
        let spelled = self
            .schema
            .fields()
            .iter()
            .map(|field| traits(field.data_type()).physical_type != PhysicalType::Bytes)
            .collect();
        let missing = self
            .current_dialect()
            .missing
            .as_ref()
            .and_then(|tokens| tokens.first())
            .map_or(&[][..], |token| token.as_bytes());
        SourceColumns {
            has_raw_text: spelled,
            missing: missing.into(),
            ..SourceColumns::of(self.schema.clone())
        }
    }

    fn bind(&mut self, plan: &Plan) -> Result<Binding> {
        if self.inference.is_none() {
            return Binding::new(plan, self.columns());
        }
        self.survey(Purpose::Ambiguity)?;
        let schema = self.schema.clone();
        let needs = needs(plan, &schema);
        needs.iter().try_for_each(|(name, _)| self.vet(name))?;
        self.update_columns(
            false,
            &needs
                .iter()
                .rev()
                .filter_map(|(name, like)| Some((*name, like.clone()?)))
                .collect(),
        )?;
        let binding =
            Binding::new(plan, self.columns()).map_err(|error| self.explain_text(error))?;
        binding
            .program
            .columns()
            .iter()
            .try_for_each(|&column| self.vet(schema.fields()[column].name()))?;
        if self.options.needs_values {
            binding
                .output
                .fields()
                .iter()
                .try_for_each(|field| self.vet(field.name()))?;
        }
        self.options
            .keys
            .iter()
            .try_for_each(|name| self.vet(name))?;
        Ok(binding)
    }

    fn run(&mut self, binding: &Binding, pool: &mut WorkerPool<'_>) -> Result<()> {
        if self.entries.is_empty() {
            self.entries = list_files(&self.files.inputs)?;
        }
        let query = Query::new(binding, self.float_order, pool.reads());
        let version = self.first_version();
        let inference = self.inference.as_ref().filter(|_| !self.is_settled);
        let widener = inference.map(|inference| {
            Widener::new(inference.clone(), version.clone(), Purpose::Query(&query))
        });
        let pass = Pass {
            tolerant: self.tolerant,
            query: Some(&query),
            widener: widener.as_ref(),
        };
        let facts = self.pass(pool, pass, version);
        if let Some(widened) = widener.map(|widener| widener.finish(false)) {
            self.inference = Some(widened.inference);
            self.has_widened = widened.has_changed;
            self.is_outdated = widened.is_outdated;
        }
        self.facts = facts?;
        if self.is_outdated {
            Err(widen::outdated())
        } else {
            Ok(())
        }
    }

    fn widen(&mut self, error: &Error) -> Result<bool> {
        let has_widened = std::mem::take(&mut self.has_widened);
        if std::mem::take(&mut self.is_outdated) {
            self.restarts += 1;
            if self.restarts >= MOST_RESTARTS {
                self.finish_inference()?;
            }
            return Ok(true);
        }
        let may_be_mended = match error.kind() {
            ErrorKind::Condition | ErrorKind::Usage => cause_of::<UnknownColumn>(error).is_none(),
            ErrorKind::Data(fault) => {
                matches!(fault, Fault::Type | Fault::Missing | Fault::StrayQuote)
            }
            _ => false,
        };
        Ok(may_be_mended && (self.survey(Purpose::Types { tight: false })? || has_widened))
    }

    fn finish_inference(&mut self) -> Result<()> {
        self.survey(Purpose::Types { tight: false }).map(drop)
    }

    fn propose(&mut self) -> Result<Proposal> {
        self.survey(Purpose::Types { tight: true })?;
        let schema = self
            .inference
            .as_ref()
            .map_or(Ok(self.schema.clone()), Inference::proposal)?;
        let remark = |(name, guess): (&str, &Guess)| match guess {
            Guess::Ambiguous(cause, flags) => Some(hint![
                format!("{} is left as text, because {cause}; ", Name(name)),
                flags.clone()
            ]),
            _ => None,
        };
        self.context
            .note_progress(|progress| progress.assumed = self.guessed_dialect().flags());
        self.context.show_progress();
        Ok(Proposal {
            dialect: self.dialect(),
            schema,
            remarks: self.guesses().filter_map(remark).collect(),
        })
    }

    fn dialect(&self) -> Dialect {
        self.current_dialect().clone()
    }

    fn guessed_dialect(&self) -> Dialect {
        let dialect = self.current_dialect();
        // The sniffer always allows loose names and blank rows, so those are told only where they
        // mattered. A receipt counts the rows.
        let mut guessed = Dialect {
            skip_blank: None,
            ..dialect.beyond(&self.files.dialect)
        };
        guessed
            .loose_header
            .take_if(|_| !self.was_loose.load(Relaxed));
        let missing = dialect
            .missing
            .clone()
            .filter(|_| dialect.missing != self.files.dialect.missing);
        Dialect { missing, ..guessed }
    }

    fn inputs(&self) -> Vec<InputFacts> {
        self.facts.clone()
    }
}
