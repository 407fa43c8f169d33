//! The minimum and the maximum of each group.
//!
//! Floats are compared by their integer keys, which order the zeros, the infinities and NaN too. So
//! the result does not depend on which of two equal values came first.

use std::hint::select_unpredictable;

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    column::{Bytes, Values},
    dictionary::DictionaryId,
    dispatch,
    simd::Level,
    types::{DataType, float_key, key_float, type_info},
    value::Cell,
};

use super::{
    state::{put, take},
    strips::{Numbers, Strip},
};

/// The minimum and the maximum of no keys, which any key replaces.
const NO_KEYS: [i128; 2] = [i128::MAX, i128::MIN];

/// The size of an [`outline`].
const OUTLINE_BYTES: usize = size_of::<u128>();

/// A flag for each entry of a dictionary may take one part in this many of the memory that is free.
const ENTRY_SHARE: usize = 256;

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
fn key_cell(key: i128, is_float: bool) -> Cell<'static> {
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

    pub(super) fn add(&mut self, strip: Strip<'_>) {
        let groups = strip.groups;
        // Naming a common layout gives it a loop of its own.
        match strip.numbers {
            Numbers::Floats(floats) if self.keys.len() == 1 => self.add_to_only(floats, float_key),
            Numbers::Ints(ints) if self.keys.len() == 1 => self.add_to_only(ints, |int| int),
            Numbers::Floats(floats) => {
                self.add_keys(groups, |index| float_key(floats[index]).into())
            }
            Numbers::Ints(ints) => self.add_keys(groups, |index| ints[index].into()),
            Numbers::Elsewhere => self.add_keys(groups, |index| order_key(strip.cell(index))),
        }
    }

    /// With one group, the loop is vectorised. There must be values.
    fn add_to_only<T: Copy>(&mut self, values: &[T], key_of: impl Fn(T) -> i64) {
        let (least, greatest) = dispatch!(Level::best(), |_| {
            let keys = values.iter().map(|&value| key_of(value));
            keys.fold((i64::MAX, i64::MIN), |(min, max), key| {
                (min.min(key), max.max(key))
            })
        });
        let [min, max] = &mut self.keys[0];
        *min = (*min).min(least.into());
        *max = (*max).max(greatest.into());
    }

    #[inline(always)]
    fn add_keys(&mut self, groups: &[u32], key_at: impl Fn(usize) -> i128) {
        for (index, &group) in groups.iter().enumerate() {
            let key = key_at(index);
            let [min, max] = &mut self.keys[group as usize];
            // In small groups, a branch could not be predicted.
            *min = select_unpredictable(key < *min, key, *min);
            *max = select_unpredictable(key > *max, key, *max);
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
    /// While there is one group: the latest dictionary, and which of its entries have been included.
    dictionary: Option<DictionaryId>,
    included: Buffer<bool>,
}

impl TextExtremes {
    pub(super) fn new(budget: &Budget) -> Self {
        Self {
            texts: Buffer::new(budget),
            text_bytes: 0,
            dictionary: None,
            included: Buffer::new(budget),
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

    pub(super) fn add(&mut self, strip: Strip<'_>) -> Result<()> {
        let Strip {
            column,
            rows,
            groups,
            ..
        } = strip;
        let Values::Bytes(texts) = column.values() else {
            return Ok(());
        };
        if self.texts.len() > 1 {
            for (&row, &group) in rows.iter().zip(groups) {
                self.include(group as usize, texts.get(column.place(row as usize)))?;
            }
            return Ok(());
        }
        match column.coded() {
            Some(coded)
                if coded.dictionary.len <= self.included.budget().available() / ENTRY_SHARE =>
            {
                if self.dictionary.replace(coded.dictionary.id) != Some(coded.dictionary.id) {
                    self.included.clear();
                    self.included.resize(coded.dictionary.len, false)?;
                }
                for &row in rows {
                    let code = coded.codes[row as usize] as usize;
                    if !std::mem::replace(&mut self.included[code], true) {
                        self.include(0, texts.get(code))?;
                    }
                }
                Ok(())
            }
            Some(coded) => {
                self.add_to_only(texts, rows.iter().map(|&row| coded.codes[row as usize]))
            }
            // Naming a common layout gives it a loop of its own.
            None => match texts {
                Bytes::Spans(spans, data) => {
                    self.add_to_only(Bytes::Spans(spans, data), rows.iter().copied())
                }
                _ => self.add_to_only(texts, rows.iter().copied()),
            },
        }
    }

    /// Most texts are seen to lie between the extremes, or to be one of them, by their [`outline`].
    #[inline(always)]
    fn add_to_only(&mut self, texts: Bytes<'_>, places: impl Iterator<Item = u32>) -> Result<()> {
        let outlines = |own: &Self| match own.texts(0) {
            Some(extremes) => extremes.map(|text| outline(text, text.len())),
            None => [u128::MAX, 0],
        };
        let [mut min, mut max] = outlines(self);
        for place in places {
            let (data, start, end) = texts.locate(place as usize);
            let len = end.wrapping_sub(start);
            let own = outline(data.get(start..).unwrap_or_default(), len);
            let margin = u128::from(len >= OUTLINE_BYTES);
            if (own < min.saturating_add(margin)) | (own.saturating_add(margin) > max) {
                self.include(0, texts.get(place as usize))?;
                [min, max] = outlines(self);
            }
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

/// A number that never falls as the text rises: the first 15 of the `len` bytes at the start of `from`,
/// and then their count, or 16 if there are more. Only texts with more can share one.
#[inline(always)]
fn outline(from: &[u8], len: usize) -> u128 {
    let head = from.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; OUTLINE_BYTES];
        padded[..from.len()].copy_from_slice(from);
        padded
    });
    let kept = len.min(OUTLINE_BYTES - 1);
    u128::from_be_bytes(head) & !(u128::MAX >> (8 * kept)) | len.min(OUTLINE_BYTES) as u128
}
