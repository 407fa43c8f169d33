//! The function `tamis.scan`. It has a keyword and a line of help for each row of the parser's
//! table of dialect settings, so a new setting needs only its line in `tamis/_tamis.pyi`.

use pyo3::{
    exceptions::PyTypeError,
    prelude::*,
    types::{PyBool, PyDict, PyString},
};
use tamis::{Dialect, Field, Format, Schema};

use super::{class::Scan, options::set, source::scan_rows_of};
use crate::{
    arguments::named_format,
    files::refuse_text_files,
    schema::{schema_path, to_fields, to_schema},
};

/// The argument that each kind of setting takes.
mod argument {
    pub use tamis_parser::dialect::kind::{Character, Count, Switch, Text};

    pub use super::{Tokens as Words, Tokens as Formats};
}

/// A text or a number, a list of them, or a dict from the names of columns to either.
#[derive(Default)]
pub struct Tokens {
    /// A token for one column is written `column=token`.
    texts: Vec<String>,
    has_number: bool,
}

impl FromPyObject<'_, '_> for Tokens {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let mut tokens = Self::default();
        match value.cast::<PyDict>() {
            Ok(by_column) => {
                for (column, own) in by_column.iter() {
                    tokens.add_all(&format!("{}=", column.extract::<String>()?), &own)?;
                }
            }
            Err(_) => tokens.add_all("", &value)?,
        }
        Ok(tokens)
    }
}

impl Tokens {
    fn add_all(&mut self, prefix: &str, value: &Bound<'_, PyAny>) -> PyResult<()> {
        match value.try_iter() {
            Ok(items) if !value.is_instance_of::<PyString>() => {
                for item in items {
                    self.add(prefix, &item?)?;
                }
                Ok(())
            }
            _ => self.add(prefix, value),
        }
    }

    fn add(&mut self, prefix: &str, token: &Bound<'_, PyAny>) -> PyResult<()> {
        let is_number = token.hasattr("__float__")? && !token.is_instance_of::<PyBool>();
        if !is_number && !token.is_instance_of::<PyString>() {
            let message = format!("expected a text or a number, not {}", token.repr()?);
            return Err(PyTypeError::new_err(message));
        }
        self.has_number |= is_number;
        self.texts.push(format!("{prefix}{}", token.str()?));
        Ok(())
    }
}

/// A dialect with one more setting.
macro_rules! with_setting {
    ($dialect:ident.encoding($value:ident) as Text, $source:ident) => {{
        refuse_text_files($source)?;
        $dialect.encoding($value)
    }};
    // The number -999 stands for `-999.0` too, unless the later keyword says otherwise.
    ($dialect:ident.missing($value:ident) as Words, $source:ident) => {
        if $value.has_number {
            $dialect.missing($value.texts).missing_by_value(true)
        } else {
            $dialect.missing($value.texts)
        }
    };
    ($dialect:ident.$name:ident($value:ident) as Words, $source:ident) => {
        $dialect.$name($value.texts)
    };
    ($dialect:ident.$name:ident($value:ident) as Formats, $source:ident) => {
        $value.texts.into_iter().fold($dialect, Dialect::$name)
    };
    ($dialect:ident.$name:ident($value:ident) as $kind:ident, $source:ident) => {
        $dialect.$name($value)
    };
}

macro_rules! define_scan {
    ($($(#[doc = $doc:literal])* $name:ident: $kind:ident = $flag:expr;)*) => {
        /// Plans a scan of some files or of a table. No file is opened until the scan is run.
        ///
        /// - `source`: A path, a folder, a URL, a pattern such as `"logs/*.csv"`, a text or binary
        ///   file object, or a list of these. It may also be a `Table`, a data frame, or anything else
        ///   that offers an Arrow stream.
        /// - `schema`: Declares every column: the path of a schema file, its text, a list of
        ///   fields, or a dict as for `types`.
        /// - `types`: Declares some columns, as in `{"zip": str, "temp": "Float64@degC?"}` or
        ///   `["zip: String"]`. The other types are inferred.
        /// - `strict`: Whether to guess nothing about the dialect.
        /// - `format`: `"csv"`, `"jsonl"` or `"parquet"`. By default, the name and the first bytes
        ///   of the first file decide.
        /// - `union`: Whether the files may differ in their columns and their formats. A file that
        ///   lacks a column has missing values.
        /// - `file_column`: The name of a column to add, which holds the path of each row's file.
        ///
        /// The other keywords say how a CSV file is written. One that is not given is guessed.
        /// Where a keyword takes a list, a single text or number will do, and a dict such as
        /// `{"temp": -999}` is for single columns.
        ///
        $(#[doc = concat!("- `", stringify!($name), "`:", $($doc),*)])*
        #[pyfunction(name = "scan")]
        #[pyo3(signature = (
            source, *, schema=None, types=None, strict=false, format=None, union=false,
            file_column=None, $($name=None),*
        ))]
        #[allow(clippy::too_many_arguments)]
        pub fn open_scan(
            source: &Bound<'_, PyAny>,
            schema: Option<&Bound<'_, PyAny>>,
            types: Option<&Bound<'_, PyAny>>,
            strict: bool,
            format: Option<&str>,
            union: bool,
            file_column: Option<String>,
            $($name: Option<argument::$kind>,)*
        ) -> PyResult<Scan> {
            let mut dialect = Dialect::new();
            $(if let Some(value) = $name {
                dialect = with_setting!(dialect.$name(value) as $kind, source);
            })*
            let settings = Settings {
                schema: schema.map(to_schema).transpose()?,
                schema_path: schema.map(schema_path).transpose()?.flatten(),
                fields: types.map(to_fields).transpose()?.unwrap_or_default(),
                strict,
                format: format.map(named_format).transpose()?,
                union,
                file_column,
                dialect,
            };
            Ok(scan_rows_of(source)?.then(|scan| settings.apply(scan)))
        }
    };
}

tamis_parser::dialect_settings!(define_scan);

/// The keywords of `scan`.
struct Settings {
    schema: Option<Schema>,
    schema_path: Option<std::path::PathBuf>,
    fields: Vec<Field>,
    strict: bool,
    format: Option<Format>,
    union: bool,
    file_column: Option<String>,
    dialect: Dialect,
}

impl Settings {
    /// Sets only what was given, because a scan of a table refuses every setting for files.
    fn apply(self, mut scan: tamis::Scan) -> tamis::Scan {
        use tamis::Scan as Builder;
        if self.strict {
            scan = scan.strict();
        }
        if self.union {
            scan = scan.union(true);
        }
        if self.dialect != Dialect::new() {
            scan = scan.dialect(self.dialect);
        }
        scan = set(scan, Builder::with_schema, self.schema);
        scan = set(scan, Builder::with_schema_path, self.schema_path);
        scan = set(scan, Builder::input_format, self.format);
        scan = set(scan, Builder::file_column, self.file_column);
        self.fields.into_iter().fold(scan, Builder::declare)
    }
}
