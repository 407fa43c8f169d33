//! Expressions equal exact arithmetic.
#![no_main]

use oracle::expressions::ExpressionCase;

libfuzzer_sys::fuzz_target!(|case: ExpressionCase| case.check());
