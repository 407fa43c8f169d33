//! Skipping loses no row.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| oracle::pruning::skipping_loses_no_row(
    &mut oracle::Dice::steered(bytes)
));
