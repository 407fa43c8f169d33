//! Compares two columns with `<` or `=`. The binder reduces the other operators to those.
//!
//! Columns of the same 64-bit type and scale are compared directly, with vectors. Columns whose
//! types, scales or units differ go through an [`Affine`]. All others are compared row by row.
//!
//! **The vector paths must agree with [`Pair::compare`]**, in which NaN equals NaN and is above
//! every number.

use std::cmp::Ordering;

use tamis_core::{
    bits,
    bits::WORD_ROWS,
    column::Values,
    error::Report,
    schema::Field,
    simd::{Lanes, Simd},
    types::{FloatOrder, PhysicalType, float_key, type_info},
    value::Cell,
};

use super::{
    affine::{Affine, LEFT, RIGHT},
    cost::Cost,
    words::{LaneReader, mask_word, test_each_row},
};

/// An exact comparison of two columns.
#[derive(Clone, Debug)]
pub struct Pair {
    /// Whether the operator is `<`. Otherwise it is `=`.
    pub is_less: bool,
    order: FloatOrder,
    /// The physical type of the left column.
    physical_type: PhysicalType,
    /// Maps the left values to the right column's scale, unless they have that already.
    affine: Option<Affine>,
}

impl Pair {
    /// Prepares `left < right` if `is_less` is set, and otherwise `left = right`. It fails if the
    /// columns cannot be compared.
    pub fn new(fields: [&Field; 2], is_less: bool, order: FloatOrder) -> Result<Self, Box<Report>> {
        Ok(Self {
            is_less,
            order,
            physical_type: type_info(fields[LEFT].data_type()).physical_type,
            affine: Affine::between(fields)?,
        })
    }

    pub(super) fn cost(&self) -> Cost {
        match (&self.affine, self.physical_type) {
            (Some(_), _) => Cost::EXACT_PAIR,
            (None, PhysicalType::Bytes | PhysicalType::I128) => Cost::SCALAR_PAIR,
            (None, _) => Cost::VECTOR_PAIR,
        }
    }

    /// Compares two values exactly. Neither may be missing.
    pub fn compare(&self, left: Cell<'_>, right: Cell<'_>) -> Ordering {
        let both_zero = is_zero(left) && is_zero(right);
        let ordering = match &self.affine {
            Some(affine) => affine.compare(left, right),
            None if both_zero => Ordering::Equal,
            None => left.order(&right),
        };
        // In the total order, `-0.0` is below any other zero.
        if both_zero && self.order == FloatOrder::Total {
            ordering.then(has_plus_sign(left).cmp(&has_plus_sign(right)))
        } else {
            ordering
        }
    }

    /// Marks in `hits` which of the rows in `care` satisfy the comparison.
    #[inline(always)]
    pub(super) fn run<S: Simd>(
        &self,
        simd: S,
        [left, right]: [Values<'_>; 2],
        care: &[u64],
        hits: &mut [u64],
    ) {
        let wanted = if self.is_less {
            Ordering::Less
        } else {
            Ordering::Equal
        };
        let holds_exactly = |row: usize| self.compare(left.cell(row), right.cell(row)) == wanted;
        let is_64_bit = matches!(
            self.physical_type,
            PhysicalType::I64 | PhysicalType::U64 | PhysicalType::F64
        );
        if self.affine.is_none() && !is_64_bit {
            test_each_row(care, hits, false, holds_exactly);
            return;
        }
        let mut left_reader = LaneReader::new(left);
        let mut right_reader = LaneReader::new(right);
        let mut left_buffer = [0.0; WORD_ROWS];
        let mut right_buffer = [0.0; WORD_ROWS];
        for (index, (hit, &care)) in hits.iter_mut().zip(care).enumerate() {
            if care == 0 {
                continue;
            }
            *hit = match &self.affine {
                None => self.compare_lanes(simd, left_reader.get(index), right_reader.get(index)),
                Some(affine) => {
                    let floats = [
                        affine.read_floats(LEFT, &mut left_reader, index, &mut left_buffer),
                        affine.read_floats(RIGHT, &mut right_reader, index, &mut right_buffer),
                    ];
                    let estimate = affine.estimate(simd, floats, self.is_less, self.order, care);
                    let needs_fallback = care & !estimate.decided;
                    estimate.hits
                        | bits::retain(needs_fallback, |bit| holds_exactly(WORD_ROWS * index + bit))
                }
            };
        }
    }

    /// Compares 64 rows of two columns with the same 64-bit type and scale.
    #[inline(always)]
    fn compare_lanes<S: Simd>(&self, simd: S, left: &Lanes, right: &Lanes) -> u64 {
        let mut keys;
        let [left, right] = match (self.physical_type, self.order) {
            (PhysicalType::F64, FloatOrder::Numeric) => {
                return self.compare_floats(simd, left, right);
            }
            (PhysicalType::I64, _) => [left, right],
            // Unsigned integers, and floats in the total order, become keys that sort as signed
            // integers. For the former, flipping the top bit maps 0 to `i64::MIN`.
            (physical_type, _) => {
                keys = [*left, *right];
                for key in keys.as_flattened_mut() {
                    *key = if physical_type == PhysicalType::U64 {
                        *key ^ i64::MIN
                    } else {
                        float_key(f64::from_bits(*key as u64))
                    };
                }
                [&keys[LEFT], &keys[RIGHT]]
            }
        };
        if self.is_less {
            mask_word!(simd, |a in left, b in right| simd.gt(b, a))
        } else {
            mask_word!(simd, |a in left, b in right| simd.eq(a, b))
        }
    }

    /// Compares 64 pairs of floats in the numeric order. The CPU's comparisons are false if either
    /// side is NaN, so `a == a` says that `a` is a number.
    ///
    /// ```text
    /// a      b      a < b    a = b
    /// 1      2      yes      no
    /// 1      NaN    yes      no
    /// NaN    1      no       no
    /// NaN    NaN    no       yes
    /// ```
    #[inline(always)]
    fn compare_floats<S: Simd>(&self, simd: S, left: &Lanes, right: &Lanes) -> u64 {
        if self.is_less {
            // `a` is a number, and `b <= a` does not hold.
            mask_word!(simd, |a in left, b in right| {
                simd.and_not(simd.float_eq(a, a), simd.float_le(b, a))
            })
        } else {
            // They differ if either is a number, and `a == b` does not hold.
            let differ = mask_word!(simd, |a in left, b in right| {
                let either_is_number = simd.or(simd.float_eq(a, a), simd.float_eq(b, b));
                simd.and_not(either_is_number, simd.float_eq(a, b))
            });
            !differ
        }
    }
}

#[inline(always)]
fn is_zero(cell: Cell<'_>) -> bool {
    cell == Cell::Int(0) || cell == Cell::Float(0.0)
}

#[inline(always)]
fn has_plus_sign(zero: Cell<'_>) -> bool {
    !matches!(zero, Cell::Float(float) if float.is_sign_negative())
}
