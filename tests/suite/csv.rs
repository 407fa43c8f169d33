//! Reading and writing CSV.

use std::io::Write;

use tamis::{DataType, Dialect, Field, Format, Input, Scan, Schema, Value, col};

use crate::{
    Folder, csv_of,
    oracle::{
        self, Dice,
        csv::{TYPES, a_field_reads_alike, assert_reads_alike, damage, tuned},
        data::{Data, EDGES},
        rows_of, stream,
    },
    property, readings,
};

#[test]
fn a_filtered_file_holds_the_rows_of_the_reference_evaluator() {
    property(250, oracle::csv::filters_as_the_reference);
}

#[test]
fn a_damaged_file_fails_where_the_plain_reader_does() {
    property(600, |dice| {
        let fields: Vec<Field> = (0..1 + dice.below(4))
            .map(|column| {
                Field::new(format!("c{column}"), dice.pick(&TYPES)).with_nullable(dice.one_in(2))
            })
            .collect();
        let count = dice.below(40);
        let csv = Data::of(dice, fields.clone(), count, true).csv(dice);
        let mut body = csv.split_once('\n').unwrap().1.as_bytes().to_vec();
        (0..dice.below(3)).for_each(|_| damage(dice, &mut body));
        let missing = dice.pick(&["", "", "", "1"]);
        assert_reads_alike(dice, &fields, &body, missing);
    });
}

fn by_csv_core(mut bytes: &[u8]) -> Vec<Vec<Value>> {
    let (mut reader, mut rows, mut row, mut field) =
        (csv_core::Reader::new(), Vec::new(), Vec::new(), [0; 256]);
    loop {
        let (result, read, written) = reader.read_field(bytes, &mut field);
        bytes = &bytes[read..];
        let csv_core::ReadFieldResult::Field { record_end } = result else {
            return rows;
        };
        row.push(Value::String(
            String::from_utf8(field[..written].to_vec()).unwrap(),
        ));
        rows.extend(record_end.then(|| std::mem::take(&mut row)));
    }
}

#[test]
fn the_tokenizer_equals_csv_core_wherever_a_file_is_cut() {
    let folder = Folder::new();
    property(200, |dice| {
        let data = Data::of(
            dice,
            (0..3)
                .map(|column| Field::new(format!("c{column}"), DataType::String))
                .collect(),
            60,
            true,
        );
        let csv = data.csv(dice);
        let scan = Scan::csv(folder.file("a.csv", &csv), data.schema)
            .tuned(dice.level(), Some(1 + dice.below(200)))
            .threads(1 + dice.below(4));
        assert_eq!(
            rows_of(&scan.collect().unwrap()),
            by_csv_core(csv.as_bytes())[1..]
        );
    });
}

#[test]
fn checking_a_field_accepts_exactly_what_decoding_does() {
    let moments = "2024-02-29 2023-02-28 1900-02-29 2000-02-29 0000-01-01 9999-12-31 2024-04-30 2024-11-31 2024-10-19 23:59:59 00:00:00.123456789 2024-02-29T23:59:59Z \
        2023-12-31T19:59:59.5+05:30 1677-09-21T00:12:43.145224192Z 2262-04-11T23:47:16.854775807Z 2261-12-31T23:59:59.999999999-23:59 1678-01-01T00:00:00+23:59 \
        2024-06-30T12:30:00 2024-01-31T20:00:00.12345678 true false";
    let numbers = format!(
        "{EDGES} .5 5. -.5e+3 1E5 1e308 1.8e308 12345678e299 99999999.9e299 3.4028235e38 32767 0000000000000000000007 8999999999999999999 0.1234567890123456789"
    );
    property(2500, |dice| {
        let is_number = !dice.one_in(3);
        let mut text = dice
            .word(if is_number { &numbers } else { moments })
            .as_bytes()
            .to_vec();
        (0..dice.below(3)).for_each(|_| damage(dice, &mut text));
        let types: Vec<DataType> = TYPES
            .into_iter()
            .filter(|data_type| {
                (data_type.to_string().contains(['6', '3', '8', '5'])) == is_number
                    && dice.one_in(2)
            })
            .collect();
        a_field_reads_alike(dice, &text, &types);
    });
}

