//! The commands in the manual do what it shows.

use std::process::Command;

use crate::Folder;

/// In each `console` block, a line after `$ ` is run, and the lines up to the next are what it
/// prints.
#[cfg(unix)]
#[test]
fn every_command_in_the_manual_prints_what_is_shown() {
    let pages = std::fs::read_dir("docs")
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().unwrap() == "md");
    let (binary, mut commands) = (std::path::Path::new(env!("CARGO_BIN_EXE_tamis")), 0);
    for page in pages.chain(["README.md".into()]) {
        let (folder, text) = (Folder::new(), std::fs::read_to_string(&page).unwrap());
        for example in std::fs::read_dir("examples")
            .unwrap()
            .map(|entry| entry.unwrap().path())
        {
            folder.file(example.to_str().unwrap(), std::fs::read(&example).unwrap());
        }
        for step in text
            .split("```console")
            .skip(1)
            .flat_map(|block| block.split("```").next().unwrap().split("\n$ ").skip(1))
        {
            let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
            let script = format!(
                "exec 2>&1; PATH=\"$0:$PATH\"; {}",
                command.replace("cargo run --release -q --", "tamis")
            );
            let output = Command::new("sh")
                .args(["-c", &script])
                .arg(binary.parent().unwrap())
                .current_dir(folder.path(""))
                .output()
                .unwrap();
            assert_eq!(
                String::from_utf8_lossy(&output.stdout).trim_end(),
                shown.trim_end(),
                "{page:?}: {command}"
            );
            commands += 1;
        }
    }
    assert!(commands > 10);
}

#[test]
fn every_help_has_an_example() {
    let help = |arguments: &[&str]| {
        String::from_utf8(
            Folder::new()
                .tamis()
                .args(arguments)
                .output()
                .unwrap()
                .stdout,
        )
        .unwrap()
    };
    let top = help(&["--help"]);
    let commands = top
        .split("Commands:")
        .nth(1)
        .unwrap()
        .split("Options:")
        .next()
        .unwrap()
        .lines()
        .filter(|line| !line.starts_with("   "));
    let commands: Vec<&str> = commands
        .filter_map(|line| line.split_whitespace().next())
        .filter(|command| *command != "help")
        .collect();
    assert_eq!(commands.len(), 15);
    for command in commands {
        assert!(
            help(&[command, "--help"]).contains(&format!("Example:\n  tamis {command} ")),
            "{command}"
        );
    }
}
