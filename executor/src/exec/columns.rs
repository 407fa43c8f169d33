//! The columns that a source offers, to which a plan is bound.
//!
//! **The columns that are selected by default must come first in the schema**, because only their
//! number is recorded.

use std::sync::Arc;

use tamis_core::schema::Schema;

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
    /// The token for a missing value in delimited output.
    pub missing: Arc<[u8]>,
}

impl SourceColumns {
    /// Columns that are all selected by default, and have no raw text.
    pub fn of(schema: Schema) -> Self {
        Self {
            visible: schema.fields().len(),
            schema,
            has_raw_text: Vec::new(),
            missing: Arc::default(),
        }
    }
}
