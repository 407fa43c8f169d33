//! CSV files as one [`Source`].
//!
//! The source opens with a guess from a sample, and runs on it at once. If a run changes the guess
//! in a way that makes its own work wrong, it fails. The executor then calls [`Source::widen`],
//! binds the plan again, and restarts. **Restarts must end**, so after a few of them the types are
//! made final.

use std::{mem, sync::Arc};

use tamis_core::{
    Error, ErrorKind, Result,
    error::{Fault, cause_of},
    hint,
    hint::Hint,
    name::Name,
    schema::{Field, Schema, UnknownColumn},
    types::{DataType, Family, FloatOrder, type_info},
};
use tamis_parser::{
    dialect::{Dialect, Rules, on, unscoped},
    sniff::Guess,
};

use super::{
    bind::{bind_inferred, blame_plan, check_ambiguity, refuse_open_readings, settle},
    check::Pass,
    error::CsvError,
    infer::{Circumstances, Inference, Nullability},
    scan::Scanner,
    split::MixedLayouts,
    type_scan::scan_types,
    types::SourceTypes,
    usage::Query,
    widen::{Purpose, Widener},
};
use crate::{
    exec::pass,
    exec::{
        binding::Binding,
        columns::SourceColumns,
        source::{Description, Proposal, RunOptions, Source},
        worker::WorkerPool,
    },
    formats::{
        format::OpenRequest,
        suggest::needed_columns,
        text_input::sample::{Sample, sample_bytes, sheet_dialect},
    },
    plan::Guesses,
    plan::{Files, Step},
    runtime::receipt::InputFacts,
};

/// At this many restarts the types are made final, so that the next run is the last.
const MAX_RESTARTS: usize = 2;

/// Up to this size, reading the files for their types takes about as long as sniffing them.
const LARGE_BYTES: u64 = 16 << 20;

/// The settings for the text that sheets are printed as. That is UTF-8, whatever other files are, and an
/// empty cell is missing, whatever else is.
fn for_sheets(files: &Files) -> Files {
    let mut files = files.clone();
    files.dialect.encoding = None;
    if let Some(tokens) = &mut files.dialect.missing
        && unscoped(tokens).next().is_some()
        && !tokens.iter().any(String::is_empty)
    {
        tokens.push(String::new());
    }
    files
}

/// Some CSV files that are read as one table.
pub struct CsvSource {
    scanner: Scanner,
    types: SourceTypes,
    options: RunOptions,
    float_order: FloatOrder,
    /// Whether the last run has changed the guess.
    has_widened: bool,
    /// Whether that change has made the result of the last run wrong.
    is_outdated: bool,
    restarts: usize,
    /// The files that the last run has read.
    input_facts: Vec<InputFacts>,
}

impl CsvSource {
    /// Opens the files of a request. The first is sampled, unless there is nothing to infer.
    pub fn open(request: OpenRequest<'_>) -> Result<Self> {
        let is_sheet = request
            .listed
            .is_some_and(|inputs| inputs[0].sheet().is_some());
        let of_sheets = is_sheet.then(|| Arc::new(for_sheets(request.files)));
        let files = of_sheets.as_ref().unwrap_or(request.files);
        let request = OpenRequest { files, ..request };
        // A dialect that contradicts itself is reported before any file is touched.
        Rules::new(&files.dialect)?;
        let mut scanner = Scanner::new(request);
        let types = match &files.schema {
            Some(schema) if !files.sniff => SourceTypes::declared(files, schema)?,
            _ => infer_from_sample(
                &mut scanner,
                request.plan,
                request.options.preview.is_some(),
            )?,
        };
        Ok(Self {
            scanner,
            types,
            options: request.options.clone(),
            float_order: request.plan.float_order,
            has_widened: false,
            is_outdated: false,
            restarts: 0,
            input_facts: Vec::new(),
        })
    }

    /// The final dialect and schema as a declaration, so that parts of the source can be read on
    /// their own.
    pub fn into_declared(mut self, plan: &pass::Pass) -> Result<Files> {
        self.finish_inference()?;
        self.bind(plan)?;
        let mut dialects = self.scanner.dialects(self.types.dialect());
        // A file with few rows may not show that it quotes its text.
        for dialect in &mut dialects {
            dialect.quoted_text = None;
        }
        if dialects.iter().any(|dialect| *dialect != dialects[0]) {
            return Err(MixedLayouts.into());
        }
        Ok(Files {
            schema: Some(self.types.schema().clone()),
            dialect: self.dialect(),
            ..Files::default()
        })
    }

