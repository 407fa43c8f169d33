//! The loops that check and decode one column of a batch.

use std::ops::Range;

use tamis_vm::{
    Result, bits,
    budget::Buffer,
    decoded::Vacancy,
    dispatch,
    simd::{Level, Simd},
    types::Lane,
};

use super::{
    Reader, Role,
    reader::Read,
    shape::{Head, Known, Shape, tag, tagged, with_shape},
    strict,
};
use crate::csv::Fields;

/// What the fields of a column were like, which picks the loop for decoding them and for checking the next batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Each is empty and missing, or has the common spelling and no quotes.
    Bare,
    /// Some are quoted, padded, a missing token, or spelled another way.
    Dressed,
}

#[inline(always)]
fn head(data: &[u8], start: usize) -> &Head {
    data[start..start + 32].try_into().unwrap_or(&[0; 32])
}

/// Takes off a field's quotes and one leading space, and finds the missing tokens, all without a branch.
#[derive(Clone, Copy)]
struct Undresser {
    /// Beyond a byte where there is none.
    quote: u16,
    space: u16,
    tokens: [u64; 3],
    quoted_missing: bool,
    /// Whether `tokens` leaves out one that could be taken for a value.
    incomplete: bool,
}

impl Undresser {
    fn new(reader: &Reader) -> Self {
        let rules = reader.rules();
        let tags = rules.missing.iter().map(|token| tagged(token));
        let mut tokens = [u64::MAX; 3];
        tokens.iter_mut().zip(tags.clone().flatten()).for_each(|(slot, tag)| *slot = tag);
        Self {
            quote: rules.quote.map_or(256, u16::from),
            space: if rules.trim && rules.is_space(b' ') { b' '.into() } else { 256 },
            tokens,
            quoted_missing: rules.quoted_missing,
            incomplete: reader.has_value_like_token()
                && (rules.missing.len() > 3 || tags.clone().any(|tag| tag.is_none())),
        }
    }

    /// The inside of a field, its length, and whether it is missing.
    #[inline(always)]
    fn open<'a>(&self, data: &'a [u8], start: usize, end: usize) -> (&'a Head, usize, bool) {
        let outer = head(data, start);
        let spaced = usize::from(u16::from(outer[0]) == self.space);
        let quoted = (u16::from(outer[spaced]) == self.quote) & (u16::from(data[end.saturating_sub(1)]) == self.quote);
        let skipped = spaced + usize::from(quoted);
        let (inner, len) = (head(data, start + skipped), end.wrapping_sub(start + skipped + usize::from(quoted)));
        let tag = tag(inner, len);
        let is_token = (tag == self.tokens[0]) | (tag == self.tokens[1]) | (tag == self.tokens[2]);
        (inner, len, is_token & (!quoted | self.quoted_missing))
    }
}

impl Reader {
    /// Whether a missing token, such as `-999`, might pass for a value.
    fn has_value_like_token(&self) -> bool {
        let is_bool = |token| self.rules.bool_words.iter().flatten().any(|word| word == token);
        self.rules.missing.iter().any(|token| token.iter().any(u8::is_ascii_digit) || is_bool(token))
    }

    /// The form to try first on a file.
    pub fn first_form(&self) -> Form {
        if self.has_value_like_token() { Form::Dressed } else { Form::Bare }
    }

    /// Checks `rows` of a column, sets the bit of each that is at fault, and says whether any is. `form` only ever
    /// becomes `Dressed`.
    pub fn check_column(
        &self,
        level: Level,
        fields: Fields<'_>,
        rows: Range<usize>,
        form: &mut Form,
        faulty: &mut [u64],
    ) -> bool {
        if self.is_text() && self.role() != Role::Empty {
            return self.check_texts(fields, rows, faulty);
        }
        with_shape!(self.known, |shape| dispatch!(level, |simd| self.check_shaped(
            simd,
            shape,
            fields,
            rows.clone(),
            form,
            faulty
        )))
    }

