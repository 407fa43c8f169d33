//! The methods that run a scan. Each hands the plan to one of the executor's jobs, and wraps the
//! result in a public type.

use std::{io::Write, ops::ControlFlow, path::Path};

use tamis_executor::{
    formats::{self, write},
    io::output::OutputFile,
    ops::jobs,
};

use crate::{
    Analysis, Batch, Check, Dialect, Error, Format, Receipt, Result, Scan, Schema, Sniffed,
    Summary, Table, visitor::Visits,
};

/// Runs. One that fails gives no partial result.
impl Scan {
    /// Counts the rows that match.
    pub fn count(&self) -> Result<u64> {
        Ok(self.run()?.rows())
    }

    /// Checks and counts the rows, and gives only the receipt.
    pub fn run(&self) -> Result<Receipt> {
        jobs::count(self.plan()?).map(Receipt::of)
    }

    /// Counts, extremes and exact sums for each selected column. No rows are held.
    pub fn summarize(&self) -> Result<Summary> {
        jobs::summarize(self.plan()?, false).map(Summary::of)
    }

    /// [`summarize`](Self::summarize), and a histogram for each column of numbers.
    pub fn summarize_with_histograms(&self) -> Result<Summary> {
        jobs::summarize(self.plan()?, true).map(Summary::of)
    }

    /// Collects the kept rows. Those that do not fit in half the budget are spilled to disk.
    pub fn collect(&self) -> Result<Table> {
        jobs::collect(self.plan()?).map(Table)
    }

    /// The first `rows` kept rows. It checks only the records up to its last row, and the table's
    /// receipt says [why it stopped](Receipt::stop). A limit on scanned rows or bytes ends it
    /// without an error.
    pub fn preview(&self, rows: u64) -> Result<Table> {
        jobs::preview(self.plan()?, rows).map(Table)
    }

    /// Lends the kept rows in order, on the calling thread, until `visit` breaks or fails.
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
    /// ends in `.gz` or `.zst` is compressed.
    pub fn write(&self, path: impl AsRef<Path>, format: Format) -> Result<Receipt> {
        write::to_file(self.plan()?, format, path.as_ref()).map(Receipt::of)
    }

    /// Writes to a stream. If the run fails, the rows before the fault may have been written.
    pub fn write_to(&self, mut out: impl Write, format: Format) -> Result<Receipt> {
        write::to_stream(self.plan()?, format, &mut out).map(Receipt::of)
    }

    /// For the command line: like [`write`](Self::write), but the file appears only when it is
    /// finished, so that it can wait for the receipt.
    #[doc(hidden)]
    pub fn write_unfinished(
        &self,
        path: &Path,
        format: Format,
    ) -> Result<(Option<OutputFile>, Receipt)> {
        let (file, receipt) = write::to_unfinished_file(self.plan()?, format, path)?;
        Ok((file, Receipt::of(receipt)))
    }

    /// For the command line: writes to standard output, so that a timeout ends the run even if
    /// nobody reads.
    #[doc(hidden)]
    pub fn write_to_stdout(&self, format: Format) -> Result<Receipt> {
        write::to_pipe(self.plan()?, format, None, || Ok(std::io::stdout().lock())).map(Receipt::of)
    }

    /// [`write`](Self::write) as strict CSV. A field that no step changed keeps its digits.
    pub fn write_csv(&self, path: impl AsRef<Path>) -> Result<Receipt> {
        self.write(path, Format::Csv)
    }

    /// [`write`](Self::write) as JSON Lines.
    pub fn write_jsonl(&self, path: impl AsRef<Path>) -> Result<Receipt> {
        self.write(path, Format::Jsonl)
    }

    /// [`write`](Self::write) as Parquet.
    #[cfg(feature = "parquet")]
    pub fn write_parquet(&self, path: impl AsRef<Path>) -> Result<Receipt> {
        self.write(path, Format::Parquet)
    }

    /// Reads the whole source, whatever the steps, and lists up to `max_errors` of its faults.
    pub fn check(&self, max_errors: usize) -> Result<Check> {
        jobs::check(self.plan()?, max_errors).map(Check::of)
    }

    /// The columns of its result. If types are inferred, this reads the source.
    pub fn schema(&self) -> Result<Schema> {
        let (binding, ..) = formats::bind(self.plan()?, true)?;
        Ok(Schema(binding.output))
    }

    /// Infers the dialect and the schema from the whole source, for you to review and declare.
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
    pub fn explain(&self) -> Result<String> {
        jobs::explain(self.plan()?)
    }

    /// Runs the scan, and says where the rows went.
    pub fn analyze(&self) -> Result<Analysis> {
        jobs::analyze(self.plan()?).map(Analysis::of)
    }
}
