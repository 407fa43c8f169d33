//! Follows each kind of hint, and checks that the run then gives the right answer.

use crate::Folder;

/// A run that fails, the advice that it must give, and what it prints once that is followed.
struct Case {
    csv: &'static [u8],
    /// The arguments after the file, as a shell would take them.
    arguments: &'static str,
    /// Parts of the hint. They are added to the arguments.
    advice: &'static [&'static str],
    /// A text in the advice that the user must replace, and what replaces it.
    choice: (&'static str, &'static str),
    /// The lines after the header, separated by spaces.
    rows: &'static str,
}

const fn case(
    csv: &'static [u8],
    arguments: &'static str,
    advice: &'static [&'static str],
    rows: &'static str,
) -> Case {
    Case {
        csv,
        arguments,
        advice,
        choice: ("FILE", "bad.csv"),
        rows,
    }
}

const fn choosing(placeholder: &'static str, value: &'static str, case: Case) -> Case {
    Case {
        choice: (placeholder, value),
        ..case
    }
}

/// Advice to add a setting.
#[rustfmt::skip]
const SETTINGS: &[Case] = &[
    // Types and units.
    choosing("UNIT", "degF", case(b"t\n50\n", "filter --convert t=degC", &["--type 't: Int64@UNIT?'"], "10.0")),
    choosing("UNIT", "ft", case(b"h\n3\n4\n", "filter -w 'h > 1@m'", &["--type 'h: Int64@UNIT?'"], "4")),
    case(b"v\n10\n03\n1\n", "filter --strict -w 'v > 2'", &["--type 'v: Float64?'"], "10 03"),
    case(b"v\n12\n3\n", "filter -w \"v like '1%'\"", &["--type 'v: String?'"], "12"),
    case(b"v\n5%\n", "filter --type v:Float64", &["--type 'v: Float64@%?'", "--symbol 'v=%'"], "5"),
    case(b"v\n1\nInf\n", "filter -w 'v = inf' --type v:Float64", &["--float-order total"], "inf"),
    // Values that do not fit.
    case(b"v\n3\nlost\n10\n", "filter -w 'v > 2'", &["--rejects FILE"], "3 10"),
    case(b"v,w\n3,NA\nlost,1\n10,2\n", "filter -w 'v > 2 and w > 0'", &["--missing 'v=lost'"], "10,2"),
    case(b"v\nlost\n4\n", "filter --type v:Int64? -w 'v > 2'", &["--missing 'v=lost'"], "4"),
    case(b"v\nYes\n", "filter --strict --type v:Bool", &["--loose-values"], "true"),
    case(b"v\noui\n", "filter --type v:Bool", &["--true 'oui'"], "true"),
    case(b"v\n+4\n", "filter --strict --type v:Int64", &["--plus-signs"], "4"),
    case(b"v\n 4\n", "filter --strict --type v:Int64", &["--trim"], "4"),
    case(b"v\n\"1,500\"\n", "filter --strict --type v:Float64", &["--thousands ,"], "1500"),
    // Values with two readings.
    case(b"v\n2.5\n(3.5)\n", "filter -w 'v < 0'", &["--symbol 'v=$'"], "-3.5"),
    case(b"v\n2.5\n3.5-\n", "filter -w 'v < 0'", &["--symbol 'v=$'"], "-3.5"),
    case(b"k;v\n1;1,500\n", "filter -s v -w 'v < 2'", &["--decimal ,"], "1.500"),
    case(b"a,b\n01/02/2020,12/31/2020\n", "filter -w 'a < b'", &["--date-format 'a=%d/%m/%Y'"], "2020-02-01,2020-12-31"),
    case(b"d\n3/25/24\n4/13/24\n", "filter -w 'd > 2024-04-01'", &["--date-format 'd=%m/%d/%y'"], "2024-04-13"),
    case(b"d\n20240325\n20240413\n", "filter -w 'd > 2024-04-01'", &["--date-format 'd=%Y%m%d'"], "2024-04-13"),
    case(b"d\n1709287200\n", "filter -w 'd > 2024-01-01T00:00:00Z'", &["--date-format 'd=%s'"], "2024-03-01T10:00:00Z"),
    case(b"k,v\nFR,1\nNA,NA\n", "filter -s v -w 'k is present'", &["--missing 'k=NA'"], "1"),
    case(b"k,v\nFR,1\nNA,NA\n", "filter -s v -w 'k is present'", &["--not-missing 'k=NA'"], "1 NA"),
    case(b"d\n01/15/24\n12/25/23\n", "filter --sort d", &["--date-format 'd=%m/%d/%y'"], "2023-12-25 2024-01-15"),
    case(b"v\n10\n--\n9\n", "filter --sort v", &["--missing 'v=--'"], "9 10 "),
    case(b"v\n10\n--\n9\n", "filter --sort v", &["--type 'v: String?'"], "-- 10 9"),
    case(b"v\n2e-500\n", "filter --limit 1", &["--type 'v: String?'"], "2e-500"),
    // The structure of the file.
    case(b"v\n5\" nail\n", "filter --strict", &["--stray-quotes"], "\"5\"\" nail\""),
    case(b"v\n\"a\\\"b\"\n", "filter --strict", &["--escape '\\'"], "\"a\"\"b\""),
    case(b"v\r1\r2\r", "filter --strict", &["--cr-line-ends"], "1 2"),
    case(b"v\ncaf\xe9\n", "filter", &["--encoding 'windows-1252'"], "café"),
    case(b"v\0\n\x007\0\n\0", "filter --strict", &["--encoding 'utf-16le'"], "7"),
    case(b"a,b\n1,2\n# end\n", "filter --strict", &["--comment '#'"], "1,2"),
    case(b"a,b\n1,2\n3,4\nTotal,6\n", "filter", &["--skip-totals"], "1,2 3,4"),
    case(b"a,b\n1,2\n3,4\n\nMade by hand\nin May\n", "filter", &["--skip-footer 2"], "1,2 3,4"),
    case(b"a,b\n1,2\n3,4\n,\nMade by hand,\n", "filter", &["--skip-footer 1"], "1,2 3,4"),
    case(b"a,b,c\n1,x\n2,y\n", "filter", &["--pad-rows"], "1,x, 2,y,"),
    case(b"a,b\n1,2\n\n3,4\n", "filter --strict", &["--skip-blank"], "1,2 3,4"),
    case(b"a,b\n1,\"x\"y\n", "filter --strict", &["--no-quotes"], "1,\"\"\"x\"\"y\""),
    case(b"a,b\n1,\"x\n2,y\"\n", "filter -s a", &["--no-quotes"], "1 2"),
    case(b"run,7\n\nsite,t\ns,4\nw,6\n", "filter", &["--skip-lines 2"], "s,4 w,6"),
    case(b"a,a\n1,2\n", "filter --strict", &["--loose-header"], "1,2"),
    // Steps and limits.
    case(b"k,v\n,1\n2,2\n", "group --by k", &["--where 'k is present'"], "1,2,2"),
    case(b"k,v\n,1\n2,2\n", "group --by k", &["--drop-missing"], "1,2,2"),
    choosing("--fill", "--fill k=0", case(b"k,v\n,1\n2,2\n", "group --by k", &["--fill"], "1,0,1 2,2,2")),
];

