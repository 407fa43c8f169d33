//! The methods of the class `Scan`. Each that reads the source does so without the GIL.

use std::path::{Path, PathBuf};

use pyo3::{
    exceptions::PyValueError,
    prelude::*,
    types::{PyCapsule, PyDict, PyString, PyTuple},
};
use tamis::{Format, SortKey};
use tamis_executor::formats::arrow::TextLayout;

use super::{
    class::Scan,
    options::{FLOAT_ORDERS, set, to_max_rejects, to_timeout},
    pickle::{Reduced, reduce},
    source::to_scan,
};
use crate::{
    aggregate::to_aggregation,
    arguments::{Names, output_format},
    arrow::{Batches, arrow_schema, arrow_stream},
    condition::{to_condition, to_expr},
    contract::{Check, to_contract},
    errors::Raise,
    files::{FileWriter, Source, is_path},
    groups::{Alignment, Groups, to_stage},
    literal::to_literal,
    notes,
    part::Part,
    results::{Receipt, Summary},
    schema::Field,
    signals::run_interruptibly,
    table::Table,
    words,
};

impl Scan {
    fn run_job<T: Send>(
        &self,
        py: Python<'_>,
        job: impl FnOnce(tamis::Scan) -> tamis::Result<T> + Send,
    ) -> PyResult<T> {
        run_interruptibly(py, &self.rewound(py)?, job)
    }

    /// Runs a job, and then reports what is notable in its receipt.
    fn run_noted<T: Send>(
        &self,
        py: Python<'_>,
        job: impl FnOnce(tamis::Scan) -> tamis::Result<T> + Send,
        receipt_of: impl FnOnce(&T) -> tamis::Receipt,
    ) -> PyResult<T> {
        let result = self.run_job(py, job)?;
        notes::report(py, &receipt_of(&result))?;
        Ok(result)
    }

    fn receipt_of(
        &self,
        py: Python<'_>,
        job: impl FnOnce(tamis::Scan) -> tamis::Result<tamis::Receipt> + Send,
    ) -> PyResult<Receipt> {
        self.run_noted(py, job, Clone::clone).map(Receipt)
    }

    fn table_of(
        &self,
        py: Python<'_>,
        job: impl FnOnce(tamis::Scan) -> tamis::Result<tamis::Table> + Send,
    ) -> PyResult<Table> {
        self.run_noted(py, job, tamis::Table::receipt).map(Table)
    }

    fn groups_of(
        &self,
        py: Python<'_>,
        job: impl FnOnce(tamis::Scan) -> tamis::Result<tamis::Groups> + Send,
    ) -> PyResult<Groups> {
        self.run_noted(py, job, |groups| groups.table().receipt())
            .map(Groups)
    }

    /// Hands the result to a function of `tamis/_interop.py`. `libraries` are imported first, so
    /// that a missing one does not waste a long run.
    fn hand_over<'py>(
        &self,
        py: Python<'py>,
        function: &str,
        libraries: &[&str],
        layout: TextLayout,
    ) -> PyResult<Bound<'py, PyAny>> {
        let interop = py.import("tamis._interop")?;
        interop.call_method1("require", (function, libraries))?;
        let (schema, batches, _) = self.run_noted(
            py,
            |scan| scan.to_record_batches(&layout),
            |(.., receipt)| receipt.clone(),
        )?;
        interop.call_method1(function, (Batches(schema, batches),))
    }
}

/// The keys that one argument of `sort` stands for.
fn add_sort_keys(
    value: &Bound<'_, PyAny>,
    descending: bool,
    keys: &mut Vec<SortKey>,
) -> PyResult<()> {
    let is_text = value.is_instance_of::<PyString>();
    if !is_text && let Ok(items) = value.try_iter() {
        for item in items {
            add_sort_keys(&item?, descending, keys)?;
        }
    } else if descending {
        keys.push(SortKey::descending(to_expr(value)?));
    } else if is_text {
        keys.extend(SortKey::parse_list(&value.extract::<String>()?).raise()?);
    } else {
        keys.push(SortKey::ascending(to_expr(value)?));
    }
    Ok(())
}

