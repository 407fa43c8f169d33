//! The named units and the SI prefixes.

use num_rational::BigRational;
use num_traits::{One, Zero};

use crate::{
    exact::{decimal, scaled},
    unit::{Kind, Scale},
};

/// In the order of `Dimension`.
const BASES: [&str; 9] = ["m", "g", "s", "A", "K", "mol", "cd", "rad", "deg"];

/// Spellings, whether prefixes apply, and the definition: a factor and a unit.
const DERIVED: &[(&str, bool, &str, &str)] = &[
    ("Hz Bq", true, "1", "1/s"),
    ("N", true, "1", "kg*m/s^2"),
    ("Pa", true, "1", "N/m^2"),
    ("J", true, "1", "N*m"),
    ("W", true, "1", "J/s"),
    ("C", true, "1", "A*s"),
    ("V", true, "1", "W/A"),
    ("F", true, "1", "C/V"),
    ("ohm Ohm \u{3a9} \u{2126}", true, "1", "V/A"),
    ("S", true, "1", "A/V"),
    ("Wb", true, "1", "V*s"),
    ("T", true, "1", "Wb/m^2"),
    ("H", true, "1", "Wb/A"),
    ("sr", true, "1", "rad^2"),
    ("lm", true, "1", "cd*sr"),
    ("lx", true, "1", "lm/m^2"),
    ("Gy Sv", true, "1", "J/kg"),
    ("kat", true, "1", "mol/s"),
    ("L l", true, "1", "dm^3"),
    ("bar", true, "100000", "Pa"),
    ("cal", true, "4.184", "J"),
    ("Wh", true, "3600", "J"),
    ("Ah", true, "3600", "C"),
    ("eV", true, "1.602176634e-19", "J"),
    ("t", false, "1000", "kg"),
    ("ha", false, "10000", "m^2"),
    ("sec", false, "1", "s"),
    ("min", false, "60", "s"),
    ("h hr", false, "3600", "s"),
    ("d day", false, "86400", "s"),
    ("in", false, "2.54", "cm"),
    ("ft", false, "12", "in"),
    ("yd", false, "3", "ft"),
    ("mi", false, "5280", "ft"),
    ("nmi", false, "1852", "m"),
    ("mph", false, "1", "mi/h"),
    ("kn", false, "1", "nmi/h"),
    ("lb", false, "0.45359237", "kg"),
    ("oz", false, "1/16", "lb"),
    ("lbf", false, "9.80665", "lb*m/s^2"),
    ("atm", false, "101325", "Pa"),
    ("psi", false, "1", "lbf/in^2"),
    ("mmHg", false, "133.322387415", "Pa"),
    ("% percent", false, "1e-2", "1"),
    ("‰", false, "1e-3", "1"),
    ("ppm", false, "1e-6", "1"),
    ("ppb", false, "1e-9", "1"),
    ("°", false, "1", "deg"),
    ("arcmin", false, "1/60", "deg"),
    ("arcsec", false, "1/3600", "deg"),
];

/// Spellings, kind, kelvins per degree, and the kelvins at zero.
const TEMPERATURES: &[(&str, Kind, &str, &str)] = &[
    ("degC °C ℃", Kind::Point, "1", "273.15"),
    ("degF °F ℉", Kind::Point, "5/9", "45967/180"),
    ("delta_K delta_degC", Kind::Difference, "1", "0"),
    ("delta_degF", Kind::Difference, "5/9", "0"),
];

const PREFIXES: &[(&str, i32)] = &[
    ("Q", 30),
    ("R", 27),
    ("Y", 24),
    ("Z", 21),
    ("E", 18),
    ("P", 15),
    ("T", 12),
    ("G", 9),
    ("M", 6),
    ("k", 3),
    ("h", 2),
    ("da", 1),
    ("d", -1),
    ("c", -2),
    ("m", -3),
    ("u", -6),
    ("\u{b5}", -6),
    ("\u{3bc}", -6),
    ("n", -9),
    ("p", -12),
    ("f", -15),
    ("a", -18),
    ("z", -21),
    ("y", -24),
    ("r", -27),
    ("q", -30),
];

pub(crate) fn one() -> Scale {
    Scale {
        dimension: [0; 9],
        kind: Kind::Plain,
        factor: BigRational::one(),
        offset: BigRational::zero(),
    }
}

/// A whole name wins over a prefixed reading: `min` is a minute, and `Pa` is a pascal.
pub(crate) fn lookup(name: &str) -> Option<Scale> {
    named(name).map(|(scale, _)| scale).or_else(|| {
        PREFIXES.iter().find_map(|&(prefix, exponent)| {
            let (scale, takes_prefix) = named(name.strip_prefix(prefix)?)?;
            takes_prefix.then(|| Scale {
                factor: &scale.factor * scaled(1, exponent),
                ..scale
            })
        })
    })
}

fn named(name: &str) -> Option<(Scale, bool)> {
    let spells = |spellings: &str| spellings.split(' ').any(|spelling| spelling == name);
    if let Some(base) = BASES.iter().position(|base| *base == name) {
        let mut scale = Scale {
            kind: if name == "K" {
                Kind::Point
            } else {
                Kind::Plain
            },
            ..one()
        };
        scale.dimension[base] = 1;
        return Some((scale, name != "deg"));
    }
    if let Some(&(_, kind, factor, offset)) = TEMPERATURES.iter().find(|row| spells(row.0)) {
        return Some((
            Scale {
                kind,
                factor: number(factor)?,
                offset: number(offset)?,
                ..named("K")?.0
            },
            false,
        ));
    }
    let &(_, takes_prefix, factor, unit) = DERIVED.iter().find(|row| spells(row.0))?;
    let scale = crate::syntax::parse(unit).ok()?;
    Some((
        Scale {
            factor: &scale.factor * number(factor)?,
            ..scale
        },
        takes_prefix,
    ))
}

fn number(text: &str) -> Option<BigRational> {
    let (top, bottom) = text.split_once('/').unwrap_or((text, "1"));
    Some(decimal(top)? / decimal(bottom)?)
}
