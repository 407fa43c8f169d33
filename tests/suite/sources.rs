//! JSON Lines, unions, the columns of paths, and live pipes.

use std::{
    io::{self, Write},
    sync::mpsc::{Sender, channel},
    thread,
    time::Duration,
};

use proptest::{collection::vec, option, prelude::*};
use tamis::{DataType, ErrorKind, Fault, Format, Input, Part, Scan, Value, col};

use crate::{
    Folder, csv_of,
    oracle::{jsonl, rows_of, source_rows, stream},
    property,
};

#[test]
fn json_lines_are_read_as_serde_json_reads_them() {
    property(300, jsonl::strategy(), |bytes| jsonl::check(&bytes));
    for seed in std::fs::read_dir("fuzz/seeds/jsonl").unwrap() {
        jsonl::check(&std::fs::read(seed.unwrap().path()).unwrap());
    }
}

/// Enough lines to outlast a sample, and then `last`.
fn long_log(last: &str) -> String {
    let line = |n| {
        format!(
            "{{\"n\": {n}, \"x\": {}, \"none\": null, \"pad\": \"{:80}\"}}\n",
            n % 10,
            ""
        )
    };
    (0..1000).map(line).collect::<String>() + last
}

#[test]
fn the_last_line_may_add_a_column_or_widen_a_type() {
    let folder = Folder::new();
    let last = r#"{"n": 1000, "x": 9.5, "none": "s", "late": {"in": 7}}"#;
    let scan = Scan::open(folder.file("log.jsonl", long_log(last)));
    for condition in ["x > 9", "late.in = 7", "none = 's'", "n >= 1000"] {
        let kept = scan.clone().filter(condition.parse().unwrap());
        assert_eq!(kept.count().unwrap(), 1, "{condition}");
        kept.clone()
            .drop_columns(["pad"])
            .write_csv(folder.path("out.csv"))
            .unwrap();
        let written = std::fs::read_to_string(folder.path("out.csv")).unwrap();
        assert_eq!(written, "n,x,none,late\n1000,9.5,s,\"{\"\"in\"\": 7}\"\n");
        assert_eq!(kept.preview(1).unwrap().rows(), 1, "{condition}");
    }
    assert_eq!(
        scan.clone()
            .select(["n", "x"])
            .drop_missing()
            .count()
            .unwrap(),
        1001
    );
    assert_eq!(scan.clone().drop_missing().count().unwrap(), 0);
    assert_eq!(scan.collect().unwrap().schema().fields().len(), 5);
    // What no step uses costs no second pass.
    let watched = scan.on_progress(|progress| assert!(progress.passes <= 1));
    assert_eq!(watched.filter(col("n").gt(5)).count().unwrap(), 995);
}

#[test]
fn a_stream_refuses_a_late_key_only_if_the_output_would_lack_it() {
    let text = long_log("").repeat(10) + "{\"n\": -1, \"late\": 1}\n";
    let scan = || {
        Scan::open(stream(text.clone()))
            .input_format(Format::Jsonl)
            .filter(col("n").lt(0))
    };
    let error = scan().write_to(io::sink(), Format::Csv).unwrap_err();
    assert_eq!(error.line(), Some(10_001));
    assert_eq!(csv_of(&scan().select(["n"])), "n\n-1\n");
    let declared = scan().declare(tamis::Field::new("late", DataType::Int64).with_nullable(true));
    assert_eq!(csv_of(&declared), "n,x,none,pad,late\n-1,,,,1\n");
    let mut lines = Vec::new();
    scan().write_to(&mut lines, Format::Jsonl).unwrap();
    assert_eq!(lines, b"{\"n\": -1, \"late\": 1}\n");
}

#[test]
fn a_preview_has_a_key_that_comes_after_its_sample() {
    let folder = Folder::new();
    let text = long_log("").repeat(10) + "{\"n\": -1, \"late\": 1}\n";
    let scan = Scan::open(folder.file("log.jsonl", text)).filter(col("n").lt(0));
    let table = scan.preview(1).unwrap();
    assert_eq!(csv_of(&table.scan()), "n,x,none,pad,late\n-1,,,,1\n");
}

#[test]
fn sorted_lines_take_no_room_for_the_keys_that_they_lack() {
    let folder = Folder::new();
    let lines = (0..3000).map(|n| format!("{{\"n\": {}, \"k{n}\": 1}}\n", -n));
    let scan = Scan::open(folder.file("log.jsonl", lines.clone().collect::<String>()));
    // A byte for each of the nine million cells would not fit.
    let scan = scan.sort([col("n")]).memory_bytes(8 << 20).disk_bytes(0);
    let mut sorted = Vec::new();
    scan.write_to(&mut sorted, Format::Jsonl).unwrap();
    assert!(sorted == lines.rev().collect::<String>().as_bytes());
}

