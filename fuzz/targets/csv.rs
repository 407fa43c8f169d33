//! A CSV scan gives the rows of a plain reader, or fails at the same record.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| oracle::csv::any_bytes_read_alike(bytes));
