//! Recipes and receipts. The files in `tests/stored` were written by releases, and must load for
//! ever.

use proptest::sample::select;
use tamis::{Condition, Dialect, FloatOrder, Receipt, Scan, Schema, Stop, col};

use crate::{
    Folder, csv_of,
    oracle::{
        self,
        generate::{Damage, damaged},
    },
    property,
};

const EVERY_TEST: &str = "(age between 18 and 65.5 or age in (9007199254740993, -1) or not eligible) and site != 'it''s' and age >= age \
    and (measurement is not nan or measurement is missing) and measurement <= 0.1@km and site not like 'w%' and site not ilike 'X_' and id matches '^0'";

fn every_setting() -> Scan {
    let scan = Scan::csv(
        "examples/visits.csv",
        Schema::from_path("examples/visits.schema").unwrap(),
    );
    let scan = scan
        .declare(
            "measurement: Float64@m?"
                .parse::<Schema>()
                .unwrap()
                .fields()[0]
                .clone(),
        )
        .dialect(Dialect::new().trim(true).missing(["", "NA"]));
    let scan = scan
        .convert("measurement", "cm".parse().unwrap())
        .fill_missing("age", 20)
        .filter(EVERY_TEST.parse().unwrap())
        .select(["id", "measurement"])
        .drop_missing();
    scan.float_order(FloatOrder::Total)
        .skipping(false)
        .digests(true)
        .memory_bytes(1 << 20)
        .max_rows(9)
        .timeout(std::time::Duration::from_secs(600))
        .threads(1)
}

#[test]
fn version_1_loads_whole() {
    let scan = Scan::load("tests/stored/recipe-1.json").unwrap();
    assert_eq!(scan, every_setting());
    assert_eq!(
        csv_of(&scan),
        "id,measurement\n0001,150.0\n0003,400.0\n0006,600.0\n0007,450.0\n"
    );
    let receipt = Receipt::load("tests/stored/receipt-1.json").unwrap();
    assert_eq!(receipt.scan(), scan.clone());
    assert_eq!(receipt.rows(), 4);
    assert_eq!(receipt.scanned_rows(), 7);
    assert_eq!(receipt.stop(), Stop::EndOfSource);
    assert_eq!(receipt.same_result(&scan.run().unwrap()), Some(true));
    let literals = "a in (1.5e3, 21@degC, nan) or b in (true, 'a', x'00ff', 2024-03-01, 12:30:00, 2024-03-01T12:00:00Z, 2024-03-01T12:00:00, \
        UUID '00000000-0000-0000-0000-0000000000ff', INTERVAL(1, 2, 3)) or intersects(g, 1, 2, 3, 4.5)";
    assert_eq!(
        Condition::from_path("tests/stored/condition-1.json").unwrap(),
        literals.parse().unwrap()
    );
    assert_eq!(
        Schema::from_path("tests/stored/every-type-1.schema")
            .unwrap()
            .fields()
            .len(),
        23
    );
}

#[test]
fn a_newer_version_is_refused_by_name() {
    let newer = every_setting()
        .to_json()
        .unwrap()
        .replace("\"version\": 3", "\"version\": 99, \"new\": true");
    assert!(
        Scan::from_json(&newer)
            .unwrap_err()
            .to_string()
            .contains("version 99")
    );
    assert!(Scan::from_json(&"[".repeat(1_000_000)).is_err());
}

#[test]
fn whatever_loads_is_stored_again_unchanged() {
    let documents = [
        every_setting().to_json().unwrap(),
        every_setting()
            .collect()
            .unwrap()
            .scan()
            .run()
            .unwrap()
            .to_json()
            .unwrap(),
    ];
    assert_eq!(
        Receipt::from_json(&documents[1])
            .unwrap()
            .parent()
            .unwrap()
            .scan(),
        every_setting()
    );
    property(
        300,
        (select(documents.to_vec()), Damage::strategy()),
        |(json, damage)| {
            let json = damaged(&json, &[damage]);
            oracle::text::stores_what_it_loads(&String::from_utf8_lossy(&json));
        },
    );
}

