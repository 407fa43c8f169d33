//! The methods of the class `Scan`. Each that reads the source does so without the GIL.

use std::path::PathBuf;

use pyo3::{
    prelude::*,
    types::{PyCapsule, PyDict},
};

use super::{class::Scan, options::set_option};
use crate::{
    aggregate::to_aggregation,
    arguments::{Names, output_format},
    arrow::arrow_stream,
    condition::{to_condition, to_expr},
    contract::{Check, Contract},
    errors::{Raise, exception},
    groups::{Alignment, Groups},
    literal::to_literal,
    part::Part,
    results::{Field, Receipt, Summary},
    signals::run_interruptibly,
    table::Table,
};

impl Scan {
    fn run_job<T: Send>(
        &self,
        py: Python<'_>,
        job: impl FnOnce(tamis::Scan) -> tamis::Result<T> + Send,
    ) -> PyResult<T> {
        run_interruptibly(py, &self.0, job)
    }
}

#[pymethods]
impl Scan {
    /// Keeps the rows that match a condition, which may be given as text.
    fn filter(&self, condition: &Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(Self(self.0.clone().filter(to_condition(condition)?)))
    }

    /// Adds a column, or replaces the one of this name. The expression may be given as text.
    fn add_column(&self, name: &str, value: &Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(Self(self.0.clone().add_column(name, to_expr(value)?)))
    }

    /// Gives columns new names, all at once: `rename({"old": "new"})`.
    fn rename(&self, names: &Bound<'_, PyDict>) -> PyResult<Self> {
        let pairs: Vec<(String, String)> = names.items().extract()?;
        Ok(Self(self.0.clone().rename(pairs)))
    }

    /// Takes columns out of the output. A name with `*` that no column has is a pattern.
    #[pyo3(signature = (*columns))]
    fn drop_columns(&self, columns: Vec<Names>) -> Self {
        Self(self.0.clone().drop_columns(Names::flatten(columns)))
    }

    /// Names the zone in which instants meet the calendar, such as "UTC" or "Europe/Paris".
    fn time_zone(&self, name: &str) -> Self {
        Self(self.0.clone().time_zone(name))
    }

    /// Supplies the table that a condition such as `tail in planes(id)` calls `name`.
    fn reference(&self, name: &str, table: &Self) -> Self {
        Self(self.0.clone().reference(name, table.0.clone()))
    }

    /// Holds the source to a contract. A row that fails ends the run, or goes to the rejects.
    fn contract(&self, contract: &Contract) -> Self {
        Self(self.0.clone().contract(contract.0.clone()))
    }

    /// Keeps the rows that its filters do not, whether those are false or unknown.
    fn dropped(&self) -> Self {
        Self(self.0.clone().dropped())
    }

    /// Reads other files in the same way.
    #[pyo3(signature = (*paths))]
    fn with_input(&self, paths: Vec<PathBuf>) -> Self {
        Self(self.0.clone().with_input(tamis::Input::all(paths)))
    }

    /// Reads the whole source, and reports its faults and what each rule found.
    #[pyo3(signature = (max_errors=20))]
    fn report(&self, py: Python<'_>, max_errors: usize) -> PyResult<Check> {
        self.run_job(py, |scan| scan.check(max_errors)).map(Check)
    }

    /// The text of a contract that the source passes, to be edited.
    fn draft_contract(&self, py: Python<'_>) -> PyResult<String> {
        self.run_job(py, |scan| scan.draft_contract())
    }

    /// Replaces the output columns.
    #[pyo3(signature = (*columns))]
    fn select(&self, columns: Vec<Names>) -> Self {
        Self(self.0.clone().select(Names::flatten(columns)))
    }

    /// Puts a value wherever one is missing, before every filter.
    fn fill_missing(&self, column: &str, value: &Bound<'_, PyAny>) -> PyResult<Self> {
        let value = to_literal(value)?;
        Ok(Self(self.0.clone().fill_missing(column, value)))
    }

    /// Converts a column to another unit, before every filter.
    fn convert(&self, column: &str, unit: &str) -> PyResult<Self> {
        Ok(Self(self.0.clone().convert(column, unit.parse().raise()?)))
    }

    /// Keeps the rows that have a value in each column that is selected at this point.
    fn drop_missing(&self) -> Self {
        Self(self.0.clone().drop_missing())
    }

