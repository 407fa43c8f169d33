//! Zip archives as folders, and JSON arrays as lines.

use std::fs;

use tamis::Scan;
use zip::CompressionMethod::{Deflated, Stored};

use crate::{Folder, csv_of, fixtures::zipped, readings};

#[test]
fn an_archive_is_read_as_the_folder_that_it_unpacks_to() {
    let folder = Folder::new();
    let files: [(&str, &[u8]); 7] = [
        ("feed/ReadMe.txt", b"Sent each night.\n"),
        ("feed/day=2/b.csv", b"n\n3\n"),
        ("feed\\day=1\\a.csv", b"n\n1\n2\n"),
        ("__MACOSX/feed/._a.csv", b"\0\x05"),
        ("feed/.DS_Store", b"\0\x05"),
        ("feed/Thumbs.db", b"\0\x05"),
        ("feed/~$a.xlsx", b"\0\x05"),
    ];
    for method in [Stored, Deflated] {
        let archive = folder.file("A.ZIP", zipped(method, &files));
        assert_eq!(csv_of(&Scan::open(&archive)), "n,day\n1,1\n2,1\n3,2\n");
        let rows = |inside: &str| csv_of(&Scan::open(archive.join(inside)).select(["n"]));
        assert_eq!(rows("feed/day=2/b.csv"), "n\n3\n");
        assert_eq!(rows("feed/day=1"), "n\n1\n2\n");
        assert_eq!(rows("**/b*.csv"), "n\n3\n");
        let error = Scan::open(archive.join("c.csv")).count().unwrap_err();
        assert!(error.to_string().contains("feed/day=2/b.csv"), "{error}");
    }
}

#[test]
fn an_archive_is_not_read_together_with_what_it_was_unpacked_to() {
    let folder = Folder::new();
    folder.file("in/a.zip", zipped(Stored, &[("a.csv", b"n\n1\n")]));
    folder.file("in/a.csv", "n\n1\n");
    let count = |path| Scan::open(folder.path(path)).count();
    assert_eq!(count("in").unwrap_err().code(), "usage");
    assert_eq!(count("in/*.zip").unwrap(), 1);
}

#[test]
fn a_table_has_the_same_rows_in_every_form() {
    let folder = Folder::new();
    let (csv, schema) = readings(20_000);
    let table = Scan::csv(folder.file("a.csv", &csv), schema);
    let mut forms = vec![("a.csv", csv.into_bytes())];
    for name in ["a.parquet", "a.csv.gz", "a.jsonl"] {
        let path = folder.path(name);
        table
            .write(&path, tamis::Format::of_path(name).unwrap())
            .unwrap();
        forms.push((name, fs::read(path).unwrap()));
    }
    let lines = fs::read_to_string(folder.path("a.jsonl")).unwrap();
    let items: Vec<serde_json::Value> = lines.lines().map(|line| line.parse().unwrap()).collect();
    forms.push(("flat.json", serde_json::to_vec(&items).unwrap()));
    forms.push(("pretty.json", serde_json::to_vec_pretty(&items).unwrap()));

    let columns = ["n", "site", "note"];
    let kept = |scan: Scan| scan.filter(tamis::col("x").gt(1000)).select(columns);
    let wanted = csv_of(&kept(table));
    for (name, bytes) in forms {
        let archive = zipped(Deflated, &[(name, &bytes)]);
        for path in [folder.file(name, &bytes), folder.file("a.zip", archive)] {
            let scan = kept(Scan::open(path));
            assert!(csv_of(&scan) == wanted, "{name}");
            let parts = scan.split(200_000).unwrap();
            let merged = scan.merge(parts.iter().map(|part| part.count().unwrap()));
            assert_eq!(
                merged.unwrap().receipt().rows(),
                scan.count().unwrap(),
                "{name}"
            );
        }
    }
}

#[test]
fn no_changed_byte_of_an_archive_changes_a_row() {
    let folder = Folder::new();
    let csv = "n,x\n1,250\n2,375\n";
    for method in [Stored, Deflated] {
        let whole = zipped(method, &[("a.csv", csv.as_bytes())]);
        for at in 0..whole.len() {
            let mut bytes = whole.clone();
            bytes[at] ^= 1;
            for damaged in [&bytes[..], &whole[..at]] {
                if let Ok(table) = Scan::open(folder.file("a.zip", damaged)).collect() {
                    assert_eq!(csv_of(&table.scan()), csv, "at {at}");
                }
            }
        }
    }
}

#[test]
fn no_side_file_replaces_the_archive_that_is_read() {
    let folder = Folder::new();
    let bytes = zipped(Stored, &[("a.csv", b"n\n1\n")]);
    let archive = folder.file("a.zip", &bytes);
    for flag in ["--receipt", "--save-recipe"] {
        let mut command = folder.tamis();
        let output = command
            .args(["count", "a.zip/a.csv", flag, "a.zip"])
            .output();
        assert_eq!(output.unwrap().status.code(), Some(2));
        assert_eq!(fs::read(&archive).unwrap(), bytes);
    }
}

#[test]
fn an_array_is_whole_and_holds_objects() {
    let folder = Folder::new();
    let open = |text: &str| Scan::open(folder.file("a.json", text));
    let text = "\u{feff} [\r\n {\"a\": \"],\\\"[\\\\\",\n  \"b\": [1,\n 2]}\n ,{\"a\":\"{\"} ]\n";
    assert_eq!(csv_of(&open(text).select(["a"])), "a\n\"],\"\"[\\\"\n{\n");
    for (text, says) in [
        (r#"[{"a":1},{"a":2}"#, "cut short"),
        (r#"[{"a":1}] [{"a":2}]"#, "goes on"),
        (r#"[{"a":1},{"a":2} {"a":3}]"#, "record 2"),
        ("[{\"a\":1},{\"a\":2\n3}]", "record 2"),
        (r#"[{"a":1},7]"#, "record 2"),
    ] {
        let error = open(text).count().unwrap_err();
        assert_eq!(error.code(), "json");
        assert!(error.to_string().contains(says), "{text}: {error}");
    }
}

#[test]
fn two_members_with_one_name_are_refused() {
    let files: [(&str, &[u8]); 3] = [
        ("x.csv", b"n\n0\n"),
        ("a.csv", b"n\n1\n"),
        ("b.csv", b"n\n2\n"),
    ];
    let mut bytes = zipped(Stored, &files);
    while let Some(at) = bytes.windows(5).position(|name| name == b"b.csv") {
        bytes[at] = b'a';
    }
    let folder = Folder::new();
    let error = Scan::open(folder.file("a.zip", bytes)).count().unwrap_err();
    assert!(error.to_string().contains("the same name"), "{error}");
}
