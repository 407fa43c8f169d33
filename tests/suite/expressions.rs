//! Expressions through the library. Their cases for the command line are in `tests/cases`.

mod limits;
mod zones;

use std::{fmt::Write, sync::Arc};

use arrow_array::{
    ArrayRef, Date32Array, Float64Array, Int64Array, RecordBatch, StringArray, TimestampSecondArray,
};
use parquet::file::properties::WriterProperties;
use proptest::{collection::vec, sample::select, strategy::Strategy};
use tamis::{Batch, Column, Condition, Expr, Scan, Schema, Value, col, lit};
use tamis_core::simd::Level;

use crate::{
    Folder,
    oracle::{
        expressions::ExpressionCase,
        pruning::{scan_of, write},
        rows_of, source_rows, stream, text,
    },
    property,
};

fn condition(text: &str) -> Condition {
    text.parse().unwrap()
}

fn batch_of<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter(columns).unwrap()
}

/// A scan that can be run many times.
fn table_of(batch: &RecordBatch) -> Scan {
    scan_of(batch).collect().unwrap().scan()
}

#[test]
fn random_expressions_agree_with_exact_arithmetic() {
    property(400, ExpressionCase::strategy(), |case| case.check());
}

#[test]
fn built_trees_equal_parsed_ones_and_print_as_their_text() {
    let (a, b) = (|| col("a"), || col("b"));
    let cases = [
        ((a() - b()).abs().gt(2), "abs(a - b) > 2"),
        (
            (a() - (b() - 1)).eq(a() * (b() + 1)),
            "a - (b - 1) = a * (b + 1)",
        ),
        ((-(-a()) % -3).ne(-lit(3)), "-(-a) % -3 != -(3)"),
        (lit(1).lt(2), "(1) < 2"),
        (lit(1).lt(a()), "a > 1"),
        (!a().gt(1).is_true(), "(a > 1) is not true"),
        (!Expr::from(a()).between(b(), 5), "a not between b and 5"),
        (
            Expr::if_else(col("f").is_true(), 1, a()).is_in([1, 2]),
            "if(f, 1, a) in (1, 2)",
        ),
        (
            !col("c").lower().starts_with("x"),
            "not starts_with(lower(c), 'x')",
        ),
        (!a().in_table("my table", "id"), "a not in \"my table\"(id)"),
        (
            Condition::in_table([a(), b()], "t", ["x", "y"]),
            "(a, b) in t(x, y)",
        ),
    ];
    for (built, printed) in cases {
        assert_eq!(built.to_string(), printed);
        assert_eq!(condition(printed), built);
        text::prints_what_it_parses(printed);
    }
}

#[test]
fn a_sign_is_an_operator_only_after_a_value() {
    let cases = [
        ("a -3>0", "a - 3 > 0"),
        ("a*-3>+2", "a * -3 > +2"),
        ("1e-3+a-1>2-1", "1e-3 + a - 1 > 2 - 1"),
        ("-info<0", "-info < 0"),
        ("d -2024-03-01>1@d", "d - 2024-03-01 > 1@d"),
        ("a > 1 -- or b\n and b --note", "a > 1 and b"),
        ("c = '--'", "c = '--'"),
    ];
    for (written, printed) in cases {
        assert_eq!(condition(written).to_string(), printed);
    }
    for mistyped_date in ["a > 2024-3-1", "a > 2024-13-01", "a > 01-03-2024"] {
        assert!(
            mistyped_date.parse::<Condition>().is_err(),
            "{mistyped_date}"
        );
    }
}