    #[inline(always)]
    fn check_shaped<S: Simd>(
        &self,
        simd: S,
        shape: impl Shape,
        fields: Fields<'_>,
        mut rows: Range<usize>,
        form: &mut Form,
        faulty: &mut [u64],
    ) -> bool {
        let data = fields.data;
        if *form == Form::Bare {
            let first = if self.nullable && self.rules.is_missing(&[], false) {
                fields.first_failing(
                    rows.clone(),
                    #[inline(always)]
                    |start, end| {
                        simd.scalar(u32::from(
                            shape.fits::<S, false>(simd, head(data, start), end - start) | (start == end),
                        )) != 0
                    },
                )
            } else {
                fields.first_failing(
                    rows.clone(),
                    #[inline(always)]
                    |start, end| shape.fits::<S, false>(simd, head(data, start), end - start),
                )
            };
            let Some(first) = first else { return false };
            (*form, rows.start) = (Form::Dressed, first);
        }
        let (undresser, nullable, mut any) = (Undresser::new(self), self.nullable, false);
        while let Some(row) = fields.first_failing(
            rows.clone(),
            #[inline(always)]
            |start, end| {
                let (inner, len, missing) = undresser.open(data, start, end);
                let fits = shape.fits::<S, true>(simd, inner, len) & !undresser.incomplete;
                simd.scalar(u32::from(missing & nullable | !missing & fits)) != 0
            },
        ) {
            any |= self.check_plainly(fields.get(row), row, faulty);
            rows.start = row + 1;
        }
        any
    }

    #[inline(never)]
    fn check_plainly(&self, field: &[u8], row: usize, faulty: &mut [u64]) -> bool {
        let is_faulty = self.check(field).is_err();
        bits::set(faulty, row, is_faulty);
        is_faulty
    }

    /// Any text is valid, so only gaps and padding can be at fault.
    fn check_texts(&self, fields: Fields<'_>, mut rows: Range<usize>, faulty: &mut [u64]) -> bool {
        let (data, rules, mut any) = (fields.data, self.rules(), false);
        let longest_token =
            rules.missing.iter().map(Vec::len).max().unwrap_or(0) + if rules.quoted_missing { 2 } else { 0 };
        let least = if self.nullable { 0 } else { longest_token + 1 };
        let watches_spaces = self.refuses_padding || (rules.trim && !self.nullable);
        let is_space = |byte: u8| (byte == b' ') | (byte == b'\t');
        let unpadded = |start: usize, end: usize| {
            !(is_space(data[start]) | is_space(data[end.saturating_sub(1)])) | (start == end)
        };
        while let Some(row) = match (watches_spaces, least) {
            (false, 0) => None,
            (false, _) => fields.first_failing(rows.clone(), |start, end| end - start >= least),
            (true, _) => fields.first_failing(rows.clone(), |start, end| (end - start >= least) & unpadded(start, end)),
        } {
            any |= self.check_plainly(fields.get(row), row, faulty);
            rows.start = row + 1;
        }
        any
    }

    /// Decodes rows that were checked and found sound, for any lane but bytes.
    pub fn decode_column(&self, level: Level, fields: Fields<'_>, form: Form, mut out: Vacancy<'_>) {
        with_shape!(self.known, |shape| dispatch!(level, |simd| match form {
            Form::Bare => self.decode_shaped::<_, false>(simd, shape, fields, &mut out),
            Form::Dressed => self.decode_shaped::<_, true>(simd, shape, fields, &mut out),
        }));
    }

