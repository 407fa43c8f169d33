//! The VM equals the reference evaluator.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| oracle::vm::equals_the_reference(
    &mut oracle::Dice::steered(bytes)
));
