//! Slow arithmetic and large patterns stay within the limits of their run.

use std::{sync::Arc, time::Duration};

use arrow_array::{Float64Array, StringArray};
use tamis::{CancelToken, Expr, Scan};

use super::{batch_of, condition, table_of};

/// One batch, and an expression that would take hours on it.
fn slow_sum() -> (Scan, String) {
    let floats = Float64Array::from(vec![1.234_567_890_123_456_7e308; 4096]);
    let quotients: Vec<String> = (1..=40).map(|n| format!("1 / (x + {n})")).collect();
    let scan = table_of(&batch_of([("x", Arc::new(floats))]));
    (scan, quotients.join(" + "))
}

#[test]
fn a_timeout_ends_exact_arithmetic_within_a_batch() {
    let (scan, sum) = slow_sum();
    let scan = scan.timeout(Duration::from_millis(500));
    let tested = scan
        .clone()
        .filter(condition(&format!("{sum} > 0 * x + ({sum})")));
    let added = scan.add_column("sum", sum.parse::<Expr>().unwrap());
    for scan in [tested, added] {
        let error = scan.collect().unwrap_err();
        assert!(error.code().contains("time"), "{}", error.code());
    }
}

#[test]
fn a_cancellation_ends_exact_arithmetic_within_a_batch() {
    let (scan, sum) = slow_sum();
    let token = CancelToken::new();
    let scan = scan.cancel_token(&token).threads(1);
    let scan = scan.add_column("sum", sum.parse::<Expr>().unwrap());
    let run = std::thread::spawn(move || scan.collect().unwrap_err());
    std::thread::sleep(Duration::from_millis(500));
    token.cancel();
    assert_eq!(run.join().unwrap().code(), "cancelled");
}

fn count_matches(pattern: &str, patterns: usize) -> tamis::Result<u64> {
    let texts = StringArray::from(vec!["a".repeat(100) + "z7", "z7".into()]);
    let tests: Vec<String> = (0..patterns)
        .map(|n| format!("s matches '{pattern}z{n}'"))
        .collect();
    table_of(&batch_of([("s", Arc::new(texts))]))
        .memory_bytes(16 << 20)
        .filter(condition(&tests.join(" or ")))
        .count()
}

#[test]
fn patterns_that_exceed_their_share_of_the_budget_are_refused() {
    // The first is too large alone, and the second only in numbers.
    for pattern in [r"\w{100}", r"\w{10}"] {
        let error = count_matches(pattern, 100).unwrap_err();
        assert!(error.code().contains("memory"), "{error}");
    }
    assert_eq!(count_matches(r"\w{10}", 1).unwrap(), 0);
    assert_eq!(count_matches("[a-z]{100}", 100).unwrap(), 1);
}