#[test]
fn runaway_expressions_are_refused() {
    let schema: Schema = "a: Int64\nx: Float64\ns: String".parse().unwrap();
    let nested = |open: &str, depth| format!("{}a{} > 0", open.repeat(depth), ")".repeat(depth));
    assert!(condition(&nested("abs(", 250)).bind(&schema).is_ok());
    assert!(
        condition(&nested("if(a > 0, 1, ", 120))
            .bind(&schema)
            .is_ok()
    );
    let runaways = [
        (nested("abs(", 100_000), "nesting"),
        (format!("{}a > 0", "- ".repeat(100_000)), "nesting"),
        (format!("a{} > 0", " + a".repeat(100_000)), "nesting"),
        (format!("x{} > 0", " * x".repeat(200)), "digits"),
        (format!("1{} > a", " * 1e-9999".repeat(200)), "digits"),
        ("a + 1e-99999999 > 0".into(), "exponent"),
        ("round(x, 1000000000) > 0".into(), "digits"),
    ];
    for (text, reason) in runaways {
        let bound = text.parse().and_then(|test: Condition| test.bind(&schema));
        assert!(bound.unwrap_err().to_string().contains(reason), "{reason}");
    }
    for doubling in ["a * a", "concat(s, s)"] {
        let mut scan = Scan::csv(stream("a,x,s\n"), schema.clone());
        for _ in 0..60 {
            let name = if doubling.contains('*') { "a" } else { "s" };
            scan = scan.add_column(name, doubling.parse::<Expr>().unwrap());
        }
        assert_eq!(scan.count().unwrap_err().code(), "condition");
    }
}

#[test]
fn whatever_parses_at_the_limit_on_nesting_prints_as_itself() {
    for terms in 250..260 {
        let sum = format!("a{}", " + a".repeat(terms));
        for shape in ["SUM", "not SUM", "SUM > 0", "SUM or f", "if(SUM, 1, 2) > 0"] {
            text::prints_what_it_parses(&shape.replace("SUM", &sum));
        }
    }
}

#[test]
fn ties_and_their_neighbours_are_told_apart_in_every_block() {
    let quantities: Vec<i64> = (0..5000).map(|row| row % 97 + 1).collect();
    let cents: Vec<i64> = (0..5000).map(|row| row * 37 % 100_000 + 1).collect();
    let prices: Vec<f64> = cents.iter().map(|&cents| cents as f64 / 100.0).collect();
    let mut totals: Vec<f64> = (0..5000)
        .map(|row| (quantities[row] * cents[row]) as f64 / 100.0)
        .collect();
    let wrong_rows = [0, 511, 512, 4095, 4096, 4999];
    for row in wrong_rows {
        totals[row] = totals[row].next_up();
    }
    let schema: Schema = "qty: Int64\nprice: Float64\ntotal: Float64"
        .parse()
        .unwrap();
    let columns = [
        Column::from(&quantities),
        Column::from(&prices),
        Column::from(&totals),
    ];
    let batch = Batch::new(&schema, columns).unwrap();
    for text in [
        "qty * price != total",
        "total / qty > price",
        "if(qty > 0, total, 0) / price > qty",
    ] {
        let program = condition(text).bind(&schema).unwrap();
        for level in Level::available() {
            let mut evaluator = program.evaluator_at(level);
            assert!(
                evaluator.keep(&batch).unwrap().ones().eq(wrong_rows),
                "{text}"
            );
        }
    }
}

#[test]
fn a_test_on_a_float_function_agrees_with_its_column() {
    let floats = (1..400).map(|step| f64::from(step).powi(3) / 7e4);
    let scan = table_of(&batch_of([(
        "x",
        Arc::new(Float64Array::from_iter_values(floats)),
    )]));
    for function in [
        "exp(x / 3)",
        "ln(x * 3)",
        "log10(x + 1)",
        "pow(x - 5, 2)",
        "pow(x, x / 99)",
    ] {
        let expr: Expr = function.parse().unwrap();
        let column = scan
            .clone()
            .add_column("x", expr.clone())
            .collect()
            .unwrap();
        let as_float = |row: &Vec<Value>| row[0].to_string().parse::<f64>().unwrap();
        let values: Vec<f64> = rows_of(&column).iter().map(as_float).collect();
        for bound in values
            .iter()
            .step_by(23)
            .flat_map(|&value| [value, value.next_down()])
        {
            let above = values.iter().filter(|&&value| value > bound).count();
            let test = condition(&format!("{function} > {bound:e}"));
            assert_eq!(
                scan.clone().filter(test).count().unwrap(),
                above as u64,
                "{function}"
            );
        }
    }
}

