//! A guess that changes in the middle of a file: the result is that of the final schema, and few
//! passes are made.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use proptest::{option, prelude::Just, prop_oneof, sample::select};
use tamis::{DataType, Field, Format, Input, Scan, SortKey};

use crate::{
    Folder,
    oracle::{generate::Index, stream},
    property,
};

/// Well beyond the rows that are sampled.
const ROWS: usize = 6000;

/// The usual values of a column, a value that changes its guess, and conditions that suit the final
/// type.
const CHANGES: [(&str, &str, &[&str]); 25] = [
    (
        "1 22 -3",
        "NA",
        &[
            "v > 1",
            "v is missing",
            "not word = 'NA'",
            "word is missing",
        ],
    ),
    ("1 22 -3", "\"NULL\"", &["v <= 1", "word != 'b'"]),
    ("1 22 -3", "\"\"", &["v is missing", "word = ''"]),
    ("1 22 -3 NA", "null", &["v < 22", "word is missing"]),
    (
        "1 22 -3 -0",
        "0.5",
        &[
            "v > 0.25",
            "v = 0.5",
            "v in (1, 0.5)",
            "v < n",
            "v >= 1.00000000000000000001",
            "v = 0",
        ],
    ),
    ("1 22 -3", "1e3", &["v between 1.5 and 1000"]),
    ("1 22 9007199254740993", "0.5", &["v > 9007199254740992"]),
    ("1 22 9007199254740992", "0.5", &["v > 22"]),
    ("1 22 -3", "x", &["v = '22'", "v like '2%'"]),
    ("1 22 -3", "007", &["v = '007'"]),
    ("1 22 NA", "x", &["v = 'NA'", "v is missing"]),
    ("1 22 -3", " 5", &["v = 5"]),
    ("1 22 -3", "\"1,234.5\"", &["v > 22"]),
    ("1.5 2 -0.25", "NaN", &["v is missing", "v > 0"]),
    ("1.5 2 -0.25", "9007199254740993", &["v > 1.5"]),
    ("0.1 2", "0.10000000000000000001", &["v > 0.1"]),
    (
        "0.30000000000000004 0.3",
        "0.30000000000000003",
        &["v > 0.3"],
    ),
    ("x y", "\\N", &["v != 'x'", "word != 'a'"]),
    ("true false", "TRUE", &["v", "not v"]),
    ("2024-03-01 1999-12-31", "25/03/2024", &["v > 2024-03-02"]),
    ("03/04/2024 01/02/2023", "25/03/2024", &["v > 2024-03-24"]),
    (
        "2024-03-01T12:00:00Z",
        "9999-01-01T00:00:00Z",
        &["v > 2025-01-01T00:00:00Z"],
    ),
    ("", "7", &["v > 1", "v is missing"]),
    ("", "x", &["v = 'x'"]),
    ("NA", "7", &["v > 1", "v is missing"]),
];

/// A table whose column `v` has its usual values but in row `odd_row`. `word` is text, of which one
/// row may be `token`.
fn table(usual: &str, odd: &str, odd_row: usize, token: Option<(usize, &str)>) -> String {
    let usual: Vec<&str> = usual.split(' ').collect();
    let mut csv = "n,v,word,other\n".to_string();
    for n in 0..ROWS {
        let v = if n == odd_row {
            odd
        } else {
            usual[n % usual.len()]
        };
        let word = match token {
            Some((row, token)) if row == n => token,
            _ => ["a", "b"][n % 2],
        };
        csv += &format!("{n},{v},{word},{}\n", n % 7);
    }
    csv
}

/// The count, the summary, and the files written by a scan, none of which settles its types
/// beforehand.
fn results(scan: &Scan, folder: &Folder) -> Vec<String> {
    let written = |scan: Scan, format| {
        scan.write(folder.path("out"), format).unwrap();
        std::fs::read_to_string(folder.path("out")).unwrap()
    };
    let summary = |columns: &[&str]| {
        scan.clone()
            .select(columns)
            .summarize()
            .unwrap()
            .to_string()
    };
    vec![
        scan.count().unwrap().to_string(),
        summary(&["other"]),
        summary(&["v", "word"]),
        written(scan.clone().select(["n"]), Format::Csv),
        written(scan.clone().select(["n", "v"]), Format::Csv),
        written(scan.clone(), Format::Jsonl),
    ]
}

