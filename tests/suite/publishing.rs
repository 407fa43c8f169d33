//! A run is killed at each step of publishing, with every mix of outputs, and no record is lost.
//!
//! `strace` sends the signal just before the chosen call of the system. It is not on every machine,
//! so these tests run only on request.

use std::{collections::BTreeSet, fs, process::Command};

use tamis::Scan;

use crate::{Folder, csv_of};

/// Every call that makes, moves, removes or syncs a name.
const CALLS: [&str; 9] = [
    "fsync",
    "linkat",
    "rename",
    "renameat",
    "renameat2",
    "mkdir",
    "unlink",
    "unlinkat",
    "rmdir",
];

const SIDE_FILES: [&str; 4] = [
    "--rejects rejects.csv",
    "--dropped dropped.csv",
    "--receipt receipt.json",
    "--save-recipe recipe.json",
];

/// Runs a command in a new folder for each step, up to that step, and then to its end. `check` is
/// shown each folder, and whether the run has ended.
fn stop_at_each_step(arguments: &str, prepare: impl Fn(&Folder), check: impl Fn(&Folder, bool)) {
    let mut stops = 0;
    for call in CALLS {
        for number in 1.. {
            let folder = Folder::new();
            prepare(&folder);
            let mut command = Command::new("strace");
            command.current_dir(folder.path(""));
            // With `?`, a call that this processor lacks is no error.
            command.arg(format!("--trace=?{call}"));
            command.arg(format!("--inject=?{call}:signal=KILL:when={number}"));
            command.arg(env!("CARGO_BIN_EXE_tamis"));
            let status = command.args(arguments.split(' ')).output().unwrap().status;
            assert!(status.code().is_none_or(|code| code == 0), "{arguments}");
            check(&folder, status.success());
            if status.success() {
                break;
            }
            stops += 1;
        }
    }
    assert!(stops >= 3, "{arguments} was stopped only {stops} times");
}

#[test]
#[ignore = "needs strace"]
fn each_record_is_in_some_file_wherever_a_run_is_killed() {
    for output in [
        "filter -o in.csv",
        "filter -o out.csv",
        "filter -o out --partition-by k",
        "group --by k --split out",
    ] {
        for mix in 0..1 << SIDE_FILES.len() {
            let is_chosen = |flag: &usize| mix >> flag & 1 == 1;
            let flags: Vec<&str> = (0..SIDE_FILES.len())
                .filter(is_chosen)
                .map(|flag| SIDE_FILES[flag])
                .collect();
            let mut csv = String::from("n,k,s\n1,a,kept\n");
            if is_chosen(&0) {
                csv += "x,b,faulty\n";
            }
            if is_chosen(&1) {
                csv += "3,c,unwanted\n";
            }
            let start = [output, "in.csv --type n:Int64 -w n<2"];
            let arguments = [&start[..], &flags].concat().join(" ");
            let prepare = |folder: &Folder| drop(folder.file("in.csv", &csv));
            stop_at_each_step(&arguments, prepare, |folder, has_ended| {
                let read = |name| fs::read_to_string(folder.path(name)).unwrap_or_default();
                let texts = ["in.csv", "rejects.csv", "dropped.csv"].map(read).concat();
                for record in csv.lines() {
                    assert!(texts.contains(record), "{arguments} has lost {record}");
                }
                let has_output = read("in.csv") != csv
                    || folder.path("out").exists()
                    || folder.path("out.csv").exists();
                let side_files = flags.iter().filter_map(|flag| flag.split(' ').nth(1));
                for name in side_files.filter(|_| has_output || has_ended) {
                    assert!(folder.path(name).exists(), "{arguments} lacks {name}");
                }
            });
        }
    }
}

#[test]
#[ignore = "needs strace"]
fn an_append_is_seen_whole_or_not_at_all_wherever_it_is_killed() {
    let prepare = |folder: &Folder| {
        let older = Scan::open(folder.file("old.csv", "n,k\n1,a\n"));
        older.write_partitions(folder.path("out"), ["k"]).unwrap();
        folder.file("new.csv", "n,k\n2,a\n3,b\n4,c\n");
    };
    let arguments = "filter new.csv -o out --partition-by k --append --receipt receipt.json";
    stop_at_each_step(arguments, prepare, |folder, has_ended| {
        let numbers = || {
            let csv = csv_of(&Scan::open(folder.path("out")).select(["n"]));
            let sorted: BTreeSet<&str> = csv.lines().skip(1).collect();
            sorted.into_iter().collect::<String>()
        };
        let seen = numbers();
        assert!(seen == "1234" || seen == "1" && !has_ended, "{seen}");

        let later = Scan::open(folder.file("later.csv", "n,k\n5,b\n"));
        later.append_partitions(folder.path("out"), ["k"]).unwrap();
        assert_eq!(numbers(), seen + "5");
    });
}
