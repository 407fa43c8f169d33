//! Makes one pass over the files of a source.
//!
//! For each file in turn, the calling thread opens it and checks its header, and then all workers
//! validate its chunks. A run and a scan for types both go through here, and differ only in their
//! [`Pass`].
//!
//! **The guess may widen during a pass.** So each file starts with the latest version, and its
//! workers ask for a new [`Decoding`] whenever that changes.

use std::{
    mem,
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use tamis_core::{Result, budget::Buffer, schema::Schema, sync::lock, types::DataType};
use tamis_parser::{
    dialect::{Dialect, Rules, on},
    field::Usage,
};

use super::{
    check::{Checker, Pass},
    decoding::Decoding,
    ending::Ending,
    error::offer_union,
    header::{Header, read_header},
    infer::Inference,
    layouts::{Amender, FileLayout, FirstFile},
    marks::Respelling,
    padding::padded,
    types::SourceTypes,
    usage::Query,
    version::Version,
};
use crate::{
    exec::{position::FilePosition, worker::WorkerPool},
    formats::{
        format::OpenRequest,
        text_input::{
            body::Body,
            chunks::Chunks,
            open::{OpenInput, RawInput},
        },
    },
    io::bytes::ByteSource,
    io::input::InputFile,
    io::input::list_files,
    plan::{Files, Limits},
    runtime::{
        context::Context,
        counts::SkippedKinds,
        receipt::InputFacts,
        skipped::{SkipReason, SkippedLines, add_skipped},
    },
};

/// The sample of a live pipe has at least a header and a row.
const MIN_LIVE_LINES: u64 = 2;

/// The files of a source, and all else that stays the same from one pass to the next.
pub struct Scanner {
    /// The files, the dialect and the schema, as the plan gives or implies them.
    pub files: Arc<Files>,
    /// Whether a contract declares the columns.
    pub has_contract: bool,
    /// The budget and the clock.
    pub context: Arc<Context>,
    /// The limits for a pass that only looks for types. It keeps no rows, so they have no limit.
    pub type_scan_limits: Limits,
    /// Whether a faulty record is set aside, and the pass goes on.
    pub tolerates_faults: bool,
    /// The files, with folders expanded. It is empty until they are needed.
    pub inputs: Vec<InputFile>,
    /// The same, if the request had listed them, until they are needed.
    listed: Option<Vec<InputFile>>,
    /// The text of the first input if the sample held all of it, and otherwise empty.
    pub sampled_text: Vec<u8>,
    /// The usual length of a line of that input, or 0 if it was not sampled.
    pub line_bytes: usize,
    /// The first line of the first input, if it was sampled.
    pub first_line: Vec<u8>,
    /// The lines for which a pipe is waited for, if its sample may be cut short.
    pub min_live_lines: Option<u64>,
    /// One for each input.
    layouts: Vec<FileLayout>,
    wants_digests: bool,
    is_preview: bool,
    has_loose_header: AtomicBool,
    /// The row of units in the first file, which the others must repeat.
    first_units: OnceLock<Vec<String>>,
}

/// The part of a file that a pass reads.
struct Extent {
    /// The records and lines before its first row.
    start: FilePosition,
    /// The bytes before its first row that count as read.
    header_bytes: u64,
    /// Whether it starts with the file, and is not a later slice of it.
    is_first: bool,
    /// The byte at which it starts.
    first_byte: u64,
    /// The byte at which it ends.
    end: u64,
}

impl Extent {
    /// The lines of its header and those `among_rows` that were not read as rows.
    fn skipped(&self, header: &Header, among_rows: SkippedKinds) -> Vec<SkippedLines> {
        let mut skipped = Vec::new();
        if self.is_first {
            skipped.clone_from(&header.skipped);
        }
        for (reason, lines) in [
            (SkipReason::Blank, among_rows.blank),
            (SkipReason::Comment, among_rows.comments),
            (SkipReason::RepeatedHeader, among_rows.repeated_headers),
        ] {
            let lines_above = lines.above.0.filter(|_| self.is_first);
            add_skipped(&mut skipped, reason, lines.count, lines_above);
        }
        skipped
    }
}

impl Scanner {
    /// Prepares to scan the files of a request. This touches none of them.
    pub fn new(request: OpenRequest<'_>) -> Self {
        let has_contract = request.plan.gate.bounds.enforces_schema;
        let mut files = request.files.clone();
        if has_contract && files.sniff {
            add_implied_settings(&mut Arc::make_mut(&mut files).dialect);
        }
        Self {
            files,
            has_contract,
            context: request.context.clone(),
            type_scan_limits: Limits {
                max_rows: None,
                ..request.plan.limits.clone()
            },
            tolerates_faults: request.options.is_tolerant(request.plan),
            listed: request.listed.map(<[InputFile]>::to_vec),
            inputs: Vec::new(),
            sampled_text: Vec::new(),
            line_bytes: 0,
            first_line: Vec::new(),
            min_live_lines: request.options.is_live().then_some(MIN_LIVE_LINES),
            layouts: Vec::new(),
            wants_digests: request.plan.digests,
            is_preview: request.options.preview.is_some(),
            has_loose_header: AtomicBool::new(false),
            first_units: OnceLock::new(),
        }
    }

    /// Fills [`inputs`](Self::inputs), unless that has been done.
    pub fn list_inputs(&mut self) -> Result<()> {
        if self.inputs.is_empty() {
            self.inputs = match self.listed.take() {
                Some(inputs) => inputs,
                None => list_files(&self.files.inputs)?,
            };
            self.layouts
                .resize_with(self.inputs.len(), FileLayout::default);
        }
        Ok(())
    }

    /// The dialect of each input that has been sniffed, given the one that they share. The others
    /// have the shared one.
    pub fn dialects(&self, shared: &Dialect) -> Vec<Dialect> {
        self.layouts
            .iter()
            .map(|layout| layout.dialect(shared))
            .collect()
    }

    /// Takes up the settings that the last pass has found to be lacking. Returns whether it has
    /// found any, so that it must be made again.
    pub fn adopt_amendments(&self) -> bool {
        self.layouts
            .iter()
            .filter(|layout| layout.adopt_amendment())
            .count()
            > 0
    }

    /// The layout of the input at `index`, which is sniffed now if it has not been yet.
    pub fn layout(&self, index: usize, types: &SourceTypes) -> Result<&FileLayout> {
        let layout = &self.layouts[index];
        if self.files.sniff && index > 0 {
            let first = FirstFile {
                dialect: types.dialect(),
                schema: types.schema(),
                line: &self.first_line,
                min_live_lines: self.min_live_lines,
            };
            layout.sniff(&self.inputs[index], &self.files, &first, &self.context)?;
        }
        Ok(layout)
    }

    /// Whether any header so far has been matched loosely.
    pub fn has_loose_header(&self) -> bool {
        self.has_loose_header.load(Relaxed)
    }

    /// Makes one pass, and returns what a receipt says about each file that it has opened.
    pub fn scan(
        &self,
        pool: &mut WorkerPool<'_>,
        pass: Pass<'_>,
        types: &SourceTypes,
        first_version: &Arc<Version>,
    ) -> Result<Vec<InputFacts>> {
        self.context.work.begin_pass();
        self.context.note_progress(|progress| {
            progress.total_bytes = self.inputs.iter().map(InputFile::size).sum();
        });
        let mut all_facts = Vec::new();
        for (index, input) in self.inputs.iter().enumerate() {
            if pool.committer.stop.is_some() {
                break;
            }
            let version = match pass.widener {
                Some(widener) => widener.version(),
                None => first_version.clone(),
            };
            match self.scan_file(index, pool, pass, types, &version) {
                Ok(facts) => all_facts.push(facts),
                Err(mut error) => {
                    if index > 0 && self.files.schema.is_none() {
                        error = offer_union(error, &self.inputs[0].shown_name());
                    }
                    let position = FilePosition {
                        path: input.path.clone(),
                        ..FilePosition::default()
                    };
                    return Err(position.name(error));
                }
            }
        }
        Ok(all_facts)
    }

    fn scan_file(
        &self,
        index: usize,
        pool: &mut WorkerPool<'_>,
        pass: Pass<'_>,
        types: &SourceTypes,
        version: &Arc<Version>,
    ) -> Result<InputFacts> {
        let context = &self.context;
        let input = &self.inputs[index];
        let layout = self.layout(index, types)?;
        if let Some(query) = pass.query {
            layout.refuse_ambiguity(|column| {
                let is_text = version.columns[column].field.data_type() == DataType::String;
                !is_text && query.columns[column].usage != Usage::None
            })?;
        }
        let dialect = &layout.dialect(&version.dialect);
        let watches_padding = types.inference.as_ref().is_some_and(Inference::may_trim)
            && !on(dialect.trim)
            && !on(dialect.whitespace);
        let rules = rules_of(dialect, watches_padding)?;
        let wants_digest = self.wants_digests && pass.query.is_some();
        let OpenInput { body, raw } = OpenInput::open_live(
            input,
            dialect,
            wants_digest,
            self.min_live_lines.is_some(),
            context,
        )?;
        let (header, body) = read_header(body, dialect, &rules, &context.budget)?;
        let checks_ending = self.files.sniff && !self.is_preview;
        let (ending, mut body) = Ending::of(body, dialect, &rules, checks_ending, &context.budget)?;

        let extent = self.seek_to_rows(input, &raw, &header, &mut body)?;
        let totals = &mut pool.committer.totals;
        let earlier_lines = totals.lines;
        totals.records += extent.start.records;
        totals.lines += extent.start.lines;
        totals.bytes_read += extent.header_bytes;

        let reading = FileReading {
            layout,
            header: &header,
            schema: types.schema(),
            dialect,
            watches_padding,
            doubts_quotes: self.doubts_quotes(types),
            query: pass.query,
            may_restart: pass.widener.is_some(),
        };
        let decoding = reading.decoding(version)?;
        let width = decoding.readers.len();
        self.check_file(&header, &decoding, dialect)?;
        let sampled_rows = self.sampled_text.get(header.bytes as usize..);
        ending.check(
            sampled_rows.filter(|_| index == 0).unwrap_or_default(),
            width,
        )?;
        let is_in_place = matches!(body, Body::File { .. });
        if !is_in_place {
            context.note_progress(|progress| progress.total_bytes = None);
        }

        let segment_bytes = pool.memory.read_bytes(width, self.line_bytes);
        let backlog_bytes = pool.memory.backlog_bytes(segment_bytes);
        let chunks = Chunks::new(
            body,
            extent.end.min(ending.rows_end.unwrap_or(u64::MAX)),
            &rules,
            pass.tolerant.then_some(width),
            segment_bytes,
            &context.budget,
        );
        let cache = Mutex::new(CachedDecoding {
            version_number: version.number,
            decoding,
        });
        let decoding_for = |version: &Version| lock(&cache).get(&reading, version);
        let amender = (self.files.sniff && pass.widener.is_some()).then_some(Amender {
            layout,
            dialect,
            may_change_delimiter: self.files.dialect.delimiter.is_none(),
        });
        let result = pool.work(
            chunks.tasks(),
            extent.start.clone(),
            backlog_bytes,
            &|worker| {
                let mut checker = Checker::new(pass, version, &decoding_for, amender, worker)?;
                let mut padded_text = Buffer::new(&context.budget);
                let flow = chunks.for_each_chunk(worker, |worker, chunk| {
                    if !rules.pad_rows {
                        return checker.process_chunk(worker, chunk);
                    }
                    checker.process_chunk(
                        worker,
                        padded(&chunk, dialect, &rules, width, &mut padded_text)?,
                    )
                });
                checker.finish(worker);
                flow
            },
        );
        result.map_err(|error| ending.advise(error, width))?;
        // A digest needs memory of its own.
        drop(chunks);
        let has_ended = pool.committer.stop.is_none();
        if has_ended && !is_in_place {
            ending.check(&[], width)?;
        }
        let mut facts = raw.facts(input, has_ended, context)?;
        let totals = &mut pool.committer.totals;
        facts.skipped = extent.skipped(&header, mem::take(&mut totals.skipped_in_file));
        if has_ended {
            let lines_above = extent.is_first.then_some(totals.lines - earlier_lines);
            let is_in_extent = |end| (extent.first_byte..extent.end).contains(&end);
            let totals_rows = if ending.rows_end.is_none_or(is_in_extent) {
                ending.skipped_totals()
            } else {
                0
            };
            add_skipped(
                &mut facts.skipped,
                SkipReason::Totals,
                totals_rows,
                lines_above,
            );
            let lines_above = lines_above.map(|lines| lines + totals_rows);
            let footer = dialect.skip_footer.unwrap_or(0);
            add_skipped(&mut facts.skipped, SkipReason::Footer, footer, lines_above);
        }
        Ok(facts)
    }

    /// Whether neither the user nor the sample has said that quotes may enclose several lines.
    fn doubts_quotes(&self, types: &SourceTypes) -> bool {
        let given = &self.files.dialect;
        let is_shown = types
            .inference
            .as_ref()
            .is_some_and(Inference::has_quoted_lines);
        self.files.sniff && given.quote.is_none() && given.no_quotes.is_none() && !is_shown
    }

    /// Finds the part of a file to read. That is all its rows, unless the plan has a slice, in
    /// which case `body` is moved to the start of the slice.
    fn seek_to_rows(
        &self,
        input: &InputFile,
        raw: &RawInput,
        header: &Header,
        body: &mut Body,
    ) -> Result<Extent> {
        let mut extent = Extent {
            start: FilePosition {
                path: input.path.clone(),
                records: header.end.records,
                lines: header.end.lines,
                sheet: input.sheet().cloned(),
            },
            header_bytes: header.bytes,
            is_first: true,
            first_byte: 0,
            end: u64::MAX,
        };
        if let (Some(_), Some(file)) = (input.sheet(), raw.file()) {
            extent.start.records = records_before(&**file, header.bytes)?;
        }
        let (Some(slice), Some(file)) = (&self.files.slice, raw.file()) else {
            return Ok(extent);
        };
        file.check_slice(slice)?;
        if let (Body::File { offset, .. }, Some(range)) = (body, &slice.range) {
            // Only the first slice counts the header.
            if range.start > 0 {
                extent.start.records = 0;
                extent.start.lines = 0;
                extent.header_bytes = 0;
                extent.is_first = false;
            }
            extent.first_byte = range.start;
            *offset = range.start.max(*offset);
            extent.end = range.end;
        }
        Ok(extent)
    }

    /// The checks of a file as a whole, which come before any of its rows.
    fn check_file(&self, header: &Header, decoding: &Decoding, dialect: &Dialect) -> Result<()> {
        // The sniffer matches headers loosely, but only the user may have a column left out.
        let may_drop_columns = self.files.schema.is_some() || on(self.files.dialect.loose_header);
        if decoding.is_loose && !may_drop_columns {
            decoding.refuse_extra_columns(header, dialect)?;
        }
        decoding.check_units(header, &self.first_units)?;
        self.has_loose_header.fetch_or(decoding.is_loose, Relaxed);
        Ok(())
    }
}

/// The records of strict CSV before an offset, with its titles and its blank lines.
fn records_before(file: &dyn ByteSource, offset: u64) -> Result<u64> {
    let mut text = vec![0; offset as usize];
    file.read_at(&mut text, 0)?;
    let outside_quotes = text.split(|&byte| byte == b'"').step_by(2).flatten();
    Ok(outside_quotes.filter(|&&byte| byte == b'\n').count() as u64)
}

/// A contract that declares the columns says all about their values. So what it does not mention is
/// as in strict CSV, and is not guessed from any file.
fn add_implied_settings(dialect: &mut Dialect) {
    dialect.units_row.get_or_insert(false);
    dialect.quoted_text.get_or_insert(false);
    if dialect.thousands.is_none() {
        dialect.decimal.get_or_insert('.');
    }
}

/// With `watches_padding`, text with spaces around it does not fit, so that the sniffer sees it.
fn rules_of(dialect: &Dialect, watches_padding: bool) -> Result<Arc<Rules>> {
    let mut rules = Rules::new(dialect)?;
    rules.watches_padding = watches_padding;
    Ok(Arc::new(rules))
}

/// What the decodings of one file have in common under every version.
struct FileReading<'a> {
    layout: &'a FileLayout,
    header: &'a Header,
    schema: &'a Schema,
    /// The dialect that the header was read in.
    dialect: &'a Dialect,
    watches_padding: bool,
    doubts_quotes: bool,
    query: Option<&'a Query<'a>>,
    /// Whether the pass starts again if the types turn out wrong.
    may_restart: bool,
}

