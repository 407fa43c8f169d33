//! What differs on a terminal: colour, a progress bar, and escaped control characters.
//!
//! **Text from a file must never reach a terminal raw**, because its control characters could move
//! the cursor or hide other text.

use std::{
    io::{self, IsTerminal, Write},
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressStyle};
use tamis::Progress;
use tamis_core::error::is_control;

/// How long a run takes before its progress is shown. A bar would only flicker on a shorter one.
const PROGRESS_DELAY: Duration = Duration::from_millis(500);

const BOLD_RED: &str = "\x1b[1;31m";
const BOLD_YELLOW: &str = "\x1b[1;33m";
const BOLD_CYAN: &str = "\x1b[1;36m";
const PLAIN: &str = "\x1b[0m";

/// How much a message matters, which gives it its label and its colour.
#[derive(Clone, Copy)]
pub enum Severity {
    /// The command has failed.
    Error,
    /// The result may not be what the user expects.
    Warning,
    /// Something that the user may like to know.
    Note,
}

/// Whether standard output is a terminal.
pub fn stdout_is_terminal() -> bool {
    io::stdout().is_terminal()
}

/// Prints a line such as `note: text` on standard error. The caller escapes `text`.
pub fn print_message(severity: Severity, text: &str) {
    let (label, colour) = match severity {
        Severity::Error => ("error", BOLD_RED),
        Severity::Warning => ("warning", BOLD_YELLOW),
        Severity::Note => ("note", BOLD_CYAN),
    };
    let allows_colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    // If standard error is closed, there is nowhere left to report that.
    let _ = if allows_colour && io::stderr().is_terminal() {
        writeln!(io::stderr(), "{colour}{label}:{PLAIN} {text}")
    } else {
        writeln!(io::stderr(), "{label}: {text}")
    };
}

/// `text` with each character that a terminal would act on escaped, apart from line feeds.
pub fn escaped(text: &str) -> String {
    let mut shown = String::new();
    for c in text.chars() {
        if c != '\n' && is_control(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// Standard output. On a terminal, it hides `bar` and escapes what is written.
pub fn stdout(bar: &Bar) -> Box<dyn Write + '_> {
    if stdout_is_terminal() {
        Box::new(EscapingWriter {
            bar,
            pending: Vec::new(),
        })
    } else {
        Box::new(io::stdout().lock())
    }
}

/// Standard output on a terminal. It writes only whole lines, so that no character is cut in two.
struct EscapingWriter<'a> {
    bar: &'a Bar,
    /// The bytes after the last line feed.
    pending: Vec<u8>,
}

impl Write for EscapingWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bar.hide();
        self.pending.extend(bytes);
        if let Some(last_line_end) = self.pending.iter().rposition(|&byte| byte == b'\n') {
            let lines = self.pending.drain(..=last_line_end);
            let text = escaped(&String::from_utf8_lossy(lines.as_slice()));
            io::stdout().write_all(text.as_bytes())?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}

/// A progress bar that appears once a run has taken a while, and only if standard error is a
/// terminal.
#[derive(Default)]
pub struct Bar {
    started: OnceLock<Instant>,
    shown: OnceLock<ProgressBar>,
    is_hidden: AtomicBool,
}

impl Bar {
    /// Shows how far a run has come.
    pub fn show(&self, progress: &Progress) {
        if self.is_hidden.load(Relaxed) {
            return;
        }
        if self.started.get_or_init(Instant::now).elapsed() < PROGRESS_DELAY {
            return;
        }
        let bar = self.shown.get_or_init(|| progress_bar(progress));
        if let Some(total) = progress.total_bytes {
            bar.set_length(total);
        }
        bar.set_position(progress.bytes);
        bar.set_message(format!("{} rows", progress.scanned_rows));
    }

    /// Clears the bar. It is not shown again.
    pub fn hide(&self) {
        let was_hidden = self.is_hidden.swap(true, Relaxed);
        if !was_hidden && let Some(bar) = self.shown.get() {
            bar.finish_and_clear();
        }
    }
}

/// A bar if the size of the input is known, and otherwise a spinner.
fn progress_bar(progress: &Progress) -> ProgressBar {
    let template = match progress.total_bytes {
        Some(_) => "{bar:30} {percent:>3}%  {binary_bytes}  {msg}",
        None => "{spinner} {binary_bytes}  {msg}",
    };
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::no_length().with_style(style)
}
