//! Contracts: every record goes to one place, and the counts do not depend on how a run is divided.

use std::{collections::HashSet, fs};

use proptest::{collection::vec, option};
use tamis::{Contract, ErrorKind, Fault, Scan, col};
use tamis_core::budget::Budget;
use tamis_executor::exec::rules::repeats::{PartRepeats, Repeats};

use crate::{Folder, csv_of, property};

/// The number in the first field of each line after the header.
fn first_fields(csv: &str) -> Vec<usize> {
    let first = |line: &str| line.split(',').next().unwrap().parse().unwrap();
    csv.lines().skip(1).map(first).collect()
}

#[test]
fn output_dropped_and_rejects_hold_every_record_once() {
    let rows = vec((option::of(0..400u32), -3..9i32), 0..300);
    let settings = (1..4usize, 1..80usize, 64..2000usize, 2..64usize);
    property(
        40,
        (rows, settings),
        |(rows, (threads, batch_rows, chunk_bytes, mebibytes))| {
            // A record's first field is its number. Some values of `x` stand for other things.
            let mut csv = "record,key,x\n".to_string();
            let mut seen = HashSet::new();
            let mut expected = [vec![], vec![], vec![]];
            let mut failures = [0, 0];
            for (record, (key, x)) in (2..).zip(rows) {
                let text = match x {
                    -3 => "wrong".into(),
                    -2 => "1,2".into(),
                    8 => String::new(),
                    _ => x.to_string(),
                };
                csv += &format!(
                    "{record},{},{text}\n",
                    key.map_or(String::new(), |key| key.to_string())
                );
                let is_faulty = x < -1;
                let repeats = !is_faulty && key.is_some_and(|key| !seen.insert(key));
                failures[0] += u64::from(x == -1);
                failures[1] += u64::from(repeats);
                let place = match x {
                    _ if x < 0 || repeats => 2,
                    4..8 => 0,
                    _ => 1,
                };
                expected[place].push(record);
            }
            let folder = Folder::new();
            let schema = "record: Int64\nkey: Int64?\nx: Int64?".parse().unwrap();
            let scan = Scan::csv(folder.file("data.csv", csv), schema)
                .contract(Contract::new().rule("sign", col("x").ge(0)).unique(["key"]))
                .filter(col("x").gt(3))
                .rejects(folder.path("rejects.csv"))
                .threads(threads)
                .batch_rows(batch_rows)
                .memory_bytes(mebibytes << 20)
                .tuned(tamis_core::simd::Level::best(), Some(chunk_bytes));
            let output = first_fields(&csv_of(&scan));
            let rejects = first_fields(&fs::read_to_string(folder.path("rejects.csv")).unwrap());
            let dropped = first_fields(&csv_of(&scan.clone().dropped()));
            assert_eq!([output, dropped, rejects], expected);
            for receipt in [
                scan.run().unwrap(),
                scan.check(3).unwrap().receipt().clone(),
            ] {
                let counts: Vec<u64> = receipt.rules().iter().map(|rule| rule.failed).collect();
                assert_eq!(counts, failures);
            }
        },
    );
}

#[test]
fn keys_that_exceed_the_budget_are_spilled() {
    let folder = Folder::new();
    let keys: String = (0..60_000)
        .map(|n| format!("key-number-{}\n", n % 59_990))
        .collect();
    let scan = Scan::csv(
        folder.file("keys.csv", format!("id\n{keys}")),
        "id: String".parse().unwrap(),
    );
    // Under the smaller budget, one partition's keys are searched in several rounds.
    for memory in [256 << 10, 1 << 20] {
        let scan = scan.clone().contract(Contract::new().unique(["id"]));
        let check = scan.memory_bytes(memory).check(1).unwrap();
        assert_eq!(check.failed_rows(), 10);
        assert!(check.receipt().spilled_bytes() > 0);
        assert_eq!(check.failures()[0].record(), Some(59_992));
        assert!(check.failures()[0].to_string().ends_with("as in record 2"));
    }
}

