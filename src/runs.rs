//! Running a scan.

use std::{io::Write, ops::ControlFlow, path::Path};
use tamis_executor::{exec::source::Proposal, formats};

use tamis_executor::ops::jobs;

use tamis_executor::formats::write;

use crate::{
    Analysis, Batch, Check, Dialect, Error, Format, Receipt, Result, Scan, Schema, Sniffed,
    Summary, Table,
};

/// Runs. One that fails gives no partial result.
impl Scan {
    /// The number of rows kept.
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

    /// The kept rows. What exceeds half the budget is spilled.
    pub fn collect(&self) -> Result<Table> {
        jobs::collect(self.plan()?).map(Table)
    }

    /// The first `rows` kept rows. It checks only the records up to its last row, and the table's
    /// receipt says [why it stopped](Receipt::stop). A limit on scanned rows or bytes ends it, and
    /// is no error.
    pub fn preview(&self, rows: u64) -> Result<Table> {
        jobs::preview(self.plan()?, rows).map(Table)
    }

    /// Lends the kept rows in order, on the calling thread, until `visit` breaks or fails.
    pub fn for_each_batch<E: From<Error>>(
        &self,
        mut visit: impl FnMut(&Batch<'_>) -> Result<ControlFlow<()>, E>,
    ) -> Result<Receipt, E> {
        visiting(|ask| {
            jobs::for_each_block(self.plan()?, &mut |schema, block| {
                let columns = (0..schema.fields().len())
                    .map(|column| block.column(column))
                    .collect();
                Ok(ask(visit(&Batch {
                    schema: Schema(schema.clone()),
                    columns,
                    rows: block.rows(),
                })))
            })
        })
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

    /// Reads the whole source, whatever the steps, and lists up to `most_errors` of its faults.
    pub fn check(&self, most_errors: usize) -> Result<Check> {
        jobs::check(self.plan()?, most_errors).map(Check::of)
    }

    /// The columns of its result. If types are inferred, this reads the source.
    pub fn schema(&self) -> Result<Schema> {
        Ok(Schema(formats::bind(self.plan()?, true)?.0.output))
    }

    /// The dialect and the schema that the whole source calls for, to be looked over and declared.
    pub fn sniff(&self) -> Result<Sniffed> {
        let Proposal {
            dialect,
            schema,
            remarks: hints,
        } = jobs::sniff(self.plan()?)?;
        let remarks = hints.iter().map(ToString::to_string).collect();
        Ok(Sniffed {
            dialect: Dialect(dialect),
            schema: Schema(schema),
            remarks,
            hints,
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

/// Lets a visitor's own error end a run, and gives it back afterwards. `ask` turns its answer into
/// "wants more".
pub(crate) fn visiting<E: From<Error>>(
    run: impl FnOnce(
        &mut dyn FnMut(Result<ControlFlow<()>, E>) -> bool,
    ) -> Result<tamis_executor::runtime::receipt::Receipt>,
) -> Result<Receipt, E> {
    let mut failure = None;
    let receipt = run(&mut |answer| {
        answer
            .map_err(|error| failure = Some(error))
            .is_ok_and(|flow| flow.is_continue())
    });
    failure.map_or_else(|| Ok(Receipt::of(receipt?)), Err)
}
