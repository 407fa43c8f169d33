//! Exact numbers, with the infinities and NaN.
//!
//! Arithmetic uses 128-bit fractions while they are enough, and big rationals after that. **Nothing
//! here rounds unless its name says so.** An exact zero has no sign.

use std::{cmp::Ordering, fmt};

use num_rational::BigRational;
use num_traits::{Signed, ToPrimitive};
use tamis_units::exact::{FloatWidth, MAX_EXACT_INTEGER, scaled};

use crate::kernel::Fraction;

/// A number.
#[derive(Clone, Debug)]
pub enum Real {
    /// A fraction of 128-bit integers.
    Small(Fraction),
    /// Any fraction.
    Big(Box<BigRational>),
    /// The shortest decimal of this `Float64`, or an infinity, or NaN.
    Float(f64),
}

/// How a quotient becomes a whole number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// Towards negative infinity.
    Floor,
    /// Towards positive infinity.
    Ceil,
    /// To the nearest, with halves away from zero.
    Round,
}

impl Rounding {
    /// Whether a quotient that was cut towards zero must move one step away from zero.
    #[inline(always)]
    pub fn moves_away(self, is_negative: bool, remainder: u128, divisor: u128) -> bool {
        match self {
            Self::Floor => is_negative && remainder != 0,
            Self::Ceil => !is_negative && remainder != 0,
            Self::Round => remainder >= divisor - remainder,
        }
    }
}

impl From<BigRational> for Real {
    fn from(value: BigRational) -> Self {
        match (value.numer().to_i128(), value.denom().to_i128()) {
            (Some(numerator), Some(denominator)) => Self::Small(Fraction {
                numerator,
                denominator,
            }),
            _ => Self::Big(Box::new(value)),
        }
    }
}

impl Real {
    /// A whole number.
    #[inline]
    pub fn whole(value: i128) -> Self {
        Self::Small(Fraction::whole(value))
    }

    /// The number that a float of this width stands for: its shortest decimal.
    pub fn of_float(float: f64, width: FloatWidth) -> Self {
        if width == FloatWidth::Double || !float.is_finite() {
            return Self::Float(float);
        }
        let (digits, exponent) = width.shortest_digits(float);
        match Fraction::scaled(digits, 10, exponent) {
            Some(fraction) => Self::Small(fraction),
            None => scaled(digits, exponent).into(),
        }
    }

    /// Whether it is neither an infinity nor NaN.
    pub fn is_finite(&self) -> bool {
        !matches!(self, Self::Float(float) if !float.is_finite())
    }

    /// Whether it is NaN.
    pub fn is_nan(&self) -> bool {
        matches!(self, Self::Float(float) if float.is_nan())
    }

    /// -1, 0 or 1 for a finite number, and otherwise the number itself. Next to an infinity, only
    /// this much of a number matters.
    pub fn sign(&self) -> f64 {
        match self {
            Self::Small(fraction) => fraction.numerator.signum() as f64,
            Self::Big(big) => big.numer().signum().to_f64().unwrap_or_default(),
            Self::Float(float) if *float == 0.0 => 0.0,
            Self::Float(float) if float.is_finite() => float.signum(),
            Self::Float(float) => *float,
        }
    }

    /// It as a fraction of 128-bit integers, if it is finite and fits.
    #[inline]
    pub fn small(&self) -> Option<Fraction> {
        match self {
            Self::Small(fraction) => Some(*fraction),
            Self::Float(float) if float.is_finite() => {
                let (digits, exponent) = FloatWidth::Double.shortest_digits(*float);
                Fraction::scaled(digits, 10, exponent)
            }
            _ => None,
        }
    }

    /// It in its lowest terms. It must be finite.
    pub fn big(&self) -> BigRational {
        match self {
            Self::Small(small) => {
                BigRational::new(small.numerator.into(), small.denominator.into())
            }
            Self::Big(big) => (**big).clone(),
            Self::Float(float) => FloatWidth::Double.shortest(*float),
        }
    }

    /// It as an integer, if it is one that fits.
    #[inline]
    pub fn to_integer(&self) -> Option<i128> {
        match self.small() {
            Some(small) if small.denominator == 1 => Some(small.numerator),
            Some(small) => (small.numerator % small.denominator == 0)
                .then(|| small.numerator / small.denominator),
            None => None,
        }
    }

    /// The nearest `Float64`, which is infinite on overflow.
    pub fn nearest(&self) -> f64 {
        let is_exact = |integer: i128| integer.unsigned_abs() <= MAX_EXACT_INTEGER.into();
        match self {
            Self::Float(float) => *float,
            Self::Small(small) if is_exact(small.numerator) && is_exact(small.denominator) => {
                small.numerator as i64 as f64 / small.denominator as i64 as f64
            }
            Self::Small(small) => small.nearest_float().unwrap_or_else(|| {
                let unreduced =
                    BigRational::new_raw(small.numerator.into(), small.denominator.into());
                FloatWidth::Double.nearest(&unreduced)
            }),
            Self::Big(big) => FloatWidth::Double.nearest(big),
        }
    }

