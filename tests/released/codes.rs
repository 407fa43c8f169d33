//! The words that programs match on.

use std::{fs, time::Duration};

use tamis::{Condition, Error, ErrorKind, Fault, Limit, Scan, Schema, Status};

#[test]
fn faults_keep_their_codes() {
    for (fault, code) in [
        (Fault::Header, "header"),
        (Fault::FieldCount, "field-count"),
        (Fault::StrayQuote, "stray-quote"),
        (Fault::TextAfterQuote, "text-after-quote"),
        (Fault::UnclosedQuote, "unclosed-quote"),
        (Fault::LineEnd, "line-end"),
        (Fault::Nul, "nul"),
        (Fault::Encoding, "encoding"),
        (Fault::Type, "type"),
        (Fault::Missing, "missing"),
        (Fault::Ambiguous, "ambiguous"),
        (Fault::Overflow, "overflow"),
        (Fault::Changed, "changed"),
        (Fault::Key, "key"),
        (Fault::Damaged, "damaged"),
    ] {
        assert_eq!(fault.code(), code);
    }
}

#[test]
fn limits_keep_their_codes() {
    for (limit, code) in [
        (Limit::Memory, "memory_bytes"),
        (Limit::Disk, "disk_bytes"),
        (Limit::Rows, "max_rows"),
        (Limit::ScannedRows, "max_scanned_rows"),
        (Limit::ScannedBytes, "max_scanned_bytes"),
        (Limit::Timeout, "timeout"),
        (Limit::Cancelled, "cancelled"),
    ] {
        assert_eq!(limit.code(), code);
    }
}

#[test]
fn statuses_keep_their_words() {
    let statuses = [
        Status::Same,
        Status::Changed,
        Status::LeftOnly,
        Status::RightOnly,
    ];
    assert_eq!(
        statuses.map(Status::word),
        ["same", "changed", "left_only", "right_only"]
    );
}

#[track_caller]
fn assert_fails<T>(result: Result<T, Error>, kind: ErrorKind, code: &str) {
    let Err(error) = result else {
        panic!("there is no {code} error");
    };
    assert_eq!((error.kind(), error.code()), (kind, code), "{error}");
}

#[test]
fn each_kind_of_error_keeps_its_code() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.csv");
    fs::write(&path, "n\n1\n").unwrap();
    let scan = Scan::open(&path);
    let no_rows = scan.clone().filter("n > 1".parse().unwrap());

    assert_fails(
        "n >".parse::<Condition>(),
        ErrorKind::Condition,
        "condition",
    );
    assert_fails("n: Int65".parse::<Schema>(), ErrorKind::Schema, "schema");
    assert_fails(scan.windows(0), ErrorKind::Usage, "usage");
    assert_fails(
        Scan::open(folder.path().join("absent.csv")).count(),
        ErrorKind::Io,
        "io",
    );
    assert_fails(
        no_rows.summarize().unwrap().mean("n"),
        ErrorKind::NoValue,
        "no-value",
    );
    assert_fails(
        Scan::csv(&path, "n: Date".parse().unwrap()).count(),
        ErrorKind::Data(Fault::Type),
        "type",
    );
    assert_fails(
        scan.timeout(Duration::ZERO).count(),
        ErrorKind::Limit(Limit::Timeout),
        "timeout",
    );
}
