//! A flat vector as bytes, and back. Each buffer follows its length, in this machine's byte order.

use std::io::{Read, Write};

use bytemuck::{Pod, bytes_of, bytes_of_mut, cast_slice, cast_slice_mut};

use super::storage::{Storage, Vector};
use crate::{
    Result,
    budget::{Budget, Buffer},
    types::PhysicalType,
};

impl Vector {
    /// Writes a flat vector.
    pub fn write_to(&self, out: &mut impl Write) -> Result<()> {
        write_buffer(&self.present, out)?;
        match &self.storage {
            Storage::Bits(words) | Storage::Words(words) => write_buffer(words, out),
            Storage::Wide(values) => write_buffer(values, out),
            Storage::Bytes { offsets, data } => {
                write_buffer(offsets, out)?;
                write_buffer(data, out)
            }
            Storage::Codes { .. } => unreachable!("only flat vectors are stored"),
        }
    }

    /// Reads what [`write_to`](Self::write_to) wrote of a vector with this type and these `rows`.
    pub fn read_from(
        input: &mut impl Read,
        physical_type: PhysicalType,
        rows: usize,
        budget: &Budget,
    ) -> Result<Self> {
        let present = read_buffer(input, budget)?;
        let storage = match physical_type {
            PhysicalType::Bit => Storage::Bits(read_buffer(input, budget)?),
            PhysicalType::I128 => Storage::Wide(read_buffer(input, budget)?),
            PhysicalType::Bytes => Storage::Bytes {
                offsets: read_buffer(input, budget)?,
                data: read_buffer(input, budget)?,
            },
            _ => Storage::Words(read_buffer(input, budget)?),
        };
        Ok(Self {
            physical_type,
            len: rows,
            present,
            storage,
        })
    }
}

fn write_buffer<T: Pod>(items: &[T], out: &mut impl Write) -> Result<()> {
    out.write_all(bytes_of(&(items.len() as u32)))?;
    Ok(out.write_all(cast_slice(items))?)
}

fn read_buffer<T: Pod>(input: &mut impl Read, budget: &Budget) -> Result<Buffer<T>> {
    let mut len = 0u32;
    input.read_exact(bytes_of_mut(&mut len))?;
    let mut items = Buffer::filled(budget, len as usize, T::zeroed())?;
    input.read_exact(cast_slice_mut(&mut items))?;
    Ok(items)
}
