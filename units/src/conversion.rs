//! The exact conversion from one unit to another.
//!
//! The factor is always positive, so a conversion keeps the order of values.

use num_rational::BigRational;
use num_traits::{One, Zero};

use crate::{
    error::{Reason, UnitError},
    unit::Unit,
};

/// The exact map `value × factor + offset` from one unit to another. The factor is positive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conversion {
    /// The size of the source unit, in target units.
    pub factor: BigRational,
    /// The source unit's zero, in target units.
    pub offset: BigRational,
}

impl Conversion {
    /// The conversion that changes nothing.
    pub fn identity() -> Self {
        Self {
            factor: BigRational::one(),
            offset: BigRational::zero(),
        }
    }

    /// The conversion between two units, which must have the same dimension and kind.
    pub fn between(from: &Unit, to: &Unit) -> Result<Self, UnitError> {
        let source = from.scale();
        let target = to.scale();
        if source.dimension != target.dimension {
            let from = from.to_string();
            let to = to.to_string();
            let reason = if source.dimension_in_radians() == target.dimension_in_radians() {
                Reason::IrrationalFactor { from, to }
            } else {
                Reason::DifferentDimensions { from, to }
            };
            return Err(UnitError(reason));
        }
        if source.kind != target.kind {
            return Err(UnitError(Reason::DifferentKinds {
                from: from.to_string(),
                from_kind: source.kind,
                to: to.to_string(),
                to_kind: target.kind,
            }));
        }
        Ok(Self {
            factor: &source.factor / &target.factor,
            offset: (&source.offset - &target.offset) / &target.factor,
        })
    }

    /// Whether it changes nothing.
    pub fn is_identity(&self) -> bool {
        self.factor.is_one() && self.offset.is_zero()
    }

    /// Converts a value.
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
        // Each case is two equal quantities.
        let table = [
            "69.8 degF 21 °C",
            "273.15 K 0 degC",
            "-40 degC -40 degF",
            "9 delta_degF 5 delta_K",
            "110 cm 1.1 m",
            "1 mi 5280 ft",
            "1 ft 12 in",
            "1 in 2.54 cm",
            "1 lb 16 oz",
            "1 lb 453.59237 g",
            "36 km/h 10 m/s",
            "1 d 1440 min",
            "100 mg/dL 1 g/L",
            "1 kg*m/s^2 1 N",
            "1 kWh 3.6 MJ",
            "1 kcal 4184 J",
            "1 atm 1013.25 hPa",
            "1 bar 1000 mbar",
            "1 mmHg 133.322387415 Pa",
            "1 cm[H2O] 98.0665 Pa",
            "1 wk 168 h",
            "1 psi 1 lbf/in^2",
            "1 % 10000 ppm",
            "50 % 0.5 1",
            "1 µm 1000 nm",
            "1 m² 10000 cm2",
            "1 J/(kg*K) 1 J/kg/delta_degC",
            "60 1/min 1 Hz",
            "1 s^-1 1 Hz",
            "1 V/A 1 Ω",
            "1 mL 1 cm³",
            "1 deg 60 arcmin",
        ];
        for case in table {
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
    fn spellings_of_cf_and_ucum_mean_what_their_standards_say() {
        for (spelling, plain) in [
            ("m s-1", "m/s"),
            ("ms-1", "kHz"),
            ("kg m-2 s-1", "kg/(m^2*s)"),
            ("W m**-2", "W/m^2"),
            ("km / h", "km/h"),
            ("kg.m/s2", "N"),
            ("meters second-1", "m/s"),
            ("millibars", "hPa"),
            ("micromoles/liter", "umol/L"),
            ("degree_Celsius", "degC"),
            ("degrees_C", "degC"),
            ("Cel", "degC"),
            ("[degF]", "degF"),
            ("degK", "K"),
            ("degrees_north", "deg"),
            ("mm[Hg]", "mmHg"),
            ("[lb_av]/[in_i]2", "lb/in^2"),
            ("10*3/uL", "10^9/L"),
            ("1e-3", "‰"),
            ("{beats}/min", "1/min"),
            ("/min", "min-1"),
            ("mL{total}", "cm3"),
        ] {
            let unit: Unit = spelling.parse().unwrap();
            assert_eq!(unit, plain.parse().unwrap(), "{spelling}");
            let printed = unit.to_string();
            assert!(!printed.contains(' '), "{printed}");
            assert_eq!(unit, printed.parse().unwrap(), "{printed}");
        }
    }

    #[test]
    fn words_in_a_header_are_not_taken_for_a_product() {
        let is_common = |text: &str| crate::is_in_common_use(&text.parse().unwrap());
        for text in ["m s-1", "kg m-2", "degree_Celsius", "Cel", "mm[Hg]", "dbar"] {
            assert!(is_common(text), "{text}");
        }
        for text in ["in kg", "in m/s", "1 day", "t.m", "{score}"] {
            assert!(!is_common(text), "{text}");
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
            "W/m2 K",
            "mL/kg.min",
            "mm[Hg",
            "[in]",
            "10*",
            "100 g",
            "m{a",
            "kiloday",
            "days since 1970-01-01",
            &"(".repeat(999),
        ] {
            assert!(text.parse::<Unit>().is_err(), "{text}");
        }
    }
}
