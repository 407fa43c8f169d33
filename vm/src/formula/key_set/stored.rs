//! The keys of a set that did not fit in memory. Whoever keeps them knows each only as some bytes.

use std::sync::Arc;

use tamis_core::{Result, column::Column, schema::Field};

use super::{KeySet, StoredKeys, each_key};

impl KeySet {
    /// The same set, which also has these keys. Their numbers follow its own.
    pub fn with_stored(self, stored: Arc<dyn StoredKeys>) -> Self {
        Self {
            stored: Some(stored),
            ..self
        }
    }

    /// Calls `visit` with each of some rows whose key has no missing part, and that key as bytes. If the
    /// set holds the key, it is also given the number of that key's row, or 0 if keys have no rows.
    pub fn encode_rows(
        &self,
        fields: &[Field],
        columns: &[Column<'_>],
        rows: impl Iterator<Item = usize>,
        mut visit: impl FnMut(usize, &[u8], Option<usize>) -> Result<()>,
    ) -> Result<()> {
        each_key(fields, columns, rows, |row, key| {
            let hash = self.hash(key);
            let held = match &self.numbers {
                Some(_) => self.held_number(key, hash).map(|number| number as usize),
                None => self.has(key, hash).then_some(0),
            };
            key.with_bytes(|bytes| visit(row, bytes, held))
        })
    }
}
