//! Why a contract cannot be applied, or is not met.

use tamis_core::{
    Error, ErrorKind,
    error::{Cause, Fault, Report},
    hint,
    hint::{Hint, Setting},
};

use crate::plan::{Bounds, MaxRejects};

/// A mistake in the rules, or data that breaks them.
#[derive(Debug, thiserror::Error)]
pub enum RuleError {
    /// A name would be ambiguous in a list of names.
    #[error("{0:?} cannot name a rule, because it is empty or has a space")]
    BadName(String),
    /// Two rules have this name.
    #[error("there are two rules named {0}")]
    RepeatedName(String),
    /// A unique key is asked of an input that cannot be read again.
    #[error("a unique key needs two passes, and a stream can be read only once")]
    KeyOfStream,
    /// A part of a scan was run without the keys of the others.
    #[error("one part of a scan cannot tell whether a key is unique")]
    KeyOfPart,
    /// A row fails a rule.
    #[error("fails the rule {rule}{details}")]
    Failed {
        /// The name of the rule.
        rule: String,
        /// The values that it looked at, after a colon.
        details: String,
    },
    /// The table fails a rule that holds an aggregate.
    #[error("the table fails the rule {rule}: {values}")]
    TableFailed {
        /// The name of the rule.
        rule: String,
        /// The values that it looked at.
        values: String,
    },
    /// A rule holds an aggregate, and names this column outside any.
    #[error(
        "a rule with an aggregate is judged once for the whole table, so {0} must be inside one too"
    )]
    OutsideAggregate(String),
    /// The source has too few records.
    #[error("the contract asks for at least {limit} rows, and there are {rows}")]
    TooFewRows {
        /// What the contract asks for.
        limit: u64,
        /// The records of data.
        rows: u64,
    },
    /// The source has too many records.
    #[error("the contract allows at most {limit} rows, and there are {rows}")]
    TooManyRows {
        /// What the contract allows.
        limit: u64,
        /// The records of data.
        rows: u64,
    },
    /// Too many records were set aside.
    #[error("{rejected} of {rows} records were rejected, which exceeds the limit of {limit}")]
    TooManyRejects {
        /// What is allowed.
        limit: MaxRejects,
        /// The records that were set aside.
        rejected: u64,
        /// The records of data.
        rows: u64,
    },
}

impl Cause for RuleError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::BadName(_)
            | Self::OutsideAggregate(_)
            | Self::RepeatedName(_)
            | Self::KeyOfStream
            | Self::KeyOfPart => ErrorKind::Usage,
            _ => ErrorKind::Data(Fault::Rule),
        }
    }

    fn hint(&self) -> Option<Hint> {
        match self {
            Self::KeyOfStream => Some("save the input to a file first".into()),
            Self::Failed { .. } => Some(hint!["set such rows aside with ", Setting::Rejects]),
            _ => None,
        }
    }
}

/// Fails if a whole source has too few or too many records of data.
pub fn check_row_count(bounds: &Bounds, rows: u64) -> Result<(), RuleError> {
    match (bounds.min_rows, bounds.max_rows) {
        (Some(limit), _) if rows < limit => Err(RuleError::TooFewRows { limit, rows }),
        (_, Some(limit)) if rows > limit => Err(RuleError::TooManyRows { limit, rows }),
        _ => Ok(()),
    }
}

/// Fails if too many of the records of data were set aside.
pub fn check_rejects(bounds: &Bounds, rejected: u64, rows: u64) -> Result<(), RuleError> {
    let Some(limit) = bounds.max_rejects else {
        return Ok(());
    };
    let is_within = match limit {
        MaxRejects::Records(records) => rejected <= records,
        MaxRejects::Percent(percent) => 100.0 * rejected as f64 / rows.max(1) as f64 <= percent,
    };
    if is_within {
        return Ok(());
    }
    Err(RuleError::TooManyRejects {
        limit,
        rejected,
        rows,
    })
}

/// Says in which rule an error lies.
pub fn in_rule(error: Error, name: &str, line: Option<u64>) -> Error {
    let mut report = Report::of(error);
    report.message = match line {
        Some(line) => format!(
            "rule {name}, on line {line} of the contract: {}",
            report.message
        ),
        None => format!("rule {name}: {}", report.message),
    };
    report.error()
}
