//! Which rows of a column are to be copied. It is worked out once, and used for every column.

use std::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut, pod_read_unaligned};

use crate::{
    Result,
    bits::{self, Bits, WORD_ROWS},
    budget::Buffer,
    column::{Bytes, Values},
    dispatch,
    simd::{
        Level, Simd, append_looked_up, append_streamed, prefetch, prefetch_room, should_stream,
    },
};

/// Rows are taken by the words of their mask if they are at least one in this many.
const MAX_SPARSENESS: usize = 6;

/// The values of a long column are asked for this far ahead.
const PREFETCH_BYTES: usize = 6 << 10;

/// What [`Simd::compress`] works on.
type Lanes = [u32; 16];

/// Some rows, in the order in which they are wanted.
#[derive(Clone, Debug)]
pub struct Selection<'a> {
    /// The rows.
    pub rows: &'a [u32],
    /// The same as a range, if each follows the one before it.
    pub run: Option<Range<usize>>,
    /// If the rows rise, a bitmap that has exactly them between the first and the last.
    mask: Option<&'a [u64]>,
}

impl<'a> Selection<'a> {
    /// Rows in any order.
    pub fn of_list(rows: &'a [u32]) -> Self {
        // Without an early exit, this becomes vector code.
        let steps = rows.iter().zip(rows.get(1..).unwrap_or_default());
        let is_run = steps.fold(true, |is_run, (row, next)| is_run & (row + 1 == *next));
        Self {
            rows,
            run: is_run.then(|| span_of(rows)),
            mask: None,
        }
    }

    /// Rows that ascend.
    pub fn of_ascending(rows: &'a [u32]) -> Self {
        let span = span_of(rows);
        Self {
            rows,
            run: (span.len() == rows.len()).then_some(span),
            mask: None,
        }
    }

    /// Some consecutive ones of the rows that a bitmap has.
    pub fn of_mask(rows: &'a [u32], mask: &'a [u64]) -> Self {
        Self {
            mask: Some(mask),
            ..Self::of_ascending(rows)
        }
    }

    /// If it is worth going by them, each word of the mask with its position, cut to the rows.
    #[inline(always)]
    fn dense_words(&self) -> Option<impl Iterator<Item = (usize, u64)>> {
        let is_dense = span_of(self.rows).len() <= MAX_SPARSENESS * self.rows.len();
        self.words().filter(|_| is_dense)
    }

    /// If there is a mask, each of its words with its position, cut to the rows.
    #[inline(always)]
    pub fn words(&self) -> Option<impl Iterator<Item = (usize, u64)>> {
        let mask = self.mask?;
        let Range { start, end } = span_of(self.rows);
        Some((start / WORD_ROWS..bits::words_for(end)).map(move |index| {
            let first = WORD_ROWS * index;
            let before = bits::low_bits(start.saturating_sub(first));
            (index, mask[index] & bits::low_bits(end - first) & !before)
        }))
    }

    /// Appends the values of these rows. Each takes 4, 8 or 16 bytes, and `out` must have room.
    pub fn copy<T: Pod>(&self, values: &[T], out: &mut Vec<T>) {
        if let Some(run) = self.run.clone() {
            return out.extend_from_slice(&values[run]);
        }
        if should_stream(out, self.rows.len()) {
            let ahead = PREFETCH_BYTES / size_of::<T>();
            return append_streamed(out, self.rows, |row| {
                prefetch(values, row as usize + ahead);
                values[row as usize]
            });
        }
        let level = Level::best();
        let Some(words) = self.dense_words().filter(|_| level.compresses_quickly()) else {
            return out.extend(self.rows.iter().map(|&row| values[row as usize]));
        };
        let words = words.filter(|&(_, word)| word != 0);
        dispatch!(level, |simd| for (index, word) in words {
            let values = &values[WORD_ROWS * index..];
            prefetch_room(out, word.count_ones() as usize);
            prefetch_room(&values[..0], WORD_ROWS);
            match values.first_chunk() {
                Some(values) if out.capacity() - out.len() >= WORD_ROWS => {
                    compress_word(simd, values, word, out)
                }
                _ => out.extend(bits::ones(word).map(|bit| values[bit])),
            }
        })
    }

    /// Appends the entries that these rows have the codes of.
    pub fn look_up<T: Pod>(&self, entries: &[T], codes: &[u32], out: &mut Buffer<T>) -> Result<()> {
        let mut own = Buffer::new(out.budget());
        let codes = match self.run.clone() {
            Some(run) => &codes[run],
            None => {
                // The spare room lets the last word be compressed whole.
                self.copy(codes, own.room(self.rows.len() + WORD_ROWS)?);
                &own[..]
            }
        };
        let out = out.room(codes.len())?;
        if should_stream(out, codes.len()) {
            append_streamed(out, codes, |code| entries[code as usize]);
        } else {
            append_looked_up(entries, codes, out);
        }
        Ok(())
    }

    /// The length of these rows among some values, or zero unless those are bytes. Missing rows may
    /// count.
    pub fn text_bytes(&self, values: Values<'_>) -> usize {
        let len_of = |&[start, end]: &[u32; 2]| end.saturating_sub(start) as usize;
        let rows = self.rows.iter().map(|&row| row as usize);
        match (values, self.run.clone()) {
            (Values::Bytes(Bytes::Spans(spans, _)), Some(run)) => {
                dispatch!(Level::best(), |_| spans[run.clone()]
                    .iter()
                    .map(len_of)
                    .sum())
            }
            (Values::Bytes(Bytes::Spans(spans, _)), None) => {
                rows.map(|row| len_of(&spans[row])).sum()
            }
            (Values::Bytes(Bytes::Offsets(offsets, _)), Some(run)) => {
                len_of(&[offsets[run.start], offsets[run.end]])
            }
            (Values::Bytes(bytes), _) => rows.map(|row| bytes.get(row).len()).sum(),
            _ => 0,
        }
    }