#[test]
fn arithmetic_and_the_calendar_skip_as_much_as_plain_tests() {
    let folder = Folder::new();
    let path = folder.path("days.parquet");
    let batch = batch_of([
        ("n", Arc::new(Int64Array::from_iter_values(0..4000))),
        (
            "day",
            Arc::new(Date32Array::from_iter_values(18_000..22_000)),
        ),
    ]);
    write(
        &path,
        &batch,
        WriterProperties::builder().set_max_row_group_row_count(Some(100)),
    );
    let run = |text| {
        let scan = Scan::parquet(&path).add_column("twice", col("n") * 2);
        let receipt = scan.filter(condition(text)).run().unwrap();
        (receipt.rows(), receipt.row_groups_skipped())
    };
    for (computed, plain) in [
        ("n * 2 > 7000", "n > 3500"),
        ("twice > 7000", "n > 3500"),
        ("10 - n / 4 >= 0", "n <= 40"),
        ("sqrt(n) < 20", "n < 400"),
        ("year(day) = 2024", "day between 2024-01-01 and 2024-12-31"),
    ] {
        assert_eq!(run(computed), run(plain), "{computed}");
        assert!(run(computed).1 >= 30, "{computed}");
    }
}

#[test]
fn a_type_that_widens_late_changes_no_result() {
    let folder = Folder::new();
    let mut csv = String::from("a,b\n");
    for row in 0..200_000 {
        writeln!(csv, "{},2", row % 10).unwrap();
    }
    let data = folder.file("late.csv", csv + "4.5,2\n");
    let keys = Scan::open(data.clone()).filter(col("a").gt(4));
    let scan = Scan::open(data)
        .reference("keys", keys)
        .add_column("c", col("a") * col("b"));
    let count = |text| scan.clone().filter(condition(text)).count().unwrap();
    assert_eq!(count("a * b = 9"), 1);
    assert_eq!(count("c between 8 and 9"), 20_001);
    assert_eq!(count("a in keys(a)"), 100_001);
    let last = scan.filter(col("c").eq(9)).select(["c"]).collect().unwrap();
    assert_eq!(rows_of(&last), [[Value::Float(9.0)]]);
}

/// The texts differ only in their length, in a zero byte, or in one bit, on both sides of the
/// longest that a slot holds.
#[test]
fn a_text_is_in_a_table_only_if_a_kept_row_has_all_of_its_bytes() {
    let ending = vec(select(&["a", "i", "\0"]), 0..4);
    let text = (select(&["", "abcdef"]), ending)
        .prop_map(|(start, end)| start.to_string() + &end.concat());
    property(
        20,
        (vec(text.clone(), 0..80), vec(text, 200)),
        |(keys, texts)| {
            let table = |texts: &[String]| {
                table_of(&batch_of([
                    (
                        "n",
                        Arc::new(Int64Array::from_iter_values(0..texts.len() as i64)),
                    ),
                    ("s", Arc::new(StringArray::from_iter_values(texts))),
                ]))
            };
            let even_keys = table(&keys).filter(condition("n % 2 = 0"));
            let scan = table(&texts).reference("keys", even_keys);
            let found = scan.filter(condition("s in keys(s)")).collect().unwrap();
            let is_key = |&row: &usize| keys.iter().step_by(2).any(|key| *key == texts[row]);
            assert_eq!(
                source_rows(&found),
                Vec::from_iter((0..texts.len()).filter(is_key))
            );
        },
    );
}

#[test]
fn each_row_has_the_offset_of_its_own_instant() {
    // Oslo's clocks went from UTC+1 to UTC+2 at 01:00 UTC on 31 March 2024.
    const CHANGE_HOUR: i64 = 1_711_846_800 / 3600;
    let hours = CHANGE_HOUR - 300..CHANGE_HOUR + 300;
    let instants = TimestampSecondArray::from_iter_values(hours.clone().map(|hour| hour * 3600));
    let local = hours.map(|hour| (hour + if hour < CHANGE_HOUR { 1 } else { 2 }) % 24);
    let scan = table_of(&batch_of([
        ("t", Arc::new(instants.with_timezone("UTC"))),
        ("h", Arc::new(Int64Array::from_iter_values(local))),
    ]));
    let agreeing = scan
        .time_zone("Europe/Oslo")
        .filter(condition("hour(t) = h"));
    assert_eq!(agreeing.count().unwrap(), 600);
}

