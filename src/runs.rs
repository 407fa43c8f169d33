//! The methods that run a scan. Each hands the plan to one of the executor's jobs, and wraps the
//! result in a public type.

use std::{io::Write, ops::ControlFlow, path::Path};

use tamis_executor::{
    exec::source::Reading,
    jobs::{self, write},
    planner,
};
#[cfg(feature = "parquet")]
use tamis_executor::{io::folder::OlderFiles, jobs::partition};

#[cfg(feature = "parquet")]
use crate::names::owned_names;
use crate::{
    Analysis, Batch, Check, Dialect, Error, Format, Receipt, Result, Scan, Schema, Sniffed,
    Summary, Table, WriteOptions, visitor::Visits,
};

/// # Errors of a run
///
/// A run that fails gives no partial result. The [kind](Error::kind) of its error says why:
///
/// | Kind | Cause |
/// |---|---|
/// | `Condition`, `Schema`, `Usage` | A step or a declaration does not fit the source's columns. |
/// | `Data` | The source has a fault, or a row fails its contract. |
/// | `Limit` | A limit was exceeded, or the run was cancelled. |
/// | `Io` | A file cannot be read or written. |
impl Scan {
    /// Counts the rows that match.
    ///
    /// # Errors
    ///
    /// Fails as [any run](crate::Scan#errors-of-a-run) can.
    pub fn count(&self) -> Result<u64> {
        Ok(self.run()?.rows())
    }

    /// Checks and counts the rows, and gives only the receipt.
    ///
    /// # Errors
    ///
    /// Fails as [any run](crate::Scan#errors-of-a-run) can.
    pub fn run(&self) -> Result<Receipt> {
        jobs::count(self.plan()?).map(Receipt::of)
    }

    /// Counts, extremes and exact sums for each selected column. No rows are held.
    ///
    /// # Errors
    ///
    /// Fails as [any run](crate::Scan#errors-of-a-run) can.
    pub fn summarize(&self) -> Result<Summary> {
        jobs::summarize(self.plan()?, false).map(Summary::of)
    }

    /// [`summarize`](Self::summarize), and a histogram for each column of numbers.
    ///
    /// # Errors
    ///
    /// Fails as [any run](crate::Scan#errors-of-a-run) can.
    pub fn summarize_with_histograms(&self) -> Result<Summary> {
        jobs::summarize(self.plan()?, true).map(Summary::of)
    }

    /// Collects the kept rows. Those that do not fit in half the budget are spilled to disk.
    ///
    /// # Errors
    ///
    /// Fails as [any run](crate::Scan#errors-of-a-run) can.
    pub fn collect(&self) -> Result<Table> {
        jobs::collect(self.plan()?).map(Table)
    }

    /// The first `rows` kept rows. It checks only the records up to its last row, and the table's
    /// receipt says [why it stopped](Receipt::stop). A limit on scanned rows or bytes ends it
    /// without an error.
    ///
    /// # Errors
    ///
    /// Fails as [any run](crate::Scan#errors-of-a-run) can.
    pub fn preview(&self, rows: u64) -> Result<Table> {
        jobs::collect_as_written(self.plan()?, Some(rows)).map(Table)
    }

    /// Like [`collect`](Self::collect), but the values keep the text that the input had.
    #[doc(hidden)]
    pub fn collect_as_written(&self) -> Result<Table> {
        jobs::collect_as_written(self.plan()?, None).map(Table)
    }

