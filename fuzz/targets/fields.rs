//! Field checkers and decoders agree with the standard parsers.
#![no_main]

use oracle::csv::FieldCase;

libfuzzer_sys::fuzz_target!(|case: FieldCase| case.check());