impl FileReading<'_> {
    fn decoding(&self, version: &Version) -> Result<Arc<Decoding>> {
        let rules = rules_of(&self.layout.dialect(&version.dialect), self.watches_padding)?;
        let specs = &version.columns;
        let respelling = Respelling {
            hides_marks: self.layout.has_own_marks(),
            quote: Rules::new(&version.dialect)?.quote,
        };
        let mut decoding = Decoding::new(
            self.header,
            self.schema,
            self.dialect,
            rules,
            specs,
            respelling,
        )?;
        decoding.doubts_quotes = self.doubts_quotes;
        for (column, (spec, &place)) in specs.iter().zip(&decoding.places).enumerate() {
            let uses = self.query.and_then(|query| query.columns.get(column));
            if uses.is_some_and(|uses| uses.needs_exact_floats(spec.field.data_type())) {
                decoding.readers[place].refuse_underflow();
            }
            // A pass without a query finds the types for any use.
            if !spec.minds_loss || uses.is_some_and(|uses| !uses.needs_values()) {
                continue;
            }
            // A plain comparison can be wrong only about a number that it decodes, and decoding
            // notices a rounded one at little cost.
            let is_only_compared = spec.field.data_type() == DataType::Float64
                && uses.is_some_and(|uses| !uses.needs_exact_floats(DataType::Float64));
            if is_only_compared && self.may_restart {
                let mut strict = decoding.readers[place].clone();
                strict.refuse_lossy_values();
                decoding.strict_decoders.push((place, strict));
            } else {
                decoding.readers[place].refuse_lossy_values();
            }
        }
        Ok(Arc::new(decoding))
    }
}

/// The decoding for the version that a worker has last asked for, which the others can share.
struct CachedDecoding {
    version_number: u64,
    decoding: Arc<Decoding>,
}

impl CachedDecoding {
    fn get(&mut self, reading: &FileReading<'_>, version: &Version) -> Result<Arc<Decoding>> {
        if self.version_number != version.number {
            self.decoding = reading.decoding(version)?;
            self.version_number = version.number;
        }
        Ok(self.decoding.clone())
    }
}