    fn scan_types(&mut self, purpose: Purpose<'_>) -> Result<bool> {
        scan_types(&self.scanner, &mut self.types, purpose)
    }

    /// Reads the columns of text that the plan orders as what they stand for. Returns whether there
    /// were any.
    fn settle_ordered_columns(&mut self) -> bool {
        let inference = self.types.inference.as_mut();
        let has_settled = inference.is_some_and(Inference::settle_ordered_columns);
        if has_settled {
            self.types.reopen();
        }
        has_settled
    }

    /// A remark for each column that is left as text because it has two readings.
    fn ambiguity_remarks(&self) -> Vec<Hint> {
        let mut remarks = Vec::new();
        for (name, guess) in self.types.guesses() {
            if let Guess::Ambiguous(reason, choices) = guess {
                let remark = format!("{} is left as text, because {reason}; ", Name(name));
                remarks.push(hint![remark, choices.clone()]);
            }
        }
        remarks
    }

    /// Whether the query is in doubt about a column that has had only tokens such as `NA`. A value
    /// further down would end the doubt.
    fn awaits_values(&self) -> bool {
        self.types.unfinished_inference().is_some_and(|inference| {
            (0..inference.column_count()).any(|column| {
                inference.doubtful_token(column).is_some()
                    && !inference.state(column).observations.has_values()
            })
        })
    }
}

impl Source for CsvSource {
    fn columns(&self) -> SourceColumns {
        self.types.source_columns()
    }

    fn bind(&mut self, plan: &pass::Pass) -> Result<Binding> {
        if self.types.inference.is_none() {
            return Binding::new(plan, self.columns());
        }
        let needs_final_types = self.types.is_final && !self.types.is_from_sample_only;
        // Each turn settles a column for good, so the loop ends.
        let mut has_settled = false;
        loop {
            self.scan_types(Purpose::Ambiguity)?;
            if self.settle_ordered_columns() {
                has_settled = true;
                continue;
            }
            let first_path = self.scanner.inputs[0].path.as_deref();
            match bind_inferred(plan, &self.options, &mut self.types, first_path) {
                Err(error) if settle(&mut self.types, &error) => {
                    self.types.reopen();
                    has_settled = true;
                }
                Err(_) if self.awaits_values() => self.finish_inference()?,
                Ok(_) if needs_final_types && mem::take(&mut has_settled) => {
                    self.finish_inference()?
                }
                result => return result,
            }
        }
    }

    fn run(&mut self, binding: &Binding, pool: &mut WorkerPool<'_>) -> Result<()> {
        self.scanner.list_inputs()?;
        let query = Query::new(binding, self.float_order, pool.reads());
        let version = self.types.first_version();
        let widener = self.types.unfinished_inference().map(|inference| {
            Widener::new(inference.clone(), version.clone(), Purpose::Query(&query))
        });
        let pass = Pass {
            tolerant: self.scanner.tolerates_faults,
            query: Some(&query),
            widener: widener.as_ref(),
        };
        let result = self.scanner.scan(pool, pass, &self.types, &version);
        if self.scanner.adopt_amendments() {
            // The pass has split some records wrongly, so what it has seen of them is dropped.
            self.is_outdated = true;
            return Err(CsvError::OutdatedTypes.into());
        }
        // What the pass has learnt is kept even if it has failed.
        if let Some(widener) = widener {
            let outcome = widener.finish(false);
            self.types.inference = Some(outcome.inference);
            self.has_widened = outcome.has_changed;
            self.is_outdated = outcome.is_outdated;
        }
        let is_outdated = |error| matches!(cause_of(error), Some(CsvError::OutdatedTypes));
        if !self.is_outdated && result.as_ref().is_err_and(is_outdated) {
            // Decoding has met a field that inference was not shown, so a pass must settle the types.
            self.is_outdated = true;
            self.restarts = MAX_RESTARTS;
        }
        self.input_facts = result.map_err(|error| blame_plan(&self.types, error))?;
        if self.is_outdated {
            return Err(CsvError::OutdatedTypes.into());
        }
        Ok(())
    }

