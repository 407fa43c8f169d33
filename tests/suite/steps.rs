//! The order of steps: each sees the columns as they are at its place, and any can follow any other.

use std::{fs, io::Write, process::Stdio};

use proptest::{collection::vec, option, prelude::*, sample::select};
use tamis::{Aggregate, Aggregation, Dialect, Format, Scan, SortKey, WriteOptions, col};
use tamis_executor::{
    distributed::Job,
    exec::source::RunOptions,
    plan::{self, Stage},
};

use crate::{
    Folder, csv_of,
    oracle::steps::{Grouping, State, Step},
    property,
};

const NAMES: [&str; 3] = ["a", "b", "c"];

/// Turns some numbers into a step that is valid in a state, if they stand for one.
fn step_of([kind, x, y, z]: [usize; 4], state: &State, earlier: &[Step]) -> Option<Step> {
    let State {
        selected, known, ..
    } = state;
    let any = |number: usize| known[number % known.len()].clone();
    let shown = |number: usize| selected[number % selected.len()].clone();
    let name = ["a", "b", "c", "d", "e"][z % 5].to_string();
    let grouping = match y % 3 {
        0 => Grouping::Key(any(x)),
        1 => Grouping::Runs(any(x)),
        _ => Grouping::Windows(1 + z % 2),
    };
    Some(match kind % 20 {
        0..=2 => Step::Filter(any(x), y as i64 % 5 - 3),
        3..=5 => Step::Add(name, any(x), any(y)),
        6 if shown(x) != shown(y) => Step::Rename(vec![(shown(x), shown(y)), (shown(y), shown(x))]),
        7 if !selected.contains(&name) => Step::Rename(vec![(shown(x), name)]),
        8 if any(x) != any(y) => Step::Select(vec![any(x), any(y)]),
        9 if selected.len() > 1 => Step::Drop(shown(x)),
        10 => Step::Fill(any(x), y as i64 % 3),
        11 if y % 2 == 0 => Step::DropMissing,
        11 if !earlier.iter().any(Step::is_stage) => Step::Invert,
        12 | 13 => Step::Sort(any(x), y % 2 == 0),
        14 => Step::Limit(x % 40),
        15 => Step::LimitPer(y % 4, any(x)),
        16 => Step::Distinct((y % 3 > 0).then(|| any(x)).into_iter().collect()),
        17 => Step::Aggregate(any(x), any(y)),
        18 => Step::Summary(grouping),
        // Groups by key refuse a missing key.
        19 if y % 3 > 0 => Step::Group(grouping),
        _ => return None,
    })
}

fn chain_of(choices: &[[usize; 4]]) -> Vec<Step> {
    let mut state = State::new(&NAMES, &[]);
    let mut steps = Vec::new();
    for &choice in choices {
        if let Some(step) = step_of(choice, &state, &steps) {
            state.apply(&step);
            steps.push(step);
        }
    }
    steps
}

fn grouping_of(grouping: &Grouping) -> plan::Grouping {
    match grouping.clone() {
        Grouping::Key(key) => plan::Grouping::Key(vec![key]),
        Grouping::Runs(key) => plan::Grouping::Runs(vec![key]),
        Grouping::Windows(size) => plan::Grouping::Windows(size as u64),
    }
}

/// A scan with one more step. `before` are the columns that it has selected.
fn with_step(scan: Scan, step: &Step, before: &[String]) -> Scan {
    match step.clone() {
        Step::Filter(name, low) => scan.filter(col(&name).gt(low)),
        Step::Add(name, left, right) => scan.add_column(name, col(&left) - col(&right)),
        Step::Rename(pairs) => scan.rename(pairs),
        Step::Select(names) => scan.select(names),
        Step::Drop(name) => scan.drop_columns([name]),
        Step::Fill(name, value) => scan.fill_missing(name, value),
        Step::DropMissing => scan.drop_missing(),
        Step::Invert => scan.dropped(),
        Step::Sort(name, true) => scan.sort([SortKey::descending(col(&name))]),
        Step::Sort(name, false) => scan.sort([col(&name) + 0]),
        Step::Limit(rows) => scan.limit(rows as u64),
        Step::LimitPer(rows, key) => scan.limit_per(rows as u64, [key]),
        Step::Distinct(key) => scan.distinct(key),
        Step::Aggregate(key, column) => scan.aggregate(
            Aggregation::new()
                .by_value("key", col(&key))
                .with(Aggregate::count_rows().named("rows"))
                .with(Aggregate::max(col(&column)).named("top")),
        ),
        Step::Summary(grouping) => {
            let grouping = grouping_of(&grouping);
            let key = grouping.key().first().map_or("window", String::as_str);
            let rows = if key == "rows" { "rows_" } else { "rows" };
            let scan = scan.stage(Stage::Summary(grouping.clone()));
            scan.select([key, rows])
                .rename([(key, "key"), (rows, "rows")])
        }
        Step::Group(grouping) => {
            let grouping = grouping_of(&grouping);
            let label = grouping.label();
            let others = before
                .iter()
                .map(String::as_str)
                .filter(|name| *name != "no");
            let scan = scan.stage(Stage::Group(grouping));
            scan.select([label].into_iter().chain(others))
                .rename([(label, "no")])
        }
    }
}

