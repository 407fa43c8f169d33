//! Sorts, limits and partitioned output.

use std::{cmp::Reverse, sync::Arc};

use parquet::file::properties::WriterProperties;
use proptest::{collection::vec, option, prelude::any, sample::select};
use tamis::{Scan, SortKey, col};

use crate::{
    Folder, csv_of,
    oracle::{pruning::write, source_rows, stream},
    property,
};

/// A row's number, an integer with many ties and the extremes, and text with a long common start.
type Row = (usize, Option<i64>, String);

fn rows() -> Vec<Row> {
    let row = |n: usize| {
        let x = match n * 7919 % 101 {
            0 => None,
            1 => Some(i64::MAX),
            2 => Some(i64::MIN),
            other => Some(other as i64 - 50),
        };
        (n, x, format!("{}{}", "ab".repeat(n % 4 * 20), n * 31 % 97))
    };
    (0..6000).map(row).collect()
}

fn to_csv(rows: &[Row]) -> String {
    let mut csv = String::from("n,x,s\n");
    for (n, x, s) in rows {
        let x = x.map(|x| x.to_string()).unwrap_or_default();
        csv += &format!("{n},{x},{s}\n");
    }
    csv
}

fn scan_of(folder: &Folder) -> Scan {
    let schema = "n: Int64\nx: Int64?\ns: String".parse().unwrap();
    Scan::csv(folder.file("rows.csv", to_csv(&rows())), schema)
}

fn sorted_by<K: Ord>(key: impl Fn(&Row) -> K) -> Vec<Row> {
    let mut rows = rows();
    rows.sort_by_key(key);
    rows
}

#[test]
fn a_sort_is_stable_under_any_budget_and_limit() {
    let folder = Folder::new();
    let orders = [
        ("x", sorted_by(|row| (row.1.is_none(), row.1))),
        ("x desc", sorted_by(|row| Reverse(row.1))),
        (
            "s desc, x",
            sorted_by(|row| (Reverse(row.2.clone()), row.1.is_none(), row.1)),
        ),
        ("n % 3, s", sorted_by(|row| (row.0 % 3, row.2.clone()))),
    ];
    for (keys, expected) in orders {
        let sorted = scan_of(&folder).sort(SortKey::parse_list(keys).unwrap());
        for (memory, threads) in [(256 << 10, 1), (64 << 20, 2)] {
            let sorted = sorted.clone().memory_bytes(memory).threads(threads);
            assert!(csv_of(&sorted) == to_csv(&expected), "{keys}");
            for limit in [0, 7, 1500] {
                let first = csv_of(&sorted.clone().limit(limit as u64));
                assert!(first == to_csv(&expected[..limit]), "{keys}, {limit}");
            }
        }
    }
}

