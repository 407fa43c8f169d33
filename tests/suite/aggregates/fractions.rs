//! Sums, means and deviations of floats against exact fractions of the text that was written.

use num_rational::BigRational;
use num_traits::ToPrimitive;
use proptest::{collection::vec, prelude::*, sample::select};
use tamis::{Aggregation, Outcome, Scan, Table};
use tamis_core::simd::Level;

use crate::{
    Folder,
    oracle::compare::{exact, summed_value},
    property,
};

const GROUPS: usize = 3;

/// A column of amounts, of decimals of any size, of computed floats, or of all these.
fn texts() -> impl Strategy<Value = (&'static str, Vec<String>)> {
    let amount = (-9_999_999i64..9_999_999).prop_map(|cents| format!("{cents}e-2"));
    let decimal = (any::<i64>(), 1..=17u32, -30..10)
        .prop_map(|(bits, digits, exponent)| format!("{}e{exponent}", bits % 10i64.pow(digits)));
    let computed = (-1e3..1e3).prop_map(|float: f64| format!("{float:e}"));
    let far = select(&["0", "1e-300", "-3e-320", "1e22", "1e23", "-7e37", "1e15"][..]);
    let any_kind = prop_oneof![
        amount.clone(),
        decimal,
        computed.clone(),
        far.prop_map(String::from)
    ];
    let column = prop_oneof![
        vec(amount, 6..700),
        vec(computed, 6..60),
        vec(any_kind, 6..60)
    ];
    // A number that is too small for its type is a fault, so each type has its own tiny ones.
    let within_range = |(kind, mut texts): (&'static str, Vec<String>)| {
        if kind == "Float32" {
            for text in &mut texts {
                *text = text.replace("e-300", "e-37").replace("e-320", "e-42");
            }
        }
        (kind, texts)
    };
    (select(&["Float64", "Float64", "Float32"][..]), column).prop_map(within_range)
}

/// Checks the sum, the mean and the deviation of some values.
fn check(values: &[BigRational], [sum, mean, deviation]: [f64; 3]) {
    let count = exact(&values.len().to_string());
    let total: BigRational = values.iter().sum();
    let squares: BigRational = values.iter().map(|value| value * value).sum();
    assert_eq!(Some(sum), total.to_f64());
    assert_eq!(Some(mean), (&total / &count).to_f64());
    let variance = (squares - &total * &total / &count) / (count - exact("1"));
    // The exact root lies nearer to the deviation than to either of its neighbours.
    let [below, above] = [deviation.next_down().max(0.0), deviation.next_up()].map(|neighbour| {
        let [a, b] = [deviation, neighbour].map(|float| BigRational::from_float(float).unwrap());
        ((a + b) / exact("2")).pow(2)
    });
    assert!(below <= variance && variance <= above, "{deviation}");
}

fn figures(table: &Table) -> Vec<[f64; 3]> {
    let row = |row| ["s", "m", "d"].map(|name| table.get(row, name).unwrap());
    (0..table.rows()).map(row).collect()
}

#[test]
fn floats_are_summed_as_written_and_rounded_once_at_any_thread_count() {
    property(40, texts(), |(kind, texts)| {
        let mut csv = String::from("k,x\n");
        for (row, text) in texts.iter().enumerate() {
            csv += &format!("{},{text}\n", row % GROUPS);
        }
        let folder = Folder::new();
        let schema = format!("k: Int64\nx: {kind}").parse().unwrap();
        let source = Scan::csv(folder.file("data.csv", csv), schema);
        let whole = Aggregation::new()
            .with_text("s = sum(x), m = mean(x), d = std(x)")
            .unwrap();
        let keyed = whole.clone().by(["k"]);
        let run = |scan: &Scan, aggregation: &Aggregation| {
            figures(
                &scan
                    .clone()
                    .aggregate(aggregation.clone())
                    .collect()
                    .unwrap(),
            )
        };

        let values: Vec<_> = texts.iter().map(|text| summed_value(text, kind)).collect();
        let of_all = run(&source, &whole);
        check(&values, of_all[0]);
        let of_groups = run(&source, &keyed);
        for (key, &found) in of_groups.iter().enumerate() {
            let own: Vec<_> = values.iter().skip(key).step_by(GROUPS).cloned().collect();
            check(&own, found);
        }

        for (threads, chunk_bytes) in [(1, 300), (2, 1000), (5, 256)] {
            let scan = source
                .clone()
                .threads(threads)
                .tuned(Level::best(), Some(chunk_bytes));
            assert_eq!(run(&scan, &whole), of_all);
            assert_eq!(run(&scan, &keyed), of_groups);
        }

        let sent = |outcome: Outcome| Outcome::from_json(&outcome.to_json().unwrap()).unwrap();
        let parts = source.split(2000).unwrap();
        let outcomes = parts
            .iter()
            .map(|part| sent(part.aggregate(&keyed).unwrap()));
        let merged = source.merge(outcomes).unwrap();
        assert_eq!(figures(merged.aggregate().unwrap()), of_groups);
        let outcomes = parts.iter().map(|part| sent(part.summarize().unwrap()));
        let merged = source.merge(outcomes).unwrap();
        let summary = merged.summary().unwrap();
        let column = summary.column("x").unwrap();
        let [sum, mean, deviation] = of_all[0];
        assert_eq!(column.sum().unwrap(), tamis::Value::Float(sum));
        assert_eq!(
            [column.mean().unwrap(), column.std_dev().unwrap()],
            [mean, deviation]
        );
    });
}
