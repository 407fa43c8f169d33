//! The command line: a thin layer over the library's public API.
//!
//! - `commands` and `flags`: what can be typed. `values`: sizes, durations and lists of names.
//! - `session`: one command from its flags to its output. `terminal`: colour, progress, and safe
//!   output.
//! - `report`: errors, and the exit status.

mod commands;
mod flags;
mod report;
mod session;
mod terminal;
mod values;
mod words;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    let command = commands::Cli::parse().command;
    let session = session::Session::default();
    let result = command.run(&session);
    session.finish();
    result.unwrap_or_else(|error| report::failure(&error))
}
