//! Takes the marks off numbers in lanes, so that `number` can read them.
//!
//! Nothing is copied. The start and the length of a lane move inwards, and its head is rewritten:
//!
//! ```text
//! text              ($1,200.50)
//! body                1,200.50     without the brackets and the symbol
//! gap closed           1200.50     the head's first digits move up by one byte
//! sign put back       -1200.50
//! ```
//!
//! `number` takes the first eight bytes from the head and the others from the text. Where those
//! still hold a thousands mark, it refuses the lane, and the plain reader gets it.

use tamis_core::dispatch;

use super::{
    fields::FieldLanes,
    words::{
        bytes_down, bytes_up, digit_values, each_lane, excess, lanes_equal, low_bytes, non_digits,
    },
};
use crate::field::marks::{Marks, NO_BYTE};

impl FieldLanes<'_> {
    /// Rewrites each `wanted` lane without its marks. Returns the lanes that may then be read as
    /// numbers.
    pub(super) fn strip_marks(&mut self, marks: Marks, wanted: u64) -> u64 {
        let has_only_symbol = marks.symbol_length > 0 && marks.thousands == NO_BYTE;
        if has_only_symbol && self.strip_symbol_in_heads(marks, wanted) {
            return wanted;
        }
        self.strip_any_marks(marks)
    }

    /// The usual case, which needs no load: each `wanted` lane fits in its head, and starts or ends
    /// with the symbol. Otherwise it changes nothing, and returns false.
    fn strip_symbol_in_heads(&mut self, marks: Marks, wanted: u64) -> bool {
        dispatch!(self.level, |simd| {
            let Marks {
                symbol,
                symbol_length,
                ..
            } = marks;
            let prefix = if marks.is_currency { symbol } else { u64::MAX };
            let symbol_mask = low_bytes(symbol_length);
            let mut fits = [0; 64];
            for (lane, fits) in fits.iter_mut().enumerate() {
                let head = self.heads[lane];
                let length = self.lengths[lane];
                let has_prefix = head & symbol_mask == prefix;
                let has_suffix = bytes_down(head, excess(length, symbol_length)) == symbol;
                *fits = u64::from((has_prefix | has_suffix) & (length as i64 <= 8));
            }
            if wanted & !lanes_equal(simd, &fits, 1) != 0 {
                return false;
            }
            for lane in 0..64 {
                let head = self.heads[lane];
                let before = if head & symbol_mask == prefix {
                    symbol_length
                } else {
                    0
                };
                let length = excess(self.lengths[lane], symbol_length);
                self.heads[lane] = bytes_down(head, before) & low_bytes(length);
                self.starts[lane] += before;
                self.lengths[lane] = length;
            }
            true
        })
    }

    fn strip_any_marks(&mut self, marks: Marks) -> u64 {
        dispatch!(self.level, |simd| {
            let symbol_mask = low_bytes(marks.symbol_length);
            // The symbol and a closing bracket are both in the last four bytes.
            let tails = self.words_at(|lane| excess(self.lengths[lane], 4));
            let mut negatives = [0; 64];
            let mut refused = [0; 64];
            for lane in 0..64 {
                let length = self.lengths[lane];
                let tail = bytes_up(tails[lane], excess(4, length));
                let first = self.heads[lane] & 0xff;
                let has_brackets = u64::from(
                    marks.is_currency & (first == b'('.into()) & (tail >> 24 & 0xff == b')'.into()),
                );
                let negative = has_brackets | u64::from(first == b'-'.into());
                let sign = negative | u64::from(first == marks.plus);
                let start = bytes_down(self.heads[lane], sign);
                let has_prefix = marks.is_currency & (start & symbol_mask == marks.symbol);
                let end = bytes_down(tail, 4 - has_brackets - marks.symbol_length);
                let has_suffix = !has_prefix & (end & symbol_mask == marks.symbol);
                let before = sign + if has_prefix { marks.symbol_length } else { 0 };
                let after = has_brackets + if has_suffix { marks.symbol_length } else { 0 };
                self.starts[lane] += before;
                self.lengths[lane] = excess(length, before + after);
                negatives[lane] = negative;
                refused[lane] = u64::from(marks.is_percent & !has_suffix);
            }

            let bodies = self.words_at(|_| 0);
            let shifted = if marks.thousands == NO_BYTE {
                bodies
            } else {
                self.words_at(|_| 1)
            };
            let heads = each_lane(|lane| bodies[lane] & low_bytes(self.lengths[lane]));
            for lane in 0..64 {
                let body = heads[lane];
                let leading = leading_group(body, marks.thousands);
                let closed = body & leading | shifted[lane] & !leading;
                let gap = u64::from(leading != 0);
                let length = self.lengths[lane] - gap;
                let unsigned = if gap != 0 {
                    closed & low_bytes(length)
                } else {
                    body
                };
                let negative = negatives[lane];
                refused[lane] |= u64::from(body & 0xff == b'-'.into());
                self.heads[lane] = if negative != 0 {
                    unsigned << 8 | u64::from(b'-')
                } else {
                    unsigned
                };
                self.starts[lane] = self.starts[lane] + gap - negative;
                self.lengths[lane] = length + negative;
            }
            lanes_equal(simd, &refused, 0)
        })
    }
}

/// A mask of the digits before the first thousands mark, or zero unless that mark is well placed:
/// `12,345.6` gives `0xffff`, and `12,34.56` and `0,123` give zero.
#[inline(always)]
fn leading_group(body: u64, mark: u64) -> u64 {
    /// After the leading digits: a mark, three digits, and no fourth.
    const GROUP: u64 = 0x80_00_00_00_80;
    const GROUP_MASK: u64 = 0xff_ff_ff_ff_ff;
    let others = non_digits(digit_values(body));
    let mut leading = 0;
    for digits in 1..=3 {
        let mask = (1 << (8 * digits)) - 1;
        let fits = (others & (GROUP_MASK << (8 * digits) | mask) == GROUP << (8 * digits))
            & (body >> (8 * digits) & 0xff == mark);
        leading |= if fits { mask } else { 0 };
    }
    if body & 0xff == b'0'.into() {
        0
    } else {
        leading
    }
}