#[pymethods]
impl Scan {
    /// Keeps the rows that match a condition, which may be given as text.
    fn filter(&self, condition: &Bound<'_, PyAny>) -> PyResult<Self> {
        let condition = to_condition(condition)?;
        Ok(self.then(|scan| scan.filter(condition)))
    }

    /// Keeps these columns, in this order. A name with `*` that no column has is a pattern.
    #[pyo3(signature = (*columns))]
    fn select(&self, columns: Vec<Names>) -> Self {
        self.then(|scan| scan.select(Names::flatten(columns)))
    }

    /// Takes columns out of the output. A name with `*` that no column has is a pattern.
    #[pyo3(signature = (*columns))]
    fn drop_columns(&self, columns: Vec<Names>) -> Self {
        self.then(|scan| scan.drop_columns(Names::flatten(columns)))
    }

    /// Adds a column, or replaces the one of this name. The expression may be given as text.
    fn add_column(&self, name: &str, value: &Bound<'_, PyAny>) -> PyResult<Self> {
        let value = to_expr(value)?;
        Ok(self.then(|scan| scan.add_column(name, value)))
    }

    /// Gives columns new names, all at once: `rename({"old": "new"})`.
    fn rename(&self, names: &Bound<'_, PyDict>) -> PyResult<Self> {
        let pairs: Vec<(String, String)> = names.items().extract()?;
        Ok(self.then(|scan| scan.rename(pairs)))
    }

    /// Puts a value wherever one is missing, as the column is read, and so before every filter on it.
    fn fill_missing(&self, column: &str, value: &Bound<'_, PyAny>) -> PyResult<Self> {
        let value = to_literal(value)?;
        Ok(self.then(|scan| scan.fill_missing(column, value)))
    }

    /// Converts a column to another unit as it is read, and so before every filter on it.
    fn convert(&self, column: &str, unit: &str) -> PyResult<Self> {
        let unit = unit.parse().raise()?;
        Ok(self.then(|scan| scan.convert(column, unit)))
    }

    /// Keeps the rows that have a value in each column that is selected at this point.
    fn drop_missing(&self) -> Self {
        self.then(tamis::Scan::drop_missing)
    }

    /// Keeps the rows that the filters so far do not, whether those are false or unknown.
    fn dropped(&self) -> Self {
        self.then(tamis::Scan::dropped)
    }

    /// Names the zone in which instants meet the calendar, such as `"UTC"` or `"Europe/Paris"`.
    fn time_zone(&self, name: &str) -> Self {
        self.then(|scan| scan.time_zone(name))
    }

    /// Looks each row up in the table that `reference` calls `table`. Its columns are then
    /// `table.column`, which are missing where there is no match, and written only if selected.
    ///
    /// - `on`: The columns of the key, or a dict from each to the table's name for it.
    fn join(&self, table: &str, on: &Bound<'_, PyAny>) -> PyResult<Self> {
        let join = crate::arguments::to_join(table, on)?;
        Ok(self.then(|scan| scan.join(join)))
    }

    /// Keeps each row with the chance `fraction`. The same `seed` keeps the same rows.
    #[pyo3(signature = (fraction, seed=0))]
    fn sample(&self, fraction: f64, seed: i64) -> PyResult<Self> {
        if !(0.0..=1.0).contains(&fraction) {
            return Err(PyValueError::new_err("the fraction must be from 0 to 1"));
        }
        Ok(self.then(|scan| scan.sample(fraction, seed)))
    }

