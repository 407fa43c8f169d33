//! Finds the decimal that a float was written as, without printing it.
//!
//! No two decimals of up to 15 digits round to the same normal `Float64`. So if one rounds to a float,
//! it is that float's shortest decimal. **Every method here must agree with
//! [`FloatWidth::shortest_digits`]**, which is the definition and is many times slower.

use crate::exact::FloatWidth;

/// The digits of a short decimal are below this.
const DIGITS_LIMIT: u64 = 10u64.pow(f64::DIGITS);

/// A `Float64` holds no greater power of ten exactly.
pub const MAX_EXACT_POWER: i32 = 22;

/// The powers of ten up to that one.
const POWERS_OF_TEN: [f64; MAX_EXACT_POWER as usize + 1] = {
    let mut powers = [1.0; MAX_EXACT_POWER as usize + 1];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = 10.0 * powers[exponent - 1];
        exponent += 1;
    }
    powers
};

/// Adding this to a float below 2^51 rounds it to an integer, and leaves that in the low bits.
const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;

/// The bits of an `f64` below its exponent.
pub const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;

/// The exponents that an `f64` can store, and the one that stands for 2^0.
const EXPONENTS: usize = 2048;
const EXPONENT_BIAS: usize = 1023;

/// A scaled float has this many bits after its point.
const POINT_BITS: u32 = 12;

/// A bound on the error of a scaled float and of its gap, in units of their last bit.
const SLACK: u64 = 4;

/// The integer nearest to a float below 2^51. Unlike a cast, it is vectorised.
#[inline(always)]
pub fn whole_number(float: f64) -> i64 {
    (float + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()) as i64
}

/// The digits of `float × power`, and whether the float's shortest decimal is those digits over
/// `power`. If it is not, the digits are zero. It takes up to 15 digits, or 6 for a `Float32`.
///
/// `power` is a power of ten that the float's type holds exactly, so the division rounds once.
/// There is no branch, so that a loop over it is vectorised.
#[inline(always)]
pub fn digits_over<const IS_SINGLE: bool>(float: f64, power: f64) -> (i64, bool) {
    let shifted = float * power + ROUNDER;
    let digits = shifted - ROUNDER;
    let is_short = if IS_SINGLE {
        (digits.abs() < 1e6) & (digits as f32 / power as f32 == float as f32)
    } else {
        (digits.abs() < DIGITS_LIMIT as f64) & (digits / power == float)
    };
    let integer = shifted.to_bits().wrapping_sub(ROUNDER.to_bits()) as i64;
    (if is_short { integer } else { 0 }, is_short)
}

/// The most places after the point that [`digits_over`] can find in `Float64`s up to `largest`,
/// and ten to that power.
#[inline]
pub fn most_places(largest: f64) -> (i32, f64) {
    let (scaled, scale) = scale_up(largest);
    let has_extra_digit = scaled >> POINT_BITS >= DIGITS_LIMIT;
    let places = (scale.places - i32::from(has_extra_digit)).clamp(0, MAX_EXACT_POWER);
    (places, POWERS_OF_TEN[places as usize])
}

/// What is known of a `Float64` once it is scaled to 15 digits.
pub struct FifteenDigits {
    /// Its digits, if it is short.
    pub digits: i64,
    /// How many of those come after the point.
    pub places: u64,
    /// Whether they are its shortest decimal.
    pub is_short: bool,
    /// Whether that decimal has more than 15 digits.
    pub is_surely_long: bool,
}

/// Scales a `Float64` to 15 digits. Only one that is not from 2^-23 to 2^46 may be found neither short nor
/// long. There is no branch, so that a loop over it is vectorised.
#[inline(always)]
pub fn fifteen_digits(float: f64) -> FifteenDigits {
    const LEAST_EXPONENT: u64 = EXPONENT_BIAS as u64 - 23;
    const EXPONENT_COUNT: u64 = 23 + 46;
    let above_least = (float.abs().to_bits() >> FRACTION_BITS).wrapping_sub(LEAST_EXPONENT);
    // So many places scale the least float of its exponent to 15 digits. 78,913 / 2^18 is the logarithm
    // of 2, and 2^-23 is about 10^-7 times 10^(20,016 / 2^18).
    let places = 21 - ((above_least.min(EXPONENT_COUNT) * 78_913 + 20_016) >> 18);
    let has_16_digits = float.abs() * power_of_ten(places) >= DIGITS_LIMIT as f64 - 0.5;
    let places = places - u64::from(has_16_digits);
    let (digits, is_short) = digits_over::<false>(float, power_of_ten(places));
    FifteenDigits {
        digits,
        places,
        is_short,
        is_surely_long: (above_least < EXPONENT_COUNT) & !is_short,
    }
}

