//! What is sniffed passes its own check, and gives the same rows when it is declared.
#![no_main]

use oracle::sniffer::SnifferCase;

libfuzzer_sys::fuzz_target!(|case: SnifferCase| case.check());
