//! A small column store that uses the VM of tamis for its `WHERE`: `cargo run --example embedded`,
//! or with a condition of your own after `--`.
//!
//! The store owns its memory, its threads and its results. From tamis it takes the syntax of
//! conditions, the check of their names, types and units, and the kernels. Nothing is copied, and
//! no file is opened: the text of a condition cannot name one.

use std::{process::ExitCode, thread};

use tamis::{Batch, Column, Condition, Program, Schema};

/// What the store's columns mean. A `?` marks the one that has a bitmap.
const SCHEMA: &str = "
    id: Int64
    site: String
    temperature: Float32@degC?
";

const DEFAULT_CONDITION: &str = "temperature >= 95@degF and site != 'lima' and id % 10000 < 100";

const SITES: [&str; 3] = ["oslo", "lima", "pune"];
const SEGMENTS: i64 = 8;
const SEGMENT_ROWS: i64 = 10_000;
const THREADS: usize = 2;

/// Some rows, in the layout that the store has chosen for itself.
#[derive(Default)]
struct Segment {
    ids: Vec<i64>,
    /// Site `i` is `site_bytes[site_offsets[i]..site_offsets[i + 1]]`.
    site_offsets: Vec<u32>,
    site_bytes: Vec<u8>,
    temperatures: Vec<f32>,
    /// One bit for each row, which is set if it has a temperature.
    has_temperature: Vec<u8>,
}

impl Segment {
    /// Made-up readings. Every seventh has no temperature.
    fn generate(first_id: i64) -> Self {
        let mut segment = Self {
            site_offsets: vec![0],
            has_temperature: vec![0; (SEGMENT_ROWS as usize).div_ceil(8)],
            ..Self::default()
        };
        for (row, id) in (first_id..first_id + SEGMENT_ROWS).enumerate() {
            segment.ids.push(id);
            segment.site_bytes.extend(SITES[id as usize % 3].bytes());
            segment.site_offsets.push(segment.site_bytes.len() as u32);
            segment.temperatures.push((id % 40) as f32);
            segment.has_temperature[row / 8] |= u8::from(id % 7 != 0) << (row % 8);
        }
        segment
    }

    /// Lends the columns. The batch checks their lengths and layouts against the schema.
    fn batch(&self, schema: &Schema) -> tamis::Result<Batch<'_>> {
        let columns = [
            Column::from(&self.ids),
            Column::from_offsets(&self.site_offsets, &self.site_bytes),
            Column::from(&self.temperatures).with_present(&self.has_temperature),
        ];
        Batch::new(schema, columns)
    }
}

struct Store {
    schema: Schema,
    segments: Vec<Segment>,
}

impl Store {
    fn generate() -> tamis::Result<Self> {
        let first_ids = (0..SEGMENTS).map(|number| number * SEGMENT_ROWS);
        Ok(Self {
            schema: SCHEMA.parse()?,
            segments: first_ids.map(Segment::generate).collect(),
        })
    }

    /// `SELECT id WHERE condition`.
    fn select_ids(&self, condition: &str) -> tamis::Result<Vec<i64>> {
        // Once for each query: parse and compile. Every mistake in the text shows here.
        let program = condition.parse::<Condition>()?.bind(&self.schema)?;
        let share = self.segments.len().div_ceil(THREADS);
        thread::scope(|scope| {
            let mut workers = Vec::new();
            for segments in self.segments.chunks(share) {
                workers.push(scope.spawn(|| self.filter(&program, segments)));
            }
            let mut ids = Vec::new();
            for worker in workers {
                ids.extend(worker.join().expect("a worker has panicked")?);
            }
            Ok(ids)
        })
    }

    fn filter(&self, program: &Program, segments: &[Segment]) -> tamis::Result<Vec<i64>> {
        // Once for each thread: the registers. After its first batch, it allocates nothing.
        let mut evaluator = program.evaluator();
        let mut ids = Vec::new();
        for segment in segments {
            // Once for each batch: a bit for each row that matches.
            let kept = evaluator.keep(&segment.batch(&self.schema)?)?;
            ids.extend(kept.ones().map(|row| segment.ids[row]));
        }
        Ok(ids)
    }
}

fn main() -> ExitCode {
    let typed = std::env::args().nth(1);
    let condition = typed.as_deref().unwrap_or(DEFAULT_CONDITION);
    match Store::generate().and_then(|store| store.select_ids(condition)) {
        Ok(ids) => {
            println!("{} rows match: {condition}", ids.len());
            println!("the first are {:?}", &ids[..ids.len().min(5)]);
            ExitCode::SUCCESS
        }
        Err(error) => {
            // The alternate form adds the advice, such as the nearest name of a column.
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

#[test]
fn the_store_selects_the_rows_that_a_loop_does() {
    // 95 °F is 35 °C.
    let matches = |id: &i64| id % 7 != 0 && id % 40 >= 35 && id % 3 != 1 && id % 10_000 < 100;
    let expected: Vec<i64> = (0..SEGMENTS * SEGMENT_ROWS).filter(matches).collect();
    let store = Store::generate().unwrap();
    assert_eq!(store.select_ids(DEFAULT_CONDITION).unwrap(), expected);
    assert_eq!(
        store.select_ids("temp > 1").unwrap_err().code(),
        "condition"
    );
}
