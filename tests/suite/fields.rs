//! The validators and decoders of CSV fields agree with the standard parsers.

use num_rational::BigRational;
use proptest::{
    array::uniform,
    collection::vec,
    option,
    prelude::{Strategy, any},
    prop_oneof,
    sample::select,
};
use tamis::{DataType, Field, Resolution::Nanos, Scan, Schema, Value};

use crate::{
    Folder,
    oracle::{
        self,
        csv::{FieldCase, FileCase, Surroundings, TYPES},
        data::NUMBERS,
        generate::{Damage, EDGES, Index, Tuning, damaged},
        rows_of, stream,
    },
    property, property_of_each,
};

/// Numbers at the edges of the syntax and of the fast paths.
const ODD_NUMBERS: &[&str] = &[
    ".5",
    "5.",
    "-.5e+3",
    "1E5",
    "1e308",
    "1.8e308",
    "12345678e299",
    "99999999.9e299",
    "3.4028235e38",
    "32767",
    "0000000000000000000007",
    "8999999999999999999",
    "0.1234567890123456789",
];

/// Dates and times at the edges of the calendar and of their range, and the truth values.
const NON_NUMBERS: &[&str] = &[
    "2024-02-29",
    "2023-02-28",
    "1900-02-29",
    "2000-02-29",
    "0000-01-01",
    "9999-12-31",
    "2024-04-30",
    "2024-11-31",
    "2024-10-19",
    "23:59:59",
    "00:00:00.123456789",
    "2024-02-29T23:59:59Z",
    "2023-12-31T19:59:59.5+05:30",
    "1677-09-21T00:12:43.145224192Z",
    "2262-04-11T23:47:16.854775807Z",
    "2261-12-31T23:59:59.999999999-23:59",
    "1678-01-01T00:00:00+23:59",
    "2024-06-30T12:30:00",
    "2024-01-31T20:00:00.12345678",
    "true",
    "false",
];

/// One of the texts with up to two bytes damaged, as a field of about half of the types.
fn damaged_fields(
    texts: Vec<&'static str>,
    types: Vec<DataType>,
) -> impl Strategy<Value = Vec<FieldCase>> {
    let surroundings = vec(option::of(Surroundings::strategy()), types.len());
    (select(texts), vec(Damage::strategy(), 0..=2), surroundings).prop_map(
        move |(text, damage, surroundings)| {
            let mut cases = Vec::new();
            for (&data_type, surroundings) in types.iter().zip(surroundings) {
                if let Some(surroundings) = surroundings {
                    cases.push(FieldCase {
                        data_type,
                        surroundings,
                        text: damaged(text, &damage),
                    });
                }
            }
            cases
        },
    )
}

#[test]
fn checking_a_field_accepts_exactly_what_decoding_does() {
    let (numeric, other) = TYPES
        .into_iter()
        .partition(|data_type| NUMBERS.contains(data_type));
    let cases = prop_oneof![
        2 => damaged_fields([EDGES, ODD_NUMBERS].concat(), numeric),
        1 => damaged_fields(NON_NUMBERS.to_vec(), other),
    ];
    property(2500, cases, |cases| {
        for case in cases {
            case.check();
        }
    });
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
    let mut columns = Vec::new();
    for sample in samples.split(' ') {
        for data_type in TYPES {
            if data_type != DataType::String && oracle::reader::parse(sample, data_type).is_some() {
                columns.push((sample, data_type));
            }
        }
    }
    let settings = (select(&["", "", "\""]), Index::strategy());
    property_of_each(columns, settings, |&(sample, data_type), (quote, level)| {
        // The first rows make the SIMD validator adapt to the sample's form, and those in between
        // keep it there.
        let mut texts = vec![sample.to_string(); 256];
        for odd in one_byte_off(sample).filter(|text| !text.is_empty()) {
            texts.extend([sample.into(), sample.into(), odd]);
        }
        let body: String = texts
            .iter()
            .map(|text| format!("{quote}{text}{quote}\n"))
            .collect();
        let scan = column_scan(&body, data_type).tuned(level.level(), None);
        assert_keeps_the_valid(scan, &texts, data_type);
    });
}

/// A scan of one column under a header.
fn column_scan(body: &str, data_type: DataType) -> Scan {
    let schema = Schema::new([Field::new("c", data_type)]).unwrap();
    Scan::csv(stream(format!("c\n{body}")), schema)
}

/// Asserts that a scan of `texts` rejects exactly those that the standard parsers do.
fn assert_keeps_the_valid(scan: Scan, texts: &[String], data_type: DataType) {
    let folder = Folder::new();
    let table = scan.rejects(folder.path("bad.csv")).collect().unwrap();
    let wanted: Vec<Value> = texts
        .iter()
        .filter_map(|text| oracle::reader::parse(text, data_type))
        .collect();
    assert!(
        rows_of(&table).concat() == wanted,
        "next to {}, as {data_type}",
        texts[0]
    );
}

#[test]
fn every_day_and_clock_that_can_be_written_is_checked() {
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
    let instants = stamps.iter().map(|stamp| format!("{stamp}Z")).collect();
    let columns = [
        (DataType::Date, dates),
        (DataType::DateTime(Nanos), instants),
        (DataType::LocalDateTime(Nanos), stamps),
    ];
    property_of_each(columns, Tuning::strategy(), |(data_type, texts), tuning| {
        let scan = tuning.apply(column_scan(&texts.join("\n"), *data_type));
        assert_keeps_the_valid(scan, texts, *data_type);
    });
}

/// Floats from about 1e-10 to 1e14, written in the ways that are hardest to round.
fn float_text() -> impl Strategy<Value = String> {
    let float = (any::<u64>(), 990..1070u64)
        .prop_map(|(bits, exponent)| f64::from_bits(exponent << 52 | bits >> 12));
    let digits = |max_len| {
        vec(select(b"001234567899"), 0..=max_len)
            .prop_map(|bytes| String::from_utf8(bytes).unwrap())
    };
    let unsigned = prop_oneof![
        float.clone().prop_map(|float| format!("{float}")),
        float.clone().prop_map(|float| format!("{float:e}")),
        // Cut to about the number of digits that the fast path takes.
        (float, 17..22usize).prop_map(|(float, len)| halfway_to_next(float)[..len].to_string()),
        (digits(9), digits(20)).prop_map(|(whole, fraction)| format!("0{whole}.{fraction}")),
        (digits(4), digits(4)).prop_map(|(whole, fraction)| format!("{whole}.{fraction}1")),
    ];
    (select(&["", "-"]), unsigned).prop_map(|(sign, unsigned)| format!("{sign}{unsigned}"))
}

/// The number halfway between a float and the next, to 25 places.
fn halfway_to_next(float: f64) -> String {
    let [low, high] = [float, float.next_up()].map(|float| BigRational::from_float(float).unwrap());
    let digits = format!(
        "{:0>26}",
        ((low + high) * oracle::compare::exact("5e24")).to_integer()
    );
    let (whole, fraction) = digits.split_at(digits.len() - 25);
    format!("{whole}.{fraction}")
}

#[test]
fn floats_decode_to_the_bits_of_the_standard_parser() {
    let cases = (vec(float_text(), 1..3000), uniform(Tuning::strategy()));
    property(40, cases, |(texts, tunings)| {
        let body = texts.join("\n") + "\n";
        let case = FileCase {
            fields: vec![Field::new("x", DataType::Float64)],
            missing: "",
            tunings,
            body: body.into(),
        };
        case.check();
    });
}
