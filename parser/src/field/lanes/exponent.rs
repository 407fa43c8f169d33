//! The exponents of floats such as `-1.25e-07`, and the powers of ten that they stand for.
//!
//! The exponent is cut off, and `number` reads what is left. Its digits and the power of ten are then
//! each held as the sum of two floats, so that their product is known to about 100 bits. That nearly
//! always decides the nearest float. **A lane for which it does not is left to the plain reader.**

use super::{
    fields::FieldLanes,
    words::{Words, bytes_up, digit_values, excess},
};

/// Beyond this power of ten, either way, a product or its error might not be a normal float.
const MAX_POWER: i64 = 280;

/// The error of a product is well below this part of it.
const RELATIVE_ERROR: f64 = 1e-27;

/// From the least, each power of ten as its nearest float and what that leaves out.
static POWERS_OF_TEN: [[f64; 2]; 2 * MAX_POWER as usize + 1] = {
    let middle = MAX_POWER as usize;
    let mut table = [[0.0; 2]; 2 * MAX_POWER as usize + 1];
    let mut larger = Binary::ONE;
    let mut smaller = Binary::ONE;
    let mut step = 0;
    while step <= middle {
        table[middle + step] = larger.as_floats();
        table[middle - step] = smaller.as_floats();
        larger = Binary::new(larger.digits * 10, larger.exponent);
        smaller = Binary::new((smaller.digits << 4) / 10, smaller.exponent - 4);
        step += 1;
    }
    table
};

/// `digits` / 2^123 × 2^`exponent`, where the quotient is from 1 up to 2.
#[derive(Clone, Copy)]
struct Binary {
    digits: u128,
    exponent: i64,
}

impl Binary {
    const FRACTION_BITS: u32 = 123;
    const ONE: Self = Self::new(1 << Self::FRACTION_BITS, 0);

    const fn new(digits: u128, exponent: i64) -> Self {
        let surplus = digits.ilog2() - Self::FRACTION_BITS;
        Self {
            digits: digits >> surplus,
            exponent: exponent + surplus as i64,
        }
    }

    const fn as_floats(self) -> [f64; 2] {
        let high = self.digits as f64;
        let low = (self.digits as i128 - high as i128) as f64;
        let unit = Self::ONE.digits as f64;
        let scale = f64::from_bits(((self.exponent + 1023) as u64) << 52);
        [high / unit * scale, low / unit * scale]
    }
}

/// The exponent at the end of each lane.
pub struct Exponents {
    /// Its value as an `i64`, or zero if the lane has none.
    pub values: Words,
    /// Its bytes: a letter, perhaps a sign, and one to three digits.
    pub lengths: Words,
}

impl Exponents {
    /// Finds them.
    #[inline(always)]
    pub fn of(lanes: &FieldLanes<'_>) -> Self {
        let mut values = lanes.words_at(|lane| excess(lanes.lengths[lane], 8));
        let mut lengths = [0; 64];
        for lane in 0..64 {
            // The last byte of the field comes highest, and zeros come before its first.
            let tail = bytes_up(values[lane], excess(8, lanes.lengths[lane]));
            let byte_before = |count: u64| bytes_up(tail, count) >> 56;
            let [ones, tens, hundreds] = [0, 1, 2].map(|at| digit_values(byte_before(at)) & 0xff);
            let has_tens = tens < 10;
            let has_hundreds = has_tens & (hundreds < 10);
            let digits = 1 + u64::from(has_tens) + u64::from(has_hundreds);
            let is_negative = byte_before(digits) == b'-'.into();
            let has_sign = is_negative | (byte_before(digits) == b'+'.into());
            let after_letter = digits + u64::from(has_sign);
            let is_exponent = (ones < 10) & (byte_before(after_letter) | 0x20 == b'e'.into());
            let mut value = ones;
            value += if has_tens { 10 * tens } else { 0 };
            value += if has_hundreds { 100 * hundreds } else { 0 };
            value = if is_negative {
                value.wrapping_neg()
            } else {
                value
            };
            values[lane] = if is_exponent { value } else { 0 };
            lengths[lane] = if is_exponent { after_letter + 1 } else { 0 };
        }
        Self { values, lengths }
    }
}

/// The number of zeros in a power of ten. 1233 / 4096 is just under the logarithm of 2.
#[inline(always)]
pub fn zeros_of(power: f64) -> i64 {
    let binary_exponent = (power.to_bits() >> 52) as i64 - 1023;
    (binary_exponent * 1233 + 4095) >> 12
}

/// A power of ten as the sum of two floats. Beyond the table it is NaN, of which no product is sure.
#[inline(always)]
pub fn split_power_of_ten(exponent: i64) -> [f64; 2] {
    let place = exponent.wrapping_add(MAX_POWER) as usize;
    *POWERS_OF_TEN.get(place).unwrap_or(&[f64::NAN; 2])
}

/// The product of some digits and a power of ten, each the sum of two floats; and whether that is sure to
/// be the nearest float. If it `refuses_rounding`, that float must also be within half a unit of the last
/// digit.
#[inline(always)]
pub fn nearest_product(
    [digits, digits_rest]: [f64; 2],
    [power, power_rest]: [f64; 2],
    refuses_rounding: bool,
) -> (f64, bool) {
    let product = digits * power;
    let lost = digits.mul_add(power, -product);
    let rest = digits.mul_add(power_rest, digits_rest.mul_add(power, lost));
    let error = product * RELATIVE_ERROR;
    let under = product + (rest - error);
    let over = product + (rest + error);
    let keeps_digits = !refuses_rounding | ((product - under + rest).abs() < (0.5 - 1e-3) * power);
    (under, (under == over) & keeps_digits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_power_of_ten_starts_with_its_nearest_float() {
        for exponent in -MAX_POWER..=MAX_POWER {
            let [high, low] = split_power_of_ten(exponent);
            assert_eq!(high, format!("1e{exponent}").parse::<f64>().unwrap());
            assert!(low.abs() <= high * f64::EPSILON / 2.0);
        }
        assert_eq!(split_power_of_ten(23), [1e23, 8_388_608.0]);
        assert!(split_power_of_ten(-MAX_POWER - 1)[0].is_nan());
    }

    #[test]
    fn a_power_of_ten_tells_its_zeros() {
        for zeros in 0..24 {
            assert_eq!(zeros_of(split_power_of_ten(zeros)[0]), zeros);
        }
    }
}
