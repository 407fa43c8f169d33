//! What one part found, in a form that can be sent to the process that merges.
//!
//! A part does not know how many records come before it, so its positions count from its own
//! start. **The names of the fields and variants here are the format of the JSON.**

use std::{collections::HashMap, path::PathBuf};

use serde::{Deserialize, Serialize};
use tamis_core::{
    Error, ErrorKind,
    error::{Cause, KINDS, Report},
    hint::Hint,
};

use super::{error::PartError, groups::PartGroups, rows::PartRows};
use crate::{
    exec::rules::ledger::Ledger,
    jobs::Check,
    ops::summary::Stats,
    plan::serde_with::lossy_path,
    runtime::{counts::Counts, receipt::Facts},
};

/// The result of a job on one part, or the fault in the data that ended it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    /// Whether the part before it reads the same file.
    pub(super) continues: bool,
    pub(super) result: Result<(Facts, Found), Failure>,
}

impl Outcome {
    /// Whether the part met a fault in the data.
    pub fn is_failure(&self) -> bool {
        self.result.is_err()
    }

    /// The outcome of a whole file that has failed.
    pub(super) fn of_error(error: Error) -> Self {
        Self {
            continues: false,
            result: Err(Failure::new(error)),
        }
    }

    /// Whether a check has found a quote that is out of place.
    pub(super) fn has_broken_quote(&self) -> bool {
        matches!(&self.result, Ok((_, Found::Check(check))) if check.has_broken_quote)
    }
}

/// What a job found, besides the facts of its receipt. A schema is the text of a schema file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Found {
    Count,
    Summary { schema: String, columns: Vec<Stats> },
    Groups(PartGroups),
    Rows(PartRows),
    Check(Box<PartCheck>),
}

/// What a check has found in one part; see [`Check`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct PartCheck {
    pub errors: Vec<Failure>,
    pub columns: HashMap<String, u64>,
    pub others: u64,
    pub ledger: Ledger,
    /// The fault after which nothing could be read. It is not among the others.
    pub fatal: Option<Failure>,
    has_broken_quote: bool,
}

impl PartCheck {
    /// The parts of a check that can be sent.
    pub fn new(mut check: Check) -> Self {
        let fatal = check.errors.pop_if(|_| !check.receipt.facts.complete);
        Self {
            errors: check.errors.into_iter().map(Failure::new).collect(),
            columns: check.columns.into_iter().collect(),
            others: check.others - u64::from(fatal.is_some()),
            ledger: check.ledger,
            fatal: fatal.map(Failure::new),
            has_broken_quote: check.has_broken_quote,
        }
    }
}

/// A fault in the data. Its place in the file is known only once the parts before it are merged.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Failure {
    code: String,
    message: String,
    #[serde(with = "lossy_path")]
    path: Option<PathBuf>,
    record: Option<u64>,
    line: Option<u64>,
    column: Option<(usize, String)>,
    /// The help, what was found, what was expected, and the record's text.
    texts: [Option<String>; 5],
    #[serde(default)]
    hint: Option<Hint>,
    /// What the part had read and kept before it, if the scan limits that.
    #[serde(default)]
    pub counts: Counts,
}

impl Failure {
    /// The parts of an error that can be sent.
    pub fn new(error: Error) -> Self {
        let code = error.code().into();
        let report = *Report::of(error);
        Self {
            code,
            message: report.message,
            path: report.path,
            record: report.record,
            line: report.line,
            column: report.column,
            texts: [
                report.help,
                report.found,
                report.expected,
                report.record_text,
                report.cell,
            ],
            hint: report.hint,
            counts: Counts::default(),
        }
    }

    /// The error, given what the earlier parts of the same file have read.
    pub fn to_error(&self, before: &Counts) -> Error {
        let cause = PartError::Failed {
            kind: kind_with_code(&self.code),
            message: self.message.clone(),
        };
        let [help, found, expected, record_text, cell] = self.texts.clone();
        let mut report = cause.report();
        report.path = self.path.clone();
        report.record = self.record.map(|record| record + before.records);
        report.line = self.line.map(|line| line + before.lines);
        report.column = self.column.clone();
        report.help = help;
        report.found = found;
        report.expected = expected;
        report.record_text = record_text;
        report.cell = cell;
        report.hint = self.hint.clone();
        report.error()
    }
}

/// The kind of error that has this code. A code that is not known counts as a failure to read.
fn kind_with_code(code: &str) -> ErrorKind {
    for kind in KINDS {
        // Only an error can tell its code, so make an empty one of each kind.
        let message = String::new();
        if Error::from(PartError::Failed { kind, message }).code() == code {
            return kind;
        }
    }
    ErrorKind::Io
}
