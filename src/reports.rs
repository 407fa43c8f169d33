//! What checking, sniffing and analysing find.

use std::{fmt, io::Write};

use tamis_core::{budget::Budget, error::excerpt};
use tamis_executor::{formats::text::Aligner, ops::jobs};

use crate::{Dialect, Error, Evidence, Receipt, Schema, TermCounts, TestCounts};

/// Prints rows of cells as an aligned table. A heading that starts with `>` is that of a column of
/// numbers.
pub(crate) fn write_table(
    f: &mut fmt::Formatter<'_>,
    heading: &[&str],
    rows: impl Iterator<Item = Vec<String>>,
) -> fmt::Result {
    let (mut text, names) = (
        Vec::new(),
        heading
            .iter()
            .map(|name| name.trim_start_matches('>').into())
            .collect(),
    );
    let mut aligner = Aligner::with_heading(
        &mut text,
        vec![names],
        heading.iter().map(|name| name.starts_with('>')).collect(),
        &Budget::unlimited(),
    );
    let lines: String = rows
        .map(|cells| {
            cells
                .iter()
                .map(|cell| excerpt(cell.as_bytes(), 60))
                .collect::<Vec<_>>()
                .join("\t")
                + "\n"
        })
        .collect();
    aligner
        .write_all(lines.as_bytes())
        .and_then(|()| aligner.flush())
        .map_err(|_| fmt::Error)?;
    f.write_str(&String::from_utf8_lossy(&text))
}

/// The faults of a source, from [`Scan::check`](crate::Scan::check). It prints the count for each
/// column.
#[derive(Clone, Debug)]
pub struct Check {
    errors: Vec<Error>,
    columns: Vec<(String, u64)>,
    others: u64,
    receipt: Receipt,
}

impl Check {
    pub(crate) fn of(
        jobs::Check {
            errors,
            columns,
            others,
            receipt,
        }: jobs::Check,
    ) -> Self {
        Self {
            errors,
            columns,
            others,
            receipt: Receipt::of(receipt),
        }
    }

    /// The number of faults, listed or not.
    pub fn faults(&self) -> u64 {
        self.others + self.columns().map(|(_, count)| count).sum::<u64>()
    }

    /// The first faults, in file order; and last, any fault that could not be read past.
    pub fn errors(&self) -> &[Error] {
        &self.errors
    }

    /// Each column that has faults, and how many.
    pub fn columns(&self) -> impl Iterator<Item = (&str, u64)> {
        self.columns
            .iter()
            .map(|(name, count)| (name.as_str(), *count))
    }

    /// The receipt, whose rejected records are the faulty ones.
    pub fn receipt(&self) -> &Receipt {
        &self.receipt
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (sound, faulty) = (self.receipt.scanned_rows(), self.receipt.rejected_records());
        if self.faults() == 0 {
            return writeln!(f, "no faults in {sound} rows");
        }
        let counts = self
            .columns()
            .chain([("(whole record)", self.others)])
            .filter(|(_, count)| *count > 0);
        write_table(
            f,
            &["column", ">faults"],
            counts.map(|(name, count)| vec![name.into(), count.to_string()]),
        )?;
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

/// What [`Scan::sniff`](crate::Scan::sniff) proposes.
#[derive(Clone, Debug)]
pub struct Sniffed {
    pub(crate) dialect: Dialect,
    pub(crate) schema: Schema,
    pub(crate) remarks: Vec<String>,
    pub(crate) hints: Vec<tamis_core::hint::Hint>,
}

impl Sniffed {
    /// The dialect under which a strict scan reads the source in the same way.
    pub fn dialect(&self) -> &Dialect {
        &self.dialect
    }

    /// The columns, with `?` where there are gaps and with the units that the header offers.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// What could not be settled, such as dates whose day may come first or second.
    pub fn remarks(&self) -> &[String] {
        &self.remarks
    }

    /// For front ends: the remarks, with the settings in them still to be worded.
    #[doc(hidden)]
    pub fn hints(&self) -> &[tamis_core::hint::Hint] {
        &self.hints
    }
}

/// Where the rows went, from [`Scan::analyze`](crate::Scan::analyze). It prints as a report; `{:#}`
/// adds bars.
///
/// Rows that Parquet's metadata ruled out are not read, so they are in no count but the receipt's.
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
        let jobs::Analyzed {
            plan,
            tests,
            terms,
            passes,
            fields,
            scalar_fields,
            receipt,
        } = analyzed;
        Self {
            plan,
            tests,
            terms,
            passes,
            fields,
            scalar_fields,
            receipt: Receipt::of(receipt),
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

    /// The receipt of the run.
    pub fn receipt(&self) -> &Receipt {
        &self.receipt
    }
}

impl fmt::Display for Analysis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (receipt, columns) = (&self.receipt, if f.alternate() { 0 } else { 1 });
        let read = self.tests.first().map_or(0, |test| {
            test.true_rows + test.false_rows + test.unknown_rows
        });
        let bar = |rows: u64| {
            format!(
                "{:░<20}",
                "█".repeat((20 * u128::from(rows)).div_ceil(read.max(1).into()) as usize)
            )
        };
        writeln!(f, "{}", self.plan)?;
        if !self.terms.is_empty() {
            let cells = |test: &TestCounts| {
                vec![
                    test.test.clone(),
                    test.true_rows.to_string(),
                    test.false_rows.to_string(),
                    test.unknown_rows.to_string(),
                    bar(test.true_rows),
                ]
            };
            write_table(
                f,
                &["test", ">true", ">false", ">unknown", "share true"][..5 - columns],
                self.tests.iter().map(cells),
            )?;
            writeln!(f)?;
            let cells = |term: &TermCounts| {
                vec![
                    term.term.clone(),
                    term.removed.to_string(),
                    term.remaining.to_string(),
                    bar(term.remaining),
                ]
            };
            write_table(
                f,
                &["term", ">removed", ">remaining", "share remaining"][..4 - columns],
                self.terms.iter().map(cells),
            )?;
            writeln!(f)?;
        }
        if receipt.row_groups() > 0 {
            writeln!(
                f,
                "skipped {} of {} row groups and {} pages; read {} pages",
                receipt.row_groups_skipped(),
                receipt.row_groups(),
                receipt.pages_skipped(),
                receipt.pages_read()
            )?;
            let kinds = [
                (Evidence::Folder, "folder names"),
                (Evidence::Statistics, "statistics"),
                (Evidence::PageIndex, "the page index"),
                (Evidence::BloomFilter, "Bloom filters"),
                (Evidence::Dictionary, "dictionaries"),
            ];
            for (rows, name) in kinds
                .map(|(kind, name)| (receipt.rows_skipped_by(kind), name))
                .into_iter()
                .filter(|(rows, _)| *rows > 0)
            {
                writeln!(f, "  {rows} rows by {name}")?;
            }
        }
        if self.passes > 0 {
            let passes = if self.passes == 1 {
                "1 pass".into()
            } else {
                format!("{} passes", self.passes)
            };
            writeln!(
                f,
                "{passes} over the input; {} of {} fields left the vector path",
                self.scalar_fields, self.fields
            )?;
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
