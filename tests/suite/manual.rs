//! The commands in the manual do what it shows.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use crate::{
    Folder,
    references::{commands, help_of},
};

fn paths_in(folder: &str) -> Vec<PathBuf> {
    fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect()
}

fn pages() -> Vec<PathBuf> {
    let mut pages = paths_in("docs");
    pages.retain(|path| path.extension().unwrap() == "md");
    pages.push("README.md".into());
    pages
}

/// The commands of a page, each with what it prints. In a `console` block, a line after `$ ` is a
/// command, and the lines up to the next are its output.
fn commands_of(page: &str) -> Vec<(&str, &str)> {
    let mut commands = Vec::new();
    for rest in page.split("```console").skip(1) {
        let (block, _) = rest.split_once("```").unwrap();
        for step in block.split("\n$ ").skip(1) {
            commands.push(step.split_once('\n').unwrap_or((step, "")));
        }
    }
    commands
}

/// Runs a command in a shell that finds `tamis`, and gives both of its outputs as one.
fn run_in_shell(command: &str, folder: &Folder) -> String {
    let command = command.replace("cargo run --release -q --", "tamis");
    let output = Command::new("sh")
        .args(["-c", &format!("exec 2>&1; PATH=\"$0:$PATH\"; {command}")])
        .arg(Path::new(env!("CARGO_BIN_EXE_tamis")).parent().unwrap())
        .current_dir(folder.path(""))
        .output()
        .unwrap();
    String::from_utf8_lossy(&output.stdout).into()
}

#[cfg(unix)]
#[test]
fn every_command_in_the_manual_prints_what_is_shown() {
    let mut commands = 0;
    for page in pages() {
        let folder = Folder::new();
        for example in paths_in("examples") {
            folder.file(example.to_str().unwrap(), fs::read(&example).unwrap());
        }
        for (command, shown) in commands_of(&fs::read_to_string(&page).unwrap()) {
            let printed = run_in_shell(command, &folder);
            assert_eq!(printed.trim_end(), shown.trim_end(), "{page:?}: {command}");
            commands += 1;
        }
    }
    assert!(commands > 10);
}

#[test]
fn every_help_has_an_example() {
    let commands = commands();
    assert_eq!(commands.len(), 17);
    for command in commands {
        let example = format!("Example:\n  tamis {command} ");
        assert!(help_of(&[&command]).contains(&example), "{command}");
    }
}

#[test]
fn every_link_between_pages_leads_to_a_file() {
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        for rest in text.split("](").skip(1) {
            let target = rest.split([')', '#']).next().unwrap();
            if target.ends_with(".md") && !target.contains("://") {
                assert!(page.with_file_name(target).exists(), "{page:?}: {target}");
            }
        }
    }
}
