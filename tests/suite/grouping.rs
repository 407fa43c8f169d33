//! Grouping, against obvious versions in memory.

use std::{collections::HashMap, ops::ControlFlow};

use arrow_array::RecordBatch;
use proptest::{
    collection::vec, option, prelude::Strategy, prop_compose, sample::select, strategy::Union,
};
use tamis::{DataType, Duplicates, Error, Field, FloatOrder, Format, Group, Scan, Status, Value};

use crate::{
    Folder, csv_of,
    oracle::{
        assert_same,
        data::Data,
        generate::{Index, RowsSpec, csv_style},
        pruning::scan_of,
        rows_of, source_rows, stream,
    },
    property,
};

/// A budget under which thousands of rows spill to disk.
const SMALL_BUDGET: usize = 96 << 10;
/// A budget that holds any of these tables.
const LARGE_BUDGET: usize = 8 << 20;

/// A table whose key is `c0` and `c1`, and the way to scan it.
#[derive(Debug)]
struct Source {
    data: Data,
    encoded: Encoded,
    budget: usize,
    threads: usize,
}

#[derive(Debug)]
enum Encoded {
    Csv(String),
    Arrow(RecordBatch),
}

prop_compose! {
    /// A table of no rows, a few, or `max_rows`. `c0` has one value, a few, or thousands.
    fn source(max_rows: usize, key_types: &'static [DataType], nullable: bool)(
        (rows, numbers) in Union::new([0, 30, max_rows].map(|count| {
            (RowsSpec::strategy(count), vec(Index::strategy(), count))
        })),
        distinct_numbers in select(&[1, 5, 3000]),
        key_type in select(key_types),
        style in option::of(csv_style()),
        budget in select(&[LARGE_BUDGET, SMALL_BUDGET, SMALL_BUDGET]),
        threads in 1..=3usize,
    ) -> Source {
        let fields = vec![
            Field::new("c0", DataType::Int64),
            Field::new("c1", key_type).with_nullable(nullable),
            Field::new("c2", DataType::Float64).with_nullable(true),
        ];
        let mut data = match style {
            Some(_) => rows.build_finite(fields),
            None => rows.build(fields),
        };
        for (row, number) in data.rows.iter_mut().zip(numbers) {
            row[0] = Value::Int(number.below(distinct_numbers) as i128);
        }
        let encoded = match style {
            Some(style) => Encoded::Csv(data.csv(&style)),
            None => Encoded::Arrow(data.record_batch()),
        };
        Source { data, encoded, budget, threads }
    }
}

impl Source {
    fn scan(&self) -> Scan {
        let scan = match &self.encoded {
            Encoded::Csv(csv) => Scan::csv(stream(csv.clone()), self.data.schema.clone()),
            Encoded::Arrow(batch) => scan_of(batch),
        };
        scan.memory_bytes(self.budget).threads(self.threads)
    }
}

/// For each key in the order first seen, its rows. With `adjacent`, only neighbours join.
fn grouped(data: &Data, adjacent: bool) -> Vec<Vec<usize>> {
    let mut groups: Vec<Vec<usize>> = Vec::new();
    let mut group_of_key: HashMap<String, usize> = HashMap::new();
    for (number, row) in data.rows.iter().enumerate() {
        let key = format!("{:?}", &row[..2]).replace("Float(-0.0)", "Float(0.0)");
        match group_of_key.get(&key) {
            Some(&group) if !adjacent || group + 1 == groups.len() => groups[group].push(number),
            _ => {
                group_of_key.insert(key, groups.len());
                groups.push(vec![number]);
            }
        }
    }
    groups
}

const KEY: [&str; 2] = ["c0", "c1"];
const ANY_KEY: [DataType; 6] = [
    DataType::String,
    DataType::Float64,
    DataType::Bool,
    DataType::Binary,
    DataType::Decimal(38, 0),
    DataType::UInt64,
];