#[test]
fn the_keys_of_a_table_count_against_the_budget() {
    let ids = table_of(&batch_of([(
        "id",
        Arc::new(Int64Array::from_iter_values(0..300_000)),
    )]));
    let scan = ids
        .clone()
        .reference("ids", ids)
        .filter((col("id") * 2).in_table("ids", "id"));
    assert_eq!(scan.count().unwrap(), 150_000);
    let small = scan.memory_bytes(4 << 20);
    assert_eq!(small.count().unwrap(), 150_000);
    assert_eq!(
        small.disk_bytes(0).count().unwrap_err().code(),
        "disk_bytes"
    );
}

#[test]
fn the_manual_lists_every_function() {
    let manual = std::fs::read_to_string("docs/expressions.md").unwrap();
    for function in tamis_vm::condition::FUNCTIONS {
        let line = format!("| `{function}` | {} |", function.help);
        assert!(manual.contains(&line), "{line}");
    }
}

#[test]
fn a_number_keeps_its_plus_sign_in_a_recipe() {
    let folder = Folder::new();
    let scan = Scan::csv(
        folder.file("data.csv", "n,2023\n1,5\n"),
        "n: Int64\n\"2023\": Int64".parse().unwrap(),
    );
    let scan = scan.add_column("year", "+2023".parse::<Expr>().unwrap());
    let scan = scan.filter(condition("+2023 > n and n < +1.5"));
    let loaded = Scan::from_json(&scan.to_json().unwrap()).unwrap();
    assert_eq!(crate::csv_of(&loaded), "n,2023,year\n1,5,2023\n");
}

#[test]
fn a_price_is_the_same_in_every_type() {
    let folder = Folder::new();
    let path = folder.file("data.csv", "key,price,only\n4.35,19.99,1\n");
    let [double, single, money] = ["Float64", "Float32", "Decimal(9,2)"].map(|kind| {
        let schema = format!("key: {kind}\nprice: {kind}\nonly: Int64");
        Scan::csv(&path, schema.parse().unwrap())
    });
    for (left, right) in [(&double, &money), (&money, &single), (&single, &double)] {
        let right = right.clone().select(["key", "price"]);
        let alignment = left.align(&right, ["key"]).unwrap();
        let statuses = alignment.iter().map(|entry| entry.unwrap().status());
        assert_eq!(statuses.collect::<Vec<_>>(), [tamis::Status::Same]);
        assert_eq!(alignment.uncompared(), (&["only".to_owned()][..], &[][..]));
    }
    double
        .write(folder.path("a.parquet"), tamis::Format::Parquet)
        .unwrap();
    single
        .write(folder.path("b.parquet"), tamis::Format::Parquet)
        .unwrap();
    let output = folder
        .tamis()
        .args([
            "count",
            "a.parquet",
            "b.parquet",
            "--union",
            "-w",
            "price = 19.99",
        ])
        .output()
        .unwrap();
    assert_eq!(output.stdout, b"2\n", "{output:?}");
}

#[test]
fn a_recipe_holds_each_step_and_setting_that_expressions_use() {
    let plain = Scan::open("a.csv").filter(col("a").gt(1)).select(["a"]);
    for scan in [
        plain.clone().filter(condition("not a * 0.10 > 1@m or b")),
        plain.clone().add_column("c", col("a").gt(1)),
        plain.clone().rename([("a", "b")]).drop_columns(["c*"]),
        plain.clone().time_zone("UTC"),
        plain.clone().reference("other", plain.clone()),
    ] {
        assert_eq!(Scan::from_json(&scan.to_json().unwrap()).unwrap(), scan);
    }
}
