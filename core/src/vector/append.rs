//! Copies some rows of a borrowed column to the end of a vector. The layout is chosen once, and each
//! has a loop of its own over a slice.

use std::{hint::select_unpredictable, sync::Arc};

use bytemuck::{Pod, cast_slice};

use super::{
    selection::Selection,
    storage::{Entries, MAX_TEXT_BYTES, SHORT_TEXT_BYTES, Storage, Vector, flip_bits, put_text},
};
use crate::{
    Result,
    bits::{self, Bits, WORD_ROWS, words_for},
    budget::{Budget, Buffer},
    column::{Bytes, Column, Values},
    dictionary::{CodedColumn, Dictionary},
    dispatch,
    simd::{Level, prefetch_room},
    types::PhysicalType,
};

impl Entries {
    /// A copy of a dictionary, with the same ID.
    pub fn copy_of(
        dictionary: Dictionary<'_>,
        physical_type: PhysicalType,
        budget: &Budget,
    ) -> Result<Arc<Self>> {
        let rows = Buffer::collect(budget, (0..dictionary.len as u32).map(Ok))?;
        let mut values = Vector::new(physical_type, budget)?;
        values.append(dictionary.column(), &Selection::of_list(&rows))?;
        Ok(Arc::new(Self {
            id: dictionary.id,
            values,
        }))
    }
}

impl Vector {
    /// Whether it can take the codes of this dictionary next, or with `None`, flat values.
    pub fn accepts(&self, entries: Option<&Arc<Entries>>) -> bool {
        let own = self.coded().map(|coded| coded.dictionary.id);
        self.len == 0 || own == entries.map(|entries| entries.id)
    }

    /// Adds some rows of a column of its own type. It must [accept](Self::accepts) flat values.
    pub fn append(&mut self, from: Column<'_>, selection: &Selection<'_>) -> Result<()> {
        if selection.rows.is_empty() {
            return Ok(());
        }
        if self.coded().is_some() {
            self.storage = Storage::flat(self.physical_type, self.present.budget())?;
        }
        let first = self.len;
        let has_missing = self.append_presence(from.present, selection)?;
        match (&mut self.storage, from.values) {
            (Storage::Bits(words), values) => append_bits(words, first, values, selection),
            (Storage::Wide(out), Values::I128(values)) => gather(out, values, selection, |x| x),
            (Storage::Words(out), values) => append_words(out, values, selection),
            (Storage::Bytes { offsets, data }, Values::Bytes(bytes)) => {
                let present = from.present.filter(|_| has_missing);
                append_bytes(offsets, data, bytes, present, selection)
            }
            _ => unreachable!("a column has the layout of its type"),
        }
    }

    /// Adds the values that some rows of codes stand for, which must have
    /// [lanes](Values::lanes). It must [accept](Self::accepts) flat values.
    pub fn append_decoded(
        &mut self,
        from: CodedColumn<'_>,
        selection: &Selection<'_>,
    ) -> Result<()> {
        let entries = from.dictionary.values.lanes().unwrap_or_default();
        if self.coded().is_some() {
            self.storage = Storage::flat(self.physical_type, self.present.budget())?;
        }
        self.append_presence(from.present, selection)?;
        if let Storage::Words(out) = &mut self.storage {
            selection.look_up(cast_slice(entries), from.codes, out)?;
        }
        Ok(())
    }

    /// Adds some rows as codes. It must [accept](Self::accepts) `entries`, which are a copy of their
    /// dictionary.
    pub fn append_codes(
        &mut self,
        from: CodedColumn<'_>,
        entries: &Arc<Entries>,
        selection: &Selection<'_>,
    ) -> Result<()> {
        self.append_presence(from.present, selection)?;
        if let Storage::Codes {
            codes,
            entries: own,
        } = &mut self.storage
        {
            own.clone_from(entries);
            return copy(codes, from.codes, selection);
        }
        let mut codes = Buffer::new(self.present.budget());
        copy(&mut codes, from.codes, selection)?;
        let entries = entries.clone();
        self.storage = Storage::Codes { codes, entries };
        Ok(())
    }

    /// Counts the new rows, marks those that are missing, and says whether any is.
    fn append_presence(
        &mut self,
        present: Option<Bits<'_>>,
        selection: &Selection<'_>,
    ) -> Result<bool> {
        let first = self.len;
        self.advance(selection.rows.len())?;
        let mut outcome = Ok(false);
        if let Some(present) = present {
            selection.for_each_clear(present, |position, missing| {
                if outcome.is_ok() {
                    outcome = self.mark_missing(first + position, missing).map(|()| true);
                }
            });
        }
        outcome
    }
}

fn copy<T: Pod>(out: &mut Buffer<T>, values: &[T], selection: &Selection<'_>) -> Result<()> {
    selection.copy(values, out.room(selection.rows.len())?);
    Ok(())
}

#[inline(always)]
fn gather<T: Copy, U>(
    out: &mut Buffer<U>,
    values: &[T],
    selection: &Selection<'_>,
    convert: impl Fn(T) -> U,
) -> Result<()> {
    let out = out.room(selection.rows.len())?;
    match selection.run.clone() {
        Some(run) => {
            for step in values[run].chunks(WORD_ROWS) {
                prefetch_room(out, step.len());
                out.extend(step.iter().map(|&value| convert(value)));
            }
        }
        None => {
            let rows = selection.rows.iter();
            out.extend(rows.map(|&row| convert(values[row as usize])));
        }
    }
    Ok(())
}