    /// Lends the kept rows in order, on the calling thread, until `visit` breaks or fails.
    ///
    /// # Errors
    ///
    /// Fails as [any run](crate::Scan#errors-of-a-run) can, and with the error of `visit`.
    pub fn for_each_batch<E: From<Error>>(
        &self,
        mut visit: impl FnMut(&Batch<'_>) -> Result<ControlFlow<()>, E>,
    ) -> Result<Receipt, E> {
        let mut visits = Visits::new();
        let run = jobs::for_each_block(self.plan()?, &mut |schema, block| {
            let columns = (0..schema.fields().len())
                .map(|column| block.column(column))
                .collect();
            let batch = Batch {
                schema: Schema(schema.clone()),
                columns,
                rows: block.rows(),
            };
            Ok(visits.wants_more(visit(&batch)))
        });
        visits.finish(run)
    }

    /// Writes a file that appears whole or not at all, and may be one of the inputs. A name that
    /// ends in `.gz` or `.zst` is compressed. `format` is a [`Format`], or one with its [`WriteOptions`].
    ///
    /// # Errors
    ///
    /// Fails as [any run](crate::Scan#errors-of-a-run) can, and if the file cannot be written, or a
    /// value does not fit its format.
    pub fn write(
        &self,
        path: impl AsRef<Path>,
        format: impl Into<WriteOptions>,
    ) -> Result<Receipt> {
        write::to_file(self.plan()?, format, path.as_ref()).map(Receipt::of)
    }

    /// Writes to a stream. If the run fails, the rows before the fault may have been written.
    ///
    /// # Errors
    ///
    /// Fails as [any run](crate::Scan#errors-of-a-run) can, and if `out` fails, or a value does not
    /// fit the format.
    pub fn write_to(
        &self,
        mut out: impl Write,
        format: impl Into<WriteOptions>,
    ) -> Result<Receipt> {
        write::to_stream(self.plan()?, &format.into(), &mut out).map(Receipt::of)
    }

    /// Writes Parquet files in a folder for each key, such as `region=EU/day=2026-03-01`. The key's
    /// columns must be selected. `folder` must be new or empty, and appears whole or not at all.
    ///
    /// # Errors
    ///
    /// Fails as [any run](crate::Scan#errors-of-a-run) can, and if a column of the key is not
    /// selected, or the folder is not empty or cannot be written.
    #[cfg(feature = "parquet")]
    pub fn write_partitions(
        &self,
        folder: impl AsRef<Path>,
        key: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Receipt> {
        self.partition(
            folder.as_ref(),
            owned_names(key),
            OlderFiles::OfferAppending,
        )
    }

    /// Like [`write_partitions`](Self::write_partitions), but the files that `folder` has stay. A
    /// run that fails or is killed adds nothing.
    ///
    /// # Errors
    ///
    /// Fails as [any run](crate::Scan#errors-of-a-run) can, and if a column of the key is not
    /// selected, or the folder has other keys or columns, or cannot be written.
    #[cfg(feature = "parquet")]
    pub fn append_partitions(
        &self,
        folder: impl AsRef<Path>,
        key: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Receipt> {
        self.partition(folder.as_ref(), owned_names(key), OlderFiles::Keep)
    }

    #[cfg(feature = "parquet")]
    fn partition(&self, folder: &Path, key: Vec<String>, older: OlderFiles) -> Result<Receipt> {
        partition::write(self.plan()?, Format::Parquet, folder, &key, older).map(Receipt::of)
    }

    /// For the command line: writes to standard output, so that a timeout ends the run even if
    /// nobody reads.
    #[doc(hidden)]
    pub fn write_to_stdout(&self, options: &WriteOptions) -> Result<Receipt> {
        write::to_pipe(self.plan()?, options, None, || Ok(std::io::stdout().lock()))
            .map(Receipt::of)
    }

    /// [`write`](Self::write) as strict CSV. A field that no step changed keeps its digits.
    ///
    /// # Errors
    ///
    /// Fails as [any run](crate::Scan#errors-of-a-run) can, and if the file cannot be written, or a
    /// value does not fit its format.
    pub fn write_csv(&self, path: impl AsRef<Path>) -> Result<Receipt> {
        self.write(path, Format::Csv)
    }

    /// [`write`](Self::write) as JSON Lines.
    ///
    /// # Errors
    ///
    /// Fails as [any run](crate::Scan#errors-of-a-run) can, and if the file cannot be written, or a
    /// value does not fit its format.
    pub fn write_jsonl(&self, path: impl AsRef<Path>) -> Result<Receipt> {
        self.write(path, Format::Jsonl)
    }

    /// [`write`](Self::write) as Parquet.
    ///
    /// # Errors
    ///
    /// Fails as [any run](crate::Scan#errors-of-a-run) can, and if the file cannot be written, or a
    /// value does not fit its format.
    #[cfg(feature = "parquet")]
    pub fn write_parquet(&self, path: impl AsRef<Path>) -> Result<Receipt> {
        self.write(path, Format::Parquet)
    }

    /// Reads the whole source, whatever the steps, and lists up to `max_errors` of its faults.
    ///
    /// # Errors
    ///
    /// Fails as [any run](crate::Scan#errors-of-a-run) can, except that the faults of records are
    /// in the result.
    pub fn check(&self, max_errors: usize) -> Result<Check> {
        let plan = self.plan()?;
        Ok(Check::of(jobs::check(plan, max_errors)?, plan))
    }

    /// The columns of its result. If types are inferred, this reads the source.
    ///
    /// # Errors
    ///
    /// Fails as [any run](crate::Scan#errors-of-a-run) can.
    pub fn schema(&self) -> Result<Schema> {
        let binding = planner::bind(self.plan()?, Reading::FinalTypes)?;
        Ok(Schema(binding.output))
    }

    /// Infers the dialect and the schema from the whole source, for you to review and declare.
    ///
    /// # Errors
    ///
    /// Fails as [any run](crate::Scan#errors-of-a-run) can.
    pub fn sniff(&self) -> Result<Sniffed> {
        let proposal = jobs::sniff(self.plan()?)?;
        Ok(Sniffed {
            dialect: Dialect(proposal.dialect),
            schema: Schema(proposal.schema),
            remarks: proposal.remarks.iter().map(ToString::to_string).collect(),
            hints: proposal.remarks,
        })
    }

    /// The plan and its bytecode. For [`Scan::csv`], this opens no file.
    ///
    /// # Errors
    ///
    /// Fails if the source cannot be opened, or a step does not fit its columns.
    pub fn explain(&self) -> Result<String> {
        jobs::explain(self.plan()?)
    }

    /// Runs the scan, and says where the rows went.
    ///
    /// # Errors
    ///
    /// Fails as [any run](crate::Scan#errors-of-a-run) can.
    pub fn analyze(&self) -> Result<Analysis> {
        jobs::analyze(self.plan()?).map(Analysis::of)
    }
}