/// Ten to a power of up to 22. A product of exact powers is vectorised, where a look-up is not.
#[inline(always)]
fn power_of_ten(exponent: u64) -> f64 {
    let factor = |bit: u64, power: f64| if exponent & bit == 0 { 1.0 } else { power };
    factor(1, 1e1) * factor(2, 1e2) * (factor(4, 1e4) * factor(8, 1e8)) * factor(16, 1e16)
}

/// The shortest decimal of a finite float, as digits and a power of ten, unless it has more than 15
/// digits. The digits may end in zeros: 1.25 may give `(125_000, -5)`.
#[inline(always)]
pub fn short_decimal(float: f64, width: FloatWidth) -> Option<(i64, i32)> {
    // A step is ten to one of these powers, in units of the fifteenth digit. The first is wider than
    // the gap between two floats, so that at most one of its multiples rounds to the float.
    let search = match width {
        FloatWidth::Double => search(float, width, [0]),
        FloatWidth::Single => search(float, width, [9, 8, 7, 6]),
        FloatWidth::Half => search(float, width, [13, 12, 11, 10]),
    };
    let (digits, exponent) = match search {
        Search::Found(digits, exponent) => (digits, exponent),
        Search::TooLong => return None,
        Search::Unsure => width.shortest_digits(float),
    };
    if digits.unsigned_abs() < DIGITS_LIMIT {
        Some((digits, exponent))
    } else {
        without_extra_zeros(digits, exponent)
    }
}

/// What a float lacks of its shortest decimal, of any length, to within 2^-98 of the float. It is NaN
/// if the case is too close to call, or the float is not zero or from 2^-21 to 2^52.
///
/// The float is scaled by a power of ten until the gap to the next one is from 1 to 10. So at most one
/// multiple of ten rounds to it. That is the shortest decimal, or else the nearest integer is. There is
/// no branch, so that a loop over it is vectorised. It is slow without fused multiplication.
#[inline(always)]
pub fn distance_to_shortest(float: f64) -> f64 {
    const MAX_FRACTION_BITS: u64 = 73;
    const MARGIN: f64 = 1e-9;
    let round = |small: f64| (small + ROUNDER) - ROUNDER;
    let bits = float.abs().to_bits();
    let exponent = bits >> FRACTION_BITS;
    let fraction_bits = (EXPONENT_BIAS as u64 + u64::from(FRACTION_BITS)).wrapping_sub(exponent);
    let is_in_range = (1..=MAX_FRACTION_BITS).contains(&fraction_bits);
    // 78,913 / 2^18 is the logarithm of 2.
    let places = ((fraction_bits.min(MAX_FRACTION_BITS) * 78_913) >> 18) + 1;
    let power = power_of_ten(places);
    let half_gap = f64::from_bits(exponent << FRACTION_BITS) * (f64::EPSILON / 2.0) * power;
    // Below a power of two, floats are twice as close.
    let is_power_of_two = bits.trailing_zeros() >= FRACTION_BITS;

    let scaled = float * power;
    let lost = float.mul_add(power, -scaled);
    let last_digits = (scaled * 0.1).round_ties_even().mul_add(-10.0, scaled) + lost;
    let to_ten = 10.0 * round(last_digits * 0.1) - last_digits;
    let to_one = round(last_digits) - last_digits;
    let least_half_gap = if is_power_of_two {
        half_gap / 2.0
    } else {
        half_gap
    };
    let takes_ten = to_ten.abs() < least_half_gap - MARGIN;
    let takes_one =
        (to_ten.abs() > half_gap + MARGIN) & (to_one.abs() < 0.5 - MARGIN) & !is_power_of_two;
    let distance = if takes_ten { to_ten } else { to_one } / power;
    let is_sure = is_in_range & (takes_ten | takes_one) | (float == 0.0);
    if is_sure { distance } else { f64::NAN }
}