#[test]
fn unique_and_tally_keep_the_first_of_each_key_in_order() {
    property(40, source(5000, &ANY_KEY, true), |source| {
        let data = &source.data;
        let groups = grouped(data, false);
        let firsts: Vec<usize> = groups.iter().map(|rows| rows[0]).collect();
        let unique = source.scan().unique(KEY).unwrap();
        let unique_rows = source.scan().select(KEY).unique([""; 0]).unwrap();
        let tally = source.scan().tally(KEY).unwrap();
        for table in [&unique, &unique_rows, &tally] {
            assert_eq!(source_rows(table), firsts);
        }
        assert_same(&rows_of(&unique), &data.rows_at(&firsts), "unique");
        let counted = |rows: &Vec<usize>| {
            [&data.rows[rows[0]][..2], &[Value::Int(rows.len() as i128)]].concat()
        };
        assert_same(
            &rows_of(&tally),
            &groups.iter().map(counted).collect(),
            "tally",
        );
    });
}

fn assert_groups(found: &[Group], flat: Scan, data: &Data, wanted: &[Vec<usize>], key_len: usize) {
    assert_eq!(
        found
            .iter()
            .map(|group| source_rows(group.items()))
            .collect::<Vec<_>>(),
        wanted
    );
    for (group, rows) in found.iter().zip(wanted) {
        assert_same(group.key(), &data.rows[rows[0]][..key_len], "a key");
    }
    let numbered = wanted.iter().zip(1..).flat_map(|(rows, number)| {
        rows.iter()
            .map(move |&row| vec![Value::Int(number), data.rows[row][2].clone()])
    });
    assert_same(
        &rows_of(&flat.collect().unwrap()),
        &numbered.collect(),
        "the flat form",
    );
}

#[test]
fn groups_runs_and_windows_hold_the_obvious_rows() {
    let source = source(
        4000,
        &[DataType::String, DataType::Date, DataType::Uuid],
        false,
    );
    property(30, (source, select(&[1, 3, 40])), |(source, size)| {
        let data = &source.data;
        let scan = || source.scan().select(["c2"]);
        let windows: Vec<Vec<usize>> = (0..data.rows.len())
            .collect::<Vec<_>>()
            .windows(size)
            .map(Vec::from)
            .collect();
        for (groups, wanted, key_len) in [
            (scan().group_by(KEY), grouped(data, false), 2),
            (scan().runs_by(KEY), grouped(data, true), 2),
            (scan().windows(size as u64), windows.clone(), 0),
        ] {
            let groups = groups.unwrap();
            assert_groups(
                &groups.iter().collect::<Result<Vec<_>, _>>().unwrap(),
                groups.flat().unwrap(),
                data,
                &wanted,
                key_len,
            );
            let summaries = groups.summaries().unwrap().collect().unwrap();
            for number in (0..groups.count()).step_by(500) {
                let own = groups
                    .get(number)
                    .unwrap()
                    .items()
                    .scan()
                    .summarize()
                    .unwrap();
                assert_same(
                    &summaries.get::<f64>(number, "c2_mean").ok(),
                    &own.mean("c2").ok(),
                    "a mean",
                );
                assert_eq!(
                    summaries.get::<i64>(number, "c2_missing").unwrap() as u64,
                    own.column("c2").unwrap().missing()
                );
            }
        }
        let mut streamed = Vec::new();
        let mut keep = |rows| {
            streamed.push(rows);
            Ok::<_, Error>(ControlFlow::Continue(()))
        };
        scan()
            .for_each_run(KEY, |run| keep(source_rows(run.items())))
            .unwrap();
        scan()
            .for_each_window(size as u64, |window| keep(source_rows(&window)))
            .unwrap();
        assert_eq!(streamed, [grouped(data, true), windows].concat());
    });
}