#[test]
fn a_key_to_the_same_table_follows_a_new_input() {
    let folder = Folder::new();
    let schema = r#"{"fields": [{"name": "id", "type": "integer"}, {"name": "up", "type": "integer"}],
        "foreignKeys": [{"fields": "up", "reference": {"resource": "", "fields": "id"}}]}"#;
    let contract = tamis::Contract::from_path(folder.file("schema.json", schema)).unwrap();
    let scan = Scan::open(folder.file("old.csv", "id,up\n1,1\n")).contract(contract);
    let stored = Scan::from_json(&scan.to_json().unwrap()).unwrap();
    let count = |text| {
        stored
            .clone()
            .with_input(folder.file("new.csv", text))
            .count()
    };
    assert_eq!(count("id,up\n2,2\n").unwrap(), 1);
    assert!(count("id,up\n2,1\n").is_err());
}

#[test]
fn nesting_and_keys_are_limited() {
    let folder = Folder::new();
    let count = |text: String| {
        let scan = Scan::open(folder.file("log.jsonl", text));
        scan.rejects(folder.path("bad.csv"))
            .count()
            .map_err(|error| error.kind())
    };
    let nested = |depth: usize| {
        format!(
            "{{\"a\":{}{}}}",
            "[".repeat(depth - 1),
            "]".repeat(depth - 1)
        )
    };
    assert_eq!(count(nested(256)), Ok(1));
    assert_eq!(count(nested(257)), Err(ErrorKind::Data(Fault::Json)));
    assert_eq!(
        count("{\"a\":".repeat(100_000)),
        Err(ErrorKind::Data(Fault::Json))
    );
    let keys = (0..=100_000).map(|key| format!("{{\"{key}\":1}}\n"));
    assert_eq!(count(keys.collect()), Err(ErrorKind::Data(Fault::Json)));
}

/// The values of a row, as the text that CSV and JSON share. `n` is its number.
type Row = [Option<String>; 4];

const NAMES: [&str; 5] = ["n", "count", "size", "word", "ok"];

fn row() -> impl Strategy<Value = Row> {
    let count = (-50i64..50).prop_map(|count| count.to_string());
    // A piece whose sizes are all whole has a column of integers.
    let size = (-40i32..40).prop_map(|quarters| (f64::from(quarters) / 4.0).to_string());
    let word = "\"w[a-c, é]{0,2}[a-c]\"";
    let ok = "true|false";
    (
        option::of(count),
        option::of(size),
        option::of(word),
        option::of(ok),
    )
        .prop_map(Row::from)
}

/// Stores numbered rows, with the columns in which they have a value, in an order that depends on
/// `turn`.
fn store(folder: &Folder, name: &str, rows: &[(usize, Row)], turn: usize) {
    let value = |(n, row): &(usize, Row), column: usize| match column {
        0 => Some(n.to_string()),
        _ => row[column - 1].clone(),
    };
    let mut columns: Vec<usize> = (0..NAMES.len()).collect();
    columns.rotate_left(turn % NAMES.len());
    columns.retain(|&column| rows.iter().any(|row| value(row, column).is_some()));
    let names: Vec<&str> = columns.iter().map(|&column| NAMES[column]).collect();
    let mut csv = names.join(",") + "\n";
    let mut json = String::new();
    for row in rows {
        let fields = columns
            .iter()
            .map(|&column| value(row, column).unwrap_or_default());
        csv += &(fields.collect::<Vec<_>>().join(",") + "\n");
        let members = columns
            .iter()
            .filter_map(|&column| Some(format!("\"{}\": {}", NAMES[column], value(row, column)?)));
        json += &format!("{{{}}}\n", members.collect::<Vec<_>>().join(", "));
    }
    if name.ends_with("parquet") {
        Scan::open(stream(csv))
            .write_parquet(folder.file(name, ""))
            .unwrap();
    } else {
        folder.file(name, if name.ends_with("csv") { csv } else { json });
    }
}

