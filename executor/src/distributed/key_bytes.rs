//! The form in which unique keys go from one process to another, and the sink that emits it.
//!
//! Each key follows its length, in four bytes. **Two keys have the same bytes exactly when their
//! values are the same.** A key with a missing part is empty, and no other is.

use tamis_core::{
    Result, bits,
    budget::Buffer,
    column::{Bytes, Column, Values},
    schema::Schema,
    types::{FloatOrder, float_key},
    value::Cell,
};

use crate::{
    exec::{
        batch::Batch,
        rules::repeats::RepeatFinder,
        sink::{Outlet, Piece, Reads, Rows, Sink},
    },
    runtime::pool::Flow,
    storage::keys::CanonicalKey,
};

/// The bytes of the length before a key.
const LENGTH_BYTES: usize = size_of::<u32>();

/// The keys that are looked up at a time.
const STEP_KEYS: usize = 256;

/// Emits the keys of each batch.
pub struct KeySink<'a> {
    /// The columns of the key.
    pub columns: &'a [usize],
    /// The columns of the batches.
    pub schema: &'a Schema,
    /// Says whether `-0.0` and `0.0` are the same.
    pub order: FloatOrder,
}

impl KeySink<'_> {
    fn put_key(&self, columns: &[Column<'_>], row: usize, out: &mut Buffer<u8>) -> Result<()> {
        let start = out.len();
        out.extend(&[0; LENGTH_BYTES])?;
        for column in columns {
            match column.cell(row) {
                Cell::Missing => {
                    out.truncate(start + LENGTH_BYTES);
                    return Ok(());
                }
                Cell::Int(int) => match i64::try_from(int) {
                    Ok(word) if word != i64::MIN => out.extend(&word.to_le_bytes())?,
                    // The least word announces a wider number.
                    _ => {
                        out.extend(&i64::MIN.to_le_bytes())?;
                        out.extend(&int.to_le_bytes())?;
                    }
                },
                Cell::Float(float) => {
                    // Adding zero turns `-0.0` into `0.0`.
                    let float = if self.order == FloatOrder::Total {
                        float
                    } else {
                        float + 0.0
                    };
                    out.extend(&float_key(float).to_le_bytes())?;
                }
                Cell::Bytes(bytes) => {
                    out.extend(&(bytes.len() as u32).to_le_bytes())?;
                    out.extend(bytes)?;
                }
            }
        }
        let length = out.len() - start - LENGTH_BYTES;
        // A span of 32 bits must hold the key with its length.
        let length = i32::try_from(length).map_err(|_| out.budget().exhausted(length))?;
        out[start..][..LENGTH_BYTES].copy_from_slice(&length.to_le_bytes());
        Ok(())
    }
}

impl Sink for KeySink<'_> {
    fn reads(&self) -> Reads<'_> {
        Reads::values(self.columns)
    }

    fn add_batch(
        &mut self,
        batch: &mut dyn Batch,
        rows: Rows<'_>,
        outlet: &mut dyn Outlet,
    ) -> Flow {
        for &column in self.columns {
            batch.load(column, rows.live)?;
        }
        let columns: Vec<_> = self
            .columns
            .iter()
            .map(|&column| batch.column(column))
            .collect();
        let mut buffer = outlet.text_buffer();
        buffer.clear();
        let fields = self.schema.fields();
        let types = self
            .columns
            .iter()
            .map(|&column| fields[column].data_type());
        let canonical =
            CanonicalKey::of_flat(&columns, types, bits::rows(rows.live), buffer.budget())?;
        let columns = canonical.in_place_of(&columns);
        for row in bits::rows(rows.live) {
            self.put_key(&columns, row, &mut buffer)?;
        }
        outlet.emit(Piece::Text {
            len: buffer.len(),
            buffer,
        })
    }
}

/// Splits the first key, without its length, from those after it.
#[inline]
pub fn split_key(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u32::from_le_bytes(*length) as usize)
}

/// Adds some keys, none of which is empty, to a finder for one column of bytes.
pub fn add_keys(mut keys: &[u8], finder: &mut RepeatFinder<'_>) -> Result<()> {
    let mut spans = Vec::with_capacity(STEP_KEYS);
    loop {
        let data = keys;
        spans.clear();
        while spans.len() < STEP_KEYS
            && let Some((key, rest)) = split_key(keys)
            && let Ok(end) = u32::try_from(data.len() - rest.len())
        {
            spans.push([end - key.len() as u32, end]);
            keys = rest;
        }
        if spans.is_empty() {
            return Ok(());
        }
        let column = Column {
            values: Values::Bytes(Bytes::Spans(&spans, data)),
            present: None,
        };
        finder.add(&[column], spans.len())?;
    }
}