/// The `Float64` that is written as this narrower float is: 0.1 stays 0.1.
pub fn widened(float: f64, width: FloatWidth) -> f64 {
    if width == FloatWidth::Double || float == 0.0 || !float.is_finite() {
        return float;
    }
    if let Some((digits, exponent)) = short_decimal(float, width)
        && (-MAX_EXACT_POWER..=0).contains(&exponent)
    {
        return digits as f64 / POWERS_OF_TEN[exponent.unsigned_abs() as usize];
    }
    let mut buffer = ryu::Buffer::new();
    let text = width.shortest_text(float, &mut buffer);
    text.parse().unwrap_or(float)
}

#[inline]
fn without_extra_zeros(mut digits: i64, mut exponent: i32) -> Option<(i64, i32)> {
    while digits.unsigned_abs() >= DIGITS_LIMIT {
        if digits % 10 != 0 {
            return None;
        }
        digits /= 10;
        exponent += 1;
    }
    Some((digits, exponent))
}

enum Search {
    /// The digits and the exponent of the shortest decimal.
    Found(i64, i32),
    /// No multiple of any step rounds to the float.
    TooLong,
    /// The case is too close to call.
    Unsure,
}

/// Scales a float to 15 or 16 digits before the point, and tries the nearest multiple of each step.
/// A multiple rounds to the float if it is within half the gap to the next float.
#[inline(always)]
fn search<const N: usize>(float: f64, width: FloatWidth, steps: [usize; N]) -> Search {
    if float == 0.0 {
        return Search::Found(0, 0);
    }
    if float.abs() < width.min_normal() {
        return Search::Unsure;
    }
    let (scaled, scale) = scale_up(float);
    let half_gap = scale.last_bit >> width.precision();
    // Below a power of two, floats are twice as close.
    let is_power_of_two = float.to_bits().trailing_zeros() >= FRACTION_BITS;
    let least_half_gap = half_gap >> u32::from(is_power_of_two);
    for zeros in steps {
        let unit = (POWERS_OF_TEN[zeros] as u64) << POINT_BITS;
        let count = (scaled + unit / 2) / unit;
        let distance = scaled.abs_diff(count * unit);
        if distance > half_gap + SLACK {
            continue;
        }
        if distance + SLACK >= least_half_gap.min(unit / 2) {
            return Search::Unsure;
        }
        let digits = count as i64;
        let exponent = zeros as i32 - scale.places;
        return Search::Found(if float < 0.0 { -digits } else { digits }, exponent);
    }
    Search::TooLong
}

/// The magnitude of a float times ten to the places of its scale, with [`POINT_BITS`].
#[inline(always)]
fn scale_up(float: f64) -> (u64, Scale) {
    let bits = float.to_bits();
    let scale = SCALES[(bits >> FRACTION_BITS) as usize % EXPONENTS];
    let significand = bits % (1 << FRACTION_BITS) + (1 << FRACTION_BITS);
    let product = u128::from(significand) * u128::from(scale.last_bit);
    ((product >> (u64::BITS - POINT_BITS)) as u64, scale)
}

/// How to scale the `Float64`s that have one exponent.
#[derive(Clone, Copy)]
struct Scale {
    /// Ten to this power gives the least of them 15 digits before the point.
    places: i32,
    /// What the last bit of the significand is then worth, in units of 2^-64.
    last_bit: u64,
}

/// The scale for each stored exponent. It follows the scaled power of two outwards from 2^0, with
/// 64 bits more than are kept.
static SCALES: [Scale; EXPONENTS] = {
    const LEAST: u128 = (DIGITS_LIMIT as u128 / 10) << (u64::BITS + POINT_BITS);
    const OF_ONE: Scale = Scale {
        places: f64::DIGITS as i32 - 1,
        last_bit: (LEAST >> u64::BITS) as u64,
    };
    let mut scales = [OF_ONE; EXPONENTS];
    let mut power = LEAST;
    let mut exponent = EXPONENT_BIAS;
    while exponent + 1 < EXPONENTS {
        let mut places = scales[exponent].places;
        power *= 2;
        if power >= 10 * LEAST {
            power /= 10;
            places -= 1;
        }
        exponent += 1;
        let last_bit = (power >> u64::BITS) as u64;
        scales[exponent] = Scale { places, last_bit };
    }
    power = LEAST;
    exponent = EXPONENT_BIAS;
    while exponent > 0 {
        let mut places = scales[exponent].places;
        power /= 2;
        if power < LEAST {
            power *= 10;
            places += 1;
        }
        exponent -= 1;
        let last_bit = (power >> u64::BITS) as u64;
        scales[exponent] = Scale { places, last_bit };
    }
    scales
};

