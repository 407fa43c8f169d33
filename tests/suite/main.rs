//! Every test that needs no allocator of its own, in one program so that it links once.

#[path = "../oracle/mod.rs"]
mod oracle;

mod arrow;
mod cases;
mod conditions;
mod corpus;
mod csv;
mod evidence;
mod faults;
mod frames;
mod grouping;
mod inference;
mod manual;
mod parquet;
mod parts;
mod stored;
mod tables;
mod widening;

use std::path::PathBuf;

use oracle::Dice;
use proptest::test_runner::{Config, RngSeed, TestError, TestRunner};

/// Checks a property on seeded cases. `TAMIS_CASES=10` runs ten times as many.
#[track_caller]
fn property(cases: u32, check: impl Fn(&mut Dice)) {
    let times = std::env::var("TAMIS_CASES").map_or(1, |times| times.parse().unwrap());
    let config = Config {
        cases: cases * times,
        rng_seed: RngSeed::Fixed(times.into()),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Config::default()
    };
    let result = TestRunner::new(config).run(&proptest::num::u64::ANY, |seed| {
        check(&mut Dice::seeded(seed));
        Ok(())
    });
    if let Err(TestError::Fail(_, seed)) = result {
        panic!("the property fails for Dice::seeded({seed})");
    }
    result.unwrap();
}

/// A folder that is removed when it is dropped.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn file(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
        self.path(name)
    }

    fn names(&self) -> Vec<String> {
        let mut names: Vec<String> = std::fs::read_dir(&self.0)
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    fn tamis(&self) -> std::process::Command {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_tamis"));
        command.current_dir(&self.0);
        command
    }
}

/// The kept rows as CSV.
#[track_caller]
fn csv_of(scan: &tamis::Scan) -> String {
    let mut csv = Vec::new();
    scan.write_to(&mut csv, tamis::Format::Csv).unwrap();
    String::from_utf8(csv).unwrap()
}

/// Rows of a number, a float, a site out of seven and a text that needs quotes.
fn readings(rows: usize) -> (String, tamis::Schema) {
    let row = |n: usize| {
        format!(
            "{n},{},s{},\"say \"\"{n}\"\",\nok\"\n",
            if n % 11 == 3 {
                String::new()
            } else {
                format!("{}e{}", n * 7919 % 1000, n % 17)
            },
            n * n % 7
        )
    };
    (
        "n,x,site,note\n".to_string() + &(0..rows).map(row).collect::<String>(),
        "n: Int64\nx: Float64?\nsite: String\nnote: String"
            .parse()
            .unwrap(),
    )
}
