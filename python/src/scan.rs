//! Scans.

use std::{path::PathBuf, time::Duration};

use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_pyarrow::FromPyArrow;
use pyo3::{
    exceptions::{PyTypeError, PyValueError},
    prelude::*,
    types::{PyCapsule, PyDict},
};
use tamis::{Dialect, FloatOrder, Input, Schema};

use crate::{
    condition::to_condition,
    errors::{Raise, interruptible, run},
    groups::{Alignment, Groups},
    part::Part,
    results::{Field, Receipt, Summary},
    table::Table,
    values::{Names, choice, format, to_literal},
};

/// A plan: a source, some steps and some limits. It is immutable, and opens nothing until it is
/// run.
#[pyclass(frozen, module = "tamis")]
pub struct Scan(pub tamis::Scan);

/// Scans a CSV or Parquet file, a folder, a list of them, or anything that offers an Arrow stream.
///
/// `schema` is the text of a schema, and `types` declares single columns, as in `["zip: String"]`. The dialect is guessed
/// unless `strict`; each further keyword is a setting of it, such as `delimiter=";"` or
/// `missing=["NA"]`.
#[pyfunction(name = "scan", signature = (source, *, schema=None, types=None, strict=false, **dialect))]
pub fn open(
    source: &Bound<'_, PyAny>,
    schema: Option<&str>,
    types: Option<Names>,
    strict: bool,
    dialect: Option<&Bound<'_, PyDict>>,
) -> PyResult<Scan> {
    let mut scan = if let Ok(table) = source.cast::<Table>() {
        table.get().0.scan()
    } else if source.hasattr("__arrow_c_stream__")? {
        tamis::Scan::from_arrow(RecordBatchStreamReader::from_pyarrow_bound(source)?).raise()?
    } else {
        tamis::Scan::open(Input::all(
            source
                .extract::<PathBuf>()
                .map(|path| vec![path])
                .or_else(|_| source.extract())?,
        ))
    };
    scan = if strict { scan.strict() } else { scan };
    scan = schema
        .map(str::parse::<Schema>)
        .transpose()
        .raise()?
        .into_iter()
        .fold(scan, tamis::Scan::with_schema);
    for text in types.into_iter().flat_map(Names::list) {
        scan = text
            .parse::<Schema>()
            .raise()?
            .fields()
            .iter()
            .cloned()
            .fold(scan, tamis::Scan::declare);
    }
    for (name, value) in dialect.into_iter().flatten() {
        scan = scan.dialect(setting(&name.extract::<String>()?, &value)?);
    }
    Ok(Scan(scan))
}

fn setting(name: &str, value: &Bound<'_, PyAny>) -> PyResult<Dialect> {
    macro_rules! settings {
        ($($($name:ident)* => $read:expr;)*) => {
            match name {
                $($(stringify!($name) => Ok(Dialect::new().$name($read)),)*)*
                _ => Err(PyTypeError::new_err(format!("{name:?} is not a setting of a dialect"))),
            }
        };
    }
    settings! {
        encoding comment date_format utc_offset => value.extract::<String>()?;
        missing true_words false_words => value.extract::<Names>()?.list();
        delimiter quote escape decimal thousands skip_lines skip_footer no_quotes plus_signs stray_quotes cr_line_ends skip_blank no_header
        loose_header row_labels units_row trailing_delimiter trim quoted_missing => value.extract()?;
    }
}

pub fn arrow_stream<'py>(py: Python<'py>, scan: &tamis::Scan) -> PyResult<Bound<'py, PyCapsule>> {
    let reader = py.detach(|| scan.to_arrow()).raise()?;
    PyCapsule::new_with_value(
        py,
        FFI_ArrowArrayStream::new(Box::new(reader)),
        c"arrow_array_stream",
    )
}

#[pymethods]
impl Scan {
    /// Keeps the rows for which a condition, or its text, is true.
    fn filter(&self, condition: &Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(Self(self.0.clone().filter(to_condition(condition)?)))
    }

    /// Replaces the output columns.
    #[pyo3(signature = (*columns))]
    fn select(&self, columns: Vec<Names>) -> Self {
        Self(self.0.clone().select(Names::joined(columns)))
    }

