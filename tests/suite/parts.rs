//! A scan in parts equals the scan.

use std::{
    fs::File,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use proptest::collection::vec;
use tamis::{Format, Merged, Outcome, Part, Probe, Result, Scan, col};

use crate::{
    Folder, csv_of,
    oracle::{
        self,
        generate::{Damage, damaged},
    },
    property, readings,
};

/// Everything travels as JSON, as it would between processes.
fn in_parts(
    scan: &Scan,
    bytes: u64,
    job: impl Fn(usize, Part) -> Result<Outcome>,
) -> Result<Merged> {
    let parts: Vec<Part> = scan
        .split_unaligned(bytes)?
        .iter()
        .map(|part| Part::from_json(&part.to_json()?))
        .collect::<Result<_>>()?;
    let probes: Vec<Probe> = parts
        .iter()
        .map(|part| Probe::from_json(&part.probe()?.to_json()?))
        .collect::<Result<_>>()?;
    let outcomes = Part::align(parts, &probes)?
        .into_iter()
        .enumerate()
        .map(|(number, part)| Outcome::from_json(&job(number, part)?.to_json()?));
    scan.merge(outcomes.collect::<Result<Vec<_>>>()?)
}

#[test]
fn parts_merge_to_the_same_bits() {
    let (csv, _) = readings(700);
    let folder = Folder::new();
    let csv_scan = Scan::open(tamis::Input::all([
        folder.file("a.csv", format!("a \"title\n{csv}")),
        folder.file("b.csv", format!("\n{csv}")),
    ]));
    let csv_scan = csv_scan.dialect(tamis::Dialect::new().skip_lines(1));
    for name in ["all/k=1/a.parquet", "all/k=2/a.parquet"] {
        let batches: Vec<_> = csv_scan
            .to_arrow()
            .unwrap()
            .map(std::result::Result::unwrap)
            .collect();
        oracle::pruning::write(
            &folder.file(name, ""),
            &batches[0],
            parquet::file::properties::WriterProperties::builder()
                .set_max_row_group_row_count(Some(90)),
        );
    }
    let scans = [csv_scan, Scan::open(folder.path("all"))];
    for (scan, bytes) in scans
        .iter()
        .flat_map(|scan| [300, 4000, 1 << 20].map(|bytes| (scan, bytes)))
    {
        let scan = scan.clone().filter(col("x").gt(500));
        assert_eq!(
            in_parts(&scan, bytes, |_, part| part.summarize())
                .unwrap()
                .summary()
                .unwrap()
                .to_json(),
            scan.summarize().unwrap().to_json()
        );
        let merged = in_parts(&scan, bytes, |_, part| part.tally(["site", "x"])).unwrap();
        let whole = scan.tally(["site", "x"]).unwrap();
        assert_eq!(
            csv_of(&merged.tally().unwrap().scan()),
            csv_of(&whole.scan())
        );
        assert_eq!(
            oracle::source_rows(merged.tally().unwrap()),
            oracle::source_rows(&whole)
        );
        let out = Folder::new();
        let written = in_parts(&scan, bytes, |number, part| {
            part.write(out.path(&format!("{number:05}.csv")), Format::Csv)
        })
        .unwrap();
        assert_eq!(
            csv_of(&Scan::csv(out.path(""), scan.schema().unwrap())),
            csv_of(&scan)
        );
        assert_eq!(written.receipt().sources().count(), 2);
    }
}

#[test]
fn a_fault_has_the_same_record_in_parts() {
    let (csv, schema) = readings(200);
    let folder = Folder::new();
    property(
        60,
        (vec(Damage::strategy(), 1..=3), 20..920u64),
        |(damage, part_bytes)| {
            let scan = Scan::csv(folder.file("a.csv", damaged(&csv, &damage)), schema.clone());
            let place = |error: tamis::Error| {
                (
                    error.code(),
                    error.record(),
                    error.line(),
                    error.column(),
                    error.path().map(ToOwned::to_owned),
                )
            };
            let merged = in_parts(&scan, part_bytes, |_, part| part.count());
            assert_eq!(
                merged.map(|merged| merged.receipt().rows()).map_err(place),
                scan.count().map_err(place)
            );
        },
    );
}

#[test]
fn a_part_whose_file_has_changed_is_an_error() {
    let folder = Folder::new();
    let scan = Scan::open(folder.file("a.csv", "n\n1\n2\n3\n"));
    let parts = scan.split(4).unwrap();
    folder.file("a.csv", "n\n1\n2\n3\n4\n");
    assert_eq!(
        scan.merge(parts.iter().map(|part| part.count().unwrap()))
            .unwrap_err()
            .code(),
        "changed"
    );
    assert!(scan.split_unaligned(4).unwrap()[0].count().is_err());
}

#[test]
fn a_copy_with_another_time_is_the_same_file_and_an_edit_is_not() {
    let folder = Folder::new();
    let past = UNIX_EPOCH + Duration::from_secs(1_000_000);
    let whole_seconds = past + Duration::from_secs(1000);
    let future = SystemTime::now() + Duration::from_secs(1000);
    let replace = |text: &str, time| {
        let file = File::options().write(true).open(folder.file("a.csv", text));
        file.unwrap().set_modified(time).unwrap();
    };
    // Only samples of the larger file are compared.
    for (rows, is_sampled) in [(1000, false), (400_000, true)] {
        let text = format!("n\n{}", "123\n".repeat(rows));
        replace(&text, whole_seconds + Duration::from_millis(500));
        let scan = Scan::open(folder.path("a.csv"));
        let parts = scan.split_unaligned(1 << 20).unwrap();
        let count = || -> Result<u64> {
            let probes = parts.iter().map(Part::probe).collect::<Result<Vec<_>>>()?;
            let parts = Part::align(parts.clone(), &probes)?;
            let merged = scan.merge(parts.iter().map(|part| part.count().unwrap()))?;
            Ok(merged.receipt().rows())
        };
        replace(&text, whole_seconds);
        assert_eq!(count().unwrap(), rows as u64);
        replace(&text.replacen("123", "124", 1), whole_seconds);
        assert_eq!(count().unwrap_err().code(), "changed");
        for other_time in [past, future] {
            replace(&text, other_time);
            assert_eq!(count().is_err(), is_sampled);
        }
    }
}