/// With `is_fused`, the planner gets the whole chain. Otherwise each stage is run on its own.
fn scan_of(mut scan: Scan, steps: &[Step], is_fused: bool) -> Scan {
    let mut state = State::new(&NAMES, &[]);
    for step in steps {
        scan = with_step(scan, step, &state.selected);
        state.apply(step);
        if !is_fused && step.is_stage() {
            scan = scan.collect().unwrap().scan();
        }
    }
    scan
}

fn text_of(scan: &Scan) -> String {
    let mut csv = Vec::new();
    let options = WriteOptions::new(Format::Csv).missing("NA");
    scan.write_to(&mut csv, options).unwrap();
    String::from_utf8(csv).unwrap()
}

#[test]
fn a_limit_for_each_key_after_a_sort_keeps_the_first_rows_of_each() {
    let value = option::weighted(0.9, -20..20i64);
    let rows = vec(vec(value, NAMES.len()), 0..600);
    property(
        60,
        (rows, 1..4usize, any::<bool>(), 1..4usize),
        |(rows, limit, is_descending, threads)| {
            let source = State::new(&NAMES, &rows);
            let steps = [
                Step::Sort("b".into(), is_descending),
                Step::LimitPer(limit, "a".into()),
            ];
            let folder = Folder::new();
            let schema = "a: Int64?\nb: Int64?\nc: Int64?".parse().unwrap();
            let csv = Scan::csv(folder.file("in.csv", source.csv()), schema);
            let csv = csv.dialect(Dialect::new().missing(["NA"]));
            let csv = csv
                .tuned(tamis_core::simd::Level::best(), Some(256))
                .threads(threads);
            let (result, dropped) = source.run(&steps);
            let scan = scan_of(csv, &steps, true).dropping_to(&folder.path("rest.csv"));
            assert_eq!(text_of(&scan), result.csv());
            let rest = fs::read_to_string(folder.path("rest.csv")).unwrap();
            assert_eq!(rest, dropped);
        },
    );
}

#[test]
fn the_dropped_rows_count_the_filters_after_a_sort_and_refuse_those_after_a_limit() {
    let folder = Folder::new();
    let scan = Scan::open(folder.file("in.csv", "a\n3\n1\n2\n")).filter(col("a").gt(1));
    let sorted = scan.sort([col("a")]);
    assert_eq!(
        csv_of(&sorted.clone().filter(col("a").gt(2)).dropped()),
        "a\n1\n2\n"
    );
    let late = sorted.limit(2).filter(col("a").gt(2)).dropped();
    assert!(
        late.count()
            .unwrap_err()
            .to_string()
            .contains("a filter follows")
    );
}

#[test]
fn the_first_rows_of_each_key_need_no_disk() {
    let folder = Folder::new();
    let rows = (0..200_000).map(|n| format!("{},{}\n", n % 5, n * 7919 % 100_003));
    let scan = Scan::open(folder.file("in.csv", format!("k,x\n{}", String::from_iter(rows))));
    let best = scan.sort([col("x")]).limit_per(2, ["k"]);
    assert_eq!(
        best.memory_bytes(4 << 20).disk_bytes(0).count().unwrap(),
        10
    );
}

