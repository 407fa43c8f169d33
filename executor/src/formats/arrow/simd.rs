//! Builds Arrow's views of text, with one vector of 16 bytes for each row.
//!
//! A view is a length and then the text, if that has up to 12 bytes. A longer text has its first four
//! bytes, the number of its buffer and its offset there. Arrow would check each view again, which takes
//! longer than making it. So **every view that a builder holds must be valid**.
#![allow(unsafe_code)]

use std::{mem, sync::Arc};

use arrow_array::{
    ArrayRef, BinaryViewArray, GenericStringArray, OffsetSizeTrait, StringViewArray,
};
use arrow_buffer::{Buffer as ArrowBuffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use bytemuck::{cast, cast_slice_mut};
use tamis_core::{
    Result,
    bits::{self, WORD_ROWS},
    budget::{Budget, Buffer},
    column::{Bytes, Column, Values},
    dictionary::{CodedColumn, Dictionary},
    dispatch,
    simd::{Level, prefetch_room},
    vector::Selection,
};
use wide::u32x4;

use super::error::ExportError;

const MAX_INLINE_BYTES: usize = 12;

/// The length takes this many bytes of a view.
const LENGTH_BYTES: usize = size_of::<u32>();

/// A text of up to this many bytes is copied as so many, which takes no call.
const SHORT_BYTES: usize = 64;

/// Room for the texts of later rows takes no more than one part in this many of the free budget.
const RESERVED_DIVISOR: usize = 32;

/// Offsets and lengths are signed and have 32 bits.
const MAX_BUFFER_BYTES: usize = i32::MAX as usize;

/// The bit of each byte of a view's text that is set outside ASCII.
const HIGH_BITS: u128 = u128::from_le_bytes([0x80; 16]) << u32::BITS;

/// For each length, the bits of a view that hold text. The last is for all longer texts.
const TEXT_BITS: [u128; MAX_INLINE_BYTES + 2] = {
    let mut masks = [(u32::MAX as u128) << u32::BITS; MAX_INLINE_BYTES + 2];
    let mut len = 0;
    while len <= MAX_INLINE_BYTES {
        masks[len] = ((1 << (8 * len)) - 1) << u32::BITS;
        len += 1;
    }
    masks
};

/// The views of the entries of a dictionary, which many arrays share.
pub struct EntryViews {
    views: Buffer<u128>,
    buffer: ArrowBuffer,
    is_text: bool,
}

impl EntryViews {
    /// Copies a dictionary of text, or else of any bytes.
    pub fn new(dictionary: Dictionary<'_>, is_text: bool, budget: &Budget) -> Result<Self> {
        let rows = Buffer::collect(budget, (0..dictionary.len as u32).map(Ok))?;
        let mut builder = ViewBuilder::new(is_text, budget);
        builder.append(dictionary.column(), &Selection::of_ascending(&rows))?;
        Ok(Self {
            buffer: builder.take_buffer()?,
            views: builder.views,
            is_text,
        })
    }
}

/// The rows of one array. They are either all copied, or all entries of one dictionary.
pub struct ViewBuilder {
    is_text: bool,
    views: Buffer<u128>,
    /// The long texts, one after another. It is checked when it is taken.
    data: Buffer<u8>,
    /// What the views point into instead, if they are entries.
    entries: Option<Arc<EntryViews>>,
}

impl ViewBuilder {
    /// A builder of text, or else of any bytes.
    pub fn new(is_text: bool, budget: &Budget) -> Self {
        Self {
            is_text,
            views: Buffer::new(budget),
            data: Buffer::new(budget),
            entries: None,
        }
    }

    /// Whether it can take rows of these entries next, or with `None`, flat rows.
    pub fn accepts(&self, entries: Option<&Arc<EntryViews>>) -> bool {
        self.views.is_empty() || self.entries.as_ref().map(Arc::as_ptr) == entries.map(Arc::as_ptr)
    }

    /// The bytes of its rows, without those of a dictionary.
    pub fn bytes(&self) -> usize {
        size_of_val(&*self.views) + self.data.len()
    }

    /// Makes room for so many more rows.
    pub fn reserve(&mut self, rows: usize) -> Result<()> {
        self.views.room(rows).map(drop)
    }

    /// Adds some rows of a dictionary, of which `entries` are the views.
    pub fn append_codes(
        &mut self,
        column: CodedColumn<'_>,
        entries: &Arc<EntryViews>,
        rows: &Selection<'_>,
    ) -> Result<()> {
        assert!(self.accepts(Some(entries)) && entries.is_text == self.is_text);
        self.entries = Some(entries.clone());
        rows.look_up(&entries.views, column.codes, &mut self.views)
    }

    /// Copies some rows. A missing one is empty.
    pub fn append(&mut self, column: Column<'_>, rows: &Selection<'_>) -> Result<()> {
        assert!(self.accepts(None));
        self.entries = None;
        let first = self.views.len();
        self.views.room(rows.rows.len())?;
        let appended = dispatch!(Level::best(), |_| match column.values {
            Values::Bytes(Bytes::Spans(spans, data)) => rows.for_each_spans(
                (spans, data.len()),
                column.present,
                #[inline(always)]
                |spans, _| {
                    self.append_texts(
                        spans.len(),
                        #[inline(always)]
                        |index| (data, spans[index][0] as usize, spans[index][1] as usize),
                    )
                },
            ),
            _ => rows.rows.chunks(WORD_ROWS).try_for_each(|rows| {
                self.append_texts(rows.len(), |index| locate(column, rows[index] as usize))
            }),
        });
        if appended.is_err() {
            self.views.truncate(first);
        }
        appended
    }

    /// Adds up to 64 texts, each of which is a sound range of some bytes.
    #[inline(always)]
    fn append_texts<'t>(
        &mut self,
        count: usize,
        locate: impl Fn(usize) -> (&'t [u8], usize, usize),
    ) -> Result<()> {
        let first = self.views.len();
        let mut any_bits = u32x4::ZERO;
        let mut long_rows = 0u64;
        let mut long_bytes = 0;
        prefetch_room(&self.views, count);
        self.views.resize(first + count, 0)?;
        for (index, view) in self.views[first..].iter_mut().enumerate() {
            let (data, start, end) = locate(index);
            let len = end - start;
            long_rows |= u64::from(len > MAX_INLINE_BYTES) << index;
            let text_bits: u32x4 = cast(TEXT_BITS[len.min(MAX_INLINE_BYTES + 1)]);
            let text = around(data, start) & text_bits;
            any_bits |= text;
            *view = cast(text | u32x4::from_array([len as u32, 0, 0, 0]));
        }
        let may_be_damaged = self.is_text && cast::<_, u128>(any_bits) & HIGH_BITS != 0;
        if may_be_damaged && !self.views[first..].iter().all(starts_as_text) {
            return Err(ExportError::InvalidText.into());
        }
        if long_rows == 0 {
            return Ok(());
        }
        for index in bits::ones(long_rows) {
            let (_, start, end) = locate(index);
            long_bytes += end - start;
        }
        let mut len = self.data.len();
        if len + long_bytes > MAX_BUFFER_BYTES {
            return Err(self.data.budget().exhausted(long_bytes));
        }
        if len == 0 {
            let row_bytes = long_bytes.div_ceil(first + count) + 1;
            let all_rows = self.views.charged_bytes() / size_of::<u128>();
            let max_bytes = self.data.budget().available() / RESERVED_DIVISOR;
            let likely_bytes = (row_bytes + row_bytes / 4).saturating_mul(all_rows);
            self.data.room(max_bytes.min(likely_bytes))?;
        }
        prefetch_room(&self.data, long_bytes);
        self.data.resize(len + long_bytes + SHORT_BYTES, 0)?;
        let views: &mut [[u32; 4]] = cast_slice_mut(&mut self.views[first..]);
        let out = &mut self.data[..];
        for index in bits::ones(long_rows) {
            let (data, start, end) = locate(index);
            match data[start..].first_chunk::<SHORT_BYTES>() {
                Some(head) if end - start <= SHORT_BYTES => {
                    out[len..][..SHORT_BYTES].copy_from_slice(head);
                }
                _ => copy_long_text(&mut out[len..][..end - start], &data[start..end]),
            }
            views[index][3] = len as u32;
            len += end - start;
        }
        self.data.truncate(len);
        Ok(())
    }

    /// The long texts. Each starts a character, so all are valid if the whole is.
    fn take_buffer(&mut self) -> Result<ArrowBuffer> {
        if self.is_text && simdutf8::basic::from_utf8(&self.data).is_err() {
            self.views.clear();
            return Err(ExportError::InvalidText.into());
        }
        let empty = Buffer::new(self.data.budget());
        Ok(mem::replace(&mut self.data, empty).into_vec().into())
    }

    /// Moves its rows to an array.
    pub fn finish(&mut self, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let own = self.take_buffer()?;
        let buffer = self.entries.take().map_or(own, |own| own.buffer.clone());
        let buffers = Vec::from_iter((!buffer.is_empty()).then_some(buffer)).into();
        let empty = Buffer::new(self.views.budget());
        let views: ScalarBuffer<u128> = mem::replace(&mut self.views, empty).into_vec().into();
        assert!(nulls.as_ref().is_none_or(|own| own.len() == views.len()));
        if !self.is_text {
            // SAFETY: the unused bytes of each view are zero, and a long one has the start and the
            // place of its bytes in the only buffer.
            let array = unsafe { BinaryViewArray::new_unchecked(views, buffers, nulls) };
            return Ok(Arc::new(array));
        }
        // SAFETY: the same holds. Short texts were checked as they came, and long ones in their buffer.
        let array = unsafe { StringViewArray::new_unchecked(views, buffers, nulls) };
        Ok(Arc::new(array))
    }
}

/// Some rows of an array, which share its text. `nulls` are those of these rows.
pub fn take_views(
    array: &StringViewArray,
    rows: &Selection<'_>,
    nulls: Option<NullBuffer>,
) -> StringViewArray {
    let mut views: Vec<u128> = Vec::with_capacity(rows.rows.len());
    rows.copy(array.views(), &mut views);
    assert!(
        views.len() == rows.rows.len() && nulls.as_ref().is_none_or(|own| own.len() == views.len())
    );
    // SAFETY: each view is one of a valid array, whose buffers it keeps.
    unsafe {
        StringViewArray::new_unchecked(views.into(), array.data_buffers().to_vec().into(), nulls)
    }
}

/// An array of text with offsets. Arrow would check the text without vectors.
pub fn text_array<O: OffsetSizeTrait>(
    offsets: OffsetBuffer<O>,
    data: ArrowBuffer,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let starts_character = |text: &str| {
        let mut places = offsets.iter().map(|offset| offset.as_usize());
        places.all(|place| text.is_char_boundary(place))
    };
    let are_inside = offsets[offsets.len() - 1].as_usize() <= data.len();
    let is_text = data.is_ascii() || simdutf8::basic::from_utf8(&data).is_ok_and(starts_character);
    if !are_inside || !is_text {
        return Err(ExportError::InvalidText.into());
    }
    let rows = offsets.len() - 1;
    assert!(nulls.as_ref().is_none_or(|own| own.len() == rows));
    // SAFETY: the offsets ascend, and each was found to lie between the characters of valid text.
    let array = unsafe { GenericStringArray::new_unchecked(offsets, data, nulls) };
    Ok(Arc::new(array))
}

/// The buffer of a row, and its range in that. It is empty if the row is missing or is not sound.
#[inline(always)]
fn locate(column: Column<'_>, row: usize) -> (&[u8], usize, usize) {
    match column.values {
        Values::Bytes(texts) if column.is_present(row) => {
            let (data, start, end) = texts.locate(row);
            let is_sound = start <= end && end <= data.len();
            if is_sound {
                (data, start, end)
            } else {
                (data, 0, 0)
            }
        }
        _ => (&[], 0, 0),
    }
}

/// Whether a view holds a short text that is valid, or a long one that starts with a character.
#[inline]
fn starts_as_text(view: &u128) -> bool {
    let bytes = view.to_le_bytes();
    let text = &bytes[LENGTH_BYTES..];
    match *view as u32 as usize {
        _ if view & HIGH_BITS == 0 => true,
        len @ ..=MAX_INLINE_BYTES => str::from_utf8(&text[..len]).is_ok(),
        _ => text[0] >> 6 != 0b10,
    }
}

/// The 12 bytes from `start`, after any four. Those beyond the data are zero.
#[inline(always)]
fn around(data: &[u8], start: usize) -> u32x4 {
    let from = data.get(start.wrapping_sub(LENGTH_BYTES)..);
    match from.and_then(<[u8]>::first_chunk::<16>) {
        Some(&bytes) => cast(bytes),
        None => near_an_end(data.get(start..).unwrap_or_default()),
    }
}

#[inline(never)]
fn near_an_end(text: &[u8]) -> u32x4 {
    let mut bytes = [0u8; 16];
    let len = text.len().min(MAX_INLINE_BYTES);
    bytes[LENGTH_BYTES..][..len].copy_from_slice(&text[..len]);
    cast(bytes)
}

/// Inlined, this would be joined with the copy of a fixed size into one call that is given the length.
#[inline(never)]
fn copy_long_text(out: &mut [u8], text: &[u8]) {
    out.copy_from_slice(text);
}

#[cfg(test)]
mod tests {
    use arrow_array::cast::AsArray;

    use super::*;

    fn views_of(texts: &[&[u8]]) -> Result<ArrayRef> {
        let mut end = 0;
        let spans = texts.iter().map(|text| {
            end += text.len() as u32;
            [end - text.len() as u32, end]
        });
        let (spans, data) = (Vec::from_iter(spans), texts.concat());
        let column = Column {
            values: Values::Bytes(Bytes::Spans(&spans, &data)),
            present: None,
        };
        let mut builder = ViewBuilder::new(true, &Budget::unlimited());
        for rows in Vec::from_iter(0..texts.len() as u32).chunks(7) {
            builder.append(column, &Selection::of_list(rows))?;
        }
        builder.finish(None)
    }

    #[test]
    fn views_are_valid_and_hold_the_same_texts() {
        for longest in [0, 3, 12, 13, 80] {
            let plain = (0..=longest).map(|len| "x".repeat(len));
            let accents = (0..=longest / 2).rev().map(|len| "é".repeat(len));
            let texts: Vec<String> = plain.chain(accents).collect();
            let views = views_of(&Vec::from_iter(texts.iter().map(String::as_bytes))).unwrap();
            views.to_data().validate_full().unwrap();
            assert!(views.as_string_view().iter().flatten().eq(&texts));
        }
    }

    #[test]
    fn a_character_that_is_cut_in_two_is_refused() {
        for count in [2, 20] {
            let text = "é".repeat(count);
            let (first, second) = text.as_bytes().split_at(count + 1);
            assert!(views_of(&[first, second]).is_err());
            assert!(views_of(&[first]).is_err());
            let with_offsets = |lengths: &[usize]| {
                let offsets = OffsetBuffer::<i32>::from_lengths(lengths.iter().copied());
                text_array(offsets, text.as_bytes().into(), None)
            };
            assert!(with_offsets(&[first.len(), second.len()]).is_err());
            assert!(with_offsets(&[text.len() + 1]).is_err());
            assert!(with_offsets(&[2, text.len() - 2]).is_ok());
        }
    }
}
