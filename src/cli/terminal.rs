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
use tamis::{CancelToken, Progress};
use tamis_core::error::is_control;
use tamis_executor::io::output::screen_lines;

/// How long a run takes before its progress is shown. A bar would only flicker on a shorter one.
const PROGRESS_DELAY: Duration = Duration::from_millis(500);

/// The lines of a table before its first row: the names, the types and a rule.
const HEADER_LINES: usize = 3;

/// The lines of the screen that a table leaves for the command, its notes and the next prompt.
const SPARE_LINES: usize = 5;

/// A table keeps this many rows, however small the screen is.
const MIN_TABLE_ROWS: usize = 10;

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

/// A token that Ctrl-C cancels, so that an unfinished folder is removed. Other output needs no such
/// care, because a file has no name until it is whole.
pub fn cancel_on_interrupt() -> CancelToken {
    let token = CancelToken::new();
    let handler_token = token.clone();
    // If no handler can be set, an interrupt ends the process as usual.
    let _ = ctrlc::set_handler(move || handler_token.cancel());
    token
}

/// How many rows of a table fit on the screen, if its height is known.
pub fn table_rows() -> Option<usize> {
    let rows = screen_lines()?.saturating_sub(HEADER_LINES + SPARE_LINES);
    Some(rows.max(MIN_TABLE_ROWS))
}

/// Passes on the header and the first rows of a table, and discards the others.
pub struct FirstRows<W> {
    out: W,
    lines_left: usize,
}

impl<W> FirstRows<W> {
    /// A writer that passes on this many rows.
    pub fn new(out: W, rows: usize) -> Self {
        Self {
            out,
            lines_left: HEADER_LINES + rows,
        }
    }
}

impl<W: Write> Write for FirstRows<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let lines = bytes.split_inclusive(|&byte| byte == b'\n');
        for line in lines.take(self.lines_left) {
            self.out.write_all(line)?;
            self.lines_left -= usize::from(line.ends_with(b"\n"));
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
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