    /// Supplies the table that a condition such as `tail in planes(id)` calls `name`. It is a scan,
    /// or any source that `tamis.scan` takes.
    fn reference(&self, name: &str, table: &Bound<'_, PyAny>) -> PyResult<Self> {
        let table = to_scan(table)?.rewound(table.py())?;
        Ok(self.then(|scan| scan.reference(name, table)))
    }

    /// Holds the source to a `Contract`, or to the one in a file. A row that fails ends the run, or
    /// goes to the rejects.
    fn contract(&self, contract: &Bound<'_, PyAny>) -> PyResult<Self> {
        let contract = to_contract(contract)?;
        Ok(self.then(|scan| scan.contract(contract)))
    }

    /// Sorts the rows. Equal rows keep their order, and missing values come last.
    ///
    /// - `keys`: Expressions, or text such as `"site, abs(x) desc"`.
    /// - `descending`: Whether the largest value of every key comes first. Each text is then one
    ///   expression.
    #[pyo3(signature = (*keys, descending=false))]
    fn sort(&self, keys: &Bound<'_, PyTuple>, descending: bool) -> PyResult<Self> {
        let mut parsed = Vec::new();
        add_sort_keys(keys, descending, &mut parsed)?;
        Ok(self.then(|scan| scan.sort(parsed)))
    }

    /// Keeps the first rows. Unlike `head`, it checks the whole source. With the columns of a key as
    /// `per`, it keeps that many for each key, and the rows of a key come together.
    #[pyo3(signature = (rows, *, per=None))]
    fn limit(&self, rows: u64, per: Option<Names>) -> Self {
        self.then(|scan| match per {
            Some(key) => scan.limit_per(rows, key.into_vec()),
            None => scan.limit(rows),
        })
    }

