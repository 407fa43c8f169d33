//! The VM equals the reference evaluator.
#![no_main]

use oracle::vm::VmCase;

libfuzzer_sys::fuzz_target!(|case: VmCase| case.check());
