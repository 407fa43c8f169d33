//! Runs the tests that the example programs have.

#[allow(dead_code)]
#[path = "../examples/embedded.rs"]
mod embedded;
