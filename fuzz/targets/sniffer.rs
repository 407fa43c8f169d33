//! No guess loses a row, and what is sniffed gives the same rows when it is declared.
#![no_main]

use oracle::sniffer::SnifferInput;

libfuzzer_sys::fuzz_target!(|case: SnifferInput| case.check());
