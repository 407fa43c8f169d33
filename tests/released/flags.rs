//! Every released command takes every flag that it was released with.
//!
//! Each line ends in `--help`. The parser reads from the left, so it prints the help only if it has
//! accepted every flag and value before it.

use std::process::Command;

const STEPS: &[&str] = &[
    "-w n>1",
    "--where n>1",
    "--where -1<n",
    "--where-file a.txt",
    "-s n",
    "--select n",
    "--drop-missing",
    "--fill n=0",
    "--convert n=m",
    "--float-order numeric",
    "--float-order total",
    "--no-skip",
];

const SOURCE: &[&str] = &[
    "--schema a.schema",
    "--type n:Int64",
    "--strict",
    "-d ;",
    "--delimiter ;",
    "--encoding latin-1",
    "--date-format %d/%m/%Y",
    "--utc-offset -05:00",
    "--decimal ,",
    "--thousands .",
    "--quote '",
    "--escape \\",
    "--comment #",
    "--skip-lines 1",
    "--skip-footer 1",
    "--missing NA --missing -999",
    "--true Y --true yes",
    "--false N --false no",
];

/// The parts of a dialect that can stand alone, or take `=true` or `=false`.
const SWITCHES: &[&str] = &[
    "--no-header",
    "--loose-header",
    "--row-labels",
    "--units-row",
    "--trailing-delimiter",
    "--skip-blank",
    "--trim",
    "--quoted-missing",
    "--plus-signs",
    "--no-quotes",
    "--stray-quotes",
    "--cr-line-ends",
];

const LIMITS: &[&str] = &[
    "-j 2",
    "--threads 2",
    "--memory 64M",
    "--disk 1G",
    "--spill-dir spill",
    "--batch-rows 64",
    "--max-rows 1",
    "--max-scanned-rows 1",
    "--max-scanned-bytes 1000",
    "--timeout 5s",
];

const OUTPUT: &[&str] = &[
    "-o b.csv",
    "--output b.csv",
    "--format csv",
    "--format jsonl",
    "--format parquet",
    "--format table",
    "--spreadsheet-safe",
];

const RECORDS: &[&str] = &[
    "--rejects bad.csv",
    "--receipt a.json",
    "--no-digests",
    "--save-recipe a.json",
];

const QUIET: &[&str] = &["-q", "--quiet"];

/// The flags of commands that look at a source, that query it, and that write its rows.
const LOOK: &[&[&str]] = &[SOURCE, SWITCHES, LIMITS, QUIET];
const QUERY: &[&[&str]] = &[SOURCE, SWITCHES, LIMITS, QUIET, STEPS, RECORDS];
const ROWS: &[&[&str]] = &[SOURCE, SWITCHES, LIMITS, QUIET, STEPS, RECORDS, OUTPUT];

fn is_accepted(line: &str) -> bool {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tamis"));
    command.args(line.split_whitespace()).arg("--help");
    command.output().unwrap().status.success()
}

#[track_caller]
fn assert_takes(command: &str, shared: &[&[&str]], own: &[&str]) {
    let mut lines = vec![command.to_string()];
    for flag in shared.concat().iter().chain(own) {
        lines.push(format!("{command} {flag}"));
        if SWITCHES.contains(flag) {
            lines.push(format!("{command} {flag}=true"));
            lines.push(format!("{command} {flag}=false"));
        }
    }
    lines.retain(|line| !is_accepted(line));
    assert!(lines.is_empty(), "refused: {lines:#?}");
}

#[test]
fn every_command_takes_its_released_flags() {
    assert_takes("", &[], &["-h", "-V", "--version"]);
    assert_takes("filter a.csv b.csv", ROWS, &[]);
    assert_takes("count a.csv b.csv", QUERY, &[]);
    assert_takes("summary a.csv b.csv", QUERY, &["--json"]);
    assert_takes("head a.csv b.csv", ROWS, &["-n 5", "--rows 5"]);
    assert_takes("check a.csv b.csv", LOOK, &["--max-errors 5"]);
    assert_takes("schema a.csv b.csv", LOOK, &[]);
    assert_takes("explain a.csv b.csv", QUERY, &["--analyze"]);
    assert_takes("tally a.csv b.csv", ROWS, &["--by n"]);
    assert_takes("unique a.csv b.csv", ROWS, &["--by n"]);
    assert_takes(
        "group a.csv b.csv",
        ROWS,
        &["--by n", "--summary", "--split out"],
    );
    assert_takes("runs a.csv b.csv", ROWS, &["--by n", "--summary"]);
    assert_takes("windows a.csv b.csv", ROWS, &["--size 7", "--summary"]);
    assert_takes("align a.csv b.csv", ROWS, &["--by n", "--changed"]);
    assert_takes("run a.json", &[LIMITS, QUIET, RECORDS, OUTPUT], &[]);
    assert_takes(
        "completions",
        &[],
        &["bash", "elvish", "fish", "powershell", "zsh"],
    );
}

#[test]
fn asking_for_help_does_not_excuse_a_mistake() {
    for line in [
        "sift a.csv",
        "count a.csv --unknown",
        "count a.csv --json",
        "count a.csv --timeout soon",
        "count a.csv --trim=maybe",
        "filter a.csv --format xml",
        "completions csh",
    ] {
        assert!(!is_accepted(line), "{line}");
    }
}
