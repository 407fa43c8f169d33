//! The report of a check: the first faults of a source, how many each column has, and what each
//! rule found.

use std::{fmt, path::PathBuf};

use serde_json::json;
use tamis_core::{error::Cause, hint::Hint, schema::Schema};
use tamis_executor::{
    exec::rules::{error::RuleError, judge::details, ledger::Failure, set::BoundRule},
    jobs,
    plan::Plan,
};

use crate::{
    Error, Receipt, RuleCounts, SkippedLines, SourceFile,
    text_table::{
        Heading::{Left, Right},
        write_table,
    },
};

/// The faults of a source, from [`Scan::check`](crate::Scan::check). It prints the count for each
/// column, and the counts for each rule.
///
/// ```
/// use tamis::{DataType, Field, Scan};
///
/// let quantity = Field::new("qty", DataType::Int64).with_nullable(true);
/// let check = Scan::open("examples/orders.csv").declare(quantity).check(20)?;
/// assert_eq!((check.faults(), check.errors()[0].record()), (1, Some(6)));
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Check {
    errors: Vec<Error>,
    columns: Vec<(String, u64)>,
    /// The number of faults that belong to a whole record, and not to one column.
    record_faults: u64,
    receipt: Receipt,
    failed_rows: u64,
    failures: Vec<Error>,
    hints: Vec<Hint>,
    pub(super) rules: Vec<RuleReport>,
    /// The names of the cells of a failure.
    pub(super) column_names: Vec<String>,
    /// The failed rows in each of some equal stretches of the source.
    pub(super) stretches: Vec<u64>,
    /// The file of its contract.
    pub(super) contract_path: Option<PathBuf>,
}

/// What one rule found.
#[derive(Clone, Debug)]
pub(super) struct RuleReport {
    pub rule: BoundRule,
    pub counts: RuleCounts,
    pub failures: Vec<Failure>,
}

fn to_error(rule: &BoundRule, failure: &Failure, schema: &Schema) -> Error {
    let mut details = details(schema, &rule.columns, &failure.cells);
    if let Some((path, record)) = &failure.first {
        details += &format!(", as in record {record}");
        if let Some(path) = path.as_ref().filter(|_| *path != failure.path) {
            details += &format!(" of {}", path.display());
        }
    }
    let mut report = RuleError::Failed {
        rule: rule.name.clone(),
        details,
    }
    .report();
    report.record = Some(failure.record);
    report.line = failure.line;
    report.in_file(failure.path.as_deref()).error()
}

impl Check {
    pub(crate) fn of(mut check: jobs::Check, plan: &Plan) -> Self {
        let mut rules = Vec::new();
        let mut failures = Vec::new();
        let mut column_names = Vec::new();
        if let Some(set) = &check.rules {
            let schema = &set.scope.source;
            column_names.extend(schema.fields().iter().map(|field| field.name().into()));
            for (position, counts) in check.ledger.counts(set) {
                let rule = set.rules[position].clone();
                let own = check.ledger.failures.remove(&position).unwrap_or_default();
                failures.extend(own.iter().map(|failure| to_error(&rule, failure, schema)));
                rules.push(RuleReport {
                    rule,
                    counts,
                    failures: own,
                });
            }
        }
        for verdict in check.ledger.totals {
            failures.extend(verdict.failure());
            rules.push(RuleReport {
                rule: BoundRule {
                    name: verdict.counts.name.clone(),
                    text: verdict.text,
                    columns: Vec::new(),
                    is_implied: false,
                },
                counts: verdict.counts,
                failures: Vec::new(),
            });
        }
        Self {
            rules,
            failures,
            column_names,
            failed_rows: check.ledger.failed_rows,
            stretches: check.ledger.stretches,
            contract_path: plan.hooks.contract_path.clone(),
            hints: check.remarks,
            errors: check.errors,
            columns: check.columns,
            record_faults: check.others,
            receipt: Receipt::of(check.receipt),
        }
    }

    /// Whether there is no fault, and neither a row nor the table fails a rule.
    pub fn passed(&self) -> bool {
        self.faults() == 0 && self.rules.iter().all(|rule| rule.counts.failed == 0)
    }

    /// The well-typed rows that fail at least one rule. The [receipt](Receipt::rules) has the
    /// counts for each rule.
    pub fn failed_rows(&self) -> u64 {
        self.failed_rows
    }

    /// The first failures of each rule in turn, with the values that it looked at.
    pub fn failures(&self) -> &[Error] {
        &self.failures
    }

    /// What the check could not see, such as lines that it skipped, or a column of numbers that one
    /// stray word has made text.
    pub fn remarks(&self) -> Vec<String> {
        self.hints.iter().map(Hint::to_string).collect()
    }

