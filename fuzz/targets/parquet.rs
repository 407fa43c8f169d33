//! No Parquet file, however damaged, causes a panic.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| oracle::parquet_bytes::check(bytes));
