//! The fuzz targets decode their input to valid cases, and their seeds keep their meaning.
//!
//! Any bytes decode to some case, so a change to a case type would otherwise spoil its seeds
//! without a sign.

use std::fs;

use arbitrary::{Arbitrary, Unstructured};
use proptest::{collection::vec, prelude::any};

use crate::{
    oracle::{
        csv::{FieldCase, FileCase},
        parquet_bytes,
        pruning::PruningCase,
        reader,
        sniffer::SnifferInput,
        vm::VmCase,
    },
    property,
};

fn decode<T: for<'a> Arbitrary<'a>>(bytes: &[u8]) -> T {
    T::arbitrary_take_rest(Unstructured::new(bytes)).unwrap()
}

fn cases_of<T: for<'a> Arbitrary<'a>>(target: &str) -> Vec<T> {
    let mut cases = Vec::new();
    for entry in fs::read_dir(format!("fuzz/seeds/{target}")).unwrap() {
        let bytes = fs::read(entry.unwrap().path()).unwrap();
        let (min_len, _) = T::size_hint(0);
        assert!(bytes.len() >= min_len, "{target} would skip a short seed");
        cases.push(decode(&bytes));
    }
    assert!(!cases.is_empty());
    cases
}

#[test]
fn each_csv_seed_is_a_valid_file() {
    for case in cases_of::<FileCase>("csv") {
        let rows = reader::read(&case.body, &case.fields, case.missing);
        assert!(rows.is_ok_and(|rows| rows.len() > 1), "{case:?}");
        case.check();
    }
}

#[test]
fn each_field_seed_is_valid_for_its_type() {
    for case in cases_of::<FieldCase>("fields") {
        let text = str::from_utf8(&case.text).unwrap();
        assert!(reader::parse(text, case.data_type).is_some(), "{case:?}");
        case.check();
    }
}

#[test]
fn each_parquet_seed_is_a_valid_file_and_may_be_damaged_anywhere() {
    for entry in fs::read_dir("fuzz/seeds/parquet").unwrap() {
        let path = entry.unwrap().path();
        assert!(tamis::Scan::parquet(&path).collect().is_ok(), "{path:?}");
        let whole = fs::read(path).unwrap();
        property(150, (0..whole.len(), any::<u8>()), |(place, byte)| {
            let mut bytes = whole.clone();
            bytes[place] = byte;
            parquet_bytes::check(&bytes);
        });
    }
}

#[test]
fn damaged_files_that_a_fuzzer_has_made_cause_no_panic() {
    for entry in fs::read_dir("tests/damaged").unwrap() {
        parquet_bytes::check(&fs::read(entry.unwrap().path()).unwrap());
    }
}

#[test]
fn the_other_seeds_pass_their_checks() {
    for case in cases_of::<SnifferInput>("sniffer") {
        case.check();
    }
    for case in cases_of::<VmCase>("vm") {
        case.check();
    }
    for case in cases_of::<PruningCase>("pruning") {
        case.check();
    }
}

#[test]
fn any_bytes_decode_to_cases_that_pass() {
    // Up to libFuzzer's default length.
    property(40, vec(any::<u8>(), 0..=4096), |bytes| {
        decode::<VmCase>(&bytes).check();
        decode::<PruningCase>(&bytes).check();
        decode::<FileCase>(&bytes).check();
        decode::<FieldCase>(&bytes).check();
    });
}
