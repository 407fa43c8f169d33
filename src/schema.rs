//! The public schema. It wraps the core's, and adds reading from text and from files.

use std::{fmt, path::Path, str::FromStr};

use tamis_core::error::in_file;
use tamis_executor::io::encoding::read_text;
use tamis_parser::syntax::parse_schema;

use crate::{Error, Field, Result};

/// Columns in order, with unique, case-sensitive names. It prints as the text that it parses from.
///
/// ```
/// use tamis::{DataType, Schema};
///
/// let schema: Schema = "id: Int64 \n temperature: Float64@degC?  # may be missing".parse()?;
/// let temperature = schema.field("temperature").unwrap();
/// assert_eq!((temperature.data_type(), temperature.is_nullable()), (DataType::Float64, true));
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Schema(pub(crate) tamis_core::schema::Schema);

impl Schema {
    /// A schema of these columns, in this order.
    ///
    /// # Errors
    ///
    /// Fails unless there are from 1 to 100,000 columns, with distinct names and with units only on
    /// numbers.
    pub fn new(fields: impl IntoIterator<Item = Field>) -> Result<Self> {
        tamis_core::schema::Schema::new(fields.into_iter().collect()).map(Self)
    }

    /// Reads a schema file.
    ///
    /// # Errors
    ///
    /// Fails if the file cannot be read, or is not a valid schema.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self> {
        read_text(path.as_ref())?
            .parse()
            .map_err(in_file::<Error>(path.as_ref()))
    }

    /// The columns.
    pub fn fields(&self) -> &[Field] {
        self.0.fields()
    }

    /// The position of a column, from 0.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.0.position(name)
    }

    /// A column by its name.
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.position(name).map(|column| &self.fields()[column])
    }
}

impl FromStr for Schema {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse_schema(text).map(Self)
    }
}

impl fmt::Display for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
