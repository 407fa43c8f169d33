//! Sorts and groupings of so many rows that they use dictionaries, ranges of keys and several tables.

use std::{cmp::Ordering, collections::HashMap, fmt::Write};

use tamis::{Aggregate, Aggregation, Format, Scan, SortKey, col};

use crate::{Folder, csv_of};

const ROWS: u64 = 100_000;

const SCHEMA: &str = "n: Int64\nfew: String?\nlate: String?\nx: Float64?\nid: Int64?";

#[derive(Clone)]
struct Row {
    n: u64,
    /// Some categories, of which the longest differ only after hundreds of bytes.
    few: Option<String>,
    /// It repeats at first, and then has more values than a dictionary takes.
    late: Option<String>,
    /// It has both zeros.
    x: Option<f64>,
    /// Neighbouring numbers, then some that lie far from them, and then the first again.
    id: Option<i64>,
}

fn rows() -> Vec<Row> {
    let row = |n: u64| {
        let random = n.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40;
        let few = match random % 400 {
            len @ ..4 => "a".repeat(250 + len as usize),
            other => format!("{}{}", "kind of ".repeat(other as usize % 4), other % 9),
        };
        let late = match n {
            ..25_000 => format!("early {}", random % 50),
            _ if random.is_multiple_of(7) => "a".repeat(1 + random as usize % 300),
            _ => format!("a later value {random}"),
        };
        let id = match n {
            ..30_000 => (n as i64 - 100) * if n.is_multiple_of(2) { 1 } else { -1 },
            30_000..30_010 => i64::MAX - n as i64 % 3,
            _ => random as i64 % 60_000,
        };
        let sign = if n.is_multiple_of(2) { 1.0 } else { -1.0 };
        Row {
            n,
            few: Some(few).filter(|_| !random.is_multiple_of(11)),
            late: Some(late).filter(|_| !random.is_multiple_of(13)),
            x: Some(sign * (random % 41) as f64 / 4.0).filter(|_| !random.is_multiple_of(17)),
            id: Some(id).filter(|_| !random.is_multiple_of(19)),
        }
    };
    (0..ROWS).map(row).collect()
}

fn shown(value: Option<impl ToString>) -> String {
    value.map_or(String::new(), |value| value.to_string())
}

fn to_csv(rows: &[Row]) -> String {
    let mut csv = String::from("n,few,late,x,id\n");
    for row in rows {
        let few = shown(row.few.as_ref());
        let late = shown(row.late.as_ref());
        let x = shown(row.x.map(|x| format!("{x:?}")));
        writeln!(csv, "{},{few},{late},{x},{}", row.n, shown(row.id)).unwrap();
    }
    csv
}

/// The rows as text, and as Parquet with dictionaries.
fn sources(folder: &Folder, rows: &[Row]) -> [Scan; 2] {
    let csv = Scan::csv(
        folder.file("rows.csv", to_csv(rows)),
        SCHEMA.parse().unwrap(),
    );
    let path = folder.path("rows.parquet");
    csv.clone()
        .memory_bytes(16 << 20)
        .write(&path, Format::Parquet)
        .unwrap();
    [csv, Scan::parquet(path)]
}

/// Missing values come last, in both directions.
fn compare<T: PartialOrd>(left: &Option<T>, right: &Option<T>, is_descending: bool) -> Ordering {
    match (left, right) {
        (Some(left), Some(right)) if is_descending => right.partial_cmp(left).unwrap(),
        (Some(left), Some(right)) => left.partial_cmp(right).unwrap(),
        _ => left.is_none().cmp(&right.is_none()),
    }
}

