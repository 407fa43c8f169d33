//! The layout of each file of a source: its encoding, delimiter, quotes, titles and number marks.
//!
//! The files share their columns, and the words for missing values, Bools and dates. All else is
//! sniffed from each file by itself, when a pass first comes to it. **Nothing that was guessed from
//! one file may skip or split a line of another.**

use std::sync::{Arc, Mutex, OnceLock};

use tamis_core::{Result, schema::Schema, sync::lock};
use tamis_parser::{
    dialect::{Dialect, on},
    sniff::{Guess, amendment, layout},
};

use super::{error::CsvError, marks::OwnMarks};
use crate::{
    formats::text_input::sample::{FILE_SAMPLE_BYTES, STREAM_SAMPLE_BYTES, Sample},
    io::input::InputFile,
    plan::Files,
    runtime::context::Context,
};

/// The sample of a file that starts with the same line as the first. A folder may have thousands of
/// such files, so it is small.
const FAMILIAR_SAMPLE_BYTES: usize = 4 << 10;

/// How one file is laid out.
#[derive(Default)]
pub struct FileLayout {
    /// What its own start has shown. The first file has none, since the shared dialect is its own.
    sniffed: OnceLock<Sniffed>,
    late: Mutex<LateSettings>,
}

struct Sniffed {
    dialect: Dialect,
    marks: OwnMarks,
}

/// The settings that records below the sample have called for.
#[derive(Default)]
struct LateSettings {
    adopted: Dialect,
    /// A setting that the present pass has found, and its task. A later chunk may have been cut in
    /// the wrong place, so only the earliest counts.
    proposed: Option<(u64, Dialect)>,
}

/// What the first file tells about the others.
pub struct FirstFile<'a> {
    /// The dialect that the files share, which has the layout of the first.
    pub dialect: &'a Dialect,
    /// The columns of the source.
    pub schema: &'a Schema,
    /// Its first line, with the line end.
    pub line: &'a [u8],
    /// The lines for which a pipe is waited for, if its sample may be cut short.
    pub min_live_lines: Option<u64>,
}

impl FileLayout {
    /// Sniffs a file other than the first, unless that has been done.
    pub fn sniff(
        &self,
        input: &InputFile,
        files: &Files,
        first: &FirstFile<'_>,
        context: &Arc<Context>,
    ) -> Result<()> {
        if self.sniffed.get().is_some() {
            return Ok(());
        }
        let mut given = files.dialect.clone();
        let is_stream = input.stream.is_some();
        let mut read = |bytes| {
            Sample::read(
                input,
                &mut given,
                true,
                bytes,
                first.min_live_lines,
                context,
            )
        };
        let mut sample = read(if is_stream {
            STREAM_SAMPLE_BYTES
        } else {
            FAMILIAR_SAMPLE_BYTES
        })?;
        let is_familiar = first.dialect.skip_lines.is_none() && sample.text.starts_with(first.line);
        if !is_familiar && !is_stream && !sample.is_whole {
            sample = read(FILE_SAMPLE_BYTES)?;
        }

        let has_names = files.schema.is_some() || !on(first.dialect.no_header);
        if files.schema.is_none() && has_names {
            // Without names, nothing would show that its columns are in the order of the first's.
            given.no_header = Some(false);
        }
        let schema = has_names.then_some(first.schema);
        let mut dialect = layout(&sample.text, sample.is_whole, &given, schema)?;
        dialect.no_header = files
            .dialect
            .no_header
            .or(dialect.no_header.filter(|&is_on| is_on));
        let marks = OwnMarks::of(&sample, &dialect, first.schema)?;
        self.sniffed.get_or_init(|| Sniffed { dialect, marks });
        Ok(())
    }

    /// The dialect of this file, given the one that all files share.
    pub fn dialect(&self, shared: &Dialect) -> Dialect {
        let mut dialect = shared.clone();
        if let Some(Sniffed {
            dialect: own,
            marks,
        }) = self.sniffed.get()
        {
            dialect = Dialect {
                encoding: own.encoding.clone(),
                delimiter: own.delimiter,
                whitespace: own.whitespace,
                quote: own.quote,
                no_quotes: own.no_quotes,
                escape: own.escape,
                cr_line_ends: own.cr_line_ends,
                skip_lines: own.skip_lines,
                skip_blank: own.skip_blank,
                no_header: own.no_header,
                row_labels: own.row_labels,
                units_row: own.units_row,
                header_rows: own.header_rows,
                quoted_text: own.quoted_text,
                trailing_delimiter: own.trailing_delimiter,
                header_delimiter: own.header_delimiter,
                ..dialect.or(own)
            };
            marks.apply(&mut dialect);
        }
        dialect.or(&lock(&self.late).adopted)
    }

    /// Whether the file has shown its own marks for numbers.
    pub fn has_own_marks(&self) -> bool {
        self.sniffed
            .get()
            .is_some_and(|sniffed| sniffed.marks.are_known())
    }

    /// Fails if the numbers of this file have two readings in a column that `is_used` as numbers.
    /// The marks of another file must not decide between them.
    pub fn refuse_ambiguity(&self, is_used: impl Fn(usize) -> bool) -> Result<()> {
        let Some(sniffed) = self.sniffed.get() else {
            return Ok(());
        };
        for (column, guess) in sniffed.marks.ambiguous_columns() {
            if let Guess::Ambiguous(reason, choices) = guess
                && is_used(*column)
            {
                return Err(CsvError::AmbiguousColumn {
                    reason: reason.clone(),
                    choices: choices.clone(),
                }
                .into());
            }
        }
        Ok(())
    }

    /// Starts the next pass with the setting that the last has found. Returns whether there is one.
    pub fn adopt_amendment(&self) -> bool {
        let late = &mut *lock(&self.late);
        let Some((_, setting)) = late.proposed.take() else {
            return false;
        };
        late.adopted = late.adopted.or(&setting);
        true
    }
}

/// Shows the malformed records of a pass to the layout of their file.
#[derive(Clone, Copy)]
pub struct Amender<'a> {
    /// The layout of the file.
    pub layout: &'a FileLayout,
    /// The dialect in which the pass reads it.
    pub dialect: &'a Dialect,
    /// Whether its delimiter was guessed.
    pub may_change_delimiter: bool,
}

impl Amender<'_> {
    /// Notes the setting that would mend the record at `start` of the chunk of `task`, if any does.
    pub fn consider(self, task: u64, chunk: &[u8], start: usize, width: usize) {
        let is_settled = |late: &LateSettings| {
            late.proposed
                .as_ref()
                .is_some_and(|(earlier, _)| *earlier <= task)
        };
        if is_settled(&lock(&self.layout.late)) {
            return;
        }
        if let Some(setting) =
            amendment(self.dialect, self.may_change_delimiter, chunk, start, width)
        {
            let late = &mut *lock(&self.layout.late);
            if !is_settled(late) {
                late.proposed = Some((task, setting));
            }
        }
    }
}
