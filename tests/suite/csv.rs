//! Reading and writing CSV.

use std::io::Write;

use proptest::{array::uniform, collection::vec, sample::select};
use tamis::{DataType, Dialect, Field, Format, Input, Scan, Schema, Value, col};

use crate::{
    Folder, csv_of,
    oracle::{
        assert_same,
        csv::FileCase,
        generate::{
            Damage, ExprSpec, Index, RowsSpec, TableSpec, Tuning, csv_style, damaged, float_order,
        },
        rows_of, source_rows, stream,
    },
    property, property_of_each, readings,
};

#[test]
fn a_filtered_file_holds_the_rows_of_the_reference_evaluator() {
    let tunings = uniform(Tuning::strategy());
    let cases = (
        TableSpec::strategy(200),
        ExprSpec::strategy(2),
        float_order(),
        csv_style(),
        tunings,
    );
    property(
        250,
        cases,
        |(table, expr, order, style, [reading, writing])| {
            let data = table.build_finite();
            let expr = expr.build(&data, order);
            let csv = data.csv(&style);
            let kept = expr.kept(&data, order);
            let wanted = data.rows_at(&kept);

            let scan = Scan::csv(stream(csv.clone()), data.schema.clone())
                .float_order(order)
                .filter(expr.condition());
            let table = reading.apply(scan).collect().expect(&csv);
            assert_eq!(source_rows(&table), kept, "{expr} on {}{csv}", data.schema);
            assert_same(&rows_of(&table), &wanted, &csv);

            let written = csv_of(&writing.apply(table.scan()));
            let reread = Scan::csv(stream(written), data.schema).collect().unwrap();
            assert_same(&rows_of(&reread), &wanted, &csv);
        },
    );
}

#[test]
fn a_damaged_file_fails_where_the_plain_reader_does() {
    property(600, FileCase::strategy(), |case| case.check());
}

/// The records of a file, as the `csv-core` crate reads them.
pub fn by_csv_core(mut bytes: &[u8]) -> Vec<Vec<Value>> {
    let mut reader = csv_core::Reader::new();
    let mut rows = Vec::new();
    let mut row = Vec::new();
    let mut field = [0; 256];
    loop {
        let (result, read, written) = reader.read_field(bytes, &mut field);
        bytes = &bytes[read..];
        let csv_core::ReadFieldResult::Field { record_end } = result else {
            return rows;
        };
        row.push(Value::String(
            String::from_utf8(field[..written].to_vec()).unwrap(),
        ));
        if record_end {
            rows.push(std::mem::take(&mut row));
        }
    }
}

#[test]
fn the_tokenizer_equals_csv_core_wherever_a_file_is_cut() {
    let folder = Folder::new();
    let fields = ["c0", "c1", "c2"].map(|name| Field::new(name, DataType::String));
    let cases = (
        RowsSpec::strategy(0..=120),
        csv_style(),
        Index::strategy(),
        1..=200usize,
        1..=4usize,
    );
    property(200, cases, |(rows, style, level, chunk_bytes, threads)| {
        let data = rows.build_finite(fields.to_vec());
        let csv = data.csv(&style);
        let scan = Scan::csv(folder.file("a.csv", &csv), data.schema)
            .tuned(level.level(), Some(chunk_bytes))
            .threads(threads);
        assert_eq!(
            rows_of(&scan.collect().unwrap()),
            by_csv_core(csv.as_bytes())[1..]
        );
    });
}

#[test]
fn quotes_and_line_ends_may_lie_across_the_edge_of_a_strip() {
    let fields = ["a", "b"].map(|name| Field::new(name, DataType::String));
    let valid = [",\"a\"\"b\"\n", ",\"\r\n,\"\r\n", ",é€\n", "\n\"a\",\"\"\n"];
    let faulty = [
        ",\n",
        ",\r\n",
        ",\"a\"b\n",
        ",a\"b\"\n",
        ",a\rb\n",
        ",a\0\n",
        ",\"a\n",
    ];
    let mut bodies = Vec::new();
    for rest in valid.iter().chain(&faulty) {
        let first = if rest.starts_with(',') { "x" } else { "x," };
        // A strip is 4096 bytes.
        for len in 4086..4098 {
            bodies.push(format!("{first:y<len$}{rest}c,d\n"));
        }
    }
    property_of_each(bodies, uniform(Tuning::strategy()), |body, tunings| {
        let case = FileCase {
            fields: fields.to_vec(),
            missing: "",
            tunings,
            body: body.clone().into(),
        };
        case.check();
    });
}

