//! Sniffing and inference.

use proptest::{
    array::uniform, collection::vec, option, prelude::any, sample::select, strategy::Union,
};
use tamis::{Dialect, Scan, col};

use crate::{
    Folder, csv_of,
    oracle::{generate::Index, sniffer::SnifferCase, stream},
    property,
};

/// Values that make a column of one type.
const COLUMNS: [&str; 9] = [
    "1 22 -3",
    "1.5 2 -0.25",
    "true false",
    "2024-03-01 1999-12-31",
    "2024-03-01T12:00:00Z",
    "a b",
    "",
    "03/04/2024 01/02/2023",
    "9007199254740993 7",
];
/// Values that do not fit the type or the form of their column.
const ODD: [&str; 21] = [
    "",
    "NA",
    "0.5",
    "007",
    "1e400",
    "x",
    " 1",
    "1 ",
    "TRUE",
    "\"1,5\"",
    "\"1,234\"",
    "25/03/2024",
    "2024-03-01T12:00:00",
    "9999-01-01T00:00:00Z",
    "12345678901234567890123",
    "9007199254740993",
    "27\" wide",
    "\"\"",
    "null",
    "+4",
    "0000000000000000",
];

#[test]
fn a_record_that_is_not_text_does_not_blame_a_guessed_type() {
    let folder = Folder::new();
    for (last, code) in [(&b"x,\xe9\n"[..], "encoding"), (b"x,\0\n", "nul")] {
        let csv = [b"a,b\n", &b"1,u\n".repeat(50_000)[..], last].concat();
        let error = Scan::open(folder.file("a.csv", csv)).count().unwrap_err();
        assert_eq!((error.code(), error.column()), (code, Some(2)));
    }
}

#[test]
fn inferring_gives_the_rows_of_declaring_wherever_the_odd_value_is() {
    // The longest file goes beyond the rows that are sampled.
    let words =
        Union::new([6, 40, 4000].map(|count| vec(uniform::<_, 2>(Index::strategy()), count)));
    // Without a row, an odd value goes into the last one.
    let odd_values = vec(
        (option::of(Index::strategy()), 0..2usize, select(&ODD)),
        1..=2,
    );
    let cases = (
        uniform::<_, 2>(select(&COLUMNS)),
        odd_values,
        any::<bool>(),
        words,
    );
    property(150, cases, |(columns, odd_values, two_threads, words)| {
        let count = words.len();
        let mut rows: Vec<[&str; 2]> = words
            .iter()
            .map(|[first, second]| [first.word(columns[0]), second.word(columns[1])])
            .collect();
        for (row, column, text) in odd_values {
            rows[row.map_or(count - 1, |row| row.below(count))][column] = text;
        }
        let mut csv = "n,first,second\n".to_string();
        for (n, [first, second]) in rows.iter().enumerate() {
            csv += &format!("{n},{first},{second}\n");
        }
        SnifferCase {
            is_noise: false,
            two_threads,
            bytes: csv.clone().into(),
        }
        .check();
        let folder = Folder::new();
        assert_eq!(
            Scan::open(folder.file("a.csv", &csv)).count().unwrap(),
            count as u64,
            "{}",
            &csv[..csv.len().min(60)]
        );
    });
}

/// What noisy files are made of.
const PIECES: [&str; 32] = [
    "1,2", "3,4,5", "a,b", "x,y,z", "k", "7", "0", "2.5", "2020", "NA", "\\N", "FR", "kg", "-",
    "Total", "Oslo", "\"q\"", "\"", "'", "#", "# ", "%", " ", "  ", ";", "\t", ",", ",", "\n",
    "\n", "\n", "\n",
];

#[test]
fn noise_is_read_alike_in_every_way_or_refused() {
    property(400, vec(select(&PIECES), 1..40), |pieces| {
        SnifferCase {
            is_noise: true,
            two_threads: false,
            bytes: (pieces.concat() + "\n").into(),
        }
        .check();
    });
}

#[test]
fn a_printed_schema_finds_its_header_though_that_has_empty_or_repeated_names() {
    for (csv, names) in [
        ("id;day;cost\n\nid;\n1;2\n3;4\n", "id,column_2"),
        ("x;day;cost\n\nx;x\n1;2\n3;4\n", "x,x_2"),
    ] {
        let folder = Folder::new();
        let rows = format!("{names}\n1,2\n3,4\n");
        let scan = Scan::open(folder.file("a.csv", csv));
        let schema = scan.schema().unwrap();
        assert_eq!(
            [csv_of(&scan), csv_of(&scan.with_schema(schema))],
            [&*rows; 2]
        );
    }
}

