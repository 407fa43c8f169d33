//! Grouping, against obvious versions in memory.

use std::ops::ControlFlow;

use tamis::{DataType, Error, Field, FloatOrder, Format, Group, Scan, Status, Value};

use crate::{
    Folder, csv_of,
    oracle::{Dice, assert_same, data::Data, pruning::record_batch, rows_of, source_rows, stream},
    property,
};

/// Rows whose first column has many values, and a maker of scans of them under limits that force
/// spilling.
fn source(
    dice: &mut Dice,
    rows: usize,
    key_type: DataType,
    nullable: bool,
) -> (Data, impl Fn() -> Scan + use<>) {
    let fields = vec![
        Field::new("c0", DataType::Int64),
        Field::new("c1", key_type).with_nullable(nullable),
        Field::new("c2", DataType::Float64).with_nullable(true),
    ];
    let (is_csv, keys) = (dice.one_in(2), dice.pick(&[1, 5, 3000]));
    let mut data = Data::of(dice, fields, rows, is_csv);
    data.rows
        .iter_mut()
        .for_each(|row| row[0] = Value::Int(dice.below(keys) as i128));
    let (csv, schema, batch) = (
        is_csv.then(|| data.csv(dice)),
        data.schema.clone(),
        record_batch(&data),
    );
    let (budget, threads) = (dice.pick(&[96 << 10, 96 << 10, 8 << 20]), 1 + dice.below(3));
    (data, move || {
        csv.clone()
            .map_or_else(
                || crate::arrow::scan_of(&batch),
                |csv| Scan::csv(stream(csv), schema.clone()),
            )
            .memory_bytes(budget)
            .threads(threads)
    })
}

