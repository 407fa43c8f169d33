//! The command line: a thin layer over the library's public API. The binary and the Python package
//! both run it.
//!
//! - `grammar`: the commands that can be typed. `flags`: the groups of flags that they share.
//! - `values`: sizes, durations and lists of names, as they are typed.
//! - `commands`: what each command does.
//! - `session`: what all commands need while they run, such as progress and notes.
//! - `report`: errors, and the exit status. `words`: the flags that stand in a hint.
//! - `terminal`: colour, the progress bar, and output that is safe for a terminal.

mod bars;
mod commands;
mod flags;
mod grammar;
mod report;
mod session;
mod terminal;
mod values;
mod words;

use std::{
    ffi::OsString,
    io::{self, Write},
};

use clap::Parser;

/// Runs a command, whose first argument is the name of the program, and gives its exit status. For
/// a mistake in the arguments, it ends the process.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let command = grammar::Cli::parse_from(arguments).command;
    let runs_recipe = matches!(command, grammar::Command::Run(_));
    let session = session::Session::new();
    let result = commands::run(command, &session).and_then(|status| {
        session.publish()?;
        // Python would not do this when it ends. After an error, a stuck write may hold the lock.
        let _ = io::stdout().flush();
        Ok(status)
    });
    let unwritten = session.unwritten_files();
    session.finish();
    match result {
        Ok(status) => status,
        Err(error) => report::failure(&error, &unwritten, runs_recipe),
    }
}