    /// Replaces the rows with one for each key: `aggregate("mean(x)", by="site", rows="count()")`.
    ///
    /// - `aggregates`: Texts such as `"sum(qty * price)"`. Each names its own column.
    /// - `by`: A column, a list of columns, or a dict from names to expressions. Without it, all
    ///   rows are one group.
    /// - `having`: A condition on the groups. It may hold further aggregates.
    /// - `named`: Aggregates whose column is named by the keyword.
    #[pyo3(signature = (*aggregates, by=None, having=None, **named))]
    fn aggregate(
        &self,
        aggregates: Vec<Names>,
        by: Option<&Bound<'_, PyAny>>,
        having: Option<&Bound<'_, PyAny>>,
        named: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Self> {
        let mut aggregation = to_aggregation(aggregates, by, named)?;
        if let Some(condition) = having {
            aggregation = aggregation.having(to_condition(condition)?);
        }
        Ok(self.then(|scan| scan.aggregate(aggregation)))
    }

    /// Reads other files in the same way.
    #[pyo3(signature = (*paths))]
    fn with_input(&self, paths: &Bound<'_, PyTuple>) -> PyResult<Self> {
        let mut sources = Vec::new();
        for path in paths {
            sources.extend(Source::all(&path)?);
        }
        Self::reading(paths.py(), self.0.clone(), sources)
    }

    /// Sets limits and options. One that is not given stays as it is. A run that exceeds a limit
    /// raises `LimitError`.
    ///
    /// - `memory_bytes`: The most memory; 256 MiB by default.
    /// - `disk_bytes`: The most disk for rows that do not fit in memory. Zero forbids spilling.
    /// - `spill_dir`: Where to spill; by default the system's temporary folder.
    /// - `threads`: The most threads; by default one for each core.
    /// - `batch_rows`: The most rows in a batch.
    /// - `max_rows`: The most rows that may be kept.
    /// - `max_scanned_rows`: The most rows that may be scanned.
    /// - `max_scanned_bytes`: The most bytes that may be read, after decompression for CSV.
    /// - `timeout`: The longest that a run may take, in seconds or as a `timedelta`.
    /// - `float_order`: With `"total"`, -0.0 is below 0.0, and NaN and the infinities are values.
    /// - `skipping`: Whether Parquet's metadata may rule rows out, as it does by default.
    /// - `rejects`: A file in which faulty records are set aside, so that the run goes on.
    /// - `max_rejects`: The most records that may be set aside: a number, or a share such as `"5%"`.
    /// - `digests`: Whether receipts hold digests of the input and of the result.
    #[pyo3(signature = (
        *, memory_bytes=None, disk_bytes=None, spill_dir=None, threads=None, batch_rows=None,
        max_rows=None, max_scanned_rows=None, max_scanned_bytes=None, timeout=None,
        float_order=None, skipping=None, rejects=None, max_rejects=None, digests=None,
    ))]
    #[allow(clippy::too_many_arguments)]
    fn with_options(
        &self,
        memory_bytes: Option<usize>,
        disk_bytes: Option<u64>,
        spill_dir: Option<PathBuf>,
        threads: Option<usize>,
        batch_rows: Option<usize>,
        max_rows: Option<u64>,
        max_scanned_rows: Option<u64>,
        max_scanned_bytes: Option<u64>,
        timeout: Option<&Bound<'_, PyAny>>,
        float_order: Option<&str>,
        skipping: Option<bool>,
        rejects: Option<PathBuf>,
        max_rejects: Option<&Bound<'_, PyAny>>,
        digests: Option<bool>,
    ) -> PyResult<Self> {
        use tamis::Scan as Builder;
        let timeout = timeout.map(to_timeout).transpose()?;
        let float_order = float_order.map(|word| FLOAT_ORDERS.parse(word));
        let float_order = float_order.transpose()?;
        let max_rejects = max_rejects.map(to_max_rejects).transpose()?;
        Ok(self.then(|mut scan| {
            scan = set(scan, Builder::memory_bytes, memory_bytes);
            scan = set(scan, Builder::disk_bytes, disk_bytes);
            scan = set(scan, Builder::spill_dir, spill_dir);
            scan = set(scan, Builder::threads, threads);
            scan = set(scan, Builder::batch_rows, batch_rows);
            scan = set(scan, Builder::max_rows, max_rows);
            scan = set(scan, Builder::max_scanned_rows, max_scanned_rows);
            scan = set(scan, Builder::max_scanned_bytes, max_scanned_bytes);
            scan = set(scan, Builder::timeout, timeout);
            scan = set(scan, Builder::float_order, float_order);
            scan = set(scan, Builder::skipping, skipping);
            scan = set(scan, Builder::rejects, rejects);
            scan = set(scan, Builder::max_rejects, max_rejects);
            set(scan, Builder::digests, digests)
        }))
    }

    /// The file that `with_options(rejects=...)` named. Look at it before you run a recipe that is
    /// not your own, because the run writes this file.
    #[getter]
    fn rejects_path(&self) -> Option<&Path> {
        self.0.rejects_path()
    }

    /// The names of the columns of its result. This opens the source.
    #[getter]
    fn columns(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        self.run_job(py, |scan| scan.column_names())
    }

    /// The columns of its result. If types are inferred, this reads the whole source.
    fn schema(&self, py: Python<'_>) -> PyResult<Vec<Field>> {
        self.run_job(py, |scan| scan.schema()).map(Field::all)
    }

    /// Counts the rows that match.
    fn count(&self, py: Python<'_>) -> PyResult<u64> {
        Ok(self.run(py)?.0.rows())
    }

    /// Checks and counts the rows, and gives only the receipt.
    fn run(&self, py: Python<'_>) -> PyResult<Receipt> {
        self.receipt_of(py, |scan| scan.run())
    }

    /// Counts, extremes and exact sums for each selected column. With `histograms`, each column of
    /// numbers has a histogram too.
    #[pyo3(signature = (*, histograms=false))]
    fn summarize(&self, py: Python<'_>, histograms: bool) -> PyResult<Summary> {
        let job = |scan: tamis::Scan| {
            if histograms {
                scan.summarize_with_histograms()
            } else {
                scan.summarize()
            }
        };
        self.run_noted(py, job, |summary| summary.receipt().clone())
            .map(Summary)
    }

    /// The kept rows, as a table. Those that do not fit in memory go to a temporary file.
    fn collect(&self, py: Python<'_>) -> PyResult<Table> {
        self.table_of(py, |scan| scan.collect())
    }

    /// The first `rows` rows that match. Only the records up to the last of them are checked.
    #[pyo3(signature = (rows=10))]
    fn head(&self, py: Python<'_>, rows: u64) -> PyResult<Table> {
        self.table_of(py, |scan| scan.preview(rows))
    }

    /// The rows as a `pyarrow.Table`, which is held in memory whatever its size.
    fn to_arrow<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.hand_over(py, "to_arrow", &["pyarrow"], TextLayout::Offsets)
    }

    /// The rows as a `pandas.DataFrame`, which is held in memory whatever its size. Integers and
    /// Bools with missing values get the nullable types of pandas, so that none is rounded.
    fn to_pandas<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.hand_over(
            py,
            "to_pandas",
            &["pandas", "pyarrow"],
            TextLayout::LargeOffsets,
        )
    }

    /// The rows as a `polars.DataFrame`, which is held in memory whatever its size.
    fn to_polars<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.hand_over(py, "to_polars", &["polars"], TextLayout::Views)
    }

    /// A `polars.LazyFrame` that runs this scan each time that it is collected. Polars' columns,
    /// its limit on rows and its plain comparisons become steps of the scan.
    ///
    /// - `exact_types`: Whether to read all of a large CSV file for its types first. Otherwise a
    ///   query is refused if a column that it uses turns out to have another type.
    #[pyo3(signature = (*, exact_types=false))]
    fn lazy<'py>(this: Bound<'py, Self>, exact_types: bool) -> PyResult<Bound<'py, PyAny>> {
        let py = this.py();
        let interop = py.import("tamis._interop")?;
        interop.call_method1("require", ("lazy", ["polars"]))?;
        let module = py.import("tamis._lazy")?;
        module.call_method1("lazy_frame", (this, exact_types))
    }

    /// The columns that `lazy` promises: as batches without rows, and as fields.
    fn _promised_columns(&self, py: Python<'_>, is_exact: bool) -> PyResult<(Batches, Vec<Field>)> {
        let schema = self.run_job(py, |scan| {
            if is_exact {
                scan.schema()
            } else {
                scan.likely_schema()
            }
        })?;
        let batches = Batches(schema.to_arrow().into(), Vec::new());
        Ok((batches, Field::all(schema)))
    }

    /// Writes the rows.
    ///
    /// - `path`: A file, which appears whole or not at all, and is compressed if its name ends in
    ///   `.gz` or `.zst`. It may also be a file object, such as `sys.stdout`.
    /// - `format`: By default, the one that the extension of the path calls for, or else CSV.
    /// - `delimiter`: The character between the fields of CSV.
    /// - `missing`: What CSV has for a missing value; by default, the first token of the input.
    #[pyo3(signature = (path, format=None, *, delimiter=None, missing=None))]
    fn write(
        &self,
        py: Python<'_>,
        path: &Bound<'_, PyAny>,
        format: Option<&str>,
        delimiter: Option<char>,
        missing: Option<&str>,
    ) -> PyResult<Receipt> {
        let is_file_object = !is_path(path)? && path.hasattr("write")?;
        let name = if is_file_object {
            PathBuf::new()
        } else {
            path.extract()?
        };
        let format: Format = output_format(format, &name)?;
        let mut options = tamis::WriteOptions::new(format);
        if let Some(delimiter) = delimiter {
            options = options.delimiter(delimiter);
        }
        if let Some(token) = missing {
            options = options.missing(token);
        }
        if is_file_object {
            let out = FileWriter::new(path, format.is_text())?;
            return self.receipt_of(py, |scan| scan.write_to(out, options));
        }
        self.receipt_of(py, |scan| scan.write(name, options))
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
        self.receipt_of(py, |scan| {
            if append {
                scan.append_partitions(folder, key)
            } else {
                scan.write_partitions(folder, key)
            }
        })
    }

    /// Reads the whole source, and reports its faults and what each rule found. All are counted,
    /// and up to `max_errors` are listed. The result is true if the source has passed.
    #[pyo3(signature = (max_errors=20))]
    fn check(&self, py: Python<'_>, max_errors: usize) -> PyResult<Check> {
        let check = Check(self.run_job(py, |scan| scan.check(max_errors))?);
        for remark in check.remarks() {
            notes::note(py, remark)?;
        }
        Ok(check)
    }

    /// Another name for `check`, with the same `max_errors`.
    #[pyo3(signature = (max_errors=20))]
    fn report(&self, py: Python<'_>, max_errors: usize) -> PyResult<Check> {
        self.check(py, max_errors)
    }

    /// The text of a contract that the source passes, to be edited.
    fn draft_contract(&self, py: Python<'_>) -> PyResult<String> {
        self.run_job(py, |scan| scan.draft_contract())
    }

    /// The text of the schema that is inferred from the whole source, to review and declare.
    fn sniff(&self, py: Python<'_>) -> PyResult<String> {
        let sniffed = self.run_job(py, |scan| scan.sniff())?;
        for hint in sniffed.hints() {
            notes::note(py, words::worded(hint))?;
        }
        Ok(sniffed.schema().to_string())
    }

    /// The keywords with which `tamis.scan(..., strict=True)` reads the source in the same way. It
    /// reads the whole source.
    fn sniff_dialect<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let sniffed = self.run_job(py, |scan| scan.sniff())?;
        notes::keywords(py, &sniffed.dialect().as_guesses())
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

    /// Runs the scan, and gives the counts of `explain(analyze=True)` as a dict.
    fn analyze<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let json = self.run_job(py, |scan| Ok(scan.analyze()?.to_json()))?;
        py.import("json")?.call_method1("loads", (json,))
    }

    /// A table of each key and its `count`, in the order in which the keys are first seen.
    #[pyo3(signature = (*key))]
    fn tally(&self, py: Python<'_>, key: Vec<Names>) -> PyResult<Table> {
        self.table_of(py, |scan| scan.tally(Names::flatten(key)))
    }

    /// The first row for each key, or the last if `keep` is `"last"`. Without a key, the selected
    /// columns are compared.
    #[pyo3(signature = (*key, keep="first"))]
    fn unique(&self, py: Python<'_>, key: Vec<Names>, keep: &str) -> PyResult<Table> {
        let key = Names::flatten(key);
        match keep {
            "first" => self.table_of(py, |scan| scan.unique(key)),
            "last" => self.table_of(py, |scan| scan.clone().distinct_last(key).collect()),
            _ => Err(PyValueError::new_err("keep must be 'first' or 'last'")),
        }
    }

    /// Groups in the order in which their keys are first seen.
    #[pyo3(signature = (*key))]
    fn group_by(&self, py: Python<'_>, key: Vec<Names>) -> PyResult<Groups> {
        self.groups_of(py, |scan| scan.group_by(Names::flatten(key)))
    }

    /// Groups of consecutive rows with equal keys.
    #[pyo3(signature = (*key))]
    fn runs_by(&self, py: Python<'_>, key: Vec<Names>) -> PyResult<Groups> {
        self.groups_of(py, |scan| scan.runs_by(Names::flatten(key)))
    }

    /// Every complete window of `size` rows, moving by one.
    fn windows(&self, py: Python<'_>, size: u64) -> PyResult<Groups> {
        self.groups_of(py, |scan| scan.windows(size))
    }

    /// A grouping as a step, which runs later and which a recipe can store. Its rows are those that
    /// the command of the same name prints.
    ///
    /// - `how`: `"tally"`, `"unique"`, `"group"`, `"runs"` or `"windows"`.
    /// - `key`: The columns of the key. Windows have none.
    /// - `size`: The rows in each window.
    /// - `summary`: Whether to give one row for each group, run or window, as `Groups.summaries`
    ///   does. For groups this is much quicker than `group_by`, because it does not hold the rows.
    #[pyo3(signature = (how, *key, size=None, summary=false))]
    fn grouped(
        &self,
        how: &str,
        key: Vec<Names>,
        size: Option<u64>,
        summary: bool,
    ) -> PyResult<Self> {
        let stage = to_stage(how, Names::flatten(key), size, summary)?;
        Ok(self.then(|scan| scan.stage(stage)))
    }

    /// Its rows beside those of `right` that have the same key. `right` is a scan, or any source
    /// that `tamis.scan` takes.
    ///
    /// - `right_key`: The names of the key on the right, if they differ.
    /// - `compare`: A dict from a column to its other name on the right.
    /// - `duplicates`: Whether a row that repeats a key gets the status `duplicate`, and is no error.
    #[pyo3(signature = (right, *key, right_key=None, compare=None, duplicates=false))]
    fn align(
        &self,
        py: Python<'_>,
        right: &Bound<'_, PyAny>,
        key: Vec<Names>,
        right_key: Option<Names>,
        compare: Option<&Bound<'_, PyDict>>,
        duplicates: bool,
    ) -> PyResult<Alignment> {
        let duplicates = if duplicates {
            tamis::Duplicates::Report
        } else {
            tamis::Duplicates::Refuse
        };
        let key = Names::flatten(key);
        let right_key = right_key.map_or_else(|| key.clone(), Names::into_vec);
        if right_key.len() != key.len() {
            return Err(PyValueError::new_err(
                "right_key needs one name for each column of the key",
            ));
        }
        let key = Vec::from_iter(key.into_iter().zip(right_key));
        let compared: Vec<(String, String)> =
            compare.map_or(Ok(Vec::new()), |pairs| pairs.items().extract())?;
        let right = to_scan(right)?.rewound(py)?;
        let alignment = self.run_job(py, |scan| {
            scan.align_by(&right, &key, &compared, duplicates)
        })?;
        let (left, right) = alignment.receipts();
        notes::report(py, &left)?;
        notes::report(py, &right)?;
        if let Some(warning) = alignment.warning() {
            notes::warn(py, warning)?;
        }
        Ok(Alignment(alignment))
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
        let job = |scan: tamis::Scan| {
            let mut parsed = Vec::new();
            for json in &outcomes {
                parsed.push(tamis::Outcome::from_json(json)?);
            }
            scan.merge(parsed)
        };
        let merged = self.run_noted(py, job, |merged| merged.receipt().clone())?;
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
        tamis::Scan::from_json(json).map(Self::of).raise()
    }

    /// Writes its recipe to a file.
    fn save(&self, path: PathBuf) -> PyResult<()> {
        self.0.save(path).raise()
    }

    /// Reads a file that holds a recipe or a receipt.
    #[staticmethod]
    fn load(path: PathBuf) -> PyResult<Self> {
        tamis::Scan::load(path).map(Self::of).raise()
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Reduced<'py>> {
        reduce(py, &self.0)
    }

    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        arrow_schema(py, &self.run_job(py, |scan| scan.schema())?)
    }

    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Py<PyCapsule>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        arrow_stream(py, &self.rewound(py)?, requested_schema)
    }

    fn __repr__(&self) -> String {
        match self.0.describe() {
            Ok(lines) => format!("<Scan of {}>", lines.join("\n  ")),
            Err(error) => format!("<Scan that cannot run: {error}>"),
        }
    }
}