fn append_words(out: &mut Buffer<u64>, values: Values<'_>, rows: &Selection<'_>) -> Result<()> {
    let float_bits = |float: f32| f64::from(float).to_bits();
    let half_bits = |bits| half::f16::from_bits(bits).to_f64().to_bits();
    match values {
        Values::I8(values) => gather(out, values, rows, |int| int as u64),
        Values::I16(values) => gather(out, values, rows, |int| int as u64),
        Values::I32(values) => gather(out, values, rows, |int| int as u64),
        Values::U8(values) => gather(out, values, rows, u64::from),
        Values::U16(values) => gather(out, values, rows, u64::from),
        Values::U32(values) => gather(out, values, rows, u64::from),
        Values::F16(values) => gather(out, values, rows, half_bits),
        Values::F32(values) => gather(out, values, rows, float_bits),
        _ => {
            let words = cast_slice(values.lanes().unwrap_or_default());
            copy(out, words, rows)
        }
    }
}

fn append_bits(
    words: &mut Buffer<u64>,
    first: usize,
    values: Values<'_>,
    selection: &Selection<'_>,
) -> Result<()> {
    let count = selection.rows.len();
    words.grow_to(words_for(first + count), 0)?;
    match values {
        Values::Bools(bools) => {
            for (position, &row) in selection.rows.iter().enumerate() {
                bits::set(words, first + position, bools[row as usize]);
            }
        }
        Values::Bits(bits) => {
            for position in (0..count).step_by(WORD_ROWS) {
                flip_bits(words, first + position, bits::low_bits(count - position));
            }
            selection.for_each_clear(bits, |position, clear| {
                flip_bits(words, first + position, clear);
            });
        }
        _ => unreachable!("a column has the layout of its type"),
    }
    Ok(())
}

fn append_bytes(
    offsets: &mut Buffer<u32>,
    data: &mut Buffer<u8>,
    from: Bytes<'_>,
    present: Option<Bits<'_>>,
    selection: &Selection<'_>,
) -> Result<()> {
    if let (Bytes::Offsets(starts, text), Some(run)) = (from, selection.run.clone())
        && present.is_none()
        && let Some(text) = text.get(starts[run.start] as usize..starts[run.end] as usize)
        && data.len() + text.len() <= MAX_TEXT_BYTES
    {
        let shift = (data.len() as u32).wrapping_sub(starts[run.start]);
        let ends = starts[run.start + 1..=run.end].iter();
        let ends = ends.map(|end| end.wrapping_add(shift));
        offsets.room(run.len())?.extend(ends);
        return data.extend(text);
    }
    let rows = selection.rows;
    // The second arm only lets the compiler make a loop for its layout.
    match (from, present) {
        (Bytes::Spans(spans, text), _) => {
            offsets.room(rows.len())?;
            dispatch!(Level::best(), |_| selection.for_each_spans(
                (spans, text.len()),
                present,
                #[inline(always)]
                |spans, bytes| copy_spans(offsets, data, text, spans, bytes)
            ))
        }
        (Bytes::Offsets(starts, text), None) => {
            copy_texts(offsets, data, Bytes::Offsets(starts, text), None, rows)
        }
        _ => copy_texts(offsets, data, from, present, rows),
    }
}

/// Appends some spans of `text`, which have so many bytes in all.
#[inline(always)]
fn copy_spans(
    offsets: &mut Buffer<u32>,
    data: &mut Buffer<u8>,
    text: &[u8],
    spans: &[[u32; 2]],
    bytes: usize,
) -> Result<()> {
    let mut len = data.len();
    if len + bytes > MAX_TEXT_BYTES {
        return Err(data.budget().exhausted(bytes));
    }
    data.resize(len + bytes + SHORT_TEXT_BYTES, 0)?;
    prefetch_room(data, bytes);
    let first = offsets.len();
    offsets.resize(first + spans.len(), 0)?;
    let out = &mut data[..];
    for (offset, &[start, end]) in offsets[first..].iter_mut().zip(spans) {
        let own_len = (end - start) as usize;
        put_text(&mut out[len..], &text[start as usize..], own_len);
        len += own_len;
        *offset = len as u32;
    }
    data.truncate(len);
    Ok(())
}

#[inline(always)]
fn copy_texts(
    offsets: &mut Buffer<u32>,
    data: &mut Buffer<u8>,
    from: Bytes<'_>,
    present: Option<Bits<'_>>,
    rows: &[u32],
) -> Result<()> {
    let first = offsets.len();
    let mut start = data.len();
    let mut end = start;
    offsets.resize(first + rows.len(), 0)?;
    for (offset, &row) in offsets[first..].iter_mut().zip(rows) {
        let (text, from, to) = from.locate(row as usize);
        let is_present = present.is_none_or(|present| present.get(row as usize));
        let has_text = is_present & (from <= to) & (to <= text.len());
        end += select_unpredictable(has_text, to.wrapping_sub(from), 0);
        *offset = end as u32;
    }
    if end > MAX_TEXT_BYTES {
        return Err(data.budget().exhausted(end - start));
    }
    data.resize(end + SHORT_TEXT_BYTES, 0)?;
    let out = &mut data[..];
    for (&row, &end) in rows.iter().zip(&offsets[first..]) {
        let (text, from, _) = from.locate(row as usize);
        let text = text.get(from..).unwrap_or_default();
        put_text(&mut out[start..], text, end as usize - start);
        start = end as usize;
    }
    data.truncate(end);
    Ok(())
}