    /// Sorts the rows by keys such as `"site, abs(x) desc"`. Equal rows keep their order, and
    /// missing values come last.
    #[pyo3(signature = (*keys))]
    fn sort(&self, keys: Vec<Names>) -> PyResult<Self> {
        let mut parsed = Vec::new();
        for list in Names::flatten(keys) {
            parsed.extend(tamis::SortKey::parse_list(&list).raise()?);
        }
        Ok(Self(self.0.clone().sort(parsed)))
    }

    /// Keeps the first rows. Unlike `preview`, it checks the whole source.
    fn limit(&self, rows: u64) -> Self {
        Self(self.0.clone().limit(rows))
    }

    /// Replaces the rows with one for each key: `aggregate("mean(x)", by="site", rows="count()")`.
    /// `by` may also be a dict from names to expressions.
    #[pyo3(signature = (*aggregates, by=None, **named))]
    fn aggregate(
        &self,
        aggregates: Vec<Names>,
        by: Option<&Bound<'_, PyAny>>,
        named: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Self> {
        let aggregation = to_aggregation(aggregates, by, named)?;
        Ok(Self(self.0.clone().aggregate(aggregation)))
    }

    /// Sets limits (`memory_bytes`, `disk_bytes`, `spill_dir`, `threads`, `batch_rows`, `max_rows`,
    /// `max_scanned_rows`, `max_scanned_bytes`, `timeout` in seconds) and options (`float_order`,
    /// `skipping`, `rejects`, `max_rejects` as a number or as "5%", `digests`).
    #[pyo3(signature = (**options))]
    fn with_options(&self, options: Option<&Bound<'_, PyDict>>) -> PyResult<Self> {
        let mut scan = self.0.clone();
        for (keyword, value) in options.into_iter().flatten() {
            let keyword: String = keyword.extract()?;
            scan = set_option(scan, &keyword, &value)?;
        }
        Ok(Self(scan))
    }

    /// Counts the rows that match.
    fn count(&self, py: Python<'_>) -> PyResult<u64> {
        self.run_job(py, |scan| scan.count())
    }

    /// Checks and counts the rows, and gives only the receipt.
    fn run(&self, py: Python<'_>) -> PyResult<Receipt> {
        self.run_job(py, |scan| scan.run()).map(Receipt)
    }

    /// Counts, extremes and exact sums for each selected column.
    fn summarize(&self, py: Python<'_>) -> PyResult<Summary> {
        self.run_job(py, |scan| scan.summarize()).map(Summary)
    }

    /// The kept rows. What exceeds the budget is spilled.
    fn collect(&self, py: Python<'_>) -> PyResult<Table> {
        self.run_job(py, |scan| scan.collect()).map(Table)
    }

    /// The first kept rows. Only the records up to the last of them are checked.
    #[pyo3(signature = (rows=10))]
    fn preview(&self, py: Python<'_>, rows: u64) -> PyResult<Table> {
        self.run_job(py, |scan| scan.preview(rows)).map(Table)
    }

    /// Writes a file that appears whole or not at all, in the format that its extension calls for
    /// unless one is named. CSV may have another `delimiter`, and another token for `missing` values.
    #[pyo3(signature = (path, format=None, *, delimiter=None, missing=None))]
    fn write(
        &self,
        py: Python<'_>,
        path: PathBuf,
        format: Option<&str>,
        delimiter: Option<char>,
        missing: Option<&str>,
    ) -> PyResult<Receipt> {
        let mut options = tamis::WriteOptions::new(output_format(format, &path)?);
        if let Some(delimiter) = delimiter {
            options = options.delimiter(delimiter);
        }
        if let Some(token) = missing {
            options = options.missing(token);
        }
        self.run_job(py, |scan| scan.write_with(path, &options))
            .map(Receipt)
    }

    /// Writes Parquet files in a folder for each key, such as `region=EU`. Without `append`,
    /// `folder` must be new or empty. A run that fails adds nothing.
    #[pyo3(signature = (folder, *key, append=false))]
    fn write_partitions(
        &self,
        py: Python<'_>,
        folder: PathBuf,
        key: Vec<Names>,
        append: bool,
    ) -> PyResult<Receipt> {
        let key = Names::flatten(key);
        let receipt = self.run_job(py, |scan| {
            if append {
                scan.append_partitions(folder, key)
            } else {
                scan.write_partitions(folder, key)
            }
        });
        receipt.map(Receipt)
    }

    /// The first faults of the source, as exceptions that have not been raised. Empty if it has
    /// none.
    #[pyo3(signature = (max_errors=20))]
    fn check(&self, py: Python<'_>, max_errors: usize) -> PyResult<Vec<PyErr>> {
        // An empty list must mean that there are no faults.
        let max_errors = max_errors.max(1);
        let check = self.run_job(py, |scan| scan.check(max_errors))?;
        let all = check.errors().iter().chain(check.failures());
        Ok(all.cloned().map(exception).collect())
    }

    /// The columns of its result. If types are inferred, this reads the source.
    fn schema(&self, py: Python<'_>) -> PyResult<Vec<Field>> {
        self.run_job(py, |scan| scan.schema()).map(Field::all)
    }

    /// The text of the schema that is inferred from the whole source, to review and declare.
    fn sniff(&self, py: Python<'_>) -> PyResult<String> {
        self.run_job(py, |scan| Ok(scan.sniff()?.schema().to_string()))
    }

    /// The plan and its bytecode. With `analyze`, it runs, and says where the rows went.
    #[pyo3(signature = (analyze=false))]
    fn explain(&self, py: Python<'_>, analyze: bool) -> PyResult<String> {
        self.run_job(py, |scan| {
            if analyze {
                Ok(scan.analyze()?.to_string())
            } else {
                scan.explain()
            }
        })
    }

    /// A table of each key and its `count`, in the order in which the keys are first seen.
    #[pyo3(signature = (*key))]
    fn tally(&self, py: Python<'_>, key: Vec<Names>) -> PyResult<Table> {
        self.run_job(py, |scan| scan.tally(Names::flatten(key)))
            .map(Table)
    }

    /// The first row for each key. Without a key, the selected columns are compared.
    #[pyo3(signature = (*key))]
    fn unique(&self, py: Python<'_>, key: Vec<Names>) -> PyResult<Table> {
        self.run_job(py, |scan| scan.unique(Names::flatten(key)))
            .map(Table)
    }

    /// Groups in the order in which their keys are first seen.
    #[pyo3(signature = (*key))]
    fn group_by(&self, py: Python<'_>, key: Vec<Names>) -> PyResult<Groups> {
        self.run_job(py, |scan| scan.group_by(Names::flatten(key)))
            .map(Groups)
    }

    /// Groups of consecutive rows with equal keys.
    #[pyo3(signature = (*key))]
    fn runs_by(&self, py: Python<'_>, key: Vec<Names>) -> PyResult<Groups> {
        self.run_job(py, |scan| scan.runs_by(Names::flatten(key)))
            .map(Groups)
    }

    /// Every complete window of `size` rows, moving by one.
    fn windows(&self, py: Python<'_>, size: u64) -> PyResult<Groups> {
        self.run_job(py, |scan| scan.windows(size)).map(Groups)
    }

    /// Its rows beside those of `right` that have the same key.
    #[pyo3(signature = (right, *key))]
    fn align(&self, py: Python<'_>, right: &Self, key: Vec<Names>) -> PyResult<Alignment> {
        let key = Names::flatten(key);
        self.run_job(py, |scan| scan.align(&right.0, key))
            .map(Alignment)
    }

    /// Parts of about `size` bytes that other processes can run. Unless `aligned`, they still need
    /// `Part.align`.
    #[pyo3(signature = (size, *, aligned=true))]
    fn split(&self, py: Python<'_>, size: u64, aligned: bool) -> PyResult<Vec<Part>> {
        let parts = if aligned {
            self.run_job(py, |scan| scan.split(size))?
        } else {
            self.run_job(py, |scan| scan.split_unaligned(size))?
        };
        Ok(parts.into_iter().map(Part).collect())
    }

    /// The receipt of the whole, and its summary or tally, from the outcomes of all its parts in
    /// order.
    fn merge(
        &self,
        py: Python<'_>,
        outcomes: Vec<String>,
    ) -> PyResult<(Receipt, Option<Summary>, Option<Table>)> {
        let merged = self.run_job(py, |scan| {
            let mut parsed = Vec::new();
            for json in &outcomes {
                parsed.push(tamis::Outcome::from_json(json)?);
            }
            scan.merge(parsed)
        })?;
        Ok((
            Receipt(merged.receipt().clone()),
            merged.summary().cloned().map(Summary),
            merged.tally().cloned().map(Table),
        ))
    }

    /// As a recipe: versioned JSON, which every later release reads.
    fn to_json(&self) -> PyResult<String> {
        self.0.to_json().raise()
    }

    /// The scan of a recipe, or of a receipt.
    #[staticmethod]
    fn from_json(json: &str) -> PyResult<Self> {
        tamis::Scan::from_json(json).map(Self).raise()
    }

    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Py<PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        // The interface lets a producer ignore the schema that is asked for.
        drop(requested_schema);
        arrow_stream(py, &self.0)
    }
}
