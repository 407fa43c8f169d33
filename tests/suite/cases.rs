//! The command line, case by case, from the files in `tests/cases`.
//!
//! Each table of a file is a group: `csv` becomes `data.csv` (in `encoding`, if that is `utf-16` or
//! `latin-1`), `schema` becomes `data.schema`, and `files` are more. `run` is a command line, to
//! which each of its `cases` adds `with` and `where`. A case may override any key, and says what it
//! `prints` (or, for one column, which values it `keeps`), what its output `shows`, what standard
//! error `says`, its `status`, and the files that it `leaves`.

use toml::{Table, Value};

use crate::Folder;

fn run_case(case: &Table) -> Result<(), String> {
    let (folder, text) = (Folder::new(), |key: &str| {
        case.get(key).and_then(Value::as_str)
    });
    let files = |key: &str| {
        case.get(key)
            .and_then(Value::as_table)
            .into_iter()
            .flatten()
            .map(|(name, text)| (name, text.as_str().unwrap()))
    };
    let csv = text("csv")
        .unwrap_or_default()
        .replace("FIELD", text("field").unwrap_or_default());
    folder.file(
        "data.csv",
        match text("encoding") {
            Some("utf-16") => "\u{feff}"
                .encode_utf16()
                .chain(csv.encode_utf16())
                .flat_map(u16::to_le_bytes)
                .collect(),
            Some(_) => csv.chars().map(|c| c as u8).collect(),
            None => csv.into_bytes(),
        },
    );
    files("files").for_each(|(name, text)| drop(folder.file(name, text)));
    let mut command = folder.tamis();
    command.args(
        ["run", "with"]
            .into_iter()
            .filter_map(text)
            .flat_map(str::split_whitespace)
            .map(|word| word.replace('␣', " ")),
    );
    command.args(text("where").map(|condition| format!("--where={condition}")));
    command.args(
        text("schema")
            .map(|schema| format!("--schema={}", folder.file("data.schema", schema).display())),
    );
    let output = command.output().unwrap();
    let (out, err) = (
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr),
    );
    let holds = output.status.code()
        == Some(case.get("status").and_then(Value::as_integer).unwrap_or(0) as i32)
        && text("prints").is_none_or(|wanted| out == wanted)
        && text("keeps").is_none_or(|wanted| out.lines().skip(1).eq(wanted.split_whitespace()))
        && text("shows").is_none_or(|wanted| out.contains(wanted))
        && text("says").is_none_or(|wanted| err.contains(wanted))
        && files("leaves").all(|(name, wanted)| {
            std::fs::read_to_string(folder.path(name)).is_ok_and(|found| found == wanted)
        });
    if holds {
        Ok(())
    } else {
        Err(format!("{}\n{out}{err}", output.status))
    }
}

#[test]
fn every_case_holds() {
    let mut failures = Vec::new();
    for entry in std::fs::read_dir("tests/cases").unwrap() {
        for (name, group) in std::fs::read_to_string(entry.unwrap().path())
            .unwrap()
            .parse::<Table>()
            .unwrap()
        {
            for own in group["cases"].as_array().unwrap() {
                let mut case = group.as_table().unwrap().clone();
                case.extend(own.as_table().unwrap().clone());
                failures.extend(
                    run_case(&case)
                        .err()
                        .map(|outcome| format!("{name}: {own}\n{outcome}")),
                );
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