    #[inline(always)]
    fn decode_shaped<S: Simd, const DRESSED: bool>(
        &self,
        simd: S,
        shape: impl Shape,
        fields: Fields<'_>,
        out: &mut Vacancy<'_>,
    ) {
        let (undresser, is_bit, wanted) = (Undresser::new(self), matches!(self.known, Known::Bool(_)), out.rows);
        for (index, &wanted) in wanted.iter().enumerate() {
            let (mut present, mut set, mut unknown) = (0, 0, 0);
            let (values, presence) = out.parts::<i64>();
            for bit in bits::ones(wanted) {
                let (start, end) = fields.span(64 * index + bit);
                let (inner, len, missing) = if DRESSED {
                    undresser.open(fields.data, start, end)
                } else {
                    (head(fields.data, start), end - start, start == end)
                };
                let known = !DRESSED || missing | shape.fits::<S, true>(simd, inner, len) & !undresser.incomplete;
                match if known { shape.value(simd, inner, if DRESSED && missing { 0 } else { len }) } else { None } {
                    Some(value) if is_bit => set |= (value as u64) << bit,
                    Some(value) => values[64 * index + bit] = value,
                    None => unknown |= 1 << bit,
                }
                present |= u64::from(!missing) << bit;
            }
            if is_bit {
                values[index] |= set as i64;
            }
            presence[index] |= present & !unknown;
            for row in bits::ones(unknown).map(|bit| 64 * index + bit) {
                self.decode_plainly(fields.get(row), row, out);
            }
        }
    }

    #[inline(never)]
    fn decode_plainly(&self, field: &[u8], row: usize, out: &mut Vacancy<'_>) {
        if let Ok(Some(Read::Value(cell))) = self.read(field) {
            out.set(row, cell);
        }
    }

    /// Decodes a column of bytes, given where each field lies in `data`. Most text stays where it is; what has to be
    /// rewritten is appended.
    pub fn decode_bytes(
        &self,
        span: impl Fn(usize) -> (usize, usize),
        bare: bool,
        data: &mut Buffer<u8>,
        mut out: Vacancy<'_>,
    ) -> Result<()> {
        debug_assert_eq!(self.lane(), Lane::Bytes);
        let (rules, wanted) = (self.rules(), out.rows);
        let simple = self.is_text() && !rules.trim && rules.missing == [b""];
        let quote = rules.quote.filter(|_| !bare).map_or(256, u16::from);
        for (index, &wanted) in wanted.iter().enumerate() {
            let (mut present, mut odd) = (0, if simple { 0 } else { wanted });
            let (spans, presence) = out.parts::<[u32; 2]>();
            for bit in bits::ones(wanted & !odd) {
                let (start, end) = span(64 * index + bit);
                spans[64 * index + bit] = [start as u32, end as u32];
                present |= u64::from(start != end) << bit;
                odd |= u64::from(!bare && u16::from(data[start]) == quote) << bit;
            }
            presence[index] |= present & !odd;
            for row in bits::ones(odd).map(|bit| 64 * index + bit) {
                self.decode_odd_bytes(span(row), row, data, &mut out)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn decode_odd_bytes(
        &self,
        (start, end): (usize, usize),
        row: usize,
        data: &mut Buffer<u8>,
        out: &mut Vacancy<'_>,
    ) -> Result<()> {
        let Ok(Some(Read::Text(text, quoted))) = self.read(&data[start..end]) else { return Ok(()) };
        let (start, len) = (text.as_ptr().addr() - data.as_ptr().addr(), text.len());
        if self.is_text() && !(quoted && self.rules.has_escapes(text)) {
            out.set_span(row, start, start + len);
            return Ok(());
        }
        let (at, mut written) = (data.len(), 0);
        data.resize(at + len.max(12), 0)?;
        let (old, new) = data.split_at_mut(at);
        if self.is_text() {
            new[..len].copy_from_slice(&old[start..start + len]);
            written = self.rules.unescape(&mut new[..len]);
        } else {
            strict::decode_bytes(&old[start..start + len], self.data_type, |byte| {
                new[written] = byte;
                written += 1;
            });
        }
        out.set_span(row, at, at + written);
        Ok(())
    }
}
