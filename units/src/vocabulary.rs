//! The named units and the SI prefixes.
//!
//! A derived unit is defined by the text of other units, which the parser expands. No definition
//! may lead back to itself. Numbers are text, such as `2.54` or `5/9`, so that they are exact.

use num_rational::BigRational;

use crate::{
    exact::{decimal, scaled},
    scale::{BASE_COUNT, DEGREES, Kind, Scale, TEMPERATURE},
};

/// The base units, in the order of a `Dimension`.
const BASES: [&str; BASE_COUNT] = ["m", "g", "s", "A", "K", "mol", "cd", "rad", "deg"];

/// A unit that is `factor` times `unit`.
struct Derived {
    /// Its names, separated by spaces.
    spellings: &'static str,
    takes_prefix: bool,
    factor: &'static str,
    unit: &'static str,
}

const fn prefixable(spellings: &'static str, factor: &'static str, unit: &'static str) -> Derived {
    Derived {
        spellings,
        takes_prefix: true,
        factor,
        unit,
    }
}

const fn unprefixed(spellings: &'static str, factor: &'static str, unit: &'static str) -> Derived {
    Derived {
        spellings,
        takes_prefix: false,
        factor,
        unit,
    }
}

const DERIVED: &[Derived] = &[
    prefixable("Hz Bq", "1", "1/s"),
    prefixable("N", "1", "kg*m/s^2"),
    prefixable("Pa", "1", "N/m^2"),
    prefixable("J", "1", "N*m"),
    prefixable("W", "1", "J/s"),
    prefixable("C", "1", "A*s"),
    prefixable("V", "1", "W/A"),
    prefixable("F", "1", "C/V"),
    prefixable("ohm Ohm \u{3a9} \u{2126}", "1", "V/A"),
    prefixable("S", "1", "A/V"),
    prefixable("Wb", "1", "V*s"),
    prefixable("T", "1", "Wb/m^2"),
    prefixable("H", "1", "Wb/A"),
    prefixable("sr", "1", "rad^2"),
    prefixable("lm", "1", "cd*sr"),
    prefixable("lx", "1", "lm/m^2"),
    prefixable("Gy Sv", "1", "J/kg"),
    prefixable("kat", "1", "mol/s"),
    prefixable("L l", "1", "dm^3"),
    prefixable("bar", "100000", "Pa"),
    prefixable("cal", "4.184", "J"),
    prefixable("Wh", "3600", "J"),
    prefixable("Ah", "3600", "C"),
    prefixable("eV", "1.602176634e-19", "J"),
    prefixable("m[Hg]", "1000", "mmHg"),
    prefixable("m[H2O]", "9806.65", "Pa"),
    unprefixed("t", "1000", "kg"),
    unprefixed("ha", "10000", "m^2"),
    unprefixed("sec", "1", "s"),
    unprefixed("min", "60", "s"),
    unprefixed("h hr", "3600", "s"),
    unprefixed("d day", "86400", "s"),
    unprefixed("wk", "7", "d"),
    unprefixed("in [in_i]", "2.54", "cm"),
    unprefixed("ft [ft_i]", "12", "in"),
    unprefixed("yd [yd_i]", "3", "ft"),
    unprefixed("mi [mi_i]", "5280", "ft"),
    unprefixed("nmi [nmi_i]", "1852", "m"),
    unprefixed("mph", "1", "mi/h"),
    unprefixed("kn [kn_i]", "1", "nmi/h"),
    unprefixed("lb [lb_av]", "0.45359237", "kg"),
    unprefixed("oz [oz_av]", "1/16", "lb"),
    unprefixed("lbf [lbf_av]", "9.80665", "lb*m/s^2"),
    unprefixed("atm", "101325", "Pa"),
    unprefixed("psi [psi]", "1", "lbf/in^2"),
    unprefixed("mmHg", "133.322387415", "Pa"),
    unprefixed("% percent", "1e-2", "1"),
    unprefixed("‰ [ppth]", "1e-3", "1"),
    unprefixed("ppm [ppm]", "1e-6", "1"),
    unprefixed("ppb [ppb]", "1e-9", "1"),
    unprefixed("°", "1", "deg"),
    unprefixed("arcmin", "1/60", "deg"),
    unprefixed("arcsec", "1/3600", "deg"),
];