    /// Puts a value wherever one is missing, before every filter.
    fn fill_missing(&self, column: &str, value: &Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(Self(
            self.0.clone().fill_missing(column, to_literal(value)?),
        ))
    }

    /// Converts a column to another unit, before every filter.
    fn convert(&self, column: &str, unit: &str) -> PyResult<Self> {
        Ok(Self(self.0.clone().convert(column, unit.parse().raise()?)))
    }

    /// Keeps the rows that have a value in each column that is selected at this point.
    fn drop_missing(&self) -> Self {
        Self(self.0.clone().drop_missing())
    }

    /// Sets limits (`memory_bytes`, `disk_bytes`, `spill_dir`, `threads`, `batch_rows`, `max_rows`,
    /// `max_scanned_rows`, `max_scanned_bytes`, `timeout` in seconds) and options (`float_order`,
    /// `skipping`, `rejects`, `digests`).
    #[pyo3(signature = (**options))]
    fn with_options(&self, options: Option<&Bound<'_, PyDict>>) -> PyResult<Self> {
        options
            .into_iter()
            .flatten()
            .try_fold(Self(self.0.clone()), |Self(scan), (name, value)| {
                Ok(Self(match name.extract::<String>()?.as_str() {
                    "memory_bytes" => scan.memory_bytes(value.extract()?),
                    "disk_bytes" => scan.disk_bytes(value.extract()?),
                    "spill_dir" => scan.spill_dir(value.extract::<PathBuf>()?),
                    "threads" => scan.threads(value.extract()?),
                    "batch_rows" => scan.batch_rows(value.extract()?),
                    "max_rows" => scan.max_rows(value.extract()?),
                    "max_scanned_rows" => scan.max_scanned_rows(value.extract()?),
                    "max_scanned_bytes" => scan.max_scanned_bytes(value.extract()?),
                    "timeout" => scan.timeout(
                        Duration::try_from_secs_f64(value.extract()?)
                            .map_err(|error| PyValueError::new_err(error.to_string()))?,
                    ),
                    "float_order" => scan.float_order(choice(
                        &value.extract::<String>()?,
                        &[
                            ("numeric", FloatOrder::Numeric),
                            ("total", FloatOrder::Total),
                        ],
                    )?),
                    "skipping" => scan.skipping(value.extract()?),
                    "rejects" => scan.rejects(value.extract::<PathBuf>()?),
                    "digests" => scan.digests(value.extract()?),
                    other => {
                        return Err(PyTypeError::new_err(format!("{other:?} is not an option")));
                    }
                }))
            })
    }

    /// The number of rows kept.
    fn count(&self, py: Python<'_>) -> PyResult<u64> {
        run(py, &self.0, |scan| scan.count())
    }

    /// Checks and counts the rows, and gives only the receipt.
    fn run(&self, py: Python<'_>) -> PyResult<Receipt> {
        run(py, &self.0, |scan| scan.run()).map(Receipt)
    }

    /// Counts, extremes and exact sums for each selected column.
    fn summarize(&self, py: Python<'_>) -> PyResult<Summary> {
        run(py, &self.0, |scan| scan.summarize()).map(Summary)
    }

    /// The kept rows. What exceeds the budget is spilled.
    fn collect(&self, py: Python<'_>) -> PyResult<Table> {
        run(py, &self.0, |scan| scan.collect()).map(Table)
    }

    /// The first kept rows. Only the records up to the last of them are checked.
    #[pyo3(signature = (rows=10))]
    fn preview(&self, py: Python<'_>, rows: u64) -> PyResult<Table> {
        run(py, &self.0, |scan| scan.preview(rows)).map(Table)
    }

    /// Writes a file that appears whole or not at all, in the format that its extension calls for
    /// unless one is named.
    #[pyo3(signature = (path, format=None))]
    fn write(&self, py: Python<'_>, path: PathBuf, format: Option<&str>) -> PyResult<Receipt> {
        let format = self::format(format, &path)?;
        run(py, &self.0, |scan| scan.write(path, format)).map(Receipt)
    }

