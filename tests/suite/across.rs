//! Functions across rows and tables against plain loops, in each format and at any tuning.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use parquet::file::properties::WriterProperties;
use proptest::{
    collection::vec,
    option,
    prelude::{Strategy, any},
};
use tamis::{
    Aggregate, Aggregation, Condition, Contract, DataType, Expr, Format, Join, Scan, col, lit,
    row_number,
};

use crate::{
    Folder, csv_of,
    oracle::{generate::Tuning, pruning::write},
    property,
};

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
    let scans =
        [csv, Scan::open(folder.path("parts"))].map(|scan| tuning.apply_with_min_chunk(scan, 64));
    let small = scans.clone().map(|scan| scan.memory_bytes(4 << 20));
    [scans, small].concat()
}

#[test]
fn earlier_rows_are_those_that_reach_the_step() {
    property(
        10,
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
fn a_task_that_looks_ahead_to_its_last_row_hands_on_the_right_value() {
    let layout = (1..200usize, 1..60usize, any::<bool>(), 1..40usize);
    property(20, (rows(), layout), |(rows, layout)| {
        let (group_rows, page_rows, has_dictionary, batch_rows) = layout;
        let values = Vec::from_iter(rows.iter().map(|&(_, value)| value));
        let column: ArrayRef = Arc::new(Int64Array::from(values.clone()));
        let properties = WriterProperties::builder()
            .set_max_row_group_row_count(Some(group_rows))
            .set_data_page_row_count_limit(page_rows)
            .set_write_batch_size(page_rows)
            .set_dictionary_enabled(has_dictionary);
        let folder = Folder::new();
        let path = folder.path("data.parquet");
        write(
            &path,
            &RecordBatch::try_from_iter([("v", column)]).unwrap(),
            properties,
        );
        let scan = Scan::open(&path).threads(3).batch_rows(batch_rows);

        let earlier = Vec::from_iter(std::iter::once(None).chain(values.iter().copied()));
        let pairs = || values.iter().zip(&earlier);
        let lines = pairs().map(|(&own, &before)| format!("{},{}\n", shown(own), shown(before)));
        let shifted = scan.clone().add_column("p", expr("prev(v)"));
        assert_eq!(
            csv_of(&shifted),
            format!("v,p\n{}", String::from_iter(lines))
        );

        let falls = pairs().filter(|(own, before)| own.is_some() && own < before);
        let rule = Contract::new().rule("rises", "v >= prev(v)".parse::<Condition>().unwrap());
        let report = scan.contract(rule).check(3).unwrap();
        assert_eq!(report.failed_rows(), falls.count() as u64);
    });
}

#[test]
fn a_rule_sees_the_rows_that_fail_it() {
    property(6, (rows(), Tuning::strategy()), |(rows, tuning)| {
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

fn ends() -> Aggregation {
    let span = Expr::from(Aggregate::last(col("n"))) - Aggregate::first(col("n"));
    let ends = Aggregation::new()
        .by(["k"])
        .with_text("f = first(v), l = last(v), t = last(k)");
    ends.unwrap()
        .with(Aggregate::from(span).named("span"))
        .having("count() > 1".parse().unwrap())
}

fn expected_ends(rows: &[Row], start: usize) -> String {
    let mut expected = String::from("k,f,l,t,span\n");
    for (first, &(key, _)) in rows.iter().enumerate().skip(start) {
        let own: Vec<usize> = (start..rows.len()).filter(|&n| rows[n].0 == key).collect();
        if own[0] == first && own.len() > 1 {
            let values = || own.iter().filter_map(|&n| rows[n].1);
            let [f, l] = [values().next(), values().next_back()].map(shown);
            let key = key_text(key);
            expected += &format!("{key},{f},{l},{key},{}\n", own[own.len() - 1] - first);
        }
    }
    expected
}

#[test]
fn first_and_last_follow_the_order_of_the_rows() {
    property(
        10,
        (rows(), 0..200usize, Tuning::strategy()),
        |(rows, start, tuning)| {
            let folder = Folder::new();
            for scan in sources(&folder, &rows, tuning) {
                let scan = scan.filter(col("n").ge(start as i64)).aggregate(ends());
                assert_eq!(csv_of(&scan), expected_ends(&rows, start));
            }
        },
    );
}

#[test]
fn first_and_last_survive_spills_and_parts() {
    const KEYS: usize = 3000;
    let folder = Folder::new();
    let lines = (0..3 * KEYS).map(|n| format!("{},{n}\n", n % KEYS));
    let scan = Scan::open(folder.file("data.csv", format!("k,n\n{}", String::from_iter(lines))));
    let ends = Aggregation::new()
        .by(["k"])
        .with_text("f = first(n), l = last(n)")
        .unwrap();
    let lines = (0..KEYS).map(|k| format!("{k},{k},{}\n", k + 2 * KEYS));
    let expected = format!("k,f,l\n{}", String::from_iter(lines));
    let small = scan.clone().memory_bytes(512 << 10).aggregate(ends.clone());
    assert!(small.run().unwrap().spilled_bytes() > 0);
    assert_eq!(csv_of(&small), expected);
    let parts = scan.split(20_000).unwrap();
    let merged = scan.merge(parts.iter().map(|part| part.aggregate(&ends).unwrap()));
    assert_eq!(
        csv_of(&merged.unwrap().aggregate().unwrap().scan()),
        expected
    );
    assert!(parts[0].aggregate(&ends.having(col("f").gt(1))).is_err());
}

#[test]
fn a_rule_on_the_table_sees_every_row() {
    property(6, (rows(), Tuning::strategy()), |(rows, tuning)| {
        let sum: i64 = rows.iter().map(|row| row.1.unwrap_or(7)).sum();
        let rule = |text: String| text.parse::<Condition>().unwrap();
        let contract = Contract::new()
            .rule("positive", col("v").gt(0))
            .rule("right", rule(format!("sum(coalesce(v, 7)) = {sum}")))
            .rule("wrong", rule(format!("count() != {}", rows.len())));
        let folder = Folder::new();
        for scan in sources(&folder, &rows, tuning) {
            let scan = scan.contract(contract.clone());
            let check = scan.check(0).unwrap();
            let counts = check.receipt().rules().iter().skip(1);
            let counts: Vec<_> = counts.map(|rule| (rule.passed, rule.failed)).collect();
            assert_eq!((check.passed(), counts), (false, vec![(1, 0), (0, 1)]));
            assert_eq!(
                Scan::from_json(&scan.to_json().unwrap())
                    .unwrap()
                    .check(0)
                    .unwrap()
                    .to_json(),
                check.to_json()
            );
            assert!(
                scan.split(10)
                    .unwrap_err()
                    .to_string()
                    .contains("rule right")
            );
        }
    });
}

#[test]
fn a_join_finds_the_one_row_with_each_key() {
    property(
        10,
        (rows(), rows(), 0..200usize, Tuning::strategy()),
        |(rows, mut others, start, tuning)| {
            let mut seen = HashSet::new();
            others.retain(|&row| seen.insert(row));
            let mut expected = String::from("n,both.n,text.k,whole.n\n");
            for (n, &(key, value)) in rows.iter().enumerate().skip(start) {
                let is_whole = key.and(value).is_some();
                let both = others
                    .iter()
                    .position(|&other| is_whole && other == (key, value));
                let text = key.filter(|_| others.iter().any(|other| other.0 == key));
                let whole = value.filter(|&value| (0..others.len() as i64).contains(&value));
                expected += &format!("{n},{},{},{}\n", shown(both), key_text(text), shown(whole));
            }
            let folders = [Folder::new(), Folder::new()];
            let tables = sources(&folders[1], &others, tuning);
            for (scan, table) in sources(&folders[0], &rows, tuning).into_iter().zip(tables) {
                let scan = scan
                    .reference("both", table.clone())
                    .reference("text", table.clone().distinct(["k"]))
                    .reference("whole", table.add_column("id", col("n") / 1))
                    .join("both on k, v".parse().unwrap())
                    .join("text on k".parse().unwrap())
                    .join(Join::new("whole", [("v", "id")]))
                    .filter(col("n").ge(start as i64))
                    .select(["n", "both.n", "text.k", "whole.n"]);
                assert_eq!(csv_of(&scan), expected);
                assert_eq!(
                    csv_of(&Scan::from_json(&scan.to_json().unwrap()).unwrap()),
                    expected
                );
            }
        },
    );
}

#[test]
fn each_part_joins_the_whole_table() {
    let folder = Folder::new();
    let lines = String::from_iter((0..40_000).map(|n| format!("{n},{}\n", n % 10)));
    let table = Scan::open(folder.file("data.csv", format!("n,digit\n{lines}")));
    let joined = table
        .clone()
        .reference("same", table)
        .join("same on n".parse().unwrap());
    let scan = joined.clone().filter(col("same.digit").eq(3));
    let outcomes = scan
        .split(200_000)
        .unwrap()
        .into_iter()
        .map(|part| part.count().unwrap());
    assert_eq!(scan.merge(outcomes).unwrap().receipt().rows(), 4000);
    let by_digit = Aggregation::new()
        .by(["same.digit"])
        .with(Aggregate::count_rows());
    let parts = joined.split(200_000).unwrap();
    let merged = joined.merge(parts.iter().map(|part| part.aggregate(&by_digit).unwrap()));
    assert_eq!(merged.unwrap().aggregate().unwrap().rows(), 10);
}

#[test]
fn a_table_beyond_the_budget_is_looked_up_on_disk() {
    let folder = Folder::new();
    let item = |n: u32| format!("{n},code {n},{}\n", n % 7);
    let items = String::from_iter((0..90_000).step_by(2).map(item));
    let items_with =
        |more: &str| Scan::open(folder.file("u.csv", format!("id,code,v\n{items}{more}")));
    let asked = || (0..90_000).step_by(31);
    let lines = String::from_iter(asked().map(|n| format!("{n}.0,code {n}\n")));
    let data = Scan::open(folder.file("data.csv", format!("id,code\n,absent\n{lines}")))
        .memory_bytes(2 << 20);

    for key in ["id", "code"] {
        let join = || format!("u on {key}").parse::<Join>().unwrap();
        let scan = data.clone().reference("u", items_with(""));
        let joined = scan.clone().join(join()).select(["u.id", "u.code", "u.v"]);
        let found = asked().map(|n| if n % 2 == 0 { item(n) } else { ",,\n".into() });
        let expected = format!("u.id,u.code,u.v\n,,\n{}", String::from_iter(found));
        assert_eq!(csv_of(&joined), expected);
        assert!(joined.collect().unwrap().receipt().spilled_bytes() > 0);
        let error = joined.disk_bytes(0).collect().unwrap_err();
        assert_eq!(error.code(), "disk_bytes", "{error}");

        let repeating = data.clone().reference("u", items_with(&item(62)));
        let is_listed: Condition = format!("{key} in u({key})").parse().unwrap();
        let listed = repeating.clone().filter(is_listed).count().unwrap();
        assert_eq!(listed, asked().filter(|n| n % 2 == 0).count() as u64);
        let error = repeating
            .join(join())
            .select(["u.v"])
            .collect()
            .unwrap_err();
        assert!(error.to_string().contains("62"), "{error}");
    }
}

#[test]
fn samples_and_last_rows_do_not_depend_on_the_tuning() {
    property(8, (rows(), Tuning::strategy()), |(rows, tuning)| {
        let is_last = |&n: &usize| rows[n + 1..].iter().all(|later| later.0 != rows[n].0);
        let lasts = String::from_iter((0..rows.len()).filter(is_last).map(|n| format!("{n}\n")));
        let folder = Folder::new();
        let scans = sources(&folder, &rows, tuning);
        let sample = csv_of(
            &Scan::open(folder.path("data.csv"))
                .sample(0.3, 7)
                .select(["n"]),
        );
        let kept = sample.lines().count() as f64 - 1.0;
        assert!((kept - 0.3 * rows.len() as f64).abs() <= 2.0 * (rows.len() as f64).sqrt());
        for scan in scans.into_iter().map(|scan| scan.select(["n"])) {
            assert_eq!(csv_of(&scan.clone().sample(0.3, 7)), sample);
            assert_eq!(csv_of(&scan.distinct_last(["k"])), format!("n\n{lasts}"));
        }
    });
}

#[test]
fn text_is_cleaned_as_the_standard_library_would() {
    let texts = vec("[ab1é-]{1,40}|[0-9]{1,3}", 1..200);
    property(10, (texts, Tuning::strategy()), |(texts, tuning)| {
        let mut expected = String::from("r,p,l,b,starts,ends,e,m,c\n");
        for text in &texts {
            let parts: Vec<&str> = text.split("-a").collect();
            let third = text.split('-').nth(2).unwrap_or_default();
            let digits = text
                .split(|c: char| !c.is_ascii_digit())
                .find(|run| !run.is_empty());
            expected += &format!(
                "{},<{},<{},<{third},{},{},{},{},{}\n",
                text.replace("ab", "é"),
                parts.get(1).unwrap_or(&""),
                parts[parts.len() - 1],
                third.starts_with('a'),
                third.ends_with("bé"),
                shown(digits),
                text.replace(['é', '1'], "_"),
                shown(text.parse::<i8>().ok()),
            );
        }
        let folder = Folder::new();
        let csv = Scan::csv(
            folder.file("data.csv", format!("s\n{}\n", texts.join("\n"))),
            "s: String".parse().unwrap(),
        );
        csv.write(folder.path("data.parquet"), Format::Parquet)
            .unwrap();
        // The small budget leaves the lanes no room, so the rows are computed one by one.
        let small = csv.clone().memory_bytes(256 << 10).threads(1);
        let scans = [csv, Scan::open(folder.path("data.parquet"))];
        for scan in scans
            .map(|scan| tuning.apply_with_min_chunk(scan, 64))
            .into_iter()
            .chain([small])
        {
            let s = col("s");
            let scan = scan
                .add_column("r", s.replace("ab", "é"))
                .add_column("p", lit("<").concat(s.split_part("-a", 2)))
                .add_column("l", lit("<").concat(s.split_part("-a", -1)))
                .add_column("b", lit("<").concat(s.split_part("-", 3)))
                .add_column("starts", s.split_part("-", 3).like("a%"))
                .add_column("ends", s.split_part("-", 3).like("%bé"))
                .add_column("e", s.extract("([0-9]+).?"))
                .add_column("m", s.replace_matches("é|1", "_"))
                .add_column("c", s.try_cast(DataType::Int8))
                .drop_columns(["s"]);
            assert_eq!(csv_of(&scan), expected);
            assert_eq!(Scan::from_json(&scan.to_json().unwrap()).unwrap(), scan);
        }
    });
}

#[test]
fn a_group_is_found_whatever_stands_around_it() {
    let folder = Folder::new();
    let path = folder.file("data.csv", "s\né id=42; \u{212a}7 xx9\n");
    let scan = Scan::csv(path, "s: String".parse().unwrap());
    for (pattern, expected) in [
        (r"id=(\d+);", "42"),
        (r"^é (\w+)", "id"),
        (r"\b(\d)\d\b", "4"),
        (r"((\d)\d);", "42"),
        (r"^. (i)", "i"),
        (r"(?i)k(\d)", "7"),
        (r"x+(\d)", "9"),
        (r"(x)x?9", "x"),
        (r"(?:(\d))+;", "2"),
        (r"(?:id|xx)(.)", "="),
        (r"(z)?id", ""),
    ] {
        let found = scan.clone().add_column("s", col("s").extract(pattern));
        assert_eq!(csv_of(&found), format!("s\n{expected}\n"), "{pattern}");
    }
}

#[test]
fn parquet_is_skipped_unless_a_step_needs_every_row() {
    let folder = Folder::new();
    let lines = (0..300).map(|n| format!("k{},{n}\n", n % 3));
    let csv = Scan::open(folder.file("data.csv", format!("k,v\n{}", String::from_iter(lines))));
    let path = folder.path("data.parquet");
    csv.write(&path, Format::Parquet).unwrap();
    let scan = Scan::open(&path)
        .reference("first", csv.distinct(["k"]))
        .join("first on k".parse().unwrap());
    for (condition, kept, skipped) in [
        ("v > 500 and first.v = 1", 0, 1),
        ("v > 500 or first.v = 1", 100, 0),
        ("v >= 0 and v + first.v = 2", 1, 0),
        ("v > 500 and try_cast(v as Int8) = 1", 0, 1),
        ("v > 500 and prev(v) = 1", 0, 0),
    ] {
        let receipt = scan
            .clone()
            .filter(condition.parse().unwrap())
            .run()
            .unwrap();
        assert_eq!(
            (receipt.rows(), receipt.row_groups_skipped()),
            (kept, skipped),
            "{condition}"
        );
    }
    let cast = scan.filter("v > 500 and cast(v as Int8) = 1".parse().unwrap());
    assert_eq!(cast.count().unwrap_err().record(), Some(129));
}
