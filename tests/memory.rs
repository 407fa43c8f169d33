//! `peak_bytes` is honest: a counting allocator sees no more than that and a small constant.
#![allow(unsafe_code)]

use std::{
    alloc::{GlobalAlloc, Layout, System},
    path::Path,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use tamis::{Batch, Column, Condition, Format, Receipt, Result, Scan, Schema};

/// For the plan, the header's names, the threads and the receipt, which the budget leaves out.
const UNCOUNTED_BYTES: usize = 32 << 10;

static USED: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: every call is passed on to the system's allocator unchanged. `realloc` is left to its
// default, which holds both blocks at once, as the budget assumes.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK.fetch_max(
            USED.fetch_add(layout.size(), Relaxed) + layout.size(),
            Relaxed,
        );
        // SAFETY: the caller upholds the contract of `alloc`.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        USED.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller upholds the contract of `dealloc`.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The result of `work`, and the most bytes that it held at once.
fn measured<T>(work: impl FnOnce() -> T) -> (T, usize) {
    let before = USED.load(Relaxed);
    PEAK.store(before, Relaxed);
    let result = work();
    (result, PEAK.load(Relaxed) - before)
}

type Job = fn(&Scan) -> Result<Receipt>;

const JOBS: [(&str, Job); 9] = [
    ("count", Scan::run),
    ("summarize", |scan| {
        let summary = scan.clone().convert("x", "km".parse()?).summarize()?;
        Ok(summary.receipt().clone())
    }),
    ("CSV", |scan| scan.write_to(std::io::sink(), Format::Csv)),
    ("JSON", |scan| scan.write_to(std::io::sink(), Format::Jsonl)),
    ("collect", |scan| Ok(scan.collect()?.receipt())),
    ("tally", |scan| Ok(scan.tally(["n"])?.receipt())),
    ("group", |scan| Ok(scan.group_by(["s"])?.table().receipt())),
    ("align", |scan| Ok(scan.align(scan, ["n"])?.receipts().0)),
    ("Parquet", |scan| {
        scan.clone()
            .memory_bytes(8 << 20)
            .write_to(std::io::sink(), Format::Parquet)
    }),
];

fn schema() -> Schema {
    "n: Int64 \n x: Float64@m? \n s: String".parse().unwrap()
}

/// Writes a CSV file, and gives a filtered scan of it.
fn csv_scan(path: &Path, rows: usize) -> Scan {
    let mut csv = "n,x,s\n".to_string();
    for n in 0..rows {
        csv += &format!("{n},{}.5,\"text \"\"{}\"\"\"\n", n % 977, n % 5003);
    }
    std::fs::write(path, csv).unwrap();
    Scan::csv(path, schema()).filter("x > 1@ft or s like '%7%'".parse().unwrap())
}

/// One test, so that nothing else allocates meanwhile.
#[test]
fn a_run_allocates_what_it_says() {
    let folder = tempfile::tempdir().unwrap();
    let csv = csv_scan(&folder.path().join("a.csv"), 60_000);
    let parquet = folder.path().join("a.parquet");
    csv.clone()
        .memory_bytes(4 << 20)
        .write_parquet(&parquet)
        .unwrap();

    assert_receipts_are_honest(&csv, [64 << 10, 4 << 20, 256 << 20]);
    assert_receipts_are_honest(&Scan::parquet(parquet), [2 << 20, 8 << 20, 256 << 20]);
    assert_streaming_does_not_grow(csv, csv_scan(&folder.path().join("b.csv"), 600_000));
    assert_a_warm_evaluator_does_not_allocate();
}

fn assert_receipts_are_honest(scan: &Scan, budgets: [usize; 3]) {
    for budget in budgets {
        for (name, job) in JOBS {
            let (receipt, real) =
                measured(|| job(&scan.clone().memory_bytes(budget).threads(2)).expect(name));
            let stated = receipt.peak_bytes() as usize;
            assert!(
                real <= stated + UNCOUNTED_BYTES,
                "{name} in {budget}: {real} against {stated}"
            );
        }
    }
}

fn assert_streaming_does_not_grow(short: Scan, long: Scan) {
    let (_, short_peak) = measured(|| short.threads(1).summarize().unwrap().rows());
    let (_, long_peak) = measured(|| long.threads(1).summarize().unwrap().rows());
    assert!(
        long_peak <= short_peak + short_peak / 10,
        "streaming memory grows from {short_peak} to {long_peak}"
    );
}

fn assert_a_warm_evaluator_does_not_allocate() {
    const ROWS: usize = 10_000;
    let ints = vec![1i64; ROWS];
    let floats = vec![2.0; ROWS];
    let texts = vec!["a"; ROWS];
    let columns = [
        Column::from(&ints),
        Column::from(&floats),
        Column::from(&texts),
    ];
    let batch = Batch::new(&schema(), columns).unwrap();
    let condition: Condition = "n in (1, 5) and (x > 1@m or s = 'b')".parse().unwrap();
    let mut evaluator = condition.bind(batch.schema()).unwrap().evaluator();
    evaluator.keep(&batch).unwrap();

    let (kept, bytes) = measured(|| evaluator.keep(&batch).unwrap().count());
    assert_eq!(kept, ROWS);
    assert_eq!(bytes, 0);
}