/// Each list is in order, and its values often tie in the first word of their keys.
#[test]
fn keys_that_tie_in_their_prefixes_are_ordered_by_the_rest() {
    let huge = "9".repeat(30);
    let word = "61".repeat(8);
    let columns = [
        (
            "Int64",
            "-9223372036854775808 0 9223372036854775807".to_string(),
        ),
        (
            "Decimal(38,0)",
            format!("-{huge}9 -{huge} -1 1 {huge} {huge}9"),
        ),
        (
            "Binary",
            format!("61 6100 610062 6101 {word} {word}00 {word}0062 {word}01 {word}0100 62"),
        ),
        ("Float64", "-1.5 0.0 2.5".to_string()),
    ];
    // A long run of one value gives a limit its bound, which the later rows then meet.
    let runs = vec(
        (option::weighted(0.8, 0..10usize), select(&[1, 3, 400])),
        1..6,
    );
    let settings = (select(columns.to_vec()), any::<[bool; 2]>(), 1..40usize);
    property(
        300,
        (settings, runs),
        |(((data_type, values), [is_descending, has_second], limit), runs)| {
            let values: Vec<&str> = values.split(' ').collect();
            let mut csv = String::from("x,y\n");
            let mut keys = Vec::new();
            let rows = runs.into_iter().flat_map(|(choice, len)| vec![choice; len]);
            for (row, choice) in rows.enumerate() {
                let y = -(row as i64) / 7;
                let rank = choice.map(|choice| choice % values.len());
                let text = rank.map_or("", |rank| values[rank]);
                // The two zeros are one key.
                let sign = if text == "0.0" && y % 2 == 0 { "-" } else { "" };
                csv += &format!("{sign}{text},{y}\n");
                let rank = rank.map(|rank| {
                    if is_descending {
                        values.len() - rank
                    } else {
                        rank
                    }
                });
                keys.push((rank.is_none(), rank, has_second.then_some(y), row));
            }
            keys.sort();
            let expected: Vec<usize> = keys.iter().map(|key| key.3).collect();

            let folder = Folder::new();
            let schema = format!("x: {data_type}?\ny: Int64").parse().unwrap();
            let (_, batches, _) = Scan::csv(stream(csv), schema)
                .batch_rows(4096)
                .to_record_batches(&Default::default())
                .unwrap();
            let path = folder.path("rows.parquet");
            write(
                &path,
                &batches[0],
                WriterProperties::builder().set_max_row_group_row_count(Some(50)),
            );
            let order = ["x", "x desc"][usize::from(is_descending)].to_string()
                + if has_second { ", y" } else { "" };
            let sorted = Scan::open(path)
                .threads(1)
                .sort(SortKey::parse_list(&order).unwrap());
            assert_eq!(source_rows(&sorted.collect().unwrap()), expected);
            let first = sorted.limit(limit as u64).collect().unwrap();
            assert_eq!(source_rows(&first), expected[..limit.min(expected.len())]);
        },
    );
}

#[test]
fn the_largest_integer_comes_before_many_earlier_missing_values() {
    let csv = format!("n,x\n{}1,{}\n", "0,\n".repeat(50_000), i64::MAX);
    let scan = Scan::csv(stream(csv), "n: Int64\nx: Int64?".parse().unwrap());
    let first = scan
        .memory_bytes(256 << 10)
        .threads(1)
        .sort([col("x")])
        .limit(1);
    assert_eq!(csv_of(&first.select(["n"])), "n\n1\n");
}

#[test]
fn only_a_sort_without_a_small_limit_spills() {
    let folder = Folder::new();
    let sorted = scan_of(&folder).memory_bytes(1 << 20).sort([col("x")]);
    assert!(sorted.run().unwrap().spilled_bytes() > 0);
    let receipt = sorted.limit(5).disk_bytes(0).run().unwrap();
    assert_eq!((receipt.rows(), receipt.scanned_rows()), (5, 6000));
}

#[test]
fn later_steps_see_only_the_result_and_recipes_store_it() {
    let folder = Folder::new();
    let last = scan_of(&folder)
        .sort([SortKey::descending(col("n"))])
        .limit(3);
    let scan = last.filter(col("n").lt(5999)).select(["n"]);
    assert_eq!(csv_of(&scan), "n\n5998\n5997\n");
    assert_eq!(scan.schema().unwrap().fields().len(), 1);
    assert!(
        scan.explain()
            .unwrap()
            .contains("sort by n desc; keep the first 3")
    );
    assert_eq!(Scan::from_json(&scan.to_json().unwrap()).unwrap(), scan);
    assert!(scan.split(1000).is_err());
}

#[test]
fn partitions_read_back_and_a_failed_run_adds_nothing() {
    let folder = Folder::new();
    let schema = || "n: Int64\nk: String?".parse().unwrap();
    let csv = "n,k\n1,../up\n2,..\n3,a=%2F\n4,null\n5,\n6,__HIVE_DEFAULT_PARTITION__\n7,..\n";
    let good = Scan::csv(folder.file("good.csv", csv), schema());
    let bad = Scan::csv(folder.file("bad.csv", "n,k\n1,a\nx,b\n"), schema());
    let out = folder.path("out");

    assert!(bad.write_partitions(&out, ["k"]).is_err());
    assert_eq!(folder.names(), ["bad.csv", "good.csv"]);

    good.write_partitions(&out, ["k"]).unwrap();
    assert_eq!(csv_of(&Scan::open(&out).sort([col("n")])), csv);
    assert!(good.write_partitions(&out, ["k"]).is_err());
    assert!(bad.append_partitions(&out, ["k"]).is_err());
    good.append_partitions(&out, ["k"]).unwrap();
    assert_eq!(Scan::open(&out).count().unwrap(), 14);
    assert_eq!(std::fs::read_dir(&out).unwrap().count(), 6);
    assert_eq!(folder.names(), ["bad.csv", "good.csv", "out"]);
}

