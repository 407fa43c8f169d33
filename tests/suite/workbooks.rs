//! The sheets of workbooks, which are written here part by part.

use std::fs;

use tamis::{Condition, Contract, Dialect, Scan, col};
use zip::CompressionMethod::{self, Deflated, Stored};

use crate::{Folder, csv_of, fixtures::zipped};

/// Style 1 is a date, and style 2 a duration.
const STYLES: &str = r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="46"/></cellXfs></styleSheet>"#;

/// `'x` is text, `@1` a date, `~1` a duration, `#N/A` an error, and `=f;1` a formula with its value.
fn cell(text: &str) -> String {
    let rest = text.get(1..).unwrap_or_default();
    match text.chars().next() {
        None => "<c/>".into(),
        Some('\'') => format!(r#"<c t="inlineStr"><is><t>{rest}</t></is></c>"#),
        Some('@') => format!(r#"<c s="1"><v>{rest}</v></c>"#),
        Some('~') => format!(r#"<c s="2"><v>{rest}</v></c>"#),
        Some('#') => format!(r#"<c t="e"><v>{text}</v></c>"#),
        Some('?') => format!(r#"<c t="b"><v>{rest}</v></c>"#),
        Some('=') => {
            let (formula, value) = rest.split_once(';').unwrap();
            format!("<c><f>{formula}</f><v>{value}</v></c>")
        }
        Some('<') => text.into(),
        Some(_) => format!("<c><v>{text}</v></c>"),
    }
}

/// Each sheet has a name, and rows in which `|` separates the cells.
fn workbook_with(method: CompressionMethod, settings: &str, sheets: &[(&str, &[&str])]) -> Vec<u8> {
    let mut parts = vec![("xl/styles.xml".to_string(), STYLES.to_string())];
    let mut list = String::new();
    let mut links = String::new();
    for (n, (name, rows)) in sheets.iter().enumerate() {
        list += &format!(r#"<sheet name="{name}" sheetId="{n}" r:id="r{n}"/>"#);
        links += &format!(
            r#"<Relationship Id="r{n}" Target="worksheets/{n}.xml" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/worksheet"/>"#
        );
        // A row need not state its number.
        let row = |(index, row): (usize, &&str)| {
            let cells: String = row.split('|').map(cell).collect();
            match index % 3 {
                2 => format!(r#"<row r="{}">{cells}</row>"#, index + 1),
                _ => format!("<row>{cells}</row>"),
            }
        };
        let rows: String = rows.iter().enumerate().map(row).collect();
        let sheet = format!("<worksheet><sheetData>{rows}</sheetData></worksheet>");
        parts.push((format!("xl/worksheets/{n}.xml"), sheet));
    }
    let book = format!("<workbook>{settings}<sheets>{list}</sheets></workbook>");
    parts.push(("xl/workbook.xml".into(), book));
    let links = format!("<Relationships>{links}</Relationships>");
    parts.push(("xl/_rels/workbook.xml.rels".into(), links));
    let root = r#"<Relationships><Relationship Id="r" Target="xl/workbook.xml" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/officeDocument"/></Relationships>"#;
    parts.push(("_rels/.rels".into(), root.into()));
    let files: Vec<_> = parts
        .iter()
        .map(|(name, text)| (&**name, text.as_bytes()))
        .collect();
    zipped(method, &files)
}

fn workbook(sheets: &[(&str, &[&str])]) -> Vec<u8> {
    workbook_with(Deflated, "", sheets)
}

fn types_of(scan: &Scan) -> Vec<String> {
    let table = scan.collect().unwrap();
    let schema = table.schema();
    let fields = schema.fields().iter();
    fields.map(|field| field.data_type().to_string()).collect()
}

#[test]
fn cells_keep_their_kinds() {
    let folder = Folder::new();
    let rows = [
        "'zip|'n|'x|'day|'at|'clock|'took|'ok|'note",
        "'12345|1|=1/8;0.125|@45352|@45352|@0.5|~1.5|?1|'NA",
        "'2024|#N/A|1.234|@61|@45352.25|@0|~0.25|?0|'a \"b\",\nc",
    ];
    let scan = Scan::open(folder.file("a.xlsx", workbook(&[("Jan", &rows)])));
    assert_eq!(
        csv_of(&scan),
        "zip,n,x,day,at,clock,took,ok,note\n\
         12345,1,0.125,2024-03-01,2024-03-01T00:00:00,12:00:00,36:00:00,true,NA\n\
         2024,,1.234,1900-03-01,2024-03-01T06:00:00,00:00:00,06:00:00,false,\"a \"\"b\"\",\nc\"\n"
    );
    let wanted = "String Int64 Float64 Date LocalDateTime Time String Bool String";
    assert_eq!(types_of(&scan).join(" "), wanted);
    assert_eq!(scan.run().unwrap().assumed(), "");
    assert_eq!(scan.filter(col("zip").gt(3000)).count().unwrap(), 1);

    let settings = r#"<workbookPr date1904="1"/>"#;
    let old_mac = workbook_with(Deflated, settings, &[("Jan", &["'day", "@43890"])]);
    let scan = Scan::open(folder.file("b.xlsx", old_mac));
    assert_eq!(csv_of(&scan), "day\n2024-03-01\n");
}

#[test]
fn text_with_a_decimal_comma_does_not_change_the_numbers() {
    let folder = Folder::new();
    let rows = ["'a|'b", "'1,5|1.234", "'2,5|2.345"];
    let scan = Scan::open(folder.file("a.xlsx", workbook(&[("Jan", &rows)])));
    assert_eq!(scan.clone().filter(col("b").lt(2)).count().unwrap(), 1);
    assert!(scan.clone().filter(col("a").gt(2)).count().is_err());
    let either = ["'v", "'1,234", "'2,500", "7"];
    let either = Scan::open(folder.file("b.xlsx", workbook(&[("Jan", &either)])));
    let large = either.filter(col("v").gt(100));
    assert!(large.count().is_err());
    assert_eq!(
        large
            .dialect(Dialect::new().thousands(','))
            .count()
            .unwrap(),
        2
    );
    let european = scan.dialect(Dialect::new().decimal(','));
    assert_eq!(european.count().unwrap_err().code(), "usage");
}

#[test]
fn titles_and_totals_follow_the_rules_of_csv_and_a_fault_names_its_cell() {
    let folder = Folder::new();
    let rows = [
        "",
        "|'Deliveries\nof January",
        "",
        "|'item|'unit\nprice",
        "|'pen|2",
        "|'two\nlines|3",
        "",
        "|'ink|#DIV/0!",
        "|=A1;|4",
        "|'cap|250",
    ];
    let path = folder.file("a.xlsx", workbook(&[("Jan", &rows)]));
    let rule = Contract::new().rule("cheap", col("unit\nprice").lt(100));
    let check = Scan::open(&path).contract(rule).check(9).unwrap();
    let errors: Vec<String> = check.errors().iter().map(ToString::to_string).collect();
    assert_eq!(errors.len(), 2);
    assert!(
        errors[0].ends_with("a.xlsx: Jan!C8 (unit\\nprice): expected a value, found #DIV/0!"),
        "{errors:?}"
    );
    assert!(
        errors[1].contains("Jan!B9 (item): expected a value, found a formula"),
        "{errors:?}"
    );
    assert_eq!(check.failures()[0].record(), Some(10));

    let half_a_title = Scan::open(&path).dialect(Dialect::new().skip_lines(2));
    assert_eq!(half_a_title.count().unwrap_err().code(), "usage");

    let sound = Scan::open(&path).rejects(folder.path("bad.csv"));
    assert_eq!(sound.count().unwrap(), 3);
    assert_eq!(types_of(&sound), ["String", "Int64"]);
    assert_eq!(Scan::open(folder.path("bad.csv")).count().unwrap(), 2);

    let mut rows = vec!["'pen|123456"; 20_000];
    rows[0] = "'item|'n";
    rows[19_000] = "'ink|#REF!";
    let late = Scan::open(folder.file("late.xlsx", workbook(&[("Jan", &rows)])));
    assert!(late.count().unwrap_err().to_string().contains("Jan!B19001"));
    let naming = |error: &str| late.clone().dialect(Dialect::new().missing([error]));
    assert_eq!(
        naming("#REF!")
            .filter(col("n").is_missing())
            .count()
            .unwrap(),
        1
    );
    assert!(naming("#DIV/0!").count().is_err());
    let other = Scan::open(&path).reference("late", late.clone());
    let error = other
        .filter("item in late(item)".parse::<Condition>().unwrap())
        .count()
        .unwrap_err();
    assert!(
        error.help().unwrap().contains("only to the main input"),
        "{error}"
    );
    assert_eq!(
        types_of(&late.rejects(folder.path("bad.csv"))),
        ["String", "Int64"]
    );

    let rows = ["'item|'n", "'a|1", "'b|2", "'c|4", "'Total|=SUM(B2:B4);7"];
    let scan = Scan::open(folder.file("b.xlsx", workbook(&[("Jan", &rows)])));
    assert_eq!(scan.count().unwrap_err().code(), "ambiguous");
    assert_eq!(
        scan.dialect(Dialect::new().skip_totals(true))
            .count()
            .unwrap(),
        3
    );
}

#[test]
fn a_sheet_is_picked_by_name_number_pattern_or_path() {
    let folder = Folder::new();
    let bytes = workbook(&[
        ("Empty", &["|"]),
        ("Q1.json", &["'n", "1"]),
        ("Q2", &["'n", "2"]),
        ("1", &["'n", "3"]),
    ]);
    let path = folder.file("a.xls", &bytes);
    let error = Scan::open(&path).count().unwrap_err();
    assert!(
        error.to_string().ends_with(r#""Q1.json", "Q2", "1""#),
        "{error}"
    );
    let archive = folder.file("a.zip", zipped(Deflated, &[("in/a.xlsx", &bytes)]));
    for (sheet, wanted) in [
        ("q2", "2\n"),
        ("2", "1\n"),
        ("1", "3\n"),
        ("Q*", "1\n2\n"),
        ("1, q2,Q*", "1\n2\n3\n"),
    ] {
        for scan in [
            Scan::open(&path).dialect(Dialect::new().sheet(sheet)),
            Scan::open(path.join(sheet)),
            Scan::open(archive.join("in/a.xlsx").join(sheet)),
        ] {
            assert_eq!(csv_of(&scan), format!("n\n{wanted}"), "{sheet}");
            let parts = scan.split(2).unwrap();
            let merged = scan.merge(parts.iter().map(|part| part.count().unwrap()));
            assert_eq!(merged.unwrap().receipt().rows(), scan.count().unwrap());
        }
    }
    for sheet in ["Empty", "Q2,Q3"] {
        let error = Scan::open(path.join(sheet)).count().unwrap_err();
        assert!(
            error.to_string().contains("is no sheet with data"),
            "{error}"
        );
    }
}

#[test]
fn a_workbook_joins_other_files_only_in_a_union_and_is_read_again_once_it_changes() {
    let folder = Folder::new();
    let path = folder.file("in/a.xlsx", workbook(&[("Jan", &["'x", "1.234"])]));
    folder.file("in/b.xls", "x;y\n2,5;text\n");
    let scan = Scan::open(folder.path("in")).select(["x"]);
    assert_eq!(scan.count().unwrap_err().code(), "usage");
    let scan = scan.union(true);
    assert_eq!(csv_of(&scan), "x\n1.234\n2.5\n");
    fs::write(path, workbook(&[("Jan", &["'x", "7.5", "8.5"])])).unwrap();
    assert_eq!(csv_of(&scan), "x\n7.5\n8.5\n2.5\n");
}

#[test]
fn settings_for_text_do_not_change_what_a_cell_holds() {
    let folder = Folder::new();
    let rows = ["'name|'rate", "'Müller|0.000005", "#N/A|0.5", "'Lund|0.25"];
    let scan = Scan::open(folder.file("a.xlsx", workbook(&[("Jan", &rows)])));
    let encoded = scan
        .clone()
        .dialect(Dialect::new().encoding("windows-1252"));
    assert_eq!(
        csv_of(&encoded),
        "name,rate\nMüller,0.000005\n,0.5\nLund,0.25\n"
    );

    let schema = "name: String?\nrate: Decimal(10,6)".parse().unwrap();
    let strict = Scan::csv(folder.path("a.xlsx"), schema).dialect(Dialect::new().missing(["NA"]));
    assert_eq!(strict.filter(col("name").is_missing()).count().unwrap(), 1);
}

#[test]
fn a_text_that_a_number_would_respell_keeps_its_column_text() {
    let folder = Folder::new();
    for (cell, data_type) in [
        ("'1.10", "String"),
        ("'12E3", "String"),
        ("'1.5", "Float64"),
    ] {
        let rows = ["'version", "1.1", cell];
        let scan = Scan::open(folder.file("a.xlsx", workbook(&[("Jan", &rows)])));
        assert_eq!(types_of(&scan), [data_type], "{cell}");
    }
}

#[test]
fn damage_and_excess_are_refused() {
    let folder = Folder::new();
    let code_of = |bytes: &[u8]| {
        let scan = Scan::open(folder.file("a.xlsx", bytes)).memory_bytes(4 << 20);
        scan.count().unwrap_err().code()
    };
    let mut bytes = workbook_with(Stored, "", &[("Jan", &["'n", "777"])]);
    assert_eq!(code_of(&bytes[..bytes.len() / 2]), "damaged");
    let digit = bytes.windows(3).position(|three| three == b"777").unwrap();
    bytes[digit] = b'8';
    assert_eq!(code_of(&bytes), "damaged");

    let stray = r#"<c r="XFD1048576"><v>1</v></c>"#;
    assert_eq!(code_of(&workbook(&[("Jan", &["'n", stray])])), "damaged");
    let long = format!("'{}", "a".repeat(5 << 20));
    assert_eq!(
        code_of(&workbook(&[("Jan", &["'n", &long])])),
        "memory_bytes"
    );
}

#[test]
fn the_repeated_cells_of_an_ods_count_against_the_budget() {
    let folder = Folder::new();
    let count = |rows: u32, cell: &str| {
        let name =
            r#"<table:table-cell office:value-type="string"><text:p>n</text:p></table:table-cell>"#;
        let blank = r#"<table:table-cell table:number-columns-repeated="1000"/>"#;
        let content = format!(
            r#"<office:spreadsheet><table:table table:name="A"><table:table-row>{name}</table:table-row>
            <table:table-row table:number-rows-repeated="{rows}">{cell}{blank}</table:table-row>
            <table:table-row table:number-rows-repeated="900000">{blank}</table:table-row>
            </table:table></office:spreadsheet>"#
        );
        let parts: [(&str, &[u8]); 3] = [
            (
                "mimetype",
                b"application/vnd.oasis.opendocument.spreadsheet",
            ),
            ("META-INF/manifest.xml", b"<manifest:manifest/>"),
            ("content.xml", content.as_bytes()),
        ];
        let scan = Scan::open(folder.file("a.ods", zipped(Deflated, &parts)));
        scan.count().map_err(|error| error.code())
    };
    let ones = |columns: u32| {
        format!(
            r#"<table:table-cell table:number-columns-repeated="{columns}" office:value-type="float" office:value="1"/>"#
        )
    };
    assert_eq!(count(500, &ones(1)), Ok(500));
    assert_eq!(count(9000, &ones(9000)), Err("memory_bytes"));
    let spaces = r#"<table:table-cell office:value-type="string"><text:p>a<text:s text:c="30000"/></text:p></table:table-cell>"#;
    assert_eq!(count(100_000, spaces), Err("memory_bytes"));
}

/// So many rows of digits that do not compress make a sheet that is parsed in pieces.
const MANY_ROWS: u64 = 30_000;

fn digits_of(row: u64) -> String {
    let mixed = |factor: u64| (row + 1).wrapping_mul(factor).rotate_left(row as u32);
    let low = mixed(0x9e37_79b9_7f4a_7c15);
    let high = mixed(0xc2b2_ae3d_27d4_eb4f);
    format!("x{high}{low}")
}

/// A large sheet of a text, a date and what `last` gives.
fn large_sheet(folder: &Folder, last: impl Fn(u64) -> String) -> Scan {
    let row = |row| format!("'{}|@45352|{}", digits_of(row), last(row));
    let mut rows = vec!["'digits|'day|'last".to_string()];
    rows.extend((0..MANY_ROWS).map(row));
    rows.push("'end|@45352.5".into());
    let rows = Vec::from_iter(rows.iter().map(String::as_str));
    let sheets = [("Jan", &rows[..]), ("Feb", &["'other", "1"])];
    let path = folder.file("a.xlsx", workbook(&sheets));
    Scan::open(path).dialect(Dialect::new().sheet("Jan"))
}

#[test]
fn a_large_sheet_is_the_same_on_any_number_of_threads() {
    let looks_like_a_row = r#"<!--<row r="1"><c><v>1</v></c></row>-->"#;
    let looks_like_the_end = "<!--</sheetData>-->";
    for comment in ["", looks_like_a_row, looks_like_the_end] {
        let folder = Folder::new();
        let scan = large_sheet(&folder, |row| format!("<c><v>{row}</v></c>{comment}"));
        let mut wanted = "digits,day,last\n".to_string();
        for row in 0..MANY_ROWS {
            wanted += &format!("{},2024-03-01T00:00:00,{row}\n", digits_of(row));
        }
        wanted += "end,2024-03-01T12:00:00,\n";
        for threads in [1, 3] {
            assert!(
                csv_of(&scan.clone().threads(threads)) == wanted,
                "{comment}"
            );
        }
    }
}

#[test]
fn a_shared_formula_without_a_value_is_a_fault_far_below_its_first_cell() {
    let folder = Folder::new();
    let scan = large_sheet(&folder, |row| match row {
        0 => r#"<c><f t="shared" ref="C2:C30001" si="0">B2</f><v>1</v></c>"#.into(),
        29_000 => r#"<c><f t="shared" si="0"/></c>"#.into(),
        _ => "1".into(),
    });
    let error = scan.threads(3).count().unwrap_err().to_string();
    assert!(error.contains("Jan!C29002"), "{error}");
}