#[test]
fn quotes_and_line_ends_may_lie_across_the_edge_of_a_strip() {
    let (dice, fields) = (
        &mut Dice::seeded(0),
        ["a", "b"].map(|name| Field::new(name, DataType::String)),
    );
    let sound = [",\"a\"\"b\"\n", ",\"\r\n,\"\r\n", ",é€\n", "\n\"a\",\"\"\n"];
    let faulty = [
        ",\n",
        ",\r\n",
        ",\"a\"b\n",
        ",a\"b\"\n",
        ",a\rb\n",
        ",a\0\n",
        ",\"a\n",
    ];
    for (rest, len) in sound
        .iter()
        .chain(&faulty)
        .flat_map(|rest| (4086..4098).map(move |len| (rest, len)))
    {
        let first = if rest.starts_with(',') { "x" } else { "x," };
        assert_reads_alike(
            dice,
            &fields,
            format!("{first:y<len$}{rest}c,d\n").as_bytes(),
            "",
        );
    }
}

/// Each text that differs from `text` by one byte.
fn one_byte_off(text: &str) -> impl Iterator<Item = String> {
    let edits = (0..=text.len()).flat_map(|at| [(at, at), (at, text.len().min(at + 1))]);
    let bytes = [
        "", "0", "2", "3", "6", "9", "/", ":", "-", "+", ".", " ", "e", "T", "Z",
    ];
    edits.flat_map(move |(from, to)| bytes.map(|byte| [&text[..from], byte, &text[to..]].concat()))
}

#[test]
fn a_field_is_not_excused_by_neighbours_that_look_like_it() {
    let samples = "7 -127 123456 -123456 1234567 -2147483647 12345678901234 65534 922337203685477580 \
        -9223372036854775807 18446744073709551614 1.5 -999.99 123.456 -1234.5678901 0.12345678901234567 \
        -12345678.12345678901234e-299 1.7e308 3.4e38 true false 2023-02-28 2023-10-31 2023-11-30T23:59:59 \
        2199-12-31T20:00:00.5 1700-01-01T19:50:50Z 2023-02-28T00:00:00.123456789Z 2023-10-10T10:10:10.123-03:30";
    let (folder, dice) = (Folder::new(), &mut Dice::seeded(0));
    for (sample, data_type) in samples
        .split(' ')
        .flat_map(|sample| TYPES.map(|data_type| (sample, data_type)))
    {
        let parse = |text: &String| Some(vec![oracle::reader::parse(text, data_type)?]);
        if data_type == DataType::String || parse(&sample.into()).is_none() {
            continue;
        }
        // The first rows settle the sieve on the sample's spelling, and those in between keep it
        // there.
        let odd = one_byte_off(sample).filter(|text| !text.is_empty());
        let mut texts = vec![sample.to_string(); 256];
        texts.extend(odd.flat_map(|text| [sample.into(), sample.into(), text]));
        let quote = dice.pick(&["", "", "\""]);
        let body: String = texts
            .iter()
            .map(|text| format!("{quote}{text}{quote}\n"))
            .collect();
        let scan = Scan::csv(
            stream(format!("c\n{body}")),
            Schema::new([Field::new("c", data_type)]).unwrap(),
        );
        let table = scan
            .tuned(dice.level(), None)
            .rejects(folder.path("bad.csv"))
            .collect()
            .unwrap();
        let wanted: Vec<Vec<Value>> = texts.iter().filter_map(parse).collect();
        assert!(
            rows_of(&table) == wanted,
            "next to {sample}, as {data_type}"
        );
    }
}