#[test]
fn the_result_is_that_of_the_final_schema_wherever_the_guess_changes() {
    let odd_row = prop_oneof![1 => Just(0), 1 => Just(ROWS - 1), 2 => 0..ROWS];
    let token_row = option::of(0..ROWS);
    // Without a condition of the change's own, the test is of another column.
    let condition = option::weighted(0.75, Index::strategy());
    let settings = (
        1..=3usize,
        Index::strategy(),
        select(&[None, Some(9000), Some(700)]),
    );
    let cases = (select(&CHANGES), odd_row, token_row, condition, settings);
    property(
        120,
        cases,
        |(change, odd_row, token_row, condition, settings)| {
            let (usual, odd, conditions) = change;
            let (threads, level, chunk_bytes) = settings;
            let token = token_row.map(|row| (row, odd));
            let folder = Folder::new();
            let path = folder.file("a.csv", table(usual, odd, odd_row, token));
            let sniffed = Scan::open(&path).sniff().unwrap();
            let declared =
                Scan::csv(&path, sniffed.schema().clone()).dialect(sniffed.dialect().clone());
            let inferred = Scan::open(&path)
                .threads(threads)
                .tuned(level.level(), chunk_bytes);
            let condition = condition.map_or("other > 2", |index| index.pick(conditions));
            let [declared, inferred] =
                [declared, inferred].map(|scan| scan.filter(condition.parse().unwrap()));
            let expected = results(&declared, &folder);
            for (index, (found, expected)) in results(&inferred, &folder)
                .iter()
                .zip(&expected)
                .enumerate()
            {
                assert!(
                    found == expected,
                    "result {index}: {usual}, then {odd} in row {odd_row}; {token:?}; {condition}"
                );
            }
        },
    );
}

/// How often a count starts to read its file. An analysis may need more passes, since it tests each
/// column's values.
fn passes(scan: Scan) -> u64 {
    let passes = Arc::new(AtomicU64::new(0));
    let counter = passes.clone();
    scan.on_progress(move |progress| counter.store(progress.passes, Relaxed))
        .count()
        .unwrap();
    passes.load(Relaxed)
}

#[test]
fn only_work_that_a_change_makes_wrong_is_done_again() {
    let folder = Folder::new();
    for (usual, odd, token, condition, expected) in [
        ("1 22", "NA", None, "v > 1", 1),
        ("1 22", "NA", None, "word = 'a'", 1),
        ("1 22", "NA", Some((10, "NA")), "v > 1", 1),
        ("1 22", "NA", Some((10, "NA")), "word != 'a'", 2),
        ("1 22", "null", Some((10, "null")), "word is missing", 2),
        ("NA", "7", None, "v is missing", 2),
        ("1 22", "0.5", None, "other > 1", 1),
        ("1 22", "0.5", None, "v > 1.5", 1),
        ("1 22", "0.5", None, "v > 1.00000000000000000001", 2),
        ("1 9007199254740992", "0.5", None, "other > 1", 2),
        ("1 22", "x", None, "other > 1", 1),
        ("1 22", "x", None, "v is missing", 2),
        ("", "7", None, "v > 1", 1),
        ("true false", "TRUE", None, "v", 1),
    ] {
        let path = folder.file("a.csv", table(usual, odd, ROWS - 5, token));
        let found = passes(Scan::open(path).filter(condition.parse().unwrap()));
        assert_eq!(
            found, expected,
            "{usual}, then {odd}; {token:?}; {condition}"
        );
    }
}