#[test]
fn a_sort_is_right_on_codes_on_values_and_on_both() {
    type Order = fn(&Row, &Row) -> Ordering;
    let orders: [(&str, Order); 3] = [
        ("few desc, x", |a, b| {
            compare(&a.few, &b.few, true).then(compare(&a.x, &b.x, false))
        }),
        ("late, x desc", |a, b| {
            compare(&a.late, &b.late, false).then(compare(&a.x, &b.x, true))
        }),
        ("x, late desc", |a, b| {
            compare(&a.x, &b.x, false).then(compare(&a.late, &b.late, true))
        }),
    ];
    let folder = Folder::new();
    let rows = rows();
    let sources = sources(&folder, &rows);
    for (keys, order) in orders {
        let mut sorted = rows.clone();
        sorted.sort_by(order);
        let expected = to_csv(&sorted);
        sorted.retain(|row| row.few.as_ref().is_some_and(|few| few.starts_with("kind")));
        let filtered = to_csv(&sorted);
        for source in &sources {
            for (memory, spills) in [(2 << 20, true), (12 << 20, true), (256 << 20, false)] {
                let sorted = source.clone().memory_bytes(memory);
                let sorted = sorted.sort(SortKey::parse_list(keys).unwrap());
                let path = folder.path("sorted.parquet");
                let receipt = sorted.write(&path, Format::Parquet).unwrap();
                assert_eq!(receipt.spilled_bytes() > 0, spills, "{keys}");
                assert!(csv_of(&Scan::parquet(path)) == expected, "{keys}, {memory}");
                let later = sorted.filter(col("few").like("kind%"));
                assert!(csv_of(&later) == filtered, "{keys}, {memory}");
            }
        }
    }
}

#[test]
fn groups_are_whole_and_in_order_whichever_tables_had_them() {
    type Key = fn(&Row) -> String;
    let keys: [(&[&str], Key); 3] = [
        (&["id"], |row| shown(row.id)),
        (&["late"], |row| shown(row.late.as_ref())),
        (&["late", "id"], |row| {
            format!("{},{}", shown(row.late.as_ref()), shown(row.id))
        }),
    ];
    let folder = Folder::new();
    let rows = rows();
    let sources = sources(&folder, &rows);
    for (names, key_of) in keys {
        let mut groups: Vec<(String, u64, u64)> = Vec::new();
        let mut places = HashMap::new();
        for row in &rows {
            let place = *places.entry(key_of(row)).or_insert(groups.len());
            if place == groups.len() {
                groups.push((key_of(row), row.n, 0));
            }
            groups[place].2 += row.n;
        }
        let lines = groups.iter().map(|(key, _, sum)| format!("{key},{sum}\n"));
        let expected = String::from_iter(lines);
        let firsts = groups.iter().map(|(_, first, _)| format!("{first}\n"));
        let firsts = String::from_iter(firsts);
        let body = |scan: &Scan| csv_of(scan).split_once('\n').unwrap().1.to_string();
        for source in &sources {
            for memory in [8 << 20, 48 << 20, 256 << 20] {
                let source = source.clone().memory_bytes(memory);
                let names = || names.iter().copied();
                let sums = Aggregation::new()
                    .by(names())
                    .with(Aggregate::sum(col("n")));
                let found = body(&source.clone().aggregate(sums));
                assert!(found == expected, "{:?}, {memory}", names());
                let found = body(&source.clone().distinct(names()).select(["n"]));
                assert!(found == firsts, "{:?}, {memory}", names());
                let distinct = source.select(names()).distinct([""; 0]).count().unwrap();
                assert_eq!(distinct, groups.len() as u64);
            }
        }
    }
}

#[test]
fn a_long_text_that_is_held_once_fits_wherever_its_rows_repeat_it() {
    const ROWS: usize = 8000;
    let long = "x".repeat(2000);
    // The last rows are too many for a dictionary of such texts.
    let text = |n: usize| match n {
        ..7000 => format!("{long}{}", n % 20),
        _ => n.to_string(),
    };
    let lines = (0..ROWS).map(|n| format!("{n},{}\n", text(n)));
    let csv = format!("n,t\n{}", String::from_iter(lines));
    let folder = Folder::new();
    let path = folder.path("rows.parquet");
    let schema = "n: Int64\nt: String".parse().unwrap();
    let source = Scan::csv(folder.file("rows.csv", &csv), schema);
    source.write(&path, Format::Parquet).unwrap();
    for megabytes in [4, 12, 16] {
        let scan = Scan::parquet(&path).memory_bytes(megabytes << 20);
        let medians = Aggregation::new()
            .by(["t"])
            .with(Aggregate::median(col("n")));
        let medians = csv_of(&scan.clone().aggregate(medians));
        assert!(medians.contains(&format!("{long}3,3493.0\n")));
        assert_eq!(scan.clone().distinct([""; 0]).count().unwrap(), ROWS as u64);
        let sorted = folder.path("sorted.parquet");
        let by_number = scan.sort(SortKey::parse_list("n").unwrap());
        by_number.write(&sorted, Format::Parquet).unwrap();
        assert!(csv_of(&Scan::parquet(sorted)) == csv, "{megabytes}");
    }
}