#[test]
fn every_day_and_clock_that_can_be_written_is_checked() {
    let dice = &mut Dice::seeded(0);
    let days = (0..20).flat_map(|month| (0..40).map(move |day| format!("{month:02}-{day:02}")));
    let dates: Vec<String> = ["2023", "2024", "1900"]
        .iter()
        .flat_map(|year| days.clone().map(move |day| format!("{year}-{day}")))
        .collect();
    let clocks = (0..100).flat_map(|n| {
        [
            format!("{n:02}:00:00"),
            format!("00:{n:02}:00"),
            format!("00:00:{n:02}"),
        ]
    });
    let stamps = dates
        .iter()
        .map(|date| format!("{date}T00:00:00"))
        .chain(clocks.map(|clock| format!("2024-01-01T{clock}")))
        .collect::<Vec<_>>();
    for (data_type, texts) in [
        (TYPES[4], dates),
        (
            TYPES[5],
            stamps.iter().map(|stamp| format!("{stamp}Z")).collect(),
        ),
        (TYPES[6], stamps),
    ] {
        let scan = Scan::csv(
            stream(format!("c\n{}", texts.join("\n"))),
            Schema::new([Field::new("c", data_type)]).unwrap(),
        );
        let wanted: Vec<Vec<Value>> = texts
            .iter()
            .filter_map(|text| Some(vec![oracle::reader::parse(text, data_type)?]))
            .collect();
        let folder = Folder::new();
        assert_eq!(
            rows_of(
                &tuned(dice, scan)
                    .rejects(folder.path("bad.csv"))
                    .collect()
                    .unwrap()
            ),
            wanted
        );
    }
}

#[test]
fn floats_decode_to_the_bits_of_the_standard_parser() {
    property(40, |dice| {
        let mut text = || {
            let digits = |dice: &mut Dice, most: usize| {
                (0..dice.below(most + 1))
                    .map(|_| dice.word("0 0 1 2 3 4 5 6 7 8 9 9"))
                    .collect::<String>()
            };
            let float = f64::from_bits(dice.bits() >> 12 | (990 + dice.below(80) as u64) << 52);
            // Halfway between two floats, cut to the digits that the fast path takes.
            let half = format!("{:.25}", BigHalf(float))
                .chars()
                .take(17 + dice.below(5))
                .collect::<String>();
            let sign = dice.pick(&["", "-"]);
            sign.to_string()
                + &[
                    format!("{float}"),
                    format!("{float:e}"),
                    half,
                    format!("0{}.{}", digits(dice, 9), digits(dice, 20)),
                    format!("{}.{}1", digits(dice, 4), digits(dice, 4)),
                ][dice.below(5)]
        };
        let body: String = (0..1500).map(|_| text() + "\n").collect();
        assert_reads_alike(
            dice,
            &[Field::new("x", DataType::Float64)],
            body.as_bytes(),
            "",
        );
    });
}

/// Prints the number halfway between a float and the next.
struct BigHalf(f64);

impl std::fmt::Display for BigHalf {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [a, b] = [self.0, self.0.next_up()]
            .map(|float| num_rational::BigRational::from_float(float).unwrap());
        let digits = format!(
            "{:0>26}",
            ((a + b) * oracle::expr::exact("5e24")).to_integer()
        );
        write!(
            f,
            "{}.{}",
            &digits[..digits.len() - 25],
            &digits[digits.len() - 25..]
        )
    }
}

#[test]
fn an_error_says_where_what_and_why() {
    let csv = "n,note,x\n1,\"two\nlines\",1.5\n2,\"also\ntwo\",\"21,5\"\n3,,oops\n";
    let (folder, schema) = (
        Folder::new(),
        "n: Int64 \n note: String? \n x: Float64".parse().unwrap(),
    );
    let error = Scan::csv(folder.file("a.csv", csv), schema)
        .select(["n"])
        .filter(col("n").eq(1))
        .count()
        .unwrap_err();
    assert_eq!(
        (
            error.code(),
            error.record(),
            error.line(),
            error.column(),
            error.column_name()
        ),
        ("type", Some(3), Some(5), Some(3), Some("x"))
    );
    assert_eq!(
        (error.expected(), error.found(), error.path()),
        (
            Some("Float64"),
            Some("\"21,5\""),
            Some(&*folder.path("a.csv"))
        )
    );
    assert!(
        error
            .to_string()
            .ends_with("a.csv: record 3, column 3 (x): expected Float64, found \"21,5\""),
        "{error}"
    );
}

