//! The function `tamis.scan`. It has a keyword for each row of the parser's table of dialect
//! settings, so a new setting needs no change here.

use std::path::PathBuf;

use arrow_array::ffi_stream::RecordBatchStreamReader;
use arrow_pyarrow::FromPyArrow;
use pyo3::{exceptions::PyTypeError, prelude::*, types::PyDict};
use tamis::{Dialect, Input, Schema};
use tamis_parser::dialect::kind;

use super::class::Scan;
use crate::{arguments::Names, errors::Raise, table::Table};

/// Scans a CSV or Parquet file, a folder, a list of them, or anything that offers an Arrow stream.
///
/// `schema` is the text of a schema, and `types` declares single columns, as in `["zip: String"]`.
/// The dialect is guessed unless `strict` is true. Each further keyword is a setting of the
/// dialect, such as `delimiter=";"` or `missing=["NA"]`.
#[pyfunction(name = "scan")]
#[pyo3(signature = (source, *, schema=None, types=None, strict=false, **dialect))]
pub fn open_scan(
    source: &Bound<'_, PyAny>,
    schema: Option<&str>,
    types: Option<Names>,
    strict: bool,
    dialect: Option<&Bound<'_, PyDict>>,
) -> PyResult<Scan> {
    let mut scan = scan_source(source)?;
    if strict {
        scan = scan.strict();
    }
    if let Some(text) = schema {
        scan = scan.with_schema(text.parse().raise()?);
    }
    for text in types.map(Names::into_vec).unwrap_or_default() {
        for field in text.parse::<Schema>().raise()?.fields() {
            scan = scan.declare(field.clone());
        }
    }
    for (keyword, value) in dialect.into_iter().flatten() {
        let keyword: String = keyword.extract()?;
        scan = scan.dialect(dialect_with(&keyword, &value)?);
    }
    Ok(Scan(scan))
}

fn scan_source(source: &Bound<'_, PyAny>) -> PyResult<tamis::Scan> {
    // A table offers an Arrow stream too, but a stream can be read only once.
    if let Ok(table) = source.cast::<Table>() {
        return Ok(table.get().0.scan());
    }
    if source.hasattr("__arrow_c_stream__")? {
        let reader = RecordBatchStreamReader::from_pyarrow_bound(source)?;
        return tamis::Scan::from_arrow(reader).raise();
    }
    let paths = match source.extract::<PathBuf>() {
        Ok(path) => vec![path],
        Err(_) => source.extract()?,
    };
    Ok(tamis::Scan::open(Input::all(paths)))
}

/// The dialect that has the value of one keyword. Where it takes a list, a single word will do.
macro_rules! dialect_of {
    ($name:ident = $value:ident as Words) => {
        Dialect::new().$name($value.extract::<Names>()?.into_vec())
    };
    ($name:ident = $value:ident as Formats) => {
        $value
            .extract::<Names>()?
            .into_vec()
            .into_iter()
            .fold(Dialect::new(), Dialect::$name)
    };
    ($name:ident = $value:ident as $kind:ident) => {
        Dialect::new().$name($value.extract::<kind::$kind>()?)
    };
}

macro_rules! define_keywords {
    ($($(#[$doc:meta])* $name:ident: $kind:ident = $flag:expr;)*) => {
        /// The dialect that has only this one setting.
        fn dialect_with(keyword: &str, value: &Bound<'_, PyAny>) -> PyResult<Dialect> {
            match keyword {
                $(stringify!($name) => Ok(dialect_of!($name = value as $kind)),)*
                _ => {
                    let message = format!("{keyword:?} is not a setting of a dialect");
                    Err(PyTypeError::new_err(message))
                }
            }
        }
    };
}

tamis_parser::dialect_settings!(define_keywords);
