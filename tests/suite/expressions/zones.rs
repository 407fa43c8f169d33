//! Rounding in time zones, around every change of the clocks.
//!
//! The expected values come from a search among all instants at which a step could start, with
//! offsets that are looked up one at a time.

use std::sync::Arc;

use arrow_array::{RecordBatch, StringArray, TimestampMillisecondArray};
use jiff::{Timestamp, tz::TimeZone};
use parquet::file::properties::WriterProperties;
use tamis::{Scan, Value};

use super::{batch_of, condition, table_of};
use crate::{
    Folder,
    oracle::{pruning::write, rows_of, source_rows},
};

/// Among them, the clocks change at midnight and a minute after it, by 20 and 30 minutes, by two
/// hours and by a whole day.
const ZONES: [&str; 20] = [
    "Africa/Cairo",
    "Africa/Casablanca",
    "Africa/Monrovia",
    "America/Asuncion",
    "America/Havana",
    "America/New_York",
    "America/Sao_Paulo",
    "America/Sitka",
    "America/St_Johns",
    "Antarctica/Troll",
    "Asia/Kathmandu",
    "Asia/Singapore",
    "Asia/Tehran",
    "Atlantic/Azores",
    "Australia/Lord_Howe",
    "Europe/Berlin",
    "Europe/Dublin",
    "Pacific/Apia",
    "Pacific/Chatham",
    "Pacific/Kwajalein",
];

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
const STEPS: [i64; 5] = [900, HOUR, 2 * HOUR, DAY, 7 * DAY];

/// The instants that are tried, in seconds from each change.
const AROUND: [i64; 6] = [-HOUR - 1, -600, -1, 0, 1790, HOUR];

/// 1970-01-05, which was a Monday.
const A_MONDAY: i64 = 4 * DAY;

/// A second and the offset of a zone from then on.
type Change = (i64, i64);

fn second(text: &str) -> i64 {
    text.parse::<Timestamp>().unwrap().as_second()
}

/// All changes until 2040, and those of some far years.
fn changes_of(zone: &TimeZone) -> Vec<Change> {
    let mut changes = Vec::new();
    for years in [["1800", "2040"], ["2568", "2572"], ["9997", "9999"]] {
        let [from, until] = years.map(|year| second(&format!("{year}-01-01T00:00:00Z")));
        let all = zone.following(Timestamp::from_second(from).unwrap());
        let all = all.map(|at| (at.timestamp().as_second(), at.offset().seconds().into()));
        changes.extend(all.take_while(|&(second, _)| second < until));
    }
    changes
}

/// The offsets of a zone within a few weeks of some instant.
struct Nearby(Vec<Change>);

impl Nearby {
    fn new(zone: &TimeZone, changes: &[Change], instant: i64) -> Self {
        let first = instant - 20 * DAY;
        let offset = zone.to_offset(Timestamp::from_second(first).unwrap());
        let mut nearby = vec![(first, offset.seconds().into())];
        let is_near = |(second, _): &&Change| (first..instant + 20 * DAY).contains(second);
        nearby.extend(changes.iter().filter(is_near));
        Self(nearby)
    }

    /// The number of whole steps that the clock shows at an instant, and the seconds beyond them.
    fn reading(&self, instant: i64, step: i64) -> (i64, i64) {
        let change = self.0.iter().rfind(|(second, _)| *second <= instant);
        let shown = instant + change.unwrap().1 - A_MONDAY;
        (shown.div_euclid(step), shown.rem_euclid(step))
    }

    fn floor_and_ceil(&self, instant: i64, step: i64) -> [i64; 2] {
        let mut candidates: Vec<i64> = self.0[1..].iter().map(|change| change.0).collect();
        for (_, offset) in &self.0 {
            let below = instant - (instant + offset - A_MONDAY).rem_euclid(step);
            candidates.extend([below - step, below, below + step, below + 2 * step]);
        }
        candidates.sort_unstable();
        let count = |instant| self.reading(instant, step).0;
        if step < DAY {
            candidates.retain(|&at| self.reading(at, step).1 == 0 || count(at) > count(at - 1));
            let floor = candidates.iter().rfind(|&&at| at <= instant);
            let ceil = candidates.iter().find(|&&at| at >= instant);
            return [*floor.unwrap(), *ceil.unwrap()];
        }
        let first = |is_wanted: &dyn Fn(i64) -> bool| {
            *candidates.iter().find(|&&at| is_wanted(at)).unwrap()
        };
        let floor = first(&|at| count(at) >= count(instant));
        if floor == instant {
            return [instant; 2];
        }
        [
            floor,
            first(&|at| at > instant && count(at) > count(instant)),
        ]
    }
}

