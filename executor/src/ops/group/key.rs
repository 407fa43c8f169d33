//! The key of a row as bytes. Two keys have the same bytes exactly when `=` holds for each part, or
//! both are missing.

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    schema::Field,
    types::{FloatOrder, PhysicalType, float_key, traits},
    value::Cell,
};
use tamis_vm::{bind::comparable, kernel::Affine};

use crate::storage::Block;

/// How the key is read from the blocks of one store.
pub struct KeyFormat {
    /// Each column and, if it must equal one of another type or unit, the map between the two and
    /// its side of that.
    parts: Vec<(usize, Option<(Affine, usize)>)>,
    order: FloatOrder,
}

impl KeyFormat {
    pub fn new(columns: &[usize], order: FloatOrder) -> Self {
        Self {
            parts: columns.iter().map(|&column| (column, None)).collect(),
            order,
        }
    }

    /// Formats under which the keys of two stores can be compared.
    pub fn pair(
        columns: [&[usize]; 2],
        fields: [&[Field]; 2],
        order: FloatOrder,
    ) -> Result<[Self; 2]> {
        let mut formats = columns.map(|columns| Self::new(columns, order));
        for (at, (left, right)) in fields[0].iter().zip(fields[1]).enumerate() {
            let (conversion, types) = (
                comparable([left, right])?,
                [left.data_type(), right.data_type()],
            );
            let [a, b] = types
                .map(traits)
                .map(|kind| (kind.physical_type, kind.family, kind.exponent));
            if a != b || !conversion.is_identity() {
                formats.iter_mut().enumerate().for_each(|(side, format)| {
                    format.parts[at].1 = Some((Affine::new(types, &conversion), side))
                });
            }
        }
        Ok(formats)
    }

    pub fn encode(&self, block: &Block, keys: &mut Keys) -> Result<()> {
        keys.bytes.clear();
        keys.ends.clear();
        let columns = Buffer::collect(
            keys.bytes.budget(),
            self.parts
                .iter()
                .map(|(column, _)| Ok(block.column(*column))),
        )?;
        for row in 0..block.rows() {
            for (column, (place, map)) in columns.iter().zip(&self.parts) {
                let out = &mut keys.bytes;
                match (column.cell(row), map) {
                    (Cell::Missing, _) => out.push(0)?,
                    (Cell::Float(float), _) if map.is_none() || !float.is_finite() => {
                        self.put_float(float, out)?
                    }
                    (Cell::Float(zero @ 0.0), _)
                        if zero.is_sign_negative() && self.order == FloatOrder::Total =>
                    {
                        self.put_float(zero, out)?
                    }
                    (cell, Some((map, side))) => {
                        let exact = map.rational(*side, cell);
                        [exact.numer(), exact.denom()]
                            .iter()
                            .try_for_each(|whole| put_bytes(&whole.to_signed_bytes_le(), out))?;
                    }
                    (Cell::Int(int), _)
                        if block.layout().physical_type(*place) == PhysicalType::I128 =>
                    {
                        put_bytes(&int.to_le_bytes(), out)?
                    }
                    (Cell::Int(int), _) => put_word(int as i64, out)?,
                    (Cell::Bytes(bytes), _) => put_bytes(bytes, out)?,
                    (Cell::Float(_), None) => {}
                }
            }
            keys.ends.push(keys.bytes.len())?;
        }
        Ok(())
    }

    fn put_float(&self, float: f64, out: &mut Buffer<u8>) -> Result<()> {
        put_word(
            float_key(if float == 0.0 && self.order == FloatOrder::Numeric {
                0.0
            } else {
                float
            }),
            out,
        )
    }
}

/// Each part starts with a byte that tells its length: 0 for missing, 1 for a word, and more for
/// bytes.
#[inline(always)]
fn put_word(word: i64, out: &mut Buffer<u8>) -> Result<()> {
    let mut bytes = [1; 9];
    bytes[1..].copy_from_slice(&word.to_le_bytes());
    out.extend(&bytes)
}

#[inline(always)]
fn put_bytes(bytes: &[u8], out: &mut Buffer<u8>) -> Result<()> {
    out.push((bytes.len() + 2).min(255) as u8)?;
    if bytes.len() + 2 >= 255 {
        out.extend(&(bytes.len() as u64).to_le_bytes())?;
    }
    out.extend(bytes)
}

/// The keys of one block.
pub struct Keys {
    bytes: Buffer<u8>,
    ends: Buffer<usize>,
}

impl Keys {
    pub fn new(budget: &Budget) -> Self {
        Self {
            bytes: Buffer::new(budget),
            ends: Buffer::new(budget),
        }
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> &[u8] {
        &self.bytes[row.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[row]]
    }
}