/// A scale of temperature. It takes no prefix.
struct Temperature {
    /// Its names, separated by spaces.
    spellings: &'static str,
    kind: Kind,
    kelvins_per_degree: &'static str,
    kelvins_at_zero: &'static str,
}

const TEMPERATURES: &[Temperature] = &[
    Temperature {
        spellings: "degC °C ℃ Cel",
        kind: Kind::Point,
        kelvins_per_degree: "1",
        kelvins_at_zero: "273.15",
    },
    Temperature {
        spellings: "degF °F ℉ [degF]",
        kind: Kind::Point,
        kelvins_per_degree: "5/9",
        kelvins_at_zero: "45967/180",
    },
    Temperature {
        spellings: "delta_K delta_degC",
        kind: Kind::Difference,
        kelvins_per_degree: "1",
        kelvins_at_zero: "0",
    },
    Temperature {
        spellings: "delta_degF",
        kind: Kind::Difference,
        kelvins_per_degree: "5/9",
        kelvins_at_zero: "0",
    },
];

/// Each prefix and its power of ten. Micro is `u`, the micro sign, or the Greek letter mu.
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

/// The words that CF has for a unit, and its symbol. Each word may also end in `s`.
const WORDS: &[(&str, &str)] = &[
    ("meter metre", "m"),
    ("gram", "g"),
    ("second", "s"),
    ("ampere", "A"),
    ("kelvin Kelvin degK degree_K degree_Kelvin", "K"),
    ("mole", "mol"),
    ("candela", "cd"),
    ("radian", "rad"),
    ("steradian", "sr"),
    ("hertz", "Hz"),
    ("newton", "N"),
    ("pascal", "Pa"),
    ("joule", "J"),
    ("watt", "W"),
    ("volt", "V"),
    ("siemens", "S"),
    ("liter litre", "L"),
    ("bar", "bar"),
    ("tonne", "t"),
    ("minute", "min"),
    ("hour", "h"),
    ("day", "d"),
    ("week", "wk"),
    ("inch inches", "in"),
    ("foot feet", "ft"),
    ("mile", "mi"),
    ("knot", "kn"),
    (
        "degree degree_north degree_N degree_east degree_E degree_true",
        "deg",
    ),
    (
        "celsius Celsius degree_C degree_Celsius degree_celsius degreeC deg_C",
        "degC",
    ),
    (
        "fahrenheit Fahrenheit degree_F degree_Fahrenheit degree_fahrenheit degreeF deg_F",
        "degF",
    ),
];

/// The prefixes that go with those words, and their powers of ten.
const PREFIX_WORDS: &[(&str, i32)] = &[
    ("", 0),
    ("giga", 9),
    ("mega", 6),
    ("kilo", 3),
    ("hecto", 2),
    ("deci", -1),
    ("centi", -2),
    ("milli", -3),
    ("micro", -6),
    ("nano", -9),
];

/// Some names, and the prefixes that they have in real use. `u` stands for each spelling of micro.
const USUAL_PREFIXES: &[(&str, &str)] = &[
    ("m", "k d c m u n"),
    ("g", "k m u n p"),
    ("s", "m u n p"),
    ("mol", "k m u n p"),
    ("L l", "h d c m u n"),
    ("A", "k m u n p"),
    ("V", "k m u"),
    ("W", "T G M k m u"),
    ("Wh", "T G M k"),
    ("J", "P T G M k m"),
    ("Hz", "T G M k"),
    ("Pa", "G M k h m"),
    ("N", "k m"),
    ("Bq", "G M k m"),
    ("eV", "T G M k m"),
    ("ohm Ohm \u{3a9} \u{2126}", "M k m"),
    ("F", "u n p"),
    ("S", "d m u"),
    ("T", "m u n"),
    ("H", "m u"),
    ("K Ah", "m"),
    ("bar", "d m"),
    ("rad Gy Sv kat", "m u"),
    ("cal", "k"),
];

