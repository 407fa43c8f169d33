//! Counts the instructions of whole scans under Callgrind. The counts do not depend on what else
//! the machine is doing, so they show a change of a few percent that timings would hide. Callgrind
//! has no AVX-512, so this measures AVX2.
//!
//! `TAMIS_DATA` names a folder of the scoreboard's tables, such as `data/100MB`. Each scan reads
//! the first 50 MB of a CSV file, so its count over 50 million is the instructions for each byte.

use std::{fs::File, io::Read, path::PathBuf};

use gungraun::prelude::*;
use tamis::{Format, Scan};
use tempfile::NamedTempFile;
use toml::Table;

const BYTES: u64 = 50_000_000;

/// A scan that keeps about half of a table, and the file that it reads.
struct Workload {
    scan: Scan,
    _file: NamedTempFile,
}

/// The whole records among the first bytes of a file.
fn first_records(path: PathBuf) -> NamedTempFile {
    let mut text = Vec::new();
    File::open(path)
        .unwrap()
        .take(BYTES)
        .read_to_end(&mut text)
        .unwrap();
    let mut is_quoted = false;
    let mut end = 0;
    for (at, &byte) in text.iter().enumerate() {
        is_quoted ^= byte == b'"';
        if byte == b'\n' && !is_quoted {
            end = at + 1;
        }
    }
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, &text[..end]).unwrap();
    file
}

fn workload(name: &str) -> Workload {
    let tables: Table = include_str!("scoreboard/tables.toml").parse().unwrap();
    let table = &tables[name];
    let column = table["x"].as_str().unwrap();
    let median = table["usual"].as_integer().unwrap();
    let condition = format!("{column} > {median}").parse().unwrap();
    let folder = std::env::var_os("TAMIS_DATA").expect("TAMIS_DATA names the folder of the tables");
    let file = first_records(PathBuf::from(folder).join(format!("{name}.csv")));
    Workload {
        scan: Scan::open(file.path()).threads(1).filter(condition),
        _file: file,
    }
}

#[library_benchmark(setup = workload)]
#[bench::films("films")]
#[bench::hotels("hotels")]
#[bench::wages("wages")]
#[bench::airports("airports")]
#[bench::tweets("tweets")]
#[bench::weather("weather")]
fn count(workload: Workload) -> u64 {
    workload.scan.count().unwrap()
}

#[library_benchmark(setup = workload)]
#[bench::films("films")]
#[bench::hotels("hotels")]
fn summary(workload: Workload) -> u64 {
    workload.scan.summarize().unwrap().rows()
}

#[library_benchmark(setup = workload)]
#[bench::films("films")]
#[bench::hotels("hotels")]
fn to_csv(workload: Workload) -> u64 {
    let receipt = workload.scan.write_to(std::io::sink(), Format::Csv);
    receipt.unwrap().rows()
}

library_benchmark_group!(name = scans, benchmarks = [count, summary, to_csv]);
main!(
    config = LibraryBenchmarkConfig::default().pass_through_env("TAMIS_DATA"),
    library_benchmark_groups = scans
);
