//! The keys of a set that did not fit in memory. Whoever keeps them knows each only as some bytes.

use std::sync::Arc;

use tamis_core::{Result, column::Column, schema::Field};

use super::{Key, KeySet, Reading};

/// Keys that are kept elsewhere, as [`KeySet::encode_rows`] has encoded them.
pub trait StoredKeys: Send + Sync {
    /// A number that only this key has, if it is among them. One that cannot tell must end the run.
    fn number(&self, key: &[u8]) -> Option<u64>;

    /// No number is as great as this.
    fn number_limit(&self) -> u64;
}

impl Key<'_> {
    /// Lends its bytes, after one that says whether it is long.
    fn with_bytes<T>(self, visit: impl FnOnce(&[u8]) -> T) -> T {
        match self {
            Self::Short(word) => {
                let mut bytes = [0; 1 + size_of::<u64>()];
                bytes[1..].copy_from_slice(&word.to_le_bytes());
                visit(&bytes)
            }
            Self::Long(bytes) => visit(&[&[1], bytes].concat()),
        }
    }
}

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

    #[inline]
    pub(super) fn stored_number(&self, key: Key<'_>) -> Option<u64> {
        let stored = self.stored.as_ref()?;
        key.with_bytes(|bytes| stored.number(bytes))
    }
}

/// Calls `visit` with each of some rows whose key has no missing part, and that key.
pub(super) fn each_key(
    fields: &[Field],
    columns: &[Column<'_>],
    rows: impl Iterator<Item = usize>,
    mut visit: impl FnMut(usize, Key<'_>) -> Result<()>,
) -> Result<()> {
    let readings = Vec::from_iter(fields.iter().map(|field| Reading::of(field.data_type())));
    let mut values = Vec::new();
    let mut buffer = Vec::new();
    for row in rows.filter(|&row| columns.iter().all(|column| column.is_present(row))) {
        values.clear();
        buffer.clear();
        for (reading, column) in readings.iter().zip(columns) {
            values.push(reading.scalar(column.cell(row)));
        }
        visit(row, Key::of(values.iter(), &mut buffer))?;
    }
    Ok(())
}
