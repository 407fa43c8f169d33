//! What a unit means, whatever its spelling. Two units are equal if their scales are.

use std::fmt;

use num_rational::BigRational;
use num_traits::{One, Zero};

/// The number of base units.
pub(crate) const BASE_COUNT: usize = 9;

/// The exponents of length, mass, time, current, temperature, amount, luminous intensity, radians
/// and degrees.
///
/// Radians and degrees are separate because the factor between them is not rational.
pub(crate) type Dimension = [i32; BASE_COUNT];

/// The position of temperature in a [`Dimension`].
pub(crate) const TEMPERATURE: usize = 4;
/// The position of radians.
pub(crate) const RADIANS: usize = 7;
/// The position of degrees of angle.
pub(crate) const DEGREES: usize = 8;

/// Tells a temperature from a difference of temperatures, since only the first has an offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Any quantity but a temperature on its own.
    Plain,
    /// A temperature, such as `degC`.
    Point,
    /// A difference of temperatures, such as `delta_degC`.
    Difference,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Plain => "a plain quantity",
            Self::Point => "a point on a scale",
            Self::Difference => "a difference",
        })
    }
}

/// What a unit means: `value × factor + offset` is the value in base units.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Scale {
    /// What the unit measures.
    pub dimension: Dimension,
    /// Only units of one kind convert to each other.
    pub kind: Kind,
    /// The size of the unit, in base units.
    pub factor: BigRational,
    /// Where its zero lies, in base units.
    pub offset: BigRational,
}

impl Scale {
    /// The scale of a pure number.
    pub fn one() -> Self {
        Self {
            dimension: [0; BASE_COUNT],
            kind: Kind::Plain,
            factor: BigRational::one(),
            offset: BigRational::zero(),
        }
    }

    /// The dimension that it would have if degrees were counted as radians.
    pub fn dimension_in_radians(&self) -> Dimension {
        let mut dimension = self.dimension;
        dimension[RADIANS] += dimension[DEGREES];
        dimension[DEGREES] = 0;
        dimension
    }
}