#[test]
fn one_table_gives_the_same_answers_in_every_format_whole_and_in_pieces() {
    const FORMATS: [&str; 3] = ["csv", "jsonl", "parquet"];
    property(
        12,
        (vec(row(), 1..30), 1..8usize, -8i32..8),
        |(mut rows, piece_rows, bound)| {
            // The last row gives every column its type.
            rows.push(["1", "0.5", "\"wa\"", "true"].map(|text| Some(text.into())));
            let rows: Vec<(usize, Row)> = rows.into_iter().enumerate().collect();
            let folder = Folder::new();
            let mut scans = Vec::new();
            for format in FORMATS {
                store(&folder, &format!("whole.{format}"), &rows, 0);
                scans.push(Scan::open(folder.path(&format!("whole.{format}"))));
            }
            for (place, name) in FORMATS.into_iter().chain(["mixed"]).enumerate() {
                for (index, piece) in rows.chunks(piece_rows).enumerate() {
                    let format = FORMATS
                        .get(place)
                        .unwrap_or(&FORMATS[index % FORMATS.len()]);
                    store(
                        &folder,
                        &format!("{name}/{index:02}.{format}"),
                        piece,
                        index,
                    );
                }
                scans.push(Scan::open(folder.path(name)).union(true));
            }

            let number =
                |text: &Option<String>| text.as_ref().map(|text| text.parse::<f64>().unwrap());
            let condition = format!("(size > {bound} or word is missing) and not (count < -20)");
            let matches = |(_, [count, size, word, _]): &&(usize, Row)| {
                (number(size) > Some(bound.into()) || word.is_none())
                    && number(count) >= Some(-20.0)
            };
            let mut positions = Vec::new();
            let mut expected = Vec::new();
            for (n, [count, size, word, ok]) in rows.iter().filter(matches) {
                positions.push(*n);
                expected.push(vec![
                    Value::Int(*n as i128),
                    number(count).map_or(Value::Missing, |count| Value::Int(count as i128)),
                    number(size).map_or(Value::Missing, Value::Float),
                    word.as_ref().map_or(Value::Missing, |word| {
                        Value::String(word.trim_matches('"').into())
                    }),
                    ok.as_ref()
                        .map_or(Value::Missing, |ok| Value::Bool(ok == "true")),
                ]);
            }
            for scan in scans {
                let scan = scan.filter(condition.parse().unwrap()).select(NAMES);
                let table = scan.collect().unwrap();
                assert_eq!(rows_of(&table), expected, "{scan:?}");
                assert_eq!(source_rows(&table), positions, "{scan:?}");
                assert_eq!(count_in_parts(&scan), positions.len() as u64, "{scan:?}");
            }
        },
    );
}

/// The parts of a scan, as another process would get them.
fn parts_of(scan: &Scan) -> Vec<Part> {
    let sent = |part: &Part| Part::from_json(&part.to_json().unwrap()).unwrap();
    scan.split(64).unwrap().iter().map(sent).collect()
}

fn count_in_parts(scan: &Scan) -> u64 {
    let outcomes = parts_of(scan).into_iter().map(|part| part.count().unwrap());
    scan.merge(outcomes).unwrap().receipt().rows()
}

#[test]
fn parts_have_the_columns_of_the_whole() {
    for (format, is_union) in [
        ("csv", false),
        ("jsonl", false),
        ("parquet", false),
        ("csv", true),
    ] {
        let folder = Folder::new();
        for (n, name) in ["k=1/j=x/0", "k=2/0", "z"].into_iter().enumerate() {
            store(
                &folder,
                &format!("t/{name}.{format}"),
                &[(n, Row::default())],
                0,
            );
        }
        let scan = Scan::open(folder.path("t"))
            .union(is_union)
            .file_column("from");
        let whole = csv_of(&scan);
        assert!(whole.starts_with("n,k,j,from\n0,1,x,"), "{whole}");
        let mut joined = "n,k,j,from\n".to_string();
        for part in parts_of(&scan) {
            part.write(folder.path("part.csv"), Format::Csv).unwrap();
            let text = std::fs::read_to_string(folder.path("part.csv")).unwrap();
            joined += text.strip_prefix("n,k,j,from\n").unwrap();
        }
        assert_eq!(joined, whole);
    }
}

#[test]
fn a_folder_that_is_ruled_out_is_opened_only_for_row_numbers() {
    for format in ["csv", "jsonl", "parquet"] {
        let folder = Folder::new();
        for year in [2023, 2024] {
            store(
                &folder,
                &format!("t/year={year}/0.{format}"),
                &[(year, Row::default())],
                0,
            );
        }
        let scan = Scan::open(folder.path("t")).filter(col("year").ge(2024));
        assert_eq!(source_rows(&scan.collect().unwrap()), [1]);
        folder.file(&format!("t/year=2023/0.{format}"), b"n\n\"\xff");
        assert_eq!(csv_of(&scan), "n,year\n2024,2024\n");
        assert_eq!(scan.count().unwrap(), 1);
        assert!(scan.collect().is_err());
        assert!(scan.skipping(false).count().is_err());
    }
}

