//! The binder and the VM.

use num_rational::BigRational;
use num_traits::ToPrimitive;
use proptest::{
    array::uniform,
    prelude::{Strategy, any},
    sample::select,
    strategy::Union,
};
use tamis::{
    Batch, Column, Condition, DataType, Field, FloatOrder, Literal, Scan, Schema, Value, col,
};

use crate::{
    oracle::{
        compare::{exact, in_base, value_in_base},
        data::{Data, NUMBERS, UNITS},
        expr::{Constant, Expr, OPERATORS},
        generate::{Damage, ExprSpec, Index, RowsSpec, TableSpec, damaged, float_order},
        rows_of, stream,
        text::prints_what_it_parses,
        vm::{VmCase, assert_agrees},
    },
    property, property_of_each,
};

#[test]
fn every_simd_level_equals_the_reference_evaluator() {
    property(1500, VmCase::strategy(), |case| case.check());
}

#[test]
fn every_pair_of_numeric_types_compares_exactly() {
    let pairs = NUMBERS
        .into_iter()
        .flat_map(|left| NUMBERS.map(|right| (left, right)));
    let settings = uniform::<_, 3>((float_order(), any::<[bool; 2]>()));
    property_of_each(
        pairs,
        (RowsSpec::strategy(200), settings),
        |&(left, right), (rows, settings)| {
            let data = rows.build(vec![Field::new("c0", left), Field::new("c1", right)]);
            for (operator, (order, narrow)) in ["=", "<", "<="].into_iter().zip(settings) {
                assert_agrees(&data, &Expr::Pair(0, operator, 1), order, &narrow);
            }
        },
    );
}

/// A quantity, and another unit to which it can be converted.
#[derive(Debug)]
struct Boundary {
    amount: String,
    unit: &'static str,
    other_unit: &'static str,
}

impl Boundary {
    /// Amounts of few or many digits, of which a quarter are negative.
    fn strategy() -> impl Strategy<Value = Self> {
        let digits = Union::new([2, 4, 9, 15].map(|len| {
            let quarter = 10i64.pow(len) / 4;
            -quarter..3 * quarter
        }));
        let exponent = select(&[0, -1, -2, -7, 9, -200, 200]);
        (digits, exponent, select(&UNITS), uniform(Index::strategy())).prop_map(
            |(digits, exponent, family, [unit, other_unit])| Self {
                amount: format!("{digits}e{exponent}"),
                unit: unit.pick(family),
                other_unit: other_unit.pick(family),
            },
        )
    }

    /// The five floats that are nearest to the quantity in the other unit.
    fn nearby_floats(&self) -> [f64; 5] {
        let nearest = nearest_float(in_base(exact(&self.amount), self.unit), self.other_unit);
        [
            nearest.next_down().next_down(),
            nearest.next_down(),
            nearest,
            nearest.next_up(),
            nearest.next_up().next_up(),
        ]
    }
}

/// Converts metres or kelvins to `unit`, and rounds once.
fn nearest_float(base: BigRational, unit: &str) -> f64 {
    let zero = in_base(exact("0"), unit);
    let one = in_base(exact("1"), unit);
    ((base - &zero) / (one - zero)).to_f64().unwrap()
}

fn measured(name: &str, unit: &str) -> Field {
    Field::new(name, DataType::Float64).with_unit(unit.parse::<tamis::Unit>().unwrap())
}

#[test]
fn units_compare_exactly_next_to_each_boundary() {
    property(300, Boundary::strategy(), |boundary| {
        let amount = Value::Float(boundary.amount.parse().unwrap());
        let data = Data {
            schema: Schema::new([
                measured("c0", boundary.other_unit),
                measured("c1", boundary.unit),
            ])
            .unwrap(),
            rows: boundary
                .nearby_floats()
                .map(|float| vec![Value::Float(float), amount.clone()])
                .into(),
        };
        let constant = Constant::Number(boundary.amount, Some(boundary.unit));
        for operator in OPERATORS {
            for expr in [
                Expr::Compare(0, operator, constant.clone()),
                Expr::Pair(0, operator, 1),
                Expr::Pair(1, operator, 0),
            ] {
                assert_agrees(&data, &expr, FloatOrder::Numeric, &[false; 2]);
            }
        }
    });
}

#[test]
fn a_conversion_gives_the_float_nearest_to_the_exact_result() {
    property(400, Boundary::strategy(), |boundary| {
        let floats = boundary.nearby_floats();
        let field = measured("x", boundary.other_unit);
        let lines = floats.map(|float| format!("{float:e}\n")).concat();
        let table = Scan::csv(
            stream(format!("x\n{lines}")),
            Schema::new([field.clone()]).unwrap(),
        )
        .convert("x", boundary.unit.parse().unwrap())
        .collect()
        .unwrap();
        let wanted = floats.map(|float| {
            let base = value_in_base(&Value::Float(float), &field);
            Value::Float(nearest_float(base, boundary.unit))
        });
        assert_eq!(rows_of(&table).concat(), wanted, "from {floats:?}");
    });
}

#[test]
fn conditions_print_and_store_as_what_they_are() {
    let cases = (
        TableSpec::strategy(5),
        ExprSpec::strategy(3),
        uniform::<_, 2>(Damage::strategy()),
    );
    property(400, cases, |(table, expr, damage)| {
        let data = table.build();
        let condition = expr.build(&data, FloatOrder::Total).to_string();
        condition.parse::<Condition>().unwrap();
        for (text, damage) in [condition, data.schema.to_string()].iter().zip(damage) {
            prints_what_it_parses(text);
            prints_what_it_parses(&String::from_utf8_lossy(&damaged(text, &[damage])));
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
        ("age > 2@m", "2@m", "Int64@UNIT"),
        ("at > 2024-03-01T12:00:00", "2024-03-01T12:00:00", "00Z"),
        ("day = 'March'", "'March'", "such as 2024-03-01"),
        ("ok < true", "ok", "=, != or in"),
        ("ok between false and true", "ok", "=, != or in"),
        ("age", "age", "compare it"),
        ("age like '1%'", "age", "Scan::declare"),
        ("site is nan", "site", "is missing"),
        ("temp < inf@K", "inf@K", "FloatOrder::Total"),
        ("temp < 1e999@degC", "1e999@degC", "FloatOrder::Total"),
        ("id = 'abc'", "'abc'", "UUID"),
        ("site = 5", "5", "site: Float64?"),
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
    let schema = "n: Int64 \n nullable: Int64? \n s: String".parse().unwrap();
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
    assert_eq!(tests("n < 1 or n >= 1"), 0);
    assert_eq!(tests("nullable < 1 or nullable >= 1"), 1);
}

#[test]
fn a_batch_that_does_not_fit_its_schema_is_refused() {
    let schema: Schema = "a: Int64 \n b: Float64?".parse().unwrap();
    let ints = [1i64, 2];
    let floats = [1.0, 2.0];
    let a = Column::from(&ints);
    let b = Column::from(&floats);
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
