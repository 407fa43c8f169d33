//! The SIMD lanes of expressions decide ordinary rows, and leave alone those that they cannot.
//!
//! The reference here is the exact evaluator, which `expressions` holds to the oracle.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, RecordBatch};
use num_rational::BigRational;
use num_traits::ToPrimitive;
use tamis::{Batch, Column, Condition, Expr, Mask, Schema};
use tamis_core::simd::Level;

use crate::oracle::{
    compare::{exact, shortest},
    pruning::scan_of,
};

/// More than two blocks, and no whole number of words.
const ROWS: usize = 1100;

const SCHEMA: &str = "i: Int64? \n j: Int64? \n k: Int32 \n big: Int64 \n u: UInt64 \n \
    d: Decimal(10,2) \n fine: Decimal(38,18) \n p: Float64? \n q: Float64 \n f: Float32 \n x: Float64? \n \
    y: Float64 \n odd: Float64? \n flag: Bool? \n day: Date \n s: String";

/// What follows the left side of a test.
const TESTS: [&str; 10] = [
    " = ",
    " != ",
    " < ",
    " <= ",
    " > ",
    " >= ",
    " in ",
    " between ",
    " is nan",
    " is missing",
];

/// A column whose value in each row depends on a number that looks random.
fn column<T>(salt: u64, value: impl Fn(i64) -> T) -> Vec<T> {
    let mix = |row: u64| {
        let first = (row + 7919 * salt).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (first ^ first >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 40
    };
    (0..ROWS as u64).map(|row| value(mix(row) as i64)).collect()
}

fn pick<T: Copy>(salt: u64, values: &[T]) -> Vec<T> {
    column(salt, |n| values[n as usize % values.len()])
}

/// Calls `check` with a table of small integers (`i`, `j`, `k`), short decimals (`d`, `p`, `q`, `f`),
/// floats of many digits (`x`, `y`), and extremes (`big`, `u`, `fine`, `odd`).
fn with_table(check: impl Fn(&Batch<'_>)) {
    let [i, j] = [1, 2].map(|salt| column(salt, |n| n % 21 - 10));
    let k = column(3, |n| (n % 1000 + 1) as i32);
    let big = pick(4, &[i64::MIN, i64::MAX - 1, 1 << 53, (1 << 53) + 1, -3, 0]);
    let u = pick(5, &[u64::MAX, u64::MAX - 1, i64::MAX as u64, 5]);
    let d = column(6, |n| i128::from(n % 2001 - 1000));
    let fine = pick(7, &[1, -1, 10i128.pow(18), 10i128.pow(30)]);
    let p = column(8, |n| (n % 20_001 - 10_000) as f64 / 1000.0);
    let q = column(20, |n| if n % 50 == 0 { 0.125 } else { 3.0 });
    let f = column(9, |n| (n % 201 - 100) as f32 / 10.0);
    let [x, y] = [10, 11].map(|salt| column(salt, |n| (n as f64 + 2.0).sqrt() / 777.7));
    let odd = pick(
        12,
        &[
            f64::NAN,
            f64::INFINITY,
            f64::MIN,
            5e-324,
            -0.0,
            1e15,
            1.0,
            -2.5,
        ],
    );
    let flag = column(13, |n| n % 2 == 0);
    let day = column(14, |n| (n % 40_000 - 10_000) as i32);
    let s = pick(15, &["", "a", "é€", "a longer text"]);
    let present = [16, 17, 18, 19].map(|salt| column(salt, |n| (n | n >> 8 | n >> 16) as u8));
    let columns = [
        Column::from(&i).with_present(&present[0]),
        Column::from(&j).with_present(&present[1]),
        Column::from(&k),
        Column::from(&big),
        Column::from(&u),
        Column::from(&d),
        Column::from(&fine),
        Column::from(&p).with_present(&present[2]),
        Column::from(&q),
        Column::from(&f),
        Column::from(&x).with_present(&present[3]),
        Column::from(&y),
        Column::from(&odd).with_present(&present[2]),
        Column::from(&flag).with_present(&present[3]),
        Column::from(&day),
        Column::from(&s),
    ];
    let schema: Schema = SCHEMA.parse().unwrap();
    check(&Batch::new(&schema, columns).unwrap());
}

/// The true rows and the false rows, and how many rows the lanes have left.
fn evaluate(text: &str, batch: &Batch<'_>, level: Level) -> ([Mask; 2], u64) {
    let condition: Condition = text.parse().expect(text);
    let program = condition.bind(batch.schema()).expect(text);
    let mut evaluator = program.evaluator_at(level);
    let (is_true, is_false) = evaluator.truth(batch).unwrap();
    let masks = [is_true.clone(), is_false.clone()];
    (masks, evaluator.exact_rows())
}

/// Asserts that the lanes agree with the exact evaluator. Returns the most rows that they left.
fn assert_lanes_agree(text: &str, batch: &Batch<'_>) -> u64 {
    // The lanes take no formula with both text and a function of floats. This adds such a zero to each test.
    let mut without_lanes = text.to_string();
    for test in TESTS {
        let with_zero = format!(" + (sqrt(length(lower(s))) - sqrt(length(s))){test}");
        without_lanes = without_lanes.replace(test, &with_zero);
    }
    let (wanted, exact_rows) = evaluate(&without_lanes, batch, Level::best());
    assert!(exact_rows >= ROWS as u64, "{text}");
    let mut most_left = 0;
    for level in Level::available() {
        let (found, left) = evaluate(text, batch, level);
        assert!(found == wanted, "{text} at {level:?}");
        most_left = most_left.max(left);
    }
    most_left
}

#[test]
fn no_ordinary_row_is_left_to_exact_arithmetic() {
    with_table(|batch| {
        for text in [
            "i + j = 3",
            "i * j - d >= p",
            "i / j < d / 3",
            "i / j + j / k = 1",
            "i % j = 1",
            "d % 0.25 = 0",
            "floor(i / j) = ceil(d)",
            "round(p, 1) <= f",
            "abs(i) = abs(d * 4)",
            "f * 10 = i",
            "q * 2 = q + q",
            "(p + f) - f = p",
            "least(i, d) != greatest(j, p)",
            "coalesce(i, j / k, 0) > 0",
            "if(flag, i, d) > 1",
            "if(k > 500, i, j) = 2",
            "if(i + j > 0 and flag, 1, 2) = j",
            "if(i + j > 0 or not flag, 1, 2) = j",
            "if(flag, i * 2 > j, i is missing)",
            "i / j is missing",
            "(i * 2 > j)=flag",
            "(i * 2 > j) is false",
            "i * 2 between j and p",
            "x * y between p and f + 9",
            "i * 3 in (0, 3, -6, 9, 12, 15, 18, 21, 24, 27)",
            "length(s) + i = 2",
            "year(day) + month(day) = 2000 + k % 20",
            "weekday(day) = day(day)",
            "x + y > 7.1",
            "x * y > p",
            "x - y < f",
            "2.1 > x / y",
            "(x + y) * (x - y) / (y + 1) > d",
            "abs(x - y) * k > 100 + d",
            "floor(x) = ceil(y)",
            "round(x * 2) > y",
            "if(x > y, x, y * 2) > 4",
            "x * y is nan",
            "sqrt(x) + ln(y) > log10(x) + 2",
            "exp(x * 9) > pow(y + 9, x * 5)",
        ] {
            assert_eq!(assert_lanes_agree(text, batch), 0, "{text}");
        }
    });
}

#[test]
fn extremes_are_decided_rightly_or_left() {
    let sides = [
        "i",
        "big",
        "u",
        "fine",
        "odd",
        "(big / j)",
        "9007199254740992",
        "1e-19",
    ];
    with_table(|batch| {
        for a in sides {
            for b in ["j", "big", "odd"] {
                for text in [
                    format!("{a} + {b} > {a}"),
                    format!("{a} * {b} <= big"),
                    format!("{a} / {b} = 1"),
                    format!("if({a} - {b} < 0 or flag, {a}, {b}) is nan"),
                    format!("if({a} - {b} < 0 and flag, {a}, {b}) is missing"),
                    format!("{a} + j between {b} * 2 and p"),
                    format!("least({a}, {b} * 2) is missing"),
                    format!("coalesce({b} / i, {a}) > 0"),
                ] {
                    assert_lanes_agree(&text, batch);
                }
            }
        }
    });
}

#[test]
fn an_estimate_that_may_be_zero_does_not_pass_for_positive() {
    with_table(|batch| {
        for text in ["ln(Z) < 1e9", "sqrt(Z - 1e-30) < 9", "pow(Z, -1e-9) < 9"] {
            let text = text.replace('Z', "y * 3 - y - y - y");
            let ([is_true, is_false], _) = evaluate(&text, batch, Level::best());
            assert_eq!(is_true.count() + is_false.count(), 0, "{text}");
        }
    });
}

#[test]
fn each_formula_reads_its_own_nested_conditions() {
    with_table(|batch| {
        let true_rows = |text: &str| evaluate(text, batch, Level::best()).0[0].clone();
        assert!(
            true_rows("if(i > 0, if(if(j > 0, k, 0) > 0, k, 0), 0) > 0")
                == true_rows("i > 0 and j > 0")
        );
    });
}

/// `a - b` cancels most digits, so the floats' estimate of it is far from its exact value. Each
/// operation must carry that error on: its result lies between the neighbours of its nearest float.
#[test]
fn the_error_of_a_cancellation_is_carried_through_each_operation() {
    let a = column(1, |n| {
        (n as f64 + 2.0).sqrt() * 10f64.powi(n as i32 % 17 - 4)
    });
    let steps = column(2, |n| (1 << (n % 24)) + n % 3);
    let above = |(a, steps): (&f64, &i64)| f64::from_bits(a.to_bits() + *steps as u64);
    let b: Vec<f64> = a.iter().zip(&steps).map(above).collect();
    let c = column(3, |n| {
        (n as f64 + 2.0).cbrt() * 10f64.powi(n as i32 % 7 - 6)
    });
    let array = |floats: &Vec<f64>| Arc::new(Float64Array::from(floats.clone())) as ArrayRef;
    let table = [("a", array(&a)), ("b", array(&b)), ("c", array(&c))];
    let table = RecordBatch::try_from_iter(table).unwrap();
    let schema = "a: Float64 \n b: Float64 \n c: Float64 \n low: Float64 \n high: Float64";
    let schema: Schema = schema.parse().unwrap();

    for template in [
        "E + c * 1e-9",
        "c * 1e-9 + E",
        "E - c * 1e-9",
        "c * 1e-9 - E",
        "E * c",
        "c * E",
        "E * E",
        "E / c",
        "c / E",
        "E / a",
        "(E / a) / (E / b)",
        "abs(-E)",
        "floor(E / a * 1e17)",
        "ceil(E * 8)",
        "round(E * 8)",
        "sqrt(E)",
        "sqrt(E * 1e9)",
        "ln(E)",
        "log10(E * 1e9)",
        "exp(least(E, 90))",
        "exp(-least(E, 90))",
        "exp(least(E * 1e3, 90))",
        "pow(E, 3)",
        "pow(E, -0.001)",
        "pow(c, least(E, 9))",
        "pow(E, least(E, 9))",
    ] {
        let text = template.replace('E', "(b - a)");
        let scan = scan_of(&table).add_column("x", text.parse::<Expr>().unwrap());
        let exact = scan.collect().expect(&text);
        let nearest = exact.column::<f64>("x").unwrap();
        let nearest: Vec<f64> = nearest.map(|value| value.unwrap().unwrap()).collect();
        let low: Vec<f64> = nearest.iter().map(|value| value.next_down()).collect();
        let high: Vec<f64> = nearest.iter().map(|value| value.next_up()).collect();
        let batch = Batch::new(&schema, [&a, &b, &c, &low, &high].map(Column::from)).unwrap();
        for test in [format!("{text} > low"), format!("{text} < high")] {
            let ([is_true, _], _) = evaluate(&test, &batch, Level::best());
            assert_eq!(is_true.count(), ROWS, "{test}");
        }
    }
}

#[test]
fn arithmetic_on_long_floats_is_rounded_once() {
    type Formula = fn(BigRational, BigRational) -> BigRational;
    let a = column(1, |n| {
        (n as f64 + 2.0).sqrt() * 10f64.powi(n as i32 % 31 - 15)
    });
    let b = column(2, |n| match n % 3 {
        0 => (n % 1000 + 1) as f64 / 8.0,
        _ => ((n % 9000) as f64 / 100.0 - 32.005) / 1.8,
    });
    let array = |floats: &Vec<f64>| Arc::new(Float64Array::from(floats.clone())) as ArrayRef;
    let table = RecordBatch::try_from_iter([("a", array(&a)), ("b", array(&b))]).unwrap();
    let formulas: [(&str, Formula); 5] = [
        ("a + b", |a, b| a + b),
        ("a * b", |a, b| a * b),
        ("a / b", |a, b| a / b),
        ("b * 1.8 + 32", |_, b| b * exact("1.8") + exact("32")),
        ("(a + b) - b", |a, _| a),
    ];
    for (text, formula) in formulas {
        let scan = scan_of(&table).add_column("x", text.parse::<Expr>().unwrap());
        let computed = scan.collect().expect(text);
        for (row, found) in computed.column::<f64>("x").unwrap().enumerate() {
            let [a, b] = [a[row], b[row]].map(|float| exact(&shortest(float)));
            assert_eq!(
                found.unwrap(),
                formula(a, b).to_f64(),
                "{text} in row {row}"
            );
        }
    }
}