/// Advice to write something else: a file, a condition, its faulty part, the advised text, and the
/// rows that are then kept.
#[rustfmt::skip]
const REWRITES: &[[&str; 5]] = &[
    ["v\n5%\n70%\n", "v > 50", "50", "50@%", "70"],
    ["v\n3\n10\n", "v > '4'", "'4'", "4", "10"],
    ["v\noslo\nrio\n", "v = rio", "rio", "'rio'", "rio"],
    ["k,v\n1,\n2,5\n", "v = null", "v = null", "v is missing", "1,"],
    ["weight\n1\n2\n", "wieght > 1", "wieght", "weight", "2"],
    ["t\n2020-01-02T00:00:00Z\n", "t > '2020-01-01'", "'2020-01-01'", "2020-01-01T00:00:00Z", "2020-01-02T00:00:00Z"],
];

/// Splits at the spaces outside quotes, and takes off the quotes.
fn shell_words(text: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    let mut open_quote = None;
    for c in text.chars() {
        match (c, open_quote) {
            ('\'' | '"', None) => open_quote = Some(c),
            (_, Some(quote)) if c == quote => open_quote = None,
            (' ', None) => words.push(String::new()),
            _ => words.last_mut().unwrap().push(c),
        }
    }
    words
}

/// The rows that a run prints, or else its hint.
fn run(csv: &[u8], arguments: &[String]) -> Result<String, String> {
    let folder = Folder::new();
    folder.file("data.csv", csv);
    let output = folder
        .tamis()
        .args(arguments)
        .arg("data.csv")
        .output()
        .unwrap();
    if output.status.success() {
        let stdout = String::from_utf8(output.stdout).unwrap();
        return Ok(stdout.lines().skip(1).collect::<Vec<_>>().join(" "));
    }
    let stderr = String::from_utf8(output.stderr).unwrap();
    match stderr.split_once("help: ") {
        Some((_, hint)) => Err(hint.into()),
        None => panic!("{arguments:?} gave no hint: {stderr}"),
    }
}

