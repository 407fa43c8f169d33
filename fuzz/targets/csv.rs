//! A CSV scan gives the rows of a plain reader, or fails at the same record.
#![no_main]

use oracle::csv::FileCase;

libfuzzer_sys::fuzz_target!(|case: FileCase| case.check());