#[test]
fn an_error_says_where_what_and_why() {
    let csv = "n,note,x\n1,\"two\nlines\",1.5\n2,\"also\ntwo\",\"21,5\"\n3,,oops\n";
    let folder = Folder::new();
    let schema = "n: Int64 \n note: String? \n x: Float64".parse().unwrap();
    let error = Scan::csv(folder.file("a.csv", csv), schema)
        .select(["n"])
        .filter(col("n").eq(1))
        .count()
        .unwrap_err();
    assert_eq!(error.code(), "type");
    assert_eq!(error.record(), Some(3));
    assert_eq!(error.line(), Some(5));
    assert_eq!(error.column(), Some(3));
    assert_eq!(error.column_name(), Some("x"));
    assert_eq!(error.expected(), Some("Float64"));
    assert_eq!(error.found(), Some("\"21,5\""));
    assert_eq!(error.path(), Some(&*folder.path("a.csv")));
    assert!(
        error
            .to_string()
            .ends_with("a.csv: record 3, column 3 (x): expected Float64, found \"21,5\""),
        "{error}"
    );
}

#[test]
fn the_first_fault_is_the_same_for_any_threads_and_chunks() {
    let (csv, schema) = readings(1500);
    let folder = Folder::new();
    let outcome = |scan: Scan| {
        scan.count()
            .map_err(|error| (error.code(), error.record(), error.line(), error.column()))
    };
    let cases = (
        vec(Damage::strategy(), 1..=5),
        Index::strategy(),
        50..3050usize,
    );
    property(60, cases, |(damage, level, chunk_bytes)| {
        let scan = Scan::csv(folder.file("a.csv", damaged(&csv, &damage)), schema.clone());
        let parallel = scan
            .clone()
            .tuned(level.level(), Some(chunk_bytes))
            .threads(4);
        assert_eq!(outcome(parallel), outcome(scan.threads(1)));
    });
}

/// Records for the columns `n: Int64` and `s: String`, each with its fault's column and code.
const RECORDS: &[(&str, Option<(usize, &str)>)] = &[
    ("1,a", None),
    ("2,\"b\nc\"", None),
    ("x,a", Some((1, "type"))),
    (",a", Some((1, "missing"))),
    ("1", Some((2, "field-count"))),
    ("1,a,b", Some((3, "field-count"))),
    ("1,a\"b", Some((2, "stray-quote"))),
    ("1,\"a\"b", Some((2, "text-after-quote"))),
    ("1,\0", Some((2, "nul"))),
];

#[test]
fn every_record_is_kept_filtered_out_or_set_aside() {
    const MAX_ERRORS: usize = 5;
    let folder = Folder::new();
    let schema: Schema = "n: Int64 \n s: String".parse().unwrap();
    property(
        150,
        (vec(select(RECORDS), 0..80), Tuning::strategy()),
        |(records, tuning)| {
            let mut csv = "n,s\n".to_string();
            let mut rejects = "record,line,column,fault,text\n".to_string();
            let mut valid = Vec::new();
            let mut faults = Vec::new();
            for (record, (text, fault)) in (2..).zip(records) {
                if let Some((column, code)) = fault {
                    let line = csv.lines().count() + 1;
                    let field = if text.contains([',', '"']) {
                        format!("\"{}\"", text.replace('"', "\"\""))
                    } else {
                        text.to_string()
                    };
                    rejects += &format!("{record},{line},{column},{code},{field}\n");
                    faults.push((Some(record), code));
                } else {
                    valid.push(text);
                }
                csv += &format!("{text}\n");
            }

            let scan = tuning.apply(Scan::csv(folder.file("a.csv", csv), schema.clone()));
            let table = scan
                .clone()
                .rejects(folder.path("bad.csv"))
                .filter(col("n").eq(1))
                .collect()
                .unwrap();
            let kept: Vec<usize> = (0..valid.len())
                .filter(|&row| valid[row] == "1,a")
                .collect();
            assert_eq!(source_rows(&table), kept);
            assert_eq!(
                std::fs::read_to_string(folder.path("bad.csv")).unwrap(),
                rejects
            );
            assert_eq!(table.receipt().scanned_rows(), valid.len() as u64);
            assert_eq!(table.receipt().rejected_records(), faults.len() as u64);

            let check = scan.check(MAX_ERRORS).unwrap();
            let listed: Vec<_> = check
                .errors()
                .iter()
                .map(|error| (error.record(), error.code()))
                .collect();
            assert_eq!(check.faults(), faults.len() as u64);
            assert_eq!(listed, faults[..faults.len().min(MAX_ERRORS)]);
        },
    );
}

