//! No run destroys an input, mixes two versions of one, or skips a side file without a word.
//!
//! `tests/cases/files.toml` has the cases that need only a command and some files.

use std::{
    fs::{self, File},
    process::Stdio,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use tamis::{Contract, Format, Scan};

use crate::{Folder, readings};

fn stderr_of(output: &std::process::Output) -> String {
    String::from_utf8_lossy(&output.stderr).into()
}

#[cfg(unix)]
#[test]
fn no_side_file_replaces_what_the_shell_has_opened() {
    let folder = Folder::new();
    let input = folder.file("in.csv", "n\n1\n");
    let mut command = folder.tamis();
    command.args(["count", "--rejects", "in.csv"]);
    let output = command.stdin(File::open(&input).unwrap()).output().unwrap();
    assert!(stderr_of(&output).contains("would replace an input"));
    assert_eq!(fs::read(&input).unwrap(), b"n\n1\n");

    let mut command = folder.tamis();
    command.args(["filter", "in.csv", "--rejects", "out.csv"]);
    command.stdout(File::create(folder.path("out.csv")).unwrap());
    assert!(stderr_of(&command.output().unwrap()).contains("need a file each"));
}

#[cfg(unix)]
#[test]
fn the_library_knows_an_input_under_any_name() {
    let folder = Folder::new();
    let input = folder.file("d/in.csv", "n\n1\n");
    let link = folder.path("link.csv");
    std::os::unix::fs::symlink(&input, &link).unwrap();
    let scan = Scan::open(folder.path("d"));
    for error in [
        scan.clone().rejects(&link).count().unwrap_err(),
        scan.save(&link).unwrap_err(),
        scan.run().unwrap().save(&link).unwrap_err(),
    ] {
        assert!(error.to_string().contains("would replace an input"));
    }
    assert_eq!(fs::read(&input).unwrap(), b"n\n1\n");
}

#[test]
fn a_recipe_does_not_choose_what_is_written() {
    let folder = Folder::new();
    let data = folder.file("in.csv", "n\n1\nx\n");
    let precious = folder.file("precious.csv", "mine");
    let scan = Scan::csv(&data, "n: Int64".parse().unwrap()).rejects(&precious);
    let loaded = Scan::from_json(&scan.to_json().unwrap()).unwrap();
    let error = loaded.count().unwrap_err();
    assert!(error.to_string().contains("may not choose"), "{error}");
    assert_eq!(loaded.rejects(folder.path("r.csv")).count().unwrap(), 1);

    // The command line leaves such records out, but not out of the only file that has them.
    scan.save(folder.path("recipe.json")).unwrap();
    let mut command = folder.tamis();
    command.args(["run", "recipe.json", "-o", "in.csv"]);
    assert!(stderr_of(&command.output().unwrap()).contains("--rejects"));
    assert_eq!(fs::read(&data).unwrap(), b"n\n1\nx\n");
    assert_eq!(fs::read(&precious).unwrap(), b"mine");
}

#[test]
fn a_file_that_is_replaced_at_any_point_gives_one_version_or_an_error() {
    let mut changes_seen = 0;
    for replaced_at in 0..8 {
        let folder = Folder::new();
        let input = folder.file("in.csv", "k\n1\n2\n3\n4\n");
        let other = folder.file("other.csv", "k\n7\n7\n7\n8\n");
        let calls = AtomicUsize::new(0);
        let scan = Scan::open(&input).contract(Contract::new().unique(["k"]));
        let scan = scan.on_progress(move |_| {
            if calls.fetch_add(1, Relaxed) == replaced_at {
                fs::rename(&other, &input).unwrap();
            }
        });
        let mut csv = Vec::new();
        match scan.write_to(&mut csv, Format::Csv) {
            Ok(_) => assert_eq!(csv, b"k\n1\n2\n3\n4\n"),
            Err(error) => {
                assert!(error.to_string().contains("changed"), "{error}");
                changes_seen += 1;
            }
        }
    }
    assert!(changes_seen > 0);
}

#[test]
fn the_dropped_rows_come_from_the_same_version_as_the_output() {
    use std::io::Read;

    let folder = Folder::new();
    let (csv, _) = readings(50_000);
    folder.file("d/a.csv", &csv);
    let mut command = folder.tamis();
    command.args(["filter", "d", "-w", "n > 5", "--dropped", "rest.csv"]);
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // The only pass has begun, and cannot end until its rows are read.
    let stdout = child.stdout.as_mut().unwrap();
    stdout.read_exact(&mut [0]).unwrap();
    folder.file("d/b.csv", "n,x,site,note\n1,,s,t\n");
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", stderr_of(&output));
    let dropped = std::fs::read_to_string(folder.path("rest.csv")).unwrap();
    assert_eq!(dropped, readings(6).0);
}

#[test]
fn a_closed_pipe_is_a_failure_only_if_it_costs_a_side_file() {
    let folder = Folder::new();
    folder.file("in.csv", readings(50_000).0);
    for flag in [
        None,
        Some("--rejects"),
        Some("--dropped"),
        Some("--receipt"),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = folder.tamis();
        command.args(["filter", "in.csv"]).stdout(writer);
        command.args(flag.iter().flat_map(|flag| [flag, "side.csv"]));
        let output = command.output().unwrap();
        assert_eq!(output.status.success(), flag.is_none());
        let is_named = stderr_of(&output).contains("not written: side.csv");
        assert_eq!(is_named, flag.is_some());
    }
}

#[test]
fn no_message_shows_the_secret_of_a_url_that_cannot_be_used() {
    let folder = Folder::new();
    folder.file("in.csv", "n,k\n1,a\n");
    for arguments in [
        "count s3a://id:hunter2@bucket/a.csv",
        "filter in.csv -o s3a://id:hunter2@bucket/a.csv",
        "filter in.csv -o wasbs://box/out?sig=hunter2 --partition-by k",
        "count in.csv --rejects s3n://id:hunter2@bucket/r.csv",
        "count in.csv --schema https://me:hunter2@localhost/a.schema",
        "count in.csv --ref ftp://localhost/ids.csv?key=hunter2 --where=n\tin\tids(n)",
    ] {
        let output = folder.tamis().args(arguments.split(' ')).output().unwrap();
        assert!(!output.status.success(), "{arguments}");
        assert!(!stderr_of(&output).contains("hunter2"), "{arguments}");
        assert_eq!(folder.names(), ["in.csv"]);
    }
}

#[test]
fn no_file_of_the_library_replaces_the_contract_that_it_has_loaded() {
    let folder = Folder::new();
    let text = "version = 1\n[rules]\npositive = \"n > 0\"\n";
    let path = folder.file("gate.toml", text);
    let contract = Contract::from_path(&path).unwrap();
    let scan = Scan::open(folder.file("a.csv", "n\n1\n")).contract(contract);
    assert!(scan.write(&path, Format::Csv).is_err());
    assert!(scan.save(&path).is_err());
    assert!(scan.run().unwrap().save(&path).is_err());
    assert!(scan.rejects(&path).count().is_err());
    assert_eq!(fs::read_to_string(path).unwrap(), text);
}