/// One side of an alignment: most of the keys below `count`, each with a number or a missing value,
/// after `swaps` exchanges of two rows.
fn side(count: usize, swaps: usize) -> impl Strategy<Value = Vec<(usize, &'static str)>> {
    let value = option::weighted(8.0 / 9.0, select(&["1.5", "1.50", "1.5", "1.5", "2", ""]));
    let swap = (Index::strategy(), Index::strategy());
    (vec(value, count), vec(swap, swaps)).prop_map(|(values, swaps)| {
        let mut rows: Vec<_> = values
            .into_iter()
            .enumerate()
            .filter_map(|(key, value)| Some((key, value?)))
            .collect();
        let len = rows.len();
        if len > 0 {
            for (first, second) in swaps {
                rows.swap(first.below(len), second.below(len));
            }
        }
        rows
    })
}

#[test]
fn align_follows_the_left_and_then_the_rest_of_the_right() {
    let mut sides = Vec::new();
    for count in [0, 9, 5000] {
        for swaps in [0, 3, 5000] {
            sides.push((side(count, swaps), side(count, swaps)));
        }
    }
    let cases = (
        Union::new(sides),
        select(&[LARGE_BUDGET, SMALL_BUDGET]),
        select(&["Int64", "Int64", "Float64"]),
    );
    property(30, cases, |((left, right), budget, right_type)| {
        let scan = |rows: &[(usize, &str)], key_type: &str| {
            let lines: String = rows.iter().map(|(key, x)| format!("{key},{x}\n")).collect();
            let csv = format!("k,x\n{lines}");
            Scan::csv(
                stream(csv),
                format!("k: {key_type} \n x: Float64?").parse().unwrap(),
            )
            .memory_bytes(budget)
            .threads(2)
        };
        let alignment = scan(&left, "Int64")
            .align(&scan(&right, right_type), ["k"])
            .unwrap();
        let lefts: HashMap<_, _> = left.iter().copied().collect();
        let rights: HashMap<_, _> = right.iter().copied().collect();
        let only_right = right.iter().filter(|(key, _)| !lefts.contains_key(key));

        let mut statuses = Vec::new();
        let mut flat = "k,status,before.x,after.x\n".to_string();
        let mut changes = flat.clone();
        for (key, _) in left.iter().chain(only_right) {
            let before = lefts.get(key).copied();
            let after = rights.get(key).copied();
            let (status, word) = match (before, after) {
                (Some(a), Some(b)) if a.parse::<f64>().ok() == b.parse().ok() => {
                    (Status::Same, "same")
                }
                (Some(_), Some(_)) => (Status::Changed, "changed"),
                (Some(_), None) => (Status::LeftOnly, "left_only"),
                (None, _) => (Status::RightOnly, "right_only"),
            };
            let line = format!(
                "{key},{word},{},{}\n",
                before.unwrap_or(""),
                after.unwrap_or("")
            );
            statuses.push(status);
            flat += &line;
            if status != Status::Same {
                changes += &line;
            }
        }
        assert_eq!(csv_of(&alignment.flat().unwrap()), flat);
        assert_eq!(csv_of(&alignment.changes().unwrap()), changes);
        let found: Vec<Status> = alignment
            .iter()
            .map(|entry| entry.unwrap().status())
            .collect();
        assert_eq!(found, statuses);
    });
}

#[test]
fn a_long_alignment_has_the_same_entries_on_all_threads() {
    let scan = |keys: &mut dyn Iterator<Item = usize>| {
        let lines: String = keys.map(|key| format!("{key},{}\n", key % 7)).collect();
        let schema = "k: Int64 \n x: Int64".parse().unwrap();
        Scan::csv(stream(format!("k,x\n{lines}")), schema).threads(2)
    };
    // Each side has keys that the other lacks, and repeats some, also where its rows are cut.
    let left = scan(&mut (0..20_000).map(|row| row - usize::from(row % 4096 == 0 && row > 0)));
    let right = scan(&mut (0..60_000).rev().map(|row| row / 3 * 2 + row % 3 / 2));
    let alignment = left
        .align_by(&right, &[("k", "k")], &[], Duplicates::Report)
        .unwrap();
    let mut expected = "k,status\n".to_string();
    for entry in alignment.iter().map(Result::unwrap) {
        expected += &format!("{},{}\n", entry.key()[0], entry.status().word());
    }
    assert_eq!(expected.matches("duplicate").count(), 20_004);
    let flat = alignment.flat().unwrap().select(["k", "status"]);
    assert_eq!(csv_of(&flat), expected);
}

