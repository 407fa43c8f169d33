//! Functions across rows and tables against plain loops, in each format and at any tuning.

use std::collections::HashMap;

use proptest::{collection::vec, option, prelude::Strategy};
use tamis::{Condition, Contract, Expr, Format, Scan, col, row_number};

use crate::{Folder, csv_of, oracle::generate::Tuning, property};

/// A key and a value. A row's position is its column `n`.
type Row = (Option<u8>, Option<i64>);

fn rows() -> impl Strategy<Value = Vec<Row>> {
    vec((option::of(0..12u8), option::of(-2..3i64)), 1..300)
}

/// Some keys are too long to be held inline.
fn key_text(key: Option<u8>) -> String {
    key.map_or(String::new(), |key| "k".repeat(1 + 2 * usize::from(key)))
}

fn shown(value: Option<impl ToString>) -> String {
    value.map_or(String::new(), |value| value.to_string())
}

fn expr(text: &str) -> Expr {
    text.parse().unwrap()
}

/// The rows as one CSV file, and as several Parquet files whose statistics of `n` differ. Each is
/// read at a large budget and at a small one.
fn sources(folder: &Folder, rows: &[Row], tuning: Tuning) -> Vec<Scan> {
    let mut text = String::from("n,k,v\n");
    for (n, &(key, value)) in rows.iter().enumerate() {
        text += &format!("{n},{},{}\n", key_text(key), shown(value));
    }
    let schema = "n: Int64\nk: String?\nv: Int64?".parse().unwrap();
    let csv = Scan::csv(folder.file("data.csv", text), schema);
    std::fs::create_dir(folder.path("parts")).unwrap();
    for part in 0..=rows.len() as i64 / 100 {
        let own = csv.clone().filter((col("n") / 100).floor().eq(part));
        let path = folder.path(&format!("parts/{part}.parquet"));
        own.write(path, Format::Parquet).unwrap();
    }
    let scans = [csv, Scan::open(folder.path("parts"))].map(|scan| tuning.apply(scan));
    let small = scans.clone().map(|scan| scan.memory_bytes(4 << 20));
    [scans, small].concat()
}

#[test]
fn earlier_rows_are_those_that_reach_the_step() {
    property(
        24,
        (rows(), 0..200usize, Tuning::strategy()),
        |(rows, start, tuning)| {
            let mut expected = String::from("n,p,q,s,r\n");
            let mut earlier: HashMap<Option<u8>, Vec<Option<i64>>> = HashMap::new();
            let mut last_key = None;
            for (n, &(key, value)) in rows.iter().enumerate() {
                if n < start || (n > 0 && rows[n - 1].1 == Some(0)) {
                    continue;
                }
                let own = earlier.entry(key).or_default();
                let before = shown(own.last().copied().flatten().map(|value| 2 * value));
                own.push(value);
                let streak = own.iter().rev().take_while(|&&own| own == value).count();
                expected += &format!(
                    "{n},{before},{},{streak},{}\n",
                    key_text(last_key),
                    own.len()
                );
                last_key = key;
            }
            let folder = Folder::new();
            for scan in sources(&folder, &rows, tuning) {
                let scan = scan
                    .filter(col("n").ge(start as i64) & col("v").prev(&[]).coalesce(1).ne(0))
                    .add_column("p", expr("prev(2 * v by k)"))
                    .add_column("q", col("k").prev(&[]))
                    .add_column("s", col("v").streak(&["k"]))
                    .add_column("r", row_number(&["k"]))
                    .drop_columns(["k", "v"]);
                assert_eq!(csv_of(&scan), expected);
            }
        },
    );
}

#[test]
fn a_rule_sees_the_rows_that_fail_it() {
    property(12, (rows(), Tuning::strategy()), |(rows, tuning)| {
        let mut latest = HashMap::new();
        let falls = |&&(key, value): &&Row| {
            let before = latest.insert(key, value).flatten();
            value
                .zip(before)
                .is_some_and(|(value, before)| value < before)
        };
        let expected = rows.iter().filter(falls).count() as u64;
        let rule: Condition = "v >= prev(v by k)".parse().unwrap();
        let folder = Folder::new();
        for scan in sources(&folder, &rows, tuning) {
            let scan = scan.contract(Contract::new().rule("rises", rule.clone()));
            assert_eq!(scan.check(3).unwrap().failed_rows(), expected);
        }
    });
}

#[test]
fn a_recipe_stores_a_window_and_parts_refuse_it() {
    let scan = Scan::open("examples/visits.csv")
        .add_column(
            "a",
            expr("streak(age > 1 by (site, eligible)) + row_number()"),
        )
        .add_column(
            "b",
            expr("prev(prev(age) by age % 2) + row_number(by site)"),
        );
    assert_eq!(Scan::from_json(&scan.to_json().unwrap()).unwrap(), scan);
    let error = scan.split(10).unwrap_err().to_string();
    assert!(error.contains("row_number cannot be split"), "{error}");
}
