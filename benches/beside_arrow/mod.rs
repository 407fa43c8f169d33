//! Times a condition beside Arrow's kernels. The scoreboard makes a row of each pair of
//! benchmarks that are named `NAME/tamis` and `NAME/arrow`.

use std::hint::black_box;

use arrow_array::BooleanArray;
use arrow_schema::ArrowError;
use criterion::{Criterion, Throughput};
use tamis::{Batch, Condition, Evaluator};

/// As many as a scan has in a batch, and few enough to stay in cache.
pub const ROWS: usize = 4096;

/// The same test as a condition, written with Arrow's kernels.
pub type Kernels<'a> = &'a dyn Fn() -> Result<BooleanArray, ArrowError>;

/// Seeded numbers from 0 up to `below`.
pub fn random(seed: u64, rows: usize, below: u64) -> impl Iterator<Item = i64> {
    let mix = |z: u64| (z ^ z >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    (1..=rows as u64).map(move |row| {
        let state = (row + (seed << 40)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        ((mix(mix(state)) >> 11) % below) as i64
    })
}

/// Binds the text of a condition to the columns of a batch.
pub fn evaluator(condition: &str, batch: &Batch<'_>) -> Evaluator {
    let condition: Condition = condition.parse().unwrap();
    condition.bind(batch.schema()).unwrap().evaluator()
}

/// Checks that both keep the same rows, and times them.
pub fn compare(
    criterion: &mut Criterion,
    name: &str,
    condition: &str,
    batch: &Batch<'_>,
    arrow: Kernels<'_>,
) {
    let mut evaluator = evaluator(condition, batch);
    let ours = evaluator.keep(batch).unwrap();
    let theirs = arrow().unwrap();
    for (row, truth) in theirs.iter().enumerate() {
        assert_eq!(ours.contains(row), truth == Some(true), "{name}, row {row}");
    }
    time(criterion, name, condition, batch, Some(arrow));
}

/// Times a condition, and Arrow's kernels if it has any for the job.
pub fn time(
    criterion: &mut Criterion,
    name: &str,
    condition: &str,
    batch: &Batch<'_>,
    arrow: Option<Kernels<'_>>,
) {
    let mut evaluator = evaluator(condition, batch);
    let rows = evaluator.keep(batch).unwrap().rows();
    let mut group = criterion.benchmark_group(name);
    group.throughput(Throughput::Elements(rows as u64));
    group.bench_function("tamis", |bencher| {
        bencher.iter(|| black_box(evaluator.keep(black_box(batch)).unwrap()).rows());
    });
    if let Some(arrow) = arrow {
        group.bench_function("arrow", |bencher| bencher.iter(black_box(arrow)));
    }
}