#[cfg(test)]
mod tests {
    use super::*;

    fn trimmed((mut digits, mut exponent): (i64, i32)) -> (i64, i32) {
        while digits != 0 && digits % 10 == 0 {
            digits /= 10;
            exponent += 1;
        }
        (digits, if digits == 0 { 0 } else { exponent })
    }

    fn check(float: f64, width: FloatWidth) {
        if !float.is_finite() {
            return;
        }
        let shortest = trimmed(width.shortest_digits(float));
        let wanted = (shortest.0.abs() < 1_000_000_000_000_000).then_some(shortest);
        let found = short_decimal(float, width).map(trimmed);
        assert_eq!(found, wanted, "{float:e} as {width:?}");
        if width == FloatWidth::Double {
            let is_in_range = (2f64.powi(-23)..2f64.powi(46)).contains(&float.abs());
            let is_long = is_in_range && wanted.is_none();
            let scaled = fifteen_digits(float);
            assert_eq!(scaled.is_surely_long, is_long, "{float:e}");
            if scaled.is_short {
                let found = trimmed((scaled.digits, -(scaled.places as i32)));
                assert_eq!(Some(found), wanted, "{float:e}");
            }
        }
    }

    #[test]
    fn short_decimals_are_the_shortest_ones() {
        let mut bits = 1u64;
        for _ in 0..30_000 {
            bits = bits.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            check(f64::from_bits(bits), FloatWidth::Double);
            let single = f32::from_bits((bits >> 32) as u32);
            check(single.into(), FloatWidth::Single);
            let digits = (bits >> 8) % 10u64.pow(1 + (bits >> 60) as u32);
            for (width, exponents) in [
                (FloatWidth::Double, 660),
                (FloatWidth::Double, 44),
                (FloatWidth::Single, 40),
            ] {
                let exponent = (bits >> 40) as i32 % exponents - exponents / 2;
                check(width.parse(&format!("{digits}e{exponent}")).unwrap(), width);
            }
        }
    }

    #[test]
    fn powers_and_their_neighbours_have_their_shortest_decimals() {
        for exponent in -1074..=1023 {
            let of_ten = format!("1e{}", exponent / 3).parse().unwrap();
            let nines = format!("999999999999999e{}", exponent / 4).parse().unwrap();
            for double in [2f64.powf(exponent.into()), of_ten, nines] {
                for near in [double.next_down(), double, -double.next_up()] {
                    check(near, FloatWidth::Double);
                }
                let single = double as f32;
                for near in [single.next_down(), single, -single.next_up()] {
                    check(near.into(), FloatWidth::Single);
                }
            }
        }
    }

    #[test]
    fn the_distance_leads_to_the_shortest_decimal() {
        let mut bits = 1u64;
        let mut floats = vec![0.0, 0.1, 0.3, 5e-324, 1e23, 4_503_599_627_370_495.5];
        for exponent in -25..56 {
            let powers = [2f64.powi(exponent), 10f64.powi(exponent / 3)];
            floats.extend(
                powers
                    .iter()
                    .flat_map(|x| [x.next_down(), *x, -x.next_up()]),
            );
            for _ in 0..100 {
                bits = bits.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                let fraction = (bits >> 11) as f64 / 2f64.powi(53);
                floats.extend([powers[0] * (1.0 + fraction), (bits >> 40) as f64 / -1000.0]);
            }
        }
        let mut sure = 0;
        for &float in &floats {
            let distance = distance_to_shortest(float);
            if !distance.is_nan() {
                let exact = FloatWidth::Double.shortest(float) - crate::exact::represented(float);
                let error = FloatWidth::Double.nearest(&exact) - distance;
                assert!(error.abs() <= float.abs() * 2f64.powi(-98), "{float:e}");
                sure += 1;
            }
        }
        assert!(sure > floats.len() * 9 / 10);
    }

    #[test]
    fn every_half_float_has_its_shortest_decimal() {
        for exponent in -24..=5 {
            for significand in 1024..2048 {
                let half = f64::from(significand) * 2f64.powi(exponent);
                check(half, FloatWidth::Half);
            }
        }
    }
}
