//! What a file format must offer, to be read or written.
//!
//! Each format implements [`InputFormat`], [`OutputFormat`] or both, and is named once in `list`.
//! The layers above reach a format only through these traits.

use std::{io::Write, path::Path, sync::Arc};

use serde::{Deserialize, Serialize};
use tamis_core::{
    Result,
    schema::{Field, Schema},
};

use super::cache::FormatCache;
use crate::{
    exec::{
        lines::LineFormat,
        pass::Pass,
        run::Run,
        source::{RunOptions, Source},
    },
    io::input::{InputFile, list_files},
    plan::{Files, Slice},
    runtime::context::Context,
    storage::Block,
};

/// The most bytes of a file that [`InputFormat::recognises`] is shown.
pub const MAGIC_BYTES: usize = 8;

/// The files of a plan, about to be opened.
#[derive(Clone, Copy)]
pub struct OpenRequest<'a> {
    /// The pass that reads them.
    pub plan: &'a Pass,
    /// Its files.
    pub files: &'a Arc<Files>,
    /// The files behind their inputs, if those have been listed.
    pub listed: Option<&'a [InputFile]>,
    /// What earlier runs have parsed.
    pub cache: &'a FormatCache,
    /// The budget and the clock of the run.
    pub context: &'a Arc<Context>,
    /// How the job will read the source.
    pub options: &'a RunOptions,
}

impl OpenRequest<'_> {
    /// The files that a format is to read, in order. There is at least one.
    ///
    /// # Errors
    ///
    /// If they have not been listed, and cannot be.
    pub fn listed_inputs(&self) -> Result<Vec<InputFile>> {
        match self.listed {
            Some(inputs) => Ok(inputs.to_vec()),
            None => list_files(&self.files.inputs),
        }
    }
}

/// One slice for each file, which holds all of it.
///
/// # Errors
///
/// If a file cannot be opened.
pub fn whole_files(inputs: &[InputFile]) -> Result<Vec<Vec<Slice>>> {
    let whole = |input: &InputFile| {
        Ok(vec![Slice {
            identity: input.open_file()?.identity(),
            range: None,
            rows_start: None,
            depth: input.depth,
        }])
    };
    inputs.iter().map(whole).collect()
}

/// A scan of some files, cut into parts.
pub struct Split {
    /// How each part reads its file, with nothing left to infer. It has no input yet.
    pub declared: Files,
    /// For each file, its slices in order.
    pub slices: Vec<Vec<Slice>>,
}

/// The quotes and line ends of a slice that was cut at arbitrary bytes. Together with the probes of
/// the earlier slices, it shows where the slice's first record starts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Probe {
    /// Whether it has an odd number of quotes.
    pub odd: bool,
    /// The offset after the first LF that follows an even number of the slice's quotes, and the
    /// same for an odd number.
    pub first_ends: [Option<u64>; 2],
}

/// A format that can be read.
pub trait InputFormat: Sync {
    /// Its name in a plan and in a recipe.
    fn name(&self) -> &'static str;

    /// Its name for people.
    fn title(&self) -> &'static str;

    /// Whether a file with this path and these first bytes has this format.
    fn recognises(&self, path: Option<&Path>, start: &[u8]) -> bool;

    /// Whether its files are text, whose types are inferred or declared, and not stored.
    fn infers_types(&self) -> bool {
        true
    }

    /// Whether a file that lacks a column of the others is at fault. If not, its values there are missing.
    fn needs_every_column(&self) -> bool {
        true
    }

    /// Whether two of its columns agree in what it knows of them beyond their type.
    fn stores_alike(&self, _first: &Field, _second: &Field) -> bool {
        true
    }

    /// Whether the same value would mean one thing in the first of its columns, and another in the second.
    fn contradicts(&self, _first: &Field, _second: &Field) -> bool {
        false
    }

    /// The types of the keys of its folders, as far as a file records them.
    fn recorded_keys(&self, _file: &InputFile, _context: &Arc<Context>) -> Result<Vec<Field>> {
        Ok(Vec::new())
    }

    /// Opens some files as one source.
    fn open(&self, request: OpenRequest<'_>) -> Result<Box<dyn Source>>;

    /// Cuts the regular files `inputs` of a request into slices of about `bytes` each.
    fn split(&self, request: OpenRequest<'_>, inputs: &[InputFile], bytes: u64) -> Result<Split>;

    /// Looks into the slice of a part. Only a format whose slices have a `rows_start` needs to.
    fn probe(&self, _part: &Files, _context: &Context) -> Result<Probe> {
        Ok(Probe::default())
    }
}

/// A format that can be written.
pub trait OutputFormat: Sync {
    /// Its name for people.
    fn title(&self) -> &'static str;

    /// Whether it holds the values of many rows and compresses them, and does not write text row by
    /// row.
    fn is_columnar(&self) -> bool;

    /// How it prints a row, if it writes each as a line that does not depend on the others.
    fn line_format(&self) -> Option<Arc<dyn LineFormat>> {
        None
    }

    /// Drives a run with the format's sink, and writes all that the sink makes.
    fn write(&self, run: &mut Run<'_>, out: &mut dyn Write) -> Result<()>;

    /// A writer for rows of `schema` that are not the result of a run, such as its rejects.
    fn block_writer(&self, schema: &Schema, context: &Arc<Context>)
    -> Result<Box<dyn BlockWriter>>;
}

/// Writes one file from blocks of values. **Each call must be given the same `out`.**
pub trait BlockWriter {
    /// Adds rows. It may hold them until a later call.
    fn write(&mut self, block: Block, out: &mut dyn Write) -> Result<()>;

    /// Records the keys of the folders that the file will be in, if the format has a place for them.
    fn record_keys(&mut self, _keys: &Schema) {}

    /// Writes all that is left.
    fn finish(self: Box<Self>, out: &mut dyn Write) -> Result<()>;
}
