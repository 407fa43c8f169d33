//! Aggregates against their definitions, at several budgets and thread counts, and in parts.

mod fractions;

use std::collections::{BTreeMap, BTreeSet};

use tamis::{Aggregate, Aggregation, Outcome, Scan, col};
use tamis_core::simd::Level;

use crate::{Folder, csv_of};

const ROWS: i64 = 6000;

/// The key and the value of a row. Some keys are too long to be held inline.
fn row(number: i64, keys: i64) -> (String, i64) {
    let key = number * 7919 % keys;
    let padding = "k".repeat(1 + key as usize % 20);
    (format!("{padding}{key}"), number * number % 101 - 50)
}

fn source(folder: &Folder, keys: i64) -> Scan {
    let mut csv = String::from("key,n\n");
    for (key, n) in (0..ROWS).map(|number| row(number, keys)) {
        csv += &format!("{key},{n}\n");
    }
    Scan::csv(
        folder.file("data.csv", csv),
        "key: String\nn: Int64".parse().unwrap(),
    )
}

fn aggregation() -> Aggregation {
    let text = "rows = count(), s = sum(n), m = mean(n), lo = min(n), k = count_distinct(n), mid = median(n)";
    Aggregation::new().by(["key"]).with_text(text).unwrap()
}

fn expected(keys: i64) -> String {
    let mut order = Vec::new();
    let mut groups = BTreeMap::<String, Vec<i64>>::new();
    for (key, n) in (0..ROWS).map(|number| row(number, keys)) {
        if !groups.contains_key(&key) {
            order.push(key.clone());
        }
        groups.entry(key).or_default().push(n);
    }
    let mut csv = String::from("key,rows,s,m,lo,k,mid\n");
    for key in order {
        let mut values = groups[&key].clone();
        values.sort_unstable();
        let rows = values.len();
        let sum: i64 = values.iter().sum();
        let mean = sum as f64 / rows as f64;
        let distinct = BTreeSet::from_iter(&values).len();
        let median = (values[(rows - 1) / 2] + values[rows / 2]) as f64 / 2.0;
        csv += &format!(
            "{key},{rows},{sum},{mean:?},{},{distinct},{median:?}\n",
            values[0]
        );
    }
    csv
}

#[test]
fn figures_follow_their_definitions_at_any_budget_and_thread_count() {
    for keys in [3, 2500] {
        let folder = Folder::new();
        let scan = source(&folder, keys).aggregate(aggregation());
        for (memory, threads) in [(256 << 20, 1), (256 << 20, 4), (8 << 20, 2), (256 << 10, 1)] {
            let scan = scan.clone().memory_bytes(memory).threads(threads);
            let scan = scan.tuned(Level::best(), Some(1 << 10));
            assert_eq!(
                csv_of(&scan),
                expected(keys),
                "{keys} keys, {memory} bytes, {threads} threads"
            );
        }
    }
}

#[test]
fn only_many_groups_spill() {
    for (keys, spills) in [(3, false), (ROWS, true)] {
        let folder = Folder::new();
        let sums = Aggregation::new()
            .by(["key"])
            .with(Aggregate::sum(col("n")));
        let receipt = source(&folder, keys)
            .memory_bytes(512 << 10)
            .aggregate(sums)
            .run()
            .unwrap();
        assert_eq!(
            (receipt.rows(), receipt.spilled_bytes() > 0),
            (keys as u64, spills)
        );
    }
}

#[test]
fn parts_merge_to_the_same_result() {
    let folder = Folder::new();
    let scan = source(&folder, 40);
    let outcomes = scan.split(20_000).unwrap().into_iter().map(|part| {
        let json = part.aggregate(&aggregation()).unwrap().to_json().unwrap();
        Outcome::from_json(&json).unwrap()
    });
    let merged = scan.merge(outcomes).unwrap();
    assert_eq!(csv_of(&merged.aggregate().unwrap().scan()), expected(40));
}

#[test]
fn a_recipe_stores_an_aggregation() {
    let folder = Folder::new();
    let quantile = Aggregate::quantile(col("n") * 2, 0.1);
    let keyed = aggregation().by_value("odd", col("n") % 2).with(quantile);
    let scan = source(&folder, 5).aggregate(keyed);
    assert_eq!(Scan::from_json(&scan.to_json().unwrap()).unwrap(), scan);
}

#[test]
fn groups_have_the_same_summaries_whether_or_not_they_are_collected() {
    let folder = Folder::new();
    let scan = source(&folder, 2500);
    let (streamed, _) = scan.summarize_groups(["key"]).unwrap();
    let collected = scan.group_by(["key"]).unwrap().summaries().unwrap();
    assert_eq!(csv_of(&streamed), csv_of(&collected));
}