#[test]
fn any_chain_gives_the_rows_of_its_steps_run_one_by_one() {
    let value = option::weighted(0.85, -3..4i64);
    let rows = vec(vec(value, NAMES.len()), 0..200);
    let choices = vec(
        any::<[u8; 4]>().prop_map(|bytes| bytes.map(usize::from)),
        1..10,
    );
    let resources = (
        1..4usize,
        select(vec![1usize << 19, 1 << 21, 1 << 28]),
        select(vec![7usize, 64, 4096]),
    );
    property(
        300,
        (rows, choices, resources),
        |(rows, choices, (threads, memory, batch_rows))| {
            let steps = chain_of(&choices);
            let source = State::new(&NAMES, &rows);
            let folder = Folder::new();
            let schema = "a: Int64?\nb: Int64?\nc: Int64?".parse().unwrap();
            let csv = Scan::csv(folder.file("in.csv", source.csv()), schema);
            let csv = csv.dialect(Dialect::new().missing(["NA"]));
            csv.write_parquet(folder.path("in.parquet")).unwrap();
            let parquet = Scan::open(folder.path("in.parquet"));
            let (result, dropped) = source.run(&steps);
            let expected = result.csv();

            let limited = |scan: &Scan| {
                let scan = scan
                    .clone()
                    .tuned(tamis_core::simd::Level::best(), Some(256));
                scan.threads(threads)
                    .memory_bytes(memory)
                    .batch_rows(batch_rows)
            };
            let whole = scan_of(limited(&csv), &steps, true);
            assert_eq!(text_of(&whole), expected, "{steps:?}");
            assert_eq!(whole.column_names().unwrap(), result.selected);
            assert_eq!(Scan::from_json(&whole.to_json().unwrap()).unwrap(), whole);
            for is_fused in [true, false] {
                let scan = scan_of(limited(&parquet).skipping(is_fused), &steps, is_fused);
                assert_eq!(text_of(&scan), expected, "{steps:?}");
            }

            let rest = folder.path("rest.csv");
            assert_eq!(
                text_of(&whole.clone().dropping_to(&rest)),
                expected,
                "{steps:?}"
            );
            assert_eq!(fs::read_to_string(rest).unwrap(), dropped, "{steps:?}");

            let can_be_shared = match steps.iter().position(Step::is_stage) {
                Some(first) => matches!(
                    steps[first..],
                    [Step::Aggregate(..) | Step::Limit(_), ..]
                        | [Step::Sort(..), Step::Limit(_), ..]
                ),
                None => true,
            };
            if can_be_shared {
                let (parts, _) = whole.split_for(300, &RunOptions::default()).unwrap();
                let probes: Vec<_> = parts.iter().map(|part| part.probe().unwrap()).collect();
                let parts = tamis::Part::align(parts, &probes).unwrap();
                let merged = whole.merge(parts.iter().map(|part| part.run(Job::Collect).unwrap()));
                assert_eq!(
                    text_of(&merged.unwrap().tally().unwrap().scan()),
                    expected,
                    "{steps:?}"
                );
            }
        },
    );
}

#[test]
fn a_name_that_does_not_exist_yet_means_the_next_column_that_gets_it() {
    let folder = Folder::new();
    let scan = Scan::open(folder.file("a.csv", "n,x\n1,1\n2,-2\n3,\n"));
    let both = scan.clone().filter(col("x").lt(0) & col("y").gt(0));
    let both = both
        .add_column("x", -col("x"))
        .add_column("y", col("x"))
        .add_column("y", col("n") - 9);
    assert_eq!(csv_of(&both), "n,x,y\n2,2,-7\n");
    let waiting = scan.clone().add_column("z", col("x") + col("y"));
    let waiting = waiting
        .add_column("x", col("n") * 100)
        .add_column("y", col("n") * 10);
    assert_eq!(csv_of(&waiting.select(["z"])), "z\n11\n18\n\n");
    let filled = scan
        .clone()
        .filter(col("y").eq(0))
        .fill_missing("y", 0)
        .add_column("y", col("x") * 2);
    assert_eq!(csv_of(&filled), "n,x,y\n3,,0\n");
    let circle = scan
        .add_column("p", col("q") + 1)
        .add_column("q", col("p") + 1);
    assert!(
        circle
            .count()
            .unwrap_err()
            .to_string()
            .contains("no column")
    );
}

#[test]
fn a_fill_and_a_conversion_are_shown_where_they_act() {
    let scan = Scan::open("examples/visits.csv")
        .filter(col("age").eq(0))
        .rename([("age", "years")])
        .fill_missing("years", 0);
    let lines = scan.describe().unwrap();
    assert_eq!(
        lines[1..],
        [
            "fill_missing age with 0",
            "filter age = 0",
            "rename age to years"
        ]
    );
    let plan = scan.explain().unwrap();
    assert!(
        plan.find("fill age with 0").unwrap() < plan.find("filter").unwrap(),
        "{plan}"
    );
    assert_eq!(scan.count().unwrap(), 1);
}