    fn widen(&mut self, error: &Error) -> Result<bool> {
        let has_widened = mem::take(&mut self.has_widened);
        if mem::take(&mut self.is_outdated) {
            self.restarts += 1;
            if self.restarts >= MAX_RESTARTS {
                self.finish_inference()?;
            }
            return Ok(true);
        }
        if !may_come_from_wrong_guess(error) {
            return Ok(false);
        }
        // An aggregate finds only once its job has begun that it needs another type.
        let has_settled = settle(&mut self.types, error);
        if has_settled {
            self.types.reopen();
        }
        let has_changed = self.scan_types(Purpose::Types(Nullability::Assumed))?;
        Ok(has_changed || has_widened || has_settled)
    }

    fn is_large(&self) -> bool {
        let sizes = self.scanner.inputs.iter().filter_map(|input| input.size());
        sizes.sum::<u64>() > LARGE_BYTES
    }

    fn finish_inference(&mut self) -> Result<()> {
        self.scan_types(Purpose::Types(Nullability::Assumed))?;
        Ok(())
    }

    fn settle(&mut self, error: &Error) -> Result<()> {
        if settle(&mut self.types, error) {
            self.types.reopen();
        }
        Ok(())
    }

    fn describe(&mut self) -> Result<Description> {
        self.finish_inference()?;
        while self.settle_ordered_columns() {
            self.finish_inference()?;
        }
        let mut description = Description::of(self.columns());
        let path = self
            .scanner
            .inputs
            .first()
            .and_then(|input| input.path.as_deref());
        refuse_open_readings(&self.types, path)?;
        for (column, field) in self.types.schema().fields().iter().enumerate() {
            let Some(inference) = &self.types.inference else {
                break;
            };
            if *inference.guess(column) == Guess::Empty {
                description.empty_columns.insert(column);
            }
            if type_info(field.data_type()).family == Family::Number
                && let Some(unit) = inference.offered_unit(column)
            {
                description.offered_units.insert(column, unit);
            }
            if let Some(length) = inference.state(column).code_length {
                description.code_lengths.insert(column, length);
            }
            let resolved = inference.resolved(column);
            for (tokens, described) in [
                (resolved.resembled, &mut description.resembled_tokens),
                (resolved.lone, &mut description.lone_tokens),
            ] {
                if !tokens.is_empty() && inference.guesses_spellings() {
                    described.insert(column, tokens.texts().collect());
                }
            }
            if let Some(label) = inference.unknown_unit(column) {
                description.unknown_units.insert(column, label.into());
            }
            if let Err(error) = check_ambiguity(&self.types, field.name(), path) {
                description.ambiguities.insert(column, error);
            }
        }
        description.declared = Some(Files {
            schema: Some(self.types.schema().clone()),
            dialect: self.dialect(),
            // Some faults, such as a row of totals, are found only while sniffing.
            sniff: self.scanner.files.sniff && self.types.fault.is_some(),
            ..Files::default()
        });
        description.fault = self.types.fault.clone();
        description.guessed = self.guesses();
        Ok(description)
    }

    fn propose(&mut self) -> Result<Proposal> {
        self.scan_types(Purpose::Types(Nullability::Observed))?;
        let schema = match &self.types.inference {
            Some(inference) => inference.proposed_schema()?,
            None => self.types.schema().clone(),
        };
        let context = &self.scanner.context;
        context.note_guesses(|| self.guesses());
        context.show_progress();
        Ok(Proposal {
            dialect: self.dialect(),
            schema,
            remarks: self.ambiguity_remarks(),
        })
    }

    fn dialect(&self) -> Dialect {
        // A setting applies to every file, so one that suits only some must not be offered.
        let dialects = self.scanner.dialects(self.types.dialect());
        let common = dialects
            .into_iter()
            .reduce(|common, own| common.shared_with(&own));
        common.unwrap_or_else(|| self.types.dialect().clone())
    }

