//! What differs on a terminal: colour, a progress bar, and no raw control characters.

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

pub fn is_stdout() -> bool {
    io::stdout().is_terminal()
}

/// Prints `label: text` on standard error.
pub fn say(label: &str, text: &str) {
    let is_coloured = io::stderr().is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let colour = match label {
        "error" => 31,
        "warning" => 33,
        _ => 36,
    };
    drop(if is_coloured {
        writeln!(io::stderr(), "\x1b[1;{colour}m{label}:\x1b[0m {text}")
    } else {
        writeln!(io::stderr(), "{label}: {text}")
    });
}

/// `text` with what a terminal would act on escaped, line ends aside.
pub fn escaped(text: &str) -> String {
    let is_acted_on = |c: char| {
        c != '\n'
            && (c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}'))
    };
    text.chars().fold(String::new(), |mut shown, c| {
        if is_acted_on(c) {
            shown.extend(c.escape_default())
        } else {
            shown.push(c)
        }
        shown
    })
}

pub fn stdout(bar: &Bar) -> Box<dyn Write + '_> {
    if is_stdout() {
        Box::new(Screen {
            bar,
            line: Vec::new(),
        })
    } else {
        Box::new(io::stdout().lock())
    }
}

/// Standard output on a terminal. It is written a line at a time, so that no character is cut.
struct Screen<'a> {
    bar: &'a Bar,
    line: Vec<u8>,
}

impl Write for Screen<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bar.hide();
        self.line.extend(bytes);
        let whole = self
            .line
            .iter()
            .rposition(|&byte| byte == b'\n')
            .map_or(0, |at| at + 1);
        io::stdout().write_all(
            escaped(&String::from_utf8_lossy(
                self.line.drain(..whole).as_slice(),
            ))
            .as_bytes(),
        )?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}

/// A progress bar that appears once a run has taken a while.
#[derive(Default)]
pub struct Bar {
    started: OnceLock<Instant>,
    shown: OnceLock<ProgressBar>,
    is_over: AtomicBool,
}

impl Bar {
    pub fn show(&self, progress: &Progress) {
        if self.is_over.load(Relaxed)
            || self.started.get_or_init(Instant::now).elapsed() < Duration::from_millis(500)
        {
            return;
        }
        // It hides itself unless standard error is a terminal.
        let bar = self.shown.get_or_init(|| {
            let template = if progress.total_bytes.is_some() {
                "{bar:30} {percent:>3}%  {binary_bytes}  {msg}"
            } else {
                "{spinner} {binary_bytes}  {msg}"
            };
            ProgressBar::no_length().with_style(
                ProgressStyle::with_template(template)
                    .unwrap_or_else(|_| ProgressStyle::default_bar()),
            )
        });
        progress.total_bytes.inspect(|&total| bar.set_length(total));
        bar.set_position(progress.bytes);
        bar.set_message(format!("{} rows", progress.scanned_rows));
    }

    /// Clears it for good.
    pub fn hide(&self) {
        if !self.is_over.swap(true, Relaxed) {
            self.shown.get().inspect(|bar| bar.finish_and_clear());
        }
    }
}
