//! A unit, and the exact conversion between two of them.

use std::{fmt, str::FromStr, sync::Arc};

use num_rational::BigRational;
use num_traits::{One, Zero};

/// Exponents of length, mass, time, current, temperature, amount, luminous intensity, radians and
/// degrees.
///
/// Radians and degrees are apart because the factor between them is not rational.
pub(crate) type Dimension = [i32; 9];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Plain,
    Point,
    Difference,
}

/// What a unit means: `value × factor + offset` is the value in SI base units.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Scale {
    pub dimension: Dimension,
    pub kind: Kind,
    pub factor: BigRational,
    pub offset: BigRational,
}

/// A unit of measurement, such as `degC` or `kg*m/s^2`.
///
/// Two spellings of one unit (`°C` and `degC`, `L` and `dm^3`) are equal.
#[derive(Clone)]
pub struct Unit(Arc<(Box<str>, Scale)>);

/// Why text is not a unit, or why two units do not convert.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct UnitError(pub(crate) String);

impl FromStr for Unit {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        let text = text.trim();
        Ok(Self(Arc::new((text.into(), crate::syntax::parse(text)?))))
    }
}

impl PartialEq for Unit {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0.1 == other.0.1
    }
}

impl Eq for Unit {}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.0)
    }
}

impl fmt::Debug for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The exact map `value × factor + offset` from one unit to another. The factor is positive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conversion {
    pub factor: BigRational,
    pub offset: BigRational,
}

impl Conversion {
    pub fn identity() -> Self {
        Self {
            factor: BigRational::one(),
            offset: BigRational::zero(),
        }
    }

    pub fn between(from: &Unit, to: &Unit) -> Result<Self, UnitError> {
        let (source, target) = (&from.0.1, &to.0.1);
        if source.dimension != target.dimension {
            let apart = |s: &Scale| (s.dimension[..7].to_vec(), s.dimension[7] + s.dimension[8]);
            return Err(UnitError(if apart(source) == apart(target) {
                format!("{from} and {to} differ by a factor of π, so they have no exact conversion")
            } else {
                format!("{from} and {to} measure different things")
            }));
        }
        if source.kind != target.kind {
            let describe = |kind| match kind {
                Kind::Plain => "a plain quantity",
                Kind::Point => "a point on a scale",
                Kind::Difference => "a difference",
            };
            return Err(UnitError(format!(
                "{from} is {} and {to} is {}",
                describe(source.kind),
                describe(target.kind)
            )));
        }
        Ok(Self {
            factor: &source.factor / &target.factor,
            offset: (&source.offset - &target.offset) / &target.factor,
        })
    }

    pub fn is_identity(&self) -> bool {
        self.factor.is_one() && self.offset.is_zero()
    }

    pub fn apply(&self, value: &BigRational) -> BigRational {
        value * &self.factor + &self.offset
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::exact::decimal;

    fn conversion(from: &str, to: &str) -> Result<Conversion, UnitError> {
        Conversion::between(&from.parse()?, &to.parse()?)
    }

    #[test]
    fn conversions_follow_the_definitions() {
        let table = "69.8 degF 21 °C; 273.15 K 0 degC; -40 degC -40 degF; 9 delta_degF 5 delta_K; 110 cm 1.1 m; \
            1 mi 5280 ft; 1 ft 12 in; 1 in 2.54 cm; 1 lb 16 oz; 1 lb 453.59237 g; 36 km/h 10 m/s; 1 d 1440 min; \
            100 mg/dL 1 g/L; 1 kg*m/s^2 1 N; 1 kWh 3.6 MJ; 1 kcal 4184 J; 1 atm 1013.25 hPa; 1 bar 1000 mbar; \
            1 mmHg 133.322387415 Pa; 1 psi 1 lbf/in^2; 1 % 10000 ppm; 50 % 0.5 1; 1 µm 1000 nm; 1 m² 10000 cm2; \
            1 J/(kg*K) 1 J/kg/delta_degC; 60 1/min 1 Hz; 1 s^-1 1 Hz; 1 V/A 1 Ω; 1 mL 1 cm³; 1 deg 60 arcmin";
        for case in table.split(';') {
            let [value, from, wanted, to] = case.split_whitespace().collect::<Vec<_>>()[..] else {
                panic!("{case}")
            };
            assert_eq!(
                conversion(from, to)
                    .unwrap()
                    .apply(&decimal(value).unwrap()),
                decimal(wanted).unwrap(),
                "{case}"
            );
        }
    }

    #[test]
    fn other_dimensions_and_kinds_are_refused() {
        for (from, to) in [
            ("m", "s"),
            ("degC", "delta_degC"),
            ("K", "delta_K"),
            ("deg", "rad"),
            ("%", "deg"),
        ] {
            assert!(conversion(from, to).is_err(), "{from} {to}");
        }
    }

    #[test]
    fn malformed_and_runaway_units_are_refused() {
        for text in [
            "",
            "m/",
            "(m",
            "m)",
            "m^",
            "m^99",
            "kmi",
            "2",
            "((((km^9)^9)^9)^9)^9",
            "m s",
            &"(".repeat(999),
        ] {
            assert!(text.parse::<Unit>().is_err(), "{text}");
        }
    }
}
