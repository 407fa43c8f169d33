//! Counts the instructions of whole scans under Callgrind. The counts do not depend on what else
//! the machine is doing, so they show a change of a few percent that timings would hide. Callgrind
//! has no AVX-512, so this measures AVX2.
//!
//! Each workload of `exports.toml` and `workloads.toml` is run on the first 50 MB of its CSV file,
//! which is in the folder `TAMIS_DATA`. The count over 50 million is the instructions for each
//! byte.

use std::{fs::File, io::Read, path::PathBuf};

use gungraun::prelude::*;
use tamis::{Format, Scan, Schema};
use tempfile::NamedTempFile;
use toml::{Table, Value};

const BYTES: u64 = 50_000_000;

struct Workload {
    scan: Scan,
    action: String,
    _file: NamedTempFile,
}

fn definition(name: &str) -> Table {
    let files = [include_str!("exports.toml"), include_str!("workloads.toml")];
    let tables = files.map(|text| text.parse::<Table>().unwrap());
    let mut workloads = tables
        .iter()
        .flat_map(|table| table["workload"].as_array().unwrap());
    workloads
        .find(|workload| workload["name"].as_str() == Some(name))
        .unwrap()
        .as_table()
        .unwrap()
        .clone()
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
    let definition = definition(name);
    let text = |key: &str| definition.get(key).and_then(Value::as_str);
    let folder = PathBuf::from(
        std::env::var_os("TAMIS_DATA").expect("TAMIS_DATA names the folder of the data"),
    );
    let base = folder.join(text("dataset").unwrap_or(name));
    let file = first_records(base.with_extension("csv"));
    let mut scan = match text("dataset") {
        Some(_) => Scan::csv(
            file.path(),
            Schema::from_path(base.with_extension("schema")).unwrap(),
        ),
        None => Scan::open(file.path()),
    };
    scan = scan
        .threads(1)
        .filter(text("where").unwrap().parse().unwrap());
    if let Some(column) = text("column") {
        scan = scan.select([column]);
    }
    if let Some(columns) = definition.get("columns").and_then(Value::as_array) {
        scan = scan.select(columns.iter().filter_map(Value::as_str));
    }
    Workload {
        scan,
        action: text("action").unwrap_or("count").into(),
        _file: file,
    }
}

#[library_benchmark(setup = workload)]
#[bench::r_flights("r_flights")]
#[bench::late_na("late_na")]
#[bench::late_null("late_null")]
#[bench::pandas_log("pandas_log")]
#[bench::excel_europe("excel_europe")]
#[bench::excel_us("excel_us")]
#[bench::database("database")]
#[bench::all_quoted("all_quoted")]
#[bench::sparse("sparse")]
#[bench::airports("airports")]
#[bench::birdstrikes("birdstrikes")]
#[bench::penguins_raw("penguins_raw")]
#[bench::seattle_weather("seattle-weather")]
#[bench::unemployment("unemployment")]
#[bench::us_employment("us-employment")]
#[bench::sensors_selective("sensors_selective")]
#[bench::sensors_mean("sensors_mean")]
#[bench::sensors_write("sensors_write")]
#[bench::floats_columns("floats_columns")]
#[bench::quoted_write("quoted_write")]
#[bench::wide_mean("wide_mean")]
#[bench::lineitem_q6("lineitem_q6")]
#[bench::lineitem_q12("lineitem_q12")]
fn scan(workload: Workload) -> u64 {
    match workload.action.as_str() {
        "count" => workload.scan.count().unwrap(),
        "mean" => workload.scan.summarize().unwrap().rows(),
        _ => workload
            .scan
            .write_to(std::io::sink(), Format::Csv)
            .unwrap()
            .rows(),
    }
}

library_benchmark_group!(name = scans, benchmarks = scan);
main!(
    config = LibraryBenchmarkConfig::default().pass_through_env("TAMIS_DATA"),
    library_benchmark_groups = scans
);