#[test]
fn each_advised_setting_gives_the_right_rows() {
    let mut failures = Vec::new();
    for case in SETTINGS {
        let mut arguments = shell_words(case.arguments);
        let before = run(case.csv, &arguments);
        let (placeholder, value) = case.choice;
        for advice in case.advice {
            arguments.extend(shell_words(&advice.replace(placeholder, value)));
        }
        let after = run(case.csv, &arguments);
        let is_advised = before
            .as_ref()
            .is_err_and(|hint| case.advice.iter().all(|advice| hint.contains(advice)));
        if !is_advised || after.as_deref() != Ok(case.rows) {
            failures.push(format!("{arguments:?}: {before:?}, then {after:?}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn each_advised_condition_gives_the_right_rows() {
    let filter = |csv: &str, condition: &str| {
        run(
            csv.as_bytes(),
            &["filter", "-w", condition].map(String::from),
        )
    };
    for &[csv, condition, faulty, advised, rows] in REWRITES {
        let hint = filter(csv, condition).unwrap_err();
        assert!(hint.contains(advised), "{condition}: {hint}");
        assert_eq!(
            filter(csv, &condition.replace(faulty, advised)).as_deref(),
            Ok(rows)
        );
    }
}

#[test]
fn a_late_spelling_changes_no_row() {
    let early = "1,3\n".repeat(40_000);
    for (late, kept) in [("007", "2,007"), ("$7.50", "2,7.50"), ("+7", "2,7")] {
        let csv = format!("k,v\n{early}2,{late}\n{early}");
        for arguments in ["filter -w 'v > 6'", "filter -w 'v > 6' --rejects bad.csv"] {
            assert_eq!(
                run(csv.as_bytes(), &shell_words(arguments)).as_deref(),
                Ok(kept)
            );
        }
    }
}

#[test]
fn the_days_of_a_spreadsheet_are_not_offered_as_unix_time() {
    let arguments = shell_words("filter -w 'd > 2024-01-01'");
    let hint = run(b"d\n45365\n45376\n", &arguments).unwrap_err();
    assert!(hint.contains("format the cells as dates"), "{hint}");
}

#[test]
fn each_advised_limit_lets_the_run_finish() {
    let keys: Vec<String> = (0..60_000).map(|key| key.to_string()).collect();
    let csv = format!("k\n{}\n", keys.join("\n"));
    for (refused, advice, followed) in [
        ("--memory 4KiB", "--memory", "--memory 16MiB"),
        (
            "--memory 256KiB --disk 1",
            "--disk",
            "--memory 256KiB --disk 1GiB",
        ),
        (
            "--memory 256KiB --spill-dir none",
            "--spill-dir",
            "--memory 256KiB --spill-dir .",
        ),
    ] {
        let unique = |limits| {
            run(
                csv.as_bytes(),
                &shell_words(&format!("unique --by k {limits}")),
            )
        };
        let hint = unique(refused).unwrap_err();
        assert!(hint.contains(advice), "{refused}: {hint}");
        assert!(unique(followed) == Ok(keys.join(" ")), "{followed}");
    }
}
