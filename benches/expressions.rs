//! Exact arithmetic beside Arrow's inexact kernels, in memory. `TAMIS_SIMD=avx2` caps the
//! instruction set. `expressions.py` has the benchmarks on files.

use std::hint::black_box;

use arrow_arith::numeric::{mul, sub};
use arrow_array::{BooleanArray, Float64Array, Int64Array};
use arrow_ord::cmp;
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use tamis::{Batch, Column, Condition};

/// As many as a scan has in a batch.
const ROWS: usize = 4096;

/// Numbers from 0 up to `below`, from a linear congruential generator.
fn random(seed: u64, below: u64) -> Vec<i64> {
    let next = |state: &u64| {
        Some(
            state
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1),
        )
    };
    let states = std::iter::successors(Some(seed), next).skip(2).take(ROWS);
    states.map(|state| ((state >> 11) % below) as i64).collect()
}

fn divided(integers: &[i64], divisor: f64) -> Vec<f64> {
    integers
        .iter()
        .map(|&integer| integer as f64 / divisor)
        .collect()
}

/// Times a condition on the columns `a`, `b` and `c`, and the same with Arrow.
fn compare(
    criterion: &mut Criterion,
    condition: &str,
    types: &str,
    columns: [Column<'_>; 3],
    arrow: impl Fn() -> BooleanArray,
) {
    let schema = format!("a: {types}\nb: {types}\nc: {types}")
        .parse()
        .unwrap();
    let batch = Batch::new(&schema, columns).unwrap();
    let program = condition.parse::<Condition>().unwrap().bind(&schema);
    let mut evaluator = program.unwrap().evaluator();
    let mut group = criterion.benchmark_group(condition);
    group.throughput(Throughput::Elements(ROWS as u64));
    group.bench_function("tamis", |bencher| {
        bencher.iter(|| black_box(evaluator.keep(black_box(&batch)).unwrap()).rows());
    });
    group.bench_function("arrow", |bencher| bencher.iter(&arrow));
}

fn integers(criterion: &mut Criterion) {
    let values = [1, 2, 3].map(|seed| random(seed, 200));
    let [a, b, _] = values.clone().map(Int64Array::from);
    let bound = Int64Array::new_scalar(30);
    let columns = values.each_ref().map(Column::from);
    compare(criterion, "a - b > 30", "Int64", columns, || {
        cmp::gt(&sub(black_box(&a), &b).unwrap(), &bound).unwrap()
    });
}

fn floats(criterion: &mut Criterion) {
    let values = [1, 2, 3].map(|seed| divided(&random(seed, 1 << 53), (1u64 << 53) as f64));
    let [a, b, c] = values.clone().map(Float64Array::from);
    let columns = values.each_ref().map(Column::from);
    compare(criterion, "a * b > c", "Float64", columns, || {
        cmp::gt(&mul(black_box(&a), &b).unwrap(), &c).unwrap()
    });
}

/// A quantity, a price and their total, so that every row is an exact tie.
fn ties(criterion: &mut Criterion) {
    let quantities = random(1, 50);
    let cents = random(2, 100_000);
    let totals: Vec<i64> = quantities.iter().zip(&cents).map(|(a, b)| a * b).collect();
    let values = [
        divided(&quantities, 1.0),
        divided(&cents, 100.0),
        divided(&totals, 100.0),
    ];
    let [a, b, c] = values.clone().map(Float64Array::from);
    let columns = values.each_ref().map(Column::from);
    compare(criterion, "a * b = c", "Float64", columns, || {
        cmp::eq(&mul(black_box(&a), &b).unwrap(), &c).unwrap()
    });
}

criterion_group!(benches, integers, floats, ties);
criterion_main!(benches);
