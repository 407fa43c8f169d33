//! Kernels: each answers one test for 64 rows at a time.
//!
//! A kernel is given the rows that still matter (`care`). It skips words without any, and what it
//! says of other rows is arbitrary.
//!
//! - `keys`: a range or a set on a 64-bit lane.
//! - `texts`: a set of byte strings, through `keys`.
//! - `pattern`: `like`, `ilike` and `matches`.
//! - `pair`: column against column.
//! - `affine`: exact arithmetic between scales and units.

mod affine;
mod keys;
mod pair;
mod pattern;
mod texts;

pub use affine::Affine;
use keys::Keys;
pub use pair::Pair;
pub use pattern::Pattern;
use texts::Texts;

use crate::bind::Test;
use tamis_core::{
    bits,
    column::Values,
    dispatch,
    simd::{Lanes, Level},
    types::PhysicalType,
    value::Cell,
};

/// A test, with the cheapest way to answer it.
#[derive(Clone, Debug)]
pub struct Kernel {
    pub test: Test,
    method: Method,
}

#[derive(Clone, Debug)]
enum Method {
    /// The test holds all that is needed.
    Direct,
    Keys(Keys),
    Texts(Box<Texts>),
}

impl Kernel {
    pub fn new(test: Test, lane: PhysicalType) -> Self {
        let method = match (&test, lane) {
            (Test::Keys(_, ranges), PhysicalType::I64 | PhysicalType::U64 | PhysicalType::F64) => {
                Method::Keys(Keys::new(ranges, lane))
            }
            (Test::Texts(_, ranges), _) => Method::Texts(Box::new(Texts::new(ranges))),
            _ => Method::Direct,
        };
        Self { test, method }
    }

    /// A word for the method, and a rough cost for each row.
    pub fn name_and_cost(&self, lane: PhysicalType) -> (&'static str, u32) {
        match (&self.method, &self.test) {
            (Method::Keys(keys), _) => keys.name_and_cost(),
            (Method::Texts(texts), _) => ("text", 20 + texts.cost()),
            (_, Test::Keys(..)) if lane == PhysicalType::Bit => ("bits", 1),
            (_, Test::Pattern { pattern, .. }) => pattern.name_and_cost(),
            (_, Test::Pair { pair, .. }) => pair.name_and_cost(),
            (_, Test::Presence { .. }) => ("presence", 1),
            (_, Test::Intersects(..)) => ("box", 0),
            _ => ("wide", 12),
        }
    }

    /// Says for which rows the test holds, taking every value as present. `other` is the right side
    /// of a pair.
    pub fn run(
        &self,
        level: Level,
        values: Values<'_>,
        other: Values<'_>,
        care: &[u64],
        hits: &mut [u64],
    ) {
        match (&self.method, &self.test, values) {
            (Method::Keys(keys), ..) => dispatch!(level, |simd| keys.run(simd, values, care, hits)),
            (Method::Texts(texts), Test::Texts(_, ranges), Values::Bytes(bytes)) => {
                dispatch!(level, |simd| texts.run(simd, ranges, bytes, care, hits));
            }
            (_, Test::Keys(_, ranges), Values::Bits(bits)) => {
                let [if_clear, if_set] = [0, 1].map(|bit| all_or_none(ranges.contains(&bit)));
                hits.fill(!0);
                bits.intersect(hits);
                hits.iter_mut()
                    .for_each(|word| *word = *word & if_set | !*word & if_clear);
            }
            (_, Test::Keys(_, ranges), _) => {
                each_row(
                    care,
                    hits,
                    false,
                    |row| matches!(values.cell(row), Cell::Int(key) if ranges.contains(&key)),
                );
            }
            (
                _,
                Test::Pattern {
                    pattern, negated, ..
                },
                Values::Bytes(bytes),
            ) => {
                each_row(care, hits, *negated, |row| pattern.matches(bytes.get(row)));
            }
            (_, Test::Pair { pair, negated, .. }, _) => {
                dispatch!(level, |simd| pair.run(simd, [values, other], care, hits));
                hits.iter_mut()
                    .for_each(|hit| *hit ^= all_or_none(*negated));
            }
            _ => hits.fill(!0),
        }
    }
}

#[inline(always)]
pub fn all_or_none(all: bool) -> u64 {
    0u64.wrapping_sub(all.into())
}

#[inline(always)]
fn each_row(care: &[u64], hits: &mut [u64], negated: bool, mut holds: impl FnMut(usize) -> bool) {
    for (index, (hit, &care)) in hits.iter_mut().zip(care).enumerate() {
        *hit = bits::retain(care, |bit| holds(64 * index + bit)) ^ all_or_none(negated);
    }
}

/// The truths of an expression on the vectors of some [`Lanes`].
macro_rules! word {
    ($simd:ident, |$($vector:ident in $lanes:ident),*| $mask:expr) => {
        $simd.word(#[inline(always)] |row| { $(let $vector = $simd.load($lanes, row);)* $mask })
    };
}
use word;

/// A column read as 64-bit lanes, 64 rows at a time: in place where it can be, and otherwise
/// through a copy.
struct Words<'a> {
    values: Values<'a>,
    whole: &'a [Lanes],
    spare: Lanes,
}

impl<'a> Words<'a> {
    #[inline(always)]
    fn new(values: Values<'a>) -> Self {
        Self {
            values,
            whole: values.lanes().unwrap_or_default().as_chunks().0,
            spare: [0; 64],
        }
    }

    #[inline(always)]
    fn get(&mut self, index: usize) -> &Lanes {
        match self.whole.get(index) {
            Some(lanes) => lanes,
            None => {
                widen(&self.values, 64 * index, &mut self.spare);
                &self.spare
            }
        }
    }
}

/// Kept out of the kernels, which would each hold a loop for every narrow type.
#[inline(never)]
fn widen(values: &Values<'_>, start: usize, out: &mut Lanes) {
    dispatch!(Level::best(), |_| values.widen(start, out));
}
