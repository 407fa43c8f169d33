//! The codes of one column of a sort, in as few bytes as its dictionary allows.

use std::ops::Range;

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
};

/// A code for each row.
pub enum Codes {
    /// The dictionary has up to 256 entries.
    Narrow(Buffer<u8>),
    /// It has up to 65,536.
    Wide(Buffer<u16>),
}

impl Codes {
    /// No codes.
    pub fn new(budget: &Budget) -> Self {
        Self::Narrow(Buffer::new(budget))
    }

    /// The memory that they take.
    pub fn charged_bytes(&self) -> usize {
        match self {
            Self::Narrow(codes) => codes.charged_bytes(),
            Self::Wide(codes) => codes.charged_bytes(),
        }
    }

    /// The same without their spare room.
    pub fn used_bytes(&self) -> usize {
        match self {
            Self::Narrow(codes) => size_of_val(&**codes),
            Self::Wide(codes) => size_of_val(&**codes),
        }
    }

    /// The code of a row.
    #[inline(always)]
    pub fn get(&self, row: usize) -> u16 {
        match self {
            Self::Narrow(codes) => codes[row].into(),
            Self::Wide(codes) => codes[row],
        }
    }

    /// Appends codes of a dictionary that now has so many `entries`. No more than `expected_rows` are
    /// likely in all.
    pub fn extend(&mut self, new: &[u32], entries: usize, expected_rows: usize) -> Result<()> {
        if let Self::Narrow(narrow) = self
            && entries > 1 << u8::BITS
        {
            let mut wide = Buffer::new(narrow.budget());
            let widened = narrow.iter().map(|&code| u16::from(code));
            wide.room(narrow.len())?.extend(widened);
            *self = Self::Wide(wide);
        }
        match self {
            Self::Narrow(codes) => codes
                .room_up_to(new.len(), expected_rows)?
                .extend(new.iter().map(|&code| code as u8)),
            Self::Wide(codes) => codes
                .room_up_to(new.len(), expected_rows)?
                .extend(new.iter().map(|&code| code as u16)),
        }
        Ok(())
    }

    /// The codes of some rows, in the order of the list.
    pub fn of_rows(&self, rows: &[u32]) -> Result<Self> {
        Ok(match self {
            Self::Narrow(codes) => Self::Narrow(take(codes, rows)?),
            Self::Wide(codes) => Self::Wide(take(codes, rows)?),
        })
    }

    /// The codes of a range of rows, as a vector holds them.
    pub fn widened(&self, rows: Range<usize>, budget: &Budget) -> Result<Buffer<u32>> {
        let mut widened = Buffer::new(budget);
        let out = widened.room(rows.len())?;
        match self {
            Self::Narrow(codes) => out.extend(codes[rows].iter().map(|&code| u32::from(code))),
            Self::Wide(codes) => out.extend(codes[rows].iter().map(|&code| u32::from(code))),
        }
        Ok(widened)
    }
}

fn take<T: Copy>(codes: &Buffer<T>, rows: &[u32]) -> Result<Buffer<T>> {
    let mut taken = Buffer::new(codes.budget());
    let codes = &codes[..];
    let picked = rows.iter().map(move |&row| codes[row as usize]);
    taken.room(rows.len())?.extend(picked);
    Ok(taken)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn earlier_codes_survive_a_dictionary_that_outgrows_a_byte() {
        let budget = &Budget::unlimited();
        let mut codes = Codes::new(budget);
        codes.extend(&[0, 255], 256, usize::MAX).unwrap();
        assert_eq!(codes.used_bytes(), 2);
        codes.extend(&[256, 7], 257, usize::MAX).unwrap();
        assert_eq!(codes.widened(0..4, budget).unwrap()[..], [0, 255, 256, 7]);
        let picked = codes.of_rows(&[2, 1]).unwrap();
        assert_eq!([picked.get(0), picked.get(1)], [256, 255]);
    }
}
