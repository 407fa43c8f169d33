//! What is sniffed passes its own check, and gives the same rows when it is declared.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| oracle::csv::sniffing_is_consistent(
    &mut oracle::Dice::steered(bytes),
    bytes
));
