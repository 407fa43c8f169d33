//! What every command needs while it runs: its scan, its output, progress and notes.
//!
//! **Data goes to standard output, and everything else to standard error.** Notes are held until
//! the command ends, so that they do not mix with the rows or the progress bar.

use std::{
    cell::{Cell, RefCell},
    fmt::Display,
    io::Write,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use tamis::{Receipt, Result, Scan};
use tamis_core::sync::lock;
use tamis_executor::{
    io::{
        guard,
        output::{OutputFile, is_stream},
        url::public,
    },
    plan::{Role, Transaction},
};

use crate::cli::{
    flags::{Output, Query, Records},
    report,
    terminal::{self, Bar, FirstRows, Severity},
    words,
};

/// A file that discards what is written to it.
pub const NULL_DEVICE: &str = if cfg!(windows) { "NUL" } else { "/dev/null" };

/// The state of one command.
pub struct Session {
    is_quiet: Cell<bool>,
    bar: Arc<Bar>,
    /// For each scan, the flags of the dialect that the sniffer last assumed.
    assumptions: RefCell<Vec<Arc<Mutex<String>>>>,
    messages: RefCell<Vec<Message>>,
    /// All that the command reads and writes. The files appear once it has succeeded.
    transaction: Arc<Transaction>,
    /// The side files that were asked for.
    side_files: RefCell<Vec<PathBuf>>,
    is_for_spreadsheet: Cell<bool>,
    /// The folder of the output, if that is partitioned.
    partitions: RefCell<Option<PathBuf>>,
}

/// A note or a warning that waits to be printed.
struct Message {
    severity: Severity,
    text: String,
}

impl Session {
    /// A session that has read and written nothing.
    pub fn new() -> Self {
        Self {
            is_quiet: Cell::default(),
            bar: Arc::default(),
            assumptions: RefCell::default(),
            messages: RefCell::default(),
            transaction: Transaction::begin(),
            side_files: RefCell::default(),
            is_for_spreadsheet: Cell::default(),
            partitions: RefCell::default(),
        }
    }

    /// Checks the flags of the main output. It comes before any scan is made.
    pub fn reserve_output(&self, output: &Output) -> Result<()> {
        output.validate();
        self.is_for_spreadsheet.set(output.is_for_spreadsheet());
        let folder = output.path().filter(|_| !output.partition_key().is_empty());
        self.partitions
            .replace(folder.and_then(|path| path.canonicalize().ok()));
        match output.path() {
            Some(path) => guard::reserve(&self.transaction, path, Role::Output),
            None => Ok(()),
        }
    }

    /// Fails before the work, and not after it, if a side file cannot be written, or would replace a
    /// file that the shell has opened for this process.
    pub fn reserve_side_file(&self, role: Role, path: &Path) -> Result<()> {
        if is_stream(path) {
            return Ok(());
        }
        if let Some(folder) = &*self.partitions.borrow()
            && let Ok(parent) = Path::new(".").join(path).with_file_name("").canonicalize()
            && parent.starts_with(folder)
        {
            report::refuse(&format!(
                "{} would be read as one of the partitions; put it outside their folder",
                terminal::escaped(&path.to_string_lossy())
            ));
        }
        guard::protect_data(&self.transaction, "/dev/stdin".as_ref())?;
        guard::reserve(&self.transaction, "/dev/stdout".as_ref(), Role::Output)?;
        guard::reserve(&self.transaction, path, role)?;
        OutputFile::create(path)?;
        self.side_files.borrow_mut().push(public(path));
        Ok(())
    }

    /// Keeps every output from replacing some files of settings, such as a schema.
    pub fn protect<'a>(&self, paths: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
        let mut paths = paths.into_iter();
        paths.try_for_each(|path| guard::protect_settings(&self.transaction, path))
    }

    /// Whether the output will replace a file that rows were read from.
    pub fn replaces_input(&self) -> bool {
        self.transaction.replaces_input()
    }

    /// The scan that a command's files and flags describe.
    pub fn scan(&self, files: &[PathBuf], query: &Query) -> Result<Scan> {
        self.protect(&query.source.schema)?;
        self.protect(&query.contract.contract)?;
        self.protect(query.steps.condition_files())?;
        let scan = query.source.scan(files, query.contract.read(files)?)?;
        let scan = query.steps.apply(scan)?;
        self.prepare(scan, &query.records)
    }

    /// Makes the files that a scan writes appear with those of the whole command.
    fn join(&self, scan: Scan) -> Scan {
        scan.within(&self.transaction, self.is_for_spreadsheet.get())
    }

    /// Writes a small side file that describes a scan.
    pub fn save(&self, scan: &Scan, role: Role, path: &Path, text: &str) -> Result<()> {
        self.join(scan.clone()).save_beside(role, path, text)
    }

    /// Makes a scan gather what `records` asks for, and [watches](Self::watch) it.
    pub fn prepare(&self, mut scan: Scan, records: &Records) -> Result<Scan> {
        for (role, path) in records.files() {
            self.reserve_side_file(role, path)?;
        }
        if let Some(path) = &records.rejects {
            scan = scan.rejects(path);
        }
        if let Some(path) = &records.dropped {
            scan = scan.dropping_to(path);
        }
        if let Some(limit) = records.max_rejects {
            scan = scan.max_rejects(limit);
        }
        if records.receipt.is_some() {
            scan = scan.digests(!records.no_digests);
        }
        Ok(self.watch(scan, records.quiet))
    }

    /// Makes a scan show its progress, and tell the session which dialect it assumes. The dialect
    /// is taken from the progress and not from the receipt, because a failed run has no receipt.
    pub fn watch(&self, scan: Scan, is_quiet: bool) -> Scan {
        self.is_quiet.set(is_quiet);
        let assumed = Arc::new(Mutex::new(String::new()));
        self.assumptions.borrow_mut().push(assumed.clone());
        let bar = self.bar.clone();
        self.join(scan).on_progress(move |progress| {
            if !progress.assumed.is_empty() {
                lock(&assumed).clone_from(&progress.assumed);
            }
            if !is_quiet {
                bar.show(progress);
            }
        })
    }

    /// After a run, saves its recipe and its receipt if they were asked for, and notes the records
    /// that it left out.
    pub fn record(&self, scan: &Scan, receipt: &Receipt, records: &Records) -> Result<()> {
        if let Some(path) = &records.save_recipe {
            scan.save(path)?;
        }
        if let Some(path) = &records.receipt {
            self.save(scan, Role::Receipt, path, &receipt.to_json()?)?;
        }
        for hint in receipt.skipped_notes() {
            self.note(words::worded(&hint));
        }
        self.note_rejects(receipt.rejected_records(), records);
        Ok(())
    }

    fn note_rejects(&self, count: u64, records: &Records) {
        if let Some(path) = &records.rejects {
            let text = format!(
                "faulty records set aside in {}: {count}",
                public(path).display()
            );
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

    /// Runs a scan, and writes its rows where `output` says. With `may_be_cut`, a table on a
    /// terminal ends with the screen.
    pub fn write(&self, scan: &Scan, output: &Output, may_be_cut: bool) -> Result<Receipt> {
        let scan = &self.join(scan.clone());
        let is_terminal = terminal::stdout_is_terminal();
        let format = output.format(is_terminal);
        let options = output.options(format);
        if let Some(path) = output.path() {
            let key = output.partition_key();
            if key.is_empty() {
                return scan.write(path, options);
            }
            let scan = scan.clone().cancel_token(&terminal::cancel_on_interrupt());
            if output.append {
                return scan.append_partitions(path, key);
            }
            return scan.write_partitions(path, key);
        }
        if !is_terminal {
            return scan.write_to_stdout(&options);
        }
        if !format.is_text() {
            report::refuse("this format is not for a terminal; name a file with -o");
        }
        let Some(max_rows) = terminal::table_rows().filter(|_| may_be_cut) else {
            return scan.write_to(terminal::stdout(&self.bar), options);
        };
        let out = FirstRows::new(terminal::stdout(&self.bar), max_rows);
        let receipt = scan.write_to(out, options)?;
        if receipt.rows() > max_rows as u64 {
            self.warn(format_args!(
                "showed the first {max_rows} of {} rows; --format table shows them all",
                receipt.rows()
            ));
        }
        Ok(receipt)
    }

    /// Makes the files that the command has written appear, the main output last.
    pub fn publish(&self) -> Result<()> {
        self.transaction.commit()?;
        self.side_files.take();
        Ok(())
    }

    /// The side files that were asked for, and have not appeared.
    pub fn unwritten_files(&self) -> Vec<PathBuf> {
        self.side_files.borrow().clone()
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