#[test]
fn a_late_guess_is_noted_as_an_early_one_is() {
    let folder = Folder::new();
    for (odd, flags) in [
        ("NA", "--missing NA --missing ''"),
        ("\"\"", "--quoted-missing"),
        (" 5", "--trim"),
    ] {
        for odd_row in [1, ROWS - 1] {
            folder.file("a.csv", table("1 22", odd, odd_row, None));
            let output = folder
                .tamis()
                .args(["count", "a.csv", "-w", "other > 2"])
                .output()
                .unwrap();
            assert_eq!(
                String::from_utf8(output.stderr).unwrap(),
                format!("note: assumed {flags}\n")
            );
        }
    }
}

#[test]
fn a_change_in_a_later_file_widens_the_guess_for_all() {
    let folder = Folder::new();
    let paths = [("a.csv", "1"), ("b.csv", "0.5"), ("c.csv", "NA")];
    let paths = paths.map(|(name, odd)| folder.file(name, table("1 22", odd, ROWS - 1, None)));
    let scan = Scan::open(Input::all(paths)).filter("v < 1 or v is missing".parse().unwrap());
    assert_eq!(scan.count().unwrap(), 2);
    assert_eq!(passes(scan), 1);
}

#[test]
fn analysis_tells_the_passes_and_the_fields_that_left_the_vector_path() {
    let folder = Folder::new();
    let scan = Scan::open(folder.file("a.csv", table("1 22", "1", 0, None)))
        .filter("v > 1".parse().unwrap());
    let analysis = scan.analyze().unwrap();
    assert!(
        analysis
            .to_string()
            .contains("\n1 pass over the input; 0 of 24000 fields left the vector path\n")
    );
    let analysis = Scan::open(folder.file("b.csv", "n,day\n1,1 Jan 2024\n2,2 Feb 2024\n"))
        .analyze()
        .unwrap();
    assert_eq!(analysis.passes(), 1);
    assert_eq!(analysis.scalar_fields(), 2);
}

#[test]
fn a_late_value_is_not_merged_with_another_or_taken_for_text() {
    let folder = Folder::new();
    for (usual, odd, condition, expected) in [
        ("0.1", "0.10000000000000000001", "v > 0.1", 1),
        (
            "98765432109876.55",
            "98765432109876.54",
            "v < 98765432109876.55",
            1,
        ),
        (
            "1.5 -98765432109876.55",
            "-98765432109876.54",
            "v = -98765432109876.54",
            1,
        ),
        (
            "0.30000000000000004",
            "0.30000000000000003",
            "v < 0.30000000000000004",
            1,
        ),
        ("x", "\\N", "v != 'x'", 0),
    ] {
        let path = folder.file("a.csv", table(usual, odd, ROWS - 5, None));
        for level in tamis_core::simd::Level::available() {
            let scan = Scan::open(&path).tuned(level, None);
            let kept = scan.filter(condition.parse().unwrap());
            assert_eq!(kept.count().unwrap(), expected, "{odd} among {usual}");
            let mut csv = Vec::new();
            let receipt = kept.write_to(&mut csv, Format::Csv).unwrap();
            assert_eq!(receipt.rows(), expected, "{odd} among {usual}");
        }
    }
}

