//! Picks the reader of lanes for a column's syntax.

use super::{calendar, fields::FieldLanes, number, words::Words};
use crate::field::syntax::Syntax;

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
    pub fn read(&self, syntax: Syntax, wanted: u64, out: &mut LaneValues) -> u64 {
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