/// For each key in the order first seen, its rows. With `adjacent`, only neighbours join.
fn grouped(data: &Data, adjacent: bool) -> Vec<Vec<usize>> {
    let (mut groups, mut places) = (
        Vec::<Vec<usize>>::new(),
        std::collections::HashMap::<_, usize>::new(),
    );
    for (number, row) in data.rows.iter().enumerate() {
        let key = format!("{:?}", &row[..2]).replace("Float(-0.0)", "Float(0.0)");
        match places
            .get(&key)
            .filter(|&&place| !adjacent || place + 1 == groups.len())
        {
            Some(&place) => groups[place].push(number),
            None => {
                places.insert(key, groups.len());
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
    property(40, |dice| {
        let (rows, key_type) = (dice.pick(&[0, 30, 5000]), dice.pick(&ANY_KEY));
        let (data, scan) = source(dice, rows, key_type, true);
        let (groups, unique, tally) = (
            grouped(&data, false),
            scan().unique(KEY).unwrap(),
            scan().tally(KEY).unwrap(),
        );
        let firsts: Vec<usize> = groups.iter().map(|rows| rows[0]).collect();
        assert_eq!(
            [
                source_rows(&unique),
                source_rows(&tally),
                source_rows(&scan().select(KEY).unique([""; 0]).unwrap())
            ],
            [(); 3].map(|()| firsts.clone())
        );
        assert_same(
            &rows_of(&unique),
            &firsts.iter().map(|&row| data.rows[row].clone()).collect(),
            "unique",
        );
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
    property(30, |dice| {
        let (rows, key_type, size) = (
            dice.pick(&[0, 30, 4000]),
            dice.pick(&[DataType::String, DataType::Date, DataType::Uuid]),
            dice.pick(&[1, 3, 40]),
        );
        let (data, scan) = source(dice, rows, key_type, false);
        let scan = || scan().select(["c2"]);
        let windows: Vec<Vec<usize>> = (0..rows)
            .collect::<Vec<_>>()
            .windows(size)
            .map(Vec::from)
            .collect();
        for (groups, wanted, key_len) in [
            (scan().group_by(KEY), grouped(&data, false), 2),
            (scan().runs_by(KEY), grouped(&data, true), 2),
            (scan().windows(size as u64), windows.clone(), 0),
        ] {
            let groups = groups.unwrap();
            assert_groups(
                &groups.iter().collect::<Result<Vec<_>, _>>().unwrap(),
                groups.flat().unwrap(),
                &data,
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
        assert_eq!(streamed, [grouped(&data, true), windows].concat());
    });
}

#[test]
fn align_follows_the_left_and_then_the_rest_of_the_right() {
    property(30, |dice| {
        let (count, shuffles) = (dice.pick(&[0, 9, 5000]), dice.pick(&[0, 3, 5000]));
        let mut side = || {
            let mut rows: Vec<(usize, &str)> = (0..count)
                .filter_map(|key| {
                    if dice.one_in(9) {
                        None
                    } else {
                        Some((key, dice.word("1.5 1.50 1.5 1.5 2 ")))
                    }
                })
                .collect();
            for _ in 0..if rows.is_empty() { 0 } else { shuffles } {
                let (a, b) = (dice.below(rows.len()), dice.below(rows.len()));
                rows.swap(a, b);
            }
            rows
        };
        let (left, right) = (side(), side());
        let (budget, right_type) = (
            dice.pick(&[96 << 10, 8 << 20]),
            dice.pick(&["Int64", "Int64", "Float64"]),
        );
        let scan = |rows: &[(usize, &str)], key_type: &str| {
            let csv = rows.iter().fold("k,x\n".to_string(), |csv, (key, x)| {
                format!("{csv}{key},{x}\n")
            });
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
        let (lefts, rights): (
            std::collections::HashMap<_, _>,
            std::collections::HashMap<_, _>,
        ) = (
            left.iter().copied().collect(),
            right.iter().copied().collect(),
        );
        let entry = |&(key, _): &(usize, &str)| match (lefts.get(&key), rights.get(&key)) {
            (Some(a), Some(b)) => (
                Status::Changed,
                format!(
                    "{key},{},{a},{b}\n",
                    if a.parse::<f64>().ok() == b.parse().ok() {
                        "same"
                    } else {
                        "changed"
                    }
                ),
            ),
            (Some(a), None) => (Status::LeftOnly, format!("{key},left_only,{a},\n")),
            (_, b) => (
                Status::RightOnly,
                format!("{key},right_only,,{}\n", b.unwrap()),
            ),
        };
        let wanted: Vec<_> = left
            .iter()
            .chain(right.iter().filter(|row| !lefts.contains_key(&row.0)))
            .map(entry)
            .collect();
        let lines = |changes: bool| {
            wanted
                .iter()
                .filter(|entry| !changes || !entry.1.contains("same"))
                .fold("k,status,before.x,after.x\n".to_string(), |csv, entry| {
                    csv + &entry.1
                })
        };
        assert_eq!(
            [
                csv_of(&alignment.flat().unwrap()),
                csv_of(&alignment.changes().unwrap())
            ],
            [lines(false), lines(true)]
        );
        let statuses: Vec<Status> = alignment
            .iter()
            .map(|entry| entry.unwrap().status())
            .collect();
        assert_eq!(
            statuses,
            wanted
                .iter()
                .map(|entry| if entry.1.contains("same") {
                    Status::Same
                } else {
                    entry.0
                })
                .collect::<Vec<_>>()
        );
    });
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
            "record 3, column 1 (k): the key is missing (give it a value with --fill",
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
    let (folder, keys) = (
        Folder::new(),
        [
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
        ],
    );
    let groups = Scan::csv(
        stream(format!("k\n{}\noslo\n", keys.join("\n"))),
        "k: String".parse().unwrap(),
    )
    .group_by(["k"])
    .unwrap();
    groups.split(folder.path("out"), Format::Csv).unwrap();
    assert_eq!(
        (
            folder.names(),
            std::fs::read_dir(folder.path("out")).unwrap().count()
        ),
        (vec!["out".into()], keys.len())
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