fn instants(seconds: &[i64]) -> RecordBatch {
    let millis = seconds.iter().map(|second| second * 1000);
    let times = TimestampMillisecondArray::from_iter_values(millis).with_timezone("UTC");
    let letters = StringArray::from(vec!["a"; seconds.len()]);
    batch_of([("t", Arc::new(times)), ("letter", Arc::new(letters))])
}

/// The floor and the ceiling of each instant, in seconds.
fn rounded(scan: &Scan, step: &str) -> Vec<[i64; 2]> {
    let scan = scan
        .clone()
        .add_column(
            "f",
            format!("floor(t, {step})").parse::<tamis::Expr>().unwrap(),
        )
        .add_column(
            "c",
            format!("ceil(t, {step})").parse::<tamis::Expr>().unwrap(),
        )
        .select(["f", "c"]);
    let seconds = |value: &Value| match value {
        Value::DateTime(nanos) => (nanos / 1_000_000_000) as i64,
        other => panic!("{other:?} is not an instant"),
    };
    let rows = rows_of(&scan.collect().unwrap());
    rows.iter()
        .map(|row| [seconds(&row[0]), seconds(&row[1])])
        .collect()
}

#[test]
fn an_instant_lies_between_its_floor_and_its_ceiling_around_every_change() {
    for name in ZONES {
        let zone = TimeZone::get(name).unwrap();
        let changes = changes_of(&zone);
        assert!(!changes.is_empty(), "{name}");
        let seconds = changes
            .iter()
            .flat_map(|change| AROUND.map(|by| change.0 + by));
        let seconds: Vec<i64> = seconds.collect();
        let nearby = changes
            .iter()
            .map(|change| Nearby::new(&zone, &changes, change.0));
        let nearby: Vec<Nearby> = nearby.collect();
        let scan = table_of(&instants(&seconds)).time_zone(name);
        for step in STEPS {
            let found = rounded(&scan, &format!("{step}@s"));
            for (row, (&instant, &[floor, ceil])) in seconds.iter().zip(&found).enumerate() {
                let context = (name, Timestamp::from_second(instant).unwrap(), step);
                assert!(floor <= instant && instant <= ceil, "{context:?}");
                let wanted = nearby[row / AROUND.len()].floor_and_ceil(instant, step);
                assert_eq!([floor, ceil], wanted, "{context:?}");
            }
            // An expression on text is computed one row at a time.
            if matches!(step, HOUR | DAY) {
                let by_row = rounded(&scan, &format!("length(lower(letter)) * {step}@s"));
                assert_eq!(by_row, found, "{name}");
            }
        }
    }
}

#[test]
fn skipping_keeps_every_row_of_a_day_that_starts_twice() {
    // At a minute past midnight, the clocks went back into the day before.
    let change = second("2006-10-29T02:31:00Z");
    let seconds: Vec<i64> = (-150..150).map(|step| change + step * 1790).collect();
    let batch = instants(&seconds);
    let folder = Folder::new();
    let path = folder.path("instants.parquet");
    write(
        &path,
        &batch,
        WriterProperties::builder().set_max_row_group_row_count(Some(3)),
    );
    for text in [
        "floor(t, 1@d) = 2006-10-28T02:30:00Z",
        "floor(t, 1@d) = 2006-10-29T02:30:00Z",
        "ceil(t, 1@d) = 2006-10-29T03:30:00Z",
        "floor(t, 1@h) = 2006-10-26T02:30:00Z",
    ] {
        let [skipping, whole] = [Scan::parquet(&path), table_of(&batch)].map(|scan| {
            let scan = scan.time_zone("America/St_Johns").filter(condition(text));
            source_rows(&scan.collect().unwrap())
        });
        assert!(!whole.is_empty(), "{text}");
        assert_eq!(skipping, whole, "{text}");
    }
}

#[test]
fn a_zone_that_the_system_lacks_is_built_in() {
    let folder = Folder::new();
    // A database of one file, which names no real zone.
    folder.file("zones/Nowhere", "TZif");
    folder.file("data.csv", "t\n2024-07-01T00:00:00Z\n");
    let output = folder
        .tamis()
        .env("TZDIR", folder.path("zones"))
        .args([
            "count",
            "data.csv",
            "--time-zone",
            "Asia/Tokyo",
            "-w",
            "hour(t) = 9",
        ])
        .output()
        .unwrap();
    assert_eq!(output.stdout, b"1\n", "{output:?}");
}
