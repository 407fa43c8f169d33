//! What the statistics of some rows say of an expression is never wrong, and is all that can be
//! said where the rows are alike.

use tamis::{Batch, Column, Condition, FloatOrder, Schema};
use tamis_core::value::Cell;
use tamis_parser::syntax::{parse_condition, parse_schema};
use tamis_vm::{
    bounds::{self, ColumnStatistics, PruneDecision},
    predicate::BoundPredicate,
    program::Program,
};

const SCHEMA: &str = "a: Float64? \n b: Float64? \n t: Date";

const VALUES: [Option<f64>; 7] = [
    None,
    Some(f64::NAN),
    Some(-2.0),
    Some(0.0),
    Some(0.5),
    Some(3.0),
    Some(f64::INFINITY),
];

/// Every set of [`VALUES`] that statistics describe fully: an unbroken range of them, with or
/// without NaN and missing values.
fn value_sets() -> Vec<Vec<Option<f64>>> {
    let mut ranges = vec![&VALUES[..0]];
    for low in 2..VALUES.len() {
        ranges.extend((low..VALUES.len()).map(|high| &VALUES[low..=high]));
    }
    let mut sets = Vec::new();
    for range in ranges {
        for others in [0..0, 0..1, 1..2, 0..2] {
            sets.push([&VALUES[others], range].concat());
        }
    }
    sets.retain(|set| !set.is_empty());
    sets
}

fn statistics_of(set: &[Option<f64>]) -> ColumnStatistics<'static> {
    let mut ordinary = set.iter().flatten().filter(|value| !value.is_nan());
    let min = ordinary.clone().next().copied();
    let max = ordinary.next_back().copied();
    ColumnStatistics {
        min: min.map_or(Cell::Missing, Cell::Float),
        max: max.map_or(Cell::Missing, Cell::Float),
        may_be_missing: set.contains(&None),
        may_be_nan: set.iter().flatten().any(|value| value.is_nan()),
        may_be_ordinary: min.is_some(),
    }
}

fn compile(text: &str) -> Program {
    let condition = parse_condition(text).expect(text);
    let schema = parse_schema(SCHEMA).unwrap();
    Program::compile(&condition, &schema, FloatOrder::Numeric).expect(text)
}

