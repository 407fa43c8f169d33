//! Errors as people read them, and the exit status.
//!
//! The status is 2 for a mistake in the command, and 1 for any other failure.

use std::{error::Error as _, io, ops::Range, path::PathBuf};

use tamis::{Error, ErrorKind};
use tamis_core::error::hint_of;
use unicode_width::UnicodeWidthStr;

use crate::cli::{
    terminal::{self, Severity, escaped},
    words,
};

/// The exit status for a mistake in the command. It is the one that clap uses.
const USAGE_STATUS: u8 = 2;

/// The exit status of a command.
pub type Status = u8;

/// The command has done its job.
pub const SUCCESS: Status = 0;

/// The data is at fault, or a limit or the system has stopped the run.
pub const FAILURE: Status = 1;

/// The most characters that are shown before, of and after the words at fault, so that a long
/// condition does not fill the screen.
const MAX_SHOWN_CHARS: usize = 50;

/// Ends the process for a mistake in the command.
pub fn refuse(message: &str) -> ! {
    terminal::print_message(Severity::Error, message);
    std::process::exit(USAGE_STATUS.into())
}

/// Prints an error with its hint, and gives the exit status for it. `unwritten` are the side files
/// that the error has cost.
pub fn failure(error: &Error, unwritten: &[PathBuf], runs_recipe: bool) -> Status {
    // A reader such as `head` closes the pipe once it has all that it wants.
    if is_broken_pipe(error) {
        if unwritten.is_empty() {
            return SUCCESS;
        }
        let names: Vec<_> = unwritten
            .iter()
            .map(|path| path.to_string_lossy())
            .collect();
        let text = format!(
            "the reader closed the pipe before the end, so these were not written: {}\n  help: write the rows to a file with -o",
            names.join(", ")
        );
        terminal::print_message(Severity::Error, &escaped(&text));
        return FAILURE;
    }
    let mut text = describe(error);
    if let Some(hint) = hint_of(error) {
        text += &format!("  help: {}\n", escaped(&words::worded(hint)));
        if runs_recipe && words::changes_recipe(hint) {
            text += "  help: `run` takes no such flag, so give it to the command that saved the recipe, with these files\n";
        }
    }
    terminal::print_message(Severity::Error, text.trim_end());
    match error.kind() {
        ErrorKind::Condition | ErrorKind::Schema | ErrorKind::Usage => USAGE_STATUS,
        _ => FAILURE,
    }
}

fn is_broken_pipe(error: &Error) -> bool {
    error
        .source()
        .and_then(|source| source.downcast_ref::<io::Error>())
        .is_some_and(|source| source.kind() == io::ErrorKind::BrokenPipe)
}

/// The message of an error and then the words or the record at fault, each on its own lines.
pub fn describe(error: &Error) -> String {
    let mut text = format!("{error}\n");
    if let Some((source, range)) = error.span() {
        text += &underline(source, range);
    }
    if let Some(record) = error.record_text() {
        text += &match error.line() {
            Some(line) => format!("  line {line}: {record}\n"),
            None => format!("  {record}\n"),
        };
    }
    text
}

/// The line of `source` that holds `range`, cut to fit a screen, with carets under the range.
///
/// ```text
///   wieght > 1
///   ^^^^^^
/// ```
fn underline(source: &str, range: Range<usize>) -> String {
    let (before, rest) = source.split_at_checked(range.start).unwrap_or((source, ""));
    let (marked, after) = rest.split_at_checked(range.len()).unwrap_or((rest, ""));

    let mut prefix = String::new();
    if source.trim_end().contains('\n') {
        prefix = format!("line {}: ", before.matches('\n').count() + 1);
    }
    prefix += &start_of_first_line(end_of_last_line(before));

    let is_cut_short = marked.chars().count() > MAX_SHOWN_CHARS || marked.contains('\n');
    let suffix = if is_cut_short {
        String::new()
    } else {
        start_of_first_line(after)
    };

    let marked = start_of_first_line(marked);
    let indent = " ".repeat(prefix.width());
    let carets = "^".repeat(marked.width().max(1));
    format!("  {prefix}{marked}{suffix}\n  {indent}{carets}\n")
}

/// The first characters of `text`, made safe to print. A tab becomes a space, whose width is known.
fn start_of_first_line(text: &str) -> String {
    let start: String = text
        .chars()
        .take_while(|c| !matches!(c, '\r' | '\n'))
        .take(MAX_SHOWN_CHARS)
        .collect();
    escaped(&start.replace('\t', " "))
}

fn end_of_last_line(text: &str) -> &str {
    let line = text.rsplit(['\n', '\r']).next().unwrap_or_default();
    match line.char_indices().nth_back(MAX_SHOWN_CHARS - 1) {
        Some((start, _)) => &line[start..],
        None => line,
    }
}
