//! A vector as bytes, and back, in this machine's byte order.
//!
//! A spill file costs time for each of its bytes, so **numbers are stored without the high bytes that they
//! all share**. Offsets are stored as the lengths of their texts, and codes without their dictionary.

use std::{
    io::{self, Read, Write},
    sync::Arc,
};

use bytemuck::{Pod, bytes_of, bytes_of_mut, cast_slice, cast_slice_mut};
use num_traits::AsPrimitive;

use super::storage::{Entries, Storage, Vector};
use crate::{
    Result,
    budget::{Budget, Buffer},
    types::PhysicalType,
};

/// So many numbers are converted at a time.
const STEP: usize = 512;

impl Vector {
    /// Writes its rows.
    pub fn write_to(&self, out: &mut impl Write) -> Result<()> {
        out.write_all(&[u8::from(self.entries().is_some())])?;
        write_buffer(&self.present, out)?;
        match &self.storage {
            Storage::Bits(words) => write_buffer(words, out)?,
            Storage::Words(words) => write_numbers(words.iter().copied(), out)?,
            Storage::Wide(values) => write_buffer(values, out)?,
            Storage::Bytes { offsets, data } => {
                let bounds = offsets[1..].iter().zip(&offsets[..]);
                write_numbers(bounds.map(|(end, start)| u64::from(end - start)), out)?;
                write_buffer(data, out)?;
            }
            Storage::Codes { codes, .. } => {
                write_numbers(codes.iter().map(|&code| u64::from(code)), out)?;
            }
        }
        Ok(())
    }

    /// Reads what [`write_to`](Self::write_to) wrote of a vector with this type and these `rows`. If that
    /// had codes, `dictionary` must begin with the entries that it had.
    pub fn read_from(
        input: &mut impl Read,
        physical_type: PhysicalType,
        dictionary: Option<&Arc<Entries>>,
        rows: usize,
        budget: &Budget,
    ) -> Result<Self> {
        let is_coded = read_one::<u8>(input)? != 0;
        let present = read_buffer(input, budget)?;
        let storage = match (dictionary.filter(|_| is_coded), physical_type) {
            (Some(entries), _) => {
                let mut codes = Buffer::new(budget);
                read_numbers(input, rows, codes.room(rows)?, |code| code as u32)?;
                let entries = entries.clone();
                Storage::Codes { codes, entries }
            }
            (None, PhysicalType::Bit) => Storage::Bits(read_buffer(input, budget)?),
            (None, PhysicalType::I128) => Storage::Wide(read_buffer(input, budget)?),
            (None, PhysicalType::Bytes) => {
                let mut offsets = Buffer::with_capacity(budget, rows + 1)?;
                offsets.push(0)?;
                let mut end = 0;
                read_numbers(input, rows, offsets.room(rows)?, |len| {
                    end += len as u32;
                    end
                })?;
                let data = read_buffer(input, budget)?;
                Storage::Bytes { offsets, data }
            }
            (None, _) => {
                let mut words = Buffer::new(budget);
                read_numbers(input, rows, words.room(rows)?, |word| word)?;
                Storage::Words(words)
            }
        };
        Ok(Self {
            physical_type,
            len: rows,
            present,
            storage,
        })
    }
}

fn write_buffer<T: Pod>(items: &[T], out: &mut impl Write) -> io::Result<()> {
    out.write_all(bytes_of(&(items.len() as u32)))?;
    out.write_all(cast_slice(items))
}

fn read_one<T: Pod>(input: &mut impl Read) -> io::Result<T> {
    let mut item = T::zeroed();
    input.read_exact(bytes_of_mut(&mut item))?;
    Ok(item)
}

fn read_buffer<T: Pod>(input: &mut impl Read, budget: &Budget) -> Result<Buffer<T>> {
    let len = read_one::<u32>(input)?;
    let mut items = Buffer::filled(budget, len as usize, T::zeroed())?;
    input.read_exact(cast_slice_mut(&mut items))?;
    Ok(items)
}