#[test]
fn a_failure_shows_its_line_and_the_first_record_with_its_key() {
    let folder = Folder::new();
    let keys: String = (0..500)
        .chain([300])
        .map(|n| format!("{n},text\n"))
        .collect();
    let scan = Scan::open(folder.file("keys.csv", format!("id,s\n{keys}")))
        .contract(Contract::new().unique(["id"]))
        .batch_rows(64);
    let check = scan.check(1).unwrap();
    assert!(
        check.failures()[0]
            .to_string()
            .ends_with("as in record 302")
    );
    let error = scan.count().unwrap_err();
    assert_eq!(error.record_text(), Some("300,text"));
}

#[test]
fn a_rejected_row_of_parquet_is_a_record_of_csv() {
    let folder = Folder::new();
    let path = folder.path("data.parquet");
    let csv = folder.file("data.csv", "n,s,t\n-1,\"a,b\",\"\"\n");
    let schema = "n: Int64\ns: String\nt: String".parse().unwrap();
    Scan::csv(csv, schema).write_parquet(&path).unwrap();
    let scan = Scan::open(path).contract(Contract::new().rule("sign", col("n").gt(0)));
    scan.rejects(folder.path("bad.csv")).count().unwrap();
    let rejects = Scan::open(folder.path("bad.csv")).collect().unwrap();
    let text = rejects.column::<String>("text").unwrap().next().unwrap();
    assert_eq!(text.unwrap().unwrap(), "-1,\"a,b\",\"\"");
}

#[test]
fn a_part_knows_a_repeat_in_any_row() {
    for row in 0..130 {
        let part = PartRepeats {
            rows: vec![row],
            ..PartRepeats::default()
        };
        let repeats = Repeats::of_part(&part, &Budget::unlimited()).unwrap();
        assert!(repeats.rows().eq([row as usize]));
    }
}

#[test]
fn a_contract_of_version_1_is_read_and_survives_a_recipe() {
    let folder = Folder::new();
    folder.file("sites.csv", "name\nnorth\n");
    let path = folder.file("contract.toml", include_str!("../stored/contract-1.toml"));
    let data = folder.file(
        "data.csv",
        "id;site;age\na;north;NA\nb;south;30\na;north;3\n",
    );
    let scan = Scan::open(data).contract(Contract::from_path(path).unwrap());
    let stored = Scan::from_json(&scan.to_json().unwrap()).unwrap();
    let check = stored.check(5).unwrap();
    let rules = check.receipt().rules().iter();
    let counts: Vec<_> = rules
        .map(|rule| (&*rule.name, rule.failed, rule.unknown))
        .collect();
    assert_eq!(
        counts,
        [
            ("known_site", 1, 0),
            ("adult", 1, 1),
            ("unique(id)", 1, 0),
            ("unique(site,age)", 0, 0)
        ]
    );
}

#[test]
fn parquet_is_held_to_the_declared_columns() {
    let folder = Folder::new();
    let path = folder.path("data.parquet");
    Scan::open(folder.file("data.csv", "n,x\n1,5\n2,\n"))
        .write_parquet(&path)
        .unwrap();
    let kind = |schema: &str| {
        let contract = Contract::new().columns(schema.parse().unwrap());
        Scan::open(&path)
            .contract(contract)
            .count()
            .map_err(|error| error.kind())
    };
    assert_eq!(kind("n: Int64\nx: Int64?"), Ok(2));
    assert_eq!(
        kind("n: Int64\nx: Int64"),
        Err(ErrorKind::Data(Fault::Rule))
    );
    assert_eq!(
        kind("n: Int64\nx: Date?"),
        Err(ErrorKind::Data(Fault::Header))
    );
    assert_eq!(
        kind("n: Int64\ny: Int64?"),
        Err(ErrorKind::Data(Fault::Header))
    );
}

#[test]
fn data_passes_its_own_draft() {
    for path in [
        "examples/visits.csv",
        "examples/greenhouse.csv",
        "examples/readings.csv",
    ] {
        let draft = Scan::open(path).draft_contract().unwrap();
        let check = Scan::open(path)
            .contract(draft.parse().unwrap())
            .check(1)
            .unwrap();
        assert!(
            check.passed() && !check.receipt().rules().is_empty(),
            "{draft}\n{check}"
        );
    }
}