#[test]
fn codes_stay_text_only_if_all_have_one_length() {
    let folder = Folder::new();
    for (usual, odd, order, expected) in [
        ("10001 90210", "02134", "v", r#""02134""#),
        ("0042 4567", "0041", "v", r#""0041""#),
        ("02134 90210", "90210-1234", "v desc", r#""90210-1234""#),
        ("12134 90210", "100000", "v desc", "100000"),
        ("12134 90210", "999", "v", "999"),
        ("02134 90210", "-0002", "v", "-2"),
        ("0100 4567", "1.50", "v", "1.5"),
        ("0100 4567", "1e10", "v desc", "10000000000.0"),
        ("012345678 987654321", "1234567.5", "v", "1234567.5"),
        ("01234567890 98765432101", "123456789.5", "v", "123456789.5"),
    ] {
        let path = folder.file("a.csv", table(usual, odd, ROWS - 5, None));
        for level in tamis_core::simd::Level::available() {
            let scan = Scan::open(&path).tuned(level, None);
            let first = scan
                .sort(SortKey::parse_list(order).unwrap())
                .select(["v"])
                .limit(1);
            let mut json = Vec::new();
            first.write_to(&mut json, Format::Jsonl).unwrap();
            assert_eq!(
                String::from_utf8(json).unwrap(),
                format!("{{\"v\":{expected}}}\n")
            );
        }
    }
}

#[test]
fn a_sort_does_not_take_the_zeros_from_codes_of_several_lengths() {
    let folder = Folder::new();
    for odd in ["100000", "999"] {
        let path = folder.file("a.csv", table("02134 90210", odd, ROWS - 5, None));
        let error = Scan::open(path).sort([tamis::col("v")]).collect();
        let message = error.unwrap_err().to_string();
        assert!(
            message.contains("02134 would be the same as 2134"),
            "{message}"
        );
    }
}

#[test]
fn a_late_key_with_a_leading_zero_is_not_merged_with_a_number() {
    let folder = Folder::new();
    let path = folder.file("a.csv", table("123 4567", "0123", ROWS - 5, None));
    let sorted = Scan::open(path).distinct(["v"]).sort([tamis::col("v")]);
    let error = sorted.collect().unwrap_err();
    assert!(error.to_string().contains("0123"), "{error}");
}

#[test]
fn floats_that_are_printed_in_full_stay_floats() {
    let folder = Folder::new();
    let floats: Vec<String> = (1..500).map(|n| (f64::from(n) / 7.0).to_string()).collect();
    let csv = table(&floats.join(" "), "0.10000000000000001", ROWS - 5, None);
    let scan = Scan::open(folder.file("a.csv", csv));
    assert_eq!(
        scan.sniff().unwrap().schema().fields()[1].data_type(),
        DataType::Float64
    );
    assert_eq!(passes(scan.filter("v > 1".parse().unwrap())), 1);
}

#[test]
fn a_late_number_of_json_is_not_merged_with_another() {
    let folder = Folder::new();
    let mut lines = "{\"v\":0.30000000000000004}\n".repeat(60_000);
    lines += "{\"v\":0.30000000000000003}\n";
    let scan = Scan::open(folder.file("a.jsonl", lines));
    let kept = scan.filter("v < 0.30000000000000004".parse().unwrap());
    assert_eq!(kept.count().unwrap(), 1);
    assert_eq!(
        kept.write_to(&mut Vec::new(), Format::Csv).unwrap().rows(),
        1
    );
}

#[test]
fn a_late_long_number_in_a_stream_names_a_type_that_holds_it() {
    let csv = format!("v\n{}0.10000000000000000001\n", "0.1\n".repeat(300_000));
    let scan = || Scan::open(stream(csv.clone().into_bytes())).filter("v > 0.1".parse().unwrap());
    let advice = scan().count().unwrap_err().help().unwrap().to_string();
    assert!(advice.contains("v: Decimal(38,28)?"), "{advice}");
    let declared = scan().declare(Field::new("v", DataType::Decimal(38, 28)));
    assert_eq!(declared.count().unwrap(), 1);
}

#[test]
fn a_late_number_that_a_float_would_round_is_compared_by_its_digits() {
    let folder = Folder::new();
    let rows = "1,2.5,0.30000000000000004\n".repeat(40_000);
    for late in ["2.50000000000000000001", "2.5000000000000001"] {
        let path = folder.file("late.csv", format!("n,x,y\n{rows}2,{late},0.5\n{rows}"));
        let above = Scan::open(&path).filter("x > 2.5".parse().unwrap());
        assert_eq!(above.count().unwrap(), 1, "{late}");
        let out = folder.path("out.csv");
        above.write(&out, tamis::Format::Csv).unwrap();
        let written = std::fs::read_to_string(out).unwrap();
        assert_eq!(written, format!("n,x,y\n2,{late},0.5\n"));
        let greatest = Scan::open(&path).sort([tamis::SortKey::descending(tamis::col("x"))]);
        assert_eq!(crate::csv_of(&greatest.limit(1).select(["n"])), "n\n2\n");
    }
}
