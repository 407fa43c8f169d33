//! Runs property tests. The seeds are fixed, so a failure repeats on every run.
//!
//! `TAMIS_CASES=10` runs ten times as many cases, from other seeds.

use std::{fmt::Debug, num::NonZeroU32};

use proptest::{
    strategy::Strategy,
    test_runner::{Config, RngAlgorithm, RngSeed, TestError, TestRunner},
};

/// A large table takes many steps to shrink, so shrinking is limited by time alone.
const MAX_SHRINK_MILLIS: u32 = 30_000;

/// Calls `check` on `cases` values of the strategy. If it panics, the value is shrunk and shown.
#[track_caller]
pub fn property<S: Strategy>(cases: u32, strategy: S, check: impl Fn(S::Value)) {
    if let Err(failure) = run(cases, 0, &strategy, check) {
        panic!("{failure}");
    }
}

/// Calls `check` on every item, each with its own value of the strategy.
#[track_caller]
pub fn property_of_each<T: Debug, S: Strategy>(
    items: impl IntoIterator<Item = T>,
    strategy: S,
    check: impl Fn(&T, S::Value),
) {
    let items: Vec<T> = items.into_iter().collect();
    assert!(!items.is_empty(), "there is nothing to check");
    for (seed, item) in (0..).zip(&items) {
        if let Err(failure) = run(1, seed, &strategy, |value| check(item, value)) {
            panic!("for {item:?}: {failure}");
        }
    }
}

fn run<S: Strategy>(
    cases: u32,
    seed: u32,
    strategy: &S,
    check: impl Fn(S::Value),
) -> Result<(), TestError<S::Value>> {
    let factor = case_factor();
    let config = Config {
        cases: cases * factor,
        // The default generator is cryptographic, and slow in a debug build.
        rng_algorithm: RngAlgorithm::XorShift,
        rng_seed: RngSeed::Fixed(u64::from(seed) << u32::BITS | u64::from(factor)),
        failure_persistence: None,
        max_shrink_time: MAX_SHRINK_MILLIS,
        // To `proptest`, the maximum itself means four steps for each case.
        max_shrink_iters: u32::MAX - 1,
        ..Config::default()
    };
    TestRunner::new(config).run(strategy, |value| {
        check(value);
        Ok(())
    })
}

fn case_factor() -> u32 {
    match std::env::var("TAMIS_CASES") {
        Ok(text) => text
            .parse::<NonZeroU32>()
            .expect("TAMIS_CASES must be a positive integer")
            .get(),
        Err(_) => 1,
    }
}

#[test]
fn a_failing_table_shrinks_to_one_row() {
    let strategy = crate::oracle::generate::TableSpec::strategy(100);
    let result = run(100, 0, &strategy, |table| {
        assert!(!table.build().rows.concat().contains(&tamis::Value::Int(0)));
    });
    let Err(TestError::Fail(_, table)) = result else {
        panic!("no table held a zero");
    };
    assert_eq!(table.build().rows.len(), 1, "{table:?}");
}
