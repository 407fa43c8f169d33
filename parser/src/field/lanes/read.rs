//! Picks the reader of lanes for a column's syntax.

use tamis_core::dispatch;

use super::{
    calendar,
    fields::FieldLanes,
    number,
    words::{Words, lanes_equal},
};
use crate::{
    field::{Reader, Role, marks::Marks, syntax::Syntax},
    sniff::NULL_MARKER,
};

/// What [`FieldLanes::read`] gives, and the room that it works in. One is made for many reads,
/// since it is large.
pub struct LaneValues {
    /// The bits of each value, which for a decimal are its digits as an `i64`.
    pub values: Words,
    scratch: number::Scratch,
}

impl LaneValues {
    /// Before the first read.
    pub const EMPTY: Self = Self {
        values: [0; 64],
        scratch: number::Scratch::EMPTY,
    };
}

impl FieldLanes<'_> {
    /// Reads the `wanted` lanes, and gives those that are sure to be valid. Text has no value but
    /// its span.
    ///
    /// The marks may be taken off numbers, so the lanes' text must be looked at before.
    pub fn read(&mut self, reader: &Reader, wanted: u64, out: &mut LaneValues) -> u64 {
        if reader.is_loose && matches!(reader.syntax, Syntax::Bool) {
            let is_declared = reader.role() == Role::Declared;
            return self.read_loose_bools(is_declared, &mut out.values) & wanted;
        }
        let mut known = 0;
        if !reader.marks.is_some_and(Marks::are_usual) {
            known = self.read_plain(reader.syntax, wanted, out);
        }
        if known != wanted
            && let Some(marks) = reader.marks
        {
            let readable = self.strip_marks(marks, wanted);
            known = self.read_plain(reader.syntax, wanted & readable, out);
        }
        if !reader.watched_tokens.is_empty() {
            known &= !self.usual_tokens(known);
        }
        if let Some(length) = reader.code_length {
            known &= self.unmarked_with_length(length as u64);
        }
        if reader.watches_null_marker {
            known &= !self.holding(NULL_MARKER);
        }
        // Only the plain reader tells a missing number from one that rounds to the same value.
        for number in &reader.missing_numbers {
            for &bits in &number.lane_values {
                known &= !dispatch!(self.level, |simd| lanes_equal(simd, &out.values, bits));
            }
        }
        known
    }

    fn read_plain(&self, syntax: Syntax, wanted: u64, out: &mut LaneValues) -> u64 {
        let LaneValues { values, scratch } = out;
        let known = match syntax {
            _ if wanted == 0 => 0,
            Syntax::Integer(syntax) => number::read_integers(self, syntax, wanted, scratch, values),
            Syntax::Real(syntax) => number::read_reals(self, syntax, wanted, scratch, values),
            Syntax::Moment(syntax) => calendar::read_moments(self, syntax, wanted, values),
            Syntax::Time(tick_digits) => calendar::read_times(self, tick_digits, wanted, values),
            Syntax::Bool => self.read_bools(values),
            Syntax::Text => self.plain_texts(),
            Syntax::Uuid | Syntax::Other => 0,
        };
        known & wanted
    }
}
