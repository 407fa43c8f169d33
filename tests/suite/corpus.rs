//! Public test files. They are not part of this project: `TAMIS_CORPUS` names a folder that holds
//! them.

use std::path::PathBuf;

use tamis::{Format, Scan};

fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let Some(corpus) = std::env::var_os("TAMIS_CORPUS") else {
        // The test harness hides `eprintln!`, and this should be seen.
        std::io::Write::write_all(
            &mut std::io::stderr(),
            format!("skipped the {folder} files: TAMIS_CORPUS is unset\n").as_bytes(),
        )
        .unwrap();
        return Vec::new();
    };
    let all = std::fs::read_dir(PathBuf::from(corpus).join(folder))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let files: Vec<PathBuf> = all
        .filter(|path| path.to_string_lossy().contains(extension))
        .collect();
    assert!(!files.is_empty());
    files
}

#[test]
fn csv_spectrum_reads_as_its_json_says() {
    for path in files("csv-spectrum", ".csv") {
        let names = Scan::open(&path).schema().unwrap();
        let (schema, mut lines) = (
            names
                .fields()
                .iter()
                .map(|field| format!("{}: String\n", field.name()))
                .collect::<String>(),
            Vec::new(),
        );
        Scan::csv(&path, schema.parse().unwrap())
            .write_to(&mut lines, Format::Jsonl)
            .unwrap();
        let found: Vec<serde_json::Value> = serde_json::Deserializer::from_slice(&lines)
            .into_iter()
            .map(Result::unwrap)
            .collect();
        assert_eq!(
            found,
            serde_json::from_slice::<Vec<serde_json::Value>>(
                &std::fs::read(path.with_extension("json")).unwrap()
            )
            .unwrap(),
            "{path:?}"
        );
    }
}

#[test]
fn public_csv_files_get_the_types_that_a_person_would_give() {
    let wanted = [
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
    for path in files("csv", "sv") {
        let types: Vec<String> = Scan::open(&path)
            .collect()
            .unwrap()
            .schema()
            .fields()
            .iter()
            .map(|field| field.data_type().to_string())
            .collect();
        assert!(
            wanted
                .iter()
                .any(|(name, start)| path.file_stem().unwrap() == *name
                    && types.join(" ").starts_with(start)),
            "{path:?}: {types:?}"
        );
    }
}

#[test]
fn public_parquet_files_are_read_or_refused_clearly() {
    for path in files("parquet", ".parquet") {
        let name = path.file_name().unwrap().to_string_lossy();
        let wanted = [("corrupt", "checksum"), ("encrypt", "encrypted")]
            .into_iter()
            .find(|(word, _)| name.contains(word));
        match (Scan::open(&path).collect(), wanted) {
            (Err(error), Some((_, words))) => {
                assert!(
                    error
                        .to_string()
                        .rsplit(": ")
                        .next()
                        .unwrap()
                        .contains(words),
                    "{error}"
                )
            }
            (result, wanted) => assert!(result.is_ok() && wanted.is_none(), "{name}: {result:?}"),
        }
        let count = |condition: &str, skipping| {
            Scan::open(&path)
                .filter(condition.parse().unwrap())
                .skipping(skipping)
                .count()
                .unwrap()
        };
        match &*name {
            "geography-points.parquet" => assert_eq!(
                [true, false]
                    .map(|skipping| count("intersects(geometry, -10, -10, 10, 10)", skipping)),
                [30; 2]
            ),
            "data_index_bloom_encoding_stats.parquet" => {
                assert_eq!(
                    [count("String = 'dog'", true), count("String = 'cat'", true)],
                    [1, 0]
                )
            }
            _ => {}
        }
    }
}
