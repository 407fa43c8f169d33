//! One command, from its flags to its output. Data goes to standard output, and all else to
//! standard error.

use std::{
    cell::{Cell, RefCell},
    fmt::Display,
    io::Write,
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
};

use tamis::{Format, Receipt, Result, Scan, Table};

use crate::{
    flags::{Output, Query, Records},
    report,
    terminal::{self, Bar},
};

#[derive(Default)]
pub struct Session {
    is_quiet: Cell<bool>,
    bar: Arc<Bar>,
    /// For each scan, what the sniffer last assumed.
    assumed: RefCell<Vec<Arc<Mutex<String>>>>,
    notes: RefCell<Vec<(&'static str, String)>>,
}

impl Session {
    pub fn scan(&self, files: &[PathBuf], query: &Query) -> Result<Scan> {
        let is_input = |path: &PathBuf| {
            path.canonicalize().is_ok_and(|path| {
                files
                    .iter()
                    .any(|file| file.canonicalize().is_ok_and(|file| file == path))
            })
        };
        if [&query.records.receipt, &query.records.save_recipe]
            .into_iter()
            .flatten()
            .any(is_input)
        {
            report::refuse(
                "a receipt or a recipe would replace an input file; give it a file of its own",
            );
        }
        Ok(self.prepare(
            query.steps.apply(query.source.scan(files)?)?,
            &query.records,
        ))
    }

    pub fn prepare(&self, scan: Scan, records: &Records) -> Scan {
        let scan = records.rejects.iter().fold(scan, Scan::rejects);
        self.watch(
            if records.receipt.is_some() {
                scan.digests(!records.no_digests)
            } else {
                scan
            },
            records.quiet,
        )
    }

    pub fn watch(&self, scan: Scan, is_quiet: bool) -> Scan {
        let (bar, assumed) = (self.bar.clone(), Arc::new(Mutex::new(String::new())));
        self.is_quiet.set(is_quiet);
        self.assumed.borrow_mut().push(assumed.clone());
        scan.on_progress(move |progress| {
            if !progress.assumed.is_empty() {
                assumed
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .clone_from(&progress.assumed);
            }
            if !is_quiet {
                bar.show(progress);
            }
        })
    }

    /// Runs a job, and keeps the records that were asked for.
    pub fn record(
        &self,
        scan: &Scan,
        records: &Records,
        job: impl FnOnce(&Scan) -> Result<Receipt>,
    ) -> Result<Receipt> {
        let receipt = job(scan)?;
        records
            .save_recipe
            .as_ref()
            .map(|path| scan.save(path))
            .transpose()?;
        records
            .receipt
            .as_ref()
            .map(|path| receipt.save(path))
            .transpose()?;
        if receipt.skipped_records() > 0 {
            let count = receipt.skipped_records();
            self.note(format_args!(
                "blank or comment lines skipped: {count}; --skip-blank=false keeps rows of only gaps"
            ));
        }
        match (&records.rejects, receipt.rejected_records()) {
            (Some(path), 0) => self.note(format_args!(
                "faulty records set aside in {}: 0",
                path.display()
            )),
            (Some(path), count) => self.warn(format_args!(
                "faulty records set aside in {}: {count}",
                path.display()
            )),
            (None, 0) => {}
            (None, count) => self.warn(format_args!(
                "faulty records left out: {count}; --rejects FILE keeps them"
            )),
        }
        Ok(receipt)
    }

    pub fn write(&self, scan: &Scan, output: &Output) -> Result<Receipt> {
        match (output.path(), output.format(terminal::is_stdout())) {
            (Some(path), format) => scan.write(path, format),
            (None, Format::Parquet) if terminal::is_stdout() => {
                report::refuse("Parquet is not for a terminal; name a file with -o")
            }
            (None, format) if terminal::is_stdout() => {
                scan.write_to(terminal::stdout(&self.bar), format)
            }
            (None, format) => scan.write_to_stdout(format),
        }
    }

    /// Gives the receipt of the run that made the table.
    pub fn write_table(&self, table: &Table, output: &Output) -> Result<Receipt> {
        self.write(&table.scan(), output).map(|_| table.receipt())
    }

    pub fn print(&self, text: impl Display) -> Result<()> {
        let mut out = terminal::stdout(&self.bar);
        Ok(out
            .write_all(text.to_string().as_bytes())
            .and_then(|()| out.flush())?)
    }

    pub fn note(&self, text: impl Display) {
        self.notes
            .borrow_mut()
            .extend((!self.is_quiet.get()).then(|| ("note", text.to_string())));
    }

    /// A note that `--quiet` does not hide.
    pub fn warn(&self, text: impl Display) {
        self.notes.borrow_mut().push(("warning", text.to_string()));
    }

    /// Prints the notes, whether the command succeeded or not.
    pub fn finish(self) {
        self.bar.hide();
        let mut assumed: Vec<String> = self
            .assumed
            .take()
            .iter()
            .map(|flags| flags.lock().unwrap_or_else(PoisonError::into_inner).clone())
            .collect();
        assumed.dedup();
        let assumed = assumed
            .iter()
            .filter(|flags| !flags.is_empty() && !self.is_quiet.get())
            .map(|flags| ("note", format!("assumed {flags}")));
        assumed
            .chain(self.notes.take())
            .for_each(|(label, text)| terminal::say(label, &terminal::escaped(&text)));
    }
}
