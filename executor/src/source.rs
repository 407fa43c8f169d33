//! Where rows come from, and the choice of a source for a plan.

use std::{fmt, path::PathBuf, sync::Arc};

use serde::{Deserialize, Serialize};
use tamis_parser::dialect::Dialect;
use tamis_vm::{Error, Result, schema::Schema};

use crate::{
    binding::Binding,
    context::Context,
    crew::Crew,
    csv::CsvSource,
    input,
    plan::{FileFormat, Origin, Plan},
    receipt::Receipt,
};

/// A source that has been opened for one run.
pub trait Source {
    fn shape(&self) -> Shape;

    /// Hands every row to the crew.
    fn run(&mut self, binding: &Binding, crew: &mut Crew<'_>) -> Result<()>;

    fn bind(&mut self, plan: &Plan) -> Result<Binding> {
        Binding::new(plan, self.shape())
    }

    /// Called when binding or a run has failed. Says whether the source has since learnt something, so that another
    /// attempt may succeed.
    fn reconsider(&mut self, _error: &Error) -> Result<bool> {
        Ok(false)
    }

    /// Learns whatever could make it reconsider.
    fn settle(&mut self) -> Result<()> {
        Ok(())
    }

    /// The dialect and the schema that all its rows call for, and remarks on what is left open.
    fn propose(&mut self) -> Result<(Dialect, Schema, Vec<String>)> {
        let Shape { schema, visible, .. } = self.shape();
        Ok((Dialect::default(), schema.project(&(0..visible).collect::<Vec<_>>())?, Vec::new()))
    }

    /// The dialect that it reads in, and the part of that which was guessed.
    fn dialect(&self) -> [Dialect; 2] {
        Default::default()
    }

    /// The files of the last run.
    fn inputs(&self) -> Vec<InputFacts> {
        Vec::new()
    }
}

/// The columns that a source offers.
#[derive(Clone, Debug)]
pub struct Shape {
    pub schema: Schema,
    /// How many are selected by default. The others are the leaves of structs.
    pub visible: usize,
    /// For each column, whether its batches have a [`Spelling`](crate::batch::Spelling). Empty if none has.
    pub spelled: Vec<bool>,
    /// The token for a missing value in CSV output.
    pub missing: Arc<[u8]>,
}

impl Shape {
    pub fn of(schema: Schema) -> Self {
        Self { visible: schema.fields().len(), schema, spelled: Vec::new(), missing: Arc::default() }
    }
}

/// Rows that need no file opened.
pub trait Provider: fmt::Debug + Send + Sync {
    fn shape(&self) -> Shape;

    fn run(&self, crew: &mut Crew<'_>) -> Result<()>;

    /// Fails if its rows cannot be had.
    fn is_there(&self) -> Result<()> {
        Ok(())
    }

    /// What it is, for `explain`.
    fn describe(&self) -> String;

    /// The receipt of the run that made these rows.
    fn receipt(&self) -> Option<Arc<Receipt>> {
        None
    }
}

impl Source for Arc<dyn Provider> {
    fn shape(&self) -> Shape {
        Provider::shape(&**self)
    }

    fn run(&mut self, _: &Binding, crew: &mut Crew<'_>) -> Result<()> {
        Provider::run(&**self, crew)
    }
}

/// What a receipt says of one input.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct InputFacts {
    /// `None` for a stream.
    #[serde(with = "crate::recipe::lossy_path")]
    pub path: Option<PathBuf>,
    pub bytes: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blake3: Option<String>,
}

/// How much of its source a run will look at, and whether it goes on after a faulty record.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    pub preview: bool,
    pub tolerant: bool,
    /// Whether it needs the values of the selected columns, and not only their text.
    pub needs_values: bool,
    /// Other columns whose values it needs.
    pub keys: Vec<String>,
}

pub fn open(plan: &Plan, context: &Arc<Context>, reading: Reading) -> Result<Box<dyn Source>> {
    let files = match &plan.origin {
        Origin::Rows(provider) => return provider.is_there().map(|()| Box::new(provider.clone()) as _),
        Origin::Files(files) => files,
    };
    // With a declared schema, opening a CSV source touches no file.
    if files.format == Some(FileFormat::Csv) {
        return Ok(Box::new(CsvSource::open(plan, files, context, reading)?));
    }
    match (files.format, input::format(&files.inputs, context)?) {
        (None, FileFormat::Csv) => Ok(Box::new(CsvSource::open(plan, files, context, reading)?)),
        #[cfg(feature = "parquet")]
        _ => Ok(Box::new(crate::parquet::ParquetSource::open(plan, files, context, reading)?)),
        #[cfg(not(feature = "parquet"))]
        _ => Err(tamis_vm::error::usage("reading Parquet needs the `parquet` feature of tamis")),
    }
}
