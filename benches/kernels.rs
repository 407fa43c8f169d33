//! The VM's kernels beside Arrow's, and the cost of binding. `TAMIS_SIMD=avx2` caps the instruction
//! set.

mod beside_arrow;

use std::hint::black_box;

use arrow_arith::boolean::{and_kleene, not, or_kleene};
use arrow_array::{Array, BooleanArray, Float64Array, Int64Array, StringArray};
use arrow_ord::cmp;
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use tamis::{Batch, Column, Condition, Schema, col};

use beside_arrow::{Kernels, ROWS, compare, evaluator, random, time};

fn integers(criterion: &mut Criterion) {
    let values = [1, 2].map(|seed| random(seed, ROWS, 1000).collect::<Vec<_>>());
    let schema = "i: Int64 \n j: Int64".parse().unwrap();
    let batch = Batch::new(&schema, values.each_ref().map(Column::from)).unwrap();
    let [i, j] = values.clone().map(Int64Array::from);
    let [low, middle, high] = [100, 500, 600].map(Int64Array::new_scalar);
    let cases: [(&str, &str, Kernels<'_>); 4] = [
        ("int_bound", "i > 500", &|| cmp::gt(&i, &middle)),
        ("int_pair", "i < j", &|| cmp::lt(&i, &j)),
        ("int_range", "i between 100 and 600", &|| {
            and_kleene(&cmp::gt_eq(&i, &low)?, &cmp::lt_eq(&i, &high)?)
        }),
        ("small_set", "i in (100, 500, 600)", &|| {
            let either = or_kleene(&cmp::eq(&i, &low)?, &cmp::eq(&i, &middle)?)?;
            or_kleene(&either, &cmp::eq(&i, &high)?)
        }),
    ];
    for (name, condition, arrow) in cases {
        compare(criterion, name, condition, &batch, arrow);
    }
    let members: Vec<String> = (0..300).map(|at| (3 * at).to_string()).collect();
    let large_set = format!("i in ({})", members.join(", "));
    time(criterion, "large_set", &large_set, &batch, None);
}

fn floats(criterion: &mut Criterion) {
    let tenths = |seed| random(seed, ROWS, 400);
    let celsius = |seed| tenths(seed).map(|tenths| tenths as f64 / 10.0);
    let fahrenheit = |seed| tenths(seed).map(|tenths| (tenths * 18 + 3200) as f64 / 100.0);
    let values: [Vec<f64>; 4] = [
        celsius(3).collect(),
        celsius(4).collect(),
        fahrenheit(3).collect(),
        fahrenheit(4).collect(),
    ];
    let schema = "x: Float64@degC \n y: Float64@degC \n same: Float64@degF \n other: Float64@degF";
    let schema = schema.parse().unwrap();
    let batch = Batch::new(&schema, values.each_ref().map(Column::from)).unwrap();
    let [x, y, ..] = values.clone().map(Float64Array::from);
    let bound = Float64Array::new_scalar(20.0);
    let cases: [(&str, &str, Kernels<'_>); 3] = [
        ("float_bound", "x > 20@degC", &|| cmp::gt(&x, &bound)),
        ("unit_bound", "x > 68@degF", &|| cmp::gt(&x, &bound)),
        ("float_pair", "x < y", &|| cmp::lt(&x, &y)),
    ];
    for (name, condition, arrow) in cases {
        compare(criterion, name, condition, &batch, arrow);
    }
    time(criterion, "unit_pair", "x < other", &batch, None);
    time(criterion, "unit_ties", "x < same", &batch, None);
}

fn texts(criterion: &mut Criterion) {
    let words: Vec<&str> = random(5, ROWS, 4)
        .map(|at| ["oslo", "lima", "toronto", "rio de janeiro"][at as usize])
        .collect();
    let schema = "s: String".parse().unwrap();
    let batch = Batch::new(&schema, [Column::from(&words)]).unwrap();
    let array = StringArray::from(words.clone());
    let [oslo, lima] = ["oslo", "lima"].map(StringArray::new_scalar);
    let arrow = || or_kleene(&cmp::eq(&array, &oslo)?, &cmp::eq(&array, &lima)?);
    compare(
        criterion,
        "text_set",
        "s in ('oslo', 'lima')",
        &batch,
        &arrow,
    );
    time(criterion, "text_like", "s like '%an%'", &batch, None);
    time(criterion, "text_regex", "s matches '^.o+r'", &batch, None);
}

/// Five predicates of several types, with missing values.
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
    let batch = Batch::new(&schema, columns).unwrap();
    compare(criterion, "five_tests", condition, &batch, &arrow);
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
    let batch = Batch::new(&schema, [Column::from(&values)]).unwrap();
    let mut evaluator = evaluator("i > 500", &batch);
    group.bench_function("compare", |bencher| {
        bencher.iter(|| black_box(evaluator.keep(black_box(&batch)).unwrap()).rows())
    });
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

criterion_group!(
    benches, integers, floats, texts, five_tests, gigabyte, binding
);
criterion_main!(benches);