    /// The first faults of the source, as exceptions that have not been raised. Empty if it has
    /// none.
    #[pyo3(signature = (max_errors=20))]
    fn check(&self, py: Python<'_>, max_errors: usize) -> PyResult<Vec<PyErr>> {
        Ok(run(py, &self.0, |scan| scan.check(max_errors.max(1)))?
            .errors()
            .iter()
            .cloned()
            .map(crate::errors::exception)
            .collect())
    }

    /// The columns of its result. If types are inferred, this reads the source.
    fn schema(&self, py: Python<'_>) -> PyResult<Vec<Field>> {
        run(py, &self.0, |scan| scan.schema()).map(Field::all)
    }

    /// The text of the schema that the whole source calls for, to be looked over and declared.
    fn sniff(&self, py: Python<'_>) -> PyResult<String> {
        run(py, &self.0, |scan| Ok(scan.sniff()?.schema().to_string()))
    }

    /// The plan and its bytecode. With `analyze`, it runs, and says where the rows went.
    #[pyo3(signature = (analyze=false))]
    fn explain(&self, py: Python<'_>, analyze: bool) -> PyResult<String> {
        run(py, &self.0, |scan| {
            if analyze {
                Ok(scan.analyze()?.to_string())
            } else {
                scan.explain()
            }
        })
    }

    /// Each key, as it is first seen, and its `count`.
    #[pyo3(signature = (*key))]
    fn tally(&self, py: Python<'_>, key: Vec<Names>) -> PyResult<Table> {
        run(py, &self.0, |scan| scan.tally(Names::joined(key))).map(Table)
    }

    /// The first row for each key. Without a key, the selected columns are compared.
    #[pyo3(signature = (*key))]
    fn unique(&self, py: Python<'_>, key: Vec<Names>) -> PyResult<Table> {
        run(py, &self.0, |scan| scan.unique(Names::joined(key))).map(Table)
    }

    /// Groups in the order in which their keys are first seen.
    #[pyo3(signature = (*key))]
    fn group_by(&self, py: Python<'_>, key: Vec<Names>) -> PyResult<Groups> {
        run(py, &self.0, |scan| scan.group_by(Names::joined(key))).map(Groups)
    }

    /// Groups of consecutive rows with equal keys.
    #[pyo3(signature = (*key))]
    fn runs_by(&self, py: Python<'_>, key: Vec<Names>) -> PyResult<Groups> {
        run(py, &self.0, |scan| scan.runs_by(Names::joined(key))).map(Groups)
    }

    /// Every complete window of `size` rows, moving by one.
    fn windows(&self, py: Python<'_>, size: u64) -> PyResult<Groups> {
        run(py, &self.0, |scan| scan.windows(size)).map(Groups)
    }

    /// Its rows beside those of `right` that have the same key.
    #[pyo3(signature = (right, *key))]
    fn align(&self, py: Python<'_>, right: &Self, key: Vec<Names>) -> PyResult<Alignment> {
        interruptible(py, |watched| {
            watched(&self.0).align(&right.0, Names::joined(key))
        })
        .map(Alignment)
    }

    /// Parts of about `size` bytes that other processes can run. Unless `aligned`, they still need
    /// `Part.align`.
    #[pyo3(signature = (size, *, aligned=true))]
    fn split(&self, py: Python<'_>, size: u64, aligned: bool) -> PyResult<Vec<Part>> {
        run(py, &self.0, |scan| {
            if aligned {
                scan.split(size)
            } else {
                scan.split_unaligned(size)
            }
        })
        .map(|parts| parts.into_iter().map(Part).collect())
    }

    /// The receipt of the whole, and its summary or tally, from the outcomes of all its parts in
    /// order.
    fn merge(
        &self,
        py: Python<'_>,
        outcomes: Vec<String>,
    ) -> PyResult<(Receipt, Option<Summary>, Option<Table>)> {
        let merged = run(py, &self.0, |scan| {
            scan.merge(
                outcomes
                    .iter()
                    .map(|json| tamis::Outcome::from_json(json))
                    .collect::<Result<Vec<_>, _>>()?,
            )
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
        drop(requested_schema);
        arrow_stream(py, &self.0)
    }
}
