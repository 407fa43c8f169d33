//! The `tamis` command.

use std::{env, process::ExitCode};

use tamis_core::arena::resident::keep_within_budget;

fn main() -> ExitCode {
    keep_within_budget();
    tamis::cli::run(env::args_os()).into()
}
