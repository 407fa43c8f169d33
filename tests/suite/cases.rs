//! The command line, case by case, from the files in `tests/cases`.
//!
//! Each table of a file is a group, with a list of `cases`. A case has the keys of its group, and
//! may override any of them. [`Case`] describes the keys. A key that it does not know is an error,
//! since a misspelled one would check nothing.

use std::{collections::BTreeMap, fs, process::Output};

use serde::Deserialize;
use toml::Table;

use crate::Folder;

/// One run of the command line, and what it must do.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    /// The text of `data.csv`.
    #[serde(default)]
    csv: String,
    /// What replaces the word `FIELD` in that text.
    #[serde(default)]
    field: String,
    /// The encoding of `data.csv`, if it is not UTF-8.
    encoding: Option<Encoding>,
    /// The text of a schema file, which is given to `--schema`.
    schema: Option<String>,
    /// More files, by their names.
    #[serde(default)]
    files: BTreeMap<String, String>,

    /// The arguments of a command that makes another file beforehand, written as those of `run`.
    first: Option<String>,
    /// The arguments, separated by spaces. A space within one is written `␣`.
    run: String,
    /// More arguments, written in the same way.
    #[serde(default)]
    with: String,
    /// The argument of `--where`.
    #[serde(rename = "where")]
    condition: Option<String>,

    /// The exit status.
    #[serde(default)]
    status: i32,
    /// The whole of standard output.
    prints: Option<String>,
    /// The lines of standard output after the header, separated by spaces.
    keeps: Option<String>,
    /// A part of standard output.
    shows: Option<String>,
    /// A part of standard error.
    says: Option<String>,
    /// Files that must exist afterwards, with their texts.
    #[serde(default)]
    leaves: BTreeMap<String, String>,
}

#[derive(Debug, Deserialize)]
enum Encoding {
    #[serde(rename = "utf-16")]
    Utf16,
    #[serde(rename = "latin-1")]
    Latin1,
}

fn arguments(line: &str) -> impl Iterator<Item = String> {
    line.split_whitespace().map(|word| word.replace('␣', " "))
}

impl Case {
    fn data_file(&self) -> Vec<u8> {
        let csv = self.csv.replace("FIELD", &self.field);
        match self.encoding {
            None => csv.into_bytes(),
            Some(Encoding::Utf16) => format!("\u{feff}{csv}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect(),
            Some(Encoding::Latin1) => csv.chars().map(|c| u8::try_from(c).unwrap()).collect(),
        }
    }

    fn run_in(&self, folder: &Folder) -> Output {
        folder.file("data.csv", self.data_file());
        for (name, text) in &self.files {
            folder.file(name, text);
        }
        if let Some(first) = &self.first {
            let made = folder.tamis().args(arguments(first)).output().unwrap();
            assert!(made.status.success(), "{first}: {made:?}");
        }
        let mut command = folder.tamis();
        command.args(arguments(&self.run).chain(arguments(&self.with)));
        if let Some(condition) = &self.condition {
            command.arg(format!("--where={condition}"));
        }
        if let Some(schema) = &self.schema {
            let path = folder.file("data.schema", schema);
            command.arg(format!("--schema={}", path.display()));
        }
        command.output().unwrap()
    }

    /// Runs the case. An error names the first key that does not hold, and shows the output.
    fn check(&self) -> Result<(), String> {
        let folder = Folder::new();
        let output = self.run_in(&folder);
        let stdout = String::from_utf8_lossy(&output.stdout);
        let stderr = String::from_utf8_lossy(&output.stderr);
        let is_left = |(name, wanted): (&String, &String)| {
            fs::read_to_string(folder.path(name)).is_ok_and(|found| found == *wanted)
        };
        let are_kept = |wanted: &str| stdout.lines().skip(1).eq(wanted.split_whitespace());
        let outcomes = [
            ("status", output.status.code() == Some(self.status)),
            (
                "prints",
                self.prints.as_deref().is_none_or(|wanted| stdout == wanted),
            ),
            ("keeps", self.keeps.as_deref().is_none_or(are_kept)),
            (
                "shows",
                self.shows
                    .as_deref()
                    .is_none_or(|part| stdout.contains(part)),
            ),
            (
                "says",
                self.says
                    .as_deref()
                    .is_none_or(|part| stderr.contains(part)),
            ),
            ("leaves", self.leaves.iter().all(is_left)),
        ];
        match outcomes.iter().find(|(_, holds)| !holds) {
            Some((key, _)) => Err(format!(
                "`{key}` does not hold; {}\n{stdout}{stderr}",
                output.status
            )),
            None => Ok(()),
        }
    }
}

/// Runs each case of a file, and describes those that fail.
fn failures_in(file: &str) -> Vec<String> {
    #[derive(Deserialize)]
    struct Group {
        cases: Vec<Table>,
        #[serde(flatten)]
        shared: Table,
    }

    let groups: BTreeMap<String, Group> = toml::from_str(file).unwrap();
    assert!(!groups.is_empty(), "a file has no groups");
    let mut failures = Vec::new();
    for (name, group) in groups {
        assert!(!group.cases.is_empty(), "{name} has no cases");
        for own in group.cases {
            let mut keys = group.shared.clone();
            keys.extend(own.clone());
            let outcome = match keys.try_into::<Case>() {
                Ok(case) => case.check(),
                Err(error) => Err(error.to_string()),
            };
            if let Err(reason) = outcome {
                failures.push(format!("{name}: {}\n{reason}", toml::Value::Table(own)));
            }
        }
    }
    failures
}

#[test]
fn every_case_holds() {
    let mut failures = Vec::new();
    for entry in fs::read_dir("tests/cases").unwrap() {
        failures.extend(failures_in(
            &fs::read_to_string(entry.unwrap().path()).unwrap(),
        ));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn a_case_fails_for_an_unknown_key_or_a_wrong_expectation() {
    let failures = |case: &str| {
        let group = "[group]\nrun = 'count data.csv'\ncsv = \"n\\n1\\n\"";
        failures_in(&format!("{group}\ncases = [{{ {case} }}]")).len()
    };
    assert_eq!(failures("shows = '1'"), 0);
    for case in [
        "show = '1'",
        "shows = 1",
        "encoding = 'utf-32'",
        "status = 1",
        "prints = '2'",
        "keeps = '1'",
        "shows = '2'",
        "says = 'error'",
        "leaves = { 'out.csv' = '' }",
    ] {
        assert_eq!(failures(case), 1, "{case}");
    }
}
