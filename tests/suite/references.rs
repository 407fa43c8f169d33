//! The reference pages that are made from the code. `TAMIS_UPDATE=1 cargo test references::` writes
//! them again.

use std::{env, fs};

use tamis_core::{
    Error, ErrorKind,
    error::{Cause, KINDS},
};

use crate::Folder;

const NOTICE: &str = "<!-- Made from the code by tests/suite/references.rs. -->";

fn assert_is_current(path: &str, text: &str) {
    if env::var_os("TAMIS_UPDATE").is_some() {
        fs::write(path, text).unwrap();
    }
    let is_current = fs::read_to_string(path).unwrap().lines().eq(text.lines());
    assert!(is_current, "{path} is out of date; run with TAMIS_UPDATE=1");
}

/// What `--help` prints after some arguments.
pub fn help_of(arguments: &[&str]) -> String {
    let folder = Folder::new();
    let mut command = folder.tamis();
    command.args(arguments).arg("--help").env("COLUMNS", "100");
    String::from_utf8(command.output().unwrap().stdout).unwrap()
}

/// The names of the commands.
pub fn commands() -> Vec<String> {
    let help = help_of(&[]);
    let (_, rest) = help.split_once("Commands:").unwrap();
    let (list, _) = rest.split_once("Options:").unwrap();
    // A line with a deeper indent continues a description.
    let lines = list.lines().filter(|line| !line.starts_with("   "));
    let names = lines.filter_map(|line| line.split_whitespace().next());
    names
        .filter(|name| *name != "help")
        .map(String::from)
        .collect()
}

/// The parts of a help, each of which starts with a line that has no indent.
fn sections(help: &str) -> Vec<String> {
    let mut sections: Vec<String> = Vec::new();
    for line in help.lines().filter(|line| !line.trim().is_empty()) {
        match sections.last_mut() {
            Some(last) if line.starts_with(' ') => *last += &format!("{line}\n"),
            _ => sections.push(format!("{line}\n")),
        }
    }
    sections
}

/// The heading of a section, without its remark in brackets.
fn title(section: &str) -> &str {
    section.split([':', '(']).next().unwrap().trim_end()
}

#[test]
fn the_reference_of_the_command_line_is_current() {
    let commands = commands();
    let helps: Vec<_> = commands
        .iter()
        .map(|name| sections(&help_of(&[name])))
        .collect();
    // `filter` has every group of flags that commands share.
    let is_group = |section: &&String| {
        section.lines().count() > 1
            && !["Arguments", "Options", "Example"].contains(&title(section))
    };
    let groups: Vec<&String> = helps[0].iter().filter(is_group).collect();

    let mut page = format!(
        "{NOTICE}\n\n# Commands and flags\n\n`tamis COMMAND --help` prints the same. The flags that \
         commands share come after the commands.\n"
    );
    for (name, help) in commands.iter().zip(&helps) {
        let (shared, own): (Vec<_>, Vec<_>) = help.iter().partition(|own| groups.contains(own));
        let own: String = own.into_iter().map(String::as_str).collect();
        page += &format!("\n## {name}\n\n```text\n{own}```\n");
        let link = |section: &&String| {
            let title = title(section);
            format!(
                "[{title}](#flags-{})",
                title.to_lowercase().replace(' ', "-")
            )
        };
        let links: Vec<String> = shared.iter().map(link).collect();
        if !links.is_empty() {
            page += &format!("\nMore flags: {}.\n", links.join(", "));
        }
    }
    for group in groups {
        page += &format!("\n## Flags: {}\n\n```text\n{group}```\n", title(group));
    }
    assert_is_current("docs/commands.md", &page);
}

#[derive(Debug, thiserror::Error)]
#[error("an error of some kind")]
struct OfKind(ErrorKind);

impl Cause for OfKind {
    fn kind(&self) -> ErrorKind {
        self.0
    }
}

#[test]
fn the_reference_of_the_error_codes_is_current() {
    let source = fs::read_to_string("core/src/error/kind.rs").unwrap();
    let lines: Vec<&str> = source.lines().map(str::trim).collect();
    let mut page = format!(
        "{NOTICE}\n\n# Errors\n\n\
         An error says where it is, what was found and what to do. Programs should act on its code, \
         which is the same in every\nrelease: `Error::code` in Rust, and `code` in Python, in \
         `check --json` and, as `fault`, in a file of rejects.\n\n\
         The command line exits with 0 on success, even if no row matches. It exits with 2 for a \
         mistake in the command, a\ncondition, a schema or a contract, and with 1 for anything \
         else.\n\n| Code | Meaning |\n|---|---|\n"
    );
    for kind in KINDS {
        let debug = format!("{kind:?}");
        let variant = debug.trim_end_matches(')').rsplit('(').next().unwrap();
        let position = lines.iter().position(|line| *line == format!("{variant},"));
        let meaning = lines[position.unwrap() - 1].strip_prefix("/// ").unwrap();
        let code = Error::from(OfKind(kind)).code();
        page += &format!("| `{code}` | {meaning} |\n");
    }
    assert_is_current("docs/errors.md", &page);
}
