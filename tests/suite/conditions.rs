//! The binder and the VM.

use num_rational::BigRational;
use tamis::{
    Batch, Column, Condition, DataType, Field, FloatOrder, Literal, Scan, Schema, Value, col,
};

use crate::{
    oracle::{
        self, Dice,
        data::{Data, NUMBERS, UNITS},
        expr::{Constant, Expr, OPERATORS, amount, exact, in_base},
        rows_of, stream,
        vm::{assert_agrees, order},
    },
    property,
};

#[test]
fn every_simd_level_equals_the_reference_evaluator() {
    property(1500, oracle::vm::equals_the_reference);
}

#[test]
fn every_pair_of_numeric_types_compares_exactly() {
    let dice = &mut Dice::seeded(1);
    for types in NUMBERS.iter().flat_map(|&a| NUMBERS.map(|b| [a, b])) {
        let data = Data::of(
            dice,
            vec![Field::new("c0", types[0]), Field::new("c1", types[1])],
            200,
            false,
        );
        for operator in ["=", "<", "<="] {
            let order = order(dice);
            assert_agrees(dice, &data, &Expr::Pair(0, operator, 1), order);
        }
    }
}

/// Two units, an amount in the first, and the floats around that amount in the second.
fn around_a_boundary(dice: &mut Dice) -> ([&'static str; 2], String, Vec<f64>) {
    let (family, digits) = (dice.pick(&UNITS), 10usize.pow(dice.pick(&[2, 4, 9, 15])));
    let (units, text) = (
        [dice.pick(family), dice.pick(family)],
        format!(
            "{}e{}",
            dice.below(digits) as i64 - digits as i64 / 4,
            dice.pick(&[0, -1, -2, -7, 9, -200, 200])
        ),
    );
    let nearest =
        num_traits::ToPrimitive::to_f64(&converted(in_base(exact(&text), units[0]), units[1]))
            .unwrap();
    (
        units,
        text,
        vec![
            nearest.next_down().next_down(),
            nearest.next_down(),
            nearest,
            nearest.next_up(),
            nearest.next_up().next_up(),
        ],
    )
}

fn converted(base: BigRational, unit: &str) -> BigRational {
    let zero = in_base(exact("0"), unit);
    (base - &zero) / (in_base(exact("1"), unit) - zero)
}

fn measured(name: &str, unit: &str) -> Field {
    Field::new(name, DataType::Float64).with_unit(unit.parse::<tamis::Unit>().unwrap())
}

#[test]
fn units_compare_exactly_next_to_each_boundary() {
    property(300, |dice| {
        let (units, text, floats) = around_a_boundary(dice);
        let rows = floats
            .iter()
            .map(|&float| vec![Value::Float(float), Value::Float(text.parse().unwrap())])
            .collect();
        let data = Data {
            schema: Schema::new([measured("c0", units[1]), measured("c1", units[0])]).unwrap(),
            rows,
        };
        for operator in OPERATORS {
            for expr in [
                Expr::Compare(0, operator, Constant::Number(text.clone(), Some(units[0]))),
                Expr::Pair(0, operator, 1),
                Expr::Pair(1, operator, 0),
            ] {
                assert_agrees(dice, &data, &expr, FloatOrder::Numeric);
            }
        }
    });
}

#[test]
fn a_conversion_gives_the_float_nearest_to_the_exact_result() {
    property(400, |dice| {
        let (units, _, floats) = around_a_boundary(dice);
        let (field, csv) = (
            measured("x", units[1]),
            floats
                .iter()
                .fold("x\n".to_string(), |csv, float| format!("{csv}{float:e}\n")),
        );
        let table = Scan::csv(stream(csv), Schema::new([field.clone()]).unwrap())
            .convert("x", units[0].parse().unwrap())
            .collect()
            .unwrap();
        for (float, row) in floats.iter().zip(rows_of(&table)) {
            let wanted = num_traits::ToPrimitive::to_f64(&converted(
                amount(&Value::Float(*float), &field, true).1,
                units[0],
            ))
            .unwrap();
            assert_eq!(
                row,
                [Value::Float(wanted)],
                "{float:e} from {} to {}",
                units[1],
                units[0]
            );
        }
    });
}

#[test]
fn conditions_print_and_store_as_what_they_are() {
    property(400, |dice| {
        let data = Data::random(dice, 5, false);
        let text = Expr::random(dice, &data, FloatOrder::Total, 3).to_string();
        text.parse::<Condition>().unwrap();
        for text in [text, data.schema.to_string()] {
            oracle::text::prints_what_it_parses(&text);
            let mut damaged = text.into_bytes();
            oracle::csv::damage(dice, &mut damaged);
            oracle::text::prints_what_it_parses(&String::from_utf8_lossy(&damaged));
        }
    });
}

#[test]
fn the_builder_and_the_text_make_the_same_trees() {
    let cases = [
        (
            col("a b").ne("it's") | !col("x").is_nan(),
            r#""a b" <> 'it''s' OR x IS NOT NAN"#,
        ),
        (
            col("n").lt(-2) & col("n").ge(col("m")) & col("é").is_present(),
            "-2 > n && n >= `m` and é is present",
        ),
        (
            col("x").between(0.1, 1.5f32) & !col("n").is_in([1u64 << 63]),
            "x between 0.1 and 1.5 and n not in (9223372036854775808)",
        ),
        (
            col("s").like("a%") & col("s").ilike("_") & col("s").matches("^a"),
            "s like 'a%' and s ilike '_' and s matches '^a'",
        ),
        (
            col("d").le(Value::Date(1)) & col("b").eq(vec![0u8, 255]),
            "d <= DATE '1970-01-02' and b == x'00FF'",
        ),
        (
            col("t").gt(Literal::from(21)
                .with_unit("degC".parse().unwrap())
                .unwrap()),
            "t > 21@°C",
        ),
        (
            col("g").intersects(1.0, 2.0, 3.0, 4.0),
            "intersects(g, 1, 2, 3, 4)",
        ),
    ];
    for (built, text) in cases {
        assert_eq!(text.parse::<Condition>().unwrap(), built);
    }
}

#[test]
fn a_mistake_is_pointed_at_and_a_fix_is_offered() {
    let schema =
        "age: Int64 \n site: String \n temp: Float64@degC \n at: DateTime \n ok: Bool \n day: Date \n id: Uuid"
            .parse()
            .unwrap();
    let cases = [
        ("age > 1 and agee < 9", "agee", "did you mean age"),
        ("site = \"A\"", "\"A\"", "'A'"),
        ("site = null", "null", "is missing"),
        ("temp > 21", "21", "21@degC"),
        ("age > 2@m", "2@m", "drop the unit"),
        ("at > 2024-03-01T12:00:00", "2024-03-01T12:00:00", "00Z"),
        ("day = '2024-03-01'", "'2024-03-01'", "without quotes"),
        ("ok < true", "ok", "=, != or in"),
        ("ok between false and true", "ok", "=, != or in"),
        ("age", "age", "compare it"),
        ("age like '1%'", "age", "--type"),
        ("site is nan", "site", "is missing"),
        ("temp < inf@K", "inf@K", "--float-order total"),
        ("temp < 1e999@degC", "1e999@degC", "--float-order total"),
        ("id = 'abc'", "'abc'", "UUID"),
        ("site = 5", "5", "'5'"),
        ("ok = 1", "1", "true or false"),
    ];
    for (text, words, help) in cases {
        let error = text
            .parse::<Condition>()
            .and_then(|condition| condition.bind(&schema))
            .unwrap_err();
        assert_eq!(
            error.span().map(|(source, range)| &source[range]),
            Some(words),
            "{error:?}"
        );
        assert!(error.help().unwrap_or_default().contains(help), "{error:?}");
    }
}

#[test]
fn pairs_that_do_not_compare_are_refused() {
    let schema = "n: Int64 \n s: String \n b: Binary \n t: Float64@degC \n dt: Float64@delta_degC \n m: Float64@m \n at: DateTime \n wall: LocalDateTime \n day: Date \n i: Interval".parse().unwrap();
    let texts = "n = s; s = b; t = dt; t < m; n < m; m > n; at = wall; day < at; i < i; i > INTERVAL(1, 0, 0); b = 'a'; s = x'00'; day = 12:00:00; \
        wall = 2024-03-01T12:00:00Z; at = 2024-03-01; t = 1@m; not intersects(b, 0, 0, 1, 1); intersects(s, 0, 0, 1, 1); intersects(b, 0, 2, 1, 1); s matches '('";
    for text in texts.split(';') {
        assert_eq!(
            text.parse::<Condition>()
                .and_then(|condition| condition.bind(&schema))
                .expect_err(text)
                .code(),
            "condition"
        );
    }
    for condition in [
        col("s").eq("a\0"),
        col("s").like("a\0%"),
        col("b").intersects(f64::NAN, 0.0, 1.0, 1.0),
    ] {
        assert!(condition.bind(&schema).is_err(), "{condition}");
    }
    assert!(
        (col("b").intersects(5.0, 1.0, 0.0, 1.0)
            & col("b").eq(vec![0u8])
            & col("wall").gt(col("day")))
        .bind(&schema)
        .is_ok()
    );
}

#[test]
fn limits_are_refused_by_name_and_long_chains_are_flat() {
    let schema: Schema = "n: Int64".parse().unwrap();
    let refusal = |condition: tamis::Result<Condition>| {
        condition
            .and_then(|condition| condition.bind(&schema))
            .unwrap_err()
            .to_string()
    };
    assert!(refusal(Ok((0..100_000).fold(col("n").eq(0), |inner, _| !inner))).contains("256"));
    assert!(refusal(("(not ".repeat(100_000) + "n = 1").parse()).contains("256"));
    assert!(
        refusal(Ok(Condition::any(std::iter::repeat_n(
            col("n").eq(1),
            1_000_001
        ))))
        .contains("1,000,000")
    );
    let deep = (0..127).fold(col("n").eq(0), |inner, n| {
        (inner | col("n").eq(n)) & col("n").ge(0)
    });
    assert_eq!(
        Condition::from_json(&deep.to_json().unwrap()).unwrap(),
        deep.to_string().parse().unwrap()
    );

    let values: Vec<i64> = (0..10_000).collect();
    let batch = Batch::new(&schema, [Column::from(&values)]).unwrap();
    let chain = (0..100_000)
        .map(|n| col("n").eq(3 * n))
        .reduce(|chain, term| chain | term)
        .unwrap();
    for (condition, count) in [(chain, 3334), (deep, 127)] {
        assert_eq!(
            condition
                .bind(&schema)
                .unwrap()
                .evaluator()
                .keep(&batch)
                .unwrap()
                .count(),
            count
        );
    }
}

#[test]
fn the_simplifier_merges_and_folds_without_losing_unknowns() {
    let schema = "n: Int64 \n gap: Int64? \n s: String".parse().unwrap();
    let tests = |text: &str| {
        text.parse::<Condition>()
            .unwrap()
            .bind(&schema)
            .unwrap()
            .to_string()
            .lines()
            .count()
            - 1
    };
    assert_eq!(tests("n > 1 and (n < 9 and n != 4)"), 1);
    assert_eq!(tests("s = 'a' or s = 'b' or s like 'c%'"), 1);
    assert_eq!(
        (tests("n < 1 or n >= 1"), tests("gap < 1 or gap >= 1")),
        (0, 1)
    );
}

#[test]
fn a_batch_that_does_not_fit_its_schema_is_refused() {
    let schema: Schema = "a: Int64 \n b: Float64?".parse().unwrap();
    let (ints, floats) = ([1i64, 2], [1.0, 2.0]);
    let (a, b) = (Column::from(&ints), Column::from(&floats));
    for columns in [
        vec![a],
        vec![b, a],
        vec![a, Column::from(&floats[..1])],
        vec![a.with_present(&[1]), b],
        vec![a, b.with_present(&[])],
    ] {
        assert_eq!(Batch::new(&schema, columns).unwrap_err().code(), "usage");
    }
    let other = col("a").eq(1).bind(&"a: Int64".parse().unwrap()).unwrap();
    assert!(
        other
            .evaluator()
            .keep(&Batch::new(&schema, [a, b]).unwrap())
            .is_err()
    );
}
