//! The lines that tamis takes for JSON objects are those that `serde_json` does, with the same values.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| oracle::jsonl::check(bytes));