#[test]
fn a_small_limit_skips_the_pages_of_parquet_that_lie_beyond_it() {
    use arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch};
    use parquet::arrow::ArrowWriter;

    const ROWS: i64 = 200_000;
    // The last rows are the ones that a float's bounds do not show.
    let float = |n: i64| match ROWS - n {
        1 => Some(f64::NAN),
        2 => None,
        _ => Some(-n as f64),
    };
    let columns: [(_, ArrayRef); 2] = [
        ("n", Arc::new(Int64Array::from_iter_values(0..ROWS))),
        ("x", Arc::new(Float64Array::from_iter((0..ROWS).map(float)))),
    ];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let properties = WriterProperties::builder().set_data_page_row_count_limit(1024);
    let mut writer =
        ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
    writer.write(&batch).unwrap();
    let folder = Folder::new();
    let path = folder.file("rows.parquet", writer.into_inner().unwrap());
    let first_two = |keys| {
        let scan = Scan::open(&path).threads(1).select(["n"]);
        scan.sort(SortKey::parse_list(keys).unwrap()).limit(2)
    };

    assert_eq!(csv_of(&first_two("n")), "n\n0\n1\n");
    assert_eq!(csv_of(&first_two("n desc")), "n\n199999\n199998\n");
    assert_eq!(csv_of(&first_two("x")), "n\n199997\n199996\n");
    assert_eq!(csv_of(&first_two("x desc")), "n\n199999\n0\n");
    assert_eq!(csv_of(&first_two("-n")), "n\n199999\n199998\n");
    let pages = |scan: Scan| scan.run().unwrap().pages_read();
    assert!(5 * pages(first_two("n")) < pages(first_two("n").skipping(false)));
}

#[test]
fn a_recipe_repeats_each_grouping_command_on_other_files() {
    let folder = Folder::new();
    folder.file("old.csv", "k,x\nz,9\nz,8\n");
    folder.file("new.csv", "k,x\nb,1\nb,2\na,3\nb,1\n");
    let output = |arguments: String| {
        let output = folder.tamis().args(arguments.split(' ')).output().unwrap();
        assert!(output.status.success(), "{arguments}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    for command in [
        "tally --by k --sort count",
        "unique",
        "group --by k",
        "group --by k --summary",
        "runs --by k --summary",
        "windows --size 2",
    ] {
        output(format!("{command} old.csv --save-recipe r.json"));
        let expected = output(format!("{command} new.csv"));
        assert_eq!(output("run r.json new.csv".into()), expected, "{command}");
    }
}

#[test]
fn a_sort_keeps_values_of_every_width() {
    let folder = Folder::new();
    let long = "é".repeat(200);
    let header = "n,big,wide,flag,x,s\n";
    let first = format!("1,18446744073709551615,-99999999999999999999.5,true,-0.5,{long}\n");
    let second = "2,7,-1.5,false,,\"a,b\"\n";
    let schema = "n: Int8\nbig: UInt64\nwide: Decimal(30,1)\nflag: Bool\nx: Float64?\ns: String";
    let csv = folder.file("rows.csv", format!("{header}{second}{first}"));
    let parquet = folder.path("rows.parquet");
    Scan::csv(csv, schema.parse().unwrap())
        .write_parquet(&parquet)
        .unwrap();
    let sorted = csv_of(&Scan::open(parquet).sort([col("n")]));
    assert_eq!(sorted, format!("{header}{first}{second}"));
}