#[test]
fn digests_tell_a_changed_file_from_a_changed_result() {
    let folder = Folder::new();
    let run = |csv: &str| {
        Scan::open(folder.file("a.csv", csv))
            .filter(col("n").gt(1))
            .digests(true)
            .run()
            .unwrap()
    };
    let first = run("n\n1\n2\n");
    assert_eq!(
        first.result_digest().unwrap(),
        blake3::hash(b"n\n2\n").to_string()
    );
    assert_eq!(
        first.sources().next().unwrap().digest().unwrap(),
        blake3::hash(b"n\n1\n2\n").to_string()
    );
    for (csv, wanted) in [
        ("n\n1\n2\n", (true, true)),
        ("n\n0\n2\n", (false, true)),
        ("n\n1\n3\n", (false, false)),
    ] {
        assert_eq!(
            (
                first.same_input(&run(csv)).unwrap(),
                first.same_result(&run(csv)).unwrap()
            ),
            wanted
        );
    }
    assert_eq!(
        first.same_input(
            &Scan::open(oracle::stream("n\n1\n2\n"))
                .digests(true)
                .run()
                .unwrap()
        ),
        Some(true)
    );
}

#[test]
fn digests_tell_a_changed_reference() {
    let folder = Folder::new();
    let path = folder.file("a.csv", "n\n1\n2\n");
    let run = |keys: &str| {
        Scan::open(&path)
            .reference("keys", Scan::open(folder.file("keys.csv", keys)))
            .filter("n in keys(n)".parse().unwrap())
            .digests(true)
            .run()
            .unwrap()
    };
    let first = run("n\n1\n");
    assert_eq!(first.same_input(&run("n\n1\n")), Some(true));
    assert_eq!(first.same_input(&run("n\n1\n3\n")), Some(false));
}

#[test]
fn version_2_loads_whole() {
    let scan = Scan::load("tests/stored/recipe-2.json").unwrap();
    assert_eq!(csv_of(&scan), "id,months\n0001,408\n0005,744\n");
}

/// Its filters stand before the step that replaces their column, one of them after `invert`, and
/// its fill after a step that reads the column.
#[test]
fn the_steps_of_version_2_keep_their_meaning_and_its_receipt_holds() {
    let stored = Receipt::load("tests/stored/receipt-2.json").unwrap();
    let scan = stored.scan();
    let again = scan.run().unwrap();
    assert_eq!(stored.same_input(&again), Some(true));
    assert_eq!(stored.same_result(&again), Some(true));
    let figures = scan
        .clone()
        .select(["place", "rows", "age_min", "older_missing"]);
    assert_eq!(
        csv_of(&figures),
        "place,rows,age_min,older_missing\nnorth,2,300,1\nsouth,1,290,0\n"
    );
    let json = scan.to_json().unwrap();
    assert!(
        json.contains("\"version\": 3") && !json.contains("\"version\": 2"),
        "{json}"
    );
    assert_eq!(Scan::from_json(&json).unwrap(), scan);
}

#[test]
fn version_3_loads_whole_and_is_what_is_written() {
    let json = std::fs::read_to_string("tests/stored/recipe-3.json").unwrap();
    let scan = Scan::from_json(&json).unwrap();
    assert_eq!(csv_of(&scan), "site,age\n\"east, upper\",620\nnorth,340\n");
    assert_eq!(scan.to_json().unwrap(), json);
}

#[test]
fn a_receipt_of_version_1_says_what_was_guessed() {
    let folder = Folder::new();
    let csv = "made by hand\nn\twhen\tit's\n1\t25/03/2024\t$1,50\n2\tNA\t$2,25\n";
    let receipt = Scan::open(folder.file("a.csv", csv))
        .filter(col("it's").gt(1))
        .run()
        .unwrap();
    assert!(receipt.assumed().contains("tab"), "{}", receipt.assumed());
    let mut json: serde_json::Value = serde_json::from_str(&receipt.to_json().unwrap()).unwrap();
    json["version"] = 1.into();
    json.as_object_mut().unwrap().remove("guessed").unwrap();
    let old = Receipt::from_json(&json.to_string()).unwrap();
    assert_eq!(old.guessed(), receipt.guessed());
}
