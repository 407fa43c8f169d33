//! How the first row of each group wrote one value of its key, since `6.0` and `6.00` are one key.
//!
//! Nearly every integer is written as it would be printed, and nearly every float has the only bits of its
//! value. **Only a spelling that the key does not imply is kept.**

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    types::{Family, type_info},
    value::Cell,
};

use super::spec::KeySpec;
use crate::storage::{RawText, keys::TextHeap};

/// The place of a group without a spelling.
const IMPLIED: usize = usize::MAX;

/// The spellings of one column of a key.
pub struct Spellings {
    /// The place of each group's in `texts`. It ends at the last group that has one.
    places: Buffer<usize>,
    texts: TextHeap,
}

impl Spellings {
    /// No spellings.
    pub fn new(budget: &Budget) -> Self {
        Self {
            places: Buffer::new(budget),
            texts: TextHeap::new(budget),
        }
    }

    /// The memory that they take.
    pub fn bytes(&self) -> usize {
        size_of_val(&*self.places) + self.texts.bytes()
    }

    /// The bytes that its lists may grow by, if a table of `count` groups gets so many `more`.
    pub fn growth_bytes(&self, count: usize, more: usize) -> usize {
        self.places.growth_bytes(count + more - self.places.len()) + self.texts.growth_bytes(more)
    }

    /// The spelling of a group, unless its key implies it.
    #[inline]
    pub fn get(&self, group: usize) -> Option<&[u8]> {
        let place = self.places.get(group).filter(|&&place| place != IMPLIED)?;
        Some(self.texts.get(*place))
    }

    /// Replaces the spelling of a group.
    #[inline]
    pub fn set(&mut self, group: usize, spelling: Option<&[u8]>) -> Result<()> {
        if self.get(group) != spelling {
            self.places.grow_to(group + 1, IMPLIED)?;
            self.places[group] = match spelling {
                Some(text) => self.texts.push(text)?,
                None => IMPLIED,
            };
        }
        Ok(())
    }

    /// Takes the text of each of some rows, for the group beside it.
    pub fn set_texts(
        &mut self,
        key: &KeySpec,
        texts: &RawText<'_>,
        firsts: impl Iterator<Item = (usize, usize)>,
        scratch: &mut Buffer<u8>,
    ) -> Result<()> {
        let info = type_info(key.field.data_type());
        let is_integer =
            info.family == Family::Number && info.float.is_none() && info.exponent == 0;
        for (group, row) in firsts {
            let text = texts.get(row, scratch)?;
            self.set(group, text.filter(|own| !(is_integer && is_plain(own))))?;
        }
        Ok(())
    }

    /// Takes the value of a first row that has no text: the bits of a float, or a nested value.
    #[inline]
    pub fn set_value(&mut self, group: usize, value: Cell<'_>) -> Result<()> {
        match value {
            Cell::Float(float) if float.is_nan() || float.to_bits() == (-0.0f64).to_bits() => {
                self.set(group, Some(&float.to_ne_bytes()))
            }
            Cell::Bytes(nested) => self.set(group, Some(nested)),
            _ => Ok(()),
        }
    }
}

/// Whether an integer is written as it would be printed, unlike `+1`, `01` or `-0`.
#[inline]
fn is_plain(text: &[u8]) -> bool {
    match text {
        b"0" => true,
        [b'1'..=b'9', rest @ ..] | [b'-', b'1'..=b'9', rest @ ..] => {
            rest.iter().all(u8::is_ascii_digit)
        }
        _ => false,
    }
}
