//! Partitions come back as they went, and an append is whole, fits its folder, or does not happen.

use std::{
    fs,
    sync::{Arc, Barrier, Once},
    thread,
};

use tamis::{Scan, col};

use crate::{Folder, csv_of};

fn table(folder: &Folder, schema: &str, csv: &str) -> Scan {
    let name = format!("{}.csv", folder.names().len());
    Scan::csv(folder.file(&name, csv), schema.parse().unwrap())
}

#[test]
fn a_key_comes_back_with_its_type() {
    for (key_type, values) in [
        ("String", ["12", "7"]),
        ("String?", ["2024-01-05", ""]),
        ("String", ["NULL", "1"]),
        ("Bool", ["true", "false"]),
        ("UInt8", ["1", "255"]),
        ("Int64@m?", ["-1", ""]),
        ("Decimal(9,2)", ["1.50", "2.25"]),
        ("Date", ["2024-01-05", "1999-12-31"]),
        ("Time", ["08:15:00", "23:59:59.5"]),
        ("DateTime", ["2024-01-05T08:15:00Z", "2024-01-05T09:00:00Z"]),
        (
            "LocalDateTime",
            ["2024-01-05T08:15:00", "2024-01-06T00:00:00"],
        ),
    ] {
        let folder = Folder::new();
        let csv = format!("n,k\n1,{}\n2,{}\n", values[0], values[1]);
        let source = table(&folder, &format!("n: Int64\nk: {key_type}"), &csv);
        source.write_partitions(folder.path("out"), ["k"]).unwrap();
        let back = Scan::open(folder.path("out")).sort([col("n")]);
        assert_eq!(
            back.schema().unwrap().fields()[1],
            source.schema().unwrap().fields()[1]
        );
        assert_eq!(csv_of(&back), csv_of(&source.collect().unwrap().scan()));
    }
}

#[test]
fn the_names_of_folders_suit_spark() {
    let folder = Folder::new();
    let schema = "n: Int64\nk: String";
    let source = table(&folder, schema, "n,k\n1,Zürich/東京\n");
    source.write_partitions(folder.path("out"), ["k"]).unwrap();
    assert!(folder.path("out/k=Zürich%2F東京").is_dir());

    let empty = table(&folder, schema, "n,k\n1,\"\"\n");
    let error = empty
        .write_partitions(folder.path("no"), ["k"])
        .unwrap_err();
    let help = error.help().unwrap();
    let (_, advice) = help.split_once("k = ").unwrap();
    let mended = empty.add_column("k", advice.parse::<tamis::Expr>().unwrap());
    mended.write_partitions(folder.path("no"), ["k"]).unwrap();
    assert!(folder.path("no/k=blank").is_dir());
}

#[test]
fn an_append_that_does_not_fit_writes_nothing() {
    let folder = Folder::new();
    let out = folder.path("out");
    let schema = "n: Int64\nj: Int64\nk: String";
    let first = table(&folder, schema, "n,j,k\n1,2,3\n");
    first.write_partitions(&out, ["j", "k"]).unwrap();
    let retyped = |schema| table(&folder, schema, "n,j,k\n1,2,3\n");
    for (scan, key, reason) in [
        (first.clone(), &["j"][..], "partitioned by j, k"),
        (first.clone(), &["k", "j"], "partitioned by j, k"),
        (
            first.clone().add_column("x", 1),
            &["j", "k", "x"],
            "by j, k",
        ),
        (first.clone().add_column("x", 1), &["j", "k"], "no column x"),
        (first.clone().rename([("n", "m")]), &["j", "k"], "column n"),
        (
            retyped("n: Float64\nj: Int64\nk: String"),
            &["j", "k"],
            "n is Int64",
        ),
        (
            retyped("n: Int64@m\nj: Int64\nk: String"),
            &["j", "k"],
            "Int64@m",
        ),
        (
            retyped("n: Int64\nj: Int64\nk: Int64"),
            &["j", "k"],
            "k is String",
        ),
    ] {
        let error = scan.append_partitions(&out, key).unwrap_err();
        assert!(error.to_string().contains(reason), "{error}");
        assert_eq!(csv_of(&Scan::open(&out)), "n,j,k\n1,2,3\n");
        assert_eq!(fs::read_dir(&out).unwrap().count(), 1);
    }
    let reordered = table(&folder, "k: String\nj: Int64\nn: Int64?", "k,j,n\n3,2,\n");
    reordered.append_partitions(&out, ["j", "k"]).unwrap();
    assert_eq!(csv_of(&Scan::open(&out)), "n,j,k\n1,2,3\n,2,3\n");
}