    /// One operation, in the narrowest arithmetic that can do it.
    #[inline]
    fn combine(
        &self,
        other: &Self,
        not_finite: fn(f64, f64) -> f64,
        small: fn(Fraction, Fraction) -> Option<Fraction>,
        big: fn(BigRational, BigRational) -> BigRational,
    ) -> Self {
        if !self.is_finite() || !other.is_finite() {
            return Self::Float(not_finite(self.sign(), other.sign()));
        }
        if let (Some(left), Some(right)) = (self.small(), other.small())
            && let Some(result) = small(left, right)
        {
            return Self::Small(result);
        }
        big(self.big(), other.big()).into()
    }

    /// `self + other`.
    pub fn plus(&self, other: &Self) -> Self {
        self.combine(
            other,
            |a, b| a + b,
            |a, b| aligned(a, b, i128::checked_add),
            |a, b| a + b,
        )
    }

    /// `self - other`.
    pub fn minus(&self, other: &Self) -> Self {
        self.combine(
            other,
            |a, b| a - b,
            |a, b| aligned(a, b, i128::checked_sub),
            |a, b| a - b,
        )
    }

    /// `self × other`.
    pub fn times(&self, other: &Self) -> Self {
        self.combine(other, |a, b| a * b, product, |a, b| a * b)
    }

    /// `self / other`, unless `other` is zero.
    pub fn divided_by(&self, other: &Self) -> Option<Self> {
        if other.sign() == 0.0 {
            return None;
        }
        Some(self.combine(other, |a, b| a / b, quotient, |a, b| a / b))
    }

    /// The remainder with the sign of `self`, unless `other` is zero.
    pub fn remainder(&self, other: &Self) -> Option<Self> {
        if other.sign() == 0.0 {
            return None;
        }
        if self.is_finite() && other.sign().is_infinite() {
            return Some(self.clone());
        }
        Some(self.combine(
            other,
            |_, _| f64::NAN,
            |a, b| aligned(a, b, i128::checked_rem),
            |a, b| a % b,
        ))
    }

    /// Its magnitude.
    pub fn abs(&self) -> Self {
        match self {
            Self::Float(float) => Self::Float(float.abs()),
            _ if self.sign() < 0.0 => Self::whole(0).minus(self),
            _ => self.clone(),
        }
    }

    /// It as a whole number. An infinity or NaN stays as it is.
    pub fn rounded(&self, rounding: Rounding) -> Self {
        if !self.is_finite() {
            return self.clone();
        }
        if let Some(small) = self.small() {
            let cut = small.numerator / small.denominator;
            let remainder = (small.numerator % small.denominator).unsigned_abs();
            let moves =
                rounding.moves_away(small.numerator < 0, remainder, small.denominator as u128);
            return Self::whole(cut + i128::from(moves) * small.numerator.signum());
        }
        match rounding {
            Rounding::Floor => self.big().floor().into(),
            Rounding::Ceil => self.big().ceil().into(),
            Rounding::Round => self.big().round().into(),
        }
    }

    /// The order of conditions, in which NaN equals NaN and is above everything else.
    pub fn compare(&self, other: &Self) -> Ordering {
        let compare_floats = |a: f64, b: f64| {
            a.partial_cmp(&b)
                .unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()))
        };
        if let (Self::Float(left), Self::Float(right)) = (self, other) {
            return compare_floats(*left, *right);
        }
        if !self.is_finite() || !other.is_finite() {
            return compare_floats(self.sign(), other.sign());
        }
        if let (Some(left), Some(right)) = (self.small(), other.small())
            && let Some(ordering) = left.checked_cmp(right)
        {
            return ordering;
        }
        // Rounding keeps the order, so numbers whose nearest floats differ need no more work.
        compare_floats(self.nearest(), other.nearest()).then_with(|| self.big().cmp(&other.big()))
    }
}

/// Brings two fractions to one denominator, and combines their numerators.
#[inline]
fn aligned(a: Fraction, b: Fraction, combine: fn(i128, i128) -> Option<i128>) -> Option<Fraction> {
    // Denominators are mostly powers of ten, of which one divides the other.
    let (a_factor, b_factor) = if a.denominator == b.denominator {
        (1, 1)
    } else if a.denominator > b.denominator && a.denominator % b.denominator == 0 {
        (1, a.denominator / b.denominator)
    } else if b.denominator % a.denominator == 0 {
        (b.denominator / a.denominator, 1)
    } else {
        (b.denominator, a.denominator)
    };
    Some(Fraction {
        numerator: combine(
            a.numerator.checked_mul(a_factor)?,
            b.numerator.checked_mul(b_factor)?,
        )?,
        denominator: a.denominator.checked_mul(a_factor)?,
    })
}

fn product(a: Fraction, b: Fraction) -> Option<Fraction> {
    Some(Fraction {
        numerator: a.numerator.checked_mul(b.numerator)?,
        denominator: a.denominator.checked_mul(b.denominator)?,
    })
}

fn quotient(a: Fraction, b: Fraction) -> Option<Fraction> {
    let inverse = Fraction {
        numerator: b.denominator * b.numerator.signum(),
        denominator: b.numerator.checked_abs()?,
    };
    product(a, inverse)
}

/// Equal numbers print alike, as an integer or as a fraction in its lowest terms.
impl fmt::Display for Real {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_finite() {
            write!(f, "{}", self.big())
        } else {
            write!(f, "{}", self.sign())
        }
    }
}
