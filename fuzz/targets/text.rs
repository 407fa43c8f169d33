//! Conditions, schemas and units print what they parse.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| oracle::text::prints_what_it_parses(
    &String::from_utf8_lossy(bytes)
));
