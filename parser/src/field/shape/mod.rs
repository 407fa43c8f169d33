//! Checkers and decoders for the common spellings, on the 32 bytes at the start of a field.
//!
//! A shape may fail to know a valid field, which then takes the plain decoder. It never accepts an invalid one.

mod calendar;
mod number;

pub use calendar::{Date, LEAST, SPAN, Stamp};
pub use number::{Integer, Real, digit_bits, last_digits};
use tamis_units::exact::FloatWidth;
use tamis_vm::{
    simd::{Simd, eight_digits},
    types::{DataType, Resolution, traits},
};

use super::{Role, dense::Dense, reader::reads_iso, sieve::Sieve};
use crate::dialect::Rules;

/// The start of a field and whatever follows it. The byte after a field is never a digit.
pub type Head = [u8; 32];

#[inline(always)]
pub fn head(data: &[u8], start: usize) -> &Head {
    data[start..start + 32].try_into().unwrap_or(&[0; 32])
}

/// 32 of one byte and 32 of another, so that the [`head`] at `n` ends in `n` of the second.
pub const fn tails(first: u8, second: u8) -> [u8; 64] {
    let (mut tails, mut at) = ([first; 64], 32);
    while at < 64 {
        tails[at] = second;
        at += 1;
    }
    tails
}

pub trait Shape: Sieve + Dense {
    /// Whether `head[..len]` is sure to be valid.
    fn fits<S: Simd>(self, simd: S, head: &Head, len: usize) -> bool;

    /// The lane's bits for a field that fits, if they can be had quickly. An empty field gives anything.
    fn value<S: Simd>(self, simd: S, data: &[u8], start: usize, len: usize) -> Option<i64>;
}

/// The shape for a column.
#[derive(Clone, Copy, Debug)]
pub enum Known {
    Integer(Integer<false>),
    InferredInteger(Integer<true>),
    Real(Real<false>),
    InferredReal(Real<true>),
    Bool(Bool),
    Date(Date),
    Stamp(Stamp),
    Nothing(Nothing),
}

/// Evaluates an expression with the shape that a [`Known`] holds.
macro_rules! with_shape {
    ($known:expr, |$shape:ident| $body:expr) => {
        with_shape!($known, $shape, $body, Integer InferredInteger Real InferredReal Bool Date Stamp Nothing)
    };
    ($known:expr, $shape:ident, $body:expr, $($variant:ident)*) => {
        match $known { $(Known::$variant($shape) => $body,)* }
    };
}
pub(super) use with_shape;

impl Known {
    pub fn new(data_type: DataType, role: Role, rules: &Rules) -> Self {
        let (kind, inferred) = (traits(data_type), role == Role::Inferred);
        let real = |whole: u32, fraction: u32, double: bool| match inferred {
            true => Self::InferredReal(Real { mark: rules.decimal, whole, fraction, double }),
            false => Self::Real(Real { mark: rules.decimal, whole, fraction, double }),
        };
        match (data_type, kind.float) {
            _ if role == Role::Empty => Self::Nothing(Nothing),
            (_, Some(width)) => real(
                if width == FloatWidth::Half {
                    4
                } else if inferred {
                    15
                } else {
                    31
                },
                31,
                width == FloatWidth::Double,
            ),
            (DataType::Decimal(precision, scale), _) => real((precision - scale).into(), scale.into(), false),
            (DataType::Bool, _) => match rules.bool_words.each_ref().map(|words| tagged(&words[0])) {
                [Some(no), Some(yes)] => Self::Bool(Bool([no, yes])),
                _ => Self::Nothing(Nothing),
            },
            (DataType::Date, _) if reads_iso(rules) => Self::Date(Date),
            (DataType::DateTime(Resolution::Nanos), _) if reads_iso(rules) => Self::Stamp(Stamp { zoned: true }),
            (DataType::LocalDateTime(Resolution::Nanos), _) if reads_iso(rules) => Self::Stamp(Stamp { zoned: false }),
            _ if kind.family == tamis_vm::types::Family::Number => {
                let (digits, sign) =
                    (kind.range.end().ilog10() as usize, if *kind.range.start() < 0 { b'-' } else { b'0' });
                if inferred {
                    Self::InferredInteger(Integer { digits, sign })
                } else {
                    Self::Integer(Integer { digits, sign })
                }
            }
            _ => Self::Nothing(Nothing),
        }
    }
}

/// The eight bytes from `at`, which is at most 24.
#[inline(always)]
fn eight(head: &Head, at: usize) -> u64 {
    u64::from_le_bytes(*head[at.min(24)..].first_chunk().unwrap_or(&[0; 8]))
}

/// The value of the first `count` digits of `word`, from 0 to 8.
#[inline(always)]
fn digits_value(word: u64, count: usize) -> u64 {
    let half = (32 - 4 * count as u32) & 63;
    eight_digits(word << half << half & 0x0f0f_0f0f_0f0f_0f0f)
}

const POWERS: [u64; 32] = {
    let (mut powers, mut exponent) = ([1u64; 32], 1);
    while exponent < 20 {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// Up to seven bytes and their number in one word, so that one compare tells whether two texts are equal.
#[inline(always)]
pub fn tag(head: &Head, len: usize) -> u64 {
    let len = len.min(8);
    eight(head, 0) & ((1 << (8 * len.min(7))) - 1) | (len as u64) << 56
}

pub fn tagged(text: &[u8]) -> Option<u64> {
    let mut head = [0; 32];
    head[..7].get_mut(..text.len())?.copy_from_slice(text);
    Some(tag(&head, text.len()))
}

/// The [`tag`] of the first word for false, and for true.
#[derive(Clone, Copy, Debug)]
pub struct Bool(pub(super) [u64; 2]);

impl Shape for Bool {
    #[inline(always)]
    fn fits<S: Simd>(self, _: S, head: &Head, len: usize) -> bool {
        (tag(head, len) == self.0[0]) | (tag(head, len) == self.0[1])
    }

    #[inline(always)]
    fn value<S: Simd>(self, _: S, data: &[u8], start: usize, len: usize) -> Option<i64> {
        let head = head(data, start);
        Some((tag(head, len) == self.0[1]).into())
    }
}

/// Knows no spelling.
#[derive(Clone, Copy, Debug)]
pub struct Nothing;

impl Shape for Nothing {
    #[inline(always)]
    fn fits<S: Simd>(self, _: S, _: &Head, _: usize) -> bool {
        false
    }

    #[inline(always)]
    fn value<S: Simd>(self, _: S, _: &[u8], _: usize, _: usize) -> Option<i64> {
        None
    }
}