/// Whether a name has no prefix, or one that is usual for it.
pub(crate) fn has_usual_prefix(name: &str) -> bool {
    if lookup_whole(name).is_some() || lookup_word(name).is_some() || lookup(name).is_none() {
        return true;
    }
    let name = name.replace(['\u{b5}', '\u{3bc}'], "u");
    USUAL_PREFIXES.iter().any(|(names, prefixes)| {
        let mut stems = prefixes
            .split(' ')
            .filter_map(|prefix| name.strip_prefix(prefix));
        stems.any(|stem| names.split(' ').any(|listed| listed == stem))
    })
}

/// What a name stands for.
pub(crate) struct Definition {
    /// The unit's scale. If `multiple_of` is set, only the factor counts.
    pub scale: Scale,
    /// For a derived unit, the text of the unit that the factor multiplies.
    pub multiple_of: Option<&'static str>,
    takes_prefix: bool,
}

/// Finds a name, which may have a prefix. A whole name wins over a prefixed reading: `min` is a
/// minute, and `Pa` is a pascal.
pub(crate) fn lookup(name: &str) -> Option<Definition> {
    if let Some(definition) = lookup_whole(name) {
        return Some(definition);
    }
    let mut prefixes = PREFIXES.iter();
    prefixes
        .find_map(|&(prefix, exponent)| with_prefix(name.strip_prefix(prefix)?, exponent))
        .or_else(|| lookup_word(name))
}

/// Ten to a power times a name that takes a prefix.
fn with_prefix(name: &str, exponent: i32) -> Option<Definition> {
    let mut definition = lookup_whole(name).filter(|definition| definition.takes_prefix)?;
    definition.scale.factor *= scaled(1, exponent);
    Some(definition)
}

/// Finds a name that is spelled out, such as `kilometres` or `degrees_north`.
fn lookup_word(name: &str) -> Option<Definition> {
    let name = name.replacen("degrees", "degree", 1);
    PREFIX_WORDS.iter().find_map(|&(prefix, exponent)| {
        let stem = name.strip_prefix(prefix)?;
        let is_stem = |word| stem == word || stem.strip_suffix('s') == Some(word);
        let (_, symbol) = WORDS
            .iter()
            .find(|(words, _)| words.split(' ').any(is_stem))?;
        match exponent {
            0 => lookup_whole(symbol),
            _ => with_prefix(symbol, exponent),
        }
    })
}

/// Finds a name that has no prefix.
fn lookup_whole(name: &str) -> Option<Definition> {
    let has_name = |spellings: &str| spellings.split(' ').any(|spelling| spelling == name);
    let mut scale = Scale::one();

    if let Some(base) = BASES.iter().position(|base| *base == name) {
        scale.dimension[base] = 1;
        if base == TEMPERATURE {
            scale.kind = Kind::Point;
        }
        return Some(Definition {
            scale,
            multiple_of: None,
            takes_prefix: base != DEGREES,
        });
    }

    if let Some(temperature) = TEMPERATURES.iter().find(|row| has_name(row.spellings)) {
        scale.dimension[TEMPERATURE] = 1;
        scale.kind = temperature.kind;
        scale.factor = number(temperature.kelvins_per_degree)?;
        scale.offset = number(temperature.kelvins_at_zero)?;
        return Some(Definition {
            scale,
            multiple_of: None,
            takes_prefix: false,
        });
    }

    let derived = DERIVED.iter().find(|row| has_name(row.spellings))?;
    scale.factor = number(derived.factor)?;
    Some(Definition {
        scale,
        multiple_of: Some(derived.unit),
        takes_prefix: derived.takes_prefix,
    })
}

/// The value of a decimal or a fraction in the tables above.
fn number(text: &str) -> Option<BigRational> {
    let (numerator, denominator) = text.split_once('/').unwrap_or((text, "1"));
    Some(decimal(numerator)? / decimal(denominator)?)
}
