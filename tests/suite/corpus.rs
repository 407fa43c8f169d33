//! Public test files. They are not part of this project, so these tests are ignored unless they
//! are asked for:
//!
//! ```text
//! TAMIS_CORPUS=FOLDER cargo test --test suite corpus:: -- --ignored
//! ```
//!
//! The folder holds the folders `csv`, `csv-spectrum` and `parquet`.

use std::{fs, path::PathBuf};

use tamis::{DataType, Field, Format, Scan, Schema};

fn corpus_folder(name: &str) -> PathBuf {
    let corpus = std::env::var_os("TAMIS_CORPUS")
        .expect("TAMIS_CORPUS must name the folder of public test files");
    PathBuf::from(corpus).join(name)
}

/// The files of a folder whose names contain `part`. There is at least one.
fn files(folder: &str, part: &str) -> Vec<PathBuf> {
    let files: Vec<PathBuf> = fs::read_dir(corpus_folder(folder))
        .unwrap()
        .map(Result::unwrap)
        .filter(|entry| entry.file_name().to_string_lossy().contains(part))
        .map(|entry| entry.path())
        .collect();
    assert!(!files.is_empty(), "{folder} has no {part} files");
    files
}

#[test]
#[ignore = "needs the public files that TAMIS_CORPUS names"]
fn csv_spectrum_reads_as_its_json_says() {
    for path in files("csv-spectrum", ".csv") {
        let inferred = Scan::open(&path).schema().unwrap();
        let as_text = inferred
            .fields()
            .iter()
            .map(|field| Field::new(field.name(), DataType::String));
        let mut lines = Vec::new();
        Scan::csv(&path, Schema::new(as_text).unwrap())
            .write_to(&mut lines, Format::Jsonl)
            .unwrap();

        let found: Vec<serde_json::Value> = serde_json::Deserializer::from_slice(&lines)
            .into_iter()
            .map(Result::unwrap)
            .collect();
        let json = fs::read(path.with_extension("json")).unwrap();
        let wanted: Vec<serde_json::Value> = serde_json::from_slice(&json).unwrap();
        assert_eq!(found, wanted, "{path:?}");
    }
}

/// The name of each CSV file, and the types of its first columns.
const CSV_TYPES: [(&str, &str); 6] = [
    (
        "airports",
        "String String String String String Float64 Float64",
    ),
    (
        "birdstrikes",
        "String String String Date String String String String String String Int64 Int64 Int64 Int64",
    ),
    (
        "penguins_raw",
        "String Int64 String String String String String String Date Float64 Float64 Int64 Int64 String Float64 Float64 String",
    ),
    (
        "seattle-weather",
        "Date Float64 Float64 Float64 Float64 String",
    ),
    ("unemployment", "Int64 Float64"),
    ("us-employment", "Date Int64 Int64"),
];

#[test]
#[ignore = "needs the public files that TAMIS_CORPUS names"]
fn public_csv_files_get_the_types_that_a_person_would_give() {
    let paths = [files("csv", ".csv"), files("csv", ".tsv")].concat();
    assert_eq!(paths.len(), CSV_TYPES.len(), "{paths:?}");
    for (name, wanted) in CSV_TYPES {
        let path = paths.iter().find(|path| path.file_stem().unwrap() == name);
        let schema = Scan::open(path.expect(name)).collect().unwrap().schema();
        let types: Vec<String> = schema
            .fields()
            .iter()
            .map(|field| field.data_type().to_string())
            .collect();
        assert!(types.join(" ").starts_with(wanted), "{name}: {types:?}");
    }
}

#[test]
#[ignore = "needs the public files that TAMIS_CORPUS names"]
fn public_parquet_files_are_read_or_refused_clearly() {
    for path in files("parquet", ".parquet") {
        let name = path.file_name().unwrap().to_string_lossy();
        let result = Scan::open(&path).collect();
        let wanted = if name.contains("corrupt") {
            "checksum"
        } else if name.contains("encrypt") {
            "encrypted"
        } else {
            result.expect(&name);
            continue;
        };
        // The message starts with the file's name, which may hold the same word.
        let message = result.expect_err(&name).to_string();
        assert!(
            message.rsplit(": ").next().unwrap().contains(wanted),
            "{message}"
        );
    }
}

#[test]
#[ignore = "needs the public files that TAMIS_CORPUS names"]
fn skipping_by_the_metadata_of_other_writers_loses_no_row() {
    let bloom = "data_index_bloom_encoding_stats.parquet";
    for (name, condition, wanted) in [
        (
            "geography-points.parquet",
            "intersects(geometry, -10, -10, 10, 10)",
            30,
        ),
        (bloom, "String = 'dog'", 1),
        (bloom, "String = 'cat'", 0),
    ] {
        let scan =
            Scan::open(corpus_folder("parquet").join(name)).filter(condition.parse().unwrap());
        for skipping in [true, false] {
            assert_eq!(
                scan.clone().skipping(skipping).count().unwrap(),
                wanted,
                "{name}: {condition}"
            );
        }
    }
}
