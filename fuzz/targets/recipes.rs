//! Whatever recipe or receipt loads is stored again unchanged.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| oracle::text::stores_what_it_loads(
    &String::from_utf8_lossy(bytes)
));
