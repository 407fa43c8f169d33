//! The class `Field`, and the arguments that declare columns.

use std::path::{Path, PathBuf};

use pyo3::{
    exceptions::PyTypeError,
    prelude::*,
    types::{PyDict, PyString, PyType},
};
use tamis::Schema;
use tamis_core::schema::renamed;

use crate::errors::Raise;

/// What each of Python's types declares. Like a column of pandas, it may have missing values.
const PYTHON_TYPES: [(&str, &str); 8] = [
    ("bool", "Bool?"),
    ("int", "Int64?"),
    ("float", "Float64?"),
    ("str", "String?"),
    ("bytes", "Binary?"),
    ("date", "Date?"),
    ("time", "Time?"),
    ("UUID", "Uuid?"),
];

/// One column of a schema. It prints as a line of a schema file.
#[pyclass(frozen, eq, hash, get_all, module = "tamis")]
#[derive(PartialEq, Hash)]
pub struct Field {
    /// The name of the column.
    name: String,
    /// Its type, such as `Int64`.
    r#type: String,
    /// Its unit, if it has one.
    unit: Option<String>,
    /// Whether it may have missing values.
    nullable: bool,
    /// Its line in a schema file.
    text: String,
}

impl Field {
    /// The columns of a schema.
    pub fn all(schema: Schema) -> Vec<Self> {
        schema.fields().iter().map(Self::of).collect()
    }

    fn of(field: &tamis::Field) -> Self {
        Self {
            name: field.name().into(),
            r#type: field.data_type().to_string(),
            unit: field.unit().map(ToString::to_string),
            nullable: field.is_nullable(),
            text: field.to_string(),
        }
    }
}

#[pymethods]
impl Field {
    fn __repr__(&self) -> &str {
        &self.text
    }
}

/// The names of the columns of a schema.
pub fn names_of(schema: &Schema) -> Vec<String> {
    let fields = schema.fields().iter();
    fields.map(|field| field.name().into()).collect()
}

/// The file that an argument for a schema names, if it names one.
pub fn schema_path(value: &Bound<'_, PyAny>) -> PyResult<Option<PathBuf>> {
    let is_file = match value.extract::<String>() {
        // The text of every schema has a colon, and few paths do.
        Ok(text) => (!text.contains(':') && !text.trim().is_empty()) || Path::new(&text).is_file(),
        Err(_) => value.hasattr("__fspath__")?,
    };
    is_file.then(|| value.extract()).transpose()
}

/// The schema that an argument stands for: the path of a file, or anything that declares columns.
pub fn to_schema(value: &Bound<'_, PyAny>) -> PyResult<Schema> {
    match schema_path(value)? {
        Some(path) => Schema::from_path(path).raise(),
        None => Schema::new(to_fields(value)?).raise(),
    }
}

/// The columns that an argument declares: text, a `Field`, a list of those, or a dict from names to
/// types.
pub fn to_fields(value: &Bound<'_, PyAny>) -> PyResult<Vec<tamis::Field>> {
    if let Ok(text) = value.cast::<PyString>() {
        return parse_fields(&text.to_cow()?);
    }
    if let Ok(field) = value.cast::<Field>() {
        return parse_fields(&field.get().text);
    }
    let mut fields = Vec::new();
    if let Ok(types) = value.cast::<PyDict>() {
        for (name, data_type) in types {
            let name: String = name.extract()?;
            // The name is put in afterwards, so that it needs no quoting.
            for field in parse_fields(&format!("column: {}", type_text(&data_type)?))? {
                fields.push(renamed(&field, &name));
            }
        }
        return Ok(fields);
    }
    for item in value.try_iter()? {
        fields.extend(to_fields(&item?)?);
    }
    Ok(fields)
}

fn parse_fields(text: &str) -> PyResult<Vec<tamis::Field>> {
    Ok(text.parse::<Schema>().raise()?.fields().to_vec())
}

fn type_text(data_type: &Bound<'_, PyAny>) -> PyResult<String> {
    if let Ok(text) = data_type.extract::<String>() {
        return Ok(text);
    }
    if let Ok(class) = data_type.cast::<PyType>() {
        let name = class.name()?;
        if let Some((_, text)) = PYTHON_TYPES.iter().find(|(python, _)| name == *python) {
            return Ok(text.to_string());
        }
    }
    let names = PYTHON_TYPES.map(|(python, _)| python).join(", ");
    Err(PyTypeError::new_err(format!(
        "{} is not a type of a column; write a text such as \"Decimal(10,2)\" or \"DateTime?\", or one of {names}",
        data_type.repr()?
    )))
}