#[test]
fn keys_are_equal_when_equals_says_so() {
    let scan = |csv: &str, schema: &str| Scan::csv(stream(csv), schema.parse().unwrap());
    let aligned = scan("k\n110\n9007199254740993\n", "k: Int64@cm")
        .align(&scan("k\n1.1\n90071992547409.92\n", "k: Float64@m"), ["k"])
        .unwrap();
    assert_eq!(
        csv_of(&aligned.flat().unwrap()),
        "k,status\n110,same\n9007199254740993,left_only\n90071992547409.92,right_only\n"
    );
    for (order, wanted) in [
        (FloatOrder::Numeric, "count,count_\n-0.0,2\n,1\n"),
        (FloatOrder::Total, "count,count_\n-0.0,1\n0,1\n,1\n"),
    ] {
        assert_eq!(
            csv_of(
                &scan("count\n-0.0\n0\n\n", "count: Float64?")
                    .float_order(order)
                    .tally(["count"])
                    .unwrap()
                    .scan()
            ),
            wanted
        );
    }
}

#[test]
fn bad_keys_sizes_and_limits_give_an_error_and_no_result() {
    let scan = |csv: &str| Scan::open(stream(csv));
    let many = (0..20_000).fold("k\n".to_string(), |csv, key| format!("{csv}{key}\n"));
    let errors = [
        (
            scan("k,x\na,1\n,2\n").group_by(["k"]).err(),
            "record 3, column 1 (k): the key is missing (give it a value with Scan::fill_missing",
        ),
        (scan("k,x\na,1.5\n").group_by(["x"]).err(), "exact type"),
        (scan("k\na\n").tally(["z"]).err(), "no column"),
        (scan("k\na\n").windows(0).err(), "at least 1"),
        (
            scan("k,n\na,1\nb,2\na,3\n")
                .align(&scan("k,n\nb,1\n"), ["k"])
                .err(),
            "the key \"a\" is in row 1 and again in row 3 of the left",
        ),
        (
            scan("k,n\na,1\n")
                .align(&scan("k,n\nb,1\nz,2\na,3\nz,4\n"), ["k"])
                .err(),
            "the key \"z\" is in row 2 and again in row 4 of the right",
        ),
        (
            scan("k,n\na,1\n").align(&scan("k,n\n1,1\n"), ["k"]).err(),
            "cannot be compared",
        ),
        (
            scan(&many)
                .memory_bytes(100_000)
                .disk_bytes(0)
                .unique(["k"])
                .err(),
            "disk_bytes",
        ),
        (scan(&many).max_rows(10).group_by(["k"]).err(), "max_rows"),
    ];
    for (error, words) in errors {
        assert!(format!("{error:?}").contains(words), "{error:?}");
    }
}

#[test]
fn split_files_stay_in_their_folder_and_never_collide() {
    let folder = Folder::new();
    let keys = [
        "oslo",
        "../x",
        "a/b",
        "a+b",
        "\"\"",
        ".",
        "NUL",
        "-rf",
        &"y".repeat(300),
        &"y".repeat(301),
    ];
    let groups = Scan::csv(
        stream(format!("k\n{}\noslo\n", keys.join("\n"))),
        "k: String".parse().unwrap(),
    )
    .group_by(["k"])
    .unwrap();
    groups.split(folder.path("out"), Format::Csv).unwrap();
    assert_eq!(folder.names(), ["out"]);
    assert_eq!(
        std::fs::read_dir(folder.path("out")).unwrap().count(),
        keys.len()
    );
    assert_eq!(
        std::fs::read_to_string(folder.path("out/oslo.csv")).unwrap(),
        "k\noslo\noslo\n"
    );
    assert_eq!(
        Scan::csv(folder.path("out"), "k: String".parse().unwrap())
            .count()
            .unwrap(),
        11
    );
    assert!(groups.split(folder.path("out"), Format::Csv).is_err());
}