#[test]
fn markup_in_the_data_stays_text_in_the_report() {
    let folder = Folder::new();
    let data = folder.file("data.csv", "<b>,n\n<script>x</script>,-1\n");
    let contract = Contract::new().rule("<u>", col("n").gt(0));
    let page = Scan::open(data)
        .contract(contract)
        .check(5)
        .unwrap()
        .to_html();
    assert!(page.contains("&#60;script&#62;x"));
    assert!(
        !["<script", "<b>", "<u>"]
            .iter()
            .any(|tag| page.contains(tag))
    );
}

#[test]
fn a_check_that_cannot_run_replaces_an_earlier_report_and_no_other_file() {
    let folder = Folder::new();
    folder.file("good.csv", "a\n1\n");
    folder.file("cut.json", "[{\"a\": 1}");
    let page_after = |input: &str, report: &str| {
        folder
            .tamis()
            .args(["check", input, "--report", report])
            .output()
            .unwrap();
        std::fs::read_to_string(folder.path(report)).unwrap()
    };
    assert!(page_after("good.csv", "r.html").contains("Passed: good.csv"));
    assert!(page_after("cut.json", "r.html").contains("Failed: cut.json"));
    assert_eq!(page_after("cut.json", "good.csv"), "a\n1\n");
}

#[test]
fn the_report_names_the_file_and_the_contract_and_places_each_fault() {
    let check = Scan::open("examples/orders.csv")
        .contract(Contract::from_path("examples/orders.toml").unwrap())
        .check(5);
    let page = check.unwrap().to_html();
    let places = [
        "Failed: examples/orders.csv</h1>",
        "against examples/orders.toml at <time>20",
        "<td>sane_qty<td>3<td>1<td>1",
        "title='record 6'",
        "<span>7</span></div>",
        "<h2>Faults: 1",
    ]
    .map(|text| page.find(text).expect(text));
    assert!(places.is_sorted());
}

#[test]
fn rules_see_the_final_types_of_a_column_that_widens_late() {
    let folder = Folder::new();
    let rule = |text: &str| Contract::new().rule("r", text.parse().unwrap());
    let scan_with = |last: &str| {
        let csv = format!("n,x\n{}2,{last}\n", "1,7\n".repeat(50_000));
        Scan::open(folder.file("late.csv", csv))
    };
    let counts = |scan: Scan| {
        let check = scan.check(5).unwrap();
        (check.faults(), check.failed_rows())
    };
    assert_eq!(
        counts(scan_with("7.5").contract(rule("x > 7"))),
        (0, 50_000)
    );
    assert_eq!(
        counts(scan_with("NA").contract(rule("x is null"))),
        (0, 50_000)
    );
    assert_eq!(
        counts(scan_with("7,7").contract(rule("x > 7"))),
        (1, 50_000)
    );
    assert_eq!(
        scan_with("7.5").contract(rule("x < 8")).count().unwrap(),
        50_001
    );
    assert_eq!(
        scan_with("z").contract(rule("x != 'zz'")).count().unwrap(),
        50_001
    );
    let error = scan_with("8.5")
        .contract(rule("x < 8"))
        .count()
        .unwrap_err();
    assert_eq!(error.record(), Some(50_002));
}

#[test]
fn a_failure_in_parquet_names_its_own_file() {
    let folder = Folder::new();
    let paths = [("a", "n\n1\n2\n"), ("b", "n\n2\n")].map(|(name, csv)| {
        let path = folder.path(&format!("{name}.parquet"));
        Scan::open(folder.file("rows.csv", csv))
            .write_parquet(&path)
            .unwrap();
        path
    });
    let scan = Scan::open(tamis::Input::all(&paths)).contract(Contract::new().unique(["n"]));
    let [first, second] = paths.each_ref().map(|path| path.display());
    let check = scan.check(5).unwrap();
    let expected =
        format!("{second}: record 1: fails the rule unique(n): n is 2, as in record 2 of {first}");
    assert_eq!(check.failures()[0].to_string(), expected);
    let error = scan.count().unwrap_err();
    assert_eq!((error.path(), error.record()), (Some(&*paths[1]), Some(1)));
    let rejects = folder.path("bad.csv");
    scan.rejects(&rejects).count().unwrap();
    let rejected = std::fs::read_to_string(rejects).unwrap();
    assert!(
        rejected.ends_with(&format!("1,,,rule:unique(n),2,{second}\n")),
        "{rejected}"
    );
}
