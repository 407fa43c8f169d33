//! The kind and the length of a value, as bits.
//!
//! The shapes of many values are joined by `|`. One test of bits then says whether a value is like
//! those before it, so that **only a value of a new shape has to be looked at**.

use std::ops::{BitOr, BitOrAssign};

use crate::field::strict::FLOAT64_EXACT_DIGITS;

/// The bit for a number with no whole digits, if there were one. Each digit moves it up.
const WHOLE_BASE: usize = 8;

/// The same for the digits after the point.
const FRACTION_BASE: usize = WHOLE_BASE + FLOAT64_EXACT_DIGITS + 1;

/// The most digits after the point that have a bit.
const MAX_FRACTION_DIGITS: usize = u64::BITS as usize - 1 - FRACTION_BASE;

/// The shape of one value, or a set of shapes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shape(u64);

impl Shape {
    /// The empty set.
    pub const NONE: Self = Self(0);
    /// Every shape.
    pub const ALL: Self = Self(!0);
    /// `null`.
    pub const NULL: Self = Self(1);
    /// `true` or `false`.
    pub const BOOL: Self = Self(1 << 1);
    /// A string without escapes.
    pub const PLAIN_STRING: Self = Self(1 << 2);
    /// A string with an escape.
    pub const ESCAPED_STRING: Self = Self(1 << 3);
    /// Any string.
    pub const STRING: Self = Self(Self::PLAIN_STRING.0 | Self::ESCAPED_STRING.0);
    /// An object or an array.
    pub const NESTED: Self = Self(1 << 4);
    /// A number with an exponent or with many digits, whose shape does not say which types hold it.
    pub const LONG_NUMBER: Self = Self(1 << 5);
    /// Any number.
    pub const NUMBER: Self = Self(!0 << 5);

    /// A number without an exponent that has so many digits before and after its point.
    #[inline(always)]
    pub fn number(whole: usize, fraction: usize) -> Self {
        if whole > FLOAT64_EXACT_DIGITS || fraction > MAX_FRACTION_DIGITS {
            return Self::LONG_NUMBER;
        }
        Self(1 << (WHOLE_BASE + whole) | 1 << (FRACTION_BASE + fraction))
    }

    /// The numbers with at most so many digits before and after their point, but for long ones.
    pub fn numbers_up_to(whole: usize, fraction: usize) -> Self {
        let run = |base: usize, digits: usize| (!0 >> (u64::BITS as usize - 1 - digits)) << base;
        Self(
            run(WHOLE_BASE, whole.min(FLOAT64_EXACT_DIGITS))
                | run(FRACTION_BASE, fraction.min(MAX_FRACTION_DIGITS)),
        )
    }

    /// The numbers of which a float may round some, if none has more than `whole` digits before its
    /// point.
    pub fn numbers_beyond_floats(whole: usize) -> Self {
        let fraction = FLOAT64_EXACT_DIGITS.saturating_sub(whole);
        Self::NUMBER.without(Self::numbers_up_to(whole, fraction))
    }

    /// Whether it has any bit of `other`.
    #[inline(always)]
    pub fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// Its bits that `other` lacks.
    #[inline(always)]
    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl BitOr for Shape {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Shape {
    #[inline(always)]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}
