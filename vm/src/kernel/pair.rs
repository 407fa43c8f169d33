//! Column against column: `<` or `=`.

use std::cmp::Ordering;

use super::{Affine, Words, each_row, word};
use crate::bind::comparable;
use tamis_core::{
    bits,
    column::Values,
    error::Report,
    schema::Field,
    simd::{Lanes, Simd},
    types::{FloatOrder, PhysicalType, float_key, traits},
    value::Cell,
};

#[derive(Clone, Debug)]
pub struct Pair {
    /// `<` if set, and otherwise `=`.
    pub less: bool,
    order: FloatOrder,
    physical_type: PhysicalType,
    /// Set unless the two lanes count in the same steps.
    affine: Option<Affine>,
}

impl Pair {
    pub fn new(fields: [&Field; 2], less: bool, order: FloatOrder) -> Result<Self, Box<Report>> {
        let conversion = comparable(fields)?;
        let types = fields.map(Field::data_type);
        let [left, right] = types.map(traits);
        let alike = (left.physical_type, left.family, left.exponent)
            == (right.physical_type, right.family, right.exponent);
        let affine = (!alike || !conversion.is_identity()).then(|| Affine::new(types, &conversion));
        Ok(Self {
            less,
            order,
            physical_type: left.physical_type,
            affine,
        })
    }

    pub(super) fn name_and_cost(&self) -> (&'static str, u32) {
        match (&self.affine, self.physical_type) {
            (Some(_), _) => ("exact pair", 16),
            (None, PhysicalType::Bytes | PhysicalType::I128) => ("pair", 50),
            (None, _) => ("pair", 6),
        }
    }

    /// How two values that are present compare.
    pub fn compare(&self, left: Cell<'_>, right: Cell<'_>) -> Ordering {
        let is_zero = |cell| cell == Cell::Int(0) || cell == Cell::Float(0.0);
        let zeros = is_zero(left) && is_zero(right);
        let ordering = match &self.affine {
            Some(affine) => affine.compare(left, right),
            None if zeros => Ordering::Equal,
            None => left.order(&right),
        };
        let is_positive = |cell| !matches!(cell, Cell::Float(zero) if zero.is_sign_negative());
        if zeros && self.order == FloatOrder::Total {
            ordering.then(is_positive(left).cmp(&is_positive(right)))
        } else {
            ordering
        }
    }

    #[inline(always)]
    pub fn run<S: Simd>(
        &self,
        simd: S,
        [left, right]: [Values<'_>; 2],
        care: &[u64],
        hits: &mut [u64],
    ) {
        let wanted = if self.less {
            Ordering::Less
        } else {
            Ordering::Equal
        };
        let exactly = |row: usize| self.compare(left.cell(row), right.cell(row)) == wanted;
        if self.affine.is_none()
            && !matches!(
                self.physical_type,
                PhysicalType::I64 | PhysicalType::U64 | PhysicalType::F64
            )
        {
            return each_row(care, hits, false, exactly);
        }
        let (mut lefts, mut rights) = (Words::new(left), Words::new(right));
        let [mut left_spare, mut right_spare] = [[0.0; 64]; 2];
        for (index, (hit, &care)) in hits
            .iter_mut()
            .zip(care)
            .enumerate()
            .filter(|(_, (_, care))| **care != 0)
        {
            *hit = match &self.affine {
                None => self.alike(simd, lefts.get(index), rights.get(index)),
                Some(affine) => {
                    let a = affine.floats(0, &mut lefts, index, &mut left_spare);
                    let b = affine.floats(1, &mut rights, index, &mut right_spare);
                    let (sure, holds) = affine.estimate(simd, [a, b], self.less, self.order, care);
                    holds | bits::retain(care & !sure, |bit| exactly(64 * index + bit))
                }
            };
        }
    }

    #[inline(always)]
    fn alike<S: Simd>(&self, simd: S, left: &Lanes, right: &Lanes) -> u64 {
        let mut keys;
        let (left, right) = match (self.physical_type, self.order) {
            // NaN is last: `a` is below `b` if it is a number that `b` is not at or under.
            (PhysicalType::F64, FloatOrder::Numeric) if self.less => {
                return word!(simd, |a in left, b in right| simd.but_not(simd.float_eq(a, a), simd.float_le(b, a)));
            }
            (PhysicalType::F64, FloatOrder::Numeric) => {
                return !word!(simd, |a in left, b in right| {
                    simd.but_not(simd.or(simd.float_eq(a, a), simd.float_eq(b, b)), simd.float_eq(a, b))
                });
            }
            (PhysicalType::I64, _) => (left, right),
            (physical_type, _) => {
                keys = [*left, *right];
                for key in keys.as_flattened_mut() {
                    *key = if physical_type == PhysicalType::U64 {
                        *key ^ i64::MIN
                    } else {
                        float_key(f64::from_bits(*key as u64))
                    };
                }
                (&keys[0], &keys[1])
            }
        };
        if self.less {
            word!(simd, |a in left, b in right| simd.gt(b, a))
        } else {
            word!(simd, |a in left, b in right| simd.eq(a, b))
        }
    }
}