#[test]
fn the_columns_after_any_stage_are_known_without_reading_a_row() {
    let folder = Folder::new();
    let scan = Scan::csv(
        folder.path("absent.csv"),
        "k: String\nx: Int64".parse().unwrap(),
    );
    let runs = Stage::Summary(plan::Grouping::Runs(vec!["k".into()]));
    let scan = scan
        .distinct(["x"])
        .limit_per(1, ["k"])
        .stage(runs)
        .select(["run", "x_m*"]);
    let names = scan.column_names().unwrap();
    assert_eq!(names, ["run", "x_mean", "x_min", "x_max", "x_missing"]);
}

#[test]
fn the_stages_of_a_run_share_one_disk_allowance() {
    let folder = Folder::new();
    let (csv, schema) = crate::readings(20_000);
    let scan = Scan::csv(folder.file("a.csv", csv), schema).memory_bytes(1 << 20);
    let once = scan.distinct(["n"]);
    let spilled = once.run().unwrap().spilled_bytes();
    let twice = once.clone().distinct(["n"]);
    assert!(spilled > 0 && twice.run().unwrap().spilled_bytes() > spilled);
    // How keys are dealt to files is random, so what one stage spills varies a little.
    let allowance = spilled + spilled / 4;
    assert!(once.disk_bytes(allowance).run().is_ok());
    assert!(twice.disk_bytes(allowance).run().is_err());
}

#[test]
fn the_dropped_rows_of_a_pipe_need_no_disk_in_any_format() {
    let folder = Folder::new();
    let (csv, _) = crate::readings(3000);
    for name in ["rest.csv.gz", "rest.jsonl", "rest.parquet"] {
        let mut command = folder.tamis();
        command.args([
            "count",
            "-",
            "-w",
            "n < 10",
            "--disk",
            "0",
            "--dropped",
            name,
        ]);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        child
            .stdin
            .take()
            .unwrap()
            .write_all(csv.as_bytes())
            .unwrap();
        assert_eq!(child.wait_with_output().unwrap().stdout, b"10\n");
        let rest = Scan::open(folder.path(name));
        assert_eq!(rest.count().unwrap(), 2990);
        assert_eq!(csv_of(&rest.select(["n"]).limit(1)), "n\n10\n");
    }
}

#[test]
fn the_runs_of_a_transaction_share_one_budget() {
    let folder = Folder::new();
    let (csv, schema) = crate::readings(3000);
    let transaction = plan::Transaction::begin();
    let scan = Scan::csv(folder.file("a.csv", csv), schema).threads(1);
    let scan = scan.within(&transaction, false);
    let alone = scan.run().unwrap().peak_bytes();
    let _held = scan.collect().unwrap();
    assert!(scan.run().unwrap().peak_bytes() > alone);
}

#[test]
fn the_recipe_of_head_gives_as_many_rows() {
    let folder = Folder::new();
    folder.file("in.csv", "a\n1\n2\n3\n");
    let arguments = ["head", "in.csv", "-n", "2", "--save-recipe", "r.json"];
    let shown = folder.tamis().args(arguments).output().unwrap();
    let again = folder.tamis().args(["run", "r.json"]).output().unwrap();
    assert_eq!([shown.stdout, again.stdout], [b"a\n1\n2\n"; 2]);
}

#[test]
fn advice_for_a_recipe_says_where_its_flag_goes() {
    let folder = Folder::new();
    folder.file("iso.csv", "d\n2024-03-04\n");
    folder.file("local.csv", "d\n03/04/2024\n");
    let save = ["count", "-w", "year(d) = 2024", "--save-recipe", "r.json"];
    let errors = |arguments: &[&[&str]]| {
        let output = folder.tamis().args(arguments.concat()).output().unwrap();
        String::from_utf8(output.stderr).unwrap()
    };
    assert_eq!(errors(&[&save, &["iso.csv"]]), "");
    let run = ["run", "r.json", "local.csv"];
    assert!(errors(&[&run]).contains("the command that saved the recipe"));
    let advised = ["local.csv", "--date-format", "d=%d/%m/%Y"];
    assert_eq!(errors(&[&save, &advised]), "");
    assert_eq!(errors(&[&run]), "");
}