#[test]
fn a_union_widens_stored_types_without_loss() {
    let folder = Folder::new();
    let union = |columns: [(&str, &str); 2]| {
        for (index, (field, value)) in columns.into_iter().enumerate() {
            let scan = Scan::csv(
                stream(format!("x\n{value}\n")),
                format!("x: {field}").parse().unwrap(),
            );
            scan.write_parquet(folder.file(&format!("t/{index}.parquet"), ""))
                .unwrap();
        }
        let mut csv = Vec::new();
        let result = Scan::open(folder.path("t"))
            .union(true)
            .write_to(&mut csv, Format::Csv);
        result
            .map(|_| String::from_utf8(csv).unwrap())
            .map_err(|error| error.to_string())
    };
    for (columns, values) in [
        ([("Int32", "-1"), ("Int64", "3000000000")], "-1\n3000000000"),
        (
            [("Int8", "-1"), ("UInt64", "18446744073709551615")],
            "-1\n18446744073709551615",
        ),
        ([("Int16", "2"), ("Decimal(4,2)", "0.25")], "2.00\n0.25"),
        (
            [("Int64", "9007199254740992"), ("Float32", "0.5")],
            "9007199254740992.0\n0.5",
        ),
        ([("Int32@m", "2"), ("Int32@cm", "50")], "2.0\n0.5"),
        (
            [("Time(ms)", "01:00:00.5"), ("Time", "01:00:00.000000001")],
            "01:00:00.500\n01:00:00.000000001",
        ),
    ] {
        assert_eq!(union(columns), Ok(format!("x\n{values}\n")));
    }
    for (columns, parts) in [
        (
            [("Int64", "9007199254740993"), ("Float64", "1")],
            ["0.parquet", "exactly"],
        ),
        (
            [
                ("LocalDateTime(ms)", "9999-01-01T00:00:00"),
                ("LocalDateTime", "2000-01-01T00:00:00"),
            ],
            ["0.parquet", "exactly"],
        ),
        (
            [("Int64", "1"), ("String", "a")],
            ["0.parquet", "1.parquet"],
        ),
        (
            [("Int64@m", "1"), ("Int64@kg", "1")],
            ["0.parquet", "1.parquet"],
        ),
        (
            [("Int64@m", "1"), ("Int64", "1")],
            ["0.parquet", "1.parquet"],
        ),
    ] {
        let message = union(columns).unwrap_err();
        assert!(parts.iter().all(|part| message.contains(part)), "{message}");
    }
}

#[test]
fn a_recipe_keeps_the_settings_of_its_source() {
    let plain = Scan::open("logs");
    for scan in [
        plain.clone().union(true),
        plain.clone().file_column("f"),
        plain.input_format(Format::Jsonl),
    ] {
        let json = scan.to_json().unwrap();
        assert_eq!(Scan::from_json(&json).unwrap(), scan);
    }
}

/// Sends on what is written to it.
struct Tap(Sender<Vec<u8>>);

impl Write for Tap {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.send(bytes.into()).map_err(io::Error::other)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn rows_come_out_of_a_pipe_that_stays_open() {
    /// Only a run that waits for more input takes so long.
    const NEVER: Duration = Duration::from_secs(60);
    let csv = [("n\n1\n", "n\n1\n"), ("0\n2\n3", "2\n"), ("\n", "3\n")];
    let json = [
        ("{\"n\":1}\n", "{\"n\":1}\n"),
        ("{\"n\":0}\n{\"n\":2}\n{\"n\"", "{\"n\":2}\n"),
        (":3}\n", "{\"n\":3}\n"),
    ];
    for (format, steps) in [(Format::Csv, csv), (Format::Jsonl, json)] {
        for (threads, has_rejects) in [(1, false), (3, false), (3, true)] {
            let folder = Folder::new();
            let (input, mut writer) = io::pipe().unwrap();
            let (tap, output) = channel();
            let mut scan = Scan::open(Input::reader(input)).filter(col("n").gt(0));
            scan = scan
                .tuned(tamis_core::simd::Level::best(), None)
                .threads(threads);
            if format == Format::Jsonl {
                scan = scan.input_format(format);
            }
            if has_rejects {
                scan = scan.rejects(folder.path("bad.csv"));
            }
            let run = thread::spawn(move || scan.write_to(Tap(tap), format));
            for (sent, expected) in steps {
                writer.write_all(sent.as_bytes()).unwrap();
                let mut found = Vec::new();
                while found.len() < expected.len() {
                    found.extend(output.recv_timeout(NEVER).unwrap());
                }
                assert_eq!(found, expected.as_bytes());
            }
            drop(writer);
            assert_eq!(run.join().unwrap().unwrap().rows(), 3);
        }
    }
}

#[test]
fn standard_input_is_read_when_no_file_is_named() {
    let folder = Folder::new();
    let input = std::fs::File::open(folder.file("data.csv", "n\n1\n2\n3\n")).unwrap();
    let output = folder
        .tamis()
        .args(["count", "-w", "n > 1"])
        .stdin(input)
        .output()
        .unwrap();
    assert_eq!(output.stdout, b"2\n");
}
