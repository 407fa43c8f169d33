//! The report of an analysed run: how many rows each test kept, and what was skipped.

use std::fmt;

use serde_json::json;
use tamis_executor::jobs;

use crate::{
    Evidence, Receipt, TermCounts, TestCounts,
    text_table::{
        Heading::{Left, Right},
        write_table,
    },
};

/// The length of a bar that stands for all the rows, in characters.
const BAR_WIDTH: usize = 20;

/// What the report calls each kind of evidence.
const EVIDENCE_NAMES: [(Evidence, &str); 5] = [
    (Evidence::Folder, "folder names"),
    (Evidence::Statistics, "statistics"),
    (Evidence::PageIndex, "the page index"),
    (Evidence::BloomFilter, "Bloom filters"),
    (Evidence::Dictionary, "dictionaries"),
];

/// Where the rows went, from [`Scan::analyze`](crate::Scan::analyze). It prints as a report; `{:#}`
/// adds bars.
///
/// Rows that Parquet's metadata ruled out are not read, so they are in no count but the receipt's.
///
/// ```
/// use tamis::{Scan, col};
///
/// let analysis = Scan::open("examples/visits.csv").filter(col("age").ge(18)).analyze()?;
/// assert_eq!((analysis.tests().len(), analysis.receipt().rows()), (1, 5));
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Analysis {
    plan: String,
    tests: Vec<TestCounts>,
    terms: Vec<TermCounts>,
    passes: u64,
    fields: u64,
    scalar_fields: u64,
    receipt: Receipt,
}

impl Analysis {
    pub(crate) fn of(analyzed: jobs::Analyzed) -> Self {
        Self {
            plan: analyzed.plan,
            tests: analyzed.tests,
            terms: analyzed.terms,
            passes: analyzed.passes,
            fields: analyzed.fields,
            scalar_fields: analyzed.scalar_fields,
            receipt: Receipt::of(analyzed.receipt),
        }
    }

    /// Each test, as it was written.
    pub fn tests(&self) -> &[TestCounts] {
        &self.tests
    }

    /// Each term of the outermost `and`, in turn.
    pub fn terms(&self) -> &[TermCounts] {
        &self.terms
    }

    /// How often a CSV source was read, in whole or in part. It is more than 1 if an inferred type
    /// changed in a way that made earlier work wrong, and 0 for any other source.
    pub fn passes(&self) -> u64 {
        self.passes
    }

    /// The fields of a CSV source that were read one at a time, because vector code does not know
    /// their spelling. The number may differ between runs and processors.
    pub fn scalar_fields(&self) -> u64 {
        self.scalar_fields
    }

    /// The counts of the report, for programs.
    pub fn to_json(&self) -> String {
        let tests = self.tests.iter().map(|test| {
            json!({
                "test": test.test,
                "true": test.true_rows,
                "false": test.false_rows,
                "unknown": test.unknown_rows,
            })
        });
        let terms = self.terms.iter().map(
            |term| json!({"term": term.term, "removed": term.removed, "remaining": term.remaining}),
        );
        let receipt = &self.receipt;
        let report = json!({
            "plan": self.plan,
            "tests": Vec::from_iter(tests),
            "terms": Vec::from_iter(terms),
            "rows": receipt.rows(),
            "scanned_rows": receipt.scanned_rows(),
            "bytes_read": receipt.bytes_read(),
            "passes": self.passes,
            "fields": self.fields,
            "scalar_fields": self.scalar_fields,
            "row_groups": receipt.row_groups(),
            "row_groups_skipped": receipt.row_groups_skipped(),
            "pages_read": receipt.pages_read(),
            "pages_skipped": receipt.pages_skipped(),
        });
        format!("{report:#}\n")
    }

    /// The receipt of the run.
    pub fn receipt(&self) -> &Receipt {
        &self.receipt
    }
}

/// The parts of the report.
impl Analysis {
    /// A bar that shows `rows` as a share of the rows that were tested.
    fn bar(&self, rows: u64) -> String {
        let tested = match self.tests.first() {
            Some(test) => test.true_rows + test.false_rows + test.unknown_rows,
            None => 0,
        };
        let filled = (BAR_WIDTH as u128 * u128::from(rows)).div_ceil(tested.max(1).into());
        format!("{:░<BAR_WIDTH$}", "█".repeat(filled as usize))
    }

    fn write_tests(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut headings = vec![
            Left("test"),
            Right("true"),
            Right("false"),
            Right("unknown"),
        ];
        if f.alternate() {
            headings.push(Left("share true"));
        }
        let rows = self.tests.iter().map(|test| {
            vec![
                test.test.clone(),
                test.true_rows.to_string(),
                test.false_rows.to_string(),
                test.unknown_rows.to_string(),
                self.bar(test.true_rows),
            ]
        });
        write_table(f, &headings, rows)?;
        writeln!(f)
    }

    fn write_terms(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut headings = vec![Left("term"), Right("removed"), Right("remaining")];
        if f.alternate() {
            headings.push(Left("share remaining"));
        }
        let rows = self.terms.iter().map(|term| {
            vec![
                term.term.clone(),
                term.removed.to_string(),
                term.remaining.to_string(),
                self.bar(term.remaining),
            ]
        });
        write_table(f, &headings, rows)?;
        writeln!(f)
    }

    /// Says what Parquet's metadata ruled out.
    fn write_skipping(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let receipt = &self.receipt;
        writeln!(
            f,
            "skipped {} of {} row groups and {} pages; read {} pages",
            receipt.row_groups_skipped(),
            receipt.row_groups(),
            receipt.pages_skipped(),
            receipt.pages_read()
        )?;
        for (evidence, name) in EVIDENCE_NAMES {
            let rows = receipt.rows_skipped_by(evidence);
            if rows > 0 {
                writeln!(f, "  {rows} rows by {name}")?;
            }
        }
        Ok(())
    }

    /// Says how a CSV source was read.
    fn write_passes(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let noun = if self.passes == 1 { "pass" } else { "passes" };
        writeln!(
            f,
            "{} {noun} over the input; {} of {} fields left the vector path",
            self.passes, self.scalar_fields, self.fields
        )
    }
}

impl fmt::Display for Analysis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let receipt = &self.receipt;
        writeln!(f, "{}", self.plan)?;
        if !self.terms.is_empty() {
            self.write_tests(f)?;
            self.write_terms(f)?;
        }
        if receipt.row_groups() > 0 {
            self.write_skipping(f)?;
        }
        if self.passes > 0 {
            self.write_passes(f)?;
        }
        writeln!(
            f,
            "kept {} of {} rows; read {} bytes",
            receipt.rows(),
            receipt.scanned_rows(),
            receipt.bytes_read()
        )
    }
}