fn judge(program: &Program, statistics: [ColumnStatistics<'static>; 3]) -> PruneDecision {
    bounds::judge(program, |kernel| match &program.kernels()[kernel].test {
        BoundPredicate::Formula(formula) => formula.judge(|column| statistics[column]),
        _ => PruneDecision::OPEN,
    })
}

/// Whether a condition is true for each of [`VALUES`] as `a`, with each as `b`.
fn truth_table(text: &str) -> impl Fn(Option<f64>, Option<f64>) -> bool {
    let schema: Schema = SCHEMA.parse().unwrap();
    let condition: Condition = text.parse().unwrap();
    let mut evaluator = condition.bind(&schema).unwrap().evaluator();
    let table = VALUES.map(|a| {
        VALUES.map(|b| {
            let values = [a, b].map(|value| [value.unwrap_or_default()]);
            let present = [a, b].map(|value| [u8::from(value.is_some())]);
            let [a, b] = [0, 1].map(|at| Column::from(&values[at]).with_present(&present[at]));
            let batch = Batch::new(&schema, [a, b, Column::from(&[0])]).unwrap();
            evaluator.keep(&batch).unwrap().contains(0)
        })
    });
    let position = |value: Option<f64>| {
        let is_same = |own: &Option<f64>| own.map(f64::to_bits) == value.map(f64::to_bits);
        VALUES.iter().position(is_same).unwrap()
    };
    move |a, b| table[position(a)][position(b)]
}

/// Calls `check` with the sets of both columns, what their statistics say, and what is so.
fn for_each_pair(text: &str, check: impl Fn([&[Option<f64>]; 2], PruneDecision, PruneDecision)) {
    let program = compile(text);
    let is_true = truth_table(text);
    let sets = value_sets();
    for a in &sets {
        for b in &sets {
            let unknown = ColumnStatistics::UNKNOWN;
            let found = judge(&program, [statistics_of(a), statistics_of(b), unknown]);
            let has = |truth| a.iter().any(|&a| b.iter().any(|&b| is_true(a, b) == truth));
            let real = PruneDecision {
                may_be_true: has(true),
                may_be_other: has(false),
            };
            assert_eq!(found.and_also(real), real, "{text} for {a:?} and {b:?}");
            check([a, b], found, real);
        }
    }
}

/// Each names a column once and has no gap in its values, so its interval can be exact.
#[test]
fn finite_ranges_are_decided_whenever_they_can_be() {
    for text in [
        "a + b > 1",
        "a - b <= 0",
        "a * b >= 1",
        "not a * b >= 1",
        "a * 2 < b",
        "a + 0.25 > b",
        "abs(a) > b",
        "abs(a) <= b",
        "floor(a) < b / 2",
        "exp(a) > b + 0.01",
        "a + b is missing",
        "a + b is not missing",
    ] {
        for_each_pair(text, |sets, found, real| {
            let is_finite = |set: &[Option<f64>]| set.iter().flatten().all(|x| x.is_finite());
            if sets.into_iter().all(is_finite) {
                assert_eq!(found, real, "{text} for {sets:?}");
            }
        });
    }
}

#[test]
fn single_values_are_decided() {
    for text in [
        "a * 2 = b",
        "a * 2 != b",
        "a * 2 between b and 2",
        "a * 2 not between b and 2",
        "b / a > 0.1",
        "b / (a - 0.25) < -5",
        "least(a, b) * 2 > 0",
        "coalesce(a, b) * 2 > 0",
    ] {
        for_each_pair(text, |sets, found, real| {
            let is_single = |set: &[_]| matches!(set, [Some(-2.0 | 0.5 | 3.0)]);
            if sets.into_iter().all(is_single) {
                assert_eq!(found, real, "{text} for {sets:?}");
            }
        });
    }
    for_each_pair("coalesce(a, b) * 2 > 0", |sets, found, real| {
        if let [[None], [None | Some(-2.0 | 3.0)]] = sets {
            assert_eq!(found, real, "{sets:?}");
        }
    });
}

#[test]
fn dates_are_decided_within_a_year_or_a_month() {
    let open = PruneDecision::OPEN;
    let [always, never] = [true, false].map(PruneDecision::all);
    // Day 0 is the first of January 1970.
    for (text, days, wanted) in [
        ("year(t) < 1972", [0, 400], always),
        ("month(t) > 3", [0, 80], never),
        ("month(t) > 3", [0, 380], open),
        ("day(t) > 20", [0, 10], never),
        ("day(t) > 20", [0, 40], open),
        ("day(t) > 20", [0, 370], open),
    ] {
        let dates = ColumnStatistics {
            min: Cell::Int(days[0]),
            max: Cell::Int(days[1]),
            may_be_missing: false,
            ..ColumnStatistics::UNKNOWN
        };
        let found = judge(&compile(text), [dates; 3]);
        assert_eq!(found, wanted, "{text} for {days:?}");
    }
}

#[test]
fn nan_is_no_bound_and_equals_no_number() {
    let number = statistics_of(&[Some(3.0)]);
    let nan_bounds = ColumnStatistics {
        min: Cell::Float(f64::NAN),
        max: Cell::Float(f64::NAN),
        ..number
    };
    let program = compile("a * 2 = b");
    assert_eq!(
        judge(&program, [number, nan_bounds, number]),
        PruneDecision::OPEN
    );
    let only_nan = statistics_of(&[Some(f64::NAN)]);
    assert_eq!(
        judge(&program, [number, only_nan, number]),
        PruneDecision::all(false)
    );
}
