//! Says whether some units can be multiplied and divided as bare numbers.
//!
//! `km`, `h` and `km/h` can, and are *coherent*. `km`, `h` and `m/s` cannot: their product `km / h / (m/s)`
//! has no dimension, and yet is not 1. Such a product is looked for by Gaussian elimination.

use num_traits::ToPrimitive;

use crate::{Unit, scale::BASE_COUNT};

/// Anything less is an error of rounding.
const TOLERANCE: f64 = 1e-9;

/// The exponents of a product's dimension, and then the logarithm of its factor.
type Product = [f64; BASE_COUNT + 1];

/// Whether each product of powers of these units that has no dimension is 1. Units that have no dimension
/// of their own, such as `%`, do not count.
pub fn are_coherent<'a>(units: impl IntoIterator<Item = &'a Unit>) -> bool {
    // Each has a base unit, at the position beside it, that the later ones lack.
    let mut independent: Vec<(usize, Product)> = Vec::new();
    for scale in units.into_iter().map(Unit::scale) {
        if scale.dimension == [0; BASE_COUNT] {
            continue;
        }
        let logarithm = scale.factor.to_f64().map_or(0.0, f64::ln);
        let exponent = |base: usize| scale.dimension.get(base).copied().map(f64::from);
        let mut product: Product = std::array::from_fn(|base| exponent(base).unwrap_or(logarithm));
        for (base, other) in &independent {
            let power = product[*base] / other[*base];
            for (own, other) in product.iter_mut().zip(other) {
                *own -= power * other;
            }
        }
        match product.iter().position(|part| part.abs() > TOLERANCE) {
            Some(BASE_COUNT) => return false,
            Some(base) => independent.push((base, product)),
            None => {}
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_are_coherent_unless_a_product_of_them_hides_a_factor() {
        for (names, expected) in [
            ("km h km/h", true),
            ("km h m/s", false),
            ("kg m/s^2 N", true),
            ("g m/s^2 N", false),
            ("m m^2", true),
            ("cm m^2", false),
            ("km h kg %", true),
            ("kW h J", false),
        ] {
            let units = Vec::from_iter(names.split(' ').map(|name| name.parse().unwrap()));
            assert_eq!(are_coherent(&units), expected, "{names}");
        }
    }
}
