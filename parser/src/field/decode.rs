//! Decodes the wanted rows of one column of a batch. The rows must have been validated.

use tamis_core::{
    Result, bits, budget::Buffer, decoded::DecodeTarget, simd::Level, types::PhysicalType,
};

use super::{
    Reader,
    lanes::{FieldLanes, LaneValues, RowGroup, Words, for_each_group},
    reader::Read,
    strict,
    syntax::Syntax,
};
use crate::csv::Fields;

/// What one worker has seen while it validated and decoded.
#[derive(Clone, Copy, Debug, Default)]
pub struct Observations {
    /// How often the vector stages left a field to the plain reader.
    pub scalar_fields: u64,
    /// Whether decoding is to look for text that the sniffer could come to take for a missing
    /// value.
    pub watches_tokens: bool,
    /// Whether it has decoded such a text.
    pub decoded_possible_token: bool,
}

impl Reader {
    /// Decodes a column on any lane but bytes. Returns whether all its fields fit, which they do if
    /// this reader has validated them.
    pub fn decode_column(
        &self,
        level: Level,
        fields: Fields<'_>,
        mut out: DecodeTarget<'_>,
        observations: &mut Observations,
    ) -> bool {
        let mut all_fit = true;
        let wanted = mark_present(&mut out);
        let mut lanes = FieldLanes::new(level, &self.rules, fields);
        let mut read = LaneValues::EMPTY;
        for_each_group(level, wanted, &mut |group| {
            lanes.load(group);
            let present = group.lanes() & !lanes.missing_in(self);
            let known = lanes.read(self, present, &mut read);
            self.store(group, &read.values, known, &mut out);
            group.flip(group.lanes() & !known, out.present);
            for row in bits::ones(present & !known).map(|lane| group.row(lane)) {
                observations.scalar_fields += 1;
                match self.read(fields.get(row)) {
                    Ok(Some(Read::Value(cell))) => out.set(row, cell),
                    Ok(_) => {}
                    Err(_) => all_fit = false,
                }
            }
        });
        all_fit
    }

    fn store(&self, group: RowGroup<'_>, values: &Words, known: u64, out: &mut DecodeTarget<'_>) {
        match self.physical_type() {
            PhysicalType::Bit => group.flip(values[0] & known, out.parts().0),
            PhysicalType::I128 => {
                let (column, present) = out.parts();
                group.store(
                    &values.map(|value| i128::from(value as i64)),
                    present,
                    column,
                );
            }
            _ => {
                let (column, present) = out.parts();
                group.store(values, present, column);
            }
        }
    }

    /// Decodes a column of bytes, whose chunk lies at `offset` in `data`. Most text stays where it
    /// is; what has to be rewritten is appended.
    pub fn decode_bytes(
        &self,
        level: Level,
        fields: Fields<'_>,
        (data, offset): (&mut Buffer<u8>, usize),
        mut out: DecodeTarget<'_>,
        observations: &mut Observations,
    ) -> Result<()> {
        debug_assert_eq!(self.physical_type(), PhysicalType::Bytes);
        let wanted = mark_present(&mut out);
        let mut unknown = Buffer::new(data.budget());
        let mut result = Ok(());
        let mut lanes = FieldLanes::new(level, &self.rules, fields.with_data(&data[offset..]));
        let mut read = LaneValues::EMPTY;
        for_each_group(level, wanted, &mut |group| {
            lanes.load(group);
            let present = group.lanes() & !lanes.missing_in(self);
            let mut known = lanes.read(self, present, &mut read);
            if fields.may_have.escapes {
                let suspects = match self.rules.escape {
                    Some(_) => known,
                    None => known & lanes.quoted,
                };
                known &= !bits::retain(suspects, |lane| {
                    let was_quoted = lanes.quoted >> lane & 1 == 1;
                    self.rules.has_escapes(lanes.text(lane), was_quoted)
                });
            }
            if observations.watches_tokens && !observations.decoded_possible_token {
                observations.decoded_possible_token = lanes.usual_tokens(present) != 0;
            }
            lanes.spans(offset, &mut read.values);
            self.store(group, &read.values, known, &mut out);
            group.flip(group.lanes() & !known, out.present);
            for lane in bits::ones(present & !known) {
                if let Err(error) = unknown.push(group.row(lane) as u32) {
                    result = Err(error);
                }
            }
        });
        for &row in unknown.iter() {
            let (start, end) = fields.span(row as usize);
            observations.scalar_fields += 1;
            // Trimming may yet make a token of it.
            observations.decoded_possible_token |= self.rules.trim;
            self.decode_bytes_plainly(
                (offset + start, offset + end),
                row as usize,
                data,
                &mut out,
            )?;
        }
        result
    }

    fn decode_bytes_plainly(
        &self,
        (start, end): (usize, usize),
        row: usize,
        data: &mut Buffer<u8>,
        out: &mut DecodeTarget<'_>,
    ) -> Result<()> {
        /// The bytes of an interval, whose text may be shorter.
        const INTERVAL_BYTES: usize = 12;
        let Ok(Some(Read::Text(text, quoted))) = self.read(&data[start..end]) else {
            return Ok(());
        };
        let start = text.as_ptr().addr() - data.as_ptr().addr();
        let len = text.len();
        let is_text = matches!(self.syntax, Syntax::Text);
        if is_text && !self.rules.has_escapes(text, quoted) {
            out.set_span(row, start, start + len);
            return Ok(());
        }
        let at = data.len();
        let mut written = 0;
        data.resize(at + len.max(INTERVAL_BYTES), 0)?;
        let (old, new) = data.split_at_mut(at);
        if is_text {
            new[..len].copy_from_slice(&old[start..start + len]);
            written = self.rules.unescape(&mut new[..len], quoted);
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

/// Marks all the rows to decode as present, since most will be, and gives them.
fn mark_present<'a>(out: &mut DecodeTarget<'a>) -> &'a [u64] {
    for (present, wanted) in out.present.iter_mut().zip(out.rows) {
        *present |= wanted;
    }
    out.rows
}
