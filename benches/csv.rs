//! The tokenizer beside `csv-core`, each field checker and decoder, and whole scans.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use tamis::{Format, Scan, Schema};
use tamis_core::{budget::Budget, simd::Level};
use tamis_parser::{
    csv::{ChunkText, FILLER, Index, PADDING},
    dialect::{Dialect, Rules},
};

const ROWS: u64 = 200_000;

/// A name, a type, a test that needs every value, and the text of a field from a random number.
type Kind = (&'static str, &'static str, &'static str, fn(u64) -> String);

const KINDS: [Kind; 8] = [
    ("short integer", "Int64", "> 5", |n| (n % 2000).to_string()),
    ("long integer", "Int64", "> 5", |n| (n >> 8).to_string()),
    ("short float", "Float64", "> 5", |n| {
        ((n % 9000) as f64 / 100.0).to_string()
    }),
    ("long float", "Float64", "> 0.5", |n| {
        (n as f64 / u64::MAX as f64).to_string()
    }),
    ("bool", "Bool", "= true", |n| (n % 3 > 0).to_string()),
    ("date", "Date", "> 2000-01-01", |n| {
        format!("{}-{:02}-{:02}", 1990 + n % 31, 1 + n % 12, 1 + n % 27)
    }),
    ("instant", "DateTime", "> 2024-01-01T12:00:00Z", |n| {
        format!("2024-01-01T{:02}:00:{:02}.{:03}Z", n % 23, n % 59, n % 997)
    }),
    ("text", "String", "= 'oslo'", |n| {
        ["oslo", "lima", "\"rio, de janeiro\""][n as usize % 3].into()
    }),
];

fn table(kinds: &[Kind], rows: u64) -> (String, Schema) {
    let names: Vec<String> = (0..kinds.len())
        .map(|column| format!("c{column}"))
        .collect();
    let row = |row: u64| {
        kinds
            .iter()
            .map(|kind| kind.3(row.wrapping_mul(0x9e37_79b9_7f4a_7c15)))
            .collect::<Vec<_>>()
            .join(",")
            + "\n"
    };
    let schema: String = names
        .iter()
        .zip(kinds)
        .map(|(name, kind)| format!("{name}: {}\n", kind.1))
        .collect();
    (
        names.join(",") + "\n" + &(1..=rows).map(row).collect::<String>(),
        schema.parse().unwrap(),
    )
}

fn scan_of(kinds: &[Kind]) -> (Scan, tempfile::NamedTempFile, u64) {
    let ((csv, schema), file) = (table(kinds, ROWS), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, &csv).unwrap();
    (
        Scan::csv(file.path(), schema).threads(1),
        file,
        csv.len() as u64,
    )
}

fn tokenizer(criterion: &mut Criterion) {
    let (csv, rules) = (
        table(&KINDS, 1000).0,
        Rules::new(&Dialect::default()).unwrap(),
    );
    let (padded, mut index) = (
        [csv.as_bytes(), &[FILLER; PADDING]].concat(),
        Index::new(KINDS.len(), &Budget::unlimited()),
    );
    let mut group = criterion.benchmark_group("tokenizer");
    group.throughput(Throughput::Bytes(csv.len() as u64));
    group.bench_function("tamis", |bencher| {
        let text = ChunkText {
            level: Level::best(),
            rules: &rules,
            data: &padded,
            len: csv.len(),
        };
        bencher.iter(|| {
            index.find_ends(text).unwrap();
            index.find_rows(text, None, false).unwrap();
        })
    });
    let mut reader = csv_core::Reader::new();
    group.bench_function("csv-core", |bencher| {
        bencher.iter(|| {
            let (mut rest, mut fields, mut ends) = (csv.as_bytes(), [0; 512], [0; 16]);
            while !rest.is_empty() {
                rest = &rest[reader.read_record(rest, &mut fields, &mut ends).1..];
            }
        })
    });
}

fn fields(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("field");
    group.throughput(Throughput::Elements(ROWS));
    for kind in KINDS {
        let (scan, _file, _) = scan_of(&[kind]);
        let tested = scan
            .clone()
            .filter(format!("c0 {}", kind.2).parse().unwrap());
        group.bench_function(format!("check {}", kind.0), |bencher| {
            bencher.iter(|| scan.count().unwrap())
        });
        group.bench_function(format!("decode {}", kind.0), |bencher| {
            bencher.iter(|| tested.count().unwrap())
        });
    }
}

fn scans(criterion: &mut Criterion) {
    let (scan, _file, bytes) = scan_of(&KINDS);
    let condition: tamis::Condition = "c2 > 45 and c7 = 'oslo'".parse().unwrap();
    let (filtered, spilled) = (
        scan.clone().filter(condition.clone()),
        scan.clone()
            .memory_bytes(2 << 20)
            .collect()
            .unwrap()
            .filter(condition),
    );
    let mut group = criterion.benchmark_group("scan");
    group.throughput(Throughput::Bytes(bytes)).sample_size(20);
    group.bench_function("count", |bencher| {
        bencher.iter(|| filtered.count().unwrap())
    });
    group.bench_function("count a spilled table", |bencher| {
        bencher.iter(|| spilled.count().unwrap())
    });
    group.bench_function("summarize", |bencher| {
        bencher.iter(|| filtered.summarize().unwrap())
    });
    group.bench_function("write", |bencher| {
        bencher.iter(|| scan.write_to(std::io::sink(), Format::Csv).unwrap())
    });
    group.bench_function("collect", |bencher| {
        bencher.iter(|| scan.collect().unwrap())
    });
}

criterion_group!(benches, tokenizer, fields, scans);
criterion_main!(benches);
