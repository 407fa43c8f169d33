//! Skipping loses no row.
#![no_main]

use oracle::pruning::PruningCase;

libfuzzer_sys::fuzz_target!(|case: PruningCase| case.check());
