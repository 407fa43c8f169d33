//! Files in any layout are read as the table that they hold, and damage costs only its own record.

use std::fs;

use arbitrary::Unstructured;
use proptest::{bool::weighted, collection::vec, prelude::*, sample::select};
use tamis::{Dialect, ErrorKind, Input, Scan, Schema, col};

use crate::{
    Folder, csv_of,
    oracle::{generate::Tuning, sniffer::comes_back, stream},
    property,
};

/// Texts that hold the delimiters and quotes of the various layouts.
const TEXTS: &[&str] = &[
    "fir",
    "oak",
    "red elm",
    "a,b",
    "c;d",
    "e|f",
    "no #4",
    "it's",
    "6\" pot",
    "two\nlines",
];

/// The delimiter that stands for columns aligned with spaces.
const ALIGNED: &str = "   ";

const TITLES: &[&str] = &[
    "",
    "Trees\n",
    "Trees of the park\n\n",
    "# exported\n# by hand\n",
];

/// A row without its number: a text, and a height in hundredths.
type Row = (&'static str, u32);

/// One way to save a table.
#[derive(Clone, Debug)]
struct Layout {
    delimiter: &'static str,
    quote: char,
    quotes_all_text: bool,
    line_end: &'static str,
    title: &'static str,
    has_decimal_comma: bool,
    has_bom: bool,
    has_units: bool,
    has_ctrl_z: bool,
    repeats_header: bool,
}

prop_compose! {
    fn layout()(
        delimiter in select(&[",", ";", "\t", "|", "#", " ", ALIGNED]),
        quote in select(&['"', '"', '\'']),
        quotes_all_text in any::<bool>(),
        line_end in select(&["\n", "\r\n", "\r"]),
        title in select(TITLES),
        has_decimal_comma in any::<bool>(),
        [has_bom, has_units, has_ctrl_z, repeats_header] in proptest::array::uniform(weighted(0.2)),
    ) -> Layout {
        // Single quotes around only some texts could as well be part of them.
        let quotes_all_text = quotes_all_text || quote == '\'';
        let has_decimal_comma = has_decimal_comma && matches!(delimiter, ";" | "\t" | "|");
        Layout {
            delimiter, quote, quotes_all_text, line_end, title, has_decimal_comma, has_bom,
            has_units, has_ctrl_z, repeats_header,
        }
    }
}

fn quoted(text: &str, quote: char) -> String {
    let doubled = text.replace(quote, &format!("{quote}{quote}"));
    format!("{quote}{doubled}{quote}")
}

fn height(hundredths: u32) -> String {
    format!("{}.{:02}", hundredths / 100, hundredths % 100)
}

impl Layout {
    fn record(&self, fields: [&str; 3]) -> String {
        fields.join(self.delimiter) + self.line_end
    }

    /// The file that holds `rows`, which are numbered from `first_id`.
    fn write(&self, rows: &[Row], first_id: usize) -> String {
        let header = self.record(["id", "kind", "height"]);
        let mut file = String::from(if self.has_bom { "\u{feff}" } else { "" });
        file += &self.title.replace('\n', self.line_end);
        file += &header;
        if self.has_units {
            file += &self.record(["[-]", "[-]", "[m]"]);
        }
        for (id, &(text, hundredths)) in (first_id..).zip(rows) {
            if self.repeats_header && id == first_id + 1 {
                file += &header;
            }
            let needs_quotes =
                text.contains([self.quote, '\n']) || text.contains(&self.delimiter[..1]);
            let text = if needs_quotes || self.quotes_all_text {
                quoted(text, self.quote)
            } else {
                text.into()
            };
            let mark = if self.has_decimal_comma { "," } else { "." };
            file += &self.record([
                &id.to_string(),
                &text,
                &height(hundredths).replace('.', mark),
            ]);
        }
        if self.has_ctrl_z {
            file.push('\u{1a}');
        }
        file
    }
}

/// A row as strict CSV, without a line end.
fn strict_record(id: usize, (text, hundredths): Row) -> String {
    let text = if text.contains([',', '"', '\n']) {
        quoted(text, '"')
    } else {
        text.into()
    };
    format!("{id},{text},{}", height(hundredths))
}

fn rows(count: std::ops::Range<usize>) -> impl Strategy<Value = Vec<Row>> {
    vec((select(TEXTS), 0..5000u32), count)
}

#[test]
fn files_in_any_layouts_give_their_table_or_a_refusal() {
    const CASES: u32 = 300;
    let runs = std::cell::Cell::new(0);
    let refusals = std::cell::Cell::new(0);
    let files = vec((layout(), rows(3..12)), 1..4);
    property(CASES, files, |files| {
        let folder = Folder::new();
        let mut paths = Vec::new();
        let mut expected = "id,kind,height\n".to_string();
        let mut next_id = 1;
        for (layout, rows) in &files {
            paths.push(folder.file(&format!("{next_id}.txt"), layout.write(rows, next_id)));
            for &row in rows {
                expected += &(strict_record(next_id, row) + "\n");
                next_id += 1;
            }
        }
        runs.set(runs.get() + 1);
        let mut output = Vec::new();
        match Scan::open(Input::all(paths)).write_to(&mut output, tamis::Format::Csv) {
            Ok(_) => assert_eq!(String::from_utf8(output).unwrap(), expected),
            Err(error) => {
                assert!(matches!(error.kind(), ErrorKind::Data(_)), "{error}");
                refusals.set(refusals.get() + 1);
            }
        }
    });
    // Refusing everything would satisfy the property too.
    assert!(refusals.get() * 5 < runs.get(), "{refusals:?} of {runs:?}");
}

#[test]
fn a_saved_table_comes_back_whole_or_is_refused() {
    let runs = std::cell::Cell::new(0);
    let refusals = std::cell::Cell::new(0);
    property(500, vec(any::<u8>(), 80), |bytes| {
        let table = Unstructured::new(&bytes).arbitrary().unwrap();
        runs.set(runs.get() + 1);
        refusals.set(refusals.get() + u32::from(!comes_back(&table)));
    });
    assert!(refusals.get() * 5 < runs.get(), "{refusals:?} of {runs:?}");
}

/// Ways to damage a record of strict CSV, whose text is `TEXT`.
const DAMAGES: &[&str] = &[
    "ID,\"TEXT,1.00",
    "ID,TEXT,\"1.00",
    "\"ID,TEXT,1.00",
    "ID,\"TEXT\"s,1.00",
    "ID,TEXT\",1.00,",
    "ID,TEXT",
    "ID,TEXT,1.00,more",
    "ID,TEXT,tall",
    "ID,TEXT\0,1.00",
];

#[test]
fn each_record_of_a_damaged_file_is_in_the_output_or_the_rejects_once() {
    let schema: Schema = "id: Int64 \n kind: String \n height: Float64"
        .parse()
        .unwrap();
    let damages = vec(proptest::option::weighted(0.2, select(DAMAGES)), 40);
    property(
        200,
        (rows(1..40), damages, Tuning::strategy()),
        |(rows, damages, tuning)| {
            let mut csv = "id,kind,height\n".to_string();
            let mut sound = csv.clone();
            let mut damaged = String::new();
            let mut has_open_quote = false;
            for ((id, row), damage) in (1..).zip(rows).zip(damages) {
                // A lone quote at the end of a field would close an open one, and make a valid field.
                let damage =
                    damage.filter(|damage| !(has_open_quote && damage.contains("TEXT\",")));
                let record = match damage {
                    Some(damage) => damage.replace("ID", &id.to_string()).replace("TEXT", "ash"),
                    None => strict_record(id, row),
                } + "\n";
                has_open_quote |= record.matches('"').count() % 2 == 1;
                csv += &record;
                if damage.is_some() {
                    damaged += &record;
                } else {
                    sound += &record;
                }
            }

            let folder = Folder::new();
            let scan = Scan::csv(folder.file("a.csv", csv), schema.clone());
            assert_eq!(
                csv_of(&tuning.apply(scan).rejects(folder.path("bad.csv"))),
                sound
            );
            let rejects = fs::read(folder.path("bad.csv")).unwrap();
            let mut set_aside = String::new();
            for fields in crate::csv::by_csv_core(&rejects).iter().skip(1) {
                let Some(tamis::Value::String(text)) = fields.last() else {
                    panic!("a reject has no text: {fields:?}");
                };
                set_aside += &format!("{text}\n");
            }
            assert_eq!(set_aside, damaged);
        },
    );
}

/// A file whose `last` record lies far below the sample.
fn with_late_record(header: &str, usual: &str, last: &str) -> String {
    format!("{header}{}{last}", usual.repeat(20_000))
}

#[test]
fn a_feature_that_first_shows_far_down_is_taken_up() {
    let cases = [
        (
            "n,s\n",
            "1,\"a\"\n",
            "2,\"a \\\"b\\\"\"\n",
            "2,\"a \"\"b\"\"\"\n",
        ),
        ("n s\n", "1 abc\n", "2   d\n", "2,d\n"),
        ("n,s\n", "1,abc\n", "n,s\n2,d\n", "2,d\n"),
    ];
    for (header, usual, last, expected) in cases {
        let folder = Folder::new();
        let path = folder.file("a.csv", with_late_record(header, usual, last));
        let scan = Scan::open(path).filter(col("n").eq(2));
        assert_eq!(csv_of(&scan), format!("n,s\n{expected}"));
        assert_eq!(scan.collect().unwrap().receipt().scanned_rows(), 20_001);
    }
}

#[test]
fn a_guess_that_fails_far_down_is_withdrawn() {
    let folder = Folder::new();
    let late = |header, usual, last| {
        Scan::open(folder.file("a.csv", with_late_record(header, usual, last)))
    };
    let second = |scan: Scan| csv_of(&scan.filter(col("n").eq(2)));
    assert_eq!(
        second(late("n,s,\n", "1,a,\n", "2,b,seen\n")),
        "n,s,column_3\n2,b,seen\n"
    );

    let missing = |scan: Scan| scan.filter(col("s").is_missing()).count();
    assert_eq!(
        missing(late("n,s\n", "1,\"Oslo\"\n", "2,NA\n3,\"NA\"\n")).unwrap(),
        1
    );
    assert_eq!(missing(late("n,s\n", "1,Oslo\n", "2,\\N\n")).unwrap(), 1);
    assert_eq!(missing(late("n,s\n", "1,FR\n", "NA,PE\n")).unwrap(), 0);
    assert_eq!(
        missing(late("n,s\n", "1,FR\n", "NA,NA\n"))
            .unwrap_err()
            .code(),
        "ambiguous"
    );

    let error = late("n,s\n", "1,a\n", "2,\"b\n3,c\"\n")
        .count()
        .unwrap_err();
    assert_eq!((error.code(), error.line()), ("ambiguous", Some(20_002)));
    let error = late("n,s\n", "1,9.5\n", "2,10.5\n3,-\n")
        .sort([col("s")])
        .count()
        .unwrap_err();
    assert_eq!(error.record(), Some(20_003));
}

#[test]
fn totals_at_the_end_of_a_long_stream_are_refused_or_skipped() {
    let text = "n,v\n".to_string() + &"a,1000000\n".repeat(120_000) + "Total,5\n";
    let scan = || Scan::open(stream(text.clone()));
    assert_eq!(scan().count().unwrap_err().code(), "ambiguous");
    let skipping = scan().dialect(Dialect::new().skip_totals(true));
    assert_eq!(skipping.count().unwrap(), 120_000);
}

#[test]
fn a_quote_that_is_never_closed_does_not_hold_the_rest_of_the_file_in_memory() {
    const ROWS: usize = 100_000;
    let folder = Folder::new();
    let row = format!("2,{}\n", "b".repeat(60));
    let path = folder.file("a.csv", format!("n,s\n1,\"open\n{}", row.repeat(ROWS)));
    let output = folder
        .tamis()
        .arg("count")
        .arg(path)
        .args(["--memory", "4MB", "--rejects", "bad.csv"])
        .output()
        .unwrap();
    assert_eq!(
        String::from_utf8_lossy(&output.stdout),
        format!("{ROWS}\n"),
        "{output:?}"
    );
}
