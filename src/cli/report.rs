//! Errors for people, and the exit status.

use std::{error::Error as _, fmt::Write, io, ops::Range, process::ExitCode};

use tamis::{Error, ErrorKind};
use unicode_width::UnicodeWidthStr;

use crate::terminal::{self, escaped};

const MISTAKE: u8 = 2;

/// Ends the process for a mistake in the command.
pub fn refuse(message: &str) -> ! {
    terminal::say("error", message);
    std::process::exit(MISTAKE.into())
}

pub fn failure(error: &Error) -> ExitCode {
    if error
        .source()
        .and_then(|source| source.downcast_ref::<io::Error>())
        .is_some_and(|io| io.kind() == io::ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    terminal::say("error", describe(error, true).trim_end());
    match error.kind() {
        ErrorKind::Condition | ErrorKind::Schema | ErrorKind::Usage => MISTAKE.into(),
        _ => ExitCode::FAILURE,
    }
}

/// The error, the words or the record at fault, and perhaps what to do.
pub fn describe(error: &Error, with_help: bool) -> String {
    let mut text = format!("{error}\n");
    if let Some((source, range)) = error.span() {
        text += &pointed(source, range);
    }
    if let Some(record) = error.record_text() {
        let _ = writeln!(
            text,
            "  {}{record}",
            error
                .line()
                .map_or(String::new(), |line| format!("line {line}: "))
        );
    }
    if let Some(hint) = tamis_core::error::hint_of(error).filter(|_| with_help) {
        let _ = writeln!(text, "  help: {}", escaped(&crate::words::worded(hint)));
    }
    text
}

/// The line that holds `range`, cut to fit a screen, with carets under the range.
fn pointed(source: &str, range: Range<usize>) -> String {
    let (before, rest) = source.split_at_checked(range.start).unwrap_or((source, ""));
    let (own, after) = rest.split_at_checked(range.len()).unwrap_or((rest, ""));
    let number = if source.trim_end().contains('\n') {
        format!("line {}: ", before.matches('\n').count() + 1)
    } else {
        String::new()
    };
    let shown = |text: &str| {
        escaped(
            &text
                .chars()
                .take_while(|c| !"\r\n".contains(*c))
                .take(50)
                .collect::<String>()
                .replace('\t', " "),
        )
    };
    let line = before.rsplit(['\n', '\r']).next().unwrap_or_default();
    let before =
        number + &shown(&line[line.char_indices().rev().nth(49).map_or(0, |(at, _)| at)..]);
    let after = if own.chars().count() > 50 || own.contains('\n') {
        String::new()
    } else {
        shown(after)
    };
    format!(
        "  {before}{}{after}\n  {}{}\n",
        shown(own),
        " ".repeat(before.width()),
        "^".repeat(shown(own).width().max(1))
    )
}
