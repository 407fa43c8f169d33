//! What every command needs while it runs: its scan, its output, progress and notes.
//!
//! **Data goes to standard output, and everything else to standard error.** Notes are held until
//! the command ends, so that they do not mix with the rows or the progress bar.

use std::{
    cell::{Cell, RefCell},
    fmt::Display,
    io::Write,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use tamis::{Format, Receipt, Result, Scan};
use tamis_core::sync::lock;
use tamis_executor::io::{
    folder::OutputFolder,
    output::{OutputFile, is_stream},
};

use crate::{
    flags::{Output, Query, Records},
    report,
    terminal::{self, Bar, FirstRows, Severity},
};

/// A file that discards what is written to it.
pub const NULL_DEVICE: &str = if cfg!(windows) { "NUL" } else { "/dev/null" };

/// The state of one command.
#[derive(Default)]
pub struct Session {
    is_quiet: Cell<bool>,
    bar: Arc<Bar>,
    /// For each scan, the flags of the dialect that the sniffer last assumed.
    assumptions: RefCell<Vec<Arc<Mutex<String>>>>,
    messages: RefCell<Vec<Message>>,
    /// Output that is whole, and appears once the rest of the command has succeeded.
    unfinished: RefCell<Vec<OutputFile>>,
    unfinished_folder: RefCell<Option<OutputFolder>>,
    /// The input's first token for missing values, if it looks like a number.
    numeric_token: RefCell<Option<String>>,
}

/// A note or a warning that waits to be printed.
struct Message {
    severity: Severity,
    text: String,
}

impl Session {
    /// The scan that a command's files and flags describe.
    pub fn scan(&self, files: &[PathBuf], query: &Query) -> Result<Scan> {
        query.records.protect_inputs(files);
        // A path that cannot be written should fail before the work, and not after it.
        for path in [&query.records.receipt, &query.records.save_recipe]
            .into_iter()
            .flatten()
        {
            if !is_stream(path) {
                OutputFile::create(path)?;
            }
        }
        let scan = query.source.scan(files, query.contract.read(files)?)?;
        let scan = query.steps.apply(scan)?;
        Ok(self.prepare(scan, &query.records))
    }

    /// Makes a scan gather what `records` asks for, and [watches](Self::watch) it.
    pub fn prepare(&self, mut scan: Scan, records: &Records) -> Scan {
        if let Some(path) = &records.rejects {
            scan = scan.rejects(path);
        }
        if let Some(limit) = records.max_rejects {
            scan = scan.max_rejects(limit);
        }
        if records.receipt.is_some() {
            scan = scan.digests(!records.no_digests);
        }
        let is_number = |token: &String| token.parse().is_ok_and(f64::is_finite);
        self.numeric_token
            .replace(scan.given_missing_token().filter(is_number));
        self.watch(scan, records.quiet)
    }

    /// Makes a scan show its progress, and tell the session which dialect it assumes. The dialect
    /// is taken from the progress and not from the receipt, because a failed run has no receipt.
    pub fn watch(&self, scan: Scan, is_quiet: bool) -> Scan {
        self.is_quiet.set(is_quiet);
        let assumed = Arc::new(Mutex::new(String::new()));
        self.assumptions.borrow_mut().push(assumed.clone());
        let bar = self.bar.clone();
        scan.on_progress(move |progress| {
            if !progress.assumed.is_empty() {
                lock(&assumed).clone_from(&progress.assumed);
            }
            if !is_quiet {
                bar.show(progress);
            }
        })
    }

    /// After a run, saves its dropped rows, its recipe and its receipt if they were asked for, and notes the records
    /// that it left out.
    pub fn record(&self, scan: &Scan, receipt: &Receipt, records: &Records) -> Result<()> {
        if let Some(path) = &records.dropped {
            let mut dropped = scan.clone().dropped().digests(false);
            if dropped.rejects_path().is_some() {
                dropped = dropped.rejects(NULL_DEVICE);
            }
            let options = Format::try_of_path(path)?.into();
            let (file, _) = dropped.write_unfinished(path, &options)?;
            self.unfinished.borrow_mut().extend(file);
        }
        if let Some(path) = &records.save_recipe {
            scan.save(path)?;
        }
        if let Some(path) = &records.receipt {
            receipt.save(path)?;
        }
        let skipped = receipt.skipped_records();
        if skipped > 0 {
            self.note(format_args!(
                "blank lines, comments and repeated headers skipped: {skipped}; --skip-blank=false keeps rows in which every value is missing"
            ));
        }
        if let Some(place) = receipt.first_underflow() {
            self.warn(format_args!(
                "numbers too small for their type were read as zero: {}; the first is in {place}",
                receipt.underflows()
            ));
        }
        self.note_rejects(receipt.rejected_records(), records);
        Ok(())
    }

    fn note_rejects(&self, count: u64, records: &Records) {
        if let Some(path) = &records.rejects {
            let text = format!("faulty records set aside in {}: {count}", path.display());
            if count == 0 {
                self.note(text);
            } else {
                self.warn(text);
            }
        } else if count > 0 {
            self.warn(format_args!(
                "faulty records left out: {count}; --rejects FILE keeps them"
            ));
        }
    }

    /// Runs a scan, and writes its rows in the order and the place that `output` says.
    pub fn write(&self, scan: &Scan, output: &Output) -> Result<Receipt> {
        let ordered = output.order.apply(scan.clone())?;
        self.write_ordered(&ordered, output, output.may_be_cut())
    }

    /// Like [`write`](Self::write), for a scan that has its order already. With `may_be_cut`, a
    /// table on a terminal ends with the screen.
    pub fn write_ordered(&self, scan: &Scan, output: &Output, may_be_cut: bool) -> Result<Receipt> {
        let is_terminal = terminal::stdout_is_terminal();
        let format = output.format(is_terminal);
        let options = output.options(format);
        if let Some(token) = self.numeric_token.take()
            && output.uses_input_token(format)
        {
            self.warn(format_args!(
                "missing values are written as {token}, which another program will read as a number; --output-missing '' leaves them empty"
            ));
        }
        if let Some(path) = output.path() {
            let key = output.partition_key();
            if !key.is_empty() {
                let scan = scan.clone().cancel_token(&terminal::cancel_on_interrupt());
                let (folder, receipt) =
                    scan.unfinished_partitions(path, format, key, output.append)?;
                self.unfinished_folder.replace(Some(folder));
                return Ok(receipt);
            }
            let (file, receipt) = scan.write_unfinished(path, &options)?;
            self.unfinished.borrow_mut().extend(file);
            return Ok(receipt);
        }
        if !is_terminal {
            return scan.write_to_stdout(&options);
        }
        if !format.is_text() {
            report::refuse("this format is not for a terminal; name a file with -o");
        }
        let Some(max_rows) = terminal::table_rows().filter(|_| may_be_cut) else {
            return scan.write_to_with(terminal::stdout(&self.bar), &options);
        };
        let out = FirstRows::new(terminal::stdout(&self.bar), max_rows);
        let receipt = scan.write_to_with(out, &options)?;
        if receipt.rows() > max_rows as u64 {
            self.warn(format_args!(
                "showed the first {max_rows} of {} rows; --format table shows them all",
                receipt.rows()
            ));
        }
        Ok(receipt)
    }

    /// Makes the files that [`write`](Self::write) has written appear.
    pub fn publish(&self) -> Result<()> {
        if let Some(folder) = self.unfinished_folder.take() {
            folder.finish()?;
        }
        self.unfinished
            .take()
            .into_iter()
            .try_for_each(OutputFile::finish)
    }

    /// Prints text on standard output.
    pub fn print(&self, text: impl Display) -> Result<()> {
        let mut out = terminal::stdout(&self.bar);
        out.write_all(text.to_string().as_bytes())?;
        out.flush()?;
        Ok(())
    }

    /// Adds a note, unless the command is quiet.
    pub fn note(&self, text: impl Display) {
        if !self.is_quiet.get() {
            self.hold(Severity::Note, text);
        }
    }

    /// Adds a warning, which `--quiet` does not hide.
    pub fn warn(&self, text: impl Display) {
        self.hold(Severity::Warning, text);
    }

    fn hold(&self, severity: Severity, text: impl Display) {
        let text = text.to_string();
        self.messages.borrow_mut().push(Message { severity, text });
    }

    /// Prints what was assumed and then the notes, whether the command succeeded or not.
    pub fn finish(self) {
        self.bar.hide();
        if !self.is_quiet.get() {
            self.print_assumptions();
        }
        for message in self.messages.take() {
            terminal::print_message(message.severity, &terminal::escaped(&message.text));
        }
    }

    fn print_assumptions(&self) {
        let scans = self.assumptions.borrow();
        let mut dialects: Vec<String> = scans.iter().map(|flags| lock(flags).clone()).collect();
        // The two files of `align` often have the same dialect.
        dialects.dedup();
        for flags in dialects.iter().filter(|flags| !flags.is_empty()) {
            let text = format!("assumed {}", terminal::escaped(flags));
            terminal::print_message(Severity::Note, &text);
        }
    }
}
