//! The VM's kernels beside Arrow's, and the cost of binding. `TAMIS_SIMD=avx2` caps the instruction
//! set.

use std::hint::black_box;

use arrow_arith::boolean::{and_kleene, not, or_kleene};
use arrow_array::{Array, BooleanArray, Float64Array, Int64Array, StringArray};
use arrow_ord::cmp;
use criterion::{
    BenchmarkGroup, Criterion, Throughput, criterion_group, criterion_main, measurement::WallTime,
};
use tamis::{Batch, Column, Condition, Schema, col};

/// Few enough for the columns of one comparison to stay in cache.
const ROWS: usize = 4096;

fn random(seed: u64, rows: usize, below: u64) -> impl Iterator<Item = i64> {
    let mix = |z: u64| (z ^ z >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    (1..=rows as u64).map(move |row| {
        ((mix(mix((row + (seed << 40)).wrapping_mul(0x9e37_79b9_7f4a_7c15))) >> 20) % below) as i64
    })
}

fn ours(
    group: &mut BenchmarkGroup<'_, WallTime>,
    name: &str,
    condition: &str,
    batch: &Batch<'_>,
) -> usize {
    let mut evaluator = condition
        .parse::<Condition>()
        .unwrap()
        .bind(batch.schema())
        .unwrap()
        .evaluator();
    group.bench_function(name, |bencher| {
        bencher.iter(|| black_box(evaluator.keep(black_box(batch)).unwrap()).rows())
    });
    evaluator.keep(batch).unwrap().count()
}

fn kernels(criterion: &mut Criterion) {
    let ints = |seed, below| random(seed, ROWS, below).collect::<Vec<_>>();
    let tenths = |seed| {
        random(seed, ROWS, 400)
            .map(|int| int as f64 / 10.0)
            .collect::<Vec<_>>()
    };
    let (i, j, x, y) = (ints(1, 1000), ints(2, 1000), tenths(3), tenths(4));
    let same: Vec<f64> = x
        .iter()
        .map(|celsius| (celsius * 180.0 + 3200.0).round() / 100.0)
        .collect();
    let other: Vec<f64> = y
        .iter()
        .map(|celsius| (celsius * 180.0 + 3200.0).round() / 100.0)
        .collect();
    let words: Vec<&str> = random(5, ROWS, 4)
        .map(|at| ["oslo", "lima", "toronto", "rio de janeiro"][at as usize])
        .collect();
    let schema = "i: Int64 \n j: Int64 \n x: Float64@degC \n y: Float64@degC \n same: Float64@degF \n other: Float64@degF \n s: String".parse().unwrap();
    let batch = Batch::new(
        &schema,
        [
            (&i).into(),
            (&j).into(),
            (&x).into(),
            (&y).into(),
            (&same).into(),
            (&other).into(),
            (&words).into(),
        ],
    )
    .unwrap();
    let large_set = format!(
        "i in ({})",
        (0..300)
            .map(|at| (3 * at).to_string())
            .collect::<Vec<_>>()
            .join(", ")
    );
    let mut group = criterion.benchmark_group("kernel");
    group.throughput(Throughput::Elements(ROWS as u64));
    let cases = [
        ("i64", "i > 500"),
        ("f64", "x > 20@degC"),
        ("f64 in another unit", "x > 68@degF"),
        ("range", "i between 100 and 600"),
        ("small set", "i in (1, 50, 700)"),
        ("large set", &large_set),
        ("pair of i64", "i < j"),
        ("pair of f64", "x < y"),
        ("pair across units", "x < other"),
        ("pair equal across units", "x < same"),
        ("text set", "s in ('oslo', 'lima')"),
        ("substring", "s like '%an%'"),
        ("regex", "s matches '^.o+r'"),
    ];
    for (name, condition) in cases {
        ours(&mut group, name, condition, &batch);
    }
    let (i, x) = (Int64Array::from(i.clone()), Float64Array::from(x.clone()));
    let (int, float) = (Int64Array::new_scalar(500), Float64Array::new_scalar(20.0));
    group.bench_function("i64 arrow", |bencher| {
        bencher.iter(|| cmp::gt(black_box(&i), &int).unwrap())
    });
    group.bench_function("f64 arrow", |bencher| {
        bencher.iter(|| cmp::gt(black_box(&x), &float).unwrap())
    });
}

/// The condition of the workload `sensors_mean`.
fn five_tests(criterion: &mut Criterion) {
    const ROWS: usize = 1 << 16;
    const SITES: [&str; 8] = [
        "oslo", "lima", "toronto", "cairo", "dakar", "quito", "santiago", "perth",
    ];
    let with_gaps = |seed, below| {
        random(seed, ROWS, below)
            .zip(random(seed + 9, ROWS, 50))
            .map(|(value, gap)| (gap > 0).then_some(value))
    };
    let temperature: Float64Array = with_gaps(1, 4500)
        .map(|value| value.map(|value| value as f64 / 100.0 - 5.0))
        .collect();
    let pressure: Int64Array = with_gaps(2, 100)
        .map(|value| value.map(|value| value + 950))
        .collect();
    let (humidity, ok): (Int64Array, BooleanArray) = (
        with_gaps(3, 100).collect(),
        with_gaps(4, 10)
            .map(|value| value.map(|value| value > 0))
            .collect(),
    );
    let site = StringArray::from_iter_values(random(5, ROWS, 8).map(|at| SITES[at as usize]));
    let arrow = || {
        let (float, int) = (Float64Array::new_scalar, Int64Array::new_scalar);
        let mild = and_kleene(
            &cmp::gt_eq(&temperature, &float(5.0))?,
            &cmp::lt_eq(&temperature, &float(30.0))?,
        )?;
        let place = SITES[..3]
            .iter()
            .try_fold(cmp::gt(&humidity, &int(80))?, |any, name| {
                or_kleene(&any, &cmp::eq(&site, &StringArray::new_scalar(name))?)
            })?;
        and_kleene(
            &and_kleene(
                &and_kleene(&mild, &place)?,
                &not(&cmp::lt(&pressure, &int(955))?)?,
            )?,
            &ok,
        )
    };
    let schema =
        "temperature: Float64? \n pressure: Int64? \n humidity: Int64? \n ok: Bool? \n site: String".parse().unwrap();
    let columns = [
        Column::from(&temperature.values()[..])
            .with_present(temperature.nulls().unwrap().validity()),
        Column::from(&pressure.values()[..]).with_present(pressure.nulls().unwrap().validity()),
        Column::from(&humidity.values()[..]).with_present(humidity.nulls().unwrap().validity()),
        Column::from_bits(ok.values().values(), ROWS).with_present(ok.nulls().unwrap().validity()),
        Column::from_offsets(
            bytemuck::cast_slice(site.value_offsets()),
            site.value_data(),
        ),
    ];
    let condition = "temperature between 5.0 and 30.0 and (site in ('oslo', 'lima', 'toronto') or humidity > 80) and not (pressure < 955) and ok = true";
    let mut group = criterion.benchmark_group("five tests");
    group.throughput(Throughput::Elements(ROWS as u64));
    assert_eq!(
        ours(
            &mut group,
            "tamis",
            condition,
            &Batch::new(&schema, columns).unwrap()
        ),
        arrow().unwrap().true_count()
    );
    group.bench_function("arrow", |bencher| bencher.iter(arrow));
}

fn gigabyte(criterion: &mut Criterion) {
    let (values, schema): (Vec<i64>, Schema) = (
        random(1, 125_000_000, 1000).collect(),
        "i: Int64".parse().unwrap(),
    );
    let mut group = criterion.benchmark_group("gigabyte");
    group
        .throughput(Throughput::Bytes(8 * values.len() as u64))
        .sample_size(10)
        .sampling_mode(criterion::SamplingMode::Flat);
    ours(
        &mut group,
        "compare",
        "i > 500",
        &Batch::new(&schema, [Column::from(&values)]).unwrap(),
    );
    group.bench_function("sum", |bencher| {
        bencher.iter(|| black_box(&values).iter().sum::<i64>())
    });
}

fn binding(criterion: &mut Criterion) {
    let (mut group, schema) = (
        criterion.benchmark_group("bind"),
        "i: Int64 \n j: Int64".parse().unwrap(),
    );
    group
        .sample_size(10)
        .sampling_mode(criterion::SamplingMode::Flat);
    for count in [10_000, 100_000] {
        let list = col("i").is_in(random(1, count, 1 << 40));
        let terms = Condition::any(
            random(1, count, 1 << 40).map(|value| col("i").eq(value) & col("j").lt(value)),
        );
        for (name, condition) in [("members", list), ("terms", terms)] {
            group.bench_function(format!("{count} {name}"), |bencher| {
                bencher.iter(|| condition.bind(&schema).unwrap())
            });
        }
    }
}

criterion_group!(benches, kernels, five_tests, gigabyte, binding);
criterion_main!(benches);
