//! The columns that a source offers, to which a plan is bound.
//!
//! **The columns that are selected by default must come first in the schema**, because only their
//! number is recorded.

use std::sync::Arc;

use tamis_core::{
    Result,
    schema::{Field, Schema},
};
use tamis_parser::{
    dialect::{Dialect, unscoped},
    field::strict::Digits,
};

/// A source's schema, and how its values were written.
#[derive(Clone, Debug)]
pub struct SourceColumns {
    /// Every column that a plan may name.
    pub schema: Schema,
    /// How many of the first columns are selected by default. The others are the leaves of structs.
    pub visible: usize,
    /// For each column, whether its batches have a [`RawText`](crate::storage::RawText). It may be
    /// empty if none has.
    pub has_raw_text: Vec<bool>,
    /// Whether each row is one line of JSON, which its batch can give as it was written.
    pub has_json_lines: bool,
    /// Whether it has nothing but the line of each row, in the format that the job writes.
    pub has_printed_lines: bool,
    /// The token for a missing value in delimited output.
    pub missing: Arc<[u8]>,
}

/// The token with which delimited output writes a missing value. Another program would read one such as
/// `-999` as a value.
pub fn output_token(dialect: &Dialect) -> Arc<[u8]> {
    let tokens = unscoped(dialect.missing.as_deref().unwrap_or_default());
    let mut words = tokens.filter(|token| Digits::of(token.as_bytes()).is_none());
    words.next().map_or(&[][..], String::as_bytes).into()
}

impl SourceColumns {
    /// Columns that are all selected by default, and have no raw text.
    pub fn of(schema: Schema) -> Self {
        Self {
            visible: schema.fields().len(),
            schema,
            has_raw_text: Vec::new(),
            has_json_lines: false,
            has_printed_lines: false,
            missing: Arc::default(),
        }
    }

    /// These columns, with those of `more` that they lack after the last that is selected by default.
    ///
    /// # Errors
    ///
    /// If that makes no valid schema.
    pub fn with_fields(mut self, more: &[Field]) -> Result<Self> {
        let mut fields = self.schema.fields().to_vec();
        self.has_raw_text.resize(fields.len(), false);
        for field in more {
            if self.schema.position(field.name()).is_none() {
                fields.insert(self.visible, field.clone());
                self.has_raw_text.insert(self.visible, false);
                self.visible += 1;
                self.has_json_lines = false;
            }
        }
        self.schema = Schema::new(fields)?;
        Ok(self)
    }
}