    /// Calls `visit` with the spans of these rows, up to 64 at a time, and the length of their texts. The
    /// span of a missing row is empty, and so is one that does not lie within `data_len`.
    #[inline(always)]
    pub fn for_each_spans(
        &self,
        (spans, data_len): (&[[u32; 2]], usize),
        present: Option<Bits<'_>>,
        mut visit: impl FnMut(&[[u32; 2]], usize) -> Result<()>,
    ) -> Result<()> {
        let data_len = u32::try_from(data_len).unwrap_or(u32::MAX);
        // Whoever loads the bytes around a span needs no special case for this one.
        let empty = [data_len.min(8); 2];
        let mut own = [empty; WORD_ROWS];
        for rows in self.rows.chunks(WORD_ROWS) {
            let own = &mut own[..rows.len()];
            let step = Selection {
                rows,
                run: self.run.as_ref().map(|_| span_of(rows)),
                mask: self.mask,
            };
            match step.run.clone() {
                Some(run) => own.copy_from_slice(&spans[run]),
                None => {
                    for (span, &row) in own.iter_mut().zip(rows) {
                        *span = spans[row as usize];
                    }
                }
            }
            if let Some(present) = present {
                step.for_each_clear(present, |first, missing| {
                    bits::ones(missing).for_each(|bit| own[first + bit] = empty);
                });
            }
            let is_sound = |&[start, end]: &[u32; 2]| (start <= end) & (end <= data_len);
            if !own.iter().fold(true, |all, span| all & is_sound(span)) {
                for span in own.iter_mut().filter(|span| !is_sound(span)) {
                    *span = empty;
                }
            }
            visit(
                own,
                own.iter().map(|[start, end]| (end - start) as usize).sum(),
            )?;
        }
        Ok(())
    }

    /// Calls `visit` with a position in the selection and a word, for each word that is not zero. Its
    /// bits are those of the rows from that position on whose bit in `bits` is clear.
    #[inline]
    pub fn for_each_clear(&self, bits: Bits<'_>, mut visit: impl FnMut(usize, u64)) {
        if let Some(run) = &self.run {
            let bits = bits.skip(run.start);
            for index in 0..bits::words_for(run.len()) {
                let position = WORD_ROWS * index;
                let clear = !bits.word(index) & bits::low_bits(run.len() - position);
                if clear != 0 {
                    visit(position, clear);
                }
            }
            return;
        }
        if self.mask.is_some_and(|mask| self.are_all_set(mask, bits)) {
            return;
        }
        let level = Level::best();
        if let Some(words) = self.dense_words().filter(|_| level.deposits_quickly()) {
            let mut position = 0;
            return dispatch!(level, |simd| for (index, word) in words {
                let clear = simd.extract(!bits.word(index), word);
                if clear != 0 {
                    visit(position, clear);
                }
                position += word.count_ones() as usize;
            });
        }
        for (index, rows) in self.rows.chunks(WORD_ROWS).enumerate() {
            let is_clear = |&row: &u32| u64::from(!bits.get(row as usize));
            let clear = rows.iter().rfold(0, |word, row| word << 1 | is_clear(row));
            if clear != 0 {
                visit(WORD_ROWS * index, clear);
            }
        }
    }

    /// It may also look at the rows of the mask that share a word with the first or the last.
    fn are_all_set(&self, mask: &[u64], bits: Bits<'_>) -> bool {
        let span = span_of(self.rows);
        let mut words = span.start / WORD_ROWS..bits::words_for(span.end);
        words.all(|index| mask[index] & !bits.word(index) == 0)
    }
}

/// Replaces `list` with the rows that have a bit in `mask`.
pub fn list_rows(mask: &[u64], list: &mut Buffer<u32>) -> Result<()> {
    let level = Level::best();
    let count = dispatch!(level, |_| bits::count(mask));
    if bits::are_first(mask, count) {
        list.clear();
        list.room(count)?.extend(0..count as u32);
        return Ok(());
    }
    list.resize(count + WORD_ROWS, 0)?;
    dispatch!(level, |simd| simd.all_positions(mask.iter().copied(), list));
    list.truncate(count);
    Ok(())
}

/// Appends the values at the set bits of `word`. `out` must have room for all of the values.
#[inline(always)]
fn compress_word<S: Simd, T: Pod>(simd: S, values: &[T; WORD_ROWS], word: u64, out: &mut Vec<T>) {
    let lanes_per_value = size_of::<T>() / size_of::<u32>();
    let step = size_of::<Lanes>() / size_of::<T>();
    let own_lanes = bits::low_bits(lanes_per_value);
    let mut kept = [T::zeroed(); 16];
    for (index, values) in values.chunks_exact(step).enumerate() {
        let rows = word >> (step * index) & bits::low_bits(step);
        // Dividing gives a bit at the first lane of each value.
        let lanes = simd.deposit(rows, u64::from(u16::MAX) / own_lanes) * own_lanes;
        let compressed = simd.compress(pod_read_unaligned(cast_slice(values)), lanes as u16);
        cast_slice_mut::<T, u8>(&mut kept[..step]).copy_from_slice(cast_slice(&compressed));
        let len = out.len() + rows.count_ones() as usize;
        out.extend_from_slice(&kept[..step]);
        out.truncate(len);
    }
}

/// From the first row to the last.
fn span_of(rows: &[u32]) -> Range<usize> {
    match (rows.first(), rows.last()) {
        (Some(&first), Some(&last)) => first as usize..last as usize + 1,
        _ => 0..0,
    }
}