/// Appends two tables at once to a folder that does not exist when either begins.
fn race(folder: &Folder, schemas: [&str; 2]) -> usize {
    let barrier = Arc::new(Barrier::new(2));
    let appends = schemas.map(|schema| {
        let barrier = barrier.clone();
        let once = Once::new();
        let scan = table(folder, schema, "n,k\n1,a\n2,b\n").on_progress(move |_| {
            once.call_once(|| {
                barrier.wait();
            });
        });
        let out = folder.path("out");
        move || scan.append_partitions(out, ["k"]).is_ok()
    });
    let outcomes = appends.map(thread::spawn).map(|run| run.join().unwrap());
    outcomes
        .into_iter()
        .filter(|&has_succeeded| has_succeeded)
        .count()
}

#[test]
fn two_first_appends_both_succeed_if_they_agree() {
    let schema = "n: Int64\nk: String";
    for (other, successes) in [(schema, 2), ("n: String\nk: String", 1)] {
        let folder = Folder::new();
        assert_eq!(race(&folder, [schema, other]), successes);
        let rows = Scan::open(folder.path("out")).count().unwrap();
        assert_eq!(rows, 2 * successes as u64);
    }
}

#[test]
fn an_unfinished_append_is_not_read_and_the_next_one_removes_it() {
    let folder = Folder::new();
    let out = folder.path("out");
    let source = table(&folder, "n: Int64\nk: String", "n,k\n1,a\n");
    source.write_partitions(&out, ["k"]).unwrap();
    let finished = fs::read_dir(out.join("k=a")).unwrap().next().unwrap();
    let finished = finished.unwrap().path();
    let unfinished = folder.file(
        "out/k=a/part-9-batchX1.parquet",
        fs::read(&finished).unwrap(),
    );
    folder.file("out/_tamis_unfinished/batchX1", "");

    for input in [
        out.clone().into(),
        out.join("k=a").into(),
        out.join("*/*.parquet").into(),
        tamis::Input::all([&finished, &unfinished]),
    ] {
        assert_eq!(Scan::open(input).count().unwrap(), 1);
    }
    source.append_partitions(&out, ["k"]).unwrap();
    assert_eq!(Scan::open(&out).count().unwrap(), 2);
    assert!(!unfinished.exists() && !out.join("_tamis_unfinished").exists());

    folder.file("out/_tamis_unfinished/all", "");
    let error = Scan::open(&out).count().unwrap_err();
    assert!(error.to_string().contains("writer was stopped"), "{error}");
}

#[test]
fn the_folders_of_each_release_open() {
    for (version, code_type) in [(1, "Int64"), (2, "String")] {
        let scan = Scan::open(format!("tests/stored/partitions-{version}")).sort([col("n")]);
        assert_eq!(csv_of(&scan), "n,city,code\n1,Zürich,12\n2,,7\n3,,7\n");
        let schema = scan.schema().unwrap();
        assert_eq!(schema.fields()[2].data_type().to_string(), code_type);
    }
}

#[test]
fn keys_that_are_equal_only_as_numbers_stay_apart_and_side_files_stay_outside() {
    let folder = Folder::new();
    let text = "v,k\n1,+47\n2,0123\n3,123\n";
    let scan = Scan::open(folder.file("in.csv", text));
    scan.write_partitions(folder.path("out"), ["k"]).unwrap();
    let read_back = || crate::csv_of(&Scan::open(folder.path("out")).sort([tamis::col("v")]));
    assert_eq!(read_back(), text);

    let arguments = "filter in.csv -o out --partition-by k --append --receipt out/r.json";
    let output = folder.tamis().args(arguments.split(' ')).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("outside their folder"));
    assert_eq!(read_back(), text);
}