#[test]
fn dialects_read_as_the_strict_file_does() {
    let schema: Schema = "n: Int64 \n x: Float64? \n s: String \n ok: Bool \n day: Date"
        .parse()
        .unwrap();
    let strict = "n,x,s,ok,day\n1000,2.50,\"a,\"\"b\",true,2024-03-04\n2,,c d,false,2024-12-25\n";
    let new = Dialect::new;
    let cases = [
        (
            new().delimiter(';').decimal(',').thousands('.'),
            "n;x;s;ok;day\r\n1.000;2,50;\"a,\"\"b\";true;2024-03-04\r\n2;;c d;false;2024-12-25",
        ),
        (
            new().quote('\'').escape('\\').comment("#"),
            "# it's\nn,x,s,ok,day\n1000,2.50,'a,\\\"b',true,2024-03-04\n#,\n2,,c d,false,2024-12-25\n",
        ),
        (
            new()
                .delimiter('\t')
                .no_quotes(true)
                .no_header(true)
                .missing(["", "?"]),
            "1000\t2.50\ta,\"b\ttrue\t2024-03-04\n2\t?\tc d\tfalse\t2024-12-25\n",
        ),
        (
            new()
                .delimiter('|')
                .stray_quotes(true)
                .trim(true)
                .cr_line_ends(true),
            "n |x|s|ok|day\r 1000 | 2.50| a,\"b |true|2024-03-04\r2| |\"c d\" |false|2024-12-25\r",
        ),
        (
            new()
                .skip_lines(2)
                .skip_footer(1)
                .skip_blank(true)
                .units_row(true)
                .trailing_delimiter(true),
            "a \"title\n\nn,x,s,ok,day,\n,m,,,,\n1000,2.50,\"a,\"\"b\",true,2024-03-04,\n,,,,,\n2,,c d,false,2024-12-25,\ntotal \"1002\n\n",
        ),
        (
            new()
                .loose_header(true)
                .true_words(["Y"])
                .false_words(["N"])
                .date_format("%d/%m/%Y")
                .quoted_missing(true),
            "DAY, Ok ,extra,s,x,n\n04/03/2024,Y,?,\"a,\"\"b\",2.50,1000\n25/12/2024,N,,c d,\"\",2\n",
        ),
    ];
    property(30, Tuning::strategy(), |tuning| {
        for (dialect, csv) in &cases {
            let scan = Scan::csv(stream(*csv), schema.clone()).dialect(dialect.clone());
            assert_eq!(csv_of(&tuning.apply(scan)), strict, "{dialect}");
        }
    });
}

#[test]
fn compressed_files_folders_and_streams_are_one_source() {
    let (csv, schema) = readings(3000);
    let folder = Folder::new();
    let scan = Scan::csv(folder.file("all/1.csv", &csv), schema.clone());
    for name in ["all/2.csv.gz", "all/deeper/3.csv.zst"] {
        scan.write_csv(folder.file(name, "")).unwrap();
    }
    folder.file("all/_SUCCESS", "");
    folder.file("all/.hidden", "junk");
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(csv.as_bytes()).unwrap();
    let input = Input::all([folder.path("all").into(), stream(packed.finish().unwrap())]);
    assert_eq!(
        csv_of(&Scan::open(input)),
        csv.clone() + &csv.split_once('\n').unwrap().1.repeat(3)
    );

    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    scan.write_to(&mut packed, Format::Parquet).unwrap();
    let error = Scan::open(folder.file("a.gz", packed.finish().unwrap()))
        .count()
        .unwrap_err();
    assert!(
        error.to_string().contains("this is Parquet, not CSV"),
        "{error}"
    );

    let whole = std::fs::read(folder.path("all/2.csv.gz")).unwrap();
    assert!(
        Scan::csv(
            folder.file("cut.csv.gz", &whole[..whole.len() - 4]),
            schema.clone()
        )
        .count()
        .is_err()
    );
    let error = Scan::csv(
        Input::all([
            folder.path("all/1.csv"),
            folder.file("other.csv", "n,x,site,note\nx,,,\n"),
        ]),
        schema,
    )
    .count()
    .unwrap_err();
    assert_eq!(error.path(), Some(&*folder.path("other.csv")));
    assert_eq!(error.record(), Some(2));
}

#[test]
fn text_stays_text_in_every_output() {
    let csv = "s,=n\n=1+1,-1\n\" @x\",\n\"\",2\n\u{1b}[31m\tred,3\n";
    let written = |format| {
        let mut out = Vec::new();
        Scan::csv(stream(csv), "s: String \n \"=n\": Int64?".parse().unwrap())
            .write_to(&mut out, format)
            .unwrap();
        String::from_utf8(out).unwrap()
    };
    assert_eq!(
        written(Format::SpreadsheetCsv),
        "s,'=n\n'=1+1,-1\n' @x,\n\"\",2\n\u{1b}[31m\tred,3\n"
    );
    assert_eq!(
        written(Format::Jsonl).lines().collect::<Vec<_>>(),
        [
            r#"{"s":"=1+1","=n":-1}"#,
            r#"{"s":" @x","=n":null}"#,
            r#"{"s":"","=n":2}"#,
            r#"{"s":"\u001b[31m\tred","=n":3}"#
        ]
    );
    assert!(
        written(Format::Table).ends_with("\\u{1b}[31m\\tred      3\n"),
        "{}",
        written(Format::Table)
    );
}