    fn guesses(&self) -> Guesses {
        let given = &self.scanner.files.dialect;
        let used = self.dialect();
        let mut guessed = used.beyond(given);
        if self.scanner.inputs.iter().any(|own| own.sheet().is_some()) {
            guessed = guessed.beyond(&sheet_dialect());
        }
        // The sniffer always allows these. A receipt counts the records that are skipped, and
        // loose names are mentioned only if they mattered.
        guessed.skip_blank = None;
        guessed.repeated_headers = None;
        guessed.ctrl_z = None;
        // The tokens that the sample has without quotes are listed as missing anyway.
        guessed.quoted_text = None;
        if !self.scanner.has_loose_header() {
            guessed.loose_header = None;
        }
        // The sniffer may have added tokens to those that were given.
        guessed.missing = if used.missing == given.missing {
            None
        } else {
            used.missing.clone()
        };
        // Where text is in quotes, these tokens are text without being listed.
        let is_text_apart = on(used.quoted_text) && !on(used.quoted_missing);
        guessed.not_missing = (used.not_missing.clone())
            .filter(|_| used.not_missing != given.not_missing && !is_text_apart);
        if used.date_format != given.date_format {
            guessed.date_format.clone_from(&used.date_format);
        }
        if used.symbol != given.symbol {
            guessed.symbol.clone_from(&used.symbol);
        }
        let asked = self
            .types
            .inference
            .iter()
            .flat_map(Inference::asked_fields);
        Guesses {
            dialect: guessed,
            types: asked.map(|field| field.to_string()).collect(),
        }
    }

    fn inputs(&self) -> Vec<InputFacts> {
        self.input_facts.clone()
    }
}

/// Lists the inputs, and guesses their dialect and types from the start of the first.
fn infer_from_sample(
    scanner: &mut Scanner,
    plan: &pass::Pass,
    is_preview: bool,
) -> Result<SourceTypes> {
    scanner.list_inputs()?;
    let has_stream = scanner.inputs.iter().any(|input| input.stream.is_some());
    // A stream cannot be read twice, and a preview must not read everything. But it may go on to a
    // second file, of which the sample says nothing.
    let is_final = has_stream || (is_preview && scanner.inputs.len() == 1);
    let min_bytes = sample_bytes(has_stream, is_preview);

    let first = &scanner.inputs[0];
    // Sampling may find the encoding, and sets it in this copy.
    let mut files = Files::clone(&scanner.files);
    let context = &scanner.context;
    let sample = Sample::read(
        first,
        &mut files.dialect,
        files.sniff,
        min_bytes,
        scanner.min_live_lines,
        context,
    )
    .map_err(|error| first.name(error))?;
    let first_line = sample
        .text
        .split_inclusive(|byte| b"\r\n".contains(byte))
        .next();
    scanner.first_line = first_line.unwrap_or_default().to_vec();
    if files.sniff && names_whole_line(plan, &files, &scanner.first_line) {
        files.dialect.whitespace.get_or_insert(false);
    }
    let circumstances = Circumstances {
        is_final,
        has_contract: scanner.has_contract,
        is_only_file: scanner.inputs.len() == 1,
    };
    let inference = Inference::from_sample(&files, &sample, circumstances)
        .map_err(|error| first.name(error))?;
    scanner.line_bytes = sample.line_bytes();
    if sample.is_whole {
        scanner.sampled_text = sample.text;
    }
    SourceTypes::inferred(&scanner.files, inference, &plan.demands, is_final)
}

/// Whether a plan takes the first line of a file for the name of one column, in spite of its spaces.
fn names_whole_line(plan: &pass::Pass, files: &Files, line: &[u8]) -> bool {
    let name = String::from_utf8_lossy(line.trim_ascii());
    if !name.contains(' ') {
        return false;
    }
    let Ok(schema) = Schema::new(vec![Field::new(&*name, DataType::String)]) else {
        return false;
    };
    let is_selected = |step: &Step| matches!(step, Step::Select(names) if names.iter().any(|selected| *selected == name));
    files.types.iter().any(|field| field.name() == name)
        || plan.steps.iter().any(is_selected)
        || !needed_columns(plan, &schema).is_empty()
}

/// Whether other types or another dialect could make an error go away.
fn may_come_from_wrong_guess(error: &Error) -> bool {
    match error.kind() {
        ErrorKind::Condition | ErrorKind::Usage => cause_of::<UnknownColumn>(error).is_none(),
        ErrorKind::Data(fault) => matches!(
            fault,
            Fault::Type | Fault::Missing | Fault::StrayQuote | Fault::Rule
        ),
        _ => false,
    }
}
