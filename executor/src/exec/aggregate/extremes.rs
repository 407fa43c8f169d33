//! The minimum and the maximum of each group.
//!
//! Floats are compared by their integer keys, which order the zeros, the infinities and NaN too. So
//! the result does not depend on which of two equal values came first.

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    column::{Bytes, Values},
    types::{DataType, float_key, key_float, type_info},
    value::Cell,
};

use super::state::{put, take};

/// The minimum and the maximum of no keys, which any key replaces.
const NO_KEYS: [i128; 2] = [i128::MAX, i128::MIN];

/// An integer that sorts as a number, a bool or a time does.
#[inline(always)]
pub fn order_key(cell: Cell<'_>) -> i128 {
    match cell {
        Cell::Int(int) => int,
        Cell::Float(float) => float_key(float).into(),
        Cell::Missing | Cell::Bytes(_) => 0,
    }
}

/// The value that has this [`order_key`].
pub fn key_cell(key: i128, is_float: bool) -> Cell<'static> {
    if is_float {
        Cell::Float(key_float(key as i64))
    } else {
        Cell::Int(key)
    }
}

/// The extremes of a column of fixed width.
pub struct Extremes {
    is_float: bool,
    keys: Buffer<[i128; 2]>,
}

impl Extremes {
    pub(super) fn new(data_type: DataType, budget: &Budget) -> Self {
        Self {
            is_float: type_info(data_type).float.is_some(),
            keys: Buffer::new(budget),
        }
    }

    pub(super) fn grow_to(&mut self, groups: usize) -> Result<()> {
        self.keys.grow_to(groups, NO_KEYS)
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&*self.keys)
    }

    pub(super) fn add(&mut self, values: Values<'_>, rows: &[u32], groups: &[u32]) {
        // Naming a common layout gives it a loop of its own.
        match values {
            Values::F64(floats) => self.add_keys(rows, groups, |row| float_key(floats[row]).into()),
            Values::I64(ints) => self.add_keys(rows, groups, |row| ints[row].into()),
            _ => self.add_keys(rows, groups, |row| order_key(values.cell(row))),
        }
    }

    #[inline(always)]
    fn add_keys(&mut self, rows: &[u32], groups: &[u32], key_of: impl Fn(usize) -> i128) {
        for (&row, &group) in rows.iter().zip(groups) {
            let key = key_of(row as usize);
            let [min, max] = &mut self.keys[group as usize];
            if key < *min {
                *min = key;
            }
            if key > *max {
                *max = key;
            }
        }
    }

    pub(super) fn export(&self, group: usize, state: &mut Buffer<u8>) -> Result<()> {
        put(state, self.keys[group])
    }

    pub(super) fn import(&mut self, group: usize, mut state: &[u8]) {
        let [other_min, other_max] = take(&mut state).unwrap_or(NO_KEYS);
        let [min, max] = self.keys[group];
        self.keys[group] = [min.min(other_min), max.max(other_max)];
    }

    /// The keys of the minimum and the maximum of a group, if it has any values.
    pub fn keys(&self, group: usize) -> Option<[i128; 2]> {
        Some(self.keys[group]).filter(|&keys| keys != NO_KEYS)
    }

    pub(super) fn cells(&self, group: usize) -> [Cell<'static>; 2] {
        match self.keys(group) {
            Some(keys) => keys.map(|key| key_cell(key, self.is_float)),
            None => [Cell::Missing; 2],
        }
    }
}

/// The extremes of a column of text or bytes.
pub struct TextExtremes {
    texts: Buffer<Option<[Buffer<u8>; 2]>>,
    /// The memory that the texts hold.
    text_bytes: usize,
}

impl TextExtremes {
    pub(super) fn new(budget: &Budget) -> Self {
        Self {
            texts: Buffer::new(budget),
            text_bytes: 0,
        }
    }

    pub(super) fn grow_to(&mut self, groups: usize) -> Result<()> {
        let more = groups - self.texts.len();
        self.texts.room(more)?.resize_with(groups, || None);
        Ok(())
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&*self.texts) + self.text_bytes
    }

    pub(super) fn add(&mut self, texts: Bytes<'_>, rows: &[u32], groups: &[u32]) -> Result<()> {
        for (&row, &group) in rows.iter().zip(groups) {
            self.include(group as usize, texts.get(row as usize))?;
        }
        Ok(())
    }

    #[inline]
    fn include(&mut self, group: usize, text: &[u8]) -> Result<()> {
        let replaces = match &self.texts[group] {
            Some([min, max]) => [text < &min[..], text > &max[..]],
            None => {
                let budget = self.texts.budget();
                self.texts[group] = Some([Buffer::new(budget), Buffer::new(budget)]);
                [true; 2]
            }
        };
        for (extreme, is_replaced) in self.texts[group].iter_mut().flatten().zip(replaces) {
            if is_replaced {
                self.text_bytes -= extreme.charged_bytes();
                extreme.clear();
                extreme.extend(text)?;
                self.text_bytes += extreme.charged_bytes();
            }
        }
        Ok(())
    }

    pub(super) fn export(&self, group: usize, state: &mut Buffer<u8>) -> Result<()> {
        if let Some([min, max]) = self.texts(group) {
            put(state, min.len() as u64)?;
            state.extend(min)?;
            state.extend(max)?;
        }
        Ok(())
    }

    pub(super) fn import(&mut self, group: usize, mut state: &[u8]) -> Result<()> {
        if let Some(min_len) = take::<u64>(&mut state)
            && let Some((min, max)) = state.split_at_checked(min_len as usize)
        {
            self.include(group, min)?;
            self.include(group, max)?;
        }
        Ok(())
    }

    /// The minimum and the maximum of a group, if it has any values.
    pub fn texts(&self, group: usize) -> Option<[&[u8]; 2]> {
        let [min, max] = self.texts[group].as_ref()?;
        Some([min, max])
    }
}
