//! `peak_bytes` is honest: a counting allocator sees no more than that and a small constant.
#![allow(unsafe_code)]

use std::{
    alloc::{GlobalAlloc, Layout, System},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use tamis::{Batch, Column, Format, Receipt, Result, Scan, Schema};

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

fn measured<T>(work: impl FnOnce() -> T) -> (T, usize) {
    let before = USED.load(Relaxed);
    PEAK.store(before, Relaxed);
    (work(), PEAK.load(Relaxed) - before)
}

type Job = fn(&Scan) -> Result<Receipt>;

/// One test, so that nothing else allocates meanwhile.
#[test]
fn a_run_allocates_what_it_says() {
    let (folder, schema) = (
        tempfile::tempdir().unwrap(),
        "n: Int64 \n x: Float64@m? \n s: String"
            .parse::<Schema>()
            .unwrap(),
    );
    let source = |name: &str, rows: usize| {
        let csv: String = (0..rows)
            .map(|n| format!("{n},{}.5,\"text \"\"{}\"\"\"\n", n % 977, n % 5003))
            .collect();
        std::fs::write(folder.path().join(name), format!("n,x,s\n{csv}")).unwrap();
        Scan::csv(folder.path().join(name), schema.clone())
            .filter("x > 1@ft or s like '%7%'".parse().unwrap())
    };
    let (csv, parquet) = (source("a.csv", 60_000), folder.path().join("a.parquet"));
    csv.clone()
        .memory_bytes(4 << 20)
        .write_parquet(&parquet)
        .unwrap();
    let jobs: [(&str, Job); 9] = [
        ("count", Scan::run),
        ("summarize", |scan| {
            Ok(scan
                .clone()
                .convert("x", "km".parse()?)
                .summarize()?
                .receipt()
                .clone())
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
    for (scan, budgets) in [
        (csv.clone(), [64 << 10, 4 << 20, 256 << 20]),
        (Scan::parquet(parquet), [2 << 20, 8 << 20, 256 << 20]),
    ] {
        for (budget, (name, job)) in budgets
            .into_iter()
            .flat_map(|budget| jobs.map(|job| (budget, job)))
        {
            let (receipt, real) =
                measured(|| job(&scan.clone().memory_bytes(budget).threads(2)).expect(name));
            assert!(
                real <= receipt.peak_bytes() as usize + UNCOUNTED_BYTES,
                "{name} in {budget}: {real} against {}",
                receipt.peak_bytes()
            );
        }
    }

    let peaks = [csv, source("b.csv", 600_000)]
        .map(|scan| measured(move || scan.threads(1).summarize().unwrap().rows()).1);
    assert!(
        peaks[1] <= peaks[0] + peaks[0] / 10,
        "streaming memory grows with rows: {peaks:?}"
    );

    let (ints, floats, texts) = (vec![1i64; 10_000], vec![2.0; 10_000], vec!["a"; 10_000]);
    let batch = Batch::new(
        &schema,
        [
            Column::from(&ints),
            Column::from(&floats),
            Column::from(&texts),
        ],
    )
    .unwrap();
    let mut evaluator = "n in (1, 5) and (x > 1@m or s = 'b')"
        .parse::<tamis::Condition>()
        .unwrap()
        .bind(&schema)
        .unwrap()
        .evaluator();
    evaluator.keep(&batch).unwrap();
    assert_eq!(
        measured(|| evaluator.keep(&batch).unwrap().count()),
        (10_000, 0)
    );
}
