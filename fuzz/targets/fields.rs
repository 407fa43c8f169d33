//! Field checkers and decoders agree with the standard parsers.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| oracle::csv::any_field_reads_alike(bytes));
