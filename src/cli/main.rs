//! The command line: a thin layer over the library's public API.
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

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    let command = grammar::Cli::parse().command;
    let session = session::Session::new();
    let result = commands::run(command, &session).and_then(|status| {
        session.publish()?;
        Ok(status)
    });
    let unwritten = session.unwritten_files();
    session.finish();
    match result {
        Ok(status) => status,
        Err(error) => report::failure(&error, &unwritten),
    }
}
