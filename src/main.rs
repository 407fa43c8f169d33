//! The `tamis` command.

use std::{env, process::ExitCode};

fn main() -> ExitCode {
    tamis::cli::run(env::args_os()).into()
}