/// Writes the first number, the bits in which any other differs from it, and those differences.
fn write_numbers(
    numbers: impl ExactSizeIterator<Item = u64> + Clone,
    out: &mut impl Write,
) -> io::Result<()> {
    let first = numbers.clone().next().unwrap_or(0);
    let differences = numbers.map(|number| number ^ first);
    let all_bits = differences.clone().fold(0, |all, bits| all | bits);
    out.write_all(bytes_of(&[first, all_bits]))?;
    match u64::BITS - all_bits.leading_zeros() {
        0 => Ok(()),
        1..=8 => write_narrow::<u8>(differences, out),
        9..=16 => write_narrow::<u16>(differences, out),
        17..=32 => write_narrow::<u32>(differences, out),
        _ => write_narrow::<u64>(differences, out),
    }
}

fn write_narrow<Narrow: Pod>(
    mut numbers: impl ExactSizeIterator<Item = u64>,
    out: &mut impl Write,
) -> io::Result<()>
where
    u64: AsPrimitive<Narrow>,
{
    let mut room = [Narrow::zeroed(); STEP];
    while numbers.len() > 0 {
        let step = &mut room[..numbers.len().min(STEP)];
        for (narrow, number) in step.iter_mut().zip(&mut numbers) {
            *narrow = number.as_();
        }
        out.write_all(cast_slice(step))?;
    }
    Ok(())
}

/// Appends what `convert` makes of each of the `count` numbers that [`write_numbers`] wrote.
fn read_numbers<T>(
    input: &mut impl Read,
    count: usize,
    out: &mut Vec<T>,
    mut convert: impl FnMut(u64) -> T,
) -> io::Result<()> {
    let [first, all_bits] = read_one::<[u64; 2]>(input)?;
    let mut restore = |difference: u64| convert(difference ^ first);
    match u64::BITS - all_bits.leading_zeros() {
        0 => {
            out.extend((0..count).map(|_| restore(0)));
            Ok(())
        }
        1..=8 => read_narrow::<u8, T>(input, count, out, restore),
        9..=16 => read_narrow::<u16, T>(input, count, out, restore),
        17..=32 => read_narrow::<u32, T>(input, count, out, restore),
        _ => read_narrow::<u64, T>(input, count, out, restore),
    }
}

fn read_narrow<Narrow: Pod + Into<u64>, T>(
    input: &mut impl Read,
    count: usize,
    out: &mut Vec<T>,
    mut convert: impl FnMut(u64) -> T,
) -> io::Result<()> {
    let mut room = [Narrow::zeroed(); STEP];
    for start in (0..count).step_by(STEP) {
        let step = &mut room[..STEP.min(count - start)];
        input.read_exact(cast_slice_mut(step))?;
        out.extend(step.iter().map(|&narrow| convert(narrow.into())));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::Cell;

    /// The bytes that a vector of these cells takes, once it has been seen to come back whole.
    fn stored_bytes(physical_type: PhysicalType, cells: &[Cell<'_>]) -> usize {
        let budget = &Budget::unlimited();
        let mut vector = Vector::new(physical_type, budget).unwrap();
        vector.extend_cells(cells.iter().copied()).unwrap();
        let mut bytes = Vec::new();
        vector.write_to(&mut bytes).unwrap();
        let mut input = &bytes[..];
        let read = Vector::read_from(&mut input, physical_type, None, cells.len(), budget).unwrap();
        assert!(input.is_empty());
        let read_cells = (0..cells.len()).map(|row| read.column().cell(row));
        assert_eq!(Vec::from_iter(read_cells), cells);
        bytes.len()
    }

    #[test]
    fn numbers_take_only_the_bytes_in_which_they_differ() {
        let header = stored_bytes(PhysicalType::I64, &[]);
        let rows = 2 * STEP + 1;
        for (last, width) in [
            (0, 0),
            (255, 1),
            (256, 2),
            (1 << 16, 4),
            (1 << 32, 8),
            (-1, 8),
        ] {
            let mut cells = vec![Cell::Int(1 << 40); rows];
            cells[rows - 1] = Cell::Int((1 << 40) + last);
            let bytes = stored_bytes(PhysicalType::I64, &cells);
            assert_eq!(bytes - header, width * rows, "{last}");
        }
    }

    #[test]
    fn texts_of_any_lengths_come_back() {
        let long = [b'x'; 70_000];
        for len in [0, 1, 255, 256, long.len()] {
            let cells = [Cell::Bytes(&long[..len]), Cell::Missing, Cell::Bytes(b"a")];
            assert!(stored_bytes(PhysicalType::Bytes, &cells) < len + 64);
        }
    }
}