    /// For front ends: the remarks, with the settings in them still to be worded.
    #[doc(hidden)]
    pub fn hints(&self) -> &[Hint] {
        &self.hints
    }

    pub(super) fn rows(&self) -> u64 {
        self.receipt.scanned_rows() + self.receipt.rejected_records()
    }

    fn faulty_records(&self) -> u64 {
        self.receipt.rejected_records() - self.failed_rows
    }

    /// The counts of records, as one line.
    pub(super) fn totals(&self) -> String {
        let rest = if self.receipt.is_complete() {
            ""
        } else {
            "; the rest could not be read"
        };
        format!(
            "rows: {}; faulty records: {}; rows that fail a rule: {}{rest}",
            self.rows(),
            self.faulty_records(),
            self.failed_rows
        )
    }

    /// The verdict, the counts and the first failing records, for programs.
    pub fn to_json(&self) -> String {
        let rule = |RuleReport {
                        counts, failures, ..
                    }: &RuleReport| {
            let records: Vec<u64> = failures.iter().map(|failure| failure.record).collect();
            json!({
                "name": counts.name,
                "passed": counts.passed,
                "failed": counts.failed,
                "unknown": counts.unknown,
                "records": records,
            })
        };
        let error = |error: &Error| {
            json!({
                "code": error.code(),
                "record": error.record(),
                "column": error.column_name(),
                "message": error.to_string(),
            })
        };
        let skipped = |source: SourceFile<'_>| {
            let path = source.path().map(|path| path.to_string_lossy());
            let entry = |lines: &SkippedLines| {
                json!({
                    "path": path,
                    "reason": lines.reason,
                    "lines": lines.lines,
                    "first_line": lines.first_line,
                })
            };
            source.skipped_lines().iter().map(entry).collect::<Vec<_>>()
        };
        let report = json!({
            "passed": self.passed(),
            "complete": self.receipt.is_complete(),
            "rows": self.rows(),
            "faulty_records": self.faulty_records(),
            "failed_rows": self.failed_rows,
            "skipped": self.receipt.sources().flat_map(skipped).collect::<Vec<_>>(),
            "rules": self.rules.iter().map(rule).collect::<Vec<_>>(),
            "errors": self.errors.iter().chain(&self.failures).map(error).collect::<Vec<_>>(),
        });
        format!("{report:#}\n")
    }

    /// The number of faults, listed or not.
    pub fn faults(&self) -> u64 {
        self.record_faults + self.columns().map(|(_, count)| count).sum::<u64>()
    }

    /// The first faults, in file order. If a fault stopped the check, it comes last.
    pub fn errors(&self) -> &[Error] {
        &self.errors
    }

    /// Each column that has faults, and how many.
    pub fn columns(&self) -> impl Iterator<Item = (&str, u64)> {
        self.columns
            .iter()
            .map(|(name, count)| (name.as_str(), *count))
    }

    /// The receipt, whose rejected records are the faulty ones and those that fail a rule.
    pub fn receipt(&self) -> &Receipt {
        &self.receipt
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.rules.is_empty() {
            return self.write_faults(f);
        }
        if self.faults() > 0 {
            self.write_columns(f)?;
            writeln!(f)?;
        }
        let rows = self.rules.iter().map(|RuleReport { counts, .. }| {
            vec![
                counts.name.clone(),
                counts.passed.to_string(),
                counts.failed.to_string(),
                counts.unknown.to_string(),
            ]
        });
        write_table(
            f,
            &[
                Left("rule"),
                Right("passed"),
                Right("failed"),
                Right("unknown"),
            ],
            rows,
        )?;
        writeln!(f, "\n{}", self.totals())
    }
}

impl Check {
    fn write_columns(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = self
            .columns()
            .chain([("(whole record)", self.record_faults)])
            .filter(|(_, count)| *count > 0);
        write_table(
            f,
            &[Left("column"), Right("faults")],
            counts.map(|(name, count)| vec![name.into(), count.to_string()]),
        )
    }

    /// The report of a source without rules.
    fn write_faults(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sound = self.receipt.scanned_rows();
        let faulty = self.receipt.rejected_records();
        if self.faults() == 0 {
            return writeln!(f, "no faults in {sound} rows");
        }
        self.write_columns(f)?;
        let rest = if self.receipt.is_complete() {
            ""
        } else {
            "; the rest could not be read"
        };
        writeln!(
            f,
            "\nfaults: {}; faulty records: {faulty}; sound rows: {sound}{rest}",
            self.faults()
        )
    }
}