#[test]
fn the_whole_file_decides_each_type() {
    let folder = Folder::new();
    let cases = [
        ("1", "2", "Int64"),
        ("1", "", "Int64?"),
        ("1", "NA", "Int64?"),
        ("1", "0.5", "Float64"),
        ("1", "007", "String"),
        ("0.5", "007.5", "String"),
        ("0.5", "-01", "String"),
        ("0.7", "1e5", "Float64"),
        ("9007199254740993", "0.5", "Decimal(38,1)"),
        ("0.5", "9007199254740993", "Decimal(38,1)"),
        ("0.5", "9007199254740993.0", "Decimal(38,1)"),
        ("0.5", "9007199254740993.5", "Decimal(38,1)"),
        ("0.5", "1125899906842624.25", "Float64"),
        ("0.5", "9007199254740993e3", "Float64"),
        ("0.5", "9007199254740994", "Float64"),
        ("0.5", "0000000000000000", "String"),
        ("1", "12345678901234567890123", "Decimal(38,0)"),
        ("1", "1234567890123456789012345678901234567890", "String"),
        ("", "7", "Int64?"),
        ("true", "FALSE", "Bool"),
        ("NO", "NA", "String"),
        ("03/04/2024", "25/04/2024", "Date"),
        ("2024-03-01", "2024-03-01T12:00:00", "String"),
        (
            "2024-03-01T12:00:00Z",
            "9999-12-31T00:00:00Z",
            "DateTime(us)",
        ),
        (
            "2024-03-01 12:00:00",
            "2024-03-01T12:00:00.5",
            "LocalDateTime",
        ),
        ("12:30:00", "00:00:01.5", "Time"),
    ];
    for (usual, last, wanted) in cases {
        let csv = format!("n,v\n{}2,{last}\n", format!("1,{usual}\n").repeat(30_000));
        assert_eq!(
            Scan::open(folder.file("a.csv", csv))
                .sniff()
                .unwrap()
                .schema()
                .fields()[1]
                .to_string(),
            format!("v: {wanted}"),
            "{usual} then {last}"
        );
    }
}

#[test]
fn a_stream_decides_on_its_start_and_says_how_to_declare() {
    for (usual, last, help) in [
        ("1", "0.5", "v: Float64?"),
        ("", "2", "v: Float64?"),
        ("1", "NA", "`missing` as \"v=NA\""),
        ("1", "007", "v: String?"),
    ] {
        let error = Scan::open(stream(format!(
            "n,v\n{}2,{last}\n",
            format!("10000000000000000,{usual}\n").repeat(60_000)
        )))
        .count()
        .unwrap_err();
        assert_eq!(error.record(), Some(60_002));
        assert!(error.help().unwrap().contains(help), "{error:?}");
    }
    let scan = Scan::open(stream("n\n1\n2\n"));
    assert_eq!(scan.schema().unwrap().to_string(), "n: Int64?\n");
    assert_eq!(scan.count().unwrap(), 2);
    assert_eq!(scan.count().unwrap_err().code(), "usage");
}

#[test]
fn a_guess_that_is_made_late_is_told() {
    let folder = Folder::new();
    folder.file(
        "a.csv",
        format!("n,d\n{}2,04/13/2024\n", "1,03/04/2024\n".repeat(20_000)),
    );
    let output = folder
        .tamis()
        .args(["count", "a.csv", "-w", "d = 2024-03-04"])
        .output()
        .unwrap();
    assert_eq!(&output.stdout[..], &b"20000\n"[..]);
    assert_eq!(
        &output.stderr[..],
        &b"note: assumed --date-format '%m/%d/%Y'\n"[..]
    );
}

#[test]
fn two_readings_stop_only_a_run_that_needs_the_values() {
    let folder = Folder::new();
    for (csv, flag, dialect, wanted) in [
        (
            "n,v\n1,03/04/2024\n",
            "date_format",
            Dialect::new().date_format("%m/%d/%Y"),
            "n,v\n1,2024-03-04\n",
        ),
        (
            "n;v\n1;1,234\n",
            "decimal",
            Dialect::new().decimal(','),
            "n,v\n1,1.234\n",
        ),
    ] {
        let scan = Scan::open(folder.file("a.csv", csv));
        assert_eq!(scan.clone().filter(col("n").eq(1)).count().unwrap(), 1);
        for error in [
            scan.summarize().err(),
            scan.clone().drop_missing().count().err(),
            scan.collect().err(),
            scan.tally(["v"]).err(),
            scan.clone().filter(col("v").gt(0)).count().err(),
        ] {
            assert!(
                error
                    .as_ref()
                    .and_then(|error| error.help())
                    .is_some_and(|help| help.contains(flag)),
                "{error:?}"
            );
        }
        assert_eq!(csv_of(&scan.dialect(dialect)), wanted);
    }
}

#[test]
fn a_column_without_values_takes_the_type_that_a_step_needs() {
    for text in [
        "v > 1",
        "v = 'a'",
        "v",
        "v < n",
        "v between 2024-01-01 and 2024-02-01",
        "v > 1@m",
    ] {
        assert_eq!(
            Scan::open(stream("n,v\n1,\n"))
                .filter(text.parse().unwrap())
                .count()
                .expect(text),
            0
        );
    }
    assert_eq!(
        csv_of(&Scan::open(stream("n,v\n1,\n")).fill_missing("v", 2.5)),
        "n,v\n1,2.5\n"
    );
}

#[test]
fn units_in_a_header_are_offered_and_not_imposed() {
    for csv in [
        "t [degC],mass (g)\n21.5,3\n22,4\n",
        "t,mass\ndegC,g\n21.5,3\n22,4\n",
    ] {
        let scan = Scan::open(stream(csv));
        let units = |schema: &tamis::Schema| {
            schema
                .fields()
                .iter()
                .filter_map(|field| Some(field.unit()?.to_string()))
                .collect::<Vec<_>>()
        };
        assert_eq!(units(scan.sniff().unwrap().schema()), vec!["degC", "g"]);
        assert!(units(&scan.schema().unwrap()).is_empty());
    }
}
