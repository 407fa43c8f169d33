//! Exact arithmetic beside Arrow's inexact kernels, in memory. `TAMIS_SIMD=avx2` caps the
//! instruction set.

mod beside_arrow;

use arrow_arith::numeric::{mul, sub};
use arrow_array::{Float64Array, Int64Array};
use arrow_ord::cmp;
use criterion::{Criterion, criterion_group, criterion_main};
use tamis::{Batch, Column};

use beside_arrow::{ROWS, compare, evaluator, random, time};

const FLOATS: &str = "a: Float64 \n b: Float64 \n c: Float64";

fn divided(integers: impl Iterator<Item = i64>, divisor: f64) -> Vec<f64> {
    integers.map(|integer| integer as f64 / divisor).collect()
}

fn integers(criterion: &mut Criterion) {
    let values = [1, 2].map(|seed| random(seed, ROWS, 200).collect::<Vec<_>>());
    let schema = "a: Int64 \n b: Int64".parse().unwrap();
    let batch = Batch::new(&schema, values.each_ref().map(Column::from)).unwrap();
    let [a, b] = values.clone().map(Int64Array::from);
    let bound = Int64Array::new_scalar(30);
    let arrow = || cmp::gt(&sub(&a, &b)?, &bound);
    compare(criterion, "int_difference", "a - b > 30", &batch, &arrow);
}

fn floats(criterion: &mut Criterion) {
    const STEPS: u64 = 1 << 53;
    let values = [1, 2, 3].map(|seed| divided(random(seed, ROWS, STEPS), STEPS as f64));
    let schema = FLOATS.parse().unwrap();
    let batch = Batch::new(&schema, values.each_ref().map(Column::from)).unwrap();
    let [a, b, c] = values.clone().map(Float64Array::from);
    let arrow = || cmp::gt(&mul(&a, &b)?, &c);
    compare(criterion, "float_product", "a * b > c", &batch, &arrow);
}

/// A quantity, a price and their total, so that every row is an exact tie. Arrow misses some.
fn ties(criterion: &mut Criterion) {
    let quantities = || random(1, ROWS, 50);
    let cents = || random(2, ROWS, 100_000);
    let totals = quantities().zip(cents()).map(|(a, b)| a * b);
    let values = [
        divided(quantities(), 1.0),
        divided(cents(), 100.0),
        divided(totals, 100.0),
    ];
    let schema = FLOATS.parse().unwrap();
    let batch = Batch::new(&schema, values.each_ref().map(Column::from)).unwrap();
    let condition = "a * b = c";
    let kept = evaluator(condition, &batch).keep(&batch).unwrap().count();
    assert_eq!(kept, ROWS);
    let [a, b, c] = values.clone().map(Float64Array::from);
    let arrow = || cmp::eq(&mul(&a, &b)?, &c);
    time(criterion, "exact_ties", condition, &batch, Some(&arrow));
}

criterion_group!(benches, integers, floats, ties);
criterion_main!(benches);
