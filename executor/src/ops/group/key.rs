//! Encodes the key of a row as bytes, for hashing and comparing.
//!
//! **Two keys have the same bytes exactly when, for each column, `=` holds or both values are
//! missing.** A key is the encodings of its values, one after another. Each starts with a tag that
//! gives its length, so `("ab", "c")` and `("a", "bc")` differ:
//!
//! | Value | Bytes |
//! |---|---|
//! | missing | `0` |
//! | a 64-bit word | `1`, then its 8 bytes |
//! | up to 252 bytes | their length plus 2, then the bytes |
//! | more bytes | `255`, their length in 8 bytes, then the bytes |

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    schema::Field,
    types::{FloatOrder, PhysicalType, float_key},
    value::Cell,
};
use tamis_vm::kernel::Affine;

use crate::storage::Block;

const MISSING_TAG: u8 = 0;
const WORD_TAG: u8 = 1;
/// The tag of a string of no bytes. Each byte adds one to it.
const EMPTY_BYTES_TAG: usize = 2;
/// The tag of a string whose length does not fit in the tag.
const LONG_BYTES_TAG: usize = 255;

/// Says how to encode the keys in the blocks of one store.
pub struct KeyFormat {
    parts: Vec<KeyPart>,
    order: FloatOrder,
}

/// One column of a key.
struct KeyPart {
    column: usize,
    /// Present if the column must be compared with one of another type or unit.
    common_scale: Option<CommonScale>,
}

/// Maps the values of two columns to exact fractions that can be compared.
struct CommonScale {
    map: Affine,
    /// Which of the map's two columns this is.
    side: usize,
}

impl KeyFormat {
    /// The format of a key made of these columns of a store.
    pub fn new(columns: &[usize], order: FloatOrder) -> Self {
        let parts = columns.iter().map(|&column| KeyPart {
            column,
            common_scale: None,
        });
        Self {
            parts: parts.collect(),
            order,
        }
    }

    /// Two formats under which the keys of two stores can be compared.
    pub fn pair(
        columns: [&[usize]; 2],
        fields: [&[Field]; 2],
        order: FloatOrder,
    ) -> Result<[Self; 2]> {
        let mut formats = columns.map(|columns| Self::new(columns, order));
        for (part, (left, right)) in fields[0].iter().zip(fields[1]).enumerate() {
            let Some(map) = Affine::between([left, right])? else {
                continue;
            };
            for (side, format) in formats.iter_mut().enumerate() {
                let map = map.clone();
                format.parts[part].common_scale = Some(CommonScale { map, side });
            }
        }
        Ok(formats)
    }

    /// Replaces `keys` with the keys of the rows of `block`.
    pub fn encode(&self, block: &Block, keys: &mut Keys) -> Result<()> {
        keys.bytes.clear();
        keys.ends.clear();
        let columns = self.parts.iter().map(|part| Ok(block.column(part.column)));
        let columns = Buffer::collect(keys.bytes.budget(), columns)?;
        for row in 0..block.rows() {
            for (column, part) in columns.iter().zip(&self.parts) {
                self.put_cell(column.cell(row), part, block, &mut keys.bytes)?;
            }
            keys.ends.push(keys.bytes.len())?;
        }
        Ok(())
    }

    #[inline(always)]
    fn put_cell(
        &self,
        cell: Cell<'_>,
        part: &KeyPart,
        block: &Block,
        out: &mut Buffer<u8>,
    ) -> Result<()> {
        match (cell, &part.common_scale) {
            (Cell::Missing, _) => out.push(MISSING_TAG),
            (Cell::Float(float), None) => self.put_float(float, out),
            (Cell::Float(float), Some(_)) if self.has_no_fraction(float) => {
                self.put_float(float, out)
            }
            (cell, Some(scale)) => {
                let fraction = scale.map.rational(scale.side, cell);
                put_bytes(&fraction.numer().to_signed_bytes_le(), out)?;
                put_bytes(&fraction.denom().to_signed_bytes_le(), out)
            }
            (Cell::Int(int), None) => {
                if block.layout().physical_type(part.column) == PhysicalType::I128 {
                    put_bytes(&int.to_le_bytes(), out)
                } else {
                    put_word(int as i64, out)
                }
            }
            (Cell::Bytes(bytes), None) => put_bytes(bytes, out),
        }
    }

    /// Whether no fraction stands for `float`. In the total order, -0 differs from the fraction 0.
    #[inline(always)]
    fn has_no_fraction(&self, float: f64) -> bool {
        !float.is_finite()
            || (float == 0.0 && float.is_sign_negative() && self.order == FloatOrder::Total)
    }

    fn put_float(&self, float: f64, out: &mut Buffer<u8>) -> Result<()> {
        // In the numeric order -0 equals 0, so both must have the same bytes.
        let is_either_zero = float == 0.0 && self.order == FloatOrder::Numeric;
        let canonical = if is_either_zero { 0.0 } else { float };
        put_word(float_key(canonical), out)
    }
}

#[inline(always)]
fn put_word(word: i64, out: &mut Buffer<u8>) -> Result<()> {
    let mut bytes = [WORD_TAG; 1 + size_of::<i64>()];
    bytes[1..].copy_from_slice(&word.to_le_bytes());
    out.extend(&bytes)
}

#[inline(always)]
fn put_bytes(bytes: &[u8], out: &mut Buffer<u8>) -> Result<()> {
    let tag = EMPTY_BYTES_TAG + bytes.len();
    out.push(tag.min(LONG_BYTES_TAG) as u8)?;
    if tag >= LONG_BYTES_TAG {
        out.extend(&(bytes.len() as u64).to_le_bytes())?;
    }
    out.extend(bytes)
}

/// The encoded keys of the rows of one block.
pub struct Keys {
    bytes: Buffer<u8>,
    /// Where the key of each row ends in `bytes`.
    ends: Buffer<usize>,
}

impl Keys {
    /// Makes an empty list, which [`KeyFormat::encode`] fills.
    pub fn new(budget: &Budget) -> Self {
        Self {
            bytes: Buffer::new(budget),
            ends: Buffer::new(budget),
        }
    }

    /// The key of a row.
    #[inline(always)]
    pub fn get(&self, row: usize) -> &[u8] {
        let start = if row == 0 { 0 } else { self.ends[row - 1] };
        &self.bytes[start..self.ends[row]]
    }
}

/// Finds where runs start: at the rows whose key differs from that of the row before.
pub struct RunFinder {
    format: KeyFormat,
    keys: Keys,
    /// Empty before the first row. No key is empty, so the first row starts a run.
    previous_key: Buffer<u8>,
}

impl RunFinder {
    /// Makes a finder that has seen no rows.
    pub fn new(format: KeyFormat, budget: &Budget) -> Self {
        Self {
            format,
            keys: Keys::new(budget),
            previous_key: Buffer::new(budget),
        }
    }

    /// Calls `on_start` with each row of the next block that starts a run.
    pub fn find_starts(
        &mut self,
        block: &Block,
        mut on_start: impl FnMut(u64) -> Result<()>,
    ) -> Result<()> {
        self.format.encode(block, &mut self.keys)?;
        for row in 0..block.rows() {
            let key = self.keys.get(row);
            if key != &self.previous_key[..] {
                self.previous_key.clear();
                self.previous_key.extend(key)?;
                on_start(row as u64)?;
            }
        }
        Ok(())
    }
}