#[test]
fn the_first_fault_is_the_same_for_any_threads_and_chunks() {
    let ((csv, schema), folder) = (readings(1500), Folder::new());
    property(60, |dice| {
        let mut bytes = csv.clone().into_bytes();
        (0..3).for_each(|_| damage(dice, &mut bytes));
        let scan = Scan::csv(folder.file("a.csv", &bytes), schema.clone());
        let outcome = |scan: Scan| {
            scan.count()
                .map_err(|error| (error.code(), error.record(), error.line(), error.column()))
        };
        assert_eq!(
            outcome(
                scan.clone()
                    .tuned(dice.level(), Some(50 + dice.below(3000)))
                    .threads(4)
            ),
            outcome(scan.threads(1))
        );
    });
}

#[test]
fn every_record_is_kept_filtered_out_or_set_aside() {
    let folder = Folder::new();
    property(150, |dice| {
        let lines = [
            ("1,a", ""),
            ("2,\"b\nc\"", ""),
            ("x,a", "type"),
            (",a", "missing"),
            ("1", "field-count"),
            ("1,a,b", "field-count"),
            ("1,a\"b", "stray-quote"),
            ("1,\"a\"b", "text-after-quote"),
            ("1,\0", "nul"),
        ];
        let records: Vec<_> = (0..dice.below(80)).map(|_| dice.pick(&lines)).collect();
        let csv = records
            .iter()
            .fold("n,s\n".to_string(), |csv, record| csv + record.0 + "\n");
        let scan = tuned(
            dice,
            Scan::csv(
                folder.file("a.csv", csv),
                "n: Int64 \n s: String".parse().unwrap(),
            ),
        );
        let table = scan
            .clone()
            .rejects(folder.path("bad.csv"))
            .filter(col("n").eq(1))
            .collect()
            .unwrap();
        let (mut wanted, mut faults, mut line) =
            ("record,line,column,fault,text\n".to_string(), Vec::new(), 2);
        for (number, (text, fault)) in (2..).zip(&records) {
            let column = if text.starts_with('1') {
                2 + usize::from(*text == "1,a,b")
            } else {
                1
            };
            let quoted = if text.contains([',', '"']) {
                format!("\"{}\"", text.replace('"', "\"\""))
            } else {
                text.to_string()
            };
            wanted.extend(
                (!fault.is_empty()).then(|| format!("{number},{line},{column},{fault},{quoted}\n")),
            );
            faults.extend((!fault.is_empty()).then_some((Some(number), *fault)));
            line += 1 + text.matches('\n').count();
        }
        assert_eq!(
            std::fs::read_to_string(folder.path("bad.csv")).unwrap(),
            wanted
        );
        let sound: Vec<_> = records
            .iter()
            .filter(|record| record.1.is_empty())
            .collect();
        assert_eq!(
            oracle::source_rows(&table),
            (0..sound.len())
                .filter(|&row| sound[row].0 == "1,a")
                .collect::<Vec<_>>()
        );
        assert_eq!(
            (
                table.receipt().scanned_rows(),
                table.receipt().rejected_records()
            ),
            (sound.len() as u64, faults.len() as u64)
        );
        let check = scan.check(5).unwrap();
        assert_eq!(check.faults(), faults.len() as u64);
        assert_eq!(
            check
                .errors()
                .iter()
                .map(|error| (error.record(), error.code()))
                .collect::<Vec<_>>(),
            faults[..faults.len().min(5)]
        );
    });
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
    property(30, |dice| {
        for (dialect, csv) in &cases {
            assert_eq!(
                csv_of(&tuned(
                    dice,
                    Scan::csv(stream(*csv), schema.clone()).dialect(dialect.clone())
                )),
                strict,
                "{dialect}"
            );
        }
    });
}

#[test]
fn compressed_files_folders_and_streams_are_one_source() {
    let ((csv, schema), folder) = (readings(3000), Folder::new());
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
    assert_eq!(
        (error.path(), error.record()),
        (Some(&*folder.path("other.csv")), Some(2))
    );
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
