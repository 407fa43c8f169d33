//! The report of a check: the first faults of a source, and how many each column has.

use std::fmt;

use tamis_executor::ops::jobs;

use crate::{
    Error, Receipt,
    text_table::{
        Heading::{Left, Right},
        write_table,
    },
};

/// The faults of a source, from [`Scan::check`](crate::Scan::check). It prints the count for each
/// column.
#[derive(Clone, Debug)]
pub struct Check {
    errors: Vec<Error>,
    columns: Vec<(String, u64)>,
    /// The number of faults that belong to a whole record, and not to one column.
    record_faults: u64,
    receipt: Receipt,
}

impl Check {
    pub(crate) fn of(check: jobs::Check) -> Self {
        Self {
            errors: check.errors,
            columns: check.columns,
            record_faults: check.others,
            receipt: Receipt::of(check.receipt),
        }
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

    /// The receipt, whose rejected records are the faulty ones.
    pub fn receipt(&self) -> &Receipt {
        &self.receipt
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sound = self.receipt.scanned_rows();
        let faulty = self.receipt.rejected_records();
        if self.faults() == 0 {
            return writeln!(f, "no faults in {sound} rows");
        }
        let counts = self
            .columns()
            .chain([("(whole record)", self.record_faults)])
            .filter(|(_, count)| *count > 0);
        write_table(
            f,
            &[Left("column"), Right("faults")],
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
